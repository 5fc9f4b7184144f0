"""What docs/security.md promises."""

import contextlib
import json
import os
import shutil
import socket
import stat
from pathlib import Path

import pytest
from collecting import (AS_NOBODY, NOBODY, OBEDIENT, SUDO, await_recording, hotspots, read_command,
                        stored_text)
from harness import (BUILD, WORKLOADS, Disk, Platio, Result, compile_workload, evict, functions,
                     need_root, need_tool, run)

REMARK = "a remark in the source"
CONTENTS = "contents-of-the-data-file"


def nobody_with(*capabilities):
    """The words that run a command as nobody, with these ambient capabilities."""
    need_tool("setpriv")
    added = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", "--reuid", NOBODY.pw_uid, "--regid", NOBODY.pw_gid, "--clear-groups",
            f"--inh-caps={added}", f"--ambient-caps={added}"]


def nobodys_link(path, target):
    path.symlink_to(target)
    os.lchown(path, NOBODY.pw_uid, NOBODY.pw_gid)
    return path


def build_secrets(folder):
    """A copy of the workload's source, and the program that names that copy."""
    source = Path(shutil.copy(WORKLOADS / "secrets.c", folder))
    source.chmod(0o644)
    return source, compile_workload(folder, source)


@pytest.fixture(scope="module")
def recorded(session_directory):
    """A recording of everything, and the files that it names. The disk stays mounted."""
    need_root()
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("needs loop devices")
    folder = session_directory / "secrets"
    folder.mkdir()
    source, program = build_secrets(folder)
    with Disk() as disk, contextlib.ExitStack() as cleanup:
        data = disk / "data"
        data.write_text(CONTENTS * 4096)
        evict(data)
        result = Platio(folder, cleanup).collect(
            "--device", disk.name, "--calls", "trace", "--", program, data,
            env={"SECRET": "hunter2"})
        yield result, [source, program, data]


@pytest.fixture
def public_platio(platio, scratch, root):
    """A copy that any user can run, in a folder that any can write."""
    scratch.chmod(0o1777)
    return shutil.copy(platio.path, scratch)


# Capabilities


@pytest.mark.parametrize("how", ["file", "ambient"])
def test_two_capabilities_suffice_and_the_command_gets_neither(public_platio, disk, scratch, how):
    need_tool("setcap")
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    become = nobody_with("bpf", "perfmon") if how == "ambient" else nobody_with()
    if how != "ambient" and os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder where file capabilities count")
    if how != "ambient":
        run("setcap", "cap_bpf,cap_perfmon+ep", public_platio)
    script = f"grep -E 'Cap(Inh|Prm|Eff|Amb)' /proc/self/status; {read_command(data, 30)}"
    ran = run(*become, public_platio, "collect", "disk-io", "--device", ext4.name, "--", "sh", "-c",
              script, cwd=scratch, env={"HOME": "/nonexistent", "XDG_CACHE_HOME": ""})
    assert [int(line.split()[1], 16) for line in ran.stdout.splitlines()] == [0] * 4
    rows = Result(scratch / "r000diskio").report("requests", "--file", data)
    assert len(rows) == 30
    assert all(row["stack_complete"] for row in rows)


def test_file_capabilities_cost_the_command_no_variable(public_platio, scratch):
    need_tool("setcap")
    if os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary folder where file capabilities count")
    run("setcap", "cap_bpf,cap_perfmon+ep", public_platio)
    options = {"cwd": scratch, "env": {"TMPDIR": str(scratch), "LD_LIBRARY_PATH": "/opt/lib"}}
    alone = run(*nobody_with(), "env", **options).stdout
    assert "LD_LIBRARY_PATH=/opt/lib" in alone
    assert run(*nobody_with(), public_platio, "collect", "hotspots", "env",
               **options).stdout == alone


def test_without_privilege_disk_io_says_what_to_do_and_hotspots_works(public_platio, scratch):
    options = {"cwd": scratch, **AS_NOBODY}
    refused = run(public_platio, "collect", "disk-io", "echo", "ran", status=125, **options)
    assert "sudo" in refused.stderr and "CAP_BPF" in refused.stderr and not refused.stdout
    checked = run(public_platio, "check", "--format", "json", status=1, **options)
    findings = {row["name"]: row for row in json.loads(checked.stdout)}
    assert "sudo" in findings["privilege"]["fix"]
    assert all(row["available"] or row["fix"] for row in findings.values())
    if findings["perf_event_paranoid"]["available"]:
        assert run(public_platio, "collect", "hotspots", "echo", "ran", **options).stdout == "ran\n"
        assert (scratch / "r000hs").stat().st_uid == NOBODY.pw_uid


