"""Opening a row of `platio top`, driven in tmux."""

import re

from collecting import OBEDIENT, tell
from harness import run


def test_enter_opens_a_rows_files_and_stacks(platio, terminal, disk, workload, spawn, scratch):
    ext4, shell = disk("ext4"), spawn(*OBEDIENT)
    table, other = ext4.create("table", 1 << 20), ext4.create("other", 1 << 20)
    window = terminal(platio.path, "top", "-p", shell.pid, "--device", ext4.name, "--window", 60,
                      "--name", "other=spare", env={"TMPDIR": scratch}, columns=160)
    window.wait_for("No request has completed")
    window.press("Enter", "s")
    tell(shell, f"{workload('blame_layers')} {table}")
    run("dd", f"if={other}", "of=/dev/null", "iflag=direct", "bs=4k", "count=7")
    window.wait_for(re.compile(r" 100 .* blame_layers .*\n.* 7 .* dd (.*\n)*.* 100 .* read_fully "))

    window.press("Enter")
    for requests, caller in (70, "scan_table"), (30, "load_index"):
        window.wait_for(re.compile(rf" {requests} .*from {caller} .*/table"))
    assert "spare" not in window.screen()

    window.press("Escape")
    window.wait_for("platio top:")
    window.press("Down")
    window.wait_for(re.compile(r"^>.* dd ", re.M))
    window.press("Enter")
    window.wait_for(re.compile(r"code .*process=dd(.*\n)*.* 7 .* spare "))
    window.press("Enter")
    window.wait_for(re.compile(r"wall_time \d{4}-\d\d-\d\dT"))
    window.press("q")
    assert window.wait() == 0
