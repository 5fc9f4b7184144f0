"""Java's frames on other kernels. An emulated JVM is slow, so this needs PLATIO_KERNELS."""

import re
import shlex
from pathlib import Path

import pytest
from harness import Result
from harness.debian import CACHE, Archive, cached
from harness.kernels import STABLE
from java_truth import BLOCK, QUICK_TIERS, build, command, count_matches, find_jdk, read_truth

MOUNT = """
for tag in jdk project; do
    mkdir /run/$tag && mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose $tag /run/$tag
done
"""
SCRIPT = """
disk=$(null_disk)
load ext4
mkfs.ext4 -q /dev/$disk
mkdir /run/disk && mount /dev/$disk /run/disk
dd if=/dev/zero of=/run/disk/data bs=1M count=4 oflag=direct
echo 0 >/sys/block/$disk/queue/read_ahead_kb
# Else khugepaged reads the mapped file, and the faults find it cached.
echo never >/sys/kernel/mm/transparent_hugepage/enabled
wait_for() {{
    until [ -s truth ] && grep -q "Reads.$1" truth &&
        platio report code -r result --op read --stacks --limit 0 | grep -q "Reads.$1"; do
        [ ! -e ended ] || exit
        sleep 5
    done
    echo
}}
(wait_for index; wait_for gr) | {{
    trap 'touch ended' EXIT
    platio collect disk-io -r result --device $disk -- {java} /run/disk/data truth \\
        mixed pause mixed=120 adjacent=30 loops=2 copy=30 indirect pause
}}
"""


def jdk_for_arm64():
    """Its place in the unpacked package, whose links to /etc lead to the package's own."""
    def fill(root):
        archive = Archive("arm64", *STABLE)
        archive.unpack(root, archive.newest("openjdk-[0-9]+-jre-headless"))
        for link in [path for path in root.rglob("*") if path.is_symlink()]:
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(f"/run/jdk{target}")

    root = cached("jre-arm64", fill)
    return next(root.glob("usr/lib/jvm/java-??-*/bin/java")).parents[1].relative_to(root)


@pytest.fixture(scope="module")
def step(guest, tmp_path_factory):
    folder, script, hardware = tmp_path_factory.mktemp("java"), SCRIPT, []
    jdk, classes = find_jdk("debian"), build(folder)
    if not guest.native:
        jdk, classes = Path("/run/jdk") / jdk_for_arm64(), "/run/project/target/classes"
        script = MOUNT + script
        for tag, path in (("jdk", CACHE / "jre-arm64"), ("project", folder)):
            hardware += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,"
                         "readonly=on"]
    java = shlex.join(map(str, command(jdk, classes, *QUICK_TIERS)))
    return guest.boot({"java": script.format(java=java)}, hardware=hardware, timeout=2400,
                      silence=2400)["java"].check()


def test_reads_have_the_jvms_own_trace(step):
    result = Result(step.directory / "result")
    rows = {row["offset"] // BLOCK: row for row in result.report("requests", "--op", "read")
            if (row["process"], row["file"]) == ("java", "/run/disk/data")}
    for case, truth in read_truth(step.directory / "truth").items():
        assert count_matches(truth, rows) >= 0.99 * len(truth), case
    assert re.search(r"\.java:\d+ \(inlined\)", result.text("code", "--stacks", "--limit", 0))
