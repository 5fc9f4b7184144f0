"""`platio view`, driven in tmux. One recording serves nearly every test."""

import contextlib
import os
import re
import shutil
import types

import pytest
from collecting import OBEDIENT, await_recording, read_command, state_of, tell
from harness import Platio, SlowDisk, line_of, need_root, need_tool, wait_until
from harness.slowdisk import can_serve
from screens import COLOR, HOSTILE, HOSTILE_PROCESS, RAW_PIECES, tap, tapped

RARE_LINE = line_of("two_readers", "the rare read")
COMMON_LINE = line_of("two_readers", "the common read")
SLOW_MS = 520


@pytest.fixture(scope="module")
def recorded(session_directory, workload):
    """1,000 reads of `common`, 5 slow ones of `rare`, and 3 by hostile code of a hostile file."""
    need_root()
    need_tool("mkfs.ext4")
    if not can_serve():
        pytest.skip("needs /dev/fuse and a build with libfuse3-dev")
    folder = session_directory / "view"
    folder.mkdir()
    source = folder / "evil.c"
    source.write_bytes(os.fsencode(
        "#include <fcntl.h>\n#include <unistd.h>\nstatic _Alignas(4096) char block[4096];\n"
        "int main(int argc, char **argv) {\nint file = open(argv[1], O_RDONLY | O_DIRECT);\n"
        f"for (int i = 0; i < 3; i++) read(file, block, 4096); /* {HOSTILE} remark */\n}}\n"))
    evil = shutil.copy(workload(source), folder / HOSTILE_PROCESS)
    with contextlib.ExitStack() as cleanup:
        disk = cleanup.enter_context(SlowDisk(quiet=True))
        common, rare = disk.create("common", 4 << 20), disk.create("rare", 1 << 20)
        hostile = disk.create(f"{HOSTILE}file", 1 << 20)
        disk.delay(rare, ms=SLOW_MS)
        platio = Platio(folder, cleanup)
        # The tests count rows by their times, which a hidden completion or a stall would change.
        # A reader that loses its CPU just before its request is allocated adds the column TOTAL.
        for _ in range(5):
            result = platio.collect(
                "--device", disk.name, "--", "sh", "-c", '"$1" "$2" "$3" && "$4" "$5"', "sh",
                workload("two_readers"), common, rare, evil, hostile)
            slow = result.report("requests", "--slower-than", "500ms")
            held = any(row["throttle_ns"] for row in result.report("requests"))
            if not result.lacks_completions() and not held and all(
                    row["file"] == str(rare) and row["latency_ns"] < 1e9 for row in slow):
                break
        else:
            pytest.skip("five recordings in a row had a stall or a hidden completion")
    return types.SimpleNamespace(result=result, device=disk.name)


@pytest.fixture
def view(recorded, platio, terminal):
    def start(*arguments, columns=80, rows=24, **options):
        window = terminal(platio.path, "view", *arguments, "-r", recorded.result.path,
                          columns=columns, rows=rows, **options)
        window.wait_for("? help")
        return window

    return start


def title(window, *texts):
    """Waits until the first line holds all of the texts, and returns the screen."""
    window.wait_for(lambda screen: all(text in screen.splitlines()[0] for text in texts))
    return window.wait_for("? help")


def selected(window, pattern):
    return window.wait_for(re.compile(rf"\A(.*\n)*?> .*{pattern}"))


def answer(window, key, text):
    window.press(key)
    window.type(text)
    window.press("Enter")


def click(window, text, button=0):
    lines = window.wait_for(text).splitlines()
    y = next(number for number, line in enumerate(lines) if text in line)
    x = lines[y].index(text)
    asked = window.tmux("display", "-p", "#{mouse_any_flag}#{mouse_sgr_flag}").strip()
    assert asked in ("10", "11"), "the program did not ask for the mouse"
    if asked == "11":
        press, release = (f"\x1b[<{button};{x + 1};{y + 1}{end}" for end in "Mm")
    else:
        press, release = (f"\x1b[M{32 + code:c}{33 + x:c}{33 + y:c}" for code in (button, 3))
    window.type(press if button else press + release)


