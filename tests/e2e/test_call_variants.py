"""File calls whose kind, file, offset or time is not what their name and descriptor suggest."""

import array
import os
from pathlib import Path

import pytest

from call_answers import (MAPPINGS, PAGE, assert_appends, assert_direct_descriptors,
                          assert_slow_pipe, assert_syncs, assert_tmpfile, in_folder, pick)
from harness import FILE_SYSTEMS, cached, evict, run, total

pytestmark = pytest.mark.usefixtures("root")
MS = 1_000_000
MIB = 1 << 20


@pytest.fixture
def record(platio, workload):
    def collect(scenario, folder, mode="trace", **options):
        folder.mkdir(exist_ok=True)
        result = platio.collect("--calls", mode, "--", workload("call_variants"), scenario, folder,
                                status=None, **options)
        if result.returncode == 77:
            pytest.skip(f"this machine cannot run '{scenario}'")
        assert result.returncode == 0, result.stderr
        return result
    return collect


def test_a_call_that_does_not_wait_is_no_sync_and_msync_has_its_file(record, disk):
    folder = disk("ext4").mount
    result = record("syncs", folder)
    assert_syncs(result, folder)
    for view in "amplification", "call-files":
        assert sorted(pick(in_folder(result, view, folder), "file", "syncs")) == [
            ("mapped", MAPPINGS), ("ranged", 1)]
    assert total(result.report("call-windows"), "syncs") == MAPPINGS + 1
    assert f", {MAPPINGS + 1} syncs" in result.text()
    pairs = result.report("call-requests", "--file", "ranged")
    assert total(pairs, "device_bytes", call="writeback", link="forced") == 5 * PAGE


def test_a_wait_to_start_writeback_is_not_a_wait_to_sync(platio, slow_disk):
    ext4 = slow_disk("ext4")
    data = ext4.create("data", 64 * PAGE)
    ext4.tune(nr_requests=4)
    ext4.delay(data, ms=5, op="write")
    script = ("import ctypes, os, sys\nfd = os.open(sys.argv[1], os.O_WRONLY)\n"
              "os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)\n"
              "for i in range(0, 64, 2): os.pwrite(fd, bytes(4096), i * 4096)\n"
              "assert not ctypes.CDLL(None).sync_file_range(fd, 0, 0, 2)")
    result = platio.collect("--", "/usr/bin/python3", "-c", script, data)
    kinds = {row["kind"] for row in result.report("waits")}
    assert "write" in kinds and "sync" not in kinds


def test_syncs_through_io_uring(record, disk):
    folder = disk("ext4").mount
    result = record("uring-syncs", folder)
    assert [row["call"] for row in in_folder(result, "call-trace", folder)] == [
        "open", "write", "writeback", "sync", "write"]
    assert result.row("amplification", "--file", "ranged")["syncs"] == 2


def test_a_write_to_a_synchronous_mount_syncs(platio, disk):
    data = disk("ext4", mount_options="sync") / "data"
    result = platio.collect("--", "dd", "if=/dev/zero", f"of={data}", "bs=4k", "count=7")
    assert result.row("amplification", "--file", data)["syncs"] == 7


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_a_write_has_the_offset_where_its_bytes_are(record, disk, fs):
    folder = disk(fs) / "appends"
    result = record("appends", folder)
    assert_appends(result, folder, result.stdout)


