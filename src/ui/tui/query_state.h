/* What one screen asks of a result, and how a row or a bucket leads to a narrower query. */
#pragma once

#include "base/buffer.h"
#include "ui/tui/chart.h"

#define MOST_CONDITIONS 16
/* What `slow` is in the order of. */
#define RANK_COLUMN "total_ns"

/* A column that must have one value, which may be unknown. Filters cannot say all of these. */
struct condition {
    struct column column;
    struct cell value;
    bool in_filter; /* the filter says nearly the same, so it needs no mention */
};

/* It owns filter.devices. Its texts must outlive it. */
struct query_state {
    const struct view *view; /* NULL for the summary */
    struct filter filter;
    struct condition conditions[MOST_CONDITIONS];
    size_t condition_count;
    const char *host;     /* of several, or NULL */
    const char *text;     /* that a row must hold, or NULL */
    const char *group_by; /* or NULL */
    const char *sort;     /* a column, or NULL for the view's own order */
    bool descending;
};

int query_state__copy(struct query_state *copy, const struct query_state *state);
void query_state__free(struct query_state *state);

/* Whether its rows are single block requests, or groups of them. */
bool query_state__of_requests(const struct query_state *state);
/* Turns to another view. Returns false if part of the filter had to be dropped. */
bool query_state__set_view(struct query_state *state, const struct view *view);
void query_state__clear_filter(struct query_state *state);

/* These two turn to the requests in a bucket or behind a row. `texts` keeps what they need. */
void query_state__enter_bucket(struct query_state *state, const struct bucket *bucket);
int query_state__enter_row(struct query_state *state, const struct table *table, size_t row,
                           struct pool *texts);
/* Whether its rows stand for sets of block requests. */
bool query_state__can_enter(const struct query_state *state);

/* "slow by file  op=read slower-than=5ms" */
void query_state__describe(const struct query_state *state, struct buffer *out);
