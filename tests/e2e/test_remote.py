"""Remote mounts as devices, on this kernel: against a FUSE server's own log, and strace."""

import collections
import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from chromium import start_chromium
from collecting import SUDO, await_recording, stored_text
from harness import (Platio, Result, compile_workload, evict, functions, line_of, need_tool, run,
                     total, wait_until)
from harness.disks import unmount
from harness.mirror import SERVER, Mirror, is_mounted, kernel_traces_fuse, need_fuse
from harness.workloads import source_of

KIB, MIB, MS = 1 << 10, 1 << 20, 1_000_000
SLOW_MS, CROWD = 200, 32
WORK = ["read=plain", "read=slow", "list=slow-folder", "names", "write", "fault"]
PLANTED = {"the read": ("READ", "slow"), "the listing": ("READDIR", "slow-folder"),
           "the mkdir": ("MKDIR", "new-slow"), "the fault": ("READ", "mapped-slow")}

pytestmark = pytest.mark.skipif(not kernel_traces_fuse(), reason="needs FUSE tracepoints")


@pytest.fixture
def mirror(cleanup):
    return lambda *features, **options: cleanup.enter_context(Mirror(*features, **options))


def at_line(rows, marker):
    line = line_of("mount_work", f"/* {marker} */")
    return [row for row in rows if any(
        frame["line"] == line and frame["source"].endswith("mount_work.c")
        for frame in row["stack"] or [])]


def fill(mount):
    for name in ("plain", "slow", "mapped-slow"):
        mount.create(name, 64 * KIB)
    (mount.folder / "slow-folder").mkdir()


Recorded = collections.namedtuple("Recorded", "result mount served requests")


@pytest.fixture(scope="module", params=["writeback", "write-through"])
def recorded(request, workload, tmp_path_factory):
    """The mount is gone by the time that the tests read the result."""
    with contextlib.ExitStack() as stack:
        mount = stack.enter_context(Mirror("log", f"slow={SLOW_MS}", request.param))
        fill(mount)
        before = mount.served()
        result = Platio(tmp_path_factory.mktemp("remote"), stack).collect(
            "--device", mount / "plain", "--", workload("mount_work"), mount.mount, *WORK)
        wait_until(lambda: mount.served()["RELEASE"] == 4, "the last release")
        served = mount.served() - before
    return Recorded(result, mount.mount, served, result.report("requests"))


def test_counts_equal_the_servers(recorded):
    assert collections.Counter(row["command"] for row in recorded.requests) == recorded.served
    device = recorded.result.row("devices")
    assert (device["device"], device["kind"]) == (str(recorded.mount), "fuse")
    assert (device["file_system"], device["server"]) == ("fuse.mirrorfs", "mirrorfs")
    assert device["requests"] == recorded.served.total()
    assert (device["reads"], device["writes"], device["flushes"]) == tuple(
        recorded.served[name] for name in ("READ", "WRITE", "FSYNC"))
    assert (device["read_bytes"], device["write_bytes"]) == (3 * 64 * KIB, 2 * MIB)


def test_what_means_nothing_is_null(recorded):
    for column in ("sector", "bios", "requeues", "throttle_ns", "retransmissions"):
        assert {row[column] for row in recorded.requests} == {None}, column
    device = recorded.result.row("devices")
    assert [device[name] for name in ("discards", "empty_writes", "throttle_ns")] == [None] * 3


def test_planted_delays_lead_slow_with_their_paths_and_lines(recorded):
    slow = recorded.result.report("slow", "--slower-than", f"{SLOW_MS}ms")
    for marker, (command, name) in PLANTED.items():
        rows = [row for row in at_line(slow, marker) if row["command"] == command]
        assert str(recorded.mount / name) in {row["file"] for row in rows}, marker
        assert "mount_work" in {row["waiter"] for row in rows}, marker
        assert all(f"{command} " in row["why"] and "server" in row["why"] for row in rows)


