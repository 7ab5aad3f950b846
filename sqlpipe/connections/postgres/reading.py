"""Rows out of Postgres: `COPY` as CSV, which Arrow parses."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import csv

from sqlpipe.connections import streams
from sqlpipe.connections.postgres import numerics, scans, spelling, types
from sqlpipe.connections.session import Query, Stream
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql.lexer import code_only

if TYPE_CHECKING:
    from sqlpipe.connections.postgres.session import PostgresSession

_PLAIN = {
    "BOOLEAN": pa.bool_(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "UINTEGER": pa.uint32(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
}
_TIMES = {"DATE": pa.date32(), "TIMESTAMP": pa.timestamp("us"), "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC")}
_RESPELLED = ("BLOB", "INTERVAL", "TIME")
_COPYABLE = re.compile(r"[\s(]*(select|with|values|table|insert|update|delete|merge)\b", re.IGNORECASE)


@contextmanager
def read(session: "PostgresSession", sql: str, *, ordered: bool) -> Iterator[Stream]:
    columns = session.describe(sql)
    unsized = [index for index, column in enumerate(columns) if column.native == "numeric"]

    def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
        for index in unsized:
            numerics.check(batch[index], columns[index])
        return batch

    with ExitStack() as stack:
        if unsized:
            stack.enter_context(scans.snapshot(session))
            columns = numerics.sized(Query(session, sql), columns)
        batches = _batches(stack.enter_context(scans.scan(session, sql, ordered=ordered)), columns)
        yield Stream(columns, streams.reader(batches.schema, map(checked, batches)))


@contextmanager
def run(session: "PostgresSession", sql: str, columns: Columns) -> Iterator[pa.RecordBatchReader]:
    """The rows of any statement, for people: numbers are numbers, whatever their size."""
    with ExitStack() as stack:
        chunks: Iterable[Any]
        if _COPYABLE.match(code_only(sql, session.dialect)):
            chunks = stack.enter_context(scans.copying({session: sql}))
        else:
            with session.failures(sql):
                chunks = [b"".join(map(_csv_line, session.line.texts(sql)))]
        batches = _batches(chunks, columns)
        decimals = [index for index, column in enumerate(columns) if types.base(column.native) == "numeric"]
        yield numerics.as_decimals(batches, decimals, stack) if decimals else batches
        # Leaving early would cancel the statement, and it may be one that writes.
        for _ in chunks:
            pass


def _csv_line(row: list[bytes | None]) -> bytes:
    return b",".join(b"" if text is None else b'"%s"' % text.replace(b'"', b'""') for text in row) + b"\n"


def _batches(chunks: Iterable[Any], columns: Columns) -> pa.RecordBatchReader:
    kinds = [(column.name, _arrow_type(column.type)) for column in columns]
    batches = (batch for chunk in chunks for batch in _table(chunk, columns).to_batches())
    return streams.reader(pa.schema(kinds), batches)


@cache
def _arrow_type(hub: str) -> pa.DataType:
    return _table(b"", (Column("", hub),)).schema.types[0]


def _table(rows: Any, columns: Columns) -> pa.Table:
    try:
        table = _parse(rows, columns, _PLAIN | _TIMES)
    except pa.ArrowInvalid:
        # Arrow reads no infinity, and no year before 1 or after 9999.
        table = _parse(rows, columns, _PLAIN)
    arrays = [
        spelling.parse(array.combine_chunks(), column) if _is_respelled(column) and array.type == pa.string() else array
        for column, array in zip(columns, table.columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, [column.name for column in columns])


def _is_respelled(column: Column) -> bool:
    return column.type in _TIMES or column.type in _RESPELLED or column.type.endswith("[]")


def _parse(rows: Any, columns: Columns, known: dict[str, pa.DataType]) -> pa.Table:
    kinds = {str(index): known.get(column.type, pa.string()) for index, column in enumerate(columns)}
    # Arrow would take a first value's byte order mark for the file's, and refuses a file with no line at all.
    is_odd = not rows or rows.startswith(codecs.BOM_UTF8)
    text = ",".join(kinds).encode() + b"\n" + rows if is_odd else rows
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=None if is_odd else list(kinds)),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=kinds,
            check_utf8=False,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
