"""Rows into Postgres, as the data of one `COPY`."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import csv

from sqlpipe.connections.postgres import spelling
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types

_AS_THEY_ARE = ("VARCHAR", "JSON", "UUID", "BOOLEAN")


def counted(batches: pa.RecordBatchReader, control: Control) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        control.check()
        control.rows += batch.num_rows
        if batch.num_rows:
            yield batch


def as_csv(batches: Iterator[pa.RecordBatch], columns: Columns) -> Iterator[pa.Buffer]:
    for batch in batches:
        arrays = [_writable(array, column) for array, column in zip(batch.columns, columns, strict=True)]
        sink = pa.BufferOutputStream()
        csv.write_csv(pa.table(arrays, batch.schema.names), sink, csv.WriteOptions(include_header=False))
        yield sink.getvalue()


def _writable(array: pa.Array, column: Column) -> pa.Array:
    is_plain = column.type in _AS_THEY_ARE or types.family(column.type) == "number"
    array = array if is_plain else spelling.spell(array, column).combine_chunks()
    if pa.types.is_string(array.type):
        refuse_nul(array, column)
    return array


def refuse_nul(texts: pa.Array, column: Column) -> None:
    """The server would refuse it too, without saying in which column."""
    start, end = (memoryview(texts.buffers()[1]).cast("i")[texts.offset + row] for row in (0, len(texts)))
    if end > start and b"\0" in texts.buffers()[2][start:end].to_pybytes():
        import pyarrow.compute as pc

        if pc.any(pc.match_substring(texts, "\0")).as_py():
            raise SqlError(f"column {column.sql}: Postgres cannot keep text with a NUL character")
