"""Results with exactly known requests, made by importing blkparse's text. No root is needed."""

from pathlib import Path
from typing import Iterable, NamedTuple

from harness import Result, run
from harness.platio import PROGRAM


class Request(NamedTuple):
    latency_ns: int
    process: str = "app"
    op: str = "read"
    size: int = 4096
    minor: int = 0
    error: int = 0


def result_of(path: Path, requests: Iterable[Request]) -> Result:
    """Request number N begins at N ms, at sector 1000 * N of the device 8:MINOR."""
    lines, pids = [], dict[str, int]()
    for number, request in enumerate(requests):
        pid = pids.setdefault(request.process, 100 + len(pids))
        for action, delay, ending in (("Q", 0, request.process), ("D", 0, request.process),
                                      ("C", request.latency_ns, str(request.error))):
            seconds, ns = divmod(number * 10**6 + delay, 10**9)
            lines.append(f"8,{request.minor} 0 0 {seconds}.{ns:09} {pid} {action} "
                         f"{request.op[0].upper()} {1000 * number} + {request.size // 512} "
                         f"[{ending}]\n")
    text = path.with_suffix(".txt")
    text.write_text("".join(lines))
    return Result(path, run(PROGRAM, "import", text, "-r", path))
