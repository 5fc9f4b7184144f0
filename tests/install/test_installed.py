"""The platio that is installed under $PLATIO_PREFIX. scripts/check-install runs this."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import ROOT, line_of, run

PREFIX = Path(os.environ["PLATIO_PREFIX"])
PLATIO = PREFIX / "bin" / "platio"
ORDERS = ROOT / "examples" / "orders.c"


@pytest.fixture
def installed(scratch):
    return lambda *words, **options: run(PLATIO, *words, cwd=scratch, **options).stdout


def test_requests_are_traced_to_their_lines(installed, disk, workload):
    ext4 = disk("ext4")
    ext4.create("orders.db", 4 << 20)
    ext4.create("archive.db", 4 << 20)
    installed("collect", "disk-io", "--device", ext4.name, "--", workload(ORDERS), ext4.mount)
    rows = json.loads(installed("report", "requests", "--file", "archive.db", "--format", "json"))
    assert len(rows) == 5
    for row in rows:
        assert line_of(ORDERS, "pread(archive") in [frame["line"] for frame in row["stack"]]


def test_the_installed_library_counts_dpdks_polls(installed, scratch):
    testpmd = ("dpdk-testpmd --lcores=0@{0},1@{0} --no-pci --no-huge -m 64 --no-shconf "
               "--vdev net_null0 -- --forward-mode=rxonly --burst=8 --total-num-mbufs=4096 "
               "--no-flush-rx --no-mlockall").format(min(os.sched_getaffinity(0)))
    output = installed("collect", "io", "-k", "dpdk=true", "--", "sh", "-c",
                       f'echo "$LD_PRELOAD"; sleep 5 | {testpmd}',
                       env={"RUNTIME_DIRECTORY": str(scratch)})
    assert Path(output.splitlines()[0]).is_relative_to(PREFIX / "lib")
    (row,) = json.loads(installed("report", "dpdk", "--format", "json"))
    assert row["packets"] == int(re.findall(r"RX-packets: (\d+)", output)[-1]) > 0


def test_man_finds_a_page_for_each_command(installed):
    commands = [line.split("\t")[0] for line in installed("--complete", "").splitlines()]
    assert "collect" in commands
    for page in ["platio", *(f"platio-{command}" for command in commands)]:
        shown = run("man", "--warnings", "-M", PREFIX / "share" / "man", page)
        assert "SYNOPSIS" in shown.stdout and not shown.stderr, page


def test_bash_loads_the_completion_on_demand():
    shown = run("bash", "-c", ". /usr/share/bash-completion/bash_completion; "
                "_completion_loader platio; complete -p platio",
                env={"XDG_DATA_DIRS": str(PREFIX / "share")})
    assert "-F _platio" in shown.stdout


def test_the_alert_rules_are_where_the_manual_says():
    assert "PlatioDeviceStalled" in (PREFIX / "share" / "platio" / "alerts.yml").read_text()
