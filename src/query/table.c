#include "query/table.h"

#include <stdio.h>
#include <string.h>

int table__take_columns(struct table *table, const struct view *view, const char *names)
{
    int err = 0;

    for (const char *at = names; !err && *at; at += *at == ',') {
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, ","), at);
        at += strcspn(at, ",");
        int column = view__column(view, name);

        err = column < 0 ? fail(-EINVAL, "the view '%s' has no column '%s'", view->name, name)
                         : vec_push(&table->columns, *view__column_at(view, column));
    }
    return err;
}

int table__add_row(struct table *table, const struct cell *cells)
{
    size_t width = table->columns.count;

    if (vec_reserve(&table->cells, table->cells.count + width))
        return -ENOMEM;
    struct cell *row = table->cells.items + table->cells.count;

    for (size_t i = 0; i < width; i++) {
        row[i] = cell__plain(cells[i]);
        if (row[i].kind != CELL_TEXT)
            continue;
        row[i].text = pool__text(&table->texts, row[i].text);
        if (!row[i].text)
            return fail_memory();
    }
    table->cells.count += width;
    table->row_count++;
    return 0;
}

int table__add_remark(struct table *table, const char *text)
{
    const char *copy = pool__text(&table->texts, text);

    return copy ? vec_push(&table->remarks, copy) : fail_memory();
}

static struct table *table_of(struct row_sink *sink)
{
    return ((struct table_sink *)sink)->table;
}

static int keep_columns(struct row_sink *sink, const struct column *columns, size_t count)
{
    return vec_append(&table_of(sink)->columns, columns, count);
}

static int keep_row(struct row_sink *sink, const struct cell *cells)
{
    return table__add_row(table_of(sink), cells);
}

static void keep_remark(struct row_sink *sink, const char *text)
{
    table__add_remark(table_of(sink), text);
}

struct table_sink table__sink(struct table *table)
{
    return (struct table_sink){{keep_columns, keep_row, keep_remark}, table};
}

int table__query(struct table *table, const char *view_name, const struct query *query)
{
    const struct view *view = view__find(view_name);
    struct table_sink keeper = table__sink(table);

    *table = (struct table){0};
    int err = view ? view__run(view, query, &keeper.sink) : -EINVAL;

    if (err)
        table__free(table);
    return err;
}

void table__free(struct table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    vec_free(&table->remarks);
    pool__free(&table->texts);
    *table = (struct table){0};
}

struct cell table__cell(const struct table *table, size_t row, const char *column)
{
    for (size_t i = 0; row < table->row_count && i < table->columns.count; i++) {
        if (!strcmp(table->columns.items[i].name, column))
            return table__row(table, row)[i];
    }
    return (struct cell){0};
}

int table__send(const struct table *table, struct row_sink *sink)
{
    int err = sink->begin(sink, table->columns.items, table->columns.count);

    for (size_t i = 0; !err && i < table->row_count; i++)
        err = sink->row(sink, table__row(table, i));
    for (size_t i = 0; sink->remark && i < table->remarks.count; i++)
        sink->remark(sink, table->remarks.items[i]);
    return MIN(err, 0);
}

void table__drop_if_unknown(struct table *table, const char *column)
{
    size_t width = table->columns.count, at = 0, kept = 0;

    while (at < width && strcmp(table->columns.items[at].name, column) != 0)
        at++;
    if (at == width)
        return;
    for (size_t row = 0; row < table->row_count; row++) {
        if (table__row(table, row)[at].kind)
            return;
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        if (i % width != at)
            table->cells.items[kept++] = table->cells.items[i];
    }
    table->cells.count = kept;
    memmove(table->columns.items + at, table->columns.items + at + 1,
            (--table->columns.count - at) * sizeof(struct column));
}
