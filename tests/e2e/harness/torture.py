"""Starts and ends platio again and again in a guest that tests/workloads/turmoil.c keeps busy."""

import itertools
import random
import re
import shlex
from typing import Iterable, Iterator, NamedTuple

from .guest import Guest
from .platio import Result, total

# The first of each list sees everything; its result is kept, to show that the hooks had work.
DISK_IO = ("disk-io -a", "disk-io -p $LOAD --calls trace", "disk-io --flush -- turmoil 2 $FOLDERS",
           "disk-io -a --calls none --keep-last 1 --buffer-size 16k", "io -a --calls none",
           "monitor --keep-last 1", "monitor --max-cost 0.01 --stop-on-slow 100s")
HOTSPOTS = ("hotspots -a -F 199", "hotspots -p $LOAD -F 499", "hotspots -- turmoil 2 $FOLDERS")
# How a start ends, and how often. A stop while loading takes effect only after all of it.
ENDS = {("loading", "kill"): 2, ("attaching", "kill"): 4, ("attaching", "stop"): 1,
        ("recording", "kill"): 5, ("recording", "stop"): 4, ("finishing", "kill"): 3}
# The hooks on processes come first. To attach and unload just those costs a tenth of a whole cycle.
EARLY = 0.15
# Requests complete in a timer's interrupt, in a soft one, and on the submitting thread.
DISKS = {"ext4": "size=64 irqmode=2 completion_nsec=300000", "xfs": "size=320 irqmode=1",
         "btrfs": "size=256 irqmode=0"}

SETUP = """
load loop; load -q crc32c_generic || true
mount_new() {
    fs=$1; shift; load $fs; disk=/dev/$(null_disk "$@"); mkdir /run/$fs
    mkfs.$fs -q $disk >/dev/null; mount $disk /run/$fs; FOLDERS="$FOLDERS /run/$fs"
}
"""
RUN = """
setsid turmoil 1000000000 $FOLDERS >rounds & LOAD=$!
export LOAD FOLDERS
eventually kill -0 -$LOAD 2>/dev/null
torturer $seconds $LOAD <plan
kill -TERM $LOAD
# A process that is in the middle of an exec can miss the signal to go on.
while kill -CONT -$LOAD 2>/dev/null; do sleep 1; done &
wait $LOAD
umount $FOLDERS
"""


class Order(NamedTuple):
    """A line of the plan of tests/workloads/torturer.c."""

    phase: str
    end: str
    fraction: float
    arguments: str


class Cycle(NamedTuple):
    """How a start did end, and how many links to hooks it had at that moment."""

    end: str
    phase: str
    links: int

    @property
    def recorded(self) -> bool:
        return self.phase in ("recording", "finishing")


def random_plan(dice: random.Random) -> Iterator[Order]:
    """Begins with a whole run of each analysis, from which the torturer learns their phases."""
    yield Order("recording", "stop", 1, DISK_IO[0])
    yield Order("recording", "stop", 1, HOTSPOTS[0])
    for analyses in itertools.cycle([DISK_IO, DISK_IO, HOTSPOTS]):
        phase, end = dice.choices(list(ENDS), list(ENDS.values()))[0]
        yield Order(phase, end, dice.random(), dice.choice(analyses))
        yield Order(dice.choice(["loading", "attaching"]), "kill", EARLY * dice.random(),
                    dice.choice(DISK_IO + HOTSPOTS))


def _line(number: int, order: Order) -> str:
    analysis, options = order.arguments.split(" ", 1)
    kept = (order.phase, order.end, order.fraction) == ("recording", "stop", 1)
    result = analysis if kept else f"/run/tmp/result{number}"
    return (f"{order.phase} {order.end} {order.fraction:.3f} "
            f"{analysis} --no-summary -r {result} {options}\n")


def torture(guest: Guest, plan: list[Order], file_systems: Iterable[str], seconds: int) -> str:
    """Follows a plan that begins as random_plan's does, and returns the BPF build that ran."""
    lines = "".join(itertools.starmap(_line, enumerate(plan)))
    script = (f"seconds={seconds}; printf %s {shlex.quote(lines)} >plan" + SETUP
              + "".join(f"mount_new {fs} {DISKS[fs]}\n" for fs in file_systems) + RUN)
    step = guest.boot({"torture": script}, workloads=["torturer", "turmoil -luring"],
                      timeout=seconds + 1200)["torture"].check()

    rounds = dict(line.split() for line in step.text("rounds").splitlines())
    assert rounds and "0" not in rounds.values(), f"a job of the load never ran: {rounds}"
    disk_io = Result(step.directory / "disk-io")
    assert total(disk_io.report("devices"), "writes"), "no request was recorded"
    if (step.directory / "hotspots").exists():
        assert Result(step.directory / "hotspots").report("hotspots"), "no sample was recorded"
    return str(disk_io.quality().get("bpf_build"))


def cycles_of(guest: Guest) -> list[Cycle]:
    """Read from the console, which a guest leaves even if it dies."""
    return [Cycle(end, phase, int(links)) for end, phase, links in re.findall(
        r"torture: end \d+: (\w+) while (\w+), (\d+) links",
        guest.console.read_text(errors="replace"))]
