"""A hole in the CPU list, CPUs and disks that come and go, and --device on stacked disks."""

import re

import pytest
from harness import Result, need_tool, total

SCRIPT = """
lower=$(null_disk); other=$(null_disk); one=$(null_disk size=256); two=$(null_disk size=256)
top=$(mapped_disk volume 65536 linear /dev/$lower 0)
echo $top $lower $one $two >disks
load -q crc32c_generic || true; load btrfs
mkfs.btrfs -q -d raid1 -m raid1 /dev/$one /dev/$two; mkdir /run/pool
mount -o device=/dev/$two /dev/$one /run/pool
echo 0 >/sys/devices/system/cpu/cpu1/online; cat /sys/devices/system/cpu/online >online

platio collect disk-io -q -r result --device volume --device /run/pool -- sh -ec "
    taskset -c 3 blockio /dev/$top read=0,4k,3
    blockio /dev/$other read=0,4k
    echo data >/run/pool/file; sync /run/pool/file
    echo 0 >/sys/devices/system/cpu/cpu2/online
    echo 1 >/sys/devices/system/cpu/cpu1/online
    taskset -c 1 blockio /dev/$top read=1m,4k,5"
"""

# The controller is pulled while dd reads.
REMOVAL = """
gone=$(disk_named pulled nvme); kept=$(null_disk); echo $gone $kept >disks
cat >target <<END
blockio /dev/$gone read=0,4k,7
dd if=/dev/$gone of=/dev/null iflag=direct bs=512 2>dd.log & reader=\\$!
sleep 1; echo 1 >/sys/block/$gone/device/device/remove
wait \\$reader
blockio /dev/$kept read=0,4k,2
END
platio collect disk-io -q -r result --device $gone --device $kept -- sh target
"""
HARDWARE = ["-smp", "4", "-blockdev", "node-name=pulled,driver=null-co,size=4294967296",
            "-device", "nvme,drive=pulled,serial=pulled"]


@pytest.fixture(scope="module")
def steps(guest):
    need_tool("dmsetup", "mkfs.btrfs")
    if not guest.native:
        pytest.skip("needs a guest with btrfs tools")
    return guest.boot({"run": SCRIPT, "removal": REMOVAL}, workloads=["blockio"], hardware=HARDWARE)


@pytest.fixture
def step(steps):
    return steps["run"].check()


@pytest.fixture
def result(step):
    return Result(step.directory / "result")


def test_cpus_past_a_hole_and_new_ones_are_recorded(step, result):
    assert step.text("online") == "0,2-3"
    top = step.text("disks").split()[0]
    assert total(result.report("devices"), "reads", device=top) == 3 + 5
    assert 3 in [row["cpu"] for row in result.report("cpu")]


def test_the_result_says_which_cpus_changed(result):
    notes = result.text("quality")
    assert "CPU 2 went offline" in notes and "CPU 1 came online" in notes


def test_a_mapper_name_and_a_mount_point_select_all_of_their_disks(step, result):
    assert {row["device"] for row in result.report("devices")} == set(step.text("disks").split())


def test_a_disk_that_is_pulled_keeps_its_requests_and_the_others_go_on(steps):
    step = steps["removal"].check()
    result, (gone, kept) = Result(step.directory / "result"), step.text("disks").split()
    reads = result.report("devices", "--process", "blockio")
    assert (total(reads, "reads", device=gone), total(reads, "reads", device=kept)) == (7, 2)
    done = int(re.search(r"(\d+)\+0 records in", step.text("dd.log"))[1])
    statuses = [row["status"] for row in result.report("requests", "--process", "dd")]
    assert statuses.count("ok") == done > 0 and len(statuses) <= done + 1
    assert f"{gone} was removed" in result.text("quality")
