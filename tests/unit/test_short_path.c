/* When the hooks on issues go and come back, given the requests that completed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own */

#include "diskio/record/short_path.h"

#define TICK_MS 10

static const struct request_event plain = {
    .io = {.queued_ns = 1, .bios = 1, .op = OP_READ, .state = IO_IS_REQUEST},
};

struct run {
    struct short_path path;
    s64 now_ns;
};

static struct run begin(void)
{
    struct run run = {0};

    short_path__init(&run.path, 0);
    return run;
}

/* Returns for how many of the milliseconds the path was taken. */
static int go_on(struct run *run, int ms, const struct request_event *event, int per_second)
{
    int taken_ms = 0;

    for (int tick = 0; tick < ms / TICK_MS; tick++) {
        for (int i = 0; i < per_second * TICK_MS / 1000; i++)
            short_path__note(&run->path, event);
        run->now_ns += TICK_MS * NS_PER_MS;
        taken_ms += short_path__judge(&run->path, run->now_ns) * TICK_MS;
    }
    return taken_ms;
}

static void it_is_taken_only_while_requests_come_fast(UNUSED void **state)
{
    struct run run = begin();

    assert_int_equal(go_on(&run, 1000, &plain, 1000), 0);
    assert_in_range(go_on(&run, 2000, &plain, 50000), 1950, 2000);
    assert_in_range(go_on(&run, 1000, &plain, 0), 0, 80);
    assert_false(run.path.taken);
}

static void one_request_that_needs_the_hooks_brings_them_back(UNUSED void **state)
{
    struct request_event needy[] = {plain, plain, plain, plain, plain, plain};

    needy[0].io.bios = 2;
    needy[1].io = (struct io){.op = OP_FLUSH, .state = IO_IS_REQUEST};
    needy[2].io.flags = REQUEST_FUA;
    needy[3].io.requeues = 1;
    needy[4].io.state |= IO_CARRIES_UPPER_BIOS;
    needy[5].clock.stale = true;
    for (size_t i = 0; i < ARRAY_SIZE(needy); i++) {
        struct run run = begin();

        assert_true(go_on(&run, 2000, &plain, 50000));
        short_path__note(&run.path, &needy[i]);
        assert_int_equal(go_on(&run, TICK_MS, &plain, 50000), 0);
        assert_in_range(go_on(&run, 1000, &plain, 50000), 950, 990);
    }
}

static void late_clocks_and_hidden_completions_keep_the_hooks(UNUSED void **state)
{
    struct request_event late = plain, hidden = plain;
    struct run run = begin();

    late.clock.lag_us = 10;
    hidden.io.flags = REQUEST_BAD_TIME;
    assert_int_equal(go_on(&run, 1000, &late, 50000), 0);
    assert_int_equal(go_on(&run, 1000, &hidden, 50000), 0);
    assert_in_range(go_on(&run, 15000, &plain, 5000), 14900, 14950); /* it is measured again */
}

static void a_disk_with_no_clock_keeps_them_for_good(UNUSED void **state)
{
    struct request_event untimed = plain, command = {0};
    struct run run = begin();

    untimed.clock.absent = command.clock.absent = true;
    command.io = (struct io){.op = OP_OTHER, .state = IO_IS_REQUEST};
    short_path__note(&run.path, &command);
    assert_true(go_on(&run, 1000, &plain, 50000));
    short_path__note(&run.path, &untimed);
    assert_int_equal(go_on(&run, 60000, &plain, 5000), 0);
}

static void requests_with_no_issue_make_no_difference(UNUSED void **state)
{
    struct request_event remote = plain, bio_based = plain;
    struct run run = begin();

    remote.io.flags = REQUEST_REMOTE;
    bio_based.io = (struct io){.queued_ns = 1, .flags = REQUEST_FUA, .state = IO_BIO_BASED};
    assert_int_equal(go_on(&run, 1000, &remote, 50000), 0);
    assert_true(go_on(&run, 1000, &plain, 50000));
    short_path__note(&run.path, &bio_based);
    assert_int_equal(go_on(&run, TICK_MS, &plain, 50000), TICK_MS);
}

static void frequent_flushes_do_not_switch_it_to_and_fro(UNUSED void **state)
{
    struct run run = begin();
    int uses = 0;

    for (int flush = 0; flush < 300; flush++) {
        uses += go_on(&run, 200, &plain, 10000) > 0;
        short_path__note(&run.path, &(struct request_event){.io.op = OP_FLUSH});
    }
    assert_in_range(uses, 1, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_taken_only_while_requests_come_fast),
        cmocka_unit_test(one_request_that_needs_the_hooks_brings_them_back),
        cmocka_unit_test(late_clocks_and_hidden_completions_keep_the_hooks),
        cmocka_unit_test(a_disk_with_no_clock_keeps_them_for_good),
        cmocka_unit_test(requests_with_no_issue_make_no_difference),
        cmocka_unit_test(frequent_flushes_do_not_switch_it_to_and_fro),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
