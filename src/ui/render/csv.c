#include "base/safe.h"
#include "query/summary.h"
#include "ui/render/cell.h"
#include "ui/render/stream.h"

struct csv_stream {
    struct data_stream data;
    const char *delimiter;
    const struct query *summary;
};

static void add_stack(struct buffer *out, const struct stack *stack, const char *delimiter)
{
    struct buffer names = {0};

    stack__format_names(&names, stack);
    safe__csv(out, buffer__text(&names), delimiter);
    if (names.err)
        out->err = names.err;
    buffer__free(&names);
}

void csv__add_cell(struct buffer *out, const struct column *column, struct cell cell,
                   const char *delimiter)
{
    if (cell.kind == CELL_TEXT)
        safe__csv(out, cell.text, delimiter);
    else if (cell.kind == CELL_STACK)
        add_stack(out, cell.stack, delimiter);
    else if (cell.kind != CELL_NULL)
        data__add_number(out, column, cell);
}

static void add_delimiter(struct csv_stream *csv)
{
    for (const char *at = csv->delimiter; *at; at++)
        buffer__add_char(&csv->data.out, *at);
}

static int add_header(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct csv_stream *csv = (struct csv_stream *)sink;

    data_stream__begin(&csv->data, columns, count);
    for (size_t i = 0; i < count; i++) {
        if (i)
            add_delimiter(csv);
        safe__csv(&csv->data.out, columns[i].name, csv->delimiter);
    }
    buffer__add_char(&csv->data.out, '\n');
    return 0;
}

static int add_row(struct row_sink *sink, const struct cell *cells)
{
    struct csv_stream *csv = (struct csv_stream *)sink;
    struct data_stream *data = &csv->data;
    size_t row_start = data->out.size;

    for (size_t i = 0; i < data->column_count; i++) {
        bool is_stack = cells[i].kind == CELL_STACK;

        if (i)
            add_delimiter(csv);
        if (is_stack && data_stream__recall(data, cells[i].stack))
            continue;
        size_t start = data->out.size;

        csv__add_cell(&data->out, &data->columns[i], cells[i], csv->delimiter);
        if (is_stack)
            data_stream__keep(data, cells[i].stack, start);
    }
    /* Readers skip an empty line, which would lose a row whose only value is unknown. */
    if (data->out.size == row_start)
        buffer__add_text(&data->out, "\"\"");
    buffer__add_char(&data->out, '\n');
    return data_stream__end_row(data);
}

int csv__write_view(const struct view *view, const struct query *query, const char *delimiter,
                    FILE *stream)
{
    struct csv_stream csv = {DATA_STREAM(add_header, add_row, stream), delimiter};

    return data_stream__close(&csv.data, view__run(view, query, &csv.data.sink));
}

int csv__write_table(const struct table *table, const char *delimiter, FILE *stream)
{
    struct csv_stream csv = {DATA_STREAM(add_header, add_row, stream), delimiter};

    return data_stream__close(&csv.data, table__send(table, &csv.data.sink));
}

static int begin_member(struct row_sink *sink, const struct column *columns, size_t count)
{
    data_stream__begin((struct data_stream *)sink, columns, count);
    return 0;
}

static int add_values(struct row_sink *sink, const struct cell *cells)
{
    struct csv_stream *csv = (struct csv_stream *)sink;
    struct data_stream *data = &csv->data;
    const char *delimiter = csv->delimiter;

    for (size_t i = 0; i < data->column_count; i++) {
        safe__csv(&data->out, data->view_name, delimiter);
        buffer__printf(&data->out, "%s%llu%s", delimiter, data->row_count + 1, delimiter);
        safe__csv(&data->out, data->columns[i].name, delimiter);
        add_delimiter(csv);
        csv__add_cell(&data->out, &data->columns[i], cells[i], delimiter);
        buffer__add_char(&data->out, '\n');
    }
    return data_stream__end_row(data);
}

static int add_member(void *context, const struct view *view, u64 limit)
{
    struct csv_stream *csv = context;

    return data_stream__run_member(&csv->data, view, csv->summary, limit);
}

int csv__write_summary(const struct query *query, const char *delimiter, FILE *stream)
{
    static const struct column header[] = {{"view"}, {"row"}, {"column"}, {"value"}};
    struct csv_stream csv = {DATA_STREAM(begin_member, add_values, stream), delimiter, query};

    add_header(&csv.data.sink, header, ARRAY_SIZE(header));
    return data_stream__close(&csv.data, summary__members(add_member, &csv));
}
