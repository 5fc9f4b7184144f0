"""`platio diff`, on results whose every figure is known and on programs that were made slower."""

import json

import pytest
import result_format
from harness import ROOT
from traces import Request, result_of

US, MS = 1000, 1000_000
READS = [Request(n * US) for n in range(1, 1001)]  # p50 is 500 us, and p99 990 us
WRITES = [Request(300 * US, "logger", "write", 8192)] * 100
STRAY = Request(10 * US, "cron")
SLOW_TAIL = READS[:950] + [Request(2 * each.latency_ns) for each in READS[950:]]


@pytest.fixture
def diff(platio, scratch):
    def run(before, after, *options, status=0):
        for name, requests in ("before", before), ("after", after):
            if not (scratch / name).exists():
                result_of(scratch / name, requests)
        return platio.run("diff", "before", "after", *options, status=status)
    return run


def rows(done):
    return {(row["kind"], row["name"], row["op"]): row for row in json.loads(done.stdout)}


def test_figures_and_their_changes(diff):
    both = READS + WRITES, SLOW_TAIL + [STRAY._replace(op="write", error=-5)]
    found = rows(diff(*both, "--by", "device,process", "--format", "json"))
    for row in found["device", "8:0", "read"], found["process", "app", "read"]:
        assert (row["before_requests"], row["after_bytes"], row["after_max_ns"]) == (
            1000, 4096_000, 2000 * US)
        assert (row["before_time_ns"], row["after_time_ns"]) == tuple(
            sum(each.latency_ns for each in side) for side in (READS, SLOW_TAIL))
        assert [row[f"{side}_p{n}_ns"] / US for side in ("before", "after")
                for n in (50, 90, 99)] == pytest.approx([500, 900, 990, 500, 900, 1980], rel=0.006)
        assert (row["p50_change_pct"], row["max_change_pct"], row["found_in"]) == (0, 100, "both")
    gone, new = found["process", "logger", "write"], found["process", "cron", "write"]
    assert (gone["found_in"], gone["bytes_change_pct"], gone["after_p99_ns"]) == (
        "before", -100, None)
    assert (new["found_in"], new["bytes_change_pct"], new["after_errors"]) == ("after", None, 1)
    assert found["total", None, "all"]["before_bytes"] == 4096_000 + 819_200
    text = diff(*both, "--by", "process", "--limit", "1").stdout
    assert "app" in text and "+100%" in text and "logger" not in text and "less: 2" in text


@pytest.mark.parametrize("options, status", [
    ([], 0), (["--threshold", "20"], 1), (["--threshold", "110%"], 0),
    (["--threshold", "p50,bytes=0"], 0), (["--threshold", "max=100"], 0),
    (["--threshold", "max=99.9"], 1), (["--threshold", "20", "--threshold", "p99=110"], 0),
    (["--threshold", "20", "--to", "0.9s"], 0),
], ids=str)
def test_a_threshold_decides_the_status(diff, options, status):
    done = diff(READS, SLOW_TAIL, *options, status=status)
    assert "change" in done.stdout
    assert ("device 8:0, read: " in done.stderr) == bool(status)


def test_an_improvement_passes_and_a_first_error_does_not(diff, platio):
    failing = [READS[0]._replace(error=-5), *SLOW_TAIL[1:]]
    assert "errors rose from 0 to 1" in diff(READS, failing, "--threshold", "errors=50",
                                             status=1).stderr
    platio.run("diff", "after", "before", "--threshold", "0", "--threshold", "errors=0")


def test_a_small_row_is_spared_aloud(diff, scratch):
    both = READS + [STRAY], READS + [STRAY._replace(latency_ns=50 * US)]
    options = "--by", "process", "--threshold", "20"
    assert "under 1% of the total: 1" in diff(*both, *options).stdout
    diff(*both, *options, "--min-share", "0", "--format", "json", "-o", "out", status=1)
    assert [(row["name"], row["exceeded"]) for row in json.loads((scratch / "out").read_text())
            if row["exceeded"]] == [("cron", "time,p50,p99")]


