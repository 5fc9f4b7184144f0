"""What the tests of `platio collect` share."""

import pwd
import re
from pathlib import Path
from typing import Any

from harness import Collection, Disk, Platio, Process, Result, total, wait_until
from harness.processes import Finished
from result_format import RECORDS, chunks, zstd

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
SUDO = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
BLOCK = 4096

# Runs each line of its input, and says so.
OBEDIENT = ("sh", "-c", 'echo ready; while read -r line; do eval "$line"; echo "did $line"; done')


def hotspots(platio: Platio, *arguments: object, **options: Any) -> Finished:
    """The analysis that needs no privilege, and is quickest to start."""
    return platio.run("collect", "hotspots", "-q", *arguments, **options)


def stored_text(result: Result) -> str:
    """All that a result holds, unpacked without platio's help."""
    frames = [payload for segment in sorted(result.path.glob("*.plt"))
              for kind, _, _, payload in chunks(segment) if kind == RECORDS]
    return zstd(b"".join(frames), "-d").decode("latin-1")


def read_command(file: Path, blocks: int) -> str:
    """A shell command that makes exactly this many read requests."""
    return f"dd if={file} of=/dev/null iflag=direct bs={BLOCK} count={blocks} status=none"


def reads_on(result: Result, disk: Disk, *filters: object) -> int:
    return total(result.report("devices", "--device", disk.name, *filters), "reads")


def tell(process: Process, line: str) -> None:
    """Has an OBEDIENT process run a line, and waits until it has."""
    done = process.stdout.count("did ")
    process.send(line + "\n")
    wait_until(lambda: process.stdout.count("did ") > done, line)


def await_recording(platio: Platio, collection: Collection) -> None:
    def answers() -> bool:
        assert collection.running(), str(collection)
        return platio.run("control", "status", "-r", collection.path, status=None).returncode == 0

    wait_until(answers, "the collection to start")


def await_frame(platio: Platio, collection: Collection, function: str) -> None:
    """Once a request's stack has this function, platio has read all that it wants of its binary."""
    wait_until(lambda: function in platio.run("report", "requests", "--format", "json", "-r",
                                              collection.path, status=None).stdout,
               f"a frame of {function}")


def state_of(pid: int) -> str:
    """A process's state letter, such as S or T; "Z" also once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def hooks_of(pid: int) -> set[str]:
    """What the kernel says that a process has attached BPF programs to."""
    hooks = set()
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = dict(re.findall(r"^(\w+):\s+(.*)", entry.read_text(), re.M))
        except FileNotFoundError:  # closed meanwhile
            continue
        if "link_type" in fields:
            hooks.add(fields.get("tp_name", fields["link_type"]))
    return hooks
