"""Java's frames, against the JVM's own stack traces. PLATIO_RUNTIMES=all tries every version."""

import contextlib
import dataclasses
import gzip
import itertools
import re
import signal
from pathlib import Path

import pytest
from chromium import start_chromium
from collecting import await_recording
from harness import Disk, Platio, Result, functions, line_of, need_root, run, total, wait_until
from harness.runtimes import all_runtimes
from java_truth import (BLOCK, DATA_BYTES, MAIN, QUICK_TIERS, READS, build, chosen_jdks, command,
                        count_matches, find_jdk, java_frames, keep_pace, read_truth, traced_frames,
                        version_of)

H2 = Path("/usr/share/java/h2.jar")
AND_SYNC = ("sh", "-ec", '"$@"; sync -f "$0"')
ONLY_WITH_ALL = pytest.mark.skipif(not all_runtimes(), reason="needs PLATIO_RUNTIMES=all")
DESCRIBE_ALL = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")


@dataclasses.dataclass
class Recording:
    result: Result
    truth: dict
    data: Path

    def __post_init__(self):
        self.rows = {row["offset"] // BLOCK: row
                     for row in self.result.report("requests", "--op", "read", "--file", self.data)}

    def of(self, case):
        return [self.rows[block] for block in self.truth[case]]

    def assert_all_match(self, case):
        matches, reads = count_matches(self.truth[case], self.rows), len(self.truth[case])
        print(f"{case}: {matches} of {reads} reads have their trace")
        assert matches == reads > 0


class Bench:
    """A disk with the data, and a platio."""

    def __init__(self, folder, cleanup):
        need_root()
        self.disk = cleanup.enter_context(Disk("ext4"))
        self.disk.tune(read_ahead_kb=0)
        self.data, self.truth = self.disk.create("data", DATA_BYTES), folder / "truth"
        self.platio = Platio(folder, cleanup)

    def start(self, java, *cases, calls="summary", **options):
        return self.platio.start("--device", self.disk.name, "--calls", calls, "--", *java,
                                 self.data, self.truth, *cases, **options)

    def finish(self, collection):
        return Recording(collection.finish(), read_truth(self.truth), self.data)

    def record(self, java, *cases, **options):
        collection = self.start(java, "mixed", "pause", *cases, "pause", **options)
        keep_pace(collection, collection)
        return self.finish(collection)


@pytest.fixture(scope="module")
def classes(session_directory):
    return build(session_directory / "java")


@pytest.fixture(scope="module", params=chosen_jdks())
def jdk(request):
    return find_jdk(request.param)


@pytest.fixture(params=chosen_jdks() if all_runtimes() else ["debian"])
def some_jdk(request):
    return find_jdk(request.param)


@pytest.fixture(params=chosen_jdks() if all_runtimes() else chosen_jdks()[-1:])
def reusing_jdk(request):
    """From 21, a collection frees compiled code at once."""
    return find_jdk(request.param)


@pytest.fixture
def bench(scratch, cleanup):
    return Bench(scratch, cleanup)


