"""Traces with only some kinds of event, against the requests that they were made from."""

import itertools
import json
import struct

import pytest
from harness import Result, shared_file, total

ACTIONS = {"Q": 1, "M": 2, "F": 3, "G": 4, "R": 6, "D": 7, "C": 8, "I": 12}
CATEGORIES = {"R": 1, "W": 2, "S": 8, "F": 4, "N": 0}
KINDS = ("Q", "G", "MF", "I", "D", "R", "C")
SUBSETS = ["".join(kinds) for size in range(1, len(KINDS) + 1)
           for kinds in itertools.combinations(KINDS, size)]
US, MINUTE = 1000, 60 * 10**6

# microsecond, action, RWBS, sector, sectors
EVENTS = [
    # Three bios in one request
    (0, "Q", "W", 108, 16), (1, "G", "W", 108, 16), (2, "Q", "W", 124, 8), (3, "M", "W", 124, 8),
    (4, "Q", "W", 100, 8), (5, "F", "W", 100, 8), (6, "I", "W", 100, 32), (10, "D", "W", 100, 32),
    (60, "C", "W", 100, 32),
    # Given back by the driver, and issued twice
    (100, "Q", "R", 200, 16), (101, "G", "R", 200, 16), (102, "I", "R", 200, 16),
    (110, "D", "R", 200, 16), (111, "R", "R", 200, 16), (112, "I", "R", 200, 16),
    (120, "D", "R", 200, 16), (160, "C", "R", 200, 16),
    # Three reads of one sector at once; the larger ends first
    *((200 + 10 * n + step, action, "R", 300, size) for n, size in enumerate((8, 8, 24))
      for step, action in enumerate("QGID")),
    (240, "C", "R", 300, 24), (250, "C", "R", 300, 8), (260, "C", "R", 300, 8),
    # A demand for a flush; then a write that ends twice, as a flush follows its data
    (300, "Q", "FWS", 0, 0), (301, "G", "FWS", 0, 0), (310, "D", "FN", 0, 0),
    (340, "C", "FN", 0, 0), (341, "C", "WS", 0, 0),
    (400, "Q", "WS", 500, 8), (401, "G", "WS", 500, 8), (402, "I", "WS", 500, 8),
    (410, "D", "WS", 500, 8), (420, "C", "WS", 500, 8), (421, "D", "FN", 0, 0),
    (450, "C", "FN", 0, 0), (451, "C", "WS", 500, 0), (452, "C", "N", 0, 0),
    # The requeued read's sectors again, much later
    *((MINUTE + step, action, "R", 200, 16) for step, action in enumerate("QGID")),
    (MINUTE + 60, "C", "R", 200, 16),
]
# op, sector, sectors; the times of its first Q, G, I and D, of its last D, and of its C
REQUESTS = [
    ("write", 100, 32, 0, 1, 6, 10, 10, 60),
    ("read", 200, 16, 100, 101, 102, 110, 120, 160),
    ("read", 300, 8, 200, 201, 202, 203, 203, 250),
    ("read", 300, 8, 210, 211, 212, 213, 213, 260),
    ("read", 300, 24, 220, 221, 222, 223, 223, 240),
    ("write", 500, 8, 400, 401, 402, 410, 410, 420),
    ("read", 200, 16, *(MINUTE + step for step in (0, 1, 2, 3, 3, 60))),
]


def as_text(events, minor):
    lines = []
    for time, action, rwbs, sector, sectors in events:
        ends = action in "CR"
        place = f"{sector} + {sectors}" if sectors else sector if ends else ""
        lines.append(f"8,{minor} 0 0 {time // 10**6}.{time % 10**6:06}000 7 {action} {rwbs} "
                     f"{place} [{0 if ends else 'app'}]\n")
    return "".join(lines).encode()


def as_binary(events, minor):
    return b"".join(
        struct.pack("<IIQQIIIIIHH", 0x65617407, number, time * US, sector, sectors * 512,
                    ACTIONS[action] | sum(map(CATEGORIES.get, rwbs)) << 16, 7, 8 << 20 | minor, 0,
                    0, 0)
        for number, (time, action, rwbs, sector, sectors) in enumerate(events))


def only(subset):
    return [event for event in EVENTS if event[1] in subset]


def expected(subset):
    """(op, sector, bytes, queue_ns, device_ns, latency_ns) of each request with data."""
    rows = []
    for op, sector, sectors, *times in REQUESTS:
        *starts, issued, completed = (time * US for time in times)
        seen = dict(zip("QGID", starts))
        start = next((seen[kind] for kind in "GQID" if kind in subset), None)
        timed = "C" in subset and start is not None
        split = timed and "D" in subset
        rows.append((op, sector, sectors * 512,
                     issued - start if split and set("QGI") & set(subset) else None,
                     completed - issued if split else None, completed - start if timed else None))
    # Nothing else tells a second issue or insert from a second request.
    return rows if set("QGRC") & set(subset) else [*rows, rows[1]]


