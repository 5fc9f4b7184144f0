"""The hooks that come and go as disks need them, and what is recorded while they are away."""

import contextlib
import signal

import pytest
from collecting import OBEDIENT, await_recording, hooks_of, tell
from harness import Result, need_tool, run, wait_until
from harness.checks import assert_counts_match, assert_made_by, losses, spans
from harness.disks import MIB

KIB, MS = 1024, 1_000_000
ISSUE = "block_rq_issue"


@contextlib.contextmanager
def on_the_short_path(collection, spawn, fast):
    """Reads one disk quickly. Gives a function that waits until the hook on issues is away."""
    def await_path():
        wait_until(lambda: ISSUE not in hooks_of(collection.pid) or barred(), "the short path")

    def barred():
        if collection_has_skips(collection):
            pytest.skip("one completion interrupted another, so the hooks stay")

    need_tool("fio")
    reader = spawn("fio", "--name=reads", "--thread", "--rw=randread", "--bs=4k", "--direct=1",
                   "--time_based", "--runtime=600", "--rate_iops=12000", f"--filename={fast.path}")
    await_path()
    yield await_path
    reader.signal(signal.SIGINT)
    reader.wait(None)


def collection_has_skips(collection):
    """Whether the kernel has skipped a run of any of its programs."""
    return run("grep", "-rqsE", r"^recursion_misses:\s+[1-9]", f"/proc/{collection.pid}/fdinfo",
               status=None).returncode == 0


@pytest.mark.alone
@pytest.mark.parametrize("analysis", ["disk-io", "monitor"])
def test_every_kind_of_request_is_recorded_on_the_short_path(platio, disk, spawn, workload,
                                                             analysis):
    """Each is the first to need the hooks, and so comes while they are away."""
    fast, device, blockio = disk(None), disk(None), workload("blockio")
    device.tune(max_sectors_kb=64)
    collection = platio.start("--device", fast.name, "--device", device.name, "--", *OBEDIENT,
                              analysis=analysis)
    await_recording(platio, collection)
    assert ISSUE in hooks_of(collection.pid)
    before = fast.stat(), device.stat()
    with on_the_short_path(collection, spawn, fast) as await_path:
        for actions in ("read=0,4k read=1m,256k discard=8m,1m batch=10,11,12,13", "sync",
                        "fua=4m,4k"):
            await_path()
            tell(collection, f"{blockio} {device.path} {actions}")
    wait_until(lambda: ISSUE in hooks_of(collection.pid), "the hook to be back")
    result = collection.finish()

    assert_counts_match(result, fast.name, fast.stat() - before[0])
    assert_counts_match(result, device.name, device.stat() - before[1])
    assert not losses(result) and result.quality()["short_path_requests"] > 0
    rows = result.report("requests", "--device", device.name)
    reads = [row for row in rows if row["op"] == "read"]
    assert spans(reads) == [(0, 4 * KIB), *((MIB + i * 64 * KIB, 64 * KIB) for i in range(4))]
    assert all(row["offset"] == row["sector"] * 512 for row in reads)
    assert_made_by(reads, "blockio", "do_read")
    assert_made_by([row for row in rows if row["sector"] == 80], "blockio", "do_submit")
    assert_made_by([row for row in rows if row["op"] == "flush"][:1], "blockio", "do_sync", "sync")
    untimed = [row for row in rows if row["queue_ns"] is None or not row["device_ns"]]
    assert len(untimed) <= result.quality().get("lost_completions", 0)


@pytest.mark.alone
@pytest.mark.durations
def test_slow_and_stuck_requests_have_their_times_on_the_short_path(platio, disk, slow_disk, spawn,
                                                                    workload):
    fast, slow, blockio = disk(None), slow_disk(None), workload("blockio")
    slow.delay(range(MIB), ms=30)
    slow.hold(range(MIB, 2 * MIB))
    collection = platio.start("--device", fast.name, "--device", slow.name, "--max-cost", "100",
                              "--", *OBEDIENT, analysis="monitor")
    await_recording(platio, collection)
    try:
        with on_the_short_path(collection, spawn, fast) as await_path:
            tell(collection, f"{blockio} {slow.path} read=0,4k,3")
            await_path()
            tell(collection, f"({blockio} {slow.path} read=1m,4k &)")
            live = Result(collection.path)
            [stuck] = wait_until(lambda: live.report("stuck", "--device", slow.name), "the stall")
        result = collection.finish()
    finally:
        slow.heal()
    assert (stuck["sector"], stuck["process"]) == (2048, "blockio")
    rows = result.report("requests", "--device", slow.name)
    assert [row["status"] for row in rows] == ["ok"] * 3 + ["unfinished"]
    assert all(row["device_ns"] >= 30 * MS > row["queue_ns"] for row in rows[:3])
    assert rows[3]["latency_ns"] >= stuck["age_ns"]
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
             "HIDDEN_TRACEPOINT": "block_rq_complete", "PLATIO_SHORT_PATH": "always"})
    assert_counts_match(result, device.name, device.stat() - before)
    rows = result.report("requests")
    assert {(row["status"], row["latency_ns"]) for row in rows} == {("ok", None)}
    assert result.quality()["lost_completions"] == len(rows) == 314
    reads = spans([row for row in rows if row["op"] == "read"])
    assert reads[300:] == [(2 * MIB + i * 64 * KIB, 64 * KIB) for i in range(12)]


def test_the_short_path_can_be_refused(platio, disk, workload):
    device = disk(None)
    reads = ["--device", device.name, "--", workload("blockio"), device.path, "read=0,4k,5000"]
    result = platio.collect(*reads, analysis="monitor", env={"PLATIO_SHORT_PATH": "never"})
    assert result.row("devices")["reads"] == 5000 and "short_path_requests" not in result.quality()
    assert "always or never" in platio.run("collect", "monitor", *reads, status=125,
                                           env={"PLATIO_SHORT_PATH": "no"}).stderr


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
