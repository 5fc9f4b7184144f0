"""Nothing that users rely on goes away or changes. After an addition, run scripts/compat."""

import hashlib
import json
import shutil

import promises
import pytest
import result_format
from harness import ROOT, Result, run, total

FIRST = promises.FOLDER / "v0.1.0"
# Of the segments that each release recorded. A line is only ever added.
CHECKSUMS = {"v0.1.0": "9da32060d4eadff250f64cc6905e8b598381e165a17663e2e99a5bb175e13491"}
REPORTS = [path for folder in promises.stored_results()
           for path in sorted(folder.glob("reports/*"))]


@pytest.fixture
def copy(scratch):
    return lambda folder: Result(shutil.copytree(folder / "result", scratch / "result"))


def checksums():
    return {folder.name: hashlib.sha256(b"".join(
        file.read_bytes() for file in sorted(folder.glob("result/*")))).hexdigest()
        for folder in promises.stored_results()}


def test_stored_results_are_as_their_releases_recorded_them():
    assert checksums() == CHECKSUMS


def test_the_script_refuses_to_record_a_release_again(scratch):
    (scratch / "platio").write_text("#!/bin/sh\necho platio 0.1.0\n")
    (scratch / "platio").chmod(0o755)
    ran = run(ROOT / "scripts" / "compat", "--record", env={"PLATIO_BUILD": str(scratch)}, status=1)
    assert "never replaced" in ran.stderr and checksums() == CHECKSUMS


def test_no_command_option_view_or_column_is_removed():
    promised = promises.INTERFACE.read_text().splitlines()
    assert {"collect -r", "collect --keep-last", "report slow why:text"} <= set(promised)
    assert not set(promised) - set(promises.interface())


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_stored_result_gives_its_reports(copy, path):
    expected = json.loads(path.read_text())
    actual = promises.report(copy(path.parents[1]), path.stem, list(expected[0]))
    assert not promises.differences(path.stem, actual, expected)[:3]


def test_the_first_stored_result_holds_what_its_workload_did(copy):
    result = copy(FIRST)
    code = result.report("code", "--file", "/srv/data/table")
    assert total(code, op="read", cause="direct") == 8 * 4096 + 2 * 65536
    assert total(code, op="write", cause="writeback") == 16 * 4096
    assert "blockio" in result.text()


def test_the_specification_is_enough_to_read_it(copy):
    result = copy(FIRST)
    records = result_format.read(result)
    paths = {file["id"]: file["path"] for file in records["file"]}
    files = {origin["id"]: paths.get(origin["file"]) for origin in records["origin"]}
    reads = [(request["offset_base"] + 512 * request["sector"], request["bytes"])
             for request in records["request"]
             if request["op"] == 0 and files.get(request["origin"]) == "/srv/data/table"]
    assert sorted(reads) == [(4096 * i, 4096) for i in range(8)] + [
        (128 << 10, 65536), (192 << 10, 65536)]


def test_additions_pass_and_all_else_fails():
    rows = [{"a": 1, "stack": [{"line": 2}]}]
    wider = [{"a": 1, "b": 0, "stack": [{"line": 2, "c": 0}]}]
    assert not promises.differences("code", wider, rows)
    assert not promises.differences("quality", [{"a": 5}, *rows], rows)
    for changed in ([], rows * 2, [{"a": 1}], [{"a": 1, "stack": [{"line": 3}]}]):
        assert promises.differences("code", changed, rows)
    assert promises.differences("quality", [{"a": 5}], rows)
    assert promises.differences("slow", [{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}])


def test_a_result_from_a_newer_format_says_so(copy):
    result = copy(FIRST)
    with open(result.path / "000000.plt", "r+b") as segment:
        segment.seek(8)
        segment.write((99).to_bytes(4, "little"))
    assert "format version 99" in result.run("report", status=1).stderr
