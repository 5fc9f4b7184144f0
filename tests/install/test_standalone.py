"""The standalone platio, in a copy of $PLATIO_BARE_ROOT. scripts/check-install runs this."""

import base64
import json
import os
import re
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Disk, SlowDisk, line_of, run
from harness.debian import Archive, cached
from harness.disks import MIB
from harness.slowdisk import can_serve

PROGRAM = BUILD / "platio-standalone"
ORDERS = ROOT / "examples" / "orders.c"
SLOW_LINE = line_of(ORDERS, "pread(archive")


class Host:
    """A root that has one file more than debootstrap made, and shares the temporary folder."""

    def __init__(self, root):
        self.root = root
        run("cp", "-a", os.environ["PLATIO_BARE_ROOT"], root)
        shutil.copy(PROGRAM, root / "usr/local/bin/platio")
        self.enter = ["unshare", "--mount", "sh", "-ec", 'mkdir -p "$2$0"; mount --rbind "$0" '
                      '"$2$0"; exec "$@"', tempfile.gettempdir(), ROOT / "scripts/enter-root", root]

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def rows(self, result, view, *options):
        return json.loads(self.run("platio", "report", view, "-r", result, "--format", "json",
                                   *options).stdout)


@pytest.fixture(scope="module")
def host(session_directory):
    host = Host(session_directory / "root")
    assert (host.root / "etc/debian_version").read_text().startswith("11.")
    host.run("sh", "-c", "! command -v cc && ! ldconfig -p | grep -E 'libbpf|libdw|libelf|libicu'")
    return host


@pytest.fixture(scope="module")
def orders(workload, session_directory):
    """Static, since this machine's C library is newer; its debug sections need zstd."""
    program = workload(Path(shutil.copy(ORDERS, session_directory)), "-static")
    run("objcopy", "--compress-debug-sections=zstd", program)
    return program


@pytest.fixture(scope="module")
def ext4(session_directory):
    with Disk("ext4") as disk:
        disk.create("orders.db", 4 * MIB)
        disk.create("archive.db", 4 * MIB)
        yield disk


@pytest.fixture(scope="module")
def result(host, ext4, orders, session_directory):
    path = session_directory / "result"
    host.run("platio", "collect", "disk-io", "-r", path, "--device", ext4.name, "--", "sh", "-ec",
             f"{orders} {ext4.mount}; date -u '+%F %T.%N' >{path}.time")
    return path


def counter_csv(result, name):
    return f"tsc.UTC,{name}.INST\n{result.with_suffix('.time').read_text().strip()},1\n"


def test_it_needs_no_loader_and_says_what_it_is(host):
    headers = run("readelf", "--program-headers", "--dynamic", PROGRAM)
    assert "LOAD" in headers.stdout and not re.search("INTERP|NEEDED", headers.stdout)
    assert host.run("platio", "--version").stdout.endswith(" (standalone)\n")


@pytest.mark.parametrize("analysis", ["disk-io", "monitor"])
def test_the_summary_names_the_line(host, orders, scratch, cleanup, analysis):
    """As in the demonstration, a machine without FUSE does without the slow spot."""
    disk = cleanup.enter_context((SlowDisk if can_serve() else Disk)())
    disk.create("orders.db", 4 * MIB)
    archive = disk.create("archive.db", 4 * MIB)
    if can_serve():
        disk.delay(archive, ms=200)
    done = host.run("platio", "collect", analysis, "-r", scratch / "result", "--device", disk.name,
                    "--", orders, disk.mount)
    assert re.search(rf" 5 +20 KiB +direct +orders +load_history orders.c:{SLOW_LINE}\n",
                     done.stdout + done.stderr)


def test_report_sql_and_html_read_the_result(host, result, scratch):
    rows = host.rows(result, "requests", "--file", "archive.db")
    assert [SLOW_LINE in [frame["line"] for frame in row["stack"]] for row in rows] == [True] * 5
    counted = host.run("platio", "sql", "-r", result, "--format", "json",
                       "select count(*) n from requests where file like '%/orders.db'")
    assert json.loads(counted.stdout) == [{"n": 2000}]
    host.run("platio", "html", "-r", result, "-o", scratch / "page.html")
    data = max(re.findall(r"[A-Za-z0-9+/]+=*", (scratch / "page.html").read_text()), key=len)
    assert b"load_history" in zlib.decompress(base64.b64decode(data))


