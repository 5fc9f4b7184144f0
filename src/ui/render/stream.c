#include "ui/render/stream.h"

#include <math.h>

#include "base/log.h"
#include "query/summary.h"

#define WRITE_SIZE (64 << 10)
#define MAX_KEPT_BYTES (32 << 20)

struct text_range {
    size_t start, size;
};

void data_stream__remark(struct row_sink *sink, const char *text)
{
    const char *view = ((struct data_stream *)sink)->view_name;

    log__info("%s%s%s", view ? view : "", view ? ": " : "", text);
}

void data_stream__begin(struct data_stream *stream, const struct column *columns, size_t count)
{
    stream->columns = columns;
    stream->column_count = count;
    stream->row_count = 0;
    stream->stack_spans.value_size = sizeof(struct text_range);
}

int data_stream__end_row(struct data_stream *stream)
{
    stream->row_count++;
    if (stream->out.size < WRITE_SIZE && !stream->out.err)
        return 0;
    return buffer__flush(&stream->out, stream->file);
}

int data_stream__close(struct data_stream *stream, int err)
{
    if (!err)
        err = buffer__flush(&stream->out, stream->file);
    buffer__free(&stream->out);
    buffer__free(&stream->stack_texts);
    idmap__free(&stream->stack_spans);
    return err;
}

bool data_stream__recall(struct data_stream *stream, const struct stack *stack)
{
    const struct text_range *span = idmap__find(&stream->stack_spans, (uintptr_t)stack);

    if (span)
        buffer__add(&stream->out, stream->stack_texts.bytes + span->start, span->size);
    return span != NULL;
}

void data_stream__keep(struct data_stream *stream, const struct stack *stack, size_t start)
{
    struct text_range kept = {stream->stack_texts.size, stream->out.size - start};

    if (!kept.size || kept.start > MAX_KEPT_BYTES)
        return;
    buffer__add(&stream->stack_texts, stream->out.bytes + start, kept.size);
    struct text_range *span =
        stream->stack_texts.err ? NULL : idmap__put(&stream->stack_spans, (uintptr_t)stack);

    if (span)
        *span = kept;
}

int data_stream__run_member(struct data_stream *stream, const struct view *view,
                            const struct query *query, u64 limit)
{
    struct query member = summary__member_query(query, limit);

    stream->view_name = view->name;
    if (view__honours(view, &query->filter))
        return view__run(view, &member, &stream->sink);
    data_stream__remark(&stream->sink, "left empty, since this view cannot apply the filter");
    return stream->sink.begin(&stream->sink, view->columns, view->column_count);
}

void data__add_number(struct buffer *out, const struct column *column, struct cell cell)
{
    bool whole = column->type == COLUMN_BYTES || column->type == COLUMN_DURATION ||
                 column->type == COLUMN_TIME;

    if (column->type == COLUMN_BOOL)
        buffer__add_text(out, cell__value(cell) ? "true" : "false");
    else if (cell.kind == CELL_NUMBER)
        buffer__add_number(out, cell.number);
    else if (whole)
        buffer__printf(out, "%.0f", round(cell.real) + 0.0); /* the sum turns -0 into 0 */
    else
        buffer__printf(out, "%.12g", cell.real);
}
