"""Headless Firefox, through its own Marionette protocol: Debian 12 has no geckodriver."""

import base64
import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

from browser import ELEMENT, Action, Browser, Element
from harness import need_tool, wait_until

PATIENCE_S = 180
PREFERENCES = {
    "marionette.port": 0,  # any free one, on loopback
    "ui.systemUsesDarkTheme": 0,
    "general.smoothScroll": False,
    "dom.ipc.processPrelaunch.enabled": False,
    # With no names to look up, and no requests of its own, it reaches no network.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}
# An error while the page loads needs no listener: the page then never opens.
KEEP_ERRORS = """addEventListener("error", ({message}) =>
    document.documentElement.dataset.errors = message)"""


class Firefox(Browser):
    def __init__(self, connection: socket.socket):
        self._stream = connection.makefile("rwb")
        self._receive()
        self._send("NewSession")

    def _receive(self) -> Any:
        """A message is its length, a colon, and JSON."""
        length = b""
        while (digit := self._stream.read(1)) != b":":
            assert digit, "Firefox has ended"
            length += digit
        return json.loads(self._stream.read(int(length)))

    def _send(self, command: str, **parameters: object) -> Any:
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, answer = self._receive()
        assert not error, f"{command}: {error['message']}"
        return (answer or {}).get("value")

    def run(self, script: str, *arguments: object) -> Any:
        return self._send("ExecuteScript", script=script, args=arguments)

    def errors(self) -> list[str]:
        error = self.run("const marks = document.documentElement.dataset, error = marks.errors;"
                         "delete marks.errors; return error")
        return [error] if error else []

    def requests(self) -> list[str]:
        return list(self.run("return performance.getEntriesByType('resource')"
                             ".map(({name}) => name)"))

    def screenshot(self) -> bytes:
        return base64.b64decode(self._send("TakeScreenshot", full=False))

    def _load(self, url: str, width: int, height: int) -> None:
        def fits() -> bool:
            inner_width, inner_height, wide, high = self.run(
                "return [innerWidth, innerHeight, outerWidth, outerHeight]")
            if (inner_width, inner_height) == (width, height):
                return True
            self._send("SetWindowRect", width=wide + width - inner_width,
                       height=high + height - inner_height)
            return False

        self._send("Navigate", url="about:blank")
        wait_until(fits, "the window's size")
        self._send("Navigate", url=url)
        self.run(KEEP_ERRORS)

    def _click(self, element: Element) -> None:
        self._send("ElementClick", id=element[ELEMENT])

    def _perform(self, sources: list[Action]) -> None:
        self._send("PerformActions", actions=sources)


@contextlib.contextmanager
def start_firefox() -> Iterator[Firefox]:
    need_tool("firefox-esr")
    with tempfile.TemporaryDirectory(prefix="platio-", ignore_cleanup_errors=True) as home:
        port = Path(home, "MarionetteActivePort")
        Path(home, "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", home],
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home,
                 "MOZ_HEADLESS_WIDTH": "1920", "MOZ_HEADLESS_HEIGHT": "1200",
                 "MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            wait_until(lambda: port.exists() and port.read_text(), "Firefox to listen", PATIENCE_S)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE_S) as link:
                yield Firefox(link)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
