"""The user's files and processes: directory, --name, roll-ups and title, in every front end."""

import codecs
import csv
import json
import re
import shlex
import shutil

import promises
import pytest
import result_format
from harness import Result, total
from made_up import MS, Read, result_of

DERIVED = {"time_ns": "wall_time", "process": "title", "file": "directory", "stack": "language"}
STORED = promises.FOLDER / "v0.1.0"
PATHS = ["/db/base/1", "/db/base/2", "/db/wal/a", "/db/wal/b", "/db/wal/old/c", "/top"]


@pytest.fixture
def database(scratch):
    """The read of each path takes 1 ms more than the one before."""
    return result_of(scratch / "r", [Read(path, n * MS) for n, path in enumerate(PATHS, 1)])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A real recording with rows in nearly every view, in which each process is given a title."""
    result = Result(shutil.copytree(STORED / "result", tmp_path_factory.mktemp("terms") / "r"))
    tasks = [{**task, "title": f"role: {task['process']}"}
             for task in result_format.read(result)["task"]]
    with open(result.path / "000000.plt", "rb") as first:
        header = first.read(result_format.SEGMENT_HEADER_BYTES)
    (result.path / "000009.plt").write_bytes(
        header + b"".join(result_format.encoded(0, "task", tasks)))
    return result


def times(result, key, *options):
    return {row[key]: row["latency_ns"] // MS
            for row in result.report("files", "--group-by", key, *options)}


def columns(result, view):
    return [row["column"] for row in result.report(view, "--list")]


def test_every_view_derives_from_the_columns_that_it_has(stored):
    checked = set()
    for view in promises.views():
        own = columns(stored, view)
        sources = [source for source in DERIVED if source in own]
        assert [name for name in DERIVED.values() if name in own] == [DERIVED[s] for s in sources]
        if not sources:
            continue
        names = ",".join(sources + [DERIVED[source] for source in sources])
        options = ["--group-by", "process"] if view == "hotspots" else []
        for row in stored.report(view, "--columns", names, *options):
            checked.add(view)
            assert "time_ns" not in row or row["wall_time"], view
            assert row.get("title") == (row.get("process") and f"role: {row['process']}"), view
            if (row.get("file") or "").startswith("/"):
                assert row["directory"] == (row["file"].rpartition("/")[0] or "/"), view
    assert len(checked) > 20


@pytest.mark.parametrize("view, amount", [
    ("calls", "count"), ("access", "bytes"), ("call-files", "calls"), ("code", "bytes"),
    ("amplification", "device_bytes"), ("page-cache", "reads"), ("call-trace", "duration_ns")])
def test_groups_and_names_add_up_from_files_and_processes(stored, view, amount):
    files = stored.report(view, "--group-by", "file")
    grouped = stored.report(view, "--group-by", "directory", "--depth", 1)
    expected = total([row for row in files if (row["file"] or "").startswith("/srv/")], amount)
    assert expected and total(grouped, amount, directory="/srv") == expected
    named = stored.report(view, "--group-by", "file", "--name", "/srv/*=ours")
    assert total(named, amount, file="ours") == expected
    assert len([row for row in named if row["file"] == "ours"]) <= 2  # reads and writes
    assert (total(stored.report(view, "--group-by", "title"), amount, title="role: blockio")
            == total(stored.report(view, "--group-by", "process"), amount, process="blockio") > 0)


def test_select_star_does_not_split_a_names_rows(stored):
    def count(columns):
        return len(json.loads(stored.run("sql", f"SELECT {columns} FROM page_cache('line')",
                                         "--name", "*=all", "--format", "json").stdout))

    assert count("*") == count("file") < count("file, directory")


def test_hotspots_group_by_title(stored):
    titles, names = (stored.report("hotspots", "--group-by", key) for key in ("title", "process"))
    assert (total(titles, "samples", title="role: burner")
            == total(names, "samples", process="burner") > 0)


def test_the_released_columns_keep_their_places(database):
    released = ("file,requests,shared_requests,errors,bytes,read_bytes,write_bytes,latency_ns,"
                "latency_max_ns")
    whole = f"{released},directory,container,pod,namespace\n"
    assert database.text("files", "--format", "csv").startswith(whole)
    assert database.run("sql", "SELECT * FROM files", "--format", "csv").stdout.startswith(whole)
    header = database.text("code", "--format", "csv", "--columns", "+host").partition("\n")[0]
    assert header.endswith(
        ",latency_max_ns,estimated,host,title,directory,language,container,pod,namespace")
    assert database.run("sql", "SELECT file FROM files LIMIT 1", "--format", "csv"
                        ).stdout.split() == ["file", "/top"]


def test_a_directory_is_the_parent_cut_to_the_depth(database, scratch):
    assert times(database, "directory") == {"/db/base": 3, "/db/wal": 7, "/db/wal/old": 5, "/": 6}
    assert times(database, "directory", "--depth", 2) == {"/db/base": 3, "/db/wal": 12, "/": 6}
    assert times(database, "directory", "--depth", 1) == {"/db": 15, "/": 6}
    odd = {"pipe:[7]": None, ".../cut/x": ".../cut", "/a//b/": "/a", "/": None, "rel/x": "rel"}
    rows = result_of(scratch / "odd", map(Read, odd)).report("files")
    assert {row["file"]: row["directory"] for row in rows} == odd


def test_the_first_name_that_matches_holds_in_every_front_end(database, scratch):
    names = ["--name", "c=archive", "--name", "*/wal/*=WAL", "--name", "/db/base/[12]=t"]
    expected = {"t": 3, "WAL": 7, "archive": 5, "/top": 6}
    rows = database.report("files", *names)
    assert len(rows) == 4 and {row["file"]: row["latency_ns"] // MS for row in rows} == expected
    sql = database.run("sql", "SELECT file, sum(latency_ns) / 1000000 FROM requests GROUP BY 1",
                       "--format", "csv", *names).stdout.splitlines()
    assert {name: int(ms) for name, ms in csv.reader(sql[1:])} == expected
    assert re.search(r" WAL$", database.text("summary", *names), re.M)
    assert ">WAL<" in database.run("export", "xml", "--view", "files", *names).stdout
    assert "/db/wal/a" not in database.run("html", *names).stdout
    for glob, count in (("WAL", 2), ("/db/wal/a", 1)):
        rows = database.report("requests", "--file", glob, *names)
        assert [row["file"] for row in rows] == ["WAL"] * count
    assert times(database, "directory", "--name", "*=all") == times(database, "directory")


@pytest.mark.parametrize("mark, encoding, ending", [
    (b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (b"", "cp1252", "\r"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")])
def test_a_file_of_names_as_editors_save_it(scratch, mark, encoding, ending):
    result = result_of(scratch / "r", [Read("/a/day=1/x"), Read("/Büro/y"), Read("/#z")])
    lines = ["*/day=1/*=first day", "", " \t", "# /Büro/*=remark", "  /Büro/* = Bücher "]
    (scratch / "names").write_bytes(mark + ending.join(lines).encode(encoding))
    assert set(times(result, "file", "--names", scratch / "names")) == {
        "first day", "Bücher", "/#z"}


def test_names_can_be_piped_or_empty(database):
    piped = database.run("report", "files", "--names", "/dev/stdin", "--format", "json",
                         input="*=all\n")
    assert [row["file"] for row in json.loads(piped.stdout)] == ["all"]
    assert len(database.report("files", "--names", "/dev/null")) == len(PATHS)


@pytest.mark.parametrize("options, message", [
    (["--name", "wal"], "'wal' is not GLOB=NAME"), (["--name", "=x"], "is not GLOB=NAME"),
    (["--name", "x="], "is not GLOB=NAME"), (["--names", "bad"], "bad: line 3: 'b' is not"),
    (["--names", "absent"], "cannot open absent"), (["--names", "."], "Is a directory"),
    (["--depth", "0"], "--depth"), (["--skip", ""], "empty"), (["--own", ""], "empty")])
def test_wrong_terms_are_refused(platio, scratch, options, message):
    (scratch / "bad").write_text("a=1\n\nb\n")
    assert message in platio.run("report", *options, status=2).stderr


def test_suggested_commands_repeat_the_terms(database):
    terms = ["--name", "*/wal/*=it's WAL", "--names", "/dev/null", "--depth", "2", "--skip", "lib*",
             "--skip", "b", "--own", "src/*"]
    lines = re.findall(r"^platio .*", database.text("summary", *terms), re.M)
    assert lines and all(shlex.split(line, comments=True)[-len(terms):] == terms for line in lines)


def test_skip_reaches_blame_in_every_command(platio, stored):
    def functions(*options):
        return {row["function"] for row in stored.report("code", "--process", "blockio", *options)}

    skipped = [word for name in functions() - {None} for word in ("--skip", name)]
    assert skipped and functions(*skipped) != functions()
    changes = json.loads(platio.run("diff", stored.path, stored.path, "--by", "function",
                                    "--process", "blockio", "--format", "json", *skipped).stdout)
    assert {row["name"] for row in changes if row["kind"] == "function"} == functions(*skipped)


def many(pattern, count, latency_ns=MS):
    return [Read(pattern.format(n, n % 20), latency_ns) for n in range(count)]


@pytest.mark.parametrize("reads, expected", [
    (many("/d/train/{1}/{0}", 2000), ["/d/train/* (2,000 files)"]),
    (many("/d/{}", 3), ["/d/0", "/d/1", "/d/2"]),
    ([*many("/d/{}", 1000), Read("/d/index", 100 * MS)], ["/d/* (1,000 other files)", "/d/index"]),
    ([Read("/pg/base/t", 60 * MS), *many("/pg/wal/{}", 20), *many("/pg/s{}/f", 8)],
     ["/pg/base/t", "/pg/wal/* (20 files)", "/pg/* (8 other files)"]),
    ([*many("/a/{}", 9), *many("/a.b/{}", 8), *many("/a/z/{}", 7, 10 * MS)],
     ["/a/z/* (7 files)", "/a/* (9 other files)", "/a.b/* (8 files)"]),
    (many("/{}/f", 9), ["/0/f", "/1/f", "/2/f"])])
def test_the_summary_rolls_up_only_where_the_cost_is_spread(scratch, reads, expected):
    summary = result_of(scratch / "r", reads).text()
    assert re.findall(r" B  (/.*)", summary) == expected


def test_diff_compares_segments_that_share_no_name(platio, scratch):
    before = result_of(scratch / "a", [Read("/old/t", 50 * MS), *many("/old/wal/a{}", 10)])
    after = result_of(scratch / "b", [Read("/new/t", 50 * MS), *many("/new/wal/b{}", 30)])

    def diff(*options, **more):
        return platio.run("diff", before.path, after.path, "--rename=/old=/new", *options, **more)

    def requests(kind, *options):
        rows = json.loads(diff("--format", "json", *options).stdout)
        return {row["name"]: (row["before_requests"], row["after_requests"])
                for row in rows if row["kind"] == kind}

    assert re.findall(r"^(/.*), read", diff().stdout, re.M) == ["/new/wal/*", "/new/t"]
    assert requests("directory") == {"/new/wal/*": (10, 30)} and len(requests("file")) == 41
    failed = diff("--threshold", "time=100%", status=1)
    assert "directory /new/wal/*, read: time rose" in failed.stderr
    assert requests("directory", "--by", "file") == {}
    assert requests("directory", "--by", "directory") == {"/new/wal": (10, 30), "/new": (1, 1)}
    assert requests("directory", "--by", "directory", "--depth", 1) == {"/new": (11, 31)}
    assert requests("file", "--name", "*/wal/*=WAL") == {"WAL": (10, 30), "/new/t": (1, 1)}


def test_titles_split_sums_only_when_named(platio, scratch):
    result = result_of(scratch / "r", [
        Read(title="app"), Read(latency_ns=5 * MS, title="app: writer"), Read(title="", pid=101),
        Read(title="/my apps/app", pid=102)])
    assert [(row["pid"], row["title"], row["requests"]) for row in result.report("processes")] == [
        (100, "app: writer", 2), (101, None, 1), (102, "/my apps/app", 1)]
    assert len(result.report("processes", "--columns", "+title")) == 4
    for query, rows in (("* FROM processes", 3), ("pid, title FROM processes", 4),
                        ("* FROM processes WHERE title = 'app'", 1)):
        assert len(json.loads(result.run("sql", f"SELECT {query}", "--format", "json").stdout)
                   ) == rows, query
    assert total(result.report("code", "--group-by", "title"), "latency_ns", title="app") == MS
    assert re.findall(r" (\d+) +\d+ KiB  direct +(.*?) +\(", result.text()) == [
        ("1", "app: writer"), ("3", "app")]
    assert "app: writer" in result.text("processes")
    assert "TITLE" not in result.text("processes", "--pid", 102)
    assert "app: writer, read" in platio.run("diff", result.path, result.path, "--by", "title",
                                             "--limit", 0).stdout


@pytest.mark.parametrize("dirty, reads, reminds", [
    ((1 << 20) - 4096, 1, False), (1 << 20, 1, True), (1 << 20, 6000, False),
    (2 << 20, 6000, True)])
def test_dirty_data_gets_a_reminder_only_when_it_matters(scratch, dirty, reads, reminds):
    result = result_of(scratch / "r", [Read()] * reads, dirty=[{"origin": 1, "bytes": dirty}])
    assert result.quality()["dirty_bytes"] == dirty
    assert ("still dirty" in result.text()) == reminds


def test_the_terminal_opens_the_requests_of_a_directory(platio, terminal, database):
    window = terminal(platio.path, "view", "files", "-r", database.path, "--name", "c=archive",
                      "--depth", 2, columns=140)
    window.wait_for("archive")
    window.press("r")
    window.wait_for("Group by")
    window.type("directory")
    window.press("Enter")
    window.wait_for(re.compile(r"files by directory.*/db/wal ", re.S))
    window.press("Enter")
    window.wait_for(re.compile(r"directory=/db/wal .*row 1 of 3"))
