"""A Spark table as a destination.

Rows and state cannot change as one. So a publish first records what it means to do, and whoever comes next
completes one that was cut short.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from sqlpipe.connections.session import Query
from sqlpipe.connections.spark.catalog import Stored, has_merge
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.load import schema
from sqlpipe.load.cluster.changes import Increment
from sqlpipe.load.cluster.ledger import ViewLedger
from sqlpipe.load.cluster.refusals import check_text, refuse_the_rest, rehearse
from sqlpipe.load.destination import Audit, Change, Counts, Edit, Stage
from sqlpipe.load.state import State
from sqlpipe.load.tables import TableDestination
from sqlpipe.spec.errors import SqlError, SqlpipeError, unsupported
from sqlpipe.spec.tables import Columns, Table, quote
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import names

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"


class SparkTable(TableDestination):
    session: SparkSession

    def __init__(self, session: SparkSession, table: Table) -> None:
        super().__init__(session, table)
        self._views = ViewLedger(session, table)
        self._write = Write(mode="replace")

    def accept(self, write: Write) -> None:
        refuse_the_rest(write)
        self._write = write

    @contextmanager
    def locked(self) -> Iterator[None]:
        session = self.session
        with session.lock(self.table):
            session.create_schema(self.table)
            there = session.names(self.table, "_sqlpipe_sta*")
            self._views.read(there)
            self._stages = [self.table.beside(name) for name in there if name.startswith(self._stage_name(""))]
            try:
                if self._views.pending:
                    self._complete()
                self._drop_stages()
                if vars(self).pop("_stored", None):
                    # It was looked at before the lock was held, and the session remembers its files.
                    with suppress(SqlError):
                        session.execute(f"REFRESH TABLE {self.table}")
                yield
            finally:
                with session.tidying():
                    self._drop_stages()

    @cached_property
    def _stored(self) -> Stored | None:
        """As the load found it."""
        return self.session.stored(self.table)

    def _new_stage(self) -> Table:
        """Never the same name twice, since a failed statement can leave its folder behind."""
        self._stages.append(self.table.beside(f"{self._stage_name('')}_{os.urandom(4).hex()}"))
        return self._stages[-1]

    def _drop_stages(self) -> None:
        """Less one that holds the only copy of the rows."""
        while self._stages and "stage" not in self._views.pending:
            self.session.discard(self._stages.pop())

    def _complete(self) -> None:
        pending = self._views.pending
        state = State.decode(pending["state"])
        if "stage" in pending:
            if self.session.kind(stage := self.table.beside(pending["stage"])):
                self._put(stage, pending["how"], tuple(pending["partition_by"]))
            elif pending["how"] != "swap":
                # Someone dropped it, to give the load up.
                state = self._views.state
        else:
            # A statement that outlived its client fails once its stage is gone.
            self._drop_stages()
            rows = self.session.count(self.relation) if self.session.kind(self.table) else pending["before"]
            if rows == pending["before"] or rows != pending["after"]:
                state = self._views.state
            if rows not in (pending["before"], pending["after"]):
                self._views.save(state)
                raise SqlpipeError(
                    f"a load into {self.label} was cut short, and the table has changed since",
                    hint="Its rows may be there already. Look before you retry it, which would add them.",
                )
        self._views.save(state)

    def read_state(self, *, will_save: bool) -> State:
        return self._views.state

    def save_state(self, state: State) -> None:
        self._views.save(state)

    def is_view(self) -> bool:
        return bool(self._stored and self._stored.kind == "view")

    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        if whole and self._is_kept(write) and self.is_view():
            raise SqlpipeError(
                f"{self.label} is a view, and rows go into a table", hint="Drop it, or use another name."
            )
        session, table = self.session, self._new_stage()
        keys = write.partition_by if whole and not self._is_kept(write) else ()
        if query.session is not session and not keys:
            return Stage(session, str(table), session.receive(table, query), query.inferred, table)
        sql = session.imported(query, table)
        if keys and not has_merge(session.format):
            sql = check_text(sql, session.describe(sql), keys)
        rows = session.create_as(table, sql, layout=self._layout(keys))
        return Stage(session, str(table), rows, query.inferred, table)

    def _is_kept(self, write: Write) -> bool:
        return bool(self._stored) and not write.owns_table

    def _layout(self, keys: tuple[str, ...]) -> str:
        return f"USING {self.session.format}" + f" PARTITIONED BY ({', '.join(map(quote, keys))})" * bool(keys)

    def replace(self, stage: Stage, write: Write, state: State, audit: Audit | None) -> None:
        if audit:
            audit(self.session, f"({stage.select})")
        if write.cursor or write.mode == "merge":
            self._warn_of_later_loads(write)
        if not self._is_kept(write):
            self._publish(stage, "swap", write.partition_by, state)
            return
        existing = self.columns() or ()
        policy = "sync_all_columns" if write.full_refresh else write.schema_change
        reshape, fitted = schema.fit(stage, existing, policy, self.label)
        reshape.apply(self.session, self.table)
        self._publish(self._checked(fitted), "overwrite", (), state)

    def _warn_of_later_loads(self, write: Write) -> None:
        planned = Stored("table", self.session.format, write.partition_by)
        stored = self._stored if self._stored and self._is_kept(write) else planned
        if not (has_merge(stored.format) or self._rewrites or _is_by_partition(write, stored)):
            self.session.control.notice(f"{self._no_merge(stored).message}, so a later load will be refused")

    def _checked(self, stage: Stage) -> Stage:
        """Rows in a table of their own, with nothing left to fail once the destination has been emptied."""
        assert self._stored is not None
        is_ready = stage.table and self.session.columns(stage.table) == stage.columns
        sql = self._fitting(stage.select, stage.columns)
        return stage if is_ready and sql == stage.select else self.stage(stage.query(sql), self._write, whole=False)

    def _fitting(self, sql: str, columns: Columns) -> str:
        stored = self._stored
        if not stored or has_merge(stored.format):
            return sql
        return check_text(sql, columns, stored.partition_by, dict(stored.widths))

    def _rehearse(self, stage: Stage) -> None:
        """Before rows go into the table that is there."""
        if self._stored and self._stored.is_text:
            assert stage.table is not None
            rehearse(self.session, stage.table, self.table, dict(self._stored.widths))

    def _publish(self, stage: Stage, how: str, keys: tuple[str, ...], state: State, *, is_sole: bool = False) -> None:
        """`is_sole` says that no source could give these rows again."""
        assert stage.table is not None
        stored = self._stored
        if stored and how == "overwrite" and stored.spares_partitions and stored.is_external:
            hint = "Replace its partitions with 'replace_by', or make it with USING in place of STORED AS."
            raise unsupported(f"replacing all of {self.label}, an external Hive table with partitions,", hint=hint)
        if how != "swap":
            self._rehearse(stage)
        # Between two renames, the stages hold the only copies of the table.
        is_sole |= bool(stored) and not has_merge(self.session.format)
        if is_sole or how != "swap" or not self._views.holds(state):
            self._views.intend(state, stage=stage.table.name, how=how, partition_by=keys)
        self._put(stage.table, how, keys)
        self._views.save(state)

    def _put(self, stage: Table, how: str, keys: tuple[str, ...]) -> None:
        """It can be done again after any part of it."""
        stored = self.session.stored(self.table)
        if how == "swap":
            self._swap_in(stage, keys, stored)
        else:
            self._overwrite(stage, stored, is_whole=how != "partitions")

    def _overwrite(self, stage: Table, stored: Stored | None, *, is_whole: bool) -> None:
        session, fields = self.session, names(self.session.columns(stage) or ())
        session.configure(_OVERWRITE_MODE, "static" if is_whole else "dynamic")
        try:
            if is_whole and stored and stored.spares_partitions:
                session.execute(f"TRUNCATE TABLE {self.table}")
            session.execute(f"INSERT OVERWRITE {self.table} ({fields}) SELECT {fields} FROM {stage}")
        except SqlError as error:
            if stored and has_merge(stored.format):
                # Nothing has changed, and rows that a constraint refuses must not be tried at every later load.
                self._views.save(self._views.state)
            else:
                error.hint = f"The rows wait in {stage.label}, and the next load tries again. To give up, drop that."
            raise

    def _swap_in(self, stage: Table, keys: tuple[str, ...], stored: Stored | None) -> None:
        session, table = self.session, self.table
        if has_merge(session.format):
            if stored and stored.format.lower() != session.format.lower():
                session.drop(table)
            session.execute(f"CREATE OR REPLACE TABLE {table} {self._layout(keys)} AS SELECT * FROM {stage}")
            return
        # Readers have no table between these statements, so a stop must not come there.
        with session.unstoppable():
            if stored and stored.kind == "view":
                session.drop(table)
            elif stored:
                session.execute(f"ALTER TABLE {table} RENAME TO {self._new_stage()}")
            session.execute(f"ALTER TABLE {stage} RENAME TO {table}")
        self._stages = [each for each in self._stages if each != stage]

    @property
    def _rewrites(self) -> bool:
        return self.session.database.settings.merge == "rewrite"

    def _no_merge(self, stored: Stored) -> SqlpipeError:
        what = "a merge into" if self._write.mode == "merge" else "a watermark on"
        hint = (
            "Give the connection 'format: delta' or 'format: iceberg', and rebuild the table. "
            "Or give it 'merge: rewrite', to write the whole table again at each load."
        )
        return SqlpipeError(f"{what} {self.label} needs MERGE, which the format {stored.format} lacks", hint=hint)

    def columns(self) -> Columns | None:
        stored, write = self._stored, self._write
        is_increment = (write.mode == "merge" or write.cursor) and not write.full_refresh
        if stored and stored.kind == "table" and is_increment:
            can = has_merge(stored.format) or self._rewrites or _is_by_partition(write, stored)
            if not can and self.session.fetch(f"SELECT 1 FROM {self.table} LIMIT 1"):
                raise self._no_merge(stored)
        return super().columns() if stored else None

    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None:
        assert self._stored is not None
        session, stored, write = self.session, self._stored, self._write
        increment = Increment(change, self.relation, self.columns() or ())
        before, added, *met = increment.tally()
        edits = [edit for edit, rows in zip(change.edits, met, strict=True) if rows]
        after = before + added - sum(rows for edit, rows in zip(change.edits, met, strict=True) if not edit.assignments)
        is_reshaped = (change.reshape.retyped or change.reshape.dropped) and write.owns_table
        is_in_place = has_merge(stored.format) or not edits or _is_by_partition(write, stored)
        if is_reshaped or not is_in_place:
            self._rewrite(increment, after, state, audit)
        else:
            if audit:
                audit(session, session.for_audit(increment.result))
            change.reshape.apply(session, self.table)
            self._edit_in_place(increment, edits, state, (before, added, after))
        counts.rows_written += added
        for edit, rows in zip(change.edits, met, strict=True):
            edit.count(rows, counts)

    def _edit_in_place(
        self, increment: Increment, edits: list[Edit], state: State, tally: tuple[int, int, int]
    ) -> None:
        assert self._stored is not None
        before, added, after = tally
        needs_checks = edits or self._stored.partition_by or self._stored.is_text
        if not has_merge(self._stored.format) and added and needs_checks:
            rows = self._checked(Stage(self.session, increment.additions, added, known_columns=increment.columns))
            if edits:
                self._publish(rows, "partitions", (), state)
                return
            self._rehearse(rows)
            increment.additions = rows.relation
        if added and state.loads != self._views.state.loads:
            # The next writer counts the rows, to learn whether these were added.
            self._views.intend(state, before=before, after=after)
        for sql in increment.statements(self.table, edits, adds=bool(added)):
            self.session.execute(sql)
        self._views.save(state)

    def _rewrite(self, increment: Increment, expected: int, state: State, audit: Audit | None) -> None:
        assert self._stored is not None
        write, keys = self._write, self._stored.partition_by
        sql = self._fitting(increment.result, increment.columns)
        whole = write.model_copy(update={"partition_by": keys})
        stage = self.stage(Query(self.session, sql), whole, whole=True)
        if stage.rows != expected:
            hint = "Keep one row for each key before the sink, with an aggregate or a rank."
            raise SqlpipeError(f"more than one row would update the same row of {self.label}", hint=hint)
        if audit:
            audit(self.session, stage.relation)
        if not write.owns_table:
            increment.change.reshape.apply(self.session, self.table)
        self._publish(stage, "swap" if write.owns_table else "overwrite", keys, state, is_sole=True)


def _is_by_partition(write: Write, stored: Stored) -> bool:
    """Whether the groups that it replaces are the table's partitions."""
    groups = {name.lower() for name in write.replace_by}
    return bool(groups) and groups == {name.lower() for name in stored.partition_by} and not write.cursor
