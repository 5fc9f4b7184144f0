"""`monitor` as a service: saved incidents, their budget and command, restarts, bounds and unit."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import stat
from pathlib import Path

import pytest
from collecting import NOBODY, OBEDIENT, SUDO, read_command, stored_text, tell
from harness import (BUILD, Collection, Process, Result, functions, line_of, need_tool, run, total,
                     wait_until)
from harness.disks import unmount
from stalls import frozen, held, write_command

# Long enough that a loaded machine makes no stall of its own.
SLOW = ("--save-on-slow", "1s")
# A shell that took this for its own text would make a file.
AWKWARD = "sa ved'$(touch pasted)\";"


@pytest.fixture
def shell(spawn):
    """The only target, so that threads which other tests block are no incident here."""
    process = spawn(*OBEDIENT)
    process.wait_for_output("ready")
    return process


@pytest.fixture
def monitor(platio, cleanup, scratch, shell):
    """Each start has the same result, as a service's has."""
    def start(*arguments, **options):
        collection = cleanup.enter_context(Collection(
            scratch / "live", "monitor", "--no-summary", "-p", shell.pid, *arguments, cwd=scratch,
            **options))
        collection.wait_for_output("recording into")
        return collection

    return start


def begin(shell, command):
    """Returns the pid of a command that the shell now runs in the background."""
    tell(shell, f'{command} & echo "pid $!"')
    return int(re.findall(r"^pid (\d+)", shell.stdout, re.M)[-1])


def results_in(folder):
    return sorted(path for path in folder.glob("2*Z-*") if not path.is_symlink())


@contextlib.contextmanager
def incident(collection, shell, obstacle, command):
    """Gives the pid of a command that is blocked, once the collection has noticed."""
    note = collection.path / "unsaved-incident"
    wait_until(lambda: not note.exists(), "the last incident to be done with")
    with obstacle:
        pid = begin(shell, command)
        wait_until(note.exists, "an incident")
        yield pid
    tell(shell, "wait")


def stall(*arguments):
    with incident(*arguments) as pid:
        return pid


def await_text(collection, text, count=1):
    wait_until(lambda: collection.stderr.count(text) >= count or not collection.running(), text)
    assert collection.running(), str(collection)


def saved_by(collection, number):
    await_text(collection, ": saved /", number)
    return Result(Path(re.findall(r": saved (/.*?Z-[^:]*): ", collection.stderr)[number - 1]))


def incidents(result):
    return [(row["rule"], row["victim_pid"]) for row in result.report("advice")
            if row["kind"] == "incident"]


@pytest.mark.durations
def test_each_incident_is_saved_whole_within_a_budget(
        monitor, slow_disk, disk, workload, shell, scratch):
    need_tool("fsfreeze")
    slow, other = slow_disk("ext4"), disk("ext4")
    common, rare, log = slow.create("common", 4 << 20), slow.create("rare", 1 << 20), other / "log"
    other.create("log", 4096)
    folder, program = scratch / AWKWARD, workload("two_readers")
    os.mkfifo(scratch / "gate")
    # The first command waits, and then fails. Each lists its result.
    command = ('test "$1" = "$PLATIO_RESULT" || exit 9; '
               'mkdir first 2>/dev/null && { read _ <gate; ls "$1" >first/list; exit 3; }; true')
    collection = monitor("--device", slow.name, "--device", other.name, *SLOW, "--save-dir", folder,
                         "--save-every", 0, "--save-budget", 1, "--on-save", command,
                         "--max-cost", 100, env=SUDO, umask=0)
    before = slow.stat()

    reader = stall(collection, shell, held(slow, rare), f"{program} {common} {rare}")
    first = saved_by(collection, 1)
    assert ("device-stall", reader) in incidents(first)
    slowest = first.report("slow", "--from", "slow-request")[0]
    assert slowest["file"] == str(rare)
    assert line_of("two_readers", "the rare read") in [frame["line"] for frame in slowest["stack"]]
    assert first.report("requests", "--to", "slow-request", "--file", common), "no lead-up"
    assert "the rare read" in stored_text(first)
    quality = first.quality()
    assert (quality["finished"], quality["damaged_chunks"]) == (1, 0)
    assert "a request (read)" in quality["warning:--save-on-slow"]
    for path in (folder, first.path, *first.path.glob("[0s]*")):
        assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (
            NOBODY.pw_uid, 0o700 if path.is_dir() else 0o600), path

    # All of these are older than the next result, and none is for platio to remove.
    copy, link, own = folder / "2001Z-copy", folder / "2002Z-link", folder / "2003Z-own"
    shutil.copytree(first.path, copy)
    elsewhere = shutil.copytree(first.path, scratch / link.name)
    (elsewhere / "saved-by-platio").write_text(link.name)
    link.symlink_to(elsewhere)
    own.mkdir()
    (own / "000000.plt").touch()

    wait_until((scratch / "first").exists, "the first command")
    writer = stall(collection, shell, frozen(other), write_command(log))
    second = saved_by(collection, 2)
    assert ("file-system-stall", writer) in incidents(second)
    await_text(collection, "more than --save-budget", 2)
    assert (first.path / "000000.plt").exists()
    (first.path / "my notes").touch()
    (scratch / "gate").write_text("\n")
    await_text(collection, "exited with status 3")
    await_text(collection, f"removed {first.path}")
    kernel, live = slow.stat() - before, collection.interrupt()

    assert "000000.plt" in (scratch / "first" / "list").read_text()
    assert [path.name for path in first.path.iterdir()] == ["my notes"]
    assert all((path / "000000.plt").exists() for path in (copy, link, own))
    assert not (scratch / "pasted").exists() and not list(folder.glob(".*"))
    quality = live.quality()
    assert quality["incidents"] >= quality["saved_results"] == live.stderr.count(": saved /")
    assert quality["failed_save_commands"] == 1
    assert total(live.report("devices", "--device", slow.name), "reads") == kernel.reads


