"""Exports, as the tools that they are for read them; and SQL over the same recording."""

import collections
import json
import re
import sqlite3
import subprocess
import types
from contextlib import ExitStack

import pytest
from harness import (ROOT, Disk, Platio, Result, compile_workload, functions, line_of, need_root,
                     need_tool, run, total)

MIB = 1 << 20
NASTY = "a;b \x1b[31m\udcff 12"


@pytest.fixture(scope="module")
def recorded(session_directory):
    """256 direct reads of 4 KiB, and 40 writes that each have their own sync."""
    need_root()
    habits = compile_workload(session_directory, "habits")
    folder = session_directory / "exports"
    folder.mkdir()
    (folder / NASTY).symlink_to(habits)
    with ExitStack() as cleanup:
        disk = cleanup.enter_context(Disk("ext4", quiet=True))
        data, log = disk.create("data", MIB), disk.create("log", MIB)
        platio = Platio(folder, cleanup)
        # The exports are compared by their times, which a completion that the kernel hid lacks.
        for _ in range(3):
            before = disk.stat()
            result = platio.collect(
                "--device", disk.name, "--calls", "trace", "--", "sh", "-c",
                '"$0" sips bad "$2" && "$1" commits bad "$3"', habits, folder / NASTY, data, log)
            if not result.lacks_completions():
                break
        return types.SimpleNamespace(result=result, stat=disk.stat() - before, data=data,
                                     device=disk.name, habits=habits)


def export(result, path, form, *options):
    result.run("export", form, "-o", path, *options)
    return path


def test_blkparse_and_btt_count_what_the_kernel_did(recorded, scratch):
    need_tool("blkparse", "btt")
    export(recorded.result, scratch / "out.blktrace.0", "blktrace")
    parsed = run("blkparse", "-i", "out", "-d", "dump", cwd=scratch)
    events = [line.split() for line in parsed.stdout.splitlines() if re.match(r" *\d+,\d+ ", line)]
    reads = [words for words in events if words[5] == "C" and words[6].startswith("R")]
    assert len(reads) == recorded.stat.reads >= 256
    assert sum(int(words[9]) for words in reads) * 512 == recorded.stat.read_bytes
    assert sum(words[5:7] == ["C", "FN"] for words in events) == recorded.stat.flushes >= 40
    assert sum(words[5] == "Q" and words[-1] == "[habits]" for words in events) >= 256
    assert "Skips: 0 forward" in parsed.stdout and not parsed.stderr
    assert "\x1b" not in parsed.stdout

    export(recorded.result, scratch / "reads", "blktrace", "--file", recorded.data, "--op", "read")
    rows = recorded.result.report("requests", "--file", recorded.data, "--op", "read")
    report = run("btt", "-i", "reads", cwd=scratch).stdout
    for phase, column in ("D2C", "device_ns"), ("Q2C", "latency_ns"):
        least, _, most, count = re.search(rf"^{phase} +(.*)", report, re.M)[1].split()
        times = [row[column] for row in rows]
        assert int(count) == len(rows) >= 256
        assert [round(float(s) * 1e9) for s in (least, most)] == [min(times), max(times)]


def test_an_exported_blktrace_imports_as_the_same_requests(recorded, platio, scratch):
    path = export(recorded.result, scratch / f"{recorded.device}.blktrace.0", "blktrace")
    platio.run("import", path, "-r", "again")
    columns = ("--columns", "device,op,sector,bytes,queue_ns,device_ns,status")
    assert (Result(scratch / "again").report("requests", *columns)
            == recorded.result.report("requests", *columns))


def test_fio_replays_the_log_on_a_scratch_file(recorded, scratch):
    need_tool("fio")
    said = recorded.result.run("export", "fio", "-o", scratch / "log").stderr
    name, size = re.search(r"scratch file (\S+) of (\d+) bytes", said).groups()
    assert "/" not in (scratch / "log").read_text()
    with open(scratch / name, "wb") as file:
        file.truncate(int(size))
    report = run("fio", "--name=replay", "--read_iolog=log", "--output-format=json", cwd=scratch)
    job = json.loads(report.stdout)["jobs"][0]
    assert job["error"] == 0
    assert (job["read"]["total_ios"], job["read"]["io_bytes"], job["write"]["io_bytes"]) == (
        recorded.stat.reads, recorded.stat.read_bytes, recorded.stat.write_bytes)
    assert (scratch / name).stat().st_size == int(size)


