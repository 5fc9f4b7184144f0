"""Which frame is blamed, and how it is shown, in stacks that are written here."""

import csv
import itertools
import re
from xml.etree import ElementTree

import pytest
import result_format

TARGET, UNKNOWN_RUNTIME = 1, 7
NUMBERS = itertools.count()


def native(function, module="/opt/app", source="", line=0):
    return {"function": function, "module": module, "source": source, "line": line, "language": 0}


def python(function, source):
    return native(function, source, source, 7) | {"language": 1}


def java(function, module=""):
    source = function.rsplit(".", 1)[0].replace(".", "/") + ".java"
    return native(function, module, source, 7) | {"language": 2}


def script(function, source):
    return native(function, "[jit]", source)


@pytest.fixture
def written(scratch):
    """A result with one request for each stack, of which the first is the slowest."""
    def write(*stacks, end=0, throttle_ns=0, times=1):
        frames, lists = [], []
        for stack in stacks:
            lists.append(list(range(len(frames) + 1, len(frames) + len(stack) + 1)))
            frames += stack
        ids = range(1, len(stacks) + 1)
        return result_format.write(scratch / f"result{next(NUMBERS)}", {
            "fact": [{"name": "block_tracing", "number": 1}],
            "disk": [{"id": 1, "name": "sda"}],
            "task": [{"id": 1, "pid": 9, "tid": 9, "flags": TARGET, "process": "app",
                      "title": "app: writer"}],
            "file": [{"id": i, "path": f"/data/wal/{i}"} for i in ids],
            "frame": [frame | {"id": i, "address": i} for i, frame in enumerate(frames, 1)],
            "stack": [{"id": i, "frames": lists[i - 1], "end": end} for i in ids],
            "origin": [{"id": i, "task": 1, "stack": i, "file": i} for i in ids],
            "request": [{"time_ns": 10**9 * i, "disk": 1, "origin": i, "bytes": 512,
                         "device_ns": 10**7 // i, "throttle_ns": throttle_ns * (i - 1)}
                        for i in ids] * times})
    return write


WRITE = native("write", "/usr/lib/libc.so.6")
MAIN = native("main", source="/src/main.c", line=3)
EVAL = native("_PyEval_EvalFrameDefault", "/usr/bin/python3.11")
CALL = native("", "/usr/bin/python3.11")
SAVE = python("Shards.save", "/home/u/train.py")
NUMPY = python("save", "/v/lib/python3.11/site-packages/numpy/lib/npyio.py")
COPY = python("copyfile", "/usr/lib/python3.11/shutil.py")
CHANNEL = java("sun.nio.ch.FileChannelImpl.write", "java.base")
LUCENE = java("org.apache.lucene.index.IndexWriter.commit")
NODE = native("node::fs::WriteBuffer(v8::FunctionCallbackInfo<v8::Value> const&)", "/usr/bin/node")
TEMPLATE = ("void db::Table<std::map<std::string, std::vector<int> >, db::Less>::store<int>"
            "(std::pair<std::string const, std::vector<int> > const&, bool)")

# The frames above libc's write, and the site as text shows it.
CASES = {
    "C++": ([native("std::ostream::flush()"),
             native("void std::__ostream_write<char>(std::ostream&, char const*, long)"), MAIN],
            "main main.c:3"),
    "a namespace like Rust's": ([native("core::Log::add()", source="/src/log.cc", line=5), MAIN],
                                "core::Log::add() log.cc:5"),
    "Rust": ([native("<std::fs::File as std::io::Write>::write"), native("core::fmt::write"),
              native("<app::Log as std::io::Write>::flush")],
             "<app::Log as std::io::Write>::flush (app)"),
    "a copy named like Go's": ([native("log.part.0"), MAIN], "log.part.0 (app)"),
    "a package of Go's": ([native("os.(*File).Write", source="/go/src/os/file.go", line=1),
                           native("x.io/bolt.(*Tx).Commit", source="/u/go/pkg/mod/x/tx.go", line=1),
                           native("main.put", source="/u/put.go", line=2)],
                          "main.put put.go:2 via x.io/bolt.(*Tx).Commit"),
    "static HDF5": ([native("H5FD__sec2_write"), native("H5Dwrite"), native("H5Writer::add(int)")],
                    "H5Writer::add(int) (app) via H5Dwrite"),
    "libuv alone": ([native("uv__fs_work", "/usr/lib/libuv.so.1"),
                     native("", "/usr/lib/libuv.so.1")], "uv__fs_work (libuv.so.1)"),
    "PostgreSQL": ([native("FileWrite"), native("mdwrite"), native(""), native("BgBufferSync")],
                   "BgBufferSync (app) via FileWrite"),
    "no names": ([native(""), native("main"), native("_start")], "app+0x2"),
    "a wrapper": ([native("xwrite"), native("writeAll"), native("save_index")],
                  "xwrite (app) from save_index"),
    "templates": ([native(TEMPLATE)], "void db::Table<...>::store<int>(...) (app)"),
    "RocksDB": ([native("rocksdb::PosixWritableFile::Append(rocksdb::Slice const&)"),
                 native("rocksdb::CompactionOutputs::WriterSyncClose(rocksdb::Status const&)")],
                "rocksdb::CompactionOutputs::WriterSyncClose via PosixWritableFile::Append"),
    "operators": ([native("db::Log& db::operator<< <std::vector<long, A> >(db::Log&, int)")],
                  "db::Log& db::operator<< <...>(db::Log&, int) (app)"),
    "a Python package": ([native("array_tofile", "/v/_umath.so", "/np/m.c", 1), CALL, EVAL, NUMPY,
                          SAVE, EVAL, MAIN], "Shards.save train.py:7 via save"),
    "only packages": ([EVAL, COPY, NUMPY, python("run", "/usr/lib/python3/dist-packages/a.py"),
                       python("_run_code", "<frozen runpy>"), MAIN], "save npyio.py:7"),
    "only Python's library": ([EVAL, COPY, python("_run_code", "<frozen runpy>"), MAIN],
                              "copyfile shutil.py:7"),
    "python -c": ([EVAL, COPY, python("<module>", "<string>")], "<module> <string>:7 via copyfile"),
    "a spawned worker": ([NUMPY, python("spawn_main", "/lib/python3.9/multiprocessing/spawn.py"),
                          EVAL, python("<module>", "<string>")], "save npyio.py:7"),
    "Java": ([native("Java_sun_nio_write0", "/jdk/libnio.so"), CHANNEL, LUCENE,
              java("com.other.Pool.run", "/u/.m2/pool.jar"),
              java("com.example.Log.append", "/a.jar")],
             "com.example.Log.append Log.java:7 via com.other.Pool.run"),
    "only a Java library": ([CHANNEL, LUCENE, java("java.lang.Thread.run")],
                            "org.apache.lucene.index.IndexWriter.commit IndexWriter.java:7"),
    "Node": ([NODE, native("Builtin:CEntry", "[jit]"), script("writeSync", "node:fs"),
              script("log", "/app/node_modules/pino/a.js"), script("save", "/app/x.js")],
             "save x.js via log"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_site(written, case):
    frames, site = CASES[case]
    assert written([WRITE, *frames]).text("code", "--columns", "stack").splitlines()[1] == site


@pytest.mark.parametrize("options, function", [
    ("--own numpy", "save"), ("--own shutil.py", "copyfile"), ("--own libc.so*", "write"),
    ("--own /v/lib --own /usr/lib/python3*", "copyfile"), ("--skip /home/*", "save"),
    ("--skip Shards.*", "save"), ("--skip save", "copyfile"), ("--skip *", "write"),
    ("--own *.py --skip shutil.py", "save"), ("--own nothing --skip rain.py", "Shards.save"),
    ("--own ./numpy/", "save"),
])
def test_skip_and_own(written, options, function):
    result = written([WRITE, EVAL, COPY, NUMPY, SAVE])
    assert result.row("code", *options.split())["function"] == function


def test_the_index_holds_no_choice(written):
    result = written([WRITE, NUMPY, SAVE], times=65_536)
    assert result.row("code", "--own", "numpy")["function"] == "save"
    made = (result.path / "requests.idx").stat().st_mtime_ns
    assert result.row("code")["function"] == "Shards.save" and "Shards.save" in result.text()
    assert (result.path / "requests.idx").stat().st_mtime_ns == made


def test_vtunes_source_line_keeps_files_apart(written):
    rows = written([SAVE], [NUMPY]).report("code", "-group-by", "source-line")
    assert [(row["source"], row["line"]) for row in rows] == [(SAVE["source"], 7),
                                                              (NUMPY["source"], 7)]


def test_data_keeps_whole_names_and_text_does_not(written):
    result = written([WRITE, native(TEMPLATE)])
    [row] = csv.DictReader(result.text("code", "--format", "csv").splitlines())
    assert row["function"] == result.row("code")["function"] == TEMPLATE
    for view in ["summary"], ["slow"], ["code", "--group-by", "function"]:
        assert "db::Table<...>::store" in (text := result.text(*view)) and "std::map" not in text


def test_a_narrow_terminal_keeps_what_tells_rows_apart(written, platio, terminal):
    wrapper = native("write_all", source="/src/utilities_for_files_and_folders.c", line=120)
    result = written([WRITE, wrapper, native("save_index")], [WRITE, wrapper, native("save_table")])
    window = terminal("sh", "-c", '"$@"; read _', "sh", platio.path, "report", "-r", result.path,
                      columns=80, rows=60)
    window.wait_for("write_all from save_index")
    window.wait_for("write_all from save_table")


def test_data_gives_each_frames_language(written):
    result, languages = written([WRITE, CHANNEL, SAVE]), ["native", "java", "python"]
    assert [frame["language"] for frame in result.row("code")["stack"]] == languages
    xml = ElementTree.fromstring(result.run("export", "xml", "--view", "code").stdout)
    [row] = csv.DictReader(result.text("code", "--format", "csv").splitlines())
    assert row["language"] == "python"
    assert [frame.get("language") for frame in xml.iter("frame")] == languages


def test_text_folds_the_interpreters_frames(written):
    frames = [WRITE, CALL, CALL, EVAL, NUMPY, EVAL, SAVE, EVAL, CALL]
    lines = [line.strip() for line in written(frames).text("slow").splitlines()]
    assert lines[-6:] == [
        "write (libc.so.6)", "(3 native frames of python3.11)", "save npyio.py:7",
        "_PyEval_EvalFrameDefault (python3.11)", "> Shards.save /home/u/train.py:7",
        "(2 native frames of python3.11)"]
    assert "native frames" not in written([WRITE, CALL, CALL, EVAL]).text("slow")


def test_an_unread_runtime_is_neither_complete_nor_the_users_code(written):
    read = written([WRITE, EVAL, SAVE], [WRITE, EVAL, NUMPY]).quality()
    assert (read["complete_stacks_pct"], read["own_code_pct"]) == (100, 50)
    unread = written([WRITE, CALL, EVAL], end=UNKNOWN_RUNTIME)
    assert (unread.quality()["complete_stacks_pct"], unread.quality()["own_code_pct"]) == (0, 0)
    assert "; 0% of stacks complete" in unread.text() and "has no lines" not in unread.text()
    assert "runtime could not be read" in unread.row("code")["stack_note"]


def test_slow_shows_what_it_ranks_by(written, platio, terminal):
    stacks = [WRITE, MAIN], [WRITE, SAVE]
    assert written(*stacks).text("slow").split()[0] == "LATENCY"
    result = written(*stacks, throttle_ns=20 * 10**6)
    assert [row["total_ns"] for row in result.report("slow")] == [25 * 10**6, 10**7]
    heading, first, second = map(str.split, result.text("slow", "--no-stacks").splitlines())
    assert heading[:2] == ["TOTAL", "LATENCY"]
    assert [float(line[at]) for line in (first, second) for at in (0, 2)] == [25, 5, 10, 10]

    window = terminal(platio.path, "view", "slow", "-r", result.path)
    window.wait_for(lambda screen: "TOTAL" in screen and "25" in screen.splitlines()[2])
    window.press("I")
    window.wait_for(lambda screen: "TOTAL" in screen and "25" in screen.splitlines()[3])


def test_the_terminal_opens_a_fold_that_is_stepped_into(written, platio, terminal):
    window = terminal(platio.path, "view", "slow", "-r", written([WRITE, CALL, EVAL, SAVE]).path)
    window.wait_for("(2 native frames of python3.11)")
    window.press("[")
    window.wait_for("> _PyEval_EvalFrameDefault")


@pytest.mark.parametrize("column, value", [("directory", "/data/wal"), ("title", "app: writer")])
def test_the_terminal_groups_by_the_users_terms(written, platio, terminal, column, value):
    window = terminal(platio.path, "view", "slow", "-r", written([SAVE], [NUMPY]).path)
    window.wait_for("row 1 of 2")
    window.press("r")
    window.wait_for("Group by")
    window.type(column)
    window.press("Enter")
    window.wait_for(re.compile(rf"by {column} .*row 1 of 1\n.*\n> {value} "))
    window.press("Enter")
    window.wait_for(re.compile(rf"{column}={value} .*row 1 of 2"))
