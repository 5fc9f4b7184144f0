"""The known-answer programs in tests/workloads."""

import tempfile
from pathlib import Path

from .paths import WORKLOADS
from .processes import run

# As distributions build: optimised, and with no frame pointers to lean on.
FLAGS = ("-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE=", "-pthread")


def source_of(name: str | Path) -> Path:
    """Finds "reads" or "reads.c" in tests/workloads; an absolute path stays as it is."""
    for suffix in ("", ".c", ".cc"):
        if (path := WORKLOADS / f"{name}{suffix}").is_file():
            return path
    raise FileNotFoundError(f"no workload {name} in {WORKLOADS}")


def compile_workload(directory: Path, name: str | Path, *flags: str,
                     compiler: str | None = None) -> Path:
    """Builds a program, named as its source, in a new folder that every user can read."""
    source = source_of(name)
    folder = Path(tempfile.mkdtemp(dir=directory))
    folder.chmod(0o755)
    program = folder / source.stem
    run(compiler or ("g++" if source.suffix == ".cc" else "gcc"), *FLAGS, source, "-o", program,
        *flags)
    return program


def line_of(source: str | Path, marker: str) -> int:
    """The number of the only line of a workload's source that holds the marker."""
    lines = source_of(source).read_text().splitlines()
    found = [number for number, line in enumerate(lines, 1) if marker in line]
    assert len(found) == 1, f"{marker!r} is on lines {found} of {source}"
    return found[0]
