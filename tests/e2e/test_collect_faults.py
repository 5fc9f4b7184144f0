"""Each place where a collection allocates or writes fails in turn, by tests/workloads/fail_once.c.

A place is the innermost caller outside src/base, and is failed in the cheapest scenario that
reaches it. Whatever fails, platio ends by itself, says so unless nothing was lost, and leaves the
target to finish.
"""

import dataclasses
import itertools
import json
import os
import re
import shutil
from typing import Callable

import pytest
from collecting import AS_NOBODY, state_of
from dpdk_programs import KNOBS, tell
from harness import BUILD, Process, Result, evict, need_tool, run, total, wait_until

FAILED = 125
# These libraries do not check all of their allocations, and crash within themselves.
UNCHECKED = r"/lib(dw|capstone)[.-]"
# "all" tries every place, and a text such as "stacks/" all places in these files.
CHOICE = os.environ.get("PLATIO_FAULTS", "")
ONLY = "" if CHOICE == "all" else CHOICE
# Loading BPF takes a second each time, so by default such scenarios try one place in this many.
BPF_STRIDE = 1 if CHOICE else 4


@dataclasses.dataclass
class Scenario:
    arguments: list[object]
    # What must be in a result that admits to no loss.
    contents: Callable[[Result], object]
    options: dict[str, object] = dataclasses.field(default_factory=dict)
    before: Callable[[], object] = lambda: None
    after: Callable[[], object] = lambda: None


class Trials:
    def __init__(self, folder, library):
        self.folder, self.library = folder, library
        self.program = shutil.copy(BUILD / "platio", folder)
        shutil.copy(BUILD / "libplatio-dpdk.so", folder)
        self.result, self.log = Result(folder / "result"), folder / "log"
        self.tried = set()

    def collect(self, scenario, **failure):
        shutil.rmtree(self.result.path, ignore_errors=True)
        self.log.unlink(missing_ok=True)
        scenario.before()
        env = {"LD_PRELOAD": str(self.library), "FAIL_LOG": str(self.log), "DEBUGINFOD_URLS": "",
               **failure}
        with Process(self.program, "collect", "--no-summary", "-r", self.result.path,
                     *scenario.arguments, env=env, cwd=self.folder, **scenario.options) as process:
            process.wait(None)
            # A platio that was ended from within leaves its command running.
            wait_until(lambda: run("pgrep", "-g", process.pid, "-r", "D,R,S,T,t",
                                   status=None).returncode or "finished" in process.stdout,
                       f"the command to finish after {failure}")
            ran = process.wait(None)
        scenario.after()
        return ran

    def new_places(self):
        """The setting that fails each place in the log, by its file and line."""
        stacks = [line.split() for line in self.log.read_text().splitlines()]
        offsets = sorted({offset for stack in stacks for offset in stack[1:]})
        lines = run("addr2line", "-e", self.program,
                    input="".join(f"{int(offset, 16) - 1:x}\n" for offset in offsets)).stdout
        where = dict(zip(offsets, (line.split()[0].rpartition("/src/")[2]
                                   for line in lines.splitlines())))
        if all(line.startswith("??") for line in where.values()):
            pytest.skip("needs a platio with debug information")
        places = {}
        for kind, *stack in stacks:
            offset = next((each for each in stack if not where[each].startswith("base/")), None)
            if offset and (kind, offset) not in self.tried and ONLY in where[offset]:
                self.tried.add((kind, offset))
                places[f"{kind} at {where[offset]} ({offset})"] = {
                    f"FAIL_{kind.upper()}": f"0x{offset}"}
        return places

    def admissions(self, ran):
        """Some kernels lose a few completions or hooks in any run; see docs/kernels.md."""
        rows = self.result.report("quality")
        return {re.sub(r"\d+", "", line) for line in ran.stderr.splitlines()} | {
            (row["name"], re.sub(r"\d+", "", str(row["value"]))) for row in rows
            if re.match("lost_(?!events|completions|.*hooks)|warning:|unavailable:", row["name"])}

    def fault_of(self, scenario, ran, usual, expected):
        started = "started" in ran.stdout
        if started != ("finished" in ran.stdout):
            return "the command did not finish"
        if ran.returncode < 0 and self.log.exists() and re.search(UNCHECKED, self.log.read_text()):
            print(f"{self.log.read_text()} crashed")
            said = self.result.run("report", "summary", status=None)
            # A thread can crash before the recording, and so the command, has begun.
            fits = "killed" in said.stdout or (not started and "has not begun" in said.stderr)
            return None if fits else f"it does not say that it was killed: {said.stderr}"
        if ran.returncode not in (0, FAILED):
            return f"status {ran.returncode}"
        if ran.returncode == FAILED and not re.search("memory|No space", ran.stderr):
            return "the message does not name the cause"
        if ran.returncode == FAILED and not self.result.path.exists():
            return None
        opened = self.result.run("report", "quality", "--format", "json", status=None)
        if opened.returncode:
            return f"the result does not open: {opened.stderr}"
        quality = {row["name"]: row["value"] for row in json.loads(opened.stdout)}
        if ran.returncode == FAILED:
            return None if re.search("memory|No space", quality["end_reason"]) else "no reason"
        if self.admissions(ran) - usual or (found := scenario.contents(self.result)) == expected:
            return None
        return f"silent loss: {found}"

    def fail_in_turn(self, scenario, expected, failures=None, stride=1):
        ran = self.collect(scenario)
        assert (ran.returncode, scenario.contents(self.result)) == (0, expected), ran.stderr
        usual, faults, reached, tried = self.admissions(ran), [], 0, 0
        least_share, failures = (0, failures) if failures else (0.8, self.new_places().items())
        least_share -= 0.2 * (stride > 1)
        for name, failure in itertools.islice(failures, 0, None, stride):
            ran = self.collect(scenario, **failure)
            tried += 1
            reached += self.log.exists()
            if fault := self.fault_of(scenario, ran, usual, expected):
                faults.append(f"{name}: {fault}: {ran.stderr[-200:]!r}")
        print(f"failed {reached} of {tried}")
        assert not faults, "\n".join(faults)
        # Whether a few are reached depends on timing.
        assert reached >= least_share * tried and (reached or ONLY)


