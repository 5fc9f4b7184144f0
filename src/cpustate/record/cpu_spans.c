#include "cpustate/record/cpu_spans.h"

#include "platform/cpus.h"
#include "result/records/cpu.h"
#include "result/writer.h"

/*
 * Readings are rounded, and iowait can even fall. So each span gets what the CPU's counters have
 * gained beyond what earlier spans got, as far as it fits, and errors do not pile up.
 */
struct cpu_counters {
    u64 reading;              /* the number of the last reading that had this CPU; 0 for none */
    s64 active_ns, iowait_ns; /* the counters, as far as they have been written */
};

typedef VEC(u64) numbers;

struct cpu_spans {
    struct writer *writer;
    const char *sysfs;
    s64 unit_ns;
    u64 reading;
    s64 begin_ns, sampled_ns;
    u64 blocked_ns, stalled_ns;
    numbers online, cpus, active, iowait;
    struct cpu_counters counters[MAX_CPUS];
};

struct cpu_spans *cpu_spans__new(struct writer *writer, const char *sysfs, s64 unit_ns)
{
    struct cpu_spans *spans = calloc(1, sizeof(*spans));

    if (spans) {
        spans->writer = writer;
        spans->sysfs = sysfs;
        spans->unit_ns = unit_ns;
    }
    return spans;
}

void cpu_spans__free(struct cpu_spans *spans)
{
    if (!spans)
        return;
    vec_free(&spans->online);
    vec_free(&spans->cpus);
    vec_free(&spans->active);
    vec_free(&spans->iowait);
    free(spans);
}

/*
 * The kernel times idleness exactly but only samples user and system time at its tick, so the
 * active time is what idleness leaves of the clock.
 */
static s64 active_counter(const struct procstat_cpu *cpu, s64 now_ns)
{
    return now_ns - cpu->idle_ns - cpu->iowait_ns;
}

static void reset_counters(struct cpu_spans *spans, const struct procstat_cpu *cpu, s64 now_ns)
{
    struct cpu_counters *written = &spans->counters[cpu->cpu];

    if (!written->reading)
        writer__add(spans->writer, &cpu_type,
                    &(struct cpu_record){cpu->cpu, cpus__node(spans->sysfs, (int)cpu->cpu)});
    *written = (struct cpu_counters){spans->reading, active_counter(cpu, now_ns), cpu->iowait_ns};
}

static void begin_span(struct cpu_spans *spans, s64 now_ns)
{
    spans->begin_ns = spans->sampled_ns = now_ns;
    spans->blocked_ns = spans->stalled_ns = 0;
    spans->online.count = spans->cpus.count = spans->active.count = spans->iowait.count = 0;
}

void cpu_spans__begin(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns)
{
    spans->reading++;
    vec_each(cpu, &stat->cpus)
        reset_counters(spans, cpu, now_ns);
    begin_span(spans, now_ns);
}

void cpu_spans__sample(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns)
{
    s64 idle = MAX((s64)stat->cpus.count - MAX(stat->running - 1, 0), 0);
    /* The kernel adds this up without a lock, so it can be a little below 0. */
    s64 blocked = (s32)stat->blocked > 0 ? (s32)stat->blocked : 0;

    spans->blocked_ns += blocked * (now_ns - spans->sampled_ns);
    spans->stalled_ns += MIN(blocked, idle) * (now_ns - spans->sampled_ns);
    spans->sampled_ns = now_ns;
}

static int add_online(numbers *ranges, u64 cpu)
{
    if (ranges->count && ranges->items[ranges->count - 1] + 1 == cpu) {
        ranges->items[ranges->count - 1] = cpu;
        return 0;
    }
    return vec_append(ranges, ((u64[]){cpu, cpu}), 2);
}

static int add_cpu(struct cpu_spans *spans, const struct procstat_cpu *cpu, s64 now_ns)
{
    struct cpu_counters *written = &spans->counters[cpu->cpu];
    s64 duration = now_ns - spans->begin_ns;
    s64 iowait = MIN(MAX(cpu->iowait_ns - written->iowait_ns, 0), duration);
    s64 active = MIN(active_counter(cpu, now_ns) - written->active_ns, duration - iowait);

    /* Less than one unit may be mere rounding. It waits, so that an idle CPU takes no room. */
    if (active < MIN(spans->unit_ns, duration))
        active = 0;
    written->reading = spans->reading;
    written->active_ns += active;
    written->iowait_ns += iowait;
    if ((active || iowait) &&
        (vec_push(&spans->cpus, cpu->cpu) || vec_push(&spans->active, active) ||
         vec_push(&spans->iowait, iowait)))
        return -ENOMEM;
    return add_online(&spans->online, cpu->cpu);
}

static struct list as_list(const numbers *vec)
{
    return (struct list){vec->items, vec->count};
}

int cpu_spans__cut(struct cpu_spans *spans, const struct procstat *stat, s64 now_ns)
{
    u64 previous = spans->reading++;
    int err = 0;

    cpu_spans__sample(spans, stat, now_ns);
    vec_each(cpu, &stat->cpus) {
        /* The counters of a CPU that was offline do not go on from where they were. */
        if (spans->counters[cpu->cpu].reading != previous)
            reset_counters(spans, cpu, now_ns);
        else if (!err)
            err = add_cpu(spans, cpu, now_ns);
    }
    struct cpu_span_record span = {
        .time_ns = spans->begin_ns,
        .duration_ns = now_ns - spans->begin_ns,
        .online = as_list(&spans->online),
        .cpus = as_list(&spans->cpus),
        .active_ns = as_list(&spans->active),
        .iowait_ns = as_list(&spans->iowait),
        .blocked_ns = spans->blocked_ns,
        .stalled_ns = spans->stalled_ns,
    };

    err = err ? err : writer__add(spans->writer, &cpu_span_type, &span);
    begin_span(spans, now_ns);
    return err;
}
