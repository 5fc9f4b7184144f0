"""A multiprocessing loader with numpy and h5py, as a workload."""

from harness import ROOT, Disk, run

from .workloads import Command, Workload

PYTHON = "/usr/bin/python3"


class PythonWorkload(Workload):
    def lack(self) -> str | None:
        missing = run(self.program, "-c", "import h5py, numpy", status=None).returncode
        return f"needs the package {self.package}" if missing else None


def _prepare(disk: Disk) -> Command:
    run(PYTHON, ROOT / "bench/loader.py", "make", disk / "shards")
    return [PYTHON, ROOT / "bench/loader.py", "train", disk / "shards"]


LOADER = PythonWorkload("loader", "Python loader: multiprocessing, numpy, h5py", PYTHON,
                        "python3-h5py", "shards/*", _prepare)
