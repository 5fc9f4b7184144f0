"""call_paths.py outer|inner FILE COUNT PATHS: direct reads from call paths of 30 functions.

The loop is around the paths, which it takes in turn; or in the innermost function of just one.
"""

import mmap
import os
import sys
from typing import Any

LEVELS = 29  # with the module, these make 30
# Each bit of the path picks the function of one level. Blank lines give each its own line table.
LEVEL = """
def {name}{level}(path):{blank}
    if path < 0:
        raise ValueError("no such path")
    return (left{below} if path & 1 else right{below})(path >> 1)
"""
LAST = """
def left1(path):
    for _ in inner:
        os.preadv(file, blocks, 0)

right1 = left1
"""

count, paths = map(int, sys.argv[3:])
outer, inner = (count, 1) if sys.argv[1] == "outer" else (1, count)
functions: dict[str, Any] = {"os": os, "file": os.open(sys.argv[2], os.O_RDONLY | os.O_DIRECT),
                             "blocks": [mmap.mmap(-1, 4096)], "inner": range(inner)}
exec(LAST + "".join(LEVEL.format(name=name, level=level, below=level - 1, blank="\n" * level)
                    for level in range(2, LEVELS + 1) for name in ("left", "right")), functions)
for stage in "warm", "ended":
    for number in range(outer):
        functions[f"left{LEVELS}"](number % paths)
    print(stage, flush=True)
    sys.stdin.readline()
