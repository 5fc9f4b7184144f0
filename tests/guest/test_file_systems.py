"""Origins on each kernel's own file systems, page cache, swap, io_uring and cgroups."""

import struct
import zlib

import pytest
from harness import FILE_SYSTEMS, functions, need_tool, total
from harness.cases import Case, Recording
from harness.checks import assert_counts_match, assert_made_by, spans
from stack_shapes import check_shapes

KIB, MIB = 1 << 10, 1 << 20
READERS = ("read_direct", "read_scattered", "load_mapped", "ring_read", "worker_read")
WRITERS = ("alternate", "commits", "store_mapped")
MKFS = {"ext4": "-b 4096 -E lazy_itable_init=0,lazy_journal_init=0", "xfs": "", "btrfs": ""}
each_fs = pytest.mark.parametrize("fs", FILE_SYSTEMS)


def formatted(name, fs, files):
    return (f"top=$(null_disk size=320); load -q crc32c_generic || true; load {fs}\n"
            f"mkfs.{fs} -q {MKFS[fs]} /dev/$top >/dev/null; mkdir /run/{name}\n"
            + mounted(name, f"for file in {' '.join(files)}; do dd if=/dev/zero "
                            f"of=/run/{name}/$file bs=1M count=4 oflag=direct status=none; done"))


def mounted(name, script):
    """A file system that stayed mounted would write for itself between the cases."""
    return f"mount -o noatime /dev/$top /run/{name}\n{script}\numount /run/{name}"


def cgroup(name, controller):
    return (f"\necho +{controller} >/sys/fs/cgroup/cgroup.subtree_control\n"
            f"mkdir /sys/fs/cgroup/{name}; cd /sys/fs/cgroup/{name}\n")


def inside(name, command):
    return f"sh -c 'echo $$ >/sys/fs/cgroup/{name}/cgroup.procs; exec {command}'"


def zonefs_super():
    """For printf. Debian 12 has no mkzonefs; the rest of the block is zeroes."""
    def head(checksum):
        return struct.pack("<II", 0x5a4f4653, checksum)
    return "".join(f"\\{byte:03o}"
                   for byte in head(zlib.crc32(head(0).ljust(4096, b"\0")) ^ 0xffffffff))


def packed(fs, command):
    """A read-only image of one file with data blocks, and of one small one."""
    return Case(
        f"need_module {fs}; load {fs}; top=$(null_disk); mkdir /run/{fs} /run/{fs}.tree\n"
        f"seq 100000 >/run/{fs}.tree/large; seq 900 >/run/{fs}.tree/small\n"
        f"{command} >/dev/null; dd if=/run/{fs}.image of=/dev/$top conv=fsync status=none",
        mounted(fs, f"cat /run/{fs}/large /run/{fs}/small >/dev/null"))


def overwritten(path):
    """Before Linux 6.6, only readahead makes large folios."""
    return (f"origins lay_out {path}; dd if={path} iflag=nocache count=0 status=none\n"
            f"origins read_through {path}; origins overwrite {path}")


