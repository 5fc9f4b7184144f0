"""Compares platio's Python frames with the tracebacks that workloads/python_reads.py took."""

import ast
import collections
import glob
import os
from pathlib import Path
from unittest import SkipTest

from harness import WORKLOADS, Row
from harness.runtimes import all_runtimes, conda_environment

PROGRAM = WORKLOADS / "python_reads.py"
DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
DATA_BYTES = 32 << 20

Frames = list[tuple[str, str, int]]
Truth = dict[int | str, Frames]


def chosen_pythons() -> list[str]:
    if not all_runtimes():
        return ["debian", f"conda-{VERSIONS[-1]}"]
    return ["debian", *(f"{maker}-{version}" for maker in ("conda", "pyenv")
                        for version in VERSIONS)]


def find_python(name: str) -> Path:
    """conda-forge's have the interpreter in the program, and pyenv's in a library."""
    maker, _, version = name.partition("-")
    if maker == "debian":
        return DEBIAN
    if maker == "pyenv":
        root = os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")
        for path in glob.glob(f"{root}/versions/{version}.*[0-9]/bin/python3"):
            return Path(path)
        raise SkipTest(f"needs pyenv's Python {version}")
    number = version.removesuffix("t")
    build = f"=*_cp{version.replace('.', '')}" if int(number[2:]) >= 13 else ""
    return conda_environment(f"python-{version}", f"python={number}.*{build}") / "bin/python3"


def read_truth(folder: Path) -> dict[str, Truth]:
    """By case, and then by offset or path: (function, source, line), innermost first."""
    cases: dict[str, Truth] = collections.defaultdict(dict)
    for line in (folder / "truth").read_text().splitlines():
        case, place, frames = ast.literal_eval(line)
        cases[case][place] = [(function, as_reported(source), number)
                              for function, source, number in frames]
    return cases


def as_reported(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def python_frames(row: Row) -> Frames:
    return [(frame["function"], frame["source"], frame["line"]) for frame in row["stack"] or []
            if frame["language"] == "python"]


def count_matches(truth: Truth, rows: list[Row]) -> int:
    """How many of the reads have their traceback. Any other must admit that it has no frames."""
    by_offset = {row["offset"]: row for row in rows}
    matches = 0
    for offset, frames in truth.items():
        row = by_offset[offset]
        if python_frames(row):
            assert python_frames(row) == frames
            matches += 1
        else:
            assert not row["stack_complete"]
    return matches
