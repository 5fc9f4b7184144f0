"""Waits, faults, CPU states and NUMA on each kernel, on a machine of two nodes."""

import json

import pytest
from harness import Result, functions, total

MS = 1_000_000
COUNT = 10
KINDS = {"read": "read", "mapped": "fault", "aio": "aio", "io_uring": "io_uring"}

TWO_NODES = """
-smp 2,sockets=2
-object memory-backend-ram,id=m0,size=1G -object memory-backend-ram,id=m1,size=1G
-numa node,nodeid=0,cpus=0,memdev=m0 -numa node,nodeid=1,cpus=1,memdev=m1
"""
# Only the x86 machine can put a PCI bus on a node.
FAR_DISK = """
-device pxb-pcie,id=far,bus_nr=128,numa_node=1,bus=pcie.0
-device pcie-root-port,id=bridge,bus=far,chassis=1
-blockdev node-name=zeroes,driver=null-co,size=67108864,read-zeroes=on
-device nvme,serial=far,drive=zeroes,bus=bridge
"""

WAITS = f"""
slow=/dev/$(null_disk irqmode=2 completion_nsec={40 * MS})
cat >work <<END
for action in {' '.join(KINDS)}; do waiter \\$action $slow {COUNT} >\\$action; done
waiter socket - {COUNT} >socket
waiter anonymous - 3000 >anonymous
END
collect_local disk-io -r result -- sh -e work
"""
OFFLINE = """
platio collect hotspots -r result -- sh -ec \\
    'sleep 0.5; echo 0 >$0; sleep 1; echo 1 >$0; sleep 0.5' /sys/devices/system/cpu/cpu1/online
"""
NUMA = """
disk=/dev/$(disk_named far nvme)
collect_local disk-io -r result -- sh -ec \\
    "taskset 1 blockio $disk read=0,4k,10; taskset 2 blockio $disk read=0,4k,30"
"""


@pytest.fixture(scope="module")
def steps(guest):
    scripts = {"waits": WAITS, "offline": OFFLINE} | ({"numa": NUMA} if guest.native else {})
    hardware = TWO_NODES + (FAR_DISK if guest.native else "")
    return guest.boot(scripts, workloads=["waiter", "blockio"], hardware=hardware.split())


def result_of(step):
    return Result(step.check().directory / "result")


@pytest.mark.parametrize("action", KINDS)
def test_waits_of_each_kind(steps, action):
    own, result = json.loads(steps["waits"].text(action)), result_of(steps["waits"])
    wait = result.report("waits", "--pid", own["pid"])[0]
    # An emulated CPU can stall until the read is over, and the thread then never sleeps.
    count = own["sleepers"]
    assert count >= COUNT - 2
    assert (wait["kind"], wait["count"]) == (KINDS[action], count)
    assert count * 30 * MS <= wait["wait_ns"] <= own["called_ns"]
    assert "main" in functions(wait)
    singles = result.report("wait-trace", "--pid", own["pid"], "--slower-than", "1ms")
    bases = [row["basis"] for row in singles if row["device"]]
    # A stall between a completion and its wake-up leaves only inference.
    assert len(bases) == count and bases.count("exact") >= count - 2


def test_sockets_are_not_io(steps):
    own, result = json.loads(steps["waits"].text("socket")), result_of(steps["waits"])
    assert total(result.report("waits", "--pid", own["pid"]), "count", kind="io_uring") == 0
    assert result.report("threads", "--pid", own["pid"])


@pytest.mark.parametrize("action", ["mapped", "anonymous"])
def test_faults_equal_getrusage(steps, action):
    own, result = json.loads(steps["waits"].text(action)), result_of(steps["waits"])
    row = result.row("faults", "--pid", own["pid"])
    assert (row["minor"], row["major"]) == (own["minor"], own["major"])
    sites = result.report("fault-sites", "--pid", own["pid"])
    if action == "mapped":
        site, = [row for row in sites if (row["file"] or "").startswith("/dev/nullb")]
        assert (site["major"], functions(site)[0]) == (COUNT, "do_mapped")
    else:
        assert total(sites, "minor", memory="anonymous") == pytest.approx(6000, rel=0.25)


@pytest.mark.timing
def test_a_cpu_goes_offline_and_returns(steps):
    first, second = (row["active_ns"] + row["idle_ns"] + row["iowait_ns"]
                     for row in result_of(steps["offline"]).report("cpu"))
    assert first >= 2000 * MS
    assert 600 * MS <= second <= first - 900 * MS


def test_requests_from_the_other_node(steps):
    if "numa" not in steps:
        pytest.skip("needs a PCI bus on a node")
    near, far = result_of(steps["numa"]).report("numa", "--process", "blockio", "--cause", "direct")
    assert (near["node"], near["cpus"], near["device"]) == (0, "0", None)
    assert (far["node"], far["cpus"], far["requests"], far["remote_pct"]) == (1, "1", 40, 25)
