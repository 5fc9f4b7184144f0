"""What the commands that read results do with filters, options and outputs, on a stored result."""

import shlex
import shutil
import signal

import promises
import pytest
import result_format
from harness import Result, wait_until


@pytest.fixture
def stored(scratch):
    return Result(shutil.copytree(promises.FOLDER / "v0.1.0" / "result", scratch / "result"))


def left_out(summary):
    _, found, rest = summary.partition("cannot apply the filter: ")
    return set(rest.strip().split(", ")) if found else set()


@pytest.mark.parametrize("options, parts", [
    ([], set()),
    (["--file", "table"], {"waits", "advice", "dpdk"}),
    (["--op", "read"], {"waits", "calls", "advice", "dpdk"}),
    (["--cause", "direct"], {"waits", "calls", "advice", "dpdk"}),
    (["--min-bytes", "64k"], {"waits", "calls", "advice", "dpdk"}),
    (["--slower-than", "1us"], {"waits", "calls", "advice", "dpdk"}),
])
def test_the_summary_names_the_parts_that_cannot_apply_a_filter(stored, options, parts):
    summary = stored.text("summary", *options)
    assert left_out(summary) == parts
    assert ("Waiting" in summary, "File calls" in summary) == (
        "waits" not in parts, "calls" not in parts)


def test_waits_and_calls_are_marked_as_those_of_all_devices(stored):
    summary = stored.text("summary", "--device", stored.row("devices")["device"])
    assert "Waiting (all devices)\n" in summary and "File calls (all devices): 217," in summary
    assert ", 1 sync\n" in summary


def test_waiting_within_a_function(stored):
    summary = stored.text("summary", "--function", "do_read")
    assert "in 10 waits" in summary and "overlap could" not in summary


def test_the_next_command_keeps_the_filter(stored, platio):
    device = stored.row("devices")["device"]
    pid = str(stored.report("requests")[0]["pid"])
    options = ["--device", device, "--op", "read,flush", "--cause", "direct", "--pid", pid,
               "--process", "blockio", "--file", "*tab['l]e", "--function", "do_read",
               "--slower-than", "1001ns", "--faster-than", "2s", "--min-bytes", "8192",
               "--max-bytes", "65536", "--from", "1ms", "--to", "9s", "--with-own"]
    line = stored.text("summary", *options).split("\nNext\n")[1].splitlines()[0]
    words = shlex.split(line, comments=True)
    assert words == ["platio", "report", "slow", "-r", str(stored.path), *options]
    assert len(platio.run(*words[1:], "--format", "csv").stdout.splitlines()) == 1 + 2


def test_a_limit_of_0_lifts_the_limits_of_the_summary(stored):
    assert [len(stored.report("summary", *limit)["slow"])
            for limit in ([], ["--limit", "3"], ["--limit", "0"])] == [10, 3, 17]


def test_a_result_is_not_counted_twice(stored, scratch):
    (scratch / "link").symlink_to(stored.path)
    assert "the same result" in stored.run("report", "-r", scratch / "link", status=1).stderr


def test_groups_of_buckets_keep_times_and_sizes_apart(stored):
    rows = stored.report("histogram", "--op", "read", "--group-by", "op")
    assert {row["metric"]: row["count"] for row in rows} == {"latency": 10, "size": 10}
    rows = stored.report("call-histogram", "--group-by", "call")
    assert {row["metric"] for row in rows if row["call"] == "read"} == {"duration", "size"}


@pytest.mark.parametrize("view", ["fault-sites", "waits"])
def test_rows_that_tie_keep_their_order(stored, view):
    assert len(stored.report(view)) > 2
    assert len({stored.text(view, "--sort", "pid", "--format", "csv") for _ in range(6)}) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(stored, platio, spawn, scratch, number):
    folder = scratch / "out"
    folder.mkdir()
    (folder / "answer").write_text("earlier")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    process = spawn("env", "--default-signal", platio.path, "sql", endless, "-r", stored.path,
                    "-o", folder / "answer")
    wait_until(lambda: list(folder.glob("*.tmp")), "the temporary file")
    process.signal(number)
    assert process.wait(None).returncode in (-number, 128 + number)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("answer", "earlier")]


def test_the_output_cannot_replace_a_segment(stored, platio):
    segment = stored.path / "000000.plt"
    before = segment.read_bytes()
    for command in ["report"], ["export", "xml"], ["html"], ["sql", "SELECT 1"]:
        assert "being read" in stored.run(*command, "-o", segment, status=1).stderr
    assert "being read" in platio.run("diff", stored.path, stored.path, "-o", segment,
                                      status=1).stderr
    assert segment.read_bytes() == before
    stored.run("report", "-o", stored.path / "summary.txt")


@pytest.mark.parametrize("command, cause", [
    *((f"report {view} --group-by zz", "zz") for view in (
        "hotspots", "access", "amplification", "page-cache", "call-files", "call-windows")),
    ("report code --interval 1s", "--interval applies only"),
    ("export folded --sort x", "--sort does not apply"),
    ("export perfetto --limit 3", "--limit does not apply"),
    ("export sqlite --view nope", "no view named"),
    ("export sqlite --view code --interval 1s", "--interval applies only"),
    ("export xml --view code --sort zz", "no column 'zz'"),
    ("export xml --view summary --columns pid", "do not apply to the summary"),
    ("export xml --metric bytes", "--metric does not apply"),
    ("export xml --interval 1s", "--interval applies only"),
    *((f"export sddf --{option} 1", f"--{option} does not apply") for option in (
        "limit", "sort", "columns", "group-by", "metric", "view")),
])
def test_wrong_usage_exits_with_2(stored, command, cause):
    assert cause in stored.run(*command.split(), status=2).stderr


@pytest.mark.parametrize("view", ["timeline", "thread-timeline", "call-windows"])
def test_views_over_time_take_an_interval(stored, view):
    assert len(stored.report(view, "--interval", "1ms")) >= len(stored.report(view)) > 0


@pytest.mark.parametrize("form", ["sddf", "xml"])
def test_exports_of_records_warn_of_losses(stored, scratch, form):
    lossy = result_format.write(scratch / "lossy", {"tally": [{"name": "lost_calls", "count": 3}]})
    assert "lacks 3 events" in lossy.run("export", form).stderr
    assert "lacks" not in stored.run("export", form).stderr


def test_perfetto_says_what_a_filter_leaves_whole(stored, scratch):
    def remarks(*options):
        return stored.run("export", "perfetto", "-o", scratch / "trace", *options).stderr

    assert "not the threads' calls and waits" in remarks("--op", "read")
    assert "not the threads' waits" in remarks("--file", "table")
    assert not remarks("--pid", "16")


def test_an_imported_blktrace_has_no_targets(stored, platio, scratch):
    stored.run("export", "blktrace", "-o", scratch / "trace")
    platio.run("import", scratch / "trace", "-r", scratch / "imported")
    summary = Result(scratch / "imported").text()
    assert "(not captured)" in summary and "not a target" not in summary
