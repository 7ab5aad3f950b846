"""The `_sqlpipe` table of a schema: one row of state for each destination in it."""

import json

from sqlpipe.connections.session import Session
from sqlpipe.load.state import State
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Table
from sqlpipe.sql.values import literal

NAME = "_sqlpipe"
FORMAT_VERSION = 1
_COLUMNS = (Column("destination", "VARCHAR"), Column("version", "INTEGER"), Column("state", "VARCHAR"))


class Ledger:
    def __init__(self, session: Session, destination: Table) -> None:
        self.session, self.table = session, destination.beside(NAME)
        self.key = destination.name if session.dialect in ("postgres", "mysql") else destination.name.lower()
        self._row = f"{self.table} WHERE destination = {literal(self.key, session.dialect)}"
        self._stored: dict[str, object] = {}
        self._is_prepared = False

    def _exists(self) -> bool:
        cache = self.session.database.cache
        if self.table in cache:
            return False
        with self.session.lock(self.table):
            if self.session.columns(self.table) is None:
                cache[self.table] = "is absent"
            return self.table not in cache

    def read(self) -> State:
        rows = (
            self.session.fetch(f"SELECT version, state FROM {self._row}") if self._is_prepared or self._exists() else []
        )
        if rows and rows[0][0] > FORMAT_VERSION:
            raise SqlpipeError(f"a later sqlpipe wrote {self.table.label}", hint="Upgrade sqlpipe.")
        state = State.decode(json.loads(rows[0][1]) if rows else {})
        self._stored = state.encode()
        return state

    def prepare(self) -> None:
        """Makes the table. That happens outside a load's transaction, where it would conflict with other loads."""
        if not self._exists():
            with self.session.lock(self.table):
                if self.session.columns(self.table) is None:
                    self.session.create(self.table, _COLUMNS)
                self.session.database.cache.pop(self.table, None)
        self._is_prepared = True

    def holds(self, state: State) -> bool:
        return state.encode() == self._stored

    def save(self, state: State) -> None:
        if self.holds(state):
            return
        record = state.encode()
        with self.session.transaction():
            if self._stored:
                self.session.execute(f"DELETE FROM {self._row}")
            if record:
                row = (self.key, FORMAT_VERSION, json.dumps(record))
                values = ", ".join(literal(value, self.session.dialect) for value in row)
                self.session.execute(f"INSERT INTO {self.table} VALUES ({values})")
        self._stored = record


def state_of(session: Session, table: Table) -> State:
    if session.dialect != "spark":
        return Ledger(session, table).read()
    from sqlpipe.load.cluster.ledger import ViewLedger

    return ViewLedger(session, table).read()  # type: ignore[arg-type]


def destinations(session: Session) -> list[Table]:
    """The tables of a database that have state."""
    if session.dialect == "spark":
        from sqlpipe.load.cluster import ledger as views

        return views.destinations(session)  # type: ignore[arg-type]
    ledgers = [table for table in session.tables(None) if table.name == NAME]
    return [ledger.beside(name) for ledger in ledgers for (name,) in session.fetch(f"SELECT destination FROM {ledger}")]
