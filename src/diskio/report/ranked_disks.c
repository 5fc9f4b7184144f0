#include "diskio/report/ranked_disks.h"

static int by_rank(const void *a, const void *b)
{
    const struct ranked_disk *x = a, *y = b;

    if (x->target_ns != y->target_ns)
        return COMPARE(y->target_ns, x->target_ns);
    if (x->all.counts.requests != y->all.counts.requests)
        return COMPARE(y->all.counts.requests, x->all.counts.requests);
    return COMPARE(x->totals, y->totals);
}

static int find_target_times(const struct query *query, struct idmap *times)
{
    cost_list costs;
    int err = totals__by_origin(query->session, &query->filter, BY_PROGRAM | BY_DISK | EVERY_LAYER,
                                &costs);

    for (size_t i = 0; !err && i < costs.count; i++) {
        const struct cost *cost = &costs.items[i];

        if (!origin__is_target(cost->origin))
            continue;
        u64 *ns = idmap__put(times, (uintptr_t)cost->disk);

        if (ns)
            *ns = MAX(*ns, 1) + cost->sums.latency_ns;
        err = ns ? 0 : -ENOMEM;
    }
    vec_free(&costs);
    return err;
}

int ranked_disks__find(const struct query *query, struct ranked_disks *disks)
{
    struct idmap times = IDMAP(u64);

    *disks = (struct ranked_disks){0};
    int err = totals__by_disk(query->session, &query->filter, &disks->totals);

    err = err ? err : find_target_times(query, &times);
    for (size_t i = 0; !err && i < disks->totals.count; i++) {
        const struct disk_totals *totals = &disks->totals.items[i];
        const u64 *target_ns = idmap__find(&times, (uintptr_t)totals->disk);
        struct ranked_disk disk = {totals, .target_ns = target_ns ? *target_ns : 0};

        err = disk_totals__sum(totals, &disk.all);
        if (!err && (disk.all.counts.requests || totals->busy_ns) &&
            !(err = vec_push(&disks->list, disk)))
            continue;
        histogram__free(&disk.all.latency);
    }
    idmap__free(&times);
    vec_sort(&disks->list, by_rank);
    return err;
}

void ranked_disks__free(struct ranked_disks *disks)
{
    vec_each(disk, &disks->list)
        histogram__free(&disk->all.latency);
    vec_free(&disks->list);
    disk_totals_list__free(&disks->totals);
}
