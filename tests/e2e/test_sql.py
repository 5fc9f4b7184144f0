"""`platio sql` beside SQLite over ordinary tables. test_export.py has it on a real recording."""

import json
import random
import sqlite3
import statistics

import pytest
from traces import Request, result_of

chance = random.Random(1)
# More than two of the batches in which rows reach SQLite
REQUESTS = [Request(chance.randrange(1000, 900_000), f"app{chance.randrange(5)}",
                    chance.choice(["read", "write"]), 512 << chance.randrange(6),
                    16 * chance.randrange(2)) for _ in range(20_000)]


@pytest.fixture(scope="module")
def result(session_directory):
    return result_of(session_directory / "sql-result", REQUESTS)


@pytest.fixture(scope="module")
def ordinary():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE requests(sector INTEGER, latency_ns INTEGER, process TEXT, "
                     "op TEXT, bytes INTEGER, device TEXT, file TEXT)")
    database.executemany("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, NULL)", [
        (1000 * number, *each[:4], f"8:{each.minor}") for number, each in enumerate(REQUESTS)])
    database.executescript("""
        CREATE INDEX by_sector ON requests(sector);
        CREATE TABLE devices AS SELECT device, count(*) requests, max(latency_ns) latency_max_ns
            FROM requests GROUP BY 1;
        CREATE TABLE slow AS SELECT * FROM requests ORDER BY latency_ns DESC""")
    return database


def sql(result, query, *options, **more):
    rows = json.loads(result.run("sql", query, "--format", "json", *options, **more).stdout)
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("query", [
    "SELECT count(*) FROM requests",
    "SELECT sector FROM requests LIMIT 3 OFFSET 8191",
    "SELECT latency_ns FROM slow LIMIT 5",
    "SELECT process, op, sum(bytes), max(latency_ns) FROM requests GROUP BY 1, 2",
    "SELECT count(*) FROM requests WHERE op IN ('read', 'write') AND process = 'app1'",
    "SELECT count(*) FROM requests WHERE op = 'read' OR process = 'app1'",
    "SELECT count(*), sum(b.bytes) FROM requests a JOIN requests b "
    "ON b.sector = a.sector + 1000 AND a.op = b.op",
    "SELECT device, sector FROM requests JOIN devices USING (device) "
    "WHERE latency_ns = latency_max_ns ORDER BY 1, 2",
    "SELECT device, (SELECT sum(bytes) FROM requests r WHERE r.device = d.device) FROM devices d "
    "ORDER BY 1",
    "SELECT count(*) FROM requests WHERE latency_ns > (SELECT avg(latency_ns) FROM requests)",
    "SELECT count(b.op) FROM requests a LEFT JOIN requests b ON a.file = b.sector",
    "WITH w(s) AS (VALUES ('1000'), (2000.0), ('3000'), (NULL), (4000.5), (x'00'), (0)) "
    "SELECT sector FROM w CROSS JOIN requests ON sector = s",
    "WITH w(p) AS (VALUES ('APP1'), ('App2')) "
    "SELECT p, count(*) FROM w CROSS JOIN requests ON process = p COLLATE NOCASE GROUP BY 1",
])
def test_the_answer_is_that_of_ordinary_tables(result, ordinary, query):
    assert sql(result, query) == ordinary.execute(query).fetchall() != []


def test_percentiles(result):
    times = [request.latency_ns for request in REQUESTS]
    assert sql(result, "SELECT median(latency_ns), percentile(latency_ns, 99), "
               "percentile(latency_ns, 100), median(throttle_ns) FROM requests") == [
        (statistics.median(times),
         pytest.approx(statistics.quantiles(times, n=100, method="inclusive")[98]),
         max(times), None)]


def test_scripts_filters_and_several_results(result, scratch):
    assert sql(result, "-", "--from", "1s", "--to", "1.5s", input="""-- a comment
        CREATE TEMP TABLE t AS SELECT sector FROM requests; SELECT min(sector), count(*) FROM t;
        """) == [(1_000_000, 500)]
    other = result_of(scratch / "other", [Request(5000)])
    assert sorted(sql(result, "SELECT count(*) FROM requests GROUP BY host", "-r", other.path)) == [
        (1,), (len(REQUESTS),)]


def test_values_are_exact_and_none_is_lost(result):
    assert sql(result, "SELECT 1 a, 2 a, x'00ff', '', NULL, 0.5") == [(1, 2, "00FF", "", None, 0.5)]
    assert result.run("sql", "SELECT 1234567 sum_ns").stdout.split() == ["SUM_NS", "1234567"]
    assert result.run("sql", "SELECT op FROM requests WHERE 0", "--format", "csv").stdout == "op\n"
    assert "pcie: PCIe traffic was not recorded" in result.run("sql", "SELECT * FROM pcie").stderr


@pytest.mark.parametrize("arguments, cause", [
    (["SELECT * FROM reqests"], "did you mean 'requests'"),
    (['SELECT "colour" FROM requests'], "no such column: colour"),
    (["SELECT * FROM call-trace"], "call_trace"),
    (["SELECT 1 1"], "syntax error"),
    (["DELETE FROM requests"], "may not be modified"),
    (["SELECT * FROM cpu", "--op", "read"], "cannot be filtered by --op"),
    (["SELECT * FROM hotspots('colour')"], "colour"),
    (["SELECT percentile(bytes, 101) FROM requests"], "from 0 to 100"),
    (["SELECT median(op) FROM requests"], "only numbers"),
    (["SELECT json(iif(sector < 9e6, 1, '{')) FROM requests"], "malformed JSON"),
    (["SELECT 1; SELECT 2", "--format", "json"], "one table"),
    (["CREATE TEMP TABLE t(a)"], "nothing to write"),
])
def test_a_failure_names_its_cause_and_keeps_the_earlier_file(result, scratch, arguments, cause):
    (scratch / "out").write_text("earlier")
    assert cause in result.run("sql", *arguments, "-o", scratch / "out", status=1).stderr
    assert [(path.name, path.read_text()) for path in scratch.iterdir()] == [("out", "earlier")]
