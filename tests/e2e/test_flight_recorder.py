"""--keep-last and --stop-on-slow."""

import signal
import time
from pathlib import Path

import pytest
from collecting import OBEDIENT, await_recording, read_command, reads_on, state_of, tell
from harness import Result, line_of, run, wait_until
from harness.checks import losses
from stalls import frozen, held, write_command

SECOND = 10**9


def numbers(path):
    return sorted(int(segment.stem) for segment in path.glob("*.plt"))


def await_turnover(path):
    """Waits until every part that exists now has been removed."""
    newest = numbers(path)[-1] + 1
    wait_until(lambda: not set(range(1, newest + 1)) & set(numbers(path)) and
               numbers(path)[-1] > newest, "the old parts to be removed")


def test_only_the_end_is_kept_and_it_is_whole(platio, disk):
    """The shell reads before and after, so its task and stacks were defined in a removed part."""
    ext4 = disk("ext4")
    early, late = ext4.create("early", 1 << 20), ext4.create("late", 1 << 20)
    collection = platio.start("--device", ext4.name, "--keep-last", 2, "--", *OBEDIENT)
    await_recording(platio, collection)
    tell(collection, f"{read_command(early, 70)}; read -r _ <{early}")
    await_turnover(collection.path)
    assert reads_on(Result(collection.path), ext4) == 0
    before = ext4.stat()
    tell(collection, f"{read_command(late, 30)}; read -r _ <{late}")
    kernel = ext4.stat() - before
    result = collection.finish()

    assert len(numbers(result.path)) == 10
    device, quality = result.row("devices"), result.quality()
    assert (device["reads"], device["read_bytes"]) == (kernel.reads, kernel.read_bytes)
    assert (losses(result), quality["complete_stacks_pct"]) == ({}, 100)
    assert quality["duration_ns"] >= 2 * SECOND and quality["discarded_ns"] > 0
    assert device["iops"] == pytest.approx(kernel.reads * SECOND / quality["duration_ns"], rel=0.05)
    requests = result.report("requests")
    assert {(row["process"], row["file"]) for row in requests} == {("dd", str(late)),
                                                                   ("sh", str(late))}
    assert all(row["time_ns"] > quality["discarded_ns"] and row["kernel_stack"] for row in requests)
    assert min(row["time_ns"] for row in result.report("timeline")) == quality["discarded_ns"]
    assert "--keep-last" in result.text()


def test_view_lets_go_of_the_parts_that_were_removed(platio, disk, terminal):
    ext4 = disk("ext4")
    early, late = ext4.create("early", 1 << 20), ext4.create("late", 1 << 20)
    collection = platio.start("--device", ext4.name, "--keep-last", 2, "--", *OBEDIENT)
    await_recording(platio, collection)

    def read_and_freeze(path, count):
        tell(collection, read_command(path, count))
        platio.run("control", "pause", "-r", collection.path)
        wait_until(lambda: reads_on(Result(collection.path), ext4) == count, f"{count} reads")

    read_and_freeze(early, 70)
    window = terminal(platio.path, "view", "requests", "--op", "read", "-r", collection.path)
    window.wait_for("row 1 of 70")
    window.press("Enter")
    window.wait_for("line 1 of")
    platio.run("control", "resume", "-r", collection.path)
    await_turnover(collection.path)
    read_and_freeze(late, 30)
    window.press("R")
    assert "early" not in window.wait_for("row 1 of 30", timeout=10)
    held = [str(link.readlink()) for link in Path(f"/proc/{window.pid}/fd").iterdir()]
    assert [name for name in held if name.endswith(".plt")]
    assert not [name for name in held if name.endswith(".plt (deleted)")]


def test_a_pause_freezes_what_is_kept(platio):
    collection = platio.start("--keep-last", 1, "--", *OBEDIENT, analysis="hotspots")
    await_recording(platio, collection)
    await_turnover(collection.path)
    platio.run("control", "pause", "-r", collection.path)
    paused_at = numbers(collection.path)[-1]
    time.sleep(1.5)
    assert numbers(collection.finish().path)[-1] <= paused_at + 1


