"""Stalls for the tests of the flight recorder and of `platio top`."""

import contextlib
from pathlib import Path
from typing import Iterator

from harness import Disk, run
from harness.slowdisk import SlowDisk


@contextlib.contextmanager
def frozen(disk: Disk) -> Iterator[None]:
    with disk.pinned() as own:
        run("fsfreeze", "-f", own)
        try:
            yield
        finally:
            run("fsfreeze", "-u", own, status=None)


@contextlib.contextmanager
def held(disk: SlowDisk, file: Path) -> Iterator[None]:
    disk.hold(file)
    try:
        yield
    finally:
        disk.heal()


def write_command(file: Path) -> str:
    """A shell command that opens a file without changing it, and then writes."""
    return f"dd if=/dev/zero of={file} conv=notrunc,nocreat bs=4k count=1 status=none"
