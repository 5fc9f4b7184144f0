"""platio names a target's code without keeping its files or their file systems busy."""

import os
import re
import resource
import shutil
from pathlib import Path

import pytest
from collecting import await_frame
from harness import line_of, run, wait_until
from harness.platio import functions
from harness.workloads import source_of
from stack_shapes import PROGRAM, own_frames, own_functions, reads

IN_OWN_MOUNTS = ("unshare", "--mount")


@pytest.fixture
def ext4(disk):
    return disk("ext4")


@pytest.fixture
def data(ext4):
    return ext4.create("data", 1 << 20)


@pytest.fixture
def mount(scratch, cleanup, root):
    """A file system that the test may unmount."""
    path = scratch / "mnt"
    path.mkdir()
    run("mount", "-t", "tmpfs", "none", path)
    cleanup.callback(run, "umount", path, status=None)
    return path


def build_in(folder, *flags):
    shutil.copy(source_of(PROGRAM), folder)
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", *flags, f"{PROGRAM}.c", "-o", "program", cwd=folder)
    return folder / "program"


def assert_has_line(row):
    assert [(frame["function"], frame["line"]) for frame in own_frames(row)[:1]] == [
        ("read_block", line_of(PROGRAM, "/* the read */"))]


def files_of(pid):
    """All that a process has open or mapped, as text."""
    links = run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout
    return links + Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("kind", ["plain", "debug file", "dwo", "chroot"])
def test_a_file_system_can_be_unmounted_after_its_program(platio, ext4, data, mount, kind):
    flags = {"dwo": ["-gsplit-dwarf"], "chroot": ["-static"]}.get(kind, [])
    program = build_in(mount, *flags)
    command = [program, data]
    if kind == "debug file":
        run("objcopy", "--only-keep-debug", program, "debug", cwd=mount)
        run("objcopy", "--strip-all", "--add-gnu-debuglink=debug", program, cwd=mount)
    elif kind == "chroot":
        (mount / "data").touch()
        # No other process has this root, so platio can find the program only while it lives.
        script = ('mount --bind "$0" mnt/data; chroot mnt /program /data "$@" linger; '
                  'umount mnt/data')
        command = ["sh", "-ec", script, data]
    collection = platio.start("--device", ext4.name, "--", "sh", "-ec",
                              '"$@" once 0; read _ || true; umount mnt', "sh", *command)
    await_frame(platio, collection, "read_block")
    assert_has_line(reads(collection.finish())[0])


@pytest.mark.timing
def test_an_unmount_soon_after_a_program_never_finds_it_busy(platio, ext4, data, workload, scratch):
    """platio has half a second to copy the program."""
    (scratch / "mnt").mkdir()
    script = ('for block in 0 1 2 3; do mount -t tmpfs none mnt; cp "$0" mnt/p; '
              'mnt/p "$1" once $block; sleep .5; umount mnt || echo busy; done')
    result = platio.collect("--device", ext4.name, "--", *IN_OWN_MOUNTS, "sh", "-ec", script,
                            workload(PROGRAM), data)
    assert len(reads(result)) == 4 and "busy" not in result.stdout


@pytest.mark.timing
def test_a_program_keeps_its_lines_after_its_file_system_is_gone(platio, ext4, data, workload,
                                                                 scratch):
    """The unmount follows at once, and each round has a new file system."""
    (scratch / "mnt").mkdir()
    script = ('for block in $(seq 0 19); do mount -t tmpfs none mnt; cp "$0" mnt/p; '
              'mnt/p "$1" once $block; umount mnt || echo busy; done')
    result = platio.collect("--device", ext4.name, "--", *IN_OWN_MOUNTS, "sh", "-c", script,
                            workload(PROGRAM), data)
    named = [own_functions(row) for row in reads(result).values()]
    # Whenever the scheduler keeps platio waiting, it races with umount for a few microseconds.
    assert result.stdout.count("busy") <= 2 and named.count(["read_block", "main"]) >= 15
    assert len(named) == 20 and all(names in ([], ["read_block", "main"]) for names in named)


def test_an_unloaded_library_is_not_held(platio, ext4, data, workload, mount):
    library = shutil.copy(workload("stack_library", "-shared", "-fPIC", "-DNAME=inside"), mount)
    collection = platio.start("--device", ext4.name, "--", workload(PROGRAM), data, "library",
                              library)
    collection.wait_for_output("ready")
    await_frame(platio, collection, "inside")
    wait_until(lambda: str(mount) not in files_of(collection.pid), "the library's release", 3)
    run("umount", mount)
    assert "inside" in functions(reads(collection.finish())[0])


def test_a_deleted_program_gives_its_space_back(platio, ext4, data, scratch):
    program = build_in(scratch)
    collection = platio.start("--device", ext4.name, "--", "sh", "-ec",
                              '"$0" "$1" all 2; rm "$0"; echo gone; read _ || true', program, data)
    collection.wait_for_output("gone")
    assert str(program) + " (deleted)" not in files_of(collection.pid)
    assert_has_line(reads(collection.finish())[0])


def collect_with_descriptors(platio, ext4, spare, *command):
    """The command starts once platio has just `spare` descriptors left."""
    collection = platio.start("--device", ext4.name, "--", "sh", "-ec",
                              'echo ready; read _; "$@" </dev/null', "sh", *command)
    collection.wait_for_output("ready")
    limit = len(os.listdir(f"/proc/{collection.pid}/fd")) + spare if spare else 3
    resource.prlimit(collection.pid, resource.RLIMIT_NOFILE, (limit, limit))
    collection.send()
    return collection.finish(status=None)


def test_more_libraries_than_descriptors(platio, ext4, data, workload, scratch):
    library = workload("stack_library", "-shared", "-fPIC", "-DNAME=inside")
    copies = [str(shutil.copy(library, scratch / f"lib{i}.so")) for i in range(100)]
    row = reads(collect_with_descriptors(platio, ext4, 30, "env", f"LD_PRELOAD={':'.join(copies)}",
                                         workload(PROGRAM), data, "library", library))[0]
    assert_has_line(row)
    assert "inside" in functions(row) and row["stack_complete"]


def test_a_warning_names_the_lack_of_descriptors(platio, ext4, data, workload):
    result = collect_with_descriptors(platio, ext4, 0, workload(PROGRAM), data, "all", 2)
    notes = result.text("quality")
    assert re.search("too few file descriptors.*no names", notes) and "deleted" not in notes
