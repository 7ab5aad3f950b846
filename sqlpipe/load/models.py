"""A model's SELECT as the source of a load."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.ledger import state_of
from sqlpipe.load.state import digest
from sqlpipe.load.watermark import Reading, Window
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph, reach
from sqlpipe.spec.models import NewRows, Node, Renderer
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import Column, Columns, find_column
from sqlpipe.sql import types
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

    def __init__(
        self, reader: Reader, session: Session, node: Node, graph: Graph, render: Renderer, text: SqlText
    ) -> None:
        self.reader, self.session, self.node, self.text, self.label = reader, session, node, text, node.name
        self._graph, self._render = graph, render
        self._cursor = node.write.cursor if node.write else None
        self._by_hand = any(isinstance(value, NewRows) for value in text.values)
        self._datasets = {repr(value): value for value in text.values if isinstance(value, Dataset)}
        self._fetches = {key: fetch for key, each in self._datasets.items() if (fetch := reader.fetch(each))}
        self.fetches = list(self._fetches.values())
        self._queries: dict[Window | None, Query] = {}
        if self._cursor:
            self._lineage.check_incremental()

    def fetched_cursor(self) -> tuple[Fetch, str] | None:
        key, name = self._lineage.origin(self._cursor or "") or ("", "")
        filtered, there = self._lineage.filtered() or ("", "") if self._by_hand else (key, name)
        is_straight = key in self._fetches and (key, name.lower()) == (filtered, there.lower())
        return (self._fetches[key], name) if is_straight else None

    def has_columns(self, existing: Columns, *, joins: bool) -> bool:
        for fetch in self.fetches:
            if fetch.is_blank and not fetch.dataset.columns:
                hint = "Declare its 'columns' to read it as no rows."
                raise SqlpipeError(f"{fetch.dataset.label} has no records, so its columns are unknown", hint=hint)
        return True

    def whole(self) -> Reading:
        if repr(text := self._render()) == repr(self.text):
            return self
        return ModelReading(self.reader, self.session, self.node, self._graph, self._render, text)

    def _wording(self, node: Node) -> object:
        assert node.render is not None
        dialect = self.reader.connections.dialect
        return words(bind(node.render(timeless=True), dialect, digest), dialect)

    @once
    def identity(self) -> object:
        connections = self.reader.connections
        addresses = [
            connections[dataset.connection].address for dataset in self._datasets.values() if dataset.connection
        ]
        return self._wording(self.node), addresses

    @once
    def definition(self) -> object:
        """The views that it reads through, whose SQL decides its rows as much as its own does."""
        nodes, unstored = self._graph.nodes, self._graph.parents_stored_as("view", "ephemeral")
        views = (nodes[name] for name in sorted(reach(unstored, unstored[self.node.name])))
        return [self._wording(view) for view in views if view.materialized == "view" and not view.missing_vars]

    @once
    def _remote(self) -> dict[str, Query]:
        found = {key: self.reader.dataset(dataset, self.session) for key, dataset in self._datasets.items()}
        return {key: query for key, query in found.items() if query.session is not self.session}

    @once
    def _lineage(self) -> "Lineage":
        return lineage_of(self.text, "duckdb" if self.node.local_render else self.reader.connections.dialect)

    @once
    def _origin(self) -> tuple[str, Column] | None:
        """The remote dataset, and its column, that the watermark can be sent to."""
        if not (self._cursor and self._remote):
            return None
        key, name = (self._lineage.filtered() if self._by_hand else self._lineage.origin(self._cursor)) or ("", "")
        column = find_column(self._remote[key].columns(), name) if key in self._remote else None
        return (key, self._remote[key].session.as_cursor(self._remote[key], column)) if column else None

    @once
    def _is_ordered_remotely(self) -> bool:
        origin = self._origin and self._lineage.origin(self._cursor or "")
        return bool(
            self._origin
            and origin
            and (origin[0], origin[1].lower()) == (self._origin[0], self._origin[1].name.lower())
        )

    @once
    def _picked(self) -> tuple[str, str] | None:
        """If the model only picks columns of a dataset in another database: that, and the list to SELECT there."""
        if len(self._datasets) != 1:
            return None
        ((key, dataset),) = self._datasets.items()
        if not self.fetches and (
            dataset.path or self.reader.connections.database(dataset.connection) is self.session.database
        ):
            return None
        if not self._lineage.only_picks_columns():
            return None
        columns = self._remote[key].columns()
        there, fields = {(key, column.name.lower()): column for column in columns}, []
        for output in self._outputs:
            found, name = self._lineage.origin(output.name) or ("", "")
            if len(there) < len(columns) or (found, name.lower()) not in there:
                return None
            fields.append(f"{there[found, name.lower()].sql} AS {output.sql}")
        return key, ", ".join(fields)

    @once
    def _outputs(self) -> Columns:
        return self._bind(lambda _: "TRUE", lambda _, query: query.select(rest="WHERE FALSE")).columns()

    def columns(self) -> Columns:
        cursor = find_column(self._outputs, self._cursor or "")
        if not (self._origin and self._is_ordered_remotely and types.family(self._origin[1].type) == "time"):
            return self._outputs
        # A source that keeps times as text still overlaps by `lookback`.
        return tuple(replace(each, type=self._origin[1].type) if each is cursor else each for each in self._outputs)

    def _bind(self, new_rows: Callable[[str], str], remote: Callable[[Dataset, Query], Query]) -> Query:
        sql = self.reader.select(self.text, self.session, new_rows=new_rows if self._cursor else None, remote=remote)
        return Query(self.session, sql)

    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query:
        if window not in self._queries:
            self._queries[window] = self._rows(cursor, window)
        return self._queries[window]

    def _fetched(self, key: str, fields: str, window: Window | None) -> Query:
        """Of a remote dataset, with the watermark if that can be sent to it."""
        query = self._remote[key]
        filtered, column = self._origin or (None, None)
        if window and column and filtered == key and (self._is_ordered_remotely or column.type != "VARCHAR"):
            return query.select(fields, f"WHERE {window.condition(query.session, column.sql, column)}")
        return query.select(fields)

    def _rows(self, cursor: Column | None, window: Window | None) -> Query:
        if self._picked:
            # With nothing to compute here, the rows stream to their stage, and pages resume at the source.
            return self._fetched(*self._picked, window)
        is_filtered_here = cursor and window and not self._is_ordered_remotely

        def new_rows(sql: str) -> str:
            return window.condition(self.session, sql, cursor) if cursor and window and is_filtered_here else "TRUE"

        def narrow(dataset: Dataset, query: Query) -> Query:
            columns, key = query.columns(), repr(dataset)
            used = self._lineage.columns_used(key, [column.name for column in columns])
            fields = names(column for column in columns if column.name in used)
            return self._fetched(key, fields, window) if window else query.select(fields)

        query = self._bind(new_rows, narrow)
        if cursor and is_filtered_here and not self._by_hand:
            return query.select(rest=f"WHERE {new_rows(cursor.sql)}")
        return query

    def cursors(self, cursor: Column, window: Window | None) -> tuple[Query, Column]:
        if self._origin and self._is_ordered_remotely:
            return self._fetched(self._origin[0], "*", window), self._origin[1]
        return self.rows(cursor, window), cursor

    def is_quiet(self, surveyed: Query) -> bool:
        if surveyed.session is self.session and self._remote:
            return False  # Remote rows that were fetched before the survey may already lack a late commit.
        above = reach(self._graph.parents, self.node.parents)
        return surveyed.session.is_quiet() and not any(self._awaits_rows(self._graph.nodes[name]) for name in above)

    def _awaits_rows(self, node: Node) -> bool:
        """Whether a later load may still give this node rows from below its checkpoint."""
        if node.elsewhere or node.table is None or node.materialized == "view":
            return bool(node.write and node.write.cursor)
        return any(checkpoint.unsettled for checkpoint in state_of(self._target, node.table).checkpoints.values())

    @once
    def _target(self) -> Session:
        return self.reader.session(self.reader.connections.database(), self.session)
