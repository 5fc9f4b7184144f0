"""Assertions about block requests that tests on the host and in guests share."""

from .disks import Stat
from .platio import Result, Row, functions, total


def assert_counts_match(result: Result, name: str, kernel: Stat) -> None:
    """Both `devices` and `requests` agree with the kernel's counters of a disk, exactly."""
    [device] = [row for row in result.report("devices") if row["device"] == name]
    expected = {"reads": kernel.reads, "read_bytes": kernel.read_bytes, "writes": kernel.writes,
                "write_bytes": kernel.write_bytes, "discards": kernel.discards,
                "flushes": kernel.flushes, "lost": 0}
    shown = {column: device[column] for column in expected}
    shown["writes"] += device["empty_writes"]
    assert shown == expected, f"{name}: platio has {shown}, the kernel {expected}"

    rows = result.report("requests", "--device", name, "--columns", "device,op,bytes")
    ops = [row["op"] for row in rows if row["device"] == name]
    listed = {"reads": ops.count("read"), "writes": ops.count("write"),
              "discards": ops.count("discard"), "flushes": ops.count("flush"),
              "read_bytes": total(rows, device=name, op="read"),
              "write_bytes": total(rows, device=name, op="write")}
    assert listed == {column: device[column] for column in listed}, f"{listed} listed for {device}"


def assert_made_by(rows: list[Row], process: str, function: str, cause: str = "direct") -> None:
    """There are requests, and each has that origin and a stack that runs through main."""
    assert rows, f"no requests from {function}"
    wrong = [row for row in rows
             if (row["process"], row["cause"], row["stack_complete"]) != (process, cause, True)
             or row["basis"] == "unknown" or not {function, "main"} <= set(functions(row))]
    assert not wrong, (f"{len(wrong)} of {len(rows)} are not {cause} from {process}'s {function}, "
                       f"such as {_brief(wrong[0])}")


def _brief(row: Row) -> Row:
    columns = ("device", "op", "sector", "process", "cause", "basis", "stack_complete")
    return {column: row[column] for column in columns} | {"stack": functions(row)}


def spans(rows: list[Row]) -> list[tuple[int, int]]:
    """Each request's first byte on the disk and its size, sorted."""
    return sorted((row["sector"] * 512, row["bytes"]) for row in rows)


def losses(result: Result) -> Row:
    """What platio lost. Some kernels show no BPF program a few completions; see docs/kernels.md."""
    return {name: value for name, value in result.quality().items()
            if name.startswith("lost_") and value
            and name not in ("lost_events", "lost_completions")}
