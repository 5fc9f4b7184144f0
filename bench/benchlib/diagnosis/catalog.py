"""The list of scenarios, and their recording."""

import contextlib
import dataclasses
import importlib
import pkgutil
import shutil
from pathlib import Path
from typing import Callable, Sequence
from unittest import SkipTest

from harness import SlowDisk, need_tool
from harness.slowdisk import Speed, can_serve

from . import scenarios
from .stage import RemoteStage, Stage
from .truth import Run, Truth

Play = Callable[[Stage], None]
RemotePlay = Callable[[RemoteStage], None]
# Sets a stage from the arguments of BareStage, and plays on it.
Performance = Callable[[bool, Path, Path, contextlib.ExitStack], Run]


@dataclasses.dataclass(frozen=True)
class Scenario:
    name: str
    group: str  # its module
    perform: Performance
    needs: Sequence[str]
    healthy: bool

    def record(self, folder: Path, shared: Path) -> Truth:
        """Replaces the folder's two results and their truth. Raises SkipTest if it cannot run."""
        need_tool(*self.needs)
        if not can_serve():
            raise SkipTest("needs /dev/fuse and a build with libfuse3-dev")
        (folder / "truth.json").unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        bad = None if self.healthy else self._run(False, folder / "bad", shared)
        truth = Truth(self.name, self.group, self._run(True, folder / "good", shared), bad)
        truth.store(folder)
        return truth

    def _run(self, good: bool, result: Path, shared: Path) -> Run:
        shutil.rmtree(result, ignore_errors=True)
        with contextlib.ExitStack() as cleanup:
            run = self.perform(good, result, shared, cleanup)
        return run


_scenarios: dict[str, Scenario] = {}


def _add(play: Play | RemotePlay, perform: Performance, needs: Sequence[str],
         healthy: bool) -> None:
    name, group = play.__name__.replace("_", "-"), play.__module__.rpartition(".")[2]
    assert name not in _scenarios, f"two scenarios are called {name}"
    _scenarios[name] = Scenario(name, group, perform, needs, healthy)


def scenario(speed: Speed, *needs: str, fs: str = "ext4", mkfs_options: tuple[str, ...] = (),
             healthy: bool = False) -> Callable[[Play], Play]:
    """Adds a function to the list. `needs` are its programs. A healthy one runs only as a twin."""
    def add(play: Play) -> Play:
        def perform(good: bool, result: Path, shared: Path, cleanup: contextlib.ExitStack) -> Run:
            disk = cleanup.enter_context(SlowDisk(fs, mkfs_options=mkfs_options))
            disk.tune(read_ahead_kb=128)
            # The loop driver serves nothing else during a flush, which suits only a serial disk.
            if not speed.flush_ms:
                disk.tune(write_cache="write through")
            stage = Stage(disk, speed, good, result, shared, cleanup)
            play(stage)
            return stage.truth

        _add(play, perform, [f"mkfs.{fs}", *needs], healthy)
        return play

    return add


def remote_scenario(*needs: str, healthy: bool = False) -> Callable[[RemotePlay], RemotePlay]:
    """The same for one on a FUSE mount."""
    def add(play: RemotePlay) -> RemotePlay:
        def perform(good: bool, result: Path, shared: Path, cleanup: contextlib.ExitStack) -> Run:
            stage = RemoteStage(good, result, shared, cleanup)
            play(stage)
            return stage.truth

        _add(play, perform, needs, healthy)
        return play

    return add


def all_scenarios() -> dict[str, Scenario]:
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"{scenarios.__name__}.{module.name}")
    return _scenarios
