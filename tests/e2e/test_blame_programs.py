"""What the summary blames in real programs, against the lines of their sources."""

import ctypes.util
import re
import shutil

import pytest
from harness import line_of, need_tool, run, total
from harness.slowdisk import Speed
from harness.workloads import source_of
from test_collect_jobs import MPIRUN


@pytest.fixture
def ext4(slow_disk):
    """Slow enough that the program's data costs most, however the machine stalls other requests."""
    disk = slow_disk("ext4")
    disk.set_speed(Speed(channels=1, request_ms=2, mb_per_s=20))
    return disk


def costliest(result, *options):
    """The summary's tables of lines and files."""
    return result.text("summary", *options).split("Costliest lines")[1].split("\nNext")[0]


def test_a_go_program_is_blamed_above_its_standard_library(platio, ext4, scratch):
    need_tool("go")
    run("go", "build", "-o", scratch / "report", source_of("blame_report.go"),
        env={"GOCACHE": str(scratch / "cache"), "CGO_ENABLED": "0"})
    result = platio.collect("--device", ext4.name, "--", scratch / "report", ext4 / "invoices")
    text = costliest(result, "--file", "invoices")
    assert f"main.writeInvoices blame_report.go:{line_of('blame_report.go', 'prints an')}" in text
    assert "main.writeInvoices" in costliest(result) and str(ext4 / "invoices") in costliest(result)
    assert {row["function"] for row in result.report("code", "--file", "invoices")} >= {
        "main.writeInvoices", "main.writeIndex"}
    assert all(row["function"].startswith("main.") for row in result.report("code") if row["stack"])


def test_an_mpi_io_job_is_blamed_above_mpi(platio, ext4, workload):
    need_tool("mpirun")
    if "Open MPI) 4" not in run("mpirun", "--version").stdout:
        pytest.skip("needs Open MPI 4")
    result = platio.collect("--device", ext4.name, "--", *MPIRUN, "-n", 2,
                            workload("blame_mpi", "-l:libmpi.so.40"), ext4 / "field")
    line = line_of("blame_mpi", "/* saves")
    place = rf"save_field blame_mpi.c:{line} via P?MPI_File_write_at_all"
    assert re.search(place, costliest(result)) and str(ext4 / "field") in costliest(result)
    assert total(result.report("code"), function="save_field") == 16 << 20


def test_an_hdf5_program_is_blamed_above_hdf5(platio, ext4, workload):
    if not (library := ctypes.util.find_library("hdf5_serial")):
        pytest.skip("needs HDF5's library, which hdf5-tools brings")
    result = platio.collect("--device", ext4.name, "--flush", "--",
                            workload("blame_hdf5", f"-l:{library}"), ext4 / "grid.h5")
    place = f"save_grid blame_hdf5.c:{line_of('blame_hdf5', 'saves the')} via H5Dwrite"
    assert place in costliest(result) and str(ext4 / "grid.h5") in costliest(result)


def test_rocksdb_is_blamed_above_its_files(platio, disk):
    need_tool("db_bench")
    ext4 = disk("ext4")
    result = platio.collect("--device", ext4.name, "--", "db_bench", "--benchmarks=fillseq",
                            "--num=500", "--sync", f"--db={ext4 / 'db'}")
    assert re.search(r"rocksdb::DBImpl::WriteToWAL.* via .*PosixWritableFile::Append",
                     result.text("code", "--file", "*.log"))


def test_a_thin_wrapper_is_shown_with_each_caller(platio, ext4, workload):
    result = platio.collect("--device", ext4.name, "--", workload("blame_layers"),
                            ext4.create("table", 1 << 20))
    place = f"read_fully blame_layers.c:{line_of('blame_layers', 'the only call')}"
    for requests, caller in (70, "scan_table"), (30, "load_index"):
        assert re.search(rf" {requests} .* {place} from {caller}$",
                         costliest(result, "--file", "table"), re.M)
    assert "has no lines" not in result.text()


def test_a_stripped_program_is_told_how_to_get_its_lines(platio, disk, workload, scratch):
    ext4, program = disk("ext4"), scratch / "blame_layers"
    whole, table = workload("blame_layers", "-rdynamic"), ext4.create("table", 1 << 20)
    run("strip", "-o", program, whole)
    result = platio.collect("--device", ext4.name, "--", program, table)
    assert result.text().count("blame_layers has no lines: build it with -g") == 1
    rows = result.report("code", "--file", "table", "--group-by", "function")
    blamed = {row["requests"]: row["function"] for row in rows}
    assert blamed[70] == "scan_table" and blamed[30].startswith("blame_layers+0x")

    result = platio.collect("--device", ext4.name, "-search-dir", f"sym:r={whole.parent}", "--",
                            program, table)
    assert {row["line"] for row in result.report("code", "--file", "table")} == {
        line_of("blame_layers", "the only call")}
    assert "has no lines" not in result.text()


def test_a_distributions_program_is_told_its_package(platio, disk):
    need_tool("dpkg")
    ext4 = disk("ext4")
    result = platio.collect("--device", ext4.name, "--", shutil.which("dd"), "iflag=direct",
                            f"if={ext4.create('table', 1 << 20)}", "of=/dev/null", "bs=4k")
    if result.report("code", "--file", "table")[0]["line"]:
        pytest.skip("needs a dd without debug information")
    assert result.text().count("dd has no lines: install coreutils-dbgsym or set DEBUGINFOD") == 1
