"""Totals whose right value is known, on made-up results."""

import pytest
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


@pytest.mark.parametrize("start, end, reads, busy_pct, depth, deepest", [
    ("1.5s", "2s", 0, 100, 2, 2),  # wholly within the stall
    ("2s", "4s", 1, 55, 1.05, 2),  # its second half, and one more read
    ("0s", "2s", 2, 50, 1, 2),
])
def test_a_disk_is_busy_with_requests_that_began_before_the_window(scratch, start, end, reads,
                                                                   busy_pct, depth, deepest):
    result = made_up(scratch, request=[read(1000, 2000), read(1000, 2000), read(3500, 100)])
    disk = result.row("devices", "--from", start, "--to", end)
    assert (disk["reads"], disk["read_bytes"]) == (reads, reads * 4096)
    assert (disk["busy_pct"], disk["queue_depth_avg"], disk["queue_depth_max"]) == pytest.approx(
        (busy_pct, depth, deepest))
    assert "sda" in result.text("summary", "--from", start, "--to", end)


def test_a_request_that_ended_before_the_window_is_not_in_it(scratch):
    result = made_up(scratch, request=[read(1000, 2000)])
    assert result.report("devices", "--from", "3s") == []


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


@pytest.mark.parametrize("view", ["requests", "slow"])
def test_groups_of_requests_give_each_origin_its_share(scratch, view):
    result = made_up(scratch, request=[
        {"time_ns": at * MS, "disk": 1, "origin": 4, "bytes": 4 * 4096, "op": WRITE,
         "throttle_ns": 400, "queue_ns": 4 * MS, "device_ns": 8 * MS, "part_origins": [4, 5],
         "part_bytes": [3 * 4096, 4096]} for at in (100, 200)])

    def groups(key, *options):
        return {row[key]: tuple(row[name] for name in ("rows", "bytes", "throttle_ns", "queue_ns",
                                                       "device_ns", "latency_ns"))
                for row in result.report(view, "--group-by", key, *options)}

    whole = (2, 8 * 4096, 800, 8 * MS, 16 * MS, 24 * MS)
    lesser = (2 * 4096, 200, 2 * MS, 4 * MS, 6 * MS)
    assert groups("process") == {"big": (2, 6 * 4096, 600, 6 * MS, 12 * MS, 18 * MS),
                                 "small": (0, *lesser)}
    assert groups("op") == {"write": whole}
    assert groups("op", "--process", "small") == {"write": (2, *lesser)}
    assert groups("bytes") == {4 * 4096: (2, 4 * 4096, *whole[2:])}
