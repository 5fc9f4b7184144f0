"""Advice on remote mounts, from the scenarios of bench/diagnosis; and on waits for a lock."""

import os
import sys
import time
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from harness.mirror import Mirror

sys.path.insert(0, str(ROOT / "bench"))

from benchlib.diagnosis.catalog import all_scenarios  # noqa: E402
from benchlib.diagnosis.judge import Verdict, mistakes  # noqa: E402

pytestmark = pytest.mark.usefixtures("root")


def judged(name, scratch):
    all_scenarios()[name].record(scratch / name, scratch)
    return Verdict.of(scratch / name)


def incidents(rows):
    return [row for row in rows if row["kind"] == "incident"]


@pytest.mark.parametrize("name, words", {
    "server-far-away": "for the server of",
    "long-include-path": "failed look-ups",
    "imports-without-attribute-cache": "missed the attribute cache",
    "small-files-on-mount": "150 files of 4 KiB",
    "small-writes-through": "400 small sequential writes",
}.items())
def test_a_habit_is_named_and_its_twin_is_left_alone(scratch, name, words):
    verdict = judged(name, scratch)
    cause, = verdict.causes
    # A busy machine adds true findings of its own: a lack of CPU, and a server that is held up.
    found, = [row for row in verdict.findings if row["kind"] == "habit"
              and row["rule"] in cause.rules]
    assert not mistakes(found, cause) and words in found["evidence"], found
    assert found["file"].startswith(found["device"] + "/")
    assert {row["rule"] for row in verdict.others() + verdict.false_alarms} <= {
        "cpu-starved", "slow-server"}, verdict
    assert not [row for row in verdict.false_alarms
                if row["kind"] == "habit" and row["rule"] in cause.rules]


def test_a_stopped_server_is_one_incident_for_all_who_waited(scratch):
    verdict = judged("server-stopped", scratch)
    cause, = verdict.causes
    found, = [row for row in incidents(verdict.findings)
              if row["from_ns"] < cause.to_ns and cause.from_ns < row["to_ns"]]
    assert not mistakes(found, cause) and found["file"].startswith(found["device"] + "/")
    assert "3 threads were held up" in found["evidence"]


def wait_for_lock(platio, spawn, path, *options, meanwhile=()):
    """Records a second's wait for the lock of a file, which must be the one incident."""
    holder = spawn("flock", path, "sh", "-c", "echo held; read line")
    holder.wait_for_output("held")
    collection = platio.start(*options, "--", "flock", path, "true")
    status = path.stat()  # every new disk has the same inode numbers
    file = f" {os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino} "
    wait_until(lambda: any("->" in line and file in line
                           for line in Path("/proc/locks").read_text().splitlines()), "the waiter")
    if meanwhile:
        spawn(*meanwhile)
    time.sleep(1.1)
    holder.send()
    found, = incidents(collection.finish().report("advice"))
    assert (found["rule"], found["file"]) == ("file-system-stall", str(path))
    assert "for a file's lock" in found["evidence"]


def test_a_wait_for_a_lock_is_not_the_servers(platio, spawn):
    with Mirror("cached") as mount:
        wait_for_lock(platio, spawn, mount.create("mailbox", 0), "--device", mount.mount)


def test_a_wait_for_a_lock_is_not_a_stalled_disks(platio, spawn, slow_disk):
    disk = slow_disk("ext4")
    mailbox, other = disk.create("mailbox", 4096), disk.create("other", 4096)
    disk.hold(other, "read")
    try:
        wait_for_lock(platio, spawn, mailbox, "--device", disk.name, meanwhile=[
            "dd", f"if={other}", "of=/dev/null", "bs=4k", "iflag=direct"])
    finally:
        disk.heal()
