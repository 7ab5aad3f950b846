"""A session on Spark. It has no transactions, so each statement stands by itself."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlpipe.connections import locks, streams
from sqlpipe.connections.session import Query, Stream
from sqlpipe.connections.spark import casts, spelling
from sqlpipe.connections.spark.catalog import Catalog, is_text, schema_of
from sqlpipe.connections.spark.line import Line
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import Column, Columns, Table, quote
from sqlpipe.sql import types
from sqlpipe.sql.casts import exact_cast
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.spark_types import backticked, hub_type, spark_type, stored_type
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import spark_string

if TYPE_CHECKING:
    from sqlpipe.connections.spark.database import Spark

_UPLOAD_BYTES = 24 * 2**20
"""Well under the 128 MB that one request may have."""
_GIVES_NOTHING = re.compile(r"CREATE|DROP|ALTER")
_STEERS = re.compile(r"(?i)\s*(begin|start\s+transaction|commit|rollback)\s*(transaction)?\s*$")
_AS_TEXT = ("interval year", "interval month", "time(", "variant", "geo")
"""Types that Arrow does not carry."""


class SparkSession(Catalog):
    database: "Spark"
    has_atomic_ddl = has_transactions = False

    def __init__(self, database: "Spark", control: Control, line: Line) -> None:
        super().__init__(database, control)
        self.line = line
        self.files_read: dict[object, Query | None] = {}
        self._views: set[Table] = set()
        self._scratches: list[Table] = []
        self._schemas: set[str] = set()

    def enter_schema(self) -> None:
        """So that a bare name means a table of the connection's schema, once there is that."""
        with suppress(SqlError):
            self.line.send(spelling.portable(f"USE SCHEMA {quote(self.database.schema)}"), self.control)
            self._schemas.add(quote(self.database.schema))

    def tidy(self) -> None:
        for table in self._scratches:
            with self.tidying():
                self.discard(table)

    @once
    def format(self) -> str:
        """Of new tables."""
        default = "spark.sql.sources.default"
        name = self.database.settings.format or self.line.call(lambda: self.line.spark.conf.get(default), self.control)
        if is_text(name):
            hint = "Give the connection 'format: parquet'. It can still load a text table that you have made."
            raise unsupported(f"making tables in the format {name}, which changes some values,", hint=hint)
        return name

    def as_written(self, text: SqlText) -> SqlText:
        return spelling.as_written(text)

    def _plan(self, sql: str) -> Any:
        return self.line.plan(spelling.portable(sql))

    def _send(self, sql: str) -> Any:
        if _STEERS.match(code_only(sql, "spark")):
            raise SqlpipeError("Spark has no transactions", hint="Leave out BEGIN, COMMIT and ROLLBACK.")
        return self.line.send(spelling.portable(sql), self.control)

    def _rows(self, frame: Any, sql: str) -> Iterator[tuple[Any, ...]]:
        for table in self.line.tables(frame, self.control, sql):
            for batch in table.to_batches():
                yield from streams.python_rows(batch)

    def execute(self, sql: str) -> int:
        """Only some formats say how many rows a statement changed."""
        rows, frame = 0, self._send(sql)
        for table in () if _GIVES_NOTHING.match(sql) else self.line.tables(frame, self.control, sql):
            is_tally = table.column_names[:1] == ["num_affected_rows"] and table.num_rows
            rows += max(table[0][0].as_py() or 0, 0) if is_tally else table.num_rows
        return rows

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return list(self._rows(self._plan(sql), sql))

    def _schema(self, frame: Any, sql: str) -> Any:
        return self.line.call(lambda: frame.schema, self.control, sql)

    def columns_of(self, frame: Any, sql: str = "") -> Columns:
        """What is taken for text keeps Spark's name for its type, unless it is a plain string."""
        columns = []
        for field in self._schema(frame, sql).fields:
            hub, native = hub_type(field.dataType.jsonValue()), field.dataType.simpleString()
            columns.append(Column(field.name, hub, native if hub == "VARCHAR" and native != "string" else "", "spark"))
        return tuple(columns)

    def describe(self, sql: str) -> Columns:
        return self.columns_of(self._plan(sql := f"SELECT * FROM {subquery(sql)}"), sql)

    @contextmanager
    def _streamed(self, sql: str) -> Iterator[Stream]:
        from pyspark.sql.pandas.types import to_arrow_type

        fields = self._schema(frame := self._send(sql), sql).fields
        columns, is_odd = (
            self.columns_of(frame, sql),
            [each.dataType.simpleString().startswith(_AS_TEXT) for each in fields],
        )
        if any(is_odd):
            frame = frame.toDF(*(f"c{index}" for index in range(len(fields))))
            frame = frame.select(*(frame[at].cast("string") if odd else frame[at] for at, odd in enumerate(is_odd)))
        kinds = (
            pa.string() if odd else to_arrow_type(each.dataType, timezone="UTC")
            for each, odd in zip(fields, is_odd, strict=True)
        )
        schema = pa.schema([(column.name, kind) for column, kind in zip(columns, kinds, strict=True)])
        with closing(self.line.tables(frame, self.control, sql)) as tables:
            named = (table.rename_columns(schema.names).cast(schema) for table in tables)
            yield Stream(columns, streams.reader(schema, (batch for table in named for batch in table.to_batches())))

    @contextmanager
    def run(self, sql: str) -> Iterator[pa.RecordBatchReader]:
        with self._streamed(sql) as stream:
            yield stream.batches

    def read(self, sql: str, *, ordered: bool = False) -> AbstractContextManager[Stream]:
        return self._streamed(sql)

    def append(self, table: Table, stream: Stream) -> int:
        """Only ever into a stage, since each piece commits by itself."""
        rows, view = 0, self._unique("_sqlpipe_upload")
        fields = ", ".join(f"{_storable(each)} AS {each.sql}" for each in stream.columns)
        with (
            self.database.engine.session(self.control) as engine,
            engine.scanning(stream) as sql,
            engine.run(f"SELECT {fields} FROM {subquery(sql)}") as batches,
        ):
            for piece in _pieces(batches):
                self.show(self.line.holding(piece, self.schema_text(stream.columns)), view)
                self.insert(table, stream.columns, f"SELECT * FROM {view}")
                rows += piece.num_rows
        return rows

    def _unique(self, name: str) -> str:
        return f"{name}_{os.urandom(6).hex()}"

    def show(self, frame: Any, name: str = "") -> Table:
        """Gives a DataFrame a name, for as long as this session lasts."""
        view = Table(name or self._unique("_sqlpipe_rows"))
        self.line.call(lambda: frame.createOrReplaceTempView(view.name), self.control)
        self._views.add(view)
        return view

    def for_audit(self, sql: str) -> str:
        return str(self.show(self._plan(sql)))

    def find(self, table: Table) -> Table:
        return view if (view := Table(table.name)) in self._views else table

    def scratch(self, name: str, beside: Table) -> Table:
        """Spark has no temporary tables."""
        self.create_schema(table := beside.beside(self._unique(name)))
        self._scratches.append(table)
        return table

    def lock(self, table: Table) -> AbstractContextManager[None]:
        """Spark has no locks, so this keeps out only the writers on this machine."""
        name = locks.named(f"{self.database.address}/{table.label.lower()}")
        return locks.hold([name], self.control, f"another step or run is writing {table.label}")

    def create_schema(self, table: Table) -> None:
        if (schema := schema_of(table)) not in self._schemas:
            with self.lock(table.beside("")):
                self.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            self._schemas.add(schema)
            if table.schema == self.database.schema:
                self.enter_schema()

    def transaction(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    def type_name(self, column: Column) -> str:
        return spark_type(column.type)

    def exact_cast(self, column: Column, type_name: str) -> str:
        return casts.exact_cast(column, type_name)

    def searchable(self, relation: str, key: Columns = ()) -> str:
        """A MERGE and a join must meet each row once."""
        return f"(SELECT DISTINCT {names(key)} FROM {relation} AS k)" if key else relation

    def configure(self, name: str, value: str) -> None:
        self.line.call(lambda: self.line.spark.conf.set(name, value), self.control)

    def is_quiet(self) -> bool:
        return False

    def same(self, left: str, right: str, column: Column) -> str:
        return f"{self.comparable(left, column)} <=> {self.comparable(right, column)}"

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"NOT ({self.same(left, right, column)})"

    def comparable(self, sql: str, column: Column) -> str:
        return f"to_json({sql})" if "MAP(" in column.type else sql

    def constant(self, text: str, column: Column) -> str:
        return self.cast(spark_string(text), column)

    def as_text(self, sql: str, column: Column) -> str:
        text = f"CAST({sql} AS STRING)"
        return f"concat({text}, '+00')" if column.type == types.TIMESTAMPTZ else text

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        return self.cast(f"{self.constant(text, column)} - INTERVAL '{seconds:f}' SECOND", column)

    def create(self, table: Table, columns: Columns) -> None:
        self.execute(f"CREATE TABLE {table} ({self.schema_text(columns)}) USING {self.format}")

    def schema_text(self, columns: Columns) -> str:
        return ", ".join(f"{backticked(column.name)} {self.type_name(column)}" for column in columns)

    def save(self, frame: Any, format: str, url: str, keys: Sequence[str], options: Mapping[str, str]) -> None:
        """Has the cluster write a DataFrame into a new folder, partitioned by `keys`."""
        writer = frame.write.format(format).options(**options)
        self.line.call(lambda: writer.save(url, partitionBy=list(keys) or None), self.control)

    def frame(self, sql: str) -> Any:
        """Of a SELECT, which history shows."""
        self.control.sent.append(sql)
        return self._plan(sql)

    def create_as(self, table: Table, sql: str, *, layout: str = "") -> int:
        self.execute(f"CREATE TABLE {table} {layout or f'USING {self.format}'} AS SELECT * FROM {subquery(sql)}")
        return self.count(str(table))

    def count(self, rows: str) -> int:
        """Of what follows FROM."""
        return int(self.fetch(f"SELECT count(*) FROM {rows}")[0][0])

    def insert(self, table: Table, columns: Columns, sql: str) -> int:
        return self.execute(f"INSERT INTO {table} ({names(columns)}) {sql}")

    def replace_view(self, view: Table, sql: str) -> None:
        if self.kind(view) == "table":
            self.describe(sql)
            self.discard(view)
        self.execute(f"CREATE OR REPLACE VIEW {view} AS\n{sql}")

    def add_column(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {table} ADD COLUMNS ({column.sql} {self.type_name(column)})")

    def imported(self, query: Query, beside: Table) -> str:
        """A SELECT here of a query's rows, wherever that runs."""
        if query.session is self:
            return query.sql
        self.receive(table := self.scratch("_sqlpipe_spool", beside), query)
        return f"SELECT * FROM {table}"


def _storable(column: Column) -> str:
    """DuckDB's SQL."""
    return (
        exact_cast(column, stored)
        if (stored := stored_type(column.type)) != "VARCHAR"
        else f"CAST({column.sql} AS VARCHAR)"
    )


def _pieces(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    held, size = list[pa.RecordBatch](), 0
    for batch in batches:
        step = max(batch.num_rows * _UPLOAD_BYTES // max(batch.nbytes, 1) // 2, 1)
        for part in (batch.slice(start, step) for start in range(0, batch.num_rows, step)):
            held.append(part)
            if (size := size + part.nbytes) >= _UPLOAD_BYTES:
                yield pa.Table.from_batches(held)
                held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)
