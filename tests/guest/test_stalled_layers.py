"""Stalls in and beneath a device-mapper disk, whose requests totals count on another disk."""

import platform

import pytest
from harness import BUILD, Result, need_tool, total

SECOND = 1_000_000_000
SERVER = BUILD / "tests" / "tools" / "mirrorfs"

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
# A stall of each kind, and so many reads that their stacks are sampled.
MONITORED = f"""
load fuse
mkdir /run/served /run/remote
if [ -x {SERVER} ] && [ $(uname -m) = {platform.machine()} ]; then
    {SERVER} /run/served /run/remote &
    eventually mountpoint -q /run/remote
    touch mounted
fi
disk=/dev/$(null_disk)
load ext4
mkfs.ext4 -q $disk
mkdir /run/monitored
mount $disk /run/monitored
dd if=/dev/zero of=/run/monitored/file bs=1M count=4 conv=fsync status=none
cat >work <<'END'
grep -h '^tp_name' /proc/$PPID/fdinfo/* >hooks || true
exec 3>>/run/monitored/log
fsfreeze --freeze /run/monitored
seen() {{ sleep 1; platio report stuck -r result --format json | grep -q '"module"'; }}
(for _ in $(seq 30); do ! seen || break; done; fsfreeze --unfreeze /run/monitored) &
echo line >&3
blockio /run/monitored/file read=0,4k,1000
END
platio collect monitor --max-cost 0.0001 -r result -- sh -e work
[ ! -e mounted ] || umount /run/remote
"""


@pytest.fixture(scope="module")
def steps(guest):
    need_tool("dmsetup", "mkfs.ext4")
    return guest.boot({"suspended": SUSPENDED, "beneath": BENEATH, "monitored": MONITORED},
                      workloads=["blockio"])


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


def test_monitor_sees_a_freeze_and_samples_stacks(steps):
    step = steps["monitored"].check()
    result, hooks = Result(step.directory / "result"), step.text("hooks")
    assert "block_rq_complete" in hooks and "sys_" not in hooks and "sched_switch" not in hooks
    [freeze] = [row for row in result.report("advice") if row["rule"] == "file-system-stall"]
    assert freeze["file"] == "/run/monitored/log" and freeze["victim_stack"]
    reads = result.report("code", "--process", "blockio", "--cause", "direct")
    assert total(reads, "requests", file="/run/monitored/file") == 1000
    assert any(row["stack"] for row in reads) and result.quality()["unsampled_requests"]


def test_monitor_names_a_mount_that_only_calls_would_show(steps):
    step = steps["monitored"].check()
    if not (step.directory / "mounted").exists():
        pytest.skip("needs the FUSE server built for the guest")
    note = Result(step.directory / "result").quality().get("unavailable:/run/remote", "")
    assert ("platio collect disk-io" in note) != ("fuse_request_end" in step.text("hooks"))
