"""Fits Arrow rows to what the driver's bulk copy takes, and its results to the hub types."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections import streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Stream
from sqlpipe.connections.sqlserver import types
from sqlpipe.spec.tables import Column
from sqlpipe.sql.statements import subquery
from sqlpipe.sql.types import TIMESTAMPTZ
from sqlpipe.sql.values import string

_IN_CALENDAR = "isfinite({0}) AND year({0}) BETWEEN 1 AND 9999"
_STORABLE = {
    **dict.fromkeys(("FLOAT", "DOUBLE"), "isfinite({0})"),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", TIMESTAMPTZ), _IN_CALENDAR),
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), "TRY_CAST({0} AS DECIMAL(38,0)) IS NOT NULL"),
    "TIMESTAMP_NS": "isfinite({0}) AND epoch_ns({0}) % 100 = 0",
    "TIME": "hour({0}) < 24",
}


@contextmanager
def for_bulk_copy(stream: Stream, engine: DuckDBSession) -> Iterator["pa.RecordBatchReader"]:
    """A value that SQL Server has no room for is an error that names its column."""
    fields = ", ".join(f"{_checked(column)} AS {column.sql}" for column in stream.columns)
    with engine.scanning(stream) as rows, engine.run(f"SELECT {fields} FROM {subquery(rows)}") as batches:
        schema = pa.schema(
            field.with_type(pa.binary(16)) if column.type == "UUID" else field
            for field, column in zip(batches.schema, stream.columns, strict=True)
        )
        yield streams.reader(schema, (batch.cast(schema) for batch in batches))


def _checked(column: Column) -> str:
    name, value = column.sql, _converted(column)
    if column.type not in _STORABLE:
        return value
    complaint = string(f"SQL Server cannot hold this value of column '{column.name}': ")
    is_storable = _STORABLE[column.type].format(name)
    return f"CASE WHEN {name} IS NULL OR {is_storable} THEN {value} ELSE error({complaint} || {name}) END"


def _converted(column: Column) -> str:
    stored = types.stored(column)
    if column.type == "UUID":
        return f"unhex(replace(CAST({column.sql} AS VARCHAR), '-', ''))"
    if column.type.endswith("]") or column.type.startswith(("STRUCT", "MAP", "UNION")):
        return f"CAST(to_json({column.sql}) AS VARCHAR)"
    if stored.kind in ("nvarchar", "decimal"):
        return f"CAST({column.sql} AS {'VARCHAR' if stored.kind == 'nvarchar' else stored.name})"
    return column.sql


def in_hub_types(batch: "pa.RecordBatch", uuids: list[bool]) -> "pa.RecordBatch":
    """The driver gives a time in nanoseconds, and a uniqueidentifier as text in capitals."""
    columns = [
        pc.ascii_lower(values)
        if is_uuid
        else values.cast(pa.time64("us"), safe=False)
        if pa.types.is_time(values.type)
        else values
        for values, is_uuid in zip(batch.columns, uuids, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)
