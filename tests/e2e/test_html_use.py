"""The page's counts and controls, in Chromium and in Firefox, on the recording of page_shop.py."""

import collections
import random
import re

import page_shop
import pytest
from chromium import start_chromium
from firefox import start_firefox
from harness import total, wait_until
from page_shop import FAILED_READS, SHARED_WRITES, STALL_NS

GRID, CHOSEN = "#grid tbody tr", '#grid tr[aria-selected="true"] td'
CLOCK, OP, SIZE, PROCESS, FILE, CODE = 2, 4, 5, 6, 8, 9
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
         "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "": 1}
ARCHIVE, INDEX, AUDIT_LOG = "/srv/shop/archive.db", "/srv/shop/index.db", "/srv/shop/log/audit.log"


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def started(request):
    with request.param() as browser:
        yield browser


# For what the page works out, as against what the browser does with it.
in_one_browser = pytest.mark.parametrize("started", [start_chromium], ids=["chromium"],
                                         indirect=True)


@pytest.fixture
def browser(started):
    yield started
    assert started.errors() == []
    assert started.requests() == []


def with_page(result):
    result.page = result.path.with_name("page.html")
    result.run("html", "-o", result.page)
    return result


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return with_page(page_shop.write(tmp_path_factory.mktemp("shop") / "result", 3000))


@pytest.fixture(scope="module")
def busy_shop(tmp_path_factory):
    """Too many requests for a page to hold."""
    return with_page(page_shop.write(tmp_path_factory.mktemp("busy") / "result", 40_000))


def number(text):
    return int(re.search(r"[\d,]+", text)[0].replace(",", ""))


def quantity(text):
    value, _, unit = text.partition(" ")
    return float(value.replace(",", "")) * UNITS[unit]


def lane(browser, label):
    return browser.find(f'#lanes canvas[aria-label="{label} over time"]')


def column(browser, at):
    return [row[at] for row in browser.rows(GRID)]


def shown_filter(browser):
    """The options of `report` that say what the toolbar says, by what they choose."""
    chosen = {name: browser.text(f"#{name} :checked") for name in ("disk", "op")}
    options = {name: [option, chosen[name]]
               for name, option in (("disk", "--device"), ("op", "--op"))
               if not chosen[name].startswith("All ")}
    if chip := browser.text("#time-chip"):
        bounds = zip(("--from", "--to"), chip.replace(" s", "").replace(" ", "").split("to"))
        options["time"] = [f"{option}={at}s" for option, at in bounds if at[0].isdigit()]
    if chip := browser.text("#latency-chip"):
        low, high = chip.removeprefix("latency ").replace(" ", "").split("to")
        options["latency"] = ["--slower-than", low, "--faster-than", high]
    if chip := browser.text("#size-chip"):
        low, high = (round(quantity(size)) for size in chip.removeprefix("size ").split(" to "))
        options["size"] = ["--min-bytes", low, "--max-bytes", high - 1]
    return options


def choose_something(browser, chance):
    what = chance.choice(["time", "time", "spot", "zoom", "latency", "size", "disk", "op"])
    if what == "time":
        heat = lane(browser, "Latency")
        browser.drag(heat, chance.choice([0.001, chance.uniform(0.01, 0.99)]),
                     heat, chance.uniform(0.01, 0.99))
    elif what == "spot":
        browser.tap(lane(browser, "Latency"), chance.uniform(0.01, 0.99))
    elif what == "zoom":
        browser.click("#zoom-in")
    elif what in ("disk", "op"):
        browser.click(f"#{what} option", chance.choice(browser.texts(f"#{what} option")))
    elif labels := browser.texts(f"#{what} .bucket:not(.empty) .range"):
        browser.click(f"#{what} .bucket", chance.choice(labels))


def check_counts(browser, result, *page_filter):
    chosen = shown_filter(browser)

    def report(view, *more, ignored=None):
        words = [word for name, words in chosen.items() if name != ignored for word in words]
        return result.report(view, *words, *page_filter, *more)

    files = report("files")
    count, size, time = re.fullmatch(r"(\S+) requests?, (.+), (.+) of I/O time",
                                     browser.text("#totals")).groups()
    assert number(count) == total(report("requests", "--group-by", "op"), "rows"), chosen
    assert quantity(size) == pytest.approx(total(files, "bytes"), rel=0.005), chosen
    assert quantity(time) == pytest.approx(total(files, "latency_ns"), rel=0.005), chosen
    for metric in ("latency", "size"):
        rows = report("histogram", "--group-by", "metric,range", ignored=metric)
        assert {label: number(count) for label, _, count in browser.rows(f"#{metric} .bucket")
                if number(count)} == {
            row["range"]: row["count"] for row in rows if row["metric"] == metric}, chosen
    if "Estimated" not in browser.text("#grid-remark"):
        shown = {name: re.fullmatch(r"([\d,]+)??(?: \+ )?(?:([\d,]+) shared)?", counts).groups("0")
                 for _, counts, _, name in browser.rows(GRID)}
        assert {name: tuple(map(number, counts)) for name, counts in shown.items()} == {
            row["file"]: (row["requests"], row["shared_requests"]) for row in files}, chosen
    return number(count)


