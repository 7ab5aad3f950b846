"""A Postgres table, and a copy of it to each kind of destination."""

import itertools
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import duckdb
import pytest

import sqlpipe
from sqlpipe.spec.control import Control

DESTINATIONS = {
    "duckdb": {"table": "copied"},
    "postgres": {"connection": "dwh", "table": "copied"},
    "parquet": {"path": "lake/copied/"},
    "csv": {"path": "lake/copied.csv"},
}
_CHILDREN = multiprocessing.get_context("forkserver")
_CHILDREN.set_forkserver_preload(
    [
        *("pytest", "psycopg", "pyarrow.compute", "pyarrow.csv", "pyarrow.dataset", "pyarrow.parquet"),
        *("sqlpipe.api", "sqlpipe.runner.activities.data", "sqlpipe.connections.postgres.database"),
    ]
)


def _run_until_killed(folder, point):
    """Sends this process kill -9 at the given one of its statements, batches, renames and removals."""
    points = itertools.count()

    def fatal(function):
        def counted(*arguments, **keywords):
            if next(points) == point:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **keywords)

        return counted

    Control.check, Path.replace, Path.unlink = fatal(Control.check), fatal(Path.replace), fatal(Path.unlink)
    run = sqlpipe.Project(folder).run("job")
    assert run.succeeded, run.error
    (folder / "points").write_text(str(next(points)))


class Load:
    def __init__(self, shop, source, warehouse, kind):
        self.shop, self.source, self.warehouse, self.kind = shop, source, warehouse, kind
        self.to = DESTINATIONS[kind]
        shop.profile(erp=source.profile, dwh=warehouse.profile)

    def define(self, table="t", **settings):
        source = settings.pop("source", {"table": table})
        copy = {"from": {"connection": "erp", **source}, "to": self.to, **settings}
        self.shop.write("pipelines/job.yml", {"activities": [{"name": "sync", "copy": copy}]})

    def run(self, ok=True):
        step = self.shop.run("job", ok=ok).steps[0]
        return step.output if ok else step.error

    def run_killed(self, point):
        """Returns None if it was killed, or else how many points a whole run has."""
        child = _CHILDREN.Process(target=_run_until_killed, args=(self.shop.folder, point))
        child.start()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        return None if child.exitcode else int((self.shop.folder / "points").read_text())

    def rows(self, columns="id, v"):
        """What another client finds there, or None."""
        if self.kind == "postgres":
            exists = self.warehouse.sql("select to_regclass('copied')")[0][0]
            return _sorted(self.warehouse.sql(f"select {columns} from copied")) if exists else None
        try:
            if self.kind == "duckdb":
                return _sorted(self.shop.sql(f"select {columns} from copied"))
            path = self.shop.folder / ("lake/copied/**/*.parquet" if self.kind == "parquet" else "lake/copied.csv")
            return _sorted(duckdb.connect().execute(f"select {columns} from '{path}'").fetchall())
        except (duckdb.CatalogException, duckdb.IOException):
            return None

    def source_rows(self, columns="id, v", table="t"):
        return _sorted(self.source.sql(f"select {columns} from {table}"))

    def assert_equal(self, columns="id, v"):
        assert self.rows(columns) == self.source_rows(columns)

    def truncate(self):
        if "table" in self.to:
            (self.warehouse if self.kind == "postgres" else self.shop).sql("truncate copied")
        elif self.kind == "csv":
            file = self.shop.folder / "lake/copied.csv"
            file.write_text(file.read_text().splitlines(keepends=True)[0])
        else:
            for file in (self.shop.folder / "lake/copied").glob("*.parquet"):
                file.unlink()

    def start_again(self):
        for database in (self.source, self.warehouse):
            database.sql("drop schema public cascade; create schema public")
        shutil.rmtree(self.shop.folder / "lake", ignore_errors=True)
        for file in self.shop.folder.glob("warehouse.duckdb*"):
            file.unlink()

    def leftovers(self):
        stages = "select table_name from information_schema.tables where table_name like '\\_sqlpipe\\_%' escape '\\'"
        files = (file for file in self.shop.folder.glob("lake/**/_sqlpipe/**/*") if file.is_file())
        return [
            *self.shop.sql(stages),
            *self.warehouse.sql(stages),
            *(f for f in files if f.name not in ("lock", "state")),
        ]


def _sorted(rows):
    return sorted(rows, key=repr)


@pytest.fixture(params=DESTINATIONS)
def load(request, shop, postgres, other_postgres):
    return Load(shop, postgres, other_postgres, request.param)


@pytest.fixture
def table_load(shop, postgres, other_postgres):
    """For what does not depend on the destination."""
    return Load(shop, postgres, other_postgres, "duckdb")
