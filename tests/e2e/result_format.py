"""Reads and writes results from docs/format.md alone, with none of platio's code."""

import itertools
import re
import struct
import subprocess
import zlib
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from harness import ROOT, Result, Row, need_tool

KINDS = ["uint", "int", "delta", "time", "id", "real", "text", "list", "ids"]
SEGMENT_HEADER_BYTES = 32
CHUNK_HEADER = struct.Struct("<IIHHIIIqq")
DESCRIPTION, RECORDS = 1, 2
ALL_TIME = (-1 << 63, (1 << 63) - 1)
WORD = 1 << 64

Fields = dict[str, str]
TYPES: dict[str, Fields] = {
    name: {field: kind or "uint" for field, kind in re.findall(r"`(\w+)` ?(\w*)", fields)}
    for name, fields in re.findall(r"^\| `(\w+)` \| .* \| (`.*) \|$",
                                   (ROOT / "docs" / "format.md").read_text(), re.M)}


def zstd(data: bytes, *options: str) -> bytes:
    need_tool("zstd")
    return subprocess.run(["zstd", "-q", *options], input=data, stdout=subprocess.PIPE).stdout


def chunks(segment: Path) -> Iterator[tuple[int, int, int, bytes]]:
    """The kind, type, rows and payload of each whole chunk."""
    data, at = segment.read_bytes(), SEGMENT_HEADER_BYTES
    while at + CHUNK_HEADER.size <= len(data):
        _, _, kind, number, rows, size, *_ = CHUNK_HEADER.unpack_from(data, at)
        at += CHUNK_HEADER.size + size
        if at <= len(data):
            yield kind, number, rows, data[at - size:at]


def _take_run(data: bytes, count: int) -> tuple[list[int], bytes]:
    end = 1 + data[0] % 16 * count
    return [int.from_bytes(data[1 + i:end:count], "little") for i in range(count)], data[end:]


def _decode(kind: str, column: bytes, rows: int) -> Sequence[object]:
    numbers, rest = _take_run(column, rows)
    if kind in ("int", "delta", "time"):
        signed = [(number >> 1 ^ -(number & 1)) << column[0] // 16 for number in numbers]
        return signed if kind == "int" else list(itertools.accumulate(signed))
    if kind == "real":
        return struct.unpack(f"<{rows}d", struct.pack(f"<{rows}Q", *numbers))
    if kind == "text":
        return rest.decode(errors="surrogateescape").split("\0")[:-1]
    if kind in ("list", "ids"):
        items = iter(_take_run(rest, sum(numbers))[0])
        return [list(itertools.islice(items, length)) for length in numbers]
    return numbers


def read(result: Result) -> dict[str, list[Row]]:
    """The records of each type. It fails on a field that the manual does not have."""
    records: dict[str, list[Row]] = {}
    for segment in sorted(result.path.glob("*.plt")):
        described = {}
        for kind, number, rows, payload in chunks(segment):
            if kind == DESCRIPTION:
                name, *texts = payload.decode().split("\0")[:-1]
                fields = {field: KINDS[int(code) - 1]
                          for field, code in zip(texts[::3], texts[1::3])}
                assert fields.items() <= TYPES.get(name, {}).items(), f"docs/format.md: {name}"
                described[number] = name, fields
                continue
            (name, fields), raw, columns = described[number], zstd(payload, "-d"), []
            for field_kind in fields.values():
                end = 4 + int.from_bytes(raw[:4], "little")
                columns.append(_decode(field_kind, raw[4:end], rows))
                raw = raw[end:]
            records.setdefault(name, []).extend(dict(zip(fields, row)) for row in zip(*columns))
    return records


def _run(numbers: Sequence[int]) -> bytes:
    width = (max(numbers, default=0).bit_length() + 7) // 8
    words = struct.pack(f"<{len(numbers)}Q", *numbers)
    return bytes([width]) + b"".join(words[plane::8] for plane in range(width))


def _encode(kind: str, values: list[Any]) -> bytes:
    if kind in ("delta", "time"):
        values = [value - before for value, before in zip(values, [0, *values])]
    if kind in ("int", "delta", "time"):
        return _run([(value << 1 ^ value >> 63) % WORD for value in values])
    if kind == "real":
        return _run(struct.unpack(f"<{len(values)}Q", struct.pack(f"<{len(values)}d", *values)))
    if kind == "text":
        texts = [value.encode(errors="surrogateescape") for value in values]
        return _run([len(text) for text in texts]) + b"\0".join(texts) + b"\0"
    if kind in ("list", "ids"):
        return _run([len(value) for value in values]) + _run(list(itertools.chain(*values)))
    return _run(values)


def chunk(kind: int, number: int, payload: bytes, rows: int = 0, raw_bytes: int = 0,
          times: tuple[int, int] = ALL_TIME) -> bytes:
    header = CHUNK_HEADER.pack(0, zlib.crc32(payload), kind, number, rows, len(payload), raw_bytes,
                               *times)[4:]
    return struct.pack("<I", zlib.crc32(header)) + header + payload


def description(number: int, name: str, fields: Fields) -> bytes:
    texts = [name, *(f"{field}\0{KINDS.index(kind) + 1}\0" for field, kind in fields.items())]
    return chunk(DESCRIPTION, number, "\0".join(texts).encode() + b"\0")


def encoded(number: int, name: str, rows: Sequence[Row]) -> tuple[bytes, bytes]:
    """The description and the chunk of some records, which have the first one's fields."""
    fields = {field: TYPES[name][field] for field in rows[0]}
    columns = [_encode(kind, [row[field] for row in rows]) for field, kind in fields.items()]
    raw = b"".join(struct.pack("<I", len(column)) + column for column in columns)
    times = [row["time_ns"] for row in rows] if "time_ns" in fields else list(ALL_TIME)
    return description(number, name, fields), chunk(RECORDS, number, zstd(raw, "-1"), len(rows),
                                                    len(raw), (min(times), max(times)))


def write(path: Path, records: Mapping[str, Sequence[Row]], more: bytes = b"",
          start_wall_ns: int = 0) -> Result:
    """A new result that begins at time 0. `more` goes at its end."""
    starts = struct.pack("<qq", 0, start_wall_ns)
    parts = [b"PLATIO\r\n", struct.pack("<II", 1, zlib.crc32(starts)), starts]
    for number, (name, rows) in enumerate(records.items()):
        parts += encoded(number, name, rows)
    path.mkdir()
    (path / "000000.plt").write_bytes(b"".join(parts) + more)
    return Result(path)
