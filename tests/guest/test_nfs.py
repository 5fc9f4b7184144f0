"""NFS against the guest's own server, with the client's own statistics as the truth."""

import pytest
from harness import Result, line_of, total
from harness.file_servers import command_counts, gains, server_functions

KIB, MIB = 1 << 10, 1 << 20
MS, SECOND = 10**6, 10**9
POINTS = ["/run/v3", "/run/v4.1", "/run/v4.2"]
SCRIPT = """
serve_nfs v3 v4.1 v4.2 held
for version in 3 4.1 4.2; do
    (cd /run/served/v$version && mkdir folder && truncate -s 64K plain mapped-slow &&
        truncate -s 1M rewritten)
    mount_nfs v$version $version
done
mount_nfs held 3 timeo=10
cat >work <<'END'
cat /proc/self/mountstats >before
for point in /run/v3 /run/v4.1 /run/v4.2; do
    mount_work $point read=plain list=folder names write fault
    (cd $point && nfs_work direct flusher rewrite close twice)
done
cp -r /usr/share/common-licenses /run/v4.2/licenses
while grep -q . /sys/kernel/debug/sunrpc/rpc_clnt/*/tasks; do :; done
cat /proc/self/mountstats >after
export OUTAGE="sh $PWD/outage"
(cd /run/held && nfs_work steady)
cat /proc/self/mountstats >last
END
echo "tc qdisc add dev lo root netem loss 100%; (sleep 3; tc qdisc del dev lo root) &" >outage
PLATIO_DEBUG=1 platio collect disk-io -q -r result --device /run/v3 --device /run/v4.1 \\
    --device /run/v4.2 --device /run/held -- sh -e work 2>errors || { tail -n 40 errors; false; }
"""


@pytest.fixture(scope="module")
def step(guest):
    script = server_functions(guest) + SCRIPT
    return guest.boot({"nfs": script}, workloads=["mount_work", "nfs_work"])["nfs"].check()


@pytest.fixture(scope="module")
def result(step):
    return Result(step.directory / "result")


@pytest.fixture(scope="module")
def requests(result):
    return result.report("requests")


@pytest.fixture(params=POINTS)
def point(request):
    return request.param


def from_line(rows, workload, marker, **where):
    line = line_of(workload, f"/* {marker} */")
    return [row for row in rows if all(row[name] == value for name, value in where.items())
            and any(frame["line"] == line and frame["source"].endswith(f"{workload}.c")
                    for frame in row["stack"] or [])]


def test_mounts_are_devices(result):
    assert {(row["device"], row["kind"], row["server"], row["unfinished"], row["lost"])
            for row in result.report("devices")} == {
        ("/run/v3", "nfs", "127.0.0.1:/run/served/v3", 0, 0),
        ("/run/v4.1", "nfs", "127.0.0.1:/v4.1", 0, 0),
        ("/run/v4.2", "nfs", "127.0.0.1:/v4.2", 0, 0),
        ("/run/held", "nfs", "127.0.0.1:/run/served/held", 0, 0)}


def test_each_command_equals_mountstats(step, requests, point):
    truth = command_counts(step.text("before"), step.text("after"), point)
    # A lease is renewed at any time, and the kernel does not count what asks for ACLs.
    uncounted = {"SEQUENCE", "GETACL", "SETACL"}
    rows = [row for row in requests if row["device"] == point]
    assert {row["command"] for row in rows} - uncounted == set(truth) - uncounted
    assert {"WRITE", "COMMIT", "LOOKUP"} <= set(truth)
    for command in set(truth) - uncounted:
        kernel, own = truth[command], [row for row in rows if row["command"] == command]
        assert (command, len(own), len(own) + total(own, "retransmissions"),
                total(own, "sent_bytes"), total(own, "received_bytes"),
                sum(row["status"] != "ok" for row in own)) == (
            command, kernel.requests, kernel.transmissions, kernel.sent_bytes,
            kernel.received_bytes, kernel.errors)
        queue_ns = total(own, "queue_ns") - total(own, "reply_ns")
        for ns, ms in ((total(own, "latency_ns"), kernel.total_ms), (queue_ns, kernel.queue_ms),
                       (total(own, "device_ns"), kernel.round_trip_ms)):
            assert ns / MS == pytest.approx(ms, abs=1.01), command  # it prints whole milliseconds


def test_data_equals_mountstats(step, requests, point):
    *_, read, written, _, _ = gains(step.text("before"), step.text("after"), point)["bytes"]
    assert total(requests, device=point, op="read") == read > 2 * MIB
    assert total(requests, device=point, op="write") == written > 6 * MIB


