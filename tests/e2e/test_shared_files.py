"""Who reads and who writes a file that the ranks of a job share."""

import uuid

import pytest
from harness import Result, need_tool, run

pytestmark = pytest.mark.usefixtures("root")


def rank(number, here):
    return {"SLURM_JOB_ID": "78", "SLURM_STEP_ID": "0", "SLURM_PROCID": str(number),
            "SLURM_NTASKS": "4", "SLURM_GTIDS": here}


@pytest.fixture
def job(platio, spawn, scratch):
    """Runs a shell script for each rank, one after the other, with the file as $0."""
    def run_ranks(file, *scripts, calls="summary"):
        here = ",".join(map(str, range(len(scripts))))
        (scratch / "turn0").touch()
        ranks = [spawn(platio.path, "collect", "disk-io", "--calls", calls, "-r", "job", "--", "sh",
                       "-c", f"until [ -e turn{n} ]; do sleep 0.02; done; {script}; :>turn{n + 1}",
                       file, env=rank(n, here), cwd=scratch) for n, script in enumerate(scripts)]
        for each in ranks:
            each.wait()
        return Result(scratch / "job").row("shared-files", "--file", file)
    return run_ranks


@pytest.mark.parametrize("calls", ["summary", "none"])
def test_a_rank_that_only_syncs_is_no_writer(job, disk, calls):
    data = disk("ext4").create("data", 1 << 20)
    write = 'dd if=/dev/zero of="$0" bs=4k count=9 conv=notrunc,fsync status=none'
    row = job(data, write, 'touch "$0"; sync "$0"', calls=calls)
    assert (row["ranks"], row["writers"], row["readers"], row["top_rank_pct"]) == (2, 1, 0, 100)


def test_a_rank_that_writes_part_of_a_page_is_no_reader(job, disk):
    data = disk("ext4").create("data", 1 << 20)
    row = job(data, *[f'dd if=/dev/zero of="$0" bs=100 count=1 seek={at} conv=notrunc status=none'
                      for at in (1, 5000)])
    assert (row["writers"], row["readers"], row["overlap"]) == (2, 0, False)
    assert row["device_read_bytes"] > 0


def test_the_local_files_of_two_hosts_are_not_one(platio, disk, scratch):
    """One file stands for two that have the same path and inode, as on hosts of one image."""
    need_tool("unshare")
    data = disk("ext4") / "data"
    for n in range(2):
        (scratch / "boot").write_text(f"{uuid.uuid4()}\n")
        run("unshare", "-m", "sh", "-c",
            'mount --bind boot /proc/sys/kernel/random/boot_id && exec "$@"', "sh", platio.path,
            "collect", "disk-io", "-r", f"job{n}", "--", "sh", "-c", f"echo >{data}",
            env=rank(n, str(n)), cwd=scratch)
    result, other = Result(scratch / "job0"), ("-r", scratch / "job1", "--file", data)
    assert [row["write_bytes"] for row in result.report("ranks", *other)] == [1, 1]
    assert result.report("shared-files", *other) == []
