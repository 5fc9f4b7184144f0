"""The block collector on scratch disks, against the kernel's counters, fio and known answers."""

import json
import math
import os
import signal
import time
from pathlib import Path

import pytest
from harness import FILE_SYSTEMS, Result, Stat, line_of, need_tool, run, total, wait_until
from harness.checks import assert_counts_match, assert_made_by, losses, spans
from harness.disks import MIB, device_node

KIB, MS = 1024, 1_000_000
FIO_READS = ["fio", "--name=reads", "--rw=randread", "--bs=4k", "--direct=1", "--norandommap",
             "--output-format=json"]


def record(platio, device, *command, options=(), **keywords):
    """Returns the result, and how far the kernel's counters moved meanwhile."""
    before = device.stat()
    result = platio.collect("--device", device.name, *options, "--", *command, **keywords)
    return result, device.stat() - before


def fio_reads(path, engine, *options):
    need_tool("fio")
    depth = 1 if engine == "psync" else 32
    return [*FIO_READS, f"--filename={path}", f"--ioengine={engine}", f"--iodepth={depth}",
            *options]


def fio_counts(result):
    [job] = json.loads(result.stdout)["jobs"]
    return job["read"]["total_ios"], job["read"]["io_bytes"]


def frame_of(row, function):
    return next(frame for frame in row["stack"] if frame["function"] == function)


def timed(result):
    """The requests, but for the few whose end the kernel hid."""
    rows = result.report("requests")
    kept = [row for row in rows if row["latency_ns"] is not None]
    assert len(rows) - len(kept) <= result.quality().get("lost_completions", 0)
    return kept


def complete_share(rows):
    return sum(row["stack_complete"] is True for row in rows) / len(rows)


@pytest.fixture
def blockio(workload):
    return workload("blockio")


@pytest.mark.parametrize("engine", ["psync", "libaio", "io_uring"])
def test_reads_equal_the_kernels_and_fios_counts(platio, disk, engine):
    device = disk()
    device.tune(nomerges=2)  # fio counts what it submits
    data = device.create("data", 16 * MIB)
    result, kernel = record(platio, device, *fio_reads(data, engine, "--number_ios=3000"))
    assert (kernel.reads, kernel.read_bytes) == fio_counts(result) == (3000, 3000 * 4096)
    assert_counts_match(result, device.name, kernel)
    rows = result.report("requests", "--op", "read")
    assert {(row["process"], row["file"], row["cause"]) for row in rows} == {
        ("fio", str(data), "direct")}
    assert complete_share(rows) >= 0.99


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_writes_and_flushes_of_sqlite_reconcile(platio, disk, fs):
    need_tool("sqlite3")
    device = disk(fs)
    script = "CREATE TABLE t(x);" + "INSERT INTO t VALUES(randomblob(200));" * 100
    # A frozen file system is silent, so that the counters cover just what was recorded.
    with device.pinned() as own:
        run("fsfreeze", "-f", own)
        try:
            result, kernel = record(platio, device, "sh", "-ec",
                                    'fsfreeze -u "$0"; sqlite3 "$1" "$2"; fsfreeze -f "$0"',
                                    own, device / "db", script)
        finally:
            run("fsfreeze", "-u", own, status=None)
    assert kernel.flushes >= 100
    assert_counts_match(result, device.name, kernel)


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_every_read_names_its_function_line_and_file(platio, disk, workload, fs):
    device = disk(fs)
    files = {"common": device.create("common", 4 * MIB), "rare": device.create("rare", MIB)}
    result, kernel = record(platio, device, workload("two_readers"), *files.values())
    reads = result.report("requests", "--op", "read")
    assert len(reads) == kernel.reads
    # btrfs reads its checksums again if the kernel has reclaimed them.
    assert sum(fs != "btrfs" or row["cause"] != "metadata" for row in reads) == 1005
    for name, count in (("common", 1000), ("rare", 5)):
        rows = [row for row in reads if row["file"] == str(files[name])]
        assert [row["offset"] for row in rows] == [i * 4096 for i in range(count)]
        assert_made_by(rows, "two_readers", f"read_{name}")
        assert {row["basis"] for row in rows} == {"exact"}
        for function, marker in ((f"read_{name}", f"the {name} read"), ("main", f"calls {name}")):
            frames = [frame_of(row, function) for row in rows]
            assert {(Path(frame["source"]).name, frame["line"]) for frame in frames} == {
                ("two_readers.c", line_of("two_readers", marker))}


