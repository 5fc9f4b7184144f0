"""Where the checkout, its build and the outside samples are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PLATIO_BUILD", ROOT / "build")).resolve()
WORKLOADS = ROOT / "tests" / "workloads"


def _main_checkout() -> Path:
    """A linked git work tree uses the samples that lie beside its main checkout."""
    link = ROOT / ".git"
    main, found, _ = (link.read_text() if link.is_file() else "").partition("/.git/worktrees/")
    return ROOT / main.removeprefix("gitdir: ") if found else ROOT


SHARED = Path(os.environ.get("PLATIO_SHARED", _main_checkout().parent / "shared")).resolve()
