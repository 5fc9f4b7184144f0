/* The list of unwind tables, over more binaries than the kernel has room for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include <stdlib.h>

#include "stacks/unwind_tables.h"

static u32 number_for_a_while(struct unwind_tables *tables, u64 key)
{
    struct binary binary = {.key = key};

    unwind_tables__kernel_number(tables, &binary);
    unwind_tables__forget(tables, &binary);
    return binary.table;
}

static void numbers_past_the_kernels_are_used_again_once_free(UNUSED void **state)
{
    struct binary one = {.key = 1}, same = {.key = 1};
    struct unwind_tables *tables;
    u64 key = 2;

    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    assert_int_equal(unwind_tables__open(NULL, &tables), 0);
    for (u32 number = 2; number < STACK_TABLES; number++)
        assert_int_equal(number_for_a_while(tables, key++), number);
    for (int i = 0; i < 100; i++)
        assert_int_equal(number_for_a_while(tables, key++), STACK_TABLES);

    unwind_tables__kernel_number(tables, &one);
    unwind_tables__kernel_number(tables, &same);
    assert_int_equal(one.table, same.table);
    unwind_tables__forget(tables, &one);
    assert_int_not_equal(number_for_a_while(tables, key++), same.table);
    unwind_tables__forget(tables, &same);
    assert_int_equal(number_for_a_while(tables, key), same.table);
    unwind_tables__close(tables);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_past_the_kernels_are_used_again_once_free),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
