import gc
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from textwrap import dedent

import duckdb
import launcher
import pytest
import yaml
from hypothesis import HealthCheck, settings

import sqlpipe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

pytest_plugins = [
    "azurite",
    "ticking",
    "relay",
    "file_stores",
    "database_servers",
    "factories",
    "fast",
    "job_doubles",
    "loading",
    "mail_server",
    "pages",
    "oracle_double",
    "servers",
    "spark_server",
    "sqlserver_double",
    "vault_server",
    "web_server",
]

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-P", "-m", "sqlpipe"]
PATIENCE = 180


def pytest_collection_finish():
    # Or else each collection of garbage would walk through every module and test.
    gc.freeze()
    gc.set_threshold(20_000)


@dataclass
class Reply:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_float=Decimal)

    @property
    def steps(self):
        return {step["path"]: step for step in self.json["steps"]}

    @property
    def statuses(self):
        return {path: step["status"] for path, step in self.steps.items()}


class Shop:
    """A project in a folder of its own, driven through the command or the API."""

    def __init__(self, folder):
        self.folder = folder
        self.profile()

    def profile(self, target=None, **connections):
        target = target or {"type": "duckdb", "path": "warehouse.duckdb"}
        self.write("profiles.yml", {"shop": {"target": "dev", "connections": connections, "outputs": {"dev": target}}})

    def write(self, name, content):
        if isinstance(content, dict):
            content = yaml.safe_dump(content, sort_keys=False)
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return file

    def start(self, *arguments, env=None, folder=None, **options):
        return subprocess.Popen(
            [*COMMAND, *map(str, arguments), "--project-dir", str(folder or self.folder)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            **options,
        )

    def cli(self, *arguments, code=0, env=None, folder=None):
        """Runs the command, and checks its exit status and that no traceback got out.

        With `env`, even an empty one, it starts a new interpreter, as `start` does.
        """
        if env is None:
            reply = Reply(*launcher.run([*map(str, arguments), "--project-dir", str(folder or self.folder)], PATIENCE))
        else:
            with self.start(*arguments, env=env, folder=folder) as process:
                try:
                    outputs = process.communicate(timeout=PATIENCE)
                finally:
                    process.kill()
            reply = Reply(process.returncode, *outputs)
        assert "--debug" in arguments or "Traceback" not in reply.out + reply.err, reply.out + reply.err
        assert reply.code == code, reply.out[-2000:] + reply.err[-2000:]
        return reply

    @property
    def api(self):
        return sqlpipe.Project(self.folder)

    def run(self, pipeline, parameters=None, ok=True):
        """Runs a pipeline, given by name or as a list of activities, through the API."""
        if isinstance(pipeline, list):
            self.write("pipelines/job.yml", {"activities": pipeline})
            pipeline = "job"
        with self.api as project:
            return _expect(project.run(pipeline, parameters), ok)

    def build(self, *arguments, ok=True, **options):
        with self.api as project:
            return _expect(project.build(*arguments, **options), ok)

    def copy(self, source, to, ok=True, **options):
        """Runs one `copy` activity, and returns its step."""
        return self.run([{"name": "copy", "copy": {"from": source, "to": to, **options}}], ok=ok).steps[0]

    def sql(self, sql, file="warehouse.duckdb"):
        """Runs SQL with DuckDB alone, as any other client would."""
        with duckdb.connect(self.folder / file, config=_SAME_INSTANCE) as database:
            return database.execute(sql).fetchall()


_SAME_INSTANCE = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


def _expect(run, ok):
    assert run.succeeded == ok, run.error
    assert run.steps is not None
    return run


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