def check_random_selections(browser, result, scratch, seed, *page_filter):
    chance = random.Random(seed)
    result.run("html", "-o", scratch / "page.html", *page_filter)
    browser.open(scratch / "page.html", fragment="#group=File")
    counts = []
    for _ in range(10):
        choose_something(browser, chance)
        # A later --from replaces an earlier one.
        replaced = any("--from" in word for word in shown_filter(browser).get("time", []))
        counts.append(check_counts(browser, result, *page_filter[:2 if replaced else None]))
        if not counts[-1]:
            browser.press("ESCAPE")
    assert len(set(counts)) > 2


def test_random_selections_are_counted_as_report_counts_them(browser, shop, scratch, request):
    check_random_selections(browser, shop, scratch, request.node.name)


@in_one_browser
def test_random_selections_on_a_page_that_holds_a_sample(browser, busy_shop, scratch):
    check_random_selections(browser, busy_shop, scratch, 1)


@in_one_browser
def test_random_selections_on_a_filtered_page(browser, shop, scratch):
    check_random_selections(browser, shop, scratch, 2, "--process", "shop", "--from", "1.2345678s")


@in_one_browser
def test_a_filter_leaves_out_the_other_origins_of_a_request(browser, shop, busy_shop, scratch):
    shop.run("html", "-o", scratch / "whole.html", "--function", "audit_order")
    browser.open(scratch / "whole.html")
    assert browser.text("#totals").startswith(f"{SHARED_WRITES} requests, 8 MiB")
    busy_shop.run("html", "-o", scratch / "sampled.html", "--file", INDEX)
    browser.open(scratch / "sampled.html", fragment="#op=write")
    assert browser.shows("#aggregated")
    assert browser.text("#totals").startswith(f"{SHARED_WRITES} requests, 24 MiB")


@in_one_browser
def test_the_lesser_origin_has_its_requests_and_its_name(browser, shop):
    browser.open(shop.page, fragment="#op=write&group=Function")
    assert [row[1:3] for row in browser.rows(GRID)] == [["64", "24 MiB"], ["64 shared", "8 MiB"]]
    browser.click(f"{GRID}:last-child .rest")
    assert {(row[SIZE], row[FILE]) for row in browser.rows(GRID)} == {
        ("128 KiB of 512 KiB", AUDIT_LOG)}
    assert set(column(browser, CODE)) == {"write_all io.cc:9 from audit_order"}
    assert browser.texts("#detail dd")[0].startswith(AUDIT_LOG)


@in_one_browser
def test_an_opened_group_outlasts_regrouping(browser, shop):
    browser.open(shop.page, fragment="#group=File")
    browser.click(f"{GRID} .rest", ARCHIVE)
    browser.click("#groupings button", "Function")
    assert [row[1::2] for row in browser.rows(GRID)] == [["4", "load_history orders.cc:34"]]
    browser.click(f"{GRID} .rest")
    assert browser.texts("#within .chip") == [ARCHIVE, "load_history orders.cc:34"]
    browser.click("#within .chip", ARCHIVE)
    assert browser.texts("#within .chip") == ["load_history orders.cc:34"]


@in_one_browser
def test_groups_are_in_the_users_terms(browser, shop, scratch):
    def groups(grouping):
        browser.click("#groupings button", grouping)
        return {name: size for _, _, size, name in browser.rows(GRID)}

    shop.run("html", "-o", scratch / "page.html", "--name", "/srv/shards/*=training set")
    browser.open(scratch / "page.html")
    assert groups("File").keys() == {"training set", ARCHIVE, INDEX, AUDIT_LOG}
    assert groups("File")["training set"] == "50 MiB"
    assert groups("Directory").items() >= {
        "/srv/shards": "50 MiB", "/srv/shop/log": "8 MiB"}.items()
    assert groups("Title")["shop: checkpointer"] == "24 MiB"
    browser.click(f"{GRID} .rest", "shop: checkpointer")
    assert set(column(browser, PROCESS)) == {"shop: checkpointer"}


