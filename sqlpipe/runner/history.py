"""Run history, in SQLite, so that it can be read while a run holds the warehouse."""

import datetime as dt
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from sqlpipe.connections import locks
from sqlpipe.runner.codec import Codec
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.runs import Run, Status, StepResult

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT);
CREATE INDEX IF NOT EXISTS runs_by_chain ON runs (first_id);
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, UNIQUE (run_id, path));
CREATE TABLE IF NOT EXISTS decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
"""
_RUN = [field.name for field in fields(Run) if field.name != "read_steps"]
_STEP = [field.name for field in fields(StepResult)]
_ENCODED = ("started_at", "arguments", "vars", "variables", "now", "output")
_UNFINISHED = (Status.QUEUED, Status.RUNNING)


def _upsert(table: str, columns: list[str], key: str) -> str:
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in ("run_id", "path"))
    marks = ", ".join("?" * len(columns))
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT ({key}) DO UPDATE SET {changes}"


_SAVE_RUN = _upsert("runs", _RUN, "run_id")
_SAVE_STEP = _upsert("steps", ["run_id", *_STEP], "run_id, path")


class History:
    """Callers mask secrets first: what is given here is stored."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / "history.sqlite"
        self._codec = Codec(folder)
        self._database: sqlite3.Connection | None = None
        self._guard = threading.Lock()

    def _open(self) -> sqlite3.Connection:
        # SQLite does not wait when two processes switch a new file to WAL at once.
        with locks.hold([self.folder / "locks" / "history"], Control(), "the history is being opened"):
            database = sqlite3.connect(self.file, timeout=60, isolation_level=None, check_same_thread=False)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise SqlpipeError("a later sqlpipe wrote this history", Place(str(self.file)), "Upgrade sqlpipe.")
            if not version:
                database.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )
                if self.folder.name == ".sqlpipe":
                    (self.folder / ".gitignore").write_text("*\n")
        database.execute("PRAGMA synchronous = NORMAL")
        return database

    def _execute(self, sql: str, *parameters: Any) -> list[Any]:
        with self._guard:
            try:
                self._database = self._database or self._open()
                return self._database.execute(sql, parameters).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise SqlpipeError(f"cannot use the run history: {error}", Place(str(self.file))) from error

    def close(self) -> None:
        with self._guard:
            if self._database:
                self._database.close()
                self._database = None

    def _encode(self, record: Run | StepResult, names: list[str]) -> list[Any]:
        values = ((name, getattr(record, name)) for name in names)
        return [self._codec.encode(value) if name in _ENCODED else _storable(value) for name, value in values]

    def _decode(self, names: list[str], row: tuple[Any, ...]) -> dict[str, Any]:
        values = {
            name: self._codec.decode(value) if name in _ENCODED else value
            for name, value in zip(names, row, strict=True)
        }
        return values | {"status": Status(values["status"])}

    def save_run(self, run: Run) -> None:
        self._execute(_SAVE_RUN, *self._encode(run, _RUN))

    def save_step(self, run_id: str, step: StepResult) -> None:
        self._execute(_SAVE_STEP, run_id, *self._encode(step, _STEP))

    @contextmanager
    def alive(self, run_id: str) -> Iterator[None]:
        """While this is held, readers take the run for a live one."""
        try:
            with locks.hold([self._life(run_id)], Control(), "the run is being looked at"):
                yield
        finally:
            self._life(run_id).unlink(missing_ok=True)

    def _life(self, run_id: str) -> Path:
        return self.folder / "locks" / f"run-{run_id}"

    def runs(self, where: str = "TRUE", *parameters: Any, limit: int = -1) -> list[Run]:
        """Newest first. A run whose process died is found to have failed."""
        if not self.file.exists():
            return []
        sql = f"SELECT {', '.join(_RUN)} FROM runs WHERE {where} ORDER BY number DESC LIMIT {limit}"
        runs = [Run(**self._decode(_RUN, row)) for row in self._execute(sql, *parameters)]
        if dead := [run for run in runs if run.status in _UNFINISHED and not locks.is_held(self._life(run.run_id))]:
            for run in dead:
                for table in ("steps", "runs"):
                    failure = f"UPDATE {table} SET status = 'Failed', error = 'the process died'"
                    self._execute(f"{failure} WHERE run_id = ? AND status IN (?, ?)", run.run_id, *_UNFINISHED)
                self._life(run.run_id).unlink(missing_ok=True)
            return self.runs(where, *parameters, limit=limit)
        for run in runs:
            run.read_steps = partial(self.steps, run.run_id)
        return runs

    def run(self, run_id: str) -> Run:
        """The run with this id, or with the only id that starts so."""
        found = self.runs("run_id >= ? AND run_id < ?", run_id, f"{run_id}~", limit=2)
        if len(found) != 1:
            raise SqlpipeError(
                f"{'more than one' if found else 'no'} run has the id '{run_id}'", hint="See `sqlpipe runs`."
            )
        return found[0]

    def last_unfinished(self, target: str) -> Run | None:
        """The latest run that went wrong, and has not since been retried or done again."""
        is_made_good = (
            "SELECT 1 FROM runs AS later WHERE later.number > runs.number AND (later.first_id = runs.first_id OR "
            "later.status IN ('Succeeded', 'Warned') "
            "AND (later.pipeline, later.command, later.arguments, later.vars, later.target) "
            "IS (runs.pipeline, runs.command, runs.arguments, runs.vars, runs.target))"
        )
        self.runs("status IN (?, ?)", *_UNFINISHED)
        where = f"target = ? AND status IN ('Failed', 'Cancelled') AND NOT EXISTS ({is_made_good})"
        return next(iter(self.runs(where, target, limit=1)), None)

    def steps(self, run_id: str) -> list[StepResult]:
        rows = self._execute(f"SELECT {', '.join(_STEP)} FROM steps WHERE run_id = ? ORDER BY number", run_id)
        return [self._step(row) for row in rows]

    def _step(self, row: tuple[Any, ...]) -> StepResult:
        step = StepResult(**self._decode(_STEP, row))
        step.reused, step.withheld = bool(step.reused), bool(step.withheld)
        return step

    def success(self, first_id: str, path: str) -> StepResult | None:
        """The step's result, if it succeeded in any run of this chain of retries."""
        rows = self._execute(
            f"SELECT {', '.join(_STEP)} FROM steps WHERE run_id IN (SELECT run_id FROM runs WHERE first_id = ?) "
            "AND path = ? AND status IN ('Succeeded', 'Warned', 'Stubbed') ORDER BY number DESC LIMIT 1",
            first_id,
            path,
        )
        return self._step(rows[0]) if rows else None

    def decision(self, first_id: str, path: str) -> list[Any]:
        """A list of the one value decided at this path, or an empty one."""
        rows = self._execute("SELECT value FROM decisions WHERE first_id = ? AND path = ?", first_id, path)
        return [self._codec.decode(value) for (value,) in rows]

    def save_decision(self, first_id: str, path: str, value: Any) -> None:
        self._execute("INSERT OR REPLACE INTO decisions VALUES (?, ?, ?)", first_id, path, self._codec.encode(value))


def _storable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) and not value.isascii() else value


def new_run_id(started: dt.datetime) -> str:
    return f"{started:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
