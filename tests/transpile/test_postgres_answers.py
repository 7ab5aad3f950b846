"""DuckDB's SQL gives DuckDB's answer on Postgres, or is refused."""

import pytest
from engines import both, cases, raw, rows, same

from sqlpipe.spec.errors import Refused, SqlpipeError


@pytest.fixture(scope="module")
def engines(tmp_path_factory, postgres_server):
    with both(tmp_path_factory.mktemp("answers"), postgres_server) as projects:
        yield projects


@pytest.mark.parametrize(("heading", "expression"), list(cases("expressions.txt")))
def test_an_expression(engines, heading, expression):
    sql = f"select {expression} as answer from v" + ("" if heading == "aggregates" else " order by id")
    want, got = (rows(project, sql) for project in engines)
    assert same(got, want), f"{got}\n{want}"


@pytest.mark.parametrize("sql", [sql for _, sql in cases("queries.txt")])
def test_a_query(engines, sql):
    want, got = (rows(project, sql) for project in engines)
    assert same(got, want), f"{got}\n{want}"


@pytest.mark.parametrize("case", [case for _, case in cases("refused.txt")])
def test_a_refusal_names_the_construct_and_the_way_out(engines, case):
    sql, words = case.split(" => ")
    with pytest.raises(Refused) as refusal:
        engines[1].query(raw(sql))
    assert words in str(refusal.value)
    assert "engine: duckdb" in str(refusal.value)


@pytest.mark.parametrize("expression", ["i // 0", "i % 0", "s::int", "written::date", "strptime(written, '%Y-%m-%d')"])
def test_what_fails_on_duckdb_fails_on_postgres(engines, expression):
    for project in engines:
        with pytest.raises(SqlpipeError) as failure:
            project.query(f"select {expression} from v where id = 6")
        assert not isinstance(failure.value, Refused)


def test_an_order_by_uuid_shuffles(engines):
    numbers = [row[0] for row in rows(engines[1], "select range as n from range(100) order by uuid()")[1]]
    assert numbers != sorted(numbers) == list(range(100))


def test_a_mistake_gets_duckdbs_own_words(engines):
    with pytest.raises(SqlpipeError, match=r'Referenced column "unit" not found(.|\n)*"units"'):
        engines[1].query("select unit from sales")
    with pytest.raises(SqlpipeError, match="there is no table or view sale"):
        engines[1].query("select * from sale")


def test_sql_that_would_explode_is_refused_quickly(engines):
    chain = ", ".join(f"a{n} + a{n} as a{n + 1}" for n in range(40))
    for sql in (f"select i as a0, {chain} from v", f"select {'round(' * 40}x{', 2)' * 40} from v"):
        with pytest.raises(Refused, match=r"so (long|deep)"):
            engines[1].query(sql)


def test_a_long_list_of_conditions_is_no_trouble(engines):
    sql = f"select count(*) from v where {' or '.join(f'i = {n}' for n in range(300))} or j in {tuple(range(5000))}"
    assert rows(engines[1], sql)[1] == rows(engines[0], sql)[1]
