/* Sessions, filters and the block views, on small results whose answers are worked out by hand. */
#include "results.h"

#include <math.h>

#include "query/summary.h"
#include "query/tracks.h"

#define MS NS_PER_MS
#define MIB (1 << 20)

/* The ids of tasks and their origins. */
enum {
    READER = 1,
    WRITER,
    PLATIO
};
enum {
    LOOP = 1,
    MAPPED
};

static struct query query;
static struct table table;

static struct writer *begin(const char *path, s64 start_wall_ns)
{
    struct writer *writer = begin_result(path, start_wall_ns);

    record__number_fact(writer, "block_tracing", 1);
    ADD(writer, disk, LOOP, "loop0", .aliases = "loop0p1");
    ADD(writer, task, READER, 100, 101, TASK_TARGET, "reader", "io", "/jobs/a");
    ADD(writer, task, WRITER, 4242, 4242, 0, "cp", "cp", "/jobs/ab");
    ADD(writer, task, PLATIO, 7, 7, TASK_OWN, "platio");
    ADD(writer, file, 1, "/data/orders.db");
    ADD(writer, frame, 1, "pread64", "/lib/libc.so.6", 0x10);
    ADD(writer, frame, 2, "db::Table::Get(int) const", "/bin/reader", 0x20, "table.cc", 42);
    ADD(writer, frame, 3, "", "/bin/reader", 0x30);
    ADD(writer, stack, 1, {(u64[]){1, 2, 3}, 3});
    ADD(writer, origin, READER, READER, 1, 0, 1, CAUSE_DIRECT, BASIS_EXACT);
    ADD(writer, origin, WRITER, WRITER, 0, 0, 0, CAUSE_WRITEBACK, BASIS_EXACT);
    ADD(writer, origin, PLATIO, PLATIO, 0, 0, 0, CAUSE_WRITEBACK, BASIS_EXACT);
    return writer;
}

static void finish(struct writer *writer)
{
    ADD(writer, mark, NS_PER_S, MARK_END, "done");
    assert_ok(writer__close(writer, 0));
}

static void open_results(size_t count)
{
    session__close(query.session);
    query = (struct query){.filter = FILTER_ALL};
    assert_ok(session__open((const char *[]){"r", "other"}, count, &query.session));
}

static size_t run(const char *view)
{
    table__free(&table);
    assert_ok(table__query(&table, view, &query));
    return table.row_count;
}

static s64 number(size_t row, const char *column)
{
    assert_int_equal(table__cell(&table, row, column).kind, CELL_NUMBER);
    return table__cell(&table, row, column).number;
}

static const char *text(size_t row, const char *column)
{
    struct cell cell = table__cell(&table, row, column);

    return cell.kind == CELL_TEXT ? cell.text : "(null)";
}

static double sum(const char *view, const char *column)
{
    double total = 0;

    for (size_t row = run(view); row--;)
        total += cell__value(table__cell(&table, row, column));
    return total;
}

static double figure(const char *name)
{
    for (size_t row = run("quality"); row--;) {
        if (!strcmp(text(row, "name"), name))
            return cell__value(table__cell(&table, row, "value"));
    }
    return NAN;
}

#define assert_near(got, wanted) assert_true(fabs((got) - (wanted)) < 1e-6)

static void test_definitions_may_be_aliased_late_repeated_or_missing(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    ADD(writer, origin, 9, 8, 8, 0, 1, CAUSE_DIRECT, BASIS_EXACT);
    ADD(writer, origin, 10, 999, 999, 0, 999, 200, 200);
    ADD(writer, stack, 8, {(u64[]){1, 8, 3}, 3});
    ADD(writer, disk, 8, "loop0");
    assert_ok(writer__flush(writer));
    open_results(1);
    struct session *session = query.session;
    const struct origin *early = session__origin(session, 9);

    assert_null(early->task);
    assert_int_not_equal(early->stack->end, STACK_COMPLETE);
    assert_string_equal(frame__name(early->stack->frames[1]), "unknown");
    assert_string_equal(frame__name(early->stack->frames[2]), "reader+0x30");
    assert_ptr_equal(session__origin(session, 10), session__origin(session, 12345));
    assert_ptr_equal(session__disk(session, 8), session__disk(session, LOOP));

    ADD(writer, task, 8, 100, 101, TASK_TARGET, "reader", "io", "/jobs/a");
    ADD(writer, frame, 8, "db::Table::Get(int) const", "/bin/reader", 0x20, "table.cc", 42);
    ADD(writer, file, 1, "/data/renamed.db");
    ADD(writer, source, "table.cc", 42, "pread(fd);");
    finish(writer);
    assert_ok(session__refresh(session));
    assert_ptr_equal(session__origin(session, 9), session__origin(session, READER));
    assert_string_equal(session__origin(session, 9)->file->path, "/data/renamed.db");
    assert_string_equal(early->file->path, "/data/orders.db");
    assert_int_equal(stack__site(session__stack(session, 8))->line, 42);
    assert_string_equal(session__source_line(session, "table.cc", 42), "pread(fd);");
    assert_null(session__source_line(session, "table.cc", 43));
}

