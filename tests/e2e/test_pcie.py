"""PCIe and DRAM from collection to report: on synthetic servers whose PMUs are really software
counters, on public captures, and with no counters at all."""

import os
import re

import pytest
from harness import Result, need_tool, run, shared_file
from machines import ETHERNET, SKYLAKE_IIO, Machine, link, write

pytestmark = pytest.mark.usefixtures("root")
QUICK = ("-k", "kernel-stack=false", "--calls", "none")
SOFTWARE = 1
# Software events read only `config`. With these formats it is 0, the CPU clock, which counts ns.
CLOCK = {"event": "config1:0-7", "umask": "config2:0-7", "ch_mask": "config1:8-15",
         "fc_mask": "config1:16-18"}


@pytest.fixture
def collect(platio):
    def run_on(root, *arguments, command=("true",), **options):
        return platio.collect(*QUICK, "--sysfs-root", root, *arguments, "--", *command,
                              analysis="io", **options)
    return run_on


def by_address(result, *arguments):
    return {row["address"]: row for row in result.report("pcie", *arguments)}


@pytest.fixture
def server(scratch):
    """A disk behind a root port of Skylake-SP, whose every counter gains 1 in each ns."""
    machine = Machine(scratch / "sys", sockets=1)
    machine.pmu("uncore_iio_2", CLOCK, type=SOFTWARE, die0="0000:17")
    machine.disk(machine.card("0000:17:01.0", "0000:18:00.0", now=(16, 8), slot=(16, 8)), "nvme0n1")
    return machine


@pytest.mark.parametrize("card", [{"kind": 0x030200, "now": (8, 16), "most": (16, 16)},
                                  {"now": (2.5, 1), "most": (2.5, 1)}], ids=["idle", "exceeded"])
def test_a_link_that_may_have_sped_up_has_no_share(collect, scratch, card):
    machine = Machine(scratch / "sys", sockets=1)
    machine.pmu("uncore_iio_2", CLOCK, type=SOFTWARE, die0="0000:17")
    machine.card("0000:17:01.0", "0000:18:00.0", slot=(16, 16), **card)
    row = collect(machine.root, command=("sleep", 0.2)).row("pcie")
    assert row["inbound_read_bytes"] > 0
    assert (row["link_pct"], row["link_peak_pct"]) == (None, None)


def test_counters_are_opened_read_and_scaled(collect, server):
    for channel in range(2):  # software event 8 counts emulation faults: there are none
        server.pmu(f"uncore_imc_{channel}", CLOCK | {"never": "config:3"},
                   {"cas_count_write": "never"}, type=SOFTWARE)
    result = collect(server.root, "-k", "dram-bandwidth-limits=true", command=("sleep", 0.6))

    window = ("--from", "100ms", "--to", "600ms")
    row = result.row("pcie", *window)
    for metric in "inbound_read", "inbound_write", "outbound_read", "outbound_write":
        assert row[f"{metric}_bytes"] == pytest.approx(4 * 0.5e9, rel=0.1)
    assert row["link_pct"] == pytest.approx(100 * 2 * 4e9 / 15753.8e6, rel=0.1)
    assert row["link_peak_pct"] >= row["link_pct"]
    assert [row[name] for name in ("address", "root_port", "disks", "source", "socket", "pmu",
                                   "part", "mapping", "coverage_pct")] == [
        "0000:18:00.0", "0000:17:01.0", "nvme0n1", "counters", 0, "uncore_iio_2", 1, "sysfs", 100]

    dram = next(row for row in result.report("memory", *window) if row["socket"] == 0)
    assert dram["read_bytes"] == pytest.approx(2 * 64 * 0.5e9, rel=0.1)
    assert (dram["node"], dram["write_bytes"]) == (0, 0)
    # A core that shares its time reads over 0.1 GB/s from DRAM, and none reads 100 GB/s.
    assert 0.1e9 < dram["limit_bytes_per_s"] < 100e9 * len(os.sched_getaffinity(0))
    assert dram["limit_pct"] == pytest.approx(100 * dram["bytes_per_s"] / dram["limit_bytes_per_s"])

    points = {point["track"]: point["value"]
              for point in result.report("timeline", *window, "--interval", "500ms")}
    assert points["pcie_inbound_write:0000:18:00.0"] == pytest.approx(4e9, rel=0.1)
    assert points["memory_read:socket0"] == pytest.approx(128e9, rel=0.1)
    assert "Busiest on PCIe: nvme0n1" in result.stderr and "Busiest DRAM: socket 0" in result.stderr
    assert "pcie" in result.text("summary", "--op", "read").partition("Left out")[2]
    summary = " ".join(result.text().split())
    assert re.search(r"nvme0n1 read 0 B, but uncore_iio_2 .* wrong", summary)