def test_neither_the_command_nor_a_custom_collector_gets_a_descriptor_or_a_capability(
        public_platio, scratch):
    show = "ls /proc/$$/fd; grep -E 'Cap(Inh|Prm|Eff|Amb)' /proc/$$/status; true"
    alone = run(*nobody_with(), "sh", "-c", show).stdout
    ran = run(*nobody_with("bpf", "perfmon", "sys_ptrace", "dac_read_search"), public_platio,
              "collect", "disk-io", "-q", "--custom-collector", show, "--", "sh", "-c", show,
              cwd=scratch)
    assert ran.stdout == alone and ran.stderr.count(alone) == 2


def test_capabilities_do_not_let_readers_open_another_users_files(public_platio, recorded):
    result, _ = recorded
    become = nobody_with("bpf", "perfmon", "dac_read_search")
    run(*become, "ls", result.path)
    segment = next(result.path.glob("*.plt"))
    for command in (["report", "-r", result.path], ["import", segment]):
        assert "Permission denied" in run(*become, public_platio, *command, status=1).stderr


# What a result holds


def test_a_result_is_private_and_never_overwritten(platio, scratch):
    path = scratch / f"on.{socket.gethostname()}"
    hotspots(platio, "-r", "on.%h", "--", "true", umask=0)
    before = {file: file.read_bytes() for file in path.iterdir()}
    assert not any(each.stat().st_mode & 0o77 for each in [path, *before])
    assert "already exists" in hotspots(platio, "-r", path, "--", "touch", "ran", status=125).stderr
    assert {file: file.read_bytes() for file in path.iterdir()} == before
    assert not (scratch / "ran").exists()


def test_under_sudo_the_caller_owns_the_result_and_root_runs_the_command(platio, root):
    result = platio.collect("--", "id", "-u", analysis="hotspots", env=SUDO)
    assert result.stdout == "0\n"
    assert {each.stat().st_uid for each in [result.path, *result.path.iterdir()]} == {NOBODY.pw_uid}
    assert stat.S_IMODE(result.path.stat().st_mode) == 0o700


def writing_commands(platio, result):
    """Every way to have a file named `out` written from a result."""
    # Parquet is a folder, whose modes test_parquet.py checks.
    commands = [["export", name] for name in platio.candidates("export", "") if name != "parquet"]
    commands += [["html"], ["report"], ["report", "files", "--format", "csv"], ["sql", "select 1"]]
    commands = [[*words, "-o", "out", "-r", result.path] for words in commands]
    commands += [["sql", f"{text}; select 1", "-r", result.path] for text in (
        "attach 'out' as o; create table o.t as select file from files",
        "create table t as select file from files; vacuum into 'out'")]
    return [*commands, ["diff", result.path, result.path, "-o", "out"]]


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("env", [{}, SUDO], ids=["root", "sudo"])
def test_what_is_made_from_a_private_result_is_private(platio, recorded, scratch, env, exists):
    out = scratch / "out"
    for words in writing_commands(platio, recorded[0]):
        if exists:
            out.touch()
            out.chmod(0o664)
        platio.run(*words, umask=0o022, env=env)
        status = out.stat()
        assert (stat.S_IMODE(status.st_mode), status.st_uid) == (0o600, int(env.get("SUDO_UID", 0)))
        assert status.st_size, words
        out.unlink()


def test_a_redirected_page_is_private_but_a_log_is_left_alone(platio, recorded, scratch):
    run("sh", "-ec", '"$0" html -r "$1" >page; "$0" export folded -r "$1" >>log', platio.path,
        recorded[0].path, cwd=scratch, umask=0o022)
    assert [stat.S_IMODE((scratch / name).stat().st_mode) for name in ("page", "log")] == [
        0o600, 0o644]


def test_outputs_follow_the_umask_once_every_result_is_public(platio, recorded, scratch):
    public = shutil.copytree(recorded[0].path, scratch / "public")
    run("chmod", "-R", "a+rX", public)
    for other, mode in ((public, 0o644), (recorded[0].path, 0o600)):
        platio.run("diff", public, other, "-o", "out", umask=0o022)
        assert stat.S_IMODE((scratch / "out").stat().st_mode) == mode


