/* The query layer, on a view whose rows are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "query/table.h"

#define ROW_COUNT 20000
#define NAME_COUNT 12

enum {
    ID,
    NAME,
    BYTES,
    WORST,
    EXTRA
};

static const struct column columns[] = {
    [ID] = {"id", COLUMN_NUMBER},
    [NAME] = {"name", COLUMN_TEXT},
    [BYTES] = {"bytes", COLUMN_BYTES, FOLD_SUM},
    [WORST] = {"worst_ns", COLUMN_DURATION, FOLD_MAX},
    [EXTRA] = {"extra", COLUMN_NUMBER},
};

static struct {
    int rows;
    u64 needed;
    bool wants_worst;
} seen;

static s64 bytes_of(int id)
{
    return (s64)(hash_add(1, id) % 5000);
}

/* Every seventh is unknown. The name's buffer is used again for each row. */
static int fill(const struct query *query UNUSED, struct rows *rows)
{
    int err = 0;

    rows__hide(rows, EXTRA);
    seen.needed = rows__needed(rows);
    seen.wants_worst = rows__wants(rows, WORST);
    for (seen.rows = 0; !err && seen.rows < ROW_COUNT; seen.rows++) {
        int id = seen.rows;
        char name[16];

        snprintf(name, sizeof(name), "loop%d", id % NAME_COUNT);
        struct cell cells[] = {cell__number(id), cell__text(name), cell__number(bytes_of(id)),
                               id % 7 ? cell__number(id) : (struct cell){0}, cell__number(1)};

        err = rows__add(rows, 0, cells);
    }
    rows__remark(rows, "%d rows", seen.rows);
    return err;
}

static const struct view view = {.name = "known",
                                 .columns = columns,
                                 .column_count = ARRAY_SIZE(columns),
                                 .text_columns = "name,bytes",
                                 .filters = FILTER_TIME,
                                 .fill = fill};

static struct table answer(struct query query)
{
    struct table table = {0};
    struct table_sink keeper = table__sink(&table);

    query.filter = FILTER_ALL;
    assert_int_equal(view__run(&view, &query, &keeper.sink), 0);
    return table;
}

static void assert_columns(struct query query, const char *expected)
{
    struct table table = answer(query);
    char names[128] = "";

    vec_each(column, &table.columns)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), " %s", column->name);
    assert_string_equal(names + 1, expected);
    table__free(&table);
}

static void test_a_limit_stops_an_unsorted_view(void **state UNUSED)
{
    struct table table = answer((struct query){.limit = 3, .columns = "id"});

    assert_int_equal(table.row_count, 3);
    assert_int_equal(seen.rows, 3);
    assert_int_equal(seen.needed, 3);
    assert_false(seen.wants_worst);
    assert_string_equal(table.remarks.items[0], "3 rows");
    table__free(&table);
}

static int by_bytes_then_id(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;

    return bytes_of(a) != bytes_of(b) ? COMPARE(bytes_of(b), bytes_of(a)) : COMPARE(a, b);
}

static void test_top_rows_equal_a_full_stable_sort(void **state UNUSED)
{
    static const u64 limits[] = {1, 10, 1024, 3000, ROW_COUNT + 1, 0};
    static int ids[ROW_COUNT];

    for (int i = 0; i < ROW_COUNT; i++)
        ids[i] = i;
    qsort(ids, ROW_COUNT, sizeof(*ids), by_bytes_then_id);
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        struct table table =
            answer((struct query){.columns = "id,name", .sort = "bytes", .limit = limits[i]});

        assert_int_equal(seen.needed, 0);
        assert_int_equal(table.row_count, limits[i] ? MIN(limits[i], ROW_COUNT) : ROW_COUNT);
        for (size_t row = 0; row < table.row_count; row++) {
            char name[16];

            snprintf(name, sizeof(name), "loop%d", ids[row] % NAME_COUNT);
            assert_int_equal(table__cell(&table, row, "id").number, ids[row]);
            assert_string_equal(table__cell(&table, row, "name").text, name);
        }
        table__free(&table);
    }
}

