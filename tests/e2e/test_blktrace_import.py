"""Importing blktrace's files and blkparse's text: public samples, and traces written here."""

import random
import re
import struct
import subprocess

import pytest
from harness import Result, need_tool, shared_file, total

ACTIONS = {"Q": 1, "M": 2, "F": 3, "G": 4, "R": 6, "D": 7, "C": 8, "I": 12}
CATEGORIES = {"R": 1, "W": 2, "S": 8}
COLUMNS = "op,sector,bytes,time_ns,queue_ns,device_ns,status,process"


@pytest.fixture
def imported(platio, scratch):
    def run(*paths, name="result"):
        return Result(scratch / name, platio.run("import", *paths, "-r", name))
    return run


def table(result):
    return [tuple(row[name] for name in COLUMNS.split(","))
            for row in result.report("requests", "--columns", COLUMNS)]


def test_the_public_sample_has_963_reads_as_binary_and_as_text(imported, scratch):
    need_tool("blkparse", "btt")
    sample = shared_file("samples/sample.blktrace.0")
    binary = imported(sample)
    device = binary.row("devices")
    assert (device["reads"], device["read_bytes"], device["requests"]) == (963, 3852 << 10, 963)
    assert binary.quality()["lost_events"] == 0

    with open(sample, "rb") as source, open(scratch / "text", "w") as text:
        subprocess.run(["blkparse", "-i", "-", "-d", "dump"], stdin=source, stdout=text,
                       cwd=scratch, check=True)
    for name in "text", "dump":
        again = imported(scratch / name, name=f"of-{name}")
        assert [row[:3] + row[4:] for row in table(again)] == [
            row[:3] + row[4:] for row in table(binary)]
    report = subprocess.check_output(["btt", "-i", "dump"], cwd=scratch, text=True)
    least, _, most, _ = re.search(r"^D2C +(.*)", report, re.M)[1].split()
    times = [row["device_ns"] for row in binary.report("requests")]
    assert [round(float(s) * 1e9) for s in (least, most)] == [min(times), max(times)]


def test_the_public_text_with_merges_and_flushes(imported):
    sample = shared_file("samples/nvme0n1.blktrace.txt")
    lines = [line.split() for line in sample.read_text().splitlines()]
    writes = [int(words[9]) for words in lines if words[5:6] == ["C"] and "+" in words]
    result = imported(sample)
    device = result.row("devices", "--device", "259:0")
    assert (device["device"], device["writes"], device["write_bytes"]) == (
        "nvme0n1", len(writes), 512 * sum(writes))
    assert device["flushes"] == device["empty_writes"] == 23
    quality = result.quality()
    assert (quality["unfinished_requests"], quality["untimed_requests"]) == (0, 0)
    assert quality["attributed_bytes_pct"] == 100


# time, CPU, pid, action, RWBS, sector, sectors, error
EVENTS = [
    (1000, 0, 0, "C", "R", 900, 8, 0),  # issued before the trace
    # Two writers' bios, merged at the back and the front, and completed on another CPU
    (1100, 0, 7, "Q", "W", 108, 16, 0), (1110, 0, 7, "G", "W", 108, 16, 0),
    (1120, 0, 9, "Q", "W", 124, 8, 0), (1130, 0, 9, "M", "W", 124, 8, 0),
    (1140, 0, 7, "Q", "W", 100, 8, 0), (1150, 0, 7, "F", "W", 100, 8, 0),
    (1160, 0, 7, "I", "W", 100, 32, 0), (1200, 1, 3, "D", "W", 100, 32, 0),
    (1500, 1, 0, "C", "W", 100, 32, 0),
    # One bio split in two; the first half is requeued, and the second ends in parts and fails
    (2000, 1, 9, "Q", "R", 200, 32, 0), (2010, 1, 9, "G", "R", 200, 16, 0),
    (2020, 1, 9, "G", "R", 216, 16, 0), (2030, 1, 9, "D", "R", 200, 16, 0),
    (2040, 1, 9, "D", "R", 216, 16, 0), (2050, 0, 0, "R", "R", 200, 16, 0),
    (2055, 0, 3, "I", "R", 200, 16, 0), (2060, 0, 3, "D", "R", 200, 16, 0),
    (2100, 0, 0, "C", "R", 200, 16, 0),
    (2200, 0, 0, "C", "R", 216, 8, 0), (2300, 0, 0, "C", "R", 224, 8, 65531),
    # Two reads of one sector, of which the second never ends
    (3000, 0, 7, "Q", "R", 300, 8, 0), (3010, 0, 7, "D", "R", 300, 8, 0),
    (3020, 1, 9, "Q", "R", 300, 8, 0), (3030, 1, 9, "D", "R", 300, 8, 0),
    (3500, 0, 0, "C", "R", 300, 8, 0),
]
NAMES = {7: "seven", 9: "nine [x]", 3: "kworker/1:1H"}
REQUESTS = [
    ("read", 900, 4096, 0, None, None, "ok", None),
    ("write", 100, 16384, 110, 90, 300, "ok", "seven"),
    ("read", 200, 8192, 1010, 50, 40, "ok", "nine [x]"),
    ("read", 216, 8192, 1020, 20, 260, "EIO", "nine [x]"),
    ("read", 300, 4096, 2000, 10, 490, "ok", "seven"),
    ("read", 300, 4096, 2020, 10, 470, "unfinished", "nine [x]"),
]


