"""Stacks with the capabilities of docs/security.md, where Debian's setting refuses perf events."""

import pytest
from harness import Result, functions
from stack_shapes import PROGRAM, check_children, own_functions, reads

CHILDREN = 10
STEP = f"""
cat /proc/sys/kernel/perf_event_paranoid >level
disk=/dev/$(null_disk)
load ext4
mkfs.ext4 -q $disk
mkdir /run/disk && mount $disk /run/disk
for name in data generated threads; do head -c 1M /dev/zero >/run/disk/$name; done
cp "$(command -v {PROGRAM})" /run/disk
chmod 777 /run/disk
mount -t tmpfs none /tmp
caps=-all,+bpf,+perfmon
case $(uname -r) in 5.10.*) caps=$caps,+sys_resource; esac
setpriv --reuid 65534 --regid 65534 --clear-groups \\
    --inh-caps=$caps --ambient-caps=$caps \\
    platio collect disk-io -r /run/disk/result --device $disk -- sh -ec "cd /run/disk
        ./{PROGRAM} data children {CHILDREN}
        ./{PROGRAM} generated generated
        ./{PROGRAM} threads all 2"
cp -r /run/disk/result .
"""


@pytest.fixture(scope="module")
def result(guest):
    step = guest.boot({"capabilities": STEP}, workloads=[PROGRAM])["capabilities"].check()
    assert step.text("level") == "3"
    return Result(step.directory / "result")


def test_short_lived_processes_have_their_stacks(result):
    check_children(reads(result), CHILDREN)
    assert "perf_event_open" not in result.text("quality")


def test_generated_code_and_threads(result):
    generated, in_thread = reads(result, "generated")[2], reads(result, "threads")[18]
    assert "Script::generated method" in functions(generated) and generated["stack_complete"]
    assert own_functions(in_thread) == ["read_block", "in_thread"] and in_thread["stack_complete"]