@pytest.mark.durations
def test_a_slow_request_stops_the_recording_with_its_context(platio, slow_disk, workload):
    disk = slow_disk("ext4")
    common, rare = disk.create("common", 4 << 20), disk.create("rare", 1 << 20)
    disk.delay(rare, ms=1500, part=range(4096))
    collection = platio.start("--device", disk.name, "--keep-last", 30, "--stop-on-slow", "1.2s",
                              "--stop-delay", 0.2, "--", *OBEDIENT)
    await_recording(platio, collection)
    tell(collection, f"{workload('two_readers')} {common} {rare}")
    collection.wait_for_output("recording is over")
    result = collection.finish()
    slowest = result.report("slow")[0]
    assert line_of("two_readers", "the rare read") in [frame["line"] for frame in slowest["stack"]]
    assert result.report("requests", "--from", "slow-request")[0] == result.row(
        "requests", "--slower-than", "1.2s")
    assert len(result.report("requests", "--to", "slow-request", "--file", common)) == 101
    assert result.quality()["end_reason"] == "a slow request was caught"


def fired(result):
    """The time of the mark, and the note."""
    mark, = [row for row in result.report("marks") if row["text"] == "slow-request"]
    assert result.quality()["end_reason"] == "a slow request was caught"
    return mark["time_ns"], result.quality()["warning:--stop-on-slow"]


def await_blocked_write(pid):
    """dd may also be uninterruptible while it is paged in."""
    def blocked():
        call = Path(f"/proc/{pid}/syscall").read_text().split()
        descriptor_and_size = call[1:4:2]
        return descriptor_and_size == ["0x1", "0x1000"] and state_of(pid) == "D"

    wait_until(blocked, "the write to block")


def armed(platio, *arguments, after="700ms"):
    collection = platio.start("--stop-on-slow", after, "--stop-delay", 0.1, *arguments)
    await_recording(platio, collection)
    return collection


def test_it_fires_on_a_request_that_never_completes(platio, slow_disk):
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)
    collection = armed(platio, "--device", disk.name, "--keep-last", 3, "--", *OBEDIENT)
    with held(disk, data):
        collection.send(read_command(data, 1) + "\n")
        collection.wait_for_output("recording is over")
        assert disk.stat().in_flight == 1
    result = collection.finish()
    mark_ns, note = fired(result)
    assert "a request (read) was still in flight" in note
    assert mark_ns == result.row("requests", "--file", data)["time_ns"]
    stuck = result.row("stuck", "--device", disk.name)
    assert (stuck["time_ns"], stuck["op"], stuck["process"], stuck["file"], stuck["bytes"]) == (
        mark_ns, "read", "dd", str(data), 4096)
    assert stuck["age_ns"] > 0.7 * SECOND and not stuck["at_least"]


def test_it_fires_on_a_request_from_before_collection(platio, slow_disk, spawn):
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)
    with held(disk, data):
        spawn("sh", "-c", read_command(data, 1))
        wait_until(lambda: disk.stat().in_flight == 1, "the read")
        collection = armed(platio, "--device", disk.name, "--", *OBEDIENT)
        collection.wait_for_output("recording is over")
    result = collection.finish()
    assert "from before collection" in fired(result)[1]
    stuck = result.row("stuck")
    assert (stuck["device"], stuck["count"], stuck["op"]) == (disk.name, 1, None)
    assert stuck["at_least"]


@pytest.mark.parametrize("with_device", [True, False])
def test_it_fires_on_a_thread_that_a_freeze_still_blocks(platio, disk, with_device):
    ext4 = disk("ext4")
    data = ext4.create("data", 4096)
    options = ["--device", ext4.name] if with_device else ["--calls", "none"]
    collection = armed(platio, *options, "--", *OBEDIENT)
    with frozen(ext4):
        collection.send(write_command(data) + "\n")
        collection.wait_for_output("recording is over")
    result = collection.finish()
    mark_ns, note = fired(result)
    if not with_device and "a request" in note:
        pytest.skip("another disk of this machine was slow")
    assert f"a thread of dd was still blocked (write) on {data}" in note
    stuck = result.row("stuck", "--process", "dd")
    assert (stuck["kind"], stuck["time_ns"], stuck["op"]) == ("thread", mark_ns, "write")
    assert stuck["stack"]


