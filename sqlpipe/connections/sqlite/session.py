"""What the write path and the activities ask of SQLite."""

import itertools
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import locks, streams
from sqlpipe.connections.session import Query, Session, Stream, TableKind
from sqlpipe.connections.sqlite import types
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Column, Columns, Table, quote
from sqlpipe.sql import types as hub
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.sqlite.database import SQLite

_BATCH_ROWS = 16_384
_BEGINS_A_DATABASE = re.compile(r"\s*(begin|pragma|drop|create(?!\s+temp))\b", re.IGNORECASE)
_NUMBERS = itertools.count()


class SQLiteSession(Session):
    database: "SQLite"

    def __init__(self, database: "SQLite", control: Control) -> None:
        super().__init__(database, control)
        self._connection: sqlite3.Connection | None = None
        self._is_writer = False
        self._complaint: str | None = None

    def _open(self, *, may_create: bool = False) -> sqlite3.Connection:
        """Only a write makes the file, so a mistyped source is an error and not a new, empty database."""
        if self._connection:
            return self._connection
        file, is_read_only = self.database.file, self.database.read_only
        if not file.exists() and (is_read_only or not may_create):
            raise SqlpipeError(f"there is no SQLite database at {file}", hint="Check the path.")
        file.parent.mkdir(parents=True, exist_ok=True)
        address = f"{file.as_uri()}?mode={'ro' if is_read_only else 'rwc'}"
        connection = sqlite3.connect(address, uri=True, timeout=0, isolation_level=None, check_same_thread=False)
        # A view is then bound when it is read, so it outlives the replacement of its table.
        connection.execute("PRAGMA legacy_alter_table = ON")
        functions = {"fits": types.fits_declared, "text": types.text_of, "time": self._time, "cast": self._cast}
        for name, function in functions.items():
            connection.create_function(f"sqlpipe_{name}", -1, function, deterministic=True)  # type: ignore[arg-type]
        connection.create_collation("sqlpipe_number", types.number_order)
        self._connection = connection
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _time(self, value: Any, name: str, shift: float = 0) -> str | None:
        try:
            return types.instant(value, shift)
        except (ValueError, TypeError, OverflowError, OSError):
            self._complaint = f"column {name}: the value {value!r} is not a time"
            raise

    def _cast(self, value: Any, name: str, type_name: str) -> Any:
        try:
            return types.exactly(value, type_name)
        except ValueError:
            self._complaint = f"column {name}: the value {value} is not a {type_name}"
            raise

    @contextmanager
    def _failures(self, sql: str) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._open(may_create=not self._connection and _begins_a_database(sql))
            with self.control.stoppable(connection.interrupt):
                yield connection
        except sqlite3.Error as error:
            # SQLite does not pass on what a function said.
            message, self._complaint = self._complaint or str(error), None
            is_about_the_file = getattr(error, "sqlite_errorcode", 0) in (
                sqlite3.SQLITE_NOTADB,
                sqlite3.SQLITE_CANTOPEN,
            )
            raise SqlError(f"{self.database.file}: {message}" if is_about_the_file else message, sql) from error

    def _patiently(self, sql: str, then: Callable[[sqlite3.Cursor], Any]) -> Any:
        """Runs a statement, once no other program is in its way."""
        results = []

        def attempt() -> str | None:
            with self._failures(sql) as connection:
                try:
                    results.append(then(connection.execute(sql)))
                except sqlite3.OperationalError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                    return f"another program has locked {self.database.settings.path}"
            return None

        self.control.acquire(attempt, self.database.settings.lock_timeout, "Raise 'lock_timeout' in profiles.yml.")
        return results[0]

    def execute(self, sql: str) -> int:
        rows: int = self._patiently(sql, lambda cursor: max(sum(1 for _ in cursor), cursor.rowcount))
        return rows

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self._patiently(sql, sqlite3.Cursor.fetchall)
        return rows

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        from sqlpipe.connections.sqlite import rows

        found, description = self._patiently(sql, lambda cursor: (cursor.fetchall(), cursor.description))
        yield rows.as_stored([name for name, *_ in description or ()], found)

    @contextmanager
    def read(self, sql: str, *, ordered: bool = False) -> Iterator[Stream]:
        """The rows go to a temporary table first. That shows their types, and frees the file for its writers."""
        from sqlpipe.connections.sqlite import rows

        columns, copy = self.describe(sql), Table(f"_sqlpipe_read_{next(_NUMBERS)}", "temp")
        self.execute(f"CREATE TABLE {copy} ({', '.join(f'c{index}' for index in range(len(columns)))})")
        self.control.total = self.control.rows + self.execute(f"INSERT INTO {copy}\n{sql}")
        columns = rows.settled(columns, str(copy), self.fetch)
        cursor = self._patiently(f"SELECT * FROM {copy} ORDER BY rowid", lambda cursor: cursor)

        def batches() -> Iterator["pa.RecordBatch"]:
            while True:
                with self._failures(sql):
                    found = cursor.fetchmany(_BATCH_ROWS)
                if not found:
                    return
                yield rows.to_batch(found, columns)

        try:
            yield Stream(columns, streams.reader(rows.schema(columns), batches()))
        finally:
            cursor.close()
            with self.tidying():
                self.discard(copy)

    def is_loose(self, sql: str) -> bool:
        return True

    def append(self, table: Table, stream: Stream) -> int:
        from sqlpipe.connections.sqlite import rows

        sql = f"INSERT INTO {table} ({names(stream.columns)}) VALUES ({', '.join('?' * len(stream.columns))})"
        count = 0
        with self.transaction():
            for batch in streams.counted(stream.batches, self.control):
                with self._failures(sql) as connection:
                    connection.executemany(sql, rows.from_batch(batch, stream.columns))
                count += batch.num_rows
        return count

    def describe(self, sql: str) -> Columns:
        view = Table("_sqlpipe_described", "temp")
        self.execute(f"CREATE TEMP VIEW {quote(view.name)} AS SELECT * FROM {subquery(sql)}")
        try:
            return self.columns(view) or ()
        finally:
            with self.tidying():
                self.execute(f"DROP VIEW {view}")

    def _pragma(self, what: str, table: Table, rest: str = "") -> list[tuple[Any, ...]]:
        return self.fetch(f"SELECT {what}({string(table.name)}, {string(table.schema or 'temp')}) {rest}")

    def columns(self, table: Table) -> Columns | None:
        if not self.kind(table):
            return None
        rows = self._pragma(
            "name, type, dflt_value IS NOT NULL OR hidden FROM pragma_table_xinfo", table, "WHERE hidden <> 1"
        )
        return tuple(types.column(name, native, bool(fills_itself)) for name, native, fills_itself in rows)

    def _catalog(self, table: Table, condition: str) -> list[tuple[Any, ...]]:
        if not self.database.file.exists():
            return []
        schema = (table.schema or "temp").lower()
        if schema not in ("main", "temp"):
            raise SqlpipeError(f"SQLite has no schemas, so no table {table.label}", hint=f"Call it {table.name}.")
        where = f"tbl_name = {string(table.name)} COLLATE NOCASE AND {condition}"
        return self.fetch(f"SELECT type, sql FROM {schema}.sqlite_master WHERE {where}")

    def kind(self, table: Table) -> TableKind | None:
        rows = self._catalog(table, "type IN ('table', 'view')")
        return rows[0][0] if rows else None

    def tables(self, schema: str | None) -> list[Table]:
        if schema is None and not self.database.file.exists():
            return []
        catalog = Table("sqlite_master", schema or "main")
        rows = self.fetch(f"SELECT name FROM {catalog} WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 1")
        return [catalog.beside(name) for (name,) in rows]

    def primary_key(self, table: Table) -> tuple[str, ...]:
        return tuple(name for (name,) in self._pragma("name FROM pragma_table_info", table, "WHERE pk ORDER BY pk"))

    def has_dependents(self, table: Table) -> bool:
        rules = r"\b(primary|unique|not|check|default|references|collate|as|strict|virtual)\b"
        found = self._catalog(table, "TRUE")
        return any(kind != "table" or re.search(rules, code_only(sql, self.dialect), re.I) for kind, sql in found)

    @contextmanager
    def lock(self, table: Table) -> Iterator[None]:
        """SQLite has one writer at a time, so one lock serves all its tables."""
        file, was_writer = self.database.file, self._is_writer
        path, obstacle = file.with_name(f".{file.name}.lock"), f"another load is writing {file.name}"
        is_needed = not (was_writer or self.database.read_only)
        with locks.hold([path], self.control, obstacle) if is_needed else nullcontext():
            self._is_writer = True
            try:
                yield
            finally:
                self._is_writer = was_writer

    def create_schema(self, table: Table) -> None:
        self._open(may_create=True)
        self.kind(table)

    def is_quiet(self) -> bool:
        """Writers take turns, so none can commit a row from before one that is already visible."""
        return True

    def scratch(self, name: str, beside: Table) -> Table:
        return Table(name, "temp")

    def create_as(self, table: Table, sql: str) -> int:
        """SQLite's own would forget the declared types."""
        columns = self.describe(sql)
        self.create(table, columns)
        return self.insert(table, columns, f"SELECT * FROM {subquery(sql)}")

    def retype_column(self, table: Table, column: Column) -> None:
        """SQLite cannot, so the values move to a new column."""
        new = replace(column, name="_sqlpipe_retyped")
        self.add_column(table, new)
        self.execute(f"UPDATE {table} SET {new.sql} = {column.sql}")
        if key := self._pragma("name FROM pragma_index_info", _key_index(table), "ORDER BY seqno"):
            self.execute(f"DROP INDEX {_key_index(table)}")
        self.drop_column(table, column)
        self.execute(f"ALTER TABLE {table} RENAME COLUMN {new.sql} TO {column.sql}")
        if key:
            self.index(table, tuple(Column(name, "") for (name,) in key))

    def index(self, table: Table, columns: Columns) -> None:
        self.execute(f"CREATE INDEX IF NOT EXISTS {_key_index(table)} ON {quote(table.name)} ({names(columns)})")

    def analyze(self, stage: Table) -> None:
        if stage.schema == "temp":
            self.execute(f"ANALYZE {stage}")

    def type_name(self, column: Column) -> str:
        is_own = column.system == types.SYSTEM and types.column("", column.native).type == column.type
        return column.native if is_own else types.from_hub(column.type)

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        return existing if not existing.native else super().widest(existing, incoming)

    def cast(self, sql: str, column: Column) -> str:
        """What storing the value in such a column would make of it. SQLite's cast of a time would give its year."""
        affinity = types.affinity(self.type_name(column))
        if hub.family(column.type) == "number" and affinity != "BLOB":
            return f"iif({sql} = 'NaN', {sql}, CAST({sql} AS {affinity}))"
        return f"CAST({sql} AS TEXT)" if affinity == "TEXT" else sql

    def exact_cast(self, column: Column, type_name: str) -> str:
        if column.type == type_name and types.has_shape(type_name):
            return column.sql
        return f"sqlpipe_cast({column.sql}, {string(column.sql)}, {string(type_name)})"

    def comparable(self, sql: str, column: Column) -> str:
        return f"{sql} COLLATE BINARY"

    def equal(self, left: str, right: str, column: Column) -> str:
        return f"{left} = {right} AND {super().equal(left, right, column)}"

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"{self.comparable(left, column)} IS NOT {right}"

    def same(self, left: str, right: str, column: Column) -> str:
        return f"{self.comparable(left, column)} IS {right}"

    def searchable(self, relation: str, key: Columns = ()) -> str:
        """With no index, SQLite scans a table once for each row. It does index a subquery that it cannot unfold."""
        if key:
            where = " AND ".join(f"{column.sql} = 0" for column in key)
            if self.fetch(f"EXPLAIN QUERY PLAN SELECT 1 FROM {relation} WHERE {where}")[0][3].startswith("SEARCH"):
                return relation
        return f"(SELECT * FROM {relation} LIMIT -1)"

    def as_cursor(self, query: Query, column: Column) -> Column:
        """Text that is an ISO 8601 time is a time."""
        if column.type != "VARCHAR":
            return column
        first = self.fetch(query.select(column.sql, f"WHERE {column.sql} IS NOT NULL LIMIT 1").sql)
        kinds = ("DATE", "TIMESTAMP", hub.TIMESTAMPTZ)
        return replace(
            column, type=next((kind for kind in kinds if first and types.fits(first[0][0], kind)), "VARCHAR")
        )

    def sortable(self, sql: str, column: Column) -> str:
        if hub.family(column.type) == "time":
            return f"sqlpipe_time({sql}, {string(column.sql)})"
        return f"sqlpipe_text({sql}) COLLATE sqlpipe_number" if types.is_long_decimal(column) else sql

    def constant(self, text: str, column: Column) -> str:
        if hub.family(column.type) == "time":
            return self.earlier(text, 0, column)
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", text) and types.affinity(column.native) != "TEXT"
        if column.type == "BOOLEAN" and text in ("true", "false"):
            return text
        return f"({text})" if is_number and not types.is_long_decimal(column) else string(text)

    def as_text(self, sql: str, column: Column) -> str:
        return f"sqlpipe_text({sql})"

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        value = text if re.fullmatch(r"\d+(\.\d+)?", text) else string(text)
        return f"sqlpipe_time({value}, {string(column.sql)}, {-seconds})"

    def now(self, column: Column) -> str:
        """A time with no zone may have been written in UTC or in this machine's zone, so the earlier clock counts."""
        clock = "strftime('%Y-%m-%d %H:%M:%f', 'now'{}) || '999'"
        if column.type == hub.TIMESTAMPTZ:
            return f"({clock.format('')} || '+00:00')"
        return f"min({clock.format('')}, {clock.format(', ' + string('localtime'))})"


def _begins_a_database(sql: str) -> bool:
    return bool(_BEGINS_A_DATABASE.match(code_only(sql, "sqlite")))


def _key_index(table: Table) -> Table:
    return table.beside(f"_sqlpipe_key_{table.name}")
