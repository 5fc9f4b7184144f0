"""Runs with nothing wrong."""

from harness.disks import MIB

from ..catalog import scenario
from ..programs import fio
from ..servers import MariaDB
from ..stage import PARALLEL, SERIAL, Stage, timed
from ..troubles import serving


@scenario(PARALLEL, *MariaDB.NEEDS, "fio", healthy=True)
def mariadb_beside_light_reader(stage: Stage) -> None:
    """A neighbour uses the same disk, which has room for both."""
    server = MariaDB(stage)
    stage.spawn(*fio(stage.disk.create("other", 32 * MIB), "--rw=randread", "--bs=64k",
                     "--direct=1", "--rate_iops=100", "--time_based", "--runtime=60", "--thread"))
    with serving(stage, server):
        pass


@scenario(PARALLEL, "fio", healthy=True)
def fio_paced_async(stage: Stage) -> None:
    stage.launch(*timed(*fio(stage.disk.create("data", 64 * MIB), "--rw=randrw", "--bs=32k",
                             "--direct=1", "--ioengine=libaio", "--iodepth=8", "--rate_iops=15",
                             "--runtime=2")))


@scenario(SERIAL, "fio", healthy=True)
def fio_streams(stage: Stage) -> None:
    """Readahead keeps ahead of a reader that takes its time."""
    stage.launch(*timed(*fio(stage.disk.create("video", 8 * MIB), "--rw=read", "--bs=64k",
                             "--thinktime=15ms")))


@scenario(PARALLEL, "db_bench", healthy=True)
def rocksdb_paced_writes(stage: Stage) -> None:
    """Memtables are flushed in the background."""
    stage.launch(*timed("db_bench", f"--db={stage.disk / 'db'}", "--benchmarks=fillseq",
                        "--num=6000", "--value_size=1000", "--write_buffer_size=2097152",
                        "--benchmark_write_rate_limit=2000000"))
