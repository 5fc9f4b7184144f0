"""Containers, pods and namespaces as columns, filters and targets.

Podman is real. The others are real runc containers, with their runtimes' files and cgroup paths.
"""

import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

import promises
import pytest
from collecting import await_recording, stored_text
from containers import (SECRET, TASKS, Node, bind, containerd_names, kubelet_labels, new_id,
                        write_json)
from harness import Disk, Platio, Process, Result, need_root, need_tool, run, total, wait_until
from harness.slowdisk import Speed

BLOCK = 4096
NAMES = ("container", "pod", "namespace")
DB = f"db-{new_id()[:8]}"  # the file calls of tests that run beside these are recorded too
DATA = ("--file", f"/data/{DB}")
WRITTEN = (*DATA, "--cause", "writeback")
IDS = {name: new_id()
       for name in ("docker", "nameless", "crio", "escapes", "pipe", "huge", "other")}
# Each writes as many blocks of DB as its place in this list.
WRITERS = [
    ("old", None, None),
    ("new", None, None),
    ("app", "web-0", "shop"),
    ("app", "web-1", "shop"),
    ("app", "web-0", "staging"),
    ("compose-db-1", None, None),
    (IDS["nameless"][:12], None, None),
]


def names(row):
    return tuple(row[column] for column in NAMES)


def write(blocks, flags="", file=f"/data/{DB}"):
    return f"dd if=/dev/zero of={file} bs={BLOCK} count={blocks} status=none {flags}"


def folder(disk, name):
    (disk / name).mkdir()
    return disk / name


def start_writers(node, disk):
    """All but the first of WRITERS. Each leaves its data dirty, and ends with its input."""
    def job(number):
        return f"{write(number)}; read _; true", folder(disk, str(number))

    yield node.podman("new", *job(2))
    yield node.containerd(WRITERS[2], *job(3))
    yield node.containerd(WRITERS[3], *job(4), "kubepods-pod2.slice/cri-containerd-{}.scope")
    # Under CRI-O, a pod's own annotations are among the container's.
    yield node.runc(node.folder / "overlay-containers" / IDS["crio"] / "userdata",
                    f"kubepods-pod3.slice/crio-{IDS['crio']}.scope/container", *job(5),
                    kubelet_labels(*WRITERS[4]) | containerd_names("etcd", "etcd", "kube-system"))
    docker = node.folder / "docker/containers" / IDS["docker"]
    write_json(docker / "config.v2.json", {"ID": IDS["docker"], "Name": "/compose-db-1",
                                           "Config": {"Env": [f"PASSWORD={SECRET}"]}})
    (docker / "hostname").touch()
    yield node.runc(node.folder / TASKS / "moby" / IDS["docker"], f"docker-{IDS['docker']}.scope",
                    *job(6), mounts=(bind(docker / "hostname", "/etc/hostname"),))
    yield node.runc(node.folder / "plain", IDS["nameless"], *job(7))


def start_hostile(node, disk):
    """Processes whose bundles are bad. They stay until the recording is over."""
    def config(name, container, id=None):
        return {"linux": {"cgroupsPath": id or IDS[name]},
                "annotations": containerd_names(container, "pod", "namespace")}

    write_json(node.folder / "escapes/config.json", config("escapes", "\x1b[2Jname"))
    write_json(node.folder / "other/config.json", config("other", "name", new_id()))
    write_json(node.folder / "huge/config.json", config("huge", "name") | {"x": [0] * 101_000})
    os.mkfifo(folder(node.folder, "pipe") / "config.json")
    for name in ("escapes", "other", "huge", "pipe"):
        yield node.imitate(node.folder / name, f"libpod-{IDS[name]}.scope",
                           f"{write(1, 'oflag=direct', disk / name)}; echo wrote; read _")
    yield node.imitate(node.folder, f"libpod-conmon-{new_id()}.scope",
                       f"{write(1, 'oflag=direct', disk / 'conmon')}; echo wrote; read _")


@pytest.fixture(scope="module")
def busy_node():
    need_root()
    need_tool("mkfs.ext4", "podman")
    # Podman refuses a long path for its state.
    with tempfile.TemporaryDirectory(prefix="platio-") as name, contextlib.ExitStack() as cleanup:
        scratch = Path(name)
        disk = cleanup.enter_context(Disk("ext4"))
        disk.tune(nomerges=2)
        node = Node(scratch, cleanup)
        old = node.podman("old", f"echo runs; read _; {write(1)}; echo wrote; read _; true",
                          folder(disk, "1"))
        old.wait_for_output("runs\n")
        with Platio(scratch, cleanup).recording("-a", "--device", disk.name) as result:
            old.send()
            for process in [old, *start_hostile(node, disk)]:
                process.wait_for_output("wrote\n")
            writers = list(start_writers(node, disk))
            wait_until(lambda: {names(row) for row in result.report("calls", *DATA)}
                       == set(WRITERS), "every name")
            for process in writers:
                process.wait()
            shutil.rmtree(scratch / TASKS)
            for place in range(len(WRITERS)):
                run("sync", disk / f"{place + 1}/{DB}")
        old.wait()
        cleanup.close()
        yield result


