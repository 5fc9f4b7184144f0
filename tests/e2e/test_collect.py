"""`platio collect`: its command line, its result directory, and what a command is handed."""

import os
import re
import resource
import signal

import pytest
from collecting import NOBODY, hotspots
from harness import Result, run


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 3", 3), ("exit 125", 125), ("kill -TERM $$", 128 + signal.SIGTERM)])
def test_the_status_is_the_commands(platio, script, status):
    assert hotspots(platio, "--", "sh", "-c", script, status=None).returncode == status


def test_a_command_that_cannot_run_leaves_no_result(platio, scratch):
    (scratch / "plain").write_text("")
    assert "no such command" in hotspots(platio, "--", "no-such-command", status=127).stderr
    assert "Permission denied" in hotspots(platio, "--", "./plain", status=126).stderr
    assert os.listdir(scratch) == ["plain"]


@pytest.mark.parametrize("arguments, message", [
    ("", "name an analysis"),
    ("diskio -- true", "disk-io"),
    ("disk-io", "name a target"),
    ("disk-io -a -p 1", "leave out -a"),
    ("disk-io -p 12x", "12x"),
    ("disk-io -p 4194303", "no such process"),
    ("disk-io --target-process no-such-process", "no such process"),
    ("disk-io --target-cgroup /no/such/cgroup", "no such cgroup"),
    ("disk-io --device no-such-disk -- true", "no-such-disk"),
    ("disk-io --device /proc/version -- true", "not a block device"),
    ("disk-io --user no-such-user -- true", "no-such-user"),
    ("disk-io -d 0 -- true", "more than 0"),
    ("disk-io -d 1 --resume-after 2 -- true", "nothing would be recorded"),
    ("disk-io --calls all -- true", "summary"),
    ("disk-io --max-size big -- true", "big"),
    ("disk-io -k dpkd=true -- true", "did you mean 'dpdk'"),
    ("disk-io -k dpdk=maybe -- true", "neither true nor false"),
    ("disk-io -k dpdk -- true", "needs a value"),
    ("disk-io -r /proc/result -- true", "cannot create the result directory"),
    ("disk-io -r missing/result -- true", "missing"),
    ("--trace gpu -- true", "only osrt"),
])
def test_mistakes_are_named_and_leave_nothing(platio, scratch, arguments, message):
    assert message in platio.run("collect", *arguments.split(), status=125).stderr
    assert not os.listdir(scratch)


def test_default_names_count_up_across_analyses(platio, scratch, root):
    for analysis in ("disk-io", "hotspots", "io"):
        platio.run("collect", analysis, "-q", "--", "true")
    assert sorted(os.listdir(scratch)) == ["r000diskio", "r001hs", "r002io"]


def test_user_runs_the_command_without_roots_groups(platio, root):
    ran = hotspots(platio, "--user", "nobody", "--", "sh", "-c", "id -u; id -G; echo $HOME",
                   extra_groups=[0, 4])
    assert ran.stdout.split() == [str(NOBODY.pw_uid), str(NOBODY.pw_gid), NOBODY.pw_dir]


def test_the_command_keeps_its_streams(platio):
    ran = hotspots(platio, "--", "sh", "-c", "cat; echo to-stderr >&2", input="to-stdin\n")
    assert (ran.stdout, ran.stderr) == ("to-stdin\n", "to-stderr\n")


def unusual_state():
    for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGWINCH])
    for limit, soft in ((resource.RLIMIT_NOFILE, 200), (resource.RLIMIT_MEMLOCK, 32 << 10)):
        resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
    os.nice(3)
    os.close(0)


@pytest.mark.parametrize("command", [
    ["grep", "-E", "^(Sig(Blk|Ign|Cgt)|Cap|Umask|Cpus_allowed)", "/proc/self/status"],
    ["cat", "/proc/self/limits"], ["nice"], ["ls", "/proc/self/fd"], ["env"]], ids=lambda c: c[0])
def test_the_command_starts_as_it_would_without_platio(platio, scratch, root, command):
    with open(os.devnull) as extra:
        options = {"preexec_fn": unusual_state, "pass_fds": [extra.fileno()], "cwd": scratch}
        alone = run(*command, **options)
        analysis = "disk-io" if command[0] == "ls" else "hotspots"  # the one with most descriptors
        traced = platio.run("collect", analysis, "-q", "--", *command, **options)
    assert traced.stdout == alone.stdout


def test_options_after_the_commands_name_are_its_own(platio):
    assert hotspots(platio, "echo", "-q", "-r", "x").stdout == "-q -r x\n"


def test_vtunes_spelling(platio, scratch):
    ran = platio.run("-collect", "hotspots", "-knob", "sampling-mode=sw", "-knob", "spdk=true",
                     "-k", "spdk=false", "-result-dir", "run@@@{at}", "-duration", "unlimited",
                     "-no-summary", "--", "true")
    assert len(re.findall("warning: .*spdk", ran.stderr)) == 1
    assert os.listdir(scratch) == ["run000hs"]


def test_uprofs_spelling(platio, scratch, root):
    ran = platio.run("collect", "--trace", "osrt", "--osrt-event", "diskio", "-o", "session",
                     "echo", "-a")
    assert ran.stdout == "-a\n"
    assert Result(scratch / "session").report("cpu")
