"""Many cases in one boot and one recording: each has disks of its own, which tell them apart."""

import dataclasses
import os
import shlex
from typing import Iterable

from .disks import Stat
from .guest import Guest, Step
from .platio import Result, Row

SHOW_VERIFIER_LOG = ("PLATIO_DEBUG=1 platio collect disk-io -r again -- true 2>&1 | "
                     "grep -B12 'END PROG LOAD LOG'")


@dataclasses.dataclass(frozen=True)
class Case:
    """`setup` makes disks and names them in $top and $lower; `work` then uses them, recorded."""

    setup: str
    work: str
    hardware: str = ""


class Outcome:
    """What became of one case."""

    def __init__(self, setup: Step, recording: Step):
        self.top, *self.lower = setup.text("disks").split()
        self.directory = setup.directory
        self.output = (recording.directory / f"{setup.directory.name}.output").read_text()
        assert self.output.endswith("work done\n"), self.output
        self.result = Result(recording.directory / "result")

    def stat(self, name: str) -> Stat:
        """How far the kernel's counters of a disk moved during the work."""
        before, after = (
            next(Stat.parse(line.split(":")[1])
                 for line in (self.directory / moment).read_text().splitlines()
                 if line.startswith(f"/sys/class/block/{name}/"))
            for moment in ("before", "after"))
        return after - before

    def requests(self, name: str, *filters: str) -> list[Row]:
        """Those of this disk alone, and not of the disks beneath it."""
        rows = self.result.report("requests", "--device", name, *filters)
        return [row for row in rows if row["device"] == name]

    def device(self, name: str) -> Row:
        rows: list[Row] = [row for row in self.result.report("devices") if row["device"] == name]
        assert len(rows) == 1, f"{name} has {len(rows)} rows in `devices`"
        return rows[0]


class Recording:
    """Sets all cases up, then records their work in turn. recording["name"] is an Outcome."""

    def __init__(self, guest: Guest, cases: dict[str, Case], workloads: Iterable[str]):
        steps = {name: f'{case.setup}\necho "$top $lower" >disks' for name, case in cases.items()}
        target = "".join(_work_script(name, case) for name, case in cases.items())
        path = shlex.quote(os.environ.get("PLATIO_SHORT_PATH", ""))
        steps["recording"] = (f"export PLATIO_SHORT_PATH={path}\n"
                              f"collect_local disk-io -r result -- sh -c {shlex.quote(target)} || "
                              f"{{ {SHOW_VERIFIER_LOG}; exit 1; }}")
        hardware = [word for case in cases.values() for word in case.hardware.split()]
        self._steps = guest.boot(steps, workloads=workloads, hardware=hardware)
        self._steps["recording"].check()

    def __getitem__(self, name: str) -> Outcome:
        return Outcome(self._steps[name], self._steps["recording"])


def _work_script(name: str, case: Case) -> str:
    script = (f". /run/share/functions.sh; cd ../{name}; read -r top lower <disks\n"
              f"save_stats before\n{case.work}\nsave_stats after; echo work done")
    return f"sh -ec {shlex.quote(script)} >{name}.output 2>&1 || true\n"
