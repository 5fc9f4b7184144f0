"""DPDK's receive polls, against testpmd's own statistics and programs with known answers."""

import itertools
import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
import result_format
from dpdk_programs import KNOBS, await_recording, batches, build_script, command_of_testpmd, tell
from harness import BUILD, Result, need_tool, run, wait_until
from harness.processes import threads_of

pytestmark = pytest.mark.usefixtures("root")
LIBRARY = BUILD / "libplatio-dpdk.so"
NULL, SILENT = "net_null{}", "net_null{},no-rx=1"


def scripted(polls):
    return {0: polls * 6 // 10, 4: polls * 2 // 10, 8: polls // 10, 32: polls // 10}


@pytest.fixture
def env(scratch):
    return {"RUNTIME_DIRECTORY": str(scratch)}


@pytest.fixture
def launch(platio, env):
    def start(*arguments, **variables):
        return platio.start(*KNOBS, *arguments, analysis="io", env=env | variables)
    return start


@pytest.fixture
def attach(platio):
    def start(pid):
        collection = platio.start(*KNOBS, "-p", pid, analysis="io")
        await_recording(collection, collection.path)
        return collection
    return start


@pytest.fixture
def started(spawn, env):
    def start(*command):
        program = spawn(*command, env=env)
        program.wait_for_output("ready, pid")
        return program
    return start


@pytest.fixture
def mock(workload):
    return workload("dpdk_mock", "-rdynamic")


def forward(testpmd, start="start", packets=1000):
    """Forwards until port 0 has received that many packets, and returns each port's polls."""
    testpmd.send(f"{start}\n")
    for count in itertools.count(1):
        testpmd.send("show port stats 0\n")
        seen = wait_until(lambda: re.findall(r"RX-packets: (\d+) +RX-missed", testpmd.stdout)
                          [count - 1:], "statistics")
        if int(seen[-1]) >= packets and count > 5:
            break
    testpmd.send("stop\n")
    testpmd.wait_for_output("Accumulated forward statistics")
    return [int(polls) for polls in re.findall(r"RX-bursts ?: (\d+)", testpmd.stdout)]


def pcap(path, frames):
    header = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
    path.write_bytes(header + (struct.pack("<IIII", 0, 0, 60, 60) + bytes(60)) * frames)
    return path


# The devices, the burst, and the batch that each port's every poll returns.
CASES = {
    "full": ([NULL], 32, [32]),
    "empty": ([SILENT], 32, [0]),
    "half": ([NULL, SILENT], 8, [8, 0]),
    "quarter": ([NULL, SILENT, SILENT, SILENT], 4, [4, 0, 0, 0]),
    "ring": (["net_ring{}"], 12, [12]),
    "pcap": (["net_pcap{},rx_pcap={}"], 32, None),
}


@pytest.mark.parametrize("how", ["launch", "attach"])
@pytest.mark.parametrize("case", CASES)
def test_counts_equal_those_of_testpmd(launch, attach, spawn, env, scratch, case, how):
    devices, burst, sizes = CASES[case]
    capture = pcap(scratch / "frames.pcap", 1000)
    command = command_of_testpmd(
        [device.format(number, capture) for number, device in enumerate(devices)],
        "--record-burst-stats", f"--burst={burst}",
        f"--forward-mode={'io' if case == 'ring' else 'rxonly'}")
    testpmd = launch("--", *command) if how == "launch" else spawn(*command, env=env)
    testpmd.wait_for_output("Done")
    collection = testpmd if how == "launch" else attach(testpmd.pid)
    polls = forward(testpmd, "start tx_first" if case == "ring" else "start",
                    0 if case == "empty" else 1000)
    testpmd.send("quit\n")
    testpmd.wait()
    result = collection.finish()

    rows = result.report("dpdk")
    assert [row["polls"] for row in rows] == polls
    if sizes is None:
        assert batches(result) == {32: 31, 8: 1, 0: polls[0] - 32}
        return
    for port, (row, size) in enumerate(zip(rows, sizes)):
        assert batches(result, port=port) == {size: polls[port]}
        assert (row["packets"], row["spin_pct"]) == (size * polls[port], 0 if size else 100)
        assert row["thread_spin_pct"] == 100 * sizes.count(0) / len(sizes)
        assert row["spin_time_pct"] == (0 if any(sizes) else pytest.approx(100, abs=5))
        assert row["device"] == devices[port].format(port).split(",")[0]


@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_a_launched_script_is_counted_exactly(launch, workload, linking):
    collection = launch("--", *build_script(workload, linking == "static"))
    # Static DPDK is found by a watcher, a moment after the port starts.
    tell(collection, *["hooked"] * (linking == "static"), "script 500000", "restart",
         "script 500000", "second 1000", "thread 100", "script 10")
    result = collection.finish()

    pid, other = (int(re.search(rf"{word} (\d+)", result.stdout)[1]) for word in ("pid", "tid"))
    assert batches(result, queue=0, tid=pid) == scripted(1000010)
    assert batches(result, queue=1, tid=pid) == scripted(1000)
    assert batches(result, queue=0, tid=other, thread="other-poller") == scripted(100)
    assert "60.0% of its polls" in result.stderr


def test_batches_past_the_last_bin_keep_their_packets(launch, workload):
    collection = launch("--", *build_script(workload))
    tell(collection, "batch 512", "batch 513", "batch 600", "batch 513")
    result = collection.finish()
    assert batches(result) == {512: 1, 513: 3}
    assert result.row("dpdk")["packets"] == 512 + 513 + 600 + 513


@pytest.mark.parametrize("how", ["launch", "attach"])
def test_spin_time_equals_the_programs_own_clock(launch, started, attach, workload, how):
    command = build_script(workload)
    program = launch("--", *command) if how == "launch" else started(*command)
    collection = program if how == "launch" else attach(program.pid)
    tell(program, "paced 700")
    program.wait()
    result = collection.finish()

    spun, whole = map(float, re.search(r"spun (\S+) of (\S+)", program.stdout).groups())
    row = result.row("dpdk")
    assert row["spin_time_pct"] == pytest.approx(100 * spun / whole, abs=10)
    assert row["spin_pct"] > 90, "nearly all polls are empty, though most of the time is work"
    assert "dpdk" in result.text("summary", "--op", "read").partition("Left out")[2]
    timeline = result.report("timeline", "--interval", "1000s")
    values = {point["track"].split(":")[0]: point["value"] for point in timeline}
    assert values["dpdk_spin"] == pytest.approx(row["spin_pct"], abs=0.01)
    assert values["dpdk_spin_time"] == pytest.approx(row["spin_time_pct"], abs=0.01)
    assert values["dpdk_packets"] > 0


def test_the_timeline_has_all_of_the_reading_after_the_exit(scratch):
    second = 10**9
    readings = [{"time_ns": time_ns, "duration_ns": second} for time_ns in (0, second)]
    result = result_format.write(scratch / "result", {
        "task": [{"id": 1, "pid": 7, "tid": 7, "flags": 1, "process": "fwd", "thread": "lcore"}],
        "mark": [{"time_ns": second * 3 // 2, "kind": 3}, {"time_ns": 4 * second, "kind": 4}],
        "dpdk_poller": [{"id": 1, "task": 1}],
        "dpdk_polls": [reading | {"poller": 1, "packets": packets, "batches": [0, 1],
                                  "counts": [100 - packets, packets]}
                       for reading, packets in zip(readings, (10, 70))],
        "dpdk_spin": [reading | {"task": 1, "spin_ns": spin_ns}
                      for reading, spin_ns in zip(readings, (second // 2, 0))]})
    timeline = result.report("timeline", "--interval", "1000s")
    assert {point["track"].split(":")[0]: point["value"] for point in timeline} == pytest.approx(
        {"dpdk_spin": 60, "dpdk_spin_time": 25, "dpdk_packets": 80 / 2})
    assert (result.row("dpdk")["spin_pct"], result.row("dpdk")["spin_time_pct"]) == (60, 25)


def test_polls_during_a_pause_are_left_out(platio, launch, workload):
    collection = launch("--", *build_script(workload))
    tell(collection, "script 100")
    platio.run("control", "pause", "-r", collection.path)
    tell(collection, "script 5000")
    platio.run("control", "resume", "-r", collection.path)
    tell(collection, "script 200")
    assert batches(collection.finish()) == scripted(300)


def test_drops_come_from_telemetry(launch, mock, scratch):
    collection = launch("--", mock, scratch)
    collection.wait_for_output("answer 3\n")
    tell(collection, 10)
    row = collection.finish().row("dpdk")
    assert row["port_drop_pct"] == 10
    assert row["port_drops"] == 100 * row["port_no_buffer"] >= 200


def test_dpdks_own_telemetry_is_understood(launch, workload):
    collection = launch("--", *build_script(workload))
    tell(collection, "script 10")
    wait_until(lambda: '"port_drops": 0' in Result(collection.path).run(
        "report", "dpdk", "--format", "json", status=None).stdout.replace('":0', '": 0'), "drops")


def test_a_second_process_in_one_runtime_folder_has_its_drops(launch, started, workload, scratch):
    command = build_script(workload)
    started(*command)
    collection = launch("--", *command)
    tell(collection, "script 10")
    assert list(scratch.rglob("dpdk_telemetry.v2:1"))
    wait_until(lambda: '"port_drops": 0' in Result(collection.path).run(
        "report", "dpdk", "--format", "json", status=None).stdout.replace('":0', '": 0'), "drops")


def test_a_bonded_ports_packets_count_once(launch):
    testpmd = launch("--", *command_of_testpmd(
        [NULL.format(0), "net_bonding0,mode=0,slave=net_null0"], "--portmask=2",
        "--forward-mode=rxonly"))
    testpmd.wait_for_output("Done")
    forward(testpmd)
    testpmd.send("quit\n")
    result = testpmd.finish()
    [received] = re.findall(r"all ports\D*RX-packets: (\d+)", result.stdout)
    assert [row["packets"] for row in result.report("dpdk")] == [int(received)] * 2
    assert result.row("dpdk", "--group-by", "pid")["packets"] == int(received)
    assert f"{int(received):,} packets received" in result.text()


def test_without_telemetry_drops_are_unknown(launch, workload):
    collection = launch("--", *build_script(workload), "--no-telemetry")
    tell(collection, "script 10")
    wait_until(lambda: "no telemetry socket" in Result(collection.path).text("quality"), "the note")
    result = collection.finish()
    assert result.row("dpdk")["port_drops"] is None
    assert "no telemetry socket" in result.text("dpdk")


def test_a_program_without_dpdk_is_left_alone(launch):
    result = launch("--", "sh", "-c", "echo $LD_PRELOAD; ls /proc/$$/task | wc -l",
                    LD_PRELOAD="libm.so.6").finish()
    preloads, threads = result.stdout.split()
    assert preloads.startswith("libm.so.6:") and threads == "1"
    assert result.report("dpdk") == []
    assert "not available: the command ran no DPDK program" in result.text("dpdk")


def test_a_wrapper_may_close_descriptors(launch, workload):
    wrapper = "import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True)"
    collection = launch("--", "/usr/bin/python3", "-c", wrapper, *build_script(workload))
    tell(collection, "script 100")
    assert batches(collection.finish()) == scripted(100)


def test_dpdk_that_a_plugin_loaded_privately(launch, workload):
    plugin, *arguments = build_script(lambda *flags: workload(*flags, "-shared", "-fPIC"))
    host = ("import ctypes, sys; words = [word.encode() for word in sys.argv[1:]]; "
            "ctypes.CDLL(sys.argv[1]).main(len(words), (ctypes.c_char_p * 64)(*words))")
    collection = launch("--", "/usr/bin/python3", "-c", host, plugin, *arguments)
    tell(collection, "script 100")
    assert batches(collection.finish()) == scripted(100)


def test_another_user_loads_a_library_that_it_cannot_read(spawn, workload, scratch):
    private = scratch / "private"
    private.mkdir(0o700)
    for file in (BUILD / "platio", LIBRARY):
        shutil.copy(file, private)
    collection = spawn(private / "platio", "collect", "io", *KNOBS, "-r", scratch / "result",
                       "--user", "nobody", "--", *build_script(workload),
                       env={"RUNTIME_DIRECTORY": str(private)})
    tell(collection, "script 100")
    collection.wait()
    assert batches(Result(scratch / "result")) == scripted(100)


@pytest.mark.parametrize("linking", ["dynamic", "static"])
def test_attaching_again_counts_each_poll_once(started, attach, workload, linking):
    program = started(*build_script(workload, linking == "static"))
    descriptors = sorted(os.listdir(f"/proc/{program.pid}/fd"))
    for polls in (1000000, 500):
        tell(program, "script 70")
        collection = attach(program.pid)
        tell(program, f"script {polls}", "alarm")
        result = collection.interrupt()
        assert batches(result, tid=program.pid) == scripted(polls)
        assert "with ptrace" in result.stderr
        wait_until(lambda: "platio-dpdk" not in threads_of(program.pid), "the watcher's end")
    wait_until(lambda: sorted(os.listdir(f"/proc/{program.pid}/fd")) == descriptors, "no leak")
    program.wait()


def test_vtunes_command_attaches_by_name(platio, spawn, started, workload, scratch):
    script, *arguments = build_script(workload)
    name = f"fwd{os.getpid()}"
    program = started(shutil.copy(script, scratch / name), *arguments)
    collection = spawn(platio.path, *"-collect io -knob kernel-stack=false -knob dpdk=true -knob "
                       "collect-pcie-bandwidth=true -knob collect-memory-bandwidth=false -knob "
                       "dram-bandwidth-limits=false".split(), f"--target-process={name}",
                       cwd=scratch)
    await_recording(collection, scratch / "r000io")
    tell(program, "script 1000")
    program.wait()
    collection.wait()
    assert batches(Result(scratch / "r000io")) == scripted(1000)


def test_attaching_inside_a_container(started, attach, workload):
    """Another user, with its own process ids, and mounts that hide platio's library."""
    outer = started("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                    'mount -t tmpfs none "$0"; exec "$@"', BUILD, "setpriv", "--reuid=65534",
                    *build_script(workload))
    pid = int(run("pgrep", "-P", outer.pid).stdout)
    collection = attach(pid)
    tell(outer, "script 100", "alarm")
    assert "ready, pid 1\n" in outer.stdout
    wait_until(lambda: Result(collection.path).report("dpdk"), "the polls")
    assert batches(collection.interrupt(), pid=pid, tid=pid) == scripted(100)
    outer.wait()


def test_a_held_loader_lock_holds_up_nothing(started, attach, workload):
    program = started(*build_script(workload))
    tell(program, "lock 1")
    collection = attach(program.pid)
    tell(program, "alarm", "script 10", "lock 0", "hooked", "script 100")
    result = collection.interrupt()
    assert batches(result) == scripted(100)
    assert "slow to load" in result.text()
    program.wait()


@pytest.mark.parametrize("how", ["launch", "attach"])
def test_the_library_goes_inert_when_platio_is_killed(started, launch, attach, mock, how):
    program = launch("--", mock) if how == "launch" else started(mock)
    collection = program if how == "launch" else attach(program.pid)
    tell(program, 10)
    pid = int(re.search(r"pid (\d+)", program.stdout)[1])
    # The watcher names itself when it first runs, and the program does not wait for that.
    wait_until(lambda: "platio-dpdk" in threads_of(pid), "the watcher")
    collection.signal(signal.SIGKILL)
    wait_until(lambda: "platio-dpdk" not in threads_of(pid), "the watcher's end")
    program.send("10\n")
    wait_until(lambda: "done 2" in program.stdout, "more polls")


# Attaching makes 34 ptrace calls. These are before and after the thread is stopped, redirected,
# let into a system call and out of it, and sent to start the loader.
@pytest.mark.parametrize("calls", [(2, 3, 7), (8, 9, 10), (11, 12, 32, 33, 34)])
def test_platio_may_be_killed_while_it_attaches(platio, started, attach, mock, scratch, calls):
    need_tool("strace")
    program = started(mock)
    for call in calls:
        run("strace", "-f", "-o", "/dev/null", "-e", "trace=ptrace", "-e",
            f"inject=ptrace:signal=KILL:when={call}", platio.path, "collect", "io", *KNOBS,
            "-d", "0.1", "-p", program.pid, cwd=scratch, status=-signal.SIGKILL)
        tell(program, 10)
    collection = attach(program.pid)
    tell(program, 10)
    assert batches(collection.interrupt()) == {0: 5, 5: 5}
    program.wait()


@pytest.mark.parametrize("verdict, reason", [
    ("allow", None), ("refuse", "memfd_create failed"), ("kill", "seccomp filter would kill it"),
    ("poller", "different seccomp filters"), ("no-threads", "cannot start a thread")])
def test_a_seccomp_filter_is_respected(started, attach, mock, scratch, verdict, reason):
    program = started(mock, scratch, verdict)
    collection = attach(program.pid)
    tell(program, 10)
    result = collection.interrupt()
    if "cannot tell whether its seccomp" in result.stderr:
        pytest.skip("needs a kernel that shows seccomp filters")
    assert batches(result) == ({} if reason else {0: 5, 5: 5})
    assert (reason or "port") in result.text("dpdk").lower()
    if reason:
        assert "platio-dpdk" not in Path(f"/proc/{program.pid}/maps").read_text()
        assert "platio-dpdk" not in run("ls", "-l", f"/proc/{program.pid}/fd").stdout
    program.wait()


def test_a_stopped_process_stays_stopped_and_unchanged(started, attach, mock):
    program = started(mock)
    program.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, program.pid, os.WSTOPPED)
    assert "it is stopped" in attach(program.pid).interrupt().text("dpdk")
    assert "T (stopped)" in Path(f"/proc/{program.pid}/status").read_text()
    program.signal(signal.SIGCONT)
    tell(program, 10)
    program.wait()


def test_a_second_collection_is_refused(started, attach, mock):
    program = started(mock)
    first, second = attach(program.pid), attach(program.pid)
    tell(program, 10)
    assert "another collection" in second.interrupt().text("dpdk")
    maps = Path(f"/proc/{program.pid}/maps").read_text().splitlines()
    assert sum("rw-s" in line and "platio-dpdk" in line for line in maps) == 1
    tell(program, 10)
    assert batches(first.interrupt()) == {0: 10, 5: 10}


def test_what_cannot_be_counted_is_not_touched(started, spawn, attach, workload):
    hidden, plain = started(workload("dpdk_mock")), spawn("cat")
    for program, reason in (hidden, "does not export"), (plain, "no target process has started"):
        assert reason in attach(program.pid).interrupt().text("dpdk")
        assert "platio-dpdk" not in Path(f"/proc/{program.pid}/maps").read_text()
        program.wait()
