"""Live collections that use every thread of platio. A sanitizer's finding fails them."""

import ctypes
import shutil

import pytest
from collecting import AS_NOBODY, OBEDIENT, await_recording, read_command, tell
from harness import Result, need_tool, run, total, wait_until
from harness.disks import unmount

ADDR_NO_RANDOMIZE = 0x40000


@pytest.fixture(autouse=True)
def findings(platio, scratch, monkeypatch, root):
    if not any(f"__{name}_init".encode() in platio.path.read_bytes() for name in ("asan", "tsan")):
        pytest.skip("needs a build with ASan or TSan")
    # gcc 12's runtimes cannot place their shadow memory among newer kernels' random addresses.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    scratch.chmod(0o1777)
    for name in ("ASAN", "UBSAN", "TSAN"):
        monkeypatch.setenv(f"{name}_OPTIONS", f"log_path={scratch}/finding")
    yield
    assert not "".join(path.read_text() for path in scratch.glob("finding.*"))


def random_io(file):
    need_tool("fio")
    return (f"fio --name=r --filename={file} --rw=randrw --direct=1 --ioengine=libaio --iodepth=16 "
            "--fsync=256 --thread >/dev/null")


def test_disk_io(platio, disk, workload):
    ext4 = disk("ext4")
    data, known = ext4.create("data", 16 << 20), ext4.create("known", 1 << 20)
    collection = platio.start("--device", ext4.name, "--calls", "trace", "--flush", "--keep-last",
                              4, "--custom-collector", "true", "--", *OBEDIENT, analysis="io")
    await_recording(platio, collection)
    for words in (["pause"], ["resume"], ["mark", "here"]):
        tell(collection, f"{random_io(data)}; {workload('burner')} threads 20")
        platio.run("control", *words, "-r", collection.path)
    wait_until(lambda: not (collection.path / "000001.plt").exists(), "a part to be removed")
    tell(collection, f"{read_command(known, 50)}; cp {known} {ext4 / 'left-dirty'}")
    result = collection.finish()
    assert total(result.report("code", "--file", known, "--cause", "direct"), "requests") == 50


def test_monitor_writes_at_intervals(platio, disk, scratch):
    ext4, file = disk("ext4"), scratch / "m.prom"
    work = random_io(ext4.create("data", 16 << 20))
    collection = platio.start("--device", ext4.name, "--metrics", file, "--pprof", "profiles",
                              "--pprof-every", 1, "--", *OBEDIENT, analysis="monitor")
    wait_until(lambda: tell(collection, work) or file.exists(), "the metrics")
    collection.finish()
    assert 'process="fio"' in file.read_text()


def test_sampling_without_privilege(platio, workload, scratch):
    run(shutil.copy(platio.path, scratch), "collect", "hotspots", "--", workload("burner"),
        "threads", 100, "nest", 100, cwd=scratch, **AS_NOBODY)
    assert "heavy" in Result(scratch / "r000hs").text("hotspots")


def test_a_disk_that_fills(platio, disk, scratch, cleanup, spawn):
    ext4 = disk("ext4")
    work = random_io(ext4.create("data", 16 << 20))
    (small := scratch / "small").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", small)
    cleanup.callback(unmount, small)
    collection = spawn(platio.path, "collect", "disk-io", "-r", small / "result", "--device",
                       ext4.name, "--", *OBEDIENT)
    wait_until(lambda: tell(collection, work) or "recording is over" in collection.stderr, "ENOSPC")
    collection.wait(125)
    assert "No space left" in Result(small / "result").text()


def test_top(platio, disk, terminal, spawn):
    ext4 = disk("ext4")
    work = random_io(ext4.create("data", 4 << 20))
    window = terminal("sh", "-c", '"$@"; echo "status $?"; read -r _', "-", platio.path, "top",
                      "--device", ext4.name)
    spawn("sh", "-c", f"while {work}; do sleep 0.2; done")
    window.wait_for("fio")
    window.press("q")
    window.wait_for("status 0")
