"""Fits Arrow rows to what the driver's bulk copy takes, and its results to the hub types."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections import storable, streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.session import Stream
from sqlpipe.connections.sqlserver import types
from sqlpipe.spec.tables import Column
from sqlpipe.sql.statements import subquery

_STORABLE = storable.IN_ISO_RANGE | {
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
    return storable.checked(column, _converted(column), _STORABLE, "SQL Server")


def _converted(column: Column) -> str:
    stored = types.stored(column)
    if column.type == "UUID":
        return f"unhex(replace(CAST({column.sql} AS VARCHAR), '-', ''))"
    if stored.kind == "nvarchar":
        return storable.as_text(column.sql, column)
    if stored.kind == "decimal":
        return f"CAST({column.sql} AS {stored.name})"
    return column.sql


def in_hub_types(batch: "pa.RecordBatch", uuids: list[bool]) -> "pa.RecordBatch":
    """The driver gives a time in nanoseconds, and a uniqueidentifier as text in capitals."""
    columns = [_in_hub_type(values, is_uuid) for values, is_uuid in zip(batch.columns, uuids, strict=True)]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _in_hub_type(values: pa.Array, is_uuid: bool) -> pa.Array:
    if is_uuid:
        return pc.ascii_lower(values)
    return values.cast(pa.time64("us"), safe=False) if pa.types.is_time(values.type) else values