def expected_as_queued(subset):
    """With no issue or completion, a merge shows only by the events of its bios."""
    rows = [row[:3] for row in expected(subset)]
    if "Q" in subset and not set("GM") & set(subset):
        rows[:1] = [("write", 108, 8192), ("write", 124, 4096), ("write", 100, 4096)]
    elif "G" in subset and not set("QM") & set(subset):
        rows[0] = ("write", 108, 8192)
    return [(*row, None, None, None) for row in rows]


def import_file(platio, path, content):
    path.write_bytes(content)
    folder = path.with_suffix(".result")
    return Result(folder, platio.run("import", path, "-r", folder))


@pytest.mark.parametrize("form", [as_text, as_binary])
def test_every_subset_of_the_kinds_of_event(platio, scratch, form):
    """Each subset is a disk of its own."""
    usable = [subset for subset in SUBSETS if set("QGIDC") & set(subset)]
    result = import_file(platio, scratch / "trace", b"".join(
        form(only(subset), minor) for minor, subset in enumerate(usable)))
    requests = result.report("requests", "--columns", "all")
    devices = {row["device"]: row for row in result.report("devices")}
    tracks = {row["track"] for row in result.report("timeline")}

    for minor, subset in enumerate(usable):
        name = f"8:{minor}"
        own = [row for row in requests if row["device"] == name]
        rows = [tuple(row[column] for column in ("op", "sector", "bytes", "queue_ns", "device_ns",
                                                 "latency_ns")) for row in own if row["bytes"]]
        as_issued = bool(set("DC") & set(subset))
        wanted = expected(subset) if as_issued else expected_as_queued(subset)
        assert sorted(rows, key=str) == sorted(wanted, key=str), subset
        assert {row["status"] for row in own} == {"ok"}, subset
        device, timed = devices[name], wanted[0][-1] is not None
        assert device["others"] == 0, subset
        if as_issued:
            assert device["flushes"] == 2, subset
        if set("QGC") & set(subset):
            assert device["empty_writes"] == 1, subset
        if "R" in subset or {"D", "C"} <= set(subset):
            assert device["requeues"] == 1, subset
        assert device["queue_depth_max"] == (3 if timed else None), subset
        assert (device["queue_avg_ns"] is None) == (wanted[0][3] is None), subset
        assert (device["device_avg_ns"] is None) == (wanted[0][4] is None), subset
        assert (f"queue_depth:{name}" in tracks) == timed and f"iops:{name}" in tracks, subset
        if timed:
            assert 0 < device["busy_pct"] < 0.001 and device["queue_depth_avg"] < 0.001, subset
        else:
            assert (device["busy_pct"], device["queue_depth_avg"]) == (None, None), subset


def test_merges_and_requeues_alone_are_refused(platio, scratch):
    (scratch / "trace").write_bytes(as_text(only("MFR"), 0))
    assert "only merges and requeues" in platio.run("import", "trace", status=1).stderr


def test_completions_alone_give_no_time_anywhere(platio, scratch):
    result = import_file(platio, scratch / "trace", as_text(only("C"), 0))
    for view in "code", "processes", "files":
        assert {(row["latency_ns"], row["latency_max_ns"]) for row in result.report(view)} == {
            (None, None)}
    assert {row["ahead"] for row in result.report("slow")} == {None}
    assert "latency and queue depth" in " ".join(result.text().split())
    [device] = json.loads(result.run("report", "summary", "--format", "json").stdout)["devices"]
    assert (device["queue_depth_avg"], device["busy_pct"]) == (None, None)


def test_a_missed_completion_is_not_given_to_a_later_request(platio, scratch):
    events = [(0, "Q", "R", 8, 8), (1, "D", "R", 8, 8),
              *((minute * MINUTE + step, action, "R", 8, 8) for minute in (1, 2)
                for step, action in enumerate("QDC"))]
    result = import_file(platio, scratch / "trace", as_text(events, 0))
    assert [row["latency_ns"] for row in result.report("requests")] == [None, 2 * US, 2 * US]


def test_discards_that_merged_though_they_lie_apart(platio, scratch):
    events = [(0, "Q", "D", 0, 8), (1, "G", "D", 0, 8), (2, "Q", "D", 800, 16),
              (3, "D", "D", 0, 24), (4, "C", "D", 0, 24)]
    device = import_file(platio, scratch / "trace", as_text(events, 0)).row("devices")
    assert (device["discards"], device["discard_bytes"]) == (1, 24 * 512)


@pytest.mark.parametrize("subset", ["DC", "QC", "GC", "C", "D", "QD", "QGM", "QGMD", "MDC"])
def test_subsets_of_a_real_trace(platio, scratch, subset):
    lines = shared_file("samples/nvme0n1.blktrace.txt").read_text().splitlines(keepends=True)
    fields = [line.split() for line in lines]
    writes = [int(words[9]) * 512 for words in fields if words[5:6] == ["C"] and "+" in words]
    result = import_file(platio, scratch / "trace", "".join(
        line for line, words in zip(lines, fields) if words[5:6] and words[5] in subset).encode())
    rows = result.report("requests")
    assert sorted(row["bytes"] for row in rows if row["op"] == "write") == sorted(writes)
    assert [row["op"] for row in rows if row["op"] != "write"] == ["flush"] * 23
    assert total(result.report("devices"), "unfinished") == 0
