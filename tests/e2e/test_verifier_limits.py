"""Linux 6.2 to 6.8 load the recent build of the BPF programs, within an older kernel's limits.

No guest has such a kernel, so the programs' calls are measured here in the way that it would.
"""

import dataclasses
import re

import pytest
from harness import BUILD, ROOT, need_tool, run

STACK_BYTES, FRAME_GRAIN, FRAMES = 512, 32, 8
OBJECTS = sorted(str(path.relative_to(ROOT)).removesuffix(".bpf.c")
                 for path in (ROOT / "src").rglob("*.bpf.c"))


@dataclasses.dataclass
class Function:
    stack: int = 1
    calls: list = dataclasses.field(default_factory=list)  # names, or places in .text


def read_functions(path):
    functions, places, section, function = {}, {}, None, None
    for line in run("llvm-objdump", "-dr", path).stdout.splitlines():
        if found := re.match(r"Disassembly of section (.*):", line):
            section = found[1]
        elif found := re.match(r"([0-9a-f]+) <(?!LBB|L\d)(.*)>:", line):
            function = functions[found[2]] = Function()
            places[section, int(found[1], 16) // 8] = found[2]
        elif found := re.match(r"\s*(\d+):\s+85 10 00 00((?: \w\w){4})", line):
            distance = int.from_bytes(bytes.fromhex(found[2]), "little", signed=True) + 1
            function.calls.append((".text", int(found[1]) + distance))
        elif found := re.search(r"R_BPF_64_32\s+(\S+)", line):
            function.calls[-1] = (".text", distance) if found[1] == ".text" else found[1]
        elif found := re.search(r"r10 - (\w+)", line):
            function.stack = max(function.stack, int(found[1], 0))
    for function in functions.values():
        function.calls = {places.get(call, call) for call in function.calls}
    return functions


def chains(functions, name):
    yield [name]
    for callee in functions[name].calls:
        yield from ([name, *chain] for chain in chains(functions, callee))


@pytest.mark.parametrize("build", ["bpf", "recent"])
@pytest.mark.parametrize("name", OBJECTS)
def test_every_chain_of_calls_fits(name, build):
    need_tool("llvm-objdump")
    functions = read_functions(BUILD / f"{name}.{build}.o")
    assert functions
    for chain in (chain for first in functions for chain in chains(functions, first)):
        frames = [-(-functions[each].stack // FRAME_GRAIN) * FRAME_GRAIN for each in chain]
        assert sum(frames) <= STACK_BYTES and len(chain) <= FRAMES, dict(zip(chain, frames))


@pytest.mark.parametrize("build", ["bpf", "recent"])
@pytest.mark.parametrize("name", OBJECTS)
def test_no_program_makes_a_tail_call(name, build):
    """A program entered that way can outlive its exception table, and then oops."""
    need_tool("llvm-objdump")
    code = run("llvm-objdump", "-d", BUILD / f"{name}.{build}.o").stdout
    assert "exit" in code and not re.search(r"call (12|0xc)$", code, re.M)
