"""The guests' kernels, and the programs that a guest of each architecture runs."""

import dataclasses
import lzma
import os
import struct
import subprocess
import zlib
from pathlib import Path

from .debian import Archive, cached
from .needs import need_tool
from .paths import BUILD, ROOT
from .processes import run

STABLE = ("bookworm", "bookworm-security")
# Name: architecture, suites, and the pattern of the release, whose patch level keeps changing.
KERNELS = {
    "5.10": ("amd64", ("bullseye-security",), r"5\.10\.0-[0-9]+"),
    "6.1": ("amd64", STABLE, r"6\.1\.0-[0-9]+"),
    "6.12": ("amd64", STABLE, r"6\.12\.[0-9]+\+deb12"),
    "newest": ("amd64", ("trixie-backports",), r"[0-9.]+\+deb13"),
    "arm64_5.10": ("arm64", ("bullseye",), r"5\.10\.0-[0-9]+"),
    "arm64": ("arm64", STABLE, r"6\.1\.0-[0-9]+"),
    "arm64_newest": ("arm64", ("trixie-backports",), r"[0-9.]+\+deb13"),
}
# Installing these would change how the host boots.
UNPACKED_TOOLS = ("busybox-static", "mdadm")
# What an amd64 guest takes from the host, an arm64 guest needs in its own root.
ARM64_TOOLS = ("blktrace", "btrfs-progs", "coreutils", "dash", "dmsetup", "e2fsprogs", "grep",
               "kmod", "mount", "sed", "util-linux", "xfsprogs", "libgcc-12-dev", "libc6-dev",
               "liburing-dev", "squashfs-tools", "erofs-utils")


def chosen_kernels() -> list[str]:
    """$PLATIO_KERNELS names them, or is "all". The default runs both builds of the BPF code."""
    names = os.environ.get("PLATIO_KERNELS", "5.10 newest").replace(",", " ").split()
    if names == ["all"]:
        return list(KERNELS)
    if unknown := set(names) - set(KERNELS):
        raise ValueError(f"no kernel {', '.join(unknown)}: choose from {', '.join(KERNELS)}")
    return names


def kernels_are_named() -> bool:
    return "PLATIO_KERNELS" in os.environ


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str
    root: Path  # holds `image` and lib/modules

    @property
    def release(self) -> str:
        return next((self.root / "lib/modules").iterdir()).name

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.release.split(".")[:2]))

    @property
    def preempts_hooks(self) -> bool:
        """It then skips that hook on that CPU, which emulation makes common."""
        return self.version >= (7, 0)


def _elf_inside(image: bytes) -> bytes:
    """A bzImage's payload. QEMU boots it seconds sooner, as nothing is unpacked under emulation."""
    offset, length = struct.unpack_from("<II", image, 0x248)
    payload = image[(image[0x1F1] + 1) * 512 + offset:][:length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.decompress(payload)
    return subprocess.run(["zstd", "-d"], input=payload, capture_output=True, check=True).stdout


def fetch_kernel(name: str) -> Kernel:
    need_tool("depmod", "zstd")
    architecture, suites, release_pattern = KERNELS[name]

    def fill(root: Path) -> None:
        archive = Archive(architecture, *suites)
        package = archive.newest(f"linux-image-{release_pattern}-{architecture}")
        release = package.removeprefix("linux-image-")
        # Recent packages are empty, and depend on one for the image and one for the modules.
        archive.unpack(root, package, *(n for n in archive.depends(package) if n.endswith(release)))
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        run("depmod", "-b", root, release)
        image = next(path for path in root.rglob("vmlinuz*") if path.is_file()).read_bytes()
        (root / "image").write_bytes(_elf_inside(image) if architecture == "amd64" else image)

    return Kernel(name, architecture, cached(f"linux-{name}", fill))


def fetch_tools(architecture: str) -> Path:
    """For amd64, a few programs; for arm64, a whole root that also serves to cross-build."""
    if architecture == "amd64":
        return cached("tools", lambda root: Archive("amd64", *STABLE).unpack(root, *UNPACKED_TOOLS))
    needed = run("bash", "-c", '. "$0" && build_packages', ROOT / "scripts/common.sh").stdout
    packages = [*UNPACKED_TOOLS, *ARM64_TOOLS, *(n for n in needed.split() if n.endswith("-dev"))]

    def fill(root: Path) -> None:
        Archive(architecture, *STABLE).unpack(root, *packages, dependencies=True)
        for folder in ("dev", "proc", "run", "sys", "tmp"):
            (root / folder).mkdir(exist_ok=True)
        # The host's linker would follow an absolute link out of the root.
        for link in [path for path in root.rglob("*") if path.is_symlink()]:
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))

    return cached(f"root-{architecture}-{zlib.crc32(' '.join(packages).encode()):08x}", fill)


def cross_flags() -> list[str]:
    """What makes clang build for the arm64 guest."""
    need_tool("clang", "ld.lld")
    return ["--target=aarch64-linux-gnu", f"--sysroot={fetch_tools('arm64')}", "-fuse-ld=lld",
            "-Qunused-arguments"]


def cross_build() -> Path:
    """Builds platio for arm64, beside the native build and unoptimised, which is quickest."""
    root, folder = fetch_tools("arm64"), BUILD.with_name(BUILD.name + "-arm64")
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        os.lockf(lock.fileno(), os.F_LOCK, 0)
        makefile = folder / "Makefile"
        if not makefile.exists() or str(root) not in makefile.read_text():
            run(ROOT / "configure", "--host=aarch64-linux-gnu", "--enable-werror", "CFLAGS=-O0",
                f"CC=clang {' '.join(cross_flags())}",
                f"PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR={root} pkg-config",
                f"PKG_CONFIG_LIBDIR={root}/usr/lib/aarch64-linux-gnu/pkgconfig:"
                f"{root}/usr/share/pkgconfig", cwd=folder, timeout=600)
        run("make", "-s", f"-j{os.cpu_count()}", "platio",
            f"BPF_INCLUDES=-idirafter {root}/usr/include/aarch64-linux-gnu", cwd=folder,
            timeout=1800)
    return folder / "platio"
