/* Faults that need hardware or a sysctl, on results that are written here. Each has a twin. */
#include "results.h"

#include "query/table.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/cpu.h"
#include "result/records/definitions.h"
#include "result/records/dpdk.h"
#include "result/records/pcie.h"

#define RUN_NS (10 * NS_PER_S)

static struct writer *begin_run(const char *path)
{
    struct writer *writer = begin_result(path, 0);

    ADD(writer, task, 1, 40, 41, TASK_TARGET, "server", "worker", "/");
    return writer;
}

/* Returns the saving of the only finding, which must be as expected; a NULL rule expects none. */
static double end_run(struct writer *writer, const char *path, const char *rule,
                      const char *severity, const char *evidence)
{
    struct query query = {.filter = FILTER_ALL};
    struct table table;

    ADD(writer, mark, RUN_NS, MARK_END, "");
    assert_ok(writer__close(writer, 0));
    assert_ok(session__open(&path, 1, &query.session));
    assert_ok(table__query(&table, "advice", &query));
    assert_int_equal(table.row_count, rule != NULL);
    if (rule) {
        const char *told = table__cell(&table, 0, "evidence").text;

        assert_string_equal(table__cell(&table, 0, "rule").text, rule);
        assert_string_equal(table__cell(&table, 0, "severity").text, severity);
        if (!strstr(told, evidence))
            assert_string_equal(told, evidence);
    }
    double saving_s = cell__value(table__cell(&table, 0, "saving_ns")) / NS_PER_S;

    table__free(&table);
    session__close(query.session);
    return saving_s;
}

/* 1,000 reads, one at a time, of a disk on node 0. They take 2 ms from there, and 5 from node 1. */
static struct writer *read_from_nodes(const char *path, u64 remote_count)
{
    struct writer *writer = begin_run(path);

    record__number_fact(writer, "block_tracing", 1);
    ADD(writer, cpu, 0, 0);
    ADD(writer, cpu, 1, 1);
    ADD(writer, disk, 1, "nvme0n1", .node = 0);
    ADD(writer, origin, 1, 1, .cause = CAUSE_DIRECT, .basis = BASIS_EXACT);
    for (u64 i = 0; i < 1000; i++) {
        bool remote = i < remote_count;

        ADD(writer, request, i * 10 * NS_PER_MS, 1, i * 1000, 65536, .op = OP_READ,
            .device_ns = (remote ? 5 : 2) * NS_PER_MS, .cpu = remote, .origin = 1);
    }
    return writer;
}

static void test_a_remote_node_and_a_local_one(void **state UNUSED)
{
    assert_float_equal(
        end_run(read_from_nodes("most", 800), "most", "remote-numa", "medium",
                "server submitted 80% of its requests to nvme0n1, which is on node 0"),
        800 * 0.003, 0.001);
    /* With nothing to compare with, the bound is all of their time. */
    assert_float_equal(end_run(read_from_nodes("all", 1000), "all", "remote-numa", "low", "100%"),
                       1000 * 0.005, 0.001);
    end_run(read_from_nodes("none", 0), "none", NULL, NULL, NULL);
}

/* A device that can do 8 GT/s x4. One lane of that carries 8 Gbit/s * 128 / 130, or 984.6 MB/s. */
static struct writer *use_link(const char *path, u32 lanes, u64 bytes_per_s)
{
    struct writer *writer = begin_run(path);

    ADD(writer, meter, 1, METER_ROOT_PORT, MAPPING_SYSFS, "0000:00:01.0", "uncore_iio_0");
    ADD(writer, pci_device, "0000:01:00.0", "NVMe controller", "0000:00:01.0", .speed = 8000,
        .width = lanes, .best_speed = 8000, .best_width = 4,
        .link_state = lanes == 4 ? LINK_FULL : LINK_TRAINED_LOW, .meter = 1);
    for (s64 time_ns = 0; time_ns < RUN_NS; time_ns += NS_PER_S)
        ADD(writer, traffic, time_ns, NS_PER_S, 1, METRIC_INBOUND_WRITE, FULL_COVERAGE,
            bytes_per_s);
    return writer;
}

