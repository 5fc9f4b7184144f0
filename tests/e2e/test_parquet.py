"""`export parquet`, as DuckDB and Spark read it."""

import json
import random
import shutil
import stat

import engines
import pytest
import result_format
from collecting import NOBODY, SUDO
from engines import duckdb
from harness import BUILD, ROOT, Result, run
from made_up_hosts import (DAY, MARCH_1, MS, US, Request, S, add_segment, host_result,
                           records_of)

RELEASE = ROOT / "tests" / "compat" / "v0.1.0" / "result"
TOTALS = """SELECT (SELECT count(*) FROM requests) AS listed,
                   (SELECT sum(requests) FROM code) AS code,
                   (SELECT sum(requests) FROM lines) AS lines,
                   (SELECT sum(requests) FROM devices) AS devices"""


@pytest.fixture(params=engines.NAMES)
def engine(request):
    return engines.engine(request.param)


def export(result, folder, *options, **settings):
    return result.run("export", "parquet", "-o", folder, *options, **settings)


def sql(result, query, *options):
    return json.loads(result.run("sql", "--format", "json", *options, query).stdout)


def counted(folder):
    """The number of requests, on which all tables must agree."""
    (count,) = set(duckdb(folder, TOTALS)[0][0].values())
    return count


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_order(rows):
    return sorted((list(row.values()) for row in rows), key=repr)


def comparable(rows, names):
    """JSON has six digits of a real, and SQLite has numbers for truth values."""
    def plain(value):
        if isinstance(value, float) and not value.is_integer():
            value = float(f"{value:.6g}")
        return float(value) if isinstance(value, (int, float)) else value
    return sorted(repr([plain(row[name]) for name in names]) for row in rows)


def test_every_view_has_the_values_of_platios_own_sql(platio, scratch):
    """On a real recording. Each column of each row is compared, but for stacks and clock times."""
    result = Result(shutil.copytree(RELEASE, scratch / "result"))
    listed = json.loads(platio.run("report", "--list", "--format=json").stdout)
    views = [row["view"] for row in listed if row["view"] not in ("summary", "quality")]
    export(result, scratch / "out", f"--view={','.join(views)},lines,periods,quality",
           "--columns=all")
    tables = {view: rows for view in (view.replace("-", "_") for view in views)
              if (rows := sql(result, f"SELECT * FROM {view}"))}
    assert len(tables) > 25
    assert {path.name for path in (scratch / "out").iterdir()} == {
        *tables, "lines", "periods", "quality", "stacks", "frames"}
    read = duckdb(scratch / "out", *(f"FROM platio('{table}')" for table in tables))
    for (table, expected), rows in zip(tables.items(), read):
        names = [name for name in expected[0]
                 if name != "wall_time" and not name.endswith(("stack", "stack_id"))]
        assert comparable(rows, names) == comparable(expected, names), table


def test_sums_and_stacks_equal_platios_over_several_row_groups(engine, scratch):
    run(BUILD / "bench" / "synthesize_host", scratch / "result", 1, 270_000)
    result = Result(scratch / "result")
    export(result, scratch / "out")
    queries = [
        """SELECT device, op, file, tid, count(*) AS n, sum(bytes) AS bytes, sum(sector) AS sector,
                  sum(latency_ns) AS latency, sum(queue_ns * cpu) AS mixed,
                  count(throttle_ns) AS none, sum(requests.offset % (latency_ns + 1)) AS paired
           FROM requests GROUP BY 1, 2, 3, 4""",
        """SELECT f.function, f.line, sum(latency_ns) AS latency
           FROM code JOIN frames f USING (stack_id) WHERE depth IN (0, 20) GROUP BY 1, 2"""]
    for query, rows in zip(queries, engine(scratch / "out", *queries)):
        assert in_order(rows) == in_order(sql(result, query.replace(".offset", '."offset"')))


