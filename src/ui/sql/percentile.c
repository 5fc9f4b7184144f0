/* percentile(X, P) and median(X), as SQLite defines them in builds that have them. */
#include "ui/sql/tables.h"

struct percentile_state {
    VEC(double) values;
    double percent;
};

static bool is_number(sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);

    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void add_value(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct percentile_state *state = sqlite3_aggregate_context(context, sizeof(*state));
    double percent = count == 1                ? 50
                     : is_number(arguments[1]) ? sqlite3_value_double(arguments[1])
                                               : -1;

    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    if (percent < 0 || percent > 100 || (state && state->values.count && percent != state->percent))
        sqlite3_result_error(context, "a percentile must be one number from 0 to 100", -1);
    else if (!is_number(arguments[0]))
        sqlite3_result_error(context, "only numbers have percentiles", -1);
    else if (!state || vec_push(&state->values, sqlite3_value_double(arguments[0])))
        sqlite3_result_error_nomem(context);
    else
        state->percent = percent;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static void give_percentile(sqlite3_context *context)
{
    struct percentile_state *state = sqlite3_aggregate_context(context, 0);

    if (!state || !state->values.count)
        return;
    vec_sort(&state->values, by_value);
    double place = state->percent * (double)(state->values.count - 1) / 100;
    size_t below = (size_t)place, above = MIN(below + 1, state->values.count - 1);
    const double *values = state->values.items;

    sqlite3_result_double(context, values[below] +
                                       (values[above] - values[below]) * (place - (double)below));
    vec_free(&state->values);
}

int percentile__register(sqlite3 *connection)
{
    return sqlite3_create_function(connection, "percentile", 2, SQLITE_UTF8, NULL, NULL, add_value,
                                   give_percentile)
               ?: sqlite3_create_function(connection, "median", 1, SQLITE_UTF8, NULL, NULL,
                                          add_value, give_percentile);
}
