"""Documents of any shapes as typed rows, with a column for each top-level field that any of them has.

A field's type is known only at the end, so its values wait in Parquet files, in one column for each kind that it has.
"""

import datetime as dt
import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import bson
import pyarrow as pa
import pyarrow.parquet as pq
from bson import json_util
from bson.codec_options import CodecOptions, DatetimeConversion

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import json_types
from sqlpipe.connections.formats.json_records import MAX_COLUMNS
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.mongodb.line import Document
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql import types
from sqlpipe.sql.values import string

DECODING: CodecOptions[Document] = CodecOptions(
    datetime_conversion=DatetimeConversion.DATETIME_AUTO, uuid_representation=bson.UuidRepresentation.STANDARD
)
_EXTENDED = json_util.RELAXED_JSON_OPTIONS.with_options(uuid_representation=bson.UuidRepresentation.STANDARD)
_ENCODER = json.JSONEncoder(
    ensure_ascii=False,
    allow_nan=False,
    separators=(",", ":"),
    default=lambda value: json_util.default(value, _EXTENDED),
)
_EXACT_IN_A_DOUBLE = 2**53


def as_json(value: Any) -> str:
    """Relaxed Extended JSON. The driver's own `dumps` walks each value in Python."""
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return json_util.dumps(value, json_options=_EXTENDED, ensure_ascii=False, separators=(",", ":"))


class _Kind(NamedTuple):
    name: str
    hub: str
    arrow: pa.DataType
    convert: Callable[[Any], Any] | None = None


_JSON = _Kind("json", "JSON", pa.string(), as_json)
_KINDS: dict[type, _Kind] = {
    str: _Kind("text", "VARCHAR", pa.string()),
    bool: _Kind("flag", "BOOLEAN", pa.bool_()),
    int: _Kind("int", "INTEGER", pa.int32()),
    bson.Int64: _Kind("long", "BIGINT", pa.int64()),
    float: _Kind("double", "DOUBLE", pa.float64()),
    bson.Decimal128: _Kind("decimal", "VARCHAR", pa.string(), str),
    dt.datetime: _Kind("time", types.TIMESTAMPTZ, pa.timestamp("ms")),
    bson.DatetimeMS: _Kind("far", types.TIMESTAMPTZ, pa.timestamp("ms"), int),
    bson.ObjectId: _Kind("id", "VARCHAR", pa.string(), str),
    uuid.UUID: _Kind("uuid", "UUID", pa.string(), str),
    bytes: _Kind("bytes", "BLOB", pa.binary()),
}
_NUMBERS = {"int", "long", "double", "decimal"}