def test_devices_of_other_names(diff):
    both = READS, [each._replace(minor=16) for each in SLOW_TAIL]
    unpaired = diff(*both, "--threshold", "20", status=1)
    assert "share no device" in unpaired.stdout and "all I/O: p99 rose" in unpaired.stderr
    found = rows(diff(*both, "--rename", "8:0=8:16", "--device", "8:0", "--device", "8:16",
                      "--format", "json"))
    assert found["device", "8:16", "read"]["max_change_pct"] == 100


def test_names_stay_text(diff):
    both = [[Request(n * US, "=1\x1b[31m")] for n in (1, 9)]
    for form in "text", "csv", "json":
        done = diff(*both, "--by", "process", "--threshold", "5", "--format", form, status=1)
        assert "[31m" in done.stdout and "[31m" in done.stderr
        assert "\x1b" not in done.stdout + done.stderr and ",=" not in done.stdout


@pytest.mark.parametrize("options, status, cause", [
    (["--threshold", "5", "--process", "nosuch"], 1, "no threshold can be judged"),
    (["--device", "nosuch"], 1, "neither result has"),
    (["--rename", "8:1=8:0"], 1, "nothing in before is named '8:1'"),
    (["--from", "warm"], 1, "BEFORE: 'warm' is neither"),
    (["--threshold", "5ms"], 2, "not a percentage"),
    (["--threshold", "p98=5"], 2, "'p98' is not one of"),
    (["third"], 2, "unexpected argument"),
])
def test_a_failure_names_its_cause_and_keeps_the_earlier_file(diff, scratch, options, status,
                                                              cause):
    (scratch / "out").write_text("earlier")
    assert cause in diff([STRAY], [STRAY], *options, "-o", "out", status=status).stderr
    assert (scratch / "out").read_text() == "earlier"


def test_the_file_and_function_that_became_slow(platio, slow_disk, workload):
    disk = slow_disk("ext4")
    for folder in "old", "new":
        (disk.mount / folder).mkdir()
    old, new = (disk.create(f"{folder}/data", 1 << 20) for folder in ("old", "new"))
    disk.delay(new, ms=5)
    before, after = (platio.collect("--device", disk.name, "--", workload("habits"), "sips", "bad",
                                    data).path for data in (old, new))
    found = rows(platio.run("diff", before, after, "--rename", f"{old.parent}={new.parent}",
                            "--threshold", "p50=50", "--format", "json", status=1))
    assert found["device", disk.name, "read"]["exceeded"] == "p50"
    for row in found["file", str(new), "read"], found["function", "sips", "read"]:
        assert (row["before_requests"], row["after_requests"], row["exceeded"]) == (256, 256, "p50")
        assert row["after_p50_ns"] >= 5e6


TOTAL = "total", None, "all"
USER_MARK, TARGET_EXIT, END = 0, 3, 4


def mark(at_ms, kind, text):
    return {"time_ns": at_ms * MS, "kind": kind, "text": text}


