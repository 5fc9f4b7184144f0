"""A headless browser, for the tests and the benchmark of `platio html`."""

import abc
from pathlib import Path
from typing import Any

from harness import wait_until

# WebDriver's codes.
KEYS = {"TAB": "\ue004", "ENTER": "\ue007", "SHIFT": "\ue008", "CONTROL": "\ue009",
        "ESCAPE": "\ue00c", "PAGE_DOWN": "\ue00f", "END": "\ue010", "HOME": "\ue011",
        "ARROW_LEFT": "\ue012", "ARROW_UP": "\ue013", "ARROW_RIGHT": "\ue014",
        "ARROW_DOWN": "\ue015"}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"

Action = dict[str, Any]
Element = dict[str, str]


class Browser(abc.ABC):
    """One tab. Elements are named by CSS selectors; keys as in KEYS, or as themselves."""

    @abc.abstractmethod
    def run(self, script: str, *arguments: object) -> Any:
        """The value of a function's body."""

    @abc.abstractmethod
    def errors(self) -> list[str]:
        """What has gone wrong in the page since the last call."""

    @abc.abstractmethod
    def requests(self) -> list[str]:
        """What the page has asked for since the last call, besides itself and its empty icon."""

    @abc.abstractmethod
    def screenshot(self) -> bytes:
        """The window, as a PNG."""

    @abc.abstractmethod
    def _load(self, url: str, width: int, height: int) -> None:
        """Loads it anew, in a viewport of that size."""

    @abc.abstractmethod
    def _click(self, element: Element) -> None:
        """WebDriver's Element Click, which can also choose an option."""

    @abc.abstractmethod
    def _perform(self, sources: list[Action]) -> None:
        """WebDriver's Perform Actions."""

    def open(self, page: Path, width: int = 1400, height: int = 1000, fragment: str = "") -> float:
        """Returns the seconds from the start of loading until the whole page was drawn."""
        self._load(page.resolve().as_uri() + fragment, width, height)
        script = "return performance.getEntriesByName('opened')[0]?.startTime"

        def is_open() -> bool:
            assert not (errors := self.errors()), errors
            return bool(self.run(script))

        wait_until(is_open, "the page to open")
        self.settle()
        return float(self.run(script)) / 1000

    def settle(self) -> None:
        """Waits for what the page leaves to its next frames, such as fitting the window."""
        self.run("const marks = document.documentElement.dataset; delete marks.settled;"
                 "const after = (frames) => frames ? requestAnimationFrame(() => after(frames - 1))"
                 ": marks.settled = 1; after(4)")
        wait_until(lambda: bool(self.run("return document.documentElement.dataset.settled")),
                   "the next frames")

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

    def shows(self, selector: str) -> bool:
        return bool(self.run("return document.querySelector(arguments[0]).getClientRects().length",
                             selector))

    def has_in_sight(self, selector: str) -> bool:
        """Whether the first such element can be seen from end to end, with no scrolling."""
        return bool(self.run(
            "const element = document.querySelector(arguments[0]);"
            "const {left, right, top, bottom} = element.getBoundingClientRect();"
            "return [[left + 3, top + 3], [right - 3, bottom - 3]].every(([x, y]) =>"
            "element.contains(document.elementFromPoint(x, y)))", selector))

    def has_focus(self, selector: str) -> bool:
        return bool(self.run("return document.activeElement.matches(arguments[0])", selector))

    def find(self, selector: str, text: str = "") -> Element:
        """The first element whose text begins so, scrolled into view."""
        self.settle()
        element: Element = self.run(
            "const element = [...document.querySelectorAll(arguments[0])]"
            ".find((element) => element.textContent.startsWith(arguments[1]));"
            "element?.scrollIntoView({block: 'nearest'}); return element", selector, text)
        assert element, f"no {selector} with {text!r} among {self.texts(selector)[:20]}"
        return element

    def click(self, selector: str, text: str = "") -> None:
        self._click(self.find(selector, text))

    def _place(self, element: Element, across: float) -> Action:
        width = self.run("return arguments[0].getBoundingClientRect().width", element)
        return {"origin": element, "x": round((across - 0.5) * width), "y": 0}

    def _mouse(self, *actions: Action) -> None:
        self._perform([{"type": "pointer", "id": "mouse", "actions": list(actions)}])

    def _move(self, element: Element, across: float) -> Action:
        return {"type": "pointerMove", "duration": 0, **self._place(element, across)}

    def point(self, element: Element, across: float = 0.5) -> None:
        self._mouse(self._move(element, across))

    def drag(self, element: Element, across: float, to: Element, to_across: float) -> None:
        """In one chain of actions, since the driver forgets a pointer capture between two."""
        self._mouse(self._move(element, across), {"type": "pointerDown", "button": 0},
                    self._move(to, to_across), {"type": "pointerUp", "button": 0})

    def tap(self, element: Element, across: float) -> None:
        self.drag(element, across, element, across)

    def zoom_by_wheel(self, element: Element, across: float) -> None:
        control = {"value": KEYS["CONTROL"]}
        turn = {"type": "scroll", "deltaX": 0, "deltaY": -600, **self._place(element, across)}
        self._perform([
            {"type": "key", "id": "keys", "actions": [
                {"type": "keyDown", **control}, {"type": "pause"}, {"type": "keyUp", **control}]},
            {"type": "wheel", "id": "wheel", "actions": [{"type": "pause"}, turn]}])

    def press(self, *keys: str, shift: bool = False) -> None:
        strokes = [(way, key) for key in "".join(KEYS.get(name, name) for name in keys)
                   for way in ("keyDown", "keyUp")]
        if shift:
            strokes = [("keyDown", KEYS["SHIFT"]), *strokes, ("keyUp", KEYS["SHIFT"])]
        self._perform([{"type": "key", "id": "keys",
                        "actions": [{"type": way, "value": key} for way, key in strokes]}])
