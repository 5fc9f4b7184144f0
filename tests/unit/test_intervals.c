/* The slices of a live result, and the metrics that are made of them. */
#include "results.h"

#include <malloc.h>

#include "base/clock.h"
#include "formats/metrics/metrics.h"
#include "formats/profile.h"
#include "result/spool.h"

#define DISK 5
#define HOUR_NS (3600 * NS_PER_S)

extern const struct exporter pprof_exporter;

struct keeper {
    struct slice_taker taker;
    struct slice slices[64];
    u32 count, backlog; /* atomic */
};

static u32 backlog(struct slice_taker *taker)
{
    return __atomic_load_n(&((struct keeper *)taker)->backlog, __ATOMIC_RELAXED);
}

/* After one slice it stays busy. */
static void take(struct slice_taker *taker, const struct slice *slice)
{
    struct keeper *keeper = (struct keeper *)taker;

    keeper->slices[keeper->count] = *slice;
    __atomic_add_fetch(&keeper->backlog, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&keeper->count, 1, __ATOMIC_RELEASE);
}

static struct writer *begin_sliced(struct keeper *keeper, s64 period_ns, s64 patience_ns, u32 parts)
{
    struct writer *writer = NULL;
    int dir_fd = open(".", O_RDONLY | O_DIRECTORY);

    *keeper = (struct keeper){{period_ns, period_ns, patience_ns, backlog, take}};
    assert_ok(writer__open(dir_fd, WRITER_LIVE, &writer));
    close(dir_fd);
    if (parts)
        assert_ok(writer__keep_parts(writer, parts));
    assert_ok(writer__add_taker(writer, &keeper->taker));
    ADD(writer, disk, .id = DISK, .name = "sda");
    return writer;
}

static void add_read(struct writer *writer, u64 origin)
{
    ADD(writer, request, .time_ns = 1, .disk = DISK, .bytes = 512, .device_ns = 1000,
        .origin = origin);
}

/* One request, by a process, function and container that all have this name. */
static void add_stranger(struct writer *writer, u64 id, const char *name)
{
    ADD(writer, task, .id = id, .process = name, .container = name);
    ADD(writer, frame, .id = id + 1, .function = name, .module = "/home/secret/program");
    ADD(writer, stack, .id = id + 2, .frames = {(u64[]){id + 1}, 1});
    ADD(writer, origin, .id = id + 3, .task = id, .stack = id + 2);
    add_read(writer, id + 3);
}

/* Adds the slices to the metrics, and returns the text after the last. */
static const char *digest(struct keeper *keeper, struct metrics *metrics, struct buffer *text)
{
    for (const struct slice *slice = keeper->slices; slice < keeper->slices + keeper->count;
         slice++) {
        struct interval interval = {.to_ns = NS_PER_S};

        assert_string_equal(slice->failure, "");
        assert_int_equal(slice->last, slice + 1 == keeper->slices + keeper->count);
        assert_true(slice == keeper->slices || slice->from_ns == slice[-1].to_ns);
        assert_ok(session__open_file("slice", slice->fd, &interval.session));
        assert_ok(metrics__add(metrics, &interval));
        metrics__print(metrics, &interval, buffer__reset(text));
        session__close(interval.session);
        close(slice->fd);
    }
    return buffer__text(text);
}

static void assert_has(const char *text, const char *line)
{
    if (!strstr(text, line))
        assert_string_equal(text, line);
}

/* The sum of the lines that begin so, and their number. */
static u64 sum_lines(const char *text, const char *start, u64 *count)
{
    u64 sum = 0;

    for (*count = 0; (text = strstr(text, start)); text++, ++*count)
        sum += strtoull(strstr(text, "} ") + 2, NULL, 10);
    return sum;
}

static void await_slices(struct keeper *keeper, u32 count)
{
    while (__atomic_load_n(&keeper->count, __ATOMIC_ACQUIRE) < count)
        clock__sleep(NS_PER_MS);
}

