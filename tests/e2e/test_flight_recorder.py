"""--keep-last and --stop-on-slow."""

import time
from pathlib import Path

import pytest
from collecting import OBEDIENT, await_recording, read_command, reads_on, tell
from harness import Result, line_of, wait_until
from harness.checks import losses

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


def test_a_slow_request_stops_the_recording_with_its_context(platio, slow_disk, workload):
    disk = slow_disk("ext4")
    common, rare = disk.create("common", 4 << 20), disk.create("rare", 1 << 20)
    disk.delay(rare, ms=1500, part=range(4096))
    collection = platio.start("--device", disk.name, "--keep-last", 3, "--stop-on-slow", "1.2s",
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


@pytest.mark.parametrize("analysis, options, message", [
    ("disk-io", ["--keep-last", "0"], "at least a second"),
    ("disk-io", ["--stop-on-slow", "5"], "is not a time"),
    ("disk-io", ["--stop-delay", "1"], "needs --stop-on-slow"),
    ("hotspots", ["--stop-on-slow", "1s"], "needs block requests"),
])
def test_wrong_options_are_refused(platio, analysis, options, message):
    assert message in platio.run("collect", analysis, *options, "--", "true", status=125).stderr
