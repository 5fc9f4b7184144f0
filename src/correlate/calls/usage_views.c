/* What was asked against what was moved: the `page-cache` and `amplification` views. */
#include "calls/report/cells.h"
#include "correlate/calls/call_usage.h"

enum {
    READS = GROUP_COLUMN_COUNT,
    READ_ASKED,
    READ_MOVED,
    HITS,
    BYTE_HITS,
    READAHEAD,
    UNUSED_READAHEAD,
    READ_CALL_TIME,
    READ_DEVICE_TIME,
};

static const struct column cache_columns[] = {
    GROUP_COLUMNS,
    {"reads", COLUMN_COUNT, FOLD_SUM, "read calls"},
    {"asked_bytes", COLUMN_BYTES, FOLD_SUM, "bytes that they returned"},
    {"device_bytes", COLUMN_BYTES, FOLD_SUM, "bytes read at the device, metadata included"},
    {"hit_pct", COLUMN_PERCENT, FOLD_DROP, "buffered reads that moved data, and fetched none"},
    {"byte_hit_pct", COLUMN_PERCENT, FOLD_DROP, "buffered bytes that the device did not supply"},
    {"readahead_bytes", COLUMN_BYTES, FOLD_SUM, "bytes that the kernel read ahead"},
    {"unused_bytes", COLUMN_BYTES, FOLD_SUM, "bytes fetched into the cache that no call read"},
    {"call_ns", COLUMN_DURATION, FOLD_SUM, "time in the read calls"},
    {"latency_ns", COLUMN_DURATION, FOLD_SUM, "time in the device and its queue"},
};

struct cache_plan {
    bool exact;       /* every call is at hand */
    bool whole_files; /* a group has all of its file's reads */
    bool by_line;
};

static u64 sum_of_causes(const u64 *bytes)
{
    u64 sum = 0;

    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        sum += bytes[cause];
    return sum;
}

static void remark_untraced(const struct groups *groups, struct rows *rows)
{
    for (size_t i = 0; i < groups__count(groups); i++) {
        if (((const struct call_usage *)groups__value(groups, i))->untraced) {
            rows__remark(rows,
                         "Some figures are unknown, because the files' disks were not traced.");
            return;
        }
    }
}

static bool make_cache_row(const void *context, const struct group *group, void *value,
                           struct cell *cells)
{
    const struct cache_plan *plan = context;
    const struct call_usage *usage = value;
    const struct call_sums *cached = &usage->cached_reads;
    u64 fetched = call_usage__fetched(usage);
    u64 unread = plan->exact ? usage->unread_bytes : call_usage__least_unread(usage);
    /* A compressed file takes less room on the device than in the cache. */
    u64 supplied = MAX(fetched, cached->filled_bytes) - unread;
    /* In summary mode the hits of a line have no stack, and are in the row without a line. */
    bool has_hits = (plan->exact || !plan->by_line) && !usage->untraced;

    call_view__group_cells(group, cells);
    cells[READS] = cell__count(usage->reads.count);
    cells[READ_ASKED] = cell__count(usage->reads.bytes);
    cells[READ_MOVED] = cell__count_if(usage->on_device, sum_of_causes(usage->read_bytes));
    if (has_hits) {
        cells[HITS] = cell__percent(usage->hits, usage->hits + usage->misses);
    }
    /* With a mapping, or requests without offsets, what the calls took of the fetched is unknown.
     */
    if (has_hits && !(usage->mapped && fetched)) {
        cells[BYTE_HITS] =
            cell__percent(cached->bytes - MIN(supplied, cached->bytes), cached->bytes);
    }
    cells[READAHEAD] = cell__count_if(usage->on_device, usage->read_bytes[CAUSE_READAHEAD]);
    cells[UNUSED_READAHEAD] = cell__count_if(
        usage->on_device && !usage->mapped && (plan->exact || plan->whole_files), unread);
    cells[READ_CALL_TIME] = cell__count(usage->reads.duration_ns);
    cells[READ_DEVICE_TIME] = cell__count_if(usage->on_device, usage->read_latency_ns);
    return usage->reads.count || fetched;
}

static int fill_cache(const struct query *query, struct rows *rows)
{
    u32 by;
    int err = call_view__grouping(query, rows, BY_FILE_NAME, &by);

    if (err)
        return err;
    enum call_detail detail = call_view__begin(query, rows);
    struct groups usage = CALL_USAGE(by);
    struct cache_plan plan = {detail == CALL_DETAIL_TRACE,
                              by & (BY_FILE_NAME | BY_DIRECTORY) &&
                                  !(by & ~(BY_FILE_NAME | BY_DIRECTORY | BY_CONTAINER)) &&
                                  !(filter__kinds(&query->filter) & ~FILTER_FILE),
                              by & BY_SITE};

    if (detail == CALL_DETAIL_NONE)
        return 0;
    if (!plan.exact)
        rows__remark(
            rows, plan.by_line
                      ? "Hits and unused bytes by line need --calls trace."
                      : "byte_hit_pct and unused_bytes are lower bounds; --calls trace is exact.");
    err = call_usage__gather(&usage, query->session, &query->filter,
                             plan.exact ? USAGE_UNREAD : USAGE_READS);
    remark_untraced(&usage, rows);
    return call_view__finish(&usage, err, rows, make_cache_row, &plan);
}

const struct view page_cache_view = {
    .name = "page-cache",
    .rank = VIEWS_CALLS + 1,
    .help = "reads against the device, by file or line: hits, readahead, unused data",
    .columns = cache_columns,
    .column_count = ARRAY_SIZE(cache_columns),
    .text_columns = "reads,asked_bytes,device_bytes,hit_pct,unused_bytes,call_ns,latency_ns,pid,"
                    "process,function,line,file",
    .sort = "device_bytes,asked_bytes",
    .filters = CALL_FILTERS,
    .parse_groups = call_view__parse_groups,
    .fill = fill_cache,
};

