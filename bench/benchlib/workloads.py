"""Real programs to measure. Each does a fixed amount of work in a file system of its own."""

import dataclasses
import json
import shutil
from pathlib import Path
from typing import Callable

from harness import Disk, evict, run
from harness.disks import MIB

Command = list[object]


@dataclasses.dataclass(frozen=True)
class Workload:
    name: str
    title: str
    program: str  # what does the I/O; its processes bear the last part of this name
    package: str
    files: str  # a pattern, from the mount point, that covers its files
    prepare: Callable[[Disk], Command]  # lays the files out, and returns the command to measure

    @property
    def process(self) -> str:
        return Path(self.program).name

    def lack(self) -> str | None:
        return None if shutil.which(self.program) else f"needs the package {self.package}"

    def set_up(self, disk: Disk) -> Command:
        """Prepares, and leaves the disk idle and none of its files' data in the page cache."""
        command = self.prepare(disk)
        cool(disk)
        return command


def cool(disk: Disk) -> None:
    evict(*(path for path in disk.mount.rglob("*") if path.is_file()))
    disk.settle()


def fio(name: str, title: str, *options: str) -> Workload:
    def prepare(disk: Disk) -> Command:
        return ["fio", "--name=job", f"--filename={disk.create('data', 256 * MIB)}", "--bs=4k",
                "--io_size=32m", *options]

    return Workload(name, f"fio {title}", "fio", "fio", "data", prepare)


def fio_figure(output: str, name: str) -> float:
    return float(json.loads(output)["jobs"][0]["read"][name])


def sqlite3_commits(count: int) -> Workload:
    def prepare(disk: Disk) -> Command:
        run("sqlite3", disk / "db", "CREATE TABLE t(x)")
        return ["sqlite3", disk / "db", *["INSERT INTO t VALUES(randomblob(200));"] * count]

    return Workload("sqlite3", f"sqlite3, {count:,} commits", "sqlite3", "sqlite3", "db*", prepare)


def _db_bench(disk: Disk) -> Command:
    return ["db_bench", f"--db={disk / 'db'}", "--benchmarks=fillrandom,compact", "--num=300000",
            "--write_buffer_size=8388608"]


# Debian keeps the server's programs off PATH, in a folder for each version.
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"),
               default=Path(shutil.which("postgres") or "postgres"))
# The server refuses to run as root, and listens only on a socket in its own data folder.
WITH_SERVER = """
    export PATH="$0:$PATH" PGDATA="$1" PGHOST="$1" PGDATABASE=postgres; shift
    postgres -c listen_addresses= -k "$PGHOST" & server=$!
    until pg_isready -q; do kill -0 $server || exit; sleep 0.1; done
    "$@"; status=$?
    kill -INT $server; wait $server; exit $status
"""


def _pgbench(disk: Disk) -> Command:
    as_nobody: Command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env",
                          "-i", "-C", "/", "PATH=/usr/bin:/bin"]
    with_server = [*as_nobody, "sh", "-c", WITH_SERVER, POSTGRES.parent, disk / "pg"]
    run(*as_nobody, POSTGRES.with_name("initdb"), "--no-sync", disk / "pg")
    run(*with_server, "pgbench", "--initialize", "--scale=4")
    return [*with_server, "pgbench", "--client=4", "--transactions=1000"]


DIRECT = ("--rw=randrw", "--direct=1")
WORKLOADS = {workload.name: workload for workload in (
    fio("buffered", "buffered random writes", "--rw=randwrite"),
    fio("psync", "psync", *DIRECT),
    fio("libaio", "libaio", *DIRECT, "--ioengine=libaio", "--iodepth=32"),
    fio("io_uring", "io_uring", *DIRECT, "--ioengine=io_uring", "--iodepth=32"),
    fio("io_uring-workers", "io_uring, through workers", *DIRECT, "--ioengine=io_uring",
        "--iodepth=32", "--force_async=1"),
    fio("mmap", "mmap", "--rw=randrw", "--ioengine=mmap"),
    sqlite3_commits(500),
    Workload("db_bench", "db_bench fillrandom, compact", "db_bench", "rocksdb-tools", "db/*",
             _db_bench),
    Workload("pgbench", "pgbench", str(POSTGRES), "postgresql", "pg/*", _pgbench),
)}
