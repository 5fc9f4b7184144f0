"""Each of these skips the calling test, with the reason, when something is absent."""

import os
import re
import shutil
from pathlib import Path
from unittest import SkipTest  # pytest honours it, and benchmarks need not install pytest

from .paths import SHARED


def kernel_is_at_least(*version: int) -> bool:
    return tuple(map(int, re.findall(r"\d+", os.uname().release))) >= version


def need_root() -> None:
    if os.geteuid() != 0:
        raise SkipTest("needs root")


def need_tool(*names: str) -> None:
    for name in names:
        if not shutil.which(name):
            raise SkipTest(f"needs {name}")


def shared_file(name: str) -> Path:
    """A file kept outside the repository, such as "samples/sample.blktrace.0"."""
    if not (SHARED / name).exists():
        raise SkipTest(f"needs {name} in ../shared or $PLATIO_SHARED")
    return SHARED / name
