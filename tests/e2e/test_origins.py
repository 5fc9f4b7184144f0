"""Every byte goes back to the line that made it necessary."""

import contextlib
import itertools
import os
import types
from pathlib import Path

import pytest

from harness import (FILE_SYSTEMS, Disk, Platio, compile_workload, functions, line_of, need_root,
                     need_tool, run, total)
from harness.disks import kernel_mounts
from harness.slowdisk import extents

MIB = 1 << 20
each_fs = pytest.mark.parametrize("fs", FILE_SYSTEMS)

# Modes of the workload, each with a file of its name. Those with a size find theirs on the disk.
READERS = {"read_scattered": 4 * MIB, "load_mapped": 4 * MIB, "read_through": 16 * MIB,
           "ring_read": MIB, "worker_read": MIB}
SYNCED = ("dirty", "again", "truncated")
LEFT_DIRTY = {"store_mapped": 4 * MIB, "worker_write": MIB}


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    return compile_workload(tmp_path_factory.mktemp("origins"), "origins", "-luring")


@pytest.fixture(scope="module", params=FILE_SYSTEMS)
def shared(request, origins, workload, tmp_path_factory):
    """One recording for the cases that their files tell apart. The disk stays mounted."""
    need_root()
    need_tool(f"mkfs.{request.param}")
    if not os.path.exists("/dev/loop-control") or not kernel_mounts(request.param):
        pytest.skip(f"needs loop devices, and a kernel with {request.param}")
    with Disk(request.param, quiet=True) as disk, contextlib.ExitStack() as cleanup:
        for name, size in (READERS | LEFT_DIRTY | {"large": 8 * MIB}).items():
            disk.create(name, size)
        lines = [f"{workload('blockio')} $0/large read=0,4m,2"]
        lines += [f"{origins} {mode} $0/{mode}" + "; sync -f $0" * (mode in SYNCED)
                  for mode in (*READERS, *SYNCED, *LEFT_DIRTY)]
        result = Platio(tmp_path_factory.mktemp("shared"), cleanup).collect(
            "--device", disk.name, "--flush", "--", "sh", "-ec", "\n".join(lines), disk.mount)
        yield types.SimpleNamespace(disk=disk, result=result)


def of_file(shared, name, view, *arguments):
    return shared.result.report(view, "--file", shared.disk / name, *arguments)


def by(rows, function):
    return [row for row in rows if function in functions(row)]


def lines(row):
    return [frame["line"] for frame in row["stack"]]


def assert_tiles(rows, size):
    covered = 0
    for row in sorted(rows, key=lambda row: row["offset"]):
        assert row["offset"] == covered
        covered += row["bytes"]
    assert covered == size


def then_sync(disk, *command):
    """A command line that runs the command, and then has another process write its data out."""
    return ["sh", "-c", f'"$@" && sync -f {disk.mount}', "sh", *command]


def test_all_data_has_a_file_that_was_used(shared):
    rows = shared.result.report("code", "--cause", "direct,writeback,cache-miss,readahead,fault")
    assert {row["file"] for row in rows} == {
        str(shared.disk / name) for name in ("large", *READERS, *SYNCED, *LEFT_DIRTY)}


def test_a_flusher_writes_for_a_process_that_has_gone(shared):
    path = shared.disk / "dirty"
    rows = of_file(shared, "dirty", "requests", "--cause", "writeback", "--columns", "all")
    assert total(rows) == 8 * MIB
    for row in rows:
        assert (row["process"], row["file"], row["basis"]) == ("origins", str(path), "exact")
        assert line_of("origins", "the first writer") in lines(row) and row["stack_complete"]
        assert row["submitter"].startswith("kworker")
        if shared.disk.fs != "btrfs":
            [place] = extents(path, range(row["offset"], row["offset"] + 512))
            # The offset is that of the largest origin, which need not come first in the request.
            skipped = place.start - row["sector"] * 512
            assert skipped == 0 or (row["origins"] > 1 and 0 < skipped <= row["bytes"] // 2
                                    and row["offset"] % MIB == 0)


