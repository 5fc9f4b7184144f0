"""What a runtime's stack costs a request, beside a native stack of the same depth."""

import functools
import shutil
import sys
from typing import Mapping

from harness import ROOT, Disk, Platio, compile_workload

from . import bpf_times
from .compare import Spread, interleave
from .workloads import Command

MOST_NS = 3000
HEADER = ["Call paths", "Program", "ns in BPF for a read", "Beyond C", "Target"]
TWICE = 'for stage in warm ended; do "$@"; echo $stage; read _; done'


def _ns_for_a_read(platio: Platio, disk: Disk, command: Command, reads: int) -> float:
    with bpf_times.counting():
        collection = platio.start("--device", disk.name, "--", *command)
        totals = []
        for stage in ("warm\n", "ended\n"):
            collection.wait_for_output(stage)
            totals.append(sum(ns for _, ns in bpf_times.program_times(collection.pid).values()))
            collection.send()
        result = collection.finish()
    if result.quality()["complete_stacks_pct"] < 99:
        sys.exit(f"the stacks of {command} were not complete")
    shutil.rmtree(result.path)
    return (totals[1] - totals[0]) / reads


def measure(platio: Platio, disk: Disk, programs: Mapping[str, Command], *, paths: int, reads: int,
            rounds: int) -> list[list[str]]:
    """Rows for HEADER. Each program takes FILE READS PATHS, and makes the reads twice: after each
    time it prints "warm" or "ended", and waits for a line. The disk needs a file named data."""
    work = [disk / "data", reads]
    native = compile_workload(platio.directory, ROOT / "bench/call_paths.c", f"-DPATHS={paths}")
    commands: dict[str, Command] = {"C": ["sh", "-c", TWICE, "sh", native, *work]}
    commands |= {name: [*command, *work, paths] for name, command in programs.items()}
    times = interleave(f"{paths} paths", {
        name: functools.partial(_ns_for_a_read, platio, disk, command, reads)
        for name, command in commands.items()}, rounds)
    rows = [[f"{paths:,}", "C", f"{Spread.of(times['C']):.0f}", "", ""]]
    for name in programs:
        added = Spread.of(ns - base for ns, base in zip(times[name], times["C"]))
        rows.append(["", name, f"{Spread.of(times[name]):.0f}", f"{added:.0f}",
                     f"{MOST_NS}{' (miss)' * (added.median > MOST_NS)}"])
    return rows
