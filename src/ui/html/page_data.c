#include "ui/html/page_data.h"

#include "base/safe.h"
#include "base/units.h"
#include "query/histogram.h"
#include "query/origin_columns.h"
#include "query/tracks.h"
#include "ui/render/cell.h"
#include "ui/render/data.h"

#define SHORTEST_STEP_NS (10 * NS_PER_US)
#define CONTEXT_LINES 3
#define TAB_WIDTH 4

int page_data__init(struct page_data *data, const struct query *query, u32 shrink)
{
    const struct filter *filter = &query->filter;
    s64 begin_ns = session__begin(query->session), from_ns = MAX(filter->from_ns, begin_ns);
    s64 end_ns = 0;
    int err = tracks__end(query->session, filter, &end_ns);

    *data = (struct page_data){
        .query = {query->session, query->filter},
        .from_ns = from_ns,
        .to_ns = MAX(end_ns, from_ns + 1),
        .shrink = shrink,
        .origins = {IDMAP(size_t)},
        .stacks = {IDMAP(size_t)},
        .frames = {IDMAP(size_t)},
    };
    if (!err && filter->from_ns > begin_ns && filter->from_ns >= end_ns)
        return fail(-ERANGE, "--from (%s) is past the end of the recording, at %s",
                    units__duration(filter->from_ns).text, units__duration(end_ns).text);
    if (!err && filter->to_ns <= begin_ns)
        return fail(-ERANGE, "--to (%s) is not after the start of the recording, at %s",
                    units__duration(filter->to_ns).text, units__duration(begin_ns).text);
    return err;
}

static void numbering__free(struct number_table *table)
{
    idmap__free(&table->numbers);
    vec_free(&table->items);
}

void page_data__free(struct page_data *data)
{
    buffer__free(&data->json);
    buffer__free(&data->scratch);
    numbering__free(&data->origins);
    numbering__free(&data->stacks);
    numbering__free(&data->frames);
}

s64 page_data__step(const struct page_data *data, u64 most)
{
    u64 least_ns = MAX((u64)(data->to_ns - data->from_ns - 1) / most + 1, (u64)SHORTEST_STEP_NS);

    return (s64)MAX(histogram__bound(histogram__range_of(least_ns - 1) + 1), least_ns);
}

static struct cell number_of(struct page_data *data, struct number_table *table, const void *item)
{
    size_t *place = item ? idmap__put(&table->numbers, (uintptr_t)item) : NULL;

    if (place && !*place && !vec_push(&table->items, item))
        *place = table->items.count;
    if (item && (!place || !*place))
        data->err = fail_memory();
    return place && *place ? cell__number((s64)*place - 1) : (struct cell){0};
}

struct cell page_data__origin(struct page_data *data, const struct origin *origin)
{
    return number_of(data, &data->origins, origin);
}

void page_data__begin_member(struct page_data *data, const char *name)
{
    buffer__printf(&data->json, "%c\"%s\":", data->json.size ? ',' : '{', name);
}

void page_data__add_text(struct page_data *data, const char *text)
{
    if (!text) {
        buffer__add_text(&data->json, "null");
        return;
    }
    safe__terminal(buffer__reset(&data->scratch), text, true);
    safe__json(&data->json, buffer__text(&data->scratch));
}

static void add_value(struct page_data *data, const struct column *column, struct cell cell)
{
    if (cell.kind == CELL_STACK)
        cell = number_of(data, &data->stacks, cell.stack);
    if (cell.kind == CELL_TEXT)
        page_data__add_text(data, cell.text);
    else
        json__add_cell(&data->json, column, cell);
}

static void add_remarks(struct page_data *data, const struct table *table)
{
    buffer__add_text(&data->json, ",\"remarks\":[");
    for (size_t i = 0; i < table->remarks.count; i++) {
        buffer__add_text(&data->json, i ? "," : "");
        page_data__add_text(data, table->remarks.items[i]);
    }
    buffer__add_text(&data->json, "]}");
}

void page_data__add_table(struct page_data *data, const char *name, const struct table *table)
{
    page_data__begin_member(data, name);
    buffer__printf(&data->json, "{\"length\":%zu", table->row_count);
    for (size_t at = 0; at < table->columns.count; at++) {
        buffer__printf(&data->json, ",\"%s\":[", table->columns.items[at].name);
        for (size_t row = 0; row < table->row_count; row++) {
            buffer__add_text(&data->json, row ? "," : "");
            add_value(data, &table->columns.items[at], table__row(table, row)[at]);
        }
        buffer__add_char(&data->json, ']');
    }
    add_remarks(data, table);
}

void page_data__add_listing(struct page_data *data, const char *name, const struct table *table)
{
    struct buffer words = {0};

    page_data__begin_member(data, name);
    buffer__printf(&data->json, "{\"length\":%zu,\"columns\":[", table->row_count);
    for (size_t at = 0; at < table->columns.count; at++) {
        const struct column *column = &table->columns.items[at];

        buffer__printf(&data->json, "%s{\"name\":\"%s\",\"numeric\":%s,\"help\":", at ? "," : "",
                       column->name, column__is_numeric(column) ? "true" : "false");
        page_data__add_text(data, column->help);
        buffer__add_text(&data->json, ",\"texts\":[");
        for (size_t row = 0; row < table->row_count; row++) {
            struct cell cell = table__row(table, row)[at];

            cell__format(buffer__reset(&words), column, cell);
            buffer__add_text(&data->json, row ? "," : "");
            page_data__add_text(data, cell.kind == CELL_NULL ? NULL : buffer__text(&words));
        }
        buffer__add_text(&data->json, "]}");
    }
    buffer__add_char(&data->json, ']');
    add_remarks(data, table);
    data->err = words.err ? fail_memory() : data->err;
    buffer__free(&words);
}

