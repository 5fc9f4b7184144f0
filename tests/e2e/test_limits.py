"""Past each limit of docs/format.md the answer is clear, and takes little memory or CPU time."""

import gzip
import json
import os

import pytest
from harness import need_tool, run
from harness.platio import PROGRAM
from result_format import RECORDS, chunk, description, encoded, write

END = {"mark": [{"time_ns": 10**9, "kind": 4}], "clocks": [{"time_ns": 0}]}
FREE = len(END)  # the next type's number
ROWS = 1 << 16


def capped(*arguments, status=0, megabytes=512):
    need_tool("prlimit", "taskset")
    cpu = min(os.sched_getaffinity(0))  # each thread's stack would count
    return run("taskset", "-c", cpu, "prlimit", f"--data={megabytes << 20}", "--cpu=20", PROGRAM,
               *arguments, status=status)


def repeated(name, rows, times):
    described, records = encoded(FREE, name, rows)
    return described + records * times


REFUSED = {
    "more than 16384 disks": lambda: repeated(
        "disk", [{"id": number, "name": f"sd{number}"} for number in range(1, 16386)], 1),
    "more than 100000000 definitions": lambda: repeated("mark", [{"kind": 1}] * ROWS, 2000),
    "more than 8 GiB": lambda: repeated("file", [{"id": 1, "path": "a" * (8 << 20)}], 1100),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_result_that_is_too_large_is_refused(scratch, message):
    result = write(scratch / "result", END, REFUSED[message]())
    assert message in capped("report", "-r", result.path, status=1).stderr


def test_too_many_segments_or_results(scratch):
    result = write(scratch / "result", END)
    assert "at most 256" in capped("report", *["-r", result.path] * 257, status=None).stderr
    for number in range(1, 513):
        (result.path / f"{number:06}.plt").touch()
    assert "more than 512 segments" in capped("report", "-r", result.path, status=1).stderr


def test_a_result_within_the_limits_that_does_not_fit_says_so(scratch):
    result = write(scratch / "result", END, repeated("mark", [{"kind": 1}] * ROWS, 1000))
    assert "out of memory" in capped("report", "-r", result.path, status=1, megabytes=32).stderr


FRAME = description(FREE, "frame", {"id": "id"})
DAMAGED = {
    "rows": lambda: FRAME + chunk(RECORDS, FREE, b"x", rows=ROWS + 1),
    "bytes": lambda: FRAME + chunk(RECORDS, FREE, b"x", rows=1, raw_bytes=(64 << 20) + 1),
    "fields": lambda: description(FREE, "frame", {f"f{i}": "uint" for i in range(257)}),
    "types": lambda: description(1024, "frame", {}),
}


@pytest.mark.parametrize("what", DAMAGED)
def test_a_chunk_that_is_too_large_counts_as_damage(scratch, what):
    later = b"".join(encoded(FREE + 1, "tally", [{"time_ns": 0, "name": "later", "count": 3}]))
    result = write(scratch / "result", END, DAMAGED[what]() + later)
    rows = json.loads(capped("report", "quality", "--format", "json", "-r", result.path).stdout)
    assert {row["name"]: row["value"] for row in rows}.items() >= {
        "damaged_chunks": 1, "later": 3}.items()


def test_a_stack_that_is_too_deep_is_cut_and_marked(scratch):
    result = write(scratch / "result", END | {
        "disk": [{"id": 1, "name": "sda"}], "frame": [{"id": 1, "function": "f"}],
        "stack": [{"id": 1, "frames": [1] * 100_000}], "origin": [{"id": 1, "stack": 1}],
        "request": [{"time_ns": 1, "disk": 1, "origin": 1, "bytes": 512}]})
    [row] = json.loads(capped("report", "slow", "--format", "json", "-r", result.path).stdout)
    assert (len(row["stack"]), row["stack_complete"]) == (16384, False)


SDDF = b'SDDFA\n#1: "Read" { double "Seconds"; int "Cells"[]; };;\n"Read" { 1, '
CSV = b"name,start_tsc.CLOCK_MONOTONIC_RAW,end_tsc\n"
IMPORTS = {
    "more dimensions": lambda: SDDF + b"{" * 10**7,
    # It would unpack to 2 GB.
    "more than 1048576 numbers": lambda: (gzip.compress(SDDF + b"{") +
                                          gzip.compress(b"0," * 10**6) * 1000),
    "longer than the limit": lambda: CSV + b"a" * 10**7,
    "1,000,000 names": lambda: CSV + b"".join(b"n%d,1,2\n" % i for i in range(10**6 + 1)),
}


@pytest.mark.parametrize("message", IMPORTS)
def test_an_import_that_is_too_large_is_refused(scratch, message):
    content = IMPORTS[message]()
    (scratch / "input").write_bytes(content)
    if content.startswith(CSV):
        write(scratch / "result", END)
    assert message in capped("import", scratch / "input", "-r", scratch / "result", status=1).stderr
