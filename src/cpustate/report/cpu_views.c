/* The `cpu` and `iowait` views. */
#include "cpustate/report/cpu_states.h"
#include "query/view.h"
#include "result/records/cpu.h"

static const struct column cpu_columns[] = {
    {"cpu", COLUMN_NUMBER, FOLD_DROP, "the CPU's number"},
    {"node", COLUMN_NUMBER, FOLD_DROP, "its NUMA node"},
    {"active_ns", COLUMN_DURATION, FOLD_SUM, "time running threads or interrupts"},
    {"idle_ns", COLUMN_DURATION, FOLD_SUM, "time idle with no I/O wait"},
    {"iowait_ns", COLUMN_DURATION, FOLD_SUM, "time idle while a thread from it waited for I/O"},
    {"active_pct", COLUMN_PERCENT, FOLD_DROP, "active_ns as a share of its time online"},
    {"iowait_pct", COLUMN_PERCENT, FOLD_DROP, "iowait_ns as a share of its time online"},
};

static int fill_cpu(const struct query *query, struct rows *rows)
{
    struct cpu_states states;
    int err = cpu_states__sum(&states, query->session, &query->filter);

    remark_unavailable(query, rows, CPU_TOPIC);
    vec_each(cpu, &states.cpus) {
        struct cell cells[] = {
            cell__number(cpu->cpu),
            cell__node(cpu->node),
            cell__number(cpu->active_ns),
            cell__number(cpu_total__idle_ns(cpu)),
            cell__number(cpu->iowait_ns),
            cell__percent(cpu->active_ns, cpu->online_ns),
            cell__percent(cpu->iowait_ns, cpu->online_ns),
        };

        err = err ? err : rows__add(rows, cpu->host, cells);
    }
    cpu_states__free(&states);
    return err;
}

const struct view cpu_view = {
    .name = "cpu",
    .rank = VIEWS_CPU + 6,
    .help = "each CPU's active, idle and I/O-wait time",
    .columns = cpu_columns,
    .column_count = ARRAY_SIZE(cpu_columns),
    .filters = FILTER_TIME,
    .fill = fill_cpu,
};

static const struct column iowait_columns[] = {
    {"elapsed_ns", COLUMN_DURATION, FOLD_MAX, "time recorded"},
    {"io_wait_ns", COLUMN_DURATION, FOLD_SUM,
     "I/O Wait as in VTune: threads in I/O wait, at most one for each idle CPU, over time"},
    {"blocked_ns", COLUMN_DURATION, FOLD_SUM, "the same without the limit"},
    {"cpu_iowait_ns", COLUMN_DURATION, FOLD_SUM, "the sum of the CPUs' iowait_ns"},
};

static int fill_iowait(const struct query *query, struct rows *rows)
{
    struct cpu_states states;
    int err = cpu_states__sum(&states, query->session, &query->filter);

    remark_unavailable(query, rows, CPU_TOPIC);
    for (u32 host = 0; !err && host < session__host_count(query->session); host++) {
        const struct host_total *total = &states.hosts[host];
        struct cell cells[] = {cell__number(total->recorded_ns), cell__number(total->stalled_ns),
                               cell__number(total->blocked_ns), cell__number(total->cpu_iowait_ns)};

        err = total->recorded_ns ? rows__add(rows, host, cells) : 0;
    }
    cpu_states__free(&states);
    return err;
}

const struct view iowait_view = {
    .name = "iowait",
    .rank = VIEWS_THREADS + 4,
    .help = "the whole machine's I/O wait",
    .columns = iowait_columns,
    .column_count = ARRAY_SIZE(iowait_columns),
    .filters = FILTER_TIME,
    .fill = fill_iowait,
};
