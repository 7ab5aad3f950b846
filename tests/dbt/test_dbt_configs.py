"""dbt_project.yml and profiles as people write them: names, hooks, seeds, and what is refused."""

import datetime as dt
import json

import pytest
from dbt_projects import ORDERS, as_dbt, statuses

from sqlpipe import Refused

TABLE = "{{ config(materialized='table') }}"


@pytest.fixture(params=["duckdb", "postgres"])
def target(request, shop):
    if request.param == "duckdb":
        return shop
    shop.profile((postgres := request.getfixturevalue("postgres")).profile)
    return postgres


def test_what_dbt_passes_over_is_passed_over(shop):
    project = """
        name: shop
        profile: shop
        new-in-dbt: 1
        vars: {skip: true}
        models:
          +dist: id
          absent_package: {+enabled: false}
          shop:
            +materialized: view
            +materialized: table
            +partition_by: {field: day}
            +incremental_strategy: insert_overwrite
            +enabled: "{{ not var('skip', false) }}"
            meta: {+alias: "{{ 'in_' ~ target.name }}"}
        """
    files = {
        "dbt_project.yml": project,
        "models/meta/m.sql": "select 1 as n",
        "models/off.sql": "{{ config(enabled=false, materialized='odd') }} {{ ref('absent') }}",
        "models/draft/bad.sql": "{% if",
        ".dbtignore": "draft/",
        "models/s.yml": "models: [{name: m, owner: me, columns: [{name: n, colour: red}]}, {name: gone}]",
    }
    assert statuses(as_dbt(shop, files).build()) == {"m": "Succeeded"}
    assert shop.sql("select table_name from duckdb_tables()") == [("in_dev",)]


def test_what_looks_like_a_slip_is_pointed_out(shop):
    tests = [{"relationships": {"to": "ref('gone')", "field": "n"}}]
    described = {"name": "m", "description": "{{ nothing }}", "columns": [{"name": "n", "tests": tests}]}
    files = {
        "models/m.sql": "{{ config(materialised='table') }} select 1 as n",
        "models/s.yml": {"models": [described]},
    }
    said = as_dbt(shop, files).cli("build").out
    assert "m.sql:1: the config 'materialised' does nothing. Did you mean 'materialized'?" in said
    assert "a test is left out, since there is no 'gone'" in said


def test_a_source_that_is_a_seed_s_table_is_loaded_first_even_if_a_package_declares_it(shop):
    files = {
        "dbt_packages/kit/dbt_project.yml": "name: kit",
        "dbt_packages/kit/models/s.yml": "sources: [{name: raw, tables: [{name: a}]}]",
        "dbt_packages/kit/models/m.sql": "select count(*) from {{ source('raw', 'a') }}",
        "models/s.yml": "sources: [{name: raw, overrides: kit, schema: main, tables: [{name: a, identifier: big}]}]",
        "seeds/big.csv": "n\n" + "1\n" * 100_000,
    }
    as_dbt(shop, files).build()
    assert shop.sql("from m") == [(100_000,)]


def test_the_project_s_macros_name_its_tables(shop):
    macros = """
        {% macro generate_schema_name(custom, node) -%} {{ custom or node.fqn[1] }} {%- endmacro %}
        {% macro default__generate_alias_name(custom, node) %}{{ var('p') }}{{ node.config.meta.x }}{% endmacro %}
        {% macro generate_database_name(custom, node) %}{{ custom or target.database }}{% endmacro %}
        """
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "attach": [{"path": "o.duckdb", "alias": "other"}]})
    files = {
        "macros/names.sql": macros,
        "models/warehouse/a.sql": "{{ config(meta={'x': 'a'}) }} select 1 as n",
        "models/b.sql": "{{ config(schema='s', database='other', meta={'x': 'b'}) }} from {{ ref('a') }}",
    }
    as_dbt(shop, files, vars={"p": "t_"}, models={"+materialized": "table"}).build()
    assert shop.sql("from warehouse.warehouse.t_a") == shop.sql("from s.t_b", "o.duckdb") == [(1,)]


