"""The quick and steady scenarios of bench/diagnosis: a planted cause, and a twin without it."""

import sys

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT / "bench"))

from benchlib.diagnosis.catalog import all_scenarios  # noqa: E402
from benchlib.diagnosis.judge import Verdict, mistakes  # noqa: E402

pytestmark = pytest.mark.durations


@pytest.fixture
def judged(slow_disk, scratch):
    """judged(name) records a scenario. `slow_disk` is here to skip where it could not run."""
    def record(name):
        all_scenarios()[name].record(scratch / name, scratch)
        return Verdict.of(scratch / name)

    return record


@pytest.mark.parametrize("name", [
    "lookups-behind-dd", "pg-freeze", "stall-during-commits", "four-writers", "small-files",
    "mailbox-locked"])
def test_the_planted_cause_is_named_and_its_twin_is_left_alone(judged, name):
    verdict = judged(name)
    # A busy machine adds a true finding of its own, which may be the largest.
    findings = [row for row in verdict.findings if row["rule"] != "cpu-starved"]
    assert findings and not mistakes(findings[0], verdict.causes[0]), (verdict.causes, findings)
    assert all(verdict.later_causes_found()), (verdict.causes, findings)
    planted = {rule for cause in verdict.causes for rule in cause.rules}
    assert [row for row in verdict.false_alarms if row["rule"] in planted] == []
    assert not verdict.saves_more_than_the_run()


def test_old_dirty_data_is_blamed_on_whoever_has_its_file_open(judged):
    found, = [row for row in judged("pg-old-data-flushed").findings if row["kind"] == "incident"]
    assert (found["rule"], found["process"], found["basis"]) == (
        "noisy-neighbour", "dd", "inferred")
    assert found["victim_process"] == "postgres" and found["victim_stack"]


@pytest.mark.timing
def test_an_incident_has_its_start_and_end(judged):
    verdict = judged("lone-stall")
    assert verdict.bounds_are_right() == [True], verdict.bound_errors_ns()


@pytest.mark.timing
def test_a_saving_is_what_the_twin_saves(judged):
    verdict = judged("four-readers")
    assert verdict.predicted_saving_s() == pytest.approx(verdict.truth.saving_s, rel=0.25)
