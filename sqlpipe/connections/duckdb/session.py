"""A session on DuckDB: running statements, moving rows in and out, and asking its catalogue."""

import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from sqlpipe.connections import streams
from sqlpipe.connections.duckdb.types import type_text, widest_nested
from sqlpipe.connections.session import Query, Session, Stream, T, TableKind
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Column, Columns, Table
from sqlpipe.sql import types
from sqlpipe.sql.casts import exact_cast
from sqlpipe.sql.locate import duckdb_error
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.duckdb.database import DuckDB

BATCH_ROWS = 61_440
_PIECE_ROWS = 512
"""DuckDB cuts batches only by rows, and Arrow's text ends at 2 GB a batch."""
_NOT_A_TABLE = re.compile(r"Catalog Error: (?!Table with name ).* is not an? table", re.DOTALL)
_ISO_TIME = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_LOSSY_IN_ARROW = re.compile(r"HUGEINT|TIME WITH TIME ZONE|\bBIT\b|BIGNUM|VARIANT")
# Keyed by file, because two projects in one process share one instance of it.
_WRITERS: dict[tuple[str | int, str], threading.Lock] = {}


def parse(sql: str) -> None:
    try:
        duckdb.extract_statements(sql)
    except duckdb.Error as error:
        raise duckdb_error(error, sql) from error


