"""Rows out of Postgres: `COPY` as CSV, which Arrow parses."""

import json
import re
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import csv

from sqlpipe.connections import streams
from sqlpipe.connections.postgres import spelling, types
from sqlpipe.connections.postgres.line import copied_rows
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns, Table
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    from sqlpipe.connections.postgres.session import PostgresSession

SPLIT_PAGES = 4096
"""A table of 32 MB or more is worth further connections."""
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
def read(session: "PostgresSession", sql: str, columns: Columns, *, ordered: bool) -> Iterator[pa.RecordBatchReader]:
    with as_csv(session, sql, ordered=ordered) as chunks:
        yield _batches(chunks, columns)


@contextmanager
def as_csv(session: "PostgresSession", sql: str, *, ordered: bool = False) -> Iterator[Iterator[bytearray]]:
    plan = json.loads(session.fetch(f"EXPLAIN (VERBOSE, FORMAT JSON) {sql}")[0][0])[0]["Plan"]
    session.control.total = session.control.rows + int(plan["Plan Rows"])
    with ExitStack() as stack:
        yield stack.enter_context(copying({session: sql} if ordered else _split(session, sql, plan, stack)))


def counted(chunks: Iterator[bytearray], control: Control) -> Iterator[bytearray]:
    """For the progress view, to which a line is near enough a row."""
    for chunk in chunks:
        control.check()
        control.rows += chunk.count(b"\n")
        yield chunk


@contextmanager
def run(session: "PostgresSession", sql: str, columns: Columns) -> Iterator[pa.RecordBatchReader]:
    """The rows of any statement, for people: numbers are numbers, whatever their size."""
    with ExitStack() as stack:
        chunks: Iterable[Any]
        if _COPYABLE.match(code_only(sql, session.dialect)):
            chunks = stack.enter_context(copying({session: sql}))
        else:
            with session.failures(sql):
                chunks = [b"".join(map(_csv_line, session.line.texts(sql)))]
        batches = _batches(chunks, columns)
        numerics = [index for index, column in enumerate(columns) if types.base(column.native) == "numeric"]
        yield _with_decimals(batches, numerics, stack) if numerics else batches
        # Leaving early would cancel the statement, and it may be one that writes.
        for _ in chunks:
            pass


def _csv_line(row: list[bytes | None]) -> bytes:
    return b",".join(b"" if text is None else b'"%s"' % text.replace(b'"', b'""') for text in row) + b"\n"


@contextmanager
def copying(parts: dict["PostgresSession", str]) -> Iterator[Iterator[bytearray]]:
    """CSV from each session's statement, all running at once."""
    statements = {session: f"COPY (\n{sql}\n) TO STDOUT (FORMAT csv)" for session, sql in parts.items()}

    def chunks() -> Generator[bytearray, None, None]:
        with ExitStack() as stack:
            for session, statement in statements.items():
                stack.callback(session.line.abandon_copy)
                stack.enter_context(session.failures(statement))
                session.line.start_copy(statement)
            yield from copied_rows([session.line for session in statements])

    with closing(chunks()) as rows:
        yield rows