static void test_hosts_merge_on_wall_clock_time(void **state UNUSED)
{
    for (int host = 0; host < 2; host++) {
        struct writer *writer = begin(host ? "other" : "r", host ? 0 : 300 * MS);

        ADD(writer, request, 100 * MS, LOOP, .bytes = 512 << host, .device_ns = MS,
            .origin = READER);
        finish(writer);
    }
    open_results(2);
    assert_int_equal(session__duration(query.session), 1300 * MS);
    assert_int_equal(run("requests"), 2);
    assert_string_equal(text(0, "host"), "other");
    assert_int_equal(number(0, "time_ns"), 100 * MS);
    assert_int_equal(number(1, "time_ns"), 400 * MS);
    assert_int_equal(run("processes"), 2);
    assert_near(sum("devices", "iops"), 2);
}

static void test_filters_match_as_documented(void **state UNUSED)
{
    const struct {
        const char *function, *file_glob, *cgroup;
        bool passes;
    } cases[] = {
        {"Get", .passes = true},
        {"Table::Get", .passes = true},
        {"reader+0x30", .passes = true},
        {"et"},
        {"int"},
        {"pread"},
        {.file_glob = "orders.*", .passes = true},
        {.file_glob = "/data/*", .passes = true},
        {.file_glob = "/orders.db"},
        {.cgroup = "/sys/fs/cgroup/jobs/", .passes = true},
        {.cgroup = "/jobs/a", .passes = true},
        {.cgroup = "/job"},
    };

    finish(begin("r", 0));
    open_results(1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        query.filter.function = cases[i].function;
        query.filter.file_glob = cases[i].file_glob;
        query.filter.cgroup = cases[i].cgroup;
        assert_int_equal(filter__origin(&query.filter, session__origin(query.session, READER)),
                         cases[i].passes);
        assert_false(filter__origin(&query.filter, session__origin(query.session, 0)));
    }
    query.filter.devices =
        (__typeof__(query.filter.devices)){(const char *[]){"/dev/loop0p1", "sdz"}, 1};
    assert_ok(filter__check(&query.filter, query.session));
    query.filter.devices.count = 2;
    assert_int_equal(filter__check(&query.filter, query.session), -ENODEV);
    assert_non_null(strstr(error__text(), "loop0"));
}

static void test_stacked_devices_are_never_added_together(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    ADD(writer, disk, MAPPED, "dm-0", 0, DISK_STACKED | DISK_BIO_BASED, "vg-data", "loop0");
    for (s64 i = 0; i < 20; i++)
        ADD(writer, request, i / 2 * MS, i % 2 ? LOOP : MAPPED, .bytes = MIB, .op = OP_WRITE,
            .device_ns = MS, .origin = READER);
    finish(writer);
    open_results(1);
    for (size_t named = 0; named <= 2; named++) {
        query.filter.devices = (__typeof__(query.filter.devices)){
            (const char *[]){"/dev/mapper/vg-data", "loop0"}, named};
        query.group_by = NULL;
        assert_int_equal(run("devices"), 2);
        assert_true(number(0, "write_bytes") == 10LL * MIB &&
                    number(1, "write_bytes") == 10LL * MIB);
        assert_near(sum("processes", "write_bytes"), 10 * MIB);
        assert_near(sum("files", "write_bytes"), 10 * MIB);
        assert_near(figure("requests"), 10);
        assert_int_equal(run("code"), named ? 2 : 1);
        query.group_by = "process";
        assert_near(sum("code", "bytes"), 10 * MIB);
        assert_near(sum("requests", "bytes"), 10 * MIB);
        query.group_by = "device";
        assert_int_equal(run("code"), 2);
    }
}

