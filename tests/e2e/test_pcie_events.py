"""The uncore events that platio plans on synthetic machines, against independent encoders."""

import csv
import ctypes
import ctypes.util
import itertools
import os
import re

import pytest
from harness import BUILD, need_tool, run, shared_file
from machines import AMD, BASIC, LATER_IIO, SKYLAKE_IIO, Machine

MODELS = {"JKT": 0x2d, "IVT": 0x3e, "HSX": 0x3f, "BDX": 0x4f, "SKX": 0x55, "ICX": 0x6a,
          "SPR": 0x8f, "EMR": 0xcf, "GNR": 0xad, "SRF": 0xaf}
# The PCI device numbers of the root ports, from part 0 up.
SLOTS = {"SKX": range(4), "ICX": range(2, 6), "SPR": range(1, 9), "EMR": range(1, 9),
         "GNR": range(2, 10), "SRF": range(2, 10)}
IIO_NAMES = {"inbound_read": "OF_CPU.MEM_READ", "inbound_write": "OF_CPU.MEM_WRITE",
             "outbound_read": "BY_CPU.MEM_READ", "outbound_write": "BY_CPU.MEM_WRITE"}
LIBPFM_PMUS = {"JKT": "snbep", "IVT": "ivbep", "HSX": "hswep", "BDX": "bdx", "SKX": "skx"}


@pytest.fixture(scope="module")
def libpfm():
    os.environ["LIBPFM_ENCODE_INACTIVE"] = "1"
    library = ctypes.CDLL(ctypes.util.find_library("pfm"))
    assert library.pfm_initialize() == 0
    del os.environ["LIBPFM_ENCODE_INACTIVE"]

    def encode(name):
        """config and config1, whose halves libpfm4 gives apart."""
        codes = (ctypes.c_uint64 * 3)()
        assert library.pfm_get_event_encoding(
            name.encode(), 9, None, None, ctypes.byref(ctypes.cast(codes, ctypes.c_void_p)),
            ctypes.byref(ctypes.c_int(3))) == 0, name
        return codes[0], codes[1] | codes[2] << 32
    return encode


def intel_config(platform, name):
    with open(shared_file("samples/pcie/intel-uncore-events.tsv")) as file:
        row = next(row for row in csv.DictReader(file, delimiter="\t")
                   if (row["platform"], row["event_name"]) == (platform, name))
    event, umask, ports, classes = (int(row[key], 16)
                                    for key in ("event", "umask", "port_mask", "fc_mask"))
    return event | (umask & 0xff) << 8 | ports << 36 | classes << (44 if platform == "SKX" else 48)


def full_stack(root, platform):
    machine = Machine(root, model=MODELS[platform], sockets=1)
    machine.pmu("uncore_iio_1", SKYLAKE_IIO if platform == "SKX" else LATER_IIO, die0="0000:17")
    machine.pmu("uncore_iio_free_running_1", BASIC)
    for slot in SLOTS[platform]:
        machine.card(f"0000:17:{slot:02x}.0", f"0000:{0x18 + slot:02x}:00.0")
    events = machine.plan("pcie")
    assert [(event.address, event.metric, event.unit) for event in events] == [
        (f"0000:17:{slot:02x}.0", metric, 4) for slot in SLOTS[platform] for metric in IIO_NAMES]
    assert [event.group for event in events] == [event.part for event in events]
    return {f"DATA_REQ_{IIO_NAMES[event.metric]}.PART{event.part}": event.config
            for event in events}


@pytest.mark.parametrize("platform", SLOTS)
def test_root_ports_equal_intels_table(scratch, platform):
    for name, config in full_stack(scratch, platform).items():
        assert config == intel_config(platform, f"UNC_IIO_{name}"), name


def test_root_ports_equal_libpfm4(scratch, libpfm):
    for name, config in full_stack(scratch, "SKX").items():
        spelled = name.replace(".", ":", 1).replace(".", "_")
        assert (config, 0) == libpfm(f"skx_unc_iio0::UNC_IO_{spelled}")


