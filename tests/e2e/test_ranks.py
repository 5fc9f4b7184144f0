"""What the views of a real MPI job leave out, and whom its summary names."""

import re

from harness import Result, run
from test_collect_jobs import MPIRUN, mpi_reads  # noqa: F401


def test_libraries_are_left_out_and_the_slowest_rank_is_named(platio, disk, scratch,
                                                              mpi_reads):  # noqa: F811
    ext4 = disk("ext4")
    shared = ext4.create("shared.sound", 1 << 20)
    run(*MPIRUN, "-n", 4, platio.path, "collect", "disk-io", "-r", "job", "--device", ext4.name,
        "--", mpi_reads, shared, ext4 / "own.so", cwd=scratch)
    result = Result(scratch / "job")

    everything = {row["file"]: row for row in result.report("shared-files", "--file", "*")}
    libraries = {path for path in everything if re.search(r"\.so(\.\d+)*$", path)}
    assert any("/libmpi.so" in path for path in libraries)
    shown = {row["file"] for row in result.report("shared-files")}
    assert str(shared) in shown and shown == everything.keys() - libraries
    assert "libraries is left out" in result.text("shared-files")

    ranks, whole = result.report("ranks"), result.report("ranks", "--file", "*")
    loaded = sum(everything[path]["read_bytes"] for path in libraries)
    assert sum(b["read_bytes"] - a["read_bytes"] for a, b in zip(ranks, whole)) >= loaded > 0
    # own.so.N only looks like a library.
    assert [row["write_bytes"] for row in ranks] == [row["write_bytes"] for row in whole]

    slowest = max(ranks, key=lambda row: row["call_ns"])["rank"]
    assert f"The slowest of 4 ranks is rank {slowest}: " in result.text()
    assert re.search(r"slowest of 4 ranks is rank 2: .* in file calls, 4.00 times the mean",
                     result.text("summary", "--file", ext4 / "own.so.2"))
