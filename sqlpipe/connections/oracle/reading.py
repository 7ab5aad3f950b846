"""Rows out of Oracle, by the driver's Arrow fetch."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections import streams
from sqlpipe.connections.oracle import types
from sqlpipe.connections.session import Query, Stream
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types as hub
from sqlpipe.sql.statements import names, reselect

if TYPE_CHECKING:
    from sqlpipe.connections.oracle.session import OracleSession

_BATCH_ROWS, _ROWS_WITH_LOBS = 16_384, 256
_LOBS = ("CLOB", "NCLOB", "BLOB", "LONG", "LONG_RAW", "JSON", "XMLTYPE")


def read(session: "OracleSession", sql: str, *, ordered: bool) -> Stream:
    columns = _sized(Query(session, sql))
    if (fields := ", ".join(map(types.fetched, columns))) != names(columns):
        sql = reselect(sql, fields, ordered=ordered)
    schema = pa.schema((column.name, streams.arrow_type(column.type)) for column in columns)
    wanted = pa.schema((column.name, _requested(column)) for column in columns)
    size = _ROWS_WITH_LOBS if any(column.native in _LOBS for column in columns) else _BATCH_ROWS
    frames = session.line.connection.fetch_df_batches(sql := session.portable(sql), size=size, requested_schema=wanted)

    def batches() -> Iterator[pa.RecordBatch]:
        while (frame := session.line.call(lambda: next(frames, None), sql, session.control)) is not None:
            arrays = [_exact(*pair) for pair in zip(pa.table(frame).columns, columns, strict=True)]
            yield from pa.Table.from_arrays(arrays, schema=schema).to_batches()

    return Stream(columns, streams.reader(schema, batches()))


def _sized(query: Query) -> Columns:
    """Gives each NUMBER with no size the decimal that its values need, from one more scan."""
    columns = query.columns()
    if not (unsized := [column for column in columns if column.native == types.UNSIZED]):
        return columns
    fraction = "CASE WHEN {0} <> TRUNC({0}) THEN LENGTH(TO_CHAR(ABS({0} - TRUNC({0})), 'TM9')) - 1 END"
    facts = ", ".join(f"MAX(ABS({each.sql})), MAX({fraction.format(each.sql)})" for each in unsized)
    [found] = query.session.fetch(query.select(facts).sql)
    sizes = zip(unsized, found[::2], found[1::2], strict=True)
    kinds = {column: hub.decimal_for(Decimal(largest or 0), int(scale or 0)) for column, largest, scale in sizes}
    return tuple(replace(column, type=kinds.get(column, column.type)) for column in columns)


def _requested(column: Column) -> pa.DataType:
    if types.is_fine(column):
        return pa.string()
    return pa.timestamp("us") if column.type == hub.TIMESTAMPTZ else streams.arrow_type(column.type)


def _exact(values: pa.ChunkedArray, column: Column) -> pa.ChunkedArray:
    if column.type == hub.TIMESTAMPTZ and types.is_fine(column):
        values = pc.replace_substring(values, "000+00", "+00")
    try:
        # The driver does not count a decimal's digits before its point, which may have grown since they were sized.
        values.validate(full=column.native == types.UNSIZED)
        return values.cast(streams.arrow_type(column.type))
    except pa.ArrowInvalid as error:
        hint = "Declare the column text in the dataset's 'columns'."
        raise SqlpipeError(f"column {column.sql} has a value that is not a {column.type}: {error}", hint=hint) from None
