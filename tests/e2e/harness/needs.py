"""Each of these skips the calling test, with the reason, when something is absent."""

import os
import shutil
from pathlib import Path

import pytest

from .paths import SHARED


def need_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_tool(*names: str) -> None:
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"needs {name}")


def shared_file(name: str) -> Path:
    """A file kept outside the repository, such as "samples/sample.blktrace.0"."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name} in ../shared or $PLATIO_SHARED")
    return SHARED / name
