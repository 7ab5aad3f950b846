"""Real Spark Connect servers on loopback: Apache Spark, which all test processes share, and Sail, which has Delta."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from ports import free_port

HOME = Path(sys.prefix) / "spark"
"""An environment of its own, since the full pyspark and its client cannot share one. `make test` installs it."""
SAIL = Path(sys.prefix) / "sail"
SUBMIT = HOME / "bin/spark-submit"
ENVIRONMENT = {"PYSPARK_PYTHON": str(HOME / "bin/python"), "SPARK_LOCAL_IP": "127.0.0.1"}
QUICK = {
    "spark.sql.shuffle.partitions": 2,
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
    # With only its quick compiler, Java keeps 48 MB for compiled code, which Spark soon fills.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
}


def start(command, folder, port, **variables):
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | ENVIRONMENT | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while True:
        assert process.poll() is None, (folder / "log").read_text()[-3000:]
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process.pid
        time.sleep(0.2)


def start_spark(folder, port, master="local[2]", settings=QUICK):
    settings = settings | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.local.dir": folder / "scratch",
    }
    options = (f"--conf={name}={value}" for name, value in settings.items())
    server = "--class=org.apache.spark.sql.connect.service.SparkConnectServer"
    return start([SUBMIT, f"--master={master}", *options, server, "spark-internal"], folder, port)


class Schema:
    """A fresh schema, with a profile for it."""

    def __init__(self, url, location="", **settings):
        self.url, self.name = url, f"test_{uuid.uuid4().hex[:10]}"
        self.profile = {"type": "spark", "url": url, "schema": self.name, **settings}
        self._send(f"CREATE SCHEMA {self.name}" + f" LOCATION '{location}'" * bool(location))

    def sql(self, *statements):
        """Runs statements as any other client would, and returns the rows of the last."""
        return self._send(f"USE SCHEMA {self.name}", *statements)

    def _send(self, *statements):
        """In a new session, which remembers nothing of any table's files."""
        from pyspark.sql.connect.session import SparkSession

        client = SparkSession(self.url)
        client.release_session_on_close = "session_id" not in self.url
        try:
            client.conf.set("spark.sql.session.timeZone", "UTC")
            *_, last = map(client.sql, statements)
            return [tuple(row.values()) for row in last.toArrow().to_pylist()]
        finally:
            client.stop()


@contextmanager
def schema_on(url, **settings):
    yield Schema(url, **settings)


def _shared(config):
    """A folder that the processes of one run have in common."""
    own = config._tmp_path_factory.getbasetemp()
    return (own.parent if hasattr(config, "workerinput") else own) / "spark"


@pytest.fixture(scope="session")
def spark_url(pytestconfig):
    """SQLPIPE_TEST_SPARK names a server to use instead. It must see this machine's files."""
    if url := os.environ.get("SQLPIPE_TEST_SPARK"):
        return url
    (folder := _shared(pytestconfig)).mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "started").exists():
            (folder / "started").write_text(f"{start_spark(folder, port := free_port())} {port}")
    return f"sc://127.0.0.1:{(folder / 'started').read_text().split()[1]}"


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput") and (started := _shared(session.config) / "started").exists():
        os.killpg(int(started.read_text().split()[0]), signal.SIGKILL)


@pytest.fixture
def spark(spark_url):
    with schema_on(spark_url) as schema:
        yield schema


@pytest.fixture
def sail(sail_url, tmp_path):
    """Its catalog lasts as long as a session does, so all clients name the same one."""
    with schema_on(f"{sail_url}/;session_id={uuid.uuid4()}", location=tmp_path / "sail", format="delta") as schema:
        yield schema


@contextmanager
def running_sail(folder, **variables):
    port = free_port()
    command = [SAIL / "bin/sail", "spark", "server", "--ip=127.0.0.1", f"--port={port}"]
    process = start(command, folder, port, PYTHONPATH=str(SAIL), **variables)
    try:
        yield f"sc://127.0.0.1:{port}"
    finally:
        os.killpg(process, signal.SIGKILL)


@pytest.fixture(scope="session")
def sail_url(tmp_path_factory):
    with running_sail(tmp_path_factory.mktemp("sail")) as url:
        yield url
