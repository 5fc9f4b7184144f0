"""A made-up recording of a shop's server, with one of everything that the page can show.

Its volume lies on two disks, one of which stalls and later fails some reads. Every writeback
request is shared: three quarters are the checkpointer's, and a quarter the audit log's. After five
seconds, somebody sets the clock a minute ahead.
"""

import random
from pathlib import Path

import result_format
from harness import Result, Row

KIB, US, MS, SECOND = 1 << 10, 10**3, 10**6, 10**9
DURATION_NS = 6 * SECOND
STALL_NS = (4_210_345_678, 4_810_345_678)
BEGAN_NS = 1_768_484_640 * SECOND  # 2026-01-15T13:44:00Z
READ, WRITE = 0, 1
VOLUME, SDA, SDB = 1, 2, 3
BACKEND, CHECKPOINTER, LOADER = 1, 2, 3
LOOKUP, HISTORY, CHECKPOINT, AUDIT, SHARD = 1, 2, 3, 4, 5
SHARDS, SHARED_WRITES, FAILED_READS, EIO = 8, 64, 3, 5
HAS_OFFSET = 1 << 5
TEMPLATE = ("shop::Index<std::basic_string<char, std::char_traits<char>, std::allocator<char> >, "
            "std::vector<long, std::allocator<long> > >::find")

LIBC, PYTHON, SHOP = "/usr/lib/libc.so.6", "/usr/bin/python3.11", "/opt/shop/bin/shop"
# By name: module, source, line and language.
FRAMES = {
    "pread64": (LIBC, "", 0, 0),
    "pwrite64": (LIBC, "", 0, 0),
    "main": (SHOP, "/src/shop/main.cc", 58, 0),
    TEMPLATE: (SHOP, "/src/shop/index.h", 71, 0),
    "load_history": (SHOP, "/src/shop/orders.cc", 34, 0),
    "write_pages": (SHOP, "/src/shop/checkpoint.cc", 112, 0),
    "write_all": (SHOP, "/src/shop/io.cc", 9, 0),
    "audit_order": (SHOP, "/src/shop/audit.cc", 40, 0),
    "_Py_read": (PYTHON, "", 0, 0),
    "_PyEval_EvalFrameDefault": (PYTHON, "", 0, 0),
    "PyObject_Vectorcall": (PYTHON, "", 0, 0),
    "Py_BytesMain": (PYTHON, "", 0, 0),
    "Shards.sample": ("", "/src/shop/train.py", 21, 1),
    "train": ("", "/src/shop/train.py", 48, 1),
}
STACKS = {
    LOOKUP: ["pread64", TEMPLATE, "main"],
    HISTORY: ["pread64", "load_history", "main"],
    CHECKPOINT: ["pwrite64", "write_pages", "main"],
    AUDIT: ["pwrite64", "write_all", "audit_order", "main"],
    SHARD: ["pread64", "_Py_read", "PyObject_Vectorcall", "Shards.sample",
            "_PyEval_EvalFrameDefault", "train", "_PyEval_EvalFrameDefault", "Py_BytesMain"],
}
HISTORY_SOURCE = ["", "static void load_history(int archive)", "{",
                  "    if (pread(archive, block, BLOCK, at) != BLOCK)",
                  '        err(1, "archive.db");', "}", ""]


def _definitions() -> dict[str, list[Row]]:
    frame_ids = {name: number for number, name in enumerate(FRAMES, 1)}
    origins = [(BACKEND, LOOKUP, "/srv/shop/index.db", 1),
               (BACKEND, HISTORY, "/srv/shop/archive.db", 1),
               (CHECKPOINTER, CHECKPOINT, "/srv/shop/index.db", 5),
               (BACKEND, AUDIT, "/srv/shop/log/audit.log", 5),
               *((LOADER, SHARD, f"/srv/shards/{n:03}.bin", 2) for n in range(SHARDS))]
    file_ids = {path: n for n, path in enumerate(dict.fromkeys(row[2] for row in origins), 1)}
    return {
        "fact": [{"name": name, "text": text, "number": 1} for name, text in (
            ("analysis", "disk-io"), ("block_tracing", ""), ("command", "shop"),
            ("hostname", "example"))],
        "clocks": [{"time_ns": 5 * SECOND, "raw_ns": 0, "wall_ns": BEGAN_NS + 65 * SECOND}],
        "mark": [{"time_ns": SECOND, "kind": 0, "text": "warmed up"},
                 {"time_ns": DURATION_NS, "kind": 4, "text": "the end"}],
        "disk": [{"id": VOLUME, "name": "dm-0", "flags": 3, "lower": "sda\nsdb"},
                 {"id": SDA, "name": "sda", "flags": 0, "lower": ""},
                 {"id": SDB, "name": "sdb", "flags": 0, "lower": ""}],
        "task": [{"id": task, "pid": 100 + task, "tid": 100 + task, "flags": 1, "process": name,
                  "thread": name, "title": title} for task, name, title in (
                      (BACKEND, "shop", "shop: backend"),
                      (CHECKPOINTER, "shop", "shop: checkpointer"), (LOADER, "python3", ""))],
        "file": [{"id": number, "path": path, "inode": number}
                 for path, number in file_ids.items()],
        "frame": [{"id": frame_ids[name], "function": name,
                   **dict(zip(("module", "source", "line", "language"), facts))}
                  for name, facts in FRAMES.items()],
        "stack": [{"id": stack, "frames": [frame_ids[name] for name in names]}
                  for stack, names in STACKS.items()],
        "source": [{"path": "/src/shop/orders.cc", "line": line, "text": text}
                   for line, text in enumerate(HISTORY_SOURCE, 31)],
        "origin": [{"id": number, "task": task, "stack": stack, "file": file_ids[path],
                    "cause": cause, "basis": 1}
                   for number, (task, stack, path, cause) in enumerate(origins, 1)],
    }


