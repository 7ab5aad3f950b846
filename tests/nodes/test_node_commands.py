import json

import pytest

import sqlpipe

TABLE = "{{ config(materialized='table') }} "


@pytest.fixture(params=["duckdb", "postgres"])
def database(request, shop):
    shop.write("dbt_project.yml", {"name": "shop"})
    if request.param == "duckdb":
        return shop
    found = request.getfixturevalue("postgres")
    shop.profile(found.profile | {"schema": "public"})
    return found


def artifact(shop, name):
    return json.loads((shop.folder / f"target/{name}.json").read_text())


def problems(shop):
    with shop.api as project:
        return project.check(connect=True).problems


def test_show_runs_the_sql_as_it_is_now_and_builds_nothing(shop):
    shop.write("seeds/codes.csv", "code\n7\n")
    shop.write("models/numbers.sql", TABLE + "select range as n from range(9) order by n desc;")
    shop.write("models/schema.yml", {"models": [{"name": "numbers", "columns": [{"name": "n", "tests": ["unique"]}]}]})
    assert shop.cli("show", "-s", "numbers", "--json").json == {"columns": ["n"], "rows": [[8], [7], [6], [5], [4]]}
    assert shop.cli("show", "--inline", "select 1 as a", "--output", "json").json == {"show": [{"a": 1}]}
    with shop.api as project:
        assert project.show("numbers", limit=-1).num_rows == 9
        assert project.show("codes").to_pylist() == [{"code": 7}]
        with pytest.raises(sqlpipe.Refused, match="one node"):
            project.show("codes numbers")
    assert shop.sql("from information_schema.tables") == []


@pytest.mark.parametrize("target", ["..", ".", "models", "models/old", ".sqlpipe", "link/inner"])
def test_clean_removes_its_targets_and_nothing_that_matters(shop, tmp_path_factory, target):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "inner").write_text("kept")
    (shop.folder / "link").symlink_to(outside)
    shop.write("target/manifest.json", "{}")
    shop.write("dbt_project.yml", {"name": "shop", "clean-targets": ["target", target]})
    with pytest.raises(sqlpipe.Refused, match="clean target"):
        shop.api.clean()
    shop.write("dbt_project.yml", {"name": "shop", "clean-targets": ["target", "link", "dbt_packages"]})
    assert shop.api.clean() == ["target", "link"]
    assert ((shop.folder / "target").exists(), (outside / "inner").exists()) == (False, True)


def test_fail_fast_starts_nothing_after_a_failure_and_a_warning_can_be_an_error(shop):
    shop.write("models/a.sql", "select missing")
    shop.write("models/b.sql", "select 1 as n")
    shop.write("tests/warns.sql", "{{ config(severity='warn') }} select * from {{ ref('b') }}")
    assert shop.cli("run", "-x", "--threads", "1", "--json", code=1).statuses == {"a": "Failed", "b": "Skipped"}
    assert shop.build("b").step("warns").status == "Warned"
    assert shop.build("b", warn_error=True, ok=False).step("warns").status == "Failed"


def test_empty_reads_no_rows_and_refuses_a_load_with_a_checkpoint(shop, database):
    shop.write("seeds/codes.csv", "code\n7\n")
    shop.write("models/inlined.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('codes') }}")
    shop.write("models/counted.sql", TABLE + "select count(*) as n from {{ ref('inlined') }}, {{ ref('codes') }} c")
    shop.build(empty=True)
    assert database.sql("select n, code from counted, codes") == [(0, 7)]
    config = "{{ config(materialized='incremental', cursor='code', unique_key='code') }}"
    shop.write("models/loaded.sql", config + "select * from {{ ref('codes') }}")
    with pytest.raises(sqlpipe.Refused, match="--empty for 'loaded'"):
        shop.build(empty=True)


