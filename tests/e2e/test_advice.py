"""Each rule fires on a recorded workload that has its fault, and not on the corrected twin.

The rules that need hardware are in tests/unit/test_advice.c.
"""

import signal
import sys
from pathlib import Path

import pytest
from harness import evict, line_of, need_tool, run, wait_until

pytestmark = pytest.mark.durations

MIB = 1 << 20


def findings(result, rule, *filters):
    return [row for row in result.report("advice", *filters) if row["rule"] == rule]


def the_finding(result, rule):
    found = findings(result, rule)
    assert len(found) == 1, result.text("advice") + result.text()
    assert 0 < found[0]["saving_ns"] <= result.quality()["duration_ns"]
    return found[0]


# The rule, the marker of the line, the disk's delay in ms, the least saving in ms that follows
# from those delays, and a figure that the workload fixes.
HABITS = {
    "turns": ("no-overlap", "takes turns", 40, 180, "most of all on"),
    "lookups": ("cache-misses", "misses the cache", 20, 400, "80 KiB"),
    "checkpoint": ("write-bursts", "sends the burst", 200, 200, "8 MiB written for each"),
    "commits": ("sync-per-write", "commits one", 5, 200, "40 syncs"),
    "synced": ("sync-per-write", "syncs by its flag", 5, 200, "40 synchronous writes"),
    "crumbs": ("tiny-requests", "writes a crumb", 0, 20, "262,144 writes"),
    "sips": ("tiny-requests", "takes a sip", 1, 256, "256 sequential direct reads"),
    "updates": ("misaligned-requests", "straddles pages", 5, 240, "first read 192 KiB"),
    "records": ("wasted-readahead", "reads a record", 20, 40, "read 128 KiB"),
    "passes": ("repeated-reads", "reads it again", 30, 270, "10.0 times over"),
}


# On a busy machine, one that computes is rightly found to lack a CPU instead.
@pytest.mark.parametrize("habit", [
    pytest.param(habit, marks=[pytest.mark.alone] if habit in ("turns", "crumbs") else [])
    for habit in HABITS])
def test_a_habit_is_found_at_its_line_and_its_twin_is_left_alone(platio, slow_disk, workload,
                                                                 habit):
    rule, marker, delay_ms, least_ms, figure = HABITS[habit]
    disk = slow_disk("ext4")
    data = disk.create("data", 8 * MIB)
    disk.tune(read_ahead_kb=128)
    disk.delay(data, ms=delay_ms)

    def record(twin):
        evict(data)
        return platio.collect("--device", disk.name, "--", workload("habits"), habit, twin, data)

    bad = record("bad")
    found = the_finding(bad, rule)
    assert (found["process"], found["file"]) == ("habits", str(data))
    assert found["line"] == line_of("habits", marker)
    assert f"habits.c:{found['line']}" in found["evidence"] and str(data) in found["evidence"]
    assert figure in found["evidence"]
    assert found["saving_ns"] >= least_ms * 1e6
    top = bad.report("summary")["advice"][0]
    assert f"{top['rule']} (could save at most" in bad.stderr
    assert findings(bad, rule, "--process", "habits")
    assert not findings(bad, rule, "--process", "another")
    assert not findings(record("good"), rule)


def fio(path, *options):
    need_tool("fio")
    return ["fio", "--name=job", f"--filename={path}", "--rw=randread", "--direct=1", "--thread",
            "--ioengine=libaio", "--output=/dev/null", *options]


@pytest.fixture
def narrow_disk(slow_disk):
    """narrow_disk() serves one request at a time, in 10 ms each, from a deep queue."""

    def make():
        disk = slow_disk(None)
        run("losetup", "--direct-io=off", disk.path)
        disk.tune(read_ahead_kb=0)
        disk.delay(None, ms=10)
        return disk

    return make


def test_a_saturated_device_and_a_faster_one(platio, narrow_disk, slow_disk):
    narrow, wide = narrow_disk(), slow_disk(None)
    wide.delay(None, ms=100)

    def record(disk):
        return platio.collect("--device", disk.name, "--",
                              *fio(disk.path, "--iodepth=8", "--time_based", "--runtime=5"))

    found = the_finding(record(narrow), "saturated-device")
    assert (found["device"], found["process"], found["severity"]) == (narrow.name, "fio", "high")
    # Just as busy, with as many in flight; but it serves them side by side.
    twin = record(wide)
    assert twin.row("devices")["queue_depth_avg"] > 3
    assert not findings(twin, "saturated-device")


def test_a_neighbour_on_the_same_device_and_on_another(platio, narrow_disk, spawn):
    ours, other = narrow_disk(), narrow_disk()

    def record(theirs):
        def reader():
            return f"dd if={ours.path} of=/dev/null iflag=direct bs=4k count=12"

        collection = platio.start("--device", ours.name, "--device", other.name, "--", "sh", "-c",
                                  f"{reader()}; echo quiet; read _; {reader()} skip=100")
        collection.wait_for_output("quiet\n")
        neighbour = spawn(*fio(theirs.path, "--iodepth=16", "--time_based", "--runtime=60"))
        wait_until(lambda: theirs.stat().in_flight > 8, "the neighbour")
        collection.send("go\n")
        result = collection.finish()
        neighbour.signal(signal.SIGINT)
        neighbour.wait(None)
        return result, neighbour.pid

    shared, pid = record(ours)
    found = the_finding(shared, "noisy-neighbour")
    assert (found["device"], found["pid"], found["victim_process"]) == (ours.name, pid, "dd")
    assert f"fio (pid {pid})" in found["evidence"]
    assert not findings(shared, "saturated-device")
    assert not findings(record(other)[0], "noisy-neighbour")


def test_a_server_that_stops_is_an_incident_and_leads_the_summary(platio, slow_disk, disk):
    served = slow_disk(None)
    path = Path("/sys/block", served.name, "loop/backing_file").read_text().strip()
    script = ("import os, sys\nfd = os.open(sys.argv[1], os.O_RDONLY)\n"
              "for _ in range(100): os.pread(fd, 4096, 0)\n"
              "print('calm', flush=True); input(); os.pread(fd, 4096, 0)")
    collection = platio.start("--device", disk(None).name, "--", sys.executable, "-c", script, path)
    collection.wait_for_output("calm")
    served.delay(None, ms=1200, op="read")
    collection.send()
    result = collection.finish()
    found = the_finding(result, "slow-server")
    assert (found["kind"], found["file"]) == ("incident", path)
    assert found["to_ns"] - found["from_ns"] >= 1150e6
    assert result.stderr.index("Incidents") < result.stderr.index("Waiting")


def test_a_cgroup_limit_and_none(platio, disk, limited):
    scratch = disk(None)
    reader = ["dd", f"if={scratch.path}", "of=/dev/null", "iflag=direct", "bs=4k", "count=40"]
    found = findings(platio.collect("--device", scratch.name, "--", *limited(scratch), *reader),
                     "throttled")
    # If the machine is slow to release some reads, their excess is an incident beside the habit.
    [habit] = [each for each in found if each["kind"] == "habit"]
    assert f"cgroup /platio-{scratch.name} on {scratch.name}" in habit["evidence"]
    # 40 reads at 50 a second
    assert sum(each["saving_ns"] for each in found) > 400e6
    assert not findings(platio.collect("--device", scratch.name, "--", *reader), "throttled")
