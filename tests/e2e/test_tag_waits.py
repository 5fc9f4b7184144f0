"""A request that waited for a tag: who was ahead of it, and who waited for it."""

import json
import time
from pathlib import Path

import pytest
from harness import functions, total, wait_until

pytestmark = pytest.mark.durations

MS = 1_000_000
TAGS = 4


def test_a_read_waits_for_a_tag_behind_a_neighbour(platio, slow_disk, spawn, workload):
    disk = slow_disk(None)
    disk.tune(scheduler="none", nr_requests=TAGS)
    disk.hold(None, op="write")
    collection = platio.start("--device", disk.name, "--", "sh", "-c",
                              'echo $$ >pid; echo ready >&2; read _; exec "$@"', "sh",
                              workload("waiter"), "read", disk.path, 1)
    wait_until(lambda: "ready" in collection.stderr, "the target")
    stat = Path("/proc", (platio.directory / "pid").read_text().strip(), "stat")
    neighbour = spawn(workload("blockio"), disk.path, "submit=1000,1002,1004,1006")
    wait_until(lambda: disk.stat().in_flight == TAGS, "every tag to be taken")
    collection.send("go\n")
    wait_until(lambda: "(waiter) D" in stat.read_text(), "the read to block")
    time.sleep(0.5)
    disk.delay(None, ms=150, op="read")  # which lets the writes go
    result = collection.finish()
    own = json.loads(result.stdout)

    for limit in 0, 1:
        read = result.row("slow", "--process", "waiter", "--limit", limit)
        assert (read["ahead"], read["ahead_pid"], read["ahead_cause"]) == (
            TAGS, neighbour.pid, "direct")
        assert (f"a rate limiter behind {TAGS} direct requests from pid {neighbour.pid} (blockio);"
                in read["why"]) and "no request ahead" not in read["why"]
        assert read["waiter_tid"] == own["pid"] and "read_block" in functions(read, "waiter_stack")
        assert 550 * MS <= read["wait_ns"] <= own["called_ns"]

    waits = result.report("wait-trace", "--function", "read_block")
    assert len(waits) >= 2
    assert {(row["op"], row["sector"], row["throttle_ns"]) for row in waits} == {
        ("read", 0, read["throttle_ns"])}
    assert total(waits, "wait_ns") == pytest.approx(read["wait_ns"], rel=0.05)
