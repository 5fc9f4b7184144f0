"""A guest whose kernel is in trouble fails its tests at once, with its console."""

import pytest
from harness.console import GuestFailure
from harness.guest import Guest
from harness.kernels import chosen_kernels

# A write to a suspended device sleeps for ever, which the kernel's own watchdog reports.
STALL = """
top=$(mapped_disk stuck 8 error); dmsetup suspend stuck
echo 1 >/proc/sys/kernel/hung_task_timeout_secs
dd if=/dev/zero of=/dev/$top bs=4k count=1 conv=fsync
"""


@pytest.fixture(scope="module", params=["5.10"])
def guest(request, session_directory):
    if request.param not in chosen_kernels():
        pytest.skip("needs 5.10 among PLATIO_KERNELS")
    return Guest(request.param, session_directory)


@pytest.mark.parametrize("script, first, later", [
    ("echo c >/proc/sysrq-trigger", "Kernel panic", "sysrq_handle_crash"),
    (STALL, "blocked for more than", "task:dd"),
    ("echo '<3>BUG: made up' >/dev/kmsg; sleep 500", "BUG: made up", "step before: status 0"),
], ids=["crash", "stall", "report_that_is_survived"])
def test_the_first_report_ends_the_guest(guest, script, first, later):
    with pytest.raises(GuestFailure, match=f"kernel reported: .*{first}") as failure:
        guest.boot({"before": "true", "trouble": script, "after": "true"}, timeout=200)
    assert later in str(failure.value)
    console = guest.console.read_text()
    assert first in console and "step after" not in console


def test_a_guest_that_hangs_without_a_word_is_ended(guest):
    with pytest.raises(GuestFailure, match="silent for 30 s") as failure:
        guest.boot({"trouble": "echo freeze >/sys/power/state"}, silence=30)
    assert "CPU#1" in str(failure.value)
