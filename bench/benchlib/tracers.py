"""Running one command untraced, or under platio or a peer, and timing just that command."""

import dataclasses
import functools
import os
import shutil
import signal
import time
from pathlib import Path
from typing import Callable

from harness import ROOT, Platio, Process, Result, Row, compile_workload, run

from .workloads import Command

TIMEOUT = 900
# Prints the clock and all CPUs' times on both sides, so that no tracer's start or end is counted.
TIMED = """mark() { read -r cpu </proc/stat; echo "$EPOCHREALTIME ${cpu#cpu}" >>"$0"; }
           : >"$0"; mark; "$@" || exit; mark"""
BLOCK_EVENTS = ("-e", "block:block_rq_issue", "-e", "block:block_rq_complete")


@dataclasses.dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float  # of the whole machine, the tracer and kernel threads included
    output: str
    trace_bytes: int = 0
    quality: Row = dataclasses.field(default_factory=dict)  # platio's
    with_file_pct: float = 0  # of the bytes read that platio recorded


def _busy_seconds(mark: list[str]) -> float:
    user, nice, system, _idle, _iowait, interrupts, soft_interrupts = map(int, mark[1:8])
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


class Tracers:
    """Each method runs a command, with the tracer's default options but for those given."""

    def __init__(self, platio: Platio):
        self._platio = platio
        self._marks = platio.directory / "marks"
        self._data = platio.directory / "perf.data"

    def _timed(self, command: Command) -> Command:
        return ["env", "LC_ALL=C", "bash", "-c", TIMED, self._marks, *command]

    def _run(self, output: str) -> Run:
        before, after = map(str.split, self._marks.read_text().splitlines())
        return Run(float(after[0]) - float(before[0]),
                   _busy_seconds(after) - _busy_seconds(before), output)

    def _with_result(self, timing: Run, result: Result) -> Run:
        size = sum(path.stat().st_size for path in result.path.iterdir())
        files = result.report("files")
        named = sum(row["read_bytes"] for row in files if row["file"])
        timing = dataclasses.replace(
            timing, trace_bytes=size, quality=result.quality(),
            with_file_pct=100 * named / (sum(row["read_bytes"] for row in files) or 1))
        shutil.rmtree(result.path)
        return timing

    def untraced(self, command: Command) -> Run:
        return self._run(run(*self._timed(command), timeout=TIMEOUT).stdout)

    def platio(self, command: Command, *options: str, analysis: str = "disk-io") -> Run:
        result = self._platio.collect(*options, "--", *self._timed(command), analysis=analysis,
                                      timeout=TIMEOUT)
        return self._with_result(self._run(result.stdout), result)

    def build_of_platio(self, program: Path, command: Command) -> Run:
        """Another release's result is not looked into."""
        result = self._platio.directory / "other"
        output = run(program, "collect", "disk-io", "-r", result, "--", *self._timed(command),
                     timeout=TIMEOUT).stdout
        shutil.rmtree(result)
        return self._run(output)

    def platio_beside(self, command: Command, analysis: str) -> Run:
        """The command is not a target of the collection that is under way."""
        with self._platio.recording(analysis=analysis) as result:
            time.sleep(0.3)  # the idle target's own stacks are named by then
            timing = self.untraced(command)
        return self._with_result(timing, result)

    def beside_empty_hooks(self, command: Command) -> Run:
        with Process(self._empty_hooks) as hooks:
            hooks.wait_for_output("attached")
            return self.untraced(command)

    @functools.cached_property
    def _empty_hooks(self) -> Path:
        return compile_workload(self._platio.directory, ROOT / "bench/empty_hooks.c")

    def _perf(self, command: Command, *options: str) -> Run:
        output = run("perf", "record", "-aN", "-o", self._data, *options, "--",
                     *self._timed(command), timeout=TIMEOUT).stdout
        size = self._data.stat().st_size
        self._data.unlink()
        return dataclasses.replace(self._run(output), trace_bytes=size)

    def perf(self, command: Command) -> Run:
        return self._perf(command, *BLOCK_EVENTS)

    def perf_dwarf(self, command: Command) -> Run:
        """Stacks at issue only, and a buffer large enough to lose almost none."""
        return self._perf(command, "-m", "128M", "--call-graph=dwarf", *BLOCK_EVENTS[:3],
                          "block:block_rq_complete/call-graph=no/")

    def biolatency(self, command: Command) -> Run:
        with Process("stdbuf", "-oL", "biolatency") as tracer:
            tracer.wait_for_output("Tracing")
            timing = self.untraced(command)
            tracer.signal(signal.SIGINT)
            tracer.wait()
        return timing


Tracer = Callable[[Command], Run]