def made_up(path, ms, line=10, throttle_ms=0, **changed):
    """`db` runs for `ms`, and waits half of that in commit() and 1 ms in scan()."""
    waits = {"time_ns": 0, "duration_ns": ms * MS, "task": 2, "kind": 3, "count": 1}
    records = {
        "fact": [{"name": name, "text": text, "number": 1} for name, text in [
            ("block_tracing", ""), ("analysis", "disk-io"), ("command", "db")]],
        "disk": [{"id": 1, "name": "sda"}],
        "task": [{"id": 2, "pid": 7, "tid": 7, "flags": 1, "process": "db"},
                 {"id": 3, "pid": 8, "tid": 8, "flags": 0, "process": "cp"}],
        "frame": [{"id": 10 + n, "function": name, "module": "/db", "source": "db.c", "line": line}
                  for n, name in enumerate(["main", "commit", "scan"])],
        "stack": [{"id": 20, "frames": [11, 10]}, {"id": 21, "frames": [12, 10]}],
        "origin": [{"id": 4, "task": 2}, {"id": 5, "task": 3}],
        "request": [{"time_ns": 100 * MS, "disk": 1, "origin": 4, "bytes": 4096,
                     "device_ns": 4 * MS, "throttle_ns": throttle_ms * MS, "part_origins": [4, 5],
                     "part_bytes": [3072, 1024]}],
        "thread_span": [{"time_ns": 0, "duration_ns": ms * MS, "task": 2}],
        "wait_total": [{**waits, "stack": 20, "wait_ns": ms * MS // 2},
                       {**waits, "stack": 21, "wait_ns": MS}],
        "mark": [mark(100, USER_MARK, "warm"), mark(ms - 100, USER_MARK, "done"),
                 mark(ms, TARGET_EXIT, "exited with status 0"),
                 mark(ms + 500, END, "the target ended")],
        **changed}
    result_format.write(path, {name: rows for name, rows in records.items() if rows})


def test_run_time_and_waits_by_stack_whatever_their_lines(diff, scratch):
    made_up(scratch / "before", 1000)
    made_up(scratch / "after", 1500, line=99)
    found = rows(diff(None, None, "--threshold", "run,wait=40", "--format", "json", status=1))
    assert [found[TOTAL][f"{side}_{metric}_ns"] / MS for metric in ("run", "wait")
            for side in ("before", "after")] == [1000, 1500, 501, 751]
    commit, scan = found["stack", "commit;main", "sync"], found["stack", "scan;main", "sync"]
    assert (commit["wait_change_pct"], commit["exceeded"], commit["after_bytes"]) == (
        50, "wait", None)
    assert (scan["wait_change_pct"], scan["exceeded"]) == (0, None)
    assert (found[TOTAL]["exceeded"], found[TOTAL]["syncs_change_pct"]) == ("run,wait", None)
    lines = diff(None, None, "--threshold", "run,wait=51").stdout.splitlines()
    assert lines[1].split() == "1 s 1.50 s +50% run time".split()
    assert lines[3].split() == "500 ms 750 ms +50% sync at commit < main".split()
    phase = rows(diff(None, None, "--from", "warm", "--to", "done", "--format", "json"))[TOTAL]
    assert (phase["before_run_ns"], phase["after_run_ns"]) == (800 * MS, 1300 * MS)


@pytest.mark.parametrize("kinds", ["total", "device,process"])
def test_throttled_time_counts_and_is_shared(diff, scratch, kinds):
    made_up(scratch / "before", 1000)
    made_up(scratch / "after", 1000, throttle_ms=36)
    found = rows(diff(None, None, "--by", kinds, "--format", "json"))
    assert {key[1]: (row["after_time_ns"] / MS, row["after_max_ns"] / MS)
            for key, row in found.items()} == {
        None: (40, 40), **({} if kinds == "total" else {"sda": (40, 40), "db": (30, 40),
                                                        "cp": (10, 40)})}
    assert found[TOTAL]["p50_change_pct"] == pytest.approx(900, rel=0.02)


@pytest.mark.parametrize("metric, changed, options, why", [
    ("run", {"mark": [mark(900, END, "the duration was reached")]}, [], "was stopped before"),
    ("run", {"mark": [mark(900, TARGET_EXIT, "exited with status 0"),
                      mark(901, END, "interrupted")]}, [], "was stopped before"),
    ("run", {"mark": []}, [], "has not ended"),
    ("run", {}, ["--to", "0.5s"], "must be marks"),
    ("run", {}, ["--process", "db"],
     "(--pid, --process, --cgroup, --container, --pod, --namespace) does not apply"),
    ("wait", {"thread_span": [], "wait_total": []}, [], "no waits were recorded"),
    ("wait", {}, ["--device", "sda"], "(--device) does not apply"),
    ("wait", {}, ["--process", "cp"], "nothing of a target passes"),
    ("syncs", {}, [], "no file calls were recorded"),
])
def test_what_was_not_measured_is_null_and_passes_nothing(diff, scratch, metric, changed, options,
                                                          why):
    made_up(scratch / "before", 1000)
    made_up(scratch / "after", 1000, **changed)
    done = diff(None, None, *options, "--format", "json")
    assert rows(done)[TOTAL][f"{metric}_change_pct"] is None and why in done.stderr
    refused = diff(None, None, *options, "--threshold", f"{metric}=50", status=1)
    assert f"no threshold on {metric}" in refused.stderr and why in refused.stderr


def test_waits_of_the_first_release_are_not_held_against_todays(platio):
    old, new = ROOT / "tests/compat/v0.1.0/result", platio.collect("--", "sleep", "0.1").path
    refused = platio.run("diff", old, new, "--threshold", "wait=50", status=1)
    assert "no threshold on wait" in refused.stderr and "an older platio" in refused.stderr
    for same in old, new:
        platio.run("diff", same, same, "--threshold", "wait=50")


def test_a_program_that_never_waited_has_a_wait_of_zero(diff, scratch):
    made_up(scratch / "before", 1000, wait_total=[], request=[])
    made_up(scratch / "after", 1000)
    assert "wait rose from 0" in diff(None, None, "--threshold", "wait=50", status=1).stderr


def test_a_run_that_failed_is_pointed_out(diff, scratch):
    made_up(scratch / "before", 1000)
    made_up(scratch / "after", 300, fact=[{"name": name, "number": 3} for name in (
        "block_tracing", "analysis", "command", "exit_status")])
    assert "The program of after ended with status 3" in diff(None, None).stdout


def test_an_imported_trace_says_nothing_of_its_program(diff):
    text = " ".join(diff(READS, READS).stdout.split())
    assert "Not measured: run time, waits, syncs, amplification; the trace was imported" in text
    assert "was imported" in diff(READS, READS, "--threshold", "run=5", status=1).stderr


def test_the_same_reads_under_a_cgroup_limit(platio, disk, limited):
    device = disk(None)
    reader = ["dd", f"if={device.path}", "of=/dev/null", "iflag=direct", "bs=4k", "count=40"]
    free, held = (platio.collect("--device", device.name, "--", *prefix, *reader).path
                  for prefix in ([], limited(device)))
    found = rows(platio.run("diff", free, held, "--threshold", "time,p50=30%", "--format", "json",
                            status=1))
    assert "time" in found[TOTAL]["exceeded"]
    # 40 reads at 50 a second
    for metric in "run", "wait", "time":
        assert found[TOTAL][f"after_{metric}_ns"] > 400 * MS
    assert found["finding", "throttled", "all"]["found_in"] == "after"
    failed = platio.run("diff", free, held, "--threshold", "run,wait=30%", status=1)
    assert "the program: wait rose" in failed.stderr and "Finding new: throttled" in failed.stdout


def test_syncs_and_amplification(platio, disk, workload):
    device = disk("ext4")
    data = device.create("data", 1 << 20)

    def collect(*command, calls="summary", status=0):
        written = device.stat().write_bytes
        result = platio.collect("--device", device.name, "--calls", calls, "--", *command,
                                status=status)
        return result.path, device.stat().write_bytes - written

    def total(*results):
        return rows(platio.run("diff", *results, "--format", "json"))[TOTAL]

    (once, _), (each, written), (by_flag, _) = (
        collect(workload("habits"), *habit.split(), data)
        for habit in ("commits good", "commits bad", "synced bad"))
    row = total(once, each)
    assert (row["before_syncs"], row["after_syncs"], total(once, by_flag)["after_syncs"]) == (
        1, 40, 40)
    assert row["after_amplification"] == pytest.approx(written / (40 * 4096), rel=0.1)
    assert "syncs rose from 1 to 40" in platio.run("diff", once, each, "--threshold", "syncs=0",
                                                   status=1).stderr

    blind, _ = collect(workload("habits"), "commits", "bad", data, calls="none")
    done = platio.run("diff", each, blind, "--format", "json")
    assert rows(done)[TOTAL]["after_syncs"] is None and "did not record the same" in done.stderr
    assert "finding" not in {kind for kind, _, _ in rows(done)}

    killed, _ = collect("sh", "-c", f"dd if=/dev/zero of={device / 'new'} bs=1M count=4; kill $$",
                        status=None)
    row = total(once, killed)
    assert row["before_run_ns"] and row["after_run_ns"] is None
    assert row["after_amplification"] is None  # its data is still dirty
