"""The hooks that come and go as disks need them, and what is recorded while they are away."""

import signal
from pathlib import Path

import pytest
from collecting import OBEDIENT, await_recording, hooks_of, tell
from harness import Result, need_tool, run, wait_until
from harness.checks import assert_counts_match, assert_made_by, losses, spans
from harness.disks import MIB

KIB, MS = 1024, 1_000_000
ISSUE = "block_rq_issue"
ALWAYS = {"PLATIO_SHORT_PATH": "always"}


def need_own_clock(device):
    target = run("cat", f"/sys/block/{device.name}/queue/wbt_lat_usec", status=None).stdout
    if target in ("", "0\n"):
        pytest.skip("needs writeback throttling, for the kernel's own time of issue")


def hook_is_away(collection):
    if list(Path("/sys/block").glob("dm-*/mq")) or not run(
            "grep", "-rqsE", r"^recursion_misses:\s+[1-9]", f"/proc/{collection.pid}/fdinfo",
            status=None).returncode:
        pytest.skip("dm-multipath, or a completion that interrupted another, keeps the hooks")
    return ISSUE not in hooks_of(collection.pid)


@pytest.mark.alone
def test_the_hook_on_issues_goes_and_comes_back_with_nothing_lost(platio, disk, spawn):
    fast = disk(None)
    need_own_clock(fast)
    need_tool("fio")
    collection = platio.start("--device", fast.name, "--", *OBEDIENT)
    await_recording(platio, collection)
    assert ISSUE in hooks_of(collection.pid)
    before = fast.stat()
    reader = spawn("fio", "--name=reads", "--thread", "--rw=randread", "--bs=4k", "--direct=1",
                   "--time_based", "--runtime=600", "--rate_iops=12000", f"--filename={fast.path}")
    for _ in range(2):
        wait_until(lambda: hook_is_away(collection), "the short path")
        tell(collection, f"sync {fast.path}")
    reader.signal(signal.SIGINT)
    reader.wait(None)
    wait_until(lambda: ISSUE in hooks_of(collection.pid), "the hook to be back")
    result = collection.finish()
    assert_counts_match(result, fast.name, fast.stat() - before)
    assert not losses(result) and result.quality()["short_path_requests"] > 0


@pytest.mark.parametrize("choice", ["always", "never"])
def test_every_kind_of_request_is_recorded_on_either_path(platio, disk, workload, choice):
    device = disk(None)
    need_own_clock(device)
    device.tune(max_sectors_kb=64)
    before = device.stat()
    result = platio.collect(
        "--device", device.name, "--max-cost", "100", "--", workload("blockio"), device.path,
        "read=1m,256k", "discard=8m,1m", "batch=10,11,12,13", "sync", "fua=4m,4k",
        "read=16m,4k,3000", analysis="monitor", env={"PLATIO_SHORT_PATH": choice})
    quality, rows = result.quality(), result.report("requests")
    hidden = quality.get("lost_completions", 0)
    if any(row["latency_ns"] is None and row["op"] != "read" for row in rows):
        pytest.skip("the kernel hid the completion of a request that needs the hook")
    assert_counts_match(result, device.name, device.stat() - before)
    assert quality.get("short_path_requests", 0) == (len(rows) - hidden) * (choice == "always")
    reads = [row for row in rows if row["op"] == "read"]
    assert spans(reads)[:4] == [(MIB + i * 64 * KIB, 64 * KIB) for i in range(4)]
    assert all(row["offset"] == row["sector"] * 512 for row in reads)
    assert_made_by(reads, "blockio", "do_read")
    assert_made_by([row for row in rows if row["sector"] == 80], "blockio", "do_submit")
    first, *later = [row for row in rows if row["op"] == "flush"]
    assert_made_by([first], "blockio", "do_sync", "sync")
    assert_made_by(later, "blockio", "do_fua", "sync")
    assert sum(row["queue_ns"] is None or not row["device_ns"] for row in rows) == hidden
    assert not losses(result)


def test_another_choice_is_refused(platio):
    assert "always or never" in platio.run("collect", "monitor", "--", "true", status=125,
                                           env={"PLATIO_SHORT_PATH": "no"}).stderr


