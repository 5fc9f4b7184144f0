"""Hotspots, against a program whose time goes to known places, the kernel's clocks and perf."""

import collections
import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from collecting import AS_NOBODY, NOBODY, OBEDIENT, await_recording, tell
from harness import (Platio, Result, functions, line_of, need_root, need_tool, run, total,
                     wait_until)
from harness.needs import kernel_is_at_least
from harness.workloads import source_of

WORK = ("ratio", 2000, "nest", 1500, "threads", 300, "deep", 600, "kernel", 500)
# A kernel without BPF looks the same to platio as one that forbids it.
WITHOUT_BPF = ("setpriv", "--bounding-set=-bpf,-sys_admin")
MODES = ("bpf", "no_bpf", "no_root")


def has_pmu():
    devices = Path("/sys/bus/event_source/devices")
    return (devices / "cpu").exists() or any(devices.glob("*/cpus"))


def need_unprivileged_sampling():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid of 2 or less")


@pytest.fixture(scope="module", params=MODES)
def burned(request, session_directory, workload):
    """The burner's profile, taken in each of the ways that there are."""
    need_root()
    mode, folder = request.param, session_directory / f"burned-{request.param}"
    if mode != "bpf":
        need_unprivileged_sampling()
    folder.mkdir()
    arguments = ("-knob", "sampling-mode=sw", "--", workload("burner"), *WORK)
    with contextlib.ExitStack() as cleanup:
        platio = Platio(folder, cleanup)
        if mode == "no_bpf":
            need_tool("setpriv")
            done = run(*WITHOUT_BPF, platio.path, "collect", "hotspots", "-r", folder / "result",
                       *arguments)
            result = Result(folder / "result", done)
        elif mode == "no_root":
            os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
            # That user may be unable to reach the checkout.
            done = run(shutil.copy(platio.path, folder), "collect", "hotspots", "-r",
                       folder / "result", *arguments, cwd=folder, **AS_NOBODY)
            result = Result(folder / "result", done)
        else:
            result = platio.collect(*arguments, analysis="hotspots")
    result.mode = mode
    return result


def by_function(rows):
    return {row["function"]: row for row in reversed(rows)}


def line(marker):
    return line_of("burner", marker)


def test_three_to_one(burned):
    rows = by_function(burned.report("hotspots", "--function", "ratio"))
    heavy, light = rows["heavy"]["self_pct"], rows["light"]["self_pct"]
    # On a busy machine, interrupts and the scheduler take a share.
    assert 100 * heavy / (heavy + light) == pytest.approx(75, abs=3) and heavy + light > 70
    assert rows["ratio"]["self_pct"] < 1
    assert rows["ratio"]["total_pct"] == rows["main"]["total_pct"] == pytest.approx(100)
    assert (rows["heavy"]["event"], Path(rows["heavy"]["module"]).name) == ("cpu-clock", "burner")


def test_the_summary_says_that_a_filter_on_requests_leaves_samples_out(burned):
    assert "hotspots" in burned.text("summary", "--op", "read").partition("Left out")[2]


def test_samples_add_up_to_the_cpu_time(burned):
    rows, used_ns = burned.report("hotspots"), int(burned.stdout)
    assert total(rows, "self_pct") == pytest.approx(100, abs=0.5)
    # The timer also runs while a hypervisor has the CPU, and may leave out the kernel.
    assert 0.75 * used_ns < total(rows, "self_ns") < 1.25 * used_ns
    assert burned.row("counters")["value"] == pytest.approx(used_ns, rel=0.25)
    # perf's buffer holds 70 ms of stack copies, and a busy machine can keep platio off for longer.
    quality = burned.quality()
    assert quality["lost_events"] == quality.get("lost_samples", 0) <= (
        0 if burned.mode == "bpf" else 0.1 * total(rows, "samples"))


