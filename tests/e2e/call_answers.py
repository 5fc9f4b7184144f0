"""What the scenarios of tests/workloads/file_calls.c must give, on any kernel."""

import os
from pathlib import Path
from typing import Any, Iterable

from harness import Result, Row, functions

PAGE = 4096
MAPPINGS = 300


def in_folder(result: Result, view: str, folder: Path, *arguments: object) -> list[Row]:
    """The rows about a folder's files, with `file` cut to the name within it."""
    rows = result.report(view, "--file", f"{folder}/*", *arguments)
    return [row | {"file": os.path.relpath(row["file"], folder)} for row in rows]


def pick(rows: Iterable[Row], *columns: str) -> list[tuple[Any, ...]]:
    return [tuple(row[column] for column in columns) for row in rows]


def assert_every_call(result: Result, folder: Path) -> None:
    rows = in_folder(result, "calls", folder)
    assert sorted(pick(rows, "file", "call", "count", "bytes", "errors")) == [
        ("a", "allocate", 1, 0, 0), ("a", "close", 1, 0, 0), ("a", "mmap", 1, 0, 0),
        ("a", "open", 1, 0, 0), ("a", "read", 9, 50 + 4 * 300 + 700 + 800 + 900, 1),
        ("a", "seek", 1, 0, 0), ("a", "stat", 3, 0, 0), ("a", "sync", 2, 0, 0),
        ("a", "truncate", 2, 0, 0), ("a", "write", 14, 10000 + 500 + 3 * 300, 0),
        ("a", "writeback", 1, 0, 0),
        ("b", "close", 1, 0, 0), ("b", "open", 1, 0, 0), ("b", "rename", 1, 0, 0),
        ("b", "write", 2, 1500, 0), ("c", "unlink", 1, 0, 0), ("missing", "open", 1, 0, 1),
    ], rows


def assert_paths(result: Result, folder: Path) -> None:
    rows = in_folder(result, "call-trace", folder)
    writes = {row["bytes"]: row for row in rows if row["call"] == "write"}
    assert {size: row["file"] for size, row in writes.items()} == {
        1: "first", 2: "second", 3: "first", 4: "renamed", 5: "folder/inner", 6: "moved/inner",
        7: "renamed"} | {100 + i: f"brief{i}" for i in range(50)}, writes
    assert writes[3]["pid"] != writes[1]["pid"] == writes[7]["pid"]
    assert [row["file"] for row in rows if row["syscall"] == "unlinkat"][-1] == "second"


def assert_aio(result: Result, folder: Path) -> None:
    rows = result.report("calls", "--file", folder / "data", "--group-by", "syscall")
    assert sorted(pick(rows, "syscall", "count", "bytes")) == [
        ("aio_fsync", 1, 0), ("aio_pread", 5, 5 * PAGE), ("aio_preadv", 1, 2 * PAGE),
        ("aio_pwrite", 2, 2 * PAGE), ("openat", 1, 0)], rows


def assert_uring(result: Result, folder: Path) -> None:
    rows = [row for row in result.report("calls", "--process", "file_calls")
            if "uring" in row["syscall"]]
    data = str(folder / "data")
    assert sorted(pick(rows, "call", "file", "count", "bytes")) == [
        ("allocate", data, 1, 0), ("close", data, 1, 0), ("open", data, 1, 0),
        ("read", data, 6, 7 * PAGE), ("rename", data, 1, 0), ("stat", data, 1, 0),
        ("sync", data, 1, 0), ("unlink", str(folder / "gone"), 1, 0),
        ("write", data, 2, 4 * PAGE)], rows


# The scenarios of tests/workloads/call_variants.c.

def assert_syncs(result: Result, folder: Path) -> None:
    rows = in_folder(result, "call-trace", folder)
    assert [place for place in pick(rows, "syscall", "call", "file", "offset", "size")
            if place[0] in ("sync_file_range", "msync")] == [
        *[("sync_file_range", "writeback", "ranged", i * PAGE, PAGE) for i in range(5)],
        ("sync_file_range", "sync", "ranged", 0, 5 * PAGE),
        ("msync", "writeback", "mapped", 2 * PAGE, PAGE),
        *[("msync", "sync", "mapped", (2 + i) * PAGE, PAGE) for i in range(MAPPINGS)]], rows


def assert_appends(result: Result, folder: Path, printed: str, uring: bool = True) -> None:
    """The program prints each write's size, and the offset where it then found its bytes."""
    rows = [row for row in in_folder(result, "call-trace", folder) if row["call"] == "write"]
    made = {int(size): int(offset) for size, offset, by in map(str.split, printed.splitlines())
            if uring or by != "io_uring"}
    assert len(made) >= 7
    assert {row["bytes"]: row["offset"] for row in rows} == made, rows


def assert_tmpfile(result: Result, folder: Path) -> None:
    rows = in_folder(result, "calls", folder)
    assert sorted(pick([row for row in rows if row["call"] == "write"], "file", "bytes"))[1:] == [
        ("by-descriptor", 1 + 2), ("first-name", 16), ("left-open", 4), ("second-name", 32)], rows
    assert [row["bytes"] for row in rows if "#" in row["file"] and row["bytes"]] == [8], rows


def assert_direct_descriptors(result: Result, folder: Path) -> None:
    rows = [row for row in in_folder(result, "calls", folder, "--group-by", "file,syscall")
            if row["syscall"] == "io_uring_close"]
    assert sorted(pick(rows, "file", "count", "errors")) == [
        ("alone", 1, 0), ("linked0", 1, 0), ("linked1", 1, 0)], rows


def assert_slow_pipe(result: Result, folder: Path) -> None:
    """Each call waits about 300 ms for a pipe or a socket, which is not the file's doing."""
    rows = [row for row in in_folder(result, "call-trace", folder)
            if row["syscall"] in ("splice", "sendfile")]
    assert pick(rows, "syscall", "call", "offset") == [
        ("splice", "write", 0), ("splice", "read", 0), ("sendfile", "read", 0)], rows
    for row, after in zip(rows, [*rows[1:], in_folder(result, "call-trace", folder)[-1]]):
        assert row["duration_ns"] < (after["time_ns"] - row["time_ns"]) / 2, rows


def assert_metadata(result: Result, folder: Path, printed: str, uring: bool = True) -> None:
    """tests/workloads/metadata_calls.c prints each call that must count, and how it ended."""
    made = [tuple(line.split()) for line in printed.splitlines()
            if uring or not line.startswith("io_uring")]
    rows = [row for row in in_folder(result, "call-trace", folder) if row["call"] != "open"]
    assert len(made) > 60
    assert [(row["syscall"], row["call"], row["file"],
             os.path.relpath(row["new_file"], folder) if row["new_file"] else "-",
             str(row["result"])) for row in rows] == made, rows
    assert all("main" in functions(row) for row in rows)
