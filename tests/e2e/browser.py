"""Headless Chromium, for the tests and the benchmark of `platio html`."""

import contextlib
import importlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator
from unittest import SkipTest

from harness import need_tool, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]


class Browser:
    """One tab. Elements are named by CSS selectors; keys by Selenium's names, or as themselves."""

    def __init__(self, webdriver: Any, driver: Any):
        self._webdriver = webdriver
        self.driver = driver
        self._url = ""

    def open(self, page: Path, width: int = 1400, height: int = 1000,
             scheme: str = "light") -> float:
        """Returns the seconds from the start of loading until the whole page was drawn."""
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get_log("performance")
        self._url = page.resolve().as_uri()
        self.driver.get(self._url)
        script = "return performance.getEntriesByName('opened')[0]?.startTime"

        def is_open() -> bool:
            assert not (errors := self.errors()), errors
            return bool(self.run(script))

        wait_until(is_open, "the page to open")
        return float(self.run(script)) / 1000

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def errors(self) -> list[str]:
        """What has reached the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self) -> list[str]:
        """What the page has asked for since the last call, besides itself and its empty icon."""
        events = (json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance"))
        urls = (event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent")
        return [url for url in urls if url not in (self._url, "data:,")]

    def texts(self, selector: str) -> list[str]:
        texts: list[str] = self.run("return [...document.querySelectorAll(arguments[0])]"
                                    ".map((element) => element.textContent)", selector)
        return texts

    def text(self, selector: str) -> str:
        [text] = self.texts(selector)
        return text

    def rows(self, selector: str) -> list[list[str]]:
        """The texts of the children of each element."""
        rows: list[list[str]] = self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.children].map((cell) => cell.textContent))", selector)
        return rows

    def find(self, selector: str, text: str = "") -> Any:
        """The first element whose text begins so, scrolled into view."""
        element = self.run(
            "const element = [...document.querySelectorAll(arguments[0])]"
            ".find((element) => element.textContent.startsWith(arguments[1]));"
            "element?.scrollIntoView({block: 'center'}); return element", selector, text)
        assert element, f"no {selector} with {text!r} among {self.texts(selector)[:20]}"
        return element

    def click(self, selector: str, text: str = "") -> None:
        self.find(selector, text).click()

    def _actions(self) -> Any:
        return self._webdriver.ActionChains(self.driver, duration=0)

    @staticmethod
    def _move(actions: Any, element: Any, across: float) -> Any:
        offset = round((across - 0.5) * element.rect["width"])
        return actions.move_to_element_with_offset(element, offset, 0)

    def point(self, element: Any, across: float = 0.5) -> None:
        self._move(self._actions(), element, across).perform()

    def drag(self, element: Any, across: float, to: Any, to_across: float) -> None:
        """In one chain of actions, since the driver forgets a pointer capture between two."""
        held = self._move(self._actions(), element, across).click_and_hold()
        self._move(held, to, to_across).release().perform()

    def press(self, *keys: str, shift: bool = False) -> None:
        names, actions = self._webdriver.Keys, self._actions()
        if shift:
            actions.key_down(names.SHIFT)
        actions.send_keys(*(getattr(names, key, key) for key in keys))
        if shift:
            actions.key_up(names.SHIFT)
        actions.perform()


@contextlib.contextmanager
def start_browser() -> Iterator[Browser]:
    need_tool("chromium", "chromedriver")
    try:
        webdriver = importlib.import_module("selenium.webdriver")
    except ImportError:
        raise SkipTest("needs python3-selenium") from None
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with tempfile.TemporaryDirectory(prefix="platio-", ignore_cleanup_errors=True) as profile:
        # Chromium does not start as root with its sandbox.
        for flag in [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (not os.geteuid())]:
            options.add_argument(flag)
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
        driver = webdriver.Chrome(service=service, options=options)
        try:
            yield Browser(webdriver, driver)
        finally:
            driver.quit()
