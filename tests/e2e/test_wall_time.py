"""The user's clock: wall_time, clock times in --from and --to, and the tracks of latency."""

import json
import math
import random
import re
import shlex
from datetime import datetime, timedelta, timezone

import pytest
import traces
from harness import run
from made_up import MS, S, Read, result_of

# Written out, so that no zone database is needed.
BERLIN, KOLKATA, ST_JOHNS = "CET-1CEST,M3.5.0,M10.5.0/3", "IST-5:30", "NST3:30"


def ns(text):
    return (datetime.fromisoformat(text) - datetime.fromtimestamp(0, timezone.utc)
            ) // timedelta(microseconds=1) * 1000


def ticking(path, start, count, step_s=1, **more):
    return result_of(path, [Read(time_ns=n * step_s * S) for n in range(count)], ns(start), **more)


def report(result, *arguments, zone="UTC"):
    return json.loads(result.run("report", *arguments, "--format", "json", env={"TZ": zone}).stdout)


def seconds(result, *bounds, zone="UTC"):
    return [row["time_ns"] // S for row in report(result, "requests", *bounds, zone=zone)]


def refusal(result, *bounds, zone="UTC"):
    return result.run("report", "requests", *bounds, env={"TZ": zone}, status=1).stderr


@pytest.fixture
def afternoon(scratch):
    return ticking(scratch / "afternoon", "2026-03-01T13:43:57.25Z", 10)


@pytest.mark.parametrize("zone, first", [("UTC", "2026-03-01T13:43:57.250000+00:00"),
                                         (KOLKATA, "2026-03-01T19:13:57.250000+05:30"),
                                         (ST_JOHNS, "2026-03-01T10:13:57.250000-03:30")])
def test_wall_time_is_local_and_has_its_offset(afternoon, zone, first):
    rows = report(afternoon, "requests", zone=zone)
    assert rows[0]["wall_time"] == first
    assert [ns(row["wall_time"]) - row["time_ns"] for row in rows] == [ns(first)] * 10
    summary = afternoon.run("report", env={"TZ": zone}).stdout
    assert f"Started at {first[:10]} {first[11:19]} {first[-6:]}\n" in summary


def test_it_sorts_groups_and_is_in_sql(afternoon):
    last = "2026-03-01T13:44:06.250000+00:00"
    assert report(afternoon, "requests", "--columns", "wall_time", "--sort=-wall_time",
                  "--limit", 1) == [{"wall_time": last}]
    for key in ("wall_time", "time_ns"):
        assert report(afternoon, "requests", "--group-by", key)[-1]["wall_time"] == last
    assert afternoon.run("sql", "SELECT max(wall_time) AS m FROM requests", "--format", "csv",
                         env={"TZ": "UTC"}).stdout.split() == ["m", last]


@pytest.mark.parametrize("zone, start, end", [
    ("UTC", "13:44:00", "13:44:03"), ("UTC", "13:44", "13:44:02.251"),
    (BERLIN, "14:44:00", "13:44:03Z"), (KOLKATA, "10:14:00-03:30", "5.5s"),
    (BERLIN, "2026-03-01T13:44:00Z", "2026-03-01T14:44:03"),
    (BERLIN, "2026-03-01 13:44:00.250 UTC", "2026-03-01 15:44:03,25+02"),
    (ST_JOHNS, "20260301T191400+0530", "2026-03-01 13:44:03 +00:00"), ("UTC", "3", "13:44:03")])
def test_bounds_take_clock_times(afternoon, zone, start, end):
    assert seconds(afternoon, "--from", start, "--to", end, zone=zone) == [3, 4, 5]


def test_bounds_may_lie_outside_and_are_repeated_in_suggestions(platio, afternoon):
    assert seconds(afternoon, "--from", "2026-03-01", "--to", "23:00") == list(range(10))
    summary = afternoon.text("summary", "--from", "13:00Z", "--to", "13:44Z")
    words = shlex.split(re.search(r"^platio (report slow.*)", summary, re.M)[1], comments=True)
    assert len(json.loads(platio.run(*words, "--format", "json").stdout)) == 3


def test_a_time_that_leaves_nothing_is_refused_with_the_recordings_own(afternoon):
    assert ("--from 13:44:00: that is after the recording, which lasted from 2026-03-01 10:13:57 "
            "-03:30 to") in refusal(afternoon, "--from", "13:44:00", zone=ST_JOHNS)
    assert "before the recording" in refusal(afternoon, "--to", "13:44:00", zone=BERLIN)
    assert "must be later" in refusal(afternoon, "--from", "13:44:03", "--to", "13:44:01")


@pytest.mark.parametrize("text", ["24:00", "13:60", "13:44:", "13:44:00.", "13:44:00 CET", "1:2",
                                  "2026-02-30", "2026-03-01T", "9999-01-01", "13:44+1"])
def test_a_malformed_time_is_refused(afternoon, text):
    assert f"'{text}' is not a clock time" in refusal(afternoon, "--from", text)


def test_a_mark_that_reads_as_a_time_stays_a_mark(scratch):
    result = ticking(scratch / "r", "2026-03-01T13:44:00Z", 4,
                     mark=[{"time_ns": 3 * S, "kind": 0, "text": "13:44:01"}])
    assert seconds(result, "--from", "13:44:01") == [3]
    assert "nor a mark" in refusal(result, "--from", "mark:13:44:02")


def test_midnight(scratch):
    result = ticking(scratch / "r", "2026-12-31T23:59:58Z", 5)
    assert seconds(result, "--from", "23:59:59", "--to", "00:00:01") == [1, 2]
    assert seconds(result, "--from", "0:00:01") == [3, 4]
    assert seconds(result, "--from", "23:00", "--to", "01:00") == [0, 1, 2, 3, 4]
    later = ticking(scratch / "later", "2027-01-01T00:00:02Z", 2)
    assert seconds(later, "--from", "23:59") == [0, 1]


def test_a_time_that_comes_twice_needs_its_date_or_offset(scratch):
    days = ticking(scratch / "days", "2026-03-01T12:00:00Z", 40, step_s=3600)
    assert ("write '2026-03-01 13:00:00 +00:00' or '2026-03-02 13:00:00 +00:00'"
            in refusal(days, "--from", "13:00"))
    assert seconds(days, "--from", "2026-03-02 13:00:00 +00:00", "--to", "14:30") == [90000, 93600]
    autumn = ticking(scratch / "autumn", "2026-10-25T00:00:00Z", 4, step_s=1800)
    assert [row["wall_time"][11:] for row in report(autumn, "requests", zone=BERLIN)][1::2] == [
        "02:30:00.000000+02:00", "02:30:00.000000+01:00"]
    assert "comes twice" in refusal(autumn, "--from", "02:15", zone=BERLIN)
    assert seconds(autumn, "--from", "02:15+01:00", zone=BERLIN) == [5400]
    assert "skips that time" in refusal(autumn, "--from", "2026-03-29T02:30", zone=BERLIN)


def test_a_clock_that_was_set_is_followed(scratch):
    result = ticking(scratch / "r", "2026-03-01T12:00:00Z", 4,
                     clocks=[{"time_ns": 2 * S, "wall_ns": ns("2026-03-01T12:10:02Z")}])
    assert [row["wall_time"][14:19] for row in report(result, "requests")] == [
        "00:00", "00:01", "10:02", "10:03"]
    assert seconds(result, "--from", "12:05") == [2, 3]
    assert seconds(result, "--from", "12:10:03") == [3]


def test_hosts_share_one_clock(scratch, afternoon):
    other = ticking(scratch / "other", "2026-03-01T13:44:05Z", 2)
    rows = report(afternoon, "requests", "-r", other.path, "--from", "13:44:05",
                  "--sort", "wall_time")
    assert [(row["host"].rpartition("/")[2], row["wall_time"][17:22]) for row in rows] == [
        ("other", "05.00"), ("afternoon", "05.25"), ("other", "06.00"), ("afternoon", "06.25")]


def test_an_import_without_a_clock_has_none(scratch):
    result = traces.result_of(scratch / "r", [traces.Request(MS)])
    ran = result.run("report", "requests", "--columns", "wall_time", "--format", "json")
    assert json.loads(ran.stdout) == [{"wall_time": None}] and "without a clock" in ran.stderr
    assert "has no wall clock" in refusal(result, "--from", "13:44:00")
    assert "Started" not in result.text()


def test_a_request_lies_between_two_readings_of_date(platio, disk):
    ext4 = disk("ext4")
    read = f"dd if={ext4.create('data', 4096)} of=/dev/null bs=4k count=1 iflag=direct status=none"
    result = platio.collect("--device", ext4.name, "--", "sh", "-c",
                            f"{read}; date -Ins; {read}; date -Ins; {read}")
    start, end = result.stdout.split()[:2]
    row = result.row("requests", "--cause", "direct", "--from", start, "--to", end)
    assert ns(start) <= ns(row["wall_time"]) <= ns(end)
    assert row == result.report("requests", "--cause", "direct")[1]
    assert run("date", "-d", row["wall_time"], "+%s").stdout == f"{ns(row['wall_time']) // S}\n"


def test_latency_tracks_are_of_the_requests_that_completed_in_each_interval(scratch):
    chance = random.Random(1)
    times = [*range(0, S, 20_000), *range(S, 2 * S, 100 * MS), 4 * S]
    reads = [Read(latency_ns=int(chance.lognormvariate(13, 1)), time_ns=time) for time in times]
    expected = {}
    for second in (0, 1, 4):
        own = sorted(read.latency_ns for read in reads
                     if (read.time_ns + read.latency_ns) // S == second)
        for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1)):
            expected[second, f"latency_{name}:sda", "ns"] = pytest.approx(
                own[math.ceil(share * len(own)) - 1], rel=0 if name == "max" else 0.006)
    rows = result_of(scratch / "r", reads).report("timeline", "--interval", "1s")
    assert {(row["time_ns"] // S, row["track"], row["unit"]): row["value"] for row in rows
            if row["track"].startswith("latency")} == expected
