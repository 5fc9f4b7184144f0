"""Headless Chromium, through Selenium."""

import contextlib
import importlib
import json
import os
import shutil
import tempfile
from typing import Any, Iterator
from unittest import SkipTest

from browser import Action, Browser
from harness import need_tool

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage"]


class Chromium(Browser):
    def __init__(self, driver: Any):
        self._driver = driver
        self._url = ""
        self.prefer("light")

    def prefer(self, scheme: str) -> None:
        """Sets the system's theme."""
        self._driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def run(self, script: str, *arguments: object) -> Any:
        return self._driver.execute_script(script, *arguments)

    def errors(self) -> list[str]:
        return [entry["message"] for entry in self._driver.get_log("browser")]

    def requests(self) -> list[str]:
        events = (json.loads(entry["message"])["message"]
                  for entry in self._driver.get_log("performance"))
        urls = (event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent")
        return [url for url in urls if url not in (self._url, "data:,")]

    def screenshot(self) -> bytes:
        return bytes(self._driver.get_screenshot_as_png())

    def _load(self, url: str, width: int, height: int) -> None:
        self._driver.get("about:blank")
        self._driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self._driver.get_log("performance")
        self._url = url.partition("#")[0]
        self._driver.get(url)

    def _click(self, element: Any) -> None:
        element.click()

    def _perform(self, sources: list[Action]) -> None:
        self._driver.execute("actions", {"actions": sources})


@contextlib.contextmanager
def start_chromium() -> Iterator[Chromium]:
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
            yield Chromium(driver)
        finally:
            driver.quit()
