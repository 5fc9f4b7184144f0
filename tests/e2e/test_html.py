"""`platio html`, used in headless Chromium as a person would use it."""

import collections
import contextlib
import os
import re

import pytest
import result_format
from chromium import start_chromium
from harness import BUILD, Platio, Result, SlowDisk, line_of, need_root, run, total
from harness.slowdisk import can_serve

MIB, SECOND = 1 << 20, 10**9
SLOW_MS, SLOW_BUCKET = 550, "0.5-1 s"
GRID, CHOSEN = "#grid tbody tr", '#grid tr[aria-selected="true"] td'
PROCESS, FILE, CODE = 6, 8, 9
HERE = "#detail .source .here"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as started:
        yield started


@pytest.fixture
def browser(chromium):
    """Whatever a test did, the console stayed empty and the page asked for nothing."""
    yield chromium
    assert chromium.errors() == []
    assert chromium.requests() == []


def page_of(result, *arguments):
    path = result.path.with_name(f"{result.path.name}-{len(arguments)}.html")
    result.run("html", "-o", path, *arguments)
    return path


def has_the_planned_times(result):
    """Not so if the kernel hid a completion, or the machine stalled for half a second."""
    half_seconds = [row["latency_ns"] * 2 // SECOND for row in result.report("slow", "--limit", 6)
                    if row["latency_ns"]]
    return half_seconds == [1] * 5 + [0] and not result.lacks_completions()