static void a_slice_waits_for_late_names_and_the_next_has_old_ones(void **state UNUSED)
{
    for (u32 parts = 0; parts <= 2; parts += 2) {
        struct metrics metrics = metrics__make();
        struct buffer text = {0};
        struct keeper keeper;
        struct writer *writer = begin_sliced(&keeper, 1, HOUR_NS, parts);

        ADD(writer, origin, .id = 14, .task = 10, .stack = 13);
        ADD(writer, task, .id = 10, .process = "daemon");
        add_read(writer, 14);
        assert_ok(writer__begin(writer, clock__now(), 0));
        clock__sleep(700 * NS_PER_MS); /* past the first cut, unless the machine is slow */
        assert_int_equal(__atomic_load_n(&keeper.count, __ATOMIC_RELAXED), 0);
        ADD(writer, stack, .id = 13, .frames = {(u64[]){12}, 1});
        ADD(writer, frame, .id = 12, .function = "main");
        await_slices(&keeper, 1);
        add_read(writer, 14);
        add_read(writer, 99);
        assert_ok(writer__close(writer, 0));

        const char *all = digest(&keeper, &metrics, &text);

        assert_int_equal(keeper.count, 2);
        assert_has(all, "platio_device_bytes_total{device=\"sda\",op=\"read\"} 1536\n");
        assert_has(all, "{process=\"daemon\",function=\"main\",op=\"read\"} 1024\n");
        assert_has(all, "platio_lost_events_total{kind=\"interval_definitions\"} 1\n");
        metrics__free(&metrics);
        buffer__free(&text);
    }
}

static void churn_ends_slices_early_and_keeps_the_labels_few(void **state UNUSED)
{
    const u64 strangers = 20000;
    struct metrics metrics = metrics__make();
    struct buffer text = {0};
    struct keeper keeper;
    struct writer *writer = begin_sliced(&keeper, HOUR_NS, 0, 0);
    char name[32];
    u64 count;

    assert_ok(writer__begin(writer, clock__now(), 0));
    for (u64 i = 0; i < strangers; i++) {
        snprintf(name, sizeof(name), "n%llu", i);
        add_stranger(writer, 100 + 8 * i, name);
        if (i % 3 == 0)
            ADD(writer, disk, .id = 104 + 8 * i, .name = name);
        if (i % 1000 == 999)
            assert_ok(writer__flush(writer));
    }
    await_slices(&keeper, 1);
    add_read(writer, 0);
    ADD(writer, unrecorded, .disk = DISK, .lost = 2, .lost_bytes = 1024);
    assert_ok(writer__close(writer, 0));

    const char *all = digest(&keeper, &metrics, &text);

    assert_has(all, "platio_device_requests_total{device=\"sda\",op=\"read\"} 20003\n");
    assert_int_equal(sum_lines(all, "\nplatio_device_bytes_total", &count), 20003 * 512);
    assert_in_range(count, 2 * 256, 2 * 257);
    assert_in_range(sum_lines(all, "\nplatio_function_bytes_total", &count), 19960 * 512,
                    20003 * 512);
    assert_int_equal(count, 2 * 21);
    sum_lines(all, "\nplatio_container_bytes_total", &count);
    assert_int_equal(count, 2 * 257);
    assert_in_range(metrics.containers.all.count, 257, 1300);
    metrics__free(&metrics);
    buffer__free(&text);
}

static void no_label_names_a_file(void **state UNUSED)
{
    static const char *const names[] = {"", "JS:*load /home/secret/a.js:1", "py::f:../secret.py",
                                        "net/http.Get", "operator/"};
    struct metrics metrics = metrics__make();
    struct buffer text = {0};
    struct keeper keeper;
    struct writer *writer = begin_sliced(&keeper, HOUR_NS, 0, 0);

    assert_ok(writer__begin(writer, clock__now(), 0));
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        add_stranger(writer, 100 + 8 * i, names[i]);
        ADD(writer, task, .id = 100 + 8 * i, .process = "p");
    }
    assert_ok(writer__close(writer, 0));

    const char *all = digest(&keeper, &metrics, &text);

    assert_null(strstr(all, "secret"));
    assert_has(all, "{process=\"p\",function=\"[unknown]\"}");
    assert_has(all, "function=\"JS:*load\"");
    assert_has(all, "function=\"py::f\"");
    assert_has(all, "function=\"net/http.Get\"");
    assert_has(all, "function=\"operator/\"");
    metrics__free(&metrics);
    buffer__free(&text);
}

