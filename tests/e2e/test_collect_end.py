"""The run ends when the target exits or collection is stopped. Later requests are in no rate."""

import os
import signal

import pytest
import result_format
from collecting import OBEDIENT, await_recording, read_command, tell
from harness import Result, total, wait_until

MS, SECOND = 10**6, 10**9
PAUSE, RESUME, TARGET_EXIT, END = 1, 2, 3, 4
TASK_TARGET = 1


def made_up(scratch, facts=(), marks=((1000, TARGET_EXIT),)):
    """Ten reads of 50 ms in the first second, and five writes of 100 ms in the next half."""
    def request(at_ms, op, ms):
        return {"time_ns": at_ms * MS, "disk": 1, "origin": 3, "bytes": 4096, "op": op,
                "device_ns": ms * MS}

    return result_format.write(scratch / "result", {
        "fact": [{"name": name, "number": number}
                 for name, number in [("block_tracing", 1), *facts]],
        "disk": [{"id": 1, "name": "sda"}],
        "task": [{"id": 2, "pid": 7, "tid": 7, "flags": TASK_TARGET, "process": "app"}],
        "origin": [{"id": 3, "task": 2}],
        "request": [request(100 * i, 0, 50) for i in range(10)] +
                   [request(1001 + 100 * i, 1, 99) for i in range(5)],
        "cpu_span": [{"time_ns": i * SECOND, "duration_ns": SECOND, "online": [0, 0], "cpus": [0],
                      "active_ns": [0 if i else 800 * MS], "iowait_ns": [0]} for i in range(4)],
        "mark": [{"time_ns": ms * MS, "kind": kind} for ms, kind in [*marks, (4000, END)]]})


def rates(result, *filters):
    row = result.row("devices", *filters)
    return row["requests"], row["iops"], row["write_bandwidth"], row["busy_pct"]


@pytest.mark.parametrize("ending", [{}, {"facts": [("run_end_ns", SECOND)], "marks": []}],
                         ids=["exit", "stop"])
def test_late_requests_count_but_dilute_nothing(scratch, ending):
    result = made_up(scratch, **ending)
    assert result.quality()["duration_ns"] == SECOND
    for whole in ([], ["--to", "end"], ["--to", "100s"]):
        assert rates(result, *whole) == (15, 10, 0, 50)
    assert rates(result, "--to", "500ms") == (5, 10, 0, 50)
    assert rates(result, "--from", "1s", "--to", "2s") == (5, 5, 5 * 4096, 49.5)
    assert result.row("devices")["late"] == 5
    assert result.row("cpu")["active_ns"] == 800 * MS and result.row("cpu")["idle_ns"] == 200 * MS
    assert "5 requests began after the run" in result.text()


def test_the_timeline_ends_with_the_last_request(scratch):
    rows = [row for row in made_up(scratch).report("timeline", "--interval", "100ms")
            if row["track"] == "iops:sda"]
    assert sum(row["value"] * row["interval_ns"] for row in rows) == pytest.approx(15 * SECOND)
    assert rows[-1]["time_ns"] + rows[-1]["interval_ns"] == pytest.approx(1500 * MS)


def test_with_flush_the_rates_take_in_its_writes(scratch):
    result = made_up(scratch, facts=[("flush", 1)])
    assert result.quality()["duration_ns"] == SECOND
    assert rates(result) == pytest.approx((15, 10, 5 * 4096 / 1.5, 99.5 / 1.5), rel=1e-3)
    assert rates(result, "--from", "target-exit") == (5, 10, 5 * 4096 * 2, 99)


def test_a_pause_ends_with_the_run(scratch):
    result = made_up(scratch, marks=[(960, PAUSE), (1000, TARGET_EXIT)])
    assert result.quality()["paused_ns"] == 40 * MS
    assert "Paused for 40" in result.text()


def mark_time(result, kind):
    return next(row["time_ns"] for row in result.report("marks") if row["kind"] == kind)


@pytest.mark.parametrize("ending", ["command", "attached", "control", "signal"])
def test_a_request_that_hangs_does_not_lengthen_the_run(platio, slow_disk, spawn, ending):
    disk = slow_disk("ext4")
    data, stuck = disk.create("data", 1 << 20), disk.create("stuck", 1 << 20)
    disk.hold(stuck)
    target = spawn(*OBEDIENT) if ending in ("attached", "signal") else None
    options = ["-p", target.pid] if target else ["--", *OBEDIENT]
    collection = platio.start("--device", disk.name, *options)
    await_recording(platio, collection)
    tell(target or collection, read_command(data, 20))
    spawn(*read_command(stuck, 1).split())
    wait_until(lambda: disk.stat().in_flight, "the read that hangs")
    if ending == "attached":
        target.wait()
    elif ending == "control":
        platio.run("control", "stop", "-r", collection.path)
    elif ending == "signal":
        collection.signal(signal.SIGINT)
    result = collection.finish()
    disk.heal()
    duration, device = result.quality()["duration_ns"], result.row("devices")
    assert (device["reads"], device["unfinished"]) == (21, 1)
    assert mark_time(result, "end") - duration > SECOND
    assert device["iops"] == pytest.approx((device["requests"] - device["late"]) * 1e9 / duration,
                                           rel=1e-3)
    if ending in ("command", "attached"):
        assert duration == mark_time(result, "target-exit")
    states = ("active_ns", "iowait_ns", "idle_ns")
    assert sum(total(result.report("cpu")[:1], state) for state in states) <= duration * 1.001


def test_a_job_ends_with_its_last_rank_though_others_were_awaited(platio):
    rank = {"SLURM_JOB_ID": str(os.getpid()), "SLURM_STEP_ID": "0", "SLURM_PROCID": "0",
            "SLURM_NTASKS": "2", "SLURM_GTIDS": "0,1"}
    result = platio.collect("--", "true", analysis="hotspots", env=rank)
    exited = result_format.read(result)["rank_exit"][0]["time_ns"]
    marks = {mark["kind"]: mark["time_ns"] for mark in result_format.read(result)["mark"]}
    assert marks[TARGET_EXIT] == exited < marks[END]


def test_sums_that_began_before_the_kept_part_are_cut_to_it(scratch):
    result = result_format.write(scratch / "result", {
        "part": [{"time_ns": 10 * SECOND}],
        "task": [{"id": 2, "pid": 7, "tid": 7, "flags": TASK_TARGET, "process": "app"}],
        "thread_span": [{"time_ns": 9500 * MS + i * SECOND, "duration_ns": SECOND, "task": 2,
                         "running_ns": SECOND} for i in range(2)],
        "mark": [{"time_ns": 11500 * MS, "kind": END}]})
    assert result.row("threads")["running_ns"] == result.quality()["duration_ns"] == 1500 * MS


def test_calls_end_with_the_run_while_a_request_is_awaited(platio, slow_disk, spawn):
    disk = slow_disk("ext4")
    stuck = disk.create("stuck", 1 << 20)
    disk.hold(stuck)
    target = spawn("sh", "-c", f"while :; do : <{stuck}; sleep 0.02; done")
    collection = platio.start("--device", disk.name, "--calls", "trace", "-p", target.pid)
    await_recording(platio, collection)
    spawn(*read_command(stuck, 1).split())
    wait_until(lambda: disk.stat().in_flight, "the read that hangs")
    wait_until(lambda: Result(collection.path).report("call-trace"), "a call")
    result = collection.interrupt()
    disk.heal()
    run_ns = result.quality()["duration_ns"]
    assert max(row["time_ns"] for row in result.report("call-trace")) < (
        run_ns + mark_time(result, "end")) / 2
