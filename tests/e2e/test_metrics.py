"""What `monitor` writes at intervals, as Debian's Prometheus, node-exporter and pprof read it."""

import contextlib
import json
import os
import re
import shutil
import signal
import stat
import urllib.parse
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from collecting import AS_NOBODY, BLOCK, NOBODY, SUDO, await_recording, read_command, state_of
from harness import (ROOT, Platio, Process, Result, need_root, need_tool, run, total,
                     wait_until)
from harness.debian import Archive, cached
from harness.kernels import STABLE
from harness.slowdisk import SlowDisk
from stalls import frozen, held, write_command

RULES = ROOT / "prometheus" / "alerts.yml"
ODD_NAME = b'a"b\\c\nd\xff\x1b'
ODD_LABEL = 'a"b\\c\nd\ufffd\ufffd'


def tools():
    """Unpacked, as installing them would start them."""
    return cached("prometheus", lambda root: Archive(
        run("dpkg", "--print-architecture").stdout.strip(), *STABLE).unpack(
            root, "prometheus", "prometheus-node-exporter")) / "usr/bin"


def samples(text):
    return {name: float(value) for name, _, value in
            (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))}


def sum_of(values, name):
    return sum(value for key, value in values.items() if key.startswith(f"platio_{name}"))


def profiled(weight, files, *options):
    """The total of some profiles, and the listing of their functions."""
    need_tool("go")
    text = run("go", "tool", "pprof", "-top", f"-sample_index={weight}", "-nodefraction=0",
               "-unit=" + {"bytes": "B", "latency": "ns", "requests": "count"}[weight], *options,
               *files, env={"HOME": str(files[0].parent.parent)}).stdout
    return int(re.search(r"of (\d+)\w* total", text)[1]), text


def listening_address(server):
    found = wait_until(lambda: re.search(r"Listening on.*(127\.0\.0\.1:[1-9]\d*)", server.stderr)
                       or not server.running(), "its port")
    assert server.running(), str(server)
    return found[1]