@pytest.mark.parametrize("course", ["stays", "moves", "paused"])
def test_samples_that_overflow_are_counted_once(root, scratch, spawn, workload, course):
    def used_ms():
        return int(Path(f"/proc/{target}/schedstat").read_text().split()[0]) / 1e6

    need_tool("setpriv")
    need_unprivileged_sampling()
    first, *others = os.sched_getaffinity(0)
    if not others or not kernel_is_at_least(6, 0):
        pytest.skip("needs two CPUs and Linux 6.0")
    collection = spawn(*WITHOUT_BPF, Platio.path, "collect", "hotspots", "-F", 1000, "-knob",
                       "sampling-mode=sw", *["--start-paused"] * (course == "paused"),
                       "-r", scratch / "result", "--", "taskset", "-c", first, "sh", "-c",
                       'echo $$; read _; exec "$0" ratio 20000', workload("burner"))
    target = int(wait_until(lambda: collection.stdout, "the target's pid"))
    collection.signal(signal.SIGSTOP)
    collection.send()
    wait_until(lambda: used_ms() > 800, "the buffer to overflow")
    # The kernel tells of a loss with the next record of that CPU. After a move, none comes.
    if course == "moves":
        os.sched_setaffinity(target, others)
    os.kill(target, signal.SIGKILL)
    expected = used_ms()
    collection.signal(signal.SIGCONT)
    result = Result(scratch / "result", collection.wait(status=128 + signal.SIGKILL))

    kept, lost = total(result.report("hotspots"), "samples"), result.quality()["lost_events"]
    if course == "paused":
        assert kept == lost == 0
    else:
        assert kept < lost and kept + lost == pytest.approx(expected, rel=0.5)


def test_lines_and_annotated_source(burned):
    rows = burned.report("hotspots", "--group-by", "line", "--function", "heavy")
    work = line("heavy's work")
    assert total(rows, "total_pct", function="heavy", line=work) + total(
        rows, "total_pct", function="heavy", line=work - 1) > 95

    listing = {row["line"]: row for row in burned.report("annotate", "--function", "ratio")}
    call = listing[line("the call of heavy")]
    assert call["total_pct"] == pytest.approx(
        3 * listing[line("the call of light")]["total_pct"], rel=0.25)
    if burned.mode != "no_root":
        assert call["text"] == source_of("burner").read_text().splitlines()[call["line"] - 1]


def test_the_inner_loop_is_named_with_its_lines(burned):
    rows = burned.report("hotspots", "--group-by", "loop", "--function", "nest")
    inner = rows[0]
    outer, = [row for row in rows if row["function"] == "nest" and row["depth"] == 1]
    assert (inner["function"], inner["depth"], inner["parent_loop"]) == ("nest", 2, outer["loop"])
    assert (inner["line"], inner["last_line"]) == (line("inner begins"), line("inner ends"))
    assert (outer["line"], outer["last_line"]) == (line("outer begins"), line("outer ends"))
    assert inner["total_pct"] > 90 and outer["total_pct"] > 95 and outer["self_pct"] < 5


def test_disk_io_finds_the_loops_of_a_program_that_is_deleted(platio, workload, tmp_path):
    program = shutil.copy(workload("burner"), tmp_path)
    result = platio.collect("--", "sh", "-c", '"$0" nest 3000; rm "$0"', program)
    inner = result.report("hotspots", "--group-by", "loop", "--function", "nest")[0]
    assert (inner["function"], inner["depth"]) == ("nest", 2)
    assert (inner["line"], inner["last_line"]) == (line("inner begins"), line("inner ends"))


def test_disk_io_finds_by_its_end_the_loops_that_it_put_off(platio):
    need_tool("sqlite3")
    query = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500000) "
             "SELECT sum(i) FROM n")
    result = platio.collect("-F", 997, "--", "sqlite3", ":memory:", query)
    assert any(row["depth"] for row in result.report("hotspots", "--group-by", "loop"))
    assert "unexamined_functions" not in result.quality()


def test_threads_children_and_modules(burned):
    worker, = [row for row in burned.report("hotspots", "--group-by", "thread")
               if row["thread"] == "worker" and row["samples"] > 5]
    rows = burned.report("hotspots", "--group-by", "thread,function")
    assert total(rows, "samples", tid=worker["tid"], function="heavy") > 0.7 * worker["samples"]
    child, = [row for row in rows if row["pid"] != worker["pid"] and row["function"] == "light"]
    assert child["process"] == "burner" and child["samples"] > 0
    assert Path(burned.report("hotspots", "--group-by", "module")[0]["module"]).name == "burner"


def test_trees(burned):
    def path_to(rows, row):
        return (path_to(rows, rows[row["parent"] - 1]) if row["parent"] else []) + [row["function"]]

    down, up = burned.report("top-down"), burned.report("bottom-up")
    leaf, = [row for row in down if path_to(down, row)[-3:] == ["main", "ratio", "heavy"]]
    callers = {row["function"]: row for row in up if path_to(up, row)[:-1] == ["heavy"]}
    assert set(callers) >= {"ratio", "work"}
    assert callers["ratio"]["total_pct"] == pytest.approx(leaf["self_pct"])
    for rows in (down, up):
        assert total(rows, "total_pct", depth=0) == pytest.approx(100, abs=0.5)


