"""For real programs, the summary alone names the role, the directory or table, and the function."""

import os
import re
import sys

from collecting import await_recording
from harness import ROOT, line_of, need_tool, run, total
from harness.disks import unmount

sys.path.insert(0, str(ROOT / "bench"))

from benchlib.diagnosis.servers import Postgres  # noqa: E402
from benchlib.diagnosis.stage import SERIAL, Stage  # noqa: E402
from benchlib.workloads import POSTGRES  # noqa: E402

MIB = 1 << 20
# On the way from a checkpoint to its writes. A stripped server exports only the first.
CHECKPOINT = "CreateCheckPoint|CheckPointGuts|BufferSync|SyncOneBuffer|FlushBuffer"


def costs(summary):
    return summary.partition("Costliest lines and files\n")[2].partition("\nNext\n")[0]


def test_a_postgresql_checkpoint(platio, disk, scratch, cleanup):
    need_tool(*Postgres.NEEDS)
    ext4 = disk("ext4")
    server = Postgres(Stage(ext4, SERIAL, False, scratch / "unused", scratch, cleanup),
                      "bgwriter_lru_maxpages=0", "shared_buffers=128MB")
    table = ext4 / server.load(32)
    ext4.settle()
    collection = platio.start("--device", ext4.name, "-p", server.pid)
    await_recording(platio, collection)
    server.sql("CHECKPOINT")
    result = collection.interrupt()

    assert re.search(rf" postgres: checkpointer +({CHECKPOINT})\b", costs(result.stderr))
    assert f" {table}\n" in costs(result.stderr)
    written = result.report("code", "--file", table, "--op", "write", "--group-by", "pid,title")
    assert total(written, pid=server.checkpointer(), title="postgres: checkpointer") >= 30 * MIB
    assert "postgres: checkpointer" in result.text("processes")

    recipe = re.search(r"^psql .*?^platio .*?$", (ROOT / "docs" / "reports.md").read_text(),
                       re.M | re.S)[0]
    result.path = result.path.rename(scratch / "r000diskio")
    named = run("bash", "-ec", recipe, cwd=scratch, env={
        "PATH": f"{platio.path.parent}:{POSTGRES.parent}:{os.environ['PATH']}",
        "PGHOST": server.sql("SHOW unix_socket_directories"), "PGUSER": "postgres",
    })
    assert re.search(r" MiB +bulk$", costs(named.stdout), re.M)
    files = [row["file"] for row in result.report("files", "--names", scratch / "postgres.names")]
    assert "pg_class" in files
    assert not [file for file in files if re.search(r"/base/\d+/\d", file or "")]


def test_a_loader_of_50000_small_files(platio, disk, workload):
    ext4 = disk("ext4", mkfs_options=("-N", "60000"))
    (train := ext4 / "train").mkdir()
    run(workload("sample_loader"), "make", train, timeout=300)
    unmount(ext4.mount)
    run("mount", "-o", "noatime", ext4.path, ext4.mount)
    result = platio.collect("--device", ext4.name, "--", workload("sample_loader"), "load", train,
                            timeout=300)
    line = line_of("sample_loader", "loads a sample")
    assert f" load_sample sample_loader.c:{line}" in costs(result.stderr)
    # On a busy machine, a file or a folder that met a stall rightly has a row of its own.
    assert re.search(rf" {train}/\* \(\d\d,\d\d\d (other )?files\)$", costs(result.stderr), re.M)
    rows = result.report("files", "--group-by", "directory", "--depth", len(train.parts) - 1,
                         "--file", "*.jpg")
    assert [(row["directory"], row["read_bytes"]) for row in rows] == [(str(train), 50_000 * 4096)]
