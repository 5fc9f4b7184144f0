/* The rows that a query must hold in order to group or sort them. Private to src/query. */
#pragma once

#include "query/groups.h"
#include "query/plan.h"

struct sorter {
    u64 limit;
    struct column_list keys, order; /* positions in a row, where the plan has columns */
    bool descending[PLAN_MAX_COLUMNS];
    enum fold folds[PLAN_MAX_COLUMNS];

    struct table table;
    struct groups groups; /* a key's number is that of its row */
    bool cut;             /* the first `limit` rows are in order, and no later row is wanted */
};

/* `slots` are the plan's columns that make up a row. */
int sorter__init(struct sorter *sorter, const struct plan *plan, const struct column_list *slots,
                 u64 limit);
void sorter__free(struct sorter *sorter);

/* With a limit and no groups, memory stays within a small multiple of the limit. */
int sorter__add(struct sorter *sorter, const struct cell *cells);
/* Sends the first `limit` rows in order. Rows that tie keep the order in which they came. */
int sorter__send(struct sorter *sorter, struct row_sink *sink);
