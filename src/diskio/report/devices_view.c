/* The `devices` view. */
#include <string.h>

#include "base/units.h"
#include "diskio/report/cells.h"

static const struct column columns[] = {
    {"device", COLUMN_TEXT, FOLD_DROP, "the whole disk, or a remote mount point"},
    {"reads", COLUMN_COUNT, FOLD_SUM, "read requests"},
    {"writes", COLUMN_COUNT, FOLD_SUM, "write requests"},
    {"discards", COLUMN_COUNT, FOLD_SUM, "discard requests"},
    {"flushes", COLUMN_COUNT, FOLD_SUM, "flushes of the device's cache"},
    {"others", COLUMN_COUNT, FOLD_SUM, "requests of any other kind"},
    {"requests", COLUMN_COUNT, FOLD_SUM, "all of these, and `metadata`"},
    {"errors", COLUMN_COUNT, FOLD_SUM, "requests that failed"},
    {"unfinished", COLUMN_COUNT, FOLD_SUM, "requests still in flight at the end"},
    {"lost", COLUMN_COUNT, FOLD_SUM, "requests that are counted here but have no record"},
    {"empty_writes", COLUMN_COUNT, FOLD_SUM,
     "demands for a flush, which the kernel counts as writes"},
    {"requeues", COLUMN_COUNT, FOLD_SUM, "times that the driver gave a request back"},
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "bytes read"},
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "bytes written"},
    {"discard_bytes", COLUMN_BYTES, FOLD_SUM, "bytes discarded"},
    {"iops", COLUMN_REAL, FOLD_SUM, "requests a second"},
    {"read_bandwidth", COLUMN_BYTES, FOLD_SUM, "bytes read a second"},
    {"write_bandwidth", COLUMN_BYTES, FOLD_SUM, "bytes written a second"},
    {"latency_avg_ns", COLUMN_DURATION, FOLD_DROP, "mean time from allocation to completion"},
    {"latency_p50_ns", COLUMN_DURATION, FOLD_DROP, "its median"},
    {"latency_p90_ns", COLUMN_DURATION, FOLD_DROP, "its 90th percentile"},
    {"latency_p99_ns", COLUMN_DURATION, FOLD_DROP, "its 99th percentile"},
    {"latency_p999_ns", COLUMN_DURATION, FOLD_DROP, "its 99.9th percentile"},
    {"latency_max_ns", COLUMN_DURATION, FOLD_MAX, "its maximum"},
    {"queue_avg_ns", COLUMN_DURATION, FOLD_DROP, "mean time from allocation to issue"},
    {"device_avg_ns", COLUMN_DURATION, FOLD_DROP, "mean time from issue to completion"},
    {"throttle_ns", COLUMN_DURATION, FOLD_SUM, "the sum of the waits before requests existed"},
    {"queue_depth_avg", COLUMN_REAL, FOLD_SUM, "requests queued or in the device, over time"},
    {"queue_depth_max", COLUMN_COUNT, FOLD_MAX, "the most at any moment"},
    {"busy_pct", COLUMN_PERCENT, FOLD_MAX, "the time with at least one"},
    {"stacked", COLUMN_BOOL, FOLD_DROP, "whether totals leave it out, as a layer of other I/O"},
    {"late", COLUMN_COUNT, FOLD_SUM, "requests begun after the run: counted, but in no rate"},
    {"kind", COLUMN_TEXT, FOLD_DROP, "disk, nfs, fuse, or calls where those stand in for requests"},
    {"metadata", COLUMN_COUNT, FOLD_SUM, "a remote mount's look-ups, listings, opens and the like"},
    {"file_system", COLUMN_TEXT, FOLD_DROP, "its type, such as nfs4 or fuse.sshfs"},
    {"server", COLUMN_TEXT, FOLD_DROP, "its source"},
    {"server_pid", COLUMN_NUMBER, FOLD_DROP,
     "its FUSE server, whose I/O on disks totals leave out"},
};

enum {
    OP_NUMBER,
    COUNTED,
    LATENCY_SUM,
    LATENCIES,
    THROTTLE_SUM
};

static const struct column private_columns[] = {
    [OP_NUMBER] = {"op_number", .help = "with it, each enum op of a disk has a row of its own"},
    [COUNTED] = {"counted", .help = "whether totals across devices take it in"},
    [LATENCY_SUM] = {"latency_ns", .help = "the sum of the latencies"},
    [LATENCIES] = {"latencies", .help = "their struct histogram"},
    [THROTTLE_SUM] = {"throttle_sum_ns", .help = "the sum of throttle_ns, however few have one"},
};

static struct cell mean(u64 sum_ns, u64 count)
{
    return count ? cell__count(sum_ns / count) : (struct cell){0};
}

/* Columns of bytes hold whole numbers. */
static struct cell bandwidth(const struct disk_totals *disk, enum op op)
{
    struct cell rate = cell__bandwidth(disk, op);

    return rate.kind == CELL_REAL ? cell__count((u64)MIN(rate.real, 9e18)) : rate;
}

