"""Two causes in one run. The twin has neither."""

import time

from ..catalog import scenario
from ..programs import chore
from ..servers import MariaDB
from ..stage import PARALLEL, SERIAL, Stage, lines
from ..troubles import backup, freeze, serving, stall


@scenario(PARALLEL)
def stall_during_commits(stage: Stage) -> None:
    commit = lines("chores.c", "commits each record")
    cause = stage.plant("device-stall", "chores", ["log0"], commit)
    stage.plant("sync-per-write", "chores", ["log0"], commit)
    with stage.launched(*chore(stage, "writer")):
        time.sleep(0.7)
        stall(stage, cause, 2)


@scenario(PARALLEL)
def sips_and_commits(stage: Stage) -> None:
    stage.plant("tiny-requests", "chores", ["table0"], lines("chores.c", "scans in sips"))
    stage.plant("sync-per-write", "chores", ["log0"], lines("chores.c", "commits each record"))
    stage.launch(*chore(stage, "both"))


@scenario(SERIAL, *MariaDB.NEEDS, "fsfreeze")
def mariadb_snapshot_and_backup(stage: Stage) -> None:
    copy = stage.plant("noisy-neighbour", "dd", ["backup.tar"])
    snapshot = stage.plant("file-system-stall", "mariadbd")
    with serving(stage, MariaDB(stage)):
        freeze(stage, snapshot, 0.8)
        time.sleep(1)
        backup(stage, copy, "backup.tar", 72)
