"""An imitation of SQL Server for the real adapter and driver: the stand-in on DuckDB, behind a server on loopback.

Every batch must pass Microsoft's parser and name only documented functions. Queries and changes are then run by the
stand-in. What it lacks is imitated here by pattern, and so is *not* proven: catalogue views, locks and indexes.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest
import tds_server
from pysqlbridge.tds.result import QueryError
from tds_server import Rows

from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.session import Stream
from sqlpipe.connections.sqlserver.database import SqlServer
from sqlpipe.connections.sqlserver.settings import SqlServerSettings
from sqlpipe.connections.tsql.meaning.ctes import Translator
from sqlpipe.connections.tsql.running import procedures
from sqlpipe.connections.tsql.running.interpreter import Interpreter
from sqlpipe.connections.tsql.running.state import Frame, State, split_name
from sqlpipe.connections.tsql.syntax import batches as syntax
from sqlpipe.connections.tsql.syntax.statements import Read
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, SqlpipeError
from sqlpipe.spec.tables import Column, Table
from sqlpipe.sql.lexer import code_only

LIVE = os.environ.get("SQLPIPE_TEST_SQLSERVER")
"""An ADO.NET connection string for a real server's scratch database."""
_LISTED = (Path(__file__).parent / "sqlserver/documented.txt").read_text().splitlines()[1:]
DOCUMENTED = {*" ".join(_LISTED).split(), "exists", "exec", "identity"}
_TEXT = r"N'((?:[^']|'')*)'"


def assert_valid(batches):
    """Microsoft's parser takes each, for SQL Server 2022, and each function in them is a documented one."""
    with tempfile.TemporaryDirectory() as folder:
        # As the driver sets it.
        Path(folder, ".maxdop.json").write_text('{"initialQuotedIdentifiers": true}')
        for number, sql in enumerate(distinct := list(dict.fromkeys(batches))):
            Path(folder, f"{number}.sql").write_text(sql, encoding="utf-8")
            code = code_only(sql, "tsql").lower()
            assert set(re.findall(r"(\w+)\(", code)) <= DOCUMENTED, sql
            assert not re.search(r"group by \d|\b(true|false|nulls (first|last)|limit)\b", code), sql
        parser = [Path(sys.executable).with_name("maxdop"), "--parser-version", "2022", "--write", folder]
        parsed = subprocess.run(parser, capture_output=True, text=True)
    failed = [(why, distinct[int(number)]) for number, why in re.findall(r"(\d+)\.sql: (.*)", parsed.stderr)]
    assert parsed.returncode == 0 or not distinct, failed or parsed.stderr


def _wire_type(kind):
    """The double sends all text as Unicode."""
    name = str(kind).partition(" ")[0]
    return "int" if name == "null" else re.sub(r"^n?(var)?char", "nvarchar", name)


class Session(tds_server.Session):
    def __init__(self, double):
        self.double, self._stack, self._locks = double, ExitStack(), set()
        self.engine = self._stack.enter_context(double.database.session(Control()))
        self.state = State(self.engine)

    def close(self):
        if self.state.transactions.depth:
            self.state.transactions.rollback()
        self.double.locks -= self._locks
        self._stack.close()

    def interrupt(self):
        self.engine.control.stop(Cancelled("cancelled"))

    def answer(self, sql):
        self.engine.control = Control()
        self.state.catalog.forget()
        try:
            for pattern, imitation in _IMITATIONS.items():
                if found := re.search(pattern, sql, re.DOTALL):
                    return imitation(self, *(text.replace("''", "'") for text in found.groups("")))
            return self._run(sql)
        except SqlpipeError as error:
            return [QueryError(error.message[:1500])]

    def _run(self, sql):
        """As `StandIn` does, but a transaction may stay open for the next batch."""
        self.state.result, self.state.rows_changed = None, 0
        (batch,) = syntax.parse(sql)
        Interpreter(self.state, procedures.execute).run(Frame(batch))
        if (table := self.state.result) is None:
            return [self.state.rows_changed]
        return [Rows(self._columns(batch), list(zip(*(column.to_pylist() for column in table.columns), strict=True)))]

    def _columns(self, batch):
        read = [each for each in batch.body.statements if isinstance(each, Read)][-1]
        self.state.frames.append(Frame(batch))
        try:
            relation = Translator(self.state, read).query(read.query, None)
        finally:
            self.state.frames.pop()
        return [
            (name or "", _wire_type(value.type)) for name, value in zip(relation.names, relation.values, strict=True)
        ]

    def _stored(self, name):
        return self.state.catalog.find(split_name(name))

    def types(self, table):
        self.state.catalog.forget()
        return {column.name: _wire_type(column.type) for column in self._stored(table).columns}

    def load(self, table, names, rows):
        target = self._stored(table).table
        hubs = {column.name: column.type for column in self.engine.columns(target)}
        if rows:
            data = pa.table([list(values) for values in zip(*rows, strict=True)], names)
            self.engine.append(target, Stream(tuple(Column(name, hubs[name]) for name in names), data.to_reader()))

    def describe(self, sql):
        self.double.described.append(sql)
        rows = [[None, None, name, None, None, kind, *[None] * 8] for name, kind in self._columns(*syntax.parse(sql))]
        return [Rows([("", "nvarchar(200)")] * 14, rows)]

    def take_lock(self, name):
        with self.double.guard:
            is_free = name not in self.double.locks - self._locks
            for held in (self.double.locks, self._locks) if is_free else ():
                held.add(name)
        return [Rows({"": "int"}, [[0 if is_free else -1]])]

    def release_lock(self, name):
        self.double.locks -= self._locks & {name}
        self._locks.discard(name)
        return []

    def column_flags(self, condition, name):
        def is_met(column):
            return bool(column.default) if "default" in condition else "identity" in condition and column.is_identity

        stored = self._stored(name)
        return [
            Rows({"name": "nvarchar(128)", "": "int"}, [[c.name, is_met(c)] for c in stored.columns] if stored else [])
        ]

    def index_keys(self, name, condition):
        own = self.double.indexes.get(name, ())
        primary = self.engine.primary_key(self._stored(name).table)
        keys = primary if "primary" in condition else own if "name" in condition else (*primary, *own)
        return [Rows({"name": "nvarchar(128)"}, [[key] for key in keys])]

    def has_dependents(self, name):
        table = self._stored(name).table
        views = self.engine.fetch(f"SELECT 1 FROM duckdb_views() WHERE NOT internal AND contains(sql, '{table.name}')")
        return [Rows({"": "int"}, [[1]] if views or self.engine.has_dependents(table) else [])]

    def create_index(self, name, columns):
        keys = re.findall(r'"([^"]+)"', columns)
        if unbounded := [key for key in keys if "max" in self.types(name)[key]]:
            return [
                QueryError(f"Column '{unbounded[0]}' is of a type that is invalid for use as a key column", number=1919)
            ]
        self.double.indexes[name] = keys
        return []

    def drop_index(self, name):
        del self.double.indexes[name]
        return []


