"""Python's frames, against its own tracebacks. PLATIO_RUNTIMES=all tries every version."""

import ast
import contextlib
import dataclasses
import sqlite3
from pathlib import Path

import pytest
from collecting import await_recording, stored_text
from harness import (Disk, Platio, Result, evict, functions, line_of, need_root, run, total,
                     wait_until)
from python_truth import (DATA_BYTES, DEBIAN, PROGRAM, chosen_pythons, count_matches, find_python,
                          python_frames, read_truth)

CASES = ["lines", "shapes", "long_function", "alike", "generators", "coroutines", "threads",
         "forked", "reused", "hot", "after_cached"]
NEW_PROGRAMS = ["spawned", "brief"]
IN_NAMESPACES = ("unshare", "--mount", "--pid", "--fork", "--mount-proc")
AND_SYNC = ("sh", "-ec", '"$@"; sync -f "$0"')


@dataclasses.dataclass
class Recording:
    result: Result
    truth: dict
    reads: list
    disk: Path

    def of_file(self, case, name):
        return self.truth[case][str(self.disk / name)], ("--file", self.disk / name)


@pytest.fixture(scope="module", params=chosen_pythons())
def python(request):
    return find_python(request.param)


@pytest.fixture(scope="module")
def recording(python, tmp_path_factory):
    need_root()
    folder = tmp_path_factory.mktemp("python")
    with contextlib.ExitStack() as cleanup:
        disk = cleanup.enter_context(Disk("ext4"))
        data = disk.create("data", DATA_BYTES)
        disk.create("mapped", 1 << 20)
        collection = Platio(folder, cleanup).start(
            "--device", disk.name, "--calls", "trace", "--", *AND_SYNC, data, python, PROGRAM, data,
            folder, "read", "wait", *CASES, *NEW_PROGRAMS, "deep", "buffered", "mapped",
            analysis="io")
        go_on_once_seen(collection, data)  # only the new programs should race platio
        result = collection.finish()
    return Recording(result, read_truth(folder), reads_of(result, data), disk.mount)


def reads_of(result, data):
    return result.report("requests", "--cause", "direct", "--file", data)


def go_on_once_seen(collection, data):
    """For a program whose cases begin with "read" and "wait"."""
    collection.wait_for_output("ready")
    wait_until(lambda: any(row["stack"] for row in reads_of(Result(collection.path), data)),
               "the first stack")
    collection.send()


@pytest.mark.parametrize("case", CASES)
def test_every_read_has_its_traceback(recording, case):
    truth = recording.truth[case]
    assert count_matches(truth, recording.reads) == len(truth) > 0


def test_new_interpreters_have_theirs(recording, python):
    """Each races platio from its exec to its first read, so one may say that it has no frames."""
    matches = {case: count_matches(recording.truth[case], recording.reads)
               for case in CASES + NEW_PROGRAMS}
    reads = sum(len(recording.truth[case]) for case in matches)
    print(f"{python}: {sum(matches.values())} of {reads} reads match")
    assert all(matches.values())
    assert sum(matches.values()) >= 0.99 * reads


def test_frames_stand_among_native_ones_in_call_order(recording):
    offset = next(offset for offset, frames in recording.truth["shapes"].items()
                  if frames[1][0].endswith("<lambda>"))
    row, = [row for row in recording.reads if row["offset"] == offset]
    names = [name.rpartition(".")[2] for name in functions(row) if name]
    assert "preadv" in names[0] and row["stack_complete"]
    # Stripped builds name only these of the functions that sorted() and the script are run by.
    assert (names.index("<lambda>") < names.index("PyObject_Vectorcall", names.index("<lambda>"))
            < names.index("shapes") < names.index("<module>") < names.index("PyEval_EvalCode"))
    # In 3.9, Python's own traceback ends at a generator that passes on a throw().
    whole = [row for row in recording.reads
             if python_frames(row) and python_frames(row)[-1][0] != "outer"]
    assert all("_PyEval_EvalFrameDefault" not in (name or "") for row in whole
               for name in functions(row))


def test_a_deep_stack_keeps_its_inner_end(recording):
    (offset, frames), = recording.truth["deep"].items()
    row, = [row for row in recording.reads if row["offset"] == offset]
    found = python_frames(row)
    assert len(found) > 200 and found == frames[:len(found)]
    assert not row["stack_complete"] and row["stack_note"]


def test_writeback_after_the_process_has_gone(recording):
    frames, choice = recording.of_file("buffered", "written")
    rows = recording.result.report("requests", "--cause", "writeback", *choice)
    assert rows and all(python_frames(row) == frames for row in rows)


def test_faults_and_their_requests(recording):
    frames, choice = recording.of_file("mapped", "mapped")
    assert python_frames(recording.result.report("requests", *choice)[0]) == frames
    assert frames in [python_frames(row) for row in recording.result.report("fault-sites")
                      if row["file"] == str(choice[1])]


