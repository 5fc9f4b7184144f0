"""Python's frames on each kernel, against its own tracebacks."""

import shutil

import pytest
from harness import Result
from harness.debian import Archive, cached
from harness.kernels import STABLE
from python_truth import DEBIAN, PROGRAM, count_matches, python_frames, read_truth

CASES = ["lines", "shapes", "generators", "threads", "forked", "reused", "hot",
         "long_function"]
ARM64_PACKAGES = ("python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib",
                  "libexpat1", "zlib1g")

SCRIPT = """
mkdir /run/python
mount -t 9p -o trans=virtio,ro,cache=loose python /run/python
export LD_LIBRARY_PATH=/run/python/lib/aarch64-linux-gnu:/run/python/usr/lib/aarch64-linux-gnu
mkdir /run/told
disk=$(null_disk)
collect_local disk-io -r result -- {python} -S /run/python/reads.py /dev/$disk /run/told {cases}
cp /run/told/truth .
"""


@pytest.fixture(scope="module")
def step(guest, tmp_path_factory):
    folder, python = tmp_path_factory.mktemp("python"), DEBIAN
    shutil.copy(PROGRAM, folder / "reads.py")
    hardware = ["-virtfs",
                f"local,path={folder},mount_tag=python,security_model=none,readonly=on"]
    if not guest.native:
        unpacked = cached("python-arm64",
                          lambda root: Archive("arm64", *STABLE).unpack(root, *ARM64_PACKAGES))
        shutil.copytree(unpacked, folder, symlinks=True, dirs_exist_ok=True)
        python = "/run/python/usr/bin/python3.11"
        # The usual one has no hardware access flag, so a hook cannot read a new child's stack.
        hardware += ["-cpu", "max,pauth=off,sve=off"]
    return guest.boot({"python": SCRIPT.format(python=python, cases=" ".join(CASES))},
                      hardware=hardware)["python"]


def test_reads_have_their_tracebacks(guest, step):
    truth, result = read_truth(step.check().directory), Result(step.directory / "result")
    rows = result.report("requests", "--cause", "direct")
    if guest.kernel.preempts_hooks:
        skipped = truth["threads"].keys() - {row["offset"] for row in rows}
        assert len(skipped) <= result.quality().get("lost_block_hooks", 0)
        truth["threads"] = {offset: frames for offset, frames in truth["threads"].items()
                            if offset not in skipped}
    matches = {case: count_matches(truth[case], rows) for case in CASES}
    assert all(matches.values())
    assert sum(matches.values()) >= 0.99 * sum(map(len, truth.values()))
    assert all(row["stack_complete"] for row in rows if python_frames(row))