def test_metadata_has_its_call_path_and_status(recorded):
    def made(marker):
        return {(row["command"], row["syscall"], row["status"], Path(row["file"]).name)
                for row in at_line(recorded.requests, marker) if row["op"] == "metadata"}

    assert ("LOOKUP", "newfstatat", "ENOENT", "missing") in made("the failed look-up")
    assert {("FLUSH", "close", "ok", name) for name in ("plain", "slow")} <= made("the close")
    assert all(row["file"] for row in recorded.requests if row["command"] == "RELEASE")
    assert " failed" not in recorded.result.text()


def test_written_bytes_reach_their_lines(recorded):
    code = recorded.result.report("code", "--op", "write")
    assert total(at_line(code, "the first half")) == total(at_line(code, "the second half")) == MIB
    assert [row["op"] for row in at_line(recorded.requests, "the sync")
            if row["command"] == "FSYNC"] == ["flush"]
    assert recorded.result.report("dirty") == []


def test_calls_are_set_against_requests(recorded):
    cache = recorded.result.row("page-cache", "--file", recorded.mount / "plain")
    assert (cache["asked_bytes"], cache["device_bytes"], cache["byte_hit_pct"],
            cache["unused_bytes"]) == (64 * KIB, 64 * KIB, 0, 0)
    written = recorded.result.row("amplification", "--file", recorded.mount / "written")
    assert (written["asked_bytes"], written["amplification"]) == (2 * MIB, 1)


def test_every_view_and_export_has_the_mount(recorded, tmp_path):
    result, name, count = recorded.result, str(recorded.mount), len(recorded.requests)
    summary = result.text()
    assert "The targets' threads waited" in summary and f"Requests on {name}" in summary
    assert total(result.report("histogram"), "count", metric="latency") == count
    assert total(result.report("files"), "write_bytes", file=f"{name}/written") == 2 * MIB
    assert total(result.report("requests", "--device", f"{name}/any/file"), op="write") == 2 * MIB
    assert f"iops:{name}" in result.text("timeline", "--format", "csv")
    assert str(recorded.served["LOOKUP"]) in result.run(
        "sql", "select count(*) from requests where command = 'LOOKUP'").stdout.split()
    assert "metadata" in run(Platio.path, "diff", result.path, result.path, "--format",
                             "json").stdout
    result.run("html", "-o", tmp_path / "page.html")
    assert "list_folder" in result.run("export", "folded", "-o", "-").stdout
    result.run("export", "perfetto", "-o", tmp_path / "trace")
    assert b"READDIR" in (tmp_path / "trace").read_bytes()
    result.run("export", "sqlite", "-o", tmp_path / "db")
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
        assert database.execute("select count(*) from requests").fetchone() == (count,)
    replay = result.run("export", "fio", "-o", "-").stdout
    assert sum(map(int, re.findall(r" write \d+ (\d+)", replay))) == 2 * MIB
    assert f"left out {count} requests" in result.run("export", "blktrace", "-o",
                                                      tmp_path / "blk").stderr
    result.run("export", "sddf", "-o", tmp_path / "all.sddf")
    run(Platio.path, "import", tmp_path / "all.sddf", "-r", tmp_path / "again")
    assert Result(tmp_path / "again").report("requests") == recorded.requests


@pytest.mark.timing
def test_waits_agree_with_strace(platio, mirror, workload):
    """strace also counts turns in the run queue, which the delays have to dwarf."""
    need_tool("strace")
    mount = mirror("slow=1000")
    fill(mount)
    result = platio.collect("--device", mount.mount, "--", "strace", "-c", "-w", "-o", "seen",
                            workload("mount_work"), mount.mount, "read=slow", "list=slow-folder")
    seen = (platio.directory / "seen").read_text()
    seen_ns = 1e9 * float(re.findall(r"^\S+ +(\S+) .* total$", seen, re.M)[0])
    waited_ns = total(result.report("waits"), "wait_ns", process="mount_work")
    print(f"waits are {waited_ns / seen_ns:.4f} of strace's {seen_ns / 1e9:.3f} s")
    assert seen_ns > 2000 * MS and waited_ns == pytest.approx(seen_ns, rel=0.05)


