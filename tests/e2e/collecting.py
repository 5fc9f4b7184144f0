"""What the tests of `platio collect` share."""

import pwd
import struct
import subprocess
from pathlib import Path

from harness import Collection, Disk, Platio, Process, Result, need_tool, total, wait_until

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
BLOCK = 4096

# Runs each line of its input, and says so.
OBEDIENT = ("sh", "-c", 'echo ready; while read -r line; do eval "$line"; echo "did $line"; done')

SEGMENT_HEADER_BYTES = 32
CHUNK_HEADER = struct.Struct("<8xH6xI20x")  # kind, stored bytes
CHUNK_COLUMNS = 2


def stored_text(result: Result) -> str:
    """All that a result holds, unpacked without platio's help."""
    need_tool("zstd")
    frames = b""
    for segment in sorted(result.path.glob("*.plt")):
        data, at = segment.read_bytes(), SEGMENT_HEADER_BYTES
        while at + CHUNK_HEADER.size <= len(data):
            kind, size = CHUNK_HEADER.unpack_from(data, at)
            at += CHUNK_HEADER.size + size
            if kind == CHUNK_COLUMNS and at <= len(data):
                frames += data[at - size:at]
    unpacked = subprocess.run(["zstd", "-d"], input=frames, stdout=subprocess.PIPE, check=False)
    return unpacked.stdout.decode("latin-1")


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


def state_of(pid: int) -> str:
    """A process's state letter, such as S or T; "Z" also once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"
