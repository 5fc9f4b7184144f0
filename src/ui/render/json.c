/* jansson would build a tree for each row and refuses names that are not UTF-8, so this streams. */
#include "base/safe.h"
#include "query/summary.h"
#include "ui/render/stream.h"

struct json_stream {
    struct data_stream data;
    /* What comes before each column's value, such as `,"op":`, and where each of those ends. */
    struct buffer keys;
    VEC(size_t) key_ends;

    const struct query *summary;
    size_t member_count;
};

static void add_name(struct buffer *out, const char *key, const char *name)
{
    buffer__add_text(out, key);
    if (*name)
        safe__json(out, name);
    else
        buffer__add_text(out, "null");
}

static void add_stack(struct buffer *out, const struct stack *stack)
{
    buffer__add_char(out, '[');
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];

        add_name(out, i ? ",{\"function\":" : "{\"function\":", frame__name(frame));
        add_name(out, ",\"module\":", frame->module);
        add_name(out, ",\"source\":", frame->source);
        if (frame->line)
            buffer__printf(out, ",\"line\":%u", frame->line);
        else
            buffer__add_text(out, ",\"line\":null");
        add_name(out, ",\"language\":", frame__language(frame));
        buffer__add_char(out, '}');
    }
    buffer__add_char(out, ']');
}

void json__add_cell(struct buffer *out, const struct column *column, struct cell cell)
{
    if (cell.kind == CELL_NULL)
        buffer__add_text(out, "null");
    else if (cell.kind == CELL_TEXT)
        safe__json(out, cell.text);
    else if (cell.kind == CELL_STACK)
        add_stack(out, cell.stack);
    else
        data__add_number(out, column, cell);
}

static int begin_array(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct json_stream *json = (struct json_stream *)sink;

    data_stream__begin(&json->data, columns, count);
    buffer__reset(&json->keys);
    json->key_ends.count = 0;
    for (size_t i = 0; i < count; i++) {
        buffer__add_text(&json->keys, i ? "," : "");
        safe__json(&json->keys, columns[i].name);
        buffer__add_char(&json->keys, ':');
        if (vec_push(&json->key_ends, json->keys.size))
            return -ENOMEM;
    }
    buffer__add_char(&json->data.out, '[');
    return json->keys.err;
}

static int add_object(struct row_sink *sink, const struct cell *cells)
{
    struct json_stream *json = (struct json_stream *)sink;
    struct data_stream *data = &json->data;
    size_t key = 0;

    buffer__add_text(&data->out, data->row_count ? ",\n{" : "\n{");
    for (size_t i = 0; i < data->column_count; key = json->key_ends.items[i++]) {
        bool is_stack = cells[i].kind == CELL_STACK;

        buffer__add(&data->out, json->keys.bytes + key, json->key_ends.items[i] - key);
        if (is_stack && data_stream__recall(data, cells[i].stack))
            continue;
        size_t start = data->out.size;

        json__add_cell(&data->out, &data->columns[i], cells[i]);
        if (is_stack)
            data_stream__keep(data, cells[i].stack, start);
    }
    buffer__add_char(&data->out, '}');
    return data_stream__end_row(data);
}

static void end_array(struct json_stream *json)
{
    buffer__add_text(&json->data.out, json->data.row_count ? "\n]" : "]");
}

static int close_json(struct json_stream *json, int err)
{
    buffer__add_char(&json->data.out, '\n');
    buffer__free(&json->keys);
    vec_free(&json->key_ends);
    return data_stream__close(&json->data, err);
}

int json__write_view(const struct view *view, const struct query *query, FILE *stream)
{
    struct json_stream json = {DATA_STREAM(begin_array, add_object, stream)};
    int err = view__run(view, query, &json.data.sink);

    end_array(&json);
    return close_json(&json, err);
}

int json__write_table(const struct table *table, FILE *stream)
{
    struct json_stream json = {DATA_STREAM(begin_array, add_object, stream)};
    int err = table__send(table, &json.data.sink);

    end_array(&json);
    return close_json(&json, err);
}

static int add_member(void *context, const struct view *view, u64 limit)
{
    struct json_stream *json = context;

    add_name(&json->data.out, json->member_count++ ? ",\n" : "\n", view->name);
    buffer__add_char(&json->data.out, ':');
    int err = data_stream__run_member(&json->data, view, json->summary, limit);

    end_array(json);
    return err;
}

int json__write_summary(const struct query *query, FILE *stream)
{
    struct json_stream json = {DATA_STREAM(begin_array, add_object, stream), .summary = query};

    buffer__add_char(&json.data.out, '{');
    int err = summary__members(add_member, &json);

    buffer__add_text(&json.data.out, "\n}");
    return close_json(&json, err);
}
