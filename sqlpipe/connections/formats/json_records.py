"""The records of JSON files as typed rows.

DuckDB reads each value as text. One scan finds the records' shape, and a second the types that their values survive.
"""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path

from duckdb.sqltypes import DuckDBPyType

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import file_list
from sqlpipe.connections.formats import json_shapes as shapes
from sqlpipe.connections.formats.json_shapes import KeyPath, Shape
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlError, SqlpipeError, nearest
from sqlpipe.spec.tables import Column, quote
from sqlpipe.sql import types
from sqlpipe.sql.inference import infer_types
from sqlpipe.sql.values import string

MAX_DEPTH = 64
MAX_COLUMNS = 10_000
MAX_RECORD_BYTES = 2**28
_USUAL_RECORD_BYTES = 2**24
_VALUE = "value"
_DATE = r"\d{4}-\d\d-\d\d"
_TIMESTAMP = _DATE + r"[T ]\d\d:\d\d:\d\d(\.\d{1,6}0*)?"
_TIMES = {"DATE": _DATE, "TIMESTAMP": _TIMESTAMP, types.TIMESTAMPTZ: _TIMESTAMP + r"(Z|[+-]\d\d(:?\d\d)?)"}


def too_deep(label: str) -> SqlpipeError:
    return SqlpipeError(f"{label} is nested more than {MAX_DEPTH} levels deep, which is the limit")