def test_a_read_that_only_checks_attributes_is_a_hit(platio, mirror):
    """A read that reaches past the end asks the server whether the file has grown."""
    mount = mirror()
    data = mount.create("data", 4 * KIB)
    reader = ("import os, sys\n"
              "file = os.open(sys.argv[1], os.O_RDONLY)\n"
              "for _ in range(10): os.pread(file, 8192, 0)\n")
    result = platio.collect("--device", data, "--", "python3", "-S", "-c", reader, data)
    made = collections.Counter(row["command"] for row in result.report("requests")
                               if row["syscall"] == "pread64")
    assert made["READ"] == 1 and made["GETATTR"] >= 9
    assert result.row("page-cache", "--file", data)["hit_pct"] == 90


def test_requests_that_the_server_passes_on_keep_their_thread(platio, mirror, workload):
    mount = mirror("slow=30")
    for number in range(CROWD):
        mount.create(f"crowd-slow-{number}", 256 * KIB)
    result = platio.collect("--device", mount.mount, "--", workload("mount_work"), mount.mount,
                            "crowd")
    reads = result.report("requests", "--op", "read")
    assert total(reads) == CROWD * 256 * KIB
    assert {row["process"] for row in reads} <= {"mount_work", None}
    assert total(row for row in at_line(reads, "the read")
                 if row["thread"] == Path(row["file"]).name) >= 0.9 * total(reads)


def test_a_loop_device_over_fuse_is_counted_once(platio, slow_disk):
    disk = slow_disk("ext4")
    data = disk.create("data", MIB)
    served = Path(Path("/sys/block", disk.name, "loop/backing_file").read_text().strip()).parent
    result = platio.collect("--device", disk.name, "--device", served, "--", "dd", f"if={data}",
                            "of=/dev/null", "bs=64k", "iflag=direct")
    assert {(row["device"], row["stacked"]): row["read_bytes"]
            for row in result.report("devices") if row["reads"]} == {
        (disk.name, False): MIB, (str(served), True): MIB}
    assert total(result.report("processes"), "read_bytes") == MIB
    assert total(result.report("processes", "--device", served), "read_bytes") == MIB


def test_fuse_over_a_disk_is_counted_once(platio, mirror, disk):
    below = disk("ext4")
    mount = mirror(within=below.mount)
    data = mount.create("data", MIB)
    below.settle()
    evict(mount.folder / "data")
    result = platio.collect("--device", below.name, "--device", mount.mount, "--", "cat", data)
    devices = {row["device"]: row for row in result.report("devices")}
    assert devices[below.name]["read_bytes"] >= devices[str(mount.mount)]["read_bytes"] == MIB
    assert devices[str(mount.mount)]["server_pid"] == mount.server.pid
    assert total(result.report("processes"), "read_bytes") == MIB
    assert total(result.report("requests", "--group-by", "op"), op="read") == MIB
    for narrowed in ("--device", below.name), ("--pid", mount.server.pid):
        assert total(result.report("files", *narrowed), "read_bytes",
                     file=str(mount.folder / "data")) == MIB
    assert f"pid {mount.server.pid}, which serves" in result.text()
    count = total(result.report("processes"), "requests")
    assert count < total(devices.values(), "requests")
    assert result.quality()["requests"] == count
    assert total(result.report("histogram", "--group-by", "metric"), "count",
                 metric="latency") == count
    changes = json.loads(run(Platio.path, "diff", result.path, result.path, "--format",
                             "json").stdout)
    assert total(changes, "before_requests", kind="total") == count
    result.run("html", "-o", platio.directory / "page.html")
    with start_chromium() as browser:
        browser.open(platio.directory / "page.html")
        text = browser.text("body")
    assert f"Mount {mount.mount}" in text and f"Disk {below.name}" in text
    assert f"{count} requests, 1 MiB" in text


