"""What platio does differently, or less of, so that no kernel comes to harm."""

import json
import signal

import pytest
from harness import Result, functions, run, wait_until
from stack_shapes import PROGRAM, check_shapes, reads

LOCKING_KERNEL = {"osrelease": "6.1.0-9-amd64",
                  "version": "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"}


def build_in(check):
    return {row["name"]: row["detail"] for row in json.loads(check.stdout)}["BPF build"]


def test_check_and_quality_name_the_build(platio, disk):
    quality = platio.collect("--device", disk(None).name, "--", "true").quality()
    named = ": ".join(quality[name] for name in ("bpf_build", "bpf_build_reason")
                      if name in quality)
    assert build_in(platio.run("check", "--format", "json")) == named
    with open("/sys/kernel/btf/vmlinux", "rb") as types:
        assert (named == "recent") == (b"BPF_FEAT_RDONLY_CAST_TO_VOID" in types.read())


def test_the_portable_build_can_be_asked_for(platio, disk, workload):
    ext4 = disk("ext4")
    result = platio.collect("--device", ext4.name, "--", workload(PROGRAM),
                            ext4.create("data", 4 << 20), "all", 4, env={"PLATIO_BPF": "portable"})
    assert result.quality()["bpf_build"] == "portable" and result.quality()["bpf_build_reason"]
    check_shapes(reads(result), 4)


def test_a_release_that_locks_in_user_reads(platio, disk, workload, scratch):
    """Stacks are read in small pieces, and samples are left to perf."""
    for name, text in LOCKING_KERNEL.items():
        (scratch / name).write_text(text)
    disguise = 'for f in osrelease version; do mount --bind $f /proc/sys/kernel/$f; done; "$@"'
    ext4 = disk("ext4")
    collected = run("unshare", "--mount", "sh", "-ec", disguise, "sh", platio.path, "collect",
                    "disk-io", "-r", "result", "--device", ext4.name, "--", workload(PROGRAM),
                    ext4.create("data", 4 << 20), "all", 4, cwd=scratch, env={"PLATIO_DEBUG": "1"})
    result = Result(scratch / "result")
    assert "sampling with copies of stacks: this kernel may deadlock" in collected.stderr
    assert result.quality()["bpf_build"] == "portable"
    check_shapes(reads(result), 4)


@pytest.mark.parametrize("shape", ["buffer", "deep"])
def test_the_scheduler_copies_only_the_ends_of_a_stack(platio, slow_disk, workload, shape):
    """While platio is stopped no process gets its tables, so each of its stacks is copied."""
    disk = slow_disk("ext4")
    data = disk.create("data", 1 << 20)
    disk.delay(data, 20, op="read")
    script = 'echo ready; read _; "$@"; echo done; read _ || true'
    collection = platio.start("--device", disk.name, "--calls", "none", "--", "sh", "-c", script,
                              "sh", workload("large_stack"), shape, data)
    collection.wait_for_output("ready")
    collection.signal(signal.SIGSTOP)
    collection.send()
    collection.wait_for_output("done")
    collection.signal(signal.SIGCONT)
    result = collection.finish()
    request, wait = reads(result)[0], result.row("waits", "--function", "read_block")
    assert request["stack_complete"] and "main" in functions(request)
    assert functions(wait) == functions(request)[:len(functions(wait))]
    assert shape in functions(wait) and ("main" in functions(wait)) == (shape == "buffer")


def test_samples_of_a_process_that_no_other_hook_meets(root, platio, spawn):
    """The sampler cannot add it to the unwinder's map, so platio has to."""
    target = spawn("sh", "-c", "echo ready; while :; do :; done")
    target.wait_for_output("ready")
    collection = platio.start("-p", target.pid, "-F", 2000, analysis="hotspots")

    def sampled():
        rows = platio.run("report", "hotspots", "--format", "json", "-r", collection.path,
                          status=None).stdout
        return sum(row["samples"] for row in json.loads(rows or "[]"))

    wait_until(lambda: sampled() >= 1000, "1,000 samples")
    result = collection.interrupt()
    assert result.quality().get("copied_stacks", 0) < sampled() / 4
