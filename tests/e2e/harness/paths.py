"""Where the checkout, its build and the outside samples are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PLATIO_BUILD", ROOT / "build")).resolve()
SHARED = Path(os.environ.get("PLATIO_SHARED", ROOT.parent / "shared")).resolve()
WORKLOADS = ROOT / "tests" / "workloads"
