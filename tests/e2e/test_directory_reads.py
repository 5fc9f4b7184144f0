"""Reads of directories have their names, by the file system's own account of its blocks."""

import os
import re

import pytest
from harness import need_tool, run

SECTOR, BLOCK = 512, 4096
# Large enough for an index of several blocks, for one block, and for xfs to keep it in its inode.
SIZES = {"listed": 1500, "searched": 1500, "searched/inner": 30, "tiny": 1}
WORK = "ls -U listed >/dev/null; stat searched/{name} searched/inner/{name} tiny/{name} >/dev/null"


def name(number):
    return f"a-name-that-is-long-enough-to-fill-blocks-{number}"


def populate(top):
    for folder in SIZES:
        (top / folder).mkdir(parents=True)
    # In turns, so that the directories' blocks are neighbours.
    for number in range(max(SIZES.values())):
        for folder in (folder for folder, size in SIZES.items() if number < size):
            (top / folder / name(number)).touch()


def blocks_of(disk, inode):
    """The sectors at which the blocks of a directory start. The disk is not mounted."""
    if disk.fs == "ext4":
        blocks = run("debugfs", "-R", f"blocks <{inode}>", disk.path).stdout.split()
        status = run("debugfs", "-R", f"stat <{inode}>", disk.path).stdout
        tree = re.findall(r"\(ETB\d\):(\d+)", status)
        return {int(block) * BLOCK // SECTOR for block in blocks if block not in tree}
    extents = re.findall(r"startblock (\d+) \S+ count (\d+)", run(
        "xfs_db", "-r", "-c", f"inode {inode}", "-c", "bmap", disk.path).stdout)
    commands = [word for start, count in extents for block in range(int(count))
                for word in ("-c", f"convert fsblock {int(start) + block} daddr")]
    answers = run("xfs_db", "-r", *commands, disk.path).stdout if commands else ""
    return set(map(int, re.findall(r"\((\d+)\)", answers)))


def owners_after_remount(disk, shown):
    """The path for each block of the directories, which are then out of every cache."""
    inodes = {path: os.stat(real).st_ino for real, path in shown.items()}
    run("umount", disk.mount)
    owners = {sector: str(path) for path, inode in inodes.items()
              for sector in blocks_of(disk, inode)}
    run("mount", "-o", "noatime", disk.path, disk.mount)
    return owners


def check(result, owners):
    """Returns the directories that were named."""
    rows = result.report("requests", "--op", "read", "--cause", "metadata")
    assert [row for row in rows if row["file"] is None], "inodes were read too"
    for row in rows:
        # A request that merged several bios may have several files.
        sectors = range(row["sector"], row["sector"] + row["bytes"] // SECTOR, BLOCK // SECTOR)
        assert row["file"] in {owners.get(sector) for sector in sectors}, row
    return {row["file"] for row in rows} - {None}


@pytest.mark.parametrize("fs, tool", [("ext4", "debugfs"), ("xfs", "xfs_db")])
@pytest.mark.parametrize("through", ["itself", "overlay"])
def test_only_a_directorys_own_blocks_have_its_name(platio, disk, scratch, fs, tool, through):
    need_tool(tool)
    volume = disk(fs)
    populate(volume / "tree")
    top, enter = volume / "tree", "true"
    if through == "overlay":
        top, empty = scratch / "merged", scratch / "empty"
        top.mkdir()
        empty.mkdir()
        enter = f"mount -t overlay overlay -o lowerdir={empty}:{volume / 'tree'} {top}"
    shown = {volume / "tree" / folder: top / folder for folder in ("", *SIZES)}
    owners = owners_after_remount(volume, shown | {volume.mount: volume.mount})
    result = platio.collect("--device", volume.name, "--", "unshare", "-m", "sh", "-ec",
                            f"{enter}; cd {top}; " + WORK.format(name=name(0)))
    assert check(result, owners) >= {str(top / folder) for folder in SIZES if folder != "tiny"}


def test_btrfs_names_the_directory_that_is_listed_and_no_other(platio, disk):
    volume = disk("btrfs")
    populate(volume.mount)
    run("umount", volume.mount)
    run("mount", "-o", "noatime", volume.path, volume.mount)
    result = platio.collect("--device", volume.name, "--", "sh", "-ec",
                            f"cd {volume.mount}; " + WORK.format(name=name(0)))
    rows = result.report("files", "--op", "read", "--cause", "metadata")
    assert {row["file"] for row in rows} - {None} == {str(volume / "listed")}
