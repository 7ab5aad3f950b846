"""In SQL, a value stays a value."""

import datetime as dt
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

NASTY = "O'Brien'); drop table t; -- \\' /* \" $$ {{ 7 }}"
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'\"\\-/*$;\n"), max_size=12)
VALUES = (
    TEXT
    | st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.decimals(-(10**20), 10**20, places=6)
    | st.dates()
    | st.datetimes(
        dt.datetime(1900, 1, 1), timezones=st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=-7))])
    )
    | st.times()
    | st.binary(max_size=4)
    | st.lists(TEXT, max_size=3)
)


def ask(shop, sql, value, ok=True):
    shop.write("pipelines/ask.yml", {"parameters": ["v"], "activities": [{"name": "ask", "lookup": {"sql": sql}}]})
    step = shop.run("ask", {"v": value}, ok=ok).steps[0]
    return [tuple(row.values()) for row in step.output["rows"]] if ok else step.error


@settings(max_examples=120)
@given(VALUES)
@example(NASTY)
@example(0.1)
def test_any_value_comes_back_as_it_went_in(shop, value):
    shop.profile({"type": "duckdb"})
    ((back,),) = ask(shop, "select {{ params.v }}", value)
    assert (float(back) if isinstance(value, float) else back) == value


@settings(max_examples=60)
@given(TEXT)
@example(NASTY)
def test_text_inside_quotes_is_escaped(shop, text):
    shop.profile({"type": "duckdb"})
    sql = "select /* it's /* deep */ */ '<{{ params.v }}>' as \"it's\", E'\\n{{ params.v }}' as e"
    sql += ", $$'$$ || {{ params.v }} -- it's"
    assert ask(shop, sql, text) == [(f"<{text}>", f"\n{text}", f"'{text}")]


@pytest.mark.parametrize(
    ("sql", "value", "expected"),
    [
        ("select 10-{{ params.v }}, 2", -5, [(15, 2)]),
        ("select {{ params.v }}::text", Decimal("-1.50"), [("-1.50",)]),
        ("from range(4) where range in {{ params.v }}", [1, 3], [(1,), (3,)]),
        ("from range(4) where range in ({{ params.v }})", [2], [(2,)]),
        ("from range(1) where range not in {{ params.v }}", [], [(0,)]),
        (
            "select date {{ params.v }} a, '{{ params.v }}' b",
            dt.date(2027, 1, 2),
            [(dt.date(2027, 1, 2), "2027-01-02")],
        ),
        ("with {{ params.v | ident }} as (select 1) from {{ params.v | ident }}", "order", [(1,)]),
        ('select {{ params.v | ident }} from (select 1 "a b", 2 "c""", 3 d)', ["a b", 'c"'], [(1, 2)]),
        ("select {{ params.v | sql }}", "1 + 1", [(2,)]),
        ("select {{ params.v | upper ~ '!' }}", "it's", [("IT'S!",)]),
        ("select {% for each in params.v %}{{ each }} || {% endfor %} ''", ["'", "a"], [("'a",)]),
    ],
)
def test_forms(shop, sql, value, expected):
    assert ask(shop, sql, value) == expected


@pytest.mark.parametrize(
    ("sql", "value", "complaint"),
    [
        ("select 1 -- {{ params.v }}", "x\n, 2", "comment"),
        ("select $$ {{ params.v }} $$", "$$ || $$", "cannot be escaped"),
        ("select '{{ params.v }}'", None, "null"),
        ("select {{ params.v }}", "a\0b", "NUL"),
    ],
)
def test_what_cannot_stay_a_value_is_refused(shop, sql, value, complaint):
    assert complaint in ask(shop, sql, value, ok=False)


def test_a_macro_takes_the_authors_text_as_sql_and_data_as_a_value(shop):
    shop.write("macros/m.sql", "{% macro pair(column, value) %}{{ column }}, {{ value | trim }}{% endmacro %}")
    assert ask(shop, "select {{ pair('n', params.v) }} from (select 1 as n)", NASTY) == [(1, NASTY)]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("{{ var('v') }}", NASTY),
        ("'{{ var(\"v\") }}'", NASTY),
        ("{{ var('v') | lower | replace('o', '0') }}", NASTY.lower().replace("o", "0")),
        ("{{ 'a' ~ var('v')[:3] + var('v').split(' ')[0] }}", "aO'BO'Brien');"),
        ("{{ '%s!' % var('v') }} || {{ '{}'.format(var('v')) }}", f"{NASTY}!{NASTY}"),
        ("{{ '%s%s' % (var('v'), '!') }}", f"{NASTY}!"),
        ("{{ var('v').partition(' ')[0] }}", "O'Brien');"),
        ("{{ '-'.join(var('all') | map('upper')) }}", "A-'"),
        ("{{ {'k': var('v')} }}.k", NASTY),
        ("{{ [var('v'), 'x'] | join('-') }}", f"{NASTY}-x"),
        ("{{ shout(var('v')) }}", NASTY.upper()),
        ("{% set text %}{{ var('v') }}{% endset %}{{ text }}", NASTY),
        ("{% if var('v').startswith('O') %}{{ '1 + 1' }}{% endif %}", 2),
        ("10-{{ var('n') }}", 15),
        ("'a' in {{ var('all') }}", True),
        ("{{ var('all') | map('upper') | first }}", "A"),
    ],
)
def test_vars_that_a_pipeline_passes_to_a_model(shop, sql, expected):
    shop.write("macros/m.sql", "{% macro shout(text) %}upper({{ text }}){% endmacro %}")
    shop.write("models/m.sql", f"select {sql} as it")
    build = {"name": "b", "build": {"vars": {"v": "{{ params.v }}", "n": -5, "all": ["a", "'"]}}}
    shop.write("pipelines/p.yml", {"parameters": ["v"], "activities": [build]})
    shop.run("p", {"v": NASTY})
    assert shop.sql("from m") == [(expected,)]


@pytest.mark.parametrize("count", [2, 150])
@pytest.mark.parametrize("call", ["given(activities.all.rows)", "found()"])
def test_data_stays_a_value_however_it_reaches_a_macro(shop, count, call):
    macros = """
        {% macro given(rows) %}{{ rows[-1].name }}{% endmacro %}
        {% macro found() %}{{ activities.all.first.name }}{% endmacro %}
    """
    shop.write("macros/m.sql", macros)
    rows = {"name": "all", "lookup": f"select 'O''Brien' as name from range({count})"}
    run = shop.run([rows, {"name": "it", "lookup": f"select {{{{ {call} }}}} as name"}])
    assert run.step("it").output["first"] == {"name": "O'Brien"}


def test_a_table_may_be_named_by_ref_or_ident(shop):
    shop.write("models/m.sql", "select 1 as n")
    shop.build()
    shop.copy({"table": "{{ ref('m') }}"}, {"table": "raw.{{ 'a.b' | ident }}"}, mode="replace")
    assert shop.sql('from raw."a.b"') == [(1,)]


@pytest.mark.parametrize(("name", "ok"), [("O'Brien", False), ("x' or 'a' = 'a", True)])
def test_a_var_stays_a_value_in_a_tests_where(shop, name, ok):
    shop.write("models/m.sql", "select null as id, 'O''Brien' as name")
    test = {"not_null": {"where": "name = '{{ var('name') }}'"}}
    shop.write("models/m.yml", {"models": [{"name": "m", "columns": [{"name": "id", "tests": [test]}]}]})
    run = shop.run([{"name": "all", "build": {"vars": {"name": name}}}], ok=ok)
    assert run.step("not_null_m_id").output == {"failures": 0 if ok else 1}
