"""A FUSE mount that shows a folder in memory, served by tests/tools/mirrorfs."""

import collections
import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path
from typing import Iterator, Self
from unittest import SkipTest

from .disks import unmount
from .needs import need_root
from .paths import BUILD
from .processes import Process, wait_until

SERVER = BUILD / "tests" / "tools" / "mirrorfs"


def need_fuse() -> None:
    need_root()
    if not SERVER.exists() or not os.path.exists("/dev/fuse"):
        raise SkipTest("needs /dev/fuse and a build with libfuse3-dev")


def kernel_traces_fuse() -> bool:
    return b"btf_trace_fuse_request_send\0" in b"".join(
        path.read_bytes() for name in ("vmlinux", "fuse")
        if (path := Path("/sys/kernel/btf", name)).exists())


def is_mounted(point: Path, pid: int | str = "self") -> bool:
    """Asks the kernel, and not the server."""
    return f" {point} " in Path(f"/proc/{pid}/mountinfo").read_text()


class Mirror:
    """Mirror("writeback", "slow=200") takes the features of mirrorfs.

    Make files in `folder`, and use them through `mount`: `mirror / "name"`.
    """

    def __init__(self, *features: str, within: Path = Path("/dev/shm")):
        need_fuse()
        self._undo = contextlib.ExitStack()
        with self._undo:
            self.folder = Path(self._undo.enter_context(
                tempfile.TemporaryDirectory(prefix="platio-", dir=within)))
            self.mount = Path(tempfile.mkdtemp(prefix="platio-")).resolve()
            self._undo.callback(self.mount.rmdir)
            self.server = self._undo.enter_context(
                Process(SERVER, self.folder, self.mount, *features))
            self._undo.callback(unmount, self.mount)
            wait_until(lambda: is_mounted(self.mount) or not self.server.running(), "mirrorfs")
            assert self.server.running(), str(self.server)
            self.mount.stat()
            self._undo = self._undo.pop_all()

    def __truediv__(self, name: str) -> Path:
        return self.mount / name

    def create(self, name: str, size: int) -> Path:
        (self.folder / name).write_bytes(bytes(size))
        return self / name

    def served(self) -> collections.Counter[str]:
        """With "log": the requests so far, by command. A FORGET is none, as it gets no answer."""
        return collections.Counter(re.findall(r"opcode: (?!\w*FORGET)(\w+)", self.server.stderr))

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """The server answers nothing meanwhile."""
        threads = Path(f"/proc/{self.server.pid}/task")
        self.server.signal(signal.SIGSTOP)
        try:
            wait_until(lambda: all("State:\tT" in path.read_text()
                                   for path in threads.glob("*/status")), "the server to stop")
            yield
        finally:
            self.server.signal(signal.SIGCONT)

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """The server reads look-ups but does not answer, so that no signal frees those who ask."""
        (self.folder / "hold").touch()
        try:
            yield
        finally:
            (self.folder / "hold").unlink()

    def close(self) -> None:
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
