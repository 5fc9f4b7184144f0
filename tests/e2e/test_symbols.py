"""Where names come from when a binary is stripped, and what shows when there are none."""

import functools
import http.server
import re
import shutil
import threading

import pytest
from harness import line_of, need_tool, run
from stack_shapes import PROGRAM, own_frames, reads


@pytest.fixture
def stripped(workload, scratch):
    """Makes a stripped program whose reader has the given name, and its debug file."""
    need_tool("objcopy")

    def make(name, *flags):
        program, debug = scratch / name, scratch / f"{name}.debug"
        whole = workload(PROGRAM, f"-DREADER={name}", *flags)
        run("objcopy", "--only-keep-debug", whole, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, program)
        return program, debug

    return make


@pytest.fixture
def record(platio, disk):
    """Runs each program once, and gives its request."""
    def run_all(*programs, **options):
        device = disk("ext4")
        script = 'block=0; for program; do "$program" "$0" once $block; block=$((block + 1)); done'
        rows = reads(platio.collect("--device", device.name, "--", "sh", "-ec", script,
                                    device.create("data", 1 << 20), *programs, **options))
        return [rows[block] for block in range(len(programs))]

    return run_all


def assert_named(row, name):
    reader = own_frames(row)[0]
    assert (reader["function"], reader["line"]) == (name, line_of(PROGRAM, "/* the read */"))


def test_a_debug_file_is_used_only_if_it_belongs_to_the_binary(stripped, record):
    programs = [stripped("by_id"), stripped("by_checksum", "-Wl,--build-id=none"),
                stripped("wrong_id"), stripped("wrong_checksum", "-Wl,--build-id=none")]
    for (_, right), (_, wrong) in zip(programs[:2], programs[2:]):
        shutil.copy(right, wrong)
    rows = record(*(program for program, _ in programs))
    assert_named(rows[0], "by_id")
    assert_named(rows[1], "by_checksum")
    assert [own_frames(row) for row in rows[2:]] == [[], []]


def test_a_frame_without_a_symbol_does_not_take_its_neighbours(stripped, record):
    """Only `main` keeps its symbol, and the reader comes after it in the file."""
    program, debug = stripped("nameless", "-Wl,--export-dynamic-symbol=main")
    symbols = {words[3]: range(int(words[0], 16), int(words[0], 16) + int(words[1], 16))
               for words in map(str.split, run("nm", "-S", debug).stdout.splitlines())
               if len(words) == 4}
    assert symbols["main"].start < symbols["nameless"].start
    debug.unlink()
    [row] = record(program)
    reader, caller = [frame["function"] for frame in row["stack"]
                      if frame["module"] == str(program)][:2]
    assert int(re.fullmatch(r"nameless\+(0x[0-9a-f]+)", reader)[1], 16) in symbols["nameless"]
    assert (caller, row["stack_complete"]) == ("main", True)


def test_debuginfod_is_asked_only_when_the_user_names_a_server(stripped, record, scratch, cleanup):
    program, debug = stripped("served")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    (scratch / "buildid" / build_id).mkdir(parents=True)
    debug.rename(scratch / "buildid" / build_id / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=scratch)
    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    settings = {"DEBUGINFOD_CACHE_PATH": str(scratch / "downloads"), "no_proxy": "127.0.0.1"}

    assert own_frames(*record(program, env=settings)) == []
    settings["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
    assert_named(*record(program, env=settings), "served")
