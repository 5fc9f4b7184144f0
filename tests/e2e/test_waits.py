"""Waits, thread states and overlap, against set delays and the program's own clocks."""

import json
import sys
import time

import pytest
from collecting import state_of
from harness import functions, line_of, run, total, wait_until
from harness.checks import losses

pytestmark = pytest.mark.durations

MS, MIB = 1_000_000, 1 << 20
DELAY = 40 * MS
STATES = ("running_ns", "runnable_ns", "iowait_ns", "sleep_ns")


def blocked_at_least(own):
    return own["called_ns"] - own["runnable_ns"] - own["running_ns"]


@pytest.fixture
def delayed(platio, slow_disk, workload):
    """delayed(action, count) runs the waiter on a file whose reads take 40 ms, or `delay`."""
    disk = slow_disk("ext4")
    data = disk.create("data", 20 * MIB)

    def collect(action, count, delay=DELAY):
        disk.delay(data, delay / MS, op="read")
        result = platio.collect("--device", disk.name, "--",
                                workload("waiter"), action, data, count)
        return result, json.loads(result.stdout)

    collect.disk = disk
    return collect


@pytest.mark.parametrize("action, kind, function, count", [
    ("read", "read", "read_block", 8), ("mapped", "fault", "do_mapped", 5),
    ("aio", "aio", "reap_aio", 5), ("io_uring", "io_uring", "run_entry", 5)])
def test_delayed_reads_show_on_their_stack(delayed, action, kind, function, count):
    """A thread that loses its CPU for as long as a read takes has no wait, so these take long."""
    delay = 150 * MS
    result, own = delayed(action, count, delay)
    wait = result.report("waits", "--function", function)[0]
    assert (wait["pid"], wait["kind"], wait["count"]) == (own["pid"], kind, count)
    assert "main" in functions(wait)
    # On a loaded machine the disk's server is late, and so is the thread once it is woken.
    assert 0.95 * (count * delay - own["runnable_ns"]) <= wait["wait_ns"] <= own["called_ns"]
    assert wait["wait_ns"] >= 0.95 * blocked_at_least(own)

    # The function may also fault in a library that was not cached.
    singles = [row for row in result.report("wait-trace", "--slower-than", "5ms")
               if row["stack"] == wait["stack"]]
    slow = result.report("requests", "--op", "read", "--slower-than", "150ms")
    assert [row["sector"] for row in singles] == [row["sector"] for row in slow]
    assert {(row["device"], row["basis"]) for row in singles} == {(delayed.disk.name, "exact")}

    for limit in (0, 3):
        slowest = result.report("slow", "--op", "read", "--slower-than", "150ms", "--limit", limit)
        assert len(slowest) == (limit or count)
        for row in slowest:
            single, = [each for each in singles if each["sector"] == row["sector"]]
            assert (row["waiter"], row["waiter_tid"]) == ("waiter", own["pid"])
            assert row["wait_basis"] == "exact" and function in functions(row, "waiter_stack")
            assert row["wait_ns"] == pytest.approx(single["wait_ns"], abs=2 * MS)
            assert f"waiter (tid {own['pid']}) waited " in row["why"]


def test_the_summary_says_how_long_and_where(delayed):
    result, _ = delayed("read", 5)
    summary = " ".join(result.text().split())
    line = line_of("waiter", "pread(direct")
    assert f"in read waits of waiter, at read_block waiter.c:{line}" in summary
    assert "I/O only" in summary
    assert result.report("summary")["waits"][0]["count"] == 5


@pytest.mark.timing
def test_platios_own_start_is_not_charged_to_the_command(platio):
    thread = platio.collect("--", "true").row("threads")
    assert thread["running_ns"] > 100_000 and thread["sleep_ns"] < 20 * MS


