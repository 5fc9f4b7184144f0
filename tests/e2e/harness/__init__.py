"""What end-to-end tests and benchmarks share. conftest.py turns it into fixtures."""

from .disks import FILE_SYSTEMS, Disk, Stat, cached, evict
from .needs import need_root, need_tool, shared_file
from .paths import BUILD, ROOT, WORKLOADS
from .platio import Collection, Platio, Result, Row, functions, total
from .processes import Process, run, wait_until
from .slowdisk import SlowDisk
from .terminal import Terminal
from .workloads import compile_workload, line_of

__all__ = [
    "BUILD", "Collection", "Disk", "FILE_SYSTEMS", "Platio", "Process", "ROOT", "Result", "Row",
    "SlowDisk", "Stat", "Terminal", "WORKLOADS", "cached", "compile_workload", "evict",
    "functions", "line_of", "need_root", "need_tool", "run", "shared_file", "total", "wait_until",
]