def test_numbers_of_any_width_and_any_pattern_of_nulls_come_back(scratch):
    """A flush has no sector. Each host has a file, whose encodings are chosen apart."""
    chance, expected, results = random.Random(1), [], []
    for host, (count, bits, step) in enumerate([(1, 5, 0), (2, 62, 0), (129, 62, 0), (700, 3, 0),
                                                (1000, 11, 1), (1025, 33, 1), (999, 56, 1)]):
        records = records_of(f"h{host}", [Request(i * US) for i in range(count)])
        sector, is_flush = 0, False
        for number, request in enumerate(records["request"]):
            sector = sector * step + chance.getrandbits(chance.choice([bits, bits, 1]))
            sector %= 1 << 62
            is_flush ^= chance.random() < 0.1
            request.update(sector=sector, op=3 * is_flush, bytes=number)
            expected.append([f"h{host}", number, None if is_flush else sector])
        results.append(result_format.write(scratch / f"r{host}", records, start_wall_ns=MARCH_1))
    export(results[0], scratch / "out", *(f"-r{result.path}" for result in results[1:]))
    (rows,) = duckdb(scratch / "out", "SELECT host, bytes, sector FROM requests ORDER BY 1, 2")
    assert [list(row.values()) for row in rows] == expected


def test_awkward_names_stay_text_and_stacks_have_one_id_on_all_hosts(engine, scratch):
    names = {"/a'b\"c": None, "/new\nline\t\x1b": None, "/ünï/文😀": None, "/%41 =;\\": None,
             "/bad\udcff\udcc3(\udced\udca0\udc80": "/bad\\xff\\xc3(\\xed\\xa0\\x80"}
    hosts = {"007": None, "7": None, "NULL": None, "../up/x=1": None,
             "it's \"%41\" *[a]{b}:#?": None, "new\nline": "new\\x0aline",
             "é\udcff": "\\xc3\\xa9\\xff", "": None}
    for number, host in enumerate(hosts):
        requests = [Request(0, 1 + i, function=name, file=name) for i, name in enumerate(names)]
        export(host_result(scratch / f"r{number}", host, requests, first_id=1 + 100 * number),
               scratch / "out")
    by_host, by_name, pinned = engine(
        scratch / "out", "SELECT host, count(*) AS n FROM requests GROUP BY host",
        """SELECT file, f.function, count(*) AS n, sum(latency_ns) AS ns
           FROM requests JOIN frames f USING (stack_id) JOIN stacks USING (stack_id)
           WHERE depth = 0 GROUP BY 1, 2, stack_id""",
        "SELECT stack_id FROM stacks WHERE stack LIKE 'main;/a%'")
    assert in_order(by_host) == sorted(([shown or host or None, len(names)]
                                        for host, shown in hosts.items()), key=repr)
    assert in_order(by_name) == sorted(([shown or name] * 2 + [len(hosts), len(hosts) * (1 + i)]
                                        for i, (name, shown) in enumerate(names.items())), key=repr)
    # Tables that earlier releases wrote hold this id.
    assert pinned == [{"stack_id": 8150002121927380260}]


def test_rows_have_the_date_on_which_they_happened(engine, scratch):
    """It begins a second before midnight. After 10 s the clock is set back by an hour."""
    start = MARCH_1 - S
    times = [-DAY, 0, S - US, S, 2 * S, 11 * S, 3700 * S]
    result = host_result(scratch / "result", "a", [Request(time) for time in times], start,
                         clocks=[{"time_ns": 10 * S, "wall_ns": start + 10 * S - 3600 * S}])
    export(result, scratch / "out", env={"TZ": "Asia/Tokyo"})
    listed, summed = engine(
        scratch / "out", """SELECT CAST(date AS STRING) AS day, CAST(wall_time AS STRING) AS clock
                            FROM requests ORDER BY sector""",
        "SELECT CAST(date AS STRING) AS day, sum(requests) AS n FROM lines GROUP BY 1")
    assert [row["clock"].removesuffix("+00") for row in listed] == [
        "2026-02-27 23:59:59", "2026-02-28 23:59:59", "2026-02-28 23:59:59.999999",
        "2026-03-01 00:00:00", "2026-03-01 00:00:01", "2026-02-28 23:00:10", "2026-03-01 00:01:39"]
    assert all(row["clock"].startswith(row["day"]) for row in listed)
    assert in_order(summed) == [["2026-02-27", 1], ["2026-02-28", 3], ["2026-03-01", 3]]


def test_sampled_stacks_are_made_up_for(scratch):
    """Of 80 quick reads of many files one in eight has a stack. The rare caller always has one."""
    requests = [Request(i, MS, None if i % 8 else "often", file=f"/f{i}", sampling=8)
                for i in range(80)] + [Request(i, MS, "rare") for i in range(20)]
    export(host_result(scratch / "result", "a", requests), scratch / "out")
    answer, weighed = duckdb(
        scratch / "out", (engines.SQL / "costliest-lines.sql").read_text(),
        "SELECT function, sum(stack_weight) AS n FROM requests GROUP BY 1 ORDER BY 1")
    assert [(row["function"], row["requests"]) for row in answer] == [("often", 80), ("rare", 20)]
    assert answer[0]["estimated"]
    assert [list(row.values()) for row in weighed] == [["often", 80], ["rare", 20], [None, 0]]


