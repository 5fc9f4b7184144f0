"""File calls, against programs whose calls are known and against strace."""

import collections
import os
import re
import subprocess
from pathlib import Path

import pytest

from call_answers import (PAGE, assert_aio, assert_every_call, assert_paths, assert_uring,
                          in_folder, pick)
from harness import Result, functions, line_of, need_tool, run, total
from harness.mirror import kernel_traces_fuse

pytestmark = pytest.mark.usefixtures("root")
MODES = ("summary", "trace")


@pytest.fixture
def record(platio, workload, scratch):
    """record("paths", "trace") runs a scenario, by default in an empty folder."""
    def collect(scenario, mode="trace", folder=scratch, flags=()):
        result = platio.collect("--calls", mode, "--", workload("file_calls", *flags), scenario,
                                folder, status=None)
        if result.returncode == 77:
            pytest.skip(f"this machine cannot run '{scenario}'")
        assert result.returncode == 0, result.stderr
        return result
    return collect


@pytest.mark.parametrize("mode", MODES)
def test_counts_and_bytes_are_exact(record, scratch, mode):
    result = record("every-call", mode, flags=("-static",))
    assert_every_call(result, scratch)
    rows = in_folder(result, "calls", scratch)
    # A static program only asks for its own name, and its sockets and pipes do not count.
    assert len([row for row in result.report("calls")
                if row["file"] != "/proc/self/exe"]) == len(rows)
    assert {row["process"] for row in rows} == {"file_calls"}
    exact = result.report("calls", "--file", "a", "--group-by", "call,syscall")
    assert total(exact, "count", syscall="write") == 10
    assert total(exact, "count", syscall="sendfile") == 2


def test_trace_has_each_call_with_its_place_and_line(record, scratch):
    rows = in_folder(record("every-call"), "call-trace", scratch)
    assert pick(rows[2:12], "syscall", "offset", "result") == [
        ("write", 1000 * i, 1000) for i in range(10)]
    places = pick(rows, "syscall", "file", "offset", "size", "result")
    for expected in [
        ("pwrite64", "a", 20000, 500, 500), ("writev", "a", 10000, 300, 300),
        ("pwritev", "a", 30000, 300, 300), ("pwritev2", "a", 10300, 300, 300),
        ("lseek", "a", 100, None, 100), ("read", "a", 100, 50, 50),
        ("pread64", "a", 30000, 1000, 300), ("readv", "a", 150, 300, 300),
        ("preadv", "a", 7, 300, 300), ("preadv2", "a", 450, 300, 300),
        ("pread64", "a", None, 1, -22), ("openat", "missing", None, None, -2),
        ("sync_file_range", "a", PAGE, PAGE, 0), ("truncate", "a", None, 50000, 0),
        ("fallocate", "a", PAGE, 2 * PAGE, 0), ("mmap", "a", PAGE, 2 * PAGE, 0),
        ("sendfile", "a", 10, 700, 700), ("sendfile", "b", 0, 700, 700),
        ("copy_file_range", "a", 710, 800, 800), ("copy_file_range", "b", 5000, 800, 800),
    ]:
        assert expected in places
    assert [row["new_file"] for row in rows if row["call"] == "rename"] == [f"{scratch}/c"]
    assert [row["error"] for row in rows if row["error"]] == ["EINVAL", "ENOENT"]
    for before, after in zip(rows, rows[1:]):
        assert (before["time_ns"] + before["duration_ns"] < after["time_ns"]
                or before["syscall"] == after["syscall"] in ("sendfile", "copy_file_range"))
    assert all("main" in functions(row) for row in rows)
    assert line_of("file_calls", "the plain write") in [f["line"] for f in rows[2]["stack"]]


def test_readers_of_one_descriptor_never_get_the_same_offset(platio, scratch):
    (scratch / "data").write_bytes(bytes(20000))
    result = platio.collect("--calls", "trace", "--", "sh", "-c",
                            'exec 3<"$0"; dd bs=1 <&3 >/dev/null & dd bs=1 <&3 >/dev/null; wait',
                            scratch / "data")
    offsets = [row["offset"] for row in result.report("call-trace", "--file", scratch / "data")
               if row["call"] == "read" and row["result"] and row["offset"] is not None]
    assert offsets and len(set(offsets)) == len(offsets)


def test_paths_follow_dup_fork_rename_and_exec(record, scratch):
    assert_paths(record("paths"), scratch)