def test_same_named_files_are_charged_to_their_containers_after_those_have_gone(busy_node):
    rows = busy_node.report("files", *WRITTEN)
    assert {names(row): row["write_bytes"] for row in rows} == {
        writer: (place + 1) * BLOCK for place, writer in enumerate(WRITERS)}


@pytest.mark.parametrize("view", ["requests", "slow", "code", "processes", "calls", "call-files",
                                  "access", "amplification", "call-regions"])
def test_views_keep_containers_apart(busy_node, view):
    rows = busy_node.report(view, *DATA, "--limit", 0)
    assert {names(row) for row in rows} == set(WRITERS)


@pytest.mark.parametrize("view,column", [("requests", "bytes"), ("code", "bytes"),
                                         ("processes", "bytes"), ("files", "bytes"),
                                         ("amplification", "data_bytes")])
def test_grouping(busy_node, view, column):
    rows = busy_node.report(view, *(DATA if view == "amplification" else WRITTEN), "--group-by",
                            "namespace")
    assert {row["namespace"]: row[column] // BLOCK for row in rows} == {
        None: 1 + 2 + 6 + 7, "shop": 3 + 4, "staging": 5}


@pytest.mark.parametrize("filters,blocks", [
    (["--container", "new"], 2), (["--container", "app"], 3 + 4 + 5), (["--container", "ap"], 0),
    (["--container", IDS["docker"]], 6), (["--container", IDS["crio"][:12]], 5),
    (["--pod", "web-0"], 3 + 5), (["--pod", "*"], 3 + 4 + 5), (["--namespace", "kube-system"], 0),
    (["--pod", "web-*", "--namespace", "shop"], 3 + 4),
], ids=range(9))
def test_filters(busy_node, filters, blocks):
    for view in ("requests", "files"):
        assert total(busy_node.report(view, *WRITTEN, *filters)) == blocks * BLOCK


def test_sql_reads_columns_past_those_that_sqlite_tells_apart(busy_node):
    rows = busy_node.run("sql", "--format", "csv", "SELECT sum(bytes) AS n FROM slow WHERE "
                         "namespace = 'staging' AND cause = 'writeback'").stdout.split()
    assert rows == ["n", str(5 * BLOCK)]


def test_text_names_containers_only_where_there_are_some(busy_node):
    for view in ("summary", "slow", "files", "processes", "code"):
        text = busy_node.text(view, "--namespace", "staging")
        assert "CONTAINER" in text and "web-0" in text, text
        assert "CONTAINER" not in busy_node.text(view, "--file", "conmon")


def test_bad_files_give_the_short_id_and_a_monitor_is_no_container(busy_node):
    rows = busy_node.report("requests", "--cause", "direct")
    assert {os.path.basename(row["file"]): names(row) for row in rows} == {
        name: (IDS[name][:12] if name in IDS else None, None, None)
        for name in ("escapes", "other", "huge", "pipe", "conmon")}


def test_nothing_but_names_is_stored(busy_node):
    text = stored_text(busy_node)
    assert "compose-db-1" in text and SECRET not in text


def test_an_older_result_has_no_containers(scratch):
    old = Result(shutil.copytree(promises.FOLDER / "v0.1.0/result", scratch / "result"))
    assert {names(row) for row in old.report("requests")} == {(None, None, None)}
    assert old.report("requests", "--container", "*") == []


def test_targets_are_followed_as_they_start_and_restart(platio, disk, scratch, cleanup):
    """Also in a flight recorder, whose first parts are gone by the end."""
    ext4, node, id = disk("ext4"), Node(scratch, cleanup), new_id()

    def start(pod, namespace, file, id=""):
        loop = f"while [ ! -e /data/{file}.end ]; do {write(1, 'oflag=direct', '/data/' + file)}"
        return node.containerd(("app", pod, namespace), f"echo runs; {loop}; sleep .1; done",
                               ext4.mount, id=id)

    def rows_of(file):
        return Result(collection.path).report("requests", "--file", file, "--cause", "direct")

    def follow(process, file):
        wait_until(lambda: any(row["stack"] for row in rows_of(file)), f"a stack on {file}")
        (ext4 / f"{file}.end").touch()
        process.wait()

    first, stays = start("web-0", "shop", "first", id), start("web-0", "staging", "other")
    first.wait_for_output("runs\n")
    collection = platio.start("--target-pod", "web-*", "--target-namespace", "shop", "--device",
                              ext4.name, "--keep-last", 2, analysis="monitor")
    await_recording(platio, collection)
    follow(first, "first")
    follow(start("web-0", "shop", "again", id), "again")
    follow(start("web-1", "shop", "later"), "later")
    wait_until(lambda: not rows_of("first"), "the first part to go")
    result = collection.interrupt()
    assert stays.running()
    assert {(names(row), row["stack_note"]) for row in rows_of("other")} == {
        (("app", "web-0", "staging"), "not a target")}
    assert "pod web-*, namespace shop" in result.text()


