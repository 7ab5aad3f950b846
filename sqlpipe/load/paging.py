"""Stages one ordered stream a page at a time, so that a kill costs one page."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from sqlpipe.connections import streams
from sqlpipe.connections.session import Query, Session, Stream
from sqlpipe.load import keys
from sqlpipe.load.destination import Destination, Stage
from sqlpipe.load.state import Checkpoint, State
from sqlpipe.load.watermark import Window, window_after
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql import types
from sqlpipe.sql.statements import all_of, names
from sqlpipe.sql.values import literal

if TYPE_CHECKING:
    import pyarrow as pa

_ROW = Column("_sqlpipe_row", "BIGINT")
"""Numbers the staged rows in the source's order. The last one is the resume position, so it commits with its page."""
_LATE = 0
"""The number of rows that were read out of that order."""


class Pages:
    def __init__(self, destination: Destination, state: State, writer: str, write: Write) -> None:
        self.destination, self.state, self.writer, self.write = destination, state, writer, write
        self.session, self.table = destination.session, destination.page_table(writer)
        self.rows_read, self.is_resumed = 0, False

    def stage(
        self, source: Callable[[Window | None], Query], window: Window | None, token: str, checkpoint: Checkpoint
    ) -> tuple[Stage, Checkpoint]:
        """Reads what is not staged yet. A resumed read keeps the checkpoint of its first start."""
        query = source(window)
        stage = partial(self._stage, query, source, window, token, checkpoint)
        # DuckDB would sort files in memory.
        is_sorted_apart = query.is_scan and query.session.database is not self.session.database
        return query.session.in_little_memory(stage, len(query.columns())) if is_sorted_apart else stage()

    def _stage(
        self,
        query: Query,
        source: Callable[[Window | None], Query],
        window: Window | None,
        token: str,
        checkpoint: Checkpoint,
    ) -> tuple[Stage, Checkpoint]:
        # A group that is replaced whole has no key to tell a row staged twice, so its rows stay together.
        ordering = self.write.replace_by or (*filter(None, [self.write.cursor]), *self.write.unique_key)
        order = tuple(dict.fromkeys(pick_columns(query.columns(), ordering, "page order")))
        begun, first_checkpoint = self.state.paging.get(self.writer, (None, checkpoint))
        resumes = self.is_resumed = begun == token and self.session.columns(self.table) is not None
        position, last = self._rewind(query.session, order, first_checkpoint) if resumes else ("TRUE", 0)
        is_outgrown = False
        if last and self.write.cursor:
            recent = source(window_after(first_checkpoint, self.write))
            is_outgrown = not self._catch_up(
                recent.select(rest=f"WHERE CASE WHEN {position} THEN 1 END IS NULL"), order
            )
        sort = ", ".join(_ascending(query, column) for column in order)
        with query.session.read(query.select(rest=f"WHERE {position} ORDER BY {sort}").sql, ordered=True) as stream:
            columns = (*stream.columns, _ROW)
            if not resumes:
                # Before the new token is saved, which beside files is no part of the transaction.
                self.session.discard(self.table)
                with self.session.transaction():
                    self.session.create(self.table, columns)
                    self.state.paging[self.writer] = (token, checkpoint)
                    self.destination.save_state(self.state)
            is_outgrown |= resumes and query.session.is_loose(query.sql) and not self._holds(stream.columns)
            if not is_outgrown:
                self._append(stream, last + 1)
        if is_outgrown:
            del self.state.paging[self.writer]
            return self._stage(query, source, window, token, checkpoint)
        self.session.analyze(self.table)
        staged = tuple(column for column in self.session.columns(self.table) or () if column.name != _ROW.name)
        rows = self.session.fetch(f"SELECT count(*) FROM {self.table}")[0][0]
        stage = Stage(self.session, str(self.table), rows, query.inferred, self.table, staged)
        return stage, self.state.paging.pop(self.writer)[1]

    def _append(self, stream: Stream, first_row: int) -> None:
        """The source goes on to its next batch while pages commit."""
        cached = 0
        with streams.ahead(stream.batches) as batches:
            for page in _pages(streams.reader(stream.batches.schema, batches), self.write.page_size or 1, first_row):
                self.rows_read += self.session.append(self.table, Stream((*stream.columns, _ROW), page.to_reader()))
                if (cached := cached + page.nbytes) >= streams.BATCH_BYTES:
                    self.session.trim_cache()
                    cached = 0

    def _catch_up(self, behind: Query, order: Columns) -> bool:
        """Restages the overlap that lies behind the position. False if the pages' types cannot take it."""
        session, (cursor,) = self.session, pick_columns(behind.columns(), (self.write.cursor or "",), "cursor")
        # The overlap may be most of the pages, so first only its cursors and keys are compared.
        marks = self._staged(behind.select(names(dict.fromkeys((*order, cursor)))))
        known = session.fetch(f"SELECT count(*) FROM {self.table} AS t WHERE {self._among(marks, marks.columns)}")
        if known[0][0] == marks.rows:
            if self.write.replace_by:
                return True
            behind = behind.select(rest=f"WHERE {behind.session.is_null(cursor.sql, cursor)}")
        if not (late := self._staged(behind)).rows:
            return True
        if not self._holds(late.columns):
            return False
        session.execute(f"DELETE FROM {self.table} AS t WHERE {self._among(late, order)}")
        numbered = f"SELECT {names(late.columns)}, {_LATE} AS {_ROW.sql} FROM {late.relation} AS s"
        self.rows_read += session.insert(self.table, (*late.columns, _ROW), numbered)
        return True

    def _staged(self, query: Query) -> Stage:
        return self.destination.stage(query, self.write, whole=False)

    def _among(self, stage: Stage, columns: Columns) -> str:
        key = pick_columns(stage.columns, tuple(each.name for each in columns), "page order")
        source = self.session.searchable(stage.relation, key)
        return f"EXISTS (SELECT 1 FROM {source} AS s WHERE {keys.matching(stage, key)})"

    def _holds(self, columns: Columns) -> bool:
        """Whether the staged pages' types take the rest of the rows, whose types were chosen by their values."""
        session = self.session
        incoming = session.describe(f"SELECT {session.nulls(columns)}")
        pairs = zip(session.columns(self.table) or (), incoming, strict=False)
        return all(session.widest(there, column) == there for there, column in pairs)

    def _rewind(self, source: Session, order: Columns, checkpoint: Checkpoint) -> tuple[str, int]:
        """Takes back the rows at the last position, which the source may have more of. Gives the filter to go on."""
        session, table = self.session, self.table
        staged = pick_columns(session.columns(table) or (), tuple(column.name for column in order), "page order")
        session.execute(f"DELETE FROM {table} WHERE {_ROW.sql} = {_LATE}")
        if not self.write.replace_by and checkpoint.value and types.family(order[0].type) == "time":
            # Rows dated in the future sort last, and would hide what has changed since.
            future = f"{session.sortable(staged[0].sql, staged[0])} > {session.constant(checkpoint.value, staged[0])}"
            session.execute(f"DELETE FROM {table} WHERE {future}")
        values = ", ".join(
            column.sql if column.type == "BLOB" else session.as_text(column.sql, column) for column in staged
        )
        rows = session.fetch(f"SELECT {_ROW.sql}, {values} FROM {table} ORDER BY 1 DESC LIMIT 1")
        if not rows:
            return "TRUE", 0
        last, *position = rows[0]
        is_tied = all_of(session.same(f"t.{column.sql}", f"s.{column.sql}", column) for column in staged)
        last_row = f"(SELECT {names(staged)} FROM {table} WHERE {_ROW.sql} = {last} LIMIT 1)"
        session.execute(f"DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 FROM {last_row} AS s WHERE {is_tied})")
        session.control.notice("resuming after the pages that an earlier attempt staged")
        return _from(source, order, position), last


