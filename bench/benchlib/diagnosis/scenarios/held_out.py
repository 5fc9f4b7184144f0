"""Scenarios that were written after the rules, without sight of them or of their findings."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator
from unittest import SkipTest

from harness import Disk, run, wait_until
from harness.disks import MIB, evict

from ..catalog import scenario
from ..programs import MPIRUN, create_files, fio, mount_afresh
from ..servers import MariaDB, Postgres, Redis
from ..stage import PARALLEL, SERIAL, Stage, lines, timed
from ..troubles import backup, limit_reads, serving
from ..truth import Cause

# On a busy machine, a program that computes would otherwise really be short of CPU.
# With autogroups, nice counts only within a session, and a recording has one of its own.
FAVOURED = ("sh", "-c", 'echo -15 >/proc/self/autogroup; exec nice -n -15 "$@"', "sh")


def small_job(stage: Stage, name: str, file: Path) -> list[object]:
    """One of tests/workloads/small_jobs.c."""
    return [stage.build("small_jobs.c"), name, stage.variant, file]


def place_of_neighbour(stage: Stage) -> Disk:
    """The twin's neighbour has a disk of its own."""
    return stage.cleanup.enter_context(Disk()) if stage.good else stage.disk


@contextlib.contextmanager
def once_traffic_starts(stage: Stage, cause: Cause) -> Iterator[None]:
    """An incident that lasts from when the kernel has counted another MiB to the body's end."""
    before = stage.disk.stat()

    def started() -> bool:
        moved = stage.disk.stat() - before
        return moved.read_bytes + moved.write_bytes >= MIB

    wait_until(lambda: stage.good or started(), "traffic", timeout=10)
    with stage.incident(cause):
        yield


# Incidents


@scenario(SERIAL, *Redis.NEEDS, fs="xfs")
def redis_bgsave(stage: Stage) -> None:
    """A forked child's snapshot delays the syncs of the append-only file."""
    server = Redis(stage, "--appendonly", "yes", "--appendfsync", "always",
                   "--rdbcompression", "no")
    server.repeat(1, 0, "EVAL", f"for n = 1, 56 do redis.call('SETRANGE', n, {MIB}, 'x') end", "0")
    cause = stage.plant("own-burst", "redis-server", ["temp-*.rdb", "dump.rdb"])
    with stage.attached(server.pid), stage.timing(), ThreadPoolExecutor() as pool:
        client = pool.submit(server.repeat, 30, 0.1, "INCR", "visits")
        time.sleep(1.2)
        if not stage.good:
            server.repeat(1, 0, "BGSAVE")
            with once_traffic_starts(stage, cause):
                cause.pid = int(next(stage.disk.mount.glob("temp-*.rdb")).stem.split("-")[1])
                wait_until((stage.disk / "dump.rdb").exists, "the snapshot")
        client.result()


@scenario(PARALLEL, *MariaDB.NEEDS, fs="xfs")
def mariadb_disk_slows(stage: Stage) -> None:
    """For a while every request takes 70 ms longer, as on a volume that is out of credit."""
    cause = stage.plant("device-stall", "mariadbd")
    with serving(stage, MariaDB(stage)):
        if not stage.good:
            with stage.incident(cause):
                stage.disk.delay(None, 70)
                time.sleep(1.6)
                stage.disk.heal()


@scenario(SERIAL, *Postgres.NEEDS)
def pg_behind_reading_cp(stage: Stage) -> None:
    """A neighbour only reads: it copies a file to another disk, with a long readahead."""
    stage.disk.tune(read_ahead_kb=4096)
    source = place_of_neighbour(stage).create("archive.img", 60 * MIB)
    elsewhere = stage.cleanup.enter_context(Disk())
    with serving(stage, Postgres(stage)):
        cp = stage.spawn("cp", source, elsewhere / "copy")
        with once_traffic_starts(stage, stage.plant("noisy-neighbour", "cp", ["archive.img"],
                                                    pid=cp.pid)):
            cp.wait()