def test_the_documented_replay_runs_past_a_discard(platio, disk, scratch):
    need_tool("fio")
    (scratch / "sda.blktrace.txt").write_text("".join(
        f"8,0 0 0 0.00000{n}000 5 D {op} {n * 8} + 8 [app]\n" for n, op in enumerate("WDR")))
    platio.run("import", "sda.blktrace.txt", "-r", "trace")
    said = Result(scratch / "trace").run("export", "fio", "-o", scratch / "log").stderr
    assert "left out 1 requests, such as discards" in said
    folder = disk("ext4").mount
    run("fallocate", "-l", re.search(r"of (\d+) bytes", said)[1], folder / "replay-sda")
    report = run("fio", "--name=replay", f"--read_iolog={scratch / 'log'}", "--direct=1",
                 "--ioengine=libaio", "--iodepth=32", "--output-format=json", cwd=folder)
    job = json.loads(report.stdout)["jobs"][0]
    assert (job["error"], job["write"]["total_ios"], job["read"]["total_ios"]) == (0, 1, 1)


def folded(result, *options):
    lines = result.run("export", "folded", *options).stdout.splitlines()
    stacks = {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}
    assert len(stacks) == len(lines)
    return stacks


def test_folded_stacks_add_up_and_names_stay_one_frame(recorded):
    stacks = folded(recorded.result, "--metric", "bytes")
    assert sum(stacks.values()) == recorded.stat.read_bytes + recorded.stat.write_bytes
    sips = [stack for stack in stacks if ";main;sips;" in stack]
    assert [stacks[stack] for stack in sips] == [MIB] and sips[0].startswith("habits;_start;")
    assert {stack.split(";")[0] for stack in stacks if ";commits;" in stack} == {
        r"a:b \x1b[31m\xff_12"}
    assert sum(folded(recorded.result, "--metric", "wait").values()) == total(
        recorded.result.report("waits"), "wait_ns") > 0
    assert sum(folded(recorded.result).values()) == total(recorded.result.report("requests"),
                                                          "latency_ns")


def pprof(path, *options):
    need_tool("go")
    return run("go", "tool", "pprof", *options, path, env={"HOME": str(path.parent)}).stdout


def test_pprof_shows_lines_weights_and_labels(recorded, scratch):
    path = export(recorded.result, scratch / "io.pb.gz", "pprof", "--metric", "bytes")
    top = pprof(path, "-top", "-lines", "-unit=B", "-nodefraction=0")
    moved = recorded.stat.read_bytes + recorded.stat.write_bytes
    assert "Type: bytes" in top and f"of {moved}B total" in top and "File: habits" in top
    assert re.search(rf"{MIB}B +\S+% +sips \S+habits.c:{line_of('habits', 'takes a sip')}\b", top)
    counts = pprof(path, "-top", "-sample_index=requests", f"-tagfocus=file={recorded.data}")
    assert re.search(r"256 +\S+% +sips", counts) and "commits" not in counts
    assert "\x1b" not in pprof(path, "-tags")


def test_cpu_samples_weigh_the_stacks_of_a_hotspots_result(platio, scratch):
    need_root()
    result = platio.collect("--", "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done",
                            analysis="hotspots")
    count = len(result.report("samples"))
    assert sum(folded(result, "--metric", "samples").values()) == count > 10
    path = export(result, scratch / "cpu.pb.gz", "pprof")
    assert f"of {count} total" in pprof(path, "-top", "-sample_index=samples")
    assert sql(result, "SELECT sum(samples) n FROM hotspots('module')") == [{"n": count}]
    database = sqlite3.connect(export(result, scratch / "db", "sqlite"))
    assert database.execute("SELECT count(*) FROM samples").fetchone() == (count,)
    assert "no block requests" in platio.run("diff", result.path, result.path, status=1).stderr