@in_one_browser
def test_templates_are_short_and_the_interpreter_is_folded(browser, shop):
    def frames():
        return browser.texts("#detail .frame:not([hidden]) .name, #detail .fold")

    browser.open(shop.page, fragment="#search=std::allocator")
    assert set(column(browser, CODE)) == {"shop::Index<...>::find index.h:71"}
    browser.open(shop.page, fragment="#search=python3")
    assert browser.texts("#flame .box")[1:] == ["python3", "train", "Shards.sample", "pread64"]
    assert browser.texts("#flame .python") == ["train", "Shards.sample"]
    assert frames() == ["pread64", "2 native frames of python3.11", "Shards.sample",
                        "1 native frame of python3.11", "train", "2 native frames of python3.11"]
    browser.click("#detail .fold")
    assert frames()[:4] == ["pread64", "_Py_read", "PyObject_Vectorcall", "Shards.sample"]


def test_the_wall_clock_stands_beside_the_times(browser, shop, scratch):
    shop.run("html", "-o", scratch / "page.html", env={"TZ": "IST-5:30"})
    browser.open(scratch / "page.html", fragment="#time=4.2-5.15&search=archive&sort=Time")
    assert column(browser, CLOCK) == ["19:14:04.210345", "19:15:05.000000", "19:15:05.100000"]
    assert browser.text("#detail .when") == "4.210346 s, 19:14:04.210345"
    assert browser.text("#date") == "2026-01-15 +05:30"
    assert browser.text("#chosen-clock") == "19:14:04.200 to 19:15:05.150"
    browser.point(lane(browser, "Marks"), 0.2)
    assert browser.text("#tip time") == "19:14:01.000000"


@in_one_browser
def test_latency_tracks_are_not_added_up(browser, shop):
    browser.open(shop.page, fragment="#view=4.8-4.82")
    browser.point(lane(browser, "Latency spread"), (STALL_NS[1] - 4.8e9) / 2e7)
    assert dict(browser.rows("#tip div"))["max"] == "600 ms"


def test_failed_requests_are_all_kept_and_a_click_away(browser, busy_shop):
    browser.open(busy_shop.page)
    browser.click("#failed", f"{FAILED_READS} failed")
    assert column(browser, OP) == ["read EIO"] * FAILED_READS
    assert browser.text("#detail .badge") == "EIO"
    browser.click("#groupings button", "File")
    assert [row[1::2] for row in browser.rows(GRID)] == [[f"{FAILED_READS}", ARCHIVE]]


def test_layers_are_never_added_and_imports_have_lanes(browser, shop):
    def counts():
        return {name: number(count) for _, count, _, name in browser.rows(GRID)}

    browser.open(shop.page, fragment="#group=Device")
    lowest = counts()
    assert set(lowest) == {"sda", "sdb"}
    browser.click("#disk option", "dm-0")
    assert counts() == {"dm-0": sum(lowest.values())}
    browser.point(lane(browser, "Orders waiting, pid 101"), 4.75 / 6)
    assert browser.rows("#tip div") == [["value", "90"]]
    assert not [name for name in browser.texts("#lanes .name") if re.search("[_:/]\\d|_", name)]


@in_one_browser
def test_an_incident_is_a_click_from_its_requests(browser, shop):
    browser.open(shop.page)
    for choose in (lambda: browser.tap(lane(browser, "Incidents"), 4.5 / 6),
                   lambda: browser.click("#advice button", "Its requests")):
        browser.press("ESCAPE")
        choose()
        assert browser.texts(CHOSEN)[:2] == ["600 ms", f"{STALL_NS[0] / 1e9:.6f} s"]
        assert number(browser.text("#totals")) < 100


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768)])
def test_a_bucket_shows_its_line_on_the_first_screen(browser, shop, size):
    browser.open(shop.page, *size)
    assert browser.has_in_sight("#latency .bucket:last-of-type")
    browser.click("#latency .bucket", "0.5-1 s")
    browser.settle()
    assert browser.run("return scrollY") == 0
    for selector in (f"{GRID} .file", f"{GRID} .code", "#detail .here"):
        assert browser.has_in_sight(selector), selector
    assert not browser.run("return [...document.querySelectorAll('#grid, #grid td')]"
                           ".some((element) => element.scrollWidth > element.clientWidth)")