def perfs_config(root, cpu, event):
    """None if this perf does not list the event for that CPU."""
    need_tool("perf")
    output = run("perf", "stat", "-vv", "-a", "-e", event, "true", status=None,
                 env={"SYSFS_PATH": str(root), "PERF_CPUID": cpu}).stderr
    found = re.search(r"^ +config +(0x\w+)", output, re.M)
    return found and int(found[1], 16)


@pytest.mark.parametrize("platform, cpu", [("SKX", "55-4"), ("ICX", "6A-0"), ("SPR", "8F-0")])
def test_root_ports_equal_perf(scratch, platform, cpu):
    ours = dict(list(full_stack(scratch, platform).items())[::5])
    theirs = {name: config for name in ours if (config := perfs_config(
        scratch, f"GenuineIntel-6-{cpu}", f"unc_iio_{name.lower()}"))}
    # perf 6.1 lacks the outbound reads of Sapphire Rapids.
    if len(theirs) < len(ours) / 2:
        pytest.skip("needs a perf that knows this CPU's uncore events")
    assert theirs == {name: ours[name] for name in theirs}


@pytest.mark.parametrize("platform", ["JKT", "IVT", "HSX", "BDX"])
def test_cache_boxes_equal_libpfm4(scratch, libpfm, platform):
    machine = Machine(scratch, model=MODELS[platform])
    old = platform in ("JKT", "IVT")
    for box in range(3):
        machine.pmu(f"uncore_cbox_{box}", BASIC | {
            "tid_en": "config:19", "filter_tid": "config1:0-4" if old else "config1:0-5",
            "filter_opc": "config1:23-31" if platform == "JKT" else "config1:52-60"})
    reads = ["PCIRDCUR", "PCINSRD"] if old else ["PCIRDCUR"]
    writes = ["PCIITOM", "PCIWILF", "PCINSWR", "PCINSWRF"] if old else ["ITOM:cf=0x1f",
                                                                        "RFO:cf=0x1f"]
    prefix = f"{LIBPFM_PMUS[platform]}_unc_cbo0::UNC_C_TOR_INSERTS:OPCODE:OPC_"
    events = machine.plan("pcie")
    assert sorted((e.pmu, e.cpu, e.metric, e.config, e.config1, e.unit) for e in events) == sorted(
        (f"uncore_cbox_{box}", cpu, metric, *libpfm(prefix + opcode), 64)
        for box in range(3) for cpu in range(2)
        for metric, opcodes in (("inbound_read", reads), ("inbound_write", writes))
        for opcode in opcodes)
    assert len({event.group for event in events}) == len(events), "one opcode filter for each box"


def dram_events(root, platform):
    machine = Machine(root, model=MODELS[platform], sockets=1)
    machine.pmu("uncore_imc_3", BASIC)
    machine.pmu("uncore_imc_free_running_0", BASIC, {"data_read": "event=0xff,umask=0x20"})
    return [(event.metric, event.config, event.unit) for event in machine.plan("memory")]


@pytest.mark.parametrize("platform", MODELS)
def test_dram_equals_intels_table(scratch, platform):
    assert dram_events(scratch, platform) == [
        (metric, intel_config(platform, f"UNC_M_CAS_COUNT{channel}.{suffix}"), 64)
        for channel in (("_SCH0", "_SCH1") if platform in ("GNR", "SRF") else ("",))
        for metric, suffix in (("read", "RD"), ("write", "WR"))]


@pytest.mark.parametrize("platform", LIBPFM_PMUS)
def test_dram_equals_libpfm4(scratch, libpfm, platform):
    assert dram_events(scratch, platform) == [
        (metric, libpfm(f"{LIBPFM_PMUS[platform]}_unc_imc0::UNC_M_CAS_COUNT:{suffix}")[0], 64)
        for metric, suffix in (("read", "RD"), ("write", "WR"))]