class Prometheus:
    """With a node-exporter that serves only a folder's files, and has no privilege."""

    def __init__(self, folder: Path, textfiles: Path, cleanup: contextlib.ExitStack):
        exporter = cleanup.enter_context(Process(
            shutil.copy(tools() / "prometheus-node-exporter", folder),
            "--web.listen-address=127.0.0.1:0", "--collector.disable-defaults",
            "--collector.textfile", f"--collector.textfile.directory={textfiles}", **AS_NOBODY))
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "node",
                                "static_configs": [{"targets": [listening_address(exporter)]}]}]}))
        self.server = cleanup.enter_context(Process(
            tools() / "prometheus", "--web.listen-address=127.0.0.1:0",
            f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"))

    def query(self, expression):
        """Pairs of labels and a value."""
        self.server.wait_for_output("ready to receive web requests")
        url = (f"http://{listening_address(self.server)}/api/v1/query?"
               + urllib.parse.urlencode({"query": expression}))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return [(row["metric"], float(row["value"][1]))
                    for row in json.load(answer)["data"]["result"]]

    def value(self, expression):
        [(_, value)] = self.query(expression)
        return value

    def await_rows(self, expression):
        return wait_until(lambda: self.query(expression), expression)

    def await_alert(self, name):
        return [labels for labels, _ in
                self.await_rows(f'ALERTS{{alertname="{name}", alertstate="firing"}}')]


@pytest.fixture(scope="module")
def night(session_directory, workload):
    """Reads, writes, a failure and a stall, over many intervals and parts of a flight recorder."""
    need_root()
    with contextlib.ExitStack() as cleanup:
        folder = session_directory / "night"
        for path in (folder, folder / "textfiles"):
            path.mkdir()
            path.chmod(0o755)
        file = folder / "textfiles" / "platio.prom"
        prometheus = Prometheus(folder, file.parent, cleanup)
        platio, disk = Platio(folder, cleanup), cleanup.enter_context(SlowDisk("ext4"))
        common, rare, bad, stuck = (disk.create(f"secret-{name}", 4 << 20)
                                    for name in ("common", "rare", "bad", "stuck"))
        program, odd = workload("two_readers"), folder / os.fsdecode(ODD_NAME)
        odd.symlink_to(shutil.which("dd"))
        collection = platio.start(
            "--device", disk.name, "--keep-last", 1, "--max-cost", 100, "--metrics", file,
            "--metrics-every", 1, "--pprof", folder / "profiles", "--pprof-every", 1,
            "--save-on-slow", "1s", "--save-dir", folder / "saved",
            analysis="monitor", umask=0o077, env=SUDO)
        await_recording(platio, collection)
        before, texts = disk.stat(), [wait_until(lambda: file.exists() and file.read_text(), "it")]
        run(program, common, rare)
        run(odd, *read_command(common, 7).split()[1:])
        run("sh", "-c", f"{write_command(common)}; sync {common}")
        prometheus.await_rows("platio_device_errors_total")
        disk.fail(bad)
        run(*read_command(bad, 1).split(), status=1)
        texts.append(file.read_text())

        with held(disk, stuck):
            reader = cleanup.enter_context(Process(*read_command(stuck, 1).split()))
            stalled = prometheus.await_alert("PlatioDeviceStalled")
            assert reader.running()
            texts.append(file.read_text())
        reader.wait()
        prometheus.await_rows("platio_device_stuck_seconds == 0")
        second = platio.run("collect", "monitor", "-d", 1, "--metrics", file, status=125)
        wait_until(lambda: total(Result(collection.path).report("devices"), "reads") < 1000,
                   "the first reads to be forgotten")
        run(*read_command(rare, 3).split())
        disk.settle()
        result = collection.interrupt()
        texts.append(file.read_text())
        prometheus.await_rows("platio_recording == 0")
        yield SimpleNamespace(
            prometheus=prometheus, disk=disk.name, kernel=disk.stat() - before, texts=texts,
            result=result, stalled=stalled, second=second, file=file,
            saved=list((folder / "saved").glob("*/000000.plt")),
            profiles=sorted((folder / "profiles").iterdir()))


def test_promtool_accepts_the_metrics_and_the_rules(night):
    for text in night.texts:
        run(tools() / "promtool", "check", "metrics", input=text)
    assert "SUCCESS" in run(tools() / "promtool", "check", "rules", RULES).stdout
    assert night.prometheus.value("max_over_time(node_textfile_scrape_error[1h])") == 0


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(night):
    names = set(re.findall(r"^# TYPE platio_(\w+)", night.texts[-1], re.M))
    used = re.findall(r"platio_(\w+?)(?:_count|_bucket)?\b", RULES.read_text())
    listed = re.findall(r"^\| (`[a-z].*?) \|", (ROOT / "docs" / "metrics.md").read_text(), re.M)
    assert set(used) < names == set(re.findall(r"`(\w+)`", " ".join(listed)))


def test_a_querys_bytes_equal_the_kernels_though_the_result_has_forgotten_them(night):
    def value(name, op):
        return night.prometheus.value(f'platio_{name}{{device="{night.disk}", op="{op}"}}')

    kernel = night.kernel
    assert value("device_bytes_total", "read") == kernel.read_bytes
    assert value("device_bytes_total", "write") == kernel.write_bytes > 0
    assert value("device_requests_total", "read") == kernel.reads > 1000
    assert total(night.result.report("devices"), "reads") < 1000
    unseen = night.prometheus.value("sum(platio_lost_events_total)")
    assert kernel.reads - unseen <= value("device_latency_seconds_count", "read") <= kernel.reads
    assert 1 - unseen <= value("device_errors_total", "read") <= 1
    for kind in ("container", "function"):
        assert night.prometheus.value(
            f'sum(platio_{kind}_bytes_total{{op="read"}})') == kernel.read_bytes
        assert night.prometheus.value(f"sum(platio_{kind}_io_seconds_total)") == pytest.approx(
            night.prometheus.value("sum(platio_device_latency_seconds_sum)"))


def test_a_stall_fires_the_alert_while_it_is_in_flight(night):
    assert [labels["device"] for labels in night.stalled] == [night.disk]
    saved = night.prometheus.value('platio_incident_saves_total{outcome="saved"}')
    assert night.prometheus.value("platio_incidents_total") >= saved == len(night.saved) >= 1
    if not night.prometheus.value("sum(platio_lost_events_total)"):
        for alert in ("PlatioSlowRequests", "PlatioDeviceErrors"):
            assert (night.disk, "read") in [(labels["device"], labels["op"])
                                            for labels in night.prometheus.await_alert(alert)]


def test_a_dead_platio_is_noticed(night, scratch):
    ended = samples(night.texts[-1])["platio_timestamp_seconds"]
    assert night.file.stat().st_mtime == pytest.approx(ended, abs=60)
    (scratch / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [{
        "interval": "1m",
        "input_series": [
            {"series": f'{name}{{instance="{host}"}}', "values": values}
            for host, stamps in (("alive", "0+60x30"), ("killed", "0+60x10 600x20"),
                                 ("file-gone", "0+60x10 stale"))
            for name, values in (("platio_timestamp_seconds", stamps), ("up", "1x30"))],
        "promql_expr_test": [
            {"expr": 'count(ALERTS{alertname="PlatioSilent"})', "eval_time": at,
             "exp_samples": [{"labels": "{}", "value": count}] if count else []}
            for at, count in (("12m", 0), ("15m", 2), ("29m", 2))]}]}))
    run(tools() / "promtool", "test", "rules", scratch / "test.yml")


def test_counters_never_go_down(night):
    series = list(map(samples, night.texts))
    for earlier, later in zip(series, series[1:]):
        counters = [key for key in earlier if re.match(r"\w+_(total|bucket|sum|count)\b", key)]
        assert len(counters) > 40
        assert [key for key in counters if later[key] < earlier[key]] == []
    assert sum_of(series[-1], "cpu_seconds_total") > sum_of(series[0], "cpu_seconds_total")


