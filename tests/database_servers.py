"""Real, throwaway MariaDB, MySQL and MongoDB servers on loopback: one of each for a test process that asks."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from ports import free_port
from relay import Relay

USER, PASSWORD = "etl", "throwaway-password"
_NUMBERS = itertools.count()


def program(name, package):
    """`make test` installs it from the system's packages, or else conda-forge's."""
    found = shutil.which(name, path=f"{Path(sys.prefix, package, 'bin')}:{os.environ['PATH']}:/usr/sbin")
    assert found, f"{name} is not installed; `make test` installs it"
    return found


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


class Mongo:
    def __init__(self, port, name="admin"):
        self.port, self.name = port, name
        self.url = f"mongodb://{USER}:{PASSWORD}@127.0.0.1:{port}/{name}?authSource=admin"
        self.profile = {"type": "mongodb", "url": self.url, "retry_interval": 0}

    @contextmanager
    def fresh(self):
        """A database, whose `db` is the driver's own."""
        import pymongo

        database = Mongo(self.port, f"test_{next(_NUMBERS)}")
        with pymongo.MongoClient(
            database.url, uuidRepresentation="standard", datetime_conversion="DATETIME_AUTO"
        ) as client:
            database.db = client[database.name]
            yield database
            client.drop_database(database.name)


@contextmanager
def running_mongodb(*options):
    import pymongo

    with tempfile.TemporaryDirectory(prefix="sqlpipe-mongodb-") as folder:
        port = free_port()
        command = [
            program("mongod", "mongodb"),
            f"--dbpath={folder}",
            f"--port={port}",
            "--bind_ip=127.0.0.1",
            "--auth",
        ]
        with serving([*command, "--nounixsocket", *options], port, Path(folder)):
            with pymongo.MongoClient("127.0.0.1", port) as client:
                client.admin.command(
                    "createUser", USER, pwd=PASSWORD, roles=["readWriteAnyDatabase", "dbAdminAnyDatabase"]
                )
            yield Mongo(port)


@pytest.fixture(scope="session")
def mongodb_server():
    with running_mongodb("--wiredTigerCacheSizeGB=0.25") as server:
        yield server


@pytest.fixture
def mongodb(mongodb_server):
    with mongodb_server.fresh() as database:
        yield database


@contextmanager
def failing(port, how, after):
    """The port of a relay that, once so many bytes have passed, does `drop` one line or `hang` on all."""

    def verdict(data):
        nonlocal after
        was_due, after = after < 0, after - len(data)
        return how if after < 0 and (how == "hang" or not was_due) else None

    with closing(Relay(port)) as relay:
        relay.on_request = relay.on_reply = verdict
        yield relay.port
