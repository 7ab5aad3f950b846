"""A real, throwaway PostgreSQL on loopback: one for each test process, and a fresh database for each test."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from ports import free_port

ROOT = Path(__file__).parent.parent
USER, PASSWORD = "etl", "throwaway-password"
QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "64MB", "jit": "off"}


def binaries():
    """The folder of the newest PostgreSQL here. `make test` installs one if there is none."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda file: float(file.parts[-3]))
    for file in (*reversed(debian), shutil.which("initdb"), ROOT / ".venv/postgres/bin/initdb"):
        if file and Path(file).exists():
            return Path(file).resolve().parent
    raise FileNotFoundError("PostgreSQL is not installed; `make test` installs it")


class Server:
    def __init__(self, folder, settings):
        self.folder, self.settings, self._numbers = folder, settings, itertools.count()
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        # PostgreSQL will not run as root.
        self._identity = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        if self._identity:
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        # As on most real servers, text does not sort by its bytes.
        english = ("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US")
        self._run("initdb", "--no-sync", f"--username={USER}", "--pwfile=password", "--auth=password", *english)

    def _run(self, program, *arguments):
        command = [binaries() / program, "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self._identity)
        log = self.folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text()[-2000:] if log.exists() else "")

    def start(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "''"} | self.settings
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def create_database(self):
        database = Database(self, f"test_{next(self._numbers)}")
        Database(self, "postgres").sql(f"CREATE DATABASE {database.name}")
        return database


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.url = f"postgres://{USER}:{PASSWORD}@127.0.0.1:{server.port}/{name}"
        address = {"host": "127.0.0.1", "port": server.port, "dbname": name}
        self.profile = {"type": "postgres", **address, "user": USER, "password": PASSWORD}

    def connect(self, autocommit=False):
        """A psycopg connection, as any other client would have: for holding a transaction open."""
        return psycopg.connect(self.url, autocommit=autocommit, options="-c TimeZone=UTC")

    def sql(self, text):
        """Runs one or more statements, and returns the rows of the last."""
        with self.connect(autocommit=True) as connection:
            cursor = connection.execute(text)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def restart(self, mode="fast"):
        """Ends every connection. The mode `immediate` is a crash."""
        self.server.stop(mode)
        self.server.start()

    def drop(self):
        Database(self.server, "postgres").sql(f"DROP DATABASE {self.name} WITH (FORCE)")


@contextmanager
def running(settings):
    with tempfile.TemporaryDirectory(prefix="sqlpipe-postgres-") as folder:
        server = Server(Path(folder), settings)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")


@pytest.fixture(scope="session")
def postgres_server():
    with running(QUICK | {"TimeZone": "UTC"}) as server:
        # Checking a SCRAM password is half of what each connection costs.
        Database(server, "postgres").sql(f"SET password_encryption = md5; ALTER USER {USER} PASSWORD '{PASSWORD}'")
        yield server


@pytest.fixture
def postgres(postgres_server):
    database = postgres_server.create_database()
    yield database
    database.drop()


@pytest.fixture
def other_postgres(postgres_server):
    """A second database, for copies between two."""
    database = postgres_server.create_database()
    yield database
    database.drop()