@pytest.mark.timing
def test_states_match_the_threads_own_clocks(delayed):
    result, own = delayed("serial", 10)
    thread = result.row("threads")
    assert thread["iowait_ns"] == pytest.approx(total(result.report("waits"), "wait_ns"), abs=MS)
    # The kernel's figures include the time before the exec, and leave out the exit and stolen time.
    slack = 0.1 * (own["running_ns"] + own["runnable_ns"]) + 20 * MS
    assert thread["running_ns"] + thread["runnable_ns"] == pytest.approx(
        own["running_ns"] + own["runnable_ns"], abs=slack)
    assert thread["runnable_ns"] == pytest.approx(own["runnable_ns"], abs=slack)
    assert 100 * MS <= thread["sleep_ns"] <= own["slept_ns"] + slack

    parts = result.report("thread-timeline", "--interval", "100ms")
    assert len(parts) >= 7
    for state in STATES:
        assert total(parts, state) == pytest.approx(thread[state], abs=1000)

    overlap = result.row("overlap")
    assert overlap["compute_only_ns"] + overlap["both_ns"] == pytest.approx(
        thread["running_ns"], abs=15 * MS)
    assert overlap["io_only_ns"] == pytest.approx(
        thread["iowait_ns"], abs=15 * MS + thread["runnable_ns"])
    assert overlap["both_ns"] < 15 * MS
    assert overlap["saving_ns"] == min(overlap["compute_only_ns"], overlap["io_only_ns"])


@pytest.mark.timing
def test_computing_during_asynchronous_reads_is_overlap(delayed):
    result, _ = delayed("overlapped", 10)
    overlap = result.row("overlap")
    assert overlap["both_ns"] > 2 * overlap["compute_only_ns"]
    assert overlap["both_ns"] + overlap["io_only_ns"] >= 0.95 * 10 * DELAY


@pytest.mark.timing
def test_an_idle_reaper_waits_only_while_a_request_is_out(delayed):
    result, _ = delayed("reaper", 5)
    waited = total(result.report("waits"), "wait_ns", kind="aio")
    assert 0 < waited <= total(result.report("requests"), "latency_ns") + 5 * 2 * MS


def test_io_uring_on_a_socket_is_not_io(root, platio, workload):
    result = platio.collect("--", workload("waiter"), "socket", "-", 10, analysis="hotspots")
    own = json.loads(result.stdout)
    assert total(result.report("waits"), "count", kind="io_uring") == 0
    thread, = [row for row in result.report("threads") if row["tid"] == own["pid"]]
    # The kernel's figures leave out stolen time, and the time that an idle CPU takes to wake.
    assert thread["sleep_ns"] >= 0.9 * (own["slept_ns"] - own["runnable_ns"] - own["running_ns"])


@pytest.mark.parametrize("fs", ["ext4", "xfs"])
def test_fsync_includes_the_wait_for_the_journal(platio, slow_disk, workload, fs):
    disk = slow_disk(fs)
    data = disk.create("data", 4096)
    disk.delay_flush(DELAY / MS)
    result = platio.collect("--device", disk.name, "--", workload("waiter"), "fsync", data, 5)
    own = json.loads(result.stdout)
    waited = total(result.report("waits", "--function", "do_fsync"), "wait_ns", kind="sync")
    assert own["called_ns"] >= 5 * DELAY
    assert 0.95 * blocked_at_least(own) <= waited <= own["called_ns"]
    singles = result.report("wait-trace", "--slower-than", "30ms", "--function", "do_fsync")
    assert len(singles) >= 5 and all(row["requests"] for row in singles)


@pytest.mark.parametrize("kind", ["read", "aio", "io_uring"])
def test_a_wait_that_never_ends_is_counted(platio, slow_disk, workload, kind):
    disk = slow_disk(None)
    disk.hold(range(4096), op="read")
    collection = platio.start("--device", disk.name, "-d", 1, "--",
                              workload("waiter"), kind, disk.path, 1)
    wait_until(lambda: platio.run("report", "wait-trace", "-r", collection.path, "--format", "csv",
                                  status=None).stdout.count("false"), "the end of recording")
    disk.heal()
    result = collection.finish(None)
    wait, = [row for row in result.report("wait-trace") if not row["finished"]]
    assert (wait["kind"], wait["device"], wait["sector"]) == (kind, disk.name, 0)
    assert total(result.report("waits"), "wait_ns", kind=kind) >= wait["wait_ns"] > 0


