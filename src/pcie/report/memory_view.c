/* The `memory` view. */
#include <math.h>

#include "pcie/report/traffic.h"
#include "query/view.h"

struct peak {
    u32 host;
    struct memory_peak_record record;
    bool shown;
};

struct peaks {
    struct peak *items;
    size_t count, capacity;
};

static int add_peak(void *context, const void *record, u32 host)
{
    struct peaks *peaks = context;

    return vec_push(peaks, (struct peak){host, *(const struct memory_peak_record *)record});
}

static int add_row(struct rows *rows, const struct meter_total *meter, struct peaks *peaks)
{
    double read = meter_total__bytes(meter, METRIC_MEMORY_READ);
    double written = meter_total__bytes(meter, METRIC_MEMORY_WRITE);
    double total = isnan(read) ? meter_total__bytes(meter, METRIC_MEMORY_TOTAL) : read + written;
    double rate = isnan(total) ? NAN : 0, limit = NAN;

    for (int metric = METRIC_MEMORY_READ; metric <= METRIC_MEMORY_TOTAL; metric++)
        rate += meter_total__rate(meter, metric);
    vec_each(peak, peaks) {
        if (peak->host == meter->host && peak->record.socket == meter->record.socket) {
            limit = (double)peak->record.bytes_per_s;
            peak->shown = true;
        }
    }
    double busiest = fmax(meter->peak, rate);
    struct cell cells[] = {
        cell__node(meter->record.socket),
        cell__node(meter->record.node),
        cell__whole(read),
        cell__whole(written),
        cell__whole(total),
        cell__whole(rate),
        cell__whole(isnan(rate) ? NAN : busiest),
        cell__whole(limit),
        cell__real(100 * rate / limit),
        cell__real(meter_total__coverage_pct(meter)),
    };

    return rows__add(rows, meter->host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    struct peaks peaks = {0};
    struct traffic traffic;
    int err = traffic__open(&traffic, query->session, &query->filter) ?: traffic__sum(&traffic);

    if (!err)
        err = session__scan(query->session, &memory_peak_type, add_peak, &peaks);
    remark_missing_counters(query, rows, "DRAM counters", FACT_MEMORY_MISSING);
    if (!session__fact(query->session, 0, FACT_MEMORY_PLATFORM) &&
        !session__fact(query->session, 0, FACT_MEMORY_MISSING))
        rows__remark(rows, "DRAM traffic was not recorded: `platio collect io` does that.");
    vec_each(meter, &traffic.meters)
        if (!err && meter->record.kind == METER_MEMORY)
            err = add_row(rows, meter, &peaks);
    vec_each(peak, &peaks) {
        struct meter_total uncounted = {peak->host,
                                        {.socket = peak->record.socket, .node = peak->record.node}};

        if (!err && !peak->shown)
            err = add_row(rows, &uncounted, &peaks);
    }
    vec_free(&peaks);
    traffic__free(&traffic);
    return err;
}

static const struct column columns[] = {
    {"socket", COLUMN_NUMBER, FOLD_DROP, "the CPU socket"},
    {"node", COLUMN_NUMBER, FOLD_DROP, "its NUMA node; the first, if it has several"},
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "read from its DRAM, by CPUs and devices"},
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "written to its DRAM"},
    {"bytes", COLUMN_BYTES, FOLD_SUM, "both together; all that Zen 1 to 3 can tell"},
    {"bytes_per_s", COLUMN_BYTES, FOLD_SUM, "their average rate"},
    {"peak_bytes_per_s", COLUMN_BYTES, FOLD_MAX, "their rate in the busiest 100 ms"},
    {"limit_bytes_per_s", COLUMN_BYTES, FOLD_SUM, "what dram-bandwidth-limits=true measured"},
    {"limit_pct", COLUMN_PERCENT, FOLD_MAX, "the average rate as a share of that limit"},
    {"coverage_pct", COLUMN_PERCENT, FOLD_MIN, "the share of the time that the counters ran"},
};

const struct view memory_view = {
    .name = "memory",
    .rank = VIEWS_PLATFORM + 1,
    .help = "each socket's DRAM traffic",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "socket,node,read_bytes,write_bytes,bytes_per_s,peak_bytes_per_s,"
                    "limit_bytes_per_s,limit_pct",
    .sort = "socket",
    .filters = FILTER_TIME,
    .fill = fill,
};
