"""The block collector on real drivers and stacked devices, against the kernel and blktrace."""

import statistics

import pytest
from harness import functions, need_tool, run, total
from harness.cases import Case, Recording
from harness.checks import assert_counts_match, assert_made_by, spans

KIB, MIB = 1 << 10, 1 << 20

# The large write crosses stripes, and the size limit of the NVMe disks.
TRANSFERS = "write=0,4k,20,68k write=4m,256k read=0,4k,30,68k"
WRITTEN, READ = (20 * 4 + 256) * KIB, 30 * 4 * KIB
WORK = f"blockio /dev/$top {TRANSFERS}"


def drive(name, bad_sector=None):
    """QEMU's arguments for storage that reads as zeroes, and may fail to read one sector."""
    zeroes = ("driver=null-co", "size=67108864", "read-zeroes=on")
    if bad_sector is not None:
        rule = ("event=read_aio", "errno=5", f"sector={bad_sector}")
        zeroes = ("driver=raw", "file.driver=blkdebug", *(f"file.image.{s}" for s in zeroes),
                  *(f"file.inject-error.0.{s}" for s in rule))
    return f"-blockdev node-name={name},{','.join(zeroes)}"


def mapped(name, modules, table, disks=1):
    lower = " ".join(["$(null_disk)"] * disks)
    return (f'load -a {modules}; lower="{lower}"; set -- $lower\n'
            f"top=$(mapped_disk {name} 65536 {table})\n")


def crypt(name):
    return ("load -a -q ecb aes_generic xts || true\n"
            + mapped(name, "dm_crypt", f"crypt aes-xts-plain64 {'01' * 16}{'23' * 16} 0 /dev/$1 0"))


def raid(level):
    return f'lower="$(null_disk) $(null_disk)"; top=$(raid_disk {level} {level} $lower)'


def one_at_a_time(ms):
    """A disk that takes its time over one request, while mq-deadline holds the others."""
    return (f"top=$(null_disk irqmode=2 completion_nsec={ms}000000 hw_queue_depth=1)\n"
            "echo mq-deadline >/sys/block/$top/queue/scheduler\n"
            "echo 64 >/sys/block/$top/queue/nr_requests\n"
            # Linux 6.12 leaves the limit for writes at the number of requests before the change.
            "depth=/sys/block/$top/queue/iosched/async_depth\n"
            "[ ! -e $depth ] || echo 64 >$depth\n")