CASES = {
    fs: Case(formatted(fs, fs, (*READERS, "store_mapped")), mounted(
        fs, f"for mode in {' '.join(READERS + WRITERS)}; do origins $mode /run/{fs}/$mode; done\n"
            + overwritten(f"/run/{fs}/folios")))
    for fs in FILE_SYSTEMS
} | {
    "compressed": Case(
        formatted("compressed", "btrfs", []),
        mounted("compressed", "mount -o remount,compress=zstd /run/compressed\n"
                              "origins share_extents /run/compressed/data")),
    "limited": Case(
        formatted("limited", "ext4", ["data"]) + cgroup("limited", "io")
        + 'echo "$(cat /sys/block/$top/dev) riops=10" >io.max; cd -',
        mounted("limited", inside("limited", "origins read_direct /run/limited/data"))),
    "shapes": Case(formatted("shapes", "ext4", ["data"]),
                   mounted("shapes", "stack_shapes /run/shapes/data all 3")),
    "names": Case(
        "need_module overlay; load overlay\n" + formatted("names", "ext4", ["data"]) + "\n"
        + mounted("names", "(cd /run/names; mkdir lower upper work merged\n"
                           "cp data lower/opened; cp data lower/chmodded)"),
        mounted("names", "(cd /run/names; ls lower; echo 'child app: one 10.0.0.7' | titles data\n"
                         "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work o merged\n"
                         ": >>merged/opened; chmod 600 merged/chmodded; umount merged)")),
    "squashfs": packed("squashfs", "mksquashfs /run/squashfs.tree /run/squashfs.image -mem 64M"),
    "erofs": packed("erofs", "mkfs.erofs -zlz4 /run/erofs.image /run/erofs.tree"),
    "zonefs": Case(
        "case $(uname -r) in 5.10.*) ;; *) echo zoned btrfs stands for it; exit 77 ;; esac\n"
        "need_module zonefs; load zonefs; mkdir /run/zonefs\n"
        "top=$(null_disk zoned=1 zone_size=4 zone_nr_conv=1 blocksize=4096)\n"
        f"printf '{zonefs_super()}' | dd of=/dev/$top bs=4k conv=sync oflag=direct status=none",
        mounted("zonefs", "dd if=/dev/zero of=/run/zonefs/seq/2 bs=64k count=5 conv=notrunc "
                          "oflag=direct status=none")),
    "zoned": Case(
        "top=$(null_disk size=320 zoned=1 zone_size=16 blocksize=4096); mkdir /run/zoned\n"
        "case $(uname -r) in 5.10.*) echo needs a kernel with zoned btrfs; exit 77 ;; esac\n"
        "mkfs.btrfs -q -m single /dev/$top >/dev/null",
        mounted("zoned", "origins alternate /run/zoned/alternate")),
    "swap": Case(
        "top=$(null_disk); mkswap /dev/$top; swapon /dev/$top" + cgroup("small", "memory")
        + "echo 16M >memory.max; cd -",
        inside("small", "origins swapped -")),
}


@pytest.fixture(scope="module")
def recording(guest):
    need_tool(*(f"mkfs.{fs}" for fs in FILE_SYSTEMS), "mksquashfs", "mkfs.erofs")
    return Recording(guest, CASES, ["origins -luring", "stack_shapes", "titles"])


def is_oldest(guest):
    """docs/kernels.md lists what it cannot show."""
    return guest.kernel.release.startswith("5.10.")


def of_file(recording, fs, name, *filters):
    return recording[fs].requests(recording[fs].top, "--file", f"/run/{fs}/{name}", *filters)


@each_fs
def test_file_system_counts_equal_the_kernels(recording, fs):
    case = recording[fs]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    data = [row for row in case.result.report("code", "--device", case.top)
            if row["process"] not in ("mount", "umount")
            and row["cause"] not in ("journal", "metadata")]
    named = [row for row in data if row["process"] == "origins" and row["file"]]
    assert total(named) >= 0.99 * total(data) > 12 * MIB


@each_fs
def test_writeback_is_split_between_its_writers(recording, fs):
    case = recording[fs]
    rows = case.result.report("code", "--file", f"/run/{fs}/alternate", "--cause", "writeback")
    assert [total(row for row in rows if function in functions(row))
            for function in ("write_first", "write_second")] == [6 * MIB, 2 * MIB]
    stored = of_file(recording, fs, "store_mapped", "--cause", "writeback")
    assert total(stored) == 4 * MIB
    assert_made_by(stored, "origins", "store_mapped", "writeback")


def exact_bytes(rows, function):
    return total((row for row in rows if function in functions(row)), basis="exact")


@each_fs
def test_a_large_folio_is_split_by_its_blocks(recording, fs):
    rows = recording[fs].result.report("code", "--file", f"/run/{fs}/folios",
                                       "--cause", "writeback")
    assert exact_bytes(rows, "write_heads") == 32 * KIB
    assert exact_bytes(rows, "write_tails") == 16 * MIB - 32 * KIB


def test_a_compressed_extent_is_shared_by_its_writers(guest, recording):
    case = recording["compressed"]
    rows = case.result.report("code", "--device", case.top)
    first, second = exact_bytes(rows, "write_first"), exact_bytes(rows, "write_second")
    assert 3 * first == second and (first > 0 or is_oldest(guest))
    assert not case.result.quality()["dirty_bytes"]


@each_fs
def test_journal_writes_go_to_the_fsync(recording, fs):
    rows = of_file(recording, fs, "commits", "--cause", "journal")
    assert sum("commit" in functions(row) for row in rows) >= 50


