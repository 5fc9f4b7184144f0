"""Hardware events, on the PMU that QEMU emulates for arm64.

With `-icount shift=2` every instruction takes exactly four cycles, of a nanosecond each.
"""

import pytest
from harness import Result, functions, line_of, total
from harness.guest import Guest
from harness.kernels import chosen_kernels

IPC = 0.25
# The emulated instruction counter interrupts only with the 250 Hz tick, so rates stay below that.
RATE = "-F 199"
# Twelve events for seven counters. They differ only in name.
MANY = ",".join(f"CPU_CYCLES:period={20_000_000 + number}" for number in range(12))

STEPS = {
    # The hole is in every later step's list of CPUs, and the work is done beyond it.
    "hole": "echo 0 >/sys/devices/system/cpu/cpu1/online; cat /sys/devices/system/cpu/online >list",
    "defaults": f"""
        platio collect hotspots {RATE} -r result -- \\
            taskset 4 burner ratio 600 nest 200 touch 3100 >used""",
    # Debian's kernels start at 3. The later steps need less.
    "paranoid": """
        setting=/proc/sys/kernel/perf_event_paranoid
        without_bpf platio collect hotspots -r result -- true 2>refusal || cat $setting >level
        echo 2 >$setting""",
    # The emulator can keep the CPU that empties the buffers off for longer than a usual one lasts.
    "multiplexed": f"""
        without_bpf platio collect hotspots -e {MANY} --buffer-size 32M -r result -- \\
            burner ratio 400 >used""",
    "unknown_cpu": f"""
        export LIBPFM_DISABLED_PMUS=arm_ac57
        platio events --format csv CYCLES >events
        without_bpf platio collect hotspots {RATE} -r result -- burner nest 150 >used""",
}
WITHOUT_BPF = 'without_bpf() { setpriv --bounding-set=-bpf,-sys_admin "$@"; }\n'


@pytest.fixture(scope="module", params=["arm64"])
def steps(request, session_directory):
    if request.param not in chosen_kernels():
        pytest.skip("needs arm64 among PLATIO_KERNELS")
    return Guest(request.param, session_directory).boot(
        {name: WITHOUT_BPF + script for name, script in STEPS.items()}, workloads=["burner"],
        hardware=["-smp", "3", "-icount", "shift=2,sleep=off"])


def result_of(step):
    return Result(step.check().directory / "result")


def test_cycles_are_sampled_three_to_one(steps):
    result = result_of(steps["defaults"])
    heavy, light = result.report("hotspots", "--function", "ratio")[:2]
    assert (heavy["event"], heavy["function"], light["function"]) == ("cycles", "heavy", "light")
    assert heavy["total_pct"] == pytest.approx(75, abs=3)
    assert light["total_pct"] == pytest.approx(25, abs=3)
    stack = result.report("hotspots", "--group-by", "stack", "--function", "heavy")[0]
    assert functions(stack)[:3] == ["heavy", "ratio", "main"] and stack["stack_complete"]


def test_counts_and_ipc(steps):
    result = result_of(steps["defaults"])
    cycles, instructions, misses = result.report("counters")
    assert cycles["value"] == pytest.approx(int(steps["defaults"].text("used")), rel=0.06)
    assert instructions["value"] == pytest.approx(IPC * cycles["value"], rel=0.01)
    assert (misses["event"], misses["value"]) == ("cache-misses", None)
    assert result.report("hotspots")[0]["ipc"] == pytest.approx(IPC, rel=0.1)
    assert "IPC 0.25" in result.text()
    over_time = [row["value"] for row in result.report("timeline", "--interval", "500ms")
                 if row["track"] == "ipc"][1:-1]
    # It can also give the target's CPU a turn between the readings of the two counters.
    assert len(over_time) > 3 and over_time == pytest.approx([IPC] * len(over_time), rel=0.05)


def test_loops_are_found_in_arm64_code(steps):
    inner = result_of(steps["defaults"]).report("hotspots", "--group-by", "loop",
                                                "--function", "nest")[0]
    assert (inner["depth"], inner["line"], inner["last_line"]) == (
        2, line_of("burner", "inner begins"), line_of("burner", "inner ends"))


def test_a_hole_in_the_list_of_cpus(steps):
    assert steps["hole"].text("list") == "0,2"
    assert {row["cpu"] for row in result_of(steps["defaults"]).report(
        "samples", "--function", "heavy")} == {2}


def test_multiplexed_counts_are_scaled(steps):
    result, used = result_of(steps["multiplexed"]), int(steps["multiplexed"].text("used"))
    rows = result.report("counters")
    assert len(rows) == 12 and all(0 < row["running_pct"] < 70 for row in rows)
    # The PMU stands still while the kernel takes a sample, and before the exec.
    assert [row["value"] / used for row in rows] == pytest.approx([0.94] * 12, abs=0.1)
    assert total(result.report("hotspots"), "value") / used == pytest.approx(11, abs=1.5)


def test_an_unknown_cpu_has_the_generic_events(steps):
    assert "arm_ac57" not in steps["unknown_cpu"].text("events")
    top = result_of(steps["unknown_cpu"]).report("hotspots")[0]
    assert (top["event"], top["function"]) == ("cycles", "nest")


def test_a_forbidding_setting_is_named_and_left_alone(steps):
    assert "kernel.perf_event_paranoid is 3" in steps["paranoid"].text("refusal")
    assert steps["paranoid"].text("level") == "3"


def test_faults_have_stacks_without_their_tracepoint(steps):
    sites = result_of(steps["defaults"]).report("fault-sites", "--function", "touch")
    assert total(sites, "minor", memory="anonymous") == pytest.approx(3100, rel=0.25)
