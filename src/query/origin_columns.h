/* The columns of an origin, for each view whose rows have one. */
#pragma once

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
    {"function", COLUMN_TEXT, FOLD_DROP, "the function that is blamed"}, \
    {"source", COLUMN_PATH, FOLD_DROP, "its source file"}, \
    {"line", COLUMN_NUMBER, FOLD_DROP, "its source line"}, \
    {"stack", COLUMN_STACK, FOLD_DROP, "the user stack, innermost frame first"}, \
    {"stack_complete", COLUMN_BOOL, FOLD_DROP, "whether it reaches the start of its thread"}, \
    {"stack_note", COLUMN_TEXT, FOLD_DROP, "why the user stack is missing or incomplete"}, \
    {"kernel_stack", COLUMN_STACK, FOLD_DROP, "the kernel stack"}
/* clang-format on */

/* Fills that stretch, which begins at the view's column `first`. `rows` may be NULL. */
void origin__fill(const struct origin *origin, const struct rows *rows, size_t first,
                  struct cell *cells);
