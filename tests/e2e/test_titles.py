"""The names that targets give themselves in argv[0], and what of them is never stored."""

import contextlib
import re
import signal
from pathlib import Path

import pytest
from collecting import AS_NOBODY, BLOCK, await_recording, state_of, stored_text
from harness import ROOT, Disk, Platio, need_root, run, wait_until
from result_format import read

SECRET = "hunter2"
MANUAL = (ROOT / "docs/security.md").read_text().partition("## Titles")[2].partition("\n## ")[0]
# The examples of the manual come first.
CUTS = dict(re.findall(r"^\| `(?!argv)(.+?)`.* \| `(.+)` \|$", MANUAL, re.MULTILINE)) | {
    "postgres: checkpointer ": "postgres: checkpointer",
    "postgres: shop2024: walwriter": "postgres: shop2024: walwriter",
    "postgres: archiver last was 000000010000000000000003": "postgres: archiver last was",
    "postgres: bob shop fe80::1(5432) idle": "postgres: bob shop",
    "ftpd: 10.0.0.7: connected": "ftpd",
    f"app: worker --password {SECRET}": "app: worker",
    f"app: worker key={SECRET}": "app: worker",
    f"app: get files/{SECRET}": "app: get",
    f"app: tab\t{SECRET}": "app: tab",
    f"key={SECRET}": None,
    "app: größe": "app: größe",
    "app: " + "word " * 20: "app: " + " ".join(["word"] * 11),
    "/long" * 25: "/long" * 25,
    "x" * 128: None,
    "": None,
}
SCRIPT = ([f"child {title}" for title in CUTS] + ["stat app: stats", "spin app: spins"]
          + [f"self count: step {step}" for step in range(40)] + ["self count: step 0"])
ROOM = {"ROOM": "x" * 300}
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)


def reads(result, file, cause="direct"):
    """The title of each block's reader."""
    rows = result.report("requests", "--file", file, "--cause", cause)
    return {row["offset"] // BLOCK: row["title"] for row in rows}


def titles_in(records, kind):
    """The pid and the title of each record of a kind. The last definition of an id holds."""
    tasks = {task["id"]: (task["pid"], task["title"]) for task in records["task"]}
    return {tasks[each["task"]] for each in records[kind]}


@pytest.fixture(scope="module")
def scripted(session_directory, workload):
    need_root()
    directory = session_directory / "titles"
    directory.mkdir()
    (directory / "script").write_text("".join(f"{line}\n" for line in SCRIPT))
    with contextlib.ExitStack() as cleanup:
        ext4 = cleanup.enter_context(Disk("ext4"))
        for name in ("cut", "torn", "given"):
            ext4.create(name, 1 << 20)
        # The arguments are in a file, since a result does hold the command.
        (directory / "job").write_text(
            f"set -e; (exec -a first {workload('titles')} {ext4 / 'cut'} {SECRET}) <script\n"
            f"cd {ext4.mount}; echo torn over-a-file | "
            f"(exec -a short {workload('titles')} torn {SECRET})\n"
            "exec -a 'two words' dd if=given of=/dev/null bs=4k count=1 iflag=direct\n")
        yield Platio(directory, cleanup).collect("--device", ext4.name, "--", "bash", "job",
                                                 env=ROOM), ext4


def test_a_child_that_lives_for_one_read_has_its_title_as_the_manual_cuts_it(scripted):
    result, ext4 = scripted
    found = reads(result, ext4 / "cut")
    assert "sshd: alice@pts/0" in CUTS
    assert {title: found[block] for block, title in enumerate(CUTS)} == CUTS


def test_no_argument_address_or_statement_is_stored(scripted):
    text = stored_text(scripted[0])
    assert "postgres: alice shop" in text
    assert not [word for word in (SECRET, "10.0.0.7", "UPDATE", "daemon off") if word in text]


def test_a_title_that_is_half_written_is_not_taken(scripted):
    result, ext4 = scripted
    assert reads(result, ext4 / "torn", "fault") == {0: None}
    assert reads(result, ext4 / "torn") == {0: "over-a-file"}


def test_a_name_that_exec_gave_keeps_its_words(scripted):
    result, ext4 = scripted
    assert reads(result, ext4 / "given") == {0: "two words"}


def test_calls_and_cpu_time_have_titles_without_any_request(scripted):
    records = read(scripted[0])
    assert "app: stats" in {title for _, title in titles_in(records, "call_total")}
    assert {"app: stats", "app: spins"} <= {title for _, title in titles_in(records, "thread_span")}


def test_a_process_that_counts_in_its_title_keeps_only_the_first_ones(scripted):
    result, ext4 = scripted
    found = reads(result, ext4 / "cut")
    steps = [found[block] for block, line in enumerate(SCRIPT) if line.startswith("self")]
    # One of the 32 is the name that it started with.
    assert steps == [f"count: step {step}" for step in range(31)] + [None] * 9 + ["count: step 0"]


def test_only_the_attached_process_has_a_title_and_has_it_from_the_start(platio, disk, spawn,
                                                                         workload):
    ext4 = disk("ext4")
    files = {name: ext4.create(name, 1 << 20) for name in ("target", "other")}
    programs = {name: spawn(workload("titles"), file, env=ROOM) for name, file in files.items()}

    def retitle(times):
        for name, program in programs.items():
            program.send(f"self app: {name}\n")
            program.wait_for_output("done\n" * times)
            wait_until(lambda: state_of(program.pid) == "S", "the program to sleep")

    retitle(1)
    target = programs["target"].pid
    collection = platio.start("--device", ext4.name, "-p", target)
    await_recording(platio, collection)
    retitle(2)
    result = collection.interrupt()
    assert reads(result, files["target"]) == {1: "app: target"}
    assert reads(result, files["other"]) == {1: None}
    tasks = {task["id"]: task for task in read(result)["task"]}.values()
    assert {(task["pid"], task["title"]) for task in tasks
            if task["title"] or task["pid"] == target} == {(target, "app: target")}


def test_postgresql_processes_have_their_roles(platio, disk, spawn, cleanup):
    if not POSTGRES:
        pytest.skip("needs PostgreSQL")
    ext4 = disk("ext4")
    run(POSTGRES.with_name("initdb"), "--no-sync", "-U", "alice", ext4 / "pg", cwd="/", **AS_NOBODY)
    server = spawn(POSTGRES, "-D", ext4 / "pg", "-k", ext4 / "pg", "--listen_addresses=",
                   "--update_process_title=on", cwd="/", **AS_NOBODY)
    cleanup.callback(server.wait, None)
    cleanup.callback(server.signal, signal.SIGQUIT)
    server.wait_for_output("ready to accept connections")
    collection = platio.start("--device", ext4.name, "-p", server.pid)
    await_recording(platio, collection)
    statements = ("CREATE TABLE t AS SELECT generate_series(1, 1000)", "CHECKPOINT",
                  "SELECT pg_backend_pid()",
                  "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
    backend, checkpointer = map(int, run(
        POSTGRES.with_name("psql"), "-h", ext4 / "pg", "-U", "alice", "-XAtq", "postgres",
        *(f"--command={each}" for each in statements)).stdout.split())
    result = collection.interrupt()
    rows = result.report("requests", "--op", "write", "--cause", "writeback")
    roles = {backend: "postgres: alice postgres", checkpointer: "postgres: checkpointer"}
    assert {(row["pid"], row["title"]) for row in rows if row["pid"] in roles} == roles.items()
    titles = {task["title"] for task in read(result)["task"]}
    assert not [title for title in titles if re.search("local|idle|CREATE", title)]