def test_a_stack_beyond_the_copy_is_marked_as_cut(burned):
    row = burned.report("hotspots", "--group-by", "stack", "--function", "deep")[0]
    assert functions(row)[:2] == ["light", "deep"]
    assert row["stack_complete"] == ("main" in functions(row)) == (burned.mode == "bpf")


def test_the_kernel_is_sampled_or_said_not_to_be(burned):
    rows = burned.report("hotspots", "--group-by", "stack", "--function", "kernel")
    if burned.row("counters")["scope"] == "all":
        assert any("ksys_read" in functions(row, "kernel_stack") for row in rows)
    else:
        assert burned.mode == "no_root" and "user code only" in burned.stderr
        assert not any(row["kernel_stack"] for row in rows)


def test_the_summary_names_the_function_and_the_loop(burned):
    assert re.search(r"%\s+[\d.]+ m?s\s+heavy\s+burner", burned.stderr)
    assert re.search(r"Hottest loop \(\d+%\): burner.c:\d+-\d+, in heavy", burned.stderr)


def test_disk_io_samples_only_its_target(platio, disk, workload, spawn):
    spawn(workload("burner"), "nest", 10 ** 6)
    result = platio.collect("--device", disk(None).name, "--", workload("burner"), "ratio", 2500)
    rows = result.report("hotspots")
    assert rows[0]["function"] == "heavy" and "nest" not in by_function(rows)
    assert rows[0]["event"] == ("cycles" if has_pmu() else "cpu-clock")
    assert total(rows, "self_ns") == pytest.approx(int(result.stdout), rel=0.25)
    assert "On the CPU" in result.stderr
    assert result.stderr.count("hardware events") == (0 if has_pmu() else 1)


def test_named_events_are_counted_and_a_missing_one_is_not_zero(root, platio, workload):
    result = platio.collect("-e", "page-faults:period=100,cpu-clock", "-e", "cycles", "-F", 250,
                            "--", workload("burner"), "touch", 20_000, "ratio", 100,
                            analysis="hotspots")
    faults, clock, cycles = result.report("counters")
    assert 20_000 <= faults["value"] <= 20_200 and faults["running_pct"] == 100
    assert (faults["period"], clock["frequency"]) == (100, 250)
    top = result.report("hotspots")[0]
    assert (top["event"], top["function"]) == ("page-faults:period=100", "touch")
    assert top["value"] == pytest.approx(20_000, rel=0.05)
    if not has_pmu():
        assert cycles["value"] is None
        assert "cycles: not available: this machine has no PMU" in result.text("counters")


def test_attaching_samples_a_running_process(root, platio, workload, spawn):
    target = spawn(*OBEDIENT)
    collection = platio.start("-p", target.pid, analysis="hotspots")
    await_recording(platio, collection)
    tell(target, f"{workload('burner')} nest 500")
    assert collection.interrupt().report("hotspots")[0]["function"] == "nest"


def test_the_top_functions_of_db_bench_agree_with_perf(root, platio, scratch):
    need_tool("db_bench", "perf")
    # Both watch one run, since two runs differ.
    result = platio.collect(
        "-knob", "sampling-mode=sw", "-F", 2003, "--",
        "perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 1999, "-o", "perf.data", "--",
        "db_bench", f"--db={scratch}/db", "--benchmarks=fillrandom,readrandom", "--num=200000",
        "--disable_wal", "--compression_type=none", analysis="hotspots")
    report = run("perf", "report", "-i", "perf.data", "--stdio", "--comms", "db_bench", "-q", "-t",
                 "\t", "--fields", "sample,sym", cwd=scratch).stdout
    theirs, ours = collections.Counter(), collections.Counter()
    for count, name in re.findall(r"^ *(\d+) *\t\[.\] (.*?) *$", report, re.M):
        theirs[name] += int(count)
    for row in result.report("hotspots", "--group-by", "symbol,thread", "--process", "db_bench"):
        ours[row["function"]] += row["samples"] * (row["thread"] == "db_bench")

    # Code that has no symbol, or several, is named differently by the two.
    top = [name for name, _ in theirs.most_common() if name.startswith("rocksdb::")][:5]
    assert len(top) == 5 and theirs.total() > 500
    for name in top:
        noise = 4 * (2 * theirs[name]) ** 0.5 / theirs.total()
        assert ours[name] / ours.total() == pytest.approx(theirs[name] / theirs.total(), abs=noise)
    assert next(name for name, _ in ours.most_common() if name.startswith("rocksdb::")) in top[:2]
