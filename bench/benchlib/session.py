"""The surroundings of a benchmark: its privileges, its scratch space and its table."""

import contextlib
import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from harness import Platio
from harness.disks import keep_mounts_private


@contextlib.contextmanager
def session() -> Iterator[Platio]:
    """Gives a Platio whose directory is in memory, so that recordings cause no disk I/O."""
    if os.geteuid() != 0:
        sys.exit("The benchmarks make loop devices: run this as root.")
    if not Platio.path.exists():
        sys.exit(f"There is no {Platio.path}: build first, or set PLATIO_BUILD.")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    keep_mounts_private()
    with (tempfile.TemporaryDirectory(prefix="platio-", dir="/dev/shm") as directory,
          contextlib.ExitStack() as cleanup):
        yield Platio(Path(directory), cleanup)


def machine() -> str:
    return (f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs, "
            f"load {os.getloadavg()[0]:.1f}; loop devices over tmpfs")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned Markdown, which reads well on a terminal and can be pasted into the manual."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join(text.ljust(width) for text, width in zip(row, widths)), "|")