def test_the_artifacts_describe_the_project_and_the_run(shop):
    shop.write("dbt_project.yml", {"name": "shop"})
    shop.write("models/staging/a.sql", "{{ config(tags='x', post_hook='select 1') }} select 1 as n, {{ two() }} as m")
    shop.write("models/b.sql", "select n from {{ ref('a') }} union all select n from {{ ref('a') }}")
    shop.write("models/c.sql", "select * from {{ ref('b') }}")
    shop.write("macros/two.sql", "{% macro two() %}2{% endmacro %}")
    column = {"name": "n", "description": "A number", "tests": ["unique", "not_null"]}
    board = {"name": "board", "type": "dashboard", "owner": {"name": "finance"}, "depends_on": ["ref('c')"]}
    shop.write("models/schema.yml", {"models": [{"name": "b", "columns": [column]}], "exposures": [board]})
    shop.build(ok=False)
    manifest, results = artifact(shop, "manifest"), artifact(shop, "run_results")
    a = manifest["nodes"]["model.shop.a"]
    (test,) = (each for key, each in manifest["nodes"].items() if key.startswith("test.shop.unique_b_n."))
    assert (a["fqn"], a["relation_name"]) == (["shop", "staging", "a"], '"warehouse"."main"."a"')
    assert (a["compiled_code"].strip(), a["depends_on"]["macros"]) == ("select 1 as n, 2 as m", ["macro.shop.two"])
    assert a["config"]["post-hook"] == [{"sql": "select 1", "transaction": True}]
    assert manifest["nodes"]["model.shop.b"]["columns"]["n"]["description"] == "A number"
    assert (test["attached_node"], test["column_name"], test["test_metadata"]["name"]) == (
        "model.shop.b",
        "n",
        "unique",
    )
    assert manifest["child_map"]["model.shop.c"] == list(manifest["exposures"]) == ["exposure.shop.board"]
    assert {each["unique_id"].split(".")[2]: (each["status"], each["failures"]) for each in results["results"]} == {
        "a": ("success", None),
        "b": ("error", None),
        "unique_b_n": ("fail", 1),
        "not_null_b_n": ("pass", 0),
        "c": ("skipped", None),
    }
    assert results["metadata"]["invocation_id"] == manifest["metadata"]["invocation_id"]