@each_fs
def test_writers_that_share_requests_get_their_own_bytes(platio, disk, origins, fs):
    scratch = disk(fs)
    before = scratch.stat()
    result = platio.collect("--device", scratch.name, "--",
                            *then_sync(scratch, origins, "alternate", scratch / "data"))
    rows = result.report("code", "--cause", "writeback")
    assert total(by(rows, "write_first")) == 6 * MIB
    assert total(by(rows, "write_second")) == 2 * MIB
    assert len(result.report("requests", "--cause", "writeback")) < 128
    assert total(result.report("code"), op="write") == (scratch.stat() - before).write_bytes


@pytest.mark.parametrize("mode, first, second", [("again", 1, 2), ("truncated", 0, 1)])
def test_a_page_belongs_to_whoever_dirtied_it_first(shared, mode, first, second):
    rows = of_file(shared, mode, "code", "--cause", "writeback")
    assert total(by(rows, "write_first")) == first * MIB
    assert total(by(rows, "write_second")) == second * MIB


def test_stores_through_a_mapping(shared):
    rows = of_file(shared, "store_mapped", "code", "--cause", "writeback")
    assert total(rows) == 4 * MIB
    assert all(row["stack"][0]["line"] == line_of("origins", "the store") for row in rows)


def test_data_dirtied_before_collection_has_its_file_and_no_process(platio, disk, origins):
    scratch = disk("ext4")
    run(origins, "dirty", scratch / "data")
    result = platio.collect("--device", scratch.name, "--", "sync", "-f", scratch.mount)
    row = result.row("code", "--cause", "writeback")
    assert (row["file"], row["bytes"]) == (str(scratch / "data"), 8 * MIB)
    assert (row["pid"], row["stack"], row["basis"]) == (None, None, "unknown")


def test_data_dirtied_before_collection_goes_to_whoever_syncs_its_file(platio, disk, origins):
    scratch = disk("ext4")
    run(origins, "dirty", scratch / "data")
    result = platio.collect("--device", scratch.name, "--", "sync", scratch / "data")
    row = result.row("code", "--cause", "writeback")
    assert (row["file"], row["bytes"]) == (str(scratch / "data"), 8 * MIB)
    assert (row["process"], row["basis"], row["stack_complete"]) == ("sync", "inferred", True)
    assert str(scratch / "data") in result.text() and "not the target's" not in result.text()


def test_a_few_files_do_not_stand_for_all_that_were_read(platio, disk):
    scratch = disk("ext4", mount_options="strictatime")
    for number in range(3000):
        (scratch / f"file{number}").write_bytes(b"x")
    scratch.settle()
    result = platio.collect("--device", scratch.name, "--", "sh", "-c",
                            'cat "$0"/file* >/dev/null; sync -f "$0"', scratch.mount)
    rows = result.report("code", "--op", "write", "--process", "cat")
    # A short burst at either end may be for a few files indeed.
    assert total(rows) >= 3000 * 256 and total(rows, file=None) >= 0.9 * total(rows)


def test_dirty_data_left_behind_is_reported_and_flush_records_only_that(platio, disk, origins):
    scratch = disk("xfs")
    left = platio.collect("--device", scratch.name, "--", origins, "dirty", scratch / "left")
    assert left.quality()["dirty_bytes"] == 8 * MIB
    assert "8 MiB" in left.stderr and "--flush" in left.stderr
    flushed = platio.collect("--device", scratch.name, "--flush", "--", origins, "dirty",
                             scratch / "flushed")
    rows = flushed.report("code", "--cause", "writeback")
    assert total(rows) == total(by(rows, "write_first"), file=str(scratch / "flushed")) == 8 * MIB
    assert not flushed.quality()["dirty_bytes"]


