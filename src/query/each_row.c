/* Hands a view's rows to a function, with their cells in the order that it names. */
#include <string.h>

#include "query/plan.h"

struct row_adapter {
    struct row_sink sink;
    const char *names;
    row_visitor visit;
    void *context;
    u8 places[PLAN_MAX_COLUMNS]; /* of each name in a row, which has no column twice */
    size_t count;
    bool in_place;
};

static int place_columns(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct row_adapter *adapter = (struct row_adapter *)sink;

    for (const char *name = adapter->names; *name; name += *name == ',') {
        size_t length = strcspn(name, ","), place = 0;

        while (place < count &&
               (strncmp(columns[place].name, name, length) != 0 || columns[place].name[length]))
            place++;
        if (place == count || adapter->count == PLAN_MAX_COLUMNS)
            return fail(-EINVAL, "no place for the column '%.*s'", (int)length, name);
        adapter->places[adapter->count++] = place;
        name += length;
    }
    adapter->in_place = adapter->count == count;
    return 0;
}

static int pass_row(struct row_sink *sink, const struct cell *cells)
{
    const struct row_adapter *adapter = (struct row_adapter *)sink;
    struct cell placed[PLAN_MAX_COLUMNS];

    for (size_t i = 0; !adapter->in_place && i < adapter->count; i++)
        placed[i] = cells[adapter->places[i]];
    return adapter->visit(adapter->context, adapter->in_place ? cells : placed);
}

int view__each(const char *view_name, const char *columns, const struct query *query,
               row_visitor visit, void *context)
{
    const struct view *view = view__find(view_name);
    struct row_adapter adapter = {{place_columns, pass_row}, columns, visit, context};
    struct query own = *query;

    own.columns = columns;
    own.only_columns = own.with_private = true;
    return view ? view__run(view, &own, &adapter.sink) : -EINVAL;
}
