"""Oracle, imitated in place of the driver's connection, since no server can be installed.

sqlglot reads each statement as Oracle's, and DuckDB runs it. Its fetch has the faults that the driver's source shows.
So this checks sqlpipe's own logic and the form of its SQL, and proves nothing of a real server.
Set SQLPIPE_TEST_ORACLE, and the same tests also run on one.
"""

import os
import re
from contextlib import closing, nullcontext
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import duckdb
import pytest
import sqlglot
from sqlglot import exp

LIVE = os.environ.get("SQLPIPE_TEST_ORACLE")
"""oracle://user:password@host:port/service, of a user whose tables the tests may all drop."""
UNSIZED = "DECIMAL(38,19)"
_COLUMN_TYPES = {
    r"NUMBER\(": "DECIMAL(",
    r"\bNUMBER\b": UNSIZED,
    r"\bDATE\b": "TIMESTAMP_S",
    r"TIMESTAMP\(9\)": "TIMESTAMP_NS",
    r"VARCHAR2\(\d+\)|CLOB": "VARCHAR",
    r"RAW\(\d+\)": "BLOB",
    "BINARY_DOUBLE": "DOUBLE",
}
_DESCRIBED = {
    "VARCHAR": ("VARCHAR", 0),
    "BLOB": ("RAW", 0),
    "DOUBLE": ("BINARY_DOUBLE", 0),
    "TIMESTAMP_S": ("DATE", 0),
    "TIMESTAMP": ("TIMESTAMP", 6),
    "TIMESTAMP_NS": ("TIMESTAMP", 9),
    "TIMESTAMP WITH TIME ZONE": ("TIMESTAMP_TZ", 6),
}
_SERVER = """
    set global TimeZone = 'UTC'; create schema "ETL"; create table "ETL".dual as select 'X' as dummy;
    create view "ETL".all_objects as
        select table_schema as owner, table_name as object_name, replace(table_type, 'BASE ', '') as object_type
        from information_schema.tables;
    create view "ETL".all_tables as
        select schema_name as owner, table_name, 'NO' as nested, 'N' as secondary, 'NO' as dropped, null as iot_name
        from duckdb_tables() where table_name <> 'dual';
    create view "ETL".all_constraints as select schema_name as owner, constraint_type[1] as constraint_type, *
        exclude (constraint_type) from duckdb_constraints();
    create view "ETL".all_cons_columns as
        select table_schema as owner, ordinal_position as position, * from information_schema.key_column_usage;
    create macro sys_extract_utc(t) as t::timestamp;
    create macro ora_number(t) as coalesce(try_cast(t as decimal(38,19)), error('ORA-01722: invalid number'));
    create macro ora_digits(n) as regexp_replace(regexp_replace(n::varchar, '(\\.\\d*?)0*$', '\\1'), '\\.$', '');
    create macro ora_tm9(n) as regexp_replace(ora_digits(n), '^(-?)0\\.', '\\1.');
"""
_NOT_BEFORE_23AI = re.compile(r"\)\s+AS\s+[qs]\b|\bLIMIT\b|\b(TRUE|FALSE)\b|SELECT \*,|IS (NOT )?DISTINCT FROM")
_FORMATS = {"YYYY-MM-DD HH24:MI:SS": "%Y-%m-%d %H:%M:%S", "FF6": "%f", "FF9": "%n", '"': ""}


