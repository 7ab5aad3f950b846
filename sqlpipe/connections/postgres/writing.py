"""Rows into Postgres, as the data of one `COPY`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sqlpipe.connections import streams
from sqlpipe.connections.postgres import binary, spelling
from sqlpipe.connections.session import Stream
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types

_AS_THEY_ARE = ("VARCHAR", "JSON", "UUID", "BOOLEAN")


@contextmanager
def encoded(stream: Stream, into: Columns, control: Control) -> Iterator[tuple[str, Iterator[Any]]]:
    """The format of the `COPY`, and its data: binary if every column has such a form here, and otherwise CSV."""
    is_binary = binary.can_encode(stream.batches.schema, into)
    # The source, the encoder and the server each work on a batch of their own.
    with streams.ahead(filter(len, streams.counted(stream.batches, control))) as batches:
        chunks = binary.encode(batches, into) if is_binary else _as_csv(batches, stream.columns)
        with streams.ahead(chunks) as ready:
            yield "binary" if is_binary else "csv", ready


def _as_csv(batches: Iterable[pa.RecordBatch], columns: Columns) -> Iterator[pa.Buffer]:
    for batch in batches:
        arrays = [_writable(array, column) for array, column in zip(batch.columns, columns, strict=True)]
        sink = pa.BufferOutputStream()
        csv.write_csv(pa.table(arrays, batch.schema.names), sink, csv.WriteOptions(include_header=False))
        yield sink.getvalue()


def _writable(array: pa.Array, column: Column) -> pa.Array:
    is_plain = column.type in _AS_THEY_ARE or types.family(column.type) == "number"
    array = array if is_plain else spelling.spell(array, column)
    # The server would refuse it too, but in CSV it cannot say in which column.
    if pa.types.is_string(array.type) and pc.any(pc.match_substring(array, "\0")).as_py():
        raise SqlError(f"column {column.sql}: Postgres cannot keep text with a NUL character")
    return array
