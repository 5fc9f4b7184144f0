"""A disk whose delays and errors the test chooses, served by tests/tools/slowdisk."""

import dataclasses
import errno
import fcntl
import os
import re
import struct
from pathlib import Path
from unittest import SkipTest

from .disks import LO_FLAGS_DIRECT_IO, Disk, unmount
from .paths import BUILD
from .processes import Process, wait_until

SERVER = BUILD / "tests" / "tools" / "slowdisk"
FS_IOC_FIEMAP, FIEMAP_FLAG_SYNC, MAX_EXTENTS = 0xC020660B, 1, 512
FIEMAP = struct.Struct("=QQIII4x")  # start, length, flags, extents found, room for extents
EXTENT = struct.Struct("=QQQ32x")  # offset in the file, offset on the disk, length

# A file, a range of the disk's bytes, or None for all of the disk.
Where = Path | range | None


@dataclasses.dataclass(frozen=True)
class Speed:
    """What every request costs. Each channel serves one at a time, at `mb_per_s`."""

    channels: int
    request_ms: float
    mb_per_s: float
    flush_ms: float = 0


def can_serve() -> bool:
    return SERVER.exists() and os.path.exists("/dev/fuse")


def _free_memory() -> int:
    """What can be had without waiting for any write, on the machine and in the tests' cgroups."""
    free = [int(re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024]
    for own in re.findall(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M):
        for group in (Path(own), *Path(own).parents):
            limit = Path(f"/sys/fs/cgroup{group}/memory.max")
            if limit.exists() and limit.read_text().strip() != "max":
                stat = limit.with_name("memory.stat").read_text()
                held = re.findall(r"^(?:anon|shmem|file_dirty) (\d+)", stat, re.M)
                free.append(int(limit.read_text()) - sum(map(int, held)))
    return min(free)


def extents(path: Path, part: range = range(1 << 62)) -> list[range]:
    """The disk's bytes that hold a file, or a part of it. btrfs does not reveal them this way."""
    answer = bytearray(FIEMAP.pack(part.start, len(part), FIEMAP_FLAG_SYNC, 0, MAX_EXTENTS))
    answer += bytes(EXTENT.size * MAX_EXTENTS)
    with open(path, "rb") as file:
        fcntl.ioctl(file, FS_IOC_FIEMAP, answer)
    count = FIEMAP.unpack_from(answer)[3]
    assert 0 < count < MAX_EXTENTS, f"{path} has {count} extents"
    found = list(EXTENT.iter_unpack(answer[FIEMAP.size:]))[:count]
    return [range(on_disk + max(part.start - offset, 0), on_disk + min(part.stop - offset, length))
            for offset, on_disk, length in found]


class SlowDisk(Disk):
    """Starts out healthy. Rules add up and apply at once; a change ends the delays in progress.

    `op` is "read", "write" or both, as "read,write". With a file, `part` narrows a rule to some of
    its bytes. A request that touches a rule's bytes is affected as a whole.
    """

    # Without direct I/O the loop driver serves one request at a time.
    _loop_flags = Disk._loop_flags | LO_FLAGS_DIRECT_IO

    def _file_to_attach(self) -> Path:
        self._rules: list[str] = []
        self._served = self._new_directory()
        server = self._undo.enter_context(Process(SERVER, self.backing, self._served))
        self._undo.callback(unmount, self._served)
        wait_until(lambda: (self._served / "disk").exists() or not server.running(), "slowdisk")
        assert server.running(), str(server)
        # Without that protection, the server is safe only if it never has to reclaim dirty pages.
        if "PR_SET_IO_FLUSHER" in server.stderr and _free_memory() < 3 * self.size:
            raise SkipTest("needs CAP_SYS_RESOURCE, or more free memory, for a slow disk")
        return self._served / "disk"

    def delay(self, where: Where, ms: float, op: str = "read,write",
              part: range | None = None) -> None:
        self._add(where, part, op, ms, 0)

    def fail(self, where: Where, op: str = "read,write", error: int = errno.EIO,
             part: range | None = None) -> None:
        self._add(where, part, op, 0, error)

    def hold(self, where: Where, op: str = "read,write", part: range | None = None) -> None:
        """Keeps requests in flight until heal(), or for two minutes."""
        self._add(where, part, op, 120_000, 0)

    def delay_flush(self, ms: float) -> None:
        self._add(None, None, "flush", ms, 0)

    def set_speed(self, speed: Speed | None) -> None:
        """Applies to later requests, on top of the rules, and outlasts heal(). None is free."""
        speed = speed or Speed(0, 0, 0)
        self._send("speed", f"{speed.channels} {round(speed.request_ms * 1000)} "
                            f"{round(speed.mb_per_s * 1e6)} {round(speed.flush_ms * 1000)}")

    def heal(self) -> None:
        self._rules.clear()
        self._send_rules()

    def _add(self, where: Where, part: range | None, op: str, ms: float, error: int) -> None:
        if isinstance(where, Path):
            assert self.fs != "btrfs", "on btrfs, give a range of the disk instead of a file"
            spans = extents(where, part) if part else extents(where)
        else:
            spans = [range(self.size) if where is None else where]
        self._rules += [f"{name} {span.start} {span.stop} {round(ms * 1000)} {error}"
                        for name in op.split(",") for span in spans]
        self._send_rules()

    def _send_rules(self) -> None:
        self._send("rules", "\n".join(self._rules))

    def _send(self, name: str, text: str) -> None:
        with open(os.open(self._served / name, os.O_WRONLY), "wb", buffering=0) as file:
            file.write(text.encode() + b"\n")

    def close(self) -> None:
        try:
            if (self._served / "rules").exists():
                self.set_speed(None)
                self.heal()
        finally:
            super().close()
