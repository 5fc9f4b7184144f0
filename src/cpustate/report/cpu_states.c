#include "cpustate/report/cpu_states.h"

#include <string.h>

#include "base/idmap.h"
#include "platform/cpus.h"
#include "query/spans.h"
#include "query/tracks.h"
#include "result/records/cpu.h"

struct state_scan {
    const struct session *session;
    const struct filter *filter;
    struct cpu_states *states;
    struct idmap totals;
};

static size_t busy_cpus(const struct cpu_span_record *span)
{
    return MIN(span->cpus.count, MIN(span->active_ns.count, span->iowait_ns.count));
}

/* Calls `visit` for each online CPU, at most once and in rising order whatever the record says. */
static int each_online(const struct cpu_span_record *span, void *context,
                       int (*visit)(void *context, u32 cpu, u64 active_ns, u64 iowait_ns))
{
    size_t busy = 0;
    u64 cpu = 0;
    int err = 0;

    for (size_t i = 0; i + 1 < span->online.count; i += 2) {
        u64 last = MIN(span->online.items[i + 1], MAX_CPUS - 1);

        for (cpu = MAX(cpu, span->online.items[i]); !err && cpu <= last; cpu++) {
            while (busy < busy_cpus(span) && span->cpus.items[busy] < cpu)
                busy++;
            if (busy < busy_cpus(span) && span->cpus.items[busy] == cpu)
                err = visit(context, cpu, span->active_ns.items[busy], span->iowait_ns.items[busy]);
            else
                err = visit(context, cpu, 0, 0);
        }
    }
    return err;
}

static struct cpu_total *total_of(struct state_scan *scan, u32 host, u32 cpu)
{
    size_t known = scan->totals.count;
    struct cpu_total *total = idmap__put(&scan->totals, (u64)host << 32 | cpu);

    if (total && scan->totals.count > known)
        *total = (struct cpu_total){.host = host, .cpu = cpu, .node = -1};
    return total;
}

static int take_cpu(void *context, const void *record, u32 host)
{
    const struct cpu_record *cpu = record;
    struct cpu_total *total = total_of(context, host, cpu->cpu);

    if (!total)
        return fail_memory();
    total->node = cpu->node;
    return 0;
}

struct span_sum {
    struct state_scan *scan;
    u32 host;
    double share;
    u64 duration_ns;
};

static int sum_cpu(void *context, u32 cpu, u64 active_ns, u64 iowait_ns)
{
    const struct span_sum *sum = context;
    struct cpu_total *total = total_of(sum->scan, sum->host, cpu);

    if (!total)
        return fail_memory();
    total->online_ns += sum->duration_ns;
    total->active_ns += share_of(active_ns, sum->share);
    total->iowait_ns += share_of(iowait_ns, sum->share);
    return 0;
}

static int sum_span(void *context, const void *record, u32 host)
{
    const struct cpu_span_record *span = record;
    struct state_scan *scan = context;
    struct host_total *whole = &scan->states->hosts[host];
    double share = span__share_in_run(span__of(span->time_ns, span->duration_ns), scan->filter,
                                      scan->session, host);
    struct span_sum sum = {scan, host, share, share_of(span->duration_ns, share)};

    whole->recorded_ns += sum.duration_ns;
    whole->blocked_ns += share_of(span->blocked_ns, share);
    whole->stalled_ns += share_of(span->stalled_ns, share);
    return share > 0 ? each_online(span, &sum, sum_cpu) : 0;
}

static int by_number(const void *left, const void *right)
{
    const struct cpu_total *a = left, *b = right;

    return a->host != b->host ? COMPARE(a->host, b->host) : COMPARE(a->cpu, b->cpu);
}

int cpu_states__sum(struct cpu_states *states, struct session *session, const struct filter *filter)
{
    struct state_scan scan = {session, filter, states, IDMAP(struct cpu_total)};
    const struct cpu_total *total;

    memset(states, 0, sizeof(*states));
    int err = session__scan(session, &cpu_type, take_cpu, &scan);

    err = err ? err : spans__scan(session, &cpu_span_type, filter, sum_span, &scan);
    idmap_each(total, &scan.totals)
        err = err ? err : vec_push(&states->cpus, *total);
    vec_sort(&states->cpus, by_number);
    /* A CPU in I/O wait is idle and has a thread waiting, so the samples cannot truly be less. */
    vec_each(cpu, &states->cpus) {
        struct host_total *host = &states->hosts[cpu->host];

        host->cpu_iowait_ns += cpu->iowait_ns;
        host->stalled_ns = MAX(host->stalled_ns, host->cpu_iowait_ns);
        host->blocked_ns = MAX(host->blocked_ns, host->cpu_iowait_ns);
    }
    idmap__free(&scan.totals);
    return err;
}

