"""Who becomes a target, and when a collection ends."""

import contextlib
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from collecting import (OBEDIENT, await_recording, read_command, reads_on, state_of, stored_text,
                        tell)
from harness import Result, need_tool, run, total, wait_until


def calls_on(result, file):
    """Only targets have their calls recorded."""
    return total(result.report("calls"), "count", call="read", file=str(file))


@pytest.fixture
def shell(spawn):
    def start(*command):
        process = spawn(*(command or OBEDIENT))
        process.wait_for_output("ready")
        return process

    return start


def test_attaching_takes_in_old_and_new_descendants_only(platio, disk, shell):
    ext4 = disk("ext4")
    mine, other = ext4.create("mine", 1 << 20), ext4.create("other", 1 << 20)
    parent, bystander = shell("sh", "-c", '"$@"; true', "sh", *OBEDIENT), shell()
    collection = platio.start("--device", ext4.name, "-p", parent.pid)
    await_recording(platio, collection)
    tell(parent, read_command(mine, 7))
    tell(bystander, read_command(other, 5))
    parent.wait()
    result = collection.finish()
    assert (calls_on(result, mine), calls_on(result, other)) == (7, 0)
    assert reads_on(result, ext4) == 12


def test_attaching_lasts_until_the_last_child_ends(platio, shell, scratch, root):
    os.mkfifo(scratch / "gate")
    parent = shell()
    collection = platio.start("-p", parent.pid)
    await_recording(platio, collection)
    tell(parent, f"cat {scratch}/gate & true")
    parent.wait()
    time.sleep(0.3)  # several looks at the targets
    assert platio.run("control", "status", "-r", collection.path).stdout.startswith("recording")
    (scratch / "gate").write_text("")
    assert "the target ended" in stored_text(collection.finish())


@pytest.mark.parametrize("program, typed", [
    ("sh{}", "sh{}"), ("a-name-past-fifteen-{}", "a-name-past-fifteen-{}"), ("dpdk-{}", "{}")])
def test_attaching_by_name(platio, shell, scratch, program, typed):
    program, typed = (name.format(f"p{os.getpid()}") for name in (program, typed))
    shutil.copy(shutil.which("sh"), scratch / program)
    target = shell(scratch / program, *OBEDIENT[1:])
    collection = platio.start("--target-process", typed, analysis="hotspots")
    await_recording(platio, collection)
    target.wait()
    assert "the target ended" in stored_text(collection.finish())


@pytest.fixture
def cgroup(root, cleanup):
    for top in ("/sys/fs/cgroup/unified", "/sys/fs/cgroup"):
        if Path(top, "cgroup.controllers").exists() and os.access(top, os.W_OK):
            path = Path(top, f"platio-test-{os.getpid()}")
            for each in (path, path / "below"):
                each.mkdir()
                cleanup.callback(remove_cgroup, each)
            return path
    pytest.skip("needs a writable cgroup2 hierarchy")


def remove_cgroup(path):
    def removed():
        with contextlib.suppress(OSError):
            path.rmdir()
        return not path.exists()

    wait_until(removed, f"{path} to be empty")


def test_a_cgroup_takes_in_members_and_newcomers(platio, cgroup, disk, shell):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    member, newcomer = shell(), shell()
    (cgroup / "below/cgroup.procs").write_text(str(member.pid))
    collection = platio.start("--device", ext4.name, "--target-cgroup", cgroup.name)
    await_recording(platio, collection)
    tell(newcomer, read_command(data, 1))
    (cgroup / "cgroup.procs").write_text(str(newcomer.pid))
    tell(member, read_command(data, 2))
    member.wait()
    tell(newcomer, read_command(data, 4))
    newcomer.wait()
    assert calls_on(collection.finish(), data) == 6


def test_system_wide_ends_after_its_duration(platio, disk):
    result = platio.collect("-a", "--device", disk(None).name, "-d", "0.2")
    assert "the duration was reached" in stored_text(result)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_an_attachment_with_a_whole_result(platio, shell, number):
    target = shell()
    collection = platio.start("-p", target.pid, analysis="hotspots")
    await_recording(platio, collection)
    collection.signal(number)
    assert "interrupted" in stored_text(collection.finish())
    tell(target, "true")


def test_the_command_outlives_the_duration_and_gives_the_status(platio):
    collection = platio.start("-d", "0.1", "--", *OBEDIENT, analysis="hotspots")
    collection.wait_for_output("recording is over")
    assert "the duration was reached" in stored_text(Result(collection.path))
    collection.send("exit 7\n")
    collection.finish(7)


def test_a_signal_for_platio_alone_leaves_the_command_running(platio):
    collection = platio.start("--", *OBEDIENT, analysis="hotspots")
    collection.wait_for_output("ready")
    collection.signal(signal.SIGTERM)
    wait_until(lambda: state_of(collection.pid) == "Z", "platio to exit")
    tell(collection, "true")
    result = collection.finish(128 + signal.SIGTERM)
    assert "is left running" in result.stderr
    assert "interrupted" in stored_text(result)


def test_ctrl_c_reaches_the_command_and_leaves_a_whole_result(platio, terminal, scratch):
    script = "trap 'exit 9' INT; echo ready; read _"
    screen = terminal(platio.path, "collect", "hotspots", "--", "sh", "-c", script, cwd=scratch)
    screen.wait_for("ready")
    screen.press("C-c")
    assert screen.wait() == 9
    assert "interrupted" in stored_text(Result(scratch / "r000hs"))


@pytest.mark.parametrize("deeper", [(), ("unshare", "-pf", "--mount-proc")], ids=["same", "deeper"])
def test_in_a_pid_namespace_pids_are_platios_own(platio, disk, scratch, deeper):
    need_tool("unshare")
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    script = f"echo $$; exec {' '.join(deeper)} {read_command(data, 9)}"
    ran = run("unshare", "-pf", "--mount-proc", platio.path, "collect", "disk-io", "-r",
              scratch / "result", "--device", ext4.name, "--", "sh", "-c", script)
    rows = Result(scratch / "result").report("requests", "--file", data)
    # unshare forks once, and nothing else in this namespace takes a pid but platio's threads.
    pids = {row["pid"] for row in rows}
    assert len(rows) == 9 and len(pids) == 1
    assert pids.pop() - int(ran.stdout) in (range(1, 20) if deeper else [0])
    assert all(row["stack"] for row in rows)
