/* The `histogram` view as bars, with the operations side by side. */
#pragma once

#include "ui/tui/canvas.h"

#define CHART_LABEL_WIDTH 17

/* The requests from `low` up to, but not including, `high`, and the line that shows them. */
struct bucket {
    int line;
    bool of_size; /* else of latency */
    s64 low, high;
    u64 counts[OP_COUNT];
};

typedef VEC(struct bucket) bucket_list;

/*
 * Draws a heading and one line for each bucket that has requests, and appends those to `buckets`.
 * The fastest buckets are joined if there are more than `most`. Draws nothing without requests.
 */
int chart__add(struct canvas *canvas, const struct query *query, bool of_size, int width,
               size_t most, bucket_list *buckets);
