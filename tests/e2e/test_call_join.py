"""File calls joined to block requests, against the kernel's own statistics."""

import pytest

from harness import FILE_SYSTEMS, line_of, total

PAGE = 4096
MODES = ("summary", "trace")


@pytest.fixture
def record(platio, workload):
    """Runs a scenario on a disk. Returns the result, and what the kernel counted meanwhile."""
    def collect(disk, scenario, mode, **options):
        before = disk.stat()
        result = platio.collect("--calls", mode, "--device", disk.name, "--",
                                workload("file_calls"), scenario, disk.mount, **options)
        return result, disk.stat() - before
    return collect


def by_line(rows):
    return {int(row["line"].rpartition(":")[2]): row
            for row in rows if "file_calls.c:" in (row["line"] or "")}


@pytest.mark.parametrize("mode", MODES)
def test_a_direct_read_and_its_request_name_each_other(record, disk, mode):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result, counted = record(ext4, "direct", mode)
    calls = [row for row in result.report("call-trace", "--file", "data") if row["call"] == "read"]
    assert [(row["offset"], row["requests"], row["device_bytes"]) for row in calls] == [
        (i * 3 * PAGE, 1, PAGE) for i in range(counted.reads)]
    timed = [row for row in calls if row["device_ns"] is not None]
    assert len(calls) - len(timed) <= result.quality().get("lost_completions", 0)
    assert all(0 < row["device_ns"] < row["duration_ns"] for row in timed)
    assert line_of("file_calls", "the direct read") in [f["line"] for f in calls[0]["stack"]]
    pairs = result.report("call-requests", "--file", "data")
    assert [(row["request_time_ns"], row["sector"], row["offset"]) for row in pairs] == [
        (row["time_ns"], row["sector"], row["offset"]) for row in result.report("requests")]
    assert result.report("call-trace", "--file", "data", "--limit", "3") == result.report(
        "call-trace", "--file", "data")[:3]


def test_a_call_has_no_device_time_if_its_request_has_none(record, disk, workload):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result, _ = record(ext4, "direct", "trace", env={
        "LD_PRELOAD": str(workload("hide_tracepoint", "-shared", "-fPIC")),
        "HIDDEN_TRACEPOINT": "block_rq_complete"})
    assert {(row["call"], row["requests"], row["device_ns"])
            for row in result.report("call-trace", "--file", "data")} == {
        ("open", 0, 0), ("read", 1, None)}


@pytest.mark.parametrize("mode", MODES)
def test_hit_ratio(record, disk, mode):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result, counted = record(ext4, "cache", mode)
    row = result.row("page-cache", "--file", "data")
    assert (row["reads"], row["asked_bytes"]) == (40, 40 * PAGE)
    assert row["device_bytes"] == counted.read_bytes == 10 * PAGE
    assert (row["hit_pct"], row["byte_hit_pct"], row["unused_bytes"]) == (75, 75, 0)
    lines = by_line(result.report("page-cache", "--file", "data", "--group-by", "line"))
    cold = lines[line_of("file_calls", "the cold read")]
    assert (cold["reads"], cold["device_bytes"]) == (10, 10 * PAGE)
    assert cold["call_ns"] > cold["latency_ns"] > 0
    if mode == "trace":
        warm = lines[line_of("file_calls", "the warm read")]
        assert (cold["hit_pct"], warm["hit_pct"]) == (0, 100)
    else:
        kept = result.report("call-trace", "--file", "data", "--faster-than", "1ms")
        assert cold["hit_pct"] is None and all(row["requests"] for row in kept)


@pytest.mark.parametrize("mode", MODES)
def test_readahead_that_nothing_uses(record, disk, mode):
    ext4 = disk("ext4")
    ext4.create("data", 1 << 20)
    result, counted = record(ext4, "first-page", mode)
    row = result.row("page-cache", "--file", "data")
    assert row["unused_bytes"] == counted.read_bytes - PAGE > 0
    assert row["byte_hit_pct"] == 0


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_amplification_by_file_and_line(record, disk, fs):
    made = disk(fs)
    result, counted = record(made, "amplify", "summary")
    rows = result.report("amplification")
    log, bulk = (next(row for row in rows if row["file"] == str(made / name))
                 for name in ("log", "bulk"))
    assert (log["writes"], log["syncs"], log["asked_bytes"]) == (20, 20, 2000)
    assert (log["data_bytes"], log["bytes_per_sync"]) == (20 * PAGE, 100)
    assert log["journal_bytes"] + log["metadata_bytes"] >= 20 * 512
    assert log["amplification"] == pytest.approx(log["device_bytes"] / 2000, rel=0.001)
    assert bulk["data_bytes"] == bulk["asked_bytes"] == 1 << 20
    assert counted.write_bytes * 0.9 < total(rows, "device_bytes") <= counted.write_bytes

    lines = by_line(result.report("amplification", "--group-by", "line"))
    write, sync = (lines[line_of("file_calls", mark)]
                   for mark in ("the small write", "the sync of each"))
    assert (write["asked_bytes"], write["data_bytes"], write["syncs"]) == (2000, 20 * PAGE, 0)
    assert sync["syncs"] == 20 and sync["journal_bytes"] + sync["metadata_bytes"] >= 20 * 512


def test_a_torrent_of_writes_is_exact_by_file_and_not_guessed_by_line(platio, disk):
    ext4 = disk("ext4")
    result = platio.collect("--device", ext4.name, "--", "dd", "if=/dev/zero",
                            f"of={ext4 / 'data'}", "bs=8", "count=51200", "conv=fsync")
    row = result.row("amplification", "--file", ext4 / "data")
    assert (row["writes"], row["asked_bytes"], row["data_bytes"]) == (51200, 409600, 409600)
    lines = result.report("amplification", "--group-by", "line")
    assert total(lines, "data_bytes") == 409600
    assert {(line["asked_bytes"], line["amplification"]) for line in lines} == {(None, None)}
    assert "--calls trace" in result.text("amplification", "--group-by", "line")


def test_writeback_is_joined_to_the_write_and_to_the_sync(record, disk):
    ext4 = disk("ext4")
    result, _ = record(ext4, "amplify", "trace")
    calls = result.report("call-trace", "--file", "log")
    assert [(row["requests"], row["device_bytes"]) for row in calls if row["call"] == "write"] == [
        (1, 100)] * 20
    pairs = result.report("call-requests", "--file", "bulk")
    assert total(pairs, "device_bytes", call="write", link="later") == 1 << 20
    assert total(pairs, "device_bytes", call="sync", link="forced") == 1 << 20
    assert total(pairs, "device_bytes", call="sync", cause="journal") > 0


def test_a_disk_that_is_not_traced_has_no_hits_or_amplification(platio, disk):
    traced, other = disk("ext4"), disk("ext4")
    files = [each.create("data", 1 << 20) for each in (traced, other)]
    script = 'for f; do cat "$f" >/dev/null; echo >>"$f"; sync "$f"; done'
    result = platio.collect("--device", traced.name, "--", "sh", "-c", script, "sh", *files)
    for view, column in ("page-cache", "hit_pct"), ("amplification", "amplification"):
        known, unknown = (result.row(view, "--file", file) for file in files)
        assert known[column] is not None and known["device_bytes"] > 0
        assert (unknown[column], unknown["device_bytes"]) == (None, None)
        shown = result.run("report", view)
        assert "were not traced" in shown.stdout + shown.stderr