def test_data_environment_and_stack_memory_stay_out(recorded):
    result, (_, _, data) = recorded
    for op in ("read", "write"):
        assert "rewrite" in functions(result.report("code", "--file", data, "--op", op)[0])
    held = stored_text(result) + "".join(file.read_text("latin-1")
                                         for file in result.path.iterdir())
    assert str(data) in held and REMARK in held
    assert [secret for secret in (CONTENTS, "hunter2") if secret in held] == []


@pytest.fixture
def sampled(public_platio, scratch):
    """The source, and a function that samples its program and returns all that was stored."""
    source, program = build_secrets(scratch)
    data = scratch / "data"
    data.write_text(CONTENTS * 4096)
    data.chmod(0o666)

    def sample(*options, become=(), env=None):
        run(*become, public_platio, "collect", "hotspots", "-q", "-r", "result", *options, "--",
            program, data, cwd=scratch, env={"SECRET": "hunter2", **(env or {})}, status=None)
        held = stored_text(Result(scratch / "result"))
        shutil.rmtree(scratch / "result")
        assert "rewrite" in held and str(source) in held
        assert "hunter2" not in held and CONTENTS not in held
        return held

    return source, sample


def test_no_source_leaves_the_text_out(sampled):
    _, sample = sampled
    assert "BUSY_CLOCKS" in sample()
    assert "BUSY_CLOCKS" not in sample("--no-source")


@pytest.mark.parametrize("how", ["sudo", "capabilities"])
def test_source_is_read_with_the_invoking_users_rights(sampled, how):
    source, sample = sampled
    caller = {"env": SUDO} if how == "sudo" else {
        "become": nobody_with("bpf", "perfmon", "dac_read_search")}
    assert "BUSY_CLOCKS" in sample(**caller)
    source.chmod(0o640)
    assert "BUSY_CLOCKS" not in sample(**caller)


def test_another_users_program_cannot_name_a_private_file_as_its_source(sampled, scratch):
    source, sample = sampled
    source.chmod(0o600)
    assert "BUSY_CLOCKS" in sample()
    os.chown(next(scratch.glob("*/secrets")), NOBODY.pw_uid, -1)
    assert "BUSY_CLOCKS" not in sample()


# Where root writes


def test_a_link_of_another_user_is_not_followed(platio, scratch, root):
    (scratch / "private").mkdir()
    for name, owner in (("theirs", NOBODY.pw_uid), ("mine", 0)):
        (scratch / name).symlink_to("private")
        os.lchown(scratch / name, owner, 0)
    (scratch / "dangling").symlink_to("private/result")
    assert "another user" in hotspots(platio, "-r", "theirs/result", "true", status=125).stderr
    assert "already exists" in hotspots(platio, "-r", "dangling", "true", status=125).stderr
    assert not os.listdir(scratch / "private")
    hotspots(platio, "-r", "mine/result", "true")
    assert os.listdir(scratch / "private") == ["result"]


def test_an_output_is_not_written_through_another_users_link_or_pipe(recorded, scratch):
    result, _ = recorded
    private = scratch / "private"
    private.mkdir()
    (private / "file").write_text("kept")
    os.mkfifo(private / "pipe")
    os.mkfifo(scratch / "their-pipe")
    os.chown(scratch / "their-pipe", NOBODY.pw_uid, -1)
    with contextlib.ExitStack() as stack:
        pipes = [os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                 for path in (private / "pipe", scratch / "their-pipe")]
        for pipe in pipes:
            stack.callback(os.close, pipe)
        for path in (nobodys_link(scratch / "to-file", private / "file"),
                     nobodys_link(scratch / "to-pipe", private / "pipe"),
                     nobodys_link(scratch / "to-nothing", private / "new"), scratch / "their-pipe"):
            result.run("report", "devices", "-o", path)
            assert stat.S_ISREG(path.lstat().st_mode) and "loop" in path.read_text()
        assert [os.read(pipe, 100) for pipe in pipes] == [b"", b""]
        result.run("report", "devices", "-o", private / "pipe")
        assert b"loop" in os.read(pipes[0], 4096)
    through = nobodys_link(scratch / "to-folder", private) / "file"
    assert "another user" in result.run("report", "devices", "-o", through, status=1).stderr
    assert sorted(os.listdir(private)) == ["file", "pipe"] and through.read_text() == "kept"
    result.run("report", "devices", "-o", through, env=SUDO)
    assert "loop" in through.read_text()


