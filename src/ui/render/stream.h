/* What the CSV and JSON writers share. Private to src/ui/render. */
#pragma once

#include "ui/render/data.h"

struct data_stream {
    struct row_sink sink;
    FILE *file;
    struct buffer out;
    const char *view_name; /* to head remarks with, where several views are written; or NULL */

    const struct column *columns;
    size_t column_count;
    u64 row_count;

    /* A few stacks recur in millions of rows, so each is put into words once. */
    struct idmap stack_spans;
    struct buffer stack_texts;
};

#define DATA_STREAM(begin, row, stream)                                                            \
    ((struct data_stream){.sink = {begin, row, data_stream__remark}, .file = (stream)})

void data_stream__remark(struct row_sink *sink, const char *text);
void data_stream__begin(struct data_stream *stream, const struct column *columns, size_t count);
/* Counts the row, and writes out what has gathered if that is enough for one write. */
int data_stream__end_row(struct data_stream *stream);
/* Writes the rest unless `err` is set, and frees the stream. Returns the first error. */
int data_stream__close(struct data_stream *stream, int err);

/* Appends the words that were kept for a stack. False if there are none. */
bool data_stream__recall(struct data_stream *stream, const struct stack *stack);
/* Keeps what `out` holds from `start` on as the words for a stack. */
void data_stream__keep(struct data_stream *stream, const struct stack *stack, size_t start);

/* Sends one member of the summary, or no rows and a remark if it cannot honour the filter. */
int data_stream__run_member(struct data_stream *stream, const struct view *view,
                            const struct query *query, u64 limit);

/* A number or real cell, which is written the same way in both formats. */
void data__add_number(struct buffer *out, const struct column *column, struct cell cell);
