"""`platio import` of interval and counter CSV, and `platio report` on what it brings."""

import collections
import csv
import datetime
import io
import shutil
import socket

import pytest
from harness import BUILD, Result, need_root, run

MS = 1_000_000
Stamps = collections.namedtuple("Stamps", "monotonic raw real tsc error")
INTERVALS = "name,start_tsc.CLOCK_MONOTONIC_RAW,end_tsc,pid,tid\n"
COUNTERS = "tsc.CLOCK_MONOTONIC_RAW,Packets.COUNT,Depth.INST,pid,tid\n"


@pytest.fixture(scope="module")
def recorded(workload, tmp_path_factory):
    need_root()
    path = tmp_path_factory.mktemp("import") / "result"
    script = '"$1" control mark -r "$2" warm && "$0" && "$1" control mark -r "$2" done'
    done = run(BUILD / "platio", "collect", "disk-io", "-r", path, "--",
               "sh", "-c", f"{{ {script}; }} | grep '^[0-9]'", workload("clock_stamps"),
               BUILD / "platio", path)
    return path, [Stamps(*map(int, line.split())) for line in done.stdout.splitlines()]


class Importing(Result):
    """A copy of the recorded result. "{5}" in a file is 5 ms after the first raw stamp."""

    def __init__(self, path, recorded):
        super().__init__(shutil.copytree(recorded[0], path))
        self.first, self.second = recorded[1]

    def fill(self, text):
        return text.format(*(self.first.raw + i * MS for i in range(100)))

    def add(self, text, *options, name="data.csv", encoding="utf-8", status=0):
        file = self.path.parent / name
        file.write_bytes(self.fill(text).encode(encoding))
        return self.run("import", file, *options, status=status)

    def files(self):
        return {path: path.read_bytes() for path in self.path.rglob("*.*") if path.is_file()
                and "index" not in path.name}

    def values(self, columns, *options):
        rows = self.report("imported", "--columns", columns, *options)
        return [tuple(row.values()) for row in rows]


@pytest.fixture
def result(recorded, scratch):
    return Importing(scratch / "result", recorded)


