"""Other tests take the harness's disks as the truth, so these check them without platio."""

import errno
import mmap
import os
import sys
import time
from pathlib import Path

import pytest
from harness import FILE_SYSTEMS, ROOT, evict, run, wait_until


def direct_read(path, offset=0):
    with open(os.open(path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
        started = time.monotonic()
        os.preadv(file.fileno(), [mmap.mmap(-1, 4096)], offset)
        return time.monotonic() - started


@pytest.mark.parametrize("fs", FILE_SYSTEMS)
def test_a_disk_counts_reads_and_leaves_nothing(disk, fs):
    device = disk(fs)
    data = device.create("data", 1 << 20)
    before = device.stat()
    data.read_bytes()
    assert (device.stat() - before).read_bytes == 1 << 20
    evict(data)
    device.close()
    assert not device.mount.exists() and not Path("/sys/block", device.name).exists()


def test_a_disk_that_lost_its_mount_cannot_be_pinned(disk):
    device = disk()
    run("umount", device.mount)
    with pytest.raises(AssertionError, match="not mounted"), device.pinned():
        pass


def test_the_slow_disk_delays_and_fails_what_it_is_told_to(slow_disk):
    device = slow_disk()
    slow, broken = device.create("slow", 65536), device.create("broken", 65536)
    device.delay(slow, ms=50)
    device.fail(broken, part=range(8192, 12288))
    device.delay_flush(ms=30)
    assert direct_read(slow) >= 0.05
    direct_read(broken, 4096)
    direct_read(broken, 12288)
    with pytest.raises(OSError) as failure:
        direct_read(broken, 8192)
    assert failure.value.errno == errno.EIO
    with open(device.path, "rb") as node:
        started = time.monotonic()
        os.fsync(node.fileno())
        assert time.monotonic() - started >= 0.03
    device.heal()
    direct_read(broken, 8192)


def test_the_slow_disk_holds_many_requests_at_once(slow_disk, spawn):
    device = slow_disk(None)
    device.hold(range(4096))
    readers = [spawn("dd", f"if={device.path}", "iflag=direct", "count=1") for _ in range(16)]
    wait_until(lambda: device.stat().in_flight == 16, "the reads")
    direct_read(device.path, 8192)
    assert all(reader.running() for reader in readers)
    device.heal()
    for reader in readers:
        reader.wait()


def test_a_killed_run_leaves_no_attached_device(slow_disk, spawn, scratch):
    script = ("import harness; harness.disks.keep_mounts_private(); d = harness.SlowDisk();"
              "print(d.name, 'attached', flush=True); input()")
    child = spawn(sys.executable, "-c", script, cwd=ROOT / "tests/e2e",
                  env={"TMPDIR": str(scratch)})
    child.wait_for_output("attached")
    attachment = Path("/sys/block", child.stdout.split()[0], "loop")
    assert attachment.exists()
    child.close()
    wait_until(lambda: not attachment.exists(), "the device to be detached")


def test_the_terminal_passes_keys_and_keeps_the_last_screen(terminal):
    shell = terminal("sh", "-c", 'stty size; read x; echo "got $x"; read _; exit 3', columns=61,
                     rows=17)
    shell.wait_for("17 61")
    shell.type("keys")
    shell.press("Enter")
    shell.wait_for("got keys")
    shell.press("Enter")
    assert shell.wait() == 3
    assert "got keys" in shell.screen()