@in_one_browser
def test_a_flame_zoom_shows_and_ends(browser, shop):
    browser.open(shop.page)
    for undo in (lambda: browser.press("ESCAPE"), lambda: browser.click("#flame-chip"),
                 lambda: browser.click("#metrics button", "I/O time")):
        browser.click("#flame .box", "write_pages")
        assert browser.text("#flame-chip") == "zoomed to write_pages"
        assert "python3" not in browser.texts("#flame .box")
        undo()
        assert not browser.shows("#flame-chip") and "python3" in browser.texts("#flame .box")
    browser.click("#metrics button", "CPU")
    assert set(browser.texts("#flame > .node > .children > .node > .box")) == {
        "python3", "shop: backend"}


def test_offset_plots_follow_the_search_and_keep_their_colours(browser, shop):
    browser.open(shop.page, fragment="#slow=1000000")
    assert browser.texts("#offsets-legend > span") == ["read", "write", "slow"]
    browser.press("/", "audit")
    assert browser.texts("#offsets .path") == [AUDIT_LOG]
    pixels = collections.Counter(browser.run(
        "const canvas = document.querySelector('#offsets canvas');"
        "const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);"
        "return [...new Uint32Array(data.buffer)].filter(Boolean)"))
    for color in ("write", "slow"):
        code = browser.run("return getComputedStyle(document.body).getPropertyValue(arguments[0])",
                           f"--{color}")
        assert pixels[int.from_bytes(bytes.fromhex(code.strip("# ") + "ff"), "little")] > 20, color


def test_keys_work_from_anywhere_and_keep_the_focus(browser, shop):
    browser.open(shop.page)
    browser.run("document.querySelector('#op').focus()")
    browser.press("s")
    assert browser.text("#latency-chip")
    browser.press("g", "ARROW_DOWN", "ESCAPE")
    assert not browser.text("#latency-chip") and browser.has_focus(GRID)
    browser.press("s", "/", "archive", "ESCAPE")
    assert browser.text("#latency-chip") and len(set(column(browser, FILE))) > 1
    browser.press("ENTER", "f", "ARROW_DOWN", "ESCAPE")
    assert not browser.text("#latency-chip") and browser.has_focus("#flame .box")

    browser.press("t", "HOME", "PAGE_DOWN")
    browser.press("PAGE_DOWN", "PAGE_DOWN", shift=True)
    assert browser.text("#time-chip") == "0.6 to 1.8 s"
    browser.press("ESCAPE")
    browser.press("PAGE_DOWN", shift=True)
    assert browser.text("#time-chip") == "1.8 to 2.4 s"


def test_a_tooltip_follows_a_zoom(browser, shop):
    def length():
        start, end = re.search(r"([\d.]+) to ([\d.]+) s", browser.text("#tip strong")).groups()
        return float(end) - float(start)

    browser.open(shop.page)
    browser.point(lane(browser, "Latency"))
    whole = length()
    browser.zoom_by_wheel(lane(browser, "Latency"), 0.5)
    wait_until(lambda: length() < whole / 2, "the tooltip to change")
    browser.press("0")
    assert not browser.shows("#tip")


def test_the_address_holds_the_view(browser, shop):
    def view():
        return (browser.texts(".chip, #totals, .handle, #theme, #flame .box, #detail h2, "
                              "[aria-pressed=true], [aria-sort], nav :checked"),
                browser.texts(CHOSEN), browser.rows(GRID),
                browser.run("return ['#search', '#band'].map((id) => document.querySelector(id))"
                            ".map(({value, style}) => value ?? parseFloat(style.left).toFixed(2))"))

    browser.open(shop.page, fragment="#group=File")
    plain = browser.text("#totals")
    browser.drag(lane(browser, "Latency"), 0.2, lane(browser, "Latency"), 0.6)
    for selector, text in (("#zoom-selection", ""), ("#disk option", "sda"), ("#op option", "read"),
                           ("#size .bucket", "4-8 KiB"), ("#latency .bucket", "100-200 us"),
                           (f"{GRID} .rest", INDEX), ("#metrics button", "I/O time"),
                           ("#flame .box", "main"), ("#grid th button", "Time"), ("#search", "")):
        browser.click(selector, text)
    browser.press("shop main", "ENTER", "ARROW_DOWN")
    browser.click("#theme")
    before = view()
    fragment = wait_until(lambda: re.fullmatch(".*theme=dark", browser.run("return location.hash")),
                          "the address to change")[0]
    browser.open(shop.page, fragment=fragment)
    assert view() == before and not browser.shows("#address-warning")

    browser.run("location.hash = 'device=sdz&time=9-8&latency=<b>'")
    wait_until(lambda: browser.shows("#address-warning"), "the new address to be read")
    assert browser.text("#address-warning").endswith("device=sdz, time=9-8, latency=<b>")
    assert browser.text("#totals") == plain and browser.text("#theme") == "Dark"
