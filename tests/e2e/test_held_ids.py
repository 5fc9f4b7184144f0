"""What is under way keeps its process, file and stack, however much a flight recorder forgets."""

import time

import pytest
from collecting import OBEDIENT, await_recording, tell
from harness import wait_until
from stalls import frozen, held, write_command

# More than a generation of each kind of definition, of which the collector keeps two.
NAMES = 33_000
# It forgets at most once in two seconds.
FORGETTING_SECONDS = 2.2


@pytest.mark.alone
def test_nothing_that_is_under_way_loses_its_definitions(platio, disk, slow_disk, workload):
    quiet, busy, freezable, slow = disk("ext4"), disk("ext4"), disk("ext4"), slow_disk("ext4")
    journal = disk("ext4")
    changed, dirty = journal.create("changed", 4096), quiet.create("dirty", 4096)
    blocked, queued = freezable.create("blocked", 4096), freezable.create("queued", 1 << 20)
    read, shared = slow.create("read", 4096), slow.create("shared", 8192)
    new_names, waiter = workload("new_names"), workload("waiter")
    origins = workload("origins", "-luring")
    devices = [word for each in (quiet, journal, busy, freezable, slow)
               for word in ("--device", each.name)]
    options = [*devices, "--keep-last", 4, "--buffer-size", "8M", "--no-summary"]
    shell = platio.start(*options, "--", *OBEDIENT)
    await_recording(platio, shell)
    tell(shell, f"echo $$ >{platio.directory}/pid")
    monitor = platio.start(*options, "-p", (platio.directory / "pid").read_text().strip(),
                           analysis="monitor")
    await_recording(platio, monitor)

    tell(shell, f"chmod 600 {changed}; {write_command(dirty)}")
    before = quiet.stat()
    with held(slow, read), held(slow, shared), frozen(freezable):
        # Of a request that is stuck, only the first origin is written meanwhile.
        tell(shell, f"{write_command(shared)}; {write_command(shared)} seek=1")
        tell(shell, f"{waiter} aio {read} 1 >/dev/null & sync -d {shared} & "
                    f"{write_command(blocked)} & {origins} worker_write {queued} & :")
        wait_until(lambda: slow.stat().in_flight >= 2, "the read and the write")
        for first in (0, NAMES):
            tell(shell, f"{new_names} {busy.mount} {first} {NAMES}")
            time.sleep(FORGETTING_SECONDS)
        tell(shell, f"{new_names} {busy.mount} {2 * NAMES} 500")
        time.sleep(0.6)
        stayed_dirty = quiet.stat().writes == before.writes
    tell(shell, f"wait; sync -f {dirty} {changed} {queued}")
    results = shell.finish(), monitor.finish()

    assert [result.quality().get("lost_old_definitions", 0) for result in results] == [0, 0]
    for result in results:
        assert "chmod" in {row["process"] for row in result.report(
            "code", "--device", journal.name, "--cause", "metadata")}
    if not stayed_dirty:
        pytest.skip("the kernel wrote the dirty data out early")
    for result in results:
        written = result.row("requests", "--device", quiet.name, "--cause", "writeback")
        assert (written["process"], written["file"]) == ("dd", str(dirty)) and written["stack"]
