#include "views/block/sections.h"

#include <math.h>
#include <stdio.h>

struct counted_text counted(u64 count, const char *one, const char *many)
{
    struct counted_text out;

    snprintf(out.text, sizeof(out.text), "%s %s", units__count(count).text,
             count == 1 ? one : many);
    return out;
}

struct units_text share_text(u64 part, u64 whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    struct units_text out;

    if (part && percent < 1)
        snprintf(out.text, sizeof(out.text), "under 1%%");
    else if (part < whole && percent > 99)
        snprintf(out.text, sizeof(out.text), "%.1f%%", MIN(floor(percent * 10) / 10, 99.9));
    else
        snprintf(out.text, sizeof(out.text), "%.0f%%", percent);
    return out;
}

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
    int err = totals__by_origin(query->session, &query->filter,
                                COST_PROGRAM | COST_DISK | COST_EVERY_LAYER, &costs);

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
        if (!err && disk.all.counts.requests && !(err = vec_push(&disks->list, disk)))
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

int page_table__add(struct table *table, const struct page *page, const struct page_column *columns,
                    const struct cell *cells, size_t count)
{
    VEC(struct cell) row = {0};
    int err = 0;

    for (size_t i = 0; !err && i < count; i++) {
        if (page->width < columns[i].least_width)
            continue;
        err = vec_push(&row, cells[i]);
        if (!err && !table->row_count)
            err = vec_push(&table->columns, (struct column){columns[i].name, columns[i].type});
    }
    err = err ? err : table__add_row(table, row.items);
    vec_free(&row);
    return err;
}
