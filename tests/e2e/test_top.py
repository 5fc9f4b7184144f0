"""`platio top`, driven in tmux."""

import re
import shutil
import signal
from pathlib import Path

import pytest
from collecting import NOBODY, OBEDIENT, read_command, state_of, tell
from harness import line_of, need_tool, run, wait_until
from screens import HOSTILE, HOSTILE_PROCESS, RAW_PIECES, tap, tapped
from stalls import frozen, held, write_command

RARE_LINE = line_of("two_readers", "the rare read")
COMMON_LINE = line_of("two_readers", "the common read")


@pytest.fixture
def temporary(scratch):
    (scratch / "tmp").mkdir()
    return scratch / "tmp"


@pytest.fixture
def top(root, platio, terminal, temporary):
    return lambda *arguments, **options: terminal(platio.path, "top", *arguments,
                                                  env={"TMPDIR": temporary}, **options)


def row(*cells):
    """A line that has these cells in this order."""
    return re.compile(r"(^| |/|…)" + r" (.*[ /…])?".join(re.escape(str(cell)) for cell in cells) +
                      r"( |$)", re.M)


def seconds(screen):
    clock = re.search(r"(\d+):(\d\d)$", screen.splitlines()[0].rstrip())
    return int(clock[1]) * 60 + int(clock[2])


def test_it_shows_the_device_the_histogram_and_the_costliest(top, slow_disk, workload, spawn,
                                                             scratch, temporary):
    disk = slow_disk("ext4")
    common, rare = disk.create("common", 4 << 20), disk.create("rare", 1 << 20)
    hostile = disk.create(f"{HOSTILE}file", 1 << 20)
    dd = shutil.copy(shutil.which("dd"), scratch / HOSTILE_PROCESS)
    disk.delay(rare, ms=520)
    shell = spawn(*OBEDIENT)
    window = top("-p", shell.pid, "--device", disk.name, "--window", 60, columns=140)
    window.wait_for("No request has completed")
    tap(window, scratch / "bytes")
    before = disk.stat()
    tell(shell, f"{workload('two_readers')} {common} {rare}")
    run(dd, f"if={hostile}", "of=/dev/null", "iflag=direct", "bs=4k", "count=7")
    reads = (disk.stat() - before).reads

    lines = [row(5, "20 KiB", f"read_rare two_readers.c:{RARE_LINE}"),
             row("1,000", f"read_common two_readers.c:{COMMON_LINE}")]
    for wanted in [row(disk.name, f"{reads:,}"), row("500 ms - 1 s", 5), *lines,
                   row("1,005", "two_readers"), row(5, "rare"), row("1,000", "common"),
                   row(7, "28 KiB", r"\x1b]2;pwn\x07proc")]:
        window.wait_for(wanted)
    written = tapped(scratch / "bytes", b"file")
    assert [piece for piece in RAW_PIECES if piece in written] == []

    window.press("s")
    window.wait_for(re.compile(r"by requests(.*\n)*.*read_common.*\n(.*\n)*.*read_rare"))
    window.resize(80, 24)
    window.wait_for(lambda screen: "q quit" in screen.splitlines()[23] and
                    all(line.search(screen) for line in lines))
    window.press("q")
    assert window.wait() == 0 and not list(temporary.iterdir())


def test_a_request_that_outlasts_the_window_is_shown_for_a_second(top, slow_disk, spawn):
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)
    disk.delay(data, ms=2100)
    window = top("-a", "--device", disk.name)
    window.wait_for("No request has completed")
    spawn("sh", "-c", read_command(data, 1000))
    window.wait_for(row("2 s - 5 s", 1))
    window.wait_for(lambda screen: "2 s - 5 s" not in screen)

    window.press("Space")
    still = window.wait_for("FROZEN")
    disk.heal()
    wait_until(lambda: disk.stat().in_flight == 0, "the reads to end")
    with pytest.raises(AssertionError):
        window.wait_for(lambda screen: screen != still, timeout=1.5)
    window.press("Space")
    window.wait_for(lambda screen: seconds(screen) > seconds(still))
    window.press("C-c")
    assert window.wait() == 0


def cell(screen, heading):
    """The first row's number under a heading. Numbers end where their headings do."""
    lines = screen.splitlines()
    for line, below in zip(lines, lines[1:], strict=False):
        if heading in line:
            return re.findall(r"[\d.]+(?=\D*$)", below[:line.index(heading) + len(heading)])[0]
    return None