@pytest.mark.parametrize("workload, marker, name, size", [
    ("mount_work", "the first half", "written", MIB),
    ("mount_work", "the second half", "written", MIB),
    ("nfs_work", "the long turn", "flushed", MIB),
    ("nfs_work", "the short turn", "flushed", MIB // 4),
    ("nfs_work", "the direct write", "direct", MIB)])
def test_written_bytes_reach_their_lines(result, point, workload, marker, name, size):
    rows = result.report("code", "--op", "write", "--device", point, "--file", f"{point}/{name}")
    assert total(from_line(rows, workload, marker)) == size


def test_lines_that_share_a_folio_keep_their_own_bytes(guest, result, point):
    rows = result.report("code", "--op", "write", "--file", f"{point}/rewritten")
    even, odd = (total(from_line(rows, "nfs_work", f"the {kind} pages"))
                 for kind in ("even", "odd"))
    assert even + odd == MIB
    # This kernel has large folios, and no tracepoint for a write to one that is dirty.
    if guest.kernel.name == "6.12":
        exact = result.report("requests", "--op", "write", "--file", f"{point}/rewritten",
                              "--group-by", "basis,stack")
        assert total(from_line(exact, "nfs_work", "the even pages", basis="exact")) <= MIB // 2
    else:
        assert even == odd


def test_transfers_have_their_file_offset_and_cause(requests, point):
    for marker, command in (("the direct write", "WRITE"), ("the direct read", "READ")):
        rows = from_line(requests, "nfs_work", marker, device=point, op=command.lower())
        assert [(row["file"], row["cause"], row["offset"], row["bytes"]) for row in rows] == [
            (f"{point}/direct", "direct", at, 64 * KIB) for at in range(0, MIB, 64 * KIB)]
    [aio] = from_line(requests, "nfs_work", "the AIO", device=point, op="read")
    assert (aio["file"], aio["cause"]) == (f"{point}/direct", "direct")
    [fault] = from_line(requests, "mount_work", "the fault", device=point, op="read")
    assert (fault["file"], fault["cause"]) == (f"{point}/mapped-slow", "fault")
    rows = from_line(requests, "nfs_work", "the long read", device=point, op="read")
    assert {row["cause"] for row in rows} == {"cache-miss", "readahead"}
    assert [row["offset"] for row in rows] == [total(rows[:i]) for i in range(len(rows))]
    assert total(rows, file=f"{point}/rewritten") == MIB


def test_commits_go_to_who_flushed_or_else_wrote(requests, point):
    commits = [row for row in requests if row["device"] == point and row["command"] == "COMMIT"]
    assert {row["op"] for row in commits} == {"flush"}
    assert all(row["stack"] and row["file"] for row in commits)
    assert from_line(commits, "mount_work", "the sync", file=f"{point}/written", cause="sync")
    assert from_line(commits, "nfs_work", "the flushing close", file=f"{point}/closed")
    assert f"{point}/flushed" in {row["file"] for row in commits}


def test_metadata_has_its_call_path_and_line(requests, point):
    def seen(workload, marker):
        return {(row["command"], row["syscall"], row["file"], row["status"])
                for row in from_line(requests, workload, marker, device=point, op="metadata")}

    old = point == "/run/v3"
    assert ("LOOKUP", "newfstatat", f"{point}/missing", "ENOENT") in seen(
        "mount_work", "the failed look-up")
    assert {(command, file) for command, _, file, _ in seen("mount_work", "the mkdir")} >= {
        ("MKDIR" if old else "CREATE", f"{point}/new-slow")}
    assert {(command, file) for command, _, file, _ in seen("mount_work", "the listing")} >= {
        ("READDIRPLUS" if old else "READDIR", f"{point}/folder")}
    assert ("CREATE" if old else "OPEN", "openat", f"{point}/direct", "ok") in seen(
        "nfs_work", "the open")
    # This file has no I/O, whose end could leave the CLOSE to a worker.
    assert old or ("CLOSE", "close", f"{point}/twice", "ok") in seen("nfs_work", "the outer close")


def test_waits_for_the_server_are_waits_for_storage(result):
    waits = result.report("waits")
    for workload, marker in (("mount_work", "the failed look-up"), ("mount_work", "the close"),
                             ("mount_work", "the listing"), ("nfs_work", "the flushing close"),
                             ("nfs_work", "the direct read"), ("nfs_work", "the open")):
        assert total(from_line(waits, workload, marker), "wait_ns"), marker
    assert total(from_line(waits, "nfs_work", "the held read"), "wait_ns") > SECOND
    assert not from_line(waits, "nfs_work", "the nap")


def test_a_silent_server_is_one_incident(step, result, requests):
    slowest = result.report("slow", "--device", "/run/held")[0]
    assert from_line([slowest], "nfs_work", "the held read", command="READ")
    assert slowest["device_ns"] > max(SECOND, slowest["queue_ns"])
    reads = command_counts(step.text("after"), step.text("last"), "/run/held")["READ"]
    assert total(requests, "retransmissions", device="/run/held", command="READ") == (
        reads.transmissions - reads.requests) > 0
    # On a busy host, the emulator's own pauses are incidents too.
    begin, end = (slowest["time_ns"] + slowest["latency_ns"] * share for share in (0.25, 0.75))
    [incident] = [row for row in result.report("advice") if row["kind"] == "incident"
                  and row["from_ns"] < end and row["to_ns"] > begin]
    assert "/run/held" in incident["evidence"]
    assert ("request", "READ", "/run/held/steady") in {
        (row["kind"], row["command"], row["file"]) for row in result.report("stuck")}