def test_one_key_leads_from_the_histogram_to_the_slow_line(view):
    window = view()
    selected(window, r"500 ms - 1 s +5 ")
    window.press("Enter")
    title(window, "latency 500 ms - 1 s", "row 1 of 5")
    for wanted in (re.compile(rf"^> +{RARE_LINE} +if \(pread\(file", re.M),
                   f"> read_rare two_readers.c:{RARE_LINE}", "why in the device", "/rare"):
        window.wait_for(wanted)
    window.wait_for(lambda screen: "read_common" not in screen)

    window.press("]")
    window.wait_for(re.compile(rf"^> +{line_of('two_readers', 'calls rare')} +read_rare\(", re.M))
    window.press("Enter")
    window.wait_for(re.compile(r"basis +exact"))
    window.press("Escape")
    title(window, "row 1 of 5")
    window.press("BSpace")
    title(window, "summary")
    window.press("q")
    assert window.wait() == 0


def test_another_bucket_opens_as_many_requests_as_it_counts(view):
    window = view("--file", "*/common")
    window.press("Tab")
    selected(window, "4 KiB - 8 KiB +1,000 ")
    window.press("Enter")
    title(window, "size 4 KiB - 8 KiB", "row 1 of 1,000")
    window.wait_for(re.compile(rf"^> +{COMMON_LINE} ", re.M))


def test_the_keys_of_less_move_and_search(view):
    window = view("requests", "--process", "two_readers", "--cause", "direct")
    title(window, "row 1 of 1,000+")
    answer(window, "/", "read_rare")
    title(window, "row 102 of")
    for keys, row in [("n", 303), ("N", 102), ("j j Down k", 104), ("g", 1), ("Space", 8),
                      ("PageUp", 1), ("G G", "1,005")]:
        window.press(*keys.split())
        title(window, f"row {row} of")
    answer(window, "/", "absent")
    window.wait_for("No 'absent' below")


def test_sorting(view):
    window = view("slow", "--process", "two_readers", "--cause", "direct")
    selected(window, "read_rare")
    window.press("I")
    window.wait_for("LATENCY▲")
    selected(window, "read_common")
    window.wait_for(lambda screen: "read_rare" not in screen)
    answer(window, "s", "offset")
    window.wait_for("OFFSET▲")
    window.press("I")
    selected(window, str(999 * 4096))


@pytest.mark.parametrize("key, row, count", [
    ("process", "two_readers", "1,005"), ("file", "/rare", "5"), ("function", "read_rare", "5"),
    ("device", "loop", "1,008"),
])
def test_regrouping_and_opening_a_group(view, key, row, count):
    window = view("slow", "--cause", "direct")
    answer(window, "r", key)
    title(window, f"slow by {key}")
    selected(window, rf"{row}\S* +\S+ m?s +{count} ")
    window.press("Enter", "G", "G")
    title(window, f"row {count} of {count}")


def test_filters_narrow_and_mistakes_are_named(view):
    window = view("slow")
    answer(window, "f", "op=read slower-than=500ms")
    title(window, "op=read", "row 1 of 5")
    answer(window, "f", "proces=x")
    window.wait_for("did you mean 'process'?")
    window.press("c")
    title(window, "of 1,000+")
    answer(window, "&", "evil.c")
    title(window, "&evil.c", "row 1 of 3")


def test_every_view_is_reachable_and_takes_the_keys(view, recorded):
    window = view()
    for name in [row["view"] for row in recorded.result.report("--list")][1:]:
        answer(window, "v", name)
        window.wait_for(re.compile(rf"\A.*: {name}( |$)", re.M))
        window.press(">", "Right", "End", "]", "Enter", "c")
    window.press("?")
    window.wait_for("regroup by process")
    window.press("q")
    assert window.wait() == 0


def test_the_mouse(view):
    assert view("--no-mouse").tmux("display", "-p", "#{mouse_any_flag}") == "0\n"
    window = view()
    click(window, "500 ms - 1 s")
    title(window, "row 1 of 5")
    click(window, "LATENCY")
    window.wait_for("LATENCY▲")
    window.press("c")
    title(window, "of 1,000+")
    click(window, "LATENCY", button=65)
    title(window, "row 4 of")
    answer(window, "v", "files")
    title(window, ": files")  # the last screen had the name too, in another place
    click(window, "/common")
    title(window, "row 2 of")
    click(window, "/common")
    title(window, "slow", "/common", "row 1 of 1,000")