@pytest.mark.parametrize("before_top", [False, True])
def test_a_stalled_disk_is_busy_and_its_requests_are_listed(top, slow_disk, spawn, before_top):
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)

    def start():
        window = top("-a", "--device", disk.name, columns=160)
        window.wait_for(lambda screen: "Recording the first" not in screen and "q quit" in screen)
        return window

    window = None if before_top else start()
    with held(disk, data):
        for skip in (0, 100):
            spawn(*read_command(data, 1).split(), f"skip={skip}")
        wait_until(lambda: disk.stat().in_flight == 2, "both reads")
        window = window or start()
        window.wait_for(row("yes", 2, "request", disk.name) if before_top else
                        row(1, "request", disk.name, "read", "dd", "data"))
        window.wait_for(row("thread", "read", "dd", "data"))
        window.wait_for(re.compile(r"^ +([2-9]|\d\d)\.\d+ s ", re.M))
        # The second read may have begun later than the window did.
        window.wait_for(lambda screen: [float(cell(screen, heading) or 0)
                                        for heading in ("BUSY", "DEPTH")] == [100, 2])
    window.wait_for(lambda screen: "STUCK" not in screen)


def test_a_thread_that_a_freeze_blocks_is_listed(top, disk, spawn):
    ext4 = disk("ext4")
    data = ext4.create("data", 4096)
    window = top("-a", "--device", ext4.name)
    window.wait_for("No request has completed")
    with frozen(ext4):
        writer = spawn(*write_command(data).split())
        window.wait_for(row("thread", "write", "dd", writer.pid, "data"))
    window.wait_for(lambda screen: "STUCK" not in screen)


def test_memory_and_storage_stop_growing(top, disk, spawn, temporary):
    need_tool("fio")
    raw = disk(None, size=16 << 20)
    spawn("fio", "--name=reads", f"--filename={raw.path}", "--rw=randread", "--direct=1",
          "--thread", "--time_based", "--runtime=100", "--rate_iops=5000")
    window = top("-a", "--device", raw.name)
    window.wait_for(row("fio"))

    def measure(at):
        window.wait_for(lambda screen: seconds(screen) >= at)
        status = Path(f"/proc/{window.pid}/status").read_text()
        return ({path.name for path in temporary.glob("*/result/*.plt")},
                int(re.search(r"RssAnon:\s*(\d+)", status)[1]))

    early_parts, early_kib = measure(seconds(window.screen()) + 3)
    late_parts, late_kib = measure(seconds(window.screen()) + 6)
    assert len(early_parts & late_parts) == 1 and len(late_parts) <= 11
    assert late_kib < early_kib + 4096
    window.tmux("kill-pane")
    wait_until(lambda: state_of(window.pid) == "Z", "top to end with its terminal")
    assert not list(temporary.iterdir())
    window.tmux("new-session", "-d", "true")


def test_two_capabilities_suffice_and_the_screen_keeps_neither(platio, terminal, disk, scratch):
    need_tool("setpriv")
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    added = "-all,+bpf,+perfmon"
    window = terminal("setpriv", "--reuid", NOBODY.pw_uid, "--regid", NOBODY.pw_gid,
                      "--clear-groups", f"--inh-caps={added}", f"--ambient-caps={added}",
                      shutil.copy(platio.path, scratch), "top", "-w", 60, "--device", ext4.name,
                      "--", "sh", "-c", f"{read_command(data, 30)}; exec sleep 600", cwd=scratch)
    window.wait_for(row(30, "dd"))
    assert re.search(r"CapPrm:\s*0+$", Path(f"/proc/{window.pid}/status").read_text(), re.M)
    window.press("C-c")
    assert window.wait() == 128 + signal.SIGINT


def test_a_command_keeps_its_output_and_gives_the_status(top, temporary):
    window = top("--", "sh", "-c", "cat; echo out; echo err >&2; exit 3")
    assert window.wait() == 3
    log, = temporary.iterdir()
    assert log.read_text() == "out\nerr\n"
    window.wait_for(f"output is in {log}")


def test_the_duration_ends_it_and_the_command_is_awaited(top, temporary):
    window = top("-d", 0.5, "--", "sleep", 600)
    screen = window.wait_for("waiting for sleep")
    assert "the duration was reached" in screen
    window.press("C-c")
    assert window.wait() == 128 + signal.SIGINT and not list(temporary.iterdir())


def test_failures_are_named_and_leave_nothing(top, platio, temporary):
    assert "not a terminal" in platio.run("top", status=125).stderr
    assert "from 1 to 60" in platio.run("top", "-w", 0, status=125).stderr
    assert "goes after --" in platio.run("top", "sda", status=125).stderr
    for arguments, message, status in [(["--device", "nodisk"], "nodisk", 125),
                                       (["--", "no-such-command"], "no such command", 127)]:
        window = top(*arguments)
        window.wait_for(message)
        assert window.wait() == status and not list(temporary.iterdir())