@pytest.mark.durations
def test_the_delayed_reads_top_the_slow_report(platio, slow_disk, workload):
    device = slow_disk()
    common, rare = device.create("common", 4 * MIB), device.create("rare", MIB)
    device.delay(rare, ms=300)
    result, _ = record(platio, device, workload("two_readers"), common, rare)
    # Each stall of the machine makes one common read as slow.
    rows = [row for row in result.report("slow", "--limit", 8) if row["file"] == str(rare)]
    assert len(rows) == 5
    assert_made_by(rows, "two_readers", "read_rare")
    assert all(row["device_ns"] >= 300 * MS for row in rows)
    assert f"two_readers.c:{line_of('two_readers', 'the rare read')}" in result.text("slow")


@pytest.mark.durations
def test_percentiles_are_within_one_percent(platio, disk, blockio):
    device = disk(None)
    result, _ = record(platio, device, blockio, device.path, "read=0,4k,2000")
    times = sorted(row["latency_ns"] for row in timed(result))
    shown = result.row("devices")
    assert shown["latency_max_ns"] == times[-1]
    for percent in (50, 99):
        rank = math.ceil(len(times) * percent / 100)
        assert times[rank - 1] * 0.99 <= shown[f"latency_p{percent}_ns"] <= times[rank] * 1.01


def test_an_injected_error_shows_with_its_status_and_stack(platio, slow_disk, workload):
    device = slow_disk()
    common, rare = device.create("common", 4 * MIB), device.create("rare", MIB)
    device.fail(rare, part=range(8192, 12288))
    result, _ = record(platio, device, workload("two_readers"), common, rare)
    [row] = [row for row in result.report("requests") if row["status"] != "ok"]
    assert (row["status"], row["file"], row["offset"], row["bytes"]) == ("EIO", str(rare), 8192,
                                                                         4096)
    assert_made_by([row], "two_readers", "read_rare")
    assert result.row("devices")["errors"] == 1


def test_a_failed_write_counts_once(platio, slow_disk, blockio):
    device = slow_disk(None)
    device.fail(range(4096, 8192))
    result, kernel = record(platio, device, blockio, device.path, "write=0,4k,3", status=1)
    assert [row["status"] for row in result.report("requests")] == ["ok", "EIO", "ok"]
    assert_counts_match(result, device.name, kernel)


@pytest.mark.alone
@pytest.mark.parametrize("pinned", [False, True], ids=["anywhere", "on_one_cpu"])
def test_nothing_is_lost_at_fios_highest_rate(platio, disk, spawn, workload, pinned):
    """On one CPU, completions interrupt the programs that trace submissions."""
    device, size = disk(), 3 * 512  # no other disk's requests have this size
    data = device.create("data", 64 * MIB)
    pinning = [f"--cpus_allowed={min(os.sched_getaffinity(0))}"] if pinned else []
    if pinned:
        device.tune(rq_affinity=2)
    counter = spawn(workload("count_completions"), size)
    counter.wait_for_output("attached")
    result, kernel = record(platio, device, *fio_reads(
        data, "io_uring", f"--bs={size}", "--blockalign=4k", "--time_based", "--runtime=2",
        *pinning))
    seen = int(counter.wait().stdout.split()[-1])
    shown = result.row("devices")
    assert (shown["reads"], shown["read_bytes"], shown["lost"]) == (kernel.reads,
                                                                    kernel.read_bytes, 0)
    assert kernel.read_bytes == fio_counts(result)[1]
    assert not losses(result)
    # Some kernels hide completions from every BPF program, by the batch. platio times all others.
    assert 0.9 * kernel.reads < seen <= kernel.reads
    assert result.quality()["untimed_requests"] <= kernel.reads - seen


def overflow(platio, device, blockio, then="read _"):
    """Records 5,000 reads into a tiny buffer, with platio stopped so that it surely overflows."""
    script = f'echo ready; read _; "$@" read=0,4k,5000; echo dropped; {then}'
    collection = platio.start("--device", device.name, "--buffer-size", "32k", "--", "sh", "-c",
                              script, "sh", blockio, device.path)
    collection.wait_for_output("ready")
    collection.signal(signal.SIGSTOP)
    collection.send()
    collection.wait_for_output("dropped")
    collection.signal(signal.SIGCONT)
    return collection


