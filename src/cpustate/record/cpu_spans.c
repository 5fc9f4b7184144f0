#include "cpustate/record/cpu_spans.h"

#include "platform/cpus.h"
#include "result/records/cpu.h"
#include "result/writer.h"

/*
 * Readings are rounded, and iowait can even fall. So each span gets what the CPU's counters have
 * gained beyond what earlier spans got, as far as it fits, and errors do not pile up.
 */
struct account {
    u64 reading;              /* the number of the last reading that had this CPU; 0 for none */
    s64 active_ns, iowait_ns; /* the counters, as far as they have been written */
};

typedef VEC(u64) numbers;

struct cpu_ledger {
    struct writer *writer;
    const char *sysfs;
    s64 unit_ns;
    u64 reading;
    s64 begin_ns, sampled_ns;
    u64 blocked_ns, stalled_ns;
    numbers online, cpus, active, iowait;
    struct account accounts[MAX_CPUS];
};

struct cpu_ledger *cpu_ledger__new(struct writer *writer, const char *sysfs, s64 unit_ns)
{
    struct cpu_ledger *ledger = calloc(1, sizeof(*ledger));

    if (ledger) {
        ledger->writer = writer;
        ledger->sysfs = sysfs;
        ledger->unit_ns = unit_ns;
    }
    return ledger;
}

void cpu_ledger__free(struct cpu_ledger *ledger)
{
    if (!ledger)
        return;
    vec_free(&ledger->online);
    vec_free(&ledger->cpus);
    vec_free(&ledger->active);
    vec_free(&ledger->iowait);
    free(ledger);
}

/*
 * The kernel times idleness exactly but only samples user and system time at its tick, so the
 * active time is what idleness leaves of the clock.
 */
static s64 active_counter(const struct procstat_cpu *cpu, s64 now_ns)
{
    return now_ns - cpu->idle_ns - cpu->iowait_ns;
}

static void open_account(struct cpu_ledger *ledger, const struct procstat_cpu *cpu, s64 now_ns)
{
    struct account *account = &ledger->accounts[cpu->cpu];

    if (!account->reading)
        writer__add(ledger->writer, &cpu_type,
                    &(struct cpu_record){cpu->cpu, cpus__node(ledger->sysfs, (int)cpu->cpu)});
    *account = (struct account){ledger->reading, active_counter(cpu, now_ns), cpu->iowait_ns};
}

static void begin_span(struct cpu_ledger *ledger, s64 now_ns)
{
    ledger->begin_ns = ledger->sampled_ns = now_ns;
    ledger->blocked_ns = ledger->stalled_ns = 0;
    ledger->online.count = ledger->cpus.count = ledger->active.count = ledger->iowait.count = 0;
}

void cpu_ledger__begin(struct cpu_ledger *ledger, const struct procstat *stat, s64 now_ns)
{
    ledger->reading++;
    vec_each(cpu, &stat->cpus)
        open_account(ledger, cpu, now_ns);
    begin_span(ledger, now_ns);
}

void cpu_ledger__sample(struct cpu_ledger *ledger, const struct procstat *stat, s64 now_ns)
{
    s64 idle = MAX((s64)stat->cpus.count - MAX(stat->running - 1, 0), 0);
    /* The kernel adds this up without a lock, so it can be a little below 0. */
    s64 blocked = (s32)stat->blocked > 0 ? (s32)stat->blocked : 0;

    ledger->blocked_ns += blocked * (now_ns - ledger->sampled_ns);
    ledger->stalled_ns += MIN(blocked, idle) * (now_ns - ledger->sampled_ns);
    ledger->sampled_ns = now_ns;
}

static int add_online(numbers *ranges, u64 cpu)
{
    if (ranges->count && ranges->items[ranges->count - 1] + 1 == cpu) {
        ranges->items[ranges->count - 1] = cpu;
        return 0;
    }
    return vec_append(ranges, ((u64[]){cpu, cpu}), 2);
}

static int add_cpu(struct cpu_ledger *ledger, const struct procstat_cpu *cpu, s64 now_ns)
{
    struct account *account = &ledger->accounts[cpu->cpu];
    s64 duration = now_ns - ledger->begin_ns;
    s64 iowait = MIN(MAX(cpu->iowait_ns - account->iowait_ns, 0), duration);
    s64 active = MIN(active_counter(cpu, now_ns) - account->active_ns, duration - iowait);

    /* Less than one unit may be mere rounding. It waits, so that an idle CPU takes no room. */
    if (active < MIN(ledger->unit_ns, duration))
        active = 0;
    account->reading = ledger->reading;
    account->active_ns += active;
    account->iowait_ns += iowait;
    if ((active || iowait) &&
        (vec_push(&ledger->cpus, cpu->cpu) || vec_push(&ledger->active, active) ||
         vec_push(&ledger->iowait, iowait)))
        return -ENOMEM;
    return add_online(&ledger->online, cpu->cpu);
}

static struct list as_list(const numbers *vec)
{
    return (struct list){vec->items, vec->count};
}

int cpu_ledger__cut(struct cpu_ledger *ledger, const struct procstat *stat, s64 now_ns)
{
    u64 previous = ledger->reading++;
    int err = 0;

    cpu_ledger__sample(ledger, stat, now_ns);
    vec_each(cpu, &stat->cpus) {
        /* The counters of a CPU that was offline do not go on from where they were. */
        if (ledger->accounts[cpu->cpu].reading != previous)
            open_account(ledger, cpu, now_ns);
        else if (!err)
            err = add_cpu(ledger, cpu, now_ns);
    }
    struct cpu_span_record span = {
        .time_ns = ledger->begin_ns,
        .duration_ns = now_ns - ledger->begin_ns,
        .online = as_list(&ledger->online),
        .cpus = as_list(&ledger->cpus),
        .active_ns = as_list(&ledger->active),
        .iowait_ns = as_list(&ledger->iowait),
        .blocked_ns = ledger->blocked_ns,
        .stalled_ns = ledger->stalled_ns,
    };

    err = err ? err : writer__add(ledger->writer, &cpu_span_type, &span);
    begin_span(ledger, now_ns);
    return err;
}
