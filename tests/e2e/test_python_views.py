"""A Python line in each front end, from one recording of examples/samples.py."""

import contextlib
import re
import sqlite3

import pytest
from chromium import start_chromium
from harness import ROOT, Platio, SlowDisk, line_of, need_root, need_tool, run
from harness.slowdisk import can_serve
from python_truth import DEBIAN

EXAMPLE = ROOT / "examples" / "samples.py"
TEXT = "return self.file.read(SAMPLE_BYTES)"
LINE = line_of(EXAMPLE, TEXT)
SITE = f"Shard.sample samples.py:{LINE}"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    need_root()
    if not can_serve():
        pytest.skip("needs /dev/fuse and a build with libfuse3-dev")
    with contextlib.ExitStack() as cleanup:
        disk = cleanup.enter_context(SlowDisk())
        disk.create("orders.db", 4 << 20)
        disk.delay(disk.create("archive.db", 4 << 20), ms=100)
        return Platio(tmp_path_factory.mktemp("samples"), cleanup).collect(
            "--device", disk.name, "--", DEBIAN, EXAMPLE, disk.mount)


def test_text_has_the_line_and_its_caller(result):
    assert SITE in result.text()
    text = result.text("slow", "--file", "*/archive.db", "--limit", 1)
    assert f"{LINE} | {TEXT}" in text
    assert f"batches samples.py:{line_of(EXAMPLE, 'archive.sample()')}" in text


def test_advice_names_the_line(result):
    assert ("cache-misses", "Shard.sample", LINE) in [
        (row["rule"], row["function"], row["line"]) for row in result.report("advice")]


def test_the_grid(result, platio, terminal):
    window = terminal(platio.path, "view", "slow", "-r", result.path, "--file", "*/archive.db")
    assert f"> {SITE}" in window.wait_for(re.compile(rf"> +{LINE} +{re.escape(TEXT)}"))


def test_the_page(result, scratch):
    result.run("html", "-o", scratch / "page.html")
    with start_chromium() as browser:
        browser.open(scratch / "page.html", fragment="#search=archive.db")
        assert {"batches", "Shard.sample"} <= set(browser.texts("#flame .python"))
        assert SITE in browser.texts("#grid tbody td") and TEXT in browser.text("#detail")
        assert browser.errors() == []


@pytest.mark.parametrize("form, wanted", [
    ("folded", rb";batches;Shard\.sample;"), ("perfetto", rb"Shard\.sample"),
    ("sddf", rb"Shard\.sample"), ("xml", rb"Shard\.sample")])
def test_exports_have_the_function(result, scratch, form, wanted):
    result.run("export", form, "-o", scratch / "out")
    assert re.search(wanted, (scratch / "out").read_bytes())


def test_sqlite_and_pprof_have_the_line(result, scratch):
    result.run("export", "sqlite", "-o", scratch / "db")
    with contextlib.closing(sqlite3.connect(scratch / "db")) as database:
        assert database.execute("SELECT DISTINCT function, line FROM requests WHERE file LIKE "
                                "'%/archive.db'").fetchall() == [("Shard.sample", LINE)]
    need_tool("go")
    result.run("export", "pprof", "-o", scratch / "io.pb.gz")
    top = run("go", "tool", "pprof", "-top", "-lines", scratch / "io.pb.gz",
              env={"HOME": str(scratch)}).stdout
    assert f"Shard.sample {EXAMPLE}:{LINE}\n" in top
