"""Traces orders.c on a scratch disk that is slow under one file. scripts/demo runs this."""

import os
import shlex
import shutil
import subprocess
import sys

from harness import BUILD, ROOT, Disk, SlowDisk, run
from harness.disks import MIB, keep_mounts_private
from harness.slowdisk import can_serve
from harness.workloads import FLAGS

PLATIO = os.path.relpath(BUILD / "platio")
ORDERS = os.path.relpath(BUILD / "orders")
RESULT = os.path.relpath(BUILD / "demo-result")
ARCHIVE_DELAY_MS = 40


def show(*command: object) -> None:
    words = [str(word) for word in command]
    print(f"\n$ {shlex.join(words)}", flush=True)
    if status := subprocess.run(words).returncode:
        sys.exit(status)


def main() -> None:
    if not os.path.exists("/dev/loop-control"):
        sys.exit("The demonstration needs loop devices, and /dev/loop-control is absent.")
    keep_mounts_private()
    shutil.rmtree(RESULT, ignore_errors=True)
    run("gcc", *FLAGS, ROOT / "examples" / "orders.c", "-o", ORDERS)
    with (SlowDisk if can_serve() else Disk)() as disk:
        disk.create("orders.db", 4 * MIB)
        archive = disk.create("archive.db", 4 * MIB)
        print(f"\n== Tracing examples/orders.c on {disk.name}, a scratch disk in memory")
        if isinstance(disk, SlowDisk):
            disk.delay(archive, ms=ARCHIVE_DELAY_MS)
            print(f"The blocks of {archive.name} take {ARCHIVE_DELAY_MS} ms; platio is not told.")
        else:
            print("FUSE is not available, so no part of the disk is made slow.")
        show(PLATIO, "collect", "disk-io", "-r", RESULT, "--device", disk.name, "--", ORDERS,
             disk.mount)
    show(PLATIO, "report", "slow", "-r", RESULT, "--limit", 6)
    print(f"\nThe disk is gone, and the result stays. Try: {PLATIO} view -r {RESULT}")


if __name__ == "__main__":
    main()
