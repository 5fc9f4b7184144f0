"""The kernel's own account of the time in BPF programs, which is steadier than any rate."""

import collections
import contextlib
import ctypes
import json
import os
import platform
from pathlib import Path
from typing import Iterator

from harness import run

SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def counting() -> Iterator[None]:
    """Statistics are on while a descriptor is open, so no sysctl changes. They add to each run."""
    fd = ctypes.CDLL(None, use_errno=True).syscall(
        SYS_BPF[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(ctypes.c_uint32(0)), 4)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot enable BPF statistics")
    try:
        yield
    finally:
        os.close(fd)


def program_times(pid: int) -> dict[str, tuple[int, int]]:
    """Runs and nanoseconds so far, by the name of each program that the process holds."""
    own: set[str] = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            own |= {line.split()[1] for line in path.read_text().splitlines()
                    if line.startswith("prog_id")}
    runs: collections.Counter[str] = collections.Counter()
    times: collections.Counter[str] = collections.Counter()
    for program in json.loads(run("bpftool", "-j", "prog").stdout):
        if str(program["id"]) in own:
            runs[program["name"]] += program.get("run_cnt", 0)
            times[program["name"]] += program.get("run_time_ns", 0)
    return {name: (runs[name], ns) for name, ns in times.most_common()}