def test_fuse_over_another_mount_is_counted_once(platio, mirror):
    below = mirror()
    mount = mirror(within=below.mount)
    data = mount.create("data", MIB)
    result = platio.collect("--device", below.mount, "--device", mount.mount, "--", "cat", data)
    assert total(result.report("devices"), "read_bytes") == 2 * MIB
    assert total(result.report("processes"), "read_bytes") == MIB


def test_a_local_call_never_stands_in_for_an_earlier_calls_mount(platio, mirror, disk, workload):
    """No walk sleeps here, so only the kernel's stack has the paths, old and new."""
    need_tool("chattr")
    mount, local = mirror("cached", "latency=5000"), disk("ext4")
    run("chattr", "+D", local.mount)  # so that changes sleep
    script = ("import os, sys\n"
              "mount, local = sys.argv[1:]\n"
              "for number in range(100):\n"
              "    os.mkdir(f'{mount}/{number}')\n"
              "    os.utime(f'{mount}/{number}')\n"
              "    os.statvfs(mount + '/'); os.stat(f'{mount}/{number}')\n"
              "    os.symlink('x', f'{local}/{number}')\n"
              "    os.stat(mount)\n"
              "    os.unlink(f'{local}/{number}')\n")
    env = {"LD_PRELOAD": str(workload("hide_tracepoint", "-shared", "-fPIC")),
           "REFUSED_TRACEPOINT": "fuse_request_send"}
    result = platio.collect("--device", mount.mount, "--", "python3", "-Sc", script, mount.mount,
                            local.mount, env=env)
    made = collections.Counter(row["command"] for row in result.report("requests"))
    print(made)
    assert result.row("devices")["kind"] == "calls"
    assert not [name for name in made if "link" in name]
    assert made["mkdir"] + made["mkdirat"] >= 50 and made["utimensat"] and made["statfs"]


def is_asking(pid):
    return Path(f"/proc/{pid}/wchan").read_text() == "request_wait_answer"


def stuck_requests(path, *filters):
    found = run(Platio.path, "report", "stuck", "-r", path, "--format", "json", *filters,
                status=None)
    return [row for row in json.loads(found.stdout or "[]") if row["kind"] == "request"]


@pytest.mark.parametrize("hang, number", [(Mirror.stopped, signal.SIGINT),
                                          (Mirror.holding, signal.SIGTERM)], ids=["Ctrl-C", "kill"])
def test_a_hung_server_shows_and_does_not_hold_platio(platio, mirror, spawn, hang, number):
    """The target's program lies on the mount too, and the server hangs from the start."""
    mount = mirror()
    shutil.copy("/bin/sh", mount.folder / "sh")
    target = spawn(mount / "sh", "-c", f"echo runs; read _; read _ <{mount / 'file'}")
    target.wait_for_output("runs")
    with hang(mount):
        collection = platio.start("--device", mount / "file", "-p", target.pid)
        await_recording(platio, collection)
        target.send()
        stuck = wait_until(lambda: stuck_requests(collection.path, "--pid", target.pid),
                           "a stuck request")
        assert [(row["device"], row["op"], row["file"]) for row in stuck] == [
            (str(mount.mount), "metadata", str(mount / "file"))]
        collection.signal(number)
        result = collection.finish(None)
        assert result.row("requests", "--pid", target.pid)["status"] == "unfinished"
        notes = " ".join(result.text("quality").split())
        assert re.search(f"{mount / 'sh'} .*did not answer", notes)


def test_threads_that_hung_before_the_start_are_stuck(platio, mirror, spawn):
    mount = mirror("direct")
    data = mount.create("data", 4 * KIB)
    script = f"exec 3<{data}; echo open; read _; read _ "
    reader, seeker, idler = (spawn("sh", "-c", script + end) for end in ("<&3", f"<{data}", ""))
    for target in reader, seeker, idler:
        target.wait_for_output("open")
    with mount.stopped():
        for target in reader, seeker:
            target.send()
            wait_until(lambda pid=target.pid: is_asking(pid), "the request")
        collection = platio.start("--device", mount.mount, "-p", reader.pid, "-p", seeker.pid,
                                  "-p", idler.pid)
        await_recording(platio, collection)
        wait_until(lambda: len(Result(collection.path).report("stuck")) >= 2, "stuck threads")
        collection.signal(signal.SIGTERM)
        stuck = collection.finish(None).report("stuck")
    assert {(row["kind"], row["pid"], row["file"]) for row in stuck} == {
        ("thread", reader.pid, str(data)), ("thread", seeker.pid, str(mount.mount))}


