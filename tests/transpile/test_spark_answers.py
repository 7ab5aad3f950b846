"""DuckDB's SQL gives DuckDB's answer on a real Spark, or is refused. Each query holds many cases, to save time."""

import datetime as dt
import os
from contextlib import ExitStack
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from conftest import Shop
from engines import HERE, cases, raw, same
from spark_server import schema_on

import sqlpipe
from sqlpipe.spec.errors import Refused, SqlpipeError
from sqlpipe.sql.spark_types import stored_type

REFUSED = [(heading, *case.split(" => ")) for heading, case in cases("spark_refused.txt")]
TOO_LARGE = "170141183460469231731687303715884105 // j"
EXPRESSIONS = {}
for heading, expression in (*cases("expressions.txt"), *cases("spark_expressions.txt")):
    if expression not in (TOO_LARGE, *(sql for _, sql, _ in REFUSED)):
        EXPRESSIONS.setdefault(heading, []).append(expression)
QUERIES = {}
# Most of these try the stages that Postgres shares, and its tests run them all.
SHARED = list(cases("queries.txt"))[:: 1 if "SQLPIPE_TEST_SEEDS" in os.environ else 6]
for heading, sql in (*SHARED, *cases("spark_queries.txt")):
    QUERIES.setdefault(heading, []).append(sql)


@pytest.fixture(scope="module")
def engines(tmp_path_factory, spark_url):
    with ExitStack() as stack:
        schema, projects = stack.enter_context(schema_on(spark_url)), []
        for profile in ({"type": "duckdb"}, schema.profile):
            shop = Shop(tmp_path_factory.mktemp("answers"))
            shop.write("profiles.yml", {"shop": {"outputs": {"dev": profile}}})
            projects.append(stack.enter_context(sqlpipe.Project(shop.folder)))
            projects[-1].query(raw((HERE / "tables.sql").read_text(encoding="utf-8")))
        yield projects


def plain(value):
    if isinstance(value, pa.MonthDayNano):
        return dt.timedelta(value.days, microseconds=value.nanoseconds // 1000)
    if isinstance(value, int) and not isinstance(value, bool):
        return Decimal(value)  # An unsigned 64-bit number is a decimal on Spark. Types are compared apart.
    return list(value.items()) if isinstance(value, dict) else value


def answers(project, sql):
    """Each column's name, type and values."""
    table = project.query(raw(sql))
    empty = table.schema.empty_table().rename_columns([f"c{index}" for index in range(table.num_columns)])
    kinds = [stored_type(str(kind)) for kind in duckdb.from_arrow(empty).types]
    values = ([plain(value) for value in column.to_pylist()] for column in table.columns)
    return list(zip(table.column_names, kinds, values, strict=True))


@pytest.mark.parametrize("heading", EXPRESSIONS)
def test_expressions(engines, heading):
    fields = ", ".join(f"{expression} as a{index}" for index, expression in enumerate(EXPRESSIONS[heading]))
    sql = f"select {fields} from v" + ("" if heading == "aggregates" else " order by id")
    found = zip(EXPRESSIONS[heading], *(answers(project, sql) for project in engines), strict=True)
    assert not [(expression, got, want) for expression, want, got in found if not same(got, want)]


@pytest.mark.parametrize("heading", QUERIES)
def test_queries(engines, heading):
    found = [(sql, *(answers(project, sql) for project in engines)) for sql in QUERIES[heading]]
    assert not [(sql, got, want) for sql, want, got in found if not same(got, want)]


@pytest.mark.parametrize(("heading", "sql", "words"), REFUSED)
def test_a_refusal_names_the_construct_and_the_way_out(engines, heading, sql, words):
    with pytest.raises(Refused) as refusal:
        engines[1].query(raw(sql if heading == "statements" else f"select {sql} from v"))
    assert words in str(refusal.value)
    assert "engine: duckdb" in str(refusal.value)


@pytest.mark.parametrize("expression", ["i // 0", "s::int", "written::date", "(-i)::utinyint", "i * 2147483647 * 2"])
def test_what_fails_on_duckdb_fails_on_spark(engines, expression):
    for project in engines:
        with pytest.raises(SqlpipeError) as failure:
            project.query(f"select {expression} from v where id = 6")
        assert not isinstance(failure.value, Refused)


def test_a_random_value_is_drawn_once_and_a_deep_nest_stays_small(engines):
    nest = f"{'round(' * 12}range / 7{', 2)' * 12}"
    found = engines[1].query(f"select floor(random() * 3) as drawn, {nest} as n from range(200) order by n").to_pydict()
    assert set(found["drawn"]) == {0, 1, 2}
    assert found["n"][:2] == [0, 0.14]
