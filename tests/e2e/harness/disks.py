"""Scratch block devices that cannot outlive the process that made them."""

import contextlib
import ctypes
import dataclasses
import errno
import fcntl
import mmap
import os
import random
import shutil
import stat
import struct
import tempfile
from pathlib import Path
from typing import Iterator, Self

from .needs import kernel_is_at_least
from .processes import run, wait_until

MIB = 1 << 20
MKFS = {
    # Lazy initialisation would write in the background, during the measurement.
    "ext4": ["-F", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0"],
    "xfs": ["-f"],
    "btrfs": ["-f"],
}
FILE_SYSTEMS = tuple(MKFS)

# From linux/loop.h, linux/sched.h, linux/mount.h and linux/mman.h.
LOOP_CONFIGURE, LOOP_CTL_ADD, LOOP_CTL_REMOVE = 0x4C0A, 0x4C80, 0x4C81
LO_FLAGS_AUTOCLEAR, LO_FLAGS_PARTSCAN, LO_FLAGS_DIRECT_IO = 4, 8, 16
LOOP_CONFIG = struct.Struct("=II52xI240x")  # descriptor, block size, flags
CLONE_NEWNS, MS_REC, MS_SLAVE = 0x20000, 0x4000, 0x80000
MAP_LOCKED = 0x2000


def keep_mounts_private() -> None:
    """Enters a new mount namespace where allowed, so that mounts vanish even after a kill -9."""
    libc = ctypes.CDLL(None)
    if libc.unshare(CLONE_NEWNS) == 0:
        libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None)


def kernel_mounts(fs: str) -> bool:
    """Whether the file system is built in, or is a module that mount would load."""
    if fs in Path("/proc/filesystems").read_text().split():
        return True
    return bool(shutil.which("modinfo")) and run("modinfo", fs, status=None).returncode == 0


def evict(*paths: Path) -> None:
    """Writes these files out and drops their pages, leaving the rest of the page cache alone."""
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def cached(*paths: Path) -> Iterator[None]:
    """Holds these files in the page cache, from which DAMON may take even a page just read."""
    with contextlib.ExitStack() as mappings:
        for path in paths:
            with open(path, "rb") as file:
                mappings.enter_context(
                    mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | MAP_LOCKED, mmap.PROT_READ))
        yield


def _quiet_options(fs: str) -> list[str]:
    """Mount options against I/O on a timer: commits, and ext4's reads of its bitmaps."""
    options = ["commit=300"] if fs in ("ext4", "btrfs") else []
    if fs == "ext4" and kernel_is_at_least(5, 13):
        options.append("no_prefetch_block_bitmaps")
    return options


def unmount(path: Path) -> None:
    if run("umount", path, status=None).returncode != 0:
        run("umount", "--lazy", path, status=None)


@dataclasses.dataclass(frozen=True)
class Stat:
    """The kernel's counters in /sys/class/block/NAME/stat. Subtract two for a delta."""

    reads: int
    read_merges: int
    read_bytes: int
    writes: int
    write_merges: int
    write_bytes: int
    in_flight: int
    discards: int
    discard_bytes: int
    flushes: int

    @classmethod
    def parse(cls, text: str) -> "Stat":
        n = [int(word) for word in text.split()]
        return cls(n[0], n[1], n[2] * 512, n[4], n[5], n[6] * 512, n[8], n[11], n[13] * 512, n[15])

    @classmethod
    def of(cls, name: str) -> "Stat":
        return cls.parse(Path("/sys/class/block", name, "stat").read_text())

    def __sub__(self, other: "Stat") -> "Stat":
        return Stat(*(a - b for a, b in zip(dataclasses.astuple(self), dataclasses.astuple(other))))


def device_node(name: str) -> Path:
    """/dev/NAME, which is made here if /dev is not a devtmpfs."""
    path = Path("/dev", name)
    if not path.exists():
        major, minor = Path("/sys/class/block", name, "dev").read_text().split(":")
        os.mknod(path, stat.S_IFBLK | 0o600, os.makedev(int(major), int(minor)))
    return path


def _loop_control(request: int, number: int) -> bool:
    with open("/dev/loop-control", "rb") as control:
        try:
            fcntl.ioctl(control, request, number)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.EBUSY):
                return False
            raise
    return True


