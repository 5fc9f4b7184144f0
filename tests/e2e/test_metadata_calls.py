"""Calls on metadata, against a program that tells its own calls and against strace."""

import collections
import re

import pytest

from call_answers import assert_metadata, in_folder, pick
from harness import Result, need_tool

pytestmark = pytest.mark.usefixtures("root")

OLDER_CALLS = {"open", "close", "read", "write", "seek", "sync", "truncate", "allocate", "stat",
               "rename", "unlink", "mmap"}
TRACED = ("/^(getdents|f?access|mkdir|mknod|f?chmod|[fl]?chown|f?utime|link|symlink|readlink"
          "|f?statfs|flock|fcntl)|xattr")
JOB = """
mkdir -p tree/a/b; echo text >tree/a/file; ln tree/a/file tree/hard; ln -s a/file tree/soft
mkfifo tree/pipe; cp -a tree copy; chmod -R go-r copy; chown -hR 1:1 copy; touch copy/hard
tar --numeric-owner --xattrs -cf all.tar copy; rm -r copy; tar --xattrs -xf all.tar
ls -lR . >listing; stat -f . >listing; realpath tree/soft >listing; flock listing true
sqlite3 -init /dev/null db 'create table t(a); insert into t values(1);'
"""


def test_every_call_has_its_file_result_and_stack(platio, workload, disk, scratch):
    folder = disk("ext4").mount
    result = platio.collect("--calls", "trace", "--", workload("metadata_calls"), "every-call",
                            folder)
    assert_metadata(result, folder, result.stdout)
    result.run("export", "sddf", "-o", scratch / "calls.sddf")
    platio.run("import", scratch / "calls.sddf", "-r", scratch / "imported")
    columns = ("call", "syscall", "file", "new_file", "error")
    assert (pick(in_folder(Result(scratch / "imported"), "call-trace", folder), *columns)
            == pick(in_folder(result, "call-trace", folder), *columns))


def test_counts_and_errors_equal_those_of_strace(platio, disk, scratch):
    need_tool("strace", "sqlite3")
    job = ("sh", "-ec", 'cd "$0"' + JOB, disk("ext4").mount)
    result = platio.collect("--", "strace", "-ff", "-e", f"trace={TRACED}", "-o", scratch / "log",
                            *job)
    expected = collections.Counter()
    for log in scratch.glob("log.*"):
        for name, arguments, failed in re.findall(r"^(\w+)\((.*)\) += (-1)?", log.read_text(),
                                                  re.MULTILINE):
            if name != "fcntl" or re.match(r"\d+, F_\w*LK", arguments):
                expected.update([(name, "count"), *[(name, "errors")] * bool(failed)])
    found = collections.Counter()
    for row in result.report("calls", "--group-by", "process,call,syscall"):
        if row["process"] != "strace" and row["call"] not in OLDER_CALLS:
            found.update({(row["syscall"], column): row[column] for column in ("count", "errors")})
    assert +found == expected and len(expected) > 15
