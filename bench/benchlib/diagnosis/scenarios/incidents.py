"""A healthy program, to which something happens."""

import time

from harness import run

from ..catalog import scenario
from ..programs import chore
from ..servers import MariaDB, Postgres
from ..stage import PARALLEL, SERIAL, Stage, lines
from ..troubles import backup, checkpoint, freeze, leave_dirty, serving, stall


@scenario(SERIAL, *Postgres.NEEDS)
def pg_checkpoint(stage: Stage) -> None:
    """A checkpoint writes out a table that is dirty in the server's own buffers."""
    server = Postgres(stage, "bgwriter_lru_maxpages=0", "shared_buffers=256MB")
    table = server.load(48)
    if stage.good:
        server.sql("CHECKPOINT")
    stage.disk.settle()
    cause = stage.plant("own-burst", "postgres", [table], pid=server.checkpointer())
    with serving(stage, server):
        checkpoint(stage, cause, server)


@scenario(SERIAL, *Postgres.NEEDS)
def pg_syncs_old_table(stage: Stage) -> None:
    """The server syncs a table that it wrote to the page cache before the recording."""
    server = Postgres(stage, "shared_buffers=1MB")
    table = server.load(56)
    if stage.good:
        server.sql("CHECKPOINT")
    cause = stage.plant("own-burst", "postgres", [table], pid=server.checkpointer())
    with serving(stage, server):
        checkpoint(stage, cause, server)


@scenario(SERIAL, *Postgres.NEEDS)
def pg_neighbour_dd(stage: Stage) -> None:
    with serving(stage, Postgres(stage)):
        backup(stage, stage.plant("noisy-neighbour", "dd", ["backup.tar"]), "backup.tar", 64)


@scenario(SERIAL, *Postgres.NEEDS)
def pg_old_data_flushed(stage: Stage) -> None:
    """The kernel's flusher writes what a neighbour dirtied before the recording."""
    server = Postgres(stage)
    leave_dirty(stage, "export.csv", 64)
    cause = stage.plant("noisy-neighbour", "dd sync", ["export.csv"])
    with serving(stage, server), stage.disk.pinned() as mount, stage.incident(cause):
        run("sync", "--file-system", mount)


@scenario(SERIAL, *Postgres.NEEDS)
def pg_disk_stall(stage: Stage) -> None:
    with serving(stage, Postgres(stage)):
        stall(stage, stage.plant("device-stall", "postgres"), 3)


@scenario(PARALLEL, *Postgres.NEEDS, "fsfreeze")
def pg_freeze(stage: Stage) -> None:
    with serving(stage, Postgres(stage)):
        freeze(stage, stage.plant("file-system-stall", "postgres"), 2)


@scenario(PARALLEL, *MariaDB.NEEDS, fs="xfs")
def mariadb_neighbour_syncs(stage: Stage) -> None:
    """A neighbour syncs what it dirtied before the recording."""
    server = MariaDB(stage)
    neighbour = leave_dirty(stage, "dump.sql", 256)
    cause = stage.plant("noisy-neighbour", "dd", ["dump.sql"], pid=neighbour.pid)
    with serving(stage, server), stage.incident(cause):
        neighbour.wait()


@scenario(PARALLEL)
def lone_stall(stage: Stage) -> None:
    """A single read takes 1.5 s."""
    cause = stage.plant("device-stall", "chores", ["table0"], lines("chores.c", "looks one up"))
    with stage.launched(*chore(stage, "server")):
        time.sleep(1.2)
        stall(stage, cause, 1.5)


@scenario(SERIAL)
def lookups_behind_dd(stage: Stage) -> None:
    with stage.launched(*chore(stage, "server")):
        time.sleep(1)
        backup(stage, stage.plant("noisy-neighbour", "dd", ["backup.tar"]), "backup.tar", 48)
