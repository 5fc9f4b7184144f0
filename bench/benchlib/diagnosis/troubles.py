"""Things that happen to a program from outside. Each is a non-event for the twin."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator
from unittest import SkipTest

from harness import Disk, Process, run, wait_until
from harness.disks import MIB

from .servers import MariaDB, Postgres
from .stage import Stage
from .truth import Cause

# Commits alone keep at most this many requests in flight.
BUSY_DEPTH = 2


@contextlib.contextmanager
def serving(stage: Stage, server: Postgres | MariaDB) -> Iterator[None]:
    """Records a server under a modest load, with a calm stretch before and after the body."""
    server.start_clients()
    with stage.attached(server.pid):
        time.sleep(1.5)
        yield
        time.sleep(1.5)
    stage.truth.pause_s = server.longest_pause()


def stall(stage: Stage, cause: Cause, seconds: float) -> None:
    """The disk completes nothing."""
    if not stage.good:
        with stage.incident(cause):
            stage.disk.hold(None, "read,write,flush")
            try:
                time.sleep(seconds)
            finally:
                stage.disk.heal()


def checkpoint(stage: Stage, cause: Cause, server: Postgres) -> None:
    """The command takes longer than its burst, which lasts while the kernel counts a deep queue."""
    with ThreadPoolExecutor(1) as pool:
        command, busy = pool.submit(server.sql, "CHECKPOINT"), []
        while not command.done():
            if stage.disk.stat().in_flight > BUSY_DEPTH:
                busy.append(time.monotonic_ns())
            time.sleep(0.005)
        command.result()
    if not stage.good:
        stage.time_incident(cause, busy[0], busy[-1])


def freeze(stage: Stage, cause: Cause, seconds: float) -> None:
    if not stage.good:
        with stage.disk.pinned() as mount, stage.incident(cause):
            run("fsfreeze", "--freeze", mount)
            try:
                time.sleep(seconds)
            finally:
                run("fsfreeze", "--unfreeze", mount)


def backup(stage: Stage, cause: Cause, name: str, megabytes: int) -> None:
    """dd writes a file and syncs it. The twin's goes to another disk."""
    path = (stage.cleanup.enter_context(Disk()) if stage.good else stage.disk) / name
    dd = stage.spawn("dd", "if=/dev/zero", f"of={path}", "bs=1M", f"count={megabytes}",
                     "conv=fsync")
    # Until then it only fills the page cache.
    wait_until(lambda: path.exists() and path.stat().st_size == megabytes * MIB, "dd")
    with stage.incident(cause):
        dd.wait()


def leave_dirty(stage: Stage, name: str, megabytes: int) -> Process:
    """A neighbour, dd, writes a file and keeps it open. It syncs when its input is closed.

    The twin's data is on the disk already.
    """
    path = stage.disk / name
    dd = stage.spawn("dd", f"of={path}", "bs=64k", "conv=fsync")
    dd.send("x" * (megabytes * MIB))
    wait_until(lambda: path.stat().st_size == megabytes * MIB, "dd")
    if stage.good:
        stage.disk.settle()
    return dd


def limit_reads(stage: Stage, per_second: int) -> list[object]:
    """Gives a prefix that runs a command in a new cgroup. The twin's has no limit."""
    device = Path("/sys/block", stage.disk.name, "dev").read_text().strip()
    for top, name, rule in [("blkio", "blkio.throttle.read_iops_device", f"{per_second}"),
                            (".", "io.max", f"riops={per_second}")]:
        if Path("/sys/fs/cgroup", top, "cgroup.procs").exists():
            group = Path("/sys/fs/cgroup", top, f"platio-{stage.disk.name}")
            group.mkdir()
            stage.cleanup.callback(group.rmdir)
            if (group / name).exists():
                if not stage.good:
                    (group / name).write_text(f"{device} {rule}\n")
                return ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    raise SkipTest("no cgroup hierarchy has the I/O controller")
