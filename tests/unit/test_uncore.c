#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "pcie/record/counters.h"
#include "platform/perf.h"

/* The whole run's share would give 1000 / 0.625. */
static void an_interval_is_scaled_by_its_own_share(UNUSED void **state)
{
    double count;
    double share = perf__scale(
        perf__gain((struct perf_reading){500, 100, 100}, (struct perf_reading){1500, 200, 125}),
        &count);

    assert_true(share == 0.25);
    assert_true(count == 4000);
}

static void an_interval_that_never_ran_is_a_gap(UNUSED void **state)
{
    double count;

    assert_true(perf__scale(perf__gain((struct perf_reading){7, 100, 50},
                                       (struct perf_reading){7, 200, 50}),
                            &count) == 0);
}

static void scaling_does_not_overflow(UNUSED void **state)
{
    double count;

    perf__scale(perf__gain((struct perf_reading){0},
                           (struct perf_reading){1ULL << 47, 1ULL << 40, 1ULL << 39}),
                &count);
    assert_true(count == 0x1p48);
}

/* The figures are the kernel's, in MB/s. */
static void links_carry_what_their_coding_leaves(UNUSED void **state)
{
    assert_int_equal(link__capacity(2500, 1) / 1e6, 250);
    assert_int_equal(link__capacity(5000, 16) / 1e6, 8000);
    assert_int_equal(link__capacity(8000, 4) / 1e6, 3938);
    assert_int_equal(link__capacity(32000, 16) / 1e6, 63015);
    assert_int_equal(link__capacity(64000, 4) / 1e6, 32000);
}

static void addresses_are_parsed_whole_or_not_at_all(UNUSED void **state)
{
    static const char *const wrong[] = {"",         "0000",         "0000:",         "0:1:2",
                                        "0000:100", "0000:00:20.0", "0000:00:00.8",  "-1:0",
                                        "0:0:0.0.", "0:2:0:0",      "0000:00:00.0x", "virtio1"};
    struct pci_address address;

    assert_true(pci_address__parse("10000:A:1f.7", &address));
    assert_string_equal(address.text, "10000:0a:1f.7");
    assert_true(pci_address__parse("0000:17", &address));
    assert_int_equal(address.slot, -1);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_false(pci_address__parse(wrong[i], &address));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interval_is_scaled_by_its_own_share),
        cmocka_unit_test(an_interval_that_never_ran_is_a_gap),
        cmocka_unit_test(scaling_does_not_overflow),
        cmocka_unit_test(links_carry_what_their_coding_leaves),
        cmocka_unit_test(addresses_are_parsed_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
