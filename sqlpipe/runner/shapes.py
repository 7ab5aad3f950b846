"""The columns that nodes would have, found by having the target bind their SQL. No row is read."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlpipe.connections.reader import Reader
from sqlpipe.load import contracts, snapshots
from sqlpipe.load.copies import CopyReading
from sqlpipe.load.destination import Stage
from sqlpipe.load.state import digest
from sqlpipe.load.strategies import DELETED_AT
from sqlpipe.load.tables import TableDestination
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql.locate import located
from sqlpipe.sql.selects import reading, under
from sqlpipe.sql.statements import nulls
from sqlpipe.sql.values import bind


class Unforeseen(SqlpipeError):
    """A node's SQL is written from the rows of a table that is not built yet."""


class Shapes:
    def __init__(self, reader: Reader, graph: Graph, known: dict[str, Columns] | None = None) -> None:
        self.reader, self.graph = reader, graph
        self.session = reader.target
        self.known = {} if known is None else known

    def type_name(self, column: Column) -> str:
        """In the dialect that the project is written in."""
        return self.session.type_name(column) if self.reader.connections.dialect != "duckdb" else column.type

    def no_rows(self, columns: Columns) -> SqlText:
        typed = (Column(column.name, self.type_name(column)) for column in columns)
        return SqlText(f"SELECT {nulls(typed)} WHERE 1 = 0")

    def describe(self, text: SqlText) -> Columns:
        with located(text):
            for dataset in (value for value in text.values if isinstance(value, Dataset)):
                self.reader.dataset(dataset, self.session)
            return self.session.describe(self.select(text))

    def select(self, text: SqlText) -> str:
        return self.reader.select(text, self.session, new_rows=lambda _: "1 = 1")

    def of(self, name: str) -> Columns:
        """Those of its table if that is there, or else those that a build would give it."""
        missing: dict[str, tuple[str, ...]] = {}
        waiting = [name]
        for each in waiting:
            node = self.graph.nodes[each]
            if each not in self.known and each not in missing:
                if node.table and not node.location and (stored := self.session.columns(node.table)):
                    self.known[each] = stored
                else:
                    missing[each] = node.parents
                    waiting += node.parents
        for node in (node for each, node in self.graph.nodes.items() if each in missing):
            self.learn(node)
        return self.known[name]

    def learn(self, node: Node) -> Columns:
        """Those that a build would give it. Its parents' must be known."""
        if node.kind == "source":
            columns = self._source(node)
        elif node.copy:
            columns = CopyReading(self.reader, node.copy, self.session).columns()
        else:
            columns = self.describe(self._over_parents(node))
        if node.contract:
            columns = contracts.check_columns(node.contract, columns, self.session)
        if node.write and node.write.snapshot and node.table:
            stage = Stage(self.session, f"(SELECT {self.session.nulls(columns)})", 0)
            columns = snapshots.Versions(stage, node.write, TableDestination(self.session, node.table)).first().columns
        elif node.write and node.write.deletes == "mark":
            columns += (DELETED_AT,)
        self.known[node.name] = columns
        return columns

    def _source(self, node: Node) -> Columns:
        if node.location:
            return self.describe(SqlText.join("SELECT * FROM ", node.location))
        assert node.table is not None
        if stored := self.session.columns(self.session.find(node.table)):
            return stored
        seeds = (each for each in self.graph.nodes.values() if each.kind == "seed" and each.table)
        if seed := next((each for each in seeds if str(each.table).lower() == str(node.table).lower()), None):
            return self.learn(seed)
        if not node.columns:
            hint = "Load it first, or give its columns a 'data_type'."
            raise SqlpipeError(f"the source table {node.table.label} does not exist", node.place, hint)
        return self.describe(SqlText(f"SELECT {nulls(Column(name, kind) for name, kind in node.columns.items())}"))

    def check_increment(self, node: Node, columns: Columns) -> None:
        """Binds the SELECT that builds on the node's own table."""
        with suppress(Unforeseen):
            self.describe(self._over_parents(node, columns))

    def _over_parents(self, node: Node, this: Columns | None = None) -> SqlText:
        assert node.render is not None
        inputs = {name: self.no_rows(self.known[name]) for name in node.parents if name in self.known}
        own = self.no_rows(this) if this else None
        try:
            return self.over(node, inputs, own, incremental=bool(this))
        except SqlError:
            pass
        try:
            # The template has a query of its own, which needs the real tables.
            text = node.render(incremental=bool(this))
        except SqlError as error:
            raise Unforeseen(f"its template queries what is not built yet: {error.message}", node.place) from error
        tables = {self.graph.nodes[name].table: rows for name, rows in inputs.items()} | {node.table: own}
        return reading(
            {table: rows for table, rows in tables.items() if table and rows}, text, self.reader.connections.dialect
        )

    def over(
        self,
        node: Node,
        inputs: Mapping[str, SqlText],
        this: SqlText | None = None,
        scope: Mapping[str, Any] | None = None,
        *,
        incremental: bool = False,
    ) -> SqlText:
        """The node's SELECT, with other SELECTs in the place of the nodes that it reads, and of its own table."""
        assert node.render is not None
        dialect, names, ctes = self.reader.connections.dialect, dict[str, str](), dict[str, SqlText]()
        for name, rows in inputs.items():
            if self.graph.is_dbt and name in self.graph.nodes:
                # A dbt project's refs make a CTE of this by themselves, and can then be asked for their columns.
                names[name] = f"(\n{bind(rows, dialect, str)}\n)"
            else:
                ctes[names.setdefault(name, alias(name))] = rows
        text = node.render(incremental=incremental, stand_ins=names, scope=scope)
        if this and node.table:
            text = reading({node.table: this}, text, dialect)
        return under(ctes, text, dialect)


def alias(name: str) -> str:
    return f"_sqlpipe_{digest(name)}"