@scenario(PARALLEL, "fio", fs="xfs")
def uring_limited_for_a_while(stage: Stage) -> None:
    """Somebody lowers a running job's cgroup limit, and then raises it again."""
    in_group = limit_reads(stage, 100_000)
    top, group = Path("/sys/fs/cgroup"), f"platio-{stage.disk.name}"
    device = Path("/sys/block", stage.disk.name, "dev").read_text().strip()

    def limit(per_second: int) -> None:
        if (top / "blkio" / group).exists():
            (top / "blkio" / group / "blkio.throttle.read_iops_device").write_text(
                f"{device} {per_second}\n")
        else:
            (top / group / "io.max").write_text(f"{device} riops={per_second}\n")

    cause = stage.plant("throttled", "fio", ["data"])
    with stage.launched(*in_group, *timed(*fio(
            stage.disk.create("data", 32 * MIB), "--rw=randread", "--bs=32k", "--direct=1",
            "--ioengine=io_uring", "--number_ios=70", "--thinktime=30ms", "--thinktime_spin=0"))):
        before = stage.disk.stat()
        wait_until(lambda: (stage.disk.stat() - before).reads >= 25, "fio")
        if not stage.good:
            with stage.incident(cause):
                limit(10)
                time.sleep(1.5)
                limit(100_000)


@scenario(PARALLEL, "flock", fs="btrfs")
def mailbox_locked(stage: Stage) -> None:
    """A script holds the lock of a file that the program appends to. The twin's locks a copy."""
    cause = stage.plant("file-system-stall", "small_jobs flock", ["mbox"],
                        lines("small_jobs.c", "locks the mailbox"))
    with stage.launched(*small_job(stage, "deliver", stage.disk / "mbox")):
        time.sleep(1)
        holder = stage.spawn("flock", stage.disk / ("mbox.copy" if stage.good else "mbox"),
                             "sh", "-c", "echo held; sleep 1.3")
        holder.wait_for_output("held")
        with stage.incident(cause):
            holder.wait()


# Habits


@scenario(SERIAL, "fio", fs="btrfs")
def neighbour_all_along(stage: Stage) -> None:
    """A scan keeps the disk's queue full from before the program starts until after it ends."""
    command = small_job(stage, "look-up", stage.disk.create("index", 4 * MIB))
    place = place_of_neighbour(stage)
    scanned, before = place.create("scanned", 32 * MIB), place.stat()
    # The rate is above the slow disk's, and only keeps it from spinning on a free one.
    scan = stage.spawn(*fio(scanned, "--rw=read", "--bs=256k", "--direct=1", "--ioengine=libaio",
                            "--iodepth=6", "--rate_iops=200", "--time_based", "--runtime=60",
                            "--thread"))
    wait_until(lambda: (place.stat() - before).reads > 10, "the scan")
    stage.plant("noisy-neighbour", "fio", ["scanned"], pid=scan.pid)
    stage.launch(*command)


@scenario(SERIAL, fs="xfs")
def commits_behind_one_mutex(stage: Stage) -> None:
    """Of six threads, one waits for the disk while the others wait for it."""
    stage.plant("sync-per-write", "small_jobs", ["ledger"],
                lines("small_jobs.c", "commits under the mutex"))
    stage.launch(*small_job(stage, "ledger", stage.disk / "ledger"))


@scenario(PARALLEL)
def computes_and_reads_in_turns(stage: Stage) -> None:
    stage.plant("no-overlap", "small_jobs", ["frames"], lines("small_jobs.c", "reads a frame"))
    stage.launch(*FAVOURED, *small_job(stage, "render", stage.disk.create("frames", 25 * MIB)))


@scenario(SERIAL, fs="btrfs")
def syncs_each_epoch(stage: Stage) -> None:
    """Output piles up while the disk is idle, and then the program waits for all of it."""
    stage.plant("write-bursts", "small_jobs", ["steps"],
                lines("small_jobs.c", "writes a step", "ends an epoch"))
    stage.launch(*small_job(stage, "simulate", stage.disk / "steps"))


@scenario(PARALLEL, "sqlite3", fs="xfs")
def sqlite_cold_lookups(stage: Stage) -> None:
    """Scattered rows, each read once, of a database that only the twin has in the page cache."""
    def counting(end: int) -> str:
        return f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {end})"

    db = stage.disk / "db"
    run("sqlite3", db, "CREATE TABLE t(x)",
        f"{counting(12000)} INSERT INTO t SELECT zeroblob(3000) FROM n")
    stage.disk.settle()
    if not stage.good:
        evict(db)
    stage.plant("cache-misses", "sqlite3", ["db"])
    stage.launch(*timed("sqlite3", "-readonly", db, f"{counting(1000)} SELECT sum((SELECT "
                        "length(x) FROM t WHERE rowid = 1 + i * 7919 % 12000)) FROM n"))


