"""A session on SQL Server: running statements, moving rows, and changing tables."""

import hashlib
import math
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import streams
from sqlpipe.connections.session import Stream
from sqlpipe.connections.sqlserver import types
from sqlpipe.connections.sqlserver.catalog import KEY_INDEX, Catalog, system
from sqlpipe.connections.sqlserver.expressions import Expressions, unicode
from sqlpipe.connections.sqlserver.line import Line
from sqlpipe.connections.sqlserver.portable import as_tsql, as_view_body
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Column, Columns, Table, pick_columns, quote
from sqlpipe.sql.lexer import code_only, outermost
from sqlpipe.sql.statements import names, reselect, subquery
from sqlpipe.sql.values import bracket

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.sqlserver.database import SqlServer

BATCH_ROWS = 16_384
_LOCK_IS_TAKEN = -1
# An index's key has at most 1,700 bytes, and a primary key, which a user may add later, 900.
_TEXT_IN_A_KEY, _TEXT_IN_A_COLUMN = 800, 450
_QUERY = re.compile(r"[\s(]*(select|with)\b", re.IGNORECASE)
_ACTION = re.compile(r"\b(into|insert|update|delete|merge|exec|execute|create|alter|drop|truncate)\b|;\s*\S", re.I)
_STEERS_ITSELF = re.compile(
    r"\b(begin\s+(distributed\s+)?tran|commit|rollback|exec(ute)?\b(?!\s*(\(|sp_rename))|backup|restore|reconfigure|dbcc|kill"
    r"|(create|alter|drop)\s+(database|fulltext))(saction)?\b",
    re.IGNORECASE,
)


def _only_reads(sql: str) -> bool:
    code = code_only(sql, "tsql")
    return bool(_QUERY.match(code)) and not _ACTION.search(code)


