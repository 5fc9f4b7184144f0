"""scripts/test tries a test again only if it missed a time, or the kernel hid a completion."""

from harness import BUILD, ROOT, run

# Each case fails once.
CASES = """
import pathlib, pytest, result_format
from harness import run

def was_tried(name):
    mark = pathlib.Path(__file__).with_name(name)
    tried = mark.exists()
    mark.touch()
    return tried

@pytest.mark.timing
def test_time():
    assert was_tried("time")

def test_count():
    assert was_tried("count")

@pytest.mark.timing
def test_crash():
    run("true" if was_tried("crash") else "false")

def read_result(folder, lost):
    tally = {"time_ns": 0, "name": "lost_completions", "count": lost}
    result_format.write(folder / "result", {"tally": [tally]}).quality()

@pytest.mark.durations
def test_hidden(scratch):
    read_result(scratch, 1)
    assert was_tried("hidden")

def test_hidden_count(scratch):
    read_result(scratch, 1)
    assert was_tried("hidden count")

@pytest.mark.durations
def test_hidden_and_crash(scratch):
    read_result(scratch, 1)
    run("true" if was_tried("both") else "false")

@pytest.mark.durations
def test_whole(scratch):
    read_result(scratch, 0)
    assert was_tried("whole")
"""
# The scripts work at the top of a checkout, which this folder stands in for.
SCRIPT = """. scripts/common.sh; as_root() { "$@"; }
run_pytest report.xml "$@" && echo succeeded; "$PYTHON" scripts/tally report.xml"""


def last_lines(scratch, *arguments, status):
    for name in ("scripts", "setup.cfg"):
        (scratch / name).symlink_to(ROOT / name)
    (scratch / "conftest.py").symlink_to(ROOT / "tests/e2e/conftest.py")
    (scratch / "test_cases.py").write_text(CASES)
    return run("bash", "-c", SCRIPT, "-", "test_cases.py", *arguments, cwd=scratch, status=status,
               env={"PYTHONPATH": str(ROOT / "tests/e2e"), "PLATIO_BUILD": str(BUILD)}
               ).stdout.splitlines()


def test_a_missed_time_is_tried_again_and_named(scratch):
    assert last_lines(scratch, "-k", "test_time", status=0)[-3:] == [
        "succeeded", "failed at first, and passed at its second try: test_cases.py::test_time",
        "1 passed, 0 failed, 0 skipped"]


def test_so_is_a_hidden_completion_but_no_wrong_count_or_crash(scratch):
    lines = last_lines(scratch, "-n", 1, status=1)
    assert "succeeded" not in lines
    assert lines[lines.index("FAILED: test_cases.py::test_count") + 1].startswith("    Assertion")
    assert [line for line in lines if not line.startswith(" ")][-7:] == [
        "failed when the kernel hid a completion, and passed at its second try: "
        "test_cases.py::test_hidden",
        *(f"FAILED: test_cases.py::test_{name}"
          for name in ("count", "crash", "hidden_count", "hidden_and_crash", "whole")),
        "2 passed, 5 failed, 0 skipped"]
