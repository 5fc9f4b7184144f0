"""Synthetic sysfs trees of servers. No public capture has uncore PMUs, so these are laid out as
the kernel's drivers define them. Socket N has CPU N and is node N."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, run

INTEL, AMD = 0, 2
BASIC = {"event": "config:0-7", "umask": "config:8-15"}
SKYLAKE_IIO = BASIC | {"ch_mask": "config:36-43", "fc_mask": "config:44-46"}
LATER_IIO = BASIC | {"ch_mask": "config:36-47", "fc_mask": "config:48-50"}
NVME, ETHERNET, BRIDGE = 0x010802, 0x020000, 0x060400
Link = tuple[float, int]


class Event(NamedTuple):
    """A line of tests/tools/uncore_plan."""

    group: int
    pmu: str
    cpu: int
    metric: str
    config: int
    config1: int
    unit: int
    address: str
    part: int


def write(folder: Path, **files: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (folder / name).write_text(f"{value}\n")
    return folder


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


class Machine:
    def __init__(self, root: Path, vendor: int = INTEL, family: int = 6, model: int = 0x55,
                 sockets: int = 2):
        self.root, self.sockets = root, sockets
        cpus = f"0-{sockets - 1}"
        write(root / "devices/system/cpu", online=cpus, possible=cpus, present=cpus,
              modalias=f"cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{model:04X}:feature:,0000")
        write(root / "devices/system/node", online=cpus, possible=cpus)
        (root / "bus/pci/devices").mkdir(parents=True)
        for cpu in range(sockets):
            write(root / f"devices/system/cpu/cpu{cpu}/topology", physical_package_id=cpu)
            link(root / f"devices/system/cpu/cpu{cpu}/node{cpu}",
                 write(root / f"devices/system/node/node{cpu}", cpulist=cpu))

    def pmu(self, name: str, formats: dict[str, str], events: dict[str, str] | None = None,
            **files: object) -> None:
        files = {"type": 4000, "cpumask": f"0-{self.sockets - 1}"} | files
        folder = write(self.root / "devices" / name, **files)
        write(folder / "format", **formats)
        if events:
            write(folder / "events", **events)
        link(self.root / "bus/event_source/devices" / name, folder)

    def function(self, path: str, kind: int = BRIDGE, ids: tuple[int, int] = (0x8086, 0x2030),
                 node: int = 0, now: Link | None = None, most: Link | None = None,
                 registers: dict[int, int] | None = None) -> Path:
        """`path` lies below devices/, and `registers` are dwords of config space."""
        folder = write(self.root / "devices" / path, vendor=hex(ids[0]), device=hex(ids[1]),
                       numa_node=node, local_cpulist=node, **{"class": hex(kind)})
        for which, rate in ("current", now), ("max", most or now):
            if rate:
                write(folder, **{f"{which}_link_speed": f"{rate[0]:.1f} GT/s PCIe",
                                 f"{which}_link_width": rate[1]})
        config = bytearray(4096)
        for offset, value in ({0: ids[0] | ids[1] << 16} | (registers or {})).items():
            struct.pack_into("<I", config, offset, value)
        (folder / "config").write_bytes(config)
        link(self.root / "bus/pci/devices" / folder.name, folder)
        return folder

    def card(self, port: str, address: str, node: int = 0, kind: int = NVME, now: Link = (8, 4),
             most: Link | None = None, slot: Link = (8, 16)) -> Path:
        """A root port with a Samsung 970 EVO behind it."""
        above = f"pci{port[:-5]}/{port}"
        self.function(above, node=node, now=now, most=slot)
        return self.function(f"{above}/{address}", kind, (0x144d, 0xa808), node, now, most)

    def disk(self, function: Path, name: str) -> Path:
        folder = write(function / "nvme/nvme0" / name, stat="0 0 0 0 0 0 0 0 0 0 0")
        link(self.root / "class/block" / name, folder)
        return folder

    def plan(self, resource: str) -> list[Event]:
        lines = run(BUILD / "tests/tools/uncore_plan", self.root, resource).stdout.splitlines()
        return [Event(int(w[0]), w[1], int(w[2]), w[3], int(w[4]), int(w[5]), int(w[6]), w[7],
                      int(w[8])) for w in map(str.split, lines)]