@pytest.mark.durations
def test_a_restart_saves_what_a_killed_run_could_not(
        monitor, platio, slow_disk, shell, spawn, scratch):
    need_tool("fio")
    slow, folder = slow_disk("ext4"), scratch / "saved"
    file = slow.create("file", 4096)
    arguments = ("--device", slow.name, *SLOW, "--save-dir", folder, "--save-budget", 1)
    first = monitor(*arguments)
    rival = spawn(platio.path, "collect", "monitor", "-r", first.path, *arguments)
    # It waits out of sight, so only its request in flight tells of it.
    command = (f"fio --name=read --filename={file} --thread --ioengine=libaio --direct=1 "
               "--size=4k --output=/dev/null")
    with incident(first, shell, held(slow, file), command) as reader:
        assert "another platio is recording" in rival.wait(125).stderr
        live = Result(first.path)
        wait_until(lambda: ("device-stall", reader) in incidents(live)
                   and "incidents" in live.quality(), "the stall to be written")
        first.signal(signal.SIGKILL)
        first.finish(-signal.SIGKILL)
    # What a kill in the middle of a save leaves.
    half = folder / ".2000Z-half.tmp"
    half.mkdir()
    (half / "saved-by-platio").write_text("2000Z-half")
    (half / "000000.plt").touch()

    second = monitor(*arguments, "--save-every", 3600)
    [rescued] = results_in(folder)
    assert ("device-stall", reader) in incidents(Result(rescued)) and not half.exists()
    assert Result(scratch / "live.previous").quality()["incidents"] >= 1

    # The next takes the place of the last run's. The one after it comes too soon.
    stall(second, shell, held(slow, file), read_command(file, 1))
    await_text(second, f"removed {rescued}")
    stall(second, shell, held(slow, file), read_command(file, 1))
    await_text(second, "too soon")
    assert second.interrupt().quality()["unsaved_incidents"] >= 1
    assert len(results_in(folder)) == 1


@pytest.mark.durations
def test_a_full_disk_is_counted_and_recording_goes_on(monitor, slow_disk, shell, scratch, cleanup):
    slow, folder = slow_disk("ext4"), scratch / "saved"
    file = slow.create("file", 4096)
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=8k", "none", folder)
    cleanup.callback(unmount, folder)
    collection = monitor("--device", slow.name, *SLOW, "--save-dir", folder, "--save-every", 0)
    stall(collection, shell, held(slow, file), read_command(file, 1))
    await_text(collection, "No space left on device")
    assert str(file) not in collection.stderr
    assert "cannot save an incident" in collection.stderr and not list(folder.iterdir())

    # One that is still going on at the end is saved then.
    run("mount", "-o", "remount,size=64m", folder)
    with incident(collection, shell, held(slow, file), read_command(file, 1)) as reader:
        collection.signal(signal.SIGTERM)
    assert collection.finish().quality()["failed_saves"] >= 1
    assert ("device-stall", reader) in incidents(Result(results_in(folder)[-1]))


