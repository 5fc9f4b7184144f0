"""What tests/workloads/stack_shapes.c does, for tests on this kernel and in guests."""

from harness import line_of
from harness.platio import Result, Row, functions

BLOCK = 4096
PATH_BITS = 15
PROGRAM = "stack_shapes"

# By the last digit of the block: the program's own functions, innermost first.
SHAPES = {
    0: ["read_block", "all_shapes", "main"],
    1: ["read_block", "inlined_inner", "inlined_outer", "with_inlining", "all_shapes", "main"],
    2: ["read_block", "cloned", "all_shapes", "main"],
    3: ["read_block", "with_alloca", "realigned", "all_shapes", "main"],
    4: ["read_block", "with_big_frame", "all_shapes", "main"],
    5: ["read_block"] + ["recurse"] * 200 + ["all_shapes", "main"],
    7: ["read_block", "on_signal", "interrupted", "all_shapes", "main"],
    8: ["read_block", "in_thread"],
}
TOO_DEEP = 6


def reads(result: Result, name: str = "data") -> dict[int, Row]:
    """The requests that read the file of this name, by block number."""
    return {row["offset"] // BLOCK: row for row in result.report("requests", "--op", "read")
            if (row["file"] or "").endswith(f"/{name}")}


def own_frames(row: Row) -> list[Row]:
    return [frame for frame in row["stack"] or []
            if (frame["source"] or "").endswith(f"/{PROGRAM}.c")]


def own_functions(row: Row) -> list[str]:
    return [frame["function"] for frame in own_frames(row)]


def check_shapes(rows: dict[int, Row], rounds: int) -> None:
    assert len(rows) == 9 * rounds
    for block, row in rows.items():
        if block % 10 == TOO_DEEP:
            assert not row["stack_complete"] and "deeper" in row["stack_note"]
            assert set(own_functions(row)[1:]) == {"recurse"} and len(own_functions(row)) > 250
            continue
        assert (own_functions(row), row["stack_complete"]) == (SHAPES[block % 10], True), block
        assert own_frames(row)[0]["line"] == line_of(PROGRAM, "/* the read */")
        assert any("pread" in (name or "") for name in functions(row)[:2])


def check_paths(rows: dict[int, Row], count: int) -> None:
    assert len(rows) == count
    for block, row in rows.items():
        turns = ["go_right" if block >> bit & 1 else "go_left" for bit in range(PATH_BITS)]
        assert own_functions(row) == ["read_block", *reversed(turns), "go_left", "main"], block


def check_children(rows: dict[int, Row], count: int) -> None:
    assert len(rows) == 2 * count
    for block, row in rows.items():
        callers = ["main"] if block % 2 else ["run_children", "main"]
        assert (own_functions(row), row["stack_complete"]) == (["read_block", *callers], True)
