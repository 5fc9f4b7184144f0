"""Data loaders for bench/diagnosis. Sleeps stand for training.

    loaders.py workers FILE
    loaders.py memmap bad|good FILE
"""

import importlib
import mmap
import multiprocessing
import os
import random
import sys
import time

MIB = 1 << 20


def load_and_decode(path: str, worker: int) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
    for sample in random.Random(worker).sample(range(worker, 256, 2), 40):
        os.pread(descriptor, 4096, sample * 16384)
        # By the thread's own clock, so that the work is the same however long it takes.
        decoded = time.thread_time() + 0.01
        while time.thread_time() < decoded:
            sum(range(2000))
        time.sleep(0.035)


def workers(path: str) -> None:
    pool = [multiprocessing.Process(target=load_and_decode, args=(path, n)) for n in range(2)]
    for process in pool:
        process.start()
    for process in pool:
        process.join()
        assert process.exitcode == 0


def memmap(variant: str, path: str) -> None:
    rows = importlib.import_module("numpy").memmap(path, dtype="uint8", mode="r")
    if variant == "good":
        rows.base.madvise(mmap.MADV_RANDOM)
    for row in random.Random(1).sample(range(40), 40):
        rows[(3 * row + 1) * MIB:][:4096].sum()
        time.sleep(0.06)


if __name__ == "__main__":
    start = time.monotonic()
    if sys.argv[1] == "workers":
        workers(sys.argv[2])
    else:
        memmap(sys.argv[2], sys.argv[3])
    print("elapsed", time.monotonic() - start)
