/* Records each CPU's state from /proc/stat, which needs no privilege and slows no other task. */
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "cpustate/record/cpu_spans.h"
#include "probe/collector.h"
#include "result/records/core.h"
#include "result/records/cpu.h"

#define SPAN_NS (100 * NS_PER_MS)
/* The file takes longer to make on larger hosts. Sampling it gets this fraction of one CPU. */
#define SAMPLING_SHARE 250

struct cpustate {
    struct writer *writer;
    struct cpu_spans *spans;
    int fd;
    s64 unit_ns;
    VEC(char) text;
    struct procstat stat;
    bool recording;
    s64 read_ns, cost_ns; /* the time of the last reading, and the least that one has taken */
    s64 span_ns;          /* when the open span began */
};

static int read_stat(struct cpustate *self)
{
    s64 before = clock__now();
    ssize_t size = 0;

    /* The kernel makes the text anew for each read from its start: take it in one piece. */
    do {
        if (vec_reserve(&self->text, size * 2 + 4096))
            return -ENOMEM;
        size = pread(self->fd, self->text.items, self->text.capacity, 0);
        if (size < 0)
            return fail_errno("cannot read /proc/stat");
    } while ((size_t)size == self->text.capacity);
    self->text.items[size] = '\0';
    self->read_ns = clock__now();
    self->cost_ns = MIN(self->cost_ns, self->read_ns - before);
    return procstat__parse(&self->stat, self->text.items, self->unit_ns);
}

static void give_up(struct cpustate *self)
{
    record__note(self->writer, NOTE_WARNING, CPU_TOPIC, "recording stopped: %s", error__text());
    self->recording = false;
}

static void cut_span(struct cpustate *self)
{
    if (read_stat(self) || cpu_spans__cut(self->spans, &self->stat, self->read_ns))
        give_up(self);
    self->span_ns = self->read_ns;
}

static void cpustate__set_recording(void *context, bool on)
{
    struct cpustate *self = context;

    if (on == self->recording)
        return;
    self->recording = on;
    if (!on) {
        cut_span(self);
    } else if (read_stat(self)) {
        give_up(self);
    } else {
        cpu_spans__begin(self->spans, &self->stat, self->read_ns);
        self->span_ns = self->read_ns;
    }
}

static void cpustate__tick(void *context, s64 now_ns)
{
    struct cpustate *self = context;

    if (!self->recording)
        return;
    if (now_ns - self->span_ns >= SPAN_NS) {
        cut_span(self);
    } else if (now_ns - self->read_ns >= self->cost_ns * SAMPLING_SHARE) {
        if (read_stat(self))
            give_up(self);
        else
            cpu_spans__sample(self->spans, &self->stat, self->read_ns);
    }
}

static void cpustate__stop(void *context)
{
    cpustate__set_recording(context, false);
}

static void cpustate__close(void *context)
{
    struct cpustate *self = context;

    if (!self)
        return;
    if (self->fd >= 0)
        close(self->fd);
    cpu_spans__free(self->spans);
    vec_free(&self->text);
    vec_free(&self->stat.cpus);
    free(self);
}

static int cpustate__open(struct collector_env *env, void **context)
{
    struct cpustate *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->writer = env->writer;
    self->cost_ns = SPAN_NS;
    self->unit_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    self->spans = cpu_spans__new(env->writer, env->options->sysfs_root, self->unit_ns);
    self->fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    int err = self->fd < 0   ? fail_errno("cannot open /proc/stat")
              : !self->spans ? fail_memory()
                             : read_stat(self);

    if (err)
        cpustate__close(self);
    else
        *context = self;
    return err;
}

static bool cpustate__wanted(UNUSED const struct collect_options *options)
{
    return true;
}

const struct collector cpustate_collector = {
    .name = CPU_TOPIC,
    .bpf = BPF_UNUSED,
    .costly = true,
    .wanted = cpustate__wanted,
    .open = cpustate__open,
    .set_recording = cpustate__set_recording,
    .tick = cpustate__tick,
    .stop = cpustate__stop,
    .close = cpustate__close,
};
