"""A note in the target that it has ticked, which outlives the state and so tells a lost one from a new one.

A DuckDB file gets a copy of the note beside it, so that a tick need not make the file, or wait for it.
A target that is in memory, or has no profile, has only the copy, in the project folder.
"""

import datetime as dt
import json
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlpipe.connections.duckdb import DuckDB
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.session import Session
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Table
from sqlpipe.spec.whole_files import write_whole
from sqlpipe.sql.values import literal

FORMAT_VERSION = 1
_COLUMNS = (Column("pipeline", "VARCHAR"), Column("version", "INTEGER"), Column("ticked_at", "VARCHAR"))
_BRIEF_SECONDS = 0.5


class Marks:
    def __init__(self, connections: Connections, target: str, *, is_adf: bool) -> None:
        self._database = connections.database() if connections.entries[TARGET].place else None
        self._file = self._database.file if isinstance(self._database, DuckDB) else None
        self._copy: Path | None = None
        if self._database and self._file:
            schema = "" if self._database.schema == "main" else f".{self._database.schema}"
            self._copy = Path(f"{self._file}{schema}.ticks")
        # With no profile, an export writes only to sandboxes, which go with the state.
        elif isinstance(self._database, DuckDB) or not (self._database or is_adf):
            self._database, self._copy = None, connections.folder / f".{quote(target, safe='')}.ticks"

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
        if self._copy:
            old = self._read_copy()
            copy = {"version": FORMAT_VERSION, "is_in_file": is_in_file, "pipelines": old.get("pipelines", {}) | marks}
            # A project folder may be read-only.
            with nullcontext() if self._file else suppress(OSError):
                self._copy.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self._copy, json.dumps(copy).encode())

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

    def _read_copy(self) -> dict[str, Any]:
        return json.loads(self._copy.read_text()) if self._copy and self._copy.exists() else {}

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
