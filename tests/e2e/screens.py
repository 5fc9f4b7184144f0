"""What the tests of `platio view` and `platio top` share."""

import os
import re
import shlex
from pathlib import Path

from harness import Terminal, wait_until

# Retitles the window and turns text red; then C1 CSI, a bidi override and an invalid byte.
HOSTILE = os.fsdecode(b"\x1b]2;pwn\x07\x1b[41m\xc2\x9b\xe2\x80\xae\xff\xc3\xa9")
HOSTILE_PROCESS = "\x1b]2;pwn\x07proc"
RAW_PIECES = (b"\x1b]2;", b"\x1b[41m", b"\xc2\x9b", b"\xe2\x80\xae", b"\xff", b"\x07")
COLOR = re.compile(r"\x1b\[(?:\d+;)*[34][0-8][;m]")


def tap(terminal: Terminal, path: Path) -> None:
    """Copies every byte that the program writes from now on into a file."""
    terminal.tmux("pipe-pane", f"cat >{shlex.quote(str(path))}")
    wait_until(path.exists, "the copy to begin")


def tapped(path: Path, last: bytes) -> bytes:
    """The copy, once it holds `last`."""
    wait_until(lambda: last in path.read_bytes(), f"{last!r} to be written")
    return path.read_bytes()
