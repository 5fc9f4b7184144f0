"""Watches a guest's console, and ends the guest at the first sign of trouble in its kernel."""

import contextlib
import re
import time
from pathlib import Path

from .processes import Process

# Warnings reach the console, and what the kernel can notice by itself stops it there and then.
KERNEL_OPTIONS = ("loglevel=5 panic=-1 oops=panic panic_on_warn=1 softlockup_panic=1 "
                  "printk.devkmsg=on unknown_nmi_panic sysctl.kernel.hung_task_panic=1 "
                  "sysctl.kernel.panic_on_rcu_stall=1")
# Some of these, such as "BUG: scheduling while atomic", let the kernel run on.
TROUBLE = re.compile(
    r"^.*(BUG:|kernel BUG|Oops|WARNING: (CPU|.* at )|cut here|Kernel panic|Unable to handle kernel|"
    r"general protection fault[,:]|Internal error|UBSAN:|hard LOCKUP|detected (expedited )?stall|"
    r"blocked for more than|Call [Tt]race:).*", re.M)
# Seconds. init writes a line every five of the guest's own.
SILENCE = 150.0
LAST_WORDS = 5.0


class GuestFailure(AssertionError):
    """Says what went wrong, where the whole console is, and what it showed at the time."""

    def __init__(self, what: str, console: Path, more: str = ""):
        text = _read(console)
        trouble = TROUBLE.search(text)
        start = max(trouble.start() - 1500 if trouble else len(text) - 6000, 0)
        super().__init__(f"{what}\nFrom {console}:\n{text[start:start + 12000]}{more}")


def _read(console: Path) -> str:
    return console.read_text(errors="replace")


def _let_finish(qemu: Process) -> None:
    """A report takes a moment to print."""
    with contextlib.suppress(TimeoutError):
        qemu.wait(None, LAST_WORDS)


def _interrogate(qemu: Process) -> str:
    """Where each CPU is. On x86 an NMI also makes the kernel print a stack."""
    with contextlib.suppress(BrokenPipeError):
        qemu.send("info registers -a\nnmi\n")
    _let_finish(qemu)
    return "".join(re.findall(r"^(?:CPU#|RIP=| PC=).*\n", qemu.stdout, re.M))


def watch(qemu: Process, console: Path, timeout: float, silence: float = SILENCE) -> None:
    """Returns when QEMU, whose monitor is on its standard input, has ended without trouble."""
    began = heard = time.monotonic()
    text = ""
    while True:
        running, now = qemu.running(), time.monotonic()
        if console.stat().st_size and (latest := _read(console)) != text:
            text, heard = latest, now
            if TROUBLE.search(text):
                _let_finish(qemu)
                first = next(TROUBLE.finditer(_read(console)))[0]
                raise GuestFailure(f"the guest's kernel reported: {first}", console)
        if not running:
            qemu.wait()
            return
        if now - heard > silence:
            raise GuestFailure(f"the guest was silent for {silence:g} s", console,
                               _interrogate(qemu))
        if now - began > timeout:
            raise GuestFailure(f"the guest still ran after {timeout:g} s", console,
                               _interrogate(qemu))
        time.sleep(0.2)