class Records:
    """The records of some UTF-8 JSON files, as typed rows."""

    def __init__(
        self, session: DuckDBSession, label: str, columns: dict[str, str], path: str | None, *, untyped: bool = False
    ) -> None:
        """`untyped` says that numbers and booleans too are written as strings."""
        self.session, self.label, self.columns, self.untyped = session, label, columns, untyped
        self.keys = [key for key in (path or "").removeprefix("$").replace("[*]", "").split(".") if key]

    def read(self, files: list[Path], pattern: str | None = None, compression: str | None = None) -> Query:
        layout = "array" if all(map(_is_marked_array, files)) else "auto"
        # DuckDB sets aside twice the largest record for each thread, so room for a whole document is given on need.
        for size in (_USUAL_RECORD_BYTES, MAX_RECORD_BYTES):
            options = f"format = '{layout}', compression = '{compression or 'uncompressed'}'"
            options += f", maximum_object_size = {size}, hive_partitioning = false"
            try:
                return self._read(*(self._records(file_list(files, each), options) for each in (None, pattern)))
            except SqlError as error:
                if "maximum_object_size" not in error.message:
                    raise
        hint = "Save it as an array of records, or with one record a line."
        raise SqlpipeError(f"{self.label} holds one value of over {MAX_RECORD_BYTES >> 20} MB, the limit", hint=hint)

    def _read(self, records: str, lasting: str) -> Query:
        fields, values = self._survey(records)
        if isinstance(values, list) and (isinstance(values[0], dict) or values[0] == shapes.NULL):
            # Several arrays of records in one file, as when pages are saved one after another.
            records, lasting = _spread(records), _spread(lasting)
            fields, values = self._survey(records)
        if values != shapes.NULL:
            if fields:
                raise SqlpipeError(f"some records of {self.label} are objects and some are not")
            records, lasting = (
                f"""SELECT '{{"{_VALUE}":' || exact || '}}' AS exact FROM ({each})""" for each in (records, lasting)
            )
            fields = {_VALUE: values}
        return Query(self.session, self._select(fields, records, lasting), inferred=True)

    def _records(self, files: str, options: str) -> str:
        """Each record twice: `plain` tells numbers from strings, and `exact` has their digits."""
        sql = f"SELECT json AS plain, {shapes.marked('json')} AS exact FROM read_json_objects({files}, {options})"
        for key in self.keys:
            complaint = string(f"'records': {self.label} has no key '{key}' in an object whose keys are: ")
            missing = f"error({complaint} || array_to_string(json_keys(plain)[:20], ', '))"
            plain = f"if(json_exists(plain, {shapes.pointer(key)}), {shapes.member('plain', key)}, {missing})"
            inner = f"SELECT {plain} AS plain, {shapes.member('exact', key)} AS exact FROM ({sql})"
            sql = _spread(f"FROM ({inner}) WHERE plain::VARCHAR <> 'null'")
        return sql

    def _survey(self, records: str) -> tuple[dict[str, Shape], Shape]:
        """The shape of the records that are objects, and that of the others."""
        numbered = f"SELECT plain, row_number() OVER () AS number FROM ({records})"
        sql = (
            f"SELECT json_structure(plain) AS structure, bool_or(list_unique(keys) < len(keys)) "
            f"FROM (SELECT *, json_keys(plain) AS keys FROM ({numbered})) GROUP BY 1 ORDER BY min(number)"
        )
        fields: dict[str, Shape] = {}
        values: Shape = shapes.NULL
        for text, has_twins in self._rows(sql):
            try:
                structure = json.loads(text)
            except RecursionError:
                raise too_deep(self.label) from None
            if shapes.depth(structure) > MAX_DEPTH:
                raise too_deep(self.label)
            if has_twins:
                raise SqlpipeError(f"a record of {self.label} has the same key twice, so its value is in doubt")
            if isinstance(shape := shapes.of_structure(structure), dict):
                shapes.merge(fields, shape, is_record=True)
            else:
                values = shapes.merge(values, shape)
            if len(fields) > MAX_COLUMNS:
                hint = "If the keys are data, set 'records' to the rows inside."
                raise SqlpipeError(f"{self.label} has more than {MAX_COLUMNS} columns, the limit", hint=hint)
        return fields, values

    def _rows(self, sql: str) -> Iterator[tuple[str, bool]]:
        with self.session.failures(sql):
            result = self.session.cursor.execute(sql)
            while rows := result.fetchmany(1000):
                self.session.control.check()
                yield from rows

    def _select(self, fields: dict[str, Shape], records: str, lasting_records: str) -> str:
        names = dict(zip(fields, distinct_names(list(fields)), strict=True))
        wanted = self._declared(list(names.values()))
        reading: dict[str, Shape] = {}
        for key, name in names.items():
            kind = wanted.get(name)
            is_json = kind is not None and (str(kind) == "JSON" or kind.id in shapes.NESTED)
            reading[key] = shapes.settled(fields[key]) if kind is None else shapes.ANY if is_json else shapes.TEXT
        usual = {key: shape for key, shape in reading.items() if names[key] == key}
        texts = {
            key: f"struct_extract(_record, {string(key)})"
            if key in usual
            else f"json_transform({shapes.member('exact', key)}, {shapes.as_structure(shape)})"
            for key, shape in reading.items()
        }
        parsed = f"json_transform(exact, {shapes.as_structure(usual)})" if usual else "NULL"
        scanned, lasting = (f"(SELECT exact, {parsed} AS _record FROM ({each}))" for each in (records, lasting_records))
        open_keys = [key for key in fields if names[key] not in wanted]
        inferred = self._infer(
            [leaf for key in open_keys for leaf in shapes.leaves(reading[key], texts[key], (key,))], scanned
        )

        def scalar(path: KeyPath, kind: str, sql: str) -> str:
            if kind == shapes.ANY:
                return f"CAST({shapes.unmarked(f'{sql}::VARCHAR')} AS JSON)"
            text = sql if kind in (shapes.TEXT, shapes.BOOLEAN) else shapes.unmarked(sql)
            type_name = inferred.get(path, "VARCHAR")
            if lasting == scanned and not self.untyped:
                return f"CAST({text} AS {type_name})"
            return shapes.cast(text, type_name, ".".join(filter(None, path)) or _VALUE)

        columns = {}
        for key, name in names.items():
            if name not in wanted:
                columns[name] = shapes.typed(reading[key], texts[key], (key,), scalar)
            elif reading[key] == shapes.ANY:
                columns[name] = shapes.declared(wanted[name], fields[key], texts[key], name)
            else:
                columns[name] = shapes.cast(shapes.unmarked(texts[key]), str(wanted[name]), name)
        columns |= {name: f"CAST(NULL AS {kind})" for name, kind in wanted.items() if name not in columns}
        if not columns:
            hint = "Declare its 'columns' to read it as no rows."
            raise SqlpipeError(f"{self.label} has no records with fields, so its columns are unknown", hint=hint)
        return f"SELECT {', '.join(f'{sql} AS {quote(name)}' for name, sql in columns.items())} FROM {lasting}"

    def _declared(self, names: list[str]) -> dict[str, DuckDBPyType]:
        """By the file's spelling. A column that no record has is NULL, unless it looks like a misspelling."""
        spelling = {name.lower(): name for name in names}
        wanted = {
            spelling.get(name.lower(), name): self.session.cursor.sqltype(kind) for name, kind in self.columns.items()
        }
        for name in wanted.keys() - set(names):
            if (hint := nearest(name, set(names) - wanted.keys())).startswith("Did you mean"):
                raise SqlpipeError(f"{self.label} has no column '{name}'", hint=f"{hint} If not, declare that too.")
        return wanted

    def _infer(self, leaves: list[tuple[KeyPath, str, str]], rows: str) -> dict[KeyPath, str]:
        found = {path: "BOOLEAN" for path, kind, _ in leaves if kind == shapes.BOOLEAN}
        leaves = [leaf for leaf in leaves if leaf[1] in (shapes.TEXT, shapes.NUMBER)]
        if not leaves:
            return found
        fields = [f"unnest({sql})" if None in path else sql for path, _, sql in leaves]
        if any(None in path for path, _, _ in leaves):
            fields.append("unnest([NULL])")  # Keeps the records whose arrays are all empty.
        values = f"SELECT {', '.join(f'{sql} AS c{index}' for index, sql in enumerate(fields))} FROM {rows}"
        if self.untyped:
            named = infer_types(self.session.fetch, values, [Column(f"c{n}", "VARCHAR") for n in range(len(leaves))])
            return {leaves[int(name[1:])][0]: kind for name, kind in named.items()}
        facts = ", ".join(
            _number_type(f"ltrim(c{index}, '{shapes.MARK}')") if kind == shapes.NUMBER else _time_type(f"c{index}")
            for index, (_, kind, _) in enumerate(leaves)
        )
        for index, kind in enumerate(self.session.fetch(f"SELECT {facts} FROM ({values})")[0]):
            if kind and (kind != "DOUBLE" or self._are_doubles(f"ltrim(c{index}, '{shapes.MARK}')", values)):
                found[leaves[index][0]] = kind
        return found

    def _are_doubles(self, number: str, rows: str) -> bool:
        written, kept = (
            f"trim(regexp_replace({text}, '[eE].*|\\D', '', 'g'), '0')"
            for text in (number, f"{number}::DOUBLE::VARCHAR")
        )
        return not self.session.fetch(f"SELECT 1 FROM ({rows}) WHERE {written} <> {kept} LIMIT 1")


