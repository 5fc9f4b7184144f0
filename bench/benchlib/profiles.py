"""Where platio's time goes while a command runs: in each BPF program, and in its own threads."""

import dataclasses
import time

from harness import Platio

from . import bpf_times
from .footprint import cpu_ns
from .session import print_table
from .tracers import TIMEOUT
from .workloads import Command, fio_figure

# The first argument warms up: it has platio read the program's symbols.
SCRIPT = 'eval "$0" >/dev/null; echo warm >&2; read _; "$@"; echo ended >&2; read _; true'


@dataclasses.dataclass(frozen=True)
class Profile:
    programs: dict[str, tuple[int, int]]  # runs and ns, with a sum named All
    own_ns: int
    elapsed_ns: int
    output: str


def _measure(platio: Platio, analysis: str, command: Command, *options: object,
             warm_up: str = "") -> Profile:
    with bpf_times.counting():
        collection = platio.start(*options, "--", "sh", "-c", SCRIPT, warm_up, *command,
                                  analysis=analysis)
        collection.wait_for_output("warm\n", TIMEOUT)
        before, own_ns = bpf_times.program_times(collection.pid), cpu_ns(collection.pid)
        began = time.monotonic_ns()
        collection.send()
        collection.wait_for_output("ended\n", TIMEOUT)
        elapsed_ns, own_ns = time.monotonic_ns() - began, cpu_ns(collection.pid) - own_ns
        times = {name: (runs - before[name][0], ns - before[name][1])
                 for name, (runs, ns) in bpf_times.program_times(collection.pid).items()
                 if name in before}
        output = collection.finish().stdout
    times["All"] = (sum(runs for runs, _ in times.values()), sum(ns for _, ns in times.values()))
    return Profile(times, own_ns, elapsed_ns, output)


def print_for_a_request(platio: Platio, analysis: str, title: str, fio: Command,
                        *options: object) -> None:
    profile = _measure(platio, analysis, [*fio, "--runtime=2"], *options,
                       warm_up='"$@" --runtime=500ms')
    requests = fio_figure(profile.output, "total_ios")
    print_table([f"BPF program, {analysis}, {title}", "Runs for a request", "ns for a request"],
                [[name, f"{runs / requests:.2f}", f"{ns / requests:.0f}"]
                 for name, (runs, ns) in profile.programs.items() if ns >= 5 * requests])
    print(f"platio's own threads: {profile.own_ns / requests:.0f} ns for a request\n")


def print_shares(platio: Platio, analysis: str, title: str, command: Command) -> None:
    profile = _measure(platio, analysis, command)
    percent = profile.elapsed_ns / 100
    print_table([f"BPF program, {analysis}, {title}", "Runs a second", "ns a run", "% of a CPU"],
                [[name, f"{runs * 1e9 / profile.elapsed_ns:,.0f}", f"{ns / runs:.0f}",
                  f"{ns / percent:.1f}"]
                 for name, (runs, ns) in profile.programs.items() if ns >= percent / 10])
    print(f"platio's own threads: {profile.own_ns / percent:.1f}% of a CPU\n")
