"""What a running collector takes for itself: memory, and the time of its own threads."""

import contextlib
import ctypes
import json
import time
from pathlib import Path

from harness import run


def resident_bytes(pid: int) -> int:
    """Leaves out the BPF maps that are mapped, which count once, with the other maps."""
    total, of_map = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        if not line.split()[0].endswith(":"):
            of_map = "bpf-map" in line
        elif line.startswith("Rss:") and not of_map:
            total += int(line.split()[1]) * 1024
    return total


def held_ids(pid: int, kind: str) -> set[int]:
    """The ids of the BPF objects that a process has open. `kind` is "map" or "prog"."""
    ids = set()
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ids |= {int(line.split()[1]) for line in file.read_text().splitlines()
                    if line.startswith(f"{kind}_id:")}
    return ids


def map_bytes(pid: int) -> int:
    ids = held_ids(pid, "map")
    maps = json.loads(run("bpftool", "--json", "map", "show").stdout)
    return sum(each["bytes_memlock"] for each in maps if each.get("id") in ids)


def cpu_ns(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime_ns(clock.value)
