"""Cold files on file systems that read compressed blocks into pages of their own."""

import random
import shutil
import sys

import pytest
from harness import cached, evict, need_tool, run, total
from harness.disks import kernel_mounts, unmount

KIB = 1 << 10
IMAGES = {
    "squashfs": ("mksquashfs", "{tree}", "{image}", "-mem", "64M"),
    "erofs": ("mkfs.erofs", "-zlz4", "{image}", "{tree}"),
}
SMALL = [f"small{number:02}" for number in range(60)]
TOUCH = ("import mmap, sys; file = open(sys.argv[1], 'rb')\n"
         "mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[::4096]")
each_image = pytest.mark.parametrize("fs", IMAGES)


def text(size):
    """Compresses to about half."""
    return random.randbytes(size // 4).hex().encode() * 2


@pytest.fixture
def mounted(disk, scratch, cleanup):
    def mount(fs):
        need_tool(IMAGES[fs][0])
        if not kernel_mounts(fs):
            pytest.skip(f"needs a kernel with {fs}")
        tree, image, device = scratch / "tree", scratch / "image", disk(None)
        tree.mkdir()
        for name in SMALL:
            (tree / name).write_bytes(text(8 * KIB))
        for name in "read", "mapped":
            (tree / name).write_bytes(b"".join(text(2 * KIB) for _ in range(1000)))
        shutil.copy("/bin/true", tree / "program")
        run(*(word.format(tree=tree, image=image) for word in IMAGES[fs]))
        device.path.write_bytes(image.read_bytes())
        evict(device.path)
        run("mount", "-t", fs, "-o", "ro", device.path, device.mount)
        cleanup.callback(unmount, device.mount)
        return device
    return mount


@each_image
def test_reads_faults_and_programs_have_their_file_and_cause(platio, mounted, fs):
    device = mounted(fs)
    before = device.stat()
    result = platio.collect("--device", device.name, "--", "sh", "-ec",
                            'cd "$0"; ls -l; cat read >/dev/null; ./program; "$1" -c "$2" mapped',
                            device.mount, sys.executable, TOUCH)
    rows = result.report("code")
    assert total(rows) == (device.stat() - before).read_bytes
    assert {row["cause"] for row in rows if not row["file"]} <= {"metadata"}
    causes = {name: {row["cause"] for row in rows if row["file"] == str(device.mount / name)}
              for name in ("read", "mapped", "program")}
    assert causes["read"] - {"readahead"} == {"cache-miss"}
    assert causes["mapped"] - {"readahead"} == {"fault"}
    assert causes["program"]
    for name in "read", "mapped":
        assert total(rows, file=str(device.mount / name)) > 0.4 * total(rows)


def test_cold_files_are_misses_and_warm_ones_hits(platio, mounted):
    device = mounted("squashfs")

    def hits():
        result = platio.collect("--device", device.name, "--", "sh", "-ec",
                                'cd "$0"; cat "$@" >/dev/null', device.mount, *SMALL)
        return [row["hit_pct"] for row in result.report("page-cache", "--file", device.mount / "*")]

    assert hits() == [0] * len(SMALL)
    with cached(*(device.mount / name for name in SMALL)):
        assert 0 not in hits()


def test_a_container_sees_its_own_paths_through_an_overlay(platio, mounted, scratch):
    """As Apptainer does it."""
    device = mounted("squashfs")
    for name in "empty", "root":
        (scratch / name).mkdir()
    result = platio.collect(
        "--device", device.name, "--", "unshare", "-m", "sh", "-ec",
        'mount -t overlay -o "lowerdir=$1/empty:$0" overlay "$1/root"; cd "$1/root"\n'
        'cat read >/dev/null; "$2" -c "$3" mapped', device.mount, scratch, sys.executable, TOUCH)
    assert {(row["file"], row["cause"]) for row in result.report("code")
            if row["cause"] not in ("metadata", "readahead")} == {
        (str(scratch / "root/read"), "cache-miss"), (str(scratch / "root/mapped"), "fault")}


def test_compressed_btrfs_tells_misses_from_readahead(platio, disk):
    device = disk("btrfs", mount_options="noatime,compress-force=zstd")
    path = device / "data"
    path.write_bytes(text(8192 * KIB))
    evict(path)
    result = platio.collect("--device", device.name, "--", "dd", f"if={path}", "of=/dev/null",
                            "bs=16k")
    rows = [row for row in result.report("code", "--op", "read") if row["cause"] != "metadata"]
    assert {row["file"] for row in rows} == {str(path)}
    assert 0 < total(rows, cause="cache-miss") < total(rows, cause="readahead")
