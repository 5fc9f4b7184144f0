"""`platio control`, pausing, and custom collectors."""

import os
import socket

from collecting import (OBEDIENT, await_recording, read_command, reads_on, state_of, stored_text,
                        tell)
from harness import Result, wait_until


def control(platio, collection, *arguments, **options):
    return platio.run("control", *arguments, "-r", collection.path, **options)


def test_only_what_happens_while_resumed_is_recorded(platio, disk):
    ext4 = disk("ext4")
    data = ext4.create("data", 1 << 20)
    collection = platio.start("--device", ext4.name, "--start-paused", "--", *OBEDIENT)
    collection.wait_for_output("ready")
    assert control(platio, collection, "status").stdout.startswith("paused")
    for blocks, action in ((1, "resume"), (2, "pause"), (4, "resume"), (8, "mark"), (16, "stop")):
        tell(collection, read_command(data, blocks))
        control(platio, collection, action, *(["phase", "two"] if action == "mark" else []))
    tell(collection, read_command(data, 32))
    result = collection.finish()
    assert reads_on(result, ext4) == 2 + 8 + 16
    assert reads_on(result, ext4, "--from", "phase two") == 16


def test_resume_after_starts_paused_and_resumes_by_itself(platio):
    waiting = platio.start("--resume-after", "1000", "--", *OBEDIENT, analysis="hotspots")
    soon = platio.start("--resume-after", "0.05", "--", *OBEDIENT, analysis="hotspots")
    await_recording(platio, waiting)
    await_recording(platio, soon)
    wait_until(lambda: control(platio, soon, "status").stdout.startswith("recording"), "the resume")
    assert control(platio, waiting, "status").stdout.startswith("paused")


def test_stop_returns_once_the_result_is_whole_even_at_a_long_path(platio, scratch, spawn):
    folder = scratch / ("x" * 200) / ("y" * 200)
    folder.mkdir(parents=True)
    collection = spawn(platio.path, "collect", "hotspots", "-r", folder / "r000hs", "--", *OBEDIENT)
    collection.wait_for_output("ready")
    platio.run("-command", "stop", cwd=folder)
    assert "stopped by `platio control`" in stored_text(Result(folder / "r000hs"))
    assert "no collection is running" in platio.run("control", "pause", cwd=folder, status=1).stderr
    collection.wait()


def test_mistakes_in_control(platio):
    assert "pause" in platio.run("control", status=2).stderr
    assert "resume" in platio.run("control", "resum", status=2).stderr
    assert "-r DIR" in platio.run("control", "stop", "r000hs", status=2).stderr
    assert "at most" in platio.run("control", "mark", "x" * 2000, status=2).stderr
    assert "no result" in platio.run("control", "stop", status=1).stderr


def test_a_custom_collector_hears_each_change_and_its_data_is_imported(platio, scratch):
    script = scratch / "collector"
    script.write_text("""#!/bin/sh
echo "$AMPLXE_COLLECT_CMD $AMPLXE_COLLECT_PID $AMPLXE_HOSTNAME $VTUNE_HOSTNAME" >>heard
echo chatter
file="$AMPLXE_DATA_DIR/mine-hostname-$AMPLXE_HOSTNAME.csv"
case $AMPLXE_COLLECT_CMD in
start) echo 'tsc.UTC,Widgets.INST,pid,tid' >"$file"; echo nonsense >"$AMPLXE_DATA_DIR/bad.csv";;
*) echo "$(date -u '+%F %T.%N'),42,," >>"$file";;
esac
""")
    script.chmod(0o755)
    collection = platio.start("--custom-collector", script, "--", "sh", "-c",
                              "cat heard; echo $$; read _; true", analysis="hotspots")
    await_recording(platio, collection)
    for action in ("pause", "pause", "resume"):
        control(platio, collection, action)
    result = collection.finish()
    first, pid = result.stdout.splitlines()
    host = socket.gethostname()
    heard = (scratch / "heard").read_text().splitlines()
    assert heard == [f"{event} {pid} {host} {host}" for event in "start pause resume stop".split()]
    assert first == heard[0]
    assert "bad.csv" in result.stderr
    assert 42 in [row["value"] for row in result.report("timeline") if "Widgets" in row["track"]]


def test_a_custom_collector_that_hangs_or_fails_costs_a_warning(platio, scratch):
    script = '[ "$AMPLXE_COLLECT_CMD" = stop ] && exit 4; sleep 1000 & echo $! >pid; wait'
    result = platio.collect("--custom-collector", script, "--", "echo", "ran", analysis="hotspots")
    assert result.stdout == "ran\n"
    for warning in ("'start' did not return", "'stop' exited with status 4"):
        assert warning in result.stderr and warning in stored_text(result)
    assert state_of(int((scratch / "pid").read_text())) == "Z"
    assert "data" not in os.listdir(result.path)
