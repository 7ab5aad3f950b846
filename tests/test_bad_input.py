"""Bad input is refused before anything runs, with its file, its line and a way out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe import Refused

FIRST = "activities:\n  - {name: first, sql: create table ran (n int)}\n"


def refusal(call):
    with pytest.raises(Refused) as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("  - name: a\n    fail: {{ params.x }}", 4, "Put quotes around"),
        ("  - name: a\n    fail: {{ params.x }}.csv", 4, "Put quotes around"),
        ("  - name: a\n    delete:\n      of:\n        path: *.csv", 6, '"*.csv"'),
        ("  - name: a\n\twait: 1", 4, "not tabs"),
        ("  - name: a\n    wait: 1\n    wait: 2", 5, "repeated"),
        ("  - name: a\n    fail: 'open\n  - name: b", 4, "quotes"),
        ("  - name: a\n    lokup: select 1", 4, "Did you mean 'lookup'"),
        ("  - name: a\n    wait: 1\n    retrys: 2", 5, "Did you mean 'retries'"),
        (
            "  - name: a\n    for_each:\n      items: [1]\n      paralel: 2\n      activities: []",
            6,
            "Did you mean 'parallel'",
        ),
        ("  - name: a\n    web: {url: x, auth: {pasword: y}}", 4, "Did you mean 'password'"),
        ("  - name: a\n    wait: soon", 4, "not a length of time"),
        ("  - name: a\n    command: echo hi", 4, "expected a list"),
        ("  - name: a\n    wait: 1\n    fail: no", 3, "more than one thing"),
        ("  - wait: 1", 3, "needs a 'name'"),
        ("  - {name: first, wait: 1}", 3, "also used"),
        ("  - name: a\n    sql: |\n      select 1,\n        {{ 1 + }}", 6, "Jinja"),
        ("  - {name: a, fail: '{{ 1 | uper }}'}", 3, "Did you mean 'upper'"),
        ("  - {name: a, fail: '{{ params.day }}'}", 3, "unknown parameter 'day'"),
        ("  - {name: a, fail: '{{ variables.x }}'}", 3, "unknown variable 'x'"),
        ("  - {name: a, fail: '{{ item }}'}", 3, "inside 'for_each'"),
        ("  - {name: a, fail: '{{ error.message }}'}", 3, "on_failure"),
        ("  - {name: a, fail: '{{ activities.frist.rows }}'}", 3, "Did you mean 'first'"),
        ("  - {name: a, fail: '{{ activities.first.rowz }}'}", 3, "Did you mean 'rows'"),
        ("  - {name: a, fail: '{{ activities.b.rows }}'}\n  - {name: b, sql: select 1}", 3, "cannot have run yet"),
        ("  - {name: a, depends_on: [], fail: '{{ activities.first.rows }}'}", 3, "cannot have run yet"),
        (
            "  - {name: a, for_each: {items: [], activities: [{name: b, sql: x}]}}\n"
            "  - {name: c, fail: '{{ activities.b }}'}",
            4,
            "append to a variable",
        ),
        ("  - {name: a, wait: 1, depends_on: [frist]}", 3, "Did you mean 'first'"),
        ("  - {name: a, wait: 1, depends_on: {first: succeded}}", 3, "Did you mean 'succeeded'"),
        ("  - {name: a, wait: 1, depends_on: [b]}\n  - {name: b, wait: 1}", 3, "cycle"),
        ("  - {name: a, if: {condition: 'params.n > 3'}}", 3, "always hold"),
        ("  - {name: a, if: {condition: '{{ 1 }} > 3'}}", 3, "always hold"),
        ("  - {name: a, pipeline: p}", 3, "cycle"),
        ("  - {name: a, pipeline: q}", 3, "unknown pipeline 'q'"),
        ("  - {name: a, lookup: {from: sales}}", 3, "unknown dataset 'sales'"),
        ("  - {name: a, lookup: {sql: x, connection: erp}}", 3, "unknown connection 'erp'"),
        ("  - {name: a, sql: {file: no.sql}}", 3, "no file"),
        ("  - {name: a, sql: 'from {{ ref(\"no\") }}'}", 3, "unknown model 'no'"),
        ("  - {name: a, build: {select: no}}", 3, "matches nothing"),
        ("  - {name: a, copy: {from: {table: a}, to: {table: b}}}", 3, "'mode' is required"),
        ("  - {name: a, copy: {from: {table: a}, to: {table: b}, mode: merge}}", 3, "needs a 'unique_key'"),
        (
            "  - {name: a, copy: {from: {table: a}, to: {table: b}, mode: append, latest_by: x}}",
            3,
            "needs a 'unique_key'",
        ),
        ("  - {name: a, copy: {from: {table: a, path: b}, to: {table: b}, mode: append}}", 3, "exactly one"),
        (
            "  - {name: a, lookup: {from: d}}\ndatasets: {d: {path: '{{ day }}.csv', parameters: [day]}}",
            3,
            "needs its parameter 'day'",
        ),
        ("datasets: {d: {path: '{{ day }}.csv'}}", 3, "parameters: [day]"),
        ("  - {name: a, spark: {}}", 3, "give one of file, notebook"),
        ("parameters:\n  day: {type: date}", 4, "-p day=VALUE"),
        ("parameters:\n  day: {type: date, default: soon}", 4, "2027-01-31"),
    ],
)
def test_a_slip_in_a_pipeline(shop, rest, line, words):
    shop.write("pipelines/p.yml", FIRST + rest)
    message = refusal(lambda: shop.api.run("p"))
    assert f"pipelines/p.yml:{line}: " in message
    assert words in message
    assert not (shop.folder / "warehouse.duckdb").exists()


@pytest.mark.parametrize(
    ("name", "text", "where", "words"),
    [
        ("models/m.sql", "select 1\nfrom {{ ref('ordrs') }}", "m.sql:2", "Did you mean 'orders'"),
        ("models/m.sql", "{% if true %}\nfrom {{ ref('ordrs') }}{% endif %}", "m.sql:2", "Did you mean 'orders'"),
        ("models/m.sql", "\nfrom {{ ref('m') }}", "m.sql:2", "cycle: m -> m"),
        ("models/m.sql", "select 1\n{% if x %}", "m.sql:2", "endif"),
        ("models/m.sql", "select\n{{ colum }}", "m.sql:2", "'colum' is undefined"),
        ("models/m.sql", "select\n{{ var('day') }}", "m.sql:2", "--vars"),
        ("models/m.sql", "select\n{{ env_var('NOT_SET_HERE') }}", "m.sql:2", "is not set"),
        ("models/m.sql", "\n{{ config(materialised='table') }}", "m.sql:2", "Did you mean 'materialized'"),
        ("models/m.sql", "{{ config(materialized='tabel') }}", "m.sql:1", "'table'"),
        ("models/m.sql", "{{ config(plugin='excel') }}", "m.sql:1", "'plugin' is not supported"),
        ("models/m.sql", "{{ config(cursor='at') }}", "m.sql:1", "materialized='incremental'"),
        ("models/m.sql", "{{ config(materialized='incremental', cursor='at') }}", "m.sql:1", "unique_key"),
        ("models/m.sql", "from {{ source('a', 'b') }}", "m.sql:1", "unknown source 'a.b'"),
        ("models/m.sql", "{{ metric('x') }}", "m.sql:1", "not supported"),
        ("models/m.sql", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "m.sql:1", "calls itself"),
        ("models/m.sql", "{{ " + "(" * 5000 + " }}", "m.sql:1", "nests too deeply"),
        ("models/m.sql", "{% for n in range(10 ** 12) %}{% endfor %}", "m.sql:1", "limited to"),
        ("models/m.sql", b"select 1\n-- caf\xe9", "m.sql:2", "UTF-8"),
        ("models/sub/orders.sql", "select 1", "orders.sql:1", "also used"),
        ("models/m.py", "", "m.py", "Python model is not supported"),
        ("macros/m.sql", "\n{% macro f( %}", "m.sql:2", "Jinja"),
        ("models/s.yml", "models:\n  - name: order", "s.yml:2", "Did you mean 'orders'"),
        ("models/s.yml", "models:\n  - name: orders\n    columns: [{name: a, tests: [uniqe]}]", "s.yml:3", "'unique'"),
        ("models/s.yml", "models:\n  - name: orders\n    description: '{{ doc(\"x\") }}'", "s.yml:3", "docs block"),
        ("sqlpipe.yml", "name: shop\nmodel-path: [a]", "sqlpipe.yml:2", "Did you mean 'model-paths'"),
        ("sqlpipe.yml", "models:\n  +materialised: table", "sqlpipe.yml:2", "Did you mean 'materialized'"),
        ("sqlpipe.yml", "models:\n  order: {+materialized: table}", "sqlpipe.yml:2", "Did you mean 'orders'"),
        (
            "profiles.yml",
            "a:\n  target: prd\n  outputs: {prod: {type: duckdb}}",
            "profiles.yml:2",
            "Did you mean 'prod'",
        ),
        ("profiles.yml", "a:\n  outputs:\n    dev: {type: duckdb, pth: x}", "profiles.yml:3", "Did you mean 'path'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_slip_in_a_project(shop, name, text, where, words):
    shop.write("models/orders.sql", "select 1")
    (shop.folder / name).parent.mkdir(parents=True, exist_ok=True)
    (shop.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    message = refusal(lambda: shop.api.build())
    assert f"{where}: " in message
    assert words in message
    assert not (shop.folder / "warehouse.duckdb").exists()


def test_every_problem_is_reported_at_once_and_one_pipelines_stop_no_other(shop):
    shop.write("models/a.sql", "from {{ ref('no') }}")
    shop.write("models/b.sql", "{% if %}")
    shop.write("models/c.sql", "from {{ ref('b') }}")
    shop.write(
        "pipelines/bad.yml",
        FIRST + "  - {name: a, wiat: 1}\n  - {name: b, fail: '{{ params.x }}'}\n  - {name: c, build: {}}",
    )
    shop.write("pipelines/torn.yml", "activities: [")
    shop.write("pipelines/good.yml", FIRST)
    assert shop.cli("run", "bad", code=2).err.count("error: ") == 4
    report = shop.cli("check", "--json", code=2).json
    assert len(report["problems"]) == 5
    assert {each["name"]: each["supported"] for each in report["pipelines"]} == {
        "bad": False,
        "good": True,
        "torn": False,
    }
    shop.cli("run", "good")


@pytest.mark.parametrize("materialized", ["table", "view", "incremental", "external"])
def test_an_sql_error_shows_the_file_and_the_offending_line(shop, materialized):
    shop.write("macros/m.sql", "{% macro tall() %}1 as a,\n2 as b,\n3 as c{% endmacro %}")
    shop.write("models/e.sql", "{{ config(materialized='ephemeral') }}\nselect\n  1 as id")
    body = "{# a\ncomment #}\nselect\n  {{ tall() }},\n  id + {{ 1 }} + wrong,\n  id\nfrom {{ ref('e') }}"
    shop.write("models/m.sql", f"{{{{ config(materialized='{materialized}') }}}}\n{body}")
    error = shop.build(ok=False).error
    assert "models/m.sql:6: " in error
    assert "6 | id + {{ 1 }} + wrong," in error


def test_an_sql_error_in_an_ephemeral_model_or_an_activity_points_there(shop):
    shop.write("models/e.sql", "{{ config(materialized='ephemeral') }}\nselect\n  wrong as id")
    shop.write("models/m.sql", "select id\nfrom {{ ref('e') }}")
    assert "models/e.sql:3: " in shop.build(ok=False).error
    shop.write(
        "pipelines/p.yml", "activities:\n  - name: a\n    sql: |\n      select 1;\n      select 2,\n        wrong"
    )
    assert "pipelines/p.yml:6: " in shop.run("p", ok=False).error


def test_check_finds_sql_syntax_offline_and_columns_when_connected(shop):
    shop.write("models/a.sql", "select 1 as id")
    shop.write("models/b.sql", "select\n  idd\nfrom {{ ref('a') }}")
    assert shop.api.check().problems == []
    assert shop.api.check(connect=True).problems[0].startswith("models/b.sql:2: ")
    shop.write("models/b.sql", "select 1\nfrom from")
    assert shop.api.check().problems[0].startswith("models/b.sql:2: ")
    assert not (shop.folder / "warehouse.duckdb").exists()


def test_a_traceback_is_shown_only_with_debug(shop):
    shop.write("models/m.sql", "select wrong")
    assert "Traceback" not in shop.cli("run", code=1).err
    assert "Traceback" in shop.cli("run", "--debug", code=1).err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("activities: " + "[" * 100_000, "limit of 200 levels"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30)),
            "limit of 500,000 values",
        ),
        ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 900)), "limit of 200 levels"),
        ("activities: &loop [*loop]", "no anchor"),
    ],
    ids=["nesting", "alias bomb", "alias chain", "alias loop"],
)
def test_runaway_yaml_meets_a_limit(shop, text, words):
    shop.write("pipelines/p.yml", text)
    assert words in refusal(lambda: shop.api.run("p"))


def test_runaway_recursion_meets_a_limit_even_when_it_fans_out(shop):
    run = shop.run(
        [{"name": "each", "for_each": {"items": [1, 2, 3], "activities": [{"name": "again", "pipeline": "job"}]}}],
        ok=False,
    )
    assert (run.status, "nest more than 50 deep" in run.error) == ("Failed", True)


def test_a_runaway_until_meets_its_limit(shop):
    loop = {"condition": "{{ false }}", "max_iterations": 20, "activities": [{"name": "w", "wait": 0}]}
    run = shop.run([{"name": "loop", "until": loop}], ok=False)
    assert ("limit of 20 iterations" in run.error, len(run.steps)) == (True, 21)


KEYS = (
    "name activities for_each items if condition then else copy from to table path with dataset set build vars select"
)
KEYS += " lookup sql pipeline parameters depends_on switch cases value variables on_failure datasets default type file"
LEAVES = st.sampled_from([None, True, 0, -1, 1.5, "", "a", "job", "{{ item }}", "{{ ", "{{ params }}", "a.b.c.d"])
TREES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(KEYS.split()), TREES, max_size=2),
    st.dictionaries(st.sampled_from(KEYS.split()), TREES, max_size=1),
)
def test_any_pipeline_file_is_accepted_or_gets_located_problems(shop, activity, top):
    shop.write("pipelines/job.yml", {"activities": [{"name": "a"} | activity]} | top)
    assert all(problem.startswith("pipelines/job.yml:") for problem in shop.api.check().problems)


@pytest.mark.parametrize(
    ("activity", "words"),
    [
        ({"log": "{{ activities.none.first.id }}"}, "no 'id' in null. A lookup with no rows"),
        ({"log": "{{ activities.none.rows[0] }}"}, "no '0' in a list of 0"),
        ({"log": "{{ {'name': 1}['nmae'] }}"}, "Did you mean 'name'?"),
        ({"log": "{{ '4' + 1 }}"}, "| int"),
        ({"for_each": {"items": "{{ activities.none }}", "activities": []}}, "is keys and values"),
        ({"move": {"from": {"path": "a.csv"}, "to": {"path": "a.csv/b/"}}}, "a.csv/b: Not a directory"),
    ],
)
def test_a_failure_in_a_run_is_told_in_a_users_words(shop, activity, words):
    shop.write("a.csv", "id\n1\n")
    run = shop.run([{"name": "none", "lookup": "select 1 as id where false"}, {"name": "it", **activity}], ok=False)
    assert words in run.error
    assert "pipelines/job.yml:" in run.error
    assert "Error" not in run.error


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("models/m.sql", "from {{ source('raw') }}", "source('raw', 'orders')"),
        ("pipelines/p.yml", "activities: [{name: a, move: {from: {path: a.csv}}}]", "has no 'archive'"),
        ("pipelines/p.yml", "activities: [{name: a, for_each: {items: params.all, activities: []}}]", "in braces"),
        ("tests/t.sql", "{{ config(where='false') }} select 1", "'where' is for a generic test"),
        ("pipelines/p.yml", "activities: [{name: a, sql: {sql: select 1, dialect: postgress}}]", "'postgres'"),
    ],
)
def test_a_setting_that_cannot_work_is_found_offline(shop, name, text, words):
    shop.write(name, text)
    with shop.api as project:
        [problem] = project.check().problems
    assert problem.startswith(f"{name}:1: ")
    assert words in problem
