"""Command lines, and the files that their programs expect."""

import os
from typing import Iterable
from unittest import SkipTest

from harness import WORKLOADS, need_tool, run
from harness.disks import MIB

from .stage import Stage

PYTHON = "/usr/bin/python3"
LOADERS = (PYTHON, WORKLOADS / "loaders.py")
MPIRUN = ("mpirun", "--allow-run-as-root", "--host", "localhost:4", "--oversubscribe", "-n", 4,
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
          "--mca", "plm", "isolated", "--mca", "mpi_yield_when_idle", "1")


def chore(stage: Stage, name: str, threads: int = 1) -> list[object]:
    """One of tests/workloads/chores.c. Each thread has a cached log, and a table that is not."""
    for number in range(threads):
        with open(stage.disk / f"log{number}", "wb", buffering=0) as log:
            for _ in range(64):  # by the page, as one large folio would be written whole each time
                log.write(bytes(4096))
        stage.disk.create(f"table{number}", MIB)
    return [stage.build("chores.c"), name, stage.variant, stage.disk.mount]


def launch_mpi_chore(stage: Stage, name: str, megabytes: int) -> int:
    """One of tests/workloads/mpi_chores.c, on the file `shared`. Gives the odd rank's pid."""
    need_tool("mpirun")
    if "Open MPI) 4" not in run("mpirun", "--version").stdout:
        raise SkipTest("needs Open MPI 4")
    stage.launch_ranks(MPIRUN, stage.build("mpi_chores.c", "-l:libmpi.so.40"), name, stage.variant,
                       stage.disk.create("shared", megabytes * MIB))
    return int(stage.printed("culprit"))


def fio(file: object, *options: str) -> list[object]:
    return ["fio", "--name=job", f"--filename={file}", "--output=/dev/null", *options]


def need_numpy() -> None:
    if run(PYTHON, "-c", "import numpy", status=None).returncode:
        raise SkipTest("needs python3-numpy")


def create_files(stage: Stage, names: Iterable[str], size: int) -> None:
    """They end up both on the disk and in the page cache."""
    data = os.urandom(size)
    for name in names:
        (stage.disk / name).parent.mkdir(parents=True, exist_ok=True)
        (stage.disk / name).write_bytes(data)
    stage.disk.settle()


def mount_afresh(stage: Stage) -> None:
    """Leaves nothing of the file system cached, not even its directories."""
    run("umount", stage.disk.mount)
    run("mount", "-o", "noatime", stage.disk.path, stage.disk.mount)
    stage.disk.settle()
