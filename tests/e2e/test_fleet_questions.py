"""The manual's questions find what was planted in a made-up fleet, on DuckDB and on Spark."""

import engines
import pytest
from harness import Platio, run
from made_up_hosts import DAY, MARCH_1, MS, US, Request, S, host_result

QUESTIONS = ["costliest-lines", "outlier-disks", "changes", "noisy-pods"]
HOSTS = ["a", "b", "c", "bulk", "sick"]


def a_day(host, day):
    """Twenty seconds. `flush_log` is never a host's costliest, but it is the fleet's."""
    for second in range(20):
        at = second * S
        backup = host in ("a", "b") and 10 <= second < 14
        for i in range(10):
            yield Request(at + i * MS, (600 if backup else 100) * US, "query", pod="db")
            yield Request(at + i * MS, 100 * US, "serve", pod="web")
            yield Request(at + i * MS, 50 * US, "scan", disk="sdb", pod="search")
        if backup:
            yield from (Request(at + i * MS, 10 * US, "archive", 1 << 20, pod="backup")
                        for i in range(10))
        # It loads another disk in the same seconds.
        if 10 <= second < 14:
            yield from (Request(at + i * MS, 10 * US, "index", 1 << 20, disk="sdb", pod="indexer")
                        for i in range(20))
        yield Request(at, 40 * MS, "flush_log", op=1, disk="sdc")
        yield Request(at, 50 * MS, f"only_on_{host}", op=1, bytes=8192, disk="sdc")
        # Requests this large take as long anywhere.
        for i in range(10 if host == "bulk" else 1):
            yield Request(at + i, 2 * MS, "copy", 8 << 20, disk="sdd")
        for i in range(10):
            yield Request(at + i, (500 if host == "sick" else 100) * US, "look_up", disk="sde")
            if day == 2 or i < 2:
                yield Request(at + i, MS, "render", bytes=65536, disk="sdf")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    results = [host_result(folder / f"{host}{day}", host, a_day(host, day), MARCH_1 + day * DAY,
                           mark=[{"time_ns": 20 * S, "kind": 4, "text": ""}])
               for host in HOSTS for day in (1, 2)]
    # Neither an older day nor a host that has just joined is a change.
    results += [host_result(folder / "old", "a", [Request(0, 3 * S, "migrate", op=2)], MARCH_1),
                host_result(folder / "new", "new", [Request(0, 3 * S, "install", op=2)],
                            MARCH_1 + 2 * DAY)]
    # Nor is one that recorded for twice as long on the second day.
    results += [host_result(folder / f"longer{day}", "longer",
                            [Request(i * S, MS, "trim", op=2) for i in range(10 * day)],
                            MARCH_1 + day * DAY,
                            mark=[{"time_ns": 10 * day * S, "kind": 4, "text": ""}])
                for day in (1, 2)]
    run(Platio.path, "export", "parquet", "-o", folder / "tables",
        *(f"--result-dir={result.path}" for result in results))
    return folder / "tables"


@pytest.fixture(scope="module", params=engines.NAMES)
def answers(request, fleet):
    queries = [(engines.SQL / f"{name}.sql").read_text() for name in QUESTIONS]
    return dict(zip(QUESTIONS, engines.engine(request.param)(fleet, *queries)))


def test_the_costliest_line_is_summed_across_hosts(answers):
    rows = answers["costliest-lines"]
    assert rows[0] | {"share_pct": 0} == {
        "function": "flush_log", "source": "app.c", "line": 9, "io_seconds": 8, "share_pct": 0,
        "requests": 200, "bytes": 200 * 4096, "hosts": 5, "estimated": False}
    assert sum(row["share_pct"] for row in rows) == pytest.approx(100, abs=1)


def test_the_slow_disk_is_an_outlier_and_the_one_with_large_requests_is_not(answers):
    assert answers["outlier-disks"] == [{"host": "sick", "device": "sde", "requests": 400,
                                         "mean_us": 500, "usual_us": 100, "times_slower": 5}]


def test_the_function_that_changed_is_the_only_one(answers):
    first, *others = answers["changes"]
    assert (first["function"], first["requests_before"], first["requests_after"]) == (
        "render", pytest.approx(200 * 180), pytest.approx(1000 * 180))
    assert first["more_seconds_an_hour"] == pytest.approx(0.8 * 180)
    assert "trim" in [row["function"] for row in others]
    assert all(abs(row["more_seconds_an_hour"]) < 1e-6 for row in others)


def test_the_pod_that_delays_another_is_told_from_bystanders(answers):
    # On two hosts and two days, for four seconds, ten requests took 500 µs longer.
    assert answers["noisy-pods"] == [{
        "culprit": "shop/backup", "victim": "shop/db", "busy_seconds": 16, "hosts": 2,
        "delay_seconds": pytest.approx(16 * 10 * 500e-6)}]
