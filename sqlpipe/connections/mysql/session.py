"""A session on MySQL: running statements, moving rows, and changing tables."""

import hashlib
import itertools
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.mysql import spelling, types
from sqlpipe.connections.mysql.catalog import KEY_INDEX, Catalog
from sqlpipe.connections.mysql.expressions import string
from sqlpipe.connections.mysql.line import Line
from sqlpipe.connections.mysql.types import Native
from sqlpipe.connections.session import Merge, Stream, referred_to
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Column, Columns, Table, pick_columns, quote
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.statements import names, reselect, subquery

if TYPE_CHECKING:
    import pyarrow as pa

    from sqlpipe.connections.mysql.database import MySQL

BATCH_ROWS = 4096
_FILE_BYTES, _INSERT_BYTES = 2**24, 2**20
_CHARACTERS_IN_AN_INDEX = 700
"""Of 768, so that some numbers fit beside them."""
_COMMITS_ITSELF = re.compile(
    r"\s*(create|alter|drop|rename|truncate|grant|revoke|lock|unlock|analyze|optimize|repair|flush)\b(?!\s+temporary)",
    re.IGNORECASE,
)
_NUMBERS = itertools.count()


class MySQLSession(Catalog):
    has_atomic_ddl = False

    def __init__(self, database: "MySQL", control: Control, line: Line) -> None:
        super().__init__(database, control)
        self._line = line
        self._has_written = False
        self._undo: list[str] = []

    def as_written(self, text: SqlText) -> SqlText:
        return spelling.as_written(text, self._line.modes)

    def execute(self, sql: str) -> int:
        reply = self._line.send(sql := spelling.portable(sql), self.control)
        rows = sum(map(len, self._line.rows(sql, self.control, BATCH_ROWS, raw=True)))
        self._line.finish(sql, self.control)
        self._has_written |= bool(reply.get("affected_rows"))
        return int(reply.get("affected_rows", rows))

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self._line.fetch(spelling.portable(sql), self.control)

    def _described(self, reply: dict[str, Any]) -> Columns:
        as_boolean = self.database.settings.tinyint_as_boolean
        return tuple(types.column(column[-1], tinyint_as_boolean=as_boolean) for column in reply.get("columns", ()))

    def describe(self, sql: str) -> Columns:
        reply = self._line.send(sql := spelling.portable(f"SELECT * FROM {subquery(sql)} LIMIT 0"), self.control)
        self._line.finish(sql, self.control)
        return self._described(reply)

    def _batches(self, found: Iterator[list["pa.Array"]], columns: Columns) -> "pa.RecordBatchReader":
        from sqlpipe.connections.mysql import reading

        return reading.batches(found, columns, zero_dates_as_null=self.database.settings.zero_dates_as_null)

    @contextmanager
    def run(self, sql: str) -> Iterator["pa.RecordBatchReader"]:
        """Of a procedure, the first result. For people, numbers are numbers whatever their size."""
        from sqlpipe.connections.mysql.reading import transposed

        columns = self._described(self._line.send(sql := spelling.portable(sql), self.control))
        columns = tuple(
            replace(each, type=each.native.upper()) if "decimal" in each.native else each for each in columns
        )
        try:
            yield self._batches(transposed(self._line.rows(sql, self.control, BATCH_ROWS, raw=True)), columns)
        except BaseException:
            with self.tidying():
                self._line.finish(sql, self.control)
            raise
        self._line.finish(sql, self.control)

    @contextmanager
    def read(self, sql: str, *, ordered: bool = False) -> Iterator[Stream]:
        """On a connection of its own, which a read that is left early can hang up."""
        columns = self.describe(sql)
        if any(column.type == "FLOAT" for column in columns):
            # The server writes a float with six digits, of the nine that it may need.
            fields = (f"{each.sql} + 0e0 AS {each.sql}" if each.type == "FLOAT" else each.sql for each in columns)
            sql = reselect(sql, ", ".join(fields), ordered=ordered)
        with closing(Line(self.database.settings, self.database.folder, self.control)) as line:
            yield Stream(columns, self._batches(line.columns(spelling.portable(sql), self.control), columns))

    def append(self, table: Table, stream: Stream) -> int:
        """By `LOAD DATA` if the server allows it, which MySQL by default does not."""
        from sqlpipe.connections.mysql import writing

        [(may_load, packet)] = self.fetch("SELECT @@local_infile, @@max_allowed_packet")
        file, rows, size = self._line.outbox / "rows", 0, _FILE_BYTES if may_load else min(_INSERT_BYTES, packet // 2)
        load = f"LOAD DATA LOCAL INFILE {string(str(file))} INTO TABLE {table} {writing.load_clauses(stream.columns)}"
        insert = f"INSERT INTO {table} ({names(stream.columns)}) VALUES ".encode()
        file.parent.mkdir(0o700)
        try:
            with (
                self.transaction(),
                self.database.engine.session(self.control) as engine,
                writing.encoded(stream, engine, size, as_sql=not may_load) as pieces,
            ):
                for piece in pieces:
                    if may_load:
                        file.write_bytes(piece)
                    elif len(insert) + len(piece) > packet:
                        hint = "Raise it on the server, or turn on local_infile there."
                        raise SqlpipeError(f"a row of {len(piece):,} bytes is over max_allowed_packet", hint=hint)
                    rows += self._exactly(load if may_load else insert + piece.removesuffix(b",\n"))
        finally:
            shutil.rmtree(file.parent)
        return rows

    def _exactly(self, sql: str | bytes) -> int:
        """Whatever the mode, MySQL only warns of some values that it changes, and of rows that LOAD DATA skips."""
        reply = self._line.send(sql, self.control)
        if reply["warning_count"]:
            raise SqlError(next((message for _, _, message in self.fetch("SHOW WARNINGS LIMIT 1")), "a value changed"))
        self._has_written = True
        return int(reply["affected_rows"])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A change to a table commits by itself, so one that came before any row was written is undone by hand."""
        if not self._in_transaction:
            self._has_written, self._undo = False, []
        try:
            with super().transaction():
                yield
        except BaseException:
            while self._undo and not self._in_transaction:
                with self.tidying():
                    self.execute(self._undo.pop())
            raise

    def _define(self, sql: str, undo: str | None = None) -> None:
        if self._in_transaction and self._has_written:
            raise SqlError("MySQL cannot change a table in a transaction that has written rows", sql)
        self.execute(sql)
        if self._in_transaction:
            self._undo += [undo] if undo else []
            self._has_written = False
            self.begin()

    def atomically(self, statements: list[str]) -> AbstractContextManager[None]:
        is_free = any(_COMMITS_ITSELF.match(code_only(sql, self.dialect)) for sql in statements)
        return nullcontext() if is_free else super().atomically(statements)

    @contextmanager
    def lock(self, table: Table) -> Iterator[None]:
        name = f"'sqlpipe {hashlib.blake2b(table.label.lower().encode(), digest_size=16).hexdigest()}'"

        def attempt() -> str | None:
            [(is_taken, holder)] = self.fetch(f"SELECT GET_LOCK({name}, 0), IS_USED_LOCK({name})")
            return None if is_taken else f"another session (connection {holder}) is writing {table.label}"

        self.control.acquire(attempt)
        try:
            if (engine := self.engine(table)) not in (None, "InnoDB"):
                hint = f"Run ALTER TABLE {table.label} ENGINE = InnoDB."
                raise SqlpipeError(f"{table.label} is a {engine} table, which cannot undo a failed load", hint=hint)
            yield
        finally:
            with self.tidying():
                self.fetch(f"SELECT RELEASE_LOCK({name})")

    def create_schema(self, table: Table) -> None:
        if table.schema and table.schema != self.database.schema and not self.tables(table.schema):
            self._define(f"CREATE DATABASE IF NOT EXISTS {quote(table.schema)}")

    def scratch(self, name: str, beside: Table) -> Table:
        """A real table, since MySQL cannot name a temporary one twice in a statement."""
        return beside.beside(name if beside.name else f"{name}_{uuid.uuid4().hex[:12]}")

    def create(self, table: Table, columns: Columns) -> None:
        fields = ", ".join(f"{column.sql} {self.type_name(column)}" for column in columns)
        self._define(f"CREATE TABLE {table} ({fields}) ENGINE = InnoDB", f"DROP TABLE {table}")

    def create_as(self, table: Table, sql: str) -> int:
        """MySQL's own would hand on NOT NULL, defaults and collations."""
        self.create(table, columns := self.describe(sql))
        return self.insert(table, columns, f"SELECT * FROM {subquery(sql)}")

    def can_merge(self, table: Table, key: Columns) -> bool:
        return not any(Native.of(column).is_text for column in key) and self.takes_upserts(table, key)

    def merge(self, table: Table, merge: Merge) -> int:
        """The server compares the rows itself, byte for byte, and counts one that it changes as two."""
        pairs = f"{merge.source} AS s LEFT JOIN {table} AS t ON {merge.match}"
        # `latest_by` may keep a row as it is, and an upsert has no condition.
        is_plain = merge.is_due.endswith(" AND TRUE")
        due = f"{pairs} WHERE ({merge.match}) IS NOT TRUE OR {merge.is_due}"
        rows = f"SELECT {names(merge.columns, 's')} FROM {f'{merge.source} AS s' if is_plain else due}"
        # Not `s`'s own columns, which are those of another row where the server buffers the SELECT.
        assignments = ", ".join(f"{table}.{each.sql} = VALUES({each.sql})" for each in merge.columns)
        upsert = f"INSERT INTO {table} ({names(merge.columns)}) {rows} ON DUPLICATE KEY UPDATE {assignments}"
        reply = self._line.send(upsert, self.control)
        self._has_written = True
        return int(reply["affected_rows"]) - int(re.findall(r"\d+", reply["info_msg"])[-2])

    def discard(self, stage: Table) -> None:
        self._define(f"DROP TABLE IF EXISTS {stage}")

    def empty(self, table: Table) -> None:
        if referrers := self.referrers(table):
            raise referred_to(table, referrers[0])
        super().empty(table)

    def add_column(self, table: Table, column: Column) -> None:
        alter = f"ALTER TABLE {table}"
        self._define(f"{alter} ADD {column.sql} {self.type_name(column)}", f"{alter} DROP {column.sql}")

    def retype_column(self, table: Table, column: Column) -> None:
        """MODIFY forgets whatever it is not told again, such as NOT NULL. An index cannot take a long text whole."""
        (was,) = pick_columns(self.columns(table) or (), (column.name,), "retyped")
        if self._in_transaction and (self.widest(was, column) or was).type != column.type:
            raise self._irreversible(f"changing the type of '{column.name}' in {table.label}")
        old = next(line for line in self.definition(table) if line.startswith(f"{column.sql} "))
        rest = re.sub(r"^\w+(\([\d,]+\))?( unsigned)?( zerofill)?", "", old.removeprefix(f"{column.sql} "))
        key, new, back = self.indexes(table).get(KEY_INDEX, ()), "", ""
        if column.name in key:
            there = pick_columns(self.columns(table) or (), key, "key")
            new = f", DROP INDEX {KEY_INDEX}, ADD {_index(tuple(column if each == was else each for each in there))}"
            back = f", DROP INDEX {KEY_INDEX}, ADD {_index(there)}"
        modify = f"ALTER TABLE {table} MODIFY"
        self._define(f"{modify} {column.sql} {types.stored(column).native}{rest}{new}", f"{modify} {old}{back}")

    def drop_column(self, table: Table, column: Column) -> None:
        if self._in_transaction:
            raise self._irreversible(f"dropping '{column.name}' from {table.label}")
        super().drop_column(table, column)

    def _irreversible(self, change: str) -> SqlpipeError:
        hint = "Make that change yourself, or drop the table."
        return SqlpipeError(f"if this load failed, MySQL could not undo {change}", hint=hint)

    def _is_indexed(self, table: Table, key: Columns) -> bool:
        wanted = {column.name for column in key}
        return any(set(index[: len(key)]) <= wanted for index in self.indexes(table).values())

    def index(self, table: Table, columns: Columns) -> None:
        """Without one, MariaDB joins by scanning the table once for each row."""
        if not self._is_indexed(table, columns):
            stale = f"DROP INDEX {KEY_INDEX}, " * (KEY_INDEX in self.indexes(table))
            key = pick_columns(self.columns(table) or (), tuple(column.name for column in columns), "key")
            self._define(f"ALTER TABLE {table} {stale}ADD {_index(key)}", f"DROP INDEX {KEY_INDEX} ON {table}")

    def searchable(self, relation: str, key: Columns = ()) -> str:
        """The table if it has an index on the key, and otherwise a copy of the keys that has."""
        if not key or (relation.startswith('"') and self._is_indexed(Table.parse(relation), key)):
            return relation
        copy, keys = Table(f"_sqlpipe_keys_{next(_NUMBERS)}"), f"SELECT {names(key)} FROM {relation} AS r"
        self.execute(f"CREATE TEMPORARY TABLE {copy} ({_index(self.describe(keys))}) ENGINE = InnoDB {keys}")
        return str(copy)


def _index(key: Columns) -> str:
    """Not unique: only the start of a text is in it, and a collation may take two keys for one."""
    key = tuple(column for column in key[:16] if Native.of(column).kind != "json")
    sized = [column for column in key if Native.of(column).kind.endswith(("char", "text", "binary", "blob"))]
    share = _CHARACTERS_IN_AN_INDEX // max(len(sized), 1)
    parts = (f"{each.sql}({share})" if each in sized and Native.of(each).room > share else each.sql for each in key)
    return f"INDEX {KEY_INDEX} ({', '.join(parts)})"
