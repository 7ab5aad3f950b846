"""Avro container files, through fastavro. It gives and takes only Python values, a batch at a time."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
from fastavro.schema import SchemaParseException

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.arrow import STORED_AS, Converted, spooled, storable
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql import types
from sqlpipe.sql.values import plain_text

Schema = Any
Mender = Callable[[Any], Any] | None
"""Makes a value fit its Arrow type. None if it does already."""

_BATCH_ROWS = 16_384
_STORED_AS = STORED_AS | {"TINYINT": "INTEGER", "SMALLINT": "INTEGER", "UTINYINT": "INTEGER", "map key": "VARCHAR"}
_STORED_AS |= {"TIME": "TIME", "TIMESTAMP_NS": "TIMESTAMP_NS"}
_PLAIN = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_ALIKE = _PLAIN | {"null": pa.string(), "enum": pa.string(), "fixed": pa.binary()}
_TIMES = {"date": pa.date32(), "time-millis": pa.time64("us"), "time-micros": pa.time64("us")} | {
    f"{local}timestamp-{name}": pa.timestamp(unit, None if local else "UTC")
    for local in ("", "local-")
    for name, unit in (("millis", "us"), ("micros", "us"), ("nanos", "ns"))
}


class Avro(Converted):
    extension = ".avro"
    failures = (OSError, ValueError, EOFError, OverflowError, IndexError, zlib.error, SchemaParseException)

    def select(self, session: DuckDBSession, file: Path) -> str:
        with file.open("rb") as source:
            records = fastavro.reader(source)
            kind, mend = _Reading().of(records.writer_schema)
            is_record = pa.types.is_struct(kind)
            schema = pa.schema(kind if is_record else [("value", kind)])

            def batches() -> Iterator[pa.RecordBatch]:
                while values := list(islice(map(mend, records) if mend else records, _BATCH_ROWS)):
                    array = pa.array(values, kind)
                    yield pa.RecordBatch.from_arrays(array.flatten() if is_record else [array], schema=schema)

            return spooled(session, schema, batches())

    def save(self, session: DuckDBSession, sql: str, file: Path) -> int:
        rows = 0

        def records() -> Iterator[dict[str, Any]]:
            nonlocal rows
            for batch in batches:
                rows += batch.num_rows
                yield from batch.to_struct_array().cast(raw).to_pylist(maps_as_pydicts="strict" if has_maps else None)

        with session.run(storable(session, sql, _STORED_AS)) as batches, file.open("wb") as out:
            schema, raw = _writing(pa.struct(batches.schema), count())
            has_maps = "map<" in str(raw)
            fastavro.writer(out, schema, records(), codec="deflate", codec_compression_level=1, sync_interval=2**18)
        return rows


class _Reading:
    """The Arrow type of a parsed Avro schema. A union of unlike types, and a record inside itself, become text."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[pa.DataType, Mender]] = {}

    def of(self, schema: Schema) -> tuple[pa.DataType, Mender]:
        if isinstance(schema, list):
            choices = [self.of(choice) for choice in schema if choice not in ("null", {"type": "null"})]
            if len(choices) == 1:
                return choices[0]
            return (pa.int64(), None) if {kind for kind, _ in choices} == {pa.int32(), pa.int64()} else _TEXT
        if isinstance(schema, str):
            return (_ALIKE[schema], None) if schema in _ALIKE else self._named[schema]
        name = schema.get("name", "")
        self._named[name] = _TEXT
        found = self._named[name] = self._complex(schema)
        return found

    def _complex(self, schema: Schema) -> tuple[pa.DataType, Mender]:
        kind, logical = schema["type"], schema.get("logicalType")
        if logical in _TIMES and kind in ("int", "long"):
            return _TIMES[logical], None
        if logical == "decimal" and schema["precision"] <= types.MAX_DIGITS:
            return pa.decimal128(schema["precision"], schema.get("scale", 0)), None
        if logical == "decimal" or (logical, kind) == ("uuid", "string"):
            return _TEXT
        if kind in ("record", "error"):
            fields = {field["name"]: self.of(field["type"]) for field in schema["fields"]}
            menders = {name: mend for name, (_, mend) in fields.items() if mend}
            struct = pa.struct({name: inner for name, (inner, _) in fields.items()})
            if not fields:
                return _TEXT
            return struct, (lambda row: row and row | {n: m(row[n]) for n, m in menders.items()}) if menders else None
        if kind in ("array", "map"):
            inner, mend = self.of(schema["items" if kind == "array" else "values"])
            return pa.list_(inner) if kind == "array" else pa.map_(pa.string(), inner), mend and partial(_each, mend)
        return self.of(kind)


_TEXT: tuple[pa.DataType, Mender] = pa.string(), lambda value: None if value is None else plain_text(value)


def _each(mend: Callable[[Any], Any], values: Any) -> Any:
    if isinstance(values, dict):
        return {key: mend(value) for key, value in values.items()}
    return values and list(map(mend, values))


def _writing(kind: pa.DataType, numbers: Iterator[int]) -> tuple[Schema, pa.DataType]:
    """The Avro schema of an Arrow type, and that type with its times as the integers that Avro stores."""
    if pa.types.is_struct(kind):
        fields = {_name(field.name): _writing(field.type, numbers) for field in kind}
        listed = [{"name": name, "type": ["null", inner], "default": None} for name, (inner, _) in fields.items()]
        record = {"type": "record", "name": f"record{next(numbers)}", "fields": listed}
        return record, pa.struct({name: raw for name, (_, raw) in fields.items()})
    if pa.types.is_map(kind):
        inner, raw = _writing(kind.item_type, numbers)
        return {"type": "map", "values": ["null", inner]}, pa.map_(pa.string(), raw)
    if pa.types.is_list(kind):
        inner, raw = _writing(kind.value_type, numbers)
        return {"type": "array", "items": ["null", inner]}, pa.list_(raw)
    if pa.types.is_decimal(kind):
        return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}, kind
    if pa.types.is_temporal(kind):
        in_utc = pa.timestamp(kind.unit, "UTC") if getattr(kind, "tz", None) else kind
        logical = next(name for name, each in _TIMES.items() if each == in_utc and not name.endswith("millis"))
        plain = "int" if logical == "date" else "long"
        return {"type": plain, "logicalType": logical}, _PLAIN[plain]
    return next(name for name, each in _PLAIN.items() if each == kind), kind


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        hint = "Rename it with 'mapping': letters, digits and _ only, and no digit first."
        raise SqlpipeError(f"Avro does not allow the name '{name}'", hint=hint)
    return name
