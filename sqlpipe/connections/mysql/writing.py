"""Rows into MySQL, as text that serves both for `LOAD DATA` and for the VALUES of an INSERT."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections import storable, streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Stream
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types
from sqlpipe.sql.statements import subquery

_STORABLE = storable.IN_ISO_RANGE | {
    "TIMESTAMP_NS": "isfinite({0}) AND epoch_ns({0}) % 1000 = 0",
}
_LAYOUT = r"""FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '''' LINES STARTING BY '(' TERMINATED BY '),\n'"""


def load_clauses(columns: Columns) -> str:
    """What follows the table's name in `LOAD DATA`. Bytes come as hex, since the file is UTF-8."""
    places = [f"@c{index}" if column.type == "BLOB" else column.sql for index, column in enumerate(columns)]
    decoded = [f"{each.sql} = UNHEX({place})" for each, place in zip(columns, places, strict=True) if place != each.sql]
    return f"CHARACTER SET utf8mb4 {_LAYOUT} ({', '.join(places)}){' SET ' * bool(decoded)}{', '.join(decoded)}"


@contextmanager
def encoded(stream: Stream, engine: DuckDBSession, size: int, *, as_sql: bool) -> Iterator[Iterator[bytes]]:
    """Lines such as `(1,'a',NULL),` in pieces of at most `size` bytes, or else of one line."""
    values = (f"coalesce({_spelled(column, as_sql=as_sql)}, 'NULL')" for column in stream.columns)
    line = "concat('(', " + ", ',', ".join(values) + ", '),\n')"
    with (
        engine.scanning(stream) as rows,
        engine.run(f"SELECT {line} FROM {subquery(rows)}") as batches,
        streams.ahead(piece for batch in batches for piece in _pieces(batch[0], size)) as pieces,
    ):
        yield pieces


def _pieces(lines: pa.Array, size: int) -> Iterator[bytes]:
    if len(lines) > 1 and pc.sum(pc.binary_length(lines)).as_py() > size:
        yield from _pieces(lines[: len(lines) // 2], size)
        yield from _pieces(lines[len(lines) // 2 :], size)
    elif len(lines):
        whole = pa.ListArray.from_arrays([0, len(lines)], lines)
        yield pc.binary_join(whole, "")[0].as_buffer().to_pybytes()


def _spelled(column: Column, *, as_sql: bool) -> str:
    value, family = column.sql, types.family(column.type)
    if column.type == "BLOB":
        return f"""'{"X" * as_sql}''' || hex({value}) || ''''"""
    # Text for a float would be read as a double and rounded again, and the largest float would be out of range.
    through = {"BOOLEAN": "TINYINT", "FLOAT": "DOUBLE", "TIMESTAMP_NS": "TIMESTAMP", types.TIMESTAMPTZ: "TIMESTAMP"}
    value = f"CAST({value} AS {through[column.type]})" if column.type in through else value
    text = storable.checked(column, storable.as_text(value, column), _STORABLE, "MySQL")
    if family == "number" or column.type == "BOOLEAN":
        return text
    if family != "time":
        text = rf"replace(replace({text}, '\', '\\'), '''', '\''')"
    return f"'''' || {text} || ''''"
