"""How `summary` and `advice` grow with processes, files and requests, on made-up results."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from harness import BUILD, Platio, run

from ..session import print_table, progress

ROUNDS = 3
# For each thing that grows: the smaller count, and the job's processes, files and requests.
GROWTH: dict[str, tuple[int, Callable[[int], tuple[int, int, int]]]] = {
    "processes": (5_000, lambda count: (count, 200, 8 * count)),
    "files": (20_000, lambda count: (16, count, 4 * count)),
    "requests": (100_000, lambda count: (16, 200, count)),
}


def _cost(result: Path, view: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen([Platio.path, "report", view, "-r", result], stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert not child.returncode, f"{view} failed on {result}"
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def print_scaling(names: list[str]) -> None:
    rows = []
    for name in names or GROWTH:
        count, job = GROWTH[name]
        progress(f"{count:,} and {10 * count:,} {name}")
        with tempfile.TemporaryDirectory(prefix="platio-", dir="/var/tmp") as directory:
            results = {each: Path(directory, str(each)) for each in (count, 10 * count)}
            for each, result in results.items():
                run(BUILD / "bench" / "synthesize_job", result, *job(each))
            for view in ("summary", "advice"):
                # The quickest round is not the first, which builds the index.
                few, many = (min(_cost(result, view) for _ in range(ROUNDS))
                             for result in results.values())
                rows.append([f"`{view}`", f"{count:,} and {10 * count:,} {name}",
                             f"{few[0]:.2f}, {many[0]:.2f}", f"{many[0] / few[0]:.1f}",
                             f"{few[1]:.0f}, {many[1]:.0f}", f"{many[1] / few[1]:.1f}"])
    print_table(["Report", "Of", "Seconds", "Times", "MB", "Times"], rows)
    print("\nTargets: at most 12 times the time and the memory; under 256 MB at 200,000 files.")