def test_no_secret_reaches_the_artifacts_and_a_native_project_gets_them_only_when_it_asks(shop, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_KEY", 'hunter"22')
    secret = "env_var('DBT_ENV_SECRET_KEY')"
    shop.write("models/a.sql", f"{{{{ config(meta={{'k': {secret}}}) }}}} select cast('{{{{ {secret} }}}}' as int)")
    shop.write("models/b.sql", TABLE + "select * from {{ ref('a') }}")
    shop.build(ok=False)
    assert not (shop.folder / "target").exists()
    shop.build(ok=False, target_path="target", vars={"api_token": "swordfish"})
    text = json.dumps([artifact(shop, "manifest"), artifact(shop, "run_results")])
    assert ("hunter" in text, "swordfish" in text, "cast('***' as int)" in text) == (False, False, True)
    assert shop.cli("parse", "--target-path", "out", "--json").json == {"files": ["out/manifest.json"]}


def test_check_finds_columns_and_types_across_models_that_are_not_built(shop, database):
    unreadable = "select cast(n || 'x' as int) as id, date '2020-01-01' as d from generate_series(1, 2) as g(n)"
    database.sql(f"create schema raw; create view raw.t as {unreadable}")
    shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": [{"name": "t"}, {"name": "absent"}]}]})
    columns = "{{ adapter.get_columns_in_relation(ref('inlined')) | map(attribute='name') | join(', ') }}"
    later = "{% if is_incremental() %} where d > (select max(DAY) from {{ this }}) {% endif %}"
    pivot = "{% if execute %}{{ run_query('select count(*) from ' ~ ref('a'))[0][0] }}{% endif %}"
    good = {
        "a": "select * from {{ source('raw', 't') }}",
        "inlined": "{{ config(materialized='ephemeral') }} select * from {{ ref('a') }}",
        "b": f"select {columns} from {{{{ ref('inlined') }}}}",
        "grown": "{{ config(materialized='incremental') }} select * from {{ ref('b') }}" + later.replace("DAY", "d"),
        "queried": f"select {pivot} as n",
    }
    for name, sql in good.items():
        shop.write(f"models/{name}.sql", sql)
    assert problems(shop) == []
    bad = {
        "unknown": ("select idd from {{ ref('b') }}", "idd"),
        "mistyped": ("select sum(d) from {{ ref('b') }}", "sum("),
        "increment": (good["grown"].replace("max(d)", "max(dd)"), "dd"),
        "keyed": ("{{ config(materialized='incremental', unique_key='ib') }} select id from {{ ref('b') }}", "'ib'"),
        "promised": ("{{ config(contract={'enforced': true}) }} select d from {{ ref('b') }}", "contract"),
        "unloaded": ("select * from {{ source('raw', 'absent') }}", "absent"),
    }
    for name, (sql, _) in bad.items():
        shop.write(f"models/{name}.sql", sql)
    shop.write("models/below.sql", "select more from {{ ref('unknown') }}")
    shop.write("models/p.yml", {"models": [{"name": "promised", "columns": [{"name": "d", "data_type": "int"}]}]})
    config = {"unique_key": "id", "strategy": "timestamp", "updated_at": "day"}
    shop.write("snapshots/s.yml", {"snapshots": [{"name": "s", "relation": "ref('b')", "config": config}]})
    found = {problem.split("/")[1].split(".")[0]: problem for problem in problems(shop)}
    assert found.keys() == {*bad, "s"}
    assert all(word in found[name] for name, (_, word) in bad.items()), found
    assert database.sql("select table_name from information_schema.tables where table_name in ('a', 'b')") == []


def test_a_unit_test_needs_nothing_built_and_shows_the_rows_that_differ(shop):
    shop.write("in.csv", "id,price\n1,2.5\n")
    shop.write("models/a.sql", TABLE + "select id, price, [id] as ids from {{ dataset('prices') }}")
    shop.write("models/b.sql", "select id, 2 * price as price, ids[1] as first from {{ ref('a') }};")
    given = [{"input": "ref('a')", "rows": [{"id": 1, "price": 1.5, "ids": [4]}, {"id": 2}]}]
    of_b = {"name": "of_b", "model": "b", "given": given, "expect": {"rows": [{"price": 3, "first": 4}, {"price": 0}]}}
    given = [{"input": "dataset('prices')", "rows": [{"id": 9}]}]
    of_a = {"name": "of_a", "model": "a", "given": given, "expect": {"rows": [{"ids": [9]}]}}
    shop.write("models/unit.yml", {"datasets": {"prices": {"path": "in.csv"}}, "unit_tests": [of_a, of_b]})
    run = shop.build(command="test", ok=False)
    assert (run.step("of_a").status, run.step("of_b").output["failures"]) == ("Succeeded", 2)
    assert "not expected: price = NULL, first = NULL" in run.step("of_b").error
    assert shop.sql("from information_schema.tables") == []


@pytest.mark.parametrize("is_dbt", [True, False])
def test_constraints_are_declared_and_follow_the_contract(shop, database, is_dbt):
    def define(*constraints, rows):
        columns = [{"name": "id", "data_type": "int"}, {"name": "code", "data_type": "varchar(3)"}]
        entry = {"name": "child", "config": {"contract": {"enforced": True}}, "columns": columns}
        shop.write("models/schema.yml", {"models": [entry | {"constraints": list(constraints)}]})
        shop.write("models/child.sql", f"{TABLE}select cast(id as int) as id, code from (values {rows}) as v(id, code)")

    if not is_dbt:
        (shop.folder / "dbt_project.yml").unlink()
    shop.write("models/parent.sql", TABLE + "select 1 as id")
    foreign = {"type": "foreign_key", "columns": ["id"], "to": "ref('parent')", "to_columns": ["id"]}
    define({"type": "primary_key", "columns": ["id"]}, foreign, rows="(1, 'a')")
    shop.build()
    with pytest.raises(Exception, match=r"(?i)duplicate key"):
        database.sql("insert into child values (1, 'b')")
    define(foreign, rows="(1, 'a'), (2, 'b')")
    assert "foreign_key (id)\n  id = 2" in shop.build(ok=False).error
    define(foreign, rows="(1, 'a'), (1, 'b'), (null, 'c')")
    shop.build()
    if database is not shop and is_dbt:
        define(rows="(1, 'long')")
        assert "too long" in shop.build(ok=False).error
    assert database.sql("select count(*) from child") == [(3,)]


@pytest.mark.parametrize("strategy", ["delete+insert", "merge"])
def test_an_increment_keeps_to_its_contract_as_that_grows(shop, database, strategy):
    config = {"materialized": "incremental", "incremental_strategy": strategy, "unique_key": "id"}
    config |= {"on_schema_change": "append_new_columns", "contract": {"enforced": True}}
    columns = [{"name": "id", "data_type": "int", "constraints": [{"type": "primary_key"}]}]
    for select, added in (("1 as id, 'a' as v", "v"), ("'c' as w, 1 as id, 'b' as v", "w")):
        columns.append({"name": added, "data_type": "text"})
        shop.write("models/schema.yml", {"models": [{"name": "grown", "config": config, "columns": columns}]})
        shop.write("models/grown.sql", f"select {select}")
        shop.build()
    assert database.sql("select * from grown") == [(1, "b", "c")]
