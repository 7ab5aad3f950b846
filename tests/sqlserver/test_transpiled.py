"""DuckDB's SQL as T-SQL: Microsoft's parser takes it, and the stand-in gives DuckDB's answer."""

import datetime as dt
import math
import shutil
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from sqlserver_double import assert_valid

from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.connections.tsql.standin import StandIn
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Table
from sqlpipe.sql.lexer import split_statements
from sqlpipe.sql.transpile import Source, Transpiler

HERE = Path(__file__).parent


def lines(name):
    numbered = enumerate((HERE / name).read_text(encoding="utf-8").splitlines(), 1)
    return [pytest.param(line, id=f"line {number}") for number, line in numbered if line and not line.startswith("--")]


@pytest.fixture
def connect(tmp_path):
    """Gives sessions, each on a database of its own that has the tables."""
    databases = [DuckDB("", DuckDBSettings(schema="dbo"), tmp_path) for _ in range(2)]
    with databases[0].session(Control()) as first, databases[1].session(Control()) as second:
        waiting = [first, second]

        def connect():
            waiting[-1].execute((HERE / "tables.sql").read_text(encoding="utf-8"))
            return waiting.pop()

        yield connect
    for database in databases:
        database.close()


def transpiled(session, sql, **options):
    def find(written):
        table = Table(written.name, written.schema or "dbo")
        return Source(table, session.columns(table))

    transpiler = Transpiler("tsql", find, **options)
    return [
        each for statement in split_statements(sql, "duckdb") for each in transpiler.translate(statement).statements
    ]


def on_the_stand_in(session, sql, **options):
    assert_valid(statements := transpiled(session, sql, **options))
    with StandIn(session, SqlText("\nGO\n".join(statements)), str).rows() as batches:
        return batches.read_all()


def rows(table):
    return [list(map(plain, row)) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]


def plain(value):
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else value
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC)
    return value.normalize() if isinstance(value, Decimal) and len(value.as_tuple().digits) < 28 else value


def on_duckdb(session, sql):
    with session.run(sql) as batches:
        return batches.read_all()


@pytest.mark.parametrize("sql", lines("same_answers.sql"))
def test_a_query_gives_the_same_answer(connect, sql):
    session = connect()
    found, expected = on_the_stand_in(session, sql), on_duckdb(session, sql)
    assert rows(found) == rows(expected)
    assert found.column_names == expected.column_names


@pytest.mark.parametrize("sql", lines("same_changes.sql"))
def test_a_script_makes_the_same_changes(connect, sql):
    there, here = connect(), connect()
    on_the_stand_in(there, sql)
    here.execute(sql)
    found, expected = (on_duckdb(session, "from result order by all") for session in (there, here))
    assert (found.column_names, rows(found)) == (expected.column_names, rows(expected))


@pytest.mark.parametrize(("construct", "sql"), yaml.safe_load((HERE / "refusals.yml").read_text()).items())
def test_what_has_no_sure_meaning_is_refused_by_name(connect, construct, sql):
    with pytest.raises(SqlpipeError, match="cannot be written for SQL Server") as refusal:
        transpiled(connect(), sql)
    assert construct in str(refusal.value)


@pytest.mark.parametrize(
    "sql",
    [
        "select code::integer from sales where code = ''",
        "select code::double from sales where code = ''",
        "select day::date from notes where id = 2",
        "select strptime(day, '%d/%m/%Y') from notes where id = 3",
        "select try_cast(id || '_000' as integer) from notes",
        "select doc ->> 'b' from notes",
        "select count(*) over (order by repeat(name, 100)) from people",
    ],
)
def test_a_value_that_sql_server_would_read_otherwise_is_an_error(connect, sql):
    with pytest.raises(SqlError, match=r"(?i)conver"):
        on_the_stand_in(connect(), sql)


def test_a_name_is_cut_to_what_sql_server_takes(connect):
    found = on_the_stand_in(connect(), f"select concat('{'😀' * 70}', id) from people where id = 1")
    assert (found.column_names, rows(found)) == (["concat('" + "😀" * 60], [["😀" * 70 + "1"]])


def test_native_collation_leaves_text_to_the_database(connect):
    sql = "select count(*), count(distinct town) from people where name = 'ANN'"
    assert rows(on_the_stand_in(connect(), sql, exact_text=False)) == [[3, 1]]


def test_a_script_for_people_keeps_line_breaks_in_text(connect):
    sql = "select * from (select 'a\nb\\\nc' || id as t from people where id = 1)"
    assert rows(on_the_stand_in(connect(), sql, pretty=True)) == [["a\nb\\\nc1"]]


def test_the_root_projects_pipelines_compile_to_valid_tsql(shop):
    for name in ("models", "macros", "data_tests", "pipelines", "demo"):
        shutil.copytree(ROOT / name, shop.folder / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, shop.folder)
    scripts = [shop.cli("compile", file.stem, "--to", "tsql").out for file in (shop.folder / "pipelines").glob("*.yml")]
    assert any("MERGE INTO [dbo].[customers]" in script for script in scripts)
    assert any("COMMIT;\nGO\n" in script for script in scripts)
    assert_valid(scripts)
