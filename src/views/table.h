/* The one query layer: every report, screen, page and export gets its rows from here. */
#pragma once

#include "base/pool.h"
#include "views/view.h"

/* NULL, with a message that lists near names, if there is no such view. */
const struct view *view__find(const char *name);

/* Receives an answer row by row, in order. Each returns as rows__add does; `remark` may be NULL. */
struct row_sink {
    int (*begin)(struct row_sink *sink, const struct column *columns, size_t count);
    int (*row)(struct row_sink *sink, const struct cell *cells);
    void (*remark)(struct row_sink *sink, const char *text);
};

/*
 * Holds no rows unless it has to group or sort them. With several results it adds a `host`
 * column. A wrong column, or a filter that the view cannot honour, fails with -EINVAL.
 */
int view__run(const struct view *view, const struct query *query, struct row_sink *sink);

/* An answer held in memory. Its stacks belong to the session. */
struct table {
    VEC(struct column) columns;
    VEC(struct cell) cells; /* row by row */
    size_t row_count;
    VEC(const char *) remarks;
    struct pool texts;
};

int table__query(struct table *table, const char *view_name, const struct query *query);
void table__free(struct table *table);
/* An unknown cell if the table has no such column. */
struct cell table__cell(const struct table *table, size_t row, const char *column);
/* A number or real cell's value; NAN for any other. */
double cell__value(struct cell cell);
