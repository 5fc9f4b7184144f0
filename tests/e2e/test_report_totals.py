"""Totals whose right value is known, on made-up results."""

import result_format

MS = 10**6
READ, WRITE = 0, 1
END = 4


def made_up(scratch, **records):
    """Four seconds of two processes on one disk."""
    return result_format.write(scratch / "result", {
        "fact": [{"name": "block_tracing", "number": 1}],
        "disk": [{"id": 1, "name": "sda"}],
        "task": [{"id": 2, "pid": 7, "tid": 7, "process": "big"},
                 {"id": 3, "pid": 8, "tid": 8, "process": "small"}],
        "origin": [{"id": 4, "task": 2}, {"id": 5, "task": 3}],
        "mark": [{"time_ns": 4000 * MS, "kind": END}],
        **records})


def read(at_ms, ms):
    return {"time_ns": at_ms * MS, "disk": 1, "origin": 4, "bytes": 4096, "op": READ,
            "device_ns": ms * MS}


def test_the_timeline_counts_lost_requests(scratch):
    result = made_up(scratch, request=[read(100, 1)], unrecorded=[
        {"time_ns": 1500 * MS, "disk": 1, "op": WRITE, "lost": 500, "lost_bytes": 500 * 8192}])

    def track(name, *options):
        rows = result.report("timeline", "--interval", "1s", *options)
        return [row["value"] for row in rows if row["track"] == f"{name}:sda"]

    assert track("iops") == [1, 500, 0, 0]
    assert track("write_bytes") == [0, 500 * 8192, 0, 0]
    assert track("lost_requests") == [0, 500, 0, 0]
    assert track("iops", "--op", "write") == [0, 500, 0, 0]
    assert track("iops", "--op", "read") == track("iops", "--process", "big") == [1, 0, 0, 0]