static void a_profile_counts_stacked_disks_once(void **state UNUSED)
{
    struct writer *writer = begin_result("result", 0);
    struct export_job job = {.query.filter = FILTER_ALL, .metric = "bytes"};
    const struct interval *const intervals[] = {NULL, &(struct interval){0}};

    ADD(writer, disk, .id = DISK, .name = "sda");
    ADD(writer, disk, .id = 6, .name = "dm-0", .flags = DISK_STACKED, .lower = "sda");
    add_stranger(writer, 100, "reader");
    ADD(writer, request, .time_ns = 1, .disk = 6, .bytes = 512, .device_ns = 2000, .origin = 103);
    assert_ok(writer__close(writer, 0));
    assert_ok(session__open((const char *[]){"result"}, 1, &job.query.session));
    for (size_t i = 0; i < ARRAY_SIZE(intervals); i++) {
        struct weighted_stacks stacks;
        u64 bytes = 0;

        job.interval = intervals[i];
        assert_ok(weighted_stacks__load(&stacks, &job));
        for (size_t row = 0; row < stacks.table.row_count; row++)
            bytes += weighted_stacks__value(&stacks, row, stacks.chosen);
        assert_int_equal(bytes, 512);
        weighted_stacks__free(&stacks);
    }
    session__close(job.query.session);
}

/* As a service does for each interval: every time, code without symbols at new addresses. */
static void profile_unnamed_code(u64 round)
{
    const u64 frames = 2000;
    struct keeper keeper;
    struct writer *writer = begin_sliced(&keeper, HOUR_NS, 0, 0);
    struct export_job job = {
        .query.filter = FILTER_ALL, .metric = "bytes", .stream = fopen("/dev/null", "w")};
    char name[32];

    assert_ok(writer__begin(writer, clock__now(), 0));
    ADD(writer, task, .id = 10, .process = "stripped");
    for (u64 id = 100; id < 100 + 4 * frames; id += 4) {
        ADD(writer, frame, .id = id, .module = "/bin/stripped", .address = round << 20 | id);
        ADD(writer, stack, .id = id + 1, .frames = {&id, 1});
        ADD(writer, origin, .id = id + 2, .task = 10, .stack = id + 1);
        add_read(writer, id + 2);
    }
    assert_ok(writer__close(writer, 0));
    assert_ok(session__open_file("slice", keeper.slices[0].fd, &job.query.session));
    assert_ok(pprof_exporter.run(&job));
    snprintf(name, sizeof(name), "stripped+0x%llx", round << 20 | 100);
    assert_string_equal(frame__name(session__frame(job.query.session, 100)), name);
    session__close(job.query.session);
    fclose(job.stream);
}

static void names_of_unnamed_code_go_with_their_interval(void **state UNUSED)
{
    profile_unnamed_code(1);
    struct mallinfo2 before = mallinfo2();

    if (!before.uordblks)
        skip(); /* a sanitizer has taken the place of malloc */
    for (u64 round = 2; round <= 6; round++)
        profile_unnamed_code(round);
    /* Those 10,000 names take over 600 KB. */
    assert_in_range(mallinfo2().uordblks, 0, before.uordblks + 100000);
}

static void keys_that_come_and_go_never_count_down_or_twice(void **state UNUSED)
{
    struct series_set set = SERIES_SET("0", 5, 1, 0);
    u64 last[100] = {0}, given = 0, seen = 0;
    char name[16];

    for (u64 round = 0; round < 300; round++) {
        for (int i = 0; i < 10; i++) {
            u64 gain = random_magnitude(20);

            snprintf(name, sizeof(name), "%llu", 1 + (round + random_below(20)) % 99);
            struct series *series = series_set__get(&set, name);

            series->weight += (double)gain;
            *series->gain += gain;
            given += gain;
        }
        series_set__settle(&set, 600 * NS_PER_S);
        vec_each(series, &set.all) {
            u64 *before = &last[strtoul(series->labels, NULL, 10)];

            assert_true(series->shown ? *series->total >= *before : *series->total == *before);
            assert_true(!series->shown || series - set.all.items <= 5);
            seen += *series->total - *before;
            *before = *series->total;
        }
        assert_int_equal(seen, given);
    }
    assert_true(last[0] > 0 && last[0] < given / 2);
    series_set__free(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_slice_waits_for_late_names_and_the_next_has_old_ones),
        SCRATCH_TEST(churn_ends_slices_early_and_keeps_the_labels_few),
        SCRATCH_TEST(no_label_names_a_file),
        SCRATCH_TEST(a_profile_counts_stacked_disks_once),
        SCRATCH_TEST(names_of_unnamed_code_go_with_their_interval),
        SCRATCH_TEST(keys_that_come_and_go_never_count_down_or_twice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