def test_root_refuses_a_strangers_folder(platio, scratch, root):
    (scratch / "theirs").mkdir()
    os.chown(scratch / "theirs", NOBODY.pw_uid, -1)
    refused = platio.run("collect", "monitor", *SLOW, "--save-dir", scratch / "theirs", status=125)
    assert "belongs to another user" in refused.stderr


def test_only_its_own_result_is_set_aside(platio, scratch, root):
    (scratch / "mine").mkdir()
    (scratch / "mine" / "000000.plt").write_text("mine")
    refused = platio.run("collect", "monitor", "-r", scratch / "mine", *SLOW, status=125)
    assert "already exists" in refused.stderr
    assert [path.read_text() for path in scratch.glob("mine*/*")] == ["mine"]


def test_the_recording_is_bounded_by_size(monitor, disk, spawn):
    need_tool("fio")
    raw = disk(None)
    collection = monitor("--device", raw.name, "--keep-size", "1M")
    load = spawn("fio", "--name=load", f"--filename={raw.path}", "--rw=randread", "--direct=1",
                 "--ioengine=libaio", "--iodepth=32", "--time_based", "--runtime=1h", "--thread")
    wait_until(lambda: not (collection.path / "000001.plt").exists(), "the oldest part to go")
    load.close()
    result = collection.interrupt()
    assert len(list(result.path.glob("*.plt"))) == 10 and result.quality()["discarded_ns"] > 0


def test_monitor_is_a_flight_recorder_unless_it_has_an_end(platio, disk):
    device = ("--device", disk(None).name)
    assert "keep_last_ns" in stored_text(platio.collect(*device, "--", "true", analysis="monitor"))
    assert "keep_last_ns" not in stored_text(platio.collect(*device, "-d", 0.1, analysis="monitor"))


@pytest.mark.parametrize("arguments, message", [
    (["--save-dir", "x"], "--save-dir needs --save-on-slow"),
    (["--on-save", "true"], "--on-save needs --save-on-slow"),
    (["--save-on-slow", "0s"], "more than 0"),
    ([*SLOW, "--stop-on-slow", "1s"], "choose one"),
    ([*SLOW, "--save-dir", "no/such/folder"], "cannot save results in no/such/folder"),
    (["--keep-size", "4k"], "at least 1 MiB"),
])
def test_wrong_options_are_refused(platio, arguments, message):
    assert message in platio.run("collect", "monitor", *arguments, status=125).stderr


def test_the_units_command_works_with_the_units_capabilities(
        platio, disk, workload, scratch, cleanup):
    need_tool("setpriv")
    text = (BUILD / "systemd" / "platio.service").read_text().replace("\\\n", " ")
    unit = dict(re.findall(r"^(\w+)=(.*)", text, re.M))
    ext4, program = disk("ext4"), shutil.copy(platio.path, scratch / "program")
    common, rare = ext4.create("common", 4 << 20), ext4.create("rare", 1 << 20)
    (scratch / "platio").mkdir(0o700)
    os.chown(scratch / "platio", NOBODY.pw_uid, NOBODY.pw_gid)
    words = shlex.split(unit["ExecStart"].replace("%S", str(scratch))
                        .replace("$PLATIO_OPTIONS", f"--device {ext4.name} --max-cost 100"))
    capabilities = unit["AmbientCapabilities"].lower().replace("cap_", "+").replace(" ", ",")
    service = cleanup.enter_context(Process(
        "nice", "-n", unit["LimitNICE"],
        "setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups",
        "--no-new-privs", f"--bounding-set=-all,{capabilities}", f"--inh-caps={capabilities}",
        f"--ambient-caps={capabilities}", program, *words[1:], cwd="/"))
    service.wait_for_output("recording into")
    private = scratch / "private"
    private.mkdir(0o700)
    run(shutil.copy(workload("two_readers"), private), common, rare)
    service.signal(signal.SIGTERM)
    service.wait()
    rows = Result(scratch / "platio" / "live").report("requests", "--file", rare)
    assert len(rows) == 5 and all("main" in functions(row) for row in rows)

    if shutil.which("systemd-analyze"):
        (scratch / "platio.service").write_text(text.replace(words[0], str(program)))
        checked = run("systemd-analyze", "verify", "--man=no", scratch / "platio.service")
        assert "platio.service" not in checked.stderr