def test_resizing(view):
    window = view("slow")
    assert "PROCESS" not in window.wait_for("pread(file")
    window.resize(200, 50)
    window.wait_for(re.compile(r"PROCESS(.*\n)*.* Stack .* two_readers.c (.*\n)*.*the rare read"))
    for columns, rows in [(20, 5), (2, 2), (40, 12)]:
        window.resize(columns, rows)
        window.press("v", "Enter", "?", "?", "v", "s", "u", "Enter", "Enter")
    window.resize(80, 24)
    window.wait_for(re.compile(rf"^> +{RARE_LINE} ", re.M))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(view, no_color):
    window = view(env={"NO_COLOR": no_color})
    assert bool(COLOR.search(window.screen(colors=True))) == (not no_color)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_names_stay_text_and_ascii_locales_get_ascii(view, scratch, locale):
    window = view(columns=220, rows=40, env={"LC_ALL": locale})
    tap(window, scratch / "bytes")
    window.press("C-l", "Enter")
    answer(window, "v", "code")
    window.press("c")
    answer(window, "&", "evil.c")
    screen = window.wait_for("remark */")
    assert r"\x1b]2;pwn\x07proc" in screen and r"\xff" in screen
    assert ("éfile" if "UTF" in locale else r"\xc3\xa9file") in screen
    window.press("Enter", "Enter")
    window.wait_for(re.compile(r"basis +exact"))
    window.press("?")
    written = tapped(scratch / "bytes", b"regroup")
    assert [piece for piece in RAW_PIECES if piece in written] == []
    assert written.isascii() == (locale == "C")


def test_a_row_of_one_host_opens_only_its_requests(platio, terminal, scratch, disk):
    need_tool("unshare")
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    for host, count in [("one", 11), ("two", 22)]:
        window = terminal("unshare", "--uts", "sh", "-c",
                          f"hostname {host} && {platio.path} collect disk-io -r {host} "
                          f"--device {ext4.name} -- {read_command(data, count)}", cwd=scratch)
        assert window.wait() == 0
    window = terminal(platio.path, "view", "devices", "-r", "one", "-r", "two", cwd=scratch)
    selected(window, "two")
    window.press("Enter")
    title(window, "host=two", "row 1 of 22")


def test_report_and_view_read_a_result_that_is_still_being_written(platio, terminal, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    collection = platio.start("--device", ext4.name, "--", *OBEDIENT)
    await_recording(platio, collection)

    def await_reads(count):
        expected = f"file,requests\n{data},{count}\n"
        wait_until(lambda: expected == platio.run(
            "report", "files", "--file", data, "--columns", "file,requests", "--format", "csv",
            "-r", collection.path).stdout, f"{count} reads")

    tell(collection, read_command(data, 30))
    await_reads(30)
    assert "still runs" in platio.run("report", "-r", collection.path).stdout
    window = terminal(platio.path, "view", "requests", "--file", data, "-r", collection.path)
    title(window, "row 1 of 30")
    tell(collection, read_command(data, 12))
    await_reads(42)
    window.press("R")
    title(window, "row 1 of 42")
    assert collection.running()


def test_it_ends_with_its_terminal_even_if_hangups_are_ignored(recorded, platio, terminal):
    window = terminal("sh", "-c", f"trap '' HUP; exec {platio.path} view -r {recorded.result.path}")
    window.wait_for("? help")
    window.tmux("kill-pane")
    wait_until(lambda: state_of(window.pid) == "Z", "view to end")
    window.tmux("new-session", "-d", "true")


def test_what_it_cannot_draw_on_is_named(recorded, platio, terminal):
    assert "not a terminal" in recorded.result.run("view", status=1).stderr
    assert "did you mean 'slow'?" in recorded.result.run("view", "slwo", status=2).stderr
    window = terminal(platio.path, "view", "-r", recorded.result.path, env={"TERM": "dumb"})
    window.wait_for("of the type 'dumb'")
    assert window.wait() == 1
