"""python_lines.py LIBRARY: holds platio's decoder of line tables against this Python's own.

It tries every instruction of some standard modules, and prints how many there were.
"""

import argparse
import ctypes
import difflib
import inspect
import sys
import tarfile
from typing import Any


class Lines(ctypes.Structure):
    _fields_ = [("at", ctypes.c_void_p), ("end", ctypes.c_void_p), ("bad", ctypes.c_uint64),
                ("is_whole", ctypes.c_bool), ("first_line", ctypes.c_int32)]


ours = ctypes.CDLL(sys.argv[1]).python_lines__find
theirs = ctypes.pythonapi.PyCode_Addr2Line


def check(code: Any) -> int:
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    start = ctypes.cast(table, ctypes.c_void_p).value or 0
    lines = Lines(start, start + len(table), False, True, code.co_firstlineno)
    offsets = range(-2, len(code.co_code), 2)
    for offset in offsets:
        line = max(theirs(ctypes.py_object(code), offset), 0)
        assert ours(ctypes.byref(lines), sys.version_info.minor, offset) == line, (code, offset)
    return len(offsets) + sum(check(each) for each in code.co_consts if inspect.iscode(each))


FAR_APART = "while x:\n" + "\n" * 5000 + "    x = [" + "x + 1, " * 400 + "\n" * 300 + "x]\n"
print(sum(check(compile(source, "text", "exec"))
          for source in [FAR_APART, *map(inspect.getsource, (argparse, difflib, tarfile))]))
