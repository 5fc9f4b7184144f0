"""What scripts and stored results rely on: tests/compat holds it, and scripts/compat renews it."""

import json
import re
from pathlib import Path
from typing import Sequence

from harness import BUILD, ROOT, Result, Row, run

FOLDER = ROOT / "tests" / "compat"
INTERFACE = FOLDER / "interface.txt"
# Sentences for people, which may be reworded.
PROSE = {"why", "evidence", "advice"}
# Views whose rows are named figures or findings, so that a new row is an addition.
OPEN_ENDED = {"quality", "timeline", "advice"}
# In the others, rows that tie may come in any order.
ORDERED = {"requests", "slow", "call-trace"}


def _platio(*arguments: object) -> str:
    return run(BUILD / "platio", *arguments).stdout


def _completions(*words: str) -> list[str]:
    lines = _platio("--complete", *words, "").splitlines()
    return [line.split("\t")[0] for line in lines if not line.startswith(":")]


def views() -> list[str]:
    rows = json.loads(_platio("report", "--list", "--format", "json"))
    return [row["view"] for row in rows if row["view"] != "summary"]


def _columns(view: str) -> list[Row]:
    columns: list[Row] = json.loads(_platio("report", view, "--list", "--format", "json"))
    return columns


def interface() -> list[str]:
    """A line for each command, each of its words and options, and each column with its type."""
    lines = []
    for command in _completions():
        options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", _platio(command, "--help"), re.M)
        words = _completions(command) + [name for names in options for name in names if name]
        lines += [command, *(f"{command} {word}" for word in words)]
    for view in views():
        lines += [f"report {view} {row['column']}:{row['type']}" for row in _columns(view)]
    return sorted(set(lines))


def report(result: Result, view: str, columns: Sequence[str] = ()) -> list[Row]:
    """By default with every column but prose. Reals are rounded, since compilers differ.

    A test names the columns that were stored, since a new one may split a view's rows.
    """
    columns = columns or [row["column"] for row in _columns(view) if row["column"] not in PROSE]
    options = ["--interval", "100ms"] if view == "timeline" else []
    rows = json.loads(result.run("report", view, "--format", "json", "--columns", ",".join(columns),
                                 *options, env={"TZ": "UTC"}).stdout)
    return [{name: float(f"{value:.6g}") if isinstance(value, float) else value
             for name, value in row.items()} for row in rows]


def stored_results() -> list[Path]:
    """A folder for each release whose result is kept, with `result` and `reports` in it."""
    return sorted(FOLDER.glob("v*"))


def _narrowed(actual: object, expected: object) -> object:
    """`actual` without the members that `expected` does not have, frames' included."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: _narrowed(value, expected[name])
                for name, value in actual.items() if name in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [_narrowed(*pair) for pair in zip(actual, expected)]
    return actual


def differences(view: str, actual: list[Row], expected: list[Row]) -> list[str]:
    """New columns are no difference, nor are new rows of an open-ended view."""
    left, found = list(actual), []
    for row in expected:
        candidates = left[:1] if view in ORDERED else left
        matches = [candidate for candidate in candidates if _narrowed(candidate, row) == row]
        if matches:
            left.remove(matches[0])
        else:
            found.append(f"missing: {row}")
    return found + [f"not expected: {row}" for row in left if view not in OPEN_ENDED]
