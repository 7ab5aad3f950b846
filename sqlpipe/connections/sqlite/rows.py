"""SQLite's rows to Arrow and back. Its driver has them only as Python values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from sqlpipe.connections import streams
from sqlpipe.connections.sqlite import types
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Columns
from sqlpipe.sql import types as hub
from sqlpipe.sql.values import string

_ARROW = {"BIGINT": pa.int64(), "DOUBLE": pa.float64(), "BLOB": pa.binary(), "BOOLEAN": pa.bool_()}
_EXACT_IN_A_REAL = 2**53
_STORED = {"integer": "BIGINT", "long": "BIGINT", "real": "DOUBLE", "blob": "BLOB", "text": "VARCHAR"}


def settled(columns: Columns, table: str, fetch: Callable[[str], list[tuple[Any, ...]]]) -> Columns:
    """Each column with its declared type if all its values are of that, and otherwise with one that they are of."""
    found = []
    for index, column in enumerate(columns):
        value, tests = f"c{index}", _tests(f"c{index}", column.type)
        is_long = f"typeof({value}) = 'integer' AND {value} NOT BETWEEN -{_EXACT_IN_A_REAL} AND {_EXACT_IN_A_REAL}"
        facts = [f"group_concat(DISTINCT iif({is_long}, 'long', typeof({value})))"]
        facts += [f"min({test})" for test in tests.values()]
        stored, *passed = fetch(f"SELECT {', '.join(facts)} FROM {table} WHERE {value} IS NOT NULL")[0]
        kind = next((name for name, holds in zip(tests, passed, strict=True) if holds), None)
        kind = column.type if stored is None else kind or _common(set(stored.split(",")), column.name)
        # Another SQLite would give the declared type to values that had escaped it.
        found.append(column if kind == column.type else replace(column, type=kind, native=""))
    return tuple(found)


def _tests(value: str, declared: str) -> dict[str, str]:
    if types.has_shape(declared):
        others = ("TIMESTAMP", hub.TIMESTAMPTZ) if hub.family(declared) == "time" else ()
        return {name: f"sqlpipe_fits({value}, {string(name)})" for name in (declared, *others)}
    is_small = f"typeof({value}) = 'integer' AND {value} BETWEEN -{_EXACT_IN_A_REAL} AND {_EXACT_IN_A_REAL}"
    tests = {
        "BOOLEAN": f"{value} IN (0, 1)",
        "DOUBLE": f"typeof({value}) = 'real' OR {value} = 'NaN' OR {is_small}",
        "JSON": f"typeof({value}) <> 'blob' AND json_valid({value})",
    }
    return {declared: tests[declared]} if declared in tests else {}


def _common(stored: set[str], name: str) -> str:
    if len(kinds := {_STORED[each] for each in stored}) == 1:
        return kinds.pop()
    if "blob" in stored:
        hint = "Read it through a query that casts it to one of them."
        raise SqlpipeError(f"column '{name}' holds both blobs and other values, which no one type keeps", hint=hint)
    return "DOUBLE" if stored == {"integer", "real"} else "VARCHAR"


def schema(columns: Columns) -> pa.Schema:
    return pa.schema([(column.name, _ARROW.get(column.type, pa.string())) for column in columns])


def to_batch(rows: Sequence[tuple[Any, ...]], columns: Columns) -> pa.RecordBatch:
    arrays = [_array(values, column.type) for values, column in zip(zip(*rows, strict=True), columns, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema(columns))


def _array(values: Sequence[Any], kind: str) -> pa.Array:
    try:
        return pa.array(values, _ARROW.get(kind, pa.string()))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        convert: Callable[[Any], Any] = {"DOUBLE": float, "BOOLEAN": bool}.get(kind, types.text_of)
        return pa.array([None if value is None else convert(value) for value in values], _ARROW.get(kind, pa.string()))


def as_stored(names: list[str], rows: list[tuple[Any, ...]]) -> pa.RecordBatchReader:
    """Rows with the types that their values have."""
    columns = []
    for index, name in enumerate(names):
        stored = {_storage(row[index]) for row in rows if row[index] is not None}
        columns.append(Column(name, _common(stored, name)))
    return streams.reader(schema(tuple(columns)), [to_batch(rows, tuple(columns))] if rows else [])


def _storage(value: Any) -> str:
    if isinstance(value, int):
        return "integer" if abs(value) <= _EXACT_IN_A_REAL else "long"
    return "real" if isinstance(value, float) else "text" if isinstance(value, str) else "blob"


def from_batch(batch: pa.RecordBatch, columns: Columns) -> Iterator[tuple[Any, ...]]:
    return zip(*(_values(array, column) for array, column in zip(batch.columns, columns, strict=True)), strict=True)


def _values(array: pa.Array, column: Column) -> list[Any]:
    native, value = types.from_hub(column.type), f"CAST(v AS {column.type})"
    if native.startswith("DECIMAL"):
        return list(map(types.number_of, array.cast(pa.string()).to_pylist()))
    if hub.is_nested(column.type):
        array = streams.compute(array, f"CAST(to_json({value}) AS VARCHAR)", column)
    elif native == "TIMESTAMPTZ":
        # SQLite's date functions need the minutes of an offset.
        array = streams.compute(array, f"replace(CAST({value} AS VARCHAR), '+00', '+00:00')", column)
    elif native in ("BOOLEAN", "INTEGER", "REAL", "BLOB"):
        array = streams.compute(array, value, column) if pa.types.is_string(array.type) else array
    elif column.type != "VARCHAR":
        array = streams.compute(array, f"CAST({value} AS VARCHAR)", column)
    values: list[Any] = array.to_pylist()
    # SQLite would store a NaN as NULL.
    return ["NaN" if number != number else number for number in values] if native == "REAL" else values