def _remove_loop(number: int) -> None:
    # If it is still in use, the kernel detaches it at the last close and only its name stays.
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: _loop_control(LOOP_CTL_REMOVE, number), "the loop device", timeout=2)


class Disk:
    """A new loop device over a sparse tmpfs file, with a mounted file system unless `fs` is None.

    name: "loop123"; path: its node; mount: the mount point; backing: the file beneath.
    `disk / "data"` is a path in the file system. A `quiet` one does no I/O on its own timers.
    """

    _loop_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_PARTSCAN

    def __init__(self, fs: str | None = "ext4", size: int = 512 * MIB, *,
                 mount_options: str = "noatime", mkfs_options: tuple[str, ...] = (),
                 block_size: int = 512, quiet: bool = False):
        self.fs, self.size = fs, size
        self._undo = contextlib.ExitStack()
        with self._undo:
            self.mount = self._new_directory()
            # mkfs.btrfs takes loop devices whose files have one name for the same device.
            memory = os.memfd_create(self.mount.name)
            self._undo.callback(os.close, memory)
            os.ftruncate(memory, size)
            self.backing = Path(f"/proc/{os.getpid()}/fd/{memory}")
            self._attach(self._file_to_attach(), block_size)
            if fs:
                run(f"mkfs.{fs}", "-q", *MKFS.get(fs, []), *mkfs_options, self.path)
                options = [*(_quiet_options(fs) if quiet else []), mount_options]
                run("mount", "-t", fs, "-o", ",".join(options), self.path, self.mount)
                self._undo.callback(unmount, self.mount)
                self.mount.chmod(0o1777)
            self.settle()
            self._undo = self._undo.pop_all()

    def _new_directory(self) -> Path:
        path = Path(tempfile.mkdtemp(prefix="platio-"))
        self._undo.callback(path.rmdir)
        return path

    def _file_to_attach(self) -> Path:
        return self.backing

    def _attach(self, file: Path, block_size: int) -> None:
        # A new device, since a reused one keeps the queue settings of its last user.
        while not _loop_control(LOOP_CTL_ADD, number := random.SystemRandom().randrange(100, 1000)):
            pass
        self.name = f"loop{number}"
        self.path = device_node(self.name)
        self._undo.callback(_remove_loop, number)
        device = os.open(self.path, os.O_RDWR)
        self._undo.callback(os.close, device)
        with open(file, "r+b", buffering=0) as source:
            fcntl.ioctl(device, LOOP_CONFIGURE,
                        LOOP_CONFIG.pack(source.fileno(), block_size, self._loop_flags))

    def __truediv__(self, name: str) -> Path:
        assert self.fs, "the disk has no file system"
        return self.mount / name

    def create(self, name: str, size: int) -> Path:
        """A file of random bytes that is on the disk and not in the page cache."""
        with open(self / name, "wb") as file:
            block = os.urandom(min(size, MIB))
            for offset in range(0, size, MIB):
                file.write(block[:size - offset])
        evict(self / name)
        self.settle()
        return self / name

    @contextlib.contextmanager
    def pinned(self) -> Iterator[Path]:
        """A path that can only lead to this file system, for acts on the whole of one.

        Were the mount gone, fsfreeze or fstrim of `mount` would hit the file system around it.
        """
        descriptor = os.open(self.mount, os.O_RDONLY | os.O_DIRECTORY)
        try:
            assert os.fstat(descriptor).st_dev != self.mount.parent.stat().st_dev, "not mounted"
            yield Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        finally:
            os.close(descriptor)

    def stat(self) -> Stat:
        return Stat.of(self.name)

    def settle(self) -> None:
        """Writes out what is dirty here, and waits until the device is idle."""
        if self.fs:
            run("sync", "-f", self.mount)
        if shutil.which("udevadm"):
            run("udevadm", "settle", status=None)
        wait_until(lambda: self.stat().in_flight == 0, f"{self.name} to be idle")

    def tune(self, **settings: object) -> None:
        """Sets files of /sys/block/NAME/queue, as in tune(scheduler="mq-deadline")."""
        for name, value in settings.items():
            Path("/sys/block", self.name, "queue", name).write_text(f"{value}\n")

    def close(self) -> None:
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