DRIVERS = {
    "nvme": Case("top=$(disk_named plain nvme)", WORK,
                 f"{drive('plain')} -device nvme,drive=plain,serial=plain,mdts=5"),
    "virtio": Case("top=$(disk_named virt virtio_blk)", WORK,
                   f"{drive('virt')} -device virtio-blk-pci,drive=virt,serial=virt"),
    "scsi": Case("top=$(disk_named hd virtio_scsi sd_mod)", WORK,
                 f"{drive('hd')} -device virtio-scsi-pci -device scsi-hd,drive=hd,product=hd"),
    "timer": Case("top=$(null_disk irqmode=2 completion_nsec=2000000)", WORK),
}
STACKS = {
    "linear": Case(mapped("linear", "dm_mod", "linear /dev/$1 2048"), WORK),
    "crypt": Case(crypt("crypt"), WORK),
    "delay": Case(mapped("delay", "dm_delay", "delay /dev/$1 0 20"), WORK),
    "striped": Case(mapped("striped", "dm_mod", "striped 2 128 /dev/$1 0 /dev/$2 0", 2), WORK),
    "raid0": Case(raid(0), WORK),
    "raid1": Case(raid(1), WORK),
    "dm_multipath": Case(mapped("paths", "dm_multipath dm_round_robin",
                                "multipath 0 0 1 1 round-robin 0 1 1 /dev/$1 1"), WORK),
    "nvme_multipath": Case(
        "top=$(disk_named twice nvme); lower=$(cd /sys/block && echo nvme*c*n*)", WORK,
        f"{drive('twice')} -device nvme-subsys,id=ss,nqn=ss -device nvme,id=c0,serial=twice,"
        "subsys=ss,mdts=5 -device nvme,serial=twice,subsys=ss,mdts=5 "
        "-device nvme-ns,drive=twice,bus=c0,nsid=1"),
}
CASES = DRIVERS | STACKS | {
    "partition": Case("top=$(disk_named parted virtio_blk); addpart /dev/$top 1 65536 65536",
                      f"blockio /dev/${{top}}1 {TRANSFERS}",
                      f"{drive('parted')} -device virtio-blk-pci,drive=parted,serial=parted"),
    "files": Case(
        crypt("files") + "load -q crc32c_generic || true; load ext4; mkdir /run/files\n"
        "mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 /dev/$top\n"
        "mount /dev/$top /run/files; : >/run/files/data; sync",
        "blockio /run/files/data buffered=0,64k,16; sync"),
    "zram": Case("load -q lzo-rle || true; load zram\n"
                 "top=zram0; echo 16M >/sys/block/$top/disksize", WORK),
    "replaced": Case("top=$(null_disk)", """for name in first second; do
        disk=/sys/kernel/config/nullb/$name; mkdir $disk; echo 1 >$disk/power
        [ ! -e /dev/$name ] || { cat /sys/block/$name/dev; blockio /dev/$name read=0,4k,3; }
        sleep 1; rmdir $disk
    done"""),
    "dm_error": Case("top=$(mapped_disk broken 65536 error)",
                     "blockio /dev/$top read=0,4k && exit 1"),
    "requeue": Case("top=$(disk_named retry nvme)",
                    "blockio /dev/$top read=1m,4k read=0,4k,3 && exit 1",
                    f"{drive('retry', 2048)} -device nvme,drive=retry,serial=retry"),
    "partial": Case(
        "need_module scsi_debug\n"
        "load scsi_debug dev_size_mb=32 opts=2 medium_error_start=4112 medium_error_count=8\n"
        "top=$(disk_named scsi_debug sd_mod)",
        "blockio /dev/$top read=2m,16k && exit 1"),
    "fua": Case("top=$(disk_named cached virtio_blk)", "blockio /dev/$top fua=0,4k,5,64k",
                f"{drive('cached')} -device virtio-blk-pci,drive=cached,serial=cached"),
    # 1000 and 2000 keep the disk busy. 20 joins the front of 21; 11 joins 10 to 12.
    "merges": Case(one_at_a_time(700), "blockio /dev/$top submit=1000,2000,21,20,10,12,11"),
    "deep_queue": Case(one_at_a_time(5),
                       "blockio /dev/$top submit=" + ",".join(map(str, range(0, 320, 10)))),
    "blktrace": Case(
        "top=$(null_disk irqmode=2 completion_nsec=5000000)\n"
        "echo 64 >/sys/block/$top/queue/max_sectors_kb",
        "blktrace -d /dev/$top -o trace >blktrace.log & tracer=$!\n"
        "traced() { read -r on </sys/block/$top/trace/enable && [ $on = 1 ] "
        "&& [ -e trace.blktrace.1 ]; }; eventually traced; sleep 1\n"
        f"{WORK} batch=5000,5001,5002,5003,6000 submit=7000,7002 buffered=40m,4k,64 sync\n"
        "kill -TERM $tracer; wait $tracer"),
}


@pytest.fixture(scope="module")
def recording(guest):
    need_tool("blktrace", "dmsetup", "mkfs.ext4")
    return Recording(guest, CASES, ["blockio"])


def assert_transfers_have_their_origin(case, disks):
    for op in ("read", "write"):
        rows = [row for name in disks for row in case.requests(name, "--op", op)]
        assert_made_by(rows, "blockio", f"do_{op}")


def test_nothing_is_lost(guest, recording):
    quality = recording["nvme"].result.quality()
    skipped = sum(value for name, value in quality.items() if name.endswith("_hooks"))
    assert quality["lost_events"] == (skipped if guest.kernel.preempts_hooks else 0), quality


def test_the_bpf_build_suits_the_kernel(guest, recording, request):
    build = recording["nvme"].result.quality()["bpf_build"]
    request.node.user_properties.append(("bpf_build", build))  # for scripts/kernels
    assert build == ("recent" if guest.kernel.name.endswith("newest") else "portable")


def test_kernel_stacks_follow_the_path_taken(recording):
    """All come from one hook, which remembers the stacks that it has walked."""
    for name, op, call in (("virtio", "read", "pread64"), ("virtio", "write", "pwrite64"),
                           ("fua", "write", "writev"), ("deep_queue", "write", "io_submit")):
        rows = recording[name].requests(recording[name].top, "--op", op)
        # The entry of pwritev2 ends in a jump, and may leave no frame.
        calls = [{part for part in ("pread64", "pwrite64", "writev", "io_submit")
                  if any(part in function for function in functions(row, "kernel_stack"))}
                 for row in rows]
        assert rows and calls == [{call}] * len(rows)


