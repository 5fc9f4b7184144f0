#include "diskio/report/latency_tracks.h"

#include "query/latencies.h"

static struct latencies *latencies_of(struct interval_latencies *all, u64 interval)
{
    all->by_interval.value_size = sizeof(struct latencies);
    return idmap__put(&all->by_interval, interval);
}

int interval_latencies__add(struct interval_latencies *all, const struct tracks *tracks, s64 end_ns,
                            u64 latency_ns)
{
    if (end_ns < tracks->from_ns || end_ns >= tracks->to_ns)
        return 0;
    struct latencies *latencies =
        latencies_of(all, (end_ns - tracks->from_ns) / tracks->interval_ns);

    return latencies ? latencies__add(latencies, latency_ns) : fail_memory();
}

int interval_latencies__merge(struct interval_latencies *into,
                              const struct interval_latencies *from)
{
    const struct latencies *more;

    idmap_each(more, &from->by_interval) {
        struct latencies *latencies = latencies_of(into, idmap__key(more));

        if (!latencies || latencies__merge(latencies, more))
            return fail_memory();
    }
    return 0;
}

int interval_latencies__draw(struct interval_latencies *all, struct tracks *tracks, u32 host,
                             const char *disk)
{
    struct latencies *latencies;

    if (!all->by_interval.count)
        return 0;
    struct track *p50 = tracks__get(tracks, host, "ns", "latency_p50:%s", disk);
    struct track *p99 = tracks__get(tracks, host, "ns", "latency_p99:%s", disk);
    struct track *max = tracks__get(tracks, host, "ns", "latency_max:%s", disk);

    idmap_each(latencies, &all->by_interval) {
        u64 interval = idmap__key(latencies);

        if (!p50 || !p99 || !max || latencies__pack(latencies))
            return fail_memory();
        p50->values[interval] = (double)histogram__percentile(latencies->many, 50);
        p99->values[interval] = (double)histogram__percentile(latencies->many, 99);
        max->values[interval] = (double)latencies->many->max;
        latencies__free(latencies);
    }
    return 0;
}

void interval_latencies__free(struct interval_latencies *all)
{
    struct latencies *latencies;

    idmap_each(latencies, &all->by_interval)
        latencies__free(latencies);
    idmap__free(&all->by_interval);
}
