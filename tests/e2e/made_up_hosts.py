"""Results of made-up hosts, with exactly known pods, stacks and times. No root."""

import struct
import zlib
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

import result_format
from harness import Result, Row

US, MS, S = 10**3, 10**6, 10**9
DAY = 86400 * S
MARCH_1 = 1772323200 * S


class Request(NamedTuple):
    time_ns: int
    latency_ns: int = 100 * US
    function: str | None = "load"  # called from main, at the line of its name's length
    bytes: int = 4096
    op: int = 0
    disk: str = "sda"
    pod: str = ""
    file: str = "/data/table"
    sampling: int = 0


def records_of(host: str, requests: Iterable[Request], first_id: int = 1) -> dict[str, list[Row]]:
    """`first_id` lets hosts number the same things differently."""
    records: dict[str, list[Row]] = {"fact": [{"name": "block_tracing", "text": "", "number": 1},
                                              {"name": "hostname", "text": host, "number": 0}]}
    ids: dict[str, int] = {}

    def define(kind: str, **fields: object) -> int:
        key = f"{kind} {fields}"
        if key not in ids:
            ids[key] = first_id + len(ids)
            records.setdefault(kind, []).append({"id": ids[key], **fields})
        return ids[key]

    def stack(function: str) -> int:
        return define("stack", frames=[
            define("frame", function=name, module="/srv/app", source="app.c", line=len(name),
                   address=first_id) for name in (function, "main")])

    for number, request in enumerate(requests):
        task = define("task", pid=100, tid=100, flags=1, process="app", thread="app",
                      container=request.pod, pod=request.pod, namespace=request.pod and "shop")
        origin = define("origin", task=task, file=define("file", path=request.file), cause=1,
                        stack=stack(request.function) if request.function else 0, basis=1,
                        sampling=request.sampling)
        records.setdefault("request", []).append({
            "time_ns": request.time_ns, "disk": define("disk", name=request.disk),
            "sector": 8 * number, "bytes": request.bytes, "op": request.op,
            "device_ns": request.latency_ns, "origin": origin})
    return records


def host_result(path: Path, host: str, requests: Iterable[Request], start_wall_ns: int = MARCH_1,
                first_id: int = 1, **more: Sequence[Row]) -> Result:
    return result_format.write(path, {**records_of(host, requests, first_id), **more},
                               start_wall_ns=start_wall_ns)


def add_segment(result: Result, number: int, *batches: tuple[str, Sequence[Row]]) -> None:
    """Each batch is a chunk, in this order."""
    starts = struct.pack("<qq", 0, MARCH_1)
    parts = [b"PLATIO\r\n", struct.pack("<II", 1, zlib.crc32(starts)), starts]
    for type_number, (name, rows) in enumerate(batches):
        parts += result_format.encoded(type_number, name, rows)
    (result.path / f"{number:06}.plt").write_bytes(b"".join(parts))
