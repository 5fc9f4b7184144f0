"""Servers to attach to. Each lives on the stage's disk and listens only on a Unix socket."""

import itertools
import signal
import tempfile
from pathlib import Path
from typing import Callable

from harness import Process, run, wait_until

from ..workloads import POSTGRES
from .stage import Stage

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", "-C", "/",
             "PATH=/usr/bin:/bin")


def _socket_folder(stage: Stage) -> Path:
    path = Path(stage.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="platio-")))
    path.chmod(0o777)
    return path


def _await(process: Process, ready: Callable[[], bool]) -> None:
    wait_until(lambda: not process.running() or ready(), process.command[0], timeout=30)
    assert process.running(), str(process)


def _succeeds(*command: object) -> Callable[[], bool]:
    return lambda: run(*command, status=None).returncode == 0


def _longest_gap(times: str) -> float:
    return max(b - a for a, b in itertools.pairwise(sorted(map(float, times.split()))))


class Postgres:
    NEEDS = (str(POSTGRES), "setpriv")

    def __init__(self, stage: Stage, *settings: str):
        self._stage, data, template = stage, stage.disk / "pg", stage.shared / "postgres-template"
        if template.exists():
            run("cp", "-a", template, data)
        else:
            run(*AS_NOBODY, POSTGRES.with_name("initdb"), "--no-sync", "-U", "postgres", data)
            run("cp", "-a", data, template)
        self._sockets = _socket_folder(stage)
        self._login = ("-h", self._sockets, "-U", "postgres")
        server = stage.spawn(*AS_NOBODY, POSTGRES, "-D", data, "-k", self._sockets,
                             *(f"--{each}" for each in ("listen_addresses=", "autovacuum=off",
                                                        *settings)))
        # Its children have process groups of their own, so it must end them itself.
        stage.cleanup.callback(server.wait, None)
        stage.cleanup.callback(server.signal, signal.SIGQUIT)
        self.pid = server.pid
        _await(server, _succeeds(POSTGRES.with_name("pg_isready"), *self._login))
        self.sql("CREATE TABLE orders(at timestamptz)", "CHECKPOINT")
        stage.disk.settle()

    def sql(self, *statements: str) -> str:
        return run(POSTGRES.with_name("psql"), *self._login, "-XAtq",
                   *(f"--command={each}" for each in statements)).stdout.strip()

    def load(self, megabytes: int) -> str:
        """Fills a new table, and gives its file."""
        self.sql("CREATE TABLE bulk(filler text)", "INSERT INTO bulk SELECT repeat('x', 1000) "
                 f"FROM generate_series(1, {megabytes * 875})")
        return "pg/" + self.sql("SELECT pg_relation_filepath('bulk')")

    def checkpointer(self) -> int:
        return int(self.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"))

    def start_clients(self) -> None:
        """Four clients commit 40 times a second in all, and do not make up for lost time."""
        script = self._sockets / "order.sql"
        script.write_text("INSERT INTO orders VALUES (clock_timestamp());\n")
        clients = self._stage.spawn(
            POSTGRES.with_name("pgbench"), *self._login, "--no-vacuum", "--client=4", "--rate=40",
            "--latency-limit=100", "--time=100", "--random-seed=1", f"--file={script}", "postgres")
        _await(clients, lambda: self.sql("SELECT count(*) > 8 FROM orders") == "t")

    def longest_pause(self) -> float:
        return _longest_gap(self.sql("SELECT extract(epoch FROM at) FROM orders"))


class MariaDB:
    NEEDS = ("mariadbd", "mariadb", "mariadb-install-db")

    def __init__(self, stage: Stage, *settings: str):
        self._stage, data, template = stage, stage.disk / "maria", stage.shared / "mariadb-template"
        options = ("--no-defaults", f"--datadir={data}", "--innodb-log-file-size=16M",
                   "--innodb-buffer-pool-size=64M")
        if template.exists():
            run("cp", "-a", template, data)
        else:
            run("mariadb-install-db", *options, "--skip-test-db", "--skip-name-resolve")
            run("cp", "-a", data, template)
        socket = f"--socket={_socket_folder(stage) / 'socket'}"
        self._client = ("mariadb", "--no-defaults", socket, "--skip-column-names", "--execute")
        server = stage.spawn("mariadbd", *options, socket, "--user=root", "--skip-networking",
                             *(f"--{each}" for each in settings))
        self.pid = server.pid
        _await(server, _succeeds(*self._client, "SELECT 1"))
        self.sql("CREATE DATABASE shop", "CREATE TABLE shop.orders(at DOUBLE)")
        stage.disk.settle()

    def sql(self, *statements: str) -> str:
        return run(*self._client, ";".join(statements)).stdout.strip()

    def start_clients(self) -> None:
        """Four clients commit about 30 times a second in all."""
        order = ("INSERT INTO shop.orders VALUES (UNIX_TIMESTAMP(SYSDATE(6)));"
                 "DO SLEEP(0.05 + RAND() * 0.15);")
        clients = [self._stage.spawn(*self._client, order * 500) for _ in range(4)]
        _await(clients[0], lambda: self.sql("SELECT count(*) > 12 FROM shop.orders") == "1")

    def longest_pause(self) -> float:
        return _longest_gap(self.sql("SELECT at FROM shop.orders"))


class Redis:
    NEEDS = ("redis-server", "redis-cli")

    def __init__(self, stage: Stage, *settings: str):
        socket = _socket_folder(stage) / "socket"
        self._client = ("redis-cli", "-s", socket)
        server = stage.spawn("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                             "--dir", stage.disk.mount, *settings)
        self.pid = server.pid
        _await(server, _succeeds(*self._client, "PING"))
        stage.disk.settle()

    def repeat(self, count: int, pause_s: float, *command: str) -> None:
        run(*self._client, "-r", count, "-i", pause_s, *command)
