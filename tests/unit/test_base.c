/* The containers, units, messages and files of src/base. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#undef fail /* base/error.h has its own */

#include "base/disk_budget.h"
#include "base/file.h"
#include "base/output.h"
#include "base/pool.h"
#include "base/units.h"

static void vec_keeps_items_as_it_grows(void **state)
{
    VEC(int) numbers = {0};
    int expected = 0;

    (void)state;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(vec_push(&numbers, i), 0);
    assert_int_equal(vec_append(&numbers, ((int[]){1000, 1001}), 2), 0);
    vec_each(number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1002);
    vec_free(&numbers);
}

static void vec_refuses_a_size_that_overflows(void **state)
{
    VEC(u64) numbers = {0};

    (void)state;
    assert_int_equal(vec_reserve(&numbers, SIZE_MAX / 4), -ENOMEM);
    assert_int_equal(numbers.capacity, 0);
    vec_free(&numbers);
}

/* The keys include 0, all ones, and many that differ only in their high bits. */
static u64 key_of(u64 number)
{
    return number % 2 ? -(number / 2 + 1) : number << 48;
}

static void idmap_agrees_with_an_array(void **state)
{
    struct idmap map = IDMAP(u32);
    u32 model[700] = {0}, *value;
    unsigned int seed = 1;
    size_t count = 0, visited = 0;

    (void)state;
    for (u32 step = 1; step <= 100000; step++) {
        size_t i = rand_r(&seed) % ARRAY_SIZE(model);

        value = idmap__find(&map, key_of(i));
        assert_int_equal(value ? *value : 0, model[i]);
        count -= model[i] != 0;
        if (rand_r(&seed) % 2) {
            idmap__remove(&map, key_of(i));
            model[i] = 0;
        } else {
            value = idmap__put(&map, key_of(i));
            assert_int_equal(*value, model[i]);
            *value = model[i] = step;
            count++;
        }
        assert_int_equal(map.count, count);
    }
    idmap_each(value, &map) {
        assert_ptr_equal(idmap__find(&map, idmap__key(value)), value);
        visited++;
    }
    assert_int_equal(visited, count);
    idmap__free(&map);
    assert_null(idmap__find(&map, 0));
}

static void pool_numbers_distinct_strings_and_never_moves_them(void **state)
{
    struct pool pool = {0};
    const char *first = pool__text(&pool, "a");
    size_t size;

    (void)state;
    assert_int_equal(pool__add(&pool, "a\0b", 3), 1);
    assert_int_equal(pool__add(&pool, "", 0), 2);
    for (long i = 3; i < 5000; i++)
        assert_int_equal(pool__add(&pool, &i, sizeof(i)), i);
    assert_int_equal(pool__add(&pool, "a\0b", 3), 1);
    assert_int_equal(pool__find(&pool, "a\0c", 3), -1);
    assert_ptr_equal(pool__text(&pool, "a"), first);
    assert_memory_equal(pool__get(&pool, 1, &size), "a\0b", 4);
    assert_int_equal(size, 3);
    assert_int_equal(pool__count(&pool), 5000);
    pool__free(&pool);
}

static void durations_are_parsed(void **state)
{
    static const char *const wrong[] = {"", "ms", "5", "-1s", "1e3s", "5 parsecs", "1.2.3s"};
    s64 ns;

    (void)state;
    assert_int_equal(units__parse_duration("1.5ms", 0, &ns), 0);
    assert_int_equal(ns, 1500000);
    assert_int_equal(units__parse_duration("2m", 0, &ns), 0);
    assert_int_equal(ns, 120000000000);
    assert_int_equal(units__parse_duration("0.1", NS_PER_S, &ns), 0);
    assert_int_equal(ns, 100000000);
    assert_int_equal(units__parse_duration("9999999999h", 0, &ns), -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        assert_int_equal(units__parse_duration(wrong[i], 0, &ns), -EINVAL);
        assert_non_null(strstr(error__text(), wrong[i]));
    }
}

static void sizes_and_integers_are_parsed(void **state)
{
    u64 bytes;
    s64 value;

    (void)state;
    assert_int_equal(units__parse_size("64k", &bytes), 0);
    assert_int_equal(bytes, 65536);
    assert_int_equal(units__parse_size("1.5GiB", &bytes), 0);
    assert_int_equal(bytes, 1610612736);
    assert_int_equal(units__parse_size("4x", &bytes), -EINVAL);
    assert_int_equal(units__parse_size("99999999T", &bytes), -ERANGE);
    assert_int_equal(units__parse_integer("-3", -3, 3, &value), 0);
    assert_int_equal(value, -3);
    assert_int_equal(units__parse_integer("4", -3, 3, &value), -ERANGE);
    assert_int_equal(units__parse_integer("1k", 0, 9999, &value), -EINVAL);
}

