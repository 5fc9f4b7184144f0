"""The fixtures of every test folder. Whatever they make is undone when the test ends.

    def test_reads_name_their_line(platio, disk, workload):
        ext4 = disk("ext4")
        data = ext4.create("data", 1 << 20)
        before = ext4.stat()
        result = platio.collect("--device", ext4.name, "--", workload("reads"), data)
        rows = result.report("requests", "--op", "read")
        assert len(rows) == (ext4.stat() - before).reads
        assert rows[0]["stack"][1]["line"] == line_of("reads", "/* the read */")

`disk`, `slow_disk` and `root` skip the test without root. See docs/testing.md.
"""

import contextlib
import functools
import os
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

from .disks import Disk, keep_mounts_private, kernel_mounts
from .needs import need_root, need_tool
from .platio import Platio, Result
from .processes import Process, run
from .slowdisk import SlowDisk, can_serve
from .terminal import Terminal
from .workloads import compile_workload

__all__ = ["cleanup", "disk", "limited", "platio", "pytest_runtest_makereport", "root", "scratch",
           "session_directory", "slow_disk", "spawn", "terminal", "workload"]


def _excuse(item: pytest.Item, failure: "pytest.ExceptionInfo[BaseException]") -> str | None:
    """A crash or a hang of platio or of a guest has none."""
    place = failure.traceback[-1]
    if (failure.errisinstance(AssertionError) and item.get_closest_marker("timing")
            and place.name == item.name.partition("[")[0]):
        return "timing"
    # A time that is null also fails a comparison, by its type.
    if (failure.errisinstance((AssertionError, TypeError, ValueError, IndexError))
            and item.get_closest_marker("durations") and Path(place.path).name != "processes.py"
            and any(Result(path).lacks_completions() for path in list(Result.read))):
        return "completion"
    return None


def pytest_runtest_makereport(item: pytest.Item, call: "pytest.CallInfo[None]") -> None:
    """Tells scripts/tally which failures earn a second try."""
    if call.when == "call" and call.excinfo and (excuse := _excuse(item, call.excinfo)):
        item.user_properties.append(("missed", excuse))
    if call.when == "teardown":
        Result.read.clear()


@contextlib.contextmanager
def _public_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="platio-") as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


@pytest.fixture(scope="session", autouse=True)
def session_directory() -> Iterator[Path]:
    """A folder for the whole run. Also parts the run from the user's mounts and settings."""
    keep_mounts_private()
    with _public_directory() as path, pytest.MonkeyPatch.context() as patch:
        for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS", "COLUMNS", "TMUX"):
            patch.delenv(name, raising=False)
        (path / "cache").mkdir(mode=0o700)
        patch.setenv("XDG_CACHE_HOME", str(path / "cache"))
        patch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
        yield path


@pytest.fixture
def scratch() -> Iterator[Path]:
    """An empty folder that, unlike tmp_path, every user can read."""
    with _public_directory() as path:
        yield path


@pytest.fixture
def cleanup(scratch: Path) -> Iterator[contextlib.ExitStack]:
    """One stack for all that a test makes, so that programs end before their disks go."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def root() -> None:
    need_root()


@pytest.fixture
def platio(scratch: Path, cleanup: contextlib.ExitStack) -> Platio:
    return Platio(scratch, cleanup)


@pytest.fixture(scope="session")
def workload(session_directory: Path) -> Callable[..., Path]:
    """workload("name", *flags, compiler=None) builds tests/workloads/name.c or .cc, once."""
    return functools.cache(functools.partial(compile_workload, session_directory))


def _disk_maker(kind: type[Disk], cleanup: contextlib.ExitStack) -> Callable[..., Disk]:
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("needs loop devices")

    def make(fs: str | None = "ext4", *arguments: Any, **options: Any) -> Disk:
        if fs:
            need_tool(f"mkfs.{fs}")
            if not kernel_mounts(fs):
                pytest.skip(f"needs a kernel with {fs}")
        return cleanup.enter_context(kind(fs, *arguments, quiet=True, **options))

    return make


@pytest.fixture
def disk(root: None, cleanup: contextlib.ExitStack) -> Callable[..., Disk]:
    """disk("xfs") makes a Disk; disk(None) one without a file system."""
    return _disk_maker(Disk, cleanup)


@pytest.fixture
def slow_disk(root: None, cleanup: contextlib.ExitStack) -> Callable[..., Disk]:
    """slow_disk("ext4") makes a SlowDisk."""
    if not can_serve():
        pytest.skip("needs /dev/fuse and a build with libfuse3-dev")
    return _disk_maker(SlowDisk, cleanup)


@pytest.fixture
def spawn(cleanup: contextlib.ExitStack) -> Callable[..., Process]:
    """spawn(program, argument) starts a background Process."""
    return lambda *command, **options: cleanup.enter_context(Process(*command, **options))


@pytest.fixture
def terminal(cleanup: contextlib.ExitStack) -> Callable[..., Terminal]:
    """terminal(platio.path, "view", "-r", result.path, columns=80) opens a Terminal."""
    need_tool("tmux")
    return lambda *command, **options: cleanup.enter_context(Terminal(*command, **options))


@pytest.fixture
def limited(root: None, cleanup: contextlib.ExitStack) -> Callable[..., list[str]]:
    """limited(disk) makes a cgroup that may read 50 times a second, and gives a command prefix.

    With `late`, it is the command that sets the limit.
    """

    def make(disk: Disk, late: bool = False) -> list[str]:
        device = Path("/sys/block", disk.name, "dev").read_text().strip()
        for top, name, rule in [("blkio", "blkio.throttle.read_iops_device", "50"),
                                (".", "io.max", "riops=50")]:
            if Path("/sys/fs/cgroup", top, "cgroup.procs").exists():
                group = Path("/sys/fs/cgroup", top, f"platio-{disk.name}")
                group.mkdir()
                cleanup.callback(group.rmdir)
                if (group / name).exists():
                    limit = f"echo {device} {rule} >{group / name}"
                    enter = f'echo $$ >{group}/cgroup.procs && exec "$@"'
                    if late:
                        return ["sh", "-c", f"{limit} && sleep 1 && {enter}", "sh"]
                    run("sh", "-c", limit)
                    return ["sh", "-c", enter, "sh"]
        pytest.skip("no cgroup hierarchy has the I/O controller")

    return make