def _in_duckdb(sql):
    assert not _NOT_BEFORE_23AI.search(sql), sql
    if sql.startswith("CREATE TABLE"):
        for old, new in _COLUMN_TYPES.items():
            sql = re.sub(old, new, sql)
        return sql
    sql = re.sub(r"TO_NUMBER\(", "ora_number(", re.sub(r"\bTO_CHAR\(", "ora_char(", sql))
    sql = re.sub(r"\bTRUNC\(", "ora_trunc(", sql)
    sql = re.sub(r"TIMESTAMP '([^']*) (\+\d\d:\d\d)'", r"CAST('\1\2' AS TIMESTAMP WITH TIME ZONE)", sql)
    sql = re.sub(r"TIMESTAMP ('[^']*')", r"\1", sql)
    tree = sqlglot.parse_one(sql, "oracle")
    for call in reversed(list(tree.find_all(exp.Anonymous))):
        if call.name == "ora_trunc":
            call.set("this", "trunc")
        elif call.name == "ora_char":
            value, form = call.expressions[0], call.expressions[1].name
            for old, new in _FORMATS.items():
                form = form.replace(old, new)
            arguments = [value] if form == "TM9" else [value, exp.Literal.string(form)]
            call.replace(exp.Anonymous(this="ora_tm9" if form == "TM9" else "strftime", expressions=arguments))
    sql = tree.sql("duckdb").replace("SYSTIMESTAMP", "now").replace("AS DATE)", "AS TIMESTAMP_S)")
    return re.sub(r"\bora_(number|tm9)\(|sys_extract_utc\(", lambda call: f"main.{call[0]}", sql, flags=re.I)


def _info(name, kind):
    import oracledb

    size = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind)
    code, scale = _DESCRIBED.get(kind, ("NUMBER", -127))
    precision, scale = (int(size[1]), int(size[2])) if size and kind != UNSIZED else (0, scale)
    return SimpleNamespace(name=name, type_code=getattr(oracledb, f"DB_TYPE_{code}"), precision=precision, scale=scale)


class Connection:
    version, autocommit, description, rowcount = "19.0", True, None, 0

    def __init__(self, server):
        self._cursor = server.cursor()
        self._cursor.execute("""set search_path = 'ETL,main'""")
        self.cancel, self.close = self._cursor.interrupt, self._cursor.close

    def cursor(self):
        return nullcontext(self)

    def execute(self, sql, **_):
        import oracledb

        self.description = None
        try:
            if not sql.startswith("ALTER SESSION"):
                found = self._cursor.execute(_in_duckdb(sql)).description
                self.description = [_info(name, str(kind)) for name, kind, *_ in found]
        except duckdb.Error as error:
            raise oracledb.DatabaseError(str(error)) from None

    def parse(self, sql):
        self.execute(f"SELECT * FROM ({sql}\n) WHERE 1 = 0")

    def fetchall(self):
        return [tuple(Decimal(v) if isinstance(v, int) else v for v in row) for row in self._cursor.fetchall()]

    def fetch_df_batches(self, sql, size, requested_schema):
        self.execute(sql)
        for info in self.description:
            assert "TZ" not in info.type_code.name, "the driver would drop the offset"
            assert not (info.type_code.name.endswith("TIMESTAMP") and info.scale > 6), "it would drop nanoseconds"
        yield from (batch.cast(requested_schema) for batch in self._cursor.to_arrow_table().to_batches(size))


class Schema:
    def __init__(self, url, connect):
        self.url, self.profile, self._connect = url, {"type": "oracle", "url": url}, connect

    def sql(self, *statements):
        with closing(self._connect()) as connection, connection.cursor() as cursor:
            connection.autocommit = True
            for sql in statements:
                cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []


@pytest.fixture
def oracle_double(monkeypatch):
    with duckdb.connect() as server:
        server.execute(_SERVER)
        monkeypatch.setattr("oracledb.connect", lambda **_: Connection(server))
        yield Schema("oracle://etl:throwaway-password@127.0.0.1:1/imitated", lambda: Connection(server))


@pytest.fixture
def live_oracle():
    import oracledb

    url = urlsplit(LIVE)
    sign_in = {"user": unquote(url.username), "password": unquote(url.password)}
    schema = Schema(LIVE, lambda: oracledb.connect(dsn=url.netloc.rpartition("@")[2] + url.path, **sign_in))
    yield schema
    for (name,) in schema.sql("SELECT table_name FROM user_tables"):
        schema.sql(f'DROP TABLE "{name}" PURGE')


@pytest.fixture(params=["oracle_double", *["live_oracle"] * bool(LIVE)])
def oracle(request):
    return request.getfixturevalue(request.param)
