"""Parallel jobs: real Open MPI on this host, and the variables of Slurm and MPICH."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from collecting import (AS_NOBODY, BLOCK, OBEDIENT, read_command, reads_on, state_of, stored_text,
                        tell)
from harness import Result, need_tool, run, wait_until

MPIRUN = ("mpirun", "--allow-run-as-root", "--host", "localhost:4", "--oversubscribe",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
          "--mca", "plm", "isolated", "--mca", "mpi_yield_when_idle", "1")


@pytest.fixture
def mpi_reads(workload):
    need_tool("mpirun")
    if "Open MPI) 4" not in run("mpirun", "--version").stdout:
        pytest.skip("needs Open MPI 4")
    return workload("mpi_reads", "-l:libmpi.so.40")


def test_open_mpi_ranks_share_one_result(platio, disk, scratch, mpi_reads):
    ext4 = disk("ext4")
    shared = ext4.create("shared", 1 << 20)
    # A wrapper that does not exec, as job scripts often are.
    run(*MPIRUN, "-n", 4, platio.path, "collect", "disk-io", "-r", "job.%h", "--device", ext4.name,
        "--", "sh", "-c", '"$@"; exit $?', "sh", mpi_reads, shared, ext4 / "own", cwd=scratch)
    assert os.listdir(scratch) == [f"job.{socket.gethostname()}"]
    result = Result(scratch / f"job.{socket.gethostname()}")
    assert len(result.report("requests", "--file", shared)) == 100

    ranks = result.report("ranks", "--file", shared)
    assert [(row["rank"], row["exit_status"]) for row in ranks] == [(n, 0) for n in range(4)]
    for row, reads in zip(ranks, (10, 20, 30, 40)):
        assert (row["calls"] - 1, row["requests"]) == (reads, reads)  # and one open
        assert row["read_bytes"] == row["device_read_bytes"] == reads * BLOCK
        assert row["bytes_vs_mean"] == pytest.approx(reads / 25)

    row = result.row("shared-files", "--file", ext4 / "*")
    assert (row["file"], row["ranks"], row["readers"], row["writers"]) == (str(shared), 4, 4, 0)
    assert (row["read_bytes"], row["overlap"]) == (100 * BLOCK, False)


def test_a_failing_rank_ends_the_job_and_leaves_a_whole_result(platio, disk, scratch, mpi_reads):
    ext4 = disk("ext4")
    run(*MPIRUN, "-n", 2, platio.path, "collect", "disk-io", "--device", ext4.name, "--",
        mpi_reads, ext4.create("shared", 1 << 20), ext4 / "own", 0, cwd=scratch, status=3)
    result = Result(scratch / "r000diskio")
    wait_until(lambda: "the target ended" in stored_text(result), "the result to be whole")
    assert result.report("ranks")[0]["exit_status"] == 3


def slurm(rank, job="77", here="0,1"):
    return {"SLURM_JOB_ID": job, "SLURM_STEP_ID": "0", "SLURM_PROCID": str(rank),
            "SLURM_NTASKS": "4", "SLURM_GTIDS": here}


def mpich(rank):
    return {"PMI_RANK": str(rank), "PMI_SIZE": "2", "MPI_LOCALNRANKS": "2"}


@pytest.fixture
def rank(platio, spawn, scratch):
    def start(env, *arguments, analysis="hotspots", program=platio.path, **options):
        return spawn(program, "collect", analysis, "-r", "job", *arguments, "--", *OBEDIENT,
                     env=env, cwd=scratch, **options)

    return start


def all_ready(*ranks):
    for each in ranks:
        each.wait_for_output("ready")
    return ranks


@pytest.mark.parametrize("launcher", [slurm, mpich])
def test_each_rank_exits_when_and_as_its_command_does(rank, scratch, launcher):
    first, second = all_ready(rank(launcher(0)), rank(launcher(1)))
    first.send("exit 4\n")
    first.wait(4)
    tell(second, "true")
    second.wait(0)
    rows = Result(scratch / "job").report("ranks")
    assert [(row["rank"], row["exit_status"]) for row in rows] == [(0, 4), (1, 0)]


def test_ranks_fail_if_the_recorder_dies(rank):
    ranks = all_ready(rank(slurm(0)), rank(slurm(1)))
    children = [int(pid) for each in ranks
                for pid in Path(f"/proc/{each.pid}/task/{each.pid}/children").read_text().split()]
    recorder, = (pid for pid in children if os.getsid(pid) == pid)
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: state_of(recorder) == "Z", "the recorder to die")
    for each in ranks:
        assert "the recording process died" in each.wait(125).stderr


def test_ranks_that_outlast_the_recording_keep_their_status(rank):
    ranks = all_ready(*(rank(slurm(n), "-d", "0.1", "--no-summary") for n in range(2)))
    wait_until(lambda: any("the result is in" in each.stderr for each in ranks), "the end")
    for each in ranks:
        each.send("exit 4\n")
        each.wait(4)


def test_another_job_or_owner_or_a_finished_result_is_not_joined(platio, rank, scratch, root):
    program = shutil.copy(platio.path, scratch)
    first, second = all_ready(rank(slurm(0)), rank(slurm(1)))
    assert "already exists" in rank(slurm(2, job="78")).wait(125).stderr
    assert "already exists" in rank(slurm(2), program=program, **AS_NOBODY).wait(125).stderr
    first.wait()
    second.wait()
    assert "already exists" in rank(slurm(2)).wait(125).stderr
    assert [row["rank"] for row in Result(scratch / "job").report("ranks")] == [0, 1]


def test_a_late_rank_joins_and_a_killed_one_is_noted(rank, disk, scratch):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    early, late = (all_ready(rank(slurm(n, here="0"), "--device", ext4.name, analysis="disk-io"))[0]
                   for n in range(2))
    early.signal(signal.SIGKILL)
    wait_until(lambda: state_of(early.pid) == "Z", "the rank to die")
    tell(early, "true")
    tell(late, read_command(data, 5))
    late.wait()
    result = Result(scratch / "job")
    wait_until(lambda: "the target ended" in stored_text(result), "the result to be whole")
    assert reads_on(result, ext4) == 5
    rows = result.report("ranks", "--file", data)
    assert [(row["exit_status"], row["requests"]) for row in rows] == [(None, 0), (0, 5)]


def test_the_hosts_of_a_job_are_read_as_one(platio, scratch, root):
    """Two results stand for two hosts, and tmpfs for a network file system."""
    need_tool("unshare", "hostname")
    shared = scratch / "shared"
    for n, host in enumerate(("a", "b")):
        script = f"dd if=/dev/zero of={shared} bs=4k count={3 * n + 1} conv=notrunc status=none"
        run("unshare", "-u", "sh", "-c", f'hostname {host} && exec "$@"', "sh", platio.path,
            "collect", "disk-io", "-q", "-r", "job.%h", "--", "sh", "-c", script,
            env=slurm(n, here=str(n)), cwd=scratch)
    result, other = Result(scratch / "job.b"), ("-r", scratch / "job.a", "--file", shared)
    assert [(row["host"], row["rank"], row["write_bytes"], row["bytes_vs_mean"])
            for row in result.report("ranks", *other)] == [("a", 0, BLOCK, 0.4),
                                                           ("b", 1, 4 * BLOCK, 1.6)]
    row = result.row("shared-files", *other)
    assert (row["ranks"], row["hosts"], row["writers"], row["overlap"]) == (2, 2, 2, True)


def test_a_batch_script_is_not_a_rank(platio):
    env = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}
    assert not platio.collect("--", "true", analysis="hotspots", env=env).report("ranks")