def test_layers_and_lost_requests_add_up_as_in_reports(scratch):
    records = records_of("a", [Request(0, disk="dm-0"), Request(1, disk="sda")])
    upper, lower = records["disk"]
    upper.update(flags=2, lower="sda"), lower.update(flags=0, lower="")
    records["unrecorded"] = [{"time_ns": 5, "disk": lower["id"], "lost": 3, "lost_bytes": 999}]
    records["tally"] = [{"time_ns": 5, "name": "lost_requests", "count": 3}]
    result = result_format.write(scratch / "result", records, start_wall_ns=MARCH_1)
    assert "lacks 3 events" in export(result, scratch / "out").stderr
    assert duckdb(scratch / "out", "SELECT device FROM requests WHERE counted",
                  "SELECT sum(bytes) AS n FROM lines",
                  "SELECT value FROM quality WHERE name = 'lost_events'") == [
        [{"device": "sda"}], [{"n": 4096 + 999}], [{"value": 3}]]


def flight_recorder(path, first, last, requests_in_last=10):
    """Its parts `first` to `last`. Each has a cut, and a request that began long before."""
    records = records_of("a", [Request(0)])
    (request,) = records.pop("request")
    result = result_format.write(path, records | {"clocks": [{"time_ns": 0, "wall_ns": MARCH_1}]},
                                 start_wall_ns=MARCH_1)
    for part in range(first, last + 1):
        at = part * 10 * S
        requests = [request | {"time_ns": at + i * S if i else 0} for i in range(10)]
        requests = requests[:requests_in_last] if part == last else requests
        after_cut = [("cut", [{"time_ns": at + 5 * S}]), ("request", requests[5:])]
        add_segment(result, part + 1, ("part", [{"time_ns": at}]), ("request", requests[:5]),
                    *(after_cut if requests[5:] else []))
    return result


def test_overlapping_copies_of_a_recording_count_once_in_any_order(scratch):
    copies = [flight_recorder(scratch / "early", 0, 1, 3),
              flight_recorder(scratch / "middle", 1, 2, 7),
              flight_recorder(scratch / "late", 2, 3)]
    for name, order, counts in [("forward", copies, [13, 27, 40]),
                                ("backward", copies[::-1], [20, 30, 40])]:
        for result, count in zip(order, counts):
            export(result, scratch / name)
            assert counted(scratch / name) == count
    before = files(scratch / "forward")
    assert "were left as they are" in export(copies[0], scratch / "forward").stderr
    assert files(scratch / "forward").keys() == before.keys() and counted(scratch / "forward") == 40


def test_a_wait_stays_whole_when_a_copy_begins_within_it(scratch):
    for first in (0, 1):
        result = flight_recorder(scratch / f"from{first}", first, 1)
        add_segment(result, 9, ("wait_total", [{"time_ns": 5 * S, "duration_ns": 10 * S, "count": 1,
                                                "wait_ns": 10 * S, "max_ns": 10 * S}]))
        export(result, scratch / "out")
        assert duckdb(scratch / "out", "SELECT sum(wait_ns) AS ns FROM platio('waits')") == [
            [{"ns": 10 * S}]]


def test_a_result_that_grew_replaces_its_files_and_another_recording_adds_to_them(scratch):
    for name, count, start, total in [("young", 3, 0, 3), ("grown", 5, 0, 5), ("other", 5, 1, 10)]:
        export(host_result(scratch / name, "a", map(Request, range(count)), MARCH_1 + start),
               scratch / "out")
        assert counted(scratch / "out") == total


def test_a_damaged_copy_replaces_no_sound_rows(scratch):
    result = host_result(scratch / "result", "a", map(Request, range(5)))
    add_segment(result, 1, ("request", records_of("a", [Request(9)])["request"]))
    export(result, scratch / "out")
    segment = result.path / "000001.plt"
    segment.write_bytes(segment.read_bytes()[:-4] + b"oops")
    assert "1 damaged chunks" in export(result, scratch / "out").stderr
    assert counted(scratch / "out") == 6


