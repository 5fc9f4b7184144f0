"""The tables that `monitor --parquet` writes as it goes."""

import shutil

import pytest
from collecting import BLOCK, await_recording, read_command
from engines import duckdb
from harness import Result, run, wait_until
from made_up_hosts import Request, host_result


def reads(folder):
    """As each of two tables has them."""
    return {row["n"] for (row,) in duckdb(
        folder, "SELECT count(*) AS n FROM requests WHERE op = 'read' AND file LIKE '%/data'",
        "SELECT sum(requests) AS n FROM code WHERE op = 'read' AND file LIKE '%/data'")}


def names(folder, table):
    return {path.name for path in folder.glob(f"{table}/*/*/*.parquet")}


def test_monitor_and_exports_of_its_result_count_each_read_once(platio, disk, scratch):
    """Parts and intervals both end while reads go on, and at different times."""
    ext4, out = disk("ext4"), scratch / "tables"
    data, made = ext4.create("data", 20 * BLOCK), 0
    monitor = platio.start("--device", ext4.name, "--keep-last", "10", "--max-cost", "100",
                           "--parquet", out, "--parquet-every", "1", analysis="monitor")
    await_recording(platio, monitor)

    def read_until_files(count):
        nonlocal made
        run("sh", "-c", read_command(data, 20))
        made += 20
        return len(names(out, "requests")) >= count
    wait_until(lambda: read_until_files(2), "two files")
    # It ends within a stretch, as a saved incident does.
    incident = Result(scratch / "incident")
    wait_until(lambda: not run("cp", "-rT", monitor.path, incident.path, status=None).returncode,
               "a copy")
    incident.run("export", "parquet", "-o", out)
    wait_until(lambda: read_until_files(5), "five files")
    result = monitor.interrupt()
    assert reads(out) == {made}
    written = names(out, "requests")
    # As if monitor had been killed before it came to them.
    for table in ("stacks", "frames"):
        max(out.glob(f"{table}/*/*/*.parquet")).unlink()
    for copy in (result, incident):
        copy.run("export", "parquet", "-o", out)
    assert names(out, "requests") == written and reads(out) == {made}
    assert duckdb(out, "SELECT count(*) AS n FROM requests ANTI JOIN stacks USING (stack_id) "
                       "WHERE stack_id IS NOT NULL") == [[{"n": 0}]]
    assert not any(path.stat().st_mode & 0o077 for path in [out, *out.rglob("*")])


def test_the_budget_removes_only_monitors_oldest_files(platio, disk, scratch):
    raw, out = disk(None), scratch / "tables"
    options = ["--device", raw.name, "--parquet", out, "--parquet-budget", "1", "--", "true"]
    platio.collect(*options, analysis="monitor")
    first = min(out.glob("marks/*/*/*.parquet"))
    host, day = first.parent.parent, first.parent
    older = shutil.copytree(day, host / "date=2020-01-01")
    other_host = shutil.copytree(host, host.with_name("host=elsewhere"))
    (day / "0-notes.parquet").write_text("not platio's")
    host_result(scratch / "made-up", run("uname", "-n").stdout.strip(), [Request(0)], 10**18).run(
        "export", "parquet", "-o", out)
    others = {*other_host.rglob("*.parquet"), day / "0-notes.parquet",
              *out.glob("*/*/date=2001-09-09/*")}
    platio.collect(*options, analysis="monitor")
    left = set(out.rglob("*.parquet"))
    assert others < left and not older.exists()
    (name,) = {path.name for path in left - others}
    assert name > first.name


@pytest.mark.parametrize("analysis, options, message", [
    ("monitor", ["--parquet", "/proc/no/such"], "--parquet: cannot write in /proc/no/such"),
    ("monitor", ["--parquet-budget", "1m"], "need --parquet"),
    ("disk-io", ["--parquet", "out"], "applies only to monitor"),
])
def test_bad_options_are_refused_before_the_target_runs(root, platio, analysis, options, message):
    refused = platio.collect(*options, "--", "echo", "ran", analysis=analysis, status=None)
    assert refused.returncode and message in refused.stderr and "ran" not in refused.stdout
