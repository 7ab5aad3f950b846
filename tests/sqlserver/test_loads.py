"""The write path and models on the imitation of SQL Server, which runs their statements on the stand-in."""

import datetime as dt
from decimal import Decimal
from urllib.parse import quote

import pytest

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.spec.errors import SqlError

THERE = {"connection": "dwh", "table": "t"}


@pytest.fixture
def copy(shop, sqlserver):
    shop.profile(dwh=sqlserver.profile)

    def copy(rows, names="k, v", ok=True, **options):
        shop.sql(f"create or replace table source as from (values {rows}) as v({names})")
        step = shop.copy({"table": "source"}, THERE, ok=ok, **options)
        return step.output if ok else step.error

    return copy


def rows(sqlserver, columns="*"):
    return sorted(sqlserver.sql(f"SELECT {columns} FROM t"), key=repr)


def leftovers(sqlserver):
    return sqlserver.sql("SELECT name FROM sys.tables WHERE name LIKE '[_]sqlpipe[_]s%'")


def test_keys_that_differ_in_case_or_trailing_spaces_stay_apart_and_are_indexed(copy, sqlserver):
    copy("('a', 'x'), ('A', 'x'), ('a ', 'x'), ('a', 'x')", unique_key="k")
    assert list(sqlserver.indexes.values()) == [["k"]]
    assert copy("('A', 'X'), ('a ', 'x '), ('a', 'x'), ('a  ', 'new')", unique_key="k")["rows_written"] == 3
    assert copy("(null, 'n'), ('A', 'X')", unique_key="k")["rows_written"] == 1
    assert copy("(null, 'n'), ('A', 'X')", unique_key="k")["rows_written"] == 0
    assert rows(sqlserver) == [("A", "X"), ("a  ", "new"), ("a ", "x "), ("a", "x"), (None, "n")]
    assert leftovers(sqlserver) == []


def test_a_tie_between_different_rows_shows_its_key(copy):
    assert "different rows have the key k = a" in copy("('a', 'x'), ('a', 'X')", unique_key="k", ok=False)


def test_text_that_is_too_long_for_its_column_is_an_error_and_is_not_cut(copy, sqlserver):
    sqlserver.sql("CREATE TABLE t (k int, v nvarchar(3))")
    copy("(1, 'abc')", mode="append")
    assert "truncated" in copy("(2, 'ab'), (3, 'abcd')", mode="append", ok=False)
    assert rows(sqlserver) == [(1, "abc")]


def test_a_time_that_a_datetime_would_round_is_refused(copy, sqlserver):
    sqlserver.sql("CREATE TABLE t (k int, v datetime)")
    copy("(1, timestamp '2024-01-01 00:00:00.003')", mode="append")
    assert "column 'v'" in copy("(2, timestamp '2024-01-01 00:00:00.002')", mode="append", ok=False)
    assert rows(sqlserver, "v") == [(dt.datetime(2024, 1, 1, microsecond=3000),)]


def test_money_is_widened_and_not_rounded(copy, sqlserver):
    sqlserver.sql("CREATE TABLE t (k int, v money)")
    copy("(1, 1.23456)", mode="append")
    assert rows(sqlserver, "v") == [(Decimal("1.23456"),)]


def test_an_identity_column_is_kept_if_given_and_filled_if_not(copy, sqlserver):
    sqlserver.sql("CREATE TABLE t (k int IDENTITY(1, 1), v nvarchar(9))")
    copy("('made')", "v", mode="append")
    copy("(7, 'given')", mode="append")
    assert rows(sqlserver) == [(1, "made"), (7, "given")]


def test_a_key_is_widened_under_its_index(copy, sqlserver):
    copy("(1, 'a')", unique_key="k")
    copy("(3000000000, 'b')", unique_key="k")
    assert rows(sqlserver) == [(1, "a"), (3000000000, "b")]
    assert [sql.split()[0] for sql in sqlserver.batches if " INDEX " in sql] == ["CREATE", "DROP", "CREATE"]


def test_deleted_rows_are_marked_and_unmarked(copy, sqlserver):
    for source, marked in (("(1, 'a'), (2, 'b')", []), ("(1, 'a')", [(2,)]), ("(1, 'a'), (2, 'b')", [])):
        copy(source, unique_key="k", deletes="mark")
        assert sqlserver.sql("SELECT k FROM t WHERE _deleted_at IS NOT NULL") == marked


def test_groups_are_replaced(copy, sqlserver):
    copy("('a', 1), ('a', 2), ('A', 3)", replace_by="k")
    copy("('a', 4)", replace_by="k")
    assert rows(sqlserver) == [("A", 3), ("a", 4)]


@pytest.mark.parametrize("page_size", [None, 1])
def test_an_append_by_a_text_cursor_doubles_nothing(copy, sqlserver, page_size):
    for source in ("('a', 1)", "('a', 1), ('a', 2), ('b', 3)", "('a', 1), ('a', 2), ('b', 3)"):
        copy(source, mode="append", cursor="k", page_size=page_size)
    assert rows(sqlserver) == [("a", 1), ("a", 2), ("b", 3)]


