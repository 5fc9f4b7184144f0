"""Holds the advice on a scenario's stored results against its truth."""

import dataclasses
import fnmatch
from pathlib import Path
from typing import Self

from harness import Result, Row

from .truth import Cause, Truth

SAVING_TOLERANCE = 0.25
BOUND_TOLERANCE_NS = 200_000_000


def line_of_finding(finding: Row) -> str | None:
    return f"{Path(finding['source']).name}:{finding['line']}" if finding.get("source") else None


def mistakes(finding: Row, cause: Cause) -> list[str]:
    """The parts of the cause that the finding has wrong."""
    right = {
        "rule": finding["rule"] in cause.rules,
        "process": (finding.get("process") in cause.processes
                    and cause.pid in (None, finding.get("pid"))),
        "file": not cause.files or any(fnmatch.fnmatchcase(finding.get("file") or "", pattern)
                                       for pattern in cause.files),
        "line": not cause.lines or line_of_finding(finding) in cause.lines,
    }
    return [part for part, is_right in right.items() if not is_right]


@dataclasses.dataclass
class Verdict:
    truth: Truth
    findings: list[Row]  # on the run with the causes
    false_alarms: list[Row]  # on the twin, or the healthy run
    run_ns: int

    @classmethod
    def of(cls, folder: Path) -> Self:
        truth, bad = Truth.load(folder), Result(folder / "bad")
        return cls(truth, bad.report("advice") if truth.bad else [],
                   Result(folder / "good").report("advice"),
                   bad.quality()["duration_ns"] if truth.bad else 0)

    @property
    def causes(self) -> list[Cause]:
        return self.truth.bad.causes if self.truth.bad else []

    @property
    def rightly_silent(self) -> bool:
        return not self.findings and all(cause.slight for cause in self.causes)

    def finding_of(self, cause: Cause) -> Row | None:
        return next((row for row in self.findings if row["rule"] in cause.rules), None)

    def first_mistakes(self) -> list[str]:
        """What is wrong with the first finding."""
        if not self.findings:
            return [] if self.rightly_silent else ["none"]
        return mistakes(self.findings[0], self.causes[0])

    def later_causes_found(self) -> list[bool]:
        return [any(not mistakes(row, cause) for row in self.findings) for cause in self.causes[1:]]

    def others(self) -> list[Row]:
        """Findings beyond one for each cause."""
        planted = [self.finding_of(cause) for cause in self.causes]
        return [row for row in self.findings if not any(row is each for each in planted)]

    def predicted_saving_s(self) -> float | None:
        """Of all the causes, as the twin has none of them."""
        savings = [(self.finding_of(cause) or {}).get("saving_ns") for cause in self.causes]
        return sum(each or 0 for each in savings) / 1e9 if any(savings) else None

    def habit_saving_is_right(self) -> bool | None:
        """None where there is no habit's saving to judge."""
        measured, predicted = self.truth.saving_s, self.predicted_saving_s()
        if (measured is None or self.rightly_silent
                or all(cause.from_ns is not None for cause in self.causes)):
            return None
        return predicted is not None and abs(predicted - measured) <= SAVING_TOLERANCE * measured

    def saves_more_than_the_run(self) -> bool:
        return sum(row["saving_ns"] or 0 for row in self.findings) > self.run_ns

    def bound_errors_ns(self) -> list[tuple[int, int] | None]:
        """How late each incident is said to start and to end; None if it was given no times."""
        errors: list[tuple[int, int] | None] = []
        for cause in self.causes:
            if cause.from_ns is not None and cause.to_ns is not None:
                row = self.finding_of(cause) or {}
                errors.append(None if row.get("from_ns") is None else
                              (row["from_ns"] - cause.from_ns, row["to_ns"] - cause.to_ns))
        return errors

    def bounds_are_right(self) -> list[bool]:
        return [errors is not None and max(abs(each) for each in errors) <= BOUND_TOLERANCE_NS
                for errors in self.bound_errors_ns()]