def test_a_hung_server_does_not_hold_a_flush(platio, mirror, spawn):
    mount = mirror("writeback")
    target = spawn("sh", "-c", f"read _; exec 3>{mount / 'dirty'}; python3 -S -c "
                   "'import os; os.write(3, bytes(8192)); print(\"wrote\", flush=True); input()'")
    collection = platio.start("--flush", "--device", mount.mount, "-p", target.pid)
    await_recording(platio, collection)
    target.send()
    target.wait_for_output("wrote")
    with mount.holding():
        collection.signal(signal.SIGTERM)
        notes = " ".join(collection.finish(None).text("quality").split())
    assert f"cannot write out {mount / 'dirty'}: a server did not answer" in notes


def test_a_hung_server_under_an_overlay_does_not_hold_platio(platio, mirror, spawn, scratch,
                                                             cleanup):
    mount = mirror()
    shutil.copy("/bin/sh", mount.folder / "sh")
    empty, merged = scratch / "empty", scratch / "merged"
    empty.mkdir()
    merged.mkdir()
    run("mount", "-t", "overlay", "-o", f"lowerdir={empty}:{mount.mount}", "overlay", merged)
    cleanup.callback(unmount, merged)
    target = spawn(merged / "sh", "-c", f"echo runs; read _; read _ <{mount / 'file'}")
    target.wait_for_output("runs")
    with mount.holding():
        collection = platio.start("--device", mount.mount, "-p", target.pid)
        await_recording(platio, collection)
        target.send()
        wait_until(lambda: is_asking(target.pid), "the request")
        collection.signal(signal.SIGTERM)
        notes = " ".join(collection.finish(None).text("quality").split())
    assert re.search("/sh .*did not answer", notes)


def test_a_hung_server_under_a_loop_device_does_not_hold_platio(platio, slow_disk, spawn):
    disk = slow_disk("ext4")
    program, data = Path(shutil.copy("/bin/bash", disk / "sh")), disk.create("data", 4 * KIB)
    disk.settle()
    target = spawn(program, "-c", f"echo runs; read _; read _ <{data}")
    target.wait_for_output("runs")
    evict(program, data)
    disk.hold(program)
    disk.hold(data)
    try:
        collection = platio.start("--device", disk.name, "-p", target.pid)
        await_recording(platio, collection)
        target.send()
        wait_until(lambda: stuck_requests(collection.path), "a stuck request")
        collection.signal(signal.SIGTERM)
        result = collection.finish(None)
    finally:
        disk.heal()
    assert {row["process"] for row in result.report("requests", "--with-own")} <= {
        "sh", "platio-worker", None}


def test_split_dwarf_on_a_mount_is_left_alone_and_named(platio, mirror):
    mount = mirror()
    mount.create("plain", 4 * KIB)
    program = platio.directory / "split"
    run("cc", "-g", "-gsplit-dwarf", "-D_GNU_SOURCE", "-c", source_of("mount_work"), "-o", "a.o",
        cwd=mount.mount)
    run("cc", "-pthread", mount / "a.o", "-o", program)
    result = platio.collect("--device", mount.mount, "--", program, mount.mount, "read=plain")
    assert "read_file" in functions(result.row("requests", "--op", "read"))
    assert re.search(f"{mount / 'a.dwo'} is .*remote", " ".join(result.text("quality").split()))
    assert {row["process"] for row in result.report("requests", "--with-own")} <= {"split", None}