@pytest.mark.parametrize("name", DRIVERS)
def test_counts_equal_the_kernels(recording, name):
    case = recording[name]
    kernel = case.stat(case.top)
    assert (kernel.read_bytes, kernel.write_bytes) == (READ, WRITTEN)
    assert_counts_match(case.result, case.top, kernel)


@pytest.mark.parametrize("name", DRIVERS)
def test_the_origin_is_named_whoever_completes(recording, name):
    assert_transfers_have_their_origin(recording[name], [recording[name].top])


def test_device_time_is_the_disks_own(recording):
    case = recording["timer"]
    times = [row["device_ns"] for row in case.requests(case.top)]
    assert min(times) >= 2_000_000


def test_a_bio_based_disk_appears_with_latency(recording):
    case = recording["zram"]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    assert_transfers_have_their_origin(case, [case.top])
    assert case.device(case.top)["latency_p50_ns"] > 0
    assert total(case.result.report("code", "--device", case.top)) == READ + WRITTEN


def test_a_partition_counts_on_its_disk(recording):
    case = recording["partition"]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    assert_transfers_have_their_origin(case, [case.top])
    reads = case.result.report("requests", "--device", f"{case.top}1", "--op", "read")
    assert spans(reads) == [(32 * MIB + i * 68 * KIB, 4 * KIB) for i in range(30)]


@pytest.mark.parametrize("name", STACKS)
def test_the_origin_survives_a_stack(recording, name):
    case = recording[name]
    assert_transfers_have_their_origin(case, [case.top])
    assert_transfers_have_their_origin(case, case.lower)


def test_nvme_multipath_splits_the_large_write(recording):
    case = recording["nvme_multipath"]
    sizes = [row["bytes"] for disk in case.lower for row in case.requests(disk, "--op", "write")]
    assert sorted(sizes) == [4 * KIB] * 20 + [128 * KIB] * 2


@pytest.mark.parametrize("name", STACKS)
def test_each_layer_has_its_own_figures(recording, name):
    case = recording[name]
    top = case.device(case.top)
    assert (top["reads"], top["read_bytes"], top["write_bytes"]) == (30, READ, WRITTEN)
    assert top["latency_p50_ns"] > 0
    assert {row["status"] for row in case.requests(case.top)} == {"ok"}
    used = [disk for disk in case.lower if case.stat(disk).reads or case.stat(disk).writes]
    assert used
    for disk in used:
        assert_counts_match(case.result, disk, case.stat(disk))


@pytest.mark.parametrize("name", STACKS)
def test_totals_do_not_add_layers(recording, name):
    case = recording[name]
    written = WRITTEN * (2 if name == "raid1" else 1)
    assert sum(case.stat(disk).write_bytes for disk in case.lower) == written
    for view in ("processes", "files"):
        rows = case.result.report(view, "--device", case.top)
        assert (total(rows, "read_bytes"), total(rows, "write_bytes")) == (READ, WRITTEN), view
    by_op = case.result.report("code", "--device", case.top, "--group-by", "op")
    assert total(by_op) == READ + WRITTEN
    by_layer = case.result.report("code", "--device", case.top)
    assert total(by_layer, device=case.top) == READ + WRITTEN
    assert sum(total(by_layer, device=disk) for disk in case.lower) == READ + written


@pytest.mark.timing
def test_a_delay_shows_in_the_layer_that_adds_it(recording):
    case = recording["delay"]
    # dm-delay counts in ticks of 4 ms, which an emulated machine can deliver in bursts.
    assert statistics.median(row["latency_ns"] for row in case.requests(case.top)) >= 15_000_000
    assert case.device(case.lower[0])["latency_p50_ns"] < case.device(case.top)["latency_p50_ns"]


def test_writeback_through_dm_crypt_keeps_its_file(recording):
    case = recording["files"]
    for disk in (case.top, *case.lower):
        rows = case.requests(disk, "--file", "/run/files/data", "--cause", "writeback")
        assert total(rows) == MIB
        assert_made_by(rows, "blockio", "do_buffered", "writeback")