def _place(source: Session, sql: str, column: Column) -> str:
    """Only exact ties are taken back at a resume, so the order may have no others."""
    return source.strictly(source.sortable(sql, column), column)


def _ascending(query: Query, column: Column) -> str:
    """With NULLs first, which is left unsaid if there are none, so that an ordinary index can give the order."""
    place = _place(query.session, f"q.{column.sql}", column)
    return place if query.session.is_never_null(query, column) else f"{place} NULLS FIRST"


def _from(source: Session, order: Columns, position: list[str | bytes | None]) -> str:
    """Rows at or after a position, in an order with NULLs first."""
    condition = "TRUE"
    for column, value in reversed(list(zip(order, position, strict=True))):
        name = _place(source, column.sql, column)
        if value is None:
            condition = f"({name} IS NOT NULL OR {condition})"
        else:
            bound = source.constant(value, column) if isinstance(value, str) else literal(value, source.dialect)
            bound = source.strictly(bound, column)
            condition = f"({name} >= {bound} AND ({name} > {bound} OR {condition}))"
    return condition


def _pages(batches: "pa.RecordBatchReader", size: int, first_row: int) -> Iterator["pa.Table"]:
    import pyarrow as pa

    for page in streams.rechunk(batches, size):
        yield page.append_column(_ROW.name, pa.arange(first_row, first_row + page.num_rows))
        first_row += page.num_rows
