"""Arrow streams. pyarrow is imported only when rows really cross between systems."""

import datetime as dt
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import duckdb

from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.values import plain_text

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
BATCH_BYTES = 16 * 2**20
_INTEGERS = {"TINYINT": "int8", "SMALLINT": "int16", "INTEGER": "int32", "BIGINT": "int64"}
_ARROW_NAMES = {
    **_INTEGERS,
    **{f"U{hub}": f"u{name}" for hub, name in _INTEGERS.items()},
    "BOOLEAN": "bool",
    "FLOAT": "float32",
    "DOUBLE": "float64",
    "BLOB": "binary",
    "DATE": "date32",
    "TIME": "time64[us]",
    "TIMESTAMP": "timestamp[us]",
    "TIMESTAMP_NS": "timestamp[ns]",
}


@contextmanager
def importing_arrow() -> Iterator[None]:
    """Around the opening of a database, which takes as long as that import and needs no Python."""
    with ThreadPoolExecutor(1) as thread:
        if "pyarrow" not in sys.modules:
            thread.submit(import_module, "pyarrow")
        yield


def reader(schema: "pa.Schema", batches: Iterable["pa.RecordBatch"]) -> "pa.RecordBatchReader":
    import pyarrow as pa

    return pa.RecordBatchReader.from_batches(schema, batches)


@cache
def arrow_type(hub: str) -> "pa.DataType":
    """For a reader that builds its own arrays. A type that Arrow lacks travels as text."""
    import pyarrow as pa

    if hub.startswith("DECIMAL") and (room := types.digits(hub)):
        return (pa.decimal128 if sum(room) <= types.MAX_DIGITS else pa.decimal256)(sum(room), room[1])
    if hub == types.TIMESTAMPTZ:
        return pa.timestamp("us", "UTC")
    return pa.month_day_nano_interval() if hub == "INTERVAL" else pa.type_for_alias(_ARROW_NAMES.get(hub, "string"))


def rechunk(batches: "pa.RecordBatchReader", size: int) -> Iterator["pa.Table"]:
    """The same rows in tables of exactly `size`, but for the last."""
    import pyarrow as pa

    waiting = pa.Table.from_batches([], batches.schema)
    for batch in batches:
        waiting = pa.Table.from_batches([*waiting.to_batches(), batch])
        while waiting.num_rows >= size:
            yield waiting.slice(0, size)
            waiting = waiting.slice(size)
    if waiting.num_rows:
        yield waiting


def gathered(pieces: Iterable["pa.RecordBatch"], most_rows: int) -> Iterator["pa.RecordBatch"]:
    """Small batches joined into large ones, which have fewer rows if those are wide or long."""
    import pyarrow as pa

    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for piece in pieces:
        waiting.append(piece)
        rows, size = rows + piece.num_rows, size + piece.get_total_buffer_size()
        if rows >= most_rows or size >= BATCH_BYTES:
            batch = pa.concat_batches(waiting) if len(waiting) > 1 else piece
            waiting, rows, size = [], 0, 0
            yield batch
    if waiting:
        yield pa.concat_batches(waiting) if len(waiting) > 1 else waiting[0]


def python_rows(batch: "pa.RecordBatch") -> Iterator[tuple[Any, ...]]:
    """Rows as Python values, for a lookup or the screen. What Python has no type for becomes text."""
    return zip(*map(_python_values, batch.columns), strict=True)


def _python_values(column: "pa.Array") -> list[Any]:
    import pyarrow as pa

    try:
        values: list[Any] = column.to_pylist(maps_as_pydicts="lossy" if pa.types.is_nested(column.type) else None)
    except (OverflowError, ValueError):
        return _values_or_texts(column)
    return [_interval(span) if span else None for span in values] if pa.types.is_interval(column.type) else values


def _values_or_texts(column: "pa.Array") -> list[Any]:
    """For a column with values that Python cannot hold, such as the date `infinity`."""
    values: list[Any] = compute(column, "CAST(v AS VARCHAR)", Column("", "")).to_pylist()
    for index, cell in enumerate(column):
        with suppress(OverflowError, ValueError):
            values[index] = cell.as_py()
    return values


def _interval(span: Any) -> dt.timedelta | str:
    rest = dt.timedelta(span.days, microseconds=span.nanoseconds // 1000)
    return f"{span.months} months {plain_text(rest)}" if span.months else rest


def counted(batches: Iterable["pa.RecordBatch"], control: Control) -> Iterator["pa.RecordBatch"]:
    for batch in batches:
        control.check()
        control.rows += batch.num_rows
        yield batch


@contextmanager
def ahead(items: Iterable[T]) -> Iterator[Iterator[T]]:
    """The same items, each made on another thread while the one before it is used."""
    pending, end = iter(items), cast(T, object())
    with ThreadPoolExecutor(1) as thread:

        def fetched() -> Iterator[T]:
            coming = thread.submit(next, pending, end)
            while (item := coming.result()) is not end:
                coming = thread.submit(next, pending, end)
                yield item

        yield fetched()


@cache
def _calculator() -> duckdb.DuckDBPyConnection:
    engine = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    engine.execute("SET GLOBAL TimeZone = 'UTC'")
    return engine


def compute(values: "pa.Array", expression: str, column: Column) -> "pa.Array":
    """A DuckDB expression of `v`, for each of a column's values."""
    import pyarrow as pa

    try:
        with _calculator().cursor() as cursor:
            return cursor.from_arrow(pa.table({"v": values})).select(expression).to_arrow_table()[0].combine_chunks()
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].split("Error: ", 1)[-1].partition(" when casting from")[0]
        raise SqlError(f"column {column.sql}: {reason}") from error


def spill_folder(project: Path) -> str:
    """Where an in-memory engine puts what outgrows memory. DuckDB makes and removes it."""
    return str(project / f".sqlpipe-spill-{os.getpid()}-{os.urandom(4).hex()}")


class Scan:
    """Hands batches to native code, counting them. The source's own error survives the trip."""

    def __init__(self, batches: "pa.RecordBatchReader", control: Control) -> None:
        self._batches, self._control = batches, control
        self._failure: Exception | None = None

    def __arrow_c_schema__(self) -> Any:
        return self._batches.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return reader(self._batches.schema, self._counted()).__arrow_c_stream__(requested_schema)

    def _counted(self) -> Iterator["pa.RecordBatch"]:
        try:
            yield from counted(self._batches, self._control)
        except Exception as error:
            self._failure = error
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure
