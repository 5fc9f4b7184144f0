"""--group-by means the same in every view."""

import json
import shutil

import promises
from harness import Result

KEYS = {"pid", "process", "file", "line", "function", "device", "call", "kind", "cause"}
# Rows that differ in these measure different things, and are never folded together.
UNITS = {"access": ["call"], "call-windows": ["time_ns"], "call-histogram": ["metric"],
         "histogram": ["metric"], "hotspots": ["event"]}
# Where a process is one key, of its pid and its name, and a line one of its function and place.
PARTS = {"process": ["pid", "process"], "pid": ["pid", "process"],
         "line": ["function", "source", "module", "line"], "function": ["function", "module"]}


def test_no_view_splits_a_group_by_another_column(platio, scratch):
    result = Result(shutil.copytree(promises.stored_results()[0] / "result", scratch / "stored"))
    split, checked = [], 0
    for view in promises.views():
        listed = json.loads(platio.run("report", view, "--list", "--format", "json").stdout)
        for key in KEYS & {row["column"] for row in listed}:
            shown = result.run("report", view, "--group-by", key, "--format", "json", status=None)
            if shown.returncode:
                continue  # not a key of this view
            rows = json.loads(shown.stdout)
            columns = PARTS.get(key, [key]) + UNITS.get(view, [])
            checked += len(rows) > 1
            if len({tuple(row.get(name) for name in columns) for row in rows}) < len(rows):
                split.append((view, key))
    assert checked > 20 and not split
