/* Text, CSV and JSON. jansson and libcsv judge what is written. */
#include <csv.h>
#include <jansson.h>
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "base/safe.h"
#include "ui/render/data.h"
#include "ui/render/text.h"
#include "ui/render/width.h"

static const struct frame_record in_libc = {1, "pread64", "/usr/lib/libc.so.6", 0x10, ""};
static const struct frame_record in_app = {2, "load;page", "/opt/app", 0x20, "/src/db/page.c", 42};
static const struct stack stack = {(const struct frame_record *[]){&in_libc, &in_app}, 2,
                                   .site = &in_app};

static const struct column columns[] = {
    {"file", COLUMN_PATH},  {"read_bytes", COLUMN_BYTES}, {"latency_p50_ns", COLUMN_DURATION},
    {"whole", COLUMN_BOOL}, {"stack", COLUMN_STACK},      {"why", COLUMN_TEXT},
};

static char *written;
static size_t written_size;

static FILE *capture(void)
{
    free(written);
    return open_memstream(&written, &written_size);
}

static int make_table(void **state)
{
    static struct table table;
    const struct cell known[] = {
        cell__text("/var/lib/database/tables/orders/2026.db"),
        cell__real(1535.6),
        cell__number(1250000),
        cell__number(1),
        cell__stack(&stack),
        cell__text("it waited behind 31 writes, most from another process")};
    const struct cell unknown[ARRAY_SIZE(columns)] = {0};

    *state = &table;
    return vec_append(&table.columns, columns, ARRAY_SIZE(columns)) ||
           table__add_row(&table, known) || table__add_row(&table, unknown) ||
           table__add_row(&table, known);
}

static int free_table(void **state)
{
    table__free(*state);
    free(written);
    return 0;
}

static void test_csv_has_exact_values(void **state)
{
    FILE *stream = capture();

    assert_int_equal(csv__write_table(*state, ",", stream), 0);
    fclose(stream);
#define KNOWN_ROW                                                                                  \
    "/var/lib/database/tables/orders/2026.db,1536,1250000,true,\"pread64;load\\x3bpage\","         \
    "\"it waited behind 31 writes, most from another process\"\n"
    assert_string_equal(written, "file,read_bytes,latency_p50_ns,whole,stack,why\n" KNOWN_ROW
                                 ",,,,,\n" KNOWN_ROW);
}

static void test_json_has_exact_values(void **state)
{
    FILE *stream = capture();
    json_int_t bytes, line;
    const char *function, *source;
    int whole;

    assert_int_equal(json__write_table(*state, stream), 0);
    fclose(stream);
    json_t *rows = json_loads(written, 0, NULL);

    assert_int_equal(json_unpack(rows, "[{sIsbs[{snsn}{sssssI}!]}{snsn}]", "read_bytes", &bytes,
                                 "whole", &whole, "stack", "source", "line", "function", &function,
                                 "source", &source, "line", &line, "file", "stack"),
                     0);
    assert_true(bytes == 1536 && whole && line == 42);
    assert_string_equal(function, "load;page");
    assert_string_equal(source, "/src/db/page.c");
    assert_true(json_equal(json_array_get(rows, 0), json_array_get(rows, 2)));
    json_decref(rows);
}

static void write_text(const struct table *table, size_t width)
{
    FILE *stream = capture();

    assert_int_equal(text__write_table(table, &(struct text_style){width}, stream), 0);
    fclose(stream);
}

static void test_text_scales_units_and_blames_the_site(void **state)
{
    write_text(*state, 0);
    assert_non_null(strstr(written, "READ_BYTES  LATENCY_P50  WHOLE  STACK                WHY\n"));
    assert_non_null(strstr(written, "  1.50 KiB      1.25 ms  yes    load;page page.c:42  it wai"));
    assert_non_null(strstr(written, "         -            -  -      unknown              -\n"));
}

static void test_text_fits_any_width_and_keeps_the_site(void **state)
{
    for (size_t width = 20; width < 180; width++) {
        write_text(*state, width);
        assert_non_null(strstr(written, "page.c:42"));
        assert_non_null(strstr(written, "process"));
        assert_non_null(strstr(written, "1.25"));
        for (char *rest = written, *line; (line = strsep(&rest, "\n"));)
            assert_in_range(strlen(line), 0, width);
    }
    write_text(*state, 52);
    assert_non_null(strstr(written, "\n...e/tables/orders/2026.db  1.50 KiB"));
}

