"""Rows out of MySQL: the server's text for each value, which Arrow parses a column at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections import streams
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types

_HINTS = {"BOOLEAN": "Set 'tinyint_as_boolean: false' on the connection."}


def transposed(batches: Iterable[Sequence[Any]]) -> Iterator[list[pa.Array]]:
    for rows in filter(None, batches):
        yield [pa.array(values, pa.binary()) for values in zip(*rows, strict=True)]


def batches(found: Iterable[list[pa.Array]], columns: Columns, *, zero_dates_as_null: bool) -> pa.RecordBatchReader:
    schema = pa.schema([(column.name, streams.arrow_type(column.type)) for column in columns])

    def batch(arrays: list[pa.Array]) -> pa.RecordBatch:
        pairs = zip(arrays, columns, strict=True)
        return pa.RecordBatch.from_arrays([_array(*pair, zero_dates_as_null) for pair in pairs], schema=schema)

    return streams.reader(schema, map(batch, found))


def _array(raw: pa.Array, column: Column, zero_dates_as_null: bool) -> pa.Array:
    if column.native.startswith("bit("):
        numbers = [None if value is None else int.from_bytes(value) for value in raw.to_pylist()]
        return pa.array(numbers, pa.uint64()).cast(streams.arrow_type(column.type))
    if column.type == "BLOB":
        return raw
    texts = raw.cast(pa.string())
    if zero_dates_as_null and types.family(column.type) == "time":
        texts = pc.if_else(pc.match_substring_regex(texts, r"^[-0 :.]+$"), None, texts)
    try:
        return _parsed(texts, column)
    except pa.ArrowInvalid:
        raise _complaint(texts, column) from None


def _parsed(texts: pa.Array, column: Column) -> pa.Array:
    if column.type == "TIME":
        texts = pc.binary_join_element_wise("1970-01-01 ", texts, "")
    if column.type in ("TIME", types.TIMESTAMPTZ):
        texts = texts.cast(pa.timestamp("us"))
    return texts.cast(streams.arrow_type(column.type))


def _complaint(texts: pa.Array, column: Column) -> SqlpipeError:
    while len(texts) > 1:
        try:
            _parsed(half := texts[: len(texts) // 2], column)
            texts = texts[len(half) :]
        except pa.ArrowInvalid:
            texts = half
    value, hint = texts[0].as_py(), _HINTS.get(column.type, "Declare the column text in the dataset's 'columns'.")
    if value.startswith("0000-00-00"):
        hint = f"Set 'zero_dates_as_null: true' on the connection. Or: {hint[0].lower()}{hint[1:]}"
    return SqlpipeError(f"column {column.sql}: the value '{value}' is not a {column.type}", hint=hint)
