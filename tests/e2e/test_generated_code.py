"""Perf maps that come late, Node's frames, and runtimes whose frames cannot be read."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import need_tool
from harness.platio import functions
from stack_shapes import reads

NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")
# It prints V8's own stack trace of each read.
NODE_PROGRAM = """
const fs = require('fs');
const fd = fs.openSync(process.argv[2], fs.constants.O_RDONLY);
const buffer = Buffer.alloc(4096), traces = {};
Error.prepareStackTrace = (error, sites) => sites.filter(site => site.getFileName() == __filename)
    .map(site => site.getFunctionName());
function readBlock(block) {
    traces[block] = new Error().stack;
    fs.readSync(fd, buffer, 0, 4096, block * 4096);
}
function loadIndex(block) { readBlock(block); }
function loadRow(block) { readBlock(block); }
for (let i = 1; i <= 8; i++)
    (i % 2 ? loadIndex : loadRow)(i * 100);
console.log(JSON.stringify({pid: process.pid, traces}));
"""


@pytest.fixture
def collect(platio, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 4 << 20)
    return lambda *command, then=(): platio.collect("--device", ext4.name, "--", *command, data,
                                                    *then, cwd=platio.directory)


@pytest.fixture
def node(collect, scratch, cleanup):
    need_tool("node")
    script = scratch / "my app.js"
    script.write_text(NODE_PROGRAM)

    def run(*flags):
        result = collect("node", *flags, script)
        printed = json.loads(result.stdout.splitlines()[0])
        cleanup.callback(Path(f"/tmp/perf-{printed['pid']}.map").unlink, missing_ok=True)
        return result, script, {int(block): trace for block, trace in printed["traces"].items()}

    return run


def test_a_map_that_is_written_at_exit_gives_names(collect, workload, cleanup):
    result = collect(workload("stack_shapes"), then=["generated", 2])
    cleanup.callback(os.unlink, result.stdout.split()[0])
    rows = reads(result)
    assert len(rows) == 4
    for block, row in rows.items():
        named = block % 2 == 0
        assert ("Script::generated method" in functions(row)) == named
        assert row["stack_complete"] == named
    assert "some generated code has no name" in result.text("quality")


def test_nodes_synchronous_calls_have_v8s_own_trace(node):
    result, script, traces = node(*NODE_FLAGS)
    rows = reads(result)
    assert rows.keys() == traces.keys()
    for block, row in rows.items():
        own = [frame for frame in row["stack"] if frame["source"] == str(script)]
        assert [frame["function"] for frame in own] == [
            name or "(anonymous, from line 1)" for name in traces[block]]
        assert not any(frame["line"] for frame in own), "a map has only each function's first line"
        assert row["stack_complete"], row["stack_note"]
    assert "Node.js" not in result.text("quality")


@pytest.mark.parametrize("flags", [(), NODE_FLAGS[:1]], ids=["no map", "no interpreted frames"])
def test_node_without_its_frames_is_named_with_the_flags(node, flags):
    result, _, traces = node(*flags)
    rows = reads(result)
    assert rows.keys() == traces.keys()
    assert not any(row["stack_complete"] for row in rows.values())
    assert " ".join(NODE_FLAGS) in " ".join(result.text("quality").split())


def test_an_unknown_runtime_gives_native_frames_and_its_name(collect):
    need_tool("perl")
    result = collect("perl", "-e", "open F, $ARGV[0]; sysseek F, 409600, 0; sysread F, $b, 4096")
    row = reads(result)[100]
    assert "Perl_pp_sysread" in functions(row)
    assert not row["stack_complete"] and "runtime" in row["stack_note"]
    assert "the frames of Perl" in result.text("quality")


def test_a_runtimes_start_does_not_crowd_out_the_stacks_of_requests(platio, disk, scratch, cleanup):
    """platio is stopped throughout, so every stack is a copy, and waits in the ring."""
    need_tool("node")
    ext4, script = disk("ext4"), scratch / "app.js"
    script.write_text(NODE_PROGRAM)
    collection = platio.start("--device", ext4.name, "--", "sh", "-c",
                              'echo ready >&2; read _; "$@"; echo over >&2', "sh", "node",
                              *NODE_FLAGS, script, ext4.create("data", 4 << 20))
    collection.wait_for_output("ready")
    collection.signal(signal.SIGSTOP)
    collection.send()
    collection.wait_for_output("over")
    collection.signal(signal.SIGCONT)
    result = collection.finish()
    cleanup.callback(os.unlink, f"/tmp/perf-{json.loads(result.stdout)['pid']}.map")
    assert ["readBlock" in functions(row) for row in reads(result).values()] == [True] * 8