static void test_unknown_values_sort_last_both_ways(void **state UNUSED)
{
    struct table down = answer((struct query){.sort = "worst"});
    struct table up = answer((struct query){.sort = "+WORST_NS"});

    assert_int_equal(table__cell(&down, 0, "worst_ns").number, ROW_COUNT - 2);
    assert_int_equal(table__cell(&up, 0, "worst_ns").number, 1);
    assert_int_equal(table__cell(&down, ROW_COUNT - 1, "worst_ns").kind, CELL_NULL);
    assert_int_equal(table__cell(&up, ROW_COUNT - 1, "worst_ns").kind, CELL_NULL);
    table__free(&down);
    table__free(&up);
}

static void test_a_second_column_breaks_ties(void **state UNUSED)
{
    struct table table = answer((struct query){.sort = "-name,-id", .limit = 1});

    assert_string_equal(table__cell(&table, 0, "name").text, "loop11");
    assert_int_equal(table__cell(&table, 0, "id").number, 19991);
    table__free(&table);
}

static void test_groups_fold_their_columns(void **state UNUSED)
{
    struct table table = answer((struct query){.group_by = "name", .sort = "name"});

    assert_int_equal(table.row_count, NAME_COUNT);
    for (int group = 0; group < NAME_COUNT; group++) {
        s64 bytes = 0, worst = 0, rows = 0;

        for (int id = group; id < ROW_COUNT; id += NAME_COUNT, rows++) {
            bytes += bytes_of(id);
            worst = id % 7 ? id : worst;
        }
        assert_int_equal(table__cell(&table, group, "bytes").number, bytes);
        assert_int_equal(table__cell(&table, group, "worst_ns").number, worst);
        assert_int_equal(table__cell(&table, group, "rows").number, rows);
    }
    table__free(&table);
}

static void test_choosing_columns(void **state UNUSED)
{
    assert_columns((struct query){0}, "id name bytes worst_ns");
    assert_columns((struct query){.brief = true}, "name bytes");
    assert_columns((struct query){.brief = true, .columns = "+extra,id"}, "name bytes extra id");
    assert_columns((struct query){.brief = true, .columns = "all"}, "id name bytes worst_ns");
    assert_columns((struct query){.columns = "worst, name"}, "worst_ns name");
    assert_columns((struct query){.group_by = "extra,name"}, "extra name bytes worst_ns rows");
}

static void assert_refused(struct query query, const char *message)
{
    assert_int_equal(view__check(&view, &query), -EINVAL);
    assert_non_null(strstr(error__text(), message));
}

static void test_wrong_queries_are_refused(void **state UNUSED)
{
    struct filter by_pid = FILTER_ALL;

    by_pid.pid = 1;
    assert_refused((struct query){.filter = by_pid}, "cannot be filtered by --pid");
    assert_refused((struct query){.filter = FILTER_ALL, .sort = "btyes"}, "did you mean 'bytes'");
    assert_refused((struct query){.filter = FILTER_ALL, .columns = "rows"}, "needs --group-by");
    assert_refused((struct query){.filter = FILTER_ALL, .columns = ","}, "names no column");
    assert_refused((struct query){.filter = FILTER_ALL, .group_by = "name", .sort = "id"},
                   "no single 'id'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_limit_stops_an_unsorted_view),
        cmocka_unit_test(test_top_rows_equal_a_full_stable_sort),
        cmocka_unit_test(test_unknown_values_sort_last_both_ways),
        cmocka_unit_test(test_a_second_column_breaks_ties),
        cmocka_unit_test(test_groups_fold_their_columns),
        cmocka_unit_test(test_choosing_columns),
        cmocka_unit_test(test_wrong_queries_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