def test_platios_own_requests_are_added_and_then_stay(scratch):
    records = records_of("a", [Request(0), Request(1, pod="own")])
    records["task"][1]["flags"] = 4
    result = result_format.write(scratch / "result", records, start_wall_ns=MARCH_1)
    for options, count in [([], 1), (["--with-own"], 2), ([], 2)]:
        export(result, scratch / "out", *options)
        assert counted(scratch / "out") == count


def test_filters_neither_count_twice_nor_take_rows_away(scratch):
    result = host_result(scratch / "result", "a", [Request(i, op=i % 3 // 2) for i in range(9)])
    out = scratch / "out"
    for _ in range(2):
        export(result, out, "--op", "write")
    assert counted(out) == 3
    before = files(out)
    assert "other filters" in export(result, out, "--op", "read", status=1).stderr
    assert files(out) == before
    export(result, out)
    assert counted(out) == 9
    before = files(out)
    export(result, out, "--op", "read")
    assert files(out) == before


def test_other_views_keep_the_stacks_of_the_usual_ones(scratch):
    result = Result(shutil.copytree(RELEASE, scratch / "result"))
    export(result, scratch / "out")
    export(result, scratch / "out", "--view", "dirty,samples")
    assert duckdb(scratch / "out", "SELECT count(*) AS n FROM requests JOIN stacks USING (stack_id)"
                  ) == [sql(result, "SELECT count(stack_id) AS n FROM requests")]


def test_a_killed_export_leaves_nothing_that_an_engine_reads(platio, scratch):
    run(BUILD / "bench" / "synthesize_host", scratch / "result", 1, 20_000)
    result = Result(scratch / "result")
    export(result, scratch / "out")
    before = files(scratch / "out")
    # The kernel ends it with SIGXFSZ, half way through the requests.
    killed = run("prlimit", "--core=0", "--fsize=100000", platio.path, "export", "parquet", "-r",
                 result.path, "-o", scratch / "out", status=None)
    assert killed.returncode
    assert {path: data for path, data in files(scratch / "out").items()
            if not path.name.startswith(".")} == before
    export(result, scratch / "out")
    assert files(scratch / "out") == before


def test_a_full_disk_is_named_and_leaves_no_part_of_a_file(root, scratch, cleanup):
    run(BUILD / "bench" / "synthesize_host", scratch / "result", 1, 20_000)
    (scratch / "small").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=64k", "none", scratch / "small")
    cleanup.callback(run, "umount", scratch / "small")
    error = export(Result(scratch / "result"), scratch / "small", status=1).stderr
    assert "small/requests/host=host001/" in error and "No space left on device" in error
    assert not files(scratch / "small")


def test_files_are_as_private_as_the_result(root, platio, scratch):
    result = host_result(scratch / "result", "a", [Request(0)])

    def modes(folder):
        return {(stat.S_IMODE(path.stat().st_mode), path.stat().st_uid)
                for path in [folder, *folder.rglob("*")]}
    result.path.chmod(0o755), (result.path / "000000.plt").chmod(0o644)
    export(result, scratch / "public", umask=0o022)
    assert modes(scratch / "public") == {(0o755, 0), (0o644, 0)}
    result.path.chmod(0o700)
    export(result, scratch / "private", umask=0, env=SUDO)
    assert modes(scratch / "private") == {(0o700, NOBODY.pw_uid), (0o600, NOBODY.pw_uid)}
    (scratch / "linked").mkdir()
    (scratch / "linked" / "requests").symlink_to(scratch / "public")
    assert "linked/requests" in export(result, scratch / "linked", status=1).stderr


@pytest.mark.parametrize("options, status, message", [
    ([], 2, "name one with -o"),
    (["-o", "-"], 2, "name one with -o"),
    (["-o", "out", "--view", "requests,nosuch"], 2, "no view named 'nosuch'"),
    (["-o", "out", "--view", "frames"], 2, "is written with every view that has stacks"),
    (["-o", "out", "--view", "marks", "--op", "read"], 2, "cannot be filtered by --op"),
    (["-o", "out", "--columns", "bytes"], 2, "can only be 'all'"),
    (["-o", "out", "--limit", "1"], 2, "--limit does not apply"),
    (["-o", "result/000000.plt"], 1, "is not a directory"),
    (["-o", "no/such"], 1, "cannot write in no/such"),
    (["-o", "out"], 1, "without a clock"),
])
def test_bad_input_is_explained(platio, scratch, options, status, message):
    host_result(scratch / "result", "a", [Request(0)], start_wall_ns=0)
    assert message in platio.run("export", "parquet", "-r", "result", *options, cwd=scratch,
                                 status=status).stderr
