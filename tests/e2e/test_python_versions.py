"""What platio knows of each Python, against its headers and its own tables; and the unknown."""

import pytest
from harness import ROOT, WORKLOADS, Result, functions, need_tool, run
from harness.runtimes import all_runtimes
from python_truth import (DATA_BYTES, DEBIAN, PROGRAM, chosen_pythons, find_python, python_frames,
                          read_truth)

SOURCES = ROOT / "src" / "stacks" / "python"


@pytest.fixture(params=chosen_pythons())
def python(request):
    return find_python(request.param)


def test_the_layout_is_that_of_the_headers(python, scratch):
    headers = run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout
    if run("test", "-e", f"{headers.strip()}/Python.h", status=None).returncode:
        pytest.skip("needs libpython3-dev")
    run("gcc", f"-I{headers.strip()}", f"-I{headers.strip()}/internal", f"-I{ROOT}/src",
        WORKLOADS / "python_layout.c", SOURCES / "layouts.c", "-o", scratch / "check")
    run(scratch / "check")


def test_lines_are_those_of_its_own_decoder(python, scratch):
    run("gcc", "-O2", "-shared", "-fPIC", f"-I{ROOT}/src", SOURCES / "lines.c", "-o",
        scratch / "lines.so")
    assert int(run(python, WORKLOADS / "python_lines.py", scratch / "lines.so").stdout) > 20000


def check_unknown(platio, disk, scratch, python, *words):
    data = disk.create("data", DATA_BYTES)
    result = platio.collect("--device", disk.name, "--", python, PROGRAM, data, scratch, "lines")
    rows = result.report("requests", "--cause", "direct")
    assert len(rows) == len(read_truth(scratch)["lines"])
    for row in rows:
        assert not python_frames(row) and not row["stack_complete"] and row["stack_note"]
        assert "_PyEval_EvalFrameDefault" in " ".join(filter(None, functions(row)))
    notes = " ".join(str(row["value"]) for row in result.report("quality"))
    assert all(word in notes for word in words)
    assert not result.quality()["own_code_pct"]


def test_a_future_version_is_named_and_not_read(platio, disk, scratch):
    """Debian's, with another number in Py_Version."""
    version = int(run(DEBIAN, "-c", "import sys; print(sys.hexversion)").stdout)
    symbol, = [line.split() for line in run("objdump", "-T", DEBIAN).stdout.splitlines()
               if line.endswith(" Py_Version")]
    section, = [line.split() for line in run("objdump", "-h", DEBIAN).stdout.splitlines()
                if symbol[3] in line.split()]
    place = int(symbol[0], 16) - int(section[3], 16) + int(section[5], 16)
    program = bytearray(DEBIAN.read_bytes())
    assert program[place:place + 4] == version.to_bytes(4, "little")
    program[place:place + 4] = (0x036301f0).to_bytes(4, "little")
    (scratch / "python3").write_bytes(program)
    (scratch / "python3").chmod(0o755)
    check_unknown(platio, disk("ext4"), scratch, scratch / "python3", "Python 3.99.1",
                  "is not one of")


@pytest.mark.parametrize("name, words", [("conda-3.8", ("Python 3.8 ", "is not one of")),
                                         ("conda-3.14t", ("Python 3.14.", "free-threaded"))])
def test_other_builds_are_named_and_not_read(platio, disk, scratch, name, words):
    if not all_runtimes():
        pytest.skip("needs PLATIO_RUNTIMES=all")
    check_unknown(platio, disk("ext4"), scratch, find_python(name), *words)


def test_samples_without_bpf_say_so(platio, root, scratch):
    need_tool("setpriv")
    run("setpriv", "--bounding-set=-bpf,-sys_admin", platio.path, "collect", "hotspots", "-r",
        scratch / "result", "--", DEBIAN, PROGRAM, "-", scratch, "spin")
    result = Result(scratch / "result")
    rows = result.report("samples")
    assert any("_PyEval_EvalFrameDefault" in functions(row) for row in rows)
    assert not any(map(python_frames, rows))
    assert any("are read with BPF" in str(row["value"]) for row in result.report("quality"))
