/* Samples and counts the targets' CPU time, or the events that the user names. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "probe/probe.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "sampling/record/loop_writer.h"
#include "sampling/record/source.h"

#define COUNTS_PERIOD_NS (100 * NS_PER_MS)
/* Reading a counter may interrupt another CPU, so many are read less often. */
#define NS_PER_FD (500 * NS_PER_US)

struct sampler {
    const struct collector_env *env;
    struct event_selection selection;
    struct cores cores;
    struct sample_source *source;
    bool uses_bpf;
    struct perf_fds fds;
    struct loop_writer *loops;

    s64 since_ns, counted_ns;
    u64 weights[MAX_EVENTS]; /* of the samples since counted_ns */
};

static void take_sample(void *context, u32 event, struct sample_record *sample)
{
    struct sampler *self = context;

    if (!self->source->recording || sample->time_ns < self->since_ns ||
        event >= self->selection.count)
        return;
    sample->event = self->selection.events[event].id;
    self->weights[event] += sample->weight;
    writer__add(self->env->writer, &sample_type, sample);
}

static void write_counts(struct sampler *self, s64 now_ns)
{
    for (u32 i = 0; i < self->selection.count; i++) {
        const struct event *event = &self->selection.events[i];
        bool timer = event->flags & PMU_EVENT_ESTIMATED && !event__is_hardware(event);
        struct event_count_record gain = {0};

        if (timer)
            gain.enabled_ns = gain.running_ns = now_ns - self->counted_ns;
        else
            gain = perf_fds__read(&self->fds, i);
        if (event->flags & PMU_EVENT_ESTIMATED) {
            double scale = gain.count ? (double)gain.value / (double)gain.count : 1;

            gain.count = self->weights[i];
            gain.value = (u64)((double)gain.count * scale);
        }
        if (event->flags & PMU_EVENT_SOME_CPUS)
            gain.value = gain.count;
        gain.time_ns = self->counted_ns;
        gain.duration_ns = now_ns - self->counted_ns;
        gain.event = event->id;
        if (self->source->recording && (gain.count || (gain.enabled_ns && !timer)))
            writer__add(self->env->writer, &event_count_type, &gain);
        self->weights[i] = 0;
    }
    self->counted_ns = now_ns;
}

static void deliver(struct sampler *self, bool all)
{
    if (self->source->deliver)
        self->source->deliver(self->source, all);
    else if (all)
        probe__drain(self->env->probe);
}

/* The events stay on during a pause: a child that is born while they are off might stay off.
 */
static void sampling__set_recording(void *context, bool on)
{
    struct sampler *self = context;

    if (on == self->source->recording)
        return;
    deliver(self, true);
    self->since_ns = clock__now();
    write_counts(self, self->since_ns);
    self->source->recording = on;
}

static void sampling__tick(void *context, s64 now_ns)
{
    struct sampler *self = context;

    deliver(self, false);
    if (self->source->recording &&
        now_ns - self->counted_ns >= MAX(COUNTS_PERIOD_NS, (s64)self->fds.count * NS_PER_FD))
        write_counts(self, clock__now());
}

static void sampling__stop(void *context)
{
    sampling__set_recording(context, false);
}

/*
 * An event that follows a thread is switched on and off with it, which a thread that waits for each
 * I/O would feel. Those of whole CPUs are not, but they need BPF to pick out the targets.
 */
static bool samples_whole_cpus(const struct sampler *self)
{
    const struct collect_options *options = self->env->options;

    return options->system_wide ||
           (self->uses_bpf && (collect_options__follows_cgroups(options) ||
                               (options->analysis != ANALYSIS_HOTSPOTS && !options->events.count)));
}

static void write_event(const struct sampler *self, struct event *event, bool whole_cpus)
{
    const struct perf_event_attr *attr = &event->attr;

    /* A CPU's counter also counts for other processes, and its clock runs while it is idle. */
    if (!whole_cpus)
        event->flags |= PMU_EVENT_PER_THREAD;
    else if (!self->env->options->system_wide || event->measure == MEASURE_TIME)
        event->flags |= PMU_EVENT_ESTIMATED;
    if (event->flags & PMU_EVENT_ESTIMATED && event->flags & PMU_EVENT_COUNT_ONLY) {
        event->flags |= PMU_EVENT_UNAVAILABLE;
        record__note(self->env->writer, NOTE_UNAVAILABLE, event->name,
                     "it cannot be sampled, and so not be told apart for a cgroup");
    }
    event->id = writer__new_id(self->env->writer);
    writer__add(self->env->writer, &pmu_event_type,
                &(struct pmu_event_record){event->id, event->name, event->measure, event->flags,
                                           attr->precise_ip, attr->freq ? attr->sample_freq : 0,
                                           attr->freq ? 0 : attr->sample_period});
}