@scenario(PARALLEL, "db_bench")
def rocksdb_without_block_cache(stage: Stage) -> None:
    """With direct reads and no cache of its own, it fetches the same hot blocks over and over."""
    bench = ("db_bench", f"--db={stage.disk / 'db'}", "--num=200", "--value_size=1000",
             "--compression_type=none")
    run(*bench, "--benchmarks=fillseq,flush")
    stage.disk.settle()
    stage.plant("repeated-reads", "db_bench", ["db/*.sst"])
    stage.launch(*timed(*bench, "--use_existing_db", "--readonly", "--benchmarks=readrandom",
                        "--reads=1100", "--use_direct_reads",
                        f"--cache_size={8 * MIB if stage.good else 0}"))


@scenario(SERIAL, "fio", fs="xfs")
def fio_updates_across_pages(stage: Stage) -> None:
    """A 512-byte header shifts every record of an uncached file off the page boundaries."""
    stage.plant("misaligned-requests", "fio", ["records"])
    stage.launch(*timed(*fio(
        stage.disk.create("records", 64 * MIB), "--rw=randwrite", "--bs=8k", "--ioengine=pvsync",
        "--size=60m", "--number_ios=350", f"--offset={4096 if stage.good else 512}")))


@scenario(PARALLEL, "mpirun")
def mpi_interleaves_new_file(stage: Stage) -> None:
    """32,768 writes of 1 KiB, with nothing on the disk to read first."""
    if "Open MPI) 4" not in run("mpirun", "--version").stdout:
        raise SkipTest("needs Open MPI 4")
    stage.plant("interleaved-writes", "mpi_dump", ["dump"], lines("mpi_dump.c", "dumps a cell"))
    stage.launch_ranks(MPIRUN, stage.build("mpi_dump.c", "-l:libmpi.so.40"), stage.variant,
                       stage.disk / "dump")


# Two causes


@scenario(SERIAL, "tar", fs="xfs")
def tar_of_small_files_behind_dd(stage: Stage) -> None:
    """tar reads 800 small files, or in the twin one, and meanwhile a neighbour writes a burst."""
    if stage.good:
        create_files(stage, ["photos/all"], 800 * 2048)
    else:
        create_files(stage, (f"photos/{n // 100}/{n}" for n in range(800)), 2048)
    mount_afresh(stage)
    elsewhere = stage.cleanup.enter_context(Disk())
    stage.plant("small-files", "tar", ["photos", "photos/*"])
    burst = stage.plant("noisy-neighbour", "dd", ["export.bin"])
    with stage.launched(*timed("tar", "-cf", elsewhere / "photos.tar", "-C", stage.disk.mount,
                               "photos")):
        time.sleep(1.7)
        backup(stage, burst, "export.bin", 32)


# Healthy runs


@scenario(PARALLEL, "fio", fs="xfs", healthy=True)
def lookups_beside_heavy_writer(stage: Stage) -> None:
    """A neighbour keeps the disk busy all the time, but on only three of its eight channels."""
    command = small_job(stage, "look-up", stage.disk.create("index", 4 * MIB))
    other, before = stage.disk.create("other", 32 * MIB), stage.disk.stat()
    stage.spawn(*fio(other, "--rw=write", "--bs=512k", "--direct=1", "--ioengine=libaio",
                     "--iodepth=3", "--rate_iops=150", "--time_based", "--runtime=60", "--thread"))
    wait_until(lambda: (stage.disk.stat() - before).writes > 10, "the writer")
    stage.launch(*command)


@scenario(SERIAL, healthy=True)
def computes_with_background_logger(stage: Stage) -> None:
    """A thread syncs every line of a log, and the work never waits for it."""
    stage.launch(*FAVOURED, *small_job(stage, "crunch", stage.disk / "progress.log"))


@scenario(SERIAL, fs="btrfs", healthy=True)
def cp_then_long_sync(stage: Stage) -> None:
    """The data comes all at once and the disk takes it at full speed: no order would be faster."""
    source = stage.cleanup.enter_context(Disk()).create("image", 80 * MIB)
    stage.launch(*timed("sh", "-c", 'cp "$0" "$1" && sync "$1"', source, stage.disk / "image"))
