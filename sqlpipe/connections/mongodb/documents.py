"""Rows as documents. A value that BSON would change is an error that names its column."""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import bson
import pyarrow as pa
import pyarrow.compute as pc
from bson import json_util
from bson.errors import BSONError
from duckdb.sqltypes import DuckDBPyType

from sqlpipe.connections import streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.mongodb.line import Document
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

BATCH_ROWS = 5000
_OBJECT_ID = re.compile(r"[\da-f]{24}", re.ASCII)
_EXTENDED = json_util.RELAXED_JSON_OPTIONS.with_options(
    datetime_conversion=bson.DatetimeConversion.DATETIME_MS, uuid_representation=bson.UuidRepresentation.STANDARD
)
_TIME_HINT = "MongoDB keeps milliseconds. Cut it with date_trunc('millisecond', ...), or declare it text in 'columns'."


def batches(rows: Query) -> Iterator[list[Document]]:
    engine = rows.session
    assert isinstance(engine, DuckDBSession)
    with engine.read(rows.sql) as stream:
        names = [column.name for column in stream.columns]
        kinds = [engine.cursor.sqltype(column.type) for column in stream.columns]
        for table in streams.rechunk(stream.batches, BATCH_ROWS):
            columns = map(_column, table.columns, kinds, stream.columns)
            documents = [dict(zip(names, row, strict=False)) for row in zip(*columns, strict=True)]
            for document in documents if "_id" in names else ():
                if (given := document.pop("_id")) is not None:
                    document["_id"] = as_id(given)
            engine.control.rows += len(documents)
            yield documents


def as_id(value: Any) -> Any:
    """An ObjectId is read as its 24 hex digits, so those are written as one."""
    return bson.ObjectId(value) if isinstance(value, str) and _OBJECT_ID.fullmatch(value) else value


def _column(values: pa.ChunkedArray, kind: DuckDBPyType, column: Column) -> list[Any]:
    try:
        return _values(values.combine_chunks(), kind)
    except (ValueError, TypeError, ArithmeticError, BSONError) as error:
        hint = _TIME_HINT if "timestamp" in str(error) else "Declare it text in 'columns'."
        reason = "a number has more than 34 digits" if isinstance(error, ArithmeticError) else error
        raise SqlpipeError(f"MongoDB cannot hold a value of column '{column.name}': {reason}", hint=hint) from None


def _values(array: pa.Array, kind: DuckDBPyType) -> list[Any]:
    name, children = str(kind), dict(kind.children) if kind.id in ("struct", "list", "array", "map") else {}
    if kind.id == "struct":
        fields = map(_values, array.flatten(), children.values())  # type: ignore[arg-type]
        rows = zip(array.is_valid().to_pylist(), *fields, strict=True)
        return [dict(zip(children, row, strict=True)) if is_there else None for is_there, *row in rows]
    if kind.id == "map":
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
        keys, items = array.flatten().flatten()
        pairs = zip(keys.cast(pa.string()).to_pylist(), _values(items, children["value"]), strict=True)  # type: ignore[arg-type]
        return _grouped(array, pairs, dict)
    if children:
        return _grouped(array, iter(_values(array.flatten(), children["child"])), list)  # type: ignore[arg-type]
    if types.family(name) == "time":
        times = array.cast(pa.timestamp("ms", getattr(array.type, "tz", None))).cast(pa.int64())
        if name == "DATE" and (pc.max(pc.abs(array.cast(pa.int32()))).as_py() or 0) >= 2**31 - 1:
            raise ValueError("it has no infinite date")
        return _each(times, bson.DatetimeMS)
    if name in _CONVERSIONS or name.startswith("DECIMAL"):
        return _each(array if name == "BIGINT" else array.cast(pa.string()), _CONVERSIONS.get(name, bson.Decimal128))
    if kind.id in ("time", "interval"):
        array = streams.compute(array, "CAST(v AS VARCHAR)", Column(name, name))
    values: list[Any] = array.to_pylist()
    return values


def _each(array: pa.Array, convert: Callable[[Any], Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in array.to_pylist()]


def _grouped(lists: pa.Array, items: Iterator[Any], make: Callable[[Any], Any]) -> list[Any]:
    return _each(pc.list_value_length(lists), lambda size: make(islice(items, size)))


def _whole(text: str) -> int | bson.Decimal128:
    return int(text) if int(text) in types.INTEGERS["BIGINT"] else bson.Decimal128(text)


def _fraction(text: str) -> float | bson.Decimal128:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else bson.Decimal128(text)


def _typed(fields: Document) -> Any:
    return json_util.object_hook(fields, _EXTENDED) if next(iter(fields), "").startswith("$") else fields


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"), _whole),
    "BIGINT": bson.Int64,
    "UUID": uuid.UUID,
    "JSON": json.JSONDecoder(object_hook=_typed, parse_int=_whole, parse_float=_fraction).decode,
}


def is_same(one: Any, other: Any) -> bool:
    is_alike = type(one) is type(other) and not isinstance(one, dict | list)
    return (is_alike and one == other) or bool(plain(one) == plain(other))


def plain(value: Any) -> Any:
    """A form that is the same, and is written the same, for values that are equal or would be read as equal."""
    match value:
        case None | str() | bytes():
            return value
        case bool():
            return (value,)
        case int():
            return int(value)
        case float() | bson.Decimal128():
            number = Decimal(str(value))
            return int(number) if number.is_finite() and number == int(number) else (format(number, "f").rstrip("0"),)
        case bson.ObjectId():
            return str(value)
        case dict():
            return "document", *((key, plain(item)) for key, item in value.items())
        case list():
            return "array", *map(plain, value)
    return (repr(value),)