class Spool:
    def __init__(self, engine: DuckDBSession, label: str) -> None:
        self._engine, self._label = engine, label
        self._numbers: dict[str, int] = {}
        self._kinds: dict[str, set[_Kind]] = defaultdict(set)
        self._files: list[Path] = []
        self._writer: pq.ParquetWriter | None = None

    def add(self, documents: list[Document]) -> None:
        arrays = {"row": pa.nulls(len(documents), pa.bool_())}
        for field, values in _by_field(documents):
            number = self._numbers.setdefault(field, len(self._numbers))
            if number >= MAX_COLUMNS:
                hint = "If the keys are data, choose fields with 'select'."
                raise SqlpipeError(f"{self._label} has more than {MAX_COLUMNS} fields, the limit", hint=hint)
            for kind, array in _by_kind(values):
                self._kinds[field].add(kind)
                arrays[f"c{number}_{kind.name}"] = array
        if documents:
            self._write(pa.table(arrays))

    def _write(self, table: pa.Table) -> None:
        if self._writer is None or not set(table.column_names) <= set(self._writer.schema.names):
            schema = pa.unify_schemas([table.schema, *([self._writer.schema] if self._writer else [])])
            self.close()
            self._files.append(self._engine.scratch_file())
            plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
            self._writer = pq.ParquetWriter(self._files[-1], schema, **plain)
        self._writer.write_table(
            pa.concat_tables([self._writer.schema.empty_table(), table], promote_options="default")
        )

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def query(self) -> Query | None:
        if not self._numbers:
            return None
        files = ", ".join(string(str(file)) for file in self._files)
        rows = f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
        # Of two fields that differ only in case, the same one keeps its name whichever comes first.
        fields = sorted(self._numbers, reverse=True)
        names = dict(zip(fields, distinct_names(fields), strict=True))
        columns = (f"{self._column(field, rows)} AS {quote(names[field])}" for field in self._numbers)
        return Query(self._engine, f"SELECT {', '.join(columns)} FROM {rows}")

    def _column(self, field: str, rows: str) -> str:
        kinds = {f"c{self._numbers[field]}_{kind.name}": kind for kind in sorted(self._kinds[field], key=str)}
        names, hubs = {kind.name for kind in kinds.values()}, {kind.hub for kind in kinds.values()}

        def each_as(hub: str, sql: Callable[[str, _Kind], str] = lambda column, _: column) -> str:
            values = [f"CAST({sql(column, kind)} AS {hub})" for column, kind in kinds.items()]
            return f"coalesce({', '.join(values or [f'CAST(NULL AS {hub})'])})"

        if "decimal" in names and names <= _NUMBERS:
            text = each_as("VARCHAR")
            found = json_types.infer(self._engine, f"SELECT {text} AS number FROM {rows}", ["number"], [])
            return f"CAST({text} AS {found.get('number', 'VARCHAR')})"
        if len(hubs) == 1:
            return each_as(hubs.pop())
        if names == {"int", "long"}:
            return each_as("BIGINT")
        if names and names <= _NUMBERS and not self._is_long(kinds, rows):
            return each_as("DOUBLE")
        return each_as("JSON", _as_json) if _JSON.name in names else each_as("VARCHAR", _as_text)

    def _is_long(self, columns: Iterable[str], rows: str) -> bool:
        """Whether a double would round one of its integers."""
        beyond = f"NOT BETWEEN -{_EXACT_IN_A_DOUBLE} AND {_EXACT_IN_A_DOUBLE}"
        longs = (column for column in columns if column.endswith("long"))
        return any(self._engine.fetch(f"SELECT 1 FROM {rows} WHERE {column} {beyond} LIMIT 1") for column in longs)


def _by_field(documents: list[Document]) -> Iterable[tuple[str, Sequence[Any]]]:
    shapes = dict.fromkeys(map(tuple, documents))
    fields = dict.fromkeys(chain.from_iterable(shapes))
    if len(shapes) == 1:
        return zip(fields, zip(*map(dict.values, documents), strict=True), strict=True)
    return ((field, [document.get(field) for document in documents]) for field in fields)


def _by_kind(values: Sequence[Any]) -> Iterable[tuple[_Kind, pa.Array]]:
    classes = set(map(type, values)) - {type(None)}
    kinds = {_KINDS.get(each, _JSON) for each in classes}
    for kind in kinds:
        own = (
            values if len(kinds) == 1 else [each if _KINDS.get(type(each), _JSON) is kind else None for each in values]
        )
        if convert := kind.convert:
            own = [None if each is None else convert(each) for each in own]
        yield kind, pa.array(own, kind.arrow)


def _as_text(column: str, kind: _Kind) -> str:
    if kind.hub == types.TIMESTAMPTZ:
        return f"strftime({column}, '%Y-%m-%dT%H:%M:%S.%gZ')"
    return f"base64({column})" if kind.hub == "BLOB" else column


def _as_json(column: str, kind: _Kind) -> str:
    wrappers = {"id": "$oid", "decimal": "$numberDecimal", "time": "$date", "far": "$date", "uuid": "$uuid"}
    if kind is _JSON:
        return column
    text = _as_text(column, kind)
    value = f"json_object('{wrappers[kind.name]}', {text})" if kind.name in wrappers else f"to_json({text})"
    return f"CASE WHEN {column} IS NOT NULL THEN {value} END"
