/* A query's lists of columns, checked and resolved against one view. Private to src/query. */
#pragma once

#include "query/derived.h"
#include "query/table.h"

#define PLAN_MAX_COLUMNS 96

struct plan_column {
    struct column column;
    bool named;   /* by the user, so that the view cannot hide it */
    bool hidden;  /* by the view */
    bool grouped; /* by the view, though it is derived */
    bool descending;
};

/* Indexes into plan.columns, each at most once. */
struct column_list {
    u8 items[PLAN_MAX_COLUMNS];
    size_t count;
};

struct plan {
    /*
     * The view's own columns, the derived ones, `host`, and `rows`: the size of a group. A query
     * that may have them then has `host_number` and the view's private columns.
     */
    struct plan_column columns[PLAN_MAX_COLUMNS];
    size_t column_count, first_derived, host, rows, host_number, first_private;
    struct derived_column derived[DERIVED_KINDS];
    struct column_list shown, keys, order;
    bool own_order; /* rows are wanted in the view's default order */
};

int plan__make(struct plan *plan, const struct view *view, const struct query *query);

/* NULL for a column of another sort. */
static inline const struct derived_column *plan__derived(const struct plan *plan, size_t column)
{
    return column >= plan->first_derived && column < plan->host
               ? &plan->derived[column - plan->first_derived]
               : NULL;
}

/* The position of a column in the list, or -1. */
int column_list__find(const struct column_list *list, size_t column);
/* Does nothing if the column is there already. */
void column_list__add(struct column_list *list, size_t column);
/* For a column that is not there yet. */
void column_list__insert(struct column_list *list, size_t position, size_t column);