@pytest.mark.parametrize("env", [{}, SUDO], ids=["root", "sudo"])
def test_a_program_and_its_source_on_a_mount(platio, mirror, env):
    """The source is root's alone, so the user who called sudo gets none of its text."""
    mount = mirror("checked")
    mount.create("plain", 4 * KIB)
    shutil.copy(source_of("mount_work"), mount.folder)
    (mount.folder / "mount_work.c").chmod(0o600)
    mount.folder.chmod(0o755)
    program = compile_workload(mount.folder, mount / "mount_work.c").relative_to(mount.folder)
    collection = platio.start("--device", mount.mount, "--", "sh", "-c",
                              '"$0" "$1" read=plain; echo ran; read _; true',
                              mount.mount / program, mount.mount, env=env)
    collection.wait_for_output("ran\n")
    wait_until(lambda: Result(collection.path).quality().get("own_requests"), "platio's own reads")
    result = collection.finish()
    assert at_line(result.report("requests", "--file", mount / "plain"), "the read")
    assert ("/* the read */" in stored_text(result)) == (not env)
    workers = "requests", "--process", "platio-worker"
    assert len(result.report(*workers, "--with-own")) > len(result.report(*workers))


def test_the_grid(recorded, terminal):
    """The filter keeps a request that met a stall from having the last bucket to itself."""
    grid = terminal(Platio.path, "view", "-r", recorded.result.path, "--faster-than", "500ms",
                    columns=300)
    grid.wait_for(re.compile(r"METADATA(.|\n)*> +200 ms - 500 ms"))
    grid.press("Enter")
    grid.wait_for(re.compile(r"metadata .*list_folder.*slow-folder.*READDIR"))


def test_top(platio, mirror, terminal):
    mount = mirror("direct")
    data = mount.create("data", 4 * KIB)
    top = terminal(platio.path, "top", "--device", data, "--", "sh", "-c",
                   f"while cat {data} >/dev/null; do sleep 0.1; done", columns=200)
    wanted = str(mount.mount), "METADATA", "cat"
    top.wait_for(lambda screen: all(text in screen for text in wanted))
    top.press("q")
    (mount.folder / "data").unlink()
    top.wait()


def test_python_frames(platio, mirror):
    mount = mirror()
    (platio.directory / "loader.py").write_text(
        "import os, sys\n"
        "def sample(path):\n"
        "    os.stat(path)\n"
        "    return open(path, 'rb').read()\n"
        "sample(sys.argv[1])\n")
    result = platio.collect("--device", mount.mount, "--", "/usr/bin/python3", "-S", "loader.py",
                            mount.create("shard", 4 * KIB))
    assert {("LOOKUP", "sample", 3), ("READ", "sample", 4)} <= {
        (row["command"], row["function"], row["line"]) for row in result.report("requests")}


def test_a_server_that_is_stopped_and_continued_gives_one_incident(platio, mirror):
    mount = mirror("direct")
    data = mount.create("data", 4 * KIB)
    reader = ("import os, select, sys\n"
              "file, reads = os.open(sys.argv[1], os.O_RDONLY), 0\n"
              "while not select.select([0], [], [], 0.002)[0]:\n"
              "    os.pread(file, 4096, 0)\n"
              "    reads += 1\n"
              "    if reads % 300 == 0: print('many', flush=True)\n")
    collection = platio.start("--device", mount.mount, "--", "python3", "-c", reader, data)
    collection.wait_for_output("many")
    with mount.stopped():
        wait_until(lambda: any(row["age_ns"] > 1500 * MS
                               for row in stuck_requests(collection.path)), "a long wait")
    before = collection.stdout.count("many")
    wait_until(lambda: collection.stdout.count("many") > before, "more reads")
    result = collection.finish()
    longest = result.report("slow")[0]
    during = [row for row in result.report("advice") if row["kind"] == "incident"
              and row["from_ns"] < longest["time_ns"] + longest["latency_ns"] * 3 / 4
              and row["to_ns"] > longest["time_ns"] + longest["latency_ns"] / 4]
    assert len(during) == 1 and str(mount.mount) in json.dumps(during)