def test_waits_and_calls(recording):
    wanted = {tuple(frames) for frames in recording.truth["lines"].values()}
    assert len(wanted) == 4
    calls = recording.result.report("call-trace", "--file", recording.disk / "data")
    assert wanted <= {tuple(python_frames(row)) for row in calls}
    # A read that is done before its thread gets to sleep has no wait.
    known = {tuple(frames) for reads in recording.truth.values() for frames in reads.values()}
    waits = [tuple(python_frames(row)) for row in recording.result.report("waits")
             if row["kind"] == "read" and "preadv" in (functions(row) or [""])[0]]
    assert known & set(waits)


def test_the_source_text_is_kept(recording):
    assert 'named("written").encode()' in stored_text(recording.result)


def test_hotspots(platio, root, python, scratch):
    result = platio.collect("--", python, PROGRAM, "-", scratch, "spin",
                            analysis="hotspots")
    rows = result.report("samples")
    lines = [python_frames(row)[0] for row in rows if "spin" in functions(row)]
    hot = ("spin", str(PROGRAM), line_of(PROGRAM, "# the hot line"))
    assert lines.count(hot) > len(rows) / 2


@pytest.fixture
def ext4(disk):
    return disk("ext4")


@pytest.fixture
def data(ext4):
    return ext4.create("data", DATA_BYTES)


# With -a, other tests' processes would be targets too, and their stacks could crowd these out.
@pytest.mark.parametrize("everything", [False, pytest.param(True, marks=pytest.mark.alone)],
                         ids=["pid", "system"])
def test_attaching_has_the_first_read(platio, python, ext4, data, scratch, spawn, everything):
    target = spawn(python, PROGRAM, data, scratch, "wait", "lines", "forked")
    target.wait_for_output("ready")
    collection = platio.start(*(["-a"] if everything else ["-p", target.pid]), "--device",
                              ext4.name)
    await_recording(platio, collection)
    target.wait()
    rows = reads_of(collection.interrupt() if everything else collection.finish(), data)
    for case in "lines", "forked":
        truth = read_truth(scratch)[case]
        assert count_matches(truth, rows) == len(truth) > 0


def test_a_container_with_its_own_python_and_source(platio, ext4, data, scratch):
    """Outside, these paths lead to nothing."""
    (scratch / "inside").mkdir()
    script = ('mount -t tmpfs none inside; cp -p "$0" "$1" inside; '
              'exec "$PWD/inside/python3" "$PWD/inside/python_reads.py" "$2" . '
              'read wait lines wait')
    collection = platio.start("--device", ext4.name, "--", *IN_NAMESPACES, "sh", "-ec", script,
                              DEBIAN, PROGRAM, data)
    go_on_once_seen(collection, data)
    # The source can be read only while some process sees it.
    wait_until(lambda: "os.preadv(data," in stored_text(Result(collection.path)), "the source")
    result = collection.finish()
    truth = read_truth(scratch)["lines"]
    assert count_matches(truth, reads_of(result, data)) == len(truth) > 0


def test_calls_through_numpy_h5py_and_sqlite(platio, ext4, data, scratch):
    if run(DEBIAN, "-c", "import h5py, numpy", status=None).returncode:
        pytest.skip("needs python3-h5py")
    run(DEBIAN, "-c", "import h5py, numpy; values = numpy.arange(1 << 18); "
        "numpy.save('array.npy', values); h5py.File('table.h5', 'w')['values'] = values",
        cwd=ext4.mount)
    with contextlib.closing(sqlite3.connect(ext4 / "rows.db")) as database, database:
        database.execute("create table rows (text)")
        database.executemany("insert into rows values (?)", [("x" * 1000,)] * 500)
    libraries = {"array.npy": "_multiarray_umath", "table.h5": "libhdf5", "rows.db": "libsqlite3"}
    evict(*(ext4 / name for name in libraries))
    result = platio.collect("--device", ext4.name, "--", DEBIAN, PROGRAM, data, scratch,
                            "libraries")
    for name, library in libraries.items():
        outer = read_truth(scratch)["libraries"][str(ext4 / name)]
        rows = result.report("requests", "--op", "read", "--file", ext4 / name)
        assert total(rows) >= (ext4 / name).stat().st_size * 0.9
        for row in rows:
            assert python_frames(row)[-len(outer):] == outer and row["stack_complete"]
            for function, source, line in python_frames(row)[:-len(outer)]:
                assert encloses(source, function, line)
            assert (row["function"], row["source"], row["line"]) == next(
                frame for frame in python_frames(row) if frame[1] == str(PROGRAM))
        assert any(library in frame["module"] for row in rows for frame in row["stack"])
    blamed = f"libraries {PROGRAM.name}:{line_of(PROGRAM, 'numpy.load(')} via load"
    assert blamed in result.text("code", "--file", ext4 / "array.npy")


def encloses(source, function, line):
    """Whether the file has a function of that name around the line."""
    return any(isinstance(node, ast.FunctionDef) and node.name == function.rpartition(".")[2]
               and node.lineno <= line <= node.end_lineno
               for node in ast.walk(ast.parse(Path(source).read_text())))
