"""A table or collection on a service as a destination. Rows are staged and audited in the engine, and then sent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlpipe.connections import locks
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.services import Service, WritableService
from sqlpipe.connections.session import Query
from sqlpipe.load.destination import Audit, Change, Counts, Destination, Stage
from sqlpipe.load.state import State
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.spec.writes import Write
from sqlpipe.sql.values import string

FORMAT_VERSION = 1


def decode_state(text: str, label: str) -> State:
    record = json.loads(text)
    if record.get("version", 0) > FORMAT_VERSION:
        raise SqlpipeError(f"a later sqlpipe wrote the checkpoint of {label}", hint="Upgrade sqlpipe.")
    return State.decode(record)


class ServiceDestination(Destination):
    """The state is saved after the rows, so a load that is cut short is done again."""

    session: DuckDBSession

    def __init__(self, reader: Reader, service: Service, dataset: Dataset) -> None:
        if not isinstance(service, WritableService):
            raise unsupported(f"writing to {dataset.label}", hint="A `web` activity can send rows to an API.")
        service.check(dataset)
        if dataset.filter is not None:
            raise SqlpipeError("a destination cannot have 'filter'")
        self.service, self.dataset, self.label = service, dataset, dataset.label
        self.session, self._table = reader.engine(), dataset.table or ""
        self._saved: dict[str, object] = {}
        self._stages: list[Table] = []
        self._spool: str | None = None

    def accept(self, write: Write) -> None:
        refused = {name: getattr(write, name) for name in ("latest_by", "replace_by", "page_size")}
        refused |= {
            "deletes: mark": write.deletes == "mark",
            "cursor' with 'append": write.cursor and write.mode == "append",
        }
        if name := next((name for name, is_set in refused.items() if is_set), None):
            raise unsupported(f"'{name}' into {self.label}")
        self._write = write

    @contextmanager
    def locked(self) -> Iterator[None]:
        file = locks.named((self.service.address, self._table.lower()))
        control, obstacle = self.session.control, f"another step is writing {self.label}"
        with locks.hold([file], control, obstacle), self.service.lock(self._table, control):
            try:
                yield
            finally:
                self._discard(self._stages)

    def read_state(self, *, will_save: bool) -> State:
        found = self.service.states(self.session.control, self._table)
        state = decode_state(next(iter(found.values()), "{}"), self.label)
        self._saved = state.encode()
        return state

    def save_state(self, state: State) -> None:
        if (text := self._news(state)) is not None:
            self.service.save_state(self._table, text, self.session.control)

    def _news(self, state: State) -> str | None:
        """The state as text, unless it is the one that is saved."""
        saved, self._saved = self._saved, state.encode()
        return None if saved == self._saved else json.dumps({"version": FORMAT_VERSION} | self._saved)

    def columns(self) -> Columns | None:
        """Each record has its own."""
        return () if self.service.exists(self.dataset, self.session.control) else None

    def has_rows(self) -> bool:
        return self.service.has_rows(self.dataset, self.session.control)

    @property
    def relation(self) -> str:
        raise SqlpipeError(f"{self.label} runs no SQL")

    def page_table(self, writer: str) -> Table:
        raise unsupported(f"'page_size' into {self.label}")

    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        session = self.session
        if self._spool is None:
            # A temporary table would stay in memory.
            self._spool = f"_sqlpipe_stages_{os.urandom(4).hex()}"
            session.execute(f"ATTACH {string(str(session.scratch_file()))} AS {self._spool} (TYPE duckdb)")
            session.held.callback(self._detach)
        self._stages.append(table := Table(f"stage_{len(self._stages)}", "main", self._spool))
        return Stage(session, str(table), session.receive(table, query), query.inferred, table)

    def _detach(self) -> None:
        with self.session.tidying():
            self.session.execute(f"DETACH {self._spool}")

    def replace(self, stage: Stage, write: Write, state: State, audit: Audit | None) -> None:
        write = write.model_copy(update={"mode": "replace"}) if write.full_refresh else write
        self._send(stage, write, None, state, audit)

    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None:
        # The key is known only now, if it was `auto`.
        write = self._write.model_copy(update={"unique_key": tuple(column.name for column in change.key)})
        counts.rows_written, counts.rows_deleted = self._send(change.stage, write, change.all_keys, state, audit)

    def _send(
        self, stage: Stage, write: Write, keys: Stage | None, state: State, audit: Audit | None
    ) -> tuple[int, int]:
        if audit:
            audit(self.session, f"({stage.select})")
        kept = keys.query(keys.select) if keys else None
        return self.service.publish(self.dataset, stage.query(stage.select), write, kept, self._news(state))
