"""The records of JSON files as typed rows.

DuckDB reads each value as text. One scan finds the records' shape, and a second the types that their values survive.
Large files are spared both if their records prove to be plain.
"""

import codecs
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from duckdb.sqltypes import DuckDBPyType

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, cells, file_list, json_plain, json_types, partitioned
from sqlpipe.connections.formats import json_shapes as shapes
from sqlpipe.connections.formats.json_shapes import KeyPath, Shape
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlError, SqlpipeError, nearest
from sqlpipe.spec.tables import quote
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql.inference import Conversion
from sqlpipe.sql.values import string

MAX_DEPTH = 64
MAX_COLUMNS = 10_000
MAX_RECORD_BYTES = 2**28
_USUAL_RECORD_BYTES = 2**24
_VALUE = "value"
_FIRST_RECORDS = 1000
_FIRST_BYTES = 2**22
LARGE_BYTES = 2**20
_MOST_PLAIN_FIELDS = 200


def too_deep(label: str) -> SqlpipeError:
    return SqlpipeError(f"{label} is nested more than {MAX_DEPTH} levels deep, which is the limit")


class Records:
    """The records of some UTF-8 JSON files, as typed rows."""

    def __init__(self, session: DuckDBSession, owner: Format, path: str | None, *, untyped: bool = False) -> None:
        """`untyped` says that numbers and booleans too are written as strings."""
        self.session, self.owner, self.untyped = session, owner, untyped
        self.dataset, self.label = owner.dataset, owner.dataset.label
        self.keys = [key for key in (path or "").removeprefix("$").replace("[*]", "").split(".") if key]

    def read(self, sources: dict[Path, Path], pattern: str | None = None, compression: str | None = None) -> Query:
        """`sources` maps each JSON file to the one that it was made from, or to itself."""
        files = list(sources)
        copies = ", ".join(
            f"{string(str(copy))}: {string(str(file))}" for copy, file in sources.items() if copy != file
        )
        self._path = f"MAP {{{copies}}}[filename]" if copies else "filename"
        # A declared column that the file's path gives is not missing.
        self._outside = {key.lower() for file in sources.values() for key in partitioned.values_in(file.parent)}
        self._outside.add((self.dataset.file_column or "").lower())
        layout = "array" if all(map(_is_marked_array, files)) else "auto"
        is_told = self.untyped or self.keys or self.dataset.model_fields_set & ValueOptions.model_fields.keys()
        may_be_plain = not (is_told or pattern or copies) and sum(file.stat().st_size for file in files) >= LARGE_BYTES
        # DuckDB sets aside twice the largest record for each thread, so room for a whole document is given on need.
        for size in (_USUAL_RECORD_BYTES, MAX_RECORD_BYTES):
            options = f"format = '{layout}', compression = '{compression or 'uncompressed'}'"
            options += f", maximum_object_size = {size}, hive_partitioning = false"
            try:
                if may_be_plain and (query := self._plain(file_list(files), options)):
                    return query
                objects = (_objects(file_list(files, each), options) for each in (None, pattern))
                return self._read(*map(self._records, objects))
            except SqlError as error:
                if "maximum_object_size" not in error.message:
                    raise
        hint = "Save it as an array of records, or with one record a line."
        raise SqlpipeError(f"{self.label} holds one value of over {MAX_RECORD_BYTES >> 20} MB, the limit", hint=hint)

    def _plain(self, files: str, options: str) -> Query | None:
        """DuckDB's own reader with the types of the first records, if no other could change them."""
        session, objects = self.session, _objects(files, options)
        first = self._records(self._first(objects))
        try:
            fields, values = self._survey(first)
            if values != shapes.NULL or len(fields) > _MOST_PLAIN_FIELDS:
                return None
            columns = session.describe(self._select(fields, first, first))
        except SqlError:
            raise
        except SqlpipeError:
            # The records that follow may have what these lack.
            return None
        kinds = {each.name: each.type for each in columns if each.name != self.owner.path_column}
        pattern = json_plain.record_pattern(fields, {key: session.cursor.sqltype(kind) for key, kind in kinds.items()})
        odd = f"FROM {objects} WHERE NOT regexp_full_match(json, {string(pattern or '')})"
        if pattern is None or session.fetch(f"SELECT 1 {odd} OR json IS NULL LIMIT 1"):
            return None
        session.explainers.append(lambda message: self._key_twice() if "has duplicate key" in message else None)
        options += f", filename = {string(self.owner.path_column)}" if self.owner.path_column else ""
        listed = ", ".join(f"{string(key)}: {string(kind)}" for key, kind in kinds.items())
        sql = f"SELECT * FROM read_json({files}, {options}, records = true, columns = {{{listed}}})"
        return Query(session, sql, inferred=True)

    def _first(self, objects: str) -> str:
        """A copy of the first of them, since each look at a file costs DuckDB a whole buffer."""
        copy, size = string(str(self.session.scratch_file())), "coalesce(strlen(json), 0)"
        has_room = f"sum({size}) OVER (ROWS UNBOUNDED PRECEDING) - {size} < {_FIRST_BYTES}"
        first = f"SELECT * FROM (FROM {objects} LIMIT {_FIRST_RECORDS}) QUALIFY {has_room}"
        self.session.execute(f"COPY ({first}) TO {copy} (FORMAT parquet)")
        return f"read_parquet({copy}, hive_partitioning = false)"

    def _key_twice(self) -> SqlpipeError:
        return SqlpipeError(f"a record of {self.label} has the same key twice, so its value is in doubt")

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
                f"""SELECT '{{"{_VALUE}":' || exact || '}}' AS exact, filename FROM ({each})"""
                for each in (records, lasting)
            )
            fields = {_VALUE: values}
        return Query(self.session, self._select(fields, records, lasting), inferred=True)

    def _records(self, objects: str) -> str:
        """Each record twice: `plain` tells numbers from strings, and `exact` has their digits."""
        exact = "json" if self.untyped else shapes.marked("json")
        sql = f"SELECT json AS plain, {exact} AS exact, filename FROM {objects}"
        for key in self.keys:
            complaint = string(f"'records': {self.label} has no key '{key}' in an object whose keys are: ")
            missing = f"error({complaint} || array_to_string(json_keys(plain)[:20], ', '))"
            plain = f"if(json_exists(plain, {shapes.pointer(key)}), {shapes.member('plain', key)}, {missing})"
            inner = f"SELECT {plain} AS plain, {shapes.member('exact', key)} AS exact, filename FROM ({sql})"
            sql = _spread(f"FROM ({inner}) WHERE plain::VARCHAR <> 'null'")
        return sql

    def _survey(self, records: str) -> tuple[dict[str, Shape], Shape]:
        """The shape of the records that are objects, and that of the others."""
        each = f"SELECT json_structure(plain), len(json_keys(plain)) FROM ({records})"
        # The first records give the columns their order. Numbering them all would keep the scan to one thread.
        firsts = dict.fromkeys(self.session.fetch(f"{each} LIMIT {_FIRST_RECORDS}"))
        fields: dict[str, Shape] = {}
        values: Shape = shapes.NULL
        for text, size in chain(firsts, self._rows(f"SELECT DISTINCT * FROM ({each}) ORDER BY ALL")):
            try:
                structure = json.loads(text)
            except RecursionError:
                raise too_deep(self.label) from None
            if shapes.depth(structure) > MAX_DEPTH:
                raise too_deep(self.label)
            if isinstance(structure, dict) and len(structure) < size:
                raise self._key_twice()
            if isinstance(shape := shapes.of_structure(structure), dict):
                shapes.merge(fields, shape, is_record=True)
            else:
                values = shapes.merge(values, shape)
            if len(fields) > MAX_COLUMNS:
                hint = "If the keys are data, set 'records' to the rows inside."
                raise SqlpipeError(f"{self.label} has more than {MAX_COLUMNS} columns, the limit", hint=hint)
        return fields, values

    def _rows(self, sql: str) -> Iterator[tuple[str, int]]:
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
        scanned, lasting = (f"(SELECT *, {parsed} AS _record FROM ({each}))" for each in (records, lasting_records))
        open_keys = [key for key in fields if names[key] not in wanted]
        inferred = self._infer(
            [leaf for key in open_keys for leaf in shapes.leaves(reading[key], texts[key], (key,))], scanned
        )

        def scalar(path: KeyPath, kind: str, sql: str) -> str:
            if kind == shapes.ANY:
                return f"CAST({shapes.unmarked(f'{sql}::VARCHAR')} AS JSON)"
            text, conversion = shapes.scalar_text(sql, kind), inferred.get(path, Conversion())
            if lasting == scanned and not conversion.spelling:
                return f"CAST({text} AS {conversion.type})"
            return conversion.of(text, _label(path), checked=lasting != scanned)

        columns = {name: f"CAST(NULL AS {kind})" for name, kind in wanted.items() if name not in names.values()}
        present, checked, spelled = {}, {}, {}
        for key, name in names.items():
            if name not in wanted:
                present[name] = shapes.typed(reading[key], texts[key], (key,), scalar)
            elif reading[key] == shapes.ANY:
                present[name] = shapes.declared(wanted[name], fields[key], texts[key], name)
            else:
                present[name] = shapes.scalar_text(texts[key], fields[key])
                checked[name] = Conversion(str(wanted[name]))
                if fields[key] == shapes.TEXT and not self.owner.is_own:
                    spelled[name] = str(wanted[name])
        if not (columns := present | columns):
            hint = "Declare its 'columns' to read it as no rows."
            raise SqlpipeError(f"{self.label} has no records with fields, so its columns are unknown", hint=hint)
        if self.owner.path_column:
            columns[self.owner.path_column] = self._path
        select = f"SELECT {', '.join(f'{sql} AS {quote(name)}' for name, sql in columns.items())} FROM "
        checked |= cells.conversions(self.session, select + scanned, list(spelled), self.dataset, spelled)
        casts = ", ".join(f"{each.sql(name)} AS {quote(name)}" for name, each in checked.items())
        return f"SELECT * REPLACE ({casts}) FROM ({select}{lasting})" if casts else select + lasting

    def _declared(self, names: list[str]) -> dict[str, DuckDBPyType]:
        """By the file's spelling. A column that no record has is NULL, unless it looks like a misspelling."""
        spelling = {name.lower(): name for name in names}
        wanted = {
            spelling.get(column.name.lower(), column.name): self.session.cursor.sqltype(column.type)
            for column in self.session.hub_columns(self.dataset.columns)
            if column.name.lower() in spelling or column.name.lower() not in self._outside
        }
        for name in wanted.keys() - set(names):
            if (hint := nearest(name, set(names) - wanted.keys())).startswith("Did you mean"):
                raise SqlpipeError(f"{self.label} has no column '{name}'", hint=f"{hint} If not, declare that too.")
        return wanted

    def _infer(self, leaves: list[tuple[KeyPath, str, str]], rows: str) -> dict[KeyPath, Conversion]:
        found = {path: Conversion("BOOLEAN") for path, kind, _ in leaves if kind == shapes.BOOLEAN}
        named = {f"c{index}": leaf for index, leaf in enumerate(leaves) if leaf[1] in (shapes.TEXT, shapes.NUMBER)}
        if not named:
            return found
        fields = [
            f"{shapes.scalar_text(f'unnest({sql})' if None in path else sql, kind)} AS {name}"
            for name, (path, kind, sql) in named.items()
        ]
        if any(None in path for path, _, _ in named.values()):
            fields.append("unnest([NULL])")  # Keeps the records whose arrays are all empty.
        values = f"SELECT {', '.join(fields)} FROM {rows}"
        numbers, strings = ([name for name in named if named[name][1] == kind] for kind in (shapes.NUMBER, shapes.TEXT))
        if not self.untyped:
            kinds = json_types.infer(self.session, values, numbers, strings if self.dataset.infer else ())
            found |= {named[name][0]: Conversion(kind) for name, kind in kinds.items()}
        if self.untyped or self.dataset.date_format or self.dataset.timestamp_format:
            labels = dict(zip(distinct_names([_label(named[name][0]) for name in strings]), strings, strict=True))
            labelled = (
                f"SELECT {', '.join(f'{name} AS {quote(label)}' for label, name in labels.items())} FROM ({values})"
            )
            for label, each in cells.conversions(self.session, labelled, list(labels), self.dataset, {}).items():
                if self.untyped or (each.spelling and each.spelling.formats):
                    found[named[labels[label]][0]] = each
        return found


def _objects(files: str, options: str) -> str:
    return f"read_json_objects({files}, {options}, filename = true)"


def _label(path: KeyPath) -> str:
    return ".".join(filter(None, path)) or _VALUE


def _is_marked_array(file: Path) -> bool:
    """DuckDB's own detection misses an array that follows a byte order mark."""
    with file.open("rb") as start:
        return start.read(4) == codecs.BOM_UTF8 + b"["


def _spread(records: str) -> str:
    items = (
        f"unnest(if(starts_with(plain::VARCHAR, '['), json_extract({name}, '$[*]'), [{name}::JSON])) AS {name}"
        for name in ("plain", "exact")
    )
    return f"SELECT {', '.join(items)}, filename FROM ({records})"
