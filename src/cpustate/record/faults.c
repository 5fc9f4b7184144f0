/* Records the targets' page faults. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "cpustate/record/fault_deltas.h"
#include "cpustate/record/faults.skel.h"
#include "platform/cpus.h"
#include "platform/perf.h"
#include "probe/collector.h"
#include "probe/task_iter.h"
#include "result/records/core.h"
#include "result/records/cpu.h"

#define COUNTS_PERIOD_NS (100 * NS_PER_MS)

struct faults {
    struct probe *probe;
    struct faults_bpf *bpf;
    struct task_iter iter;
    VEC(int) events;
    struct fault_deltas deltas;
    bool recording;
    s64 written_ns;
    u64 lost;
};

static void take_event(void *context, const void *event, size_t size)
{
    struct faults *self = context;

    if (size < sizeof(struct fault_event) || fault_deltas__add(&self->deltas, event))
        self->lost++;
}

/* An event for each CPU, not for each target: those would slow the targets' context switches. */
static int open_event(struct faults *self, int program_fd, int cpu, u64 config, u64 period)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attr),
        .config = config,
        .sample_period = period,
    };

    if (vec_reserve(&self->events, self->events.count + 1))
        return -ENOMEM;
    int fd = perf__open(&attr, -1, cpu);

    if (fd < 0) /* ENODEV: the CPU has just gone offline */
        return errno == ENODEV ? 0 : fail_errno("cannot open a perf event on CPU %d", cpu);
    self->events.items[self->events.count++] = fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd))
        return fail_errno("cannot attach to a perf event");
    return 0;
}

static void close_events(struct faults *self)
{
    vec_each(fd, &self->events)
        close(*fd);
    vec_free(&self->events);
}

static int open_events(struct faults *self, const struct bpf_program *program)
{
    struct cpu_list cpus = {0};
    int fd = bpf_program__fd(program), err = cpus__online("/sys", &cpus);

    vec_each(cpu, &cpus) {
        err = err ? err : open_event(self, fd, *cpu, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1);
        err = err ? err
                  : open_event(self, fd, *cpu, PERF_COUNT_SW_PAGE_FAULTS_MIN, MINOR_FAULT_PERIOD);
    }
    vec_free(&cpus);
    if (err)
        close_events(self);
    return err;
}

static void read_all_threads(struct faults *self)
{
    if (task_iter__run(&self->iter, sizeof(struct fault_event), take_event, self))
        self->lost++;
    fault_deltas__end_round(&self->deltas);
}

static void write_counts(struct faults *self, s64 now_ns)
{
    fault_deltas__write_counts(&self->deltas);
    record__tally(self->deltas.writer, "lost_faults", self->lost);
    self->lost = 0;
    self->written_ns = now_ns;
}

static void faults__set_recording(void *context, bool on)
{
    struct faults *self = context;

    if (on == self->recording)
        return;
    self->recording = on;
    probe__drain(self->probe);
    self->deltas.resuming = on;
    if (on)
        self->deltas.resumed_ns = clock__now();
    read_all_threads(self);
    self->deltas.resuming = false;
    write_counts(self, clock__now());
}

static void faults__tick(void *context, s64 now_ns)
{
    struct faults *self = context;

    if (self->recording && now_ns >= self->iter.due_ns)
        read_all_threads(self);
    if (now_ns - self->written_ns >= COUNTS_PERIOD_NS)
        write_counts(self, now_ns);
}

/* Among many threads, a round can be too far off. */
static void faults__hold(void *context, UNUSED struct held_ids *held)
{
    fault_deltas__write_sites(&((struct faults *)context)->deltas);
}

static void faults__stop(void *context)
{
    struct faults *self = context;

    faults__set_recording(self, false);
    fault_deltas__end_round(&self->deltas);
    write_counts(self, clock__now());
}

static void faults__close(void *context)
{
    struct faults *self = context;

    if (!self)
        return;
    close_events(self);
    task_iter__close(&self->iter);
    if (self->bpf)
        probe__detach(self->probe, self->bpf->obj);
    faults_bpf__destroy(self->bpf);
    fault_deltas__free(&self->deltas);
    free(self);
}

static int load(struct faults *self)
{
    self->bpf = faults_bpf__open_fitted();
    if (!self->bpf)
        return fail(-ENOTSUP, "cannot open the BPF programs: %s", strerror(errno));
    struct bpf_program *by_helper = self->bpf->progs.on_fault;
    struct bpf_program *by_tree = self->bpf->progs.on_fault_by_tree;
    bool has_helper = probe__has_helper(BPF_FUNC_find_vma);

    bpf_program__set_autoload(has_helper ? by_tree : by_helper, false);
    int err = probe__load(self->probe, self->bpf->obj);

    err = err ? err : task_iter__open(&self->iter, self->bpf->progs.iter_faults);
    err = err ? err : probe__attach(self->probe, self->bpf->obj, "fault");
    if (!err && open_events(self, has_helper ? by_helper : by_tree))
        record__note(self->deltas.writer, NOTE_UNAVAILABLE, FAULT_SITES_TOPIC, "%s", error__text());
    return err;
}

static int faults__open(struct collector_env *env, void **context)
{
    struct faults *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->probe = env->probe;
    fault_deltas__init(&self->deltas, env->writer, clock__now());
    int err = load(self);

    if (err) {
        faults__close(self);
        return err;
    }
    probe__handle(self->probe, EVENT_FAULT, take_event, self);
    probe__name_counter(self->probe, COUNTER_LOST_FAULTS, "lost_faults");
    *context = self;
    return 0;
}

static bool faults__wanted(UNUSED const struct collect_options *options)
{
    return true;
}

const struct collector faults_collector = {
    .name = FAULTS_TOPIC,
    .bpf = BPF_NEEDED,
    .costly = true,
    .wanted = faults__wanted,
    .open = faults__open,
    .set_recording = faults__set_recording,
    .tick = faults__tick,
    .hold = faults__hold,
    .stop = faults__stop,
    .close = faults__close,
};