def test_a_deleted_file_leaves_nothing_dirty(platio, disk, origins):
    scratch = disk("ext4")
    result = platio.collect("--device", scratch.name, "--", origins, "deleted", scratch / "data")
    assert not result.quality()["dirty_bytes"]


def test_a_renamed_file_keeps_the_name_that_its_writer_saw(platio, disk, origins):
    scratch = disk("ext4")
    result = platio.collect("--device", scratch.name, "--flush", "--", "sh", "-c",
                            f"{origins} dirty $0/old && mv $0/old $0/new", scratch.mount)
    rows = result.report("code", "--cause", "writeback")
    assert total(rows, file=str(scratch / "old")) == 8 * MIB


@each_fs
def test_commits_and_flushes_are_charged_to_the_fsync(platio, disk, origins, fs):
    scratch = disk(fs)
    path = scratch / "log"
    result = platio.collect("--device", scratch.name, "--", origins, "commits", path)
    rows = result.report("code")
    journal = [row for row in rows if row["cause"] == "journal"]
    assert total(journal, "requests") >= 50
    assert total(by(journal, "commit"), file=str(path), basis="inferred") == total(journal)
    flushes = result.report("requests", "--op", "flush")
    assert len(flushes) >= 50 and by(flushes, "commit") == flushes
    assert {row["cause"] for row in flushes} == {"sync"}
    assert total(by(rows, "write_first"), cause="writeback") == 50 * 4096


def test_without_hooks_on_calls_no_sync_borrows_the_last_ones_stack(platio, disk, origins):
    scratch = disk("ext4")
    result = platio.collect("--device", scratch.name, "--max-cost", "100", "--", origins,
                            "commits_in_turn", scratch / "log", analysis="monitor")
    flushes = by(result.report("requests", "--op", "flush"), "commit")
    callers = [row["stack"][functions(row).index("commit") + 1]["function"] for row in flushes]
    assert [name for name, _ in itertools.groupby(callers)] == ["commit_even", "commit_odd"] * 25


@each_fs
def test_without_an_fsync_metadata_goes_to_the_code_that_changed_it(platio, disk, origins, fs):
    scratch = disk(fs)
    result = platio.collect("--device", scratch.name, "--",
                            *then_sync(scratch, origins, "make_folders", scratch / "top"))
    rows = result.report("code", "--op", "write")
    assert {row["cause"] for row in rows} <= {"journal", "metadata"}
    assert total(by(rows, "make_folders"), basis="inferred") >= 0.95 * total(rows) > 0


@each_fs
def test_nothing_exact_is_charged_to_the_wrong_writer(platio, disk, fs):
    need_tool("fio")
    scratch = disk(fs)
    for name in ("left", "right"):
        os.symlink("/usr/bin/fio", platio.directory / name)
    job = "--name=j --thread --rw=randwrite --bs=4k --size=8m --output=/dev/null"
    result = platio.collect("--device", scratch.name, "--flush", "--", "sh", "-c",
                            f"./left {job} --filename=$0/left --fsync=64 &"
                            f"./right {job} --filename=$0/right; wait", scratch.mount)
    exact = [row for row in result.report("code")
             if row["basis"] == "exact" and row["file"] not in (None, str(scratch.mount))]
    assert all(row["process"] == Path(row["file"]).name for row in exact)
    for name in ("left", "right"):
        assert total(exact, process=name, cause="writeback") >= 8 * MIB


@pytest.mark.parametrize("mode, cause", [("read_scattered", "cache-miss"),
                                         ("load_mapped", "fault")])
def test_reads_that_a_thread_waits_for(shared, mode, cause):
    rows = of_file(shared, mode, "requests")
    assert [row["offset"] for row in rows] == list(range(0, 4 * MIB, 256 << 10))
    assert by(rows, mode) == rows and {row["cause"] for row in rows} == {cause}