@pytest.fixture(scope="module")
def trials(session_directory, workload):
    need_tool("addr2line", "pgrep")
    folder = session_directory / "faults"
    folder.mkdir()
    folder.chmod(0o1777)
    return Trials(folder, workload("fail_once", "-shared", "-fPIC"))


def command(*words):
    return ["--", "sh", "-c", 'echo started; "$@" >/dev/null && echo finished', "-", *words]


def hot_line(result):
    top = result.report("hotspots", "--group-by", "line", "--function", "light")[:1]
    return [(row["function"], bool(row["line"])) for row in top], bool(result.report("cpu"))


HOT_LINE = [("light", True)], True


@pytest.fixture
def burn(workload, root):
    return lambda *options, **how: Scenario(
        ["hotspots", *options, *command(workload("burner"), "deep", 150)], hot_line, how)


def test_sampling_without_privilege(trials, burn):
    trials.fail_in_turn(burn("--keep-last", 100, **AS_NOBODY), HOT_LINE)


def test_every_write_of_a_collection(trials, burn):
    """It ends with a write that is never made, so all were failed."""
    def failures():
        for number in range(1, 200):
            yield f"write {number}", {"FAIL_NTH_WRITE": str(number)}
            if not trials.log.exists():
                return

    trials.fail_in_turn(burn(**AS_NOBODY), HOT_LINE, failures())
    assert not trials.log.exists()


def test_attaching_with_ptrace(trials, workload, spawn, root):
    program = spawn(workload("dpdk_mock", "-rdynamic"), **AS_NOBODY)
    program.wait_for_output("ready, pid")

    def check_that_it_runs():
        assert state_of(program.pid) not in "TtZ"
        tell(program, 10)

    trials.fail_in_turn(Scenario(["io", *KNOBS, "-p", program.pid, "-d", "0.02"],
                                 lambda result: result.quality()["finished"], AS_NOBODY,
                                 after=check_that_it_runs), 1)


def test_sampling_with_bpf(trials, burn):
    trials.fail_in_turn(burn(), HOT_LINE, stride=BPF_STRIDE)


def test_disk_io(trials, workload, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)

    def contents(result):
        code = [row for row in result.report("code", "--file", data) if row["line"]]
        return (total(code, op="read"), total(code, op="write") >= 4 * 4096,
                total(result.report("calls", "--file", data), "bytes"),
                len(result.report("call-trace", "--file", data)) >= 14,
                all(result.report(view) for view in ("threads", "cpu", "faults")))

    work = command(workload("blockio"), data, "read=0,4k,8", "buffered=64k,4k,2", "sync",
                   "buffered=512k,4k,2")
    scenario = Scenario(["disk-io", "--device", ext4.name, "--calls", "trace", "--flush", *work],
                        contents, before=lambda: evict(data))
    trials.fail_in_turn(scenario, (8 * 4096, True, 12 * 4096, True, True), stride=BPF_STRIDE)