_IMITATIONS = {
    rf"^EXEC sys.sp_describe_first_result_set {_TEXT}": Session.describe,
    rf"sp_getapplock @Resource = {_TEXT}": Session.take_lock,
    rf"sp_releaseapplock @Resource = {_TEXT}": Session.release_lock,
    rf"CASE WHEN (.*) THEN 1 ELSE 0 END FROM sys.columns WHERE object_id = OBJECT_ID\({_TEXT}": Session.column_flags,
    rf"sys.index_columns .*OBJECT_ID\({_TEXT}\) AND k.key_ordinal > 0 AND (.*) ORDER BY": Session.index_keys,
    rf"HAS_PERMS_BY_NAME.*?OBJECT_ID\({_TEXT}": Session.has_dependents,
    r"^CREATE INDEX _sqlpipe_key ON (.*) \((.*)\)": Session.create_index,
    r"^DROP INDEX _sqlpipe_key ON (.*)": Session.drop_index,
    r"dm_tran_database_transactions": lambda _: [Rows({"": "int"})],
    r"^SELECT @@VERSION": lambda _: [Rows({"": "nvarchar(99)"}, [["An imitation of SQL Server\n"]])],
}


class Double:
    def __init__(self, folder):
        self.database = DuckDB("double", DuckDBSettings(), folder)
        self.guard, self.locks, self.indexes, self.described = threading.Lock(), set(), {}, []
        with self.database.session(Control()) as session:
            session.create_schema(Table("", "dbo"))


class Database:
    """What a test sees, of the double or of a live server."""

    def __init__(self, profile, folder):
        self.profile = profile
        settings = SqlServerSettings.parse({key: value for key, value in profile.items() if key != "type"})
        self.connection = SqlServer("direct", settings, folder)

    def sql(self, *batches):
        """Runs T-SQL, and returns the rows of the last batch."""
        with self.connection.session(Control()) as session:
            return [session.fetch(batch) for batch in batches][-1]


@pytest.fixture
def sqlserver(tmp_path):
    double = Double(tmp_path)
    with tds_server.serving(lambda: Session(double)) as server:
        database = Database(server.profile, tmp_path)
        database.batches, database.indexes = server.batches, double.indexes
        yield database
    assert_valid([*server.batches, *double.described])


@pytest.fixture
def live_sqlserver(tmp_path):
    """Drops every table and view of the default schema, `sqlpipe_test`, before and after."""
    database = Database({"type": "sqlserver", "connection_string": LIVE, "schema": "sqlpipe_test"}, tmp_path)

    def clear():
        listing = (
            "SELECT type, name FROM sys.objects WHERE schema_id = SCHEMA_ID('sqlpipe_test') AND type IN ('U', 'V')"
        )
        for kind, name in database.sql(listing):
            database.sql(f"DROP {'VIEW' if 'V' in kind else 'TABLE'} {Table(name, 'sqlpipe_test')}")

    database.sql("IF SCHEMA_ID('sqlpipe_test') IS NULL EXEC('CREATE SCHEMA sqlpipe_test')")
    clear()
    yield database
    clear()