def test_racing_writers_have_a_true_offset_or_none(record, disk):
    folder = disk("ext4").mount
    rows = in_folder(record("racing-appends", folder), "call-trace", folder,
                     "--columns", "file,call,pid,offset")
    for name in "shared", "own", "placed":
        pids = array.array("i", (folder / name).read_bytes())
        placed = [row for row in rows
                  if (row["file"], row["call"]) == (name, "write") and row["offset"] is not None]
        assert len(placed) == 200 if name == "own" else placed
        assert len({row["offset"] for row in placed}) == len(placed)
        assert all(pids[row["offset"] // pids.itemsize] == row["pid"] for row in placed)


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_a_file_goes_by_the_name_that_it_is_linked_to(record, disk, fs):
    folder = disk(fs).mount
    assert_tmpfile(record("tmpfile", folder, "summary"), folder)


def test_a_file_that_is_seen_in_the_middle_of_its_link_gets_its_name(platio, disk):
    """Changes of metadata are sampled, and some of the samples fall within linkat."""
    ext4, count = disk("ext4"), 1000
    script = ("import os, sys\nfolder = os.open(sys.argv[1], os.O_RDONLY)\n"
              "for i in range(int(sys.argv[2])):\n"
              "    fd = os.open(sys.argv[1], os.O_TMPFILE | os.O_RDWR); os.write(fd, b'x')\n"
              "    os.link(f'/proc/self/fd/{fd}', str(i), dst_dir_fd=folder); os.close(fd)")
    result = platio.collect("--device", ext4.name, "--", "/usr/bin/python3", "-c", script,
                            ext4.mount, count)
    written = {row["file"] for row in in_folder(result, "calls", ext4.mount, "--limit", 0)
               if row["call"] == "write"}
    assert written == {str(i) for i in range(count)}


def test_closing_a_direct_descriptor_counts(record, scratch):
    assert_direct_descriptors(record("direct-descriptors", scratch, "summary"), scratch)


def test_an_operation_that_is_not_reaped_counts_no_more_than_it_can_have_moved(record, disk):
    result = record("unseen-ends", disk("ext4").mount, "summary")
    rows = result.report("calls", "--file", "short", "--group-by", "call,syscall")
    assert sorted(pick([row for row in rows if row["call"] == "read"], "syscall", "count", "bytes",
                       "errors")) == [("aio_pread", 1, 100, 0), ("io_uring_read", 2, 60, 1)]


def copy_times(record, scratch, source, target, mode="summary", scenario="sendfile", **options):
    """The time on each file, once the whole is seen to lie within the files' lifetimes."""
    (scratch / "from").symlink_to(source)
    (scratch / "to").symlink_to(target)
    result = record(scenario, scratch, mode, **options)
    read, write = (result.row("call-files", "--file", file) for file in (source, target))
    assert read["read_bytes"] == write["write_bytes"] == source.stat().st_size
    assert read["read_ns"] + write["write_ns"] <= read["lifetime_ns"]
    return read["read_ns"], write["write_ns"]


def served_file(disk):
    """The file on FUSE beneath a slow disk."""
    return Path(Path(f"/sys/block/{disk.name}/loop/backing_file").read_text().strip())


@pytest.mark.timing
@pytest.mark.parametrize("mode", ["summary", "trace"])
def test_a_copy_from_a_slow_disk_spends_its_time_there(record, scratch, disk, slow_disk, mode):
    slow = slow_disk("ext4")
    source = slow.create("source", MIB + 5000)
    slow.tune(read_ahead_kb=24)  # so that it waits with a part of the data in hand too
    slow.delay(source, ms=20)
    read_ns, write_ns = copy_times(record, scratch, source, disk("ext4") / "target", mode)
    assert read_ns > 100 * MS and write_ns < read_ns / 5


@pytest.mark.timing
def test_a_copy_to_a_slow_disk_spends_its_time_there(record, scratch, disk, slow_disk):
    source, slow = disk("ext4").create("source", MIB // 2 + 5000), slow_disk("ext4")
    slow.delay(None, ms=20, op="write")
    read_ns, write_ns = copy_times(record, scratch, source, slow / "target", env={"SYNC": "1"})
    assert write_ns > 200 * MS and read_ns < write_ns / 5


@pytest.mark.timing
def test_a_copy_from_fuse_spends_its_time_there(record, scratch, disk, slow_disk):
    slow = slow_disk(None, size=2 * MIB)
    slow.delay(None, ms=20, op="read")
    read_ns, write_ns = copy_times(record, scratch, served_file(slow), disk("ext4") / "target")
    assert read_ns > 100 * MS and write_ns < read_ns / 5


@pytest.mark.timing
def test_a_copy_to_fuse_spends_its_time_there(record, scratch, disk, slow_disk):
    source, slow = disk("ext4").create("source", MIB), slow_disk(None, size=2 * MIB)
    slow.delay(None, ms=20, op="write")
    read_ns, write_ns = copy_times(record, scratch, source, served_file(slow))
    assert write_ns > 200 * MS and read_ns < write_ns / 5


def test_a_wait_for_a_pipe_or_a_socket_is_not_the_files(record, scratch):
    assert_slow_pipe(record("copies", scratch / "copies"), scratch / "copies")


@pytest.mark.parametrize("mode", ["summary", "trace"])
def test_a_read_that_moves_no_data_is_neither_a_hit_nor_a_miss(platio, disk, mode):
    ext4 = disk("ext4")
    files = [ext4 / f"f{number}" for number in range(200)]
    for file in files:
        file.write_bytes(os.urandom(PAGE))
    ext4.create("settled", 1)
    evict(*files)
    for hits, warm in (0, []), (100, files):
        with cached(*warm):
            result = platio.collect("--calls", mode, "--", "sh", "-c", 'exec cat "$@" >/dev/null',
                                    "sh", *files)
        row = result.row("page-cache", "--file", f"{ext4.mount}/*", "--group-by", "process")
        assert (row["reads"], row["hit_pct"], row["byte_hit_pct"]) == (400, hits, hits)


def test_a_read_that_fails_is_neither_a_hit_nor_a_miss(platio, slow_disk):
    ext4 = slow_disk("ext4")
    warm, broken = ext4.create("warm", PAGE), ext4.create("broken", PAGE)
    ext4.fail(broken, op="read")
    with cached(warm):
        result = platio.collect("--", "sh", "-c", 'cat "$@" >/dev/null', "sh", warm, broken,
                                status=1)
    assert result.row("page-cache", "--file", broken)["hit_pct"] is None
    assert result.row("page-cache", "--file", f"{ext4.mount}/*", "--group-by", "process")[
        "hit_pct"] == 100


@pytest.mark.parametrize("fs, hits", [("ext4", 0), ("xfs", None), ("btrfs", None)])
def test_a_copy_that_shares_blocks_is_no_hit(record, disk, fs, hits):
    made = disk(fs)
    source = made.create("from", MIB)
    row = record("copy-range", made.mount, "summary").row("page-cache", "--file", source)
    assert (row["asked_bytes"], row["hit_pct"], row["byte_hit_pct"]) == (MIB, hits, hits)


def test_an_overlay_has_hits_only_where_a_disk_lies_beneath(platio, disk, scratch, cleanup):
    ext4, memory, merged = disk("ext4"), scratch / "memory", scratch / "merged"
    ext4.create("on-disk", PAGE)
    run("mount", "-t", "tmpfs", "none", memory, "--mkdir")
    cleanup.callback(run, "umount", memory)
    (memory / "in-memory").write_bytes(bytes(PAGE))
    run("mount", "-t", "overlay", "-o", f"lowerdir={memory}:{ext4.mount}", "none", merged,
        "--mkdir")
    cleanup.callback(run, "umount", merged)
    result = platio.collect("--", "cmp", "-s", merged / "on-disk", merged / "in-memory", status=1)
    assert sorted(pick(in_folder(result, "page-cache", merged), "file", "hit_pct")) == [
        ("in-memory", None), ("on-disk", 0)]


def test_access_by_process_has_a_row_for_each(platio, scratch):
    files = [scratch / name for name in "abc"]
    for file in files:
        file.write_bytes(b"x" * 1000)
    result = platio.collect("--", "sh", "-c", 'cat "$@" "$1"; cat "$@"', "sh", *files)
    rows = result.report("access", "--file", f"{scratch}/?", "--group-by", "process")
    assert pick(rows, "process", "call", "bytes", "repeated_bytes") == [
        ("cat", "read", 4000, 1000), ("cat", "read", 3000, 0)]
    for view in "access", "call-files", "page-cache":
        rows = result.report(view, "--file", f"{scratch}/?", "--group-by", "process", "--columns",
                             "pid,process")
        assert len(rows) == 2