def test_a_disk_that_takes_anothers_number_is_told_from_it(recording):
    case = recording["replaced"]
    numbers = [line for line in case.output.splitlines() if ":" in line]
    if not numbers:
        pytest.skip("needs a null_blk that names its disks")
    assert numbers[0] == numbers[1]
    for name in ("first", "second"):
        assert len(case.requests(name, "--process", "blockio")) == 3


def test_an_error_without_a_request_is_listed(recording):
    case = recording["dm_error"]
    [row] = case.requests(case.top)
    assert (row["op"], row["bytes"], row["status"]) == ("read", 4096, "EIO")
    assert "do_read" in functions(row)


def test_a_requeued_request_counts_once(recording):
    case = recording["requeue"]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    rows = case.requests(case.top, "--columns", "device,sector,status,requeues")
    assert [(row["sector"], row["status"], row["requeues"]) for row in rows] == [
        (2048, "ENODATA", 5), (0, "ok", 0), (8, "ok", 0), (16, "ok", 0)]
    device = case.device(case.top)
    assert (device["errors"], device["queue_depth_max"]) == (1, 1)


def test_a_request_completed_in_parts_counts_once(recording):
    case = recording["partial"]
    assert_counts_match(case.result, case.top, case.stat(case.top))
    [row] = case.requests(case.top)
    assert (row["sector"], row["bytes"], row["status"]) == (4096, 16 * KIB, "ENODATA")
    assert_made_by([row], "blockio", "do_read")


def test_an_emulated_fua_write_is_listed_once_with_its_flush(recording):
    case = recording["fua"]
    kernel = case.stat(case.top)
    assert kernel.flushes >= 5  # a block device may follow each with an fsync of its own
    assert_counts_match(case.result, case.top, kernel)
    writes = case.requests(case.top, "--op", "write")
    assert spans(writes) == [(i * 64 * KIB, 4 * KIB) for i in range(5)]
    assert_made_by(writes, "blockio", "do_fua")
    assert_made_by(case.requests(case.top, "--op", "flush"), "blockio", "do_fua", "sync")


def test_front_back_and_request_merges(recording):
    case = recording["merges"]
    kernel = case.stat(case.top)
    assert_counts_match(case.result, case.top, kernel)
    if not kernel.write_merges:
        pytest.skip("this kernel merged none of the writes")
    assert (kernel.writes, kernel.write_merges) == (4, 3)
    rows = case.requests(case.top)
    assert spans(rows) == [(first * 4096, blocks * 4096)
                           for first, blocks in ((10, 3), (20, 2), (1000, 1), (2000, 1))]
    assert all(row["offset"] == row["sector"] * 512 for row in rows)
    assert_made_by(rows, "blockio", "do_submit")


def test_queued_requests_keep_their_origin_and_show_queue_time(recording):
    case = recording["deep_queue"]
    rows = case.requests(case.top)
    assert len(rows) == 32
    assert_made_by(rows, "blockio", "do_submit")
    assert total(rows, "queue_ns") / 4 > total(rows, "device_ns") >= 32 * 5_000_000


def blktrace_requests(directory):
    """(op, sector, bytes, device time) of each request, sorted."""
    events = run("blkparse", "-q", "-i", "trace", "-f", "%a %d %S %N %T %t\n", cwd=directory).stdout
    issued, requests = {}, []
    for action, *fields in map(str.split, events.splitlines()):
        if action in ("D", "C"):
            flags, sector, size, seconds, ns = fields[0], *map(int, fields[1:])
            key = ("write" if "W" in flags else "read", sector, size)
            if action == "D":
                issued[key] = seconds * 10**9 + ns
            elif size:
                requests.append((*key, seconds * 10**9 + ns - issued.pop(key)))
    return sorted(requests)


def test_every_request_matches_blktrace(recording):
    case = recording["blktrace"]
    theirs = blktrace_requests(case.directory)
    assert len(theirs) == case.stat(case.top).reads + case.stat(case.top).writes
    rows = case.requests(case.top)
    # No two requests have the same operation and sector, so sorting pairs them.
    ours = sorted((row["op"], row["sector"], row["bytes"], row["device_ns"]) for row in rows)
    assert [request[:3] for request in ours] == [request[:3] for request in theirs]
    assert statistics.median(abs(a[3] / b[3] - 1) for a, b in zip(ours, theirs)) < 0.1
