"""Keeps what an engine has no place for, such as a procedure's text, in a table of the database itself."""

from typing import NamedTuple

from sqlpipe.connections.session import Session
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

FORMAT = 1
TABLE = Table("tsql_objects", "_sqlpipe_tsql")


class Routine(NamedTuple):
    kind: str
    """PROCEDURE, FUNCTION, TRIGGER, CONSTRAINT, or ON DELETE and ON UPDATE for a key that cascades.

    From `scripts`: their digest (SCRIPTS), a name given to USE (DATABASE), what could not be made (REFUSED),
    and a table that awaits its first rows (UNSEEDED).
    """
    name: str
    parent: str
    """The table that it hangs on."""
    text: str


class Routines:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.used_databases: set[str] = set()
        self._all: dict[tuple[str, str], Routine] | None = None
        self._has_table = False

    def forget(self) -> None:
        self._all = None

    @property
    def all(self) -> dict[tuple[str, str], Routine]:
        if self._all is None:
            self._has_table = bool(self.session.kind(TABLE))
            rows = (
                self.session.fetch(f"SELECT format, kind, name, parent, text FROM {TABLE}") if self._has_table else []
            )
            if any(version > FORMAT for version, *_ in rows):
                raise SqlpipeError(f"{TABLE.label} was written by a later sqlpipe", hint="Upgrade sqlpipe.")
            self._all = {(kind, name.lower()): Routine(kind, name, *rest) for _, kind, name, *rest in rows}
        return self._all

    def get(self, kind: str, name: str) -> Routine | None:
        return self.all.get((kind, name.lower()))

    def on(self, table: Table, kind: str) -> list[Routine]:
        return [each for each in self.all.values() if each.kind == kind and each.parent.lower() == table.label.lower()]

    def put(self, routine: Routine) -> None:
        if self.get(routine.kind, routine.name) == routine:
            return
        self.remove(routine.kind, routine.name)
        if not self._has_table:
            self.session.execute(f"CREATE SCHEMA IF NOT EXISTS {TABLE.schema}")
            columns = "format INTEGER, kind TEXT, name TEXT, parent TEXT, text TEXT"
            self.session.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} ({columns})")
            self._has_table = True
        self.session.execute(f"INSERT INTO {TABLE} VALUES ({FORMAT}, {', '.join(map(string, routine))})")
        self.all[routine.kind, routine.name.lower()] = routine

    def remove(self, kind: str, name: str) -> bool:
        if known := self.all.pop((kind, name.lower()), None):
            self.session.execute(f"DELETE FROM {TABLE} WHERE kind = {string(kind)} AND name = {string(known.name)}")
        return bool(known)

    def is_this_database(self, name: str) -> bool:
        known = {self.session.database.name, self.session.fetch("SELECT current_database()")[0][0]}
        return name.lower() in map(str.lower, known | self.used_databases) or bool(self.get("DATABASE", name))
