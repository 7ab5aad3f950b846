"""Real, throwaway MariaDB, MySQL and MongoDB servers on loopback: one of each for a test process that asks."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

USER, PASSWORD = "etl", "throwaway-password"
_NUMBERS = itertools.count()


def program(name, package):
    """`make test` installs it from the system's packages, or else conda-forge's."""
    found = shutil.which(name, path=f"{Path(sys.prefix, package, 'bin')}:{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is not installed; `make test` installs it"
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, folder):
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while True:
                assert process.poll() is None, (folder / "log").read_text()[-2000:]
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            process.kill()


class MySQL:
    """A database. As on most real servers, its text ignores case, and its clock is not on UTC."""

    def __init__(self, port, name="mysql"):
        self.port, self.name = port, name
        self.url = f"mysql://{USER}:{PASSWORD}@127.0.0.1:{port}/{name}"
        self._sign_in = {"host": "127.0.0.1", "port": port, "database": name, "user": USER, "password": PASSWORD}
        self.profile = {"type": "mysql", **self._sign_in, "ssl_mode": "disabled", "retries": 0}

    def connect(self):
        import mysql.connector

        return mysql.connector.connect(**self._sign_in, autocommit=True, time_zone="+00:00")

    def sql(self, text):
        """Runs one or more statements, leniently as an old application would, and returns the rows of the last."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(f"SET sql_mode = ''; {text}")
            return [rows for _, rows in cursor.fetchsets()][-1]

    @contextmanager
    def fresh(self):
        database = MySQL(self.port, f"test_{next(_NUMBERS)}")
        self.sql(f"CREATE DATABASE {database.name} CHARACTER SET utf8mb4")
        yield database
        self.sql(f"DROP DATABASE {database.name}")


@contextmanager
def running_mysql(flavour, *options):
    with tempfile.TemporaryDirectory(prefix=f"sqlpipe-{flavour}-") as name:
        folder, port = Path(name), free_port()
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=root"] * (os.geteuid() == 0), *options]
        if flavour == "mariadb":
            server = [program("mariadbd", "mariadb"), *common]
            first = [program("mariadb-install-db", "mariadb"), *common, "--skip-test-db", "--force"]
        else:
            server = [program("mysqld", "mysql"), *common, "--skip-log-bin", "--mysqlx=OFF", "--performance-schema=OFF"]
            first = [*server, "--initialize-insecure"]
        subprocess.run(first, check=True, capture_output=True)
        grants = f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
        (folder / "init.sql").write_text(grants)
        server += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket", "--skip-name-resolve"]
        with serving([*server, f"--init-file={folder}/init.sql", "--default-time-zone=+02:00"], port, folder):
            yield MySQL(port)


_QUICK = ("--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite", "--skip-innodb-file-per-table")


@pytest.fixture(scope="session")
def mariadb_server():
    with running_mysql("mariadb", *_QUICK, "--innodb-flush-method=nosync", "--debug-no-sync") as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with running_mysql("mysql", *_QUICK, "--innodb-flush-method=nosync") as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server):
    with mariadb_server.fresh() as database:
        yield database


@pytest.fixture
def mysql(mysql_server):
    with mysql_server.fresh() as database:
        yield database


class Relay:
    """Stands between a client and a server on loopback, and can cut them off or fall silent."""

    def __init__(self, port):
        self._listener, self._target, self._sockets = socket.create_server(("127.0.0.1", 0)), port, []
        self.port, self.accepted, self._allowance, self._then = self._listener.getsockname()[1], 0, None, None
        self._is_silent = False
        threading.Thread(target=self._accept, daemon=True).start()

    def fail(self, how, after):
        """Once so many more bytes have passed: `cut` the connections that are open, or `hang` for ever."""
        self._allowance, self._then = after, how

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                self.accepted += 1
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and not self._fails(len(data)):
                sink.sendall(data)
            if not self._is_silent:
                sink.shutdown(socket.SHUT_RDWR)

    def _fails(self, size):
        if self._allowance is not None:
            self._allowance -= size
            if self._allowance < 0:
                self._allowance, self._is_silent = None, self._then == "hang"
                if not self._is_silent:
                    self._cut()
        return self._is_silent

    def _cut(self):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self._cut()
        for end in self._sockets:
            end.close()