void cpu_states__free(struct cpu_states *states)
{
    vec_free(&states->cpus);
}

const struct cpu_total *cpu_states__find(const struct cpu_states *states, u32 host, u32 cpu)
{
    struct cpu_total key = {.host = host, .cpu = cpu};

    return states->cpus.count
               ? bsearch(&key, states->cpus.items, states->cpus.count, sizeof(key), by_number)
               : NULL;
}

struct cpu_tracks {
    struct track *active, *iowait;
};

struct cpu_chart {
    struct tracks *tracks;
    struct idmap by_cpu;
    /* The span in hand, and its sums over the CPUs. */
    u32 host, online;
    struct span span;
    double active_ns, iowait_ns;
};

/* Draws `ns` as a multiple of the span's length. Returns -ENOMEM for a missing track. */
static int draw(const struct cpu_chart *chart, struct track *track, double ns)
{
    struct span span = chart->span;

    if (!track)
        return fail_memory();
    tracks__add_level(chart->tracks, track, span.begin_ns, span.end_ns,
                      ns / (double)(span.end_ns - span.begin_ns));
    return 0;
}

static int draw_cpu(void *context, u32 cpu, u64 active_ns, u64 iowait_ns)
{
    struct cpu_chart *chart = context;
    struct cpu_tracks *own = idmap__put(&chart->by_cpu, (u64)chart->host << 32 | cpu);

    if (!own)
        return fail_memory();
    if (!own->active) {
        own->active = tracks__get(chart->tracks, chart->host, "%", "cpu_active:cpu%u", cpu);
        own->iowait = tracks__get(chart->tracks, chart->host, "%", "cpu_iowait:cpu%u", cpu);
    }
    chart->online++;
    chart->active_ns += (double)active_ns;
    chart->iowait_ns += (double)iowait_ns;
    int err = draw(chart, own->active, 100.0 * (double)active_ns);

    return err ? err : draw(chart, own->iowait, 100.0 * (double)iowait_ns);
}

static int draw_host(const struct cpu_chart *chart, const struct cpu_span_record *span)
{
    double percent = 100.0 / chart->online;
    double idle_ns =
        (double)span->duration_ns * chart->online - chart->active_ns - chart->iowait_ns;
    const struct {
        const char *name, *unit;
        double ns;
    } levels[] = {
        {"cpu_active", "%", percent * chart->active_ns},
        {"cpu_iowait", "%", percent * chart->iowait_ns},
        {"cpu_idle", "%", percent * MAX(idle_ns, 0)},
        {"io_wait", "", (double)span->stalled_ns},
        {"blocked_threads", "", (double)span->blocked_ns},
    };
    int err = 0;

    for (size_t i = 0; !err && i < ARRAY_SIZE(levels); i++)
        err = draw(chart,
                   tracks__get(chart->tracks, chart->host, levels[i].unit, "%s", levels[i].name),
                   levels[i].ns);
    return err;
}

static int draw_span(void *context, const void *record, u32 host)
{
    const struct cpu_span_record *span = record;
    struct cpu_chart *chart = context;

    chart->span = span__of(span->time_ns, span->duration_ns);
    if (!span->duration_ns || chart->span.end_ns <= chart->tracks->from_ns)
        return 0;
    chart->host = host;
    chart->online = 0;
    chart->active_ns = chart->iowait_ns = 0;
    int err = each_online(span, chart, draw_cpu);

    return err || !chart->online ? err : draw_host(chart, span);
}

static int fill_tracks(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct cpu_chart chart = {tracks, IDMAP(struct cpu_tracks)};
    int err = spans__scan(session, &cpu_span_type, filter, draw_span, &chart);

    idmap__free(&chart.by_cpu);
    return err;
}

const struct track_source cpu_track_source = {TRACKS_CPU, fill_tracks};
