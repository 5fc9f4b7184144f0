"""Where names and lines come from, and what shows when there are none."""

import functools
import http.server
import os
import re
import shutil
import threading

import pytest
from harness import line_of, need_tool, run
from harness.workloads import source_of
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
    """Runs each program once, and gives its request. The result is then `record.result`."""
    def run_all(*programs, **options):
        device = disk("ext4")
        script = 'block=0; for program; do "$program" "$0" once $block; block=$((block + 1)); done'
        run_all.result = platio.collect("--device", device.name, "--", "sh", "-ec", script,
                                        device.create("data", 1 << 20), *programs, **options)
        rows = reads(run_all.result)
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


# A line is right or absent

LINES = "stack_lines"
GC = ("-ffunction-sections", "-Wl,--gc-sections")
RIGHT = [("fetch", line_of(LINES, "/* the read */")), ("reader", line_of(LINES, "reader's call")),
         ("main", line_of(LINES, "the call in main"))]


def lines(row, program):
    """The program's frames, but for the one that starts it."""
    return [(frame["function"], frame["line"]) for frame in row["stack"]
            if frame["module"] == str(program)][:-1]


def build(folder, *flags, compiler="gcc"):
    """Builds in a folder of its own, from a copy of the source."""
    folder.mkdir()
    shutil.copy(source_of(LINES), folder)
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", *flags, "-c", f"{LINES}.c", cwd=folder)
    run(compiler, "-O2", "-g", *flags, f"{LINES}.o", "-o", "program", cwd=folder)
    return folder / "program"


def test_lines_of_dropped_functions_do_not_stand_in(record, scratch):
    for tool in "clang", "ld.gold", "ld.lld":
        need_tool(tool)
    builds = [(compiler, f"-fuse-ld={linker}", f"-gdwarf-{version}", *GC)
              for compiler in ("gcc", "clang") for linker in ("bfd", "gold", "lld")
              for version in (4, 5)]
    builds += [("gcc", "-flto", *GC), ("clang", "-flto", "-fuse-ld=lld", *GC),
               ("gcc", "-gdwarf-2", "-gz=zlib-gnu", *GC), ("gcc", "-gdwarf64", *GC),
               ("gcc", "-gsplit-dwarf", *GC), ("clang", "-gsplit-dwarf", "-gdwarf-4", *GC)]
    programs = {words: build(scratch / str(i), *words[1:], compiler=words[0])
                for i, words in enumerate(builds)}
    rows = record(*programs.values())
    assert {words: lines(row, program) for (words, program), row in zip(programs.items(), rows)
            } == dict.fromkeys(builds, RIGHT)
    assert "no lines" not in record.result.text("quality")


def test_folded_functions_do_not_take_each_others_lines(record, scratch):
    for tool in "clang", "ld.gold", "ld.lld":
        need_tool(tool)
    icf = ("-ffunction-sections", "-Wl,--icf=all")
    builds = [("gcc",), ("gcc", "-flto"), ("gcc", "-fno-ipa-icf", "-fuse-ld=gold", *icf),
              ("clang", "-fuse-ld=lld", *icf)]
    programs = [build(scratch / str(i), "-DTWINS", *words[1:], compiler=words[0])
                for i, words in enumerate(builds)]
    twice = [program for program in programs for _ in ("reader", "twin")]
    for program, row in zip(twice, record(*twice)):
        (names, line), caller = lines(row, program)
        assert (sorted(names.split(" or ")), line, caller[0]) == (["reader", "twin"], None, "main")
        assert f"functions of {program} were folded" in record.result.text("quality")


def split_off(program):
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    return debug


def test_sections_compressed_with_zstd(record, scratch):
    whole, separate = build(scratch / "whole"), build(scratch / "separate")
    no_eh_frame = build(scratch / "frames", "-fno-asynchronous-unwind-tables")
    for path in whole, split_off(separate), no_eh_frame:
        if run("objcopy", "--compress-debug-sections=zstd", path, status=None).returncode:
            pytest.skip("needs an objcopy that knows zstd")
    programs = whole, separate, no_eh_frame
    for program, row in zip(programs, record(*programs)):
        assert (lines(row, program), row["stack_complete"]) == (RIGHT, True)


def share_with_dwz(program, *flags):
    other = build(program.parent / "other", *flags)
    shared = program.parent / "shared.debug"
    run("dwz", "-m", shared, "-M", shared, program, other)
    return shared


def test_debug_information_in_other_files(record, scratch):
    need_tool("dwz")
    shared, moved = build(scratch / "dwz"), build(scratch / "built", "-gsplit-dwarf")
    share_with_dwz(shared)
    moved = moved.parent.rename(scratch / "moved") / moved.name
    for program, row in zip((shared, moved), record(shared, moved)):
        assert lines(row, program) == RIGHT


def damage(program, section, start=0):
    contents = program.with_suffix(".section")
    run("objcopy", f"--dump-section={section}={contents}", program)
    whole, part = program.read_bytes(), contents.read_bytes()
    program.write_bytes(whole.replace(part, part[:start] + b"\xee" * (len(part) - start)))


def test_quality_names_what_could_not_be_read(record, scratch):
    need_tool("dwz")
    programs = {name: build(scratch / name, *(["-gsplit-dwarf"] if "dwo" in name else []))
                for name in ("no_dwo", "stale_dwo", "stale_debug", "no_dwz", "stale_dwz",
                             "damaged")}
    culprits = {name: scratch / name / f"{LINES}.dwo" for name in ("no_dwo", "stale_dwo")}
    culprits |= {name: share_with_dwz(programs[name]) for name in ("no_dwz", "stale_dwz")}
    culprits |= {"stale_debug": split_off(programs["stale_debug"]), "damaged": programs["damaged"]}
    other = build(scratch / "other", "-DTWINS", "-gsplit-dwarf")
    culprits["no_dwo"].unlink()
    culprits["no_dwz"].unlink()
    shutil.copy(other.parent / f"{LINES}.dwo", culprits["stale_dwo"])
    shutil.copy(other, culprits["stale_debug"])
    shutil.copy(other, culprits["stale_dwz"])
    damage(programs["damaged"], ".debug_line")
    for (name, program), row in zip(programs.items(), record(*programs.values())):
        assert lines(row, program) == [("reader", None), ("main", None)], name
        assert re.search(f"{culprits[name]} .*no lines", record.result.text("quality")), name


def test_text_is_left_out_if_the_source_has_changed(record, scratch):
    """Each source is older than its program, as after restoring it or installing the program."""
    need_tool("clang")
    programs = [build(scratch / "same"), build(scratch / "shifted"),
                build(scratch / "edited", "-gdwarf-5", compiler="clang")]
    text = source_of(LINES).read_text().replace("/* the", "/* a changed")
    for program, changed in zip(programs[1:], ("/* changed */\n" * 2 + text, text)):
        (program.parent / f"{LINES}.c").write_text(changed)
        os.utime(program.parent / f"{LINES}.c", (0, 0))
    record(*programs)
    shown = record.result.text("requests", "--stacks")
    assert shown.count("/* the read */") == 1 and "changed" not in shown
    for program in programs[1:]:
        assert f"{program.parent / LINES}.c " in record.result.text("quality")