enum {
    WRITES = GROUP_COLUMN_COUNT,
    SYNCS,
    WRITE_ASKED,
    DATA,
    JOURNAL,
    METADATA,
    WRITE_MOVED,
    AMPLIFICATION,
    FLUSHES,
    BYTES_PER_SYNC,
    WRITE_CALL_TIME,
    SYNC_TIME,
    WRITE_DEVICE_TIME,
};

static const struct column amplification_columns[] = {
    GROUP_COLUMNS,
    {"writes", COLUMN_COUNT, FOLD_SUM, "write calls"},
    {"syncs", COLUMN_COUNT, FOLD_SUM, "sync calls, and writes with O_SYNC or O_DSYNC"},
    {"asked_bytes", COLUMN_BYTES, FOLD_SUM, "bytes that the write calls wrote"},
    {"data_bytes", COLUMN_BYTES, FOLD_SUM, "file data written at the device"},
    {"journal_bytes", COLUMN_BYTES, FOLD_SUM, "journal and log writes at the device"},
    {"metadata_bytes", COLUMN_BYTES, FOLD_SUM, "metadata writes at the device"},
    {"device_bytes", COLUMN_BYTES, FOLD_SUM, "all bytes written at the device"},
    {"amplification", COLUMN_REAL, FOLD_DROP, "device_bytes over asked_bytes"},
    {"flushes", COLUMN_COUNT, FOLD_SUM, "flushes of the device's cache"},
    {"bytes_per_sync", COLUMN_BYTES, FOLD_DROP, "asked_bytes over syncs"},
    {"call_ns", COLUMN_DURATION, FOLD_SUM, "time in the write, writeback and sync calls"},
    {"sync_ns", COLUMN_DURATION, FOLD_SUM, "the part of it in sync calls"},
    {"latency_ns", COLUMN_DURATION, FOLD_SUM, "time in the device and its queue"},
};

struct amplification_plan {
    bool has_calls;
    bool has_writes; /* a group has all of its write calls */
};

static bool make_amplification_row(const void *context, const struct group *group, void *value,
                                   struct cell *cells)
{
    const struct call_usage *usage = value;
    const u64 *bytes = usage->write_bytes;
    u64 moved = sum_of_causes(bytes), syncs = usage->syncs.count + usage->synced_writes;
    const struct amplification_plan *plan = context;
    bool has_calls = plan->has_calls, has_writes = plan->has_writes;

    call_view__group_cells(group, cells);
    cells[WRITES] = cell__count_if(has_writes, usage->writes.count);
    cells[SYNCS] = cell__count_if(has_calls, syncs);
    cells[WRITE_ASKED] = cell__count_if(has_writes, usage->writes.bytes);
    cells[DATA] = cell__count_if(usage->on_device, bytes[CAUSE_WRITEBACK] + bytes[CAUSE_DIRECT]);
    cells[JOURNAL] = cell__count_if(usage->on_device, bytes[CAUSE_JOURNAL]);
    cells[METADATA] = cell__count_if(usage->on_device, bytes[CAUSE_METADATA]);
    cells[WRITE_MOVED] = cell__count_if(usage->on_device, moved);
    if (has_writes && !usage->untraced)
        cells[AMPLIFICATION] = cell__ratio(moved, usage->writes.bytes);
    cells[FLUSHES] = cell__count_if(usage->on_device, usage->flushes);
    cells[BYTES_PER_SYNC] =
        cell__count_if(has_writes && syncs, usage->writes.bytes / MAX(syncs, 1));
    cells[WRITE_CALL_TIME] = cell__count_if(
        has_writes, usage->writes.duration_ns + usage->syncs.duration_ns + usage->writeback_ns);
    cells[SYNC_TIME] = cell__count_if(has_calls, usage->syncs.duration_ns);
    cells[WRITE_DEVICE_TIME] = cell__count_if(usage->on_device, usage->write_latency_ns);
    return usage->writes.count || syncs || moved || usage->flushes;
}

static int fill_amplification(const struct query *query, struct rows *rows)
{
    u32 by;
    int err = call_view__grouping(query, rows, BY_FILE_NAME, &by);

    if (err)
        return err;
    enum call_detail detail = call_view__begin(query, rows);
    struct groups usage = CALL_USAGE(by);
    struct amplification_plan plan = {detail != CALL_DETAIL_NONE, detail != CALL_DETAIL_NONE};

    if (by & BY_SITE && !call_view__writes_have_stacks(query->session)) {
        rows__remark(rows, "A thread wrote so often that writes by line need --calls trace.");
        plan.has_writes = false;
    }
    err = call_usage__gather(&usage, query->session, &query->filter, USAGE_WRITES);
    remark_untraced(&usage, rows);
    return call_view__finish(&usage, err, rows, make_amplification_row, &plan);
}

const struct view amplification_view = {
    .name = "amplification",
    .rank = VIEWS_ORIGINS + 2,
    .help = "bytes written against data, journal and metadata at the device, by file or line",
    .columns = amplification_columns,
    .column_count = ARRAY_SIZE(amplification_columns),
    .text_columns = "writes,syncs,asked_bytes,data_bytes,journal_bytes,metadata_bytes,"
                    "amplification,pid,process,function,line,file",
    .sort = "device_bytes,asked_bytes",
    .filters = CALL_FILTERS,
    .parse_groups = call_view__parse_groups,
    .fill = fill_amplification,
};