def test_a_table_with_any_name_keeps_its_checkpoint(shop, sqlserver):
    shop.profile(dwh=sqlserver.profile)
    for _ in range(2):
        to = {"connection": "dwh", "table": "[new schema].[O'Łódź]"}
        shop.copy({"query": "select 1 as id"}, to, mode="append", cursor="id")
    assert [(each.destination, each.value) for each in shop.api.checkpoints()] == [("dwh:new schema.o'łódź", "1")]


def test_a_procedure_gives_its_output_parameter(shop, sqlserver):
    sqlserver.sql("CREATE PROCEDURE twice @n int, @result int OUTPUT AS SET @result = @n * 2")
    shop.profile(dwh=sqlserver.profile)
    sql = "declare @r int; exec twice {{ 20 + 1 }}, @r output; select @r as answer;"
    assert shop.run([{"name": "call", "lookup": {"connection": "dwh", "sql": sql}}]).steps[0].output["first"] == {
        "answer": 42
    }


def test_models_written_for_duckdb_build_and_are_tested(shop, sqlserver):
    shop.profile(sqlserver.profile)
    shop.write("models/base.sql", "{{ config(materialized='ephemeral') }} with s as (from {{ ref('raw') }}) from s")
    shop.write(
        "models/latest.sql",
        "{{ config(materialized='incremental', unique_key='id', cursor='day') }}"
        "with s as (select *, n / 2 as half, n > 3 as is_big from {{ ref('base') }}) from s order by id",
    )
    shop.write("models/totals.sql", "select id, avg(n) as mean from {{ ref('latest') }} group by 1 order by 2")
    shop.write("models/schema.yml", {"models": [{"name": "latest", "columns": [{"name": "id", "tests": ["unique"]}]}]})
    for seed in ("a,3,2024-01-01\nA,5,2024-01-01\n", "a,3,2024-01-01\nA,7,2024-01-02\n"):
        shop.write("seeds/raw.csv", "id,n,day\n" + seed)
        shop.build()
    assert sqlserver.sql("SELECT id, half, is_big FROM latest ORDER BY half") == [("a", 1.5, False), ("A", 3.5, True)]
    assert sqlserver.sql("SELECT mean FROM totals ORDER BY mean") == [(3,), (7,)]


def test_a_dbt_project_is_written_in_tsql(shop, sqlserver):
    shop.profile(sqlserver.profile)
    shop.write("dbt_project.yml", {"name": "shop", "profile": "shop"})
    shop.write("models/base.sql", "{{ config(materialized='ephemeral') }} with s as (select 7 as [n]) select * from s")
    shop.write(
        "models/half.sql",
        "{{ config(materialized='table') }}with s as (select top 1 n / 2 as n from {{ ref('base') }}) select * from s;",
    )
    tests = ["not_null", "unique", {"accepted_values": {"values": [4]}}]
    shop.write("models/schema.yml", {"models": [{"name": "half", "columns": [{"name": "n", "tests": tests}]}]})
    assert any("n = 3" in (step.error or "") for step in shop.build(ok=False).steps)
    shop.write("models/schema.yml", {"models": [{"name": "half", "columns": [{"name": "n", "tests": tests[:2]}]}]})
    shop.build()
    assert sqlserver.sql("SELECT * FROM dbo.half") == [(3,)]


def test_a_resumed_read_doubles_no_row_that_the_collation_takes_for_another(shop, sqlserver, monkeypatch):
    sqlserver.sql("CREATE TABLE t (k nvarchar(9), v int); INSERT t VALUES ('a', 1), ('A', 2), ('a ', 3), ('b', 4)")
    shop.profile(dwh=sqlserver.profile)
    append, pages = DuckDBSession.append, iter([True, True, False])

    def failing(session, table, stream):
        if not next(pages, True):
            raise SqlError("the third page fails")
        return append(session, table, stream)

    monkeypatch.setattr(DuckDBSession, "append", failing)
    for ok in (False, True):
        step = shop.copy(THERE, {"table": "t"}, mode="append", cursor="k", page_size=1, ok=ok)
    assert step.output["rows_read"] == 3
    assert shop.sql("select v from t order by v") == [(1,), (2,), (3,), (4,)]


def test_a_url_names_a_table_to_copy(shop, sqlserver):
    sqlserver.sql("CREATE TABLE t (k int); INSERT t VALUES (7)")
    place = "{user}:{0}@{host}:{port}".format(quote(sqlserver.profile["password"], safe=""), **sqlserver.profile)
    reply = shop.cli("copy", f"mssql://{place}/?trust_cert=true#dbo.t", shop.folder / "t.csv")
    assert (shop.folder / "t.csv").read_text().split() == ["k", "7"]
    assert "throw" not in reply.out + reply.err