def _split(
    session: "PostgresSession", sql: str, plan: dict[str, Any], stack: ExitStack
) -> dict["PostgresSession", str]:
    """A plain scan of one large table, as a range of its pages for each of several sessions on one snapshot."""
    whole = {session: sql}
    if plan["Node Type"] != "Seq Scan" or "Plans" in plan or session.line.version < 14 or session.is_in_transaction:
        return whole
    table = Table(plan["Relation Name"], plan["Schema"])
    scan = re.compile(f"^{re.escape(f'SELECT * FROM {table}')}(?=\\Z|\n\\))", re.MULTILINE)
    if plan["Total Cost"] < SPLIT_PAGES or len(scan.findall(sql)) != 1 or plan["Schema"].startswith("pg_temp"):
        return whole
    size = f"pg_relation_size({string(str(table))}) / current_setting('block_size')::int"
    pages, sessions = session.fetch(f"SELECT {size}")[0][0], [session]
    if pages < SPLIT_PAGES:
        return whole
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    stack.callback(_end, session)
    session.execute(f"LOCK TABLE {table} IN ACCESS SHARE MODE")
    snapshot = session.fetch("SELECT pg_export_snapshot()")[0][0]
    # With no connection to spare, or behind a waiting ALTER TABLE, fewer sessions do the work.
    with suppress(SqlError):
        while len(sessions) < session.database.settings.read_connections:
            other = stack.enter_context(session.database.session(session.control))
            stack.callback(_end, other)
            other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            other.execute(f"SET TRANSACTION SNAPSHOT {string(snapshot)}")
            other.execute(f"LOCK TABLE {table} IN ACCESS SHARE MODE NOWAIT")
            sessions.append(other)
    starts = [pages * index // len(sessions) for index in range(len(sessions))]
    ranges = [f"ctid >= '({start},0)'" for start in starts]
    for index, end in enumerate(starts[1:]):
        ranges[index] += f" AND ctid < '({end},0)'"
    before, after = scan.split(sql)
    return {
        each: f"{before}SELECT * FROM {table} WHERE {part}{after}" for each, part in zip(sessions, ranges, strict=True)
    }


def _end(session: "PostgresSession") -> None:
    with session.tidying():
        session.execute("ROLLBACK")


def _batches(chunks: Iterable[Any], columns: Columns) -> pa.RecordBatchReader:
    schema = _table(b"", columns).schema
    return streams.reader(schema, (batch for chunk in chunks for batch in _table(chunk, columns).to_batches()))


def _table(rows: Any, columns: Columns) -> pa.Table:
    try:
        table = _parse(rows, columns, _PLAIN | _TIMES)
    except pa.ArrowInvalid:
        # Arrow reads no infinity, and no year before 1 or after 9999.
        table = _parse(rows, columns, _PLAIN)
    arrays = [
        spelling.parse(array, column) if _is_respelled(column) and array.type == pa.string() else array
        for column, array in zip(columns, table.columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, [column.name for column in columns])


def _is_respelled(column: Column) -> bool:
    return column.type in _TIMES or column.type in _RESPELLED or column.type.endswith("[]")


def _parse(rows: Any, columns: Columns, known: dict[str, pa.DataType]) -> pa.Table:
    kinds = {str(index): known.get(column.type, pa.string()) for index, column in enumerate(columns)}
    # Under a header, a first value that begins with a byte order mark keeps it.
    text = ",".join(kinds).encode() + b"\n" + rows
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1),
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


def _with_decimals(batches: pa.RecordBatchReader, numerics: list[int], stack: ExitStack) -> pa.RecordBatchReader:
    """Only all of a numeric's values say what size it needs, so they wait in a file. With a NaN it stays text."""
    import pyarrow.compute as pc

    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    sizes = dict.fromkeys(numerics, (0, 0))
    with pa.ipc.new_stream(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            for index, size in list(sizes.items()):
                parts = pc.extract_regex(batch[index], r"^-?(?P<whole>\d+)\.?(?P<scale>\d*)$")
                whole, scale = (pc.max(pc.binary_length(part)).as_py() or 0 for part in parts.flatten())
                sizes[index] = max(size[0], whole), max(size[1], scale)
                if parts.null_count > batch[index].null_count or sum(sizes[index]) > 76:
                    del sizes[index]
    schema = batches.schema
    for index, (whole, scale) in sizes.items():
        kind = pa.decimal128(38, scale) if whole + scale <= 38 else pa.decimal256(76, scale)
        schema = schema.set(index, schema.field(index).with_type(kind))
    file.seek(0)
    return streams.reader(schema, (batch.cast(schema) for batch in pa.ipc.open_stream(file)))