@pytest.mark.durations
def test_slow_and_stuck_requests_have_their_times_on_the_short_path(platio, slow_disk, workload):
    """The flush is the one that stands in for FUA, which has no bio of its own."""
    def await_stuck(device):
        live = Result(collection.path)
        return wait_until(lambda: live.report("stuck", "--device", device.name), "a stall")

    slow, flushing, blockio = slow_disk(None), slow_disk(None), workload("blockio")
    need_own_clock(slow)
    slow.delay(range(MIB), ms=30)
    slow.hold(range(MIB, 2 * MIB))
    flushing.delay_flush(ms=2000)
    collection = platio.start("--device", slow.name, "--device", flushing.name, "--", *OBEDIENT,
                              analysis="monitor", env=ALWAYS)
    await_recording(platio, collection)
    try:
        tell(collection, f"({blockio} {slow.path} read=0,4k,3 read=1m,4k &)")
        tell(collection, f"({blockio} {flushing.path} fua=0,4k &)")
        [read], [flush, *_] = await_stuck(slow), await_stuck(flushing)
        flushing.heal()
        result = collection.finish()
    finally:
        slow.heal()
    assert (read["sector"], read["process"]) == (2048, "blockio")
    assert (flush["op"], flush["process"]) == ("flush", "blockio")
    rows = result.report("requests", "--device", slow.name)
    assert [row["status"] for row in rows] == ["ok"] * 3 + ["unfinished"]
    assert all(row["device_ns"] >= 30 * MS for row in rows[:3])
    assert rows[3]["latency_ns"] >= read["age_ns"]
    assert_made_by(rows, "blockio", "do_read")


def test_a_bio_stands_for_a_request_that_no_hook_saw(platio, disk, workload):
    """It is found when it is used again, or by asking the kernel."""
    device = disk(None)
    device.tune(max_sectors_kb=64)
    before = device.stat()
    result = platio.collect(
        "--device", device.name, "--", workload("blockio"), device.path, "read=0,4k,300",
        "read=2m,256k,3", "write=4m,4k", "sync", analysis="monitor",
        env={"LD_PRELOAD": str(workload("hide_tracepoint", "-shared", "-fPIC")),
             "HIDDEN_TRACEPOINT": "block_rq_complete"} | ALWAYS)
    assert_counts_match(result, device.name, device.stat() - before)
    rows = result.report("requests")
    assert {(row["status"], row["latency_ns"]) for row in rows} == {("ok", None)}
    assert result.quality()["lost_completions"] == len(rows) == 314
    reads = spans([row for row in rows if row["op"] == "read"])
    assert reads[300:] == [(2 * MIB + i * 64 * KIB, 64 * KIB) for i in range(12)]


def test_syncs_that_no_hook_saw_are_over_though_their_stacks_are_reused(platio, disk, workload):
    device = disk(None)
    before = device.stat()
    result = platio.collect(
        "--device", device.name, "--", "sh", "-c", 'for _ in $(seq 400); do "$@"; done', "sh",
        workload("blockio"), device.path, "sync", analysis="monitor",
        env={"LD_PRELOAD": str(workload("hide_tracepoint", "-shared", "-fPIC")),
             "HIDDEN_TRACEPOINT": "block_rq_complete"} | ALWAYS)
    assert [row["status"] for row in result.report("requests")] == ["ok"] * 400
    assert_counts_match(result, device.name, device.stat() - before)


@pytest.mark.alone
def test_the_hooks_for_limits_come_and_go_with_one(platio, disk, limited):
    def limit_is_hooked():
        return "iomap_dio_rw_begin" in hooks_of(collection.pid)

    device = disk(None)
    collection = platio.start("--device", device.name, "--", *OBEDIENT, analysis="monitor")
    await_recording(platio, collection)
    if limit_is_hooked() or "iomap_dio_rw_begin" not in platio.run("check", status=None).stdout:
        pytest.skip("this machine has a limit already, or lacks the tracepoint")
    limited(device)
    wait_until(limit_is_hooked, "the hooks to be attached")
    device.close()
    wait_until(lambda: not limit_is_hooked(), "the hooks to be detached")
    collection.finish()