def test_it_fires_on_a_thread_that_was_blocked_before_collection(platio, disk, spawn):
    ext4 = disk("ext4")
    data = ext4.create("data", 4096)
    with frozen(ext4):
        writer = spawn(*write_command(data).split())
        await_blocked_write(writer.pid)
        result = platio.collect("--device", ext4.name, "--stop-on-slow", "700ms", "--stop-delay",
                                0.1, "-p", writer.pid, "-d", 30)
    assert f"still blocked (write) on {data}" in fired(result)[1]
    stuck = result.row("stuck")
    assert (stuck["pid"], stuck["file"], stuck["at_least"]) == (writer.pid, str(data), True)


def test_it_fires_on_a_slow_call_whose_requests_are_quick(platio, slow_disk):
    disk = slow_disk("ext4")
    data = disk.create("data", 8 << 20)
    disk.tune(read_ahead_kb=0)
    disk.delay(data, ms=20)
    collection = armed(platio, "--device", disk.name, "--", *OBEDIENT)
    tell(collection, f"dd if={data} of=/dev/null bs=200k count=1 status=none")
    collection.wait_for_output("recording is over")
    result = collection.finish()
    mark_ns, note = fired(result)
    assert f"a file call (read) of dd on {data} took" in note
    assert mark_ns == result.row("call-trace", "--slower-than", "700ms")["time_ns"]


def test_it_fires_on_a_wait_that_ends_between_two_looks(platio, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 4096)
    collection = armed(platio, "--calls", "none", "--", *OBEDIENT, after="100ms")
    with frozen(ext4):
        tell(collection, f"{write_command(data)} & echo $! >{platio.directory}/pid")
        await_blocked_write(int((platio.directory / "pid").read_text()))
        time.sleep(0.11)
    collection.wait_for_output("recording is over")
    result = collection.finish()
    mark_ns, note = fired(result)
    if "a request" in note:
        pytest.skip("another disk of this machine was slow")
    assert "a storage wait (write) of dd took" in note or "still blocked (write)" in note
    assert mark_ns == result.row("wait-trace", "--slower-than", "100ms")["time_ns"]


def test_sleeps_and_other_disks_do_not_fire_it(platio, disk, slow_disk, scratch):
    watched, stalled, other = disk("ext4"), slow_disk("ext4"), disk("ext4")
    data, written = stalled.create("data", 1 << 20), other.create("written", 4096)
    collection = armed(platio, "--device", watched.name, "--", *OBEDIENT, after="300ms")
    tell(collection, f"mkfifo {scratch}/fifo; timeout 1 cat {scratch}/fifo & sleep 0.5 | cat")
    with held(stalled, data), frozen(other):
        tell(collection, f"{read_command(data, 1)} & {write_command(written)} & "
                         f"mkdir {other / 'new'} & sleep 1.5")
        assert stalled.stat().in_flight == 1
        with other.pinned() as own:
            run("fsfreeze", "-u", own)
    tell(collection, "wait; sleep 0.3")
    result = collection.finish()
    assert result.quality()["end_reason"] == "the target ended"
    assert {row["kind"] for row in result.report("stuck")} == {"thread"}


def test_a_killed_result_shows_its_stall(platio, slow_disk):
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)
    collection = platio.start("--device", disk.name, "--", *OBEDIENT)
    await_recording(platio, collection)
    result = Result(collection.path)
    tell(collection, read_command(data, 100))
    with held(disk, data):
        collection.send(read_command(data, 1) + "\n")
        wait_until(lambda: len(result.report("stuck")) == 2, "the request and its thread")
        collection.signal(signal.SIGKILL)
        assert {(row["kind"], row["process"]) for row in result.report("stuck")} == {
            ("request", "dd"), ("thread", "dd")}


@pytest.mark.parametrize("analysis, options, message", [
    ("disk-io", ["--keep-last", "0"], "at least a second"),
    ("disk-io", ["--stop-on-slow", "5"], "is not a time"),
    ("disk-io", ["--stop-delay", "1"], "needs --stop-on-slow"),
    ("hotspots", ["--stop-on-slow", "1s"], "needs block requests"),
])
def test_wrong_options_are_refused(platio, analysis, options, message):
    assert message in platio.run("collect", analysis, *options, "--", "true", status=125).stderr