def test_readahead_is_told_from_the_miss_that_starts_it(shared):
    first, *rest = rows = of_file(shared, "read_through", "requests")
    assert (first["cause"], first["offset"]) == ("cache-miss", 0)
    assert {row["cause"] for row in rest} == {"readahead"}
    assert total(by(rows, "read_through")) == 16 * MIB


@pytest.mark.parametrize("mode", ["ring_read", "worker_read", "worker_write"])
def test_io_uring_requests_name_the_call_that_submitted_them(shared, mode):
    rows = of_file(shared, mode, "requests", "--cause", "direct,writeback")
    assert total(rows) == 20 * 4096
    assert {row["offset"] for row in rows} <= set(range(0, 160 << 10, 8 << 10))
    for row in rows:
        assert (row["thread"], row["stack_complete"]) == ("origins", True)
    assert by(rows, "submit_entry") == rows
    if mode == "worker_read":
        assert all(row["submitter"].startswith("iou-wrk") for row in rows)


def test_a_polling_thread_keeps_the_process_and_the_file(platio, disk, origins):
    scratch = disk("ext4")
    path = scratch.create("data", MIB)
    result = platio.collect("--device", scratch.name, "--", origins, "polled_read", path)
    rows = result.report("requests", "--cause", "direct")
    assert len(rows) == 20
    assert {(row["process"], row["file"], row["stack"]) for row in rows} == {
        ("origins", str(path), None)}
    assert "no user stack" in result.quality()["unavailable:some io_uring stacks"]


def test_a_large_direct_read_has_the_offset_of_each_piece(shared):
    assert_tiles(of_file(shared, "large", "requests", "--cause", "direct"), 8 * MIB)


@pytest.mark.parametrize("fs, mode, function", [
    ("ext4", "read_direct", "read_direct"), (None, "read_direct", "read_direct"),
    ("xfs", "ring_read", "submit_entry"), ("ext4", "read_scattered", "read_scattered")])
@pytest.mark.durations
def test_a_throttled_read_keeps_its_origin_and_shows_its_wait(platio, disk, origins, limited, fs,
                                                              mode, function):
    scratch = disk(fs)
    path = scratch.create("data", 4 * MIB) if fs else scratch.path
    result = platio.collect("--device", scratch.name, "--", *limited(scratch), origins, mode, path)
    rows = result.report("requests", "--file", path)
    assert len(rows) >= 16 and by(rows, function) == rows
    assert {row["cgroup"] for row in rows} == {f"/platio-{scratch.name}"}
    # At 50 a second, what follows the first 100 ms slice has to wait.
    assert total(rows, "throttle_ns") > 100e6
    slowest = next(row for row in result.report("slow") if "cgroup-throttled" in row["flags"])
    assert slowest["submitter"].startswith("kworker") and "cgroup" in slowest["why"]


def test_a_limit_that_is_set_during_the_run_is_followed(platio, disk, origins, limited):
    scratch = disk("ext4")
    path = scratch.create("data", 4 * MIB)
    result = platio.collect("--device", scratch.name, "--", *limited(scratch, late=True), origins,
                            "read_direct", path)
    rows = result.report("requests", "--file", path)
    assert len(rows) >= 16 and by(rows, "read_direct") == rows
    assert total(rows, "throttle_ns") > 100e6


def test_throttled_aio_keeps_its_origin(platio, disk, limited):
    need_tool("fio")
    scratch = disk("ext4")
    path = scratch.create("data", MIB)
    result = platio.collect("--device", scratch.name, "--", *limited(scratch), "fio", "--name=j",
                            f"--filename={path}", "--rw=randread", "--direct=1", "--io_size=80k",
                            "--ioengine=libaio", "--iodepth=4", "--output=/dev/null")
    rows = result.report("requests", "--file", path)
    assert len(rows) == 20 and all(row["stack_complete"] for row in rows)
    assert total(rows, "throttle_ns") > 100e6