def test_with_a_tiny_buffer_kept_plus_lost_equals_the_kernels_count(platio, disk, blockio):
    device = disk(None)
    before = device.stat()
    collection = overflow(platio, device, blockio)
    collection.send()
    result = collection.finish()
    kept, lost = len(result.report("requests")), result.row("devices")["lost"]
    assert kept > 0 and lost > 0
    assert kept + lost == (device.stat() - before).reads == 5000
    assert result.quality()["lost_events"] >= lost


@pytest.mark.durations
def test_lost_completions_leave_no_false_latency(platio, disk, blockio):
    device = disk(None)
    collection = overflow(platio, device, blockio,
                          then='while read _; do "$@" write=16m,4k; done')

    def write_again():
        """A process's start can fill so small a buffer by itself."""
        collection.send()
        time.sleep(0.1)
        return Result(collection.path).report("requests", "--function", "do_write")

    wait_until(write_again, "a write to be kept")
    result = collection.finish()
    rows = result.report("requests")
    assert {row["status"] for row in rows} == {"ok"}
    assert {row["op"] for row in result.report("requests", "--function", "do_write")} == {"write"}
    assert not result.report("requests", "--op", "write", "--function", "do_read")
    # The workload has one request at a time, so any overlap is a wrong pairing.
    assert all(a["time_ns"] + a["latency_ns"] <= b["time_ns"] for a, b in zip(rows, rows[1:]))


def test_requests_count_though_no_completion_is_seen(platio, disk, blockio, workload):
    """Each is found when its bio or its request is used again, or by asking the kernel."""
    device = disk(None)
    device.tune(max_sectors_kb=64)
    hidden = {"LD_PRELOAD": str(workload("hide_tracepoint", "-shared", "-fPIC")),
              "HIDDEN_TRACEPOINT": "block_rq_complete"}
    result, kernel = record(platio, device, blockio, device.path, "read=0,4k,300",
                            "batch=10,11,12,13", "submit=20,22,24", "read=1m,256k,3", "sync",
                            "read=0,4k", env=hidden)
    assert_counts_match(result, device.name, kernel)
    rows = result.report("requests")
    assert {(row["status"], row["latency_ns"]) for row in rows} == {("ok", None)}
    assert result.quality()["lost_completions"] == len(rows) > 300
    assert_made_by([row for row in rows if row["op"] == "read"], "blockio", "do_read")


def test_a_write_reports_its_size_and_sector(platio, disk, blockio):
    device = disk(None)
    result, _ = record(platio, device, blockio, device.path, "write=12k,4k")
    row = result.row("requests")
    assert (row["op"], row["sector"], row["bytes"], row["status"]) == ("write", 24, 4096, "ok")
    assert row["latency_ns"] == row["queue_ns"] + row["device_ns"] > 0


def test_sectors_are_512_bytes_on_a_disk_of_large_blocks(platio, disk, blockio):
    device = disk(None, block_size=4096)
    result, _ = record(platio, device, blockio, device.path, "read=1m,8k")
    assert spans(result.report("requests")) == [(MIB, 8 * KIB)]


def test_a_split_write_is_sixteen_requests_of_one_origin(platio, disk, blockio):
    device = disk(None)
    device.tune(max_sectors_kb=64)
    result, kernel = record(platio, device, blockio, device.path, "write=0,1m")
    rows = result.report("requests")
    assert spans(rows) == [(i * 64 * KIB, 64 * KIB) for i in range(16)]
    assert all(row["offset"] == row["sector"] * 512 for row in rows)
    assert all(row["latency_ns"] > 0 for row in timed(result))
    assert_made_by(rows, "blockio", "do_write")
    assert (result.row("code")["requests"], result.row("code")["bytes"]) == (16, MIB)
    assert_counts_match(result, device.name, kernel)


@pytest.mark.parametrize("blocks", ["10,11,12,13", "13,12,11,10"], ids=["back", "front"])
def test_merged_writes_are_one_request(platio, disk, blockio, blocks):
    device = disk(None)
    result, kernel = record(platio, device, blockio, device.path, f"batch={blocks}")
    assert_counts_match(result, device.name, kernel)
    rows = result.report("requests")
    assert_made_by(rows, "blockio", "do_submit")
    assert all(row["offset"] == row["sector"] * 512 for row in rows)
    if kernel.write_merges != 3:
        pytest.skip("the kernel did not merge the writes, as the workload was preempted")
    assert spans(rows) == [(10 * 4096, 4 * 4096)]


