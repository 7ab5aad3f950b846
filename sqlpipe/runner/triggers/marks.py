"""A note in the target that it has ticked, which outlives the state and so tells a lost one from a new one.

A DuckDB file gets a copy of the note beside it, so that a tick need not make the file, or wait for it.
"""

import datetime as dt
import json
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlpipe.connections.duckdb import DuckDB
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.session import Session
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Table
from sqlpipe.sql.values import literal

FORMAT_VERSION = 1
_COLUMNS = (Column("pipeline", "VARCHAR"), Column("version", "INTEGER"), Column("ticked_at", "VARCHAR"))
_BRIEF_SECONDS = 0.5


class Marks:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._database = connections.database() if connections.entries[TARGET].place else None
        self._file = self._database.file if isinstance(self._database, DuckDB) else None
        if isinstance(self._database, DuckDB) and not self._file:
            self._database = None

    def last_tick(self, pipelines: Collection[str]) -> str | None:
        """When a tick last started a run of this project, or else first ticked."""
        copy = self._read_copy()
        marks = copy.get("pipelines", {})
        if self._file and not self._file.exists():
            marks = {} if copy.get("is_in_file") else marks
        elif self._database:
            with self._tolerant(), self._session() as (session, table):
                rows = session.fetch(f"SELECT pipeline, ticked_at FROM {table}") if session.kind(table) else []
                marks = dict(rows) if copy.get("is_in_file") else dict(rows) | marks
        return max((time for name, time in marks.items() if name in pipelines), default=None)

    def leave(self, pipelines: Collection[str], now: dt.datetime, *, has_run: bool) -> None:
        marks, is_in_file = dict.fromkeys(pipelines, now.isoformat(timespec="seconds")), False
        if self._database and (not self._file or (has_run and self._file.exists())):
            with self._tolerant():
                self._write(marks)
                is_in_file = True
        if self._file:
            old = self._read_copy()
            copy = {"version": FORMAT_VERSION, "is_in_file": is_in_file, "pipelines": old.get("pipelines", {}) | marks}
            self._copy.parent.mkdir(parents=True, exist_ok=True)
            draft = self._copy.with_name(f"{self._copy.name}.new")
            draft.write_text(json.dumps(copy))
            draft.replace(self._copy)

    def _write(self, marks: dict[str, str]) -> None:
        with self._session() as (session, table), session.lock(table):
            if not session.kind(table):
                session.create_schema(table)
                session.create(table, _COLUMNS)
            names = [literal(name, session.dialect) for name in marks]
            time = literal(max(marks.values()), session.dialect)
            with session.transaction():
                session.execute(f"DELETE FROM {table} WHERE pipeline IN ({', '.join(names)})")
                rows = ", ".join(f"({name}, {FORMAT_VERSION}, {time})" for name in names)
                session.execute(f"INSERT INTO {table} VALUES {rows}")

    @property
    def _copy(self) -> Path:
        assert self._file is not None
        assert self._database is not None
        schema = "" if self._database.schema == "main" else f".{self._database.schema}"
        return Path(f"{self._file}{schema}.ticks")

    def _read_copy(self) -> dict[str, Any]:
        return json.loads(self._copy.read_text()) if self._file and self._copy.exists() else {}

    def _tolerant(self) -> AbstractContextManager[None]:
        """A DuckDB file may be held by a long run, and then its copy serves."""
        return suppress(SqlpipeError) if self._file else nullcontext()

    @contextmanager
    def _session(self) -> Iterator[tuple[Session, Table]]:
        assert self._database is not None
        with (
            Control().child(lambda _: None, _BRIEF_SECONDS if self._file else None) as control,
            self._database.session(control) as session,
        ):
            session.control = Control()
            yield session, Table("_sqlpipe_ticks", self._database.schema)
