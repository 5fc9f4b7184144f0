"""SDDF out and in, other tools' SDDF, and XML."""

import gzip
import random
from xml.etree import ElementTree

import pytest

from harness import Result, need_tool, run, shared_file

PABLO = """SDDFA
/* "run date" "1995" */ ;;
#700: "Open" { // "free text
  int "Timestamp"[]; double "Seconds"; int "Processor Number"; double "Duration";
  int "File ID"; char "File Name"[];
};;
#701: "Read" { double "Seconds"; int "Processor Number"; double "Duration"; int "File ID";
  unsigned long long "Number Bytes"; };;
#9: "Weather" { float "Grid"[][]; char "Names"[][]; char "Grade"; };;
%3;;
"Open" { [2] { 0, 17 }, 0.5, 0, 1e-3, 3, [8] { "/in.dat" } };;
"Open" { [2] { 0, 18 }, 0.5, 1, 0.001, 3, "/other \\"x\\"", };;
"Open" { [2] { 0, 19 }, 0.6, 1, 0.001, -1, "/absent" };;
"Weather" { [2][2] { { 1.5, 2 }, { 3, 4 } }, [2][3] { "ab", "cd" }, 'A' };;
"Read" { 1.25, 0, 0.000000007, 3, 100 };;
"Read" { 2.5, 0, 0.25, 3, 200 };;
"Read" { 2.5, 1, 0.5, 3, 50 };;
"""


def imported(platio, path):
    folder = platio.directory / f"{path.name}.result"
    return Result(folder, platio.run("import", path, "-r", folder))


@pytest.mark.parametrize("mode, name", [("trace", "out.sddf"), ("summary", "out.sddf.gz")])
def test_out_and_in_gives_the_same_views(platio, workload, disk, scratch, mode, name):
    ext4, program = disk("ext4"), workload("file_calls")
    first = platio.collect("--calls", mode, "--device", ext4.name, "--", "sh", "-c",
                           f"for s in every-call odd-names amplify; do {program} $s $0; done",
                           ext4.mount)
    first.run("export", "sddf", "-o", scratch / name)
    written = (scratch / name).read_bytes()
    text = gzip.decompress(written) if name.endswith(".gz") else written
    assert text.startswith(b"SDDFA\n") and text.isascii()
    second = imported(platio, scratch / name)
    for view in ("calls", "call-trace", "access", "amplification", "call-requests"):
        assert len(first.report(view)) > 1
        assert second.text(view, "--format", "csv") == first.text(view, "--format", "csv")

    first.run("export", "sddf", "--file", "log", "-o", scratch / "part.sddf")
    assert imported(platio, scratch / "part.sddf").report("calls") == first.report(
        "calls", "--file", "log")
    assert b"/bulk" not in (scratch / "part.sddf").read_bytes()


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_another_tools_trace(platio, scratch, ending):
    (scratch / "pablo.sddf").write_bytes(PABLO.replace("\n", ending).encode())
    result = imported(platio, scratch / "pablo.sddf")
    assert "left out 1 records" in result.stderr
    assert sorted((row["process"], row["call"], row["file"], row["count"], row["bytes"],
                   row["errors"], row["duration_ns"]) for row in result.report("calls")) == [
        ("processor 0", "open", "/in.dat", 1, 0, 0, 1_000_000),
        ("processor 0", "read", "/in.dat", 2, 300, 0, 250_000_007),
        ("processor 1", "open", "/absent", 1, 0, 1, 1_000_000),
        ("processor 1", "open", '/other "x"', 1, 0, 0, 1_000_000),
        ("processor 1", "read", '/other "x"', 1, 50, 0, 500_000_000)]
    assert [(row["time_ns"], row["calls"]) for row in result.report("call-windows")] == [
        (0, 3), (10**9, 1), (2 * 10**9, 2)]


def test_the_public_descriptor_file(platio):
    result = imported(platio, shared_file("samples/dimemas-header.sddf"))
    assert "8 descriptors, 0 records" in result.stderr
    assert result.report("calls") == []


HEAD = b'SDDFA\n#1: "Read" { double "Seconds"; int "Cells"[]; };;\n'
BAD_FILES = {
    "binary SDDF": b"SDDFB\x13\x01\0\0\0\0\0\1\2\4\4\4\x08\x08",
    ':3: the record "Write" has no descriptor': HEAD + b'"Write" { 1 };;',
    "expected a number, but found 'x'": HEAD + b'"Read" { x, [0] {} };;',
    "expected a number, but the file ends": HEAD + b'"Read" { 1, [9] { 1,',
    "after the record's last field": HEAD + b'"Read" { 1, [0] {}, 2 };;',
    "ends inside a comment": HEAD + b"/* never closed",
    "out of range": HEAD + b'"Read" { nan, [0] {} };;',
    "more dimensions": HEAD + b'"Read" { 1, ' + b"{" * 100000,
    "more than 1048576 numbers": gzip.compress(HEAD + b'"Read" { 1, {' + b"0," * (1 << 21)),
    "longer than 65536 bytes": HEAD + b'"' + b"a" * 70000,
    "damaged or cut short": gzip.compress(PABLO.encode())[:-30],
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_explained_and_leaves_nothing(platio, scratch, message):
    (scratch / "bad.sddf").write_bytes(BAD_FILES[message])
    assert message in platio.run("import", "bad.sddf", "-r", "made", status=1).stderr
    assert not (scratch / "made").exists()


def test_damaged_files_never_crash_the_importer_or_the_views(platio, scratch):
    (scratch / "pablo.sddf").write_text(PABLO)
    whole = imported(platio, scratch / "pablo.sddf").run("export", "sddf").stdout
    start, chance, opened = whole.index('\n"platio fact" { ['), random.Random(1), 0
    for number in range(30):
        words = whole[start:].split(" ")
        numbers = [i for i, word in enumerate(words) if word.rstrip(",").isdigit()]
        for i in chance.sample(numbers, 4):
            words[i] = chance.choice(["255,", "63,", "4294967295,", "72057594037927935,", "-1,"])
        (scratch / "odd.sddf").write_text(whole[:start] + " ".join(words))
        status = platio.run("import", "odd.sddf", "-r", number, status=None).returncode
        assert status in (0, 1)
        if status == 0:
            opened += 1
            platio.run("export", "xml", "-r", number, "--view", "calls,call-trace,access,"
                       "call-regions,call-histogram,call-files,call-windows,page-cache")
    assert opened > 10


def test_xml_is_well_formed_whatever_the_names(root, platio, workload, scratch):
    need_tool("xmllint")
    result = platio.collect("--calls", "trace", "--", workload("file_calls", "-static"),
                            "odd-names", scratch)
    for arguments in ("--view", "summary"), ("--view", "call-files,access"), ():
        result.run("export", "xml", "-o", scratch / "out.xml", *arguments)
        run("xmllint", "--noout", scratch / "out.xml")
        document = ElementTree.parse(scratch / "out.xml")
        assert {file.text for file in document.iter("file")} >= {f"{scratch}/{name}" for name in (
            "quo\"te'\\s", "<angle>&amp;]]>", r"con\x09trol\x0a\x01\x7f", r"latin\xe9\xff",
            r"é\xef\xbf\xbe")}
    rows = document.findall("view[@name='call-trace']/row[call='write']")
    assert [row.findtext("bytes") for row in rows] == ["1", "2", "3", "4", "5"]
    assert rows[0].find("stack/frame[@function='main']") is not None
