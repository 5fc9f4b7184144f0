"""Compares platio's Java frames with the stack traces that workloads/java took."""

import collections
import glob
import math
import re
from pathlib import Path
from typing import Callable
from unittest import SkipTest

from harness import WORKLOADS, Result, Row, line_of, run, wait_until
from harness.platio import Collection
from harness.processes import Process
from harness.runtimes import all_runtimes, conda_environment

Frame = tuple[str, str, int | None]
Traces = dict[int, list[Frame]]

SOURCES = WORKLOADS / "java"
READS = SOURCES / "com/example/Reads.java"
MAIN = "com.example.Reads"
VERSIONS = ["11", "17", "21", "25"]
BLOCK = 4096
DATA_BYTES = 64 << 20
# Each method is compiled before it goes on, and early, so that a few hundred calls pass every tier.
QUICK_TIERS = ("-Xbatch", "-XX:CompileThresholdScaling=0.04", "-XX:+UseSerialGC",
               "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*Reads.notInlined",
               "-XX:CompileCommand=exclude,*Reads.note", "-XX:CompileCommand=exclude,*Reads.moved",
               *(f"-XX:CompileCommand=compileonly,{classes}*.*"
                 for classes in ("com/example/", "java/nio/", "sun/nio/", "jdk/internal/misc/",
                                 "jdk/internal/util/Preconditions", "java/util/Objects",
                                 "java/lang/ref/Reference")))


def chosen_jdks() -> list[str]:
    return ["debian", *(VERSIONS if all_runtimes() else VERSIONS[-1:])]


def find_jdk(name: str) -> Path:
    if name != "debian":
        folder = conda_environment(f"openjdk-{name}", "--no-deps", f"openjdk={name}")
        return folder if name == "8" else folder / "lib/jvm"
    for javac in sorted(glob.glob("/usr/lib/jvm/java-*-openjdk-*/bin/javac")):
        return Path(javac).parents[1]
    raise SkipTest("needs default-jdk-headless")


def version_of(jdk: Path) -> int:
    return int(re.findall(r'"(\d+)', run(jdk / "bin/java", "-fullversion").stderr)[0])


def build(project: Path) -> Path:
    """Lays the workload out as Maven does, and returns the folder of its classes and library."""
    jdk, classes = find_jdk("debian"), project / "target/classes"
    package = project / "src/main/java/com/example"
    package.mkdir(parents=True)
    classes.mkdir(parents=True)
    run("cp", *(SOURCES / "com/example").glob("*.java"), package)
    run(jdk / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-encoding", "UTF-8",
        "-source", 11, "-target", 11, "-d", classes, *package.iterdir())
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{jdk}/include",
        f"-I{jdk}/include/linux", SOURCES / "reads.c", "-o", classes / "libreads.so")
    return classes


def command(jdk: Path, classes: Path | str, *flags: str) -> list[object]:
    return [jdk / "bin/java", *flags, "-cp", classes, f"-Djava.library.path={classes}", MAIN]


def last_named(path: Path) -> int:
    rows = Result(path).report("requests", "--op", "read", "--sort=-offset", "--limit", 1)
    return int(rows[0]["offset"]) // BLOCK if rows and rows[0]["stack"] else 0


def keep_pace(program: Process, collection: Collection, until: float = math.inf, answered: int = 0,
              then: Callable[[], object] = lambda: None) -> None:
    """Lets the workload go on from each pause once platio has dealt with all that came before."""
    def pauses() -> list[str]:
        return re.findall(r"paused at (\d+)\.", program.stdout)

    while answered < until:
        wait_until(lambda: len(pauses()) > answered or not program.running(), "a pause")
        if len(pauses()) == answered:
            return
        wait_until(lambda: last_named(collection.path) >= int(pauses()[answered]), "the stacks")
        then()
        program.send()
        answered += 1


def read_truth(path: Path) -> dict[str, Traces]:
    """By case, and then by block: (function, file, line), innermost first."""
    cases: dict[str, Traces] = collections.defaultdict(dict)
    for text in path.read_text().splitlines():
        case, block, *words = text.split()
        cases[case][int(block)] = [(function, file, int(line) if int(line) > 0 else None)
                                   for function, file, line in (word.split(":") for word in words)]
    add_loops(cases.get("loops", {}))
    return cases


def java_frames(row: Row) -> list[Frame]:
    return [(frame["function"], Path(frame["source"] or "null").name, frame["line"])
            for frame in row["stack"] or [] if frame["language"] == "java"]


def traced_frames(row: Row) -> list[Frame]:
    """The trace was taken in the workload's code, so it lacks the JDK's frames above that."""
    frames = java_frames(row)
    while frames and (frames[0][0].startswith(("java.", "sun.", "jdk."))
                      or frames[0][0] == f"{MAIN}.readNatively"):
        frames.pop(0)
    return frames


def add_loops(truth: Traces) -> None:
    """A trace in such a loop would keep its checks in it, so these frames go by the source."""
    def frame(method: str, marker: str) -> Frame:
        return f"{MAIN}.{method}", READS.name, line_of(READS, marker)

    inner = [frame("scan", "// the first loop")], [frame("word", "// the word"),
                                                   frame("scan", "// the second loop")]
    for i, frames in enumerate(truth.values()):
        frames[:0] = inner[i % 2]


def count_matches(truth: Traces, rows: dict[int, Row]) -> int:
    """How many of the reads have their trace. Any other has its start, and admits to being cut."""
    matches = 0
    for block, expected in truth.items():
        frames = traced_frames(rows[block])
        assert frames == expected[:len(frames)], block
        assert frames == expected or not rows[block]["stack_complete"], block
        matches += frames == expected and rows[block]["stack_complete"]
    return matches
