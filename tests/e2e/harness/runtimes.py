"""Other versions of Python and Java than Debian's, from conda-forge. See docs/testing.md."""

import fcntl
import os
import shutil
from pathlib import Path
from unittest import SkipTest

from .debian import CACHE, DOWNLOAD_TIMEOUT
from .needs import need_tool
from .processes import run


def all_runtimes() -> bool:
    """Whether to try every version, and not only Debian's and the newest."""
    choice = os.environ.get("PLATIO_RUNTIMES", "")
    if choice not in ("", "all"):
        raise ValueError(f"PLATIO_RUNTIMES can only be all, not {choice}")
    return choice == "all"


def conda_environment(name: str, *packages: str) -> Path:
    """A folder of the cache, filled on first use. It holds its own path, so it is made in place."""
    folder = CACHE / "runtimes" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            need_tool("micromamba")
            shutil.rmtree(folder, ignore_errors=True)
            made = run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c",
                       "conda-forge", *packages, status=None, timeout=DOWNLOAD_TIMEOUT)
            if made.returncode:
                raise SkipTest(f"needs {' '.join(packages)} from conda-forge: {made.stderr[-300:]}")
            (folder / "complete").touch()
    return folder
