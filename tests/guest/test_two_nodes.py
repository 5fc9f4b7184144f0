"""A guest with two NUMA nodes: its topology, which QEMU's command line gives, and file calls."""

from pathlib import Path

import pytest
from call_answers import (PAGE, assert_aio, assert_appends, assert_direct_descriptors,
                          assert_every_call, assert_metadata, assert_paths, assert_slow_pipe,
                          assert_syncs, assert_tmpfile, assert_uring, in_folder, pick)
from harness import Result, functions


def node(number, bus):
    """A socket with one CPU and a host bridge, and an NVMe disk behind a root port of that."""
    return (f"-object memory-backend-ram,id=m{number},size=1G "
            f"-numa node,nodeid={number},cpus={number},memdev=m{number} "
            f"-device pxb-pcie,id=pxb{number},bus_nr={bus},numa_node={number},bus=pcie.0 "
            f"-device pcie-root-port,id=rp{number},bus=pxb{number},chassis={number + 1},addr=0 "
            f"-blockdev node-name=d{number},driver=null-co,size=67108864,read-zeroes=on "
            f"-device nvme,drive=d{number},serial=node{number},bus=rp{number} ")


HARDWARE = ("-smp 2,sockets=2 " + node(0, 0x40) + node(1, 0x80)
            + "-device pcie-root-port,id=rp2,bus=pxb1,chassis=3,addr=1 "
              "-device e1000e,bus=rp2,romfile=")
NODES = """
near=$(disk_named node0 nvme); far=$(disk_named node1 nvme); load e1000e
echo "$near $far" >disks
collect_local io --calls none -r result -- sh -ec "
    taskset -c 0 blockio /dev/$near read=0,4k,10
    taskset -c 0 blockio /dev/$far read=0,4k,30
    taskset -c 1 blockio /dev/$far write=0,4k,10"
"""
CALLS = """
uname -r >release
load -q crc32c_generic || true; load ext4; mkdir /run/files; local=$(null_disk)
mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 /dev/$local
mount /dev/$local /run/files
(cd /run/files; mkdir every-call paths aio uring direct metadata
 head -c 1048576 /dev/zero | tee aio/data uring/data >direct/data; sync)
mkdir /run/share/remote

collect_local disk-io --calls trace -r result -- sh -ec '
    for each in every-call paths aio direct; do /run/bin/file_calls $each /run/files/$each; done
    metadata_calls every-call /run/files/metadata >metadata
    file_calls patterns /run/share/remote
    file_calls uring /run/files/uring || true'
"""
VARIANTS = """
collect_local disk-io --calls trace -r result -- sh -c '
    for each in syncs appends tmpfile direct-descriptors copies; do
        mkdir /run/files/$each; call_variants $each /run/files/$each >$each
    done; true'
"""
CONTAINED = """
unshare -pf --mount-proc platio collect disk-io -k remote-mounts=false --calls trace -r result \\
    -- file_calls direct /run/files/direct
"""
FILES = Path("/run/files")


@pytest.fixture(scope="module")
def steps(guest):
    scripts = {"calls": CALLS, "contained": CONTAINED, "variants": VARIANTS}
    scripts |= {"nodes": NODES} if guest.native else {}
    return guest.boot(scripts,
                      workloads=["blockio", "call_variants", "file_calls", "metadata_calls"],
                      hardware=HARDWARE.split() if guest.native else [])


@pytest.fixture
def nodes(steps):
    if "nodes" not in steps:
        pytest.skip("needs a PCI bus on a node")
    return steps["nodes"].check()


@pytest.fixture
def calls(steps):
    return steps["calls"].check()


def test_devices_sit_behind_their_ports_and_nodes(nodes):
    near, far = nodes.text("disks").split()
    rows = {row["address"]: row for row in Result(nodes.directory / "result").report("pcie")}
    columns = ("root_port", "node", "disks", "interfaces", "link")
    assert {address: [rows[address][name] for name in columns]
            for address in ("0000:41:00.0", "0000:81:00.0", "0000:82:00.0")} == {
        "0000:41:00.0": ["0000:40:00.0", 0, near, None, "2.5 GT/s x1"],
        "0000:81:00.0": ["0000:80:00.0", 1, far, None, "2.5 GT/s x1"],
        "0000:82:00.0": ["0000:80:01.0", 1, None, "eth0", "2.5 GT/s x1"]}
    assert "82574L" in rows["0000:82:00.0"]["name"]
    assert rows["0000:81:00.0"]["link_state"] == "full"


def test_traffic_is_derived_and_says_why(nodes):
    result = Result(nodes.directory / "result")
    assert {row["address"]: (row["source"], row["inbound_write_bytes"], row["inbound_read_bytes"])
            for row in result.report("pcie") if row["link"] and row["disks"]} == {
        "0000:41:00.0": ("derived", 10 * PAGE, 0),
        "0000:81:00.0": ("derived", 30 * PAGE, 10 * PAGE)}
    assert "virtual machine" in result.text("pcie")
    assert "DRAM counters: not available" in result.text("memory")


def test_requests_from_the_other_node_are_remote(nodes):
    near, far = nodes.text("disks").split()
    result = Result(nodes.directory / "result")
    columns = ("node", "cpus", "device", "requests", "remote_requests", "remote_bytes",
               "remote_pct")
    assert [[row[name] for name in columns] for row in result.report("numa")
            if row["node"] is not None] == [
        [0, "0", near, 10, 0, 0, 0], [1, "1", far, 40, 30, 30 * PAGE, 75]]
    assert [(row["cpu"], row["node"]) for row in result.report("cpu")] == [(0, 0), (1, 1)]


@pytest.mark.parametrize("scenario, check", [
    ("every-call", assert_every_call), ("paths", assert_paths), ("aio", assert_aio)])
def test_calls_are_exact(calls, scenario, check):
    check(Result(calls.directory / "result"), FILES / scenario)


def test_calls_on_metadata_are_exact(calls):
    assert_metadata(Result(calls.directory / "result"), FILES / "metadata", calls.text("metadata"),
                    uring=int(calls.text("release").split(".")[0]) >= 6)


def test_io_uring_is_counted_or_said_to_be_missing(calls):
    result = Result(calls.directory / "result")
    if int(calls.text("release").split(".")[0]) >= 6:
        assert_uring(result, FILES / "uring")
    else:
        assert "need Linux 6.0" in result.text("calls")


def test_variants_of_calls(calls, steps):
    step, uring = steps["variants"].check(), int(calls.text("release").split(".")[0]) >= 6
    result = Result(step.directory / "result")
    assert_syncs(result, FILES / "syncs")
    assert_appends(result, FILES / "appends", step.text("appends"), uring)
    assert_tmpfile(result, FILES / "tmpfile")
    assert_slow_pipe(result, FILES / "copies")
    if uring:
        assert_direct_descriptors(result, FILES / "direct-descriptors")


@pytest.mark.parametrize("step", ["calls", "contained"])
def test_calls_have_their_stacks_and_requests(steps, step):
    result = Result(steps[step].check().directory / "result")
    rows = in_folder(result, "call-trace", FILES / "direct")
    reads = [row for row in rows if row["call"] == "read"]
    assert pick(reads, "offset", "requests", "device_bytes") == [
        (i * 3 * PAGE, 1, PAGE) for i in range(20)]
    assert all("main" in functions(row) for row in reads)


def test_files_on_a_network_file_system_count(calls):
    result = Result(calls.directory / "result")
    row = result.row("page-cache", "--file", "/run/share/remote/strided")
    assert (row["reads"], row["asked_bytes"], row["device_bytes"]) == (10, 10 * PAGE, None)
