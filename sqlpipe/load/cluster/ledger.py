"""A Spark table's state. It is kept in a view beside it, since the catalog replaces a view in one step."""

import json
from typing import Any

from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.load.state import State, digest
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import literal

FORMAT_VERSION = 1
_PREFIX = "_sqlpipe_state_"
Record = dict[str, Any]


class ViewLedger:
    def __init__(self, session: SparkSession, destination: Table) -> None:
        self.session, self.key = session, destination.name.lower()
        self.view = destination.beside(_PREFIX + digest(self.key))
        self._stored: Record = {}
        self.pending: Record = {}
        """A publish that was begun, with the state that goes with it."""

    def read(self, names: list[str] | None = None) -> State:
        """`names` are those in its schema, if they are known."""
        is_there = self.view.name in (self.session.names(self.view, self.view.name) if names is None else names)
        for version, state, pending in (
            self.session.fetch(f"SELECT version, state, pending FROM {self.view}") if is_there else ()
        ):
            if version > FORMAT_VERSION:
                raise SqlpipeError(f"a later sqlpipe wrote {self.view.label}", hint="Upgrade sqlpipe.")
            self._stored, self.pending = json.loads(state), json.loads(pending)
        return self.state

    @property
    def state(self) -> State:
        return State.decode(json.loads(json.dumps(self._stored)))

    def holds(self, state: State) -> bool:
        return state.encode() == self.state.encode()

    def intend(self, state: State, **publish: object) -> None:
        self._write(self._stored, {"state": state.encode(), **publish})

    def save(self, state: State) -> None:
        if self.pending or not self.holds(state):
            self._write(state.encode(), {})

    def _write(self, state: Record, pending: Record) -> None:
        row = {"destination": self.key, "version": FORMAT_VERSION}
        row |= {"state": json.dumps(state), "pending": json.dumps(pending)}
        fields = ", ".join(f"{literal(value, 'spark')} AS {name}" for name, value in row.items())
        view = self.view
        self.session.execute(
            f"CREATE OR REPLACE VIEW {view} AS SELECT {fields}" if state or pending else f"DROP VIEW {view}"
        )
        self._stored, self.pending = state, pending


def destinations(session: SparkSession) -> list[Table]:
    views = (Table(name, each) for each in session.schemas() for name in session.names(Table("", each), f"{_PREFIX}*"))
    return [view.beside(name) for view in views for (name,) in session.fetch(f"SELECT destination FROM {view}")]
