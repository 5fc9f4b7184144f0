/* Pablo's reductions of a trace: `call-files` for each file's lifetime, and `call-windows`. */
#include "calls/report/cells.h"
#include "result/records/call_totals.h"

#define DEFAULT_WINDOW_NS NS_PER_S

/* clang-format off */
#define ACTIVITY_COLUMNS \
    {"calls", COLUMN_COUNT, FOLD_SUM, "all calls"}, \
    {"opens", COLUMN_COUNT, FOLD_SUM, "open calls"}, \
    {"reads", COLUMN_COUNT, FOLD_SUM, "read calls"}, \
    {"writes", COLUMN_COUNT, FOLD_SUM, "write calls"}, \
    {"seeks", COLUMN_COUNT, FOLD_SUM, "seek calls"}, \
    {"syncs", COLUMN_COUNT, FOLD_SUM, "sync calls"}, \
    {"errors", COLUMN_COUNT, FOLD_SUM, "calls that failed"}, \
    {"read_bytes", COLUMN_BYTES, FOLD_SUM, "bytes read"}, \
    {"write_bytes", COLUMN_BYTES, FOLD_SUM, "bytes written"}, \
    {"read_ns", COLUMN_DURATION, FOLD_SUM, "time in reads"}, \
    {"write_ns", COLUMN_DURATION, FOLD_SUM, "time in writes"}, \
    {"sync_ns", COLUMN_DURATION, FOLD_SUM, "time in syncs"}, \
    {"duration_ns", COLUMN_DURATION, FOLD_SUM, "time in all calls"}
/* clang-format on */

struct activity {
    s64 first_ns, last_ns;
    u64 count, errors, duration_ns;
    struct {
        u64 count, bytes, duration_ns;
    } calls[CALL_SYNC + 1];
};

struct reduction {
    struct groups groups;
    s64 window_ns; /* 0 for lifetimes */
};

static s64 window_of(s64 time_ns, s64 window_ns)
{
    return window_ns ? (time_ns / window_ns - (time_ns % window_ns < 0)) * window_ns : 0;
}

static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct reduction *reduction = context;
    struct group_member in_window = *member;

    in_window.bucket = window_of(call_total__middle(total), reduction->window_ns);
    struct activity *activity = groups__get(&reduction->groups, &in_window);
    s64 end_ns = total->time_ns + (s64)total->span_ns;

    if (!activity)
        return -ENOMEM;
    activity->first_ns = activity->count ? MIN(activity->first_ns, total->time_ns) : total->time_ns;
    activity->last_ns = activity->count ? MAX(activity->last_ns, end_ns) : end_ns;
    activity->count += total->sums.count;
    activity->errors += total->sums.errors;
    activity->duration_ns += total->sums.duration_ns;
    if (member->call < ARRAY_SIZE(activity->calls)) {
        activity->calls[member->call].count += total->sums.count;
        activity->calls[member->call].bytes += total->sums.bytes;
        activity->calls[member->call].duration_ns += total->sums.duration_ns;
    }
    return 0;
}

static bool make_row(const void *context, const struct group *group, void *value,
                     struct cell *cells)
{
    const struct reduction *reduction = context;
    const struct activity *activity = value;
    const u64 amounts[] = {
        activity->count,
        activity->calls[CALL_OPEN].count,
        activity->calls[CALL_READ].count,
        activity->calls[CALL_WRITE].count,
        activity->calls[CALL_SEEK].count,
        activity->calls[CALL_SYNC].count,
        activity->errors,
        activity->calls[CALL_READ].bytes,
        activity->calls[CALL_WRITE].bytes,
        activity->calls[CALL_READ].duration_ns,
        activity->calls[CALL_WRITE].duration_ns,
        activity->calls[CALL_SYNC].duration_ns,
        activity->duration_ns,
    };

    call_view__group_cells(group, cells);
    cells += GROUP_COLUMN_COUNT;
    *cells++ = cell__number(reduction->window_ns ? (s64)group->bucket : activity->first_ns);
    *cells++ = cell__count(reduction->window_ns ? (u64)reduction->window_ns
                                                : (u64)activity->last_ns - activity->first_ns);
    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
        cells[i] = cell__count(amounts[i]);
    return true;
}

static int reduce(const struct query *query, struct rows *rows, s64 window_ns)
{
    u32 by;
    int err = call_view__grouping(query, rows, window_ns ? 0 : BY_FILE_NAME, &by);

    if (err)
        return err;
    struct reduction reduction = {GROUPS(by, struct activity), window_ns};

    if (call_view__begin(query, rows) == CALL_DETAIL_SUMMARY && window_ns % (NS_PER_S / 2))
        rows__remark(rows, "Calls were added up every 500 ms; finer windows need --calls trace.");
    err = (window_ns ? calls__each_finest : calls__each_total)(query->session, &query->filter,
                                                               add_total, &reduction);
    return call_view__finish(&reduction.groups, err, rows, make_row, &reduction);
}

static int fill_files(const struct query *query, struct rows *rows)
{
    return reduce(query, rows, 0);
}

static int fill_windows(const struct query *query, struct rows *rows)
{
    return reduce(query, rows, query->interval_ns > 0 ? query->interval_ns : DEFAULT_WINDOW_NS);
}

static const struct column file_columns[] = {
    GROUP_COLUMNS,
    {"time_ns", COLUMN_TIME, FOLD_MIN, "when the first call on the file began"},
    {"lifetime_ns", COLUMN_DURATION, FOLD_DROP, "from then until the last one ended"},
    ACTIVITY_COLUMNS,
};

const struct view call_files_view = {
    .name = "call-files",
    .rank = VIEWS_CALLS + 5,
    .help = "the calls on each file over its lifetime",
    .columns = file_columns,
    .column_count = ARRAY_SIZE(file_columns),
    .text_columns = "lifetime_ns,opens,reads,writes,syncs,read_bytes,write_bytes,duration_ns,pid,"
                    "process,function,line,file",
    .sort = "duration_ns,file",
    .filters = CALL_FILTERS,
    .parse_groups = call_view__parse_groups,
    .fill = fill_files,
};

static const struct column window_columns[] = {
    GROUP_COLUMNS,
    {"time_ns", COLUMN_TIME, FOLD_MIN, "when the window begins"},
    {"window_ns", COLUMN_DURATION, FOLD_DROP, "its length: --interval, or one second"},
    ACTIVITY_COLUMNS,
};

const struct view call_windows_view = {
    .name = "call-windows",
    .rank = VIEWS_CALLS + 8,
    .help = "the calls in each window of time (--interval)",
    .columns = window_columns,
    .column_count = ARRAY_SIZE(window_columns),
    .text_columns = "time_ns,calls,reads,writes,syncs,read_bytes,write_bytes,duration_ns,pid,"
                    "process,function,line,file",
    .sort = "time_ns",
    .filters = CALL_FILTERS,
    .has_intervals = true,
    .parse_groups = call_view__parse_groups,
    .fill = fill_windows,
};
