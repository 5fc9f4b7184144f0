"""DPDK programs on virtual devices, which need neither huge pages nor a network card."""

import os
import re
from pathlib import Path
from typing import Callable

import pytest
from harness import Process, Result, need_tool, run, wait_until

# Only DPDK is of interest, and the other collectors are slow to start.
KNOBS = ("-k", "dpdk=true", "-k", "kernel-stack=false", "--calls", "none")
EAL = ("--no-pci", "--no-huge", "-m", "64", "--no-shconf")
TESTPMD = ("-i", "--no-mlockall", "--total-num-mbufs=4096", "--no-flush-rx",
           "--disable-link-check")
LIBRARIES = ("net_ring", "mempool_ring", "bus_vdev", "ethdev", "net", "meter", "mbuf", "mempool",
             "ring", "eal", "telemetry", "kvargs")
CPUS = sorted(os.sched_getaffinity(0))


def lcores(count: int) -> str:
    """Each on a CPU of its own, as far as there are enough."""
    return "--lcores=" + ",".join(f"{i}@{CPUS[i % len(CPUS)]}" for i in range(count))


def command_of_testpmd(devices: list[str], *options: str) -> list[str]:
    need_tool("dpdk-testpmd")
    return ["stdbuf", "-oL", "dpdk-testpmd", lcores(2), *EAL,
            *(f"--vdev={device}" for device in devices), "--", *TESTPMD, *options]


def forwarder_of(testpmd: Process) -> int:
    """The thread id of lcore 1. `testpmd` may also be the platio that launched it."""
    threads = run("ps", "-L", "-o", "tid=,comm=", "--sid", testpmd.pid).stdout
    (tid,) = re.findall(r"(\d+) \S*worker-?1$", threads, re.M)
    return int(tid)


def build_script(workload: Callable[..., Path], static: bool = False) -> list[object]:
    """The command of tests/workloads/dpdk_script.c. A static one is also stripped."""
    found = run("pkg-config", "--cflags", "libdpdk", status=None)
    if found.returncode:
        pytest.skip("needs libdpdk-dev")
    flags = ["-Wl,--no-as-needed", *(f"-lrte_{name}" for name in LIBRARIES)]
    if static:
        flags = ["-Wl,--whole-archive", *(f"-l:librte_{name}.a" for name in LIBRARIES),
                 "-Wl,--no-whole-archive", "-rdynamic", "-s", "-lnuma", "-lbsd", "-lm"]
    return [workload("dpdk_script", *found.stdout.split(), *flags), lcores(1), *EAL]


def tell(program: Process, *lines: object) -> None:
    """Gives lines to dpdk_script or dpdk_mock, and waits until they are done."""
    done = len(re.findall(r"^done \d+$", program.stdout, re.M))
    program.send("".join(f"{line}\n" for line in lines))
    program.wait_for_output(f"done {done + len(lines)}\n")


def await_recording(collection: Process, result: Path) -> None:
    wait_until(lambda: not collection.running() or "recording" in run(
        collection.command[0], "control", "status", "-r", result, status=None).stdout, "recording")
    assert collection.running(), str(collection)


def batches(result: Result, **where: object) -> dict[int, int]:
    return {row["batch"]: row["count"] for row in result.report("dpdk-batches")
            if all(row[name] == value for name, value in where.items())}
