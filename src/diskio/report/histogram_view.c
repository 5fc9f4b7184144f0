/* The `histogram` view. */
#include <string.h>

#include "diskio/report/buckets.h"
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
    [DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the kernel's name of the whole disk"},
    [OP] = {"op", COLUMN_TEXT, FOLD_DROP, "read, write, discard, flush or other"},
    [METRIC] = {"metric", COLUMN_TEXT, FOLD_DROP, "latency, in ns, or size, in bytes"},
    [LOW] = {"low", COLUMN_NUMBER, FOLD_DROP, "the least value in the bucket"},
    [HIGH] = {"high", COLUMN_NUMBER, FOLD_DROP, "the least value above it"},
    [COUNT] = {"count", COLUMN_COUNT, FOLD_SUM, "requests in the bucket"},
    [SHARE] = {"share_pct", COLUMN_PERCENT, FOLD_DROP, "their share of the histogram"},
    [RANGE] = {"range", COLUMN_TEXT, FOLD_DROP, "low and high, with units"},
    [BAR] = {"bar", COLUMN_TEXT, FOLD_DROP, "the count, drawn"},
};

static int add_histogram(struct rows *rows, const struct disk_totals *disk, enum op op,
                         enum metric metric)
{
    u64 total = 0, most = 0;
    int status = 0;

    for (size_t bucket = 0; bucket < metric__buckets(metric); bucket++) {
        total += metric__count(metric, &disk->ops[op], bucket);
        most = MAX(most, metric__count(metric, &disk->ops[op], bucket));
    }
    for (size_t bucket = 0; !status && bucket < metric__buckets(metric); bucket++) {
        u64 count = metric__count(metric, &disk->ops[op], bucket);
        char bar[BAR_WIDTH + 1] = "";

        if (!count)
            continue;
        struct units_text range = metric__range_text(metric, bucket, bucket + 1);

        memset(bar, '#', 1 + (size_t)((BAR_WIDTH - 1) * ((double)count / (double)most)));
        const struct cell cells[] = {
            [DEVICE] = cell__disk(disk->disk),
            [OP] = cell__text(op_names[op]),
            [METRIC] = cell__text(metric == METRIC_LATENCY ? "latency" : "size"),
            [LOW] = cell__count(metric__bound(metric, bucket)),
            [HIGH] = cell__count(metric__bound(metric, bucket + 1)),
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
    int status = totals__by_disk(query->session, &query->filter, &disks);

    if (!query->brief) {
        rows__hide(rows, RANGE);
        rows__hide(rows, BAR);
    }
    block__remark_if_untraced(query, rows);
    vec_each(disk, &disks) {
        for (enum op op = 0; (disk->counted || !one_layer) && op < OP_COUNT; op++) {
            for (enum metric metric = 0; !status && metric < METRIC_COUNT; metric++)
                status = add_histogram(rows, disk, op, metric);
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