def test_dbt_duckdb_s_profile_keys(shop):
    keys = {"extensions": ["json"], "config_options": {"default_order": "desc"}, "external_root": "out"}
    keys |= {"retries": {"connect_attempts": 2}, "schema": "warehouse", "database": "warehouse"}
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", **keys})
    model = "{{ config(materialized='external') }} select list(range order by range) from range(2)"
    as_dbt(shop, {"models/m.sql": model}).build()
    assert shop.sql(f"from '{shop.folder}/out/m.parquet'") == [([1, 0],)]
    shop.profile({"type": "duckdb", "plugins": [{"module": "excel"}]})
    with pytest.raises(Refused, match="'plugins' is not supported"):
        shop.build()


def test_a_profile_may_have_another_adapter_s_keys_but_no_slip(shop):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "user": "me", "timeout_seconds": 300})
    as_dbt(shop, {"models/m.sql": "select 1"}).build()
    shop.profile({"type": "duckdb", "pth": "warehouse.duckdb"})
    with pytest.raises(Refused, match="unknown key 'pth'"):
        shop.build()


def test_an_increment_of_another_kind_of_type_is_cast_if_nothing_is_lost(shop, target):
    model = "{{ config(materialized='incremental') }} select {{ var('day') }} as day"
    as_dbt(shop, {"models/m.sql": model}).build(vars={"day": "date '2027-01-01'"})
    shop.build(vars={"day": "'2027-01-02'::text"})
    assert "is date in" in shop.build(vars={"day": "'2027-01-03 10:00'::text"}, ok=False).error.lower()
    assert target.sql("select day from m order by 1") == [(dt.date(2027, 1, 1),), (dt.date(2027, 1, 2),)]


def test_a_unit_test_s_id_names_its_model(shop):
    tests = "unit_tests: [{name: u, model: m, given: [], expect: {rows: [{n: 1}]}}]"
    as_dbt(shop, {"models/m.sql": "select 1 as n", "models/m.yml": tests}).build()
    assert list(json.loads((shop.folder / "target/manifest.json").read_text())["unit_tests"]) == ["unit_test.shop.m.u"]


def test_a_profile_is_found_in_the_home_folder(shop, monkeypatch):
    as_dbt(shop, {"models/m.sql": "select 1", "home/.dbt/profiles.yml": (shop.folder / "profiles.yml").read_text()})
    (shop.folder / "profiles.yml").unlink()
    monkeypatch.setenv("HOME", str(shop.folder / "home"))
    shop.build()
    assert shop.sql("from m") == [(1,)]


def test_a_name_that_is_not_quoted_is_in_lower_case_on_postgres(shop, postgres):
    shop.profile(postgres.profile)
    files = {
        "seeds/Raw.csv": "Id\n1\n",
        "models/Big.sql": "select Id from {{ ref('Raw') }}",
        "models/s.yml": "models: [{name: Big, columns: [{name: Id, tests: [unique]}]}]",
    }
    as_dbt(shop, files, quoting={"identifier": False}, seeds={"+quote_columns": False}).build()
    assert postgres.sql("select id from big") == [(1,)]


def test_hooks_run_in_dbt_s_order(shop, target):
    def note(text):
        return f"insert into notes select count(*), '{text}' from notes"

    keys = {
        "on-run-start": ["create table notes (n int, text text)", "{{ log('nothing to run') }}"],
        "on-run-end": note(
            "{{ results | map(attribute='status') | join }} {{ results[1].node.name }} {{ schemas | length }}"
        ),
        "models": {
            "+pre-hook": note("project"),
            "shop": {"+post-hook": {"sql": note("outside"), "transaction": False}},
        },
        "seeds": {"+post-hook": "delete from {{ this }} where id = 3; commit"},
    }
    model = f"""{{{{ config(pre_hook="{note("own")}", post_hook=["{note("{{ this.name }}")}"]) }}}} select 1 as n"""
    hooked = {"models": [{"name": "m", "config": {"post_hook": note("{{ ref('orders').name }}")}}]}
    as_dbt(shop, {"models/m.sql": model, "models/s.yml": hooked, "seeds/orders.csv": ORDERS}, **keys).build()
    notes = [text for (text,) in target.sql("select text from notes order by n")]
    assert notes == ["project", "own", "orders", "m", "outside", "successsuccess m 1"]
    assert target.sql("select count(*) from orders") == [(2,)]