static void test_a_narrow_link_and_a_full_one(void **state UNUSED)
{
    assert_float_equal(end_run(use_link("narrow", 1, 787692308), "narrow", "slow-pcie-link", "high",
                               "used 80% of the link of 0000:01:00.0 (NVMe controller), which "
                               "trained at 8 GT/s x1 instead of 8 GT/s x4"),
                       8 - 8.0 / 4, 0.001);
    end_run(use_link("full", 4, 4 * 787692308ULL), "full", NULL, NULL, NULL);
    end_run(use_link("quiet", 1, 100000000), "quiet", NULL, NULL, NULL);
}

/* A million polls, of which those that are not empty return 32 packets. */
static struct writer *poll_port(const char *path, u64 spin_pct, u64 missed)
{
    struct writer *writer = begin_run(path);
    const u64 batches[] = {0, 32}, counts[] = {10000 * spin_pct, 10000 * (100 - spin_pct)};

    ADD(writer, dpdk_poller, 1, 1, 0, 0, "net_ring0");
    ADD(writer, dpdk_polls, 0, RUN_NS, 1, 32 * counts[1], {batches, 2}, {counts, 2});
    ADD(writer, dpdk_spin, 0, RUN_NS, 1, RUN_NS / 100 * spin_pct);
    ADD(writer, dpdk_port, 0, RUN_NS, 40, 0, 32 * counts[1], missed);
    return writer;
}

static void test_an_idle_core_and_a_used_one(void **state UNUSED)
{
    assert_float_equal(end_run(poll_port("idle", 99, 0), "idle", "idle-dpdk-core", "medium",
                               "server spun in thread worker (tid 41) for 99.0%"),
                       9.9, 0.001);
    end_run(poll_port("used", 50, 0), "used", NULL, NULL, NULL);
    /* A core that drops bursts has no time to give away. */
    end_run(poll_port("bursts", 99, 500), "bursts", NULL, NULL, NULL);
}

static void test_a_saturated_core_and_one_with_room(void **state UNUSED)
{
    assert_float_equal(end_run(poll_port("full", 2, 7000), "full", "saturated-dpdk-core", "high",
                               "in batches of 32.0, while its port dropped 7,000"),
                       9.8 / 2, 0.001);
    end_run(poll_port("room", 30, 0), "room", NULL, NULL, NULL);
}

/* The kernel pauses a writer for 2 s, while the disk needs `busy_s` for the data. */
static struct writer *pause_writer(const char *path, u64 busy_s)
{
    struct writer *writer = begin_run(path);

    record__number_fact(writer, "block_tracing", 1);
    ADD(writer, disk, 1, "sda", .node = -1);
    ADD(writer, file, 1, "/data/log", .inode = 12);
    ADD(writer, origin, 1, 1, .file = 1, .cause = CAUSE_WRITEBACK, .basis = BASIS_EXACT);
    ADD(writer, stall, NS_PER_S, 2 * NS_PER_S, 1);
    for (u64 i = 0; i < busy_s; i++)
        ADD(writer, request, i * NS_PER_S, 1, i << 11, 1 << 20, .op = OP_WRITE,
            .device_ns = NS_PER_S, .origin = 1);
    return writer;
}

static void test_a_paused_writer_with_an_idle_disk_and_a_busy_one(void **state UNUSED)
{
    assert_float_equal(end_run(pause_writer("idle", 3), "idle", "write-bursts", "medium",
                               "paused for 2 s with too much of /data/log unwritten"),
                       2, 0.001);
    end_run(pause_writer("busy", 9), "busy", NULL, NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_remote_node_and_a_local_one),
        SCRATCH_TEST(test_a_narrow_link_and_a_full_one),
        SCRATCH_TEST(test_an_idle_core_and_a_used_one),
        SCRATCH_TEST(test_a_saturated_core_and_one_with_room),
        SCRATCH_TEST(test_a_paused_writer_with_an_idle_disk_and_a_busy_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
