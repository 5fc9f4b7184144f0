"""Running programs so that none outlives its test. Arguments may be paths or numbers."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO, Any, Callable, Self, TypeVar

T = TypeVar("T")
Finished = subprocess.CompletedProcess[str]

# Seconds. Only a hang should reach it, however loaded the machine is.
TIMEOUT = 120.0


def wait_until(condition: Callable[[], T], what: str, timeout: float = TIMEOUT) -> T:
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.01)
    return value


def threads_of(pid: int) -> dict[str, Path]:
    """The folder in /proc of one thread of each name. Threads may come and go meanwhile."""
    threads = {}
    for path in Path(f"/proc/{pid}/task").glob("*/comm"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads[path.read_text().strip()] = path.parent
    return threads


def _text_of(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """A background program in its own process group, which close() kills.

    `stdout` and `stderr` are what it has printed so far. Options go to subprocess.Popen, except
    that `env` adds to the environment.
    """

    def __init__(self, *command: object, env: dict[str, str] | None = None, **options: Any):
        self.command = [str(word) for word in command]
        self._out = tempfile.TemporaryFile("a+b")
        self._err = tempfile.TemporaryFile("a+b")
        options = {"stdin": subprocess.PIPE, "stdout": self._out, "stderr": self._err, **options}
        self.popen = subprocess.Popen(self.command, env=os.environ | (env or {}),
                                      start_new_session=True, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return _text_of(self._out)

    @property
    def stderr(self) -> str:
        return _text_of(self._err)

    def running(self) -> bool:
        return self._status() is None

    def _status(self) -> int | None:
        # The process stays a zombie until close(), so that its group's id cannot be reused.
        if self.popen.returncode is not None:
            return int(self.popen.returncode)
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if end is None:
            return None
        return end.si_status if end.si_code == os.CLD_EXITED else -end.si_status

    def send(self, text: str = "\n") -> None:
        assert self.popen.stdin
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def signal(self, number: int) -> None:
        if self.running():
            os.kill(self.pid, number)

    def wait_for_output(self, text: str, timeout: float = TIMEOUT) -> None:
        """Waits until the text appears on either stream."""
        wait_until(lambda: text in self.stdout + self.stderr or not self.running(),
                   f"{text!r} from {self.command[0]}", timeout)
        assert text in self.stdout + self.stderr, f"ended without {text!r}: {self}"

    def wait(self, status: int | None = 0, timeout: float = TIMEOUT) -> Finished:
        """Closes its input, waits, and checks the exit status unless `status` is None."""
        self._close_input()
        try:
            wait_until(lambda: not self.running(), "the end", timeout)
        except TimeoutError:
            raise TimeoutError(f"still running after {timeout:g} s: {self}") from None
        actual = self._status()
        assert actual is not None
        assert status in (None, actual), f"exit status {actual}, not {status}: {self}"
        return subprocess.CompletedProcess(self.command, actual, self.stdout, self.stderr)

    def _close_input(self) -> None:
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def close(self) -> None:
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait(TIMEOUT)
        self._close_input()

    def __str__(self) -> str:
        return f"{shlex.join(self.command)}\n{self.stdout[-2000:]}{self.stderr[-6000:]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run(*command: object, status: int | None = 0, input: str = "", timeout: float = TIMEOUT,
        **options: Any) -> Finished:
    """Runs a program to its end and checks its exit status, unless `status` is None."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(input.encode())
        stdin.seek(0)
        options.setdefault("stdin", stdin)
        with Process(*command, **options) as process:
            return process.wait(status, timeout)