def test_labels_name_the_code_and_no_file(night):
    read = night.prometheus.query('sum by (process) (platio_function_bytes_total{op="read"})')
    assert {labels["process"]: value for labels, value in read}[ODD_LABEL] == 7 * BLOCK
    assert "secret" not in "".join(night.texts) and "/tmp" not in "".join(night.texts)
    assert stat.S_IMODE(night.file.stat().st_mode) == 0o644
    assert list(night.file.parent.iterdir()) == [night.file]
    assert "another collection writes it" in night.second.stderr


def test_the_profiles_hold_each_request_once_with_its_stack(night):
    assert len(night.profiles) > 2
    assert {(path.stat().st_uid, stat.S_IMODE(path.stat().st_mode))
            for path in night.profiles} == {(NOBODY.pw_uid, 0o600)}
    count, top = profiled("requests", night.profiles, "-tagfocus=op=read")
    assert re.search(rf"accounting for {night.kernel.reads},", top)
    assert count == sum_of(samples(night.texts[-1]), "device_requests_total")
    assert re.search(r"\b1000 +\S+% +read_common\b", top)
    assert re.search(r"\b5 +\S+% +read_rare", top)


def test_sums_hold_through_a_freeze_and_lost_events(platio, disk, scratch, spawn):
    """With -d nothing rotates, so the result has all that the intervals have."""
    ext4, file = disk("ext4"), scratch / "m.prom"
    data = ext4.create("data", 32 << 20)
    collection = platio.start("-d", 600, "--device", ext4.name, "--buffer-size", "64k", "--metrics",
                              file, "--metrics-every", 1, "--pprof", "profiles", "--pprof-every", 1,
                              analysis="monitor")
    wait_until(file.exists, "the metrics")
    before = ext4.stat()
    run(*read_command(data, 100).split())
    with frozen(ext4):
        writer = spawn("sh", "-c", write_command(data))
        wait_until(lambda: samples(file.read_text())["platio_thread_stuck_seconds"], "its thread")
    writer.wait()
    collection.signal(signal.SIGSTOP)
    wait_until(lambda: state_of(collection.pid) == "T", "platio to stop")
    run(*read_command(data, 8000).split())
    collection.signal(signal.SIGCONT)
    kernel = ext4.stat() - before
    rows, profiles = collection.interrupt().report("code"), list((scratch / "profiles").iterdir())

    values = samples(file.read_text())
    assert values['platio_lost_events_total{kind="requests"}'] > 0
    assert values["platio_incidents_total"] >= 1
    read = values[f'platio_device_bytes_total{{device="{ext4.name}",op="read"}}']
    assert read == kernel.read_bytes
    assert profiled("bytes", profiles)[0] == total(rows, "bytes") >= kernel.read_bytes
    assert profiled("latency", profiles)[0] == total(rows, "latency_ns")


def test_only_its_own_oldest_profiles_go_and_a_failure_does_not_stop_it(platio, disk, scratch):
    raw, folder, textfiles = disk(None), scratch / "profiles", scratch / "textfiles"
    folder.mkdir()
    textfiles.mkdir()
    own = f"platio-{os.uname().nodename}-20200101T000000.000Z.pb.gz"
    others = ["notes.txt", own + ".sent", "platio-elsewhere-20200101T000000.000Z.pb.gz",
              own.replace("2020", "2019")]
    for name in (own, *others):
        (folder / name).write_text("old")
    os.chown(folder / others[-1], NOBODY.pw_uid, -1)
    collection = platio.start("--device", raw.name, "--pprof", folder, "--pprof-every", 1,
                              "--pprof-budget", "8k", "--metrics", textfiles / "m.prom",
                              "--metrics-every", 1, analysis="monitor",
                              env={"SUDO_UID": "0", "SUDO_GID": "0"})
    wait_until((textfiles / "m.prom").exists, "the metrics")
    textfiles.rename(scratch / "away")
    collection.wait_for_output("recording goes on")
    run(*read_command(raw.path, 9).split())
    textfiles.mkdir()
    wait_until(lambda: (textfiles / "m.prom").exists() and not (folder / own).exists(), "both")
    collection.interrupt()

    left = {path.name for path in folder.iterdir()}
    assert left > set(others) and len(left) <= len(others) + 2
    values = samples((textfiles / "m.prom").read_text())
    assert values[f'platio_device_bytes_total{{device="{raw.name}",op="read"}}'] >= 9 * BLOCK
    assert values["platio_output_failures_total"] >= 1


@pytest.mark.parametrize("arguments, message", [
    ("disk-io -a --metrics m.prom", "--metrics applies only to monitor"),
    ("monitor --pprof-every 5", "need --pprof"),
    ("monitor --metrics m.prom --metrics-every 10ms", "from a second to a day"),
    ("monitor --metrics absent/m.prom", "No such file or directory"),
    ("monitor --metrics pipe", "not a plain file"),
    ("monitor --metrics ./", "not a plain file"),
    ("monitor --pprof pipe", "not a directory"),
])
def test_wrong_outputs_are_refused_before_recording(platio, scratch, arguments, message):
    os.mkfifo(scratch / "pipe")
    assert message in platio.run("collect", *arguments.split(), "-d", 1, status=125).stderr
    assert [path.name for path in scratch.iterdir()] == ["pipe"]
