"""call_paths.py FILE COUNT PATHS: direct reads from call paths in turn, each of 30 functions."""

import mmap
import os
import sys
from typing import Any

LEVELS = 29  # with the module, these make 30
# Each bit of the path picks the function of one level.
LEVEL = """
def {name}{level}(path):
    if path < 0:
        raise ValueError("no such path")
    return (left{below} if path & 1 else right{below})(path >> 1)
"""
LAST = """
def left1(path):
    return os.preadv(file, blocks, 0)

right1 = left1
"""

count, paths = map(int, sys.argv[2:])
functions: dict[str, Any] = {"os": os, "file": os.open(sys.argv[1], os.O_RDONLY | os.O_DIRECT),
                             "blocks": [mmap.mmap(-1, 4096)]}
exec(LAST + "".join(LEVEL.format(name=name, level=level, below=level - 1)
                    for level in range(2, LEVELS + 1) for name in ("left", "right")), functions)
for stage in "warm", "ended":
    for number in range(count):
        functions[f"left{LEVELS}"](number % paths)
    print(stage, flush=True)
    sys.stdin.readline()
