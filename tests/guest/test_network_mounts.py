"""Network file systems that come late, hang, or are seen only through the calls that block."""

import pytest
from harness import Result, line_of, total
from harness.file_servers import command_counts, samba, server_functions

SERVE = """
serve_nfs first second hung smb
for name in first second hung smb; do
    (cd /run/served/$name && mkdir folder && truncate -s 64K plain other)
done
"""
# No part of the client is loaded yet. The host's folders are mounted with 9p.
LATE = """
[ ! -d /sys/module/nfs ]
cat >work <<END
. /run/share/functions.sh
. $PWD/servers
recorded() { touch /run/\\$1/plain && platio report devices -r result | grep -q /run/\\$1; }
mount_nfs first 3
eventually recorded first
mount_nfs second 4.2
eventually recorded second
for name in first second; do
    mount_work /run/\\$name read=plain write
    (cd /run/\\$name && eventually nfs_work lock)
done
END
platio collect disk-io --calls none -q -r result -- sh -e work
"""
HUNG = """
mount_nfs hung 4.2
has_stuck() { platio report stuck -r $1 | grep -q 'request.*/run/hung/plain'; }
impair_network loss 100%
trap heal_network EXIT
stat /run/hung/other >/dev/null &
for signal in TERM INT; do
    env --default-signal=INT setsid platio collect disk-io --calls none -q -r $signal \\
        --device /run/hung -- cat /run/hung/plain &
    collector=$!
    eventually has_stuck $signal || eventually has_stuck $signal
    cut -d' ' -f1 /proc/uptime >$signal.times
    [ $signal = TERM ] && kill -TERM $collector || kill -INT -$collector
    wait $collector || true
    cut -d' ' -f1 /proc/uptime >>$signal.times
done
"""
# The client finds its session gone, makes another, and tries its requests again.
RESTART = """
cat >outage <<END
. $PWD/servers
server_program rpc.nfsd 0
start_nfsd
END
cat >work <<END
cat /proc/self/mountstats >before
(cd /run/second && OUTAGE="sh -e $PWD/outage" nfs_work survive steady)
while grep -q . /sys/kernel/debug/sunrpc/rpc_clnt/*/tasks; do :; done
cat /proc/self/mountstats >after
END
platio collect disk-io --calls none -q -r result --device /run/second -- sh -e work
"""
STAND_INS = """
mkdir /run/9p
mount -t 9p -o trans=virtio,version=9p2000.L slow /run/9p
(cd /run/9p && mkdir folder && truncate -s 1M plain)
echo 3 >/proc/sys/vm/drop_caches
echo O >taint
mount --bind taint /sys/module/nfs/taint
points="/run/first /run/9p /run/smb"
rm /run/first/written
mount_smb smb
impair_network delay 20ms
platio collect disk-io -q -r result -- \\
    sh -ec "for point in $points; do mount_work \\$point read=plain list=folder names write; done"
"""


@pytest.fixture(scope="module")
def steps(guest, tmp_path_factory):
    # Unless it is throttled, the emulator often answers before the caller has gone to sleep.
    slow_share = ("-fsdev", f"local,id=slow,path={tmp_path_factory.mktemp('9p')},security_model="
                  "none,throttling.bps-total=1000000", "-device",
                  "virtio-9p-pci,fsdev=slow,mount_tag=slow")
    functions = f"cat >servers <<'END'\n{server_functions(guest)}END\n. ./servers\n"
    scripts = {"serve": SERVE, "late": LATE, "restart": RESTART, "hung": HUNG,
               "stand-ins": samba() + STAND_INS}
    steps = guest.boot({name: functions + script for name, script in scripts.items()},
                       workloads=["mount_work", "nfs_work"], hardware=slow_share, timeout=1500)
    steps["serve"].check()
    return steps


def from_line(rows, workload, marker):
    line = line_of(workload, f"/* {marker} */")
    return [row for row in rows if any(frame["line"] == line for frame in row["stack"] or [])]


def test_a_client_that_is_loaded_late_is_followed(steps):
    result = Result(steps["late"].check().directory / "result")
    assert {row["device"] for row in result.report("devices") if row["kind"] == "nfs"} == {
        "/run/first", "/run/second"}
    assert "the first such mount was made during collection" in result.text("quality")
    for point in ("/run/first", "/run/second"):
        written = result.report("code", "--op", "write", "--device", point)
        assert total(from_line(written, "mount_work", "the first half")) == 1 << 20
        locks = from_line(result.report("requests", "--device", point), "nfs_work", "the lock")
        assert ("LOCK", f"{point}/locked") in {(row["command"], row["file"]) for row in locks}


def test_requests_that_are_tried_again_keep_their_lines(guest, steps):
    step = steps["restart"].check()
    result = Result(step.directory / "result")
    rows = result.report("requests")
    truth = command_counts(step.text("before"), step.text("after"), "/run/second")
    assert truth["CREATE_SESSION"].requests >= 2
    for command in set(truth) - {"SEQUENCE"}:
        statuses = [row["status"] for row in rows if row["command"] == command]
        assert (command, len(statuses), len(statuses) - statuses.count("ok")) == (
            command, truth[command].requests, truth[command].errors)
    written = result.report("code", "--op", "write", "--file", "/run/second/survivor")
    first, second = (total(from_line(written, "nfs_work", f"the {which} survivor"))
                     for which in ("first", "second"))
    skipped = [row for row in rows if (row["command"], row["status"], row["basis"])
               == ("WRITE", "ok", "unknown")]
    assert len(skipped) <= (result.quality().get("lost_remote_hooks", 0)
                            if guest.kernel.preempts_hooks else 0)
    assert first + second + total(skipped) == (1 << 20) + (1 << 18)
    assert 0 < first <= 1 << 20 and 0 < second <= 1 << 18
    held = [row for row in from_line(rows, "nfs_work", "the held read") if row["status"] == "ok"]
    assert total(held) == 32 * 4096
    assert {row["op"] for row in rows if row["status"] != "ok"} >= {"read", "write"}


@pytest.mark.parametrize("signal", ["TERM", "INT"])
def test_a_hung_server_shows_and_does_not_hold_platio(steps, signal):
    step = steps["hung"].check()
    sent, ended = map(float, step.text(f"{signal}.times").split())
    assert ended - sent < 30  # the server never answers, so any wait for it would be for ever
    stuck = [row for row in Result(step.directory / signal).report("stuck")
             if row["kind"] == "request"]
    assert [row for row in stuck if row["time_ns"] < 0 and row["command"]]
    assert ("cat", "/run/hung/plain") in {(row["process"], row["file"]) for row in stuck}


@pytest.mark.parametrize("point, file_system", [
    ("/run/first", "nfs"), ("/run/9p", "9p"), ("/run/smb", "cifs")])
def test_calls_stand_in_for_what_has_no_protocol(steps, point, file_system):
    result = Result(steps["stand-ins"].check().directory / "result")
    device = result.row("devices", "--device", point)
    assert (device["kind"], device["file_system"]) == ("calls", file_system)
    rows = result.report("requests", "--device", point)
    assert f"{point}/plain" in {row["file"] for row in from_line(rows, "mount_work", "the read")}
    if file_system == "9p":  # it has no cache here, and only its data is throttled
        assert total(from_line(rows, "mount_work", "the second half"))
    else:
        failed = from_line(rows, "mount_work", "the failed look-up")
        assert "ENOENT" in {row["status"] for row in failed}
        assert "flush" in {row["op"] for row in from_line(rows, "mount_work", "the sync")}
    assert "the NFS client is not this kernel's own; the calls that" in result.text("quality")
