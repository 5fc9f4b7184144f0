"""CPU states and page faults, against /proc/stat and getrusage."""

import json
import os
from pathlib import Path

import pytest
from harness import functions, total, wait_until

MS, MIB = 1_000_000, 1 << 20
TICK = 1000 * MS // os.sysconf("SC_CLK_TCK")


def idle_times(text):
    """{cpu: (idle, iowait)} from the text of /proc/stat."""
    lines = [line.split() for line in text.splitlines() if line[:3] == "cpu" and line[3] != " "]
    return {int(words[0][3:]): (int(words[4]) * TICK, int(words[5]) * TICK) for words in lines}


def not_active(times, cpu):
    return sum(times[cpu])


def test_states_add_up_and_agree_with_proc_stat(platio, slow_disk, workload, scratch):
    disk = slow_disk(None)
    disk.delay(None, 40)
    script = (f"cat /proc/stat >first; {workload('waiter')} serial {disk.path} 10; "
              "cat /proc/stat >last")
    before = idle_times(Path("/proc/stat").read_text())
    result = platio.collect("--device", disk.name, "--", "sh", "-c", script)
    after = idle_times(Path("/proc/stat").read_text())
    first, last = (idle_times((scratch / name).read_text()) for name in ("first", "last"))

    rows, whole = result.report("cpu"), result.row("iowait")
    assert [row["cpu"] for row in rows] == list(before)
    assert whole["elapsed_ns"] >= 10 * 70 * MS
    for row in rows:
        cpu = row["cpu"]
        assert row["active_ns"] + row["idle_ns"] + row["iowait_ns"] == whole["elapsed_ns"]
        # The recording lies between the inner and the outer pair of readings.
        assert (not_active(last, cpu) - not_active(first, cpu) - 4 * TICK
                <= row["idle_ns"] + row["iowait_ns"]
                <= not_active(after, cpu) - not_active(before, cpu) + 4 * TICK)
        assert (last[cpu][1] - first[cpu][1] - 2 * TICK <= row["iowait_ns"]
                <= after[cpu][1] - before[cpu][1] + 2 * TICK)
    assert whole["cpu_iowait_ns"] == total(rows, "iowait_ns")
    assert whole["cpu_iowait_ns"] <= whole["io_wait_ns"] <= whole["blocked_ns"]
    assert whole["blocked_ns"] >= 100 * MS


@pytest.mark.parametrize("action, count", [("anonymous", 20_000), ("mapped", 50)])
def test_fault_counts_equal_getrusage(platio, disk, workload, action, count):
    ext4 = disk("ext4")
    data = ext4.create("data", 50 * MIB)
    result = platio.collect("--device", ext4.name, "--", workload("waiter"), action, data, count)
    usage = json.loads(result.stdout)
    assert result.row("faults") == {"pid": usage["pid"], "process": "waiter",
                                    "title": str(workload("waiter")),
                                    "container": None, "pod": None, "namespace": None,
                                    "minor": usage["minor"], "major": usage["major"]}

    if action == "mapped":
        site = result.row("fault-sites", "--file", data)
        assert (site["major"], site["memory"]) == (count, "file")
        assert functions(site)[:2] == ["do_mapped", "main"]
    else:
        sites = result.report("fault-sites", "--function", "touch_pages")
        assert total(sites, "minor", memory="anonymous") == pytest.approx(2 * count, rel=0.25)
    rates = [row for row in result.report("timeline", "--interval", "100s")
             if row["track"] == "minor_faults"]
    assert len(rates) == 1 and rates[0]["value"] > 0


def test_attaching_counts_only_later_faults(root, platio, spawn):
    script = ("import sys\nfor line in sys.stdin:\n"
              "    kept = b'x' * (8 << 20)\n    print('done', line, end='', flush=True)")
    target = spawn("/usr/bin/python3", "-c", script)

    def step(name):
        target.send(f"{name}\n")
        target.wait_for_output(f"done {name}\n")
        wait_until(lambda: stat()[0] == "S", "the target to sleep")
        return int(stat()[7])

    def stat():
        return Path(f"/proc/{target.pid}/stat").read_text().rsplit(")", 1)[1].split()

    before = step("first")
    collection = platio.start("-p", target.pid, analysis="hotspots")
    wait_until(lambda: "active_ns" in platio.run("report", "cpu", "-r", collection.path, "--format",
                                                 "json", status=None).stdout, "recording to begin")
    after = step("second")
    result = collection.interrupt()
    assert after > before
    assert result.row("faults")["minor"] == after - before
    thread = result.row("threads")
    assert thread["sleep_ns"] > thread["iowait_ns"]