class SqlServerSession(Expressions, Catalog):
    database: "SqlServer"

    def __init__(self, database: "SqlServer", control: Control, line: Line) -> None:
        super().__init__(database, control)
        self._line, self._cursor = line, line.cursor

    @contextmanager
    def _sent(self, sql: str) -> Iterator[Iterator[bool]]:
        """The one way to the server."""
        sql = as_tsql(sql)
        self._line.send(sql, self.control, is_repeatable=not self._in_transaction and _only_reads(sql))
        with self._line.failures(sql, self.control):
            yield self._line.results()

    def execute(self, sql: str) -> int:
        return sum(self._counts(sql))

    def _counts(self, sql: str) -> list[int]:
        with self._sent(sql) as results:
            return [
                sum(map(len, iter(lambda: self._cursor.fetchmany(BATCH_ROWS), [])))
                if has_rows
                else max(self._cursor.rowcount, 0)
                for has_rows in results
            ]

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        with self._sent(sql) as results:
            answers = [self._cursor.fetchall() for has_rows in results if has_rows]
        return [tuple(row) for row in answers[-1]] if answers else []

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        """A batch's rows are its last result set's, so all but a lone SELECT are held until it has ended."""
        import pyarrow as pa

        is_lone_select = _only_reads(sql) and len(re.findall(r"(?i)\bselect\b", outermost(code_only(sql, "tsql")))) == 1
        with self._sent(sql) as results:
            batches: Iterator[pa.RecordBatch] = iter([pa.record_batch({})])
            for has_rows in results:
                if has_rows:
                    batches = self._batches(sql)
                    if is_lone_select:
                        break
                    batches = iter(list(batches))
        first = next(batches)

        def all_batches() -> Iterator["pa.RecordBatch"]:
            yield first
            yield from batches
            with self._line.failures(sql, self.control):
                list(results)

        yield streams.reader(first.schema, all_batches())

    def _batches(self, sql: str) -> Iterator["pa.RecordBatch"]:
        """Those of the current result set: at least one."""
        from sqlpipe.connections.sqlserver.arrow import in_hub_types

        uuids = [column[1] is uuid.UUID for column in self._cursor.description or ()]
        while True:
            with self._line.failures(sql, self.control):
                batch = self._cursor.arrow_batch(BATCH_ROWS)
            yield in_hub_types(batch, uuids)
            if batch.num_rows < BATCH_ROWS:
                return

    @contextmanager
    def read(self, sql: str, *, ordered: bool = False) -> Iterator[Stream]:
        columns = self.describe(sql)
        kinds = [types.native(column).kind for column in columns]
        if "sql_variant" in kinds:
            name = columns[kinds.index("sql_variant")].name
            raise SqlpipeError(
                f"column '{name}' is a sql_variant, which no other type holds", hint="Cast it in a query."
            )
        if set(kinds) & set(types.AS_TEXT):
            fields = ", ".join(
                f"CAST({column.sql} AS {types.TEXT}) AS {column.sql}" if kind in types.AS_TEXT else column.sql
                for column, kind in zip(columns, kinds, strict=True)
            )
            sql = reselect(sql, fields, ordered=ordered)
        with self.run(sql) as batches:
            yield Stream(columns, batches)

    def append(self, table: Table, stream: Stream) -> int:
        from sqlpipe.connections.sqlserver.arrow import for_bulk_copy

        name = ".".join(bracket(part) for part in (table.database, table.schema, table.name) if part)
        with (
            self.database.engine.session(self.control) as engine,
            for_bulk_copy(stream, engine) as batches,
            streams.Scan(batches, Control()) as scan,
            self._line.failures(f"bulk copy into {name}", self.control),
        ):
            return self._line.bulk_copy(name, [column.name for column in stream.columns], scan)

    def begin(self) -> None:
        self.execute("BEGIN TRANSACTION")

    def atomically(self, statements: list[str]) -> AbstractContextManager[None]:
        """One batch may hold many statements. A procedure is left to steer its own transaction."""
        is_free = any(_STEERS_ITSELF.search(code_only(sql, "tsql")) for sql in statements)
        return nullcontext() if is_free or all(map(_only_reads, statements)) else self.transaction()

    @contextmanager
    def lock(self, table: Table) -> Iterator[None]:
        name = hashlib.blake2b(f"{table.schema}.{table.name}".lower().encode(), digest_size=16).hexdigest()
        resource = f"@Resource = N'sqlpipe {name}', @LockOwner = N'Session'"

        def attempt() -> str | None:
            take = f"{system(table)}.sp_getapplock {resource}, @LockMode = N'Exclusive', @LockTimeout = 0"
            [(result,)] = self.fetch(f"DECLARE @result int; EXEC @result = {take}; SELECT @result")
            if result < _LOCK_IS_TAKEN:
                raise SqlError(f"cannot lock {table.label}: sp_getapplock returned {result}")
            return f"another session is writing {table.label}" if result == _LOCK_IS_TAKEN else None

        try:
            self.control.acquire(attempt)
            yield
        finally:
            # Also after a stop, which may have come just as the lock was granted: the driver pools the connection.
            with self.tidying():
                self.execute(f"EXEC {system(table)}.sp_releaseapplock {resource}")

    def create_schema(self, table: Table) -> None:
        if table.schema in (None, "dbo") or self.has_schema(table):
            return
        statement = f"CREATE SCHEMA {quote(table.schema or '')}"
        try:
            self.execute(f"EXEC {system(table)}.sp_executesql {unicode(statement)}" if table.database else statement)
        except SqlError:
            if not self.has_schema(table):
                raise

    def scratch(self, name: str, beside: Table) -> Table:
        """A real table, which bulk copy can see. Only a destination's lock makes a name one session's own."""
        self.create_schema(beside)
        return beside.beside(name if beside.name else f"{name}_{uuid.uuid4().hex[:12]}")

    def create(self, table: Table, columns: Columns) -> None:
        self.execute(f"CREATE TABLE {table} ({', '.join(map(_definition, columns))})")

    def create_as(self, table: Table, sql: str) -> int:
        """Not SELECT INTO, which would hand on NOT NULL, IDENTITY and rowversion."""
        columns = self.describe(sql)
        self.create(table, columns)
        fields = ", ".join(
            column.sql if types.stored(column) == types.native(column) else self.cast(column.sql, column)
            for column in columns
        )
        return self.execute(
            f"INSERT INTO {table} WITH (TABLOCK) ({names(columns)}) SELECT {fields} FROM {subquery(sql)}"
        )

    def insert(self, table: Table, columns: Columns, sql: str) -> int:
        identities = self.column_flags(table, "is_identity = 1")
        with self._identity_insert(table) if any(identities.get(each.name) for each in columns) else nullcontext():
            # A trigger's counts come first.
            return self._counts(f"INSERT INTO {table} ({names(columns)}) {sql}")[-1]

    @contextmanager
    def _identity_insert(self, table: Table) -> Iterator[None]:
        self.execute(f"SET IDENTITY_INSERT {table} ON")
        try:
            yield
        finally:
            with self.tidying():
                self.execute(f"SET IDENTITY_INSERT {table} OFF")

    def promote(self, stage: Table, table: Table) -> None:
        self.drop(table)
        self.execute(
            f"EXEC {system(stage)}.sp_rename {unicode(str(replace(stage, database=None)))}, {unicode(table.name)}"
        )

    def replace_view(self, view: Table, sql: str) -> None:
        if self.kind(view) == "table":
            self.drop(view)
        self.execute(f"CREATE OR ALTER VIEW {view} AS\n{as_view_body(sql)}")

    def add_column(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {table} ADD {_definition(column)}")

    def retype_column(self, table: Table, column: Column) -> None:
        (old,) = pick_columns(self.columns(table) or (), (column.name,), "retyped")
        is_unbounding = types.native(old).kind == "nvarchar" and types.stored(column).name == types.TEXT
        if is_unbounding and column.name in self.index_keys(table, "1 = 1"):
            # It has a length for the sake of its index. The server refuses a value that is too long.
            return
        is_required = self.column_flags(table, "is_nullable = 0")[column.name]
        with self._unindexed(table, column):
            self.execute(f"ALTER TABLE {table} ALTER COLUMN {_definition(column, is_required=is_required)}")

    def drop_column(self, table: Table, column: Column) -> None:
        with self._unindexed(table, column):
            super().drop_column(table, column)

    @contextmanager
    def _unindexed(self, table: Table, column: Column) -> Iterator[None]:
        """A column cannot change under an index, so sqlpipe's own makes way."""
        key = self.index_keys(table, f"i.name = N'{KEY_INDEX}'")
        if column.name in key:
            self.execute(f"DROP INDEX {KEY_INDEX} ON {table}")
        yield
        if column.name in key:
            left = {each.name: each for each in self.columns(table) or ()}
            self.index(table, tuple(left[name] for name in key if name in left))

    def index(self, table: Table, columns: Columns) -> None:
        """Not unique, since the database's collation may take two keys for one. Very long keys go without."""
        unbounded = [
            each for each in columns if each.type in ("VARCHAR", "BLOB") and types.stored(each).size == math.inf
        ]
        sized = sum(types.stored(each).size for each in columns if each.type == "VARCHAR" and each not in unbounded)
        length = min(_TEXT_IN_A_COLUMN, int(_TEXT_IN_A_KEY - sized) // max(len(unbounded), 1))
        too_long = " OR ".join(f"DATALENGTH({each.sql}) > {length}" for each in unbounded)
        if not columns or length <= 0 or (unbounded and self.fetch(f"SELECT 1 FROM {table} WHERE {too_long} LIMIT 1")):
            return
        for column in unbounded:
            bounded = replace(column, native=str(types.stored(column)).replace("max", str(length)), system=types.SYSTEM)
            self.execute(f"ALTER TABLE {table} ALTER COLUMN {_definition(bounded)}")
        self.execute(f"CREATE INDEX {KEY_INDEX} ON {table} ({names(columns)})")


def _definition(column: Column, *, is_required: bool = False) -> str:
    return f"{column.sql} {types.stored(column)} {'NOT NULL' if is_required else 'NULL'}"