def test_a_request_that_a_killed_thread_took_back_is_not_stuck(platio, mirror, spawn):
    """The next requests of another mount are likely to get its address."""
    mount, other = mirror(), mirror()
    with mount.stopped(), platio.recording("--device", mount.mount) as result:
        asker = spawn("stat", mount / "file")
        wait_until(lambda: is_asking(asker.pid), "the request")
        asker.close()
        for cpu in os.sched_getaffinity(0):
            run("taskset", "-c", cpu, "stat", other.mount)
    assert result.row("requests")["status"] == "EINTR"


def test_requests_held_back_before_the_start_are_not_the_servers(platio, mirror, spawn):
    """A folder is closed in the background, and a connection has room for 12 such requests."""
    mount = mirror("log")
    closer = spawn("python3", "-uSc", "import os, sys\n"
                   f"folders = [os.open(sys.argv[1], os.O_RDONLY) for _ in range({CROWD})]\n"
                   "input('open'); list(map(os.close, folders)); input('closed')", mount.mount)
    closer.wait_for_output("open")
    with contextlib.ExitStack() as stop:
        stop.enter_context(mount.stopped())
        closer.send()
        closer.wait_for_output("closed")
        with platio.recording("--device", mount.mount) as result:
            stop.close()
            wait_until(lambda: mount.served()["RELEASEDIR"] == CROWD, "the releases")
    assert {row["process"] for row in result.report("requests")
            if row["command"] == "RELEASEDIR"} == {None}


def test_a_mount_made_in_a_container_during_the_run(platio, scratch, workload, cleanup):
    need_fuse()
    folder, point = scratch / "folder", scratch / "point"
    folder.mkdir()
    point.mkdir()
    (folder / "data").write_bytes(bytes(4 * KIB))
    script = (f"{SERVER} {folder} {point} & until mountpoint -q {point}; do sleep 0.01; done\n"
              f"until [ -e enough ]; do {workload('mount_work')} {point} read=data; sleep 0.05\n"
              f"done; umount {point}; wait")
    collection = platio.start("--", "unshare", "-m", "sh", "-ec", script)
    wait_until(lambda: platio.run("report", "requests", "-r", collection.path, "--device", point,
                                  "--op", "read", "--format", "json",
                                  status=None).stdout.count("READ"), "a read of the mount")
    assert not is_mounted(point)
    (scratch / "enough").touch()
    reads = collection.finish().report("requests", "--device", point, "--op", "read")
    assert {(row["device"], row["file"]) for row in reads} == {(str(point), str(point / "data"))}
    assert at_line(reads, "the read")


def test_a_disk_alone_loads_no_hook_for_mounts(platio, mirror, disk):
    mount = mirror()

    def loaded(*options):
        return platio.collect(*options, "--", "true", env={"PLATIO_DEBUG": "1"}).stderr

    assert "loaded fuse" in loaded("--device", mount.mount)
    for options in ("--device", disk(None).name), ("-k", "remote-mounts=false"):
        assert not re.search("loaded (fuse|blocked)", loaded(*options))


def test_gocryptfs(platio, scratch, cleanup, spawn):
    need_fuse()
    need_tool("gocryptfs")
    need_tool("fusermount")
    cipher, plain, password = scratch / "cipher", scratch / "plain", scratch / "password"
    cipher.mkdir()
    plain.mkdir()
    password.write_text("test")
    run("gocryptfs", "-q", "-init", "-scryptn", "10", "-passfile", password, cipher)
    spawn("gocryptfs", "-q", "-fg", "-nosyslog", "-passfile", password, cipher, plain)
    wait_until(lambda: is_mounted(plain), "gocryptfs")
    cleanup.callback(unmount, plain)
    (scratch / "data").write_bytes(os.urandom(MIB))
    result = platio.collect("--device", plain, "--", "sh", "-ec",
                            "dd if=data of=plain/copy bs=64k conv=fsync; cmp data plain/copy")
    assert result.row("devices")["file_system"] == "fuse.gocryptfs"
    code = result.report("code", "--file", plain / "copy")
    assert total(code, op="write", process="dd") == total(code, op="read", process="cmp") == MIB
    assert all(functions(row) for row in code if row["bytes"])
