/* What the views of file calls share. */
#pragma once

#include "calls/report/call_scan.h"
#include "query/container_columns.h"
#include "query/view.h"

/* The first columns of a view whose rows are groups. It hides those that it is not grouped by. */
enum group_column {
    GROUP_PID,
    GROUP_PROCESS,
    GROUP_FILE,
    GROUP_FUNCTION,
    GROUP_LINE,
    GROUP_COLUMN_COUNT,
};

/* clang-format off */
#define GROUP_COLUMNS \
    {"pid", COLUMN_NUMBER, FOLD_DROP, "the process, with --group-by process"}, \
    {"process", COLUMN_TEXT, FOLD_DROP, "its name"}, \
    {"file", COLUMN_PATH, FOLD_DROP, "the file"}, \
    {"function", COLUMN_TEXT, FOLD_DROP, "the innermost function outside the I/O libraries"}, \
    {"line", COLUMN_PATH, FOLD_DROP, "its source file and line, with --group-by line"}
/* clang-format on */

/* The enum group_key values in a list such as "file,process"; or -EINVAL. */
int call_view__parse_groups(const char *group_by);
/* Reads --group-by so. `fallback` stands for an empty list. */
int call_view__grouping(const struct query *query, struct rows *rows, u32 fallback, u32 *by);
/* The line of a group BY_SITE, or else its address. The text lasts until the next call. */
struct cell cell__call_site(const struct group *group);
void call_view__group_cells(const struct group *group, struct cell *cells);
/* Whether --group-by has this name in it. */
bool call_view__groups_by(const struct query *query, const char *name);

/* Remarks on what the result lacks, and returns how much it holds. */
enum call_detail call_view__begin(const struct query *query, struct rows *rows);
/* False if, in summary mode, a thread wrote too often for each write to have a stack. */
bool call_view__writes_have_stacks(struct session *session);

/* Makes a group's row, whose `process` and `file` are filled already. Returns false to leave it
 * out. */
typedef bool (*call_row_maker)(const void *context, const struct group *group, void *value,
                               struct cell *cells);
#define CALL_VIEW_MAX_COLUMNS 32

/* Shows the containers, if the groups keep them apart. */
void call_view__show_containers(const struct groups *groups, struct rows *rows);
/* Sends the rows unless `err` is set, and frees the groups. */
int call_view__finish(struct groups *groups, int err, struct rows *rows, call_row_maker make,
                      const void *context);

/* Unknown if `whole` is 0. */
static inline struct cell cell__ratio(u64 part, u64 whole)
{
    return whole ? cell__real((double)part / (double)whole) : (struct cell){0};
}
