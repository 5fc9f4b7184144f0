/* The one query layer: every report, screen, page and export gets its rows from here. */
#pragma once

#include "base/pool.h"
#include "query/view.h"

/* NULL, with a message that lists near names, if there is no such view. */
const struct view *view__find(const char *name);

/* A view's own columns, and then those that are derived from them. NULL past the last. */
const struct column *view__column_at(const struct view *view, size_t position);
/* The same columns in the order of CSV, in which the view's late ones come last. */
const struct column *view__listed_column(const struct view *view, size_t position);
/* The position of a column among those, or -1. */
int view__column(const struct view *view, const char *name);
/* Whether the view can apply every part of the filter. */
bool view__honours(const struct view *view, const struct filter *filter);
/* The options behind the first of these enum filter_kind values, such as "--from, --to". */
const char *filter_kind__options(u32 kinds);
/* Fails as view__run would for a wrong column or filter, without needing query->session. */
int view__check(const struct view *view, const struct query *query);
/* Fails, naming the views that have intervals. For an --interval that would have no effect. */
int view__refuse_interval(void);

/*
 * Receives an answer row by row, in order. Each returns as rows__add does. `begin` is called once,
 * even if there is no row; its columns last until view__run returns. `remark` may be NULL.
 */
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

/* Returns as rows__add does. */
typedef int (*row_visitor)(void *context, const struct cell *cells);
/*
 * Visits each row of a query's answer, as one cell for each name in `columns`. Those may be private
 * ones, and `host_number`. Remarks are dropped.
 */
int view__each(const char *view_name, const char *columns, const struct query *query,
               row_visitor visit, void *context);

/* For a view that is made at run time, as part of something larger. */
const struct view *rows__view(const struct rows *rows);

/* An answer held in memory. Its stacks belong to the session. */
struct table {
    VEC(struct column) columns;
    VEC(struct cell) cells; /* row by row */
    size_t row_count;
    VEC(const char *) remarks;
    struct pool texts;
};

/* Overwrites `table`, and leaves it empty on failure. */
int table__query(struct table *table, const char *view_name, const struct query *query);
void table__free(struct table *table);
/* An unknown cell if the table has no such column. */
struct cell table__cell(const struct table *table, size_t row, const char *column);
/* Gives an empty table the view's columns of these names. */
int table__take_columns(struct table *table, const struct view *view, const char *names);
/* For building a table by hand, once it has its columns. Both copy their texts. */
int table__add_row(struct table *table, const struct cell *cells);
int table__add_remark(struct table *table, const char *text);

/* Removes the column of this name, if no row has a value in it. */
void table__drop_if_unknown(struct table *table, const char *column);

/* Gives a sink what view__run gave the table. */
int table__send(const struct table *table, struct row_sink *sink);

/* A sink that fills an empty table. */
struct table_sink {
    struct row_sink sink;
    struct table *table;
};
struct table_sink table__sink(struct table *table);

static inline const struct cell *table__row(const struct table *table, size_t row)
{
    return table->cells.items + row * table->columns.count;
}

/* A number or real cell's value; NAN for any other. */
double cell__value(struct cell cell);
/* Ascending, as strcmp: numbers, then texts (loop2 before loop10), stacks and unknown cells. */
int cell__compare(struct cell a, struct cell b);
/* Whether it measures something, and so sorts from the largest down. */
bool column__is_quantity(const struct column *column);
