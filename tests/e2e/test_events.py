"""Event names and their encodings, for CPUs that libpfm4 is told to assume."""

import json
import platform

import pytest

RAW, GENERIC = 4, 0
# From the vendors' manuals: the event number is the low byte, and the mask the next.
ENCODINGS = {
    "skx": {"MEM_LOAD_RETIRED:L3_MISS": 0x20D1, "BR_MISP_RETIRED:ALL_BRANCHES": 0x00C5},
    "icx": {"L2_RQSTS:DEMAND_DATA_RD_MISS": 0x2124, "LONGEST_LAT_CACHE:MISS": 0x412E},
    "spr": {"MEM_LOAD_RETIRED:L1_MISS": 0x08D1, "INST_RETIRED:ANY_P": 0x00C0},
    "amd64_fam17h_zen2": {"CYCLES_NOT_IN_HALT": 0x76, "RETIRED_INSTRUCTIONS": 0xC0},
    "amd64_fam19h_zen3": {"RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED": 0xC3,
                          "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C": 0x0864},
    "amd64_fam19h_zen4": {"CYCLES_NOT_IN_HALT": 0x76, "RETIRED_BRANCH_INSTRUCTIONS": 0xC2},
}


def listed(platio, pattern, **options):
    rows = json.loads(platio.run("events", pattern, "--format", "json", **options).stdout)
    return {row["name"]: row for row in rows}


def assume(model):
    if platform.machine() != "x86_64":
        pytest.skip("needs libpfm4's x86 tables")
    return {"LIBPFM_FORCE_PMU": model}


@pytest.mark.parametrize("model", ENCODINGS)
def test_encodings(platio, model):
    for name, config in ENCODINGS[model].items():
        row = listed(platio, name, env=assume(model))[name]
        assert (row["pmu"], row["type"], int(row["config"], 16) & 0xFFFF) == (model, RAW, config)


def test_the_generic_events_are_listed(platio):
    rows = listed(platio, "perf")
    assert [(rows[name]["type"], rows[name]["config"]) for name in
            ("CYCLES", "INSTRUCTIONS", "CACHE-MISSES")] == [
        (GENERIC, "0x0"), (GENERIC, "0x1"), (GENERIC, "0x3")]
    assert "no event matches 'nonesuch'" in platio.run("events", "nonesuch", status=1).stderr


@pytest.mark.parametrize("model, typed, meant", [
    (None, "cylces", "cycles"), (None, "cache-mises", "cache-misses"),
    ("skx", "MEM_LOAD_RETIRED:L3_MIS", "MEM_LOAD_RETIRED:L3_MISS"),
    ("amd64_fam17h_zen2", "RETIRED_INSTRUCTION", "RETIRED_INSTRUCTIONS")])
def test_an_unknown_event_gets_near_matches(platio, scratch, model, typed, meant):
    result = platio.collect("-e", typed, "--", "touch", "ran", analysis="hotspots", status=125,
                            env=assume(model) if model else {})
    assert f"'{meant}'".lower() in result.stderr.lower().partition("did you mean")[2]
    assert not (scratch / "ran").exists() and not result.path.exists()