static void figures_have_three_digits(void **state)
{
    (void)state;
    assert_string_equal(units__duration(999).text, "999 ns");
    assert_string_equal(units__duration(1250000).text, "1.25 ms");
    assert_string_equal(units__duration(999999).text, "1.00 ms");
    assert_string_equal(units__duration(-12340).text, "-12.3 us");
    assert_string_equal(units__size(4096).text, "4 KiB");
    assert_string_equal(units__size(1572864).text, "1.50 MiB");
    assert_string_equal(units__count(999).text, "999");
    assert_string_equal(units__count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void messages_nest(void **state)
{
    (void)state;
    errno = ENOENT;
    int err = fail_errno("cannot open %s", "a");

    assert_int_equal(fail_within(err, "cannot read %s", "b"), -ENOENT);
    assert_string_equal(error__text(), "cannot read b: cannot open a: No such file or directory");
}

static int write_output(const char *path, const char *text, int err)
{
    struct output output;

    assert_int_equal(output__open(&output, path), 0);
    fputs(text, output.stream);
    return output__close(&output, err);
}

static void an_output_replaces_a_file_only_when_whole(void **state)
{
    char folder[] = "/tmp/platio-XXXXXX", path[PATH_MAX], link[PATH_MAX];
    s64 value;

    (void)state;
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/file", folder);
    snprintf(link, sizeof(link), "%s/link", folder);
    assert_int_equal(write_output(path, "0x10\n", 0), 0);
    assert_int_equal(write_output(path, "2", -EIO), -EIO);
    assert_int_equal(symlink(path, link), 0);
    assert_int_equal(write_output(link, "3", 0), 0);
    assert_int_equal(file__read_number(&value, "%s", path), 0);
    assert_int_equal(value, 16);

    /* rmdir would fail if a temporary file were left. */
    assert_int_equal(unlink(path) || unlink(link) || rmdir(folder), 0);
    assert_int_equal(file__read_number(&value, "%s", path), -ENOENT);
}

static void an_output_reports_a_full_device(void **state)
{
    (void)state;
    assert_int_equal(write_output("/dev/full", "text", 0), -ENOSPC);
}

static int remove_item(void *removed, const struct budget_item *item)
{
    if (!strcmp(item->name, "pinned") || !strcmp(item->name, "broken"))
        return *item->name == 'b' ? -EIO : 0;
    sprintf(strchr(removed, '\0'), "%s ", item->name);
    return 1;
}

static void assert_removes(struct disk_budget budget, int err, const char *expected, u64 kept)
{
    static const struct budget_item parts[] = {
        {3, "a.10", 10}, {1, "pinned", 10}, {2, "z", 5},       {9, "newest", 50},
        {3, "a.9", 10},  {2, "z", 5},       {4, "broken", 10},
    };
    char removed[64] = "";

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        assert_int_equal(disk_budget__add(&budget, parts[i]), 0);
    assert_int_equal(disk_budget__enforce(&budget, remove_item, removed), err);
    assert_string_equal(removed, expected);
    assert_int_equal(budget.bytes, kept);
    disk_budget__free(&budget);
}

static void a_budget_removes_the_oldest_that_can_go(void **state)
{
    (void)state;
    assert_removes((struct disk_budget){100}, 0, "", 100);
    assert_removes((struct disk_budget){99}, 0, "z ", 90);
    assert_removes((struct disk_budget){100, 4}, 0, "z a.9 ", 80);
    assert_removes((struct disk_budget){1}, -EIO, "z a.9 a.10 ", 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vec_keeps_items_as_it_grows),
        cmocka_unit_test(vec_refuses_a_size_that_overflows),
        cmocka_unit_test(idmap_agrees_with_an_array),
        cmocka_unit_test(pool_numbers_distinct_strings_and_never_moves_them),
        cmocka_unit_test(durations_are_parsed),
        cmocka_unit_test(sizes_and_integers_are_parsed),
        cmocka_unit_test(figures_have_three_digits),
        cmocka_unit_test(messages_nest),
        cmocka_unit_test(an_output_replaces_a_file_only_when_whole),
        cmocka_unit_test(an_output_reports_a_full_device),
        cmocka_unit_test(a_budget_removes_the_oldest_that_can_go),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
