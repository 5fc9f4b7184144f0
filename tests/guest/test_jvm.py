"""A JVM's frames on each kernel. Emulation makes it slow, so it runs only where kernels are named."""

import re
import shlex

import pytest
from harness import Result
from harness.kernels import kernels_are_named
from java_truth import BLOCK, QUICK_TIERS, build, command, count_matches, find_jdk, read_truth

SCRIPT = """
disk=$(null_disk)
load ext4
mkfs.ext4 -q /dev/$disk
mkdir /run/disk && mount /dev/$disk /run/disk
dd if=/dev/zero of=/run/disk/data bs=1M count=4 oflag=direct
echo 0 >/sys/block/$disk/queue/read_ahead_kb
wait_for() {{
    until platio report requests -r result --op read --format json | grep -q "Reads.$1"; do
        [ ! -e ended ] || exit
        sleep 3
    done
    echo
}}
(wait_for index; wait_for größe) | {{
    trap 'touch ended' EXIT
    platio collect disk-io -r result --device $disk -- {java} /run/disk/data truth \\
        mixed pause mixed=120 touch=3 indirect pause
}}
"""


@pytest.fixture(scope="module")
def step(guest, tmp_path_factory):
    if not kernels_are_named():
        pytest.skip("needs PLATIO_KERNELS")
    if not guest.native:
        pytest.skip("needs a JDK in the guest's root")
    java = command(find_jdk("debian"), build(tmp_path_factory.mktemp("java")), *QUICK_TIERS)
    return guest.boot({"java": SCRIPT.format(java=shlex.join(map(str, java)))})["java"].check()


def test_reads_have_the_jvms_own_trace(step):
    result = Result(step.directory / "result")
    rows = {row["offset"] // BLOCK: row for row in result.report("requests", "--op", "read")
            if row["file"] == "/run/disk/data"}
    for case, truth in read_truth(step.directory / "truth").items():
        assert count_matches(truth, rows) >= 0.99 * len(truth), case
    assert re.search(r"\.java:\d+ \(inlined\)", result.text("code", "--stacks", "--limit", 0))