def test_the_kernels_names_win(scratch):
    machine = Machine(scratch, model=0x97, sockets=1)
    machine.pmu("uncore_imc_free_running_0", BASIC, {"data_read": "event=0xff,umask=0x20",
                                                     "data_write": "event=0xff,umask=0x30"})
    machine.pmu("uncore_imc_0", BASIC)
    assert [event.config for event in machine.plan("memory")] == [0x20ff, 0x30ff]


def fabric_config(event, umask):
    """The layout of AMD's data fabric control register."""
    return event & 0xff | (event >> 8) << 32 | (umask & 0xff) << 8 | (umask >> 8) << 24


# The events of perf's amdzen4 and amdzen5 lists: upstream DMA beats, and CAS commands.
@pytest.mark.parametrize("family, model, units, sockets",
                         [(0x19, 0x11, 4, (0x700, 0xb00)), (0x1a, 0x02, 8, (0xf00,))])
def test_zen_4_and_5(scratch, family, model, units, sockets):
    machine = Machine(scratch, AMD, family, model, sockets=1)
    machine.pmu("amd_df", {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"})
    machine.pmu("amd_umc_0", {"event": "config:0-7", "rdwrmask": "config:8-9"})
    assert [(e.part, e.metric, e.config, e.unit) for e in machine.plan("pcie")] == [
        (unit, metric, fabric_config(0x81f + 0x40 * unit, socket | direction), 64)
        for unit in range(units) for socket in sockets
        for metric, direction in (("inbound_read", 0xfe), ("inbound_write", 0xff))]
    assert [(e.metric, e.config) for e in machine.plan("memory")] == [("read", 0x10a),
                                                                      ("write", 0x20a)]


def test_zen_4_equals_perf(scratch):
    machine = Machine(scratch, AMD, 0x19, 0x11, sockets=1)
    machine.pmu("amd_df", {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"})
    theirs = []
    for unit, socket, way in itertools.product(range(4), ("local", "remote"), ("read", "write")):
        config = perfs_config(scratch, "AuthenticAMD-25-11-0",
                              f"{socket}_socket_upstream_{way}_beats_iom{unit}")
        if not config:
            pytest.skip("needs a perf that knows Zen 4, such as 6.3")
        theirs.append((unit, f"inbound_{way}", config))
    assert [(e.part, e.metric, e.config) for e in machine.plan("pcie")] == theirs


@pytest.mark.parametrize("family, model", [(0x17, 0x31), (0x19, 0x01)])
def test_earlier_zen_equals_perf(scratch, family, model):
    machine = Machine(scratch, AMD, family, model, sockets=1)
    machine.pmu("amd_df", {"event": "config:0-7,32-35,59-60", "umask": "config:8-15"})
    events = machine.plan("memory")
    assert len(events) == 8
    for channel, event in enumerate(events):
        config = perfs_config(scratch, f"AuthenticAMD-{family}-{model:X}-0",
                              f"dram_channel_data_controller_{channel}")
        if not config:
            pytest.skip("needs a perf that knows this CPU's uncore events")
        assert (event.metric, event.config) == ("total", config)


def test_designware_ports_are_found_by_name(scratch):
    machine = Machine(scratch, sockets=1)
    (scratch / "devices/system/cpu/modalias").write_text("cpu:type:aarch64:feature:,0000\n")
    machine.card("0001:30:03.0", "0001:31:00.0")
    for name in "dwc_rootport_13018", "dwc_rootport_13020":
        machine.pmu(name, {"eventid": "config:0-15", "type": "config:16-19"},
                    {"Tx_PCIe_TLP_Data_Payload": "eventid=0x20,type=0x0",
                     "rx_pcie_tlp_data_payload": "eventid=0x21,type=0x0"})
    assert [(e.group, e.address, e.metric, e.config, e.unit) for e in machine.plan("pcie")] == [
        (0, "0001:30:03.0", "inbound_read", 0x20, 1), (1, "0001:30:03.0", "inbound_write", 0x21, 1)]


def places(machine):
    """For each meter's address: its PMU, CPU and the ports that it selects."""
    return {event.address: (event.pmu, event.cpu, event.config >> 36 & 0xff)
            for event in machine.plan("pcie")}


def test_names_follow_shuffled_die_files(scratch):
    machine = Machine(scratch)
    machine.pmu("uncore_iio_0", SKYLAKE_IIO, die0="0000:00", die1="0000:80")
    machine.pmu("uncore_iio_1", SKYLAKE_IIO, die0="0000:5d", die1="0000:17")
    machine.card("0000:17:02.0", "0000:18:00.0", node=1)
    machine.card("0000:5d:00.0", "0000:5e:00.0")
    machine.card("0000:00:1c.0", "0000:01:00.0")
    machine.function("pci0000:5d/0000:5d:05.5", 0x010400)
    machine.function("pci0000:5d/0000:5d:05.5/pci10000:00/10000:00:03.0")
    machine.function("pci0000:5d/0000:5d:05.5/pci10000:00/10000:00:03.0/10000:02:00.0", 0x010802)
    assert places(machine) == {
        "0000:00": ("uncore_iio_0", 0, 0b0001),  # the chipset
        "0000:80": ("uncore_iio_0", 1, 0b1111),  # empty
        "0000:5d:00.0": ("uncore_iio_1", 0, 0b0001),
        "0000:5d": ("uncore_iio_1", 0, 0b1110),  # VMD hides the port
        "0000:17:02.0": ("uncore_iio_1", 1, 0b0100)}


@pytest.mark.parametrize("model, die, pmu", [(0x8f, 3, 4), (0x8f, 1, 2), (0x8f, 0, None),
                                             (0xcf, 0, 2), (0xad, 0, 3)])
def test_without_die_files_config_space_tells(scratch, model, die, pmu):
    """Stack 2 of socket 1 has bus 0xa7."""
    machine = Machine(scratch, model=model)
    for number in 2, 3, 4:
        machine.pmu(f"uncore_iio_{number}", LATER_IIO)
    machine.function("pci0000:fe/0000:fe:00.3", 0x088000, (0x8086, 0x09a6),
                     registers={0x1a0: 0b101, 0x190: 0x00a70080})
    machine.function("pci0000:80/0000:80:00.0", 0x088000, (0x8086, 0x09a2), registers={0x3f4: 1})
    machine.function("pci0000:ff/0000:ff:1e.3", 0x088000, (0x8086, 0x325b),
                     registers={0x94: die << 6})
    machine.card("0000:a7:03.0", "0000:a8:00.0", node=1)
    part = 1 if model == 0xad else 2
    assert places(machine).get("0000:a7:03.0") == (pmu and (f"uncore_iio_{pmu}", 1, 1 << part))
    assert len(machine.plan("pcie")) == 3 * 2 * 4, "every stack is counted, mapped or not"


def test_ice_lake_d_is_mapped_by_each_stacks_register(scratch):
    machine = Machine(scratch, model=0x6c, sockets=1)
    machine.pmu("uncore_iio_5", LATER_IIO)
    machine.function("pci0000:14/0000:14:00.0", 0x088000, (0x8086, 0x09a2), registers={0x3f4: 0x10})
    machine.card("0000:14:04.0", "0000:15:00.0")
    assert places(machine) == {"0000:14:04.0": ("uncore_iio_5", 0, 0b100)}


@pytest.mark.parametrize("model, formats, reason", [
    (0x55, SKYLAKE_IIO | {"event": "config:0-3"}, "does not fit"),
    (0x55, BASIC, "cannot set 'fc_mask' of uncore_iio_0"),
    (0x55, None, "is its module intel_uncore loaded"),
    (0xee, LATER_IIO, "knows none for this CPU (family 0x6, model 0xee)")])
def test_nothing_is_guessed(scratch, model, formats, reason):
    machine = Machine(scratch, model=model)
    if formats:
        machine.pmu("uncore_iio_0", formats)
    assert reason in run(BUILD / "tests/tools/uncore_plan", scratch, "pcie", status=1).stderr
