"""What a guest needs to serve files to itself, and the NFS client's own statistics."""

import dataclasses
import re
import zlib
from unittest import SkipTest

from .debian import Archive, cached
from .guest import SCRIPTS, Guest
from .kernels import STABLE
from .needs import need_tool

# Installing these would start services on the host.
PACKAGES = ("nfs-kernel-server", "nfs-common", "rpcbind", "netbase", "libevent-core-2.1-7",
            "libtirpc3", "libtirpc-common", "libwrap0", "libnsl2")


def server_functions(guest: Guest) -> str:
    """Lines that give a step the functions of tests/guest/file_servers.sh."""
    if not guest.native:
        raise SkipTest("needs file servers built for the guest")
    need_tool("ip", "tc")
    root = cached(f"file-servers-{zlib.crc32(' '.join(PACKAGES).encode()):08x}",
                  lambda root: Archive("amd64", *STABLE).unpack(root, *PACKAGES))
    return f"SERVERS={root}\n{(SCRIPTS / 'file_servers.sh').read_text()}\n"


def samba() -> str:
    """A line that lets a step use mount_smb."""
    root = cached("samba", lambda root: Archive("amd64", *STABLE).unpack(
        root, "samba", dependencies=True))
    return f"SAMBA={root}\n"


@dataclasses.dataclass(frozen=True)
class Counts:
    """One command's line in /proc/self/mountstats."""

    requests: int
    transmissions: int
    timeouts: int
    sent_bytes: int
    received_bytes: int
    queue_ms: int
    round_trip_ms: int
    total_ms: int
    errors: int


def _numbers(text: str, point: str) -> dict[str, list[int]]:
    [section] = [part for part in re.split(r"^device ", text, flags=re.M)
                 if f" mounted on {point} with fstype nfs" in part]
    return {name: list(map(int, numbers.split()))
            for name, numbers in re.findall(r"^\s*(\w+):\s+([\d ]+)$", section, re.M)}


def gains(before: str, after: str, point: str) -> dict[str, list[int]]:
    """What each line of numbers gained between two copies of the file."""
    first, last = _numbers(before, point), _numbers(after, point)
    return {name: [b - a for a, b in zip(first[name], last[name])] for name in last}


def command_counts(before: str, after: str, point: str) -> dict[str, Counts]:
    return {name: Counts(*gained) for name, gained in gains(before, after, point).items()
            if name.isupper() and gained[0]}