def test_the_dram_peak_respects_a_memory_limit(collect, server):
    for name, mib in {"memory.max": 100, "memory.current": 90, "memory/memory.limit_in_bytes": 100,
                      "memory/memory.usage_in_bytes": 90}.items():
        path = server.root / "fs/cgroup" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{mib << 20}\n")
    result = collect(server.root, "-k", "dram-bandwidth-limits=true")
    assert "MiB of free memory" in result.text("quality", "--format", "csv")


def test_a_disk_that_agrees_with_its_counters_gets_no_warning(collect, server):
    """The command moves 4 bytes in each ns of the collection, as the counters say."""
    stat = server.root / "class/block/nvme0n1/stat"
    script = ("start=$(date +%s%N); sleep 1; n=$((($(date +%s%N) - start) * 5 / 512)); "
              'echo 0 0 $n 0 0 0 $n >"$0"')
    assert "nvme0n1 read" not in collect(server.root, command=("sh", "-c", script, stat)).text()


def test_a_port_that_misses_its_disks_bytes_is_reported(collect, server):
    stat = server.root / "class/block/nvme0n1/stat"
    server.function("pci0000:17/0000:17:01.0/0000:18:00.1", ETHERNET)
    result = collect(server.root, command=("sh", "-c", f'echo 0 0 0 0 0 0 {2 << 40} >"$0"', stat))
    assert "nvme0n1 wrote 1 PiB" in result.text()
    rows = by_address(result)
    assert rows["0000:17:01.0"]["name"] == "root port with 2 devices"
    assert [row["source"] for row in rows.values()] == ["counters", None, None]


def test_an_override_moves_a_device(collect, server):
    server.pmu("uncore_iio_3", CLOCK, type=SOFTWARE)
    rows = by_address(collect(server.root, "--pcie-map", "0000:17:01.0=0:3:2"))
    assert [rows["0000:18:00.0"][name] for name in ("pmu", "part", "mapping")] == [
        "uncore_iio_3", 2, "override"]
    assert rows["0000:17"]["name"] == "unnamed ports of uncore_iio_2 on socket 0"


@pytest.mark.parametrize("text, reason", [
    ("0000:18:00.0=0:2", "is not ADDRESS=SOCKET:PMU:PART"),
    ("0000:18:00.0=1:2:0", "socket 1 has no uncore_iio_2"),
    ("0000:18:00.0=0:2:4", "are 0 to 3"),
    ("0000:19:00.0=0:2:0", "no such device")])
def test_a_wrong_override_is_refused(collect, server, text, reason):
    assert reason in collect(server.root, "--pcie-map", text, status=125).stderr


def test_the_kernel_gets_the_planned_events_and_unread_ones_are_gaps(platio, scratch):
    need_tool("strace")
    machine = Machine(scratch / "sys", sockets=1)
    machine.pmu("uncore_iio_0", SKYLAKE_IIO, die0="0000:17", type=4000)
    machine.card("0000:17:00.0", "0000:18:00.0")
    trace = run("strace", "-v", "-X", "raw", "-e", "trace=perf_event_open", "-e",
                "inject=perf_event_open:retval=9999", platio.path, "collect", "io", *QUICK,
                "--sysfs-root", machine.root, "-r", scratch / "result", "--", "sleep", 0.2).stderr
    opened = re.findall(r"type=0xfa0, .*? config=(\w+), sample_period=0,(.*)", trace)
    assert [int(config, 16) for config, _ in opened] == [e.config for e in machine.plan("pcie")]
    assert not any(re.search(r"exclude_\w+=1", rest) for _, rest in opened)
    assert [re.search(r"}, -1, 0, (-?\d+)", rest)[1] for _, rest in opened] == ["-1"] + ["9999"] * 3
    row = Result(scratch / "result").row("pcie")
    assert (row["inbound_read_bytes"], row["link_pct"], row["coverage_pct"]) == (None, None, 0)


def test_links_are_judged_by_both_ends(collect, scratch):
    machine = Machine(scratch / "sys")
    machine.disk(machine.card("0000:17:00.0", "0000:18:00.0", now=(8, 2), most=(8, 4)), "nvme0n1")
    machine.card("0000:17:01.0", "0000:19:00.0", now=(8, 4), most=(16, 4))
    machine.card("0000:17:02.0", "0000:1a:00.0", kind=0x030200, now=(2.5, 16), most=(8, 16))
    switch = "pci0000:85/0000:85:00.0/0000:86:00.0"
    machine.card("0000:85:00.0", "0000:86:00.0", 1, 0x060400, now=(5, 2), most=(8, 8))
    machine.function(f"{switch}/0000:87:01.0", node=1, now=(8, 4))
    card = machine.function(f"{switch}/0000:87:01.0/0000:88:00.0", ETHERNET, (0x8086, 0x1572), 1,
                            (8, 4))
    link(machine.root / "class/net/eth7", write(card / "net/eth7"))
    result = collect(machine.root)

    rows = by_address(result)
    assert {address: (row["link"], row["link_best"], row["link_state"])
            for address, row in rows.items()} == {
        "0000:18:00.0": ("8 GT/s x2", "8 GT/s x4", "trained-low"),
        "0000:19:00.0": ("8 GT/s x4", "16 GT/s x4", "slot-limited"),
        "0000:1a:00.0": ("2.5 GT/s x16", "8 GT/s x16", "trained-low"),
        "0000:88:00.0": ("5 GT/s x2", "8 GT/s x8", "trained-low")}
    port = rows["0000:88:00.0"]
    assert (port["root_port"], port["node"], port["interfaces"]) == ("0000:85:00.0", 1, "eth7")
    assert port["link_bytes_per_s"] == 1000e6
    assert "X710" in port["name"] or port["name"] == "Device 8086:1572"
    summary = " ".join(result.text().split())
    assert "18:00.0 (nvme0n1) trained at 8 GT/s x2, though both ends can do 8 GT/s x4" in summary
    assert "0000:1a:00.0" not in summary, "an idle graphics card slows its link on purpose"


