/* The summary's table of devices. */
#include <stdio.h>

#include "diskio/report/cells.h"
#include "diskio/report/ranked_disks.h"

#define MOST_DEVICES 5

static const struct page_column columns[] = {
    {"device", COLUMN_TEXT},
    {"reads", COLUMN_COUNT, WIDE_PAGE},
    {"writes", COLUMN_COUNT, WIDE_PAGE},
    {"flushes", COLUMN_COUNT, 120},
    {"iops", COLUMN_REAL},
    {"read/s", COLUMN_BYTES},
    {"write/s", COLUMN_BYTES},
    {"depth", COLUMN_REAL},
    {"busy", COLUMN_PERCENT, WIDE_PAGE},
    {"p50", COLUMN_DURATION},
    {"p99", COLUMN_DURATION},
    {"max", COLUMN_DURATION},
};

static int add_row(struct table *table, const struct session *session, const struct page *page,
                   const struct ranked_disk *disk)
{
    const struct disk_totals *totals = disk->totals;
    const struct op_totals *ops = totals->ops;
    bool several = session__host_count(session) > 1;
    char name[256];

    snprintf(name, sizeof(name), "%s%s%s%s",
             several ? session__host_name(session, totals->host) : "", several ? ":" : "",
             totals->disk ? totals->disk->name : "unknown", totals->counted ? "" : "*");
    const struct cell cells[ARRAY_SIZE(columns)] = {
        cell__text(name),
        cell__count(ops[OP_READ].counts.requests),
        cell__count(ops[OP_WRITE].counts.requests),
        cell__count(ops[OP_FLUSH].counts.requests),
        cell__iops(&disk->all.counts, totals),
        cell__bandwidth(totals, OP_READ),
        cell__bandwidth(totals, OP_WRITE),
        cell__depth(totals),
        cell__busy(totals),
        cell__percentile(&disk->all.latency, 50),
        cell__percentile(&disk->all.latency, 99),
        cell__percentile(&disk->all.latency, 100),
    };

    return page_table__add(table, page, columns, cells, ARRAY_SIZE(columns));
}

static void describe_mount(const struct disk_totals *totals, struct page *page)
{
    const struct disk_record *mount = totals->disk;

    if (!mount || mount->kind == DEVICE_DISK || !totals->counted)
        return;
    page->line(
        page, "%s: %s, %s%s", mount->name,
        *mount->type ? mount->type : device_kind_names[mount->kind],
        counted(totals->ops[OP_METADATA].counts.requests, "metadata request", "metadata requests")
            .text,
        mount->kind == DEVICE_CALLS ? "; calls that blocked stand in" : "");
}

static void write_footnotes(const struct ranked_disks *disks, size_t shown, struct page *page)
{
    bool layered = false, any_disk = false;
    u64 late = 0;

    for (size_t i = 0; i < shown; i++) {
        const struct ranked_disk *disk = &disks->list.items[i];

        describe_mount(disk->totals, page);
        any_disk |= disk->totals->disk && disk->totals->disk->kind == DEVICE_DISK;
        layered |= !disk->totals->counted;
        late += disk->totals->counted ? disk->all.counts.late_requests : 0;
    }
    if (late)
        page->line(page, "%s after the run: counted, but in no rate",
                   counted(late, "request began", "requests began").text);
    for (size_t i = 0; any_disk && i < shown; i++) {
        const struct disk_totals *totals = disks->list.items[i].totals;

        if (totals->counted && totals->disk && totals->disk->server_pid)
            page->line(page, "Totals leave out any disk I/O of pid %u, which serves %s",
                       totals->disk->server_pid, totals->disk->name);
    }
    if (layered)
        page->line(page, "* another layer of the same I/O, which totals leave out");
    if (shown < disks->list.count)
        page->line(page, "'platio report devices' has %s",
                   counted(disks->list.count - shown, "more device", "more devices").text);
    vec_each(disk, &disks->list) {
        u64 errors = disk->all.counts.errors - disk->all.counts.denials;

        if (errors && disk->totals->disk)
            page->line(page, "! %s failed on %s", counted(errors, "request", "requests").text,
                       disk->totals->disk->name);
    }
}

static int write_devices(const struct query *query, struct page *page)
{
    struct ranked_disks disks;
    struct table table = {0};

    if (!session__has_block_tracing(query->session))
        return 0;
    int err = ranked_disks__find(query, &disks);
    size_t shown = MIN(disks.list.count, MOST_DEVICES);

    for (size_t i = 0; !err && i < shown; i++)
        err = add_row(&table, query->session, page, &disks.list.items[i]);
    page->heading(page, "Devices");
    err = err ? err : page->table(page, &table);
    if (!err && shown)
        write_footnotes(&disks, shown, page);
    else if (!err && filter__kinds(&query->filter))
        page->line(page, "No block request passes the filter");
    else if (!err)
        page->line(page, "No block request: any file I/O stayed in memory");
    table__free(&table);
    ranked_disks__free(&disks);
    return err;
}

const struct summary_section devices_summary_section = {
    .rank = SUMMARY_DEVICES,
    .members = {{"devices", 0}},
    .write = write_devices,
};