def _is_marked_array(file: Path) -> bool:
    """DuckDB's own detection misses an array that follows a byte order mark."""
    with file.open("rb") as start:
        return start.read(4) == codecs.BOM_UTF8 + b"["


def _spread(records: str) -> str:
    items = (
        f"unnest(if(starts_with(plain::VARCHAR, '['), json_extract({name}, '$[*]'), [{name}::JSON])) AS {name}"
        for name in ("plain", "exact")
    )
    return f"SELECT {', '.join(items)} FROM ({records})"


def _number_type(text: str) -> str:
    """An aggregate that names the exact type of some numbers, or else DOUBLE."""
    point = f"strpos({text}, '.')"
    whole = f"max(if({point} > 0, {point} - 1, strlen({text})) - starts_with({text}, '-')::INTEGER)"
    scale = f"max(if({point} > 0, strlen({text}) - {point}, 0))"
    return (
        f"CASE WHEN bool_or(regexp_matches({text}, '[eEnN]')) OR {whole} + {scale} > {types.MAX_DIGITS} THEN 'DOUBLE' "
        f"WHEN {scale} = 0 AND count({text}) = count(TRY_CAST({text} AS BIGINT)) THEN 'BIGINT' "
        f"ELSE format('DECIMAL({{}},{{}})', if({whole} + {scale} <= 18, 18, {types.MAX_DIGITS}), {scale}) END"
    )


def _time_type(text: str) -> str:
    """An aggregate that names the type of strings that are all ISO 8601 times of one kind. JSON has no such type."""
    tests = (
        f"WHEN count({text}) = count(if(regexp_full_match({text}, '{shape}'), TRY_CAST({text} AS {name}), NULL)) "
        f"THEN '{name}'"
        for name, shape in _TIMES.items()
    )
    return f"CASE {' '.join(tests)} END"
