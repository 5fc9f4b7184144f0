"""Results with exactly known files, processes and clocks, written without platio. No root."""

from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

import result_format
from harness import Result, Row

MS, S = 10**6, 10**9


class Read(NamedTuple):
    path: str = "/data/table"
    latency_ns: int = MS
    time_ns: int | None = None  # by default, its number in ms
    title: str = "app"
    pid: int = 100


def result_of(path: Path, reads: Iterable[Read], start_wall_ns: int = 0,
              **more: Sequence[Row]) -> Result:
    """A target named `app` reads 4 KiB at a time from the disk `sda`."""
    origins, requests = dict[tuple[int, str, str], int](), []
    for number, read in enumerate(reads):
        origin = origins.setdefault((read.pid, read.title, read.path), len(origins) + 1)
        requests.append({"time_ns": number * MS if read.time_ns is None else read.time_ns,
                         "disk": 1, "sector": 8 * number, "bytes": 4096, "op": 0,
                         "device_ns": read.latency_ns, "origin": origin})
    end_ns = max(request["time_ns"] + request["device_ns"] for request in requests) + MS
    return result_format.write(path, {
        "fact": [{"name": "block_tracing", "text": "", "number": 1}],
        "disk": [{"id": 1, "name": "sda"}],
        "task": [{"id": number, "pid": pid, "tid": pid, "flags": 1, "process": "app",
                  "thread": "app", "title": title} for (pid, title, _), number in origins.items()],
        "file": [{"id": number, "path": file} for (_, _, file), number in origins.items()],
        "origin": [{"id": number, "task": number, "file": number, "cause": 1, "basis": 1}
                   for number in origins.values()],
        "request": requests,
        "mark": [{"time_ns": end_ns, "kind": 4, "text": ""}, *more.pop("mark", [])],
        **more}, start_wall_ns=start_wall_ns)
