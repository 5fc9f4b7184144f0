"""Stalls in and beneath a device-mapper disk, whose requests totals count on another disk."""

import pytest
from harness import Result, need_tool

SECOND = 1_000_000_000

# As LVM does, for a snapshot.
SUSPENDED = """
top=$(mapped_disk held 65536 linear /dev/$(null_disk irqmode=2 completion_nsec=5000000) 0)
collect_local disk-io -r result -- sh -ec "blockio /dev/$top read=0,4k,200
    dmsetup suspend held; (sleep 2; dmsetup resume held) &
    blockio /dev/$top read=0,4k,200; wait"
echo $top >disk
"""
BENEATH = """
backing=/dev/$(null_disk)
load -a ext4 loop
mkfs.ext4 -q $backing
mkdir /run/frozen
mount $backing /run/frozen
truncate -s 32M /run/frozen/image
loop=$(losetup -f)
losetup $loop /run/frozen/image
echo ${loop#/dev/} >beneath
top=$(mapped_disk above 65536 linear $loop 0)
collect_local disk-io -r result -- sh -ec "blockio /dev/$top write=0,4k,200
    fsfreeze --freeze /run/frozen; (sleep 2; fsfreeze --unfreeze /run/frozen) &
    blockio /dev/$top write=0,4k,200; wait"
"""


@pytest.fixture(scope="module")
def steps(guest):
    need_tool("dmsetup", "mkfs.ext4")
    return guest.boot({"suspended": SUSPENDED, "beneath": BENEATH}, workloads=["blockio"])


def stalls(step):
    advice = Result(step.check().directory / "result").report("advice")
    return [row for row in advice if row["rule"] == "device-stall"
            and row["to_ns"] - row["from_ns"] > SECOND]


def test_a_suspended_volume_is_an_incident(steps):
    step = steps["suspended"]
    [stall] = stalls(step)
    assert f"for {step.text('disk').strip()}, which completed nothing" in stall["evidence"]
    assert stall["victim_process"] == "blockio"


def test_its_reader_is_seen_stuck(steps):
    stuck = Result(steps["suspended"].check().directory / "result").report("stuck")
    assert ("thread", "blockio", "read") in {(r["kind"], r["process"], r["op"]) for r in stuck}


def test_a_stall_beneath_a_volume_is_not_the_volumes(steps):
    step = steps["beneath"]
    [stall] = stalls(step)
    assert f"for {step.text('beneath').strip()}, which completed nothing" in stall["evidence"]
