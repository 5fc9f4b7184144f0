"""`platio collect monitor`: what it records without hooks on calls or switches, and its ceiling."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from chromium import start_chromium
from collecting import BLOCK, OBEDIENT, await_recording, hooks_of, read_command, tell
from harness import ROOT, Result, functions, line_of, need_tool, run, total, wait_until
from harness.mirror import Mirror, kernel_traces_fuse
from stalls import frozen, held, write_command

sys.path.insert(0, str(ROOT / "bench"))

from benchlib.diagnosis.catalog import all_scenarios  # noqa: E402
from benchlib.diagnosis.judge import mistakes  # noqa: E402
from benchlib.diagnosis.stage import Stage  # noqa: E402

MS = 1_000_000
TAXING = re.compile(r"sys_|sched_switch|sched_wak|perf")


def test_requests_have_their_origins_with_no_hook_on_calls_or_switches(
        platio, disk, workload, spawn, limited):
    """With no target it is system-wide. A cgroup's limit is where disk-io hooks switches too."""
    ext4 = disk("ext4")
    common, rare, log = (ext4.create(name, 4 << 20) for name in ("common", "rare", "log"))
    limit = limited(ext4)
    program, shell = workload("two_readers"), spawn(*OBEDIENT)
    ext4.settle()
    peer = platio.start("--device", ext4.name, "-p", shell.pid)
    await_recording(platio, peer)
    assert {"sys_enter", "sched_switch"} <= set(filter(TAXING.match, hooks_of(peer.pid)))
    peer.interrupt()

    collection = platio.start("--device", ext4.name, "--max-cost", "100", analysis="monitor")
    await_recording(platio, collection)
    before = ext4.stat()
    tell(shell, f"{program} {common} {rare}; {write_command(log)}; sync -f {log}")
    run(*limit, *read_command(log, 20).split())
    hooks, kernel = hooks_of(collection.pid), ext4.stat() - before
    fields = Path(f"/proc/{collection.pid}/stat").read_text().rpartition(")")[2].split()
    result = collection.interrupt()

    assert "block_rq_complete" in hooks and not list(filter(TAXING.match, hooks)), hooks
    assert total(result.report("devices"), "reads") == kernel.reads
    for file, count, marker in ((common, 1000, "the common read"), (rare, 5, "the rare read")):
        row = result.row("code", "--file", file, "--cause", "direct")
        assert (row["process"], row["requests"], row["line"], row["estimated"]) == (
            "two_readers", count, line_of("two_readers", marker), False)
    written = result.row("code", "--file", log, "--cause", "writeback")
    assert (written["process"], written["bytes"], written["stack_complete"]) == ("dd", BLOCK, True)
    if "iomap_dio_rw_begin" in hooks:
        throttled = result.report("requests", "--file", log, "--op", "read")
        assert [(row["process"], row["stack_complete"]) for row in throttled] == [("dd", True)] * 20
        assert any(row["throttle_ns"] for row in throttled)

    quality = result.quality()
    ticks = int(fields[11]) + int(fields[12]) + 2  # which include its loading
    assert 0 < quality["own_thread_ns"] < ticks * 1e9 / os.sysconf("SC_CLK_TCK") + 200 * MS
    assert 100 * 1000 < quality["own_hook_ns"] < quality["duration_ns"] * os.cpu_count()
    assert quality["own_cost_pct"] == pytest.approx(
        100 * (quality["own_thread_ns"] + quality["own_hook_ns"]) / quality["duration_ns"]
        / os.cpu_count(), rel=0.01)
    assert quality["unsampled_requests"] == 0 and "estimate" not in result.text()

    assert re.search(r"Left out by monitor: .*file calls.*'platio collect disk-io'",
                     " ".join(result.text().split()))
    for view in ("calls", "page-cache", "access", "call-trace", "waits",
                 "wait-trace", "threads", "thread-timeline", "overlap", "iowait", "cpu", "faults",
                 "fault-sites", "hotspots", "top-down", "samples", "counters"):
        shown = result.run("report", view, "--format", "json")
        assert json.loads(shown.stdout) == [] and "platio collect disk-io" in shown.stderr, view
    assert {row["asked_bytes"] for row in result.report("amplification")} == {None}
    slowest = result.run("report", "slow", "--format", "json", "--columns", "waiter,kernel_stack")
    assert set(json.loads(slowest.stdout)[0].values()) == {None}
    assert "kernel stacks: not available" in slowest.stderr


@pytest.mark.parametrize("arguments, message", [
    ("monitor --calls trace", "no file calls"), ("monitor -F 99", "no CPU samples"),
    ("monitor -k kernel-stack=false", "would record nothing"),
    ("disk-io --max-cost 5", "only to monitor"),
    *((f"monitor --max-cost={cost}", "not a percentage") for cost in (0, -1, 101, "nan", "2x"))])