@each_fs
@pytest.mark.parametrize("mode, cause, count, stride", [
    ("read_direct", "direct", 20, 8 * KIB), ("read_scattered", "cache-miss", 16, 256 * KIB),
    ("load_mapped", "fault", 16, 256 * KIB)])
def test_reads_have_their_cause_and_offset(guest, recording, fs, mode, cause, count, stride):
    rows = [row for row in of_file(recording, fs, mode) if row["cause"] != "metadata"]
    assert_made_by(rows, "origins", mode, cause)
    offsets = list(range(0, count * stride, stride))
    if (fs, cause) == ("btrfs", "direct") and is_oldest(guest):
        offsets = [None] * count
    assert [row["offset"] for row in rows] == offsets


@each_fs
@pytest.mark.parametrize("mode", ["ring_read", "worker_read"])
def test_io_uring_names_the_submitting_call(guest, recording, fs, mode):
    if is_oldest(guest) and (mode == "worker_read" or fs == "btrfs"):
        assert "note:io_uring" in recording[fs].result.quality()
        pytest.skip("this kernel does not show which call an io_uring worker serves")
    rows = of_file(recording, fs, mode, "--cause", "direct")
    assert len(rows) == 20
    assert_made_by(rows, "origins", "submit_entry")


@pytest.mark.parametrize("fs", ["squashfs", "erofs"])
def test_reads_of_compressed_images_have_their_file(recording, fs):
    case = recording[fs]
    rows = [row for row in case.requests(case.top, "--process", "cat")
            if row["cause"] != "metadata"]
    assert {row["cause"] for row in rows} <= {"cache-miss", "readahead"}
    assert {row["file"] for row in rows} - {f"/run/{fs}/small"} == {f"/run/{fs}/large"}
    assert total(rows) > 100 * KIB
    assert_counts_match(case.result, case.top, case.stat(case.top))


def test_a_zone_append_is_a_write_at_the_place_that_the_disk_chose(recording):
    case = recording["zonefs"]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    rows = case.requests(case.top, "--op", "write")
    assert spans(rows) == [(12 * MIB + i * 64 * KIB, 64 * KIB) for i in range(5)]
    assert {(row["process"], row["cause"], row["file"]) for row in rows} == {
        ("dd", "direct", "/run/zonefs/seq/2")}


def test_writeback_by_zone_append_keeps_its_writers(recording):
    case = recording["zoned"]
    assert case.device(case.top)["write_bytes"] == case.stat(case.top).write_bytes
    rows = case.result.report("code", "--file", "/run/zoned/alternate", "--cause", "writeback")
    assert [total(row for row in rows if function in functions(row))
            for function in ("write_first", "write_second")] == [6 * MIB, 2 * MIB]
    places = spans(of_file(recording, "zoned", "alternate", "--cause", "writeback"))
    assert all(start + size <= after for (start, size), (after, _) in zip(places, places[1:]))


def test_a_cgroups_limit_shows_as_throttling(recording):
    rows = of_file(recording, "limited", "data", "--cause", "direct")
    assert len(rows) == 20 and {row["cgroup"] for row in rows} == {"/limited"}
    assert_made_by(rows, "origins", "read_direct")
    assert total(rows, "throttle_ns") > 0.5e9


def test_swap_names_the_code_that_needed_the_memory(recording):
    case = recording["swap"]
    for op, function in (("write", "fill_memory"), ("read", "bring_back")):
        rows = case.requests(case.top, "--op", op)
        assert {(row["cause"], row["file"]) for row in rows} == {("swap", f"/dev/{case.top}")}
        assert total(row for row in rows if function in functions(row)) >= 2 * MIB


def test_every_shape_of_frame_is_unwound(recording):
    rows = of_file(recording, "shapes", "data", "--cause", "direct")
    check_shapes({row["offset"] // 4096: row for row in rows}, 3)


def test_titles_directories_and_copies_have_their_names(recording):
    def files(process, cause):
        return {row["file"] for row in rows if (row["process"], row["cause"]) == (process, cause)}

    rows = recording["names"].requests(recording["names"].top)
    assert [row["title"] for row in of_file(recording, "names", "data")] == ["app: one"]
    assert "/run/names/lower" in files("ls", "metadata")
    assert files("sh", "writeback") == {"/run/names/merged/opened"}
    assert files("chmod", "writeback") == {"/run/names/upper/chmodded"}