def test_attaching_names_files_that_were_open_before(platio, workload, spawn, scratch):
    target, bystander = (scratch / name for name in ("target", "bystander"))
    programs = []
    for folder in (target, bystander):
        folder.mkdir()
        programs.append(spawn(workload("file_calls"), "running", folder))
        programs[-1].wait_for_output("open\n")
    with platio.recording("-p", programs[0].pid) as result:
        for program in programs:
            program.send("x" * 25)
            program.wait()
    assert pick(in_folder(result, "calls", scratch), "file", "call", "count") == [
        ("target/held", "write", 25)]


@pytest.mark.parametrize("mode", MODES)
def test_totals_stay_exact_when_the_kernels_tables_overflow(record, disk, mode):
    folder = disk("ext4").mount
    result = record("many", mode, folder)
    rows = in_folder(result, "calls", folder)
    assert collections.Counter(pick(rows, "call", "count", "bytes")) == {
        ("open", 1, 0): 2000, ("write", 20, 200): 2000, ("close", 1, 0): 2000}
    assert result.quality()["calls_summed_outside_kernel"] > 0
    windows = result.report("call-windows", "--file", f"{folder}/*", "--interval", "500ms")
    assert len(windows) > 1 and total(windows, "writes") == 40000


def test_a_crowd_of_threads_and_operations_is_counted(platio, workload, scratch):
    """More than the arrays of homes can hold without collisions."""
    result = platio.collect("--", workload("call_crowd"), scratch / "data", status=None)
    if result.returncode == 77:
        pytest.skip("needs 3,000 threads")
    rows = result.report("calls", "--file", "data", "--group-by", "syscall")
    assert sorted(pick(rows, "syscall", "count", "bytes")) == [
        ("aio_pread", 2000, 4000), ("openat", 1, 0), ("write", 6000, 6000)]
    assert not result.quality().get("lost_calls")


def test_none_leaves_system_calls_unhooked(platio):
    hooked = {}
    for mode in "summary", "none":
        collection = platio.start("--calls", mode, "--", "sh", "-c", "echo runs; cat")
        collection.wait_for_output("runs\n")
        links = run("grep", "-rsh", "^tp_name", f"/proc/{collection.pid}/fdinfo", status=None)
        hooked[mode] = set(re.findall(r"\bsys_\w+", links.stdout))
        result = collection.finish()
    assert hooked == {"summary": {"sys_enter", "sys_exit"}, "none": set()}
    assert result.report("calls") == []
    shown = result.run("report", "calls")
    assert "not collected" in shown.stdout + shown.stderr


def test_a_32_bit_call_is_not_taken_for_another(record, scratch):
    result = record("foreign")
    assert pick(in_folder(result, "call-trace", scratch), "call") == [("open",), ("write",)]
    assert result.quality()["skipped_32_bit_calls"] == 1


def test_files_without_a_device_count(record, scratch, cleanup):
    run("mount", "-t", "tmpfs", "none", scratch / "memory", "--mkdir")
    cleanup.callback(run, "umount", scratch / "memory")
    result = record("patterns", "summary", scratch / "memory")
    row = result.row("page-cache", "--file", "sequential")
    assert (row["reads"], row["asked_bytes"]) == (10, 10000)
    assert row["hit_pct"] is None and row["device_bytes"] is None


def test_files_on_fuse_count(platio, slow_disk):
    served = Path(f"/sys/block/{slow_disk(None).name}/loop/backing_file").read_text().strip()
    result = platio.collect("--", "dd", f"if={served}", "of=/dev/null", "bs=1000", "count=7")
    row = result.row("page-cache", "--file", served)
    assert (row["reads"], row["asked_bytes"], row["device_bytes"]) == (
        7, 7000, 7000 if kernel_traces_fuse() else None)


@pytest.mark.parametrize("mode", MODES)
def test_statistical_summaries(record, scratch, mode):
    result = record("patterns", mode)
    access = in_folder(result, "access", scratch)
    assert sorted(pick(access, "file", "pattern", "sequential", "strided", "random", "small_pct",
                       "aligned_pct", "repeated_bytes")) == [
        ("random", "random", 0, 0, 9, 0, 0, 0),
        ("sequential", "sequential", 9, 0, 0, 100, 0, 0),
        ("strided", "strided", 0, 8, 1, 0, 100, 0),
        ("twice", "sequential", 8, 0, 1, 0, 100, 10 * PAGE),
    ]
    assert pick(result.report("call-regions", "--file", "random"), "low", "high", "reads") == [
        (i << 16, i + 1 << 16, 1) for i in (0, 1, 2, 3, 4, 7, 9, 12, 14, 15)]
    buckets = result.report("call-histogram", "--file", f"{scratch}/*")
    assert pick([row for row in buckets if row["metric"] == "size"], "call", "low", "count") == [
        ("read", 512, 10), ("read", PAGE, 20), ("write", 2 * PAGE, 10)]
    assert total(buckets, "count", metric="duration") == 48
    life = result.row("call-files", "--file", "twice")
    assert pick([life], "calls", "opens", "writes", "write_bytes") == [(12, 1, 10, 20 * PAGE)]
    assert life["lifetime_ns"] > life["duration_ns"] > life["write_ns"] > 0


