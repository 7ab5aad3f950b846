"""A model's SELECT as the source of a load."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.state import digest
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.models import NewRows, Node
from sqlpipe.spec.tables import Column, Columns, find_column
from sqlpipe.sql.lexer import split_statements, words
from sqlpipe.sql.statements import names
from sqlpipe.sql.values import bind

if TYPE_CHECKING:
    from sqlpipe.sql.lineage import Lineage


def lineage_of(text: SqlText, dialect: str) -> "Lineage":
    from sqlpipe.sql import lineage

    datasets = {repr(value): value for value in text.values if isinstance(value, Dataset)}
    aliases = {key: f"_sqlpipe_dataset_{index}" for index, key in enumerate(datasets)}

    def expand(value: Dataset | NewRows) -> str:
        if isinstance(value, NewRows):
            return f"{lineage.NEW_ROWS}({value.column})"
        return aliases[repr(value)] if value.sample is None else f"(SELECT * FROM {aliases[repr(value)]} LIMIT 1)"

    sql = next(iter(split_statements(bind(text, dialect, expand), dialect)), "")
    return lineage.Lineage(sql, dialect, {alias: key for key, alias in aliases.items()})


class ModelReading(Reading):
    """Datasets on other systems are fetched first, with only the columns and rows that the model can use."""

    writer = "model"

    def __init__(self, reader: Reader, session: Session, node: Node, text: SqlText) -> None:
        self.reader, self.session, self.node, self.text, self.label = reader, session, node, text, node.name
        self._cursor = node.write.cursor if node.write else None
        self._by_hand = any(isinstance(value, NewRows) for value in text.values)
        self._datasets = {repr(value): value for value in text.values if isinstance(value, Dataset)}
        self._queries: dict[Window | None, Query] = {}
        if self._cursor:
            self._lineage.check_incremental()

    @cached_property
    def identity(self) -> object:
        assert self.node.render is not None
        connections = self.reader.connections
        addresses = [
            connections[dataset.connection].address for dataset in self._datasets.values() if dataset.connection
        ]
        text = self.node.render(timeless=True)
        return words(bind(text, connections.dialect, digest), connections.dialect), addresses

    @property
    def definition(self) -> object:
        return None

    @cached_property
    def _remote(self) -> dict[str, Query]:
        found = {key: self.reader.dataset(dataset, self.session) for key, dataset in self._datasets.items()}
        return {key: query for key, query in found.items() if query.session is not self.session}

    @cached_property
    def _lineage(self) -> "Lineage":
        return lineage_of(self.text, "duckdb" if self.node.local_render else self.reader.connections.dialect)

    @cached_property
    def _origin(self) -> tuple[str, Column] | None:
        """The remote dataset, and its column, that the watermark can be sent to."""
        if not (self._cursor and self._remote):
            return None
        key, name = (self._lineage.filtered() if self._by_hand else self._lineage.origin(self._cursor)) or ("", "")
        column = find_column(self._remote[key].columns(), name) if key in self._remote else None
        return (key, self._remote[key].session.as_cursor(self._remote[key], column)) if column else None

    @cached_property
    def _is_ordered_remotely(self) -> bool:
        origin = self._origin and self._lineage.origin(self._cursor or "")
        return bool(
            self._origin
            and origin
            and (origin[0], origin[1].lower()) == (self._origin[0], self._origin[1].name.lower())
        )

    @cached_property
    def _columns(self) -> Columns:
        return self._bind(lambda _: "TRUE", lambda _, query: query.select(rest="WHERE FALSE")).columns()

    def columns(self) -> Columns:
        return self._columns

    def _bind(self, new_rows: Callable[[str], str], remote: Callable[[Dataset, Query], Query]) -> Query:
        sql = self.reader.select(self.text, self.session, new_rows=new_rows if self._cursor else None, remote=remote)
        return Query(self.session, sql)

    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query:
        if window not in self._queries:
            self._queries[window] = self._rows(cursor, window)
        return self._queries[window]

    def _rows(self, cursor: Column | None, window: Window | None) -> Query:
        is_filtered_here = cursor and window and not self._is_ordered_remotely

        def new_rows(sql: str) -> str:
            return window.condition(self.session, sql, cursor) if cursor and window and is_filtered_here else "TRUE"

        def narrow(dataset: Dataset, query: Query) -> Query:
            columns, key = query.columns(), repr(dataset)
            used = self._lineage.columns_used(key, [column.name for column in columns])
            sends = (
                self._origin
                and self._origin[0] == key
                and (self._is_ordered_remotely or self._origin[1].type != "VARCHAR")
            )
            rest = (
                f"WHERE {window.condition(query.session, self._origin[1].sql, self._origin[1])}"
                if window and self._origin and sends
                else ""
            )
            return query.select(names(column for column in columns if column.name in used), rest)

        query = self._bind(new_rows, narrow)
        return (
            query.select(rest=f"WHERE {new_rows(cursor.sql)}")
            if cursor and is_filtered_here and not self._by_hand
            else query
        )

    def cursors(self, cursor: Column, window: Window | None) -> tuple[Query, Column]:
        if not (self._origin and self._is_ordered_remotely):
            return self.rows(cursor, window), cursor
        query, column = self._remote[self._origin[0]], self._origin[1]
        return query.select(
            rest=f"WHERE {window.condition(query.session, column.sql, column)}" if window else ""
        ), column

    def is_quiet(self, surveyed: Query) -> bool:
        # Remote rows that were fetched before the survey may already lack a late commit.
        return (surveyed.session is not self.session or not self._remote) and surveyed.session.is_quiet()
