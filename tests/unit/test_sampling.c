/* Loops in machine code, cores of several kinds, counters that take turns, and views. */
#include "results.h"

#include <math.h>

#include "platform/perf_ring.h"
#include "query/table.h"
#include "query/tracks.h"
#include "result/records/core.h"
#include "sampling/record/loop_forest.h"
#include "sampling/record/perf_fds.h"

static struct loop_forest forest;
static instruction_list code;

static void find_loops(enum machine machine, const void *bytes, size_t size)
{
    struct disassembler *disassembler;

    assert_ok(disassembler__open(machine, &disassembler));
    assert_ok(disassembler__run(disassembler, bytes, size, 0x1000, &code));
    assert_ok(loop_forest__find(&forest, &code));
    disassembler__close(disassembler);
}

/* One digit for each instruction: how many loops it is in. */
static void assert_depths(const char *expected)
{
    char depths[32] = "";

    assert_int_equal(code.count, strlen(expected));
    for (size_t i = 0; i < code.count; i++) {
        depths[i] = '0';
        for (int at = forest.innermost.items[i]; at != NO_LOOP; at = forest.loops.items[at].parent)
            depths[i]++;
    }
    assert_string_equal(depths, expected);
    loop_forest__free(&forest);
    vec_free(&code);
}

#define FIND_X86(text) find_loops(MACHINE_X86_64, text, sizeof(text) - 1)

static void loops_nest(UNUSED void **state)
{
    FIND_X86("\x31\xc0" /*        xor eax, eax */
             "\x89\xf1" /* outer: mov ecx, esi */
             "\xff\xc9" /* inner: dec ecx */
             "\x75\xfc" /*        jne inner */
             "\xff\xcf" /*        dec edi */
             "\x75\xf6" /*        jne outer */
             "\xc3");
    assert_depths("0122110");

    const u32 arm64[] = {
        0xaa0103e2, /* outer: mov x2, x1 */
        0xd1000442, /* inner: sub x2, x2, 1 */
        0xb5ffffe2, /*        cbnz x2, inner */
        0xf1000400, /*        subs x0, x0, 1 */
        0x54ffff81, /*        b.ne outer */
        0xd65f03c0, /*        ret */
    };

    find_loops(MACHINE_ARM64, arm64, sizeof(arm64));
    assert_depths("122110");
}

static void a_jump_back_from_cold_code_is_no_loop(UNUSED void **state)
{
    FIND_X86("\x74\x03"   /*       je cold */
             "\xff\xc0"   /* back: inc eax */
             "\xc3"       /*       ret */
             "\x31\xc0"   /* cold: xor eax, eax */
             "\xeb\xf9"); /*       jmp back */
    assert_depths("00000");
}

static void a_loop_holds_the_cases_of_its_switch(UNUSED void **state)
{
    FIND_X86("\xff\xcf" /* top: dec edi */
             "\x74\x06" /*      je out */
             "\xff\xe0" /*      jmp rax */
             "\xff\xc1" /*      inc ecx */
             "\xeb\xf6" /*      jmp top */
             "\xc3");
    assert_depths("111110");
}

static void avx_512_does_not_garble_what_follows(UNUSED void **state)
{
    FIND_X86("\x62\xf2\x75\x48\x50\x47\x01" /* top: vpdpbusd zmm0, zmm1, [rdi + 64] */
             "\xff\xce"                     /*      dec esi */
             "\x75\xf5"                     /*      jne top */
             "\xc3");
    assert_depths("1110");
}

