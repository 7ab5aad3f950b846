"""What the write path and the activities ask of Postgres."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections import streams
from sqlpipe.connections.postgres import catalog, dependents, scans, types
from sqlpipe.connections.postgres.line import COMPLAINT, Line
from sqlpipe.connections.session import Merge, Query, Session, Stream, TableKind, referred_to
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Column, Columns, Table, quote
from sqlpipe.sql import types as hub
from sqlpipe.sql.casts import text_shape
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.postgres.database import Postgres

MAX_NAME_BYTES = 63
_EXACTLY_EQUAL = ("BOOLEAN", "BLOB", "UUID", "TIME")
_CHEAP_INDEXES = {"random_page_cost": 0.1, "cpu_index_tuple_cost": 0.0005, "cpu_operator_cost": 0.0001}
_KINDS = {"v": "VIEW", "m": "MATERIALIZED VIEW", "f": "FOREIGN TABLE"}
_NEVER_EQUAL = ("json", "xml", "point", "polygon", "jsonpath")


class PostgresSession(Session):
    database: "Postgres"

    def __init__(self, database: "Postgres", control: Control, line: Line) -> None:
        super().__init__(database, control)
        self.line = line
        self._has_type: dict[str, bool] = {}

    def failures(self, sql: str) -> AbstractContextManager[None]:
        return self.line.failures(sql, self.control)

    @property
    def is_in_transaction(self) -> bool:
        return bool(self.line.pq.transaction_status)

    @property
    def is_writing(self) -> bool:
        """Whether this session may see rows that no other can yet."""
        return self._in_transaction

    def execute(self, sql: str) -> int:
        with self.failures(sql):
            cursor = self.line.connection.execute(sql)
        if sql == "COMMIT" and cursor.statusmessage == "ROLLBACK":
            raise SqlError("the transaction was rolled back, because a statement in it failed", sql)
        return max(cursor.rowcount, 0)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        with self.failures(sql):
            cursor = self.line.connection.execute(sql)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        import pyarrow as pa

        from sqlpipe.connections.postgres import reading

        if columns := self._result_columns(sql):
            with reading.run(self, sql, columns) as batches:
                yield batches
        else:
            self.execute(sql)
            yield streams.reader(pa.schema([]), [])

    def read(self, sql: str, *, ordered: bool = False) -> AbstractContextManager[Stream]:
        from sqlpipe.connections.postgres import reading

        return reading.read(self, sql, ordered=ordered)

    def is_loose(self, sql: str) -> bool:
        return any(column.native == "numeric" for column in self.describe(sql))

    def is_never_null(self, query: Query, column: Column) -> bool:
        # The planner proves it from NOT NULL constraints, through views and joins, and then plans no scan at all.
        nulls = query.select("1", f"WHERE q.{column.sql} IS NULL")
        with self.transaction(), self._planning(constraint_exclusion="on"):
            plan = scans.plan_of(self, nulls.sql)
        return plan.get("One-Time Filter") == "false"

    def append(self, table: Table, stream: Stream) -> int:
        from sqlpipe.connections.postgres import writing

        into = self._result_columns(f"SELECT {names(stream.columns)} FROM {table}")
        with writing.encoded(stream, into, self.control) as (form, chunks):
            return self._copy(table, into, form, chunks)

    def receive(self, table: Table, query: Query) -> int:
        if query.session is self or not isinstance(query.session, PostgresSession):
            return super().receive(table, query)
        # Text that one server wrote, another reads, whatever its type.
        columns = query.columns()
        self.create(table, columns)
        with scans.scan(query.session, query.sql) as chunks:
            return self._copy(table, columns, "csv", map(self._counted, chunks))

    def _counted(self, chunk: bytearray) -> bytearray:
        self.control.rows += chunk.count(b"\n")  # For the progress view, a line is near enough a row.
        return chunk

    def _copy(self, table: Table, columns: Columns, form: str, chunks: Iterator[Any]) -> int:
        sql = f"COPY {table} ({names(columns)}) FROM STDIN (FORMAT {form})"
        with self.failures(sql):
            return self.line.copy_in(sql, chunks)

    def describe(self, sql: str) -> Columns:
        self.line.truncations.clear()
        columns = self._result_columns(f"SELECT * FROM {subquery(sql)}")
        for column in columns:
            if any(notice.endswith(f'"{column.name}"') for notice in self.line.truncations):
                raise _too_long(f"{column.name}...")
        return columns

    def _result_columns(self, sql: str) -> Columns:
        with self.failures(sql):
            fields = self.line.fields(sql)
        known = self.database.type_names
        if new := [(kind, size) for _, kind, size in fields if (kind, size) not in known]:
            found = self.fetch(f"SELECT {', '.join(f'format_type({kind}, {size})' for kind, size in new)}")
            known.update(zip(new, found[0], strict=True))
        return tuple(types.column(name, known[kind, size]) for name, kind, size in fields)

    def columns(self, table: Table) -> Columns | None:
        if not (rows := self.fetch(catalog.defaults(table))):
            return None
        found = self._result_columns(f"SELECT * FROM {table}")
        return tuple(replace(column, has_default=True) if column.name in rows[0][0] else column for column in found)

    def kind(self, table: Table) -> TableKind | None:
        rows = self.fetch(catalog.kind(table))
        return None if not rows else "view" if rows[0][0] in "vm" else "table"

    def tables(self, schema: str | None) -> list[Table]:
        return [Table(*row) for row in self.fetch(catalog.tables(schema))]

    def primary_key(self, table: Table) -> tuple[str, ...]:
        return tuple(name for (name,) in self.fetch(catalog.primary_key(table)))

    def has_dependents(self, table: Table) -> bool:
        return self.fetch(catalog.has_dependents(table)) == [(True,)]

    def find(self, table: Table) -> Table:
        """As written if there is such a table; else in lower case, as Postgres takes a name without quotes."""
        _check_names(table.name, table.schema)
        schema = table.schema and table.schema.lower()
        spellings = dict.fromkeys(
            replace(table, name=name, schema=within)
            for within in (table.schema, schema)
            for name in (table.name, table.name.lower())
        )
        return next((each for each in spellings if len(spellings) == 1 or self.kind(each)), table)

    def scratch(self, name: str, beside: Table) -> Table:
        return Table(name, "pg_temp")

    @contextmanager
    def lock(self, table: Table) -> Iterator[None]:
        _check_names(table.name, table.schema)
        key = catalog.lock_key(Table(table.name, table.schema))

        def attempt() -> str | None:
            if self.fetch(f"SELECT pg_try_advisory_lock({key})")[0][0]:
                return None
            found = self.fetch(catalog.lock_holder(key))
            holders = [f"{name} (server process {pid}, user {user})" for pid, name, user in found]
            return f"{holders[0].strip() if holders else 'another session'} is writing {table.label}"

        self.control.acquire(attempt)
        try:
            yield
        finally:
            with self.tidying():
                self.execute(f"SELECT pg_advisory_unlock({key})")

    def is_quiet(self) -> bool:
        return bool(self.fetch(catalog.IS_QUIET)[0][0])

    def create_schema(self, table: Table) -> None:
        # IF NOT EXISTS alone fails in a race, and for a role that may not create schemas.
        if table.schema and not self.fetch(f"SELECT 1 FROM pg_namespace WHERE nspname = {string(table.schema)}"):
            with self.lock(Table(table.schema)):
                self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(table.schema)}")

    def create(self, table: Table, columns: Columns) -> None:
        _check_names(table.name, *(column.name for column in columns))
        super().create(table, columns)

    def create_as(self, table: Table, sql: str) -> int:
        self.line.truncations.clear()
        rows = super().create_as(table, sql)
        if self.line.truncations:
            self.describe(sql)
        return rows

    def insert(self, table: Table, columns: Columns, sql: str) -> int:
        return self.execute(f"INSERT INTO {table} ({names(columns)}) OVERRIDING SYSTEM VALUE {sql}")

    def empty(self, table: Table) -> None:
        if referrers := self.fetch(catalog.referrers(table)):
            raise referred_to(table, referrers[0][0])
        self.execute(f"TRUNCATE {table}")

    def drop(self, table: Table) -> None:
        if rows := self.fetch(catalog.kind(table)):
            self.execute(f"DROP {_KINDS.get(rows[0][0], 'TABLE')} {table}")

    def promote(self, stage: Table, table: Table) -> None:
        with dependents.set_aside(self, table):
            super().promote(stage, table)

    def replace_view(self, view: Table, sql: str) -> None:
        self.line.truncations.clear()
        with self.transaction():
            dependents.replace_view(self, view, sql)
            if self.line.truncations:
                self.describe(sql)

    def altering(self, table: Table, columns: Columns) -> AbstractContextManager[None]:
        return dependents.set_aside(self, table, columns) if columns else nullcontext()

    def can_move(self, table: Table, columns: Columns) -> bool:
        return not self.fetch(catalog.unmovable(table, columns))[0][0]

    def retype_column(self, table: Table, column: Column) -> None:
        kind = self.type_name(column)
        self.execute(f"ALTER TABLE {table} ALTER COLUMN {column.sql} TYPE {kind} USING CAST({column.sql} AS {kind})")

    def index(self, table: Table, columns: Columns) -> None:
        if all(_has_equality(self.type_name(column)) for column in columns):
            self.execute(f"CREATE INDEX ON {table} ({names(columns)})")
        self.analyze(table)

    def analyze(self, stage: Table) -> None:
        # A small sample is enough to plan a join, and takes a fraction of the time.
        with self.transaction(), self._planning(default_statistics_target=10):
            self.execute(f"ANALYZE {stage}")

    @contextmanager
    def _planning(self, **settings: float | str) -> Iterator[None]:
        """Inside a transaction, whose failure would undo these settings too."""
        self.execute("; ".join(f"SET LOCAL {name} = {value}" for name, value in settings.items()))
        yield
        self.execute("; ".join(f"SET LOCAL {name} TO DEFAULT" for name in settings))

    def can_merge(self, table: Table, key: Columns) -> bool:
        return self.line.version >= 15 and self.fetch(catalog.can_merge(table, key))[0][0]

    def merge(self, table: Table, merge: Merge) -> int:
        # A changed row's index entry and page must be visited anyway, but the planner counts that as an extra cost.
        is_small = self.fetch(f"SELECT reltuples > 4 * {merge.rows} FROM pg_class WHERE oid = {catalog.oid(table)}")
        with self._planning(jit=0, **(_CHEAP_INDEXES if is_small[0][0] else {})):
            return self.execute(
                f"MERGE INTO {table} AS t USING {merge.source} AS s ON {merge.match} "
                f"WHEN MATCHED AND {merge.is_due} THEN UPDATE SET {merge.assignments} WHEN NOT MATCHED THEN "
                f"INSERT ({names(merge.columns)}) OVERRIDING SYSTEM VALUE VALUES ({names(merge.columns, 's')})"
            )

    def type_name(self, column: Column) -> str:
        native = column.native
        if column.system != types.SYSTEM or not native:
            return types.from_hub(column.type)
        if not types.is_built_in(native) and native not in self._has_type:
            self._has_type[native] = self.fetch(f"SELECT to_regtype({string(native)}) IS NOT NULL")[0][0]
        return native if self._has_type.get(native, True) else types.from_hub(column.type)

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        return types.widest(existing, incoming)

    def exact_cast(self, column: Column, type_name: str) -> str:
        source, wanted = self.type_name(column), types.from_hub(type_name)
        value = f"CAST({column.sql} AS {wanted})"
        if source == wanted or wanted == "text":
            return column.sql if source == wanted else value
        if types.base(source) not in types.TEXTS:
            survives = f"NOT {self.differs(f'CAST({value} AS {source})', column.sql, column)}"
        else:
            value = f"CAST(nullif(trim({column.sql}), '') AS {wanted})"
            shape = text_shape(type_name)
            survives = f"coalesce(trim({column.sql}), '') ~ {string(f'^({shape})?$')}" if shape else "TRUE"
        words = string(f"{COMPLAINT}column {column.sql}: the value "), string(f" is not a {type_name}")
        complaint = f"CAST(CAST(CAST(concat({words[0]}, {column.sql}, {words[1]}) AS integer) AS text) AS {wanted})"
        return f"CAST(CASE WHEN {survives} THEN {value} ELSE {complaint} END AS {wanted})"

    def comparable(self, sql: str, column: Column) -> str:
        """Text where a type's own equality is missing or loose: json, citext, a collation that ignores case."""
        is_exact = hub.family(column.type) in ("number", "time") or column.type in _EXACTLY_EQUAL
        if is_exact or types.base(self.type_name(column)) in ("numeric", "jsonb"):
            return sql
        return f'CAST({sql} AS text) COLLATE "C"'

    def equal(self, left: str, right: str, column: Column) -> str:
        exact, plain = super().equal(left, right, column), f"{left} = {right}"
        return f"{plain} AND {exact}" if exact != plain and _has_equality(self.type_name(column)) else exact

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"({super().differs(left, right, column)})"

    def same(self, left: str, right: str, column: Column) -> str:
        # IS NOT DISTINCT FROM joins by a nested loop. Arrays hash, and their NULLs are equal.
        return f"ARRAY[{self.comparable(left, column)}] = ARRAY[{self.comparable(right, column)}]"

    def now(self, column: Column) -> str:
        """A time with no zone may have been written in UTC or in the server's zone, so the earlier clock counts."""
        if column.type == hub.TIMESTAMPTZ:
            return "CURRENT_TIMESTAMP"
        clocks = (f"CURRENT_TIMESTAMP AT TIME ZONE {string(zone)}" for zone in ("UTC", self.line.server_zone))
        return f"LEAST({', '.join(clocks)})"


def _has_equality(native: str) -> bool:
    return native.removesuffix("[]") not in _NEVER_EQUAL


def _check_names(*identifiers: str | None) -> None:
    for name in identifiers:
        if name and len(name.encode()) > MAX_NAME_BYTES:
            raise _too_long(name)


def _too_long(name: str) -> SqlpipeError:
    return SqlpipeError(f"the name '{name}' is longer than Postgres's {MAX_NAME_BYTES} bytes", hint="Shorten it.")