@pytest.fixture(scope="module")
def readers(tmp_path_factory, workload):
    """1,000 quick reads of `common`, and among them 5 slow ones of `rare`."""
    need_root()
    if not can_serve():
        pytest.skip("needs /dev/fuse and a build with libfuse3-dev")
    with contextlib.ExitStack() as cleanup:
        disk = cleanup.enter_context(SlowDisk("ext4"))
        common, rare = disk.create("common", 4 * MIB), disk.create("rare", MIB)
        disk.delay(rare, ms=SLOW_MS)
        platio = Platio(tmp_path_factory.mktemp("readers"), cleanup)
        for _ in range(3):
            result = platio.collect("--device", disk.name, "--", workload("two_readers"), common,
                                    rare)
            if has_the_planned_times(result):
                break
    result.page = page_of(result, "--process", "two_readers")
    result.disk = disk.name
    return result


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Too many requests for a page to hold."""
    result = Result(tmp_path_factory.mktemp("many") / "result")
    run(BUILD / "bench" / "synthesize", result.path, 200_000, 50)
    result.page = page_of(result)
    return result


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """Two seconds of hardware that a test machine lacks. The second is the busier."""
    halves = [{"time_ns": half * SECOND, "duration_ns": SECOND} for half in (0, 1)]
    result = result_format.write(tmp_path_factory.mktemp("platform") / "result", {
        "task": [{"id": 1, "pid": 7, "tid": 7, "flags": 1, "process": "fwd", "thread": "lcore"}],
        "mark": [{"time_ns": SECOND, "kind": 0, "text": "warmed up"},
                 {"time_ns": 2 * SECOND, "kind": 4, "text": "the end"}],
        "meter": [{"id": 1, "kind": 2, "socket": 0, "node": 0},
                  {"id": 2, "kind": 5, "socket": 0, "node": 0}],
        "traffic": [{**half, "meter": meter, "metric": metric, "coverage": 1000, "bytes": size}
                    for half, size in zip(halves, (MIB, 3 * MIB))
                    for meter, metric in ((1, 1), (2, 4))],
        "dpdk_poller": [{"id": 1, "task": 1, "port": 0, "queue": 2}],
        "dpdk_polls": [{**halves[0], "poller": 1, "packets": 10, "batches": [0, 1],
                        "counts": [90, 10]},
                       {**halves[1], "poller": 1, "packets": 2400, "batches": [0, 32],
                        "counts": [25, 75]}],
        "imported": [{"since_start_ns": half["time_ns"], "duration_ns": SECOND, "kind": 2,
                      "name": "Backlog", "value": value} for half, value in zip(halves, (4, 17))],
        "frame": [{"id": 1, "function": "idle_loop"}, {"id": 2, "function": "forward"}],
        "stack": [{"id": 1, "frames": [1]}, {"id": 2, "frames": [2]}],
        "pmu_event": [{"id": 1, "name": "cpu-clock", "measure": 1}],
        "sample": [{"time_ns": tenth * SECOND // 10, "event": 1, "task": 1, "weight": SECOND // 10,
                    "stack": 1 + tenth // 10} for tenth in range(20)]})
    result.page = page_of(result)
    return result


def number(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


def buckets(browser, metric):
    return {label: number(count) for label, _, count in browser.rows(f"#{metric} .bucket")
            if number(count)}


def reported_buckets(result, metric, *filters):
    counts = collections.Counter()
    for row in result.report("histogram", "--columns", "metric,range,count", *filters):
        if row["metric"] == metric:
            counts[row["range"]] += row["count"]
    return counts


def lane(browser, label):
    return browser.find(f'#lanes canvas[aria-label="{label} over time"]')


def selected_time(browser):
    start, end = re.fullmatch(r"(\S+) to (\S+) s", browser.text("#time-chip")).groups()
    return "--from", f"{start}s", "--to", f"{end}s"


def test_from_a_bucket_to_the_slow_line(browser, readers):
    browser.open(readers.page)
    browser.click("#size .bucket", "4-8 KiB")
    browser.click("#grid th button", "Time")
    assert number(browser.text("#grid-remark")) == 1005
    assert browser.text(f"{HERE} .line") == str(line_of("two_readers", "the common read"))

    browser.click("#latency .bucket", SLOW_BUCKET)
    rows = browser.rows(GRID)
    line = line_of("two_readers", "the rare read")
    assert [(os.path.basename(row[FILE]), row[CODE]) for row in rows] == [
        ("rare", f"read_rare two_readers.c:{line}")] * 5
    assert browser.text(f"{HERE} .line") == str(line)
    assert "/* the rare read */" in browser.text(f"{HERE} code")
    assert "in the device" in browser.text("#detail .why")

    browser.click("#detail .frame", "main")
    assert "/* calls rare */" in browser.text(f"{HERE} code")
    assert buckets(browser, "size") == {"4-8 KiB": 5}
    assert "read_rare" in browser.texts("#flame .box")
    assert "read_common" not in browser.texts("#flame .box")
    [caption] = browser.rows("#offsets figcaption")
    assert caption[0].endswith("/rare") and caption[1] == "0 B to 20 KiB"


def test_the_same_by_keyboard(browser, readers):
    browser.open(readers.page)
    labels = [row[0] for row in browser.rows("#latency .bucket")]
    browser.press("h", *["ARROW_DOWN"] * labels.index(SLOW_BUCKET), "ENTER", "g", "ARROW_DOWN")
    assert browser.texts(CHOSEN) == browser.rows(GRID)[1]
    assert "the rare read" in browser.text(HERE)
    frames = browser.texts("#detail .frame .name")
    browser.press("ENTER", *["ARROW_DOWN"] * frames.index("main"), "ENTER")
    assert "calls rare" in browser.text(HERE)

    browser.press("ESCAPE", "t", "HOME")
    browser.press(*["PAGE_DOWN"] * 5, shift=True)
    assert 1 <= buckets(browser, "latency")[SLOW_BUCKET] < 5
    browser.press("?")
    assert browser.shows("#help")
    browser.press("ESCAPE")
    assert browser.text("#time-chip"), "closing the help keeps the selection"


def test_the_threshold_moves(browser, readers):
    browser.open(readers.page)
    browser.drag(browser.find(".threshold"), 0.5, browser.find("#size .bucket"), 0.5)
    assert number(browser.text("#slow")) == 0
    browser.press("ARROW_UP")
    assert browser.text(".handle") == "slow from 500 ms"
    assert number(browser.text("#slow")) == 5
    browser.press("s")
    assert len(browser.texts(f"{GRID}.slow")) == len(browser.texts(GRID)) == 5
    browser.press(*["ARROW_UP"] * 30)
    assert number(browser.text("#slow")) == sum(buckets(browser, "latency").values())


def test_the_grid_searches_and_regroups(browser, readers):
    browser.open(readers.page)
    browser.click("#groupings button", "File")
    assert {os.path.basename(row[3]): row[1:3] for row in browser.rows(GRID)}.items() >= {
        "rare": ["5", "20 KiB"], "common": ["1,000", "3.91 MiB"]}.items()
    browser.click("#grid th button", "Requests")
    browser.click(GRID)
    assert number(browser.text("#grid-remark")) == 1000
    browser.click("#within .chip")
    browser.press("/", "main READ_RARE")
    assert number(browser.text("#grid-remark")) == 5


def test_flame_graphs(browser, readers):
    def weight(name):
        browser.point(browser.find("#flame .box", name))
        return browser.rows("#tip div")

    browser.open(readers.page)
    assert weight("read_rare")[0][1].startswith("20 KiB")
    browser.click("#metrics button", "I/O wait")
    waited, place = weight("read_rare")
    waited_ns = total(readers.report("waits", "--function", "read_rare"), "wait_ns")
    assert float(re.match(r"(\S+) s,", waited[1])[1]) == pytest.approx(waited_ns / SECOND, abs=0.01)
    # A thread that is preempted as it submits begins to wait later.
    assert waited_ns >= 0.9 * 5 * SLOW_MS * 1e6
    assert place[0] == f"two_readers.c:{line_of('two_readers', 'the rare read')}"
    browser.click("#flame .box", "read_rare")
    assert "read_common" not in browser.texts("#flame .box")


def test_the_timeline_has_tooltips_and_zooms(browser, readers):
    browser.open(page_of(readers))
    labels = browser.texts("#lanes .name")
    assert {"Marks", "Latency", "Latency spread", "Queue depth", "Transfer", "CPU state",
            "I/O wait", "Major", "CPU 0"} <= set(labels)
    [thread] = [label for label in labels if label.startswith("two_readers ")]

    slowest = readers.report("slow", "--limit", 1)[0]
    start, length = (slowest[column] / readers.quality()["duration_ns"]
                     for column in ("time_ns", "latency_ns"))
    middle = start + length / 2
    browser.point(lane(browser, "Queue depth"), middle)
    assert browser.rows("#tip div") == [["in flight", "1"]]
    browser.point(lane(browser, thread), middle)
    assert dict(browser.rows("#tip div"))["I/O wait"] == "100%"

    depth = lane(browser, "Queue depth")
    browser.drag(depth, middle - length / 8, depth, middle + length / 8)
    assert number(browser.text("#totals")) == 0
    browser.click("#zoom-selection")
    for across in (0.02, 0.98):
        browser.point(depth, across)
        assert browser.rows("#tip div") == [["in flight", "1"]]


def test_pcie_dram_dpdk_and_imported_tracks_and_marks(browser, platform):
    def tip(label, across):
        browser.point(browser.find(f'#lanes canvas[aria-label^="{label}"]'), across)
        return dict(browser.rows("#tip div"))

    browser.open(platform.page)
    assert {"PCIe", "DRAM", "DPDK", "Imported"} <= set(browser.texts("#lanes summary"))
    for label, name, early, late in (("Inbound", "write", "1 MiB/s", "3 MiB/s"),
                                     ("socket", "read", "1 MiB/s", "3 MiB/s"),
                                     ("Empty polls, lcore 7", "empty polls", "90%", "25%"),
                                     ("Backlog", "value", "4", "17")):
        assert (tip(label, 0.25)[name], tip(label, 0.75)[name]) == (early, late)
    assert tip("Marks", 0.45) == {"mark": "warmed up"}
    assert "block requests: not available" in browser.text("#totals")
    assert not browser.shows("#grid-panel")


def test_a_dpdk_result_leads_with_dpdk(browser, platform):
    browser.open(platform.page, 1280, 720)
    assert browser.has_in_sight('canvas[aria-label^="Packets, port 0"]')
    assert browser.has_in_sight("#batches .columns")
    assert [title for title in browser.texts("#lanes summary") if title][0] == "DPDK"
    for headings in browser.rows("#listings thead tr"):
        assert len(set(headings)) == len(headings)
    assert {"Link", "Link %"} <= set(browser.texts("#listings th"))


def test_a_flight_recorder_begins_where_its_data_does(browser, scratch):
    result = result_format.write(scratch / "kept", {
        "part": [{"time_ns": 8 * SECOND}],
        "mark": [{"time_ns": 10 * SECOND, "kind": 4, "text": "the end"}],
        "imported": [{"since_start_ns": second * SECOND, "duration_ns": SECOND, "kind": 2,
                      "name": "Backlog", "value": second} for second in (8, 9)]})
    browser.open(page_of(result))
    browser.point(lane(browser, "Backlog"), 0.75)
    assert browser.text("#tip strong").startswith("Backlog, 9.")
    assert browser.rows("#tip div") == [["value", "9"]]


def test_a_time_range_filters_batches_and_samples(browser, platform):
    browser.open(platform.page)
    browser.click("#metrics button", "CPU")
    assert browser.rows("#batches figcaption") == [
        ["Port 0, queue 2, thread 7", "200 polls, 57.5% empty"]]
    browser.point(browser.find('#batches [aria-label^="batches of 32:"]'))
    assert dict(browser.rows("#tip div"))["polls"] == "75"
    assert {"idle_loop", "forward"} <= set(browser.texts("#flame .box"))

    browser.drag(lane(browser, "Backlog"), 0.6, lane(browser, "Backlog"), 0.9)
    assert {"idle_loop", "forward"} & set(browser.texts("#flame .box")) == {"forward"}
    assert browser.find('#batches [aria-label="batches of 1: 0"]')


def test_light_and_dark(browser, readers):
    def brightness():
        color = browser.run("return getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", color))) / 3

    browser.prefer("dark")
    browser.open(readers.page, width=420)
    assert browser.run("return document.documentElement.scrollWidth") <= 420
    assert brightness() < 40
    browser.click("#theme")
    assert brightness() > 215
    browser.prefer("light")


def test_a_large_result_is_counted_exactly_and_keeps_its_slowest(browser, many):
    browser.open(many.page)
    assert "Of 200,000 requests, this page holds the 10,000 slowest" in browser.text("#contents")
    assert browser.shows("#aggregated")
    assert [row[1] for row in browser.rows(GRID)] == [
        f"{row['time_ns'] / 1e9:.6f} s" for row in many.report("slow", "--limit", 40)]
    for metric in ("latency", "size"):
        assert buckets(browser, metric) == reported_buckets(many, metric)
    browser.click("#groupings button", "File")
    assert [(row[3], number(row[1])) for row in browser.rows(GRID)] == [
        (row["file"], row["requests"]) for row in many.report("files", "--limit", 40)]

    browser.click("#disk option", "sda")
    browser.click("#op option", "read")
    browser.click("#size .bucket", "4-8 KiB")
    browser.drag(lane(browser, "Latency"), 0.3, lane(browser, "Latency"), 0.308)
    assert buckets(browser, "latency") == reported_buckets(
        many, "latency", "--device", "sda", "--op", "read", "--max-bytes", 8191,
        *selected_time(browser))


def test_estimates_say_so_and_are_near(browser, many):
    browser.open(many.page)
    browser.click("#latency .bucket", "100-200 us")
    browser.click("#groupings button", "Process")
    assert "Estimated from" in browser.text("#grid-remark")
    assert "Estimated from" in browser.text("#flame-remark")
    truth = many.report("processes", "--slower-than", "100us", "--faster-than", "200us")
    for _, count, _, name in browser.rows(GRID)[:4]:
        assert count.startswith("~")
        assert number(count) == pytest.approx(total(truth, "requests", pid=number(name)), rel=0.1)


def test_names_stay_text(browser, platio, disk, workload, scratch):
    ext4 = disk("ext4")
    name = "<img src=x onerror=alert(1)>\"'&amp;<!--<script>\x1b[31m\u202e\udcff"
    shown = "<img src=x onerror=alert(1)>\"'&amp;<!--<script>\\x1b[31m\\xe2\\x80\\xae\\xff"
    result = platio.collect("--device", ext4.name, "--", workload("page_names"),
                            ext4.create(name, MIB))
    page = page_of(result, "--file", "*<img*")
    assert b"alert" not in page.read_bytes()
    browser.open(page)

    [row] = browser.rows(GRID)
    assert (row[PROCESS], row[FILE]) == ("<b id=p>&lt;</b", f"{ext4.mount}/{shown}")
    assert row[CODE].startswith("<img src=x onerror=alert(2)></script> ")
    assert "</script><script>alert(3)</script>" in browser.text(HERE)
    assert shown in browser.text("#offsets figcaption")
    assert "--file *<img*" in browser.text("#headlines")
    browser.point(browser.find("#flame .box", "<img"))
    assert browser.text("#tip strong") == "<img src=x onerror=alert(2)></script>"
    for grouping in ("Process", "File", "Function"):
        browser.click("#groupings button", grouping)
        browser.click(GRID)
        assert "<" in browser.text("#within")
        assert browser.texts("img, b, #page script") == []


def test_a_result_without_requests(browser, scratch):
    result = Result(scratch / "empty")
    run(BUILD / "bench" / "synthesize", result.path, 0)
    browser.open(page_of(result))
    assert browser.text("#totals").startswith("0 requests")
    browser.press("s", "h", "g", "f", "t", "ARROW_RIGHT", "+")


def test_a_failure_leaves_the_old_page(many, scratch):
    page = scratch / "page.html"
    page.write_text("old")
    assert "sdz" in many.run("html", "-o", page, "--device", "sdz", status=1).stderr
    assert "No such file" in many.run("html", "-o", scratch / "no" / "page", status=1).stderr
    many.run("html", page, status=2)
    assert "past the end" in many.run("html", "-o", page, "--from", "99999s", status=1).stderr
    assert page.read_text() == "old" and os.listdir(scratch) == ["page.html"]
