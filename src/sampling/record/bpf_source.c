/* Samples whose user stacks are unwound in the kernel, as those of I/O are. */
#include <bpf/bpf.h>
#include <string.h>
#include <sys/ioctl.h>

#include "probe/probe.h"
#include "sampling/record/sampling.skel.h"
#include "sampling/record/shared.h"
#include "sampling/record/source.h"
#include "stacks/stacks.h"

struct bpf_source {
    struct sample_source source;
    const struct collector_env *env;
    struct sampling_bpf *bpf;
    VEC(int) links;
};

static void take_sample(void *context, const void *bytes, UNUSED size_t size)
{
    const struct sample_event *event = bytes;
    struct bpf_source *self = context;
    struct stacks *stacks = self->env->stacks;
    struct sample_record sample = {
        .time_ns = event->time_ns,
        .task = event->task,
        .stack = event->stack,
        .kernel_stack = event->kernel_stack,
        .place = sample_place(stacks, (pid_t)event->pid, event->time_ns, event->precise_address),
        .weight = event->weight,
        .cpu = event->cpu,
    };

    self->source.sink(self->source.context, event->event, &sample);
}

/* The kernel lets a program take the stack of a precise event only if the event does so too. */
static void shape(UNUSED void *context, UNUSED const struct event *event,
                  struct perf_event_attr *attr)
{
    attr->sample_type = attr->precise_ip ? PERF_SAMPLE_CALLCHAIN : 0;
}

static int attach(struct bpf_source *self, const struct perf_fd *perf)
{
    int program = bpf_program__fd(self->bpf->progs.on_sample);
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = perf->event);

    if (!self->bpf->rodata->has_cookies)
        return ioctl(perf->fd, PERF_EVENT_IOC_SET_BPF, program) ? -errno : 0;
    if (vec_reserve(&self->links, self->links.count + 1))
        return -ENOMEM;
    int link = bpf_link_create(program, perf->fd, BPF_PERF_EVENT, &options);

    return link < 0 ? link : vec_push(&self->links, link);
}

static int bpf_source__open_events(struct sample_source *source, struct perf_fds *fds,
                                   struct event_selection *selection, struct perf_plan plan)
{
    plan.shape = shape;
    int err = perf_fds__open(fds, selection, &plan);

    vec_each(perf, fds) {
        if (selection->events[perf->event].attr.sample_period &&
            (err = attach((struct bpf_source *)source, perf)))
            return fail(-ENOTSUP, "cannot attach to a perf event: %s", strerror(-err));
    }
    return err;
}

static void bpf_source__close(struct sample_source *source)
{
    struct bpf_source *self = (struct bpf_source *)source;

    probe__handle(self->env->probe, EVENT_SAMPLE, NULL, NULL);
    vec_each(link, &self->links)
        close(*link);
    vec_free(&self->links);
    sampling_bpf__destroy(self->bpf);
    free(self);
}

static int load(struct bpf_source *self, size_t events)
{
    bool needs_cookies = events > 1;

    if (!probe__can_unwind_in_interrupts())
        return fail(-ENOTSUP, "this kernel may deadlock if BPF reads a stack in an interrupt");
    if (needs_cookies && !probe__has_helper(BPF_FUNC_get_attach_cookie))
        return fail(-ENOTSUP, "this kernel cannot tell a BPF program which event it runs for");
    /* Closing a link can drop the exception table of a program that an interrupt still runs. */
    self->bpf = sampling_bpf__open_build(true);
    if (!self->bpf)
        return fail(-ENOTSUP, "cannot open the BPF program: %s", strerror(errno));
    self->bpf->rodata->has_cookies = needs_cookies;
    return probe__load(self->env->probe, self->bpf->obj);
}

int bpf_source__open(const struct collector_env *env, size_t events, struct sample_source **source)
{
    struct bpf_source *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->source = (struct sample_source){"bpf", bpf_source__open_events, NULL, bpf_source__close};
    self->env = env;
    int err = load(self, events);

    if (err) {
        bpf_source__close(&self->source);
        return err;
    }
    probe__handle(env->probe, EVENT_SAMPLE, take_sample, self);
    probe__name_counter(env->probe, COUNTER_LOST_SAMPLES, "lost_samples");
    *source = &self->source;
    return 0;
}