@pytest.mark.parametrize(
    ("select", "post"), [("'x'::int", "select 1"), ("2", "select absent"), ("null::int", "select 1")]
)
def test_a_model_that_fails_takes_its_hooks_work_with_it(shop, target, select, post):
    head = """{{ config(materialized='incremental', post_hook="%s",
        pre_hook="{%% if is_incremental() %%}delete from {{ this }}{%% endif %%}") }}"""
    files = {"models/s.yml": "models: [{name: m, columns: [{name: n, tests: [not_null]}]}]"}
    as_dbt(shop, files | {"models/m.sql": head % "select 1" + "select 1 as n"}).build()
    shop.build()
    shop.write("models/m.sql", head % post + f"select {select} as n")
    shop.build(ok=False)
    assert target.sql("select n from m") == [(1,)]


def test_a_hook_s_rows_are_tested_and_outlast_a_change_from_view_to_table(shop, target):
    target.sql("create table notes (n int); create view m as select 0 as n")
    hooks = "pre_hook='insert into notes values (1)', post_hook='update {{ this }} set n = 2'"
    files = {
        "models/m.sql": f"{{{{ config(materialized='table', {hooks}) }}}} select null::int as n",
        "models/s.yml": "models: [{name: m, columns: [{name: n, tests: [not_null]}]}]",
    }
    as_dbt(shop, files).build()
    assert target.sql("select * from m, notes") == [(2, 1)]


def test_a_failed_on_run_start_stops_the_build(shop):
    run = as_dbt(shop, {"models/m.sql": "select 1"}, **{"on-run-start": "select absent"}).build(ok=False)
    assert statuses(run) == {"shop-on-run-start-0": "Failed"}
    assert "dbt_project.yml:3" in run.error


def test_a_header_an_index_and_comments(shop, target):
    model = """
        {{ config(materialized='table', indexes=[{'columns': ['n'], 'unique': true}],
                  persist_docs={'relation': true, 'columns': true}) }}
        {% call set_sql_header(config) %}create temporary table early as select 4 as n;{% endcall %}
        select n from early
        """
    described = {"name": "m", "description": "it's a table", "columns": [{"name": "n", "description": "a number"}]}
    as_dbt(shop, {"models/m.sql": model, "models/s.yml": {"models": [described]}}).build()
    shop.write("models/m.sql", model.replace("early", "later"))
    shop.build()
    comments = "select t.comment, c.comment from duckdb_tables() t join duckdb_columns() c using (table_oid)"
    if target is not shop:
        comments = "select obj_description('m'::regclass), col_description('m'::regclass, 1)"
    assert target.sql(comments) == [("it's a table", "a number")]
    with pytest.raises(Exception, match=r"(?i)duplicate key"):
        target.sql("insert into m values (4)")


def test_grants_are_what_the_config_says_and_no_more(shop, postgres):
    shop.profile(postgres.profile)
    may = "select has_table_privilege('public', 'm', 'select'), has_table_privilege('pg_monitor', 'm', 'insert')"
    as_dbt(shop, {"models/m.sql": TABLE + "{{ config(grants={'+insert': 'pg_monitor'}) }} select 1 as n"})
    as_dbt(shop, models={"+grants": {"select": ["public"]}}).build()
    assert postgres.sql(may) == [(True, True)]
    as_dbt(shop).build()
    assert postgres.sql(may) == [(False, True)]


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["007", "2.0"], "INTEGER", 7),
        (["3000000000", "1"], "BIGINT", 3_000_000_000),
        (["1.50", "1e3"], "DOUBLE", 1.5),
        (["", "null"], "INTEGER", None),
        (["True", "false"], "BOOLEAN", True),
        (["yes", "no"], "VARCHAR", "yes"),
        (["2027-1-2", "NULL"], "DATE", dt.date(2027, 1, 2)),
        (["2027-02-30", "2027-02-01"], "VARCHAR", "2027-02-30"),
        (["2027-01-02T03:04:05", "2027-01-02T03:04:05.5"], "TIMESTAMP", dt.datetime(2027, 1, 2, 3, 4, 5)),
        (["2027-01-02 03:04:05", "2027-01-02"], "VARCHAR", "2027-01-02 03:04:05"),
        (['" a,""b"', "1"], "VARCHAR", ' a,"b'),
        (["''", "b"], "VARCHAR", None),
    ],
)
def test_a_seed_has_the_types_that_dbt_gives_it(shop, cells, kind, first):
    text = "\ufeffk,v\r\n" + "".join(f"{index},{cell}\r\n" for index, cell in enumerate(cells))
    as_dbt(shop, {"seeds/s.csv": text.encode()}).build()
    assert shop.sql("select typeof(v), v from s order by k")[0] == (kind, first)