int table__name_columns(struct table *table, const char *const *names)
{
    *table = (struct table){0};
    for (; *names; names++) {
        if (vec_push(&table->columns, (struct column){*names, COLUMN_NUMBER}))
            return -ENOMEM;
    }
    return 0;
}

int table__query_if_able(struct table *table, const char *view_name, const struct query *query)
{
    const struct view *view = view__find(view_name);
    char remark[160];

    if (view && view__honours(view, &query->filter))
        return table__query(table, view_name, query);
    *table = (struct table){0};
    if (view)
        snprintf(remark, sizeof(remark), "Left out: the %s view cannot apply %s.", view_name,
                 filter_kind__options(filter__kinds(&query->filter) & ~view->filters));
    else
        snprintf(remark, sizeof(remark), "Left out: there is no %s view.", view_name);
    return table__add_remark(table, remark);
}

static int add_origins(struct page_data *data)
{
    static const struct column columns[] = {ORIGIN_COLUMNS};
    static const enum origin_column kept[] = {
        ORIGIN_PID,   ORIGIN_TID,  ORIGIN_PROCESS,    ORIGIN_THREAD, ORIGIN_CAUSE,
        ORIGIN_BASIS, ORIGIN_FILE, ORIGIN_STACK_NOTE, ORIGIN_STACK,  ORIGIN_KERNEL_STACK,
    };
    struct table table = {0};
    int err = 0;

    for (size_t at = 0; !err && at < ARRAY_SIZE(kept); at++)
        err = vec_push(&table.columns, columns[kept[at]]);
    for (size_t i = 0; !err && i < data->origins.items.count; i++) {
        struct cell all[ORIGIN_COLUMN_COUNT], cells[ARRAY_SIZE(kept)];

        origin__fill(data->origins.items.items[i], NULL, 0, all);
        for (size_t at = 0; at < ARRAY_SIZE(kept); at++)
            cells[at] = all[kept[at]];
        err = table__add_row(&table, cells);
    }
    page_data__add_table(data, "origins", &table);
    table__free(&table);
    return err;
}

/* Each is its frames, innermost first; the one to blame; and why it stops short, if it does. */
static void add_stacks(struct page_data *data)
{
    page_data__begin_member(data, "stacks");
    buffer__add_char(&data->json, '[');
    for (size_t i = 0; i < data->stacks.items.count; i++) {
        const struct stack *stack = data->stacks.items.items[i];
        const struct column number = {.type = COLUMN_NUMBER};

        buffer__add_text(&data->json, i ? ",{\"frames\":[" : "{\"frames\":[");
        for (size_t at = 0; at < stack->depth; at++) {
            buffer__add_text(&data->json, at ? "," : "");
            add_value(data, &number, number_of(data, &data->frames, stack->frames[at]));
        }
        buffer__add_text(&data->json, "],\"site\":");
        add_value(data, &number, number_of(data, &data->frames, stack__site(stack)));
        buffer__add_text(&data->json, ",\"cut\":");
        page_data__add_text(data, stack__why_cut(stack));
        buffer__add_char(&data->json, '}');
    }
    buffer__add_char(&data->json, ']');
}

static const char *expand_tabs(struct buffer *out, const char *text)
{
    for (buffer__reset(out); *text; text++) {
        if (*text == '\t')
            buffer__printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else if (*text != '\r' || text[1])
            buffer__add_char(out, *text);
    }
    return buffer__text(out);
}

static int add_source(struct page_data *data, const struct frame_record *frame, struct table *lines,
                      struct idmap *seen)
{
    u64 path = hash_bytes(frame->source, strlen(frame->source));
    int err = 0;

    for (u64 line = frame->line - MIN(frame->line - 1, CONTEXT_LINES);
         !err && line <= (u64)frame->line + CONTEXT_LINES; line++) {
        const char *text = session__source_line(data->query.session, frame->source, (u32)line);

        if (!text || idmap__find(seen, hash_add(path, line)))
            continue;
        const struct cell cells[] = {cell__text(frame->source), cell__number((s64)line),
                                     cell__text(expand_tabs(&data->scratch, text))};

        err = idmap__put(seen, hash_add(path, line)) ? table__add_row(lines, cells) : fail_memory();
    }
    return err;
}

static int add_frames(struct page_data *data)
{
    static const char *const frame_names[] = {"name", "module", "source", "line", "inlined", NULL};
    static const char *const line_names[] = {"source", "line", "text", NULL};
    struct table frames, lines = {0};
    struct idmap seen = IDMAP(bool);
    int err = table__name_columns(&frames, frame_names);

    err = err ? err : table__name_columns(&lines, line_names);
    for (size_t i = 0; !err && i < data->frames.items.count; i++) {
        const struct frame_record *frame = data->frames.items.items[i];
        const struct cell cells[] = {
            cell__text(frame__name(frame)),
            cell__text(frame->module),
            cell__text(frame->source),
            frame->line ? cell__number(frame->line) : (struct cell){0},
            cell__number(frame->inlined),
        };

        err = table__add_row(&frames, cells);
        if (!err && frame->line && *frame->source)
            err = add_source(data, frame, &lines, &seen);
    }
    page_data__add_table(data, "frames", &frames);
    page_data__add_table(data, "lines", &lines);
    table__free(&frames);
    table__free(&lines);
    idmap__free(&seen);
    return err;
}

int page_data__finish(struct page_data *data)
{
    int err = add_origins(data);

    add_stacks(data);
    err = err ? err : add_frames(data);
    buffer__add_char(&data->json, '}');
    if (!err && (data->err || data->json.err || data->scratch.err))
        return fail_memory();
    return err;
}
