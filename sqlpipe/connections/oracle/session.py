"""What a load's source and the activities ask of Oracle."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from sqlpipe.connections import streams
from sqlpipe.connections.oracle import types
from sqlpipe.connections.oracle.line import COMPLAINT, Line
from sqlpipe.connections.session import Session, Stream, TableKind
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, unsupported
from sqlpipe.spec.tables import Column, Columns, Table
from sqlpipe.sql import types as hub
from sqlpipe.sql.casts import text_shape
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.times import moved_back, without_zone
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.oracle.database import Oracle

_RELATIONS = "('TABLE', 'VIEW', 'SYNONYM')"
_QUERY = re.compile(r"[\s(]*(select|with)\b", re.IGNORECASE)
# What `Query.select` and the write path write, and Oracle before 23ai does not read.
_RESPELLINGS = {
    re.compile(r"(?<=\n\) )AS (?=\w)"): "",
    re.compile(r"(?<= )LIMIT (\d+)(?=\n\)|\Z)"): r"FETCH FIRST \1 ROWS ONLY",
    re.compile(r"(?:(?<=WHERE )|(?<= OR )|(?<=WHEN ))TRUE\b"): "1 = 1",
    re.compile(r"(?<=WHERE )FALSE\b"): "1 = 0",
    re.compile(r"(?<=SELECT )\*,"): "q.*,",
}


class OracleSession(Session):
    database: "Oracle"

    def __init__(self, database: "Oracle", control: Control, line: Line) -> None:
        super().__init__(database, control)
        self.line = line

    def portable(self, sql: str) -> str:
        code = code_only(sql, self.dialect)
        found = [(match, new) for form, new in _RESPELLINGS.items() for match in form.finditer(code)]
        for match, new in sorted(found, key=lambda each: -each[0].start()):
            sql = sql[: match.start()] + match.expand(new) + sql[match.end() :]
        return sql

    def _sent(self, sql: str) -> tuple[list[Any], int]:
        def send() -> tuple[list[Any], int]:
            with self.line.connection.cursor() as cursor:
                cursor.execute(self.portable(sql), fetch_lobs=False, fetch_decimals=True)
                return cursor.fetchall() if cursor.description else [], max(cursor.rowcount, 0)

        return self.line.call(send, sql, self.control)

    def execute(self, sql: str) -> int:
        return self._sent(sql)[1]

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self._sent(sql)[0]

    def begin(self) -> None:
        self.line.connection.autocommit = False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with super().transaction():
                yield
        finally:
            self.line.connection.autocommit = not self._in_transaction

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        import pyarrow as pa

        if _QUERY.match(code_only(sql, self.dialect)):
            with self.read(sql) as stream:
                yield stream.batches
        else:
            self.execute(sql)
            yield streams.reader(pa.schema([]), [])

    def read(self, sql: str, *, ordered: bool = False) -> AbstractContextManager[Stream]:
        from sqlpipe.connections.oracle import reading

        return nullcontext(reading.read(self, sql, ordered=ordered))

    def describe(self, sql: str) -> Columns:
        if not _QUERY.match(code_only(sql, self.dialect)):
            # Oracle runs a statement such as DROP as soon as it has parsed it.
            raise SqlError("expected a SELECT", sql)

        def parse() -> Columns:
            with self.line.connection.cursor() as cursor:
                cursor.parse(self.portable(sql))
                return tuple(map(types.column, cursor.description or ()))

        return self.line.call(parse, sql, self.control)

    def is_loose(self, sql: str) -> bool:
        return any(column.native == types.UNSIZED for column in self.describe(sql))

    def columns(self, table: Table) -> Columns | None:
        return self.describe(f"SELECT * FROM {table}") if self.kind(table) else None

    def kind(self, table: Table) -> TableKind | None:
        where = f"owner = {string(table.schema or self.database.schema)} AND object_name = {string(table.name)}"
        rows = self.fetch(f"SELECT object_type FROM all_objects WHERE {where} AND object_type IN {_RELATIONS}")
        return None if not rows else "table" if rows[0][0] == "TABLE" else "view"

    def find(self, table: Table) -> Table:
        """As written if there is such a table; else in capitals, as Oracle takes a name without quotes."""
        capitals = replace(table, name=table.name.upper(), schema=table.schema and table.schema.upper())
        spellings = dict.fromkeys((table, capitals.beside(table.name), table.beside(capitals.name), capitals))
        return next((each for each in spellings if len(spellings) == 1 or self.kind(each)), capitals)

    def tables(self, schema: str | None) -> list[Table]:
        owner = schema or self.database.schema
        where = f"owner IN ({string(owner)}, {string(owner.upper())}) AND nested = 'NO' AND secondary = 'N'"
        sql = f"SELECT table_name, owner FROM all_tables WHERE {where} AND dropped = 'NO' AND iot_name IS NULL"
        return [Table(*row) for row in self.fetch(f"{sql} ORDER BY 1")]

    def primary_key(self, table: Table) -> tuple[str, ...]:
        rows = self.fetch(
            "SELECT c.column_name FROM all_constraints k JOIN all_cons_columns c "
            "ON c.owner = k.owner AND c.constraint_name = k.constraint_name WHERE k.constraint_type = 'P' "
            f"AND k.owner = {string(table.schema or '')} AND k.table_name = {string(table.name)} ORDER BY c.position"
        )
        return tuple(name for (name,) in rows)

    def _only_a_source(self, *_: object) -> NoReturn:
        raise unsupported(f"writing rows to the Oracle connection '{self.database.name}'")

    append = lock = create = create_schema = has_dependents = scratch = _only_a_source  # type: ignore[assignment]

    def is_quiet(self) -> bool:
        """Few users may see the others' transactions, and a cluster's sequences hand out numbers in any order."""
        return False

    def type_name(self, column: Column) -> str:
        if (name := types.from_hub(column.type)) is None:
            raise unsupported(f"a {column.type} in Oracle", hint="Read the column as it is, and cast it in a model.")
        return name

    def exact_cast(self, column: Column, type_name: str) -> str:
        sql, wanted = column.sql, Column(column.name, type_name)
        if type_name == "VARCHAR" and (column.type != type_name or types.kind_of(column) == "NUMBER"):
            return types.as_text(sql, column)
        if column.type == type_name and column.native != types.UNSIZED:
            return sql
        if column.type != "VARCHAR":
            value = f"TRUNC({sql})" if type_name == "DATE" else self.cast(sql, wanted)
            is_kept = f"{value} = {sql}"
        elif hub.family(type_name) == "number":
            sql, shape = f"TRIM({sql})", (text_shape(type_name) or ".*").replace("(?:", "(")
            value, is_kept = self.cast(sql, wanted), f"REGEXP_LIKE({sql}, {string(f'^({shape})$')})"
        else:
            raise unsupported(f"declaring Oracle's text a {type_name}", hint="Convert it in a query.")
        # An expression has no way to raise an error, other than a conversion that fails.
        complaint = string(f"{COMPLAINT}column {column.sql} has a value that is not exactly a {type_name};")
        failure = f"TO_NUMBER({complaint} || {sql}) = 0"
        checked = f"CASE WHEN {sql} IS NULL THEN NULL WHEN {is_kept} THEN {value} WHEN {failure} THEN NULL END"
        return self.cast(checked, wanted)

    def same(self, left: str, right: str, column: Column) -> str:
        return f"({left} = {right} OR {left} IS NULL AND {right} IS NULL)"

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"DECODE({left}, {right}, 0, 1) = 1"

    def as_text(self, sql: str, column: Column) -> str:
        return types.as_text(sql, column)

    def constant(self, text: str, column: Column) -> str:
        if types.kind_of(column) == "NUMBER" or hub.family(column.type) == "number":
            return f"TO_NUMBER({string(text)})"
        if hub.family(column.type) != "time":
            return string(text)
        moment = without_zone(text)
        if types.kind_of(column) == "DATE":
            # Beside a timestamp, the column would be converted and its index of no use.
            return f"TO_DATE('{moment[:19]}', 'YYYY-MM-DD HH24:MI:SS')"
        nanoseconds = re.search(r"\.\d{6}(\d+)", text)
        zone = " +00:00" * (column.type == hub.TIMESTAMPTZ)
        return f"TIMESTAMP '{moment}{nanoseconds[1] if nanoseconds else ''}{zone}'"

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        return self.constant(moved_back(text, seconds).isoformat(" "), column)

    def now(self, column: Column) -> str:
        """A time with no zone may have been written in UTC or in the server's zone, so the earlier clock counts."""
        if column.type == hub.TIMESTAMPTZ:
            return "SYSTIMESTAMP"
        earliest = "LEAST(CAST(SYSTIMESTAMP AS TIMESTAMP), SYS_EXTRACT_UTC(SYSTIMESTAMP))"
        return f"CAST({earliest} AS DATE)" if types.kind_of(column) == "DATE" else earliest
