"""What the scripts that go through all kernels share: their options, and their table."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Sequence

from .kernels import KERNELS, cross_build, fetch_kernel

Row = dict[str, object]


def matrix_parser(description: str | None) -> argparse.ArgumentParser:
    def kernel(name: str) -> str:
        if name not in KERNELS:
            raise argparse.ArgumentTypeError(f"no kernel {name}: choose from {', '.join(KERNELS)}")
        return name

    os.environ["PATH"] += ":/usr/sbin:/sbin"
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="kernels to run side by side; each takes a core (default: all cores)")
    parser.add_argument("kernels", nargs="*", type=kernel, metavar="KERNEL",
                        help=f"by default all: {', '.join(KERNELS)}")
    return parser


def run_matrix(names: Sequence[str], jobs: int, run_one: Callable[[str], Row]) -> None:
    """Prints a table with a row for each kernel."""
    kernels = [fetch_kernel(name) for name in names]
    if any(kernel.architecture == "arm64" for kernel in kernels):
        cross_build()
    with ThreadPoolExecutor(jobs) as pool:
        rows = [Row(Kernel=kernel.release) | row
                for kernel, row in zip(kernels, pool.map(run_one, names))]
    print("\n|", " | ".join(rows[0]), "|\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row.values())), "|")
