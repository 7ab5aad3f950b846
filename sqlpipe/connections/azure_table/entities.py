"""Entities as rows and rows as entities, each property in its own type."""

import datetime as dt
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from azure.data.tables import EdmType, EntityProperty, TableEntity

from sqlpipe.connections import storable, streams
from sqlpipe.connections.azure_table.filters import KEY, PROPERTY, TIMESTAMP
from sqlpipe.connections.formats import file_list
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, find_column, quote
from sqlpipe.sql import types
from sqlpipe.sql.values import string

MAX_COLUMNS = 10_000
_MOST_PROPERTIES, _PROPERTY_BYTES, _ENTITY_BYTES, _KEY_LENGTH = 252, 2**16, 2**20, 1024
_NOT_IN_KEYS = r"[/\\#?\x00-\x1f\x7f-\x9f]"
_WRAPPERS: dict[str, Callable[[Any], Any]] = {
    "BIGINT": lambda value: EntityProperty(value, EdmType.INT64),
    "UUID": UUID,
}
_SPELLINGS: dict[type, tuple[str, Callable[[Any], str]]] = {
    str: ("VARCHAR", str),
    bool: ("BOOLEAN", lambda value: "true" if value else "false"),
    int: ("INTEGER", str),
    float: ("DOUBLE", repr),
    EntityProperty: ("BIGINT", lambda value: str(value.value)),
    UUID: ("UUID", str),
    bytes: ("BLOB", lambda value: b64encode(value).decode()),
}


def spelled(value: Any) -> tuple[str, str]:
    """A property's hub type, and its value as text."""
    if isinstance(value, dt.datetime):
        return types.TIMESTAMPTZ, value.astimezone(dt.UTC).isoformat()
    kind, spell = _SPELLINGS[type(value)]
    return kind, spell(value)


class Spool:
    """Keeps entities in a file as text, and the types that each property has had."""

    def __init__(self, file: Path) -> None:
        self.file, self.count = file, 0
        self._numbers: dict[str, str] = {}
        self._kinds: dict[str, set[str]] = {}

    def add(self, entities: Iterable[TableEntity]) -> None:
        rows = []
        for entity in entities:
            row, system = {}, {key: entity.get(key) for key in KEY} | {TIMESTAMP: entity.metadata["timestamp"]}
            for name, value in (system | entity).items():
                if name not in self._numbers:
                    self._numbers[name], self._kinds[name] = f"c{len(self._numbers)}", set()
                if value is not None:
                    kind, row[self._numbers[name]] = spelled(value)
                    self._kinds[name].add(kind)
            rows.append(row)
        if len(self._numbers) > MAX_COLUMNS:
            raise SqlpipeError(f"the entities have more than {MAX_COLUMNS} properties among them, the limit")
        self.count += len(rows)
        with self.file.open("ab") as spool:
            spool.write(msgspec.json.Encoder().encode_lines(rows))

    def rows(self, engine: Session) -> Query | None:
        if not self.count:
            return None
        texts = ", ".join(f"{number}: 'VARCHAR'" for number in self._numbers.values())
        options = f"format = 'newline_delimited', columns = {{{texts}}}, hive_partitioning = false"
        names = zip(self._numbers, distinct_names(list(self._numbers)), strict=True)
        fields = ", ".join(f"{_read(self._numbers[name], self._kinds[name])} AS {quote(own)}" for name, own in names)
        return Query(engine, f"SELECT {fields} FROM read_json({file_list([self.file])}, {options})")


def _read(text: str, kinds: set[str]) -> str:
    """A property that has several types is text, unless one of them holds the others."""
    kind = next((wide for wide in kinds if all(types.holds(wide, each) for each in kinds)), "VARCHAR")
    return f"from_base64({text})" if kind == "BLOB" else f"CAST({text} AS {kind})"


class Entity(NamedTuple):
    properties: dict[str, Any]
    """The two keys first. A NULL is no property."""
    size: int


