/* What one screen asks of a result, and how a row or a bucket leads to a narrower question. */
#pragma once

#include "base/buffer.h"
#include "ui/tui/chart.h"

#define MOST_CONDITIONS 16

/* A column that must have one value, which may be unknown. Filters cannot say all of these. */
struct condition {
    struct column column;
    struct cell value;
    bool in_filter; /* the filter says nearly the same, so it needs no mention */
};

/* It owns filter.devices. Its texts must outlive it. */
struct question {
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

int question__copy(struct question *copy, const struct question *question);
void question__free(struct question *question);

/* Whether its rows are single block requests, or groups of them. */
bool question__of_requests(const struct question *question);
/* Turns to another view. Returns false if part of the filter had to be dropped. */
bool question__set_view(struct question *question, const struct view *view);
void question__clear_filter(struct question *question);

/* These two turn to the requests in a bucket or behind a row. `texts` keeps what they need. */
void question__enter_bucket(struct question *question, const struct bucket *bucket);
int question__enter_row(struct question *question, const struct table *table, size_t row,
                        struct pool *texts);
/* Whether its rows stand for sets of block requests. */
bool question__can_enter(const struct question *question);

/* "slow by file  op=read slower-than=5ms" */
void question__describe(const struct question *question, struct buffer *out);