def test_names_are_found_after_the_process_has_gone(platio, disk, scratch, cleanup):
    """From another process of the container, or else from the kubelet's links to logs."""
    ext4, node, id = disk("ext4"), Node(scratch, cleanup), new_id()
    idle = node.containerd(("cron", "jobs-0", "ops"),
                           f"echo runs; read _; {write(1, 'oflag=direct')}; echo wrote; read _",
                           ext4.mount)
    idle.wait_for_output("runs\n")
    (folder(folder(scratch, "log"), "containers") / f"once-x7_batch_main-1-{id}.log").touch()
    collection = Process(
        "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var/log && exec "$@"',
        scratch / "log", platio.path, "collect", "monitor", "-r", scratch / "result",
        "--device", ext4.name)
    cleanup.enter_context(collection)
    wait_until(lambda: platio.run("control", "status", "-r", "result", status=None).returncode == 0,
               "the collection to start")
    collection.signal(signal.SIGSTOP)
    idle.send()
    idle.wait_for_output("wrote\n")
    node.imitate(scratch, f"cri-containerd-{id}.scope", write(2, "oflag=direct", ext4 / "x")).wait()
    collection.signal(signal.SIGINT)
    collection.signal(signal.SIGCONT)
    collection.wait()
    rows = Result(scratch / "result").report("files", "--cause", "direct")
    assert {names(row): row["bytes"] for row in rows} == {
        ("cron", "jobs-0", "ops"): BLOCK, ("main-1", "once-x7", "batch"): 2 * BLOCK}


@pytest.mark.timing
def test_a_container_that_is_removed_at_once_keeps_its_name(platio, disk, scratch, cleanup):
    """Meanwhile, a target that never runs is waited for and reported."""
    ext4, node = disk("ext4"), Node(scratch, cleanup)
    with platio.recording("--target-container", "absent", "--device", ext4.name,
                          analysis="monitor") as result:
        node.podman("brief", write(1, "oflag=direct"), ext4.mount).wait()
    assert result.row("requests", "--cause", "direct")["container"] == "brief"
    assert "waiting for one to start" in result.stderr
    assert "no container that was named as a target ran" in result.text("quality")


@pytest.mark.durations
def test_a_noisy_neighbour_is_named_from_inside_a_container(platio, slow_disk, scratch, cleanup):
    """platio has the host's processes, as in a DaemonSet, and none of the runtime's files."""
    shared, node = slow_disk("ext4"), Node(scratch, cleanup)
    shared.create("small", 1 << 20)
    shared.create("large", 16 << 20)
    shared.set_speed(Speed(channels=1, request_ms=5, mb_per_s=500))
    (scratch / "out").mkdir()

    def read(file, count):
        return f"dd if=/data/{file} of=/dev/null iflag=direct bs=4k count={count} status=none"

    victim = node.containerd(("db", "orders-0", "shop"), f"echo runs; read _; {read('small', 12)}; "
                             f"echo quiet; read _; {read('small', 12)} skip=100", shared.mount)
    victim.wait_for_output("runs\n")
    agent = node.runc(
        scratch / "agent", new_id(),
        f"/platio collect disk-io -r /data/result --target-pod orders-0 --device {shared.name} "
        "-- sh -c 'echo records; read _; true'", scratch / "out",
        mounts=(bind(platio.path, "/platio", "ro"), bind("/sys", "/sys", "ro")),
        capabilities=tuple("CAP_" + name for name in (
            "BPF", "PERFMON", "SYS_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH",
            "SYS_NICE")),
        namespaces=("mount", "network", "cgroup"))
    agent.wait_for_output("records\n")
    victim.send()
    victim.wait_for_output("quiet\n")
    node.containerd(("copy", "backup-7", "ops"),
                    f"for i in $(seq 16); do {read('large', 200)} skip=$((i*200)) & done; wait",
                    shared.mount)
    wait_until(lambda: shared.stat().in_flight > 8, "the neighbour")
    victim.send()
    victim.wait()
    agent.wait()
    result = Result(scratch / "out/result")
    found = [row for row in result.report("advice") if row["rule"] == "noisy-neighbour"]
    assert found, result.text()
    assert names(found[0]) == ("copy", "backup-7", "ops")
    assert (found[0]["victim_pod"], found[0]["victim_namespace"]) == ("orders-0", "shop")
    assert "in container copy of pod ops/backup-7" in found[0]["evidence"]
    rows = result.report("slow", "--pod", "orders-0", "--file", "small")
    assert any(row["stack"] for row in rows)
    assert any(row["ahead_pod"] == "backup-7" and "of pod ops/backup-7" in row["why"]
               for row in rows)