def test_an_output_reaches_descriptors_and_keeps_a_private_mode(recorded, scratch):
    result, _ = recorded
    (scratch / "out").touch(0o600)
    result.run("report", "devices", "-o", f"/proc/self/root{scratch}/out", umask=0)
    assert stat.S_IMODE((scratch / "out").stat().st_mode) == 0o600
    piped = run("sh", "-c", '"$0" report devices -r "$1" -o /dev/fd/3 3>&1 >/dev/null | cat',
                BUILD / "platio", result.path)
    assert piped.stdout == (scratch / "out").read_text() != ""


def unwind_tables(platio, **variables):
    """How many tables a collection took from the cache."""
    result = platio.collect("--calls", "none", "--", "sleep", "0.3",
                            env={"PLATIO_DEBUG": "1", "XDG_CACHE_HOME": "", **variables})
    return result.stderr.count("from the cache")


def test_a_cache_that_another_user_can_write_is_not_trusted(platio, scratch, root):
    home = str(scratch)
    assert unwind_tables(platio, HOME=home) == 0
    assert unwind_tables(platio, HOME=home) > 0
    folder = scratch / ".cache" / "platio" / "unwind"
    folder.chmod(0o777)
    assert unwind_tables(platio, HOME=home) == 0
    folder.chmod(0o700)
    for table in folder.iterdir():
        os.chown(table, NOBODY.pw_uid, -1)
    assert unwind_tables(platio, HOME=home) == 0


@pytest.mark.parametrize("link", ["home", "home/.cache"])
def test_a_link_planted_at_the_cache_is_not_followed(platio, scratch, root, link):
    (scratch / "private").mkdir()
    (scratch / link).parent.mkdir(exist_ok=True)
    nobodys_link(scratch / link, scratch / "private")
    unwind_tables(platio, HOME=str(scratch / "home"))
    assert not os.listdir(scratch / "private")


def test_another_users_library_beside_platio_is_not_loaded(public_platio, scratch):
    library = shutil.copy(BUILD / "libplatio-dpdk.so", scratch)

    def preloaded():
        return run(public_platio, "collect", "io", "-k", "dpdk=true", "-k", "kernel-stack=false",
                   "--calls", "none", "--", "printenv", "LD_PRELOAD", cwd=scratch,
                   status=None).stdout

    assert library in preloaded()
    os.chown(library, NOBODY.pw_uid, -1)
    assert library not in preloaded()


# Reading and controlling


def test_opening_a_result_runs_nothing_and_reads_no_file_that_it_names(platio, recorded, scratch):
    need_tool("strace")
    result, named = recorded
    commands = [["report", view] for view in platio.candidates("report", "")]
    commands += [["export", name, "-o", "tables" if name == "parquet" else "out"]
                 for name in platio.candidates("export", "")]
    commands += [["html", "-o", "out"], ["sql", "select * from requests"],
                 ["report", "slow", "--stacks"]]
    commands = [[*words, "-r", result.path] for words in commands]
    commands.append(["diff", result.path, result.path])
    assert len(commands) > 30
    for words in commands:
        ran = run("strace", "-f", "--seccomp-bpf", "-o", "calls", "-e", "trace=%file,%network",
                  platio.path, *words, cwd=scratch, status=None)
        calls = (scratch / "calls").read_text()
        assert ran.returncode in (0, 1) and ".plt" in calls, ran
        assert calls.count("execve(") == 1 and "socket(" not in calls, words
        assert [path for path in named if str(path) in calls] == [], words
    assert REMARK in result.text("slow", "--op", "read", "--stacks", "--limit", "0")


def test_only_the_owner_controls_a_collection(platio, scratch, root):
    program = shutil.copy(platio.path, scratch)
    roots = platio.start("--", *OBEDIENT, analysis="hotspots")
    theirs = platio.start("--", *OBEDIENT, analysis="hotspots", env=SUDO)
    await_recording(platio, roots)
    await_recording(platio, theirs)
    run(program, "control", "pause", "-r", theirs.path, **AS_NOBODY)
    refused = run(program, "control", "pause", "-r", roots.path, status=1, **AS_NOBODY)
    assert "only its owner" in refused.stderr
    # Opening the result to other readers does not open the collection to them.
    run("chmod", "-R", "a+rX", roots.path)
    run(program, "control", "pause", "-r", roots.path, status=1, **AS_NOBODY)
    assert platio.run("control", "status", "-r", theirs.path).stdout.startswith("paused")
    assert platio.run("control", "status", "-r", roots.path).stdout.startswith("recording")
