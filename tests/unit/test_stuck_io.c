/* Tells stuck I/O from entries whose end went unseen, given the kernel's counts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own */

#include "diskio/record/stuck_io.h"
#include "result/records/stuck.h"

#define DISK (7 << 20)
#define MS NS_PER_MS

struct found {
    size_t ios, without_request;
    s64 longest_ns;
    u64 early;
};

static void take_io(void *context, UNUSED const struct io *io, u8 flags, s64 waited_ns)
{
    struct found *found = context;

    found->ios++;
    found->without_request += !!(flags & STUCK_NO_REQUEST);
    found->longest_ns = MAX(found->longest_ns, waited_ns);
}

static void take_early(void *context, UNUSED const struct disk_count *disk, u64 count,
                       UNUSED s64 since_ns)
{
    ((struct found *)context)->early += count;
}

static struct stuck_io begin(u64 in_flight)
{
    struct disk_count count = {{"disk"}, DISK, in_flight};
    struct stuck_io stuck;

    stuck_io__init(&stuck, &(disk_counts){&count, in_flight > 0}, MS);
    return stuck;
}

static struct found look(struct stuck_io *stuck, s64 now_ms, io_list ios, u64 in_flight,
                         u64 completed)
{
    struct disk_count count = {{"disk"}, DISK, in_flight, completed};
    disk_counts busy = {&count, in_flight > 0};
    struct found found = {0};

    stuck_io__look(stuck, &(struct io_look){now_ms * MS, STUCK_NS, &ios, &busy, &busy, false,
                                            take_io, take_early, &found});
    return found;
}

static void a_bio_is_stuck_only_while_its_disk_stands_still(UNUSED void **state)
{
    struct io bio = {.queued_ns = 1000 * MS, .device = DISK, .state = IO_BIO_BASED};
    io_list ios = {&bio, 1};
    struct stuck_io stuck = begin(0);

    assert_int_equal(look(&stuck, 1200, ios, 1, 5).ios, 0);
    assert_int_equal(look(&stuck, 1900, ios, 1, 5).longest_ns, 700 * MS);
    /* Its end goes unseen, and the disk is idle, then busy, and then stalls under other I/O. */
    assert_int_equal(look(&stuck, 2500, ios, 0, 6).ios, 0);
    assert_int_equal(look(&stuck, 3100, ios, 4, 50).ios, 0);
    assert_int_equal(look(&stuck, 3700, ios, 4, 90).ios, 0);
    assert_int_equal(look(&stuck, 9000, ios, 4, 90).ios, 0);
    stuck_io__free(&stuck);
}

static void a_bio_on_the_short_path_is_stuck_though_its_disk_goes_on(UNUSED void **state)
{
    struct io bio = {.queued_ns = 1000 * MS, .device = DISK, .flags = REQUEST_ISSUE_UNSEEN};
    struct stuck_io stuck = begin(0);

    assert_int_equal(look(&stuck, 1200, (io_list){&bio, 1}, 8, 5).ios, 0);
    struct found found = look(&stuck, 1900, (io_list){&bio, 1}, 8, 90000);

    assert_int_equal(found.longest_ns, 900 * MS);
    assert_int_equal(found.without_request, 0);
    stuck_io__free(&stuck);
}

static void bios_behind_a_request_add_only_the_depth_that_the_kernel_counts(UNUSED void **state)
{
    struct io all[] = {
        {.queued_ns = 1000 * MS, .device = DISK, .state = IO_IS_REQUEST},
        {.queued_ns = 1100 * MS, .device = DISK},
        {.queued_ns = 1200 * MS, .device = DISK},
        {.queued_ns = 1900 * MS, .device = DISK},
    };
    struct stuck_io stuck = begin(0);
    struct found found = look(&stuck, 2000, (io_list){all, ARRAY_SIZE(all)}, 2, 0);

    assert_int_equal(found.ios, 3);
    assert_int_equal(found.without_request, 1);
    assert_int_equal(found.longest_ns, 1000 * MS);
    stuck_io__free(&stuck);
}

static void early_requests_are_those_that_the_table_cannot_explain(UNUSED void **state)
{
    struct io request = {.queued_ns = 590 * MS, .device = DISK, .state = IO_IS_REQUEST};
    struct io bio = {.queued_ns = 590 * MS, .device = DISK};
    struct stuck_io stuck = begin(3);

    assert_int_equal(look(&stuck, 600, (io_list){&bio, 1}, 4, 0).early, 3);
    assert_int_equal(look(&stuck, 700, (io_list){&request, 1}, 3, 1).early, 2);
    assert_int_equal(look(&stuck, 800, (io_list){&request, 1}, 3, 500).early, 2);
    assert_int_equal(look(&stuck, 900, (io_list){&request, 1}, 1, 502).early, 0);
    assert_false(stuck.has_early);
    stuck_io__free(&stuck);

    stuck = begin(32);
    assert_int_equal(look(&stuck, 600, (io_list){&bio, 1}, 32, 1000).early, 0);
    stuck_io__free(&stuck);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bio_is_stuck_only_while_its_disk_stands_still),
        cmocka_unit_test(a_bio_on_the_short_path_is_stuck_though_its_disk_goes_on),
        cmocka_unit_test(bios_behind_a_request_add_only_the_depth_that_the_kernel_counts),
        cmocka_unit_test(early_requests_are_those_that_the_table_cannot_explain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
