"""Azurite, Microsoft's emulator of Azure Storage, on loopback. Each service starts when a test first needs it."""

import base64
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from ports import free_port

ACCOUNT = "testaccount"
KEY = base64.b64encode(b"a throwaway key that opens only the emulator of these tests").decode()


@dataclass(frozen=True)
class Service:
    kind: str
    url: str
    """The endpoint, with the account's name as its path."""
    account: str = ACCOUNT
    key: str = KEY

    @property
    def connection_string(self):
        account = f"DefaultEndpointsProtocol={self.url.partition(':')[0]};AccountName={self.account}"
        return f"{account};AccountKey={self.key};{self.kind.title()}Endpoint={self.url};"


@contextmanager
def listening(command, port, **options):
    """Runs a server until the block ends, which begins once its port is open."""
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_open(port):
                log.seek(0)
                assert process.poll() is None, log.read()[-2000:]
                assert time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(kind, *more):
    """`kind` is blob or table. With `--cert` and `--key` among `more`, it speaks HTTPS."""
    program, port = Path(sys.prefix, f"azurite/node_modules/.bin/azurite-{kind}"), free_port()
    assert program.exists(), "Azurite is not installed; `make test` installs it"
    quiet = ("--disableTelemetry", "--skipApiVersionCheck", "--silent", "--inMemoryPersistence")
    command = [program, f"--{kind}Host", "127.0.0.1", f"--{kind}Port", str(port), *quiet, *map(str, more)]
    settings = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}", "PATH": f"{os.environ['PATH']}:{sys.prefix}/node/bin"}
    with tempfile.TemporaryDirectory() as folder, listening(command, port, cwd=folder, env=os.environ | settings):
        yield Service(kind, f"http{'s' * ('--cert' in more)}://127.0.0.1:{port}/{ACCOUNT}")


@pytest.fixture(scope="session")
def azurite_blob():
    with running("blob") as service:
        yield service


@pytest.fixture(scope="session")
def azurite_table():
    with running("table") as service:
        yield service
