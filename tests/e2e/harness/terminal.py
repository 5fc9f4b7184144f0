"""A real terminal for full-screen programs, on a private tmux server."""

import os
import re
import shlex
import signal
import tempfile
from pathlib import Path
from typing import Callable, Self

from .processes import Process, run, wait_until


class Terminal:
    """Runs a command. Its screen and its exit status stay readable after it ends.

    tmux drops what it has not read by then, so a command must outlive the output that is checked.
    """

    def __init__(self, *command: object, columns: int = 120, rows: int = 40,
                 cwd: Path | None = None, env: dict[str, str] | None = None):
        self._directory = tempfile.TemporaryDirectory(prefix="platio-")
        socket, config = (Path(self._directory.name, name) for name in ("socket", "config"))
        config.write_text("set -g status off\nset -g remain-on-exit on\nset -s escape-time 0\n"
                          "set -gq remain-on-exit-format ''\n")
        self._tmux = ("tmux", "-u", "-S", socket, "-f", config)
        self._server = Process(*self._tmux, "-D", env={"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"})
        try:
            wait_until(lambda: run(*self._tmux, "-N", "start-server", status=None).returncode == 0,
                       "tmux")
            words = ["env", *(f"{name}={value}" for name, value in (env or {}).items()), *command]
            self.pid = int(self.tmux("new-session", "-dP", "-F", "#{pane_pid}", "-x", columns,
                                     "-y", rows, "-c", cwd or self._directory.name,
                                     "exec " + shlex.join(map(str, words))))
        except BaseException:
            self._stop_server()
            raise

    def tmux(self, *arguments: object) -> str:
        return run(*self._tmux, *arguments).stdout

    def screen(self, colors: bool = False) -> str:
        return self.tmux("capture-pane", "-pe" if colors else "-p")

    def press(self, *keys: str) -> None:
        """Keys by tmux's names: "q", "Enter", "Down", "PageDown", "Escape", "C-c"."""
        self.tmux("send-keys", *keys)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, wanted: str | re.Pattern[str] | Callable[[str], object],
                 timeout: float = 30) -> str:
        """Returns the screen once it holds the text, matches the pattern or passes the test."""
        def test(screen: str) -> object:
            if isinstance(wanted, str):
                return wanted in screen
            return wanted.search(screen) if isinstance(wanted, re.Pattern) else wanted(screen)

        try:
            return wait_until(lambda: screen if test(screen := self.screen()) else "", "", timeout)
        except TimeoutError:
            raise AssertionError(f"no {wanted!r} on this screen:\n{self.screen()}") from None

    def _exit_status(self) -> str:
        """Empty while the command runs; negative for a signal."""
        # tmux can miss the SIGCHLD of a command that ends as its terminal closes.
        self._server.signal(signal.SIGCHLD)
        return self.tmux("display", "-p",
                         "#{?pane_dead_signal,-#{pane_dead_signal},#{pane_dead_status}}").strip()

    def wait(self, timeout: float = 30) -> int:
        return int(wait_until(self._exit_status, "the command to end", timeout))

    def _stop_server(self) -> None:
        self._server.close()
        self._directory.cleanup()

    def close(self) -> None:
        try:
            if self._server.running() and not self._exit_status():
                os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        finally:
            self._stop_server()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