def _request(time_ns: int, disk: int, origin: int, size: int, latency_ns: int, offset: int) -> Row:
    return {"time_ns": time_ns, "disk": disk, "sector": offset // 512, "bytes": size,
            "flags": HAS_OFFSET, "op": READ, "error": 0, "queue_ns": 0, "device_ns": latency_ns,
            "origin": origin, "part_origins": [], "part_bytes": [], "part_offsets": []}


def _requests(lookups: int) -> list[Row]:
    """Those of the two disks."""
    chance = random.Random(1)
    times = [chance.randrange(DURATION_NS - 50 * MS) for _ in range(lookups)]
    rows = [_request(time_ns, SDA, LOOKUP, chance.choice([4, 4, 8]) * KIB,
                     int(chance.lognormvariate(0, 0.6) * 120 * US), chance.randrange(9999) * 4096)
            for time_ns in [-20 * US, *times] if not STALL_NS[0] - MS < time_ns < STALL_NS[1]]
    rows.append(_request(STALL_NS[0], SDA, HISTORY, 4 * KIB, STALL_NS[1] - STALL_NS[0], 81920))
    rows += [{**_request(5 * SECOND + n * 100 * MS, SDA, HISTORY, 4 * KIB, 90 * US, n * 4096),
              "error": EIO} for n in range(FAILED_READS)]
    rows += [_request(n * 14 * MS + 77, SDB, SHARD + n // 50, 128 * KIB,
                      chance.randrange(300 * US, 900 * US), n % 50 * 128 * KIB)
             for n in range(50 * SHARDS)]
    rows += [{**_request(2 * SECOND + n * 12 * MS, SDB, CHECKPOINT, 512 * KIB,
                         chance.randrange(3 * MS, 11 * MS), n * 384 * KIB),
              "op": WRITE, "part_origins": [CHECKPOINT, AUDIT],
              "part_bytes": [384 * KIB, 128 * KIB],
              "part_offsets": [n * 384 * KIB + 1, n * 128 * KIB + 1]}
             for n in range(SHARED_WRITES)]
    return rows


def _threads() -> dict[str, list[Row]]:
    """The backend is busy throughout, but for the stall."""
    start, end = STALL_NS
    bounds = [*range(0, start, 100 * MS), start, end, *range(4900 * MS, DURATION_NS + 1, 100 * MS)]
    spans = [{"time_ns": a, "duration_ns": b - a, "task": BACKEND}
             for a, b in zip(bounds, bounds[1:])]
    stall = {"time_ns": start, "duration_ns": end - start, "task": BACKEND}
    waited = [span["duration_ns"] // (1 if span == stall else 10) for span in spans]
    counts = [1 if span == stall else ns // (120 * US) for span, ns in zip(spans, waited)]
    return {
        "thread_span": [{**span, "running_ns": span["duration_ns"] - ns, "iowait_ns": ns}
                        for span, ns in zip(spans, waited)],
        "wait_total": [{**span, "stack": HISTORY if span == stall else LOOKUP, "kind": 1,
                        "count": count, "wait_ns": ns, "max_ns": ns // count}
                       for span, ns, count in zip(spans, waited, counts)],
        "wait": [{**stall, "stack": HISTORY, "kind": 1, "flags": 2, "sector": 81920 // 512}],
        "pmu_event": [{"id": 1, "name": "cpu-clock", "measure": 1}],
        "sample": [{"time_ns": n * 100 * MS, "event": 1, "task": task, "stack": stack,
                    "weight": 10 * MS}
                   for n in range(60) for task, stack in ((BACKEND, LOOKUP), (LOADER, SHARD))],
    }


def write(path: Path, lookups: int) -> Result:
    """`lookups` is about how many small reads it has, at each layer."""
    lower = _requests(lookups)
    upper = [{**row, "disk": VOLUME, "device_ns": row["device_ns"] + 5 * US} for row in lower]
    requests = sorted(lower + upper, key=lambda row: int(row["time_ns"]))
    orders = [{"since_start_ns": n * SECOND // 2, "duration_ns": SECOND // 2, "kind": 2,
               "name": "Orders waiting", "pid": 101, "value": 90 if n == 9 else 5 + n % 3}
              for n in range(12)]
    records = {**_definitions(), **_threads(), "imported": orders}
    chunks = [result_format.encoded(len(records), "request", requests[at:at + 16384])
              for at in range(0, len(requests), 16384)]
    return result_format.write(path, records, chunks[0][0] + b"".join(rows for _, rows in chunks),
                               start_wall_ns=BEGAN_NS)