def test_without_counters_a_disks_traffic_is_derived(platio, disk, scratch):
    loop, machine = disk(None), Machine(scratch / "sys")
    machine.disk(machine.card("0000:17:00.0", "0000:18:00.0"), loop.name)
    script = ('dd if="$0" of=/dev/null iflag=direct bs=64k count=48; '
              'dd if=/dev/zero of="$0" oflag=direct bs=64k count=16')
    for analysis in "io", "disk-io":
        before = loop.stat()
        result = platio.collect("--sysfs-root", machine.root, "--", "sh", "-c", script,
                                f"/dev/{loop.name}", analysis=analysis)
        moved, row = loop.stat() - before, result.row("pcie")
        assert (row["source"], row["inbound_write_bytes"], row["inbound_read_bytes"]) == (
            "derived", moved.read_bytes, moved.write_bytes)
        assert row["outbound_write_bytes"] is None and row["link_pct"] > 0
        assert "PCIe counters: not available: the kernel offers no" in result.text("pcie")
        assert ("PCIe" in result.stderr) == (analysis == "io")
    points = {p["track"]: p["value"] for p in result.report("timeline", "--interval", "1000s")}
    derived = points["pcie_derived_inbound_write:0000:18:00.0"]
    assert derived == points[f"read_bytes:{loop.name}"] > 0


@pytest.mark.parametrize("capture, expected", [
    ("2pa-pcidomain32bits", {"10000:00:04.0": {"disks": "vda", "root_port": None},
                             "0000:00:03.0": {"interfaces": "ens3", "link": None}}),
    ("32em64t-2n8c+dax+nvme+mic+dimms", {"0000:00:02.0": {"disks": "nvme0n1"},
                                         "0000:00:1f.2": {"disks": "sda", "root_port": None}}),
    ("40intel64-2g2n4c+pcilocality", {"0000:01:00.0": {"disks": "sda",
                                                       "root_port": "0000:00:03.0"}})])
def test_public_captures(collect, scratch, capture, expected):
    need_tool("lspci")
    run("tar", "-xf", shared_file(f"samples/pcie/sysfs/{capture}.tar.bz2"), "-C", scratch,
        *(f"--exclude=*/{unread}" for unread in (
            "memory*", "cache", "power", "LNXSYSTM*", "usb?", "queues", "virtual/tty", "proc")))
    root = next(scratch.glob("*/sys"))
    rows = by_address(collect(root))
    for address, cells in expected.items():
        assert {name: rows[address][name] for name in cells} == cells
    for interface in root.glob("class/net/*"):
        if path := re.findall(r"\w{4,}:\w\w:\w\w\.\d", os.readlink(interface)):
            assert interface.name in rows[path[-1]]["interfaces"].split()
    for address, row in rows.items():
        listing = run("lspci", "-A", "linux-sysfs", "-O", f"sysfs.path={root}/bus/pci", "-vv", "-s",
                      address).stdout
        assert row["name"] in listing.splitlines()[0]
        node = re.search(r"NUMA node: (\d+)", listing)
        assert row["node"] == (node and int(node[1]))


@pytest.mark.parametrize("dump", ["cap-aer-root", "cap-phy32", "cap-pcie-2", "cap-ide", "cap-ea-1"])
def test_links_in_config_space_equal_lspcis(collect, scratch, dump):
    need_tool("lspci")
    listing = run("lspci", "-F", shared_file(f"samples/pcie/lspci/{dump}"), "-D", "-vv",
                  "-xxxx").stdout.strip().split("\n\n")[-1]
    address, machine = listing.split()[0], Machine(scratch / "sys")
    folder = machine.function(f"pci{address[:-5]}/{address}", ETHERNET)
    (folder / "config").write_bytes(bytes.fromhex("".join(
        re.findall(r"^[0-9a-f]{2,3}: (.*)", listing, re.M))))
    machine.disk(folder, "nvme0n1")
    status = re.search(r"LnkSta:\tSpeed ([\d.]+)GT/s.*Width x([1-9]\d*)", listing)
    expected = status and f"{status[1]} GT/s x{status[2]}"
    assert collect(machine.root).row("pcie")["link"] == expected
