"""Nothing that users rely on goes away or changes. After an addition, run scripts/compat."""

import json
import shutil

import promises
import pytest
import result_format
from harness import Result, total

REPORTS = [path for folder in promises.stored_results()
           for path in sorted(folder.glob("reports/*"))]


@pytest.fixture
def copy(scratch):
    return lambda folder: Result(shutil.copytree(folder / "result", scratch / "result"))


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
    result = copy(promises.FOLDER / "v1")
    code = result.report("code", "--file", "/srv/data/table")
    assert total(code, op="read", cause="direct") == 8 * 4096 + 2 * 65536
    assert total(code, op="write", cause="writeback") == 16 * 4096
    assert "blockio" in result.text()


@pytest.mark.parametrize("name", ["v1", "v1-shifted"])
def test_the_specification_is_enough_to_read_it(copy, name):
    result = copy(promises.FOLDER / name)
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
    result = copy(promises.FOLDER / "v1")
    with open(result.path / "000000.plt", "r+b") as segment:
        segment.seek(8)
        segment.write((99).to_bytes(4, "little"))
    assert "format version 99" in result.run("report", status=1).stderr
