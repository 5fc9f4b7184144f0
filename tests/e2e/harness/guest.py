"""Boots a kernel under QEMU's emulation, runs shell steps in it, and brings their files back.

A guest sees its root (the host's, on amd64) read-only and has no network, so it can do what would
be rude on the host: load modules, build RAID sets, take CPUs offline, trace everything.
"""

import dataclasses
import functools
import lzma
import os
import platform
import re
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import Iterable
from unittest import SkipTest

from .console import KERNEL_OPTIONS, SILENCE, GuestFailure, watch
from .kernels import cross_build, cross_flags, fetch_kernel, fetch_tools
from .needs import need_tool
from .paths import BUILD, ROOT
from .platio import PROGRAM
from .processes import Process, run
from .workloads import compile_workload

SCRIPTS = ROOT / "tests" / "guest"
CONSOLES = BUILD / "consoles"
# Under emulation, `rep movsb` (erms) copies one byte at a time, and five-level paging is slower.
MACHINES = {
    "amd64": ("qemu-system-x86_64", "q35", "max,-erms,-la57", "console=ttyS0 tsc=reliable"),
    "arm64": ("qemu-system-aarch64", "virt", "cortex-a57", "console=ttyAMA0"),
}
QUICK_BOOT = "mitigations=off cryptomgr.notests init_on_alloc=0"


@dataclasses.dataclass(frozen=True)
class Step:
    """What a step left: its exit status, its output and its folder."""

    status: int
    output: str
    directory: Path

    def check(self) -> "Step":
        """Fails the test if the step failed; skips it if the step exited with 77."""
        if self.status == 77:
            raise SkipTest(self.output.strip())
        assert self.status == 0, f"{self.directory.name}: status {self.status}\n{self.output}"
        return self

    def text(self, name: str) -> str:
        return (self.check().directory / name).read_text().strip()


class Guest:
    """One of kernels.KERNELS. Its files go into new folders under `directory`."""

    def __init__(self, name: str, directory: Path):
        if platform.machine() != "x86_64":
            raise SkipTest("guests need an x86-64 host")
        self.kernel = fetch_kernel(name)
        self.native = self.kernel.architecture == "amd64"
        need_tool(MACHINES[self.kernel.architecture][0], "cpio")
        self._tools = fetch_tools(self.kernel.architecture)
        self._directory = Path(tempfile.mkdtemp(dir=directory))
        self._platio = PROGRAM if self.native else cross_build()
        self._initramfs = self._make_initramfs()

    def _make_initramfs(self) -> Path:
        """Busybox, init, and the modules that it needs to mount the host's folders, in order."""
        tree = self._directory / "initramfs"
        (tree / "modules").mkdir(parents=True)
        shutil.copy(self._tools / "bin/busybox", tree)
        shutil.copy(SCRIPTS / "init.sh", tree / "init")
        (tree / "init").chmod(0o755)
        plan = run("modprobe", "-d", self.kernel.root, "-S", self.kernel.release, "-C", "/dev/null",
                   "--show-depends", "-a", "virtio_pci", "9pnet_virtio", "9p").stdout
        for number, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
            module = Path(path).read_bytes()
            (tree / "modules" / f"{number:02}.ko").write_bytes(
                lzma.decompress(module) if path.endswith(".xz") else module)
        run("sh", "-c", "find . | cpio -o -H newc -F ../initramfs.cpio", cwd=tree)
        return self._directory / "initramfs.cpio"

    def _workload(self, words: str) -> Path:
        """A workload's name may be followed by flags, as in "origins -luring"."""
        name, *flags = words.split()
        if self.native:
            return compile_workload(self._directory, name, *flags)
        return compile_workload(self._directory, name, *flags, *cross_flags(), compiler="clang")

    def boot(self, steps: dict[str, str], *, workloads: Iterable[str] = (),
             hardware: Iterable[str] = (), timeout: float = 900,
             silence: float = SILENCE) -> dict[str, Step]:
        """Runs each script with `sh -e` in its own folder, in order, whatever became of the last.

        platio and the named workloads are on PATH, and tests/guest/functions.sh is loaded.
        `hardware` is more arguments for QEMU, which runs in a scratch folder. An oops, a warning
        or a stall of the kernel raises GuestFailure. The console stays in CONSOLES.
        """
        share = Path(tempfile.mkdtemp(dir=self._directory))
        (share / "bin").mkdir()
        for program in (self._platio, self._tools / "sbin/mdadm", *map(self._workload, workloads)):
            shutil.copy(program, share / "bin")
        shutil.copy(SCRIPTS / "functions.sh", share)
        for name, script in steps.items():
            (share / "steps" / name).mkdir(parents=True)
            (share / "steps" / name / "script").write_text(f". /run/share/functions.sh\n{script}\n")
        (share / "order").write_text("".join(f"{name}\n" for name in steps))
        # A step that hangs is killed in time for the others to run, and for its output to return.
        (share / "limit").write_text(f"{max(timeout - 300, timeout / 2):.0f}\n")

        CONSOLES.mkdir(exist_ok=True)
        descriptor, path = tempfile.mkstemp(
            ".log", f"{self.kernel.name}-{next(iter(steps))}-", CONSOLES)
        os.fchmod(descriptor, 0o644)
        os.close(descriptor)
        self.console = Path(path)
        with Process("setpriv", "--pdeathsig", "KILL", *self._command(share), *hardware,
                     cwd=share) as qemu:
            watch(qemu, self.console, timeout, silence)
        if not (share / "finished").exists():
            raise GuestFailure("the guest stopped early", self.console)
        return {name: _read_step(share / "steps" / name) for name in steps}

    def _command(self, share: Path) -> list[object]:
        qemu, machine, cpu, options = MACHINES[self.kernel.architecture]
        if self.native:
            # It is the host's counter. On a busy host the guest can misjudge its rate tenfold.
            options += f" tsc_early_khz={_tsc_khz()}"
        # With a thread for each CPU, QEMU may run a stale copy of code that another CPU has just
        # patched, breakpoint and all, and the guest then panics or locks up.
        command: list[object] = [
            qemu, "-accel", "tcg,thread=single", "-nic", "none", "-M", machine, "-cpu", cpu,
            "-smp", 2, "-m", "2G", "-nodefaults", "-display", "none", "-no-reboot",
            "-serial", f"file:{self.console}", "-monitor", "stdio",
            "-kernel", self.kernel.root / "image", "-initrd", self._initramfs,
            "-append", f"{options} {KERNEL_OPTIONS} {QUICK_BOOT}"]
        for tag, path in (("root", "/" if self.native else self._tools),
                          ("kernel", self.kernel.root), ("share", share)):
            command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,"
                        f"multidevs=remap,readonly={'off' if tag == 'share' else 'on'}"]
        return command


@functools.cache
def _tsc_khz() -> int:
    """The median of some tries, as any one may be preempted between its readings."""
    def measure(program: Path) -> int:
        (_, began_ns, _, began, _), (_, ended_ns, _, ended, _) = (
            map(int, line.split()) for line in run(program).stdout.splitlines())
        return (ended - began) * 1_000_000 // (ended_ns - began_ns)

    with tempfile.TemporaryDirectory() as folder:
        program = compile_workload(Path(folder), "clock_stamps")
        return statistics.median_low(measure(program) for _ in range(5))


def _read_step(folder: Path) -> Step:
    return Step(int((folder / "status").read_text()),
                (folder / "output").read_text(errors="replace"), folder)
