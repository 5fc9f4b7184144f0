"""Dirty data is split among its writers by blocks, and what is left of it adds up."""

import fcntl
import struct

import pytest

from harness import FILE_SYSTEMS, compile_workload, functions, need_tool, run, total

KIB, MIB = 1 << 10, 1 << 20
HEADS, TAILS = 8 * 4 * KIB, 8 * (2 * MIB - 4 * KIB)
each_fs = pytest.mark.parametrize("fs", FILE_SYSTEMS)


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    return compile_workload(tmp_path_factory.mktemp("origins"), "origins", "-luring")


def written(result, function, *filters, **conditions):
    rows = result.report("code", "--cause", "writeback", *filters)
    return total((row for row in rows if function in functions(row)), **conditions)


def laid_out(scratch, origins, name="data"):
    run(origins, "lay_out", scratch / name)
    return scratch / name


def awaits_allocation(path):
    """Whether the kernel has yet to write a new file out, by FIEMAP."""
    fiemap, delayed = 0xC020660B, 4
    request = bytearray(struct.pack("=QQIIII", 0, 1 << 62, 0, 0, 1, 0) + bytes(56))
    with open(path, "rb") as file:
        fcntl.ioctl(file, fiemap, request)
    return bool(struct.unpack_from("=I", request, 72)[0] & delayed)


@each_fs
@pytest.mark.parametrize("calls", ["summary", "none"])
def test_a_large_folio_is_split_by_the_blocks_that_each_wrote(platio, disk, origins, fs, calls):
    scratch = disk(fs)
    methods = ["pwrite", "write", "pwritev", "io_uring", "aio", "splice"]
    script = "".join(f"HEADS={method} TAILS={method} {origins} overwrite "
                     f"{laid_out(scratch, origins, method)};" for method in methods)
    result = platio.collect("--device", scratch.name, "--calls", calls, "--", "sh", "-ec", script)
    rows = result.report("code", "--cause", "writeback")
    shares = {method: [total((row for row in rows if function in functions(row)), basis="exact",
                             file=str(scratch / method))
                       for function in ("write_heads", "write_tails")] for method in methods}
    assert shares == dict.fromkeys(methods, [HEADS, TAILS])
    assert total(rows) == len(methods) * (HEADS + TAILS)
    assert not result.quality()["dirty_bytes"]


@each_fs
def test_no_writer_is_exact_for_the_stores_of_another(platio, disk, origins, fs):
    scratch = disk(fs)
    paths = {(heads, tails): laid_out(scratch, origins, f"{heads}-{tails}")
             for heads, tails in [("mmap", "mmap"), ("mmap", "pwrite"), ("pwrite", "mmap")]}
    script = "".join(f"HEADS={heads} TAILS={tails} {origins} overwrite {path};"
                     for (heads, tails), path in paths.items())
    result = platio.collect("--device", scratch.name, "--", "sh", "-ec", script)
    for methods, path in paths.items():
        assert total(result.report("code", "--cause", "writeback"), file=str(path)) == HEADS + TAILS
        for function, method, size in zip(("write_heads", "write_tails"), methods, (HEADS, TAILS)):
            exact = written(result, function, basis="exact", file=str(path))
            assert exact == size if method == "pwrite" else exact <= size, (methods, function)


@pytest.fixture
def disks(disk):
    """One with each file system."""
    return [disk(fs) for fs in FILE_SYSTEMS]


def collect_on_each(platio, origins, scenario, disks, *options):
    """One collection, in which the scenario runs on the file `data` of each disk."""
    devices = [word for each in disks for word in ("--device", each.name)]
    script = "".join(f"{origins} {scenario} {each / 'data'};" for each in disks)
    return platio.collect(*devices, *options, "--", "sh", "-ec", script)


def written_on_each(result, function, disks, **conditions):
    return {each.fs: written(result, function, "--device", each.name, **conditions)
            for each in disks}


def everywhere(size):
    return dict.fromkeys(FILE_SYSTEMS, size)


def test_a_dirty_block_keeps_its_first_writer_until_it_is_written(platio, disks, origins):
    for each in disks:
        laid_out(each, origins)
    result = collect_on_each(platio, origins, "overlap", disks)
    assert written_on_each(result, "write_first", disks, basis="exact") == everywhere(4 * KIB)
    assert written_on_each(result, "write_second", disks, basis="exact") == everywhere(
        60 * KIB + 8 * KIB)