def test_short_waits_are_summed_but_not_kept(platio, disk, workload):
    raw = disk(None)
    result = platio.collect("--device", raw.name, "--",
                            workload("blockio"), raw.path, "read=0,4k,20000")
    count = total(result.report("waits"), "count", kind="read")
    assert 0 < count <= 20_000
    assert len(result.report("wait-trace")) < 20_000 / 4
    assert not losses(result)


BLOCKED = {
    "write": ("write", "os.pwrite(fd, b'x', 0)"),
    "create": ("other", "os.open(path + '.new', os.O_CREAT | os.O_WRONLY)"),
    "truncate": ("other", "os.ftruncate(fd, 8192)"),
    "store": ("fault", "memory[0] = 1"),
}


@pytest.mark.parametrize("act", BLOCKED)
def test_time_in_a_frozen_file_system_is_a_wait(platio, disk, act):
    scratch, (kind, statement) = disk("ext4"), BLOCKED[act]
    script = ("import mmap, os, sys, time\npath = sys.argv[1]; fd = os.open(path, os.O_RDWR)\n"
              "memory = mmap.mmap(fd, 4096); memory[0]; print(os.getpid(), 'ready', flush=True)\n"
              f"input(); began = time.monotonic_ns()\n{statement}\n"
              "print(time.monotonic_ns() - began)")
    collection = platio.start("--device", scratch.name, "--", sys.executable, "-c", script,
                              scratch.create("data", MIB))
    collection.wait_for_output("ready")
    with scratch.pinned() as mount:
        run("fsfreeze", "--freeze", mount)
        try:
            collection.send()
            wait_until(lambda: state_of(int(collection.stdout.split()[0])) == "D", "the block")
            time.sleep(0.3)
        finally:
            run("fsfreeze", "--unfreeze", mount)
    result = collection.finish()
    wait = result.row("wait-trace", "--slower-than", "300ms")
    assert wait["kind"] == kind and wait["wait_ns"] <= int(result.stdout.split()[-1])


def test_a_pipe_and_a_timer_are_no_storage(root, platio):
    result = platio.collect("--", "sh", "-c", "sleep 0.3 | cat")
    assert not result.report("wait-trace", "--slower-than", "200ms")


CROWD = """
import sys, threading, time
print(time.monotonic_ns())
go = threading.Barrier({threads} + 1)
def follow():
    for _ in range(6):
        go.wait()
for _ in range({threads}):
    threading.Thread(target=follow).start()
for step in range(3):
    go.wait()
    go.wait()
    print("step", step, flush=True)
    sys.stdin.readline()
"""


def test_a_crowd_of_threads_is_timed_once_and_not_in_a_pause(root, platio):
    """Of so many, some pick one slot of the kernel's table, and so stay in its hash map."""
    threads = 200
    collection = platio.start("--", sys.executable, "-c", CROWD.format(threads=threads))
    collection.wait_for_output("step 0")
    platio.run("control", "pause", "-r", collection.path)
    paused = time.monotonic_ns()
    collection.send()
    collection.wait_for_output("step 1")
    time.sleep(0.5)
    resuming = time.monotonic_ns()
    platio.run("control", "resume", "-r", collection.path)
    resumed = time.monotonic_ns()
    time.sleep(0.2)
    asleep_ns = time.monotonic_ns() - resumed
    collection.send()
    collection.wait_for_output("step 2")
    platio.run("control", "pause", "-r", collection.path)
    ended = time.monotonic_ns()
    result = collection.finish()
    rows = [row for row in result.report("threads") if row["tid"] != row["pid"]]
    assert len({row["tid"] for row in rows}) == len(rows) == threads
    recorded_ns = ended - int(result.stdout.split()[0]) - (resuming - paused)
    for row in rows:
        assert asleep_ns <= sum(row[state] for state in STATES) <= recorded_ns
