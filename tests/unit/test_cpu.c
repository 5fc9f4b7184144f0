/* The collectors' recorder-keeping and the views, on readings made up here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#undef fail /* base/error.h has its own */

#include "correlate/overlap/overlap.h"
#include "correlate/waits/waiters.h"
#include "cpustate/record/cpu_spans.h"
#include "cpustate/record/fault_deltas.h"
#include "cpustate/record/thread_spans.h"
#include "query/table.h"
#include "query/tracks.h"
#include "result/records/cpu.h"
#include "result/writer.h"

#define MS NS_PER_MS
#define TICK (10 * MS)
#define START (1000 * SLICE_NS + 12345)
#define ADD(name, ...)                                                                             \
    assert_int_equal(                                                                              \
        writer__add(result.writer, &name##_type, &(struct name##_record){__VA_ARGS__}), 0)

enum {
    MAIN = 1,
    HELPER,
    STRANGER,
    DISK,
    DIRECT,
    JOURNAL,
    FOREIGN
};

static struct {
    char path[64];
    int fd;
    struct writer *writer;
    struct query query;
    struct table table;
} result;

static int begin(UNUSED void **state)
{
    memset(&result, 0, sizeof(result));
    snprintf(result.path, sizeof(result.path), "/tmp/platio-cpu-XXXXXX");
    assert_non_null(mkdtemp(result.path));
    result.fd = open(result.path, O_RDONLY | O_DIRECTORY);
    result.query.filter = FILTER_ALL;
    assert_int_equal(writer__open(result.fd, WRITER_WHOLE, &result.writer), 0);
    assert_int_equal(writer__begin(result.writer, START, 0), 0);
    ADD(task, MAIN, 10, 10, TASK_TARGET, "db", "db");
    ADD(task, HELPER, 10, 11, TASK_TARGET, "db", "helper");
    ADD(task, STRANGER, 20, 20, 0, "other", "other");
    ADD(disk, DISK, "nvme0n1", .node = 1);
    ADD(origin, DIRECT, MAIN, .cause = CAUSE_DIRECT);
    ADD(origin, JOURNAL, STRANGER, .cause = CAUSE_JOURNAL);
    ADD(origin, FOREIGN, STRANGER, .cause = CAUSE_DIRECT);
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *stat, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static int end(UNUSED void **state)
{
    table__free(&result.table);
    session__close(result.query.session);
    close(result.fd);
    return nftw(result.path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void finish(s64 duration_ns)
{
    ADD(mark, START + duration_ns, MARK_END, "");
    assert_int_equal(writer__close(result.writer, 0), 0);
    assert_int_equal(session__open((const char *[]){result.path}, 1, &result.query.session), 0);
}

static size_t rows_of(const char *view)
{
    table__free(&result.table);
    assert_int_equal(table__query(&result.table, view, &result.query), 0);
    return result.table.row_count;
}

static s64 number(size_t row, const char *column)
{
    struct cell cell = table__cell(&result.table, row, column);

    assert_int_equal(cell.kind, CELL_NUMBER);
    return cell.number;
}

static void parses_proc_stat(UNUSED void **state)
{
    struct procstat stat = {0};

    assert_int_equal(procstat__parse(&stat,
                                     "cpu  9 9 9 9 9\ncpu0 1 2 3 4 5 6\ncpu3 1 2 3 40 50\nintr 7\n"
                                     "procs_running 3\nprocs_blocked 2\n",
                                     TICK),
                     0);
    assert_int_equal(stat.cpus.count, 2);
    assert_int_equal(stat.cpus.items[1].cpu, 3);
    assert_int_equal(stat.cpus.items[1].idle_ns, 400 * MS);
    assert_int_equal(stat.cpus.items[1].iowait_ns, 500 * MS);
    assert_int_equal(stat.running * 10 + stat.blocked, 32);
    assert_int_equal(procstat__parse(&stat, "cpu0 1 2\nintr 7\n", TICK), -EPROTO);
    assert_int_equal(procstat__parse(&stat, "cpu99999 1 2 3 4 5\n", TICK), -EPROTO);
    assert_int_equal(procstat__parse(&stat, "", TICK), -EPROTO);
    vec_free(&stat.cpus);
}

/* Takes `readings` readings of /proc/stat, `step_ns` apart. */
static void record_cpus(int readings, s64 step_ns,
                        void (*make)(struct procstat *stat, s64 elapsed_ns))
{
    struct cpu_spans *recorder = cpu_spans__new(result.writer, "/nonexistent", TICK);
    struct procstat stat = {0};

    for (int i = 0; i <= readings; i++) {
        stat.cpus.count = 0;
        make(&stat, i * step_ns);
        if (i)
            assert_int_equal(cpu_spans__cut(recorder, &stat, START + i * step_ns), 0);
        else
            cpu_spans__begin(recorder, &stat, START);
    }
    vec_free(&stat.cpus);
    cpu_spans__free(recorder);
    finish(readings * step_ns);
}

static void add_cpu(struct procstat *stat, u32 cpu, s64 idle_ns, s64 iowait_ns)
{
    assert_int_equal(vec_push(&stat->cpus, (struct procstat_cpu){cpu, idle_ns / TICK * TICK,
                                                                 iowait_ns / TICK * TICK}),
                     0);
}

static void four_cpus(struct procstat *stat, s64 ns)
{
    add_cpu(stat, 0, 0, 0);
    add_cpu(stat, 1, ns / 2, ns / 2);
    if (ns <= 300 * MS || ns >= 700 * MS)
        add_cpu(stat, 2, ns + (ns > 300 * MS ? 99 * NS_PER_S : 0), 0);
    add_cpu(stat, 5, ns, 0);
    stat->running = 2;
    stat->blocked = 3;
}

static void cpu_states_survive_holes_and_going_offline(UNUSED void **state)
{
    record_cpus(10, 100 * MS, four_cpus);
    assert_int_equal(rows_of("cpu"), 4);
    assert_int_equal(number(0, "active_ns"), 1000 * MS);
    assert_int_equal(number(1, "iowait_ns"), 500 * MS);
    assert_int_equal(number(1, "idle_ns"), 500 * MS);
    assert_int_equal(number(2, "idle_ns"), 600 * MS);
    assert_int_equal(number(2, "active_ns"), 0);
    assert_int_equal(number(3, "cpu"), 5);
    /* Three threads wait, but while CPU 2 is away only two CPUs are idle. */
    assert_int_equal(rows_of("iowait"), 1);
    assert_int_equal(number(0, "io_wait_ns"), 3 * 700 * MS + 2 * 300 * MS);
    assert_int_equal(number(0, "blocked_ns"), 3000 * MS);
    result.query.filter.from_ns = 750 * MS;
    rows_of("cpu");
    assert_int_equal(number(0, "active_ns"), 250 * MS);
}

static void idle_host(struct procstat *stat, s64 ns)
{
    for (u32 cpu = 0; cpu < 128; cpu++)
        add_cpu(stat, cpu, ns - ns / 2000 + cpu * 777777LL, 0);
}

static void an_idle_host_takes_little_room(UNUSED void **state)
{
    record_cpus(600, 100 * MS + 345678, idle_host);
    assert_in_range(reader__size(session__reader(result.query.session, 0)), 1, 8192);
    assert_int_equal(rows_of("cpu"), 128);
    assert_in_range(number(77, "active_ns"), 30 * MS - 2 * TICK, 30 * MS + TICK);
}

static void made_up_cpu_records_do_no_harm(UNUSED void **state)
{
    const u64 huge[] = {0, UINT64_MAX, 0, UINT64_MAX, 7};
    struct tracks tracks;

    ADD(cpu_span, START, UINT64_MAX, {huge, 5}, {huge, 5}, {huge, 2}, {huge, 1});
    ADD(thread_span, INT64_MAX, UINT64_MAX, MAIN, UINT64_MAX, UINT64_MAX, UINT64_MAX);
    ADD(thread_span, START, UINT64_MAX, 999, UINT64_MAX, UINT64_MAX, UINT64_MAX);
    ADD(activity, START, 999, {huge, 5}, {huge, 5});
    ADD(wait_total, START, 0, 999, 999, 200, UINT64_MAX, UINT64_MAX, UINT64_MAX);
    ADD(wait, INT64_MAX, UINT64_MAX, 999, 999, 200, 255, UINT64_MAX);
    ADD(request, START, DISK, .origin = DIRECT, .device_ns = UINT64_MAX, .cpu = UINT16_MAX);
    finish(NS_PER_S);
    assert_int_equal(rows_of("cpu"), 8192);
    assert_int_equal(rows_of("waits"), 1);
    assert_string_equal(table__cell(&result.table, 0, "kind").text, "other");
    assert_int_equal(rows_of("wait-trace"), 1);
    assert_int_equal(rows_of("threads"), 2);
    assert_int_equal(rows_of("overlap"), 2);
    assert_int_equal(rows_of("numa"), 1);
    assert_int_equal(tracks__build(result.query.session, &FILTER_ALL, NS_PER_S, &tracks), 0);
    tracks__free(&tracks);
}

static void add_reading(struct fault_deltas *recorder, u64 thread, s64 born_ns, s64 time_ms,
                        u64 minor)
{
    struct fault_event event = {.time_ns = START + time_ms * MS,
                                .born_ns = born_ns,
                                .thread = thread,
                                .process = 1,
                                .task = thread,
                                .minor = minor,
                                .major = minor / 100};

    assert_int_equal(fault_deltas__add(recorder, &event), 0);
}

static void faults_count_once_in_any_order(UNUSED void **state)
{
    struct fault_deltas recorder;

    fault_deltas__init(&recorder, result.writer, START);
    add_reading(&recorder, MAIN, START - 1, 0, 5000); /* older than the collection */
    add_reading(&recorder, MAIN, START - 1, 30, 5300);
    add_reading(&recorder, MAIN, START - 1, 20, 5200);
    add_reading(&recorder, HELPER, START + MS, 30, 100);
    recorder.resuming = true;
    add_reading(&recorder, HELPER, START + MS, 60, 900); /* gained during a pause */
    recorder.resuming = false;
    add_reading(&recorder, HELPER, START + MS, 70, 907);
    fault_deltas__write_counts(&recorder);
    fault_deltas__free(&recorder);
    finish(100 * MS);
    assert_int_equal(rows_of("faults"), 1);
    assert_int_equal(number(0, "minor"), 407);
    assert_int_equal(number(0, "major"), 4);
}

/* Plays a thread that spends the given milliseconds in each of the given states in turn. */
static void play(struct thread_spans *recorder, u64 task, const int (*steps)[2], size_t count,
                 bool backwards)
{
    struct thread_clock clocks[8],
        clock = {.task = task, .thread = task, .process = 1, .first_ns = START, .until_ns = START};

    for (size_t i = 0; i < count; i++) {
        clock.spent_ns[clock.state] += i ? clock.until_ns - clock.since_ns : 0;
        clock.state = steps[i][0];
        clock.since_ns = clock.until_ns;
        clock.until_ns += steps[i][1] * MS;
        clocks[i] = clock;
    }
    for (size_t i = 0; i < 2 * count; i++)
        assert_int_equal(
            thread_spans__add(recorder, &clocks[backwards ? count - 1 - i / 2 : i / 2]), 0);
}

static void assert_near(s64 ns, s64 ms)
{
    assert_in_range(ns, MAX(ms * MS - MS, 0), ms * MS + MS);
}

static void threads_and_overlap_survive_repeats_and_disorder(UNUSED void **state)
{
    const int main_steps[][2] = {
        {THREAD_RUNNING, 300}, {THREAD_IOWAIT, 200}, {THREAD_RUNNABLE, 50}, {THREAD_ASLEEP, 450}};
    const int helper_steps[][2] = {
        {THREAD_ASLEEP, 200}, {THREAD_RUNNING, 150}, {THREAD_ASLEEP, 650}};
    struct thread_spans recorder;

    thread_spans__init(&recorder, result.writer);
    play(&recorder, MAIN, main_steps, ARRAY_SIZE(main_steps), false);
    play(&recorder, HELPER, helper_steps, ARRAY_SIZE(helper_steps), true);
    thread_spans__end(&recorder);
    thread_spans__free(&recorder);
    ADD(request, START + 10 * MS, DISK, .origin = DIRECT, .device_ns = 40 * MS);
    ADD(request, START + 800 * MS, DISK, .origin = DIRECT, .device_ns = 20 * MS);
    ADD(request, START, DISK, .origin = FOREIGN, .device_ns = 900 * MS);
    finish(1000 * MS);
    assert_int_equal(rows_of("threads"), 2);
    assert_int_equal(number(0, "running_ns"), 300 * MS);
    assert_int_equal(number(0, "iowait_ns"), 200 * MS);
    assert_int_equal(number(0, "runnable_ns"), 50 * MS);
    assert_int_equal(number(0, "sleep_ns"), 450 * MS);
    assert_int_equal(number(1, "running_ns"), 150 * MS);
    assert_int_equal(number(1, "sleep_ns"), 850 * MS);
    assert_int_equal(rows_of("overlap"), 1);
    assert_near(number(0, "compute_only_ns"), 300 - 40);
    assert_near(number(0, "both_ns"), 50 + 40);
    assert_near(number(0, "io_only_ns"), 150 + 20);
    assert_near(number(0, "neither_ns"), 500 - 20);
    assert_near(number(0, "saving_ns"), 170);
    result.query.filter.from_ns = 325 * MS;
    result.query.filter.to_ns = 400 * MS;
    rows_of("overlap");
    assert_near(number(0, "both_ns"), 25);
    assert_near(number(0, "io_only_ns"), 50);
}

static void a_sample_of_requests_gives_the_same_overlap(UNUSED void **state)
{
    const int steps[][2] = {{THREAD_RUNNING, 4000}};
    const struct process_overlap *process;
    struct thread_spans recorder;
    struct overlap overlap;

    thread_spans__init(&recorder, result.writer);
    play(&recorder, MAIN, steps, 1, false);
    thread_spans__end(&recorder);
    thread_spans__free(&recorder);
    for (int i = 0; i < 4000; i++) {
        ADD(request, START + i * MS, DISK, .origin = DIRECT, .device_ns = MS / 4);
        if (i % 200 == 199)
            assert_int_equal(writer__flush(result.writer), 0);
    }
    finish(4000 * MS);
    assert_int_equal(overlap__measure(&overlap, result.query.session, &FILTER_ALL, 1000), 0);
    assert_true(overlap.estimated);
    process = idmap__next(&overlap.processes, NULL);
    assert_in_range(process->phase_ns[PHASE_BOTH], 950 * MS, 1050 * MS);
    overlap__free(&overlap);
}

/* Far more slices than are held at once, with the requests written latest first. */
static void a_long_run_is_summed_piece_by_piece(UNUSED void **state)
{
    const u64 all[SLICE_WORDS] = {~0ULL, ~0ULL, ~0ULL, ~0ULL};
    const s64 slices = 10000;

    ADD(thread_span, .time_ns = START, .duration_ns = slices * SLICE_NS, .task = MAIN);
    for (s64 i = 0; i < slices; i++) {
        ADD(activity, START + i * SLICE_NS, MAIN, .running = {all, SLICE_WORDS});
        ADD(request, START + (slices - 1 - i) * SLICE_NS, DISK, .origin = DIRECT,
            .device_ns = SLICE_NS / 4);
        if (i % 700 == 0)
            assert_int_equal(writer__flush(result.writer), 0);
    }
    finish(slices * SLICE_NS);
    assert_int_equal(rows_of("overlap"), 1);
    assert_int_equal(number(0, "both_ns"), slices * SLICE_NS / 4);
    assert_int_equal(number(0, "compute_only_ns"), slices * SLICE_NS / 4 * 3);
}

static struct waiter waiter_of(const struct waiters *waiters, u64 origin, u64 sector, s64 from_ms,
                               s64 to_ms)
{
    return waiters__find(waiters, &(struct request_record){from_ms * MS, DISK, sector, 4096,
                                                           .device_ns = (to_ms - from_ms) * MS,
                                                           .origin = origin});
}

static void requests_find_their_waiters(UNUSED void **state)
{
    struct waiters *waiters;

    ADD(wait, START + 10 * MS, 30 * MS, HELPER, 0, WAIT_READ, WAIT_HAS_SECTOR, 64);
    ADD(wait, START + 100 * MS, 50 * MS, MAIN, 0, WAIT_READ);
    ADD(wait, START + 200 * MS, 50 * MS, HELPER, 0, WAIT_SYNC);
    ADD(wait, START + 300 * MS, 50 * MS, HELPER, 0, WAIT_AIO);
    finish(400 * MS);
    assert_int_equal(waiters__open(result.query.session, &waiters), 0);
    struct waiter found = waiter_of(waiters, FOREIGN, 64, 5, 40);

    assert_int_equal(found.basis, BASIS_EXACT);
    assert_int_equal(found.wait->task->tid, 11);
    assert_int_equal(found.wait_ns, 30 * MS);
    assert_null(waiter_of(waiters, FOREIGN, 64, 5, 20).wait);
    assert_null(waiter_of(waiters, DIRECT, 72, 5, 40).wait); /* another thread's read */
    found = waiter_of(waiters, DIRECT, 8, 110, 130);
    assert_int_equal(found.basis, BASIS_INFERRED);
    assert_int_equal(found.wait_ns, 20 * MS);
    assert_null(waiter_of(waiters, DIRECT, 8, 110, 160).wait); /* it outlasted the wait */
    assert_int_equal(waiter_of(waiters, JOURNAL, 8, 210, 240).wait->kind, WAIT_SYNC);
    assert_null(waiter_of(waiters, FOREIGN, 8, 210, 240).wait);
    assert_int_equal(waiter_of(waiters, DIRECT, 8, 290, 340).wait_ns, 40 * MS);
    waiters__close(waiters);
}

static void slow_names_waiters_whatever_its_limit(UNUSED void **state)
{
    ADD(request, START, DISK, 8, 4096, .device_ns = 100 * MS, .origin = FOREIGN);
    ADD(request, START + 10 * MS, DISK, 16, 4096, .device_ns = 30 * MS, .origin = FOREIGN);
    ADD(request, START + 200 * MS, DISK, 24, 4096, .device_ns = 20 * MS, .origin = DIRECT);
    ADD(wait, START + 60 * MS, 40 * MS, HELPER, 0, WAIT_READ, WAIT_HAS_SECTOR, 8);
    ADD(wait, START + 205 * MS, 50 * MS, MAIN, 0, WAIT_READ);
    finish(300 * MS);
    for (int limit = 2; limit >= 0; limit -= 2) {
        result.query.limit = limit;
        assert_int_equal(rows_of("slow"), limit ? limit : 3);
        assert_int_equal(number(0, "waiter_tid"), 11);
        assert_int_equal(number(0, "wait_ns"), 40 * MS);
        assert_int_equal(table__cell(&result.table, 1, "wait_ns").kind, CELL_NULL);
    }
    assert_int_equal(number(2, "wait_ns"), 15 * MS);
    assert_string_equal(table__cell(&result.table, 2, "wait_basis").text, "inferred");
}

static void numa_counts_requests_from_other_nodes(UNUSED void **state)
{
    for (u32 cpu = 0; cpu < 8; cpu++)
        ADD(cpu, cpu, cpu == 2 || cpu >= 5);
    for (int i = 0; i < 4; i++)
        ADD(request, START + i, DISK, .bytes = 4096, .cpu = i ? 6 : 3);
    finish(MS);
    assert_int_equal(rows_of("numa"), 2);
    assert_string_equal(table__cell(&result.table, 0, "cpus").text, "0-1,3-4");
    assert_int_equal(table__cell(&result.table, 0, "device").kind, CELL_NULL);
    assert_string_equal(table__cell(&result.table, 1, "cpus").text, "2,5-7");
    assert_int_equal(number(1, "remote_bytes"), 4096);
    assert_true(cell__value(table__cell(&result.table, 1, "remote_pct")) == 25);
}

#define ON_A_RESULT(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parses_proc_stat),
        ON_A_RESULT(cpu_states_survive_holes_and_going_offline),
        ON_A_RESULT(an_idle_host_takes_little_room),
        ON_A_RESULT(made_up_cpu_records_do_no_harm),
        ON_A_RESULT(faults_count_once_in_any_order),
        ON_A_RESULT(threads_and_overlap_survive_repeats_and_disorder),
        ON_A_RESULT(a_sample_of_requests_gives_the_same_overlap),
        ON_A_RESULT(a_long_run_is_summed_piece_by_piece),
        ON_A_RESULT(requests_find_their_waiters),
        ON_A_RESULT(slow_names_waiters_whatever_its_limit),
        ON_A_RESULT(numa_counts_requests_from_other_nodes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
