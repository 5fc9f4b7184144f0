#include "query/catalog.h"

#include <string.h>

static size_t count_before(const struct view *view)
{
    size_t count = 0;

    for (const struct view *const *other = view_table; *other; other++)
        count += strcmp((*other)->name, view->name) < 0;
    return count;
}

const char *catalog__view_name(size_t index, const char **help)
{
    if (!index) {
        *help = "the whole result on about one screen";
        return "summary";
    }
    for (const struct view *const *view = view_table; *view; view++) {
        if (count_before(*view) == index - 1) {
            *help = (*view)->help;
            return (*view)->name;
        }
    }
    return NULL;
}

int catalog__views(struct table *table)
{
    static const struct column columns[] = {{"view"}, {"description"}};
    int err = vec_append(&table->columns, columns, ARRAY_SIZE(columns));
    const char *name, *help;

    for (size_t i = 0; !err && (name = catalog__view_name(i, &help)); i++)
        err = table__add_row(table, (struct cell[]){cell__text(name), cell__text(help)});
    return err;
}

int catalog__columns(struct table *table, const struct view *view)
{
    static const struct column columns[] = {{"column"}, {"type"}, {"grouped"}, {"description"}};
    static const char *const types[] = {
        [COLUMN_TEXT] = "text",   [COLUMN_PATH] = "path",   [COLUMN_NUMBER] = "number",
        [COLUMN_COUNT] = "count", [COLUMN_BYTES] = "bytes", [COLUMN_DURATION] = "duration",
        [COLUMN_TIME] = "time",   [COLUMN_REAL] = "real",   [COLUMN_PERCENT] = "percent",
        [COLUMN_BOOL] = "bool",   [COLUMN_STACK] = "stack",
    };
    static const char *const folds[] = {[FOLD_SUM] = "sum", [FOLD_MAX] = "max", [FOLD_MIN] = "min"};
    int err = vec_append(&table->columns, columns, ARRAY_SIZE(columns));

    for (size_t i = 0; !err && i < view->column_count; i++) {
        const struct column *column = &view->columns[i];
        struct cell cells[] = {cell__text(column->name), cell__text(types[column->type]),
                               cell__text(folds[column->fold]), cell__text(column->help)};

        err = table__add_row(table, cells);
    }
    return err;
}
