"""Rules that the compiled BPF programs must keep, for the sake of kernels that no test runs on."""

import dataclasses
import re

import pytest
from harness import BUILD, ROOT, need_tool, run

STACK_BYTES, FRAMES = 512, 8
FRAME_GRAINS = {"bpf": 32, "recent": 16}
MAP_UPDATE, MAP_DELETE, TAIL_CALL = 2, 3, 12  # helpers
OBJECTS = sorted(str(path.relative_to(ROOT)).removesuffix(".bpf.c")
                 for path in (ROOT / "src").rglob("*.bpf.c"))


@dataclasses.dataclass
class Function:
    stack: int = 1
    calls: list = dataclasses.field(default_factory=list)  # names, or places in .text
    helpers: set = dataclasses.field(default_factory=set)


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
        elif found := re.match(r"\s*\d+:\s+85 00 00 00 (\w\w)", line):
            function.helpers.add(int(found[1], 16))
        elif found := re.search(r"R_BPF_64_32\s+(\S+)", line):
            function.calls[-1] = (".text", distance) if found[1] == ".text" else found[1]
        elif found := re.search(r"r10 - (\w+)", line):
            function.stack = max(function.stack, int(found[1], 0))
    for function in functions.values():
        function.calls = {places.get(call, call) for call in function.calls}
        function.calls.discard("bpf_rdonly_cast")  # the verifier makes it a move
    return functions


def chains(functions, name):
    yield [name]
    for callee in functions[name].calls:
        yield from ([name, *chain] for chain in chains(functions, callee))


@pytest.mark.parametrize("build", ["bpf", "recent"])
@pytest.mark.parametrize("name", OBJECTS)
def test_every_chain_of_calls_fits(name, build):
    """Measured as the oldest verifier that gets the build does."""
    need_tool("llvm-objdump")
    functions = read_functions(BUILD / f"{name}.{build}.o")
    assert functions
    grain = FRAME_GRAINS[build]
    for chain in (chain for first in functions for chain in chains(functions, first)):
        frames = [-(-functions[each].stack // grain) * grain for each in chain]
        assert sum(frames) <= STACK_BYTES and len(chain) <= FRAMES, dict(zip(chain, frames))


@pytest.mark.parametrize("build", ["bpf", "recent"])
@pytest.mark.parametrize("name", OBJECTS)
def test_no_program_makes_a_tail_call(name, build):
    """A program entered that way can outlive its exception table, and then oops."""
    need_tool("llvm-objdump")
    functions = read_functions(BUILD / f"{name}.{build}.o")
    helpers = {helper for function in functions.values() for helper in function.helpers}
    assert helpers and TAIL_CALL not in helpers


@pytest.mark.parametrize("build", ["bpf", "recent"])
def test_the_sampler_changes_no_hash_map(build):
    """Its NMI can interrupt the holder of a bucket's lock, for which Linux 5.10 waits for ever."""
    need_tool("llvm-objdump")
    functions = read_functions(BUILD / f"src/sampling/record/sampling.{build}.o")
    reached = {name for chain in chains(functions, "on_sample") for name in chain}
    assert "stack_begin_epoch" in reached
    assert not [name for name in reached if functions[name].helpers & {MAP_UPDATE, MAP_DELETE}]
