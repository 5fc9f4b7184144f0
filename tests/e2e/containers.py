"""Real containers with no image, registry or network: the root is empty but for the host's /usr."""

import contextlib
import json
import os
import secrets
from pathlib import Path
from typing import Any

from harness import Process, need_root, need_tool, run, wait_until

SECRET = "swordfish"
CGROUPS = Path("/sys/fs/cgroup")
TASKS = "io.containerd.runtime.v2.task"


def new_id() -> str:
    return secrets.token_hex(32)


def containerd_names(container: str, pod: str, namespace: str) -> dict[str, str]:
    return {"io.kubernetes.cri.container-type": "container",
            "io.kubernetes.cri.container-name": container,
            "io.kubernetes.cri.sandbox-name": pod,
            "io.kubernetes.cri.sandbox-namespace": namespace}


def kubelet_labels(container: str, pod: str, namespace: str) -> dict[str, str]:
    return {"io.kubernetes.container.name": container, "io.kubernetes.pod.name": pod,
            "io.kubernetes.pod.namespace": namespace}


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def bind(source: object, destination: object, *options: str) -> dict[str, Any]:
    return {"source": str(source), "destination": str(destination), "type": "bind",
            "options": ["rbind", *options]}


class Node:
    """Runs shell scripts in containers. All its files lie in `folder`, its cgroups in `cgroup`."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack):
        need_root()
        need_tool("runc")
        self.folder = folder
        self.cgroup = f"/platio-{secrets.token_hex(4)}"
        self.rootfs = folder / "rootfs"
        self._cleanup = cleanup
        (self.rootfs / "usr").mkdir(parents=True)
        for name in ("bin", "lib", "lib64", "sbin"):
            (self.rootfs / name).symlink_to(f"usr/{name}")
        cleanup.callback(self._remove_cgroups)

    def _remove_cgroups(self) -> None:
        def removed(path: str) -> bool:
            with contextlib.suppress(OSError):
                os.rmdir(path)
            return not os.path.exists(path)

        name = self.cgroup[1:]
        for top in [CGROUPS / name, *CGROUPS.glob(f"*/{name}")]:
            for path, _, _ in os.walk(top, topdown=False):
                wait_until(lambda: removed(path), f"the end of {path}")

    def runc(self, bundle: Path, cgroup: str, script: str, data: Path,
             annotations: dict[str, str] | None = None, mounts: tuple[dict[str, Any], ...] = (),
             capabilities: tuple[str, ...] = (),
             namespaces: tuple[str, ...] = ("pid", "mount", "network")) -> Process:
        """Starts a container, which sees `data` as /data. `cgroup` is below the node's."""
        notes = {"note": SECRET, **(annotations or {})}
        write_json(bundle / "config.json", {
            "ociVersion": "1.0.2", "root": {"path": str(self.rootfs)},
            "process": {"args": ["sh", "-c", script, SECRET], "cwd": "/",
                        "user": {"uid": 0, "gid": 0},
                        "env": ["PATH=/usr/bin", f"PASSWORD={SECRET}"],
                        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"),
                                                      capabilities)},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                       bind("/usr", "/usr", "ro"), bind(data, "/data"), *mounts],
            "annotations": notes,
            "linux": {"cgroupsPath": f"{self.cgroup}/{cgroup}",
                      "namespaces": [{"type": kind} for kind in namespaces]}})
        runc, name = ["runc", "--root", self.folder / "runc"], new_id()
        process = self._cleanup.enter_context(Process(*runc, "run", "--bundle", bundle, name))
        self._cleanup.callback(run, *runc, "delete", "--force", name, status=None)
        return process

    def containerd(self, names: tuple[str, str, str], script: str, data: Path,
                   cgroup: str = "kubepods/besteffort/pod1/{}", id: str = "") -> Process:
        id = id or new_id()
        return self.runc(self.folder / TASKS / "k8s.io" / id, cgroup.format(id), script, data,
                         containerd_names(*names))

    def podman(self, name: str, script: str, data: Path) -> Process:
        """`podman run --rm`: nothing of the container is left when it ends."""
        need_tool("podman")
        own = self.folder / "podman"
        podman = ["podman", "--root", own / "storage", "--runroot", own / "run",
                  "--tmpdir", own / "tmp", "--network-config-dir", own / "networks",
                  "--storage-driver", "vfs", "--cgroup-manager", "cgroupfs",
                  "--events-backend", "none", "--runtime", "runc"]
        process = self._cleanup.enter_context(Process(
            *podman, "run", "--rm", "--interactive", "--name", name, "--network", "none",
            "--ipc", "none", "--cgroup-parent", self.cgroup, "--env", f"PASSWORD={SECRET}",
            "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096",
            "--volume", "/usr:/usr:ro", "--volume", f"{data}:/data",
            "--rootfs", self.rootfs, "sh", "-c", script))
        self._cleanup.callback(
            lambda: process.running() and run(*podman, "rm", "--force", "--time", 0, name,
                                              status=None))
        return process

    def imitate(self, folder: Path, cgroup: str, script: str) -> Process:
        """No container: a shell that works in `folder`, like a shim, with a child in a cgroup."""
        top = next(top for top in (CGROUPS / "blkio", CGROUPS) if (top / "cgroup.procs").exists())
        group = top / self.cgroup[1:] / cgroup
        group.mkdir(parents=True)
        return self._cleanup.enter_context(Process(
            "sh", "-c", 'sh -c "$0"; true', f"echo $$ >{group}/cgroup.procs && cd / && {script}",
            cwd=folder))