def utc(ns):
    moment = datetime.datetime.fromtimestamp(ns // 10**9, datetime.timezone.utc)
    return f"{moment:%Y-%m-%d %H:%M:%S}.{ns % 10**9:09}"


@pytest.mark.parametrize("clock, stamp", [
    ("CLOCK_MONOTONIC_RAW", lambda at: at.raw), ("UTC", lambda at: utc(at.real)),
    ("RDTSC", lambda at: at.tsc), ("TSC", lambda at: at.tsc)])
def test_every_clock_gives_the_same_moment(result, clock, stamp):
    first, second = result.first, result.second
    if not stamp(first):
        pytest.skip("needs a TSC")
    result.add("name,start_tsc.CLOCK_MONOTONIC,end_tsc,pid,tid\n"
               f"truth,{first.monotonic},{second.monotonic},,\n")
    result.add(f"name,start_tsc.{clock},end_tsc,pid,tid\n"
               f"other,{stamp(first)},{stamp(second)},410,412\n")
    truth, other = result.report("imported", "--sort", "-name")
    assert truth["duration_ns"] == second.monotonic - first.monotonic
    error = first.error + second.error + 100_000
    assert other["time_ns"] == pytest.approx(truth["time_ns"], abs=error)
    assert other["duration_ns"] == pytest.approx(truth["duration_ns"], abs=error)
    assert (other["kind"], other["pid"], other["tid"]) == ("interval", 410, 412)


def test_marks_bound_a_report(result):
    long_ago = max(result.first.raw - 600_000 * MS, 0)
    result.add(INTERVALS + f"inside,{{1}},{{2}},,\nbefore,{long_ago},{{0}},,\n")
    assert result.values("name", "--from", "warm", "--to", "done") == [("inside",)]
    assert result.values("name", "--to", "mark:warm") == [("before",)]
    assert result.values("name", "--from", "done", "--to", "end") == []
    assert "did you mean 'warm'" in result.run("report", "--from", "wram", status=1).stderr
    assert "comes after" in result.run("report", "--from=done", "--to=warm", status=1).stderr


def test_data_becomes_tracks(result):
    result.add(COUNTERS + "{10},1000,4,,\n{50},5000,8,,\n{90},5400,8,,\n")
    result.add(INTERVALS + "load,{10},{90},1,1\nload,{10},{50},1,2\n")
    start = result.values("time_ns", "--limit", "1")[0][0]
    rows = result.report("timeline", "--from", f"{start}ns", "--to", f"{start + 80 * MS}ns",
                         "--interval", "40ms")
    tracks = collections.defaultdict(list)
    for row in rows:
        tracks[row["track"]].append(row["value"])
    assert tracks["imported_rate:Packets"] == pytest.approx([100_000, 10_000], rel=0.02)
    assert tracks["imported:Depth"] == pytest.approx([4, 8], rel=0.02)
    assert tracks["imported_active:load"] == pytest.approx([2, 1], rel=0.02)


CLEAN = COUNTERS.replace("Depth", "Größe") + "{1},1200,7.5,410,\n{2},1234567,0.125,410,\n"
EXPECTED = [("Packets", 410, 1200, 1233367), ("Größe", 410, 7.5, None),
            ("Packets", 410, 1234567, None), ("Größe", 410, 0.125, None)]
SEMICOLONS = CLEAN.replace(",", ";").replace("7.5", "7,5").replace("0.125", "0,125")
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SPELLINGS = {
    "clean": (CLEAN, "utf-8"),
    "byte order mark": (CLEAN, "utf-8-sig"),
    "UTF-16": (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
    "UTF-16 without a mark": (CLEAN, "utf-16-be"),
    "UTF-32": (CLEAN, "utf-32"),
    "UTF-8 across blocks": ("a" + "\U0001f4be" * 3000 + "\n" + CLEAN, "utf-8"),
    "UTF-16 across blocks": ("ab" + "\U0001f4be" * 3000 + "\n" + CLEAN, "utf-16"),
    "Windows-1252": (SEMICOLONS, "cp1252"),
    "returns": (CLEAN.replace("\n", "\r"), "utf-8"),
    "thousands": (SEMICOLONS.replace("1200", "1.200").replace("1234567", "1.234.567"), "utf-8"),
    "quoted commas": (CLEAN.replace("1200", '"1,200"'), "utf-8"),
    "spaces and case": (CLEAN.replace("tsc.CLOCK", "TSC.clock").replace("COUNT", "Count")
                        .replace(",", " , "), "utf-8"),
    "title and empty rows": ('sep=;\n"Run 7, tsc\n;;;;\n' + SEMICOLONS.replace("\n", "\n\n;;;;\n"),
                             "utf-8"),
    "remarks": (CLEAN.replace("tid\n", "tid,Notes\n").replace(",\n", ",,fine\n"), "utf-8"),
    "exponents": (CLEAN.replace("410", "4.10E+02").replace("1200", "1.200e3"), "utf-8"),
    "joined and reversed": (HEADER + SECOND + HEADER + FIRST.rstrip(), "utf-8"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_rows(result, spelling):
    text, encoding = SPELLINGS[spelling]
    result.add(text, encoding=encoding)
    assert result.values("name,pid,value,increase") == EXPECTED
    assert "imported already" in result.add(CLEAN, status=1).stderr


REFUSALS = {
    "line 2: Depth: '1,250' is ambiguous": COUNTERS.replace(",", ";") + "{1};5;1,250;;\n",
    "line 3: it has 6 fields": COUNTERS + "{1},5,1,,\n{2},6,7,5,,\n",
    "line 2: it has 3 fields": COUNTERS + "{1},5,1",
    "line 2: Packets: 'many' is not a number": COUNTERS + "{1},many,1,,\n",
    "'5.00123E+12' has lost digits": COUNTERS + "5.00123E+12,1,1,,\n",
    "line 2: the column 'Depth' is ambiguous": COUNTERS.replace(".INST", "") + "{1},1,1,,\n",
    "a clock of Windows": "tsc.QPC,a.INST\n1,1\n",
    "must end in the name of its clock": "tsc,a.INST\n1,1\n",
    "'01/02/2026 03:04:05' is ambiguous": "tsc.UTC,a.INST\n01/02/2026 03:04:05,1\n",
    "not in the calendar": "tsc.UTC,a.INST\n2026-02-30 03:04:05,1\n",
    "line 2: its time lies over a year before": "tsc.UTC,a.INST\n2001-01-02 03:04:05,1\n",
    "line 2: the interval has no name": INTERVALS + ",{1},{2},,\n",
    "line 2: the interval ends before": INTERVALS + "a,{2},{1},,\n",
    "line 4: 'Total' is the sum": INTERVALS + "a,10,20,,\nb,30,40,,\nTotal,40,60,,\n",
    "line 2: a quote opens": INTERVALS + '"a,{1},{2},,\nb,{1},{2},,\n',
    "no line is a header": "a,1,2,,\n",
    "no rows of data": INTERVALS,
    "line 2 is longer than the limit": INTERVALS + "a" * (2 << 20),
    "limit of 4096 fields": INTERVALS + "," * 5000,
    "this is not text": INTERVALS + "a\0",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(result, message):
    before = result.files()
    assert message in result.add(REFUSALS[message], status=1).stderr
    assert result.files() == before


def test_one_bad_file_keeps_all_out(result, scratch):
    (scratch / "good.csv").write_text(result.fill(CLEAN))
    (scratch / "bad.csv").write_text("nothing\n")
    result.run("import", scratch / "good.csv", scratch / "bad.csv", status=1)
    assert result.report("imported") == []


@pytest.mark.parametrize("mark, value", [("comma", 1.25), ("point", 1250)])
def test_the_user_can_settle_the_decimal_mark(result, mark, value):
    result.add("tsc.CLOCK_MONOTONIC_RAW;a.INST\n{1};1,250\n", "--decimal-mark", mark)
    assert result.values("value") == [(value,)]


def test_a_total_that_falls_has_no_increase(result):
    assert "line 3" in result.add(COUNTERS + "{1},9,,,\n{2},2,,,\n{3},5,n/a,,\n").stderr
    assert result.values("value,increase") == [(9, None), (2, 3), (5, None)]


def test_another_host_needs_utc(result):
    assert "only UTC" in result.add(CLEAN, name="x-hostname-elsewhere.csv", status=1).stderr
    result.add(CLEAN, name=f"x-hostname-{socket.gethostname()}.csv")


def test_a_custom_collector_is_imported(platio, root, scratch):
    script = scratch / "collector"
    script.write_text('#!/bin/sh\n[ "$AMPLXE_COLLECT_CMD" = stop ] || exit 0\n'
                      'date -u "+tsc.UTC,Fans.INST%n%F %T.%N,3" '
                      '>"$AMPLXE_DATA_DIR/fans-hostname-$AMPLXE_HOSTNAME.csv"\n')
    script.chmod(0o755)
    row = platio.collect("--custom-collector", script, "--", "true").row("imported")
    assert (row["name"], row["value"]) == ("Fans", 3)


def test_names_stay_text_in_every_format(result):
    names = ["=1+1", "\x1b[2Jgone", 'a,"b";c\nd', "</script>é"]
    quoted = (name.replace('"', '""') for name in names)
    result.add(INTERVALS + "".join(f'"{name}",{{{i}}},{{9}},,\n' for i, name in enumerate(quoted)))
    assert [name for name, in result.values("name")] == names
    text = result.text("imported", "--format", "csv", "-csv-delimiter", "semicolon")
    assert [row["name"] for row in csv.DictReader(io.StringIO(text), delimiter=";")] == [
        "'=1+1", "\\x1b[2Jgone", *names[2:]]
    text = result.text("imported")
    assert "\x1b" not in text and len(text.splitlines()) == 1 + len(names)


def test_text_shows_the_top_rows_and_says_so(result):
    result.add(INTERVALS + "".join(f"step{i},{{{i}}},{{99}},,\n" for i in range(50)))
    assert "step39" in result.text("imported") and "step40" not in result.text("imported")
    assert "--limit 0" in result.text("imported")
    assert "--limit 0" not in result.text("imported", "--limit", "50")
    assert len(result.report("imported")) == 50


def test_vtune_spelling_of_a_report(result, platio, scratch):
    result.add(INTERVALS + "a,{1},{2},7,\nb,{1},{2},9,\nc,{1},{2},9,\n")
    platio.run("-r", result.path, "-format=csv", "-report", "imported", "-group-by", "process-id",
               "-sort-asc", "rows", "-columns", "pid,rows", "-report-output", "out.csv")
    assert (scratch / "out.csv").read_text() == "pid,rows\n7,1\n9,2\n"
    platio.run("report", "-i", result.path, "imported", "--process=a", "-o", "out.csv", status=1)
    assert (scratch / "out.csv").read_text() == "pid,rows\n7,1\n9,2\n"


def test_several_results_get_a_host_column(result, recorded):
    result.add(CLEAN)
    assert "host" not in result.report("imported")[0]
    assert list(result.report("imported", "-r", recorded[0])[0])[0] == "host"


def test_the_summary_is_the_same_in_json_and_csv(result):
    summary = result.report("summary")
    cells = list(csv.DictReader(io.StringIO(result.text("summary", "--format", "csv"))))
    assert cells and [(cell["view"], int(cell["row"]), cell["column"]) for cell in cells] == [
        (view, number, column) for view, rows in summary.items()
        for number, row in enumerate(rows, 1) for column in row]