@pytest.mark.parametrize("mode", MODES)
def test_aio(record, disk, mode):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result = record("aio", mode, ext4.mount)
    assert_aio(result, ext4.mount)
    if mode == "trace":
        calls = result.report("call-trace", "--file", "data")[1:9]
        assert pick(calls, "offset", "size", "requests", "device_bytes") == [
            (i * 4 * PAGE, size, 1, size) for i, size in enumerate([PAGE] * 7 + [2 * PAGE])]
        assert line_of("file_calls", "the submission") in [f["line"] for f in calls[0]["stack"]]


@pytest.mark.parametrize("mode", MODES)
def test_io_uring(record, disk, mode):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result = record("uring", mode, ext4.mount)
    assert_uring(result, ext4.mount)
    assert result.quality()["skipped_registered_file_calls"] == 1
    assert all(row["file"] for row in result.report("calls") if row["call"] == "read")
    if mode == "trace":
        calls = result.report("call-trace", "--file", "data")
        assert pick(calls[6:9], "offset", "size", "requests", "device_bytes") == [
            (40 * PAGE, 2 * PAGE, 1, 2 * PAGE), (PAGE, PAGE, 1, PAGE),
            (8 * PAGE, 3 * PAGE, 1, 3 * PAGE)]
        assert all("main" in functions(row) for row in calls)


TRACED = ("openat,close,read,write,pread64,pwrite64,lseek,fsync,fdatasync,ftruncate,fstat,"
          "newfstatat,statx,unlink,unlinkat,rename,renameat")
TRANSFERS = ("read", "write", "pread64", "pwrite64")


def straced(command, folder):
    """strace's own count of each call, and the bytes of each kind of transfer in its log."""
    log = folder.parent / "strace.log"
    with open(os.devnull, "r+b") as nothing:
        subprocess.run(["strace", "-C", "-U", "name,calls,errors", "-e", TRACED, "-o", log,
                        *command], cwd=folder, check=True, stdin=nothing, stdout=nothing,
                       stderr=nothing)
    text, sizes = log.read_text(), collections.Counter()
    for name, size in re.findall(r"^(\w+)\(.*= (\d+)$", text, re.MULTILINE):
        sizes[name] += int(size) if name in TRANSFERS else 0
    counts = re.findall(r"^(\w+) +(\d+) *(\d*)$", text, re.MULTILINE)
    return {name: (int(calls), int(errors or 0), sizes[name])
            for name, calls, errors in counts if name != "total"}


@pytest.mark.parametrize("command", [
    ["sqlite3", "-init", os.devnull, "db", "create table t(a);"
     + "insert into t values(zeroblob(9000));" * 30 + "delete from t; vacuum;"],
    ["tar", "--numeric-owner", "-cf", "out.tar", "tree"],
], ids=["sqlite3", "tar"])
def test_counts_equal_those_of_strace(platio, disk, command):
    need_tool("strace", command[0])
    ext4 = disk("ext4")
    for side in ("strace", "platio"):
        for number in range(60):
            (ext4 / side / "tree" / f"d{number % 5}").mkdir(parents=True, exist_ok=True)
            path = ext4 / side / "tree" / f"d{number % 5}" / f"f{number}"
            path.write_bytes(b"x" * number * 999)
    expected = straced(command, ext4 / "strace")
    with open(os.devnull, "r+b") as nothing:
        subprocess.run([platio.path, "collect", "disk-io", "-r", platio.directory / "result", "--",
                        *command], cwd=ext4 / "platio", check=True, stdin=nothing, stdout=nothing,
                       stderr=nothing)
    rows = Result(platio.directory / "result").report("calls", "--group-by", "syscall")
    found = {row["syscall"]: (row["count"], row["errors"], row["bytes"])
             for row in rows if row["syscall"] in TRACED.split(",")}
    assert found == expected and total(rows, "count") > 300
