"""What goes into the tarball and the package. scripts/check-install builds and runs them."""

import re
from pathlib import Path

import pytest
from harness import BUILD, ROOT, need_tool, run


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_tarball_holds_every_tracked_file_and_nothing_built(scratch):
    need_tool("git")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    git = ("git", "-c", f"safe.directory={ROOT}", "-C", ROOT, "ls-files", "-z")
    tracked = set(run(*git).stdout.split("\0")[:-1])
    run("make", "-C", BUILD, "distdir", f"distdir={scratch / 'dist'}")
    held = files_in(scratch / "dist")
    missing = sorted(tracked - held)
    assert not missing, f"add to a Makemodule.am, as sources or to EXTRA_DIST: {' '.join(missing)}"
    assert [name for name in held - tracked
            if (scratch / "dist" / name).read_bytes().startswith(b"\x7fELF")] == []


def test_install_has_every_part_and_uninstall_leaves_none(platio, scratch):
    make = ("make", "-C", BUILD, f"DESTDIR={scratch}")
    run(*make, "install")
    commands = platio.candidates("")
    wanted = {"platio", "libplatio-dpdk.so", "platio.bash", "_platio", "platio.1", "security.md",
              "CHANGELOG.md", "platio.service", *(f"platio-{command}.1" for command in commands)}
    missing = wanted - {name.rpartition("/")[2] for name in files_in(scratch)}
    assert not missing, " ".join(missing)
    run(*make, "uninstall")
    assert not files_in(scratch)


def test_configure_needs_neither_debians_headers_nor_an_old_clang(scratch):
    """As on Fedora, demangle.h is in no folder; as from version 16, clang names no multiarch."""
    need_tool("clang", "gcc")
    header = Path("/usr/include/libiberty/demangle.h")
    if not header.exists():
        pytest.skip(f"needs {header}")
    (scratch / "include/libiberty").mkdir(parents=True)
    (scratch / "include/libiberty/demangle.h").write_text("#error Fedora has no such file\n")
    clang = scratch / "clang"
    clang.write_text('#!/bin/sh\ncase "$*" in *-print-multiarch*) exit 1 ;; esac\n'
                     'exec clang "$@"\n')
    clang.chmod(0o755)
    run(ROOT / "configure", f"CC={clang}", f"CLANG={clang}", "--disable-dependency-tracking",
        f"CPPFLAGS=-I{scratch / 'include'} -idirafter {header.parent}", cwd=scratch)
    # One small BPF object stands for all.
    run("make", "-C", scratch, "SKELETONS=src/probe/targets.skel.h", "src/stacks/demangle.o")
    [folder] = re.findall(r"^BPF_INCLUDES = -idirafter (.*)", (scratch / "Makefile").read_text(),
                          re.M)
    assert Path(folder, "asm/types.h").exists()


def test_the_package_has_the_version_and_dependencies_of_configure(platio):
    version = platio.run("--version").stdout.split()[1]
    assert (ROOT / "debian" / "changelog").read_text().startswith(f"platio ({version}) ")
    needed = re.findall(r"^PLATIO_NEED_.*\[(.*)\]\)$", (ROOT / "configure.ac").read_text(), re.M)
    listed = re.findall(r"^ (\S+?)[ ,]", (ROOT / "debian" / "control").read_text(), re.M)
    assert "libbpf-dev" in needed and not set(needed) - set(listed)
