"""Running platio and reading its results."""

import contextlib
import itertools
import json
import signal
from pathlib import Path
from typing import Any, Iterable, Iterator

from .paths import BUILD
from .processes import Finished, Process, run

Row = dict[str, Any]
PROGRAM = BUILD / "platio"


def functions(row: Row, column: str = "stack") -> list[str | None]:
    """The function names of a row's stack, innermost first."""
    return [frame["function"] for frame in row[column] or []]


def total(rows: Iterable[Row], column: str = "bytes", **where: object) -> int:
    """total(rows, "bytes", op="read") sums a column over the rows that match."""
    return sum(row[column] or 0 for row in rows
               if all(row[name] == value for name, value in where.items()))


class Result:
    """A result directory and, if it was just collected, what `collect` printed and returned."""

    read: set[Path] = set()  # by the test that is running

    def __init__(self, path: Path, collected: Finished | None = None):
        self.path = path
        self.stdout = collected.stdout if collected else ""
        self.stderr = collected.stderr if collected else ""
        self.returncode = collected.returncode if collected else 0

    def run(self, *arguments: object, **options: Any) -> Finished:
        """Any reading command, such as run("export", "folded", "-o", path)."""
        Result.read.add(self.path)
        return run(PROGRAM, *arguments, "-r", self.path, **options)

    def report(self, view: str, *arguments: object) -> Any:
        """The view's rows, parsed from JSON; for `summary`, a dict of such lists."""
        return json.loads(self.text(view, "--format", "json", *arguments))

    def row(self, view: str, *arguments: object) -> Row:
        """The only row of a view."""
        rows: list[Row] = self.report(view, *arguments)
        assert len(rows) == 1, f"{view} has {len(rows)} rows, not one: {rows[:5]}"
        return rows[0]

    def text(self, view: str = "summary", *arguments: object) -> str:
        return self.run("report", view, *arguments).stdout

    def quality(self) -> Row:
        return {row["name"]: row["value"] for row in self.report("quality")}

    def lacks_completions(self) -> bool:
        """Whether it opens, and says that the kernel did not show the end of some request."""
        shown = self.run("report", "quality", "--format", "json", status=None)
        return shown.returncode == 0 and any(row["name"] == "lost_completions" and row["value"]
                                             for row in json.loads(shown.stdout))


class Collection(Process):
    """A `platio collect` that is still running."""

    def __init__(self, path: Path, analysis: str, *arguments: object, **options: Any):
        super().__init__(PROGRAM, "collect", analysis, "-r", path, *arguments, **options)
        self.path = path

    def finish(self, status: int | None = 0, **options: Any) -> Result:
        return Result(self.path, self.wait(status, **options))

    def interrupt(self, status: int | None = 0) -> Result:
        self.signal(signal.SIGINT)
        return self.finish(status)


class Platio:
    """The platio of the build tree, run in `directory`. `cleanup` ends what is still running."""

    path = PROGRAM

    def __init__(self, directory: Path, cleanup: contextlib.ExitStack):
        self.directory = directory
        self._numbers = itertools.count()
        self._cleanup = cleanup

    def run(self, *arguments: object, **options: Any) -> Finished:
        """Any command line. Takes the options of processes.run, such as status=2."""
        options.setdefault("cwd", self.directory)
        return run(self.path, *arguments, **options)

    def candidates(self, *words: str) -> list[str]:
        """What completion offers for the last word; candidates("") lists the commands."""
        return [line.split("\t")[0] for line in self.run("--complete", *words).stdout.splitlines()]

    def start(self, *arguments: object, analysis: str = "disk-io", **options: Any) -> Collection:
        """Starts a collection into a new result, and returns at once."""
        path = self.directory / f"result{next(self._numbers)}"
        options.setdefault("cwd", self.directory)
        return self._cleanup.enter_context(Collection(path, analysis, *arguments, **options))

    def collect(self, *arguments: object, status: int | None = 0, **options: Any) -> Result:
        """collect("--device", disk.name, "--", program, argument) records to the end."""
        waiting = {"timeout": options.pop("timeout")} if "timeout" in options else {}
        return self.start(*arguments, **options).finish(status, **waiting)

    @contextlib.contextmanager
    def recording(self, *arguments: object, **options: Any) -> Iterator[Result]:
        """Records while the body runs; the result is whole afterwards.

        The target is an idle shell, so pass "-a" and "--device" for stacks of the body's I/O.
        """
        collection = self.start(*arguments, "--", "sh", "-c", "echo target-runs; read _; true",
                                **options)
        collection.wait_for_output("target-runs\n")
        result = Result(collection.path)
        yield result
        result.stderr = collection.finish().stderr