def test_the_terminal_view_shows_the_source(host, result, terminal):
    window = terminal(*host.enter, "TERM=screen", "platio", "view", "slow", "-r", result, "--file",
                      "archive.db")
    assert re.search("[│─]", window.wait_for("pread(archive"))
    window.press("q")
    assert window.wait() == 0


def test_a_program_of_the_host_is_unwound_and_debuginfod_is_refused(host, ext4, scratch):
    done = host.run(f"DEBUGINFOD_URLS=file://{scratch}", "platio", "collect", "disk-io", "-r",
                    scratch / "result", "--device", ext4.name, "--", "dd", "iflag=direct", "bs=4k",
                    "count=7", f"if={ext4.mount}/orders.db", "of=/dev/null")
    rows = host.rows(scratch / "result", "requests", "--file", "orders.db")
    assert ["__libc_start_main" in [frame["function"] for frame in row["stack"]]
            for row in rows] == [True] * 7
    assert done.stderr.count("DEBUGINFOD_URLS is ignored") == 1
    assert "set DEBUGINFOD_URLS" not in done.stdout + done.stderr


def test_check_names_the_missing_dpdk_library(host):
    assert "has no libplatio-dpdk.so beside it" in host.run("platio", "check").stdout


def identity(host, folder, user, status=0):
    """What `id` prints as that user's command."""
    done = host.run("platio", "collect", "monitor", "-r", folder / user, "--user", user, "--", "id",
                    status=status)
    return done.stdout.partition("\n")[0] if status == 0 else done.stderr


def test_accounts_come_from_the_hosts_nss_modules(host, scratch):
    """libnss-extrausers stands for LDAP."""
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    module = cached("extrausers", lambda root: Archive(architecture, "bullseye").unpack(
        root, "libnss-extrausers"))
    shutil.copy(next(module.rglob("libnss_extrausers.so.2")), host.root / "usr/lib")
    (host.root / "etc/nsswitch.conf").write_text("passwd: files extrausers\n"
                                                 "group: files extrausers\n")
    (accounts := host.root / "var/lib/extrausers").mkdir()
    (accounts / "passwd").write_text("far:x:7001:7002::/:/bin/sh\n")
    (accounts / "group").write_text("far:x:7002:\nteam:x:7003:far,daemon\n")
    far = "uid=7001(far) gid=7002(far) groups=7002(far),7003(team)"
    assert identity(host, scratch, "far") == identity(host, scratch, "7001") == far
    assert identity(host, scratch, "daemon").endswith("groups=1(daemon),7003(team)")
    assert "no user named '--help'" in identity(host, scratch, "--help", status=125)


def test_accounts_come_from_files_without_getent(host, scratch, cleanup):
    host.run("useradd", "--groups", "disk,games", "near")
    expected = host.run("id", "near").stdout.strip()
    getent = host.root / "usr/bin/getent"
    cleanup.callback(getent.rename(getent.with_name("hidden")).rename, getent)
    assert identity(host, scratch, "near") == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-be", "utf-32",
                                      "utf-32-be"])
def test_import_decodes_as_python_does(host, result, scratch, encoding):
    name = "a" + bytes([*range(0x80, 0xa0), *range(0xa1, 0x100)]).decode("cp1252", "ignore")
    name += "" if encoding == "cp1252" else "日本\U0001f4be"
    shutil.copytree(result, scratch / "result")
    (scratch / "data.csv").write_bytes(counter_csv(result, name).encode(encoding))
    host.run("platio", "import", scratch / "data.csv", "-r", scratch / "result")
    assert [row["name"] for row in host.rows(scratch / "result", "imported")] == [name]


@pytest.mark.parametrize("ending", [b"\x00\xd8a\x00", b"\x00\xdc", b"\x00\xd8", b"a"])
def test_import_refuses_broken_utf_16(host, result, scratch, ending):
    (scratch / "data.csv").write_bytes(counter_csv(result, "Depth").encode("utf-16") + ending)
    done = host.run("platio", "import", scratch / "data.csv", "-r", result, status=1)
    assert "line 3 is not valid UTF-16LE" in done.stderr