@pytest.fixture(scope="module")
def recording(jdk, classes, tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        bench = Bench(tmp_path_factory.mktemp("java"), cleanup)
        java = command(jdk, classes, *QUICK_TIERS, "-XX:+PrintCompilation")
        return bench.record(
            [*AND_SYNC, bench.data, *java], "indirect", "touch=4", "loops=10", "copy=300",
            "adjacent=650", "mixed=700", "deoptimized=650", "jni=100",
            *["virtual", "resumed"] * (version_of(jdk) >= 21),
            "write", "mixed", analysis="io", calls="trace")


@pytest.mark.parametrize("case", ["mixed", "deoptimized", "jni", "touch", "adjacent", "loops",
                                  "copy", "indirect"])
def test_every_read_has_its_trace(recording, case):
    recording.assert_all_match(case)


def test_the_reads_went_through_every_tier(recording):
    log = recording.result.stdout
    for tier, method in itertools.product((3, 4), ("mixed", "adjacent")):
        assert re.search(rf" {tier} +{MAIN}::{method} \(\d+ bytes\)\n", log)
    assert re.search(rf" 4 +{MAIN}::scan \(\d+ bytes\)\n", log)
    assert re.search(rf" 4 +{MAIN}::notInlined .* made not entrant", log)
    stacks = recording.result.text("code", "--stacks", "--limit", 0)
    assert re.search(r"Reads\.index \S+ \(inlined\)\n", stacks)
    assert re.search(r"Reads\.index \S+\n", stacks)


def test_native_frames_stand_among_them_in_order(recording):
    direct, called_back = (functions(row) for row in recording.of("jni")[-2:])
    assert direct[direct.index(f"{MAIN}.readNatively") - 1] == "Java_com_example_Reads_readNatively"
    assert (called_back.index(f"{MAIN}.read") < called_back.index("Java_com_example_Reads_callBack")
            == called_back.index(f"{MAIN}.callBack") - 1)


def test_the_users_line_is_blamed_with_its_text(recording, classes):
    row = recording.of("mixed")[-1]
    source = classes.parents[1] / "src/main/java/com/example/Reads.java"
    own = next(frame for frame in row["stack"] if frame["function"] == f"{MAIN}.read")
    assert (own["source"], own["module"]) == (str(source), str(classes))
    assert (row["function"], row["line"]) == (f"{MAIN}.read", line_of(READS, "// the read"))
    library = next(frame for frame in row["stack"] if frame["language"] == "java")
    assert library["module"] == "java.base" and library["source"].startswith("sun/nio/ch/")
    assert "// the read" in recording.result.text("code", "--stacks")


def test_writeback_after_the_end_has_its_line(recording):
    rows = recording.result.report("requests", "--cause", "writeback", "--file",
                                   f"{recording.data}.log")
    assert total(rows) == 1 << 20
    assert {(row["function"], row["line"]) for row in rows} == {
        (f"{MAIN}.write", line_of(READS, "// the write"))}


@pytest.mark.parametrize("view, function, marker", [
    ("waits", "read", "// the read"), ("call-trace", "write", "// the write"),
    ("fault-sites", "touch", "// the fault")])
def test_other_views_have_the_line(recording, view, function, marker):
    wanted = (f"{MAIN}.{function}", READS.name, line_of(READS, marker))
    rows = recording.result.report(view, "--limit", 0, "--function", wanted[0])
    assert any(wanted in java_frames(row) for row in rows)


@pytest.mark.parametrize("kind", ["folded", "pprof", "perfetto", "xml", "sddf"])
def test_exports_have_the_frames(recording, kind, scratch):
    recording.result.run("export", kind, "-o", scratch / "out")
    exported = (scratch / "out").read_bytes()
    exported = gzip.decompress(exported) if exported.startswith(b"\x1f\x8b") else exported
    assert f"{MAIN}.read".encode() in exported


def test_the_grid_has_the_line_and_its_text(recording, terminal):
    window = terminal(Platio.path, "view", "requests", "-r", recording.result.path, "--function",
                      f"{MAIN}.write", columns=200, rows=60)
    window.wait_for(f"{READS.name}:{line_of(READS, '// the write')}")
    window.wait_for("// the write")


@ONLY_WITH_ALL
def test_the_page_has_the_line(recording, scratch, cleanup):
    recording.result.run("html", "-o", scratch / "page.html", "--function", f"{MAIN}.write")
    browser = cleanup.enter_context(start_chromium())
    browser.open(scratch / "page.html")
    assert f"{READS.name}:{line_of(READS, '// the write')}" in browser.texts("#grid tbody tr")[0]
    assert f"{MAIN}.perform" in browser.texts("#flame .java")


def record_orders(classes, platio, disk, count):
    if not H2.exists():
        pytest.skip("needs libh2-java")
    collection = platio.start("--device", disk.name, "--", find_jdk("debian") / "bin/java",
                              "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp",
                              f"{classes}:{H2}", "com.example.Orders", disk / "db", count)
    collection.wait_for_output("placed")
    wait_until(lambda: "Orders.place" in Result(collection.path).text("code"), "the stacks")
    collection.send()
    return collection.finish(), line_of(READS.with_name("Orders.java"), "// the sync")


def test_blame_passes_over_a_library(classes, platio, disk):
    result, line = record_orders(classes, platio, disk("ext4"), 20)
    flushes = [row for row in result.report("code", "--op", "flush")
               if (row["function"], row["line"]) == ("com.example.Orders.place", line)]
    assert total(flushes, "requests") >= 20
    assert str(H2.resolve()) in [frame["module"] for frame in flushes[0]["stack"]]


@ONLY_WITH_ALL
def test_advice_names_the_line(classes, platio, slow_disk):
    disk = slow_disk("ext4")
    disk.delay_flush(ms=50)
    result, line = record_orders(classes, platio, disk, 50)
    assert f"Orders.java:{line}" in str(result.report("advice"))


def test_a_virtual_thread_has_its_own_frames(recording):
    if "virtual" not in recording.truth:
        pytest.skip("needs virtual threads")
    recording.assert_all_match("virtual")
    count_matches(recording.truth["resumed"], recording.rows)
    assert traced_frames(recording.of("resumed")[0])


def test_samples_have_true_callers(some_jdk, classes, bench):
    collection = bench.platio.start("--", *command(some_jdk, classes, "-XX:+UseSerialGC"),
                                    bench.data, bench.truth, "spin=100", analysis="hotspots")
    rows = collection.finish().report("hotspots", "--group-by", "stack", "--limit", 0)
    stacks = [[frame[0].removeprefix(f"{MAIN}.") for frame in java_frames(row)] for row in rows
              if f"{MAIN}.spin" in functions(row) and row["stack_complete"]]
    assert stacks
    for stack in stacks:
        assert stack[0] == "spin" and stack[1].startswith("lambda$perform$")
        assert stack[2:] == ["repeat", "perform", "main"]


@ONLY_WITH_ALL
@pytest.mark.parametrize("flags", [
    DESCRIBE_ALL, ("-XX:+PreserveFramePointer",), ("-XX:-TieredCompilation",), ("-Xshare:off",),
    ("-XX:-UseSerialGC", "-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"),
    ("-XX:-UseSerialGC", "-XX:+UseG1GC", "-XX:-UsePerfData")], ids=lambda flags: flags[-1])
def test_other_flags(jdk, classes, bench, flags):
    recording = bench.record(command(jdk, classes, *QUICK_TIERS, *flags), "mixed=700", "touch=700")
    recording.assert_all_match("mixed")
    recording.assert_all_match("touch")


@pytest.mark.parametrize("flags", [(), pytest.param(("-XX:-UsePerfData",), marks=ONLY_WITH_ALL)],
                         ids=["counted", "not counted"])
def test_classes_that_take_turns_at_one_address(reusing_jdk, classes, bench, flags):
    """While platio is stopped, each class is gone long before its stack is looked at."""
    cases = ["unloaded=6", "compiled-and-unloaded=4"]
    collection = bench.start(command(reusing_jdk, classes, *QUICK_TIERS, *flags),
                             *["unloaded", "pause"] * 2, *cases, "pause", *cases, "pause",
                             "unloaded=2", "pause")
    keep_pace(collection, collection, 2)
    keep_pace(collection, collection, 3, answered=2, then=lambda: collection.signal(signal.SIGSTOP))
    collection.wait_for_output(f"paused at {2 + 2 * 166}.")
    collection.signal(signal.SIGCONT)
    keep_pace(collection, collection, answered=3)
    recording = bench.finish(collection)
    for truth in recording.truth.values():
        count_matches(truth, recording.rows)
    for block in (1, 2, 168, max(recording.rows)):
        assert recording.rows[block]["stack_complete"]
    assert not recording.rows[170]["stack_complete"]
    assert "some Java stacks end early" in " ".join(recording.result.text("quality").split())


def test_attaching_in_another_mount_namespace(some_jdk, classes, bench, spawn, scratch):
    """Its JVM, its jar and its source are at paths that mean nothing outside."""
    inside = scratch / "inside"
    inside.mkdir()
    run(find_jdk("debian") / "bin/jar", "cf", scratch / "app.jar", "-C", classes, "com")
    script = """mount -t tmpfs none "$0"; cd "$0"; mkdir jdk target; mount --rbind "$1" jdk
                cp -rp "$2/src" .; cp ../app.jar target; shift 2; exec "$@" """
    target = spawn("unshare", "--mount", "sh", "-ec", script, inside, some_jdk, classes.parents[1],
                   *command(inside / "jdk", "target/app.jar", *QUICK_TIERS),
                   bench.data, bench.truth, "unloaded=2", "mixed=390", "pause", "indirect",
                   "mixed=200", "pause")
    target.wait_for_output("paused at")
    collection = bench.platio.start("--device", bench.disk.name, "-p", target.pid)
    await_recording(bench.platio, collection)
    target.send()
    keep_pace(target, collection, answered=1)
    recording = bench.finish(collection)
    truth = {block: frames for case in recording.truth.values() for block, frames in case.items()
             if block > 392}
    assert count_matches(truth, recording.rows) == len(truth) == 204
    main = next(frame for frame in recording.rows[max(truth)]["stack"]
                if frame["function"] == f"{MAIN}.main")
    assert (main["module"], main["source"]) == (
        str(inside / "target/app.jar"), str(inside / "src/main/java/com/example/Reads.java"))


def test_a_jvm_that_halts_at_once_has_its_frames_or_a_note(classes, bench):
    recording = bench.finish(bench.start(command(find_jdk("debian"), classes), "mixed", "halt"))
    assert (count_matches(recording.truth["mixed"], recording.rows)
            or "some Java stacks end early" in " ".join(recording.result.text("quality").split()))


def assert_only_native_frames(recording, note):
    row, = recording.of("mixed")
    assert any("pread0" in name for name in functions(row) if name)
    assert not java_frames(row) and not row["stack_complete"]
    assert note in " ".join(recording.result.text("quality").split())
    assert not recording.result.quality()["own_code_pct"]


def test_a_jvm_that_lacks_a_field_is_named(classes, bench, scratch):
    jdk = find_jdk("debian")
    library = jdk / "lib/server/libjvm.so"
    (scratch / "other.so").write_bytes(
        library.read_bytes().replace(b"_orig_pc_offset\0", b"_some_pc_offset\0"))
    java = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"',
            scratch / "other.so", library, *command(jdk, classes)]
    assert_only_native_frames(bench.record(java), f"is a HotSpot {version_of(jdk)} that "
                              "does not describe nmethod::_orig_pc_offset")


@ONLY_WITH_ALL
def test_an_unknown_version_is_named_even_with_a_perf_map(classes, bench, cleanup):
    flags = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
             "-XX:+PreserveFramePointer")
    recording = bench.record(command(find_jdk("22"), classes, *flags))
    row, = recording.of("mixed")
    cleanup.callback(Path(f"/tmp/perf-{row['pid']}.map").unlink)
    assert_only_native_frames(recording, "is HotSpot 22")
    assert "Interpreter" in functions(row)


@ONLY_WITH_ALL
def test_java_8_is_named_though_its_hotspot_is_25(bench):
    result = bench.platio.collect("--device", bench.disk.name, "--", find_jdk("8") / "bin/jar",
                                  "tf", bench.data, status=1)
    assert "is the HotSpot of Java 8" in " ".join(result.text("quality").split())