def test_two_reads_of_one_sector_at_once_are_both_listed(platio, slow_disk, spawn):
    device = slow_disk(None)
    device.hold(range(4096))
    with platio.recording("-a", "--device", device.name) as result:
        readers = [spawn("dd", f"if={device.path}", "iflag=direct", "bs=4k", "count=1")
                   for _ in range(2)]
        wait_until(lambda: device.stat().in_flight == 2, "both reads")
        device.heal()
        for reader in readers:
            reader.wait()
    assert sorted((row["pid"], row["sector"], row["status"]) for row in result.report("requests")
                  ) == sorted((reader.pid, 0, "ok") for reader in readers)
    assert result.row("devices")["queue_depth_max"] == 2


def test_a_partition_counts_on_its_disk_from_the_disks_start(platio, disk, blockio):
    device = disk(None)
    run("addpart", device.path, 1, 2048, 65536)
    partition = device_node(f"{device.name}p1")
    device.settle()
    before = device.stat()
    result = platio.collect("--device", partition, "--", blockio, partition, "read=8k,4k,10")
    assert_counts_match(result, device.name, device.stat() - before)
    rows = result.report("requests")
    assert spans(rows) == [(MIB + 8 * KIB + i * 4096, 4096) for i in range(10)]
    assert_made_by(rows, "blockio", "do_read")


def test_discards_and_zeroes_count_as_the_kernel_counts_them(platio, disk, blockio):
    device = disk(None)
    result, kernel = record(platio, device, blockio, device.path, "discard=0,1m,3,2m",
                            "zero=16m,1m")
    assert_counts_match(result, device.name, kernel)
    discards = result.report("requests", "--op", "discard")
    assert spans(discards) == [(i * 2 * MIB, MIB) for i in range(3)]
    assert_made_by(discards, "blockio", "do_discard")
    assert_made_by(result.report("requests", "--op", "write"), "blockio", "do_zero")


def test_flushes_of_two_processes_pair_up(platio, slow_disk, blockio):
    device = slow_disk(None)
    device.delay_flush(ms=2)
    result, kernel = record(platio, device, "sh", "-c", '"$@" & "$@"; wait', "sh", blockio,
                            device.path, *["write=0,4k", "sync"] * 50)
    assert_counts_match(result, device.name, kernel)
    flushes = result.report("requests", "--op", "flush")
    assert len(flushes) >= 50
    assert {(row["sector"], row["bytes"], row["status"]) for row in flushes} == {(None, 0, "ok")}
    assert_made_by(flushes, "blockio", "do_sync", "sync")


@pytest.mark.durations
def test_a_slow_flush_is_charged_to_its_fsync(platio, slow_disk, blockio):
    device = slow_disk()
    data = device.create("data", MIB)
    device.delay_flush(ms=200)
    result, _ = record(platio, device, blockio, data, "buffered=0,4k", "sync")
    flushes = result.report("requests", "--op", "flush")
    assert_made_by(flushes, "blockio", "do_sync", "sync")
    assert all(row["device_ns"] >= 200 * MS for row in flushes)
    assert result.report("slow")[0]["latency_ns"] >= 200 * MS


def test_a_fua_write_is_listed_once(platio, disk, blockio):
    device = disk(None)
    result, kernel = record(platio, device, blockio, device.path, "fua=0,4k,10")
    assert_counts_match(result, device.name, kernel)
    assert spans(result.report("requests", "--op", "write")) == [(i * 4096, 4096)
                                                                 for i in range(10)]