static int add_row(struct rows *rows, const struct disk_totals *disk, const struct op_totals *all,
                   enum op op)
{
    const struct op_totals *ops = disk->ops;
    const struct op_counts *counts = &all->counts;
    const struct histogram *latency = &all->latency;
    bool remote = disk->disk && disk->disk->kind != DEVICE_DISK;
    const struct cell cells[] = {
        cell__disk(disk->disk),
        cell__count(ops[OP_READ].counts.requests),
        cell__count(ops[OP_WRITE].counts.requests),
        cell__count_if(!remote, ops[OP_DISCARD].counts.requests),
        cell__count(ops[OP_FLUSH].counts.requests),
        cell__count(ops[OP_OTHER].counts.requests),
        cell__count(counts->requests),
        cell__count(counts->errors),
        cell__count(counts->unfinished),
        cell__count(counts->lost),
        cell__count_if(!remote, counts->empty_writes),
        cell__count_if(!remote, counts->requeues),
        cell__count(ops[OP_READ].counts.bytes),
        cell__count(ops[OP_WRITE].counts.bytes),
        cell__count_if(!remote, ops[OP_DISCARD].counts.bytes),
        cell__iops(counts, disk),
        bandwidth(disk, OP_READ),
        bandwidth(disk, OP_WRITE),
        mean(counts->queue_ns + counts->device_ns, latency->count),
        cell__percentile(latency, 50),
        cell__percentile(latency, 90),
        cell__percentile(latency, 99),
        cell__percentile(latency, 99.9),
        cell__percentile(latency, 100),
        mean(counts->queue_ns - counts->queue_unknown_ns, latency->count - counts->queue_unknown),
        mean(counts->device_ns - counts->device_unknown_ns,
             latency->count - counts->device_unknown),
        cell__count_if(!remote && latency->count > counts->queue_unknown, counts->throttle_ns),
        cell__depth(disk),
        cell__count_if(disk_totals__has_depth(disk), disk->depth_max),
        cell__busy(disk),
        cell__number(disk->disk && (disk->disk->flags & DISK_STACKED)),
        cell__count(counts->late_requests),
        cell__text(disk->disk ? device_kind_names[disk->disk->kind] : NULL),
        cell__count_if(remote, ops[OP_METADATA].counts.requests),
        cell__text(remote && *disk->disk->type ? disk->disk->type : NULL),
        cell__server(disk->disk),
        cell__count_if(remote && disk->disk->server_pid, remote ? disk->disk->server_pid : 0),
    };

    _Static_assert(ARRAY_SIZE(cells) == ARRAY_SIZE(columns), "one cell for each column");
    const struct cell private_cells[] = {
        [OP_NUMBER] = cell__number(op),
        [COUNTED] = cell__number(disk->counted),
        [LATENCY_SUM] = cell__count(counts->queue_ns + counts->device_ns),
        [LATENCIES] = cell__object(latency),
        [THROTTLE_SUM] = cell__count(counts->throttle_ns),
    };

    return rows__add_private(rows, disk->host, cells, private_cells);
}

static int add_operations(struct rows *rows, const struct disk_totals *disk)
{
    int status = 0;

    for (enum op op = 0; !status && op < OP_COUNT; op++) {
        struct disk_totals one = *disk;

        memset(one.ops, 0, sizeof(one.ops));
        one.ops[op] = disk->ops[op];
        if (one.ops[op].counts.requests)
            status = add_row(rows, &one, &one.ops[op], op);
    }
    return status;
}

static int fill(const struct query *query, struct rows *rows)
{
    bool one_layer = block__adds_devices(query, rows, 0);
    disk_totals_list disks;
    struct filter filter =
        one_layer ? filter__across_devices(&query->filter, query->session) : query->filter;
    int status = totals__by_disk(query->session, &filter, &disks);
    u64 lost = 0, untimed = 0;

    block__remark_if_untraced(query, rows);
    vec_each(disk, &disks) {
        struct op_totals all = {0};

        status = status ? status : disk_totals__sum(disk, &all);
        if (!status && (all.counts.requests || all.counts.empty_writes || disk->busy_ns) &&
            (disk->counted || !one_layer))
            status = rows__wants_private(rows, OP_NUMBER) ? add_operations(rows, disk)
                                                          : add_row(rows, disk, &all, OP_COUNT);
        lost += all.counts.lost;
        untimed += all.counts.untimed;
        histogram__free(&all.latency);
    }
    if (lost)
        rows__remark(
            rows,
            "%s lost requests are in the counts and rates, but not in the latencies or depths.",
            units__count(lost).text);
    if (untimed)
        rows__remark(rows, "%s requests with unknown times are in no latency or depth.",
                     units__count(untimed).text);
    disk_totals_list__free(&disks);
    return status;
}

const struct view devices_view = {
    .name = "devices",
    .rank = VIEWS_DISKS,
    .help = "each disk's requests, rates, latency and queue depth",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .private_columns = private_columns,
    .private_count = ARRAY_SIZE(private_columns),
    .text_columns = "device,reads,writes,iops,latency_p50_ns,latency_p99_ns,latency_max_ns,errors,"
                    "read_bytes,write_bytes,queue_depth_avg,busy_pct,flushes",
    .sort = "requests,device",
    .filters = FILTER_ANY,
    .fill = fill,
};
