"""`platio diff`, on traces whose every figure is known and on a disk that was made slower."""

import json

import pytest
from traces import Request, result_of

US = 1000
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