@pytest.mark.durations
def test_time_behind_a_full_device_is_queue_time(platio, slow_disk, blockio):
    device = slow_disk(None)
    # The device takes 128 requests; the scheduler holds the rest.
    device.tune(scheduler="mq-deadline", nr_requests=256)
    device.hold(None)
    batches = ["submit=" + ",".join(str(first + 2 * i) for i in range(100)) for first in (0, 1000)]
    before = device.stat()
    collection = platio.start("--device", device.name, "--", "sh", "-c",
                              '"$0" $1 $2 & "$0" $1 $3; wait', blockio, device.path, *batches)
    wait_until(lambda: device.stat().in_flight == 200, "every request to be queued")
    time.sleep(0.1)
    device.heal()
    result = collection.finish()
    assert_counts_match(result, device.name, device.stat() - before)
    rows = result.report("requests")
    assert_made_by(rows, "blockio", "do_submit")
    for first in (0, 1000):
        assert len({row["pid"] for row in rows if first <= row["sector"] // 8 < first + 1000}) == 1
    assert result.row("devices")["queue_depth_max"] > 128
    assert max(row["queue_ns"] for row in timed(result)) >= 100 * MS


@pytest.mark.durations
def test_times_do_not_depend_on_the_queues_statistics(platio, slow_disk, blockio):
    device = slow_disk(None)
    device.tune(iostats=0)
    device.delay(None, ms=20)
    result, _ = record(platio, device, blockio, device.path, "read=0,4k,5")
    rows = result.report("requests")
    assert len(rows) == 5
    assert all(row["device_ns"] >= 20 * MS and row["time_ns"] > 0 for row in rows)
    assert result.row("devices")["queue_depth_max"] == 1


@pytest.mark.parametrize("hurried", [False, True], ids=["in_time", "by_repeated_signals"])
def test_a_stuck_request_is_listed_as_unfinished(platio, slow_disk, blockio, hurried):
    device = slow_disk(None)
    device.hold(range(MIB, 2 * MIB))
    collection = platio.start("--device", device.name, "--", "sh", "-c", '"$@" & read _; true',
                              "sh", blockio, device.path, "write=0,4k", "write=1m,4k")
    try:
        wait_until(lambda: (now := device.stat()).writes and now.in_flight, "the second write")
        if hurried:
            collection.signal(signal.SIGINT)
            time.sleep(0.4)
            collection.signal(signal.SIGINT)
            collection.wait_for_output("left running")
            device.heal()
        result = collection.finish(128 + signal.SIGINT if hurried else 0)
    finally:
        device.heal()
    rows = result.report("requests")
    assert [(row["sector"], row["status"]) for row in rows] == [(0, "ok"), (2048, "unfinished")]
    assert_made_by(rows, "blockio", "do_write")
    assert "1 request was still in flight" in result.text("summary")


@pytest.mark.durations
def test_a_request_that_outlives_the_target_is_waited_for(platio, slow_disk, blockio):
    device = slow_disk(None)
    device.hold(None)
    collection = platio.start("--device", device.name, "--", "sh", "-c",
                              '"$@" & read _; echo leaving', "sh", blockio, device.path,
                              "write=0,4k")
    wait_until(lambda: device.stat().in_flight, "the write")
    collection.send()
    collection.wait_for_output("leaving")
    device.heal()
    assert collection.finish().row("requests")["status"] == "ok"


def test_a_request_from_before_the_collection_has_no_invented_origin(platio, slow_disk, blockio,
                                                                     spawn):
    device = slow_disk(None)
    device.hold(None)
    writer = spawn(blockio, device.path, "write=0,4k")
    wait_until(lambda: device.stat().in_flight, "the write")
    with platio.recording("--device", device.name) as result:
        device.heal()
        writer.wait()
    row = result.row("requests")
    assert (row["bytes"], row["status"]) == (4096, "ok")
    assert row["pid"] in (None, writer.pid)


def test_other_disks_are_left_out(platio, disk, blockio):
    wanted, other = disk(None), disk(None)
    result, _ = record(platio, wanted, "sh", "-c", '"$0" $1 read=0,4k; "$0" $2 read=0,4k', blockio,
                       other.path, wanted.path)
    assert result.row("requests")["device"] == wanted.name


def test_a_page_cache_miss_names_its_file_and_offset(platio, disk):
    device = disk()
    data = device.create("data", MIB)
    result, kernel = record(platio, device, "dd", f"if={data}", "of=/dev/null", "bs=4k",
                            "skip=100", "count=1")
    rows = result.report("requests", "--op", "read")
    assert total(rows, file=str(data), process="dd") == kernel.read_bytes
    assert (rows[0]["offset"], rows[0]["cause"]) == (100 * 4096, "cache-miss")


@pytest.fixture
def zram(root, cleanup):
    control = Path("/sys/class/zram-control")
    try:
        number = (control / "hot_add").read_text().strip()
    except (FileNotFoundError, PermissionError) as error:
        pytest.skip(f"needs a new zram disk: {error}")
    cleanup.callback((control / "hot_remove").write_text, number)
    Path(f"/sys/block/zram{number}/disksize").write_text("16M")
    return f"zram{number}"


def test_a_bio_based_disk_appears_with_latency(platio, blockio, zram):
    before = Stat.of(zram)
    result = platio.collect("--device", zram, "--", blockio, device_node(zram), "write=0,4k,20",
                            "read=0,4k,30")
    assert_counts_match(result, zram, Stat.of(zram) - before)
    assert result.row("devices")["latency_p50_ns"] > 0
    assert_made_by(result.report("requests", "--op", "read"), "blockio", "do_read")
    assert total(result.report("processes"), "write_bytes") == 20 * 4096