static void test_wide_characters_count_twice(void **state UNUSED)
{
    struct buffer out = {0};

    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip();
    width__fit(&out, "/データ/記録.db", 9, CUT_LEFT, true);
    assert_string_equal(buffer__text(&out), "…/記録.db");
    width__fit(buffer__reset(&out), "データベース", 6, CUT_RIGHT, true);
    assert_string_equal(buffer__text(&out), "デー…");
    buffer__free(&out);
}

static void test_known_hazards(void **state UNUSED)
{
    struct buffer out = {0};

    safe__terminal(&out, "a\033[2J\xc2\x9b\xff\xc3\xa9", true);
    assert_string_equal(buffer__text(&out), "a\\x1b[2J\\xc2\\x9b\\xff\xc3\xa9");
    safe__terminal(buffer__reset(&out), "\xc3\xa9", false);
    assert_string_equal(buffer__text(&out), "\\xc3\\xa9");
    safe__csv(buffer__reset(&out), " =SUM(\"a\")", ",");
    assert_string_equal(buffer__text(&out), "\"' =SUM(\"\"a\"\")\"");
    safe__csv(buffer__reset(&out), "a:b", ":");
    assert_string_equal(buffer__text(&out), "\"a:b\"");
    safe__json(buffer__reset(&out), "</script>\xed\xa0\x80");
    assert_string_equal(buffer__text(&out), "\"\\u003c/script\\u003e\\ufffd\\ufffd\\ufffd\"");
    safe__markup(buffer__reset(&out), "<b a=\"&\">");
    assert_string_equal(buffer__text(&out), "&#60;b a=&#34;&#38;&#34;&#62;");
    buffer__free(&out);
}

static void count_field(void *text, size_t size, void *count)
{
    assert_false(size && strchr("=+-@", *(char *)text));
    ++*(int *)count;
}

static void assert_one_csv_field(struct buffer *field)
{
    struct csv_parser parser;
    int count = 0;

    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    buffer__add_text(field, ",end");
    assert_int_equal(csv_parse(&parser, field->bytes, field->size, count_field, NULL, &count),
                     field->size);
    assert_int_equal(csv_fini(&parser, count_field, NULL, &count), 0);
    assert_int_equal(count, 2);
    csv_free(&parser);
}

static void test_any_bytes_stay_text(void **state UNUSED)
{
    static const char hazards[] = "\"\\,\n\r\t =@\033\x7f\xc2\x80\x9b\xe2\xa8\xf0\x9f\xed\xa0<";
    struct buffer out = {0};

    for (u64 round = 0, random = 1; round < 20000; round++) {
        char name[8] = "";

        for (size_t i = 0; i < round % sizeof(name); i++) {
            random = hash_add(random, round);
            name[i] = (char)(random & 3 ? (u8)hazards[(random >> 8) % strlen(hazards)]
                                        : 1 + (random >> 8) % 255);
        }
        safe__json(buffer__reset(&out), name);
        json_t *parsed = json_loads(buffer__text(&out), JSON_DECODE_ANY, NULL);
        json_t *original = json_string(name); /* NULL unless it is UTF-8 */

        assert_true(json_is_string(parsed) && (!original || json_equal(parsed, original)));
        json_decref(parsed);
        json_decref(original);
        safe__terminal(buffer__reset(&out), name, true);
        assert_null(strpbrk(buffer__text(&out), "\033\n\r\t\x7f"));
        assert_null(strstr(buffer__text(&out), "\xc2\x9b"));
        safe__csv(buffer__reset(&out), name, ",");
        assert_one_csv_field(&out);
    }
    buffer__free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_csv_has_exact_values),
        cmocka_unit_test(test_json_has_exact_values),
        cmocka_unit_test(test_text_scales_units_and_blames_the_site),
        cmocka_unit_test(test_text_fits_any_width_and_keeps_the_site),
        cmocka_unit_test(test_wide_characters_count_twice),
        cmocka_unit_test(test_known_hazards),
        cmocka_unit_test(test_any_bytes_stay_text),
    };

    return cmocka_run_group_tests(tests, make_table, free_table);
}