class Rows:
    """Staged rows, checked against all that the service would refuse."""

    def __init__(self, rows: Query, label: str) -> None:
        columns, self._label = rows.columns(), label
        if missing := [name for name in KEY if not find_column(columns, name)]:
            hint = "Make it with 'mapping' or 'add'."
            raise SqlpipeError(f"each row for {label} needs a {missing[0]}, and there is no such column", hint=hint)
        # As they are in what was read from a table, whose Timestamp is the service's own.
        leading = [column.name for column in columns[:3]]
        has_stamp = leading == [*KEY, TIMESTAMP] and columns[2].type == types.TIMESTAMPTZ
        own = [each for each in columns[3 if has_stamp else 0 :] if each.name.lower() not in map(str.lower, KEY)]
        if stray := [each.name for each in own if each.name == TIMESTAMP or not PROPERTY.fullmatch(each.name)]:
            hint = "Rename it with 'mapping', to letters, digits and _. Timestamp is the service's own."
            raise SqlpipeError(f"'{stray[0]}' cannot be the name of a property in {label}", hint=hint)
        self.names = [column.name for column in own]
        fields = [f"CAST({name} AS VARCHAR) AS {name}" for name in KEY]
        self.query = rows.select(", ".join([*fields, *(f"{_stored(each, rows)} AS {each.sql}" for each in own)]))
        self._columns = self.query.columns()
        self._size = f"list_sum([{', '.join(f'{8 + 2 * len(each.name)} + {_bytes(each)}' for each in self._columns)}])"
        self._check()

    def _check(self) -> None:
        faults = {}
        for name in KEY:
            faults[f"{name} IS NULL"] = f"its {name} is NULL"
            faults[f"length({name}) > {_KEY_LENGTH}"] = f"its {name} is longer than {_KEY_LENGTH} characters"
            faults[f"regexp_matches({name}, '{_NOT_IN_KEYS}')"] = f"its {name} has /, \\, #, ? or a control character"
        for each in self._columns[2:]:
            faults[f"{_bytes(each)} > {_PROPERTY_BYTES}"] = f"its '{each.name}' is over 64 KB"
            if each.type == types.TIMESTAMPTZ:
                faults[f"NOT ({each.sql} >= '1601-01-01' AND {each.sql} < '10000-01-01')"] = (
                    f"its '{each.name}' is not in the years 1601 to 9999"
                )
        given = ", ".join(f"({each.sql} IS NOT NULL)::INTEGER" for each in self._columns)
        faults[f"list_sum([{given}]) > {_MOST_PROPERTIES + 2}"] = f"it has over {_MOST_PROPERTIES} properties"
        faults[f"{self._size} > {_ENTITY_BYTES}"] = "it is over 1 MB"
        faults["count(*) OVER (PARTITION BY PartitionKey, RowKey) > 1"] = "another row has the same keys"
        reason = f"CASE {' '.join(f'WHEN {test} THEN {string(words)}' for test, words in faults.items())} END"
        judged = self.query.select(f"PartitionKey, RowKey, {reason} AS fault")
        if found := self.query.session.fetch(judged.select(rest="WHERE fault IS NOT NULL LIMIT 1").sql):
            partition, row, fault = found[0]
            raise SqlpipeError(f"{self._label} cannot hold the row ({partition!r:.80}, {row!r:.80}): {fault}")

    def entities(self) -> Iterator[Entity]:
        """In the order of their keys."""
        names = [column.name for column in self._columns]
        wrapped = {column.name: _WRAPPERS[column.type] for column in self._columns if column.type in _WRAPPERS}
        ordered = self.query.select(f"*, {self._size} AS _sqlpipe_size", "ORDER BY PartitionKey, RowKey")
        with self.query.session.run(ordered.sql) as batches:
            for batch in batches:
                for start in range(0, batch.num_rows, 1000):
                    for *values, size in streams.python_rows(batch.slice(start, 1000)):
                        properties = {
                            name: value for name, value in zip(names, values, strict=True) if value is not None
                        }
                        for name, kind in wrapped.items():
                            if name in properties:
                                properties[name] = kind(properties[name])
                        yield Entity(properties, size)


def _stored(column: Column, rows: Query) -> str:
    """SQL for the column in one of the service's types. A number that none of them holds is text."""
    if column.type in ("BOOLEAN", "BLOB", "UUID"):
        return column.sql
    if types.family(column.type) == "time":
        return f"CAST({column.sql} AS TIMESTAMPTZ)"
    if kind := next((each for each in ("INTEGER", "BIGINT", "DOUBLE") if types.holds(each, column.type)), None):
        return f"CAST({column.sql} AS {kind})"
    if digits := types.digits(column.type):
        number = f"TRY_CAST({column.sql} AS {'DOUBLE' if digits[1] else 'BIGINT'})"
        changed = f"TRY_CAST(CAST({number} AS VARCHAR) AS {column.type}) IS DISTINCT FROM {column.sql}"
        if not rows.session.fetch(rows.select("1", f"WHERE {changed} LIMIT 1").sql):
            return number
    return storable.as_text(column.sql, column)


def _bytes(column: Column) -> str:
    """The service counts text in UTF-16."""
    if column.type == "VARCHAR":
        pairs = f"length(regexp_replace({column.sql}, '[^\\x{{10000}}-\\x{{10FFFF}}]+', '', 'g'))"
        return f"2 * (length({column.sql}) + if(strlen({column.sql}) > length({column.sql}), {pairs}, 0))"
    return f"octet_length({column.sql})" if column.type == "BLOB" else f"if({column.sql} IS NULL, NULL, 16)"
