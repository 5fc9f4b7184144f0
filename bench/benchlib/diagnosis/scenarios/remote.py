"""Programs on a remote mount. Unless it is the cause, its server answers in 1 to 5 ms."""

import time

from harness import wait_until
from harness.disks import MIB
from harness.mirror import Mirror

from ..catalog import remote_scenario
from ..programs import PYTHON
from ..stage import RemoteStage, timed

# Each of three processes uses the mount in its own way, at an easy pace, until $1 exists.
CLIENTS = """
    exec 3<"$0/input" 4>>"$0/log" 5<> <(:)
    end=$1; turns() { until [ -e "$end" ]; do eval "$1"; read -t 0.06 -u 5; done; }
    turns 'read -u 3' & turns 'echo entry' >&4 & turns '[ -e "$0/missing" ]' & wait
"""


def launch(stage: RemoteStage, *command: object) -> None:
    stage.launch(*timed(*command, after_s=0.2))


def make_folders(mount: Mirror, count: int) -> list[str]:
    for number in range(count):
        (mount.folder / f"package{number}").mkdir()
    return [str(mount / f"package{number}") for number in range(count)]


@remote_scenario()
def server_stopped(stage: RemoteStage) -> None:
    mount = stage.mount("direct")
    (mount.folder / "input").write_text("line\n" * 10_000)
    log, end = mount.folder / "log", mount.folder / "end"
    log.touch()
    cause = stage.plant("slow-server", "bash", ["input", "log", "missing"])

    def work(entries: int) -> None:
        wanted = log.read_text().count("entry") + entries
        wait_until(lambda: log.read_text().count("entry") >= wanted, "the clients")

    with stage.launched(*timed("bash", "-c", CLIENTS, mount.mount, end, after_s=0)):
        work(16)
        if not stage.good:
            with stage.incident(cause), mount.stopped():
                time.sleep(1.2)
        work(8)
        end.touch()


@remote_scenario()
def server_far_away(stage: RemoteStage) -> None:
    data = stage.mount("cached", latency_ms=1 if stage.good else 30).create("data", 8 * MIB)
    stage.plant("slow-server", "dd", ["data"])
    launch(stage, "dd", f"if={data}", "of=/dev/null", "bs=64k", "count=25", "iflag=direct")


@remote_scenario("gcc")
def long_include_path(stage: RemoteStage) -> None:
    """The compiler looks for each system header in ten folders on the mount first."""
    mount = stage.mount("cached", latency_ms=5)
    folders = make_folders(mount, 10)
    stage.plant("metadata-storm", "cc1", ["package*"])
    launch(stage, "gcc", "-E", "-o", "/dev/null", "-x", "c", "/dev/null",
           *(f"-include{name}.h" for name in ("stdio", "stdlib", "signal", "pthread", "unistd")),
           *(f"-idirafter{folder}" if stage.good else f"-I{folder}" for folder in folders))


@remote_scenario(PYTHON)
def imports_without_attribute_cache(stage: RemoteStage) -> None:
    """At each import, Python asks whether the folders of its search path have changed."""
    mount = stage.mount(*["cached"] * stage.good, latency_ms=2)
    stage.plant("metadata-storm", "python3", ["package?"])
    launch(stage, "env", f"PYTHONPATH={':'.join(make_folders(mount, 4))}", PYTHON, "-S", "-c",
           "import argparse, decimal, json, logging, tarfile, tempfile, unittest")


@remote_scenario()
def find_walks_mount(stage: RemoteStage) -> None:
    """The twin reads a list of the changes."""
    mount = stage.mount("cached")
    changes = mount.create("changes", 100)
    for number in range(400):
        (mount.folder / f"tree/{number // 10}").mkdir(parents=True, exist_ok=True)
        mount.create(f"tree/{number // 10}/{number}", 0)
    stage.plant("metadata-storm", "find")
    launch(stage, *(["md5sum", changes] if stage.good else
                    ["find", mount / "tree", "!", "-newer", changes, "-size", "+1"]))


@remote_scenario()
def small_files_on_mount(stage: RemoteStage) -> None:
    """150 samples in a file each, or in one."""
    mount = stage.mount("cached")
    samples = [mount.create(f"sample{number}", 4096) for number in range(150)]
    stage.plant("small-files", "md5sum", ["sample*"])
    launch(stage, "md5sum", *([mount.create("pack", 150 * 4096)] if stage.good else samples))


@remote_scenario()
def small_writes_through(stage: RemoteStage) -> None:
    """The mount has no write cache, so each write waits for the server."""
    mount = stage.mount("cached")
    stage.plant("tiny-requests", "dd", ["log"])
    launch(stage, "dd", "if=/dev/zero", f"of={mount / 'log'}", "ibs=2k", "count=400",
           "obs=256k" if stage.good else "obs=2k")


@remote_scenario()
def syncs_on_mount(stage: RemoteStage) -> None:
    mount = stage.mount("cached", "writeback")
    stage.plant("sync-per-write", "dd", ["log"])
    launch(stage, "dd", "if=/dev/zero", f"of={mount / 'log'}", "bs=4k", "count=200",
           "conv=fdatasync" if stage.good else "oflag=dsync")


@remote_scenario(healthy=True)
def copies_on_mount(stage: RemoteStage) -> None:
    """A large file is read, and written back with a deep queue."""
    mount = stage.mount("cached", "writeback")
    launch(stage, "dd", f"if={mount.create('large', 64 * MIB)}", f"of={mount / 'copy'}", "bs=1M",
           "conv=fsync")