def test_a_folio_that_was_dirty_before_collection_is_not_exact(platio, disks, origins):
    for each in disks:
        run(origins, "write_tails", laid_out(each, origins))
    result = collect_on_each(platio, origins, "write_heads", disks, "--flush")
    assert written_on_each(result, "write_heads", disks) == everywhere(HEADS)
    rows = result.report("code", "--cause", "writeback")
    assert {each.fs: total(rows, basis="unknown", file=str(each / "data"))
            for each in disks} == everywhere(TAILS)


def test_flush_reaches_a_file_whose_pages_were_all_dirty_already(platio, disks, origins):
    for each in disks:
        run(origins, "dirty", each / "data")
    result = collect_on_each(platio, origins, "dirty", disks, "--flush")
    assert written_on_each(result, "write_first", disks, basis="inferred") == everywhere(8 * MIB)


@pytest.mark.parametrize("fs, options", [("ext4", ("-b", "1024")), ("xfs", ("-b", "size=1024"))])
def test_blocks_that_are_smaller_than_a_page(platio, disk, origins, fs, options):
    scratch = disk(fs, mkfs_options=options)
    result = platio.collect("--device", scratch.name, "--", origins, "share_pages",
                            scratch / "data")
    assert written(result, "write_first", basis="exact") == 64 * KIB
    assert written(result, "write_second", basis="exact") == 192 * KIB


def test_ext4_without_delayed_allocation(platio, disk, origins):
    scratch = disk("ext4", mount_options="noatime,nodelalloc")
    result = platio.collect("--device", scratch.name, "--", origins, "overwrite",
                            laid_out(scratch, origins))
    assert written(result, "write_heads", basis="exact") == HEADS
    assert written(result, "write_tails", basis="exact") == TAILS


def test_both_copies_of_mirrored_data_are_split(platio, disk, origins):
    scratch = disk("btrfs", mkfs_options=("-d", "dup"))
    result = platio.collect("--device", scratch.name, "--", origins, "overwrite",
                            laid_out(scratch, origins))
    assert written(result, "write_heads", basis="exact") == 2 * HEADS
    assert written(result, "write_tails", basis="exact") == 2 * TAILS


def test_a_device_that_is_written_through_its_cache(platio, disk, origins):
    scratch = disk(None)
    result = platio.collect("--device", scratch.name, "--", "sh", "-ec",
                            f"exec 3<$0; {origins} lay_out $0; {origins} overwrite $0",
                            scratch.path)
    assert written(result, "lay_out", basis="exact") == HEADS + TAILS
    assert written(result, "write_heads", basis="exact") == HEADS
    assert total(result.report("code", "--cause", "writeback")) == 2 * (HEADS + TAILS)


def test_a_compressed_extent_is_shared_by_its_writers(platio, disk, origins):
    scratch = disk("btrfs", mount_options="noatime,compress=zstd")
    result = platio.collect("--device", scratch.name, "--", origins, "share_extents",
                            scratch / "data")
    first, second = written(result, "write_first"), written(result, "write_second")
    assert 3 * first == second and first + second < MIB
    assert total(result.report("code", "--cause", "writeback")) == first + second
    assert not result.quality()["dirty_bytes"]


@each_fs
def test_only_the_written_blocks_of_a_folio_count_as_dirty(platio, disk, origins, fs):
    scratch = disk(fs)
    result = platio.collect("--device", scratch.name, "--", origins, "write_heads",
                            laid_out(scratch, origins))
    row = result.row("dirty")
    assert (row["bytes"], row["at_least"]) == (HEADS, False) and "write_heads" in functions(row)
    assert result.quality()["dirty_bytes_at_least"] == 0 and "At least" not in result.stderr


@each_fs
def test_what_is_truncated_or_deleted_is_not_dirty(platio, disk, origins, fs):
    scratch = disk(fs)
    gone = laid_out(scratch, origins, "gone")
    result = platio.collect("--device", scratch.name, "--", "sh", "-ec",
                            f"{origins} write_tails {gone}; rm {gone}; {origins} shortened $0",
                            scratch / "short")
    assert result.quality()["dirty_bytes"] <= 64 * KIB


@pytest.mark.alone
def test_entries_that_collide_outlast_those_before_them(platio, disk):
    """The table has 128 sets of four, and each file takes one way of every set."""
    scratch = disk("ext4")
    result = platio.collect("--device", scratch.name, "--dirty-table-size", "4k", "--",
                            "sh", "-ec", """
        cd $0
        fill() { for name; do dd if=/dev/zero of=$name bs=4k count=128 status=none; done; }
        fill a b c d; rm a c; fill e f; rm e; sync b d f""", scratch.mount)
    rows = result.report("code", "--cause", "writeback")
    kept = sum(total(rows, file=str(scratch / name), process="dd", basis="exact") for name in "bdf")
    # Data on a stacked disk of another test may take room too.
    assert 0 <= 3 * 512 * KIB - kept <= result.quality().get("forgotten_dirty_folios", 0) * 4 * KIB
    assert kept > 2 * 512 * KIB and not result.quality()["dirty_bytes"]


