"""Unpacks Debian packages of any suite or architecture into a cache, without installing them."""

import fcntl
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Callable
from unittest import SkipTest

from .needs import need_tool
from .processes import run

CACHE = Path(os.environ.get("PLATIO_GUEST_CACHE", Path.home() / ".cache" / "platio-guests"))
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DOWNLOAD_TIMEOUT = 1200


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache. `fill` makes it on first use; a half-made one is never seen."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            partial = CACHE / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(CACHE / name)
    return CACHE / name


def mirror_of(suite: str) -> str:
    """The mirror that the host's apt uses for its own suite of that kind: security, or main."""
    need_tool("apt-get", "dpkg-deb")
    wanted = re.compile(r"(bullseye|bookworm|trixie|forky|\w*stable|testing|sid)"
                        + ("-security" if suite.endswith("-security") else ""))
    targets = run("apt-get", "indextargets", "--no-release-info", "--format",
                  "$(RELEASE) $(COMPONENT) $(REPO_URI)").stdout
    for words in map(str.split, targets.splitlines()):
        if wanted.fullmatch(words[0]) and words[1] == "main":
            return words[2]
    raise SkipTest(f"needs a Debian mirror for {suite} in apt's configuration")


class Archive:
    """Some suites, seen by an apt whose state is private and starts with nothing installed."""

    def __init__(self, architecture: str, *suites: str, kind: str = "deb"):
        self._directory = tempfile.TemporaryDirectory(prefix="platio-")
        state = self._state = Path(self._directory.name)
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text("".join(
            f"{kind} [signed-by={KEYRING}] {mirror_of(suite)} {suite} main\n" for suite in suites))
        self._options = [f"-o{setting}" for setting in (
            f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}",
            f"Dir::Etc::sourcelist={state}/sources.list", f"Dir::Etc::sourceparts={state}/empty",
            f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
            "Acquire::Languages=none", "Acquire::Retries=3")]
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, program: str, *arguments: str) -> str:
        return run(program, *self._options, *arguments, cwd=self._state / "archives",
                   timeout=DOWNLOAD_TIMEOUT).stdout

    def newest(self, pattern: str) -> str:
        """The package with the highest numbers in its name, among those that match."""
        names = [line.split()[0] for line in
                 self._apt("apt-cache", "search", "--names-only", f"^{pattern}$").splitlines()]
        names = [name for name in names if re.fullmatch(pattern, name)]
        assert names, f"the mirror has no package like {pattern}"
        return max(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def depends(self, package: str) -> list[str]:
        return re.findall(r"^ +(?:Pre)?Depends: (\S+)", self._apt("apt-cache", "depends", package),
                          re.M)

    def unpack(self, target: Path, *packages: str, dependencies: bool = False) -> None:
        how = ["install", "-dy", "--no-install-recommends"] if dependencies else ["download"]
        self._apt("apt-get", *how, *packages)
        for package in (self._state / "archives").glob("*.deb"):
            run("dpkg-deb", "-x", package, target, timeout=DOWNLOAD_TIMEOUT)
            package.unlink()

    def unpack_source(self, target: Path | str, package: str) -> None:
        self._apt("apt-get", "source", "--download-only", package)
        (description,) = (self._state / "archives").glob("*.dsc")
        run("dpkg-source", "--no-copy", "--extract", description, target,
            timeout=DOWNLOAD_TIMEOUT)
