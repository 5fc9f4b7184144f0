#include "ui/html/page_data.h"

#include "base/safe.h"
#include "base/units.h"
#include "query/histogram.h"
#include "query/tracks.h"
#include "ui/render/cell.h"
#include "ui/render/data.h"

#define SHORTEST_STEP_NS (10 * NS_PER_US)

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

struct cell page_data__frame(struct page_data *data, const struct frame_record *frame)
{
    return number_of(data, &data->frames, frame);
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

int page_data__finish(struct page_data *data)
{
    int err = page_data__add_definitions(data);

    buffer__add_char(&data->json, '}');
    if (!err && (data->err || data->json.err || data->scratch.err))
        return fail_memory();
    return err;
}