def record(time=0, cpu=0, pid=0, action=1, sector=0, size=0, error=0, *, sequence=0, payload=b"",
           order="<", version=7, long=False, device=8 << 20):
    head = struct.pack(order + "IIQQI", 0x65617400 + version, sequence, time, sector, size)
    if long:
        return head + struct.pack(order + "IQIIHH12x", pid, action, device, cpu, error,
                                  len(payload)) + payload
    return head + struct.pack(order + "IIIIHH", action, pid, device, cpu, error,
                              len(payload)) + payload


def binary(cpu, **layout):
    notes = [record(pid=pid, cpu=cpu, action=1 << 26, payload=name.encode().ljust(16, b"\0"),
                    **layout) for pid, name in NAMES.items()]
    events = [event for event in EVENTS if event[1] == cpu]
    return b"".join(notes + [
        record(time, cpu, pid, ACTIONS[action] | CATEGORIES[rwbs] << 16, sector, sectors * 512,
               error, sequence=number, **layout)
        for number, (time, _, pid, action, rwbs, sector, sectors, error) in enumerate(events, 1)])


def write(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("layout", [{}, {"order": ">"}, {"version": 8, "long": True},
                                    {"long": True}], ids=str)
def test_requests_are_put_together_across_files(imported, scratch, layout):
    result = imported(write(scratch / "sda.blktrace.0", binary(0, **layout)),
                      write(scratch / "sda.blktrace.1", binary(1, **layout)),
                      write(scratch / "sda.blktrace.2", b""))
    assert table(result) == REQUESTS and "warning" not in result.stderr
    assert result.row("devices")["device"] == "sda"
    processes = result.report("processes")
    assert [total(processes, "write_bytes", pid=pid) for pid in (7, 9)] == [12288, 4096]


@pytest.mark.parametrize("seed", range(5))
def test_lost_and_reordered_events_never_give_a_wrong_time(imported, scratch, seed):
    """Each event goes to any CPU's file, and one in ten is lost."""
    chance, events, truth = random.Random(seed), [], {}
    for sector in range(0, 8000, 16):
        times = dict(zip("GDC", sorted(chance.sample(range(1, 10**6), 3))))
        truth[sector] = {action: time for action, time in times.items() if chance.random() > 0.1}
        events += [(time, action, sector) for action, time in truth[sector].items()]
    files = [b""] * 4
    for time, action, sector in sorted(events):
        cpu = chance.randrange(len(files))
        files[cpu] += record(time, cpu, 7, ACTIONS[action] | 1 << 16, sector, 4096)
    paths = [write(scratch / f"sda.blktrace.{cpu}", content) for cpu, content in enumerate(files)]
    rows = imported(*chance.sample(paths, len(paths))).report("requests")

    assert sorted(row["sector"] for row in rows) == [at for at, seen in truth.items() if seen]
    for row in rows:
        seen = truth[row["sector"]]
        assert (row["status"] == "unfinished") == ("C" not in seen)
        if "C" in seen:
            assert row["device_ns"] == (seen["C"] - seen["D"] if "D" in seen else None)
        if len(seen) == 3:
            assert row["queue_ns"] == seen["D"] - seen["G"]


def test_joined_files_and_blkparse_text_of_them(imported, scratch):
    need_tool("blkparse")
    assert table(imported(write(scratch / "joined", binary(1) + binary(0)))) == REQUESTS
    for cpu in 0, 1:
        write(scratch / f"sda.blktrace.{cpu}", binary(cpu))
    text = subprocess.check_output(["blkparse", "-i", "sda"], cwd=scratch)
    for name, content in {"unix": text, "dos": text.replace(b"\n", b"\r\n"),
                          "mac": text.replace(b"\n", b"\r"),
                          "powershell": text.decode().encode("utf-16")}.items():
        assert table(imported(write(scratch / f"{name}.txt", content), name=name)) == REQUESTS


@pytest.mark.parametrize("wrapped", ["1266874889.709550616", "18446744073.709550616", "binary"])
def test_times_just_before_zero(imported, scratch, wrapped):
    """Each is 2^64 ns less 1 microsecond."""
    content = f"8,0 0 1 0.000000500 0 C R 8 + 8 [0]\n8,0 1 1 {wrapped} 5 D R 8 + 8 [cat]\n".encode()
    if wrapped == "binary":
        content = b"".join(record(time, action=ACTIONS[action] | 1 << 16, sector=8, size=4096)
                           for time, action in ((500, "C"), (2**64 - 1000, "D")))
    assert table(imported(write(scratch / "trace", content))) == [
        ("read", 8, 4096, 0, None, 1500, "ok", None)]


def test_a_kernel_worker_is_not_taken_for_the_writer(imported, scratch):
    result = imported(write(scratch / "trace", b"""\
8,0 0 1 0.000000000 5 Q W 0 + 24 [kworker/u8:2]
8,0 0 2 0.000000010 6 Q R 80 + 8 [caf\xc3]
"""))
    assert [row["basis"] for row in result.report("requests")] == ["unknown", "inferred"]
    assert "25% of bytes have a thread" in result.text()


def test_lost_and_cut_events_are_counted(imported, scratch):
    events = [record(time, action=7 | 1 << 16, sector=time, size=512, sequence=time)
              for time in (1, 2, 6, 7)]
    result = imported(write(scratch / "cut", b"".join(events)[:-5]))
    quality = result.quality()
    assert (quality["lost_events"], quality["cut_trace_files"]) == (3, 1)
    assert "missing from the trace's sequence: 3" in result.stderr
    # With no completion in the whole trace, nothing is known to be slow.
    assert (quality["untimed_requests"], quality["unfinished_requests"]) == (3, 0)


def test_layers_are_not_added_together(imported, scratch):
    result = imported(write(scratch / "layers", b"""\
253,0 0 1 0.000000000 5 Q R 0 + 8 [cat]
  8,0 0 1 0.000000010 5 A R 2048 + 8 <- (253,0) 0
  8,0 0 2 0.000000020 5 Q R 2048 + 8 [cat]
  8,0 0 3 0.000000030 5 D R 2048 + 8 [cat]
  8,0 0 4 0.000000040 6 D R 36 (12 00 ..) [smartd]
  8,0 0 5 0.000000080 0 C R 2048 + 8 [0]
253,0 0 2 0.000000090 0 C R 0 + 8 [0]
"""))
    assert {row["device"]: row["latency_max_ns"] for row in result.report("devices")} == {
        "253:0": 90, "8:0": 60}
    assert result.row("processes")["read_bytes"] == 4096
    assert result.quality()["skipped_passthroughs"] == 1


GOOD_LINE = b"8,0 0 1 0.000000000 5 Q R 0 + 8 [cat]\n"
REFUSED = {
    "byte 48: no record begins here": record(size=512) + b"x" * 96,
    "version 6": record(version=6),
    "holds no I/O": record(action=1 << 26),
    "beyond the limit": record(cpu=1 << 20),
    "is impossible": record(time=1 << 63),
    "over a year apart": record() + record(time=1 << 60),
    "more than 1024 devices": b"".join(record(device=number) for number in range(1025)),
    "line 2: no size under 4 GiB": GOOD_LINE + GOOD_LINE.replace(b"+ 8", b"+ 99999999999"),
    "line 2: this is not blkparse's default": GOOD_LINE + b"8,0 Q R 5\n",
    "line 2: it is longer than": GOOD_LINE + b"x" * 5000 + b"\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_is_refused_and_leaves_nothing(platio, scratch, cause):
    assert cause in platio.run("import", write(scratch / "bad", REFUSED[cause]), status=1).stderr
    assert [path.name for path in scratch.iterdir()] == ["bad"]


def test_nothing_counts_twice_or_is_overwritten(platio, imported, scratch):
    path = write(scratch / "trace", binary(0) + binary(1))
    assert "named twice" in platio.run("import", path, "trace", status=1).stderr
    result = imported(path)
    platio.run("import", write(scratch / "other", GOOD_LINE), "-r", result.path, status=1)
    assert table(result) == REQUESTS
