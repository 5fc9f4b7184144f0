"""scripts/test tries a test again only if it is marked as one of timing, and missed a time."""

from harness import ROOT, run

# Each case fails once.
CASES = """
import pathlib, pytest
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
               env={"PYTHONPATH": str(ROOT / "tests/e2e")}).stdout.splitlines()


def test_a_missed_time_is_tried_again_and_named(scratch):
    assert last_lines(scratch, "-k", "test_time", status=0)[-3:] == [
        "succeeded", "failed at first, and passed at its second try: test_cases.py::test_time",
        "1 passed, 0 failed, 0 skipped"]


def test_a_wrong_count_or_a_crash_is_not(scratch):
    lines = last_lines(scratch, "-n", 1, status=1)
    assert "succeeded" not in lines
    assert lines[-3:] == ["FAILED: test_cases.py::test_count", "FAILED: test_cases.py::test_crash",
                          "1 passed, 2 failed, 0 skipped"]