def test_options_that_do_not_fit_are_refused(platio, arguments, message):
    assert message in platio.run("collect", *arguments.split(), "--", "true", status=125).stderr


def test_past_its_ceiling_it_samples_stacks_and_nothing_else(platio, disk, workload, scratch):
    ext4, count = disk("ext4"), 32_000
    common, rare = ext4.create("common", 1 << 20), ext4.create("rare", 1 << 20)
    program = workload("hot_reads")
    ext4.settle()
    before = ext4.stat()
    result = platio.collect("--device", ext4.name, "--max-cost", "0.0001", "--", "sh", "-c",
                            f"sleep 1; {program} {common} {rare} {count}", analysis="monitor")

    assert total(result.report("devices"), "reads") == (ext4.stat() - before).reads
    for view, *arguments in (("files",), ("code", "--group-by", "file,function")):
        rows = result.report(view, "--cause", "direct", *arguments)
        assert total(rows, "requests", file=str(common)) == count
        assert total(rows, "bytes", file=str(common)) == count * BLOCK

    # The offset shows whose read it was.
    reads = result.report("requests", "--file", common, "--columns", "offset,stack,stack_note")
    sampled = [row for row in reads if row["stack"]]
    assert count / 128 < len(sampled) < count / 2
    assert all(functions(row)[2] == ("read_rest" if row["offset"] else "read_quarter")
               for row in sampled)
    assert {row["stack_note"] for row in reads if not row["stack"]} == {"not sampled"}
    assert result.quality()["unsampled_requests"] == count - len(sampled)
    seldom = result.row("code", "--file", rare, "--cause", "direct")
    assert (functions(seldom)[2], seldom["requests"], seldom["estimated"]) == (
        "read_rare", 5, False)

    # 500 samples put a share of a quarter within 0.02, so this is six deviations.
    quarter = result.row("code", "--function", "read_quarter")
    assert quarter["estimated"]
    assert quarter["requests"] == pytest.approx(count / 4, abs=0.12 * count)
    for command in (("report",), ("report", "code"), ("report", "code", "--format", "csv"),
                    ("report", "files", "--function", "read_rest"),
                    ("sql", "SELECT function, sum(bytes) FROM code GROUP BY 1"),
                    ("export", "folded", "-o", scratch / "folded"),
                    ("export", "pprof", "-o", scratch / "pprof")):
        shown = result.run(*command)
        assert "Sums by stack are estimates" in shown.stdout + shown.stderr, command
    assert "sampled the stacks" in result.text("requests", "--group-by", "function")
    assert "estimate" not in result.text("files") + result.text("devices")
    compared = platio.run("diff", result.path, result.path, "--by", "function")
    assert "estimates" in compared.stdout + compared.stderr
    result.run("html", "-o", scratch / "page.html")
    with start_chromium() as browser:
        browser.open(scratch / "page.html")
        assert "Sums by stack are estimates" in browser.text("#flame-remark")
        assert "read_quarter" in browser.texts("#flame .box") and browser.errors() == []


@pytest.mark.timing
def test_a_burst_after_a_quiet_spell_loses_nothing(platio, disk, workload):
    """This ring holds 2,000 requests, and a doze would last for more."""
    ext4 = disk("ext4")
    file = ext4.create("file", 32 << 20)
    result = platio.collect("--device", ext4.name, "--buffer-size", "256k", "--", "sh", "-c",
                            f"sleep 0.6; {read_command(file, 8000)}", analysis="monitor")
    assert result.quality()["unrecorded_requests"] == 0
    assert total(result.report("files", "--cause", "direct"), "requests") == 8000


def test_a_request_that_hangs_is_seen_and_stops_the_recording(platio, slow_disk, spawn):
    ext4 = slow_disk("ext4")
    file = ext4.create("file", 1 << 20)
    # The only target, since other tests' threads are blocked too.
    reader = spawn("sh", "-c", f"read _; exec {read_command(file, 1)}")
    # A thread's stack takes two looks, and among many threads those are a second apart.
    collection = platio.start("--device", ext4.name, "-p", reader.pid, "--stop-on-slow", "400ms",
                              "--stop-delay", "2.2", analysis="monitor")
    await_recording(platio, collection)
    with held(ext4, file):
        reader.send()
        result = collection.finish()
    assert result.quality()["end_reason"] == "a slow request was caught"
    stuck = {row["kind"]: row for row in result.report("stuck", "--pid", reader.pid)}
    assert [stuck[kind]["file"] for kind in ("request", "thread")] == [str(file)] * 2
    assert stuck["thread"]["stack"] == stuck["request"]["stack"] is not None
    [stall] = [row for row in result.report("advice") if row["kind"] == "incident"]
    assert (stall["rule"], stall["victim_pid"]) == ("device-stall", reader.pid)


