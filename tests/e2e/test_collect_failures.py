"""However a collection ends, its result opens and says so, and its target runs on."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
import result_format
from collecting import (OBEDIENT, await_recording, read_command, reads_on, state_of, stored_text,
                        tell)
from harness import Disk, Result, need_tool, run, wait_until
from harness.disks import unmount


def bpf_ids(pid):
    """The programs that a process holds."""
    lines = []
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            lines += file.read_text().splitlines()
    return {int(line.split()[1]) for line in lines if line.startswith("prog_id:")}


def loaded_ids():
    return {program["id"] for program in json.loads(run("bpftool", "-j", "prog").stdout)}


def test_kill_9_leaves_the_data_and_the_target_but_no_probe(platio, disk):
    need_tool("bpftool")
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    mounts = Path("/proc/self/mounts").read_text()
    collection = platio.start("--device", ext4.name, "--", *OBEDIENT)
    await_recording(platio, collection)
    programs = bpf_ids(collection.pid)
    assert programs and programs <= loaded_ids()
    tell(collection, read_command(data, 50))
    wait_until(lambda: reads_on(Result(collection.path), ext4) == 50, "the requests to be written")
    collection.signal(signal.SIGKILL)
    wait_until(lambda: not programs & loaded_ids(), "the programs to be unloaded")
    tell(collection, read_command(data, 1))
    result = collection.finish(-signal.SIGKILL)
    assert reads_on(result, ext4) == 50
    assert "killed" in result.text()
    assert set(Path("/proc/self/mounts").read_text().splitlines()) <= set(mounts.splitlines())
    assert "was killed" in platio.run("control", "status", "-r", result.path, status=1).stderr


def test_kill_9_before_the_command_is_released_leaves_no_process_waiting(platio, scratch):
    script = "echo $AMPLXE_COLLECT_PID >pid; kill -9 $PPID"
    platio.collect("--custom-collector", script, "--", "touch", "ran", analysis="hotspots",
                   status=-signal.SIGKILL)
    wait_until(lambda: state_of(int((scratch / "pid").read_text())) == "Z", "the child to exit")
    assert not (scratch / "ran").exists()


@pytest.fixture
def small_disk(root, scratch, cleanup):
    path = scratch / "small"
    path.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", path)
    cleanup.callback(unmount, path)
    return path


def fill(path):
    run("dd", "if=/dev/zero", f"of={path}/filler", "bs=4k", status=1)


def test_a_full_disk_ends_the_recording_but_not_the_command(platio, disk, small_disk, spawn):
    ext4 = disk("ext4")
    data = ext4.create("data", 16 << 20)
    result = Result(small_disk / "result")
    collection = spawn(platio.path, "collect", "disk-io", "-r", result.path, "--device", ext4.name,
                       "--", *OBEDIENT)
    collection.wait_for_output("ready")
    tell(collection, read_command(data, 10))
    wait_until(lambda: reads_on(result, ext4) == 10, "the first requests to be written")
    fill(small_disk)
    tell(collection, read_command(data, 4096))
    collection.wait_for_output("recording is over")
    tell(collection, "true")
    assert "No space left" in collection.wait(125).stderr
    assert reads_on(result, ext4) >= 10
    assert "No space left" in result.text()


@pytest.mark.parametrize("size", ["100k", "200k", "400k"])
def test_a_disk_that_fills_under_fast_io_leaves_a_result_that_says_so(platio, disk, small_disk,
                                                                      spawn, size):
    need_tool("fio")
    ext4 = disk("ext4")
    data = ext4.create("data", 16 << 20)
    run("mount", "-o", f"remount,size={size}", small_disk)
    result = Result(small_disk / "result")
    script = (f"until [ -e enough ]; do fio --name=r --filename={data} --rw=randread --direct=1 "
              "--ioengine=libaio --iodepth=32 --loops=10 >/dev/null || exit; done; echo unharmed")
    collection = spawn(platio.path, "collect", "disk-io", "-r", result.path, "--device", ext4.name,
                       "--calls", "trace", "--", "sh", "-c", script, cwd=platio.directory)
    try:
        collection.wait_for_output("recording is over")
    finally:
        (platio.directory / "enough").touch()
    ran = collection.wait(125)
    assert "No space left" in ran.stderr and ran.stdout == "unharmed\n"
    quality, summary = result.quality(), result.text()
    assert "No space left" in quality["end_reason"] and "No space left" in summary
    assert quality["lost_unwritten_records"] > 0 and "none lost" not in summary


def test_a_disk_that_is_already_full_is_refused_before_the_command_runs(platio, small_disk):
    fill(small_disk)
    ran = platio.run("collect", "hotspots", "-r", small_disk / "result", "echo", "ran", status=125)
    assert "No space left" in ran.stderr and not ran.stdout
    assert os.listdir(small_disk) == ["filler"]


def test_an_import_or_export_onto_a_full_disk_changes_nothing(platio, small_disk, scratch):
    result = result_format.write(small_disk / "result", {
        "mark": [{"time_ns": 10**9, "kind": 4}], "clocks": [{"time_ns": 0}]})
    (scratch / "more.csv").write_text("tsc.CLOCK_MONOTONIC_RAW,Depth.INST\n5,1\n")
    (small_disk / "earlier").write_text("earlier")
    fill(small_disk)
    before = {file: file.read_bytes() for file in small_disk.rglob("*") if file.is_file()}
    for words in (["import", scratch / "more.csv"], ["html", "-o", small_disk / "earlier"],
                  ["export", "xml", "-o", small_disk / "earlier"]):
        assert "No space left" in result.run(*words, status=1).stderr
    assert {file: file.read_bytes() for file in small_disk.rglob("*") if file.is_file()} == before


def test_a_damaged_segment_header_costs_no_records(platio, scratch):
    result = result_format.write(scratch / "result", {"mark": [{"time_ns": 10**9, "kind": 4}]})
    second = result_format.write(scratch / "second", {"mark": [{"time_ns": 5, "text": "kept"}]})
    for damaged in (0, 1):
        segments = [(each.path / "000000.plt").read_bytes() for each in (result, second)]
        segments[damaged] = bytes(32) + segments[damaged][32:]
        joined = Result(scratch / f"joined{damaged}")
        joined.path.mkdir()
        for number, data in enumerate(segments):
            (joined.path / f"{number:06}.plt").write_bytes(data)
        assert [row["time_ns"] for row in joined.report("marks")] == [5, 10**9]
        assert joined.quality()["damaged_chunks"] == 1


def test_an_import_cannot_give_a_result_more_segments_than_can_be_read(scratch):
    result = result_format.write(scratch / "result", {
        "mark": [{"time_ns": 10**9, "kind": 4}], "clocks": [{"time_ns": 1, "raw_ns": 1}]})
    for number in range(1, 512):
        (result.path / f"{number:06}.plt").touch()
    (scratch / "more.csv").write_text("tsc.CLOCK_MONOTONIC_RAW,Depth.INST\n5,1\n")
    assert "512 segments" in result.run("import", scratch / "more.csv", status=1).stderr
    assert result.quality()["finished"]


def test_max_size_stops_the_recording_and_says_where(platio, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 16 << 20)
    script = f"until [ -e enough ]; do {read_command(data, 4096)}; done; exit 5"
    collection = platio.start("--device", ext4.name, "--max-size", "64k", "--", "sh", "-c", script)
    collection.wait_for_output("recording is over")
    (platio.directory / "enough").touch()
    result = collection.finish(5)
    assert "the size limit of 64 KiB" in " ".join(result.text().split())
    assert reads_on(result, ext4) > 0


def test_a_crash_is_recorded_with_what_came_before_it(platio, disk):
    ext4 = disk("ext4")
    script = f"ulimit -c 0; {read_command(ext4.create('data', 1 << 20), 20)}; kill -SEGV $$"
    result = platio.collect("--device", ext4.name, "--", "sh", "-c", script,
                            status=128 + signal.SIGSEGV)
    assert reads_on(result, ext4) == 20
    assert "killed by SIGSEGV" in result.text()


def test_a_device_that_is_removed_keeps_its_requests(platio, root):
    with Disk(None) as device:
        collection = platio.start("--device", device.name, "--", *OBEDIENT)
        collection.wait_for_output("ready")
        tell(collection, read_command(device.path, 6))
    result = collection.finish()
    assert len(result.report("requests", "--process", "dd")) == 6
    assert f"{device.name} was removed" in stored_text(result)


def test_reading_the_mounts_touches_none_of_them(platio, disk, small_disk, scratch):
    """One may be on a server that hangs. Only its mount tells where a btrfs file lies."""
    need_tool("strace")
    btrfs = disk("btrfs")
    run("strace", "-f", "-o", "calls", "-e", "trace=%file", platio.path, "collect", "disk-io", "-q",
        "--device", btrfs.mount, "--", "true", cwd=scratch)
    calls = (scratch / "calls").read_text()
    assert "mountinfo" in calls and str(small_disk) not in calls


def test_two_collections_at_once_each_see_everything(platio, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    both = [platio.start("--device", ext4.name, "--", *OBEDIENT) for _ in range(2)]
    for collection in both:
        collection.wait_for_output("ready")
    tell(both[0], read_command(data, 3))
    tell(both[1], read_command(data, 4))
    first = both[0].finish()
    tell(both[1], read_command(data, 8))
    for result, requests, own in ((first, 7, 3), (both[1].finish(), 15, 12)):
        rows = result.report("requests", "--file", data)
        assert (len(rows), sum(bool(row["stack"]) for row in rows)) == (requests, own)


def test_a_closed_standard_error_does_not_end_the_collection(platio):
    reader, writer = os.pipe()
    os.close(reader)
    result = platio.collect("--", "true", analysis="hotspots", stderr=writer)
    os.close(writer)
    assert "the target ended" in stored_text(result)


def test_check_passes_as_root(platio, root):
    findings = json.loads(platio.run("check", "--format", "json").stdout)
    available = {row["name"] for row in findings if row["available"]}
    assert available >= {"privilege", "BTF", "BPF", "tracepoints", "lockdown"}


def test_check_and_collect_name_missing_btf(platio, root):
    need_tool("unshare")
    hidden = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs tmpfs /sys/kernel/btf && exec "$@"', "-")
    if list(Path("/boot").glob("vmlinux-*")) or Path("/usr/lib/debug/boot").exists():
        pytest.skip("libbpf would find BTF in a vmlinux file")
    assert "CONFIG_DEBUG_INFO_BTF" in run(*hidden, platio.path, "check", status=1).stdout
    assert "no BTF" in run(*hidden, platio.path, "collect", "disk-io", "true", status=125,
                           cwd=platio.directory).stderr
