"""A table as a destination: rows and state are published in one transaction."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Merge, Query, Session
from sqlpipe.load import contracts, schema
from sqlpipe.load.destination import Audit, Change, Counts, Destination, Edit, Reshape, Stage
from sqlpipe.load.ledger import Ledger
from sqlpipe.load.state import State, digest
from sqlpipe.load.swaps import Swap
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns, Table, find_column, pick_columns
from sqlpipe.spec.writes import Write

_OVERLAP_ROWS = 10_000


class TableDestination(Destination):
    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table, self.label = session, table, table.label
        self._ledger = Ledger(session, table)
        self._swap = None if session.has_atomic_ddl else Swap(session, table, self._ledger)
        self._stages: list[Table] = []
        self._rebuilding = ExitStack()
        self._exists = False

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.session.lock(self.table):
            self.session.create_schema(self.table)
            if self._swap:
                self._swap.complete()
            try:
                with self._rebuilding:
                    yield
            finally:
                self._discard(self._stages)

    def read_state(self, *, will_save: bool) -> State:
        if will_save:
            self._ledger.prepare()
        return self._ledger.read()

    def save_state(self, state: State) -> None:
        self._ledger.save(state)

    def columns(self) -> Columns | None:
        columns = self.session.columns(self.table)
        self._exists = columns is not None
        return columns

    def is_view(self) -> bool:
        return self.session.kind(self.table) == "view"

    def has_rows(self) -> bool:
        is_there = self._exists or self.columns() is not None
        return is_there and bool(self.session.fetch(f"SELECT 1 FROM {self.table} AS t LIMIT 1"))

    @property
    def relation(self) -> str:
        return str(self.table)

    def _stage_name(self, purpose: object) -> str:
        # The same for each load, so that what a killed one left is found and removed by the next.
        return f"_sqlpipe_stage_{digest(self._ledger.key, purpose)}"

    def page_table(self, writer: str) -> Table:
        return self.table.beside(self._stage_name(writer))

    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        session = self.session
        if whole and isinstance(session, DuckDBSession) and (write.owns_table or not self._must_be_kept(write)):
            # DuckDB's readers neither see an open transaction nor wait for it, so the table is its own stage.
            rebuild = partial(self._rebuild, session, query)
            is_streamed = query.session is not session and session.database.file and query.can_be_read_again
            rows = session.in_little_memory(rebuild, len(query.columns())) if is_streamed else rebuild()
            return Stage(session, self.relation, rows, query.inferred, self.table)
        # The rows as they were read, and then one for each key. A killed rebuild may have left either.
        durable = [self.table.beside(self._stage_name(purpose)) for purpose in ("read", "winners")]
        for leftover in () if self._stages else durable:
            session.discard(leftover)
        if whole:
            table = durable[durable[0] in self._stages]
        elif (table := session.scratch(self._stage_name(len(self._stages)), self.table)).schema:
            session.discard(table)
        self._stages.append(table)
        rows = session.receive(table, query)
        if not whole:
            session.analyze(table)
        return Stage(session, str(table), rows, query.inferred, table)

    def _rebuild(self, session: DuckDBSession, query: Query) -> int:
        """Leaves its transaction open, unless it fails."""
        with ExitStack() as attempt:
            attempt.enter_context(session.transaction())
            rows = session.replace_in_place(self.table, query)
            self._rebuilding.push(attempt.pop_all())
        return rows

    def _must_be_kept(self, write: Write) -> bool:
        kind = self.session.kind(self.table)
        if kind == "view" and not write.owns_table:
            raise SqlpipeError(
                f"{self.label} is a view, and rows go into a table", hint="Drop it, or use another name."
            )
        return kind == "table" and (write.keeps_table or self.session.has_dependents(self.table))

    def replace(self, stage: Stage, write: Write, state: State, audit: Audit | None) -> None:
        session = self.session
        assert stage.table is not None
        if audit:
            audit(session, f"({stage.select})" if stage.table != self.table else self.relation)
        if stage.table == self.table:
            self._finish(write, state)
        elif self._must_be_kept(write):
            policy = "sync_all_columns" if write.owns_table or write.full_refresh else write.schema_change
            existing = self.columns() or ()
            reshape, fitted = schema.fit(stage, existing, policy, self.label, replacing=not self._swap)
            moved = schema.out_of_order(reshape.of(existing), fitted.columns) if policy == "sync_all_columns" else ()
            moved = moved if moved and session.can_move(self.table, moved) else ()
            with session.transaction(), session.altering(self.table, (*reshape.retyped, *reshape.dropped, *moved)):
                if self._swap:
                    # These changes can be taken back only while no row has been written.
                    reshape.apply(session, self.table)
                    reshape = Reshape()
                session.empty(self.table)
                if write.contract:
                    contracts.lift(session, self.table)
                for step in (reshape, Reshape(dropped=moved), Reshape(added=moved)):
                    step.apply(session, self.table)
                session.insert(self.table, fitted.columns, fitted.select)
                self._finish(write, state)
        elif self._swap:
            self._trim(stage)
            self._index(stage.table, stage, write)
            self._swap.publish(stage.table, state)
        else:
            with session.transaction():
                self._trim(stage)
                session.promote(stage.table, self.table)
                self._index(self.table, stage, write)
                self._finish(write, state)
        self._rebuilding.close()

    def _trim(self, stage: Stage) -> None:
        """Drops the columns that a stage had only for its own sake."""
        assert stage.table is not None
        for column in self.session.columns(stage.table) or ():
            if not find_column(stage.columns, column.name):
                self.session.drop_column(stage.table, column)

    def _index(self, table: Table, stage: Stage, write: Write) -> None:
        if write.mode == "merge" and write.unique_key and not write.marks:
            self.session.index(table, pick_columns(stage.columns, write.unique_key, "unique_key"))

    def _finish(self, write: Write, state: State) -> None:
        if write.contract:
            contracts.declare(write.contract, self.session, self.table)
        self.save_state(state)

    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None:
        session = self.session
        with session.transaction():
            with session.altering(self.table, (*change.reshape.retyped, *change.reshape.dropped)):
                change.reshape.apply(session, self.table)
            if self._swap and change.update:
                # An engine that needs the index cannot make it once a row has been written.
                session.index(self.table, change.key)
            self._edit(change, counts)
            if audit:
                audit(session, self.relation)
            self.save_state(state)

    def _edit(self, change: Change, counts: Counts) -> None:
        session, stage, update, match = self.session, change.stage, change.update, change.is_known or ""
        is_merged = update and session.can_merge(self.table, change.key)
        is_idle = update and not is_merged and stage.rows <= _OVERLAP_ROWS and not self._has_news(change, update)
        for edit in change.edits[1:] if is_merged or is_idle else change.edits:
            edit.apply(session, self.table, counts)
        if update and is_merged:
            merge = Merge(stage.relation, stage.rows, stage.columns, match, update.match, update.assignments)
            counts.rows_written += session.merge(self.table, merge)
        elif stage.rows and not is_idle:
            additions = change.additions(session.searchable(self.relation, change.key))
            counts.rows_written += session.insert(self.table, stage.columns, additions)

    def _has_news(self, change: Change, update: Edit) -> bool:
        """One look costs less than an UPDATE and an INSERT that find nothing to do, as most small merges do."""
        pairs = f"{change.stage.relation} AS s LEFT JOIN {self.table} AS t ON {change.is_known}"
        is_news = f"t.{change.key[0].sql} IS NULL OR {update.match}"
        return bool(self.session.fetch(f"SELECT 1 FROM {pairs} WHERE {is_news} LIMIT 1"))


def table_destination(session: Session, table: Table) -> TableDestination:
    if session.dialect != "spark":
        return TableDestination(session, table)
    from sqlpipe.load.cluster.tables import SparkTable

    return SparkTable(session, table)  # type: ignore[arg-type]


def publish_view(session: Session, view: Table, sql: str, audit: Audit | None = None) -> None:
    with TableDestination(session, view).locked(), session.transaction():
        session.replace_view(view, sql)
        if audit:
            audit(session, str(view))