class DuckDBSession(Session):
    database: "DuckDB"

    def __init__(self, database: "DuckDB", control: Control, cursor: duckdb.DuckDBPyConnection) -> None:
        super().__init__(database, control)
        self.cursor = cursor
        self.held = ExitStack()
        """What must last as long as this session's queries may run."""
        self.memo: dict[object, Any] = {}
        self._described: tuple[str, Columns] | None = None
        """The last statement, if it was a `describe`. Planning hundreds of checked casts takes half a second."""
        self.explainers: list[Callable[[str], SqlpipeError | None]] = []
        """Each may turn DuckDB's message into an error that says more, such as the line of a file."""

    def _failure(self, error: Exception, sql: str) -> SqlpipeError:
        return next(filter(None, (explain(str(error)) for explain in self.explainers)), duckdb_error(error, sql))

    def hub_columns(self, declared: Mapping[str, str]) -> Columns:
        """Declared columns, with DuckDB's own names for their types."""
        if new := [text for text in dict.fromkeys(declared.values()) if (Column, text) not in self.memo]:
            found = self.describe(f"SELECT {', '.join(f'CAST(NULL AS {type_text(text)})' for text in new)}")
            self.memo |= {(Column, text): column.type for text, column in zip(new, found, strict=True)}
        return tuple(Column(name, self.memo[Column, text], self.memo[Column, text]) for name, text in declared.items())

    def scratch_file(self) -> Path:
        """A place for a file that goes when the session ends, as that of a step's `Reader` does with the step."""
        return Path(self.held.enter_context(tempfile.TemporaryDirectory(prefix="sqlpipe-")), "scratch")

    @contextmanager
    def failures(self, sql: str) -> Iterator[None]:
        self._described = None
        with self.control.stoppable(self.cursor.interrupt):
            try:
                yield
            except duckdb.Error as error:
                raise self._failure(error, sql) from error

    def execute(self, sql: str) -> int:
        with self.failures(sql):
            result = self.cursor.execute(sql)
            if [column[0] for column in result.description] == ["Count"]:
                return int(next(iter(result.fetchone() or ()), 0))
            return sum(map(len, iter(lambda: result.fetchmany(BATCH_ROWS), [])))

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        with self.failures(sql):
            return self.cursor.execute(sql).fetchall()

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        with self.failures(sql):
            relation = self.cursor.sql(sql)
            relation = self.cursor.sql("SELECT NULL WHERE FALSE") if relation is None else relation
            reader = relation.to_arrow_reader(_PIECE_ROWS)

        def batches() -> Iterator["pa.RecordBatch"]:
            pieces = streams.gathered(reader, BATCH_ROWS)
            while True:
                with self.failures(sql):
                    try:
                        batch = next(pieces, None)
                    except OSError as error:
                        raise self._failure(error, sql) from error
                if batch is None:
                    return
                yield batch

        with reader:
            yield streams.reader(reader.schema, batches())

    @contextmanager
    def read(self, sql: str, *, ordered: bool = False) -> Iterator[Stream]:
        columns = self.describe(sql)
        if lossy := [column.sql for column in columns if _LOSSY_IN_ARROW.search(column.type)]:
            as_text = ", ".join(f"CAST({name} AS VARCHAR) AS {name}" for name in lossy)
            sql = f"SELECT * REPLACE ({as_text}) FROM {subquery(sql)}"
        with self.run(sql) as batches:
            yield Stream(columns, batches)

    @contextmanager
    def scanning(self, stream: Stream) -> Iterator[str]:
        """A SELECT of the stream's rows in their hub types, good for one statement."""
        with streams.Scan(stream.batches, self.control) as scan:
            self.cursor.register("_sqlpipe_stream", scan)
            fields = ", ".join(f"CAST({column.sql} AS {column.type}) AS {column.sql}" for column in stream.columns)
            try:
                yield f"SELECT {fields} FROM _sqlpipe_stream AS stream({names(stream.columns)})"
            finally:
                with suppress(duckdb.Error):
                    self.cursor.unregister("_sqlpipe_stream")

    @contextmanager
    def importing(self, query: Query) -> Iterator[str]:
        """A SELECT here of a query's rows, wherever that runs, good for one statement."""
        if query.session is self:
            yield query.sql
        else:
            with query.session.read(query.sql) as stream, self.scanning(stream) as sql:
                yield sql

    def append(self, table: Table, stream: Stream) -> int:
        with self.scanning(stream) as sql:
            return self.insert(table, stream.columns, sql)

    def receive(self, table: Table, query: Query) -> int:
        with self.importing(query) as sql:
            return self.create_as(table, sql)

    def in_little_memory(self, work: Callable[[], T], width: int) -> T:
        # A failure would take the rest of a transaction with it.
        return work() if self._in_transaction else self.database.in_little_memory(work, width, may_spill=True)

    def trim_cache(self) -> None:
        self.database.trim_cache()

    def describe(self, sql: str) -> Columns:
        sql = f"SELECT * FROM {subquery(sql)} LIMIT 0"
        if not (self._described and self._described[0] == sql):
            with self.failures(sql):
                found = self.cursor.execute(sql).description
            self._described = sql, tuple(Column(name, str(kind), str(kind)) for name, kind, *_ in found)
        return self._described[1]

    def columns(self, table: Table) -> Columns | None:
        if self._in_transaction and not self.kind(table):
            return None
        try:
            rows = self.fetch(f"SELECT name, type, dflt_value FROM pragma_table_info({string(str(table))})")
        except SqlError as error:
            if isinstance(error.__cause__, duckdb.CatalogException | duckdb.BinderException) and not self.kind(table):
                return None
            raise
        return tuple(Column(name, kind, kind, has_default=default is not None) for name, kind, default in rows)

    def kind(self, table: Table) -> TableKind | None:
        # duckdb_tables() lists every table each time. A relation that fails to bind leaves a transaction alive.
        database = f"""'"' || replace({_database(table)}, '"', '""') || '".'"""
        sql = f"FROM pragma_storage_info({database} || {string(str(Table(table.name, table.schema or 'main')))})"
        with self.failures(sql):
            try:
                self.cursor.sql(sql)
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                return "view" if _NOT_A_TABLE.match(str(error)) else None
        return "table"

    def tables(self, schema: str | None) -> list[Table]:
        rows = self.fetch(
            "SELECT table_name, schema_name FROM duckdb_tables() WHERE database_name = current_database() "
            + (f"AND lower(schema_name) = lower({string(schema)}) " if schema else "")
            + "ORDER BY 2, 1"
        )
        return [Table(*row) for row in rows]

    def primary_key(self, table: Table) -> tuple[str, ...]:
        sql = f"SELECT constraint_column_names FROM duckdb_constraints() WHERE {_is(table)}"
        return tuple(name for (key,) in self.fetch(f"{sql} AND constraint_type = 'PRIMARY KEY'") for name in key)

    def has_dependents(self, table: Table) -> bool:
        # Views are bound when they are read, so they outlive a rebuild.
        sql = " UNION ALL ".join(
            f"SELECT 1 FROM duckdb_{what}() WHERE {_is(table)}" for what in ("constraints", "indexes")
        )
        return bool(self.fetch(sql)) or any(column.has_default for column in self.columns(table) or ())

    def can_reinsert(self, table: Table) -> bool:
        """Whether deleting a row by its `rowid` and inserting it again does just what an update would."""
        obstacles = {
            "constraints": "constraint_type = 'FOREIGN KEY'",
            "triggers": "TRUE",
            "columns": "lower(column_name) = 'rowid'",
            "tables": "contains(sql, 'GENERATED ALWAYS')",
        }
        found = (f"SELECT 1 FROM duckdb_{what}() WHERE {_is(table)} AND {test}" for what, test in obstacles.items())
        is_here = f"lower(database_name) = lower({string(table.database or '')})"
        foreign = f"SELECT 1 FROM duckdb_databases() WHERE type <> 'duckdb' AND {is_here}"
        referrers = f"SELECT 1 FROM duckdb_constraints() WHERE lower(referenced_table) = lower({string(table.name)})"
        return not self.fetch(" UNION ALL ".join([*found, foreign, referrers]))

    @contextmanager
    def lock(self, table: Table) -> Iterator[None]:
        lock = _WRITERS.setdefault((self.database.identity, table.label.lower()), threading.Lock())
        self.control.acquire(lambda: None if lock.acquire(timeout=0.05) else f"another step is writing {table.label}")
        self._described = None
        try:
            yield
        finally:
            lock.release()

    def create_schema(self, table: Table) -> None:
        self.database.create_schema(self, table)

    def type_name(self, column: Column) -> str:
        return column.type

    def comparable(self, sql: str, column: Column) -> str:
        """A column's own collation may ignore case."""
        return f"{sql} COLLATE C" if column.type == "VARCHAR" else sql

    def as_cursor(self, query: Query, column: Column) -> Column:
        if not query.is_fetched or column.type != "VARCHAR":
            return column
        parsed = _as_time(column.sql, types.TIMESTAMPTZ, "TRY_CAST")
        is_time = f"regexp_full_match({column.sql}, '{_ISO_TIME}') AND {parsed} IS NOT NULL"
        has_zone = f"regexp_matches({column.sql}, ':.*[Z+-]')"
        summary = query.select(f"bool_and({is_time}), bool_or({has_zone})", f"WHERE {column.sql} <> ''")
        are_times, any_has_zone = self.fetch(summary.sql)[0]
        return replace(column, type=types.TIMESTAMPTZ if any_has_zone else "TIMESTAMP") if are_times else column

    def sortable(self, sql: str, column: Column) -> str:
        return _as_time(sql, column.type) if column.native == "VARCHAR" and types.family(column.type) == "time" else sql

    def is_null(self, sql: str, column: Column) -> str:
        """An API may give empty text for no time."""
        return super().is_null(self.sortable(sql, column), column)

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        if not ("STRUCT(" in existing.type and "STRUCT(" in incoming.type):
            return super().widest(existing, incoming)
        wide = widest_nested(self.cursor.sqltype(existing.type), self.cursor.sqltype(incoming.type))
        kind = wide and str(self.cursor.sqltype(wide))
        return None if not kind else existing if kind == existing.type else Column(existing.name, kind, kind)

    def exact_cast(self, column: Column, type_name: str) -> str:
        return exact_cast(column, type_name)

    def rebuild(self, table: Table, sql: str, kind: TableKind) -> int:
        """Replaces a table or view with one of either kind, as the first statement of a transaction."""
        statement = f"CREATE OR REPLACE {kind.upper()} {table} AS\n{sql}"
        try:
            return self.execute(statement)
        except SqlError as error:
            # Asking the catalogue first would make a build of n models take n squared.
            if "trying to replace with type" not in error.message:
                raise
        self.execute("ROLLBACK")
        self.begin()
        self.drop(table)
        return self.execute(statement)

    def replace_view(self, view: Table, sql: str) -> None:
        self.rebuild(view, sql, "view")

    def replace_in_place(self, table: Table, query: Query) -> int:
        if query.session is not self and self.kind(table) == "view":
            self.drop(table)
        with self.importing(query) as sql:
            return self.rebuild(table, sql, "table")


def _as_time(text: str, kind: str, cast: str = "CAST") -> str:
    """DuckDB reads a zone only after the seconds, which ISO 8601 lets a time leave out."""
    text = f"nullif(CAST({text} AS VARCHAR), '')"
    return f"{cast}(regexp_replace({text}, '^(.{{13}}:\\d\\d)([Z+-])', '\\1:00\\2') AS {kind})"


def _database(table: Table) -> str:
    return string(table.database) if table.database else "current_database()" if table.schema else "'temp'"


def _is(table: Table) -> str:
    return (
        f"lower(table_name) = lower({string(table.name)}) AND lower(database_name) = lower({_database(table)}) "
        f"AND lower(schema_name) = lower({string(table.schema or 'main')})"
    )