static void test_a_requeued_request_is_in_flight_once(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    ADD(writer, request, 100 * MS, LOOP, .bytes = 4096, .queue_ns = 100 * MS, .device_ns = 50 * MS,
        .requeues = 2);
    finish(writer);
    open_results(1);
    assert_int_equal(run("devices"), 1);
    assert_true(number(0, "reads") == 1 && number(0, "queue_depth_max") == 1);
    assert_near(sum("devices", "queue_depth_avg"), 0.15);
    assert_near(sum("devices", "busy_pct"), 15);

    struct tracks tracks;

    assert_ok(tracks__build(query.session, &query.filter, 100 * MS, &tracks));
    const double *depth = tracks__get(&tracks, 0, "", "queue_depth:loop0")->values;

    for (size_t i = 0; i < 10; i++)
        assert_near(depth[i], i == 1 ? 1 : i == 2 ? 0.5 : 0);
    assert_near(tracks__get(&tracks, 0, "", "read_bytes:loop0")->values[2], 40960);
    tracks__free(&tracks);
}

static void test_a_clock_that_ran_backwards_stays_out_of_latencies(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    ADD(writer, request, MS, LOOP, .bytes = 512, .device_ns = 3 * MS);
    ADD(writer, request, MS, LOOP, .bytes = 512, .device_ns = (u64)-5);
    ADD(writer, request, MS, LOOP, .bytes = 512, .device_ns = 900 * MS, .flags = REQUEST_BAD_TIME);
    finish(writer);
    open_results(1);
    assert_near(sum("devices", "reads"), 3);
    assert_int_equal(number(0, "latency_max_ns"), 3 * MS);
    assert_int_equal(run("histogram"), 2);
    assert_true(number(0, "low") == 2 * MS && number(0, "high") == 5 * MS &&
                number(0, "count") == 1);
    assert_true(number(1, "low") == 512 && number(1, "count") == 3);
    assert_near(figure("untimed_requests"), 2);
    assert_int_equal(run("slow"), 3);
    assert_int_equal(number(0, "latency_ns"), 3 * MS);
    assert_int_equal(table__cell(&table, 1, "latency_ns").kind, CELL_NULL);
}

static void test_shares_lost_and_own_requests_add_up_to_the_device(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    /* 1,024 of the first one's bytes have no origin. */
    ADD(writer, request, MS, LOOP, .bytes = 4096, .device_ns = 1001, .origin = READER,
        .part_origins = {(u64[]){PLATIO, READER}, 2}, .part_bytes = {(u64[]){1024, 2048}, 2},
        .part_offsets = {(u64[]){0, 8193}, 2});
    ADD(writer, request, 2 * MS, LOOP, .op = OP_FLUSH, .device_ns = 7, .origin = WRITER,
        .part_origins = {(u64[]){READER, WRITER}, 2}, .part_bytes = {(u64[]){0, 0}, 2});
    ADD(writer, request, 3 * MS, LOOP, .bytes = 512, .op = OP_WRITE, .origin = PLATIO);
    ADD(writer, unrecorded, 4 * MS, LOOP, OP_READ, 3, 4096);
    ADD(writer, tally, 4 * MS, "lost_requests", 3);
    ADD(writer, tally, 4 * MS, "forgotten", 50);
    finish(writer);
    open_results(1);
    assert_near(sum("devices", "read_bytes"), 8192);
    assert_true(number(0, "reads") == 4 && number(0, "lost") == 3 && number(0, "writes") == 0);
    for (const char *const *view = (const char *const[]){"code", "processes", "files", NULL}; *view;
         view++) {
        assert_near(sum(*view, "bytes"), 8192);
        assert_near(sum(*view, "requests"), 5);
        assert_near(sum(*view, "latency_ns"), 1008);
    }
    assert_near(figure("lost_events"), 3);
    assert_near(figure("own_bytes"), 512);
    assert_near(figure("attributed_bytes_pct"), 37.5);
    assert_near(figure("complete_stacks_pct"), 100);
    assert_int_equal(run("requests"), 2);
    assert_int_equal(number(0, "offset"), 8192);
    assert_string_equal(text(1, "process"), "cp");
    assert_int_equal(table__cell(&table, 1, "sector").kind, CELL_NULL);
    query.filter.with_own = true;
    assert_near(sum("devices", "writes"), 1);
    query.filter.pid = 100;
    assert_near(sum("devices", "read_bytes"), 2048);
}