def test_a_writer_that_outruns_its_disk_is_shown_stalled(platio, slow_disk, origins):
    scratch = slow_disk("ext4")
    limits = Path("/sys/block", scratch.name, "bdi")
    if not (limits / "max_bytes").exists():
        pytest.skip("this kernel cannot limit one device's dirty data")
    (limits / "strict_limit").write_text("1")
    (limits / "max_bytes").write_text(str(2 * MIB))
    scratch.delay(range(scratch.size), ms=20)
    result = platio.collect("--device", scratch.name, "--", origins, "dirty", scratch / "data")
    stalls = by(result.report("stalls"), "write_first")
    assert stalls and {row["file"] for row in stalls} == {str(scratch / "data")}


def test_files_have_the_paths_of_the_container(platio, disk, origins):
    scratch, modes = disk("ext4"), ("dirty", "read_direct", "read_scattered", "load_mapped")
    for name in ("lower", "upper", "work", "merged"):
        (scratch / name).mkdir()
    for mode in modes:
        scratch.create(f"upper/{mode}", 4 * MIB)
    script = ("mount -t overlay overlay -o lowerdir=$0/lower,upperdir=$0/upper,workdir=$0/work "
              f"$0/merged; for mode; do {origins} $mode $0/merged/$mode; done; sync -f $0")
    result = platio.collect("--device", scratch.name, "--", "unshare", "-mpf", "sh", "-ec", script,
                            scratch.mount, *modes)
    rows = result.report("code", "--cause", "direct,writeback,cache-miss,fault")
    assert {(row["process"], row["file"]) for row in rows} == {
        ("origins", str(scratch / "merged" / mode)) for mode in modes}


def test_a_copy_on_overlayfs_is_not_taken_for_its_namesake(platio, disk):
    scratch = disk("ext4")
    for name in ("lower/a", "upper/b", "work", "merged"):
        (scratch / name).mkdir(parents=True)
    scratch.create("lower/a/data", MIB)
    script = ("mount -t overlay overlay -o lowerdir=$0/lower,upperdir=$0/upper,workdir=$0/work "
              "$0/merged && cp $0/merged/a/data $0/merged/b/data && sync -f $0")
    result = platio.collect("--device", scratch.name, "--", "unshare", "-m", "sh", "-c", script,
                            scratch.mount)
    for causes, folder in (("writeback", "b"), ("cache-miss,readahead", "a")):
        rows = result.report("code", "--cause", causes)
        assert total(rows) == total(rows, file=str(scratch / f"merged/{folder}/data")) == MIB


def test_what_a_full_table_forgets_is_counted_and_keeps_its_file(platio, disk):
    scratch = disk("ext4")
    write = ("dd", "if=/dev/zero", f"of={scratch / 'data'}", "bs=4k", "count=1024")
    result = platio.collect("--device", scratch.name, "--dirty-table-size", "4k", "--",
                            *then_sync(scratch, *write))
    rows = result.report("code", "--cause", "writeback")
    forgotten = result.quality()["forgotten_dirty_folios"] * 4096
    assert total(rows, file=str(scratch / "data")) == 4 * MIB
    assert total(rows, basis="unknown") == forgotten >= 2 * MIB
    assert total(rows, process="dd") == 4 * MIB - forgotten


def test_compressed_data_has_its_writer_and_leaves_nothing_dirty(platio, disk):
    scratch = disk("btrfs", mount_options="noatime,compress-force")
    write = ("dd", "if=/dev/zero", f"of={scratch / 'data'}", "bs=4k", "count=1024")
    result = platio.collect("--device", scratch.name, "--", *then_sync(scratch, *write))
    rows = result.report("code", "--cause", "writeback")
    assert 0 < total(rows) == total(rows, process="dd", file=str(scratch / "data")) < MIB
    assert not result.quality()["dirty_bytes"]
