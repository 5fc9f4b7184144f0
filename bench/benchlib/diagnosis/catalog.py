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
from .stage import Stage
from .truth import Run, Truth

Play = Callable[[Stage], None]


@dataclasses.dataclass(frozen=True)
class Scenario:
    name: str
    group: str  # its module
    play: Play
    speed: Speed
    needs: Sequence[str]
    fs: str
    mkfs_options: tuple[str, ...]
    healthy: bool

    def record(self, folder: Path, shared: Path) -> Truth:
        """Replaces the folder's two results and their truth. Raises SkipTest if it cannot run."""
        need_tool(f"mkfs.{self.fs}", *self.needs)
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
            disk = cleanup.enter_context(SlowDisk(self.fs, mkfs_options=self.mkfs_options))
            disk.tune(read_ahead_kb=128)
            # The loop driver serves nothing else during a flush, which suits only a serial disk.
            if not self.speed.flush_ms:
                disk.tune(write_cache="write through")
            stage = Stage(disk, self.speed, good, result, shared, cleanup)
            self.play(stage)
        return stage.truth


_scenarios: dict[str, Scenario] = {}


def scenario(speed: Speed, *needs: str, fs: str = "ext4", mkfs_options: tuple[str, ...] = (),
             healthy: bool = False) -> Callable[[Play], Play]:
    """Adds a function to the list. `needs` are its programs. A healthy one runs only as a twin."""
    def add(play: Play) -> Play:
        name, group = play.__name__.replace("_", "-"), play.__module__.rpartition(".")[2]
        assert name not in _scenarios, f"two scenarios are called {name}"
        _scenarios[name] = Scenario(name, group, play, speed, needs, fs, mkfs_options, healthy)
        return play

    return add


def all_scenarios() -> dict[str, Scenario]:
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"{scenarios.__name__}.{module.name}")
    return _scenarios
