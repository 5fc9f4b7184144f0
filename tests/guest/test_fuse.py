"""FUSE on each kernel: its requests where there are tracepoints, and else the blocked calls."""

import collections
import re

import pytest
from harness import BUILD, Result, line_of, total

KIB, MIB = 1 << 10, 1 << 20
SERVER = BUILD / "tests" / "tools" / "mirrorfs"
WORK = "read=plain read=slow list=slow-folder names write fault"
# Only a call that blocks stands in for a request, so the server must not answer before it has.
SCRIPT = f"""
load fuse
mkdir -p /run/served/slow-folder /run/mount
for name in plain slow mapped-slow; do head -c 65536 /dev/zero >/run/served/$name; done
chrt --batch 0 {SERVER} /run/served /run/mount \\
    log writeback slow=100 close=20 latency=20000 2>log &
eventually mountpoint -q /run/mount
ln -s /run/mount /run/link
wc -c <log >before
PLATIO_DEBUG=1 platio collect disk-io -q -r result --device /run/link -- \\
    mount_work /run/link {WORK} 2>errors || {{ tail -n 40 errors; false; }}
cp log requests
umount /run/mount
"""


@pytest.fixture(scope="module")
def step(guest):
    if not SERVER.exists():
        pytest.skip("needs a build with libfuse3-dev")
    if not guest.native:
        pytest.skip("needs the FUSE server built for the guest")
    return guest.boot({"fuse": SCRIPT}, workloads=["mount_work"])["fuse"].check()


@pytest.fixture(scope="module")
def result(step):
    return Result(step.directory / "result")


@pytest.fixture(scope="module")
def traced(guest):
    return guest.kernel.version >= (6, 12)


def made_at(result, marker):
    line = line_of("mount_work", marker)
    return [row for row in result.report("requests")
            if any(frame["line"] == line and frame["source"].endswith("mount_work.c")
                   for frame in row["stack"] or [])]


def test_the_kind_of_device_is_told(result, traced):
    device = result.row("devices")
    assert (device["device"], device["kind"]) == ("/run/mount", "fuse" if traced else "calls")
    assert ("stand in" in result.text("quality")) != traced


def test_counts_equal_the_servers(step, result, traced):
    if not traced:
        pytest.skip("needs FUSE tracepoints")
    log = (step.directory / "requests").read_text()[int(step.text("before")):]
    served = collections.Counter(re.findall(r"opcode: (?!\w*FORGET)(\w+)", log))
    assert collections.Counter(row["command"] for row in result.report("requests")) == served


@pytest.mark.parametrize("marker, op, name", [
    ("the read", "read", "slow"), ("the listing", "metadata", "slow-folder"),
    ("the mkdir", "metadata", "new-slow"), ("the fault", "read", "mapped-slow")])
def test_planted_delays_have_their_line_and_path(result, marker, op, name):
    assert [row for row in made_at(result, f"/* {marker} */") if row["latency_ns"] >= 100e6
            and row["op"] == op and (row["file"] or "").endswith(f"/{name}")]
    line = line_of("mount_work", f"/* {marker} */")
    assert sum(row["wait_ns"] for row in result.report("waits")
               if any(frame["line"] == line for frame in row["stack"] or [])) >= 50e6


def test_reads_closes_and_failures(result):
    assert total(made_at(result, "/* the read */"), op="read") == 2 * 64 * KIB
    assert {row["file"] for row in made_at(result, "/* the close */")} == {
        "/run/mount/plain", "/run/mount/slow"}
    assert "ENOENT" in {row["status"] for row in made_at(result, "/* the failed look-up */")}


def test_written_bytes_reach_their_lines(result, traced):
    if not traced:
        pytest.skip("needs FUSE tracepoints")
    for marker in ("/* the first half */", "/* the second half */"):
        line = line_of("mount_work", marker)
        assert total(row for row in result.report("code", "--op", "write")
                     if any(frame["line"] == line for frame in row["stack"])) == MIB