def test_a_seed_s_declared_types_and_delimiter(shop, target):
    types = {"zip": "varchar(5)", "rate": "numeric(4, 2)", "absent": "text"}
    as_dbt(shop, {"seeds/s.csv": "zip;rate\n007;1.5\n"}, seeds={"+column_types": types, "+delimiter": ";"}).build()
    assert target.sql("select zip, rate::text from s") == [("007", "1.50")]


@pytest.mark.parametrize(
    ("text", "words"), [(b"a,b\n1,2\n1,2,3\n", "s.csv:3: this row has 3"), (b"a\ncaf\xe9\n", "UTF-8")]
)
def test_a_bad_seed_says_where_and_keeps_its_table(shop, text, words):
    as_dbt(shop, {"seeds/s.csv": "a\n1\n"}).build()
    shop.write("seeds/s.csv", text)
    assert words in shop.build(ok=False).error
    assert shop.sql("from s") == [(1,)]


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("odd.py", "def model(dbt, session): return dbt.ref('a')", "a Python model"),
        ("odd.sql", "{{ config(materialized='mine') }}", "the project's own materialization 'mine'"),
        ("odd.sql", "{{ config(materialized='table_function') }}", "the materialization 'table_function'"),
        ("odd.sql", "{{ config(materialized='incremental', incremental_strategy='microbatch') }}", "'microbatch'"),
        ("odd.sql", "{{ config(materialized='external', plugin='excel') }}", "'plugin'"),
        ("odd.sql", "{{ config(materialized='external', options={'per_thread_output': 1}) }}", "'per_thread_output'"),
        ("odd.sql", "{{ config(materialized='table') }}", "a macro in the place of dbt's 'create_table_as'"),
        ("odd.sql", "from {{ source('sheets', 'a') }}", "a source's 'plugin'"),
        ("odd.sql", "{{ config(materialized='incremental', on_schema_change='add') }}", "on_schema_change 'add'"),
        ("odd.sql", "{{ config(contract={'enforced': true}) }}", "a 'custom' constraint"),
        ("../snapshots/s.sql", "{% snapshot odd %}{{ config(strategy='mine') }}{% endsnapshot %}", "strategy 'mine'"),
        ("odd.sql", "{{ adapter.store_relation() }}", "adapter.store_relation"),
    ],
)
def test_what_is_not_supported_fails_that_model_alone(shop, file, text, words):
    files = {
        "macros/m.sql": "{% materialization mine, default %}{% endmaterialization %}",
        "macros/n.sql": "{% macro duckdb__create_table_as() %}{% endmacro %}" * ("create_table_as" in words),
        "models/s.yml": "sources: [{name: sheets, meta: {plugin: gsheet}, tables: [{name: a, external: {}}]}]",
        "models/t.yml": "models: [{name: odd, columns: [{name: a, data_type: int, constraints: [{type: custom}]}]}]",
        "models/a.sql": "{{ config(on_schema_change='add') }} select 1",
        f"models/{file}": text,
        "models/below.sql": "from {{ ref('odd') }}",
    }
    run = as_dbt(shop, files).build(ok=False)
    assert statuses(run) == {"a": "Succeeded", "odd": "Failed", "below": "Skipped"}
    assert f"{words} is not supported" in run.error
    with shop.api as project:
        assert any(words in problem for problem in project.check().problems)


def test_a_dbt_project_still_compiles_for_another_dialect(shop):
    as_dbt(shop, {"models/a.sql": "select 7 as n", "models/b.sql": "select n // 2 as n from {{ ref('a') }}"})
    with shop.api as project:
        assert "warehouse" not in dict(project.compile(to="postgres"))["b"]
