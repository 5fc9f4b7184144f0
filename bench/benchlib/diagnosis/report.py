"""Prints verdicts: a row for each scenario, and then the measures."""

from typing import Sequence

from harness import Row

from ..session import print_table
from .judge import Verdict, line_of_finding
from .truth import Run


def _seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _rules(findings: Sequence[Row]) -> str:
    return " ".join(dict.fromkeys(row["rule"] for row in findings))


def _first_finding(verdict: Verdict) -> str:
    wrong = verdict.first_mistakes()
    if not verdict.causes:
        return ""
    if not wrong:
        return "right" if all(verdict.later_causes_found()) else "right; MISSED the second"
    if not verdict.findings:
        return "NONE"
    return f"WRONG: {verdict.findings[0]['rule'] if 'rule' in wrong else ', '.join(wrong)}"


def _row(verdict: Verdict) -> list[str]:
    saving = ""
    if verdict.truth.saving_s is not None:
        saving = f"{_seconds(verdict.predicted_saving_s())} / {_seconds(verdict.truth.saving_s)}"
    saving += " OFF" * (verdict.habit_saving_is_right() is False)
    saving += " ABOVE THE RUN" * verdict.saves_more_than_the_run()
    bounds = [("-" if errors is None else f"{errors[0] / 1e6:+.0f} {errors[1] / 1e6:+.0f}")
              + " OFF" * (not right)
              for errors, right in zip(verdict.bound_errors_ns(), verdict.bounds_are_right())]
    return [verdict.truth.name, " + ".join(cause.rules[0] for cause in verdict.causes) or "healthy",
            _first_finding(verdict), saving.strip(), ", ".join(bounds), _rules(verdict.others()),
            _rules(verdict.false_alarms)]


def _share(outcomes: Sequence[bool]) -> str:
    if not outcomes:
        return "-"
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})"


def _measures(verdicts: Sequence[Verdict]) -> list[list[str]]:
    planted = [each for each in verdicts if each.causes]
    savings = [each.habit_saving_is_right() for each in planted]
    return [
        ["The first finding is the cause, with its process, file and line",
         _share([not each.first_mistakes() for each in planted]), "95%"],
        ["The second of two causes is found too",
         _share([found for each in planted for found in each.later_causes_found()]), ""],
        ["Healthy runs and twins with a finding",
         _share([bool(each.false_alarms) for each in verdicts]), "none"],
        ["A habit's saving is within 25% of the twin's",
         _share([each for each in savings if each is not None]), "90%"],
        ["Savings add up to more than the run",
         _share([each.saves_more_than_the_run() for each in planted]), "none"],
        ["An incident's start and end are within 200 ms",
         _share([right for each in planted for right in each.bounds_are_right()]), "all"],
    ]


def print_scores(verdicts: Sequence[Verdict]) -> None:
    held_out = [each for each in verdicts if each.truth.group.startswith("held_out")]
    remote = [each for each in verdicts if each.truth.group == "remote"]
    known = [each for each in verdicts if each not in held_out + remote]
    for title, part in (("Scenario", known), ("Held-out scenario", held_out),
                        ("Remote scenario", remote)):
        if part:
            print_table([title, "Planted", "First finding", "Saving, s: said / twin's",
                         "Start, end: ms late", "Other findings", "On the twin"],
                        [_row(each) for each in part])
            print()
            print_table([f"{title}s", "Score", "Target"], _measures(part))
            print()


def _stretch(from_ns: int | None, to_ns: int | None) -> str | None:
    return None if from_ns is None or to_ns is None else f"{from_ns / 1e9:.2f}-{to_ns / 1e9:.2f} s"


def _print_words(*words: object) -> None:
    print("   ", *(word for word in words if word))


def _print_run(title: str, run: Run, findings: Sequence[Row]) -> None:
    print(f"{title}: elapsed {_seconds(run.elapsed_s)}, longest pause {_seconds(run.pause_s)}")
    for cause in run.causes:
        _print_words("planted:", *cause.rules, _stretch(cause.from_ns, cause.to_ns),
                     *cause.processes, cause.pid, *cause.files, *cause.lines)
    for row in findings:
        _print_words("found:  ", row["rule"], _stretch(row.get("from_ns"), row.get("to_ns")),
                     row.get("process"), row.get("pid"), row.get("file"), line_of_finding(row),
                     row["saving_ns"] and f"saves {row['saving_ns'] / 1e9:.2f} s")
        _print_words("        ", row["evidence"])


def print_findings(verdict: Verdict) -> None:
    truth = verdict.truth
    if truth.bad:
        _print_run(f"{truth.name}/bad", truth.bad, verdict.findings)
    _print_run(f"{truth.name}/good", truth.good, verdict.false_alarms)
    print()