def test_a_freeze_is_an_incident_though_it_has_no_request(platio, disk, spawn):
    need_tool("fsfreeze")
    ext4 = disk("ext4")
    file = ext4.create("file", 1 << 20)
    writer = spawn("sh", "-c", f"exec 3>>{file}; echo ready; read _; echo more >&3")
    writer.wait_for_output("ready")
    with frozen(ext4):
        collection = platio.start("--device", ext4.name, "-p", writer.pid, "--stop-on-slow", "1s",
                                  "--stop-delay", "0", analysis="monitor")
        await_recording(platio, collection)
        writer.send()
        wait_until(lambda: not collection.running(), "the trigger")
    result = collection.finish()
    assert "a thread of sh was still blocked (write)" in result.quality()["warning:--stop-on-slow"]
    incident = result.row("advice")
    assert (incident["rule"], incident["file"]) == ("file-system-stall", str(file))
    assert "frozen" in incident["evidence"] and "write" in functions(incident, "victim_stack")[0]


@pytest.mark.durations
def test_a_noisy_neighbour_is_named_from_requests_alone(slow_disk, scratch, cleanup, monkeypatch):
    scenario = all_scenarios()["lookups-behind-dd"]
    need_tool(*scenario.needs)
    monkeypatch.setattr(Stage, "analysis", "monitor")
    truth = scenario.perform(False, scratch / "result", scratch, cleanup)
    findings = Result(scratch / "result").report("advice")
    incidents = [row for row in findings if row["kind"] == "incident"]
    assert incidents and not mistakes(incidents[0], truth.causes[0]), findings


@pytest.mark.skipif(not kernel_traces_fuse(), reason="needs FUSE tracepoints")
def test_a_fuse_mount_and_its_hung_server_are_recorded(platio, workload, cleanup):
    mount = cleanup.enter_context(Mirror("slow=1200"))
    for name in ("plain", "slow"):
        mount.create(name, BLOCK)
    result = platio.collect("--device", mount / "plain", "--", workload("mount_work"), mount.mount,
                            "read=plain", "read=slow", analysis="monitor")
    reads = result.report("requests", "--op", "read")
    assert [(row["file"], row["stack_complete"]) for row in reads] == [
        (str(mount / name), True) for name in ("plain", "slow")]
    assert "slow-server" in [row["rule"] for row in result.report("advice")]


def test_symbols_are_let_go_and_come_from_the_cache_unless_it_is_damaged(
        platio, disk, scratch, spawn):
    """The cache is filled from a process with a mount namespace of its own, as a service has."""
    need_tool("unshare")
    ext4 = disk("ext4")
    file = ext4.create("file", 1 << 20)
    env = {"PLATIO_DEBUG": "1", "XDG_CACHE_HOME": str(scratch)}

    def start(*more):
        return platio.start("--device", ext4.name, "--", "sh", "-c",
                            ";".join([read_command(file, 1), *more]), analysis="monitor", env=env)

    def outcome(result):
        return (bool(re.search("holding the debug information of .*libc", result.stderr)),
                result.row("code", "--cause", "direct")["stack"])

    service = spawn("unshare", "--mount", *OBEDIENT)
    service.wait_for_output("ready")
    first = platio.start("--device", ext4.name, "-p", service.pid, analysis="monitor", env=env)
    await_recording(platio, first)
    tell(service, read_command(file, 1))
    was_read, stack = outcome(first.interrupt())
    if not stack[0]["line"]:
        pytest.skip("needs libc6-dbg")
    assert was_read and outcome(start().finish()) == (False, stack)
    for saved in (scratch / "platio" / "symbols").iterdir():
        saved.write_bytes(saved.read_bytes().replace(b"read", b"reed"))
    lasting = start("read _", "true")
    wait_until(lambda: "letting go of the debug information" in lasting.stderr, "libc to be let go")
    assert outcome(lasting.finish()) == (True, stack)


def test_every_hook_times_itself():
    for path in (ROOT / "src").rglob("*.bpf.c"):
        hooks = re.findall(r'SEC\("(?:raw_tp/|perf_event).*\n(.*)\n{\n((?: .*\n|#.*\n|\n)*)}',
                           path.read_text())
        unmetered = [name for name, body in hooks if "  METERED;" not in body]
        assert not unmetered or path.name == "forks.bpf.c", (path, unmetered)
