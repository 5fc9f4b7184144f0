"""How `platio report` shows requests and their stacks to people."""

from harness import line_of


def test_text_leads_to_the_line(platio, disk, workload, terminal):
    ext4 = disk("ext4")
    data = ext4.create("a-data-file-whose-name-is-much-too-long-for-a-column.db", 1 << 20)
    result = platio.collect("--device", ext4.name, "--", workload("report_reads"), data)
    line = line_of("report_reads", "/* the read */")
    reads = ("--op", "read", "--cause", "direct")

    code = result.text("code", *reads)
    assert f"load_block report_reads.c:{line}" in code and str(data) in code and "main" not in code
    assert " main report_reads.c:" in result.text("code", *reads, "--stacks", "--columns", "bytes")

    slow = result.text("slow", *reads)
    assert slow.count("> load_block ") == slow.count(f"{line} | return pread(") == 10
    assert "--limit 0" in slow
    assert "> load_block" not in result.text("slow", *reads, "--no-stacks")

    narrow = terminal(platio.path, "report", "code", *reads, "-r", result.path, columns=60)
    narrow.wait_for(f"report_reads.c:{line}")
    assert narrow.wait() == 0
    assert narrow.tmux("capture-pane", "-pJ").split() == narrow.screen().split(), "a line wrapped"
