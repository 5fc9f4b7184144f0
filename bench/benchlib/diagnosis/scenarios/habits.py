"""Programs that are slow all the way through, by their own doing or by their circumstances."""

import os

from harness import run
from harness.disks import MIB

from ..catalog import scenario
from ..programs import (LOADERS, PYTHON, chore, create_files, fio, launch_mpi_chore, mount_afresh,
                        need_numpy)
from ..servers import Redis
from ..stage import PARALLEL, SERIAL, Stage, lines, timed
from ..troubles import limit_reads


@scenario(PARALLEL)
def four_writers(stage: Stage) -> None:
    stage.plant("sync-per-write", "chores", ["log?"], lines("chores.c", "commits each record"))
    stage.launch(*chore(stage, "writers", 4))


@scenario(PARALLEL)
def four_readers(stage: Stage) -> None:
    stage.plant("tiny-requests", "chores", ["table?"], lines("chores.c", "scans in sips"))
    stage.launch(*chore(stage, "readers", 4))


@scenario(PARALLEL)
def sixteen_light_waiters(stage: Stage) -> None:
    """Each thread waits 3% of its time."""
    stage.plant("sync-per-write", "chores", ["log*"], lines("chores.c", "commits each tick"),
                slight=True)
    stage.launch(*chore(stage, "tickers", 16))


@scenario(SERIAL, "sqlite3")
def sqlite_commits(stage: Stage) -> None:
    run("sqlite3", stage.disk / "db", "CREATE TABLE t(x)")
    stage.disk.settle()
    rows = ["INSERT INTO t VALUES(randomblob(200));"] * 50
    # It syncs the database, its journal and their directory alike.
    stage.plant("sync-per-write", "sqlite3", ["db", "db-journal", "."])
    stage.launch(*timed("sqlite3", stage.disk / "db",
                        *(["BEGIN;", *rows, "COMMIT;"] if stage.good else rows)))


@scenario(PARALLEL, *Redis.NEEDS)
def redis_syncs_always(stage: Stage) -> None:
    server = Redis(stage, "--appendonly", "yes", "--appendfsync",
                   "everysec" if stage.good else "always")
    stage.plant("sync-per-write", "redis-server", ["*.aof"], pid=server.pid)
    with stage.attached(server.pid), stage.timing():
        server.repeat(600, 0.003, "INCR", "visits")


@scenario(SERIAL, "fio")
def fio_rereads(stage: Stage) -> None:
    """One program reads 1 MiB of a file, and then fio reads all of it 60 times."""
    data = stage.disk.create("data", 2 * MIB)
    stage.plant("repeated-reads", "fio", ["data"])
    stage.launch(*timed(
        "sh", "-c", 'dd if="$0" of=/dev/null bs=1M count=1 iflag=direct && "$@"', data,
        *fio(data, "--rw=read", "--bs=1m", "--direct=1", f"--loops={1 if stage.good else 60}")))


@scenario(PARALLEL, "fio")
def fio_under_cgroup_limit(stage: Stage) -> None:
    stage.plant("throttled", "fio", ["data"])
    stage.launch(*limit_reads(stage, 30), *timed(*fio(
        stage.disk.create("data", 32 * MIB), "--rw=randread", "--bs=16k", "--direct=1",
        "--number_ios=120", "--thinktime=4ms")))


@scenario(PARALLEL)
def mpi_one_rank_syncs(stage: Stage) -> None:
    """One of four ranks syncs every 8 KiB of a shared file."""
    stage.plant("sync-per-write", "mpi_chores", ["shared"],
                lines("mpi_chores.c", "syncs each piece"), pid=launch_mpi_chore(stage, "sync", 64))


@scenario(PARALLEL)
def mpi_interleaved(stage: Stage) -> None:
    """The ranks overwrite a file through MPI-IO, taking turns at each KiB."""
    stage.plant("interleaved-writes", "mpi_chores", ["shared"],
                lines("mpi_chores.c", "/* interleaves"))
    launch_mpi_chore(stage, "interleave", 8)


@scenario(PARALLEL)
def mpi_straggler(stage: Stage) -> None:
    """One rank was dealt most of the input."""
    stage.plant("straggler", "mpi_chores", ["shared"], lines("mpi_chores.c", "reads its parts"),
                pid=launch_mpi_chore(stage, "straggle", 48))


@scenario(PARALLEL, PYTHON, "taskset")
def loader_starved(stage: Stage) -> None:
    """A loader's workers share their CPU with busy neighbours."""
    on_one_cpu = ("taskset", "--cpu-list", max(os.sched_getaffinity(0)))
    data = stage.disk.create("samples", 4 * MIB)
    for _ in range(0 if stage.good else 3):
        stage.spawn(*on_one_cpu, "sh", "-c", "while :; do :; done")
    stage.plant("cpu-starved", "python3")
    stage.launch(*on_one_cpu, *LOADERS, "workers", data)


@scenario(SERIAL, PYTHON)
def numpy_memmap(stage: Stage) -> None:
    """Each row that it takes from a mapping brings in the 2 MiB around it."""
    need_numpy()
    stage.disk.tune(read_ahead_kb=2048)
    stage.plant("wasted-readahead", "python3", ["rows.npy"])
    stage.launch(*LOADERS, "memmap", stage.variant, stage.disk.create("rows.npy", 120 * MIB))


# Large inodes and a small journal make these files cost what four times as many would.
@scenario(SERIAL, mkfs_options=("-I", "1024", "-N", "20000", "-J", "size=4"))
def grep_updates_atime(stage: Stage) -> None:
    (stage.disk / "mail").mkdir()
    (stage.disk / "mail/found").write_text("Subject: lost\n")
    create_files(stage, (f"mail/{n // 200}/{n}" for n in range(7000)), 100)
    if not stage.good:
        with stage.disk.pinned() as mount:
            run("mount", "--no-canonicalize", "-o", "remount,strictatime", stage.disk.path, mount)
    stage.plant("atime", "grep")
    stage.launch(*timed("grep", "-r", "Subject: lost", stage.disk / "mail"))


@scenario(SERIAL)
def small_files(stage: Stage) -> None:
    """800 samples in a file each, or in one."""
    command = chore(stage, "loader")
    create_files(stage, (f"samples/{n}" for n in range(800)), 1024)
    create_files(stage, ["pack0"], 800 * 1024)
    mount_afresh(stage)
    stage.plant("small-files", "chores", ["samples", "samples/*"],
                lines("chores.c", "loads a whole file", "opens a file"))
    stage.launch(*command)


@scenario(SERIAL)
def find_walks_tree(stage: Stage) -> None:
    """A job looks at every file of a tree for changes. Its twin reads a list of them."""
    names = [f"tree/{n // 120}/{n // 4}/{n}" for n in range(3600)]
    create_files(stage, names, 0)
    (stage.disk / "changes").write_text("\n".join(names[:10]) + "\n")
    mount_afresh(stage)
    stage.plant("metadata-storm", "find")
    stage.launch(*(timed("cat", stage.disk / "changes") if stage.good else
                   timed("find", stage.disk / "tree", "-newer", stage.disk / "changes")))
