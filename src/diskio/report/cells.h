/* What the block views share. */
#pragma once

#include "diskio/report/totals.h"
#include "query/view.h"

/* The columns that describe an origin, as one stretch of a view's columns. */
enum origin_column {
    ORIGIN_PID,
    ORIGIN_TID,
    ORIGIN_PROCESS,
    ORIGIN_THREAD,
    ORIGIN_CGROUP,
    ORIGIN_CAUSE,
    ORIGIN_BASIS,
    ORIGIN_FILE,
    ORIGIN_FUNCTION,
    ORIGIN_SOURCE,
    ORIGIN_LINE,
    ORIGIN_STACK,
    ORIGIN_STACK_COMPLETE,
    ORIGIN_STACK_NOTE,
    ORIGIN_KERNEL_STACK,
    ORIGIN_COLUMN_COUNT,
};

/* clang-format off */
#define ORIGIN_COLUMNS \
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the origin's process: the one whose action made the I/O necessary"}, \
    {"tid", COLUMN_NUMBER, FOLD_DROP, "its thread"}, \
    {"process", COLUMN_TEXT, FOLD_DROP, "the process's name at the time"}, \
    {"thread", COLUMN_TEXT, FOLD_DROP, "the thread's name at the time"}, \
    {"cgroup", COLUMN_PATH, FOLD_DROP, "its control group"}, \
    {"cause", COLUMN_TEXT, FOLD_DROP, "direct, cache-miss, readahead, writeback, journal..."}, \
    {"basis", COLUMN_TEXT, FOLD_DROP, "how the origin was found: exact, inferred or unknown"}, \
    {"file", COLUMN_PATH, FOLD_DROP, "the file, as the process saw it"}, \
    {"function", COLUMN_TEXT, FOLD_DROP, "the innermost function outside the runtime"}, \
    {"source", COLUMN_PATH, FOLD_DROP, "its source file"}, \
    {"line", COLUMN_NUMBER, FOLD_DROP, "its source line"}, \
    {"stack", COLUMN_STACK, FOLD_DROP, "the user stack, innermost frame first"}, \
    {"stack_complete", COLUMN_BOOL, FOLD_DROP, "whether it reaches the start of its thread"}, \
    {"stack_note", COLUMN_TEXT, FOLD_DROP, "why there is no user stack"}, \
    {"kernel_stack", COLUMN_STACK, FOLD_DROP, "the kernel stack"}
/* clang-format on */

/* Fills that stretch, which begins at the view's column `first`. */
void origin__fill(const struct origin *origin, const struct rows *rows, size_t first,
                  struct cell *cells);
/* For a view of sums: hides the columns that would split its rows, and returns enum cost_keys. */
u32 origin__choose_keys(struct rows *rows, size_t first);

static inline struct cell cell__disk(const struct disk_record *disk)
{
    return cell__text(disk ? disk->name : NULL);
}

static inline struct cell cell__percentile(const struct histogram *latency, double percent)
{
    return latency->count ? cell__count(histogram__percentile(latency, percent)) : (struct cell){0};
}

/* The sum or the maximum of a cost's latencies; unknown if none of its requests has one. */
static inline struct cell cell__latency(const struct cost_sums *sums, u64 ns)
{
    return cell__count_if(sums->latency_max_ns, ns);
}

/* These three are taken over the time that the disk was recorded, and unknown if it was none. */
struct cell cell__iops(const struct op_counts *counts, const struct disk_totals *disk);
struct cell cell__bandwidth(const struct disk_totals *disk, enum op op); /* for each second */
struct cell cell__depth(const struct disk_totals *disk);
struct cell cell__busy(const struct disk_totals *disk);

/* Whether the query folds several devices into one row, so that only one layer may take part. */
bool block__adds_devices(const struct query *query, const struct rows *rows, size_t device_column);
/* Says so if block requests were not traced, which an empty table would not. */
void block__remark_if_untraced(const struct query *query, struct rows *rows);
