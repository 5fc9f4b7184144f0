"""What the harness knows about a run, none of which comes from platio's analysis."""

import dataclasses
import json
from pathlib import Path
from typing import Self


@dataclasses.dataclass
class Cause:
    """Each list holds answers that are equally right. An empty one is not checked."""

    rules: list[str]
    processes: list[str]
    files: list[str]  # patterns
    lines: list[str]  # "chores.c:12"
    pid: int | None = None
    from_ns: int | None = None  # an incident's, in the result's time
    to_ns: int | None = None
    slight: bool = False  # it costs so little that no finding is right too


@dataclasses.dataclass
class Run:
    """One recording. `causes` has the costliest first, and is empty for a healthy run."""

    causes: list[Cause] = dataclasses.field(default_factory=list)
    elapsed_s: float | None = None  # of a fixed amount of work
    pause_s: float | None = None  # the longest that a server's clients got nothing done


@dataclasses.dataclass
class Truth:
    """A scenario's runs. Their results lie beside its file, as `bad` and `good`."""

    name: str
    group: str
    good: Run
    bad: Run | None

    @property
    def saving_s(self) -> float | None:
        if not self.bad or self.bad.elapsed_s is None or self.good.elapsed_s is None:
            return None
        return self.bad.elapsed_s - self.good.elapsed_s

    def store(self, folder: Path) -> None:
        (folder / "truth.json").write_text(json.dumps(dataclasses.asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads((folder / "truth.json").read_text())
        for variant in ("good", "bad"):
            if run := stored[variant]:
                stored[variant] = Run(**run | {"causes": [Cause(**each) for each in run["causes"]]})
        return cls(**stored)