static struct writer *write_contention(void)
{
    struct writer *writer = begin("r", 0);

    for (s64 i = 0; i < 212; i++)
        ADD(writer, request, MS + i, LOOP, .bytes = 4096, .op = OP_WRITE, .device_ns = 2 * MS,
            .origin = WRITER);
    ADD(writer, request, 2 * MS, LOOP, .bytes = 4096, .queue_ns = 40 * MS, .device_ns = MS,
        .origin = READER);
    ADD(writer, request, 500 * MS, LOOP, .bytes = 4096, .flags = REQUEST_CGROUP_THROTTLED,
        .error = EIO, .throttle_ns = 90 * MS, .device_ns = MS, .origin = READER);
    ADD(writer, stall, MS, 30 * MS, WRITER);
    ADD(writer, stall, 50 * MS, 10 * MS, WRITER);
    ADD(writer, dirty, READER, MIB);
    return writer;
}

static void test_slow_says_why_and_stalls_are_summed(void **state UNUSED)
{
    finish(write_contention());
    open_results(1);
    query.filter.process = "reader";
    assert_int_equal(run("slow"), 2);
    assert_string_equal(text(0, "status"), "EIO");
    assert_non_null(strstr(text(0, "why"), "throttled 90 ms by its cgroup"));
    assert_string_equal(text(1, "why"),
                        "queued 40 ms behind 212 writeback requests from pid 4242 (cp)");
    query.filter.process = NULL;
    assert_int_equal(run("stalls"), 1);
    assert_true(number(0, "count") == 2 && number(0, "stall_ns") == 40 * MS &&
                number(0, "pid") == 4242);
}

static void test_rates_leave_pauses_out(void **state UNUSED)
{
    struct writer *writer = begin("r", 0);

    ADD(writer, mark, 250 * MS, MARK_PAUSE);
    ADD(writer, mark, 750 * MS, MARK_RESUME);
    ADD(writer, request, MS, LOOP, .bytes = 512, .device_ns = MS);
    finish(writer);
    open_results(1);
    assert_near(sum("devices", "iops"), 2);
    assert_near(figure("paused_ns"), 500 * MS);
    assert_int_equal(run("marks"), 3);
}

static char lines[8192];

PRINTF_LIKE(2, 3) static void keep_line(struct page *page UNUSED, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(lines + strlen(lines), sizeof(lines) - strlen(lines), format, args);
    va_end(args);
}

static void keep_heading(struct page *page UNUSED, const char *heading UNUSED)
{
}

static int keep_table(struct page *page, const struct table *shown)
{
    vec_each(cell, &shown->cells)
        keep_line(page, "%s ", cell->kind == CELL_TEXT ? cell->text : "");
    return 0;
}

static void test_the_summary_puts_trouble_first(void **state UNUSED)
{
    struct page page = {80, false, keep_line, keep_heading, keep_table};
    const char *const wanted[] = {
        "has no end",      "1 request failed",
        "--flush",         "paused writers for 40 ms",
        "loop0",           "slow tail: 1 read from 20 ms",
        "/data/orders.db", "platio report slow -r r",
    };
    const char *at = lines;

    assert_ok(writer__close(write_contention(), 0));
    open_results(1);
    assert_ok(summary__write(&query, &page));
    for (size_t i = 0; at && i < ARRAY_SIZE(wanted); i++) {
        if (!(at = strstr(at, wanted[i])))
            print_error("no '%s' in its place in: %s\n", wanted[i], lines);
    }
    assert_non_null(at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_definitions_may_be_aliased_late_repeated_or_missing),
        SCRATCH_TEST(test_hosts_merge_on_wall_clock_time),
        SCRATCH_TEST(test_filters_match_as_documented),
        SCRATCH_TEST(test_stacked_devices_are_never_added_together),
        SCRATCH_TEST(test_a_requeued_request_is_in_flight_once),
        SCRATCH_TEST(test_a_clock_that_ran_backwards_stays_out_of_latencies),
        SCRATCH_TEST(test_shares_lost_and_own_requests_add_up_to_the_device),
        SCRATCH_TEST(test_slow_says_why_and_stalls_are_summed),
        SCRATCH_TEST(test_rates_leave_pauses_out),
        SCRATCH_TEST(test_the_summary_puts_trouble_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
