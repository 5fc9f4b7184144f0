/* The `histogram` view. */
#include <string.h>

#include "diskio/report/cells.h"

#define BAR_WIDTH 20

enum {
    DEVICE,
    OP,
    METRIC,
    LOW,
    HIGH,
    COUNT,
    SHARE,
    RANGE,
    BAR
};

static const struct column columns[] = {
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the whole disk, or a remote mount point"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "read, write, discard, flush, metadata or other"},
    [METRIC] = {"metric", COLUMN_TEXT, FOLD_DROP, "latency, in ns, or size, in bytes"},
    [LOW] = {"low", COLUMN_NUMBER, FOLD_DROP, "the least value in the bucket"},
    [HIGH] = {"high", COLUMN_NUMBER, FOLD_DROP, "the least value above it"},
    [COUNT] = {"count", COLUMN_COUNT, FOLD_SUM, "requests in the bucket"},
    [SHARE] = {"share_pct", COLUMN_PERCENT, FOLD_DROP, "their share of the histogram"},
    [RANGE] = {"range", COLUMN_TEXT, FOLD_DROP, "low and high, with units"},
    [BAR] = {"bar", COLUMN_TEXT, FOLD_DROP, "the count, drawn"},
};

static int add_histogram(struct rows *rows, const struct disk_totals *disk, enum op op,
                         enum axis axis)
{
    u64 total = 0, most = 0;
    int status = 0;

    for (size_t bucket = 0; bucket < axis__buckets(axis); bucket++) {
        total += axis__count(axis, &disk->ops[op], bucket);
        most = MAX(most, axis__count(axis, &disk->ops[op], bucket));
    }
    for (size_t bucket = 0; !status && bucket < axis__buckets(axis); bucket++) {
        u64 count = axis__count(axis, &disk->ops[op], bucket);
        char bar[BAR_WIDTH + 1] = "";

        if (!count)
            continue;
        struct units_text range = axis__range_text(axis, bucket, bucket + 1);

        memset(bar, '#', 1 + (size_t)((BAR_WIDTH - 1) * ((double)count / (double)most)));
        const struct cell cells[] = {
            [DEVICE] = cell__disk(disk->disk),
            [OP] = cell__text(op_names[op]),
            [METRIC] = cell__text(axis == AXIS_LATENCY ? "latency" : "size"),
            [LOW] = cell__count(axis__bound(axis, bucket)),
            [HIGH] = cell__count(axis__bound(axis, bucket + 1)),
            [COUNT] = cell__count(count),
            [SHARE] = cell__percent(count, total),
            [RANGE] = cell__text(range.text),
            [BAR] = cell__text(bar),
        };

        status = rows__add(rows, disk->host, cells);
    }
    return status;
}

static int fill(const struct query *query, struct rows *rows)
{
    bool one_layer = block__adds_devices(query, rows, DEVICE);
    disk_totals_list disks;
    struct filter filter =
        one_layer ? filter__across_devices(&query->filter, query->session) : query->filter;
    int status = totals__by_disk(query->session, &filter, &disks);

    if (!query->brief) {
        rows__hide(rows, RANGE);
        rows__hide(rows, BAR);
    }
    block__remark_if_untraced(query, rows);
    vec_each(disk, &disks) {
        for (enum op op = 0; (disk->counted || !one_layer) && op < OP_COUNT; op++) {
            for (enum axis axis = 0; !status && axis < AXIS_COUNT; axis++)
                status = add_histogram(rows, disk, op, axis);
        }
    }
    disk_totals_list__free(&disks);
    return status;
}

const struct view histogram_view = {
    .name = "histogram",
    .rank = VIEWS_DISKS + 1,
    .help = "latency and size of requests, for each disk and operation",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "device,op,metric,range,count,share_pct,bar",
    .filters = FILTER_ANY,
    .unit_column = "metric",
    .fill = fill,
};