def decode(path):
    """protoc's reading of a message: each is a dict from field numbers to lists of values."""
    need_tool("protoc")
    with open(path, "rb") as file:
        text = subprocess.run(["protoc", "--decode_raw"], stdin=file, check=True, text=True,
                              capture_output=True).stdout
    nest = [collections.defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            nest.pop()
        elif re.fullmatch(r"\d+ {", line):
            nest[-1][int(line[:-2])].append(inner := collections.defaultdict(list))
            nest.append(inner)
        else:
            field, value = line.split(": ", 1)
            nest[-1][int(field)].append(value[1:-1] if value[0] == '"' else int(value, 0))
    return nest[0]


def slices_of(trace):
    """Fails if a track or an interned id is used before it is defined, or if slices overlap."""
    interned, tracks, slices, open_slices = collections.defaultdict(dict), {}, [], {}
    for packet in trace[1]:
        for track in packet[60]:
            assert all(parent in tracks for parent in track[5])
            tracks[track[1][0]] = track
        for data in packet[12]:
            for kind, entries in data.items():
                interned[kind] |= {entry[1][0]: entry for entry in entries}
        for event in packet[11]:
            track, (kind,), (time,) = event[11][0], event[9], packet[8]
            assert track in tracks and bool(tracks[track][8]) == (kind == 4)
            if kind == 2:
                open_slices[track].end = time
            if kind != 1:
                continue
            assert track not in open_slices or open_slices[track].end <= time
            frames = [interned[6][frame] for stack in event[56] for frame in interned[7][stack][2]]
            assert all(frame[3][0] in interned[19] for frame in frames)
            open_slices[track] = types.SimpleNamespace(
                name=interned[2][event[10][0]][2][0], begin=time, starts=event[47], ends=event[48],
                parent=tracks[tracks[track][5][0]],
                stack=[(interned[5][frame[2][0]][2][0], *frame[6]) for frame in frames],
                args={interned[3][arg[1][0]][2][0]: (arg[4] + arg[6])[0] for arg in event[4]
                      if isinstance(interned[3][arg[1][0]][2][0], str)})
            slices.append(open_slices[track])
    return slices, tracks


def test_perfetto_has_a_flow_from_each_call_to_its_request(recorded, scratch):
    slices, tracks = slices_of(decode(export(recorded.result, scratch / "trace", "perfetto")))
    requests = [each for each in slices if each.parent[2] == [recorded.device]]
    assert sorted(each.end - each.begin for each in requests) == sorted(
        row["latency_ns"] for row in recorded.result.report("requests"))
    sources = {flow: each for each in slices for flow in each.starts}
    assert sorted(sources) == sorted(flow for each in requests for flow in each.ends)

    reads = [each for each in requests if each.args.get("file") == str(recorded.data)]
    assert sorted(each.args["offset"] for each in reads) == list(range(0, MIB, 4096))
    for read in reads:
        (call,) = (sources[flow] for flow in read.ends)
        assert (call.name, call.args["offset"]) == ("read", read.args["offset"])
        assert call.parent[4][0][2] == [read.args["pid"]]
        assert call.begin < read.begin < read.end <= call.end
        assert read.stack[0] == ("_start",)
        assert ("sips", line_of("habits", "takes a sip")) in read.stack
    written = [each for each in requests if each.args["cause"] == "writeback"]
    assert len(written) == 40
    assert all({sources[flow].name for flow in each.ends} == {"write", "fdatasync"}
               for each in written)
    assert [f"queue_depth:{recorded.device}"] in [track[2] for track in tracks.values() if track[8]]


def test_a_filter_leaves_no_loose_flow(recorded, scratch):
    slices, _ = slices_of(decode(export(recorded.result, scratch / "trace", "perfetto",
                                        "--op", "flush")))
    starts = sorted(flow for each in slices for flow in each.starts)
    assert len(starts) >= 40 and starts == sorted(flow for each in slices for flow in each.ends)


def sql(result, query, *options):
    return json.loads(result.run("sql", query, "--format", "json", *options).stdout)


def as_in_sql(rows):
    return collections.Counter(
        tuple((name, ";".join(functions(row, name)) if isinstance(value, list) else value)
              for name, value in row.items() if not name.endswith("stack_id")) for row in rows)


def test_every_view_is_a_table_with_the_rows_of_its_report(recorded):
    views = [row["view"] for row in recorded.result.report("summary", "--list")][1:]
    filled = set()
    for view in views:
        rows = sql(recorded.result, f"SELECT * FROM {view.replace('-', '_')}")
        assert as_in_sql(rows) == as_in_sql(recorded.result.report(view)), view
        filled |= {view} if rows else set()
    assert {"requests", "code", "call-trace", "timeline", "quality"} <= filled


def sips_query(recorded):
    """Leads from requests through their stacks to the known line, and gives its known answer."""
    return (f"SELECT f.line, count(*), sum(bytes) FROM requests JOIN frames f USING (stack_id) "
            f"WHERE f.function = 'sips' AND file = '{recorded.data}' GROUP BY 1",
            f"{line_of('habits', 'takes a sip')},256,{MIB}")


def test_sql_finds_the_line_and_takes_arguments(recorded):
    query, answer = sips_query(recorded)
    assert recorded.result.run("sql", query, "--format", "csv").stdout.split()[1:] == [answer]
    assert sql(recorded.result, "SELECT line FROM page_cache('line') WHERE function = 'sips'") == [
        {"line": f"{ROOT}/tests/workloads/habits.c:{line_of('habits', 'takes a sip')}"}]
    assert sql(recorded.result, "SELECT count(*) n FROM requests", "--op", "flush") == [
        {"n": recorded.stat.flushes}]
    for form in "text", "csv", "json":
        shown = recorded.result.run("sql", "SELECT process, '=1' FROM calls", "--format", form)
        assert "a;b " in shown.stdout and "\x1b" not in shown.stdout and ",=" not in shown.stdout


def test_sqlite3_reads_the_export(recorded, scratch):
    need_tool("sqlite3")
    path, elsewhere = scratch / "run.db", scratch / "it's elsewhere"
    elsewhere.mkdir()
    recorded.result.run("export", "sqlite", "-o", path, cwd=elsewhere,
                        env={"TMPDIR": str(elsewhere)})
    assert set(scratch.rglob("*")) == {path, elsewhere}
    query, answer = sips_query(recorded)
    assert run("sqlite3", "-csv", path, "PRAGMA integrity_check", query,
               "SELECT sum(bytes) FROM requests WHERE op = 'write'").stdout.split() == [
        "ok", answer, str(recorded.stat.write_bytes)]
    database = sqlite3.connect(path)
    assert (r"a;b \x1b[31m\xff 12",) in database.execute("SELECT process FROM processes")
    assert "\x1b" not in "".join(database.iterdump())
    assert database.execute("SELECT count(*) FROM remarks WHERE name = 'pcie'").fetchone()[0]


def test_a_piped_database_holds_what_was_asked_for(recorded, platio, scratch):
    def tables(*options):
        (scratch / "db").write_bytes(subprocess.check_output(
            [platio.path, "export", "sqlite", "-r", recorded.result.path, *options]))
        database = sqlite3.connect(scratch / "db")
        return {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
                for (name,) in database.execute("SELECT name FROM sqlite_master").fetchall()}

    named = tables("--view", "requests,call-trace", "--limit", "7")
    assert set(named) == {"requests", "call_trace", "frames", "remarks"}
    assert named["requests"] == named["call_trace"] == 7 < named["frames"]
    filtered = tables("--op", "flush")
    assert filtered["requests"] == recorded.stat.flushes and "cpu" not in filtered


@pytest.mark.parametrize("arguments, status, cause", [
    (["sqlite", "--view", "requests,nosuch"], 2, "no view named 'nosuch'"),
    (["sqlite", "--view", "requests,cpu", "--op", "read"], 2, "cannot be filtered by --op"),
    (["pprof", "--metric", "colour"], 1, "no metric named 'colour'"),
    (["folded", "--op", "discard"], 1, "no stack has any latency"),
    (["folded", "--metric", "wait", "--op", "read"], 1, "--op"),
    (["perfetto", "--view", "slow"], 2, "--view does not apply"),
    (["blktrace", "--limit", "5"], 2, "--limit does not apply"),
    (["fio", "--device", "nosuch"], 1, "nosuch"),
])
def test_a_failed_export_leaves_the_earlier_file(recorded, scratch, arguments, status, cause):
    (scratch / "out").write_text("earlier")
    failed = recorded.result.run("export", *arguments, "-o", scratch / "out", status=status)
    assert cause in failed.stderr
    assert [(path.name, path.read_text()) for path in scratch.iterdir()] == [("out", "earlier")]


@pytest.mark.parametrize("form", ["perfetto", "pprof", "folded", "blktrace", "fio", "sqlite"])
def test_a_full_disk_is_an_error(recorded, form):
    assert "No space" in recorded.result.run("export", form, "-o", "/dev/full", status=1).stderr
