"""What a scenario works with: storage, programs, one recording, and the truth that it plants."""

import contextlib
import re
import struct
import time
from pathlib import Path
from typing import Iterator, Sequence

from collecting import await_recording
from harness import Collection, Platio, Process, SlowDisk, compile_workload, line_of
from harness.mirror import Mirror
from harness.slowdisk import Speed

from .truth import Cause, Run

# Slower than today's devices, so that little data and CPU time make long waits.
SERIAL = Speed(channels=1, request_ms=2, mb_per_s=40, flush_ms=2)
PARALLEL = Speed(channels=8, request_ms=1, mb_per_s=25)

# A job script: some other work, and then the program.
TIMED = """
    echo begins; start=${EPOCHREALTIME/[.,]}
    sleep $0; "$@" || exit
    echo "elapsed $((${EPOCHREALTIME/[.,]} - start))e-6"
"""


def timed(*command: object, after_s: float = 1) -> list[object]:
    """Makes any program print what Stage.launch() looks for."""
    return ["bash", "-c", TIMED, after_s, *command]


def lines(source: str, *markers: str) -> list[str]:
    """The lines of a file in tests/workloads that hold these markers."""
    return [f"{source}:{line_of(source, marker)}" for marker in markers]


class BareStage:
    """A scenario runs once with `good` set, as its twin, and once without, on new storage.

    `storage` is where that is mounted. `shared` is a folder that outlasts the run.
    """

    analysis = "disk-io"
    storage: Path

    def __init__(self, good: bool, result: Path, shared: Path, cleanup: contextlib.ExitStack):
        self.good = good
        self.shared, self.cleanup = shared, cleanup
        self.variant = "good" if good else "bad"
        self.truth = Run()
        self.output = ""  # of the launched program
        self._result = result

    def plant(self, rules: str, processes: str, files: Sequence[str] = (),
              lines: Sequence[str] = (), pid: int | None = None, slight: bool = False) -> Cause:
        """Declares a cause, the costliest first; the twin has none.

        Spaces part rules, or processes, that are equally right. Files are patterns in `storage`.
        """
        cause = Cause(rules.split(), processes.split(),
                      [str(self.storage / name) for name in files], list(lines), pid, slight=slight)
        if not self.good:
            self.truth.causes.append(cause)
        return cause

    def build(self, source: str, *flags: str) -> Path:
        built = list(self.shared.glob(f"*/{Path(source).stem}"))
        return built[0] if built else compile_workload(self.shared, source, *flags)

    def spawn(self, *command: object) -> Process:
        return self.cleanup.enter_context(Process(*command))

    def printed(self, word: str) -> float:
        """The number that the launched program printed after this word."""
        found = re.search(rf"^{word} (\S+)$", self.output, re.M)
        assert found, f"no {word!r} in {self.output!r}"
        return float(found[1])

    def _options(self) -> list[object]:
        return ["--device", self.storage, "--no-summary"]

    def _slowed(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def launched(self, *command: object) -> Iterator[None]:
        """Records a program that prints "elapsed SECONDS". The body runs after its "begins"."""
        with self._slowed(), self._collection("--", *command) as collection:
            collection.wait_for_output("begins\n")
            yield
            self._note_output(collection)

    def launch(self, *command: object) -> None:
        """Records a program that prints "elapsed SECONDS"."""
        with self._slowed(), self._collection("--", *command) as collection:
            self._note_output(collection)

    def launch_ranks(self, launcher: Sequence[object], *command: object) -> None:
        """Likewise, with platio between a launcher and each rank."""
        with self._slowed(), Process(*launcher, Platio.path, "collect", self.analysis, "-r",
                                     self._result, *self._options(), "--", *command) as job:
            self._note_output(job)

    @contextlib.contextmanager
    def attached(self, pid: int) -> Iterator[None]:
        """Records a running process and its descendants while the body runs."""
        with self._slowed(), self._collection("-p", pid) as collection:
            await_recording(Platio(self.shared, self.cleanup), collection)
            yield
            collection.interrupt()

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """The body is the work whose time the twin saves."""
        start = time.monotonic()
        yield
        self.truth.elapsed_s = time.monotonic() - start

    @contextlib.contextmanager
    def incident(self, cause: Cause) -> Iterator[None]:
        """The body is the incident, from its start to its end."""
        start_ns = time.monotonic_ns()
        yield
        self.time_incident(cause, start_ns, time.monotonic_ns())

    def time_incident(self, cause: Cause, start_ns: int, end_ns: int) -> None:
        # A segment's header has the monotonic clock's reading at the result's time 0.
        with open(min(self._result.glob("*.plt")), "rb") as segment:
            zero_ns, = struct.unpack("<16xq", segment.read(24))
        cause.from_ns, cause.to_ns = start_ns - zero_ns, end_ns - zero_ns

    def _collection(self, *arguments: object) -> Collection:
        return Collection(self._result, self.analysis, *self._options(), *arguments)

    def _note_output(self, process: Process) -> None:
        self.output = process.wait().stdout
        self.truth.elapsed_s = self.printed("elapsed")


class Stage(BareStage):
    """On a disk, which costs nothing until the recording begins."""

    def __init__(self, disk: SlowDisk, speed: Speed, good: bool, result: Path, shared: Path,
                 cleanup: contextlib.ExitStack):
        super().__init__(good, result, shared, cleanup)
        self.disk, self.speed, self.storage = disk, speed, disk.mount

    def _options(self) -> list[object]:
        return ["--device", self.disk.name, "--no-summary"]

    @contextlib.contextmanager
    def _slowed(self) -> Iterator[None]:
        self.disk.set_speed(self.speed)
        try:
            yield
        finally:
            self.disk.set_speed(None)


class RemoteStage(BareStage):
    """On a FUSE mount, which the scenario makes."""

    def mount(self, *features: str, latency_ms: float = 1) -> Mirror:
        mirror = self.cleanup.enter_context(Mirror(f"latency={latency_ms * 1000:.0f}", *features))
        self.storage = mirror.mount
        return mirror
