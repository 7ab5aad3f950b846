"""The rows of one model that differ between two targets."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Column, Columns, Table, find_column
from sqlpipe.sql import types
from sqlpipe.sql.statements import names
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

# Engines add floating-point numbers in different orders, which moves their last digits.
_SIGNIFICANT_DIGITS = {"DOUBLE": 12, "FLOAT": 6}


class Side(NamedTuple):
    target: str
    reader: Reader
    node: Node

    def rows(self) -> Query:
        if self.node.table is None:
            raise SqlpipeError(f"'{self.node.name}' is stored nowhere", hint="Compare a model that reads it.")
        query = self.reader.dataset(self.node.elsewhere or Dataset(table=str(self.node.table)))
        if not self.node.elsewhere and not query.session.kind(self.node.table):
            hint = f"Run `sqlpipe build --target {self.target}`."
            raise SqlpipeError(f"'{self.node.name}' has not been built on the target '{self.target}'", hint=hint)
        return query


@dataclass(frozen=True)
class Difference:
    rows: "pa.Table"
    """Each row that one target has and the other lacks, after a first column, `only_in`, that names the target."""
    totals: dict[str, int]
    """How many rows each target has."""
    extra_columns: dict[str, list[str]]
    """By target, those that only it has. They are not compared."""

    def __bool__(self) -> bool:
        return bool(self.rows.num_rows or any(self.extra_columns.values()))


def compare(ours: Side, theirs: Side) -> Difference:
    engine, sides = ours.reader.engine(), (ours, theirs)
    queries = [side.rows() for side in sides]
    left, right = (query.columns() for query in queries)
    extra = {
        side.target: [column.name for column in own if not find_column(other, column.name)]
        for side, own, other in ((ours, left, right), (theirs, right, left))
    }
    shared = tuple(_common(column, other) for column in left if (other := find_column(right, column.name)))
    if not shared:
        raise SqlpipeError("the two targets have no column in common")
    tables = [Table(f"side_{number}") for number in (1, 2)]
    totals = {
        side.target: engine.receive(table, query) for side, table, query in zip(sides, tables, queries, strict=True)
    }
    return Difference(_unmatched(engine, dict(zip(totals, tables, strict=True)), shared), totals, extra)


def _common(one: Column, other: Column) -> Column:
    """A type that shows any difference between the two."""
    if wide := types.widest(one.type, other.type):
        return Column(one.name, wide)
    are_numbers = all(types.family(each.type) == "number" or each.native.startswith("numeric") for each in (one, other))
    are_times = types.family(one.type) == types.family(other.type) == "time"
    if "JSON" in (one.type, other.type):
        return Column(one.name, "JSON")
    return Column(one.name, "DOUBLE" if are_numbers else types.TIMESTAMPTZ if are_times else "VARCHAR")


def _unmatched(engine: DuckDBSession, tables: dict[str, Table], columns: Columns) -> "pa.Table":
    """A row counts as often as it occurs."""
    casts = ", ".join(f"CAST({column.sql} AS {column.type}) AS {column.sql}" for column in columns)
    both = " UNION ALL ".join(f"SELECT {string(name)} AS _side, {casts} FROM {table}" for name, table in tables.items())
    keys = ", ".join(map(_key, columns))
    sql = f"""
        SELECT _side AS only_in, {names(columns)} FROM ({both})
        QUALIFY row_number() OVER (PARTITION BY {keys}, _side)
            > count(*) OVER (PARTITION BY {keys}) - count(*) OVER (PARTITION BY {keys}, _side)
        ORDER BY {names(columns)}, _side"""
    with engine.run(sql) as batches:
        return batches.read_all()


def _key(column: Column) -> str:
    if digits := _SIGNIFICANT_DIGITS.get(column.type):
        return f"printf('%.{digits}g', {column.sql} + 0)"
    return f"json({column.sql})" if column.type == "JSON" else column.sql