static int sampling__start(void *context)
{
    struct sampler *self = context;
    const struct collector_env *env = self->env;
    struct perf_plan plan = {&self->cores, samples_whole_cpus(self), env->launched,
                             env->attached.items, env->attached.count};
    int err = self->source->open_events(self->source, &self->fds, &self->selection, plan);

    if (err)
        return err;
    for (size_t i = 0; i < self->selection.count; i++)
        write_event(self, &self->selection.events[i], plan.whole_cpus);
    record__text_fact(env->writer, "sampled_stacks", self->source->name);
    if (collect_options__follows_cgroups(env->options) && !plan.whole_cpus)
        record__note(env->writer, NOTE_WARNING, SAMPLES_TOPIC,
                     "processes that are moved into the cgroup from now on are not sampled");
    if (loop_writer__open(env->writer, env->stacks, env->options->analysis != ANALYSIS_HOTSPOTS,
                          &self->loops))
        record__note(env->writer, NOTE_UNAVAILABLE, LOOPS_TOPIC, "%s", error__text());
    perf_fds__enable(&self->fds, &plan);
    self->counted_ns = clock__now();
    return 0;
}

static void sampling__close(void *context)
{
    struct sampler *self = context;

    if (self->source)
        self->source->close(self->source);
    perf_fds__close(&self->fds);
    loop_writer__close(self->loops);
    cores__free(&self->cores);
    free(self);
}

/* A tracepoint takes another type of BPF program. */
static bool can_use_bpf(const struct sampler *self)
{
    for (size_t i = 0; i < self->selection.count; i++) {
        if (self->selection.events[i].attr.type == PERF_TYPE_TRACEPOINT)
            return false;
    }
    return self->env->probe;
}

static int open_source(struct sampler *self)
{
    if (can_use_bpf(self)) {
        self->uses_bpf = !bpf_source__open(self->env, self->selection.count, &self->source);
        if (!self->uses_bpf)
            log__debug("sampling with copies of stacks: %s", error__text());
    }
    int err = self->uses_bpf ? 0 : stack_copy_source__open(self->env, &self->source);

    if (!err) {
        self->source->sink = take_sample;
        self->source->context = self;
    }
    return err;
}

static int sampling__open(struct collector_env *env, void **context)
{
    struct sampler *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->env = env;
    int err = event_selection__make(&self->selection, env->options, env->writer);

    err = err ? err : cores__read(&self->cores, "/sys");
    err = err ? err : open_source(self);
    if (err)
        sampling__close(self);
    else
        *context = self;
    return err;
}

static void sampling__check(struct checklist *list)
{
    struct event cycles;
    int err = event__encode(&cycles, "cycles");

    err = err ? err : event__try(&cycles);
    bool usable = !err && !(cycles.flags & PMU_EVENT_COUNT_ONLY);

    list->add(list, PMU_TOPIC, usable,
              usable ? "cycles can be sampled"
              : err == -EACCES || err == -EPERM
                  ? error__text()
                  : "no PMU here can sample; hotspots come from a timer, without IPC",
              "in a virtual machine, turn on its PMU: QEMU's `-cpu host,pmu=on`");
}

static bool sampling__wanted(UNUSED const struct collect_options *options)
{
    return true;
}

static bool sampling__essential(const struct collect_options *options)
{
    return options->analysis == ANALYSIS_HOTSPOTS || options->events.count;
}

const struct collector sampling_collector = {
    .name = SAMPLES_TOPIC,
    .bpf = BPF_OPTIONAL,
    .costly = true,
    .essential = sampling__essential,
    .wanted = sampling__wanted,
    .open = sampling__open,
    .start = sampling__start,
    .set_recording = sampling__set_recording,
    .tick = sampling__tick,
    .stop = sampling__stop,
    .close = sampling__close,
    .check = sampling__check,
};