def test_a_write_takes_no_name_from_the_one_before_it(platio, disk):
    """One line of the shell makes every write, to one inode, and a page at a time."""
    scratch = disk("ext4")
    result = platio.collect("--device", scratch.name, "--", "sh", "-ec", """
        cd $0
        page() { printf %4096s "" >&$1; }
        exec 3>>first; ln first link; exec 4>>link
        for turn in 1 2 3 4 5 6 7 8; do
            page 3; page 4; page 3
            mv first moved; page 3
            printf other >/proc/self/comm; page 3; printf sh >/proc/self/comm
            mv moved first
        done
        sync first""", scratch.mount, analysis="monitor")
    rows = result.report("code", "--cause", "writeback")
    pages = {(process, name): total(rows, process=process, file=str(scratch / name), basis="exact")
             / (4 * KIB) for process in ("sh", "other") for name in ("first", "link", "moved")}
    assert {key: count for key, count in pages.items() if count} == {
        ("sh", "first"): 16, ("sh", "link"): 8, ("sh", "moved"): 8, ("other", "moved"): 8}


def overflow(scratch, origins):
    return ["--device", scratch.name, "--dirty-table-size", "4k", "--", "sh", "-ec",
            f"dd if=/dev/zero of=$0/large bs=4k count=4096; {origins} small_files $0/small",
            scratch.mount]


def test_a_full_table_gives_a_lower_bound(platio, disk, origins):
    result = platio.collect(*overflow(disk("ext4"), origins))
    quality = result.quality()
    assert quality["dirty_bytes"] < 16 * MIB and quality["dirty_bytes_at_least"] == 1
    assert "At least 2 MiB was still dirty" in result.stderr
    rows = result.report("dirty")
    # A small file whose place in the table happened to be free is known exactly.
    assert len(rows) == 501 and all(row["at_least"] or row["bytes"] == 4 * KIB for row in rows)
    assert sum(row["at_least"] for row in rows) > 450


@each_fs
def test_flush_reaches_the_files_that_a_full_table_forgot(platio, disk, origins, fs):
    scratch = disk(fs)
    (scratch / "bystander").write_bytes(b"x" * 8192)
    result = platio.collect("--flush", *overflow(scratch, origins))
    assert not any(map(awaits_allocation, [scratch / "large", *(scratch / "small").iterdir()]))
    # btrfs writes data out by itself, to get back what it reserved for so many files.
    assert fs == "btrfs" or awaits_allocation(scratch / "bystander")
    assert (result.quality()["dirty_bytes"], result.quality()["dirty_bytes_at_least"]) == (0, 0)


def test_flush_tells_apart_files_with_one_inode_number(platio, disk, origins):
    need_tool("btrfs")
    scratch = disk("btrfs")
    paths = [scratch / name / "data" for name in ("left", "right")]
    for path in paths:
        run("btrfs", "subvolume", "create", path.parent)
    result = platio.collect("--device", scratch.name, "--flush", "--", "sh", "-ec",
                            f'{origins} dirty "$0"; {origins} dirty "$1"', *paths)
    assert paths[0].stat().st_ino == paths[1].stat().st_ino
    assert written(result, "write_first") == 16 * MIB


@pytest.mark.parametrize("options, ending", [(["--flush"], "true"), ([], "sync -f $0")])
@pytest.mark.parametrize("mount_options", ["noatime", "noatime,compress=zstd"])
def test_inline_files_are_clean_once_written(platio, disk, origins, options, ending, mount_options):
    scratch = disk("btrfs", mount_options=mount_options)
    result = platio.collect("--device", scratch.name, *options, "--", "sh", "-ec",
                            f"FILES=2000 {origins} small_files $0; {ending}", scratch / "small")
    assert not any(map(awaits_allocation, (scratch / "small").iterdir()))
    assert not result.quality()["dirty_bytes"] and "still dirty" not in result.stderr


def test_btrfs_on_a_disk_that_is_left_out_is_not_dirty_once_written(platio, disk, origins):
    recorded, other = disk(None), disk("btrfs")
    result = platio.collect("--device", recorded.name, "--", "sh", "-ec",
                            f"{origins} dirty $0/data; sync -f $0", other.mount)
    assert not result.quality()["dirty_bytes"]
