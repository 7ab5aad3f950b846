"""Puts a stage in a table's place, together with its state, where a rename commits by itself.

The state waits in a small table, which the same statement renames. So its name says whether the rows were published,
and whoever comes next completes a swap that was cut short.
"""

import json

from sqlpipe.connections.session import Session
from sqlpipe.load.ledger import Ledger
from sqlpipe.load.state import State, digest
from sqlpipe.spec.tables import Column, Table
from sqlpipe.sql.values import literal


class Swap:
    def __init__(self, session: Session, table: Table, ledger: Ledger) -> None:
        self._session, self._table, self._ledger = session, table, ledger
        self._meant, self._done, self._old = (
            table.beside(f"_sqlpipe_{role}_{digest(ledger.key)}") for role in ("meant", "done", "old")
        )

    def publish(self, stage: Table, state: State) -> None:
        session, table = self._session, self._table
        moves = {table: self._old} if session.kind(table) else {}
        moves[stage] = table
        if not self._ledger.holds(state):
            session.create(self._meant, (Column("state", "VARCHAR"),))
            session.execute(
                f"INSERT INTO {self._meant} VALUES ({literal(json.dumps(state.encode()), session.dialect)})"
            )
            moves[self._meant] = self._done
        session.rename(moves)
        # The rows are published, so the load has succeeded whatever happens now.
        with session.tidying():
            self.complete()

    def complete(self) -> None:
        session = self._session
        if session.kind(self._done):
            [(record,)] = session.fetch(f"SELECT state FROM {self._done}")
            self._ledger.prepare()
            self._ledger.read()
            self._ledger.save(State.decode(json.loads(record)))
        for leftover in (self._done, self._meant, self._old):
            if session.kind(leftover):
                session.discard(leftover)
