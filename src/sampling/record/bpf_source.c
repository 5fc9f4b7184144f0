/* Samples whose user stacks are unwound in the kernel, as those of I/O are. */
#include <bpf/bpf.h>
#include <string.h>
#include <sys/ioctl.h>

#include "probe/probe.h"
#include "sampling/record/sampling.skel.h"
#include "sampling/record/shared.h"
#include "sampling/record/source.h"
#include "stacks/stacks.h"

struct in_kernel {
    struct sample_source source;
    const struct collector_env *env;
    struct sampling_bpf *bpf;
    VEC(int) links;
};

static void take_sample(void *context, const void *bytes, UNUSED size_t size)
{
    const struct sample_event *event = bytes;
    struct in_kernel *self = context;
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

static int attach(struct in_kernel *self, const struct tap *tap)
{
    int program = bpf_program__fd(self->bpf->progs.on_sample);
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = tap->event);

    if (!self->bpf->rodata->has_cookies)
        return ioctl(tap->fd, PERF_EVENT_IOC_SET_BPF, program) ? -errno : 0;
    if (vec_reserve(&self->links, self->links.count + 1))
        return -ENOMEM;
    int link = bpf_link_create(program, tap->fd, BPF_PERF_EVENT, &options);

    return link < 0 ? link : vec_push(&self->links, link);
}

static int in_kernel__tap(struct sample_source *source, struct taps *taps, struct choice *choice,
                          struct tap_plan plan)
{
    plan.shape = shape;
    int err = taps__open(taps, choice, &plan);

    vec_each(tap, taps) {
        if (choice->events[tap->event].attr.sample_period &&
            (err = attach((struct in_kernel *)source, tap)))
            return fail(-ENOTSUP, "cannot attach to a perf event: %s", strerror(-err));
    }
    return err;
}

static void in_kernel__close(struct sample_source *source)
{
    struct in_kernel *self = (struct in_kernel *)source;

    probe__handle(self->env->probe, EVENT_SAMPLE, NULL, NULL);
    vec_each(link, &self->links)
        close(*link);
    vec_free(&self->links);
    sampling_bpf__destroy(self->bpf);
    free(self);
}

static int load(struct in_kernel *self, size_t events)
{
    bool needs_cookies = events > 1;

    if (!probe__can_unwind_in_interrupts())
        return fail(-ENOTSUP, "this kernel may deadlock if BPF reads a stack in an interrupt");
    if (needs_cookies && !probe__has_helper(BPF_FUNC_get_attach_cookie))
        return fail(-ENOTSUP, "this kernel cannot tell a BPF program which event it runs for");
    self->bpf = sampling_bpf__open_fitted();
    if (!self->bpf)
        return fail(-ENOTSUP, "cannot open the BPF program: %s", strerror(errno));
    self->bpf->rodata->has_cookies = needs_cookies;
    return probe__load(self->env->probe, self->bpf->obj);
}

int in_kernel_source__open(const struct collector_env *env, size_t events,
                           struct sample_source **source)
{
    struct in_kernel *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->source = (struct sample_source){"bpf", in_kernel__tap, NULL, in_kernel__close};
    self->env = env;
    int err = load(self, events);

    if (err) {
        in_kernel__close(&self->source);
        return err;
    }
    probe__handle(env->probe, EVENT_SAMPLE, take_sample, self);
    probe__name_counter(env->probe, COUNTER_LOST_SAMPLES, "lost_samples");
    *source = &self->source;
    return 0;
}
