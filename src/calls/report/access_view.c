/* The `access` view: how each file is read and written. */
#include "calls/report/cells.h"
#include "calls/report/ranges.h"
#include "result/records/call_totals.h"

/* Sizes below a page fill the buckets before this one. */
#define FIRST_LARGE_BUCKET 13
#define DOMINANT_PCT 80

enum {
    CALL = GROUP_COLUMN_COUNT,
    COUNT,
    BYTES,
    MEAN,
    SMALL,
    ALIGNED,
    PATTERN,
    SEQUENTIAL,
    STRIDED,
    RANDOM,
    REPEATED,
    DIRECT,
    DURATION,
};

static const struct column columns[] = {
    GROUP_COLUMNS,
    {"call", COLUMN_TEXT, FOLD_DROP, "read or write"},
    {"count", COLUMN_COUNT, FOLD_SUM, "calls that moved data"},
    {"bytes", COLUMN_BYTES, FOLD_SUM, "bytes that they moved"},
    {"mean_bytes", COLUMN_BYTES, FOLD_DROP, "bytes for each call"},
    {"small_pct", COLUMN_PERCENT, FOLD_DROP, "calls of less than 4 KiB"},
    {"aligned_pct", COLUMN_PERCENT, FOLD_DROP,
     "calls whose offset and size are multiples of 4 KiB"},
    {"pattern", COLUMN_TEXT, FOLD_DROP, "the pattern of 80% of the calls, or else mixed"},
    {"sequential", COLUMN_COUNT, FOLD_SUM, "calls that began where the previous one ended"},
    {"strided", COLUMN_COUNT, FOLD_SUM, "calls that jumped as far as the previous one"},
    {"random", COLUMN_COUNT, FOLD_SUM, "other calls that had a previous one"},
    {"repeated_bytes", COLUMN_BYTES, FOLD_SUM, "bytes that had been read, or written, before"},
    {"direct_pct", COLUMN_PERCENT, FOLD_DROP, "calls with O_DIRECT"},
    {"duration_ns", COLUMN_DURATION, FOLD_SUM, "time in the calls"},
};

struct access {
    struct call_sums sums;
    u64 count, small, direct;
    u64 placed, placed_bytes; /* with a known offset */
    u64 distinct_bytes;
    bool lacks_file; /* so its repeats are unknown */
};

/* The bytes of one file that a row's calls touched. */
struct touched_bytes {
    struct ranges ranges;
    struct group_member member;
};

struct access_sums {
    struct groups rows, files; /* of struct access, and of struct touched_bytes */
};

static u64 sum_of(struct list list, size_t first_left_out)
{
    u64 sum = 0;

    for (size_t i = 0; i < MIN(list.count, first_left_out); i++)
        sum += list.items[i];
    return sum;
}

/* A total of one call gives its exact range. A larger one gives a range around its calls. */
static int add_total(void *context, const struct group_member *member,
                     const struct call_total_record *total)
{
    struct access_sums *all = context;
    u64 count = call_total__transfers(total);

    if (!call__moves_data(member->call) || !count)
        return 0;
    struct access *access = groups__get(&all->rows, member);
    struct touched_bytes *touched = groups__get(&all->files, member);

    if (!access || !touched)
        return -ENOMEM;
    call_sums__merge(&access->sums, &total->sums);
    access->count += count;
    access->small += sum_of(total->sizes, FIRST_LARGE_BUCKET);
    access->direct += total->flags & CALL_DIRECT ? count : 0;
    access->placed += call_total__placed(total);
    access->placed_bytes += sum_of(total->region_bytes, CALL_REGIONS);
    access->lacks_file |= !member->file;
    touched->member = *member;
    return ranges__add(&touched->ranges, total->sums.low, total->sums.high);
}

/* Gives each row the distinct bytes of its files, unless `err` is set, and frees the files. */
static int count_distinct(struct access_sums *all, int err)
{
    for (size_t i = 0; i < groups__count(&all->files); i++) {
        struct touched_bytes *touched = groups__value(&all->files, i);
        struct access *access = err ? NULL : groups__get(&all->rows, &touched->member);

        if (access)
            access->distinct_bytes += ranges__overlap(&touched->ranges, 0, UINT64_MAX);
        else if (!err)
            err = -ENOMEM;
        ranges__free(&touched->ranges);
    }
    groups__free(&all->files);
    return err;
}

static const char *pattern_of(const struct call_sums *sums)
{
    double least = (double)(sums->sequential + sums->strided + sums->random) * DOMINANT_PCT / 100;

    return least == 0                          ? NULL
           : (double)sums->sequential >= least ? "sequential"
           : (double)sums->strided >= least    ? "strided"
           : (double)sums->random >= least     ? "random"
                                               : "mixed";
}

static bool make_row(const void *context UNUSED, const struct group *group, void *value,
                     struct cell *cells)
{
    const struct access *access = value;
    const struct call_sums *sums = &access->sums;
    u64 distinct = access->distinct_bytes;

    call_view__group_cells(group, cells);
    cells[CALL] = cell__text(call__name(group->call));
    cells[COUNT] = cell__count(access->count);
    cells[BYTES] = cell__count(sums->bytes);
    cells[MEAN] = cell__count(sums->bytes / MAX(access->count, 1));
    cells[SMALL] = cell__percent(access->small, access->count);
    cells[ALIGNED] = cell__percent(sums->aligned, access->placed);
    cells[PATTERN] = cell__text(pattern_of(sums));
    cells[SEQUENTIAL] = cell__count(sums->sequential);
    cells[STRIDED] = cell__count(sums->strided);
    cells[RANDOM] = cell__count(sums->random);
    cells[REPEATED] = cell__count_if(access->placed && !access->lacks_file,
                                     access->placed_bytes - MIN(distinct, access->placed_bytes));
    cells[DIRECT] = cell__percent(access->direct, access->count);
    cells[DURATION] = cell__count(sums->duration_ns);
    return true;
}

static int fill(const struct query *query, struct rows *rows)
{
    u32 by;
    int err = call_view__grouping(query, rows, BY_FILE_NAME, &by);

    if (err)
        return err;
    struct access_sums all = {GROUPS(by | BY_CALL, struct access),
                              GROUPS(by | BY_CALL | BY_FILE, struct touched_bytes)};

    if (call_view__begin(query, rows) == CALL_DETAIL_SUMMARY)
        rows__remark(rows, "repeated_bytes is a lower bound; --calls trace is exact.");
    err = (rows__wants(rows, REPEATED) ? calls__each_finest : calls__each_total)(
        query->session, &query->filter, add_total, &all);
    return call_view__finish(&all.rows, count_distinct(&all, err), rows, make_row, NULL);
}

const struct view access_view = {
    .name = "access",
    .rank = VIEWS_CALLS + 2,
    .help = "how each file is read and written: sizes, alignment, pattern, repeats",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .text_columns = "call,count,bytes,mean_bytes,aligned_pct,pattern,repeated_bytes,pid,process,"
                    "function,line,file",
    .sort = "bytes,call,file",
    .filters = CALL_FILTERS,
    .parse_groups = call_view__parse_groups,
    .fill = fill,
};