static void put(const char *path, const char *text)
{
    char folder[128];

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void events_go_to_each_kind_of_core(UNUSED void **state)
{
    struct cores cores;

    put("devices/system/cpu/online", "0-1,4");
    put("bus/event_source/devices/cpu_core/cpus", "0-1");
    put("bus/event_source/devices/cpu_core/type", "4");
    put("bus/event_source/devices/cpu_atom/cpus", "4-7");
    put("bus/event_source/devices/cpu_atom/type", "10");
    put("bus/event_source/devices/uncore_imc/cpumask", "0");
    assert_ok(cores__read(&cores, "."));
    assert_int_equal(cores.online.count, 3);
    assert_int_equal(cores.pmus.count, 2);

    vec_each(cpu, &cores.online) {
        struct perf_event_attr generic = {PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS};
        struct perf_event_attr of_atom = {10, .config = 0xc0}, timer = {PERF_TYPE_SOFTWARE};

        assert_true(cores__fit(&cores, *cpu, &generic));
        assert_int_equal(generic.config, *cpu == 4 ? 0xa00000001 : 0x400000001);
        assert_int_equal(cores__fit(&cores, *cpu, &of_atom), *cpu == 4);
        assert_true(cores__fit(&cores, *cpu, &timer));
        assert_int_equal(timer.config, 0);
    }
    cores__free(&cores);
}

/* Pipes stand for two counters. Returns what they gained, scaled. */
static u64 read_pair(struct perf_fds *fds, const int inputs[2], struct perf_reading first,
                     struct perf_reading second)
{
    assert_int_equal(write(inputs[0], &first, sizeof(first)), sizeof(first));
    assert_int_equal(write(inputs[1], &second, sizeof(second)), sizeof(second));
    return perf_fds__read(fds, 0).value;
}

static void open_pair(struct perf_fds *fds, int inputs[2], pid_t tid)
{
    for (int cpu = 0, ends[2]; cpu < 2; cpu++) {
        assert_ok(pipe(ends));
        assert_ok(vec_push(fds, (struct perf_fd){ends[0], cpu, tid}));
        inputs[cpu] = ends[1];
    }
}

#define READING(...) ((struct perf_reading){__VA_ARGS__})

static void counts_are_scaled_for_each_interval_and_cpu(UNUSED void **state)
{
    struct perf_fds fds = {0};
    int inputs[2];

    open_pair(&fds, inputs, -1);
    assert_int_equal(read_pair(&fds, inputs, READING(100, 10, 10), READING(30, 10, 5)), 160);
    /* Scaling the first counter's totals instead would give 1,100 * 20 / 11 - 100. */
    assert_int_equal(read_pair(&fds, inputs, READING(1100, 20, 11), READING(30, 20, 5)), 10000);
    perf_fds__close(&fds);
}

static void skip_record(UNUSED void *context, UNUSED const struct perf_ring *ring,
                        UNUSED u64 position, UNUSED struct perf_event_header header)
{
}

static void a_ring_that_was_full_is_in_doubt_until_its_next_record(UNUSED void **state)
{
    struct {
        struct perf_event_mmap_page page;
        u8 data[1024];
    } memory = {.page.data_offset = sizeof(memory.page)};
    struct perf_ring ring = {.page = &memory.page, .bytes = sizeof(memory.data)};
    const struct perf_event_header sample = {PERF_RECORD_SAMPLE, .size = 296};
    const int bursts[] = {2, 3, 0, 1};
    const bool in_doubt[] = {false, true, true, false};

    for (size_t i = 0; i < ARRAY_SIZE(bursts); i++) {
        for (int j = 0; j < bursts[i]; j++, memory.page.data_head += sample.size)
            memcpy(memory.data + memory.page.data_head % ring.bytes, &sample, sizeof(sample));
        assert_int_equal(perf_ring__drain(&ring, skip_record, NULL), 0);
        assert_int_equal(perf_ring__may_hide_losses(&ring), in_doubt[i]);
    }
}

static void a_thread_that_changes_cpus_is_not_multiplexed(UNUSED void **state)
{
    struct perf_fds fds = {0};
    int inputs[2];

    open_pair(&fds, inputs, 77);
    assert_int_equal(read_pair(&fds, inputs, READING(70, 10, 7), READING(30, 10, 3)), 100);
    assert_int_equal(read_pair(&fds, inputs, READING(90, 20, 9), READING(60, 20, 6)), 100);
    perf_fds__close(&fds);
}

enum {
    CYCLES = 1,
    INSTRUCTIONS,
    MISSES,
    THREAD,
    CHASE, /* a frame and its stack, as are the next */
    SUM,
    MAIN,
};

/* Two seconds, in the first of which the misses had a counter half of the time, and then none. */
static struct session *record_two_functions(void)
{
    struct writer *writer = begin_result("result", 0);
    struct session *session;

    ADD(writer, task, THREAD, 7, 7, TASK_TARGET, "app", "app");
    ADD(writer, frame, CHASE, "chase", "/app", 0x10);
    ADD(writer, frame, SUM, "sum", "/app", 0x20);
    ADD(writer, frame, MAIN, "main", "/app", 0x30);
    ADD(writer, stack, CHASE, {(u64[]){CHASE, MAIN}, 2});
    ADD(writer, stack, SUM, {(u64[]){SUM, MAIN}, 2});
    ADD(writer, stack, MAIN, {(u64[]){MAIN}, 1});
    ADD(writer, pmu_event, CYCLES, "cycles", MEASURE_CYCLES, 0, 2);
    ADD(writer, pmu_event, INSTRUCTIONS, "instructions", MEASURE_INSTRUCTIONS, PMU_EVENT_AUXILIARY);
    ADD(writer, pmu_event, MISSES, "cache-misses", MEASURE_CACHE_MISSES, PMU_EVENT_AUXILIARY);
    for (s64 i = 0; i < 10; i++) {
        /* Half of the precise samples were unwound after the function had returned. */
        ADD(writer, sample, i, CYCLES, THREAD, i % 2 ? CHASE : MAIN, 0, CHASE, 400);
        ADD(writer, sample, i, CYCLES, THREAD, SUM, .weight = 100);
        ADD(writer, sample, i, INSTRUCTIONS, THREAD, CHASE, .weight = 100);
        ADD(writer, sample, i, INSTRUCTIONS, THREAD, SUM, .weight = 300);
        ADD(writer, sample, i, MISSES, THREAD, CHASE, .weight = 6);
    }
    ADD(writer, event_count, 0, NS_PER_S, CYCLES, 5000, 5000, 10, 10);
    ADD(writer, event_count, 0, NS_PER_S, INSTRUCTIONS, 4000, 4000, 10, 10);
    ADD(writer, event_count, 0, NS_PER_S, MISSES, 60, 120, 10, 5);
    ADD(writer, event_count, NS_PER_S, NS_PER_S, MISSES, 0, 0, 10, 0);
    ADD(writer, mark, 2 * NS_PER_S, MARK_END, "");
    assert_ok(writer__close(writer, 0));
    assert_ok(session__open((const char *[]){"result"}, 1, &session));
    return session;
}

static void ipc_and_misses_by_function(UNUSED void **state)
{
    struct query query = {record_two_functions(), FILTER_ALL};
    struct table table = {0};
    const struct {
        const char *function;
        double self_pct, total_pct, ipc, misses;
    } expected[] = {{"chase", 80, 80, 0.25, 120}, {"sum", 20, 20, 3, 0}, {"main", 0, 100, NAN, 0}};

    assert_ok(table__query(&table, "hotspots", &query));
    assert_int_equal(table.row_count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        struct cell ipc = table__cell(&table, i, "ipc");

        assert_string_equal(table__cell(&table, i, "function").text, expected[i].function);
        assert_true(table__cell(&table, i, "self_pct").real == expected[i].self_pct);
        assert_true(table__cell(&table, i, "total_pct").real == expected[i].total_pct);
        assert_true(isnan(expected[i].ipc) ? ipc.kind == CELL_NULL : ipc.real == expected[i].ipc);
        assert_int_equal(table__cell(&table, i, "cache_misses").number, expected[i].misses);
    }
    table__free(&table);
    session__close(query.session);
}

static void an_interval_without_a_counter_is_a_gap(UNUSED void **state)
{
    struct session *session = record_two_functions();
    struct tracks tracks = {0};

    assert_ok(tracks__build(session, &FILTER_ALL, NS_PER_S, &tracks));
    const double *misses = tracks__get(&tracks, 0, "1/s", "events:cache-misses")->values;

    assert_true(fabs(misses[0] - 120) < 1e-6 && isnan(misses[1]));
    assert_true(fabs(tracks__get(&tracks, 0, "", "ipc")->values[0] - 0.8) < 1e-6);
    tracks__free(&tracks);
    session__close(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_nest),
        cmocka_unit_test(a_jump_back_from_cold_code_is_no_loop),
        cmocka_unit_test(a_loop_holds_the_cases_of_its_switch),
        cmocka_unit_test(avx_512_does_not_garble_what_follows),
        SCRATCH_TEST(events_go_to_each_kind_of_core),
        cmocka_unit_test(counts_are_scaled_for_each_interval_and_cpu),
        cmocka_unit_test(a_thread_that_changes_cpus_is_not_multiplexed),
        cmocka_unit_test(a_ring_that_was_full_is_in_doubt_until_its_next_record),
        SCRATCH_TEST(ipc_and_misses_by_function),
        SCRATCH_TEST(an_interval_without_a_counter_is_a_gap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
