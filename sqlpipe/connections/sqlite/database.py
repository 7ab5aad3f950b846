"""A SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlpipe.connections.base import Database
from sqlpipe.connections.sqlite.session import SQLiteSession
from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.control import Control


class SQLiteSettings(Spec):
    path: Text
    """The database file. Only a write creates it."""
    lock_timeout: Seconds = 30
    """How long to wait for another program's lock."""


class SQLite(Database):
    Settings = SQLiteSettings
    settings: SQLiteSettings
    dialect = "sqlite"

    @property
    def address(self) -> str:
        return f"sqlite:{self.settings.path}"

    @property
    def schema(self) -> str:
        return "main"

    @property
    def file(self) -> Path:
        return (self.folder / Path(self.settings.path).expanduser()).resolve()

    def probe(self, control: Control) -> str:
        with self.session(control) as session:
            session.tables(self.schema)
        return f"SQLite {sqlite3.sqlite_version} at {self.file}"

    @contextmanager
    def session(self, control: Control) -> Iterator[SQLiteSession]:
        with closing(SQLiteSession(self, control)) as session:
            yield session
