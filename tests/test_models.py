import pytest

from sqlpipe import Refused

TABLE = "{{ config(materialized='table') }}\n"


def names(run):
    return {step.name for step in run.steps}


def statuses(run):
    return {step.name: step.status for step in run.steps}


def test_each_materialization(shop):
    shop.write("seeds/people.csv", "id,zip,name\n1,00501,O'Brien\n2,10001,\n")
    shop.write(
        "models/named.sql", "{{ config(materialized='ephemeral') }} from {{ ref('people') }} where name > ''; -- x"
    )
    shop.write("models/seen.sql", "select p.id from {{ ref('named') }} as p -- a closing comment")
    shop.write("models/kept.sql", TABLE + "with a as (from {{ ref('named') }}) select zip, name from a;")
    shop.write(
        "models/filed.sql", "{{ config(materialized='external', location='out/f.parquet') }} from {{ ref('kept') }}"
    )
    shop.write("models/last.sql", TABLE + "select count(*) as n from {{ ref('filed') }}")
    steps = shop.cli("build", "--json").steps
    assert {name: (step["kind"], step["rows"]) for name, step in steps.items()} == {
        "people": ("seed", 2),
        "seen": ("model", None),
        "kept": ("model", 1),
        "filed": ("model", 1),
        "last": ("model", 1),
    }
    assert dict(shop.sql("select table_name, table_type from information_schema.tables")) == {
        **dict.fromkeys(("people", "kept", "last"), "BASE TABLE"),
        **dict.fromkeys(("seen", "filed"), "VIEW"),
    }
    assert shop.sql("from filed") == shop.sql(f"from '{shop.folder}/out/f.parquet'") == [("00501", "O'Brien")]


def test_a_model_may_change_between_view_and_table(shop):
    for number, header in enumerate(("", TABLE, "", TABLE)):
        shop.write("models/order.sql", f"{header}select {number} as n")
        shop.build()
        assert shop.sql('from "order"') == [(number,)]


def test_vars_macros_sources_and_the_environment(shop):
    shop.sql("create schema raw; create table raw.\"Sales\" as select 250 as cents, 'eu' as region")
    shop.write("sqlpipe.yml", "vars: {rate: 1.10, region: us, country: no}")
    shop.write("models/s.yml", {"sources": [{"name": "raw", "tables": [{"name": "sales", "identifier": "Sales"}]}]})
    shop.write("macros/a.sql", "{% macro money(column) %}{{ column }} / {{ hundred() }}{% endmacro %}")
    shop.write(
        "macros/b.sql",
        "{% macro hundred() %}{{ return(100) }}{% endmacro %}{% macro me() %}{{ this.name }}{% endmacro %}",
    )
    shop.write(
        "models/m.sql",
        """
        select {{ money('cents') }}, '{{ var("rate") }}', '{{ var("country") }}', '{{ env_var("WHO") }}',
          '{{ me() }}', '{{ target.name }}', {{ var('unset', 7) }}
        from {{ source('raw', 'sales') }} where region = '{{ var("region") }}'
        """,
    )
    shop.cli("run", "--vars", "{region: eu}", env={"WHO": "cron"})
    assert shop.sql("from m") == [(2.5, "1.10", "no", "cron", "m", "dev", 7)]


def test_config_comes_from_folders_then_properties_then_the_file(shop):
    shop.write(
        "dbt_project.yml",
        "name: shop\nmodels:\n  shop:\n    +tags: [all]\n    marts: {+materialized: table, +schema: gold}",
    )
    shop.write("sqlpipe.yml", "models: {marts: {d: {+enabled: false}}}")
    shop.write("models/marts/p.yml", {"models": [{"name": name, "config": {"materialized": "view"}} for name in "bc"]})
    for name, header in {
        "a": "",
        "b": "",
        "c": "{{ config(materialized='table', alias='sea', tags='own') }}",
        "d": "",
    }.items():
        shop.write(f"models/marts/{name}.sql", f"{header} select 1")
    shop.build()
    assert shop.sql("select table_schema, table_name, table_type from information_schema.tables order by 2") == [
        ("main_gold", "a", "BASE TABLE"),
        ("main_gold", "b", "VIEW"),
        ("main_gold", "sea", "BASE TABLE"),
    ]
    assert [each.tags for each in shop.api.ls("c")] == [("all", "own")]


def test_a_project_may_name_its_own_schemas(shop):
    shop.write(
        "macros/s.sql", "{% macro generate_schema_name(custom, node) %}\n {{ custom or 'other' }}\n{% endmacro %}"
    )
    shop.write("models/a.sql", "{{ config(schema='gold') }} select 1")
    shop.write("models/b.sql", "from {{ ref('a') }}")
    shop.build()
    assert shop.sql("from gold.a union all from other.b") == [(1,), (1,)]


def test_unqualified_names_start_at_the_targets_schema(shop):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "schema": "dwh"})
    shop.write("models/a.sql", "select 1 as n")
    shop.build()
    assert shop.api.query("from a").to_pylist() == [{"n": 1}]
    assert shop.sql("from dwh.a") == [(1,)]


@pytest.mark.parametrize(
    ("select", "exclude", "expected"),
    [
        ("b", None, "b"),
        ("+c", None, "a b c"),
        ("b+", None, "b c d"),
        ("1+c", None, "b c"),
        ("a+1", None, "a b"),
        ("tag:nightly", None, "a c"),
        ("tag:nightly,b+", None, "c"),
        ("a d", None, "a d"),
        ("models/marts", None, "c d"),
        ("path:models/staging/a.sql", None, "a"),
        ("staging", None, "a b"),
        ("marts.*", "d", "c"),
        (None, "c+", "a b"),
    ],
)
def test_selection(shop, select, exclude, expected):
    tagged = "{{ config(tags=['nightly']) }}"
    shop.write("models/staging/a.sql", tagged + "select 1")
    shop.write("models/staging/b.sql", "from {{ ref('a') }}")
    shop.write("models/marts/c.sql", tagged + "from {{ ref('b') }}")
    shop.write("models/marts/d.sql", "from {{ ref('c') }}")
    assert " ".join(each.name for each in shop.api.ls(select, exclude)) == expected


def test_order_holds_across_a_model_that_is_not_selected(shop):
    shop.write(
        "models/a.sql", TABLE + "select {{ var('n') }} as n, count(*) from range(20000000) where hash(range) > 0"
    )
    shop.write("models/b.sql", "from {{ ref('a') }}")
    shop.write("models/c.sql", TABLE + "select n from {{ ref('b') }}")
    shop.build(vars={"n": 1})
    assert list(shop.cli("run", "-s", "a", "c", "--vars", "n: 2", "--json").steps) == ["a", "c"]
    assert shop.sql("from c") == [(2,)]


def test_run_seed_and_test_each_do_their_own(shop):
    shop.write("seeds/s.csv", "id\n1\n")
    shop.write("models/m.sql", "from {{ ref('s') }}")
    shop.write("tests/t.sql", "from {{ ref('m') }} where id > 1")
    assert [list(shop.cli(command, "--json").steps) for command in ("seed", "run", "test")] == [["s"], ["m"], ["t"]]


@pytest.mark.parametrize(
    "config",
    [
        "materialized='table'",
        "materialized='view'",
        "materialized='incremental', unique_key='id'",
        "materialized='external', location='out/m.csv'",
        "materialized='external', location='out/m/', unique_key='id'",
    ],
)
def test_a_model_that_fails_its_own_test_is_not_published(shop, config):
    shop.write("models/m.sql", f"{{{{ config({config}) }}}} select 1 as id, {{{{ var('order') }}}}::int as \"order\"")
    shop.write("models/after.sql", TABLE + "from {{ ref('m') }}")
    shop.write(
        "models/m.yml", {"models": [{"name": "m", "columns": [{"name": "order", "tests": ["not_null", "unique"]}]}]}
    )
    shop.build(vars={"order": 5})
    run = shop.build(vars={"order": "null"}, ok=False)
    assert statuses(run) == {
        "m": "Failed",
        "not_null_m_order": "Failed",
        "unique_m_order": "Succeeded",
        "after": "Skipped",
    }
    assert shop.sql("from m") == [(1, 5)]


def test_a_first_build_that_fails_its_test_leaves_nothing(shop):
    shop.write("models/m.sql", TABLE + "select 1 as id")
    shop.write("tests/never.sql", "from {{ ref('m') }}")
    assert "id = 1" in shop.build(ok=False).step("never").error
    assert shop.sql("from information_schema.tables") == []


def test_each_built_in_test_counts_what_is_wrong(shop):
    shop.write("seeds/parents.csv", "id\n1\n2\n")
    shop.write("seeds/rows.csv", "id,parent,kind\n1,1,a\n1,9,b'c\n2,,z\n,8,\n,2,y\n")
    columns = [
        {
            "name": "id",
            "data_tests": ["unique", "not_null", {"not_null": {"name": "some", "config": {"where": "parent = 2"}}}],
        },
        {"name": "parent", "tests": [{"relationships": {"arguments": {"to": "ref('parents')", "field": "id"}}}]},
        {"name": "kind", "tests": [{"accepted_values": {"name": "kinds", "values": ["a", "b'c", None]}}]},
    ]
    shop.write("seeds/s.yml", {"seeds": [{"name": "rows", "columns": columns}]})
    shop.build(command="seed")
    assert {step.name: step.output["failures"] for step in shop.build(command="test", ok=False).steps} == {
        "unique_rows_id": 1,
        "not_null_rows_id": 2,
        "some": 1,
        "relationships_rows_parent__id__ref_parents_": 2,
        "kinds": 2,
    }


def test_a_test_that_spans_models_runs_after_them_and_blocks_what_follows(shop):
    for name, sql in {"a": "select 1 id", "b": "select 2 id", "c": "from {{ ref('a') }}", "apart": "select 1"}.items():
        shop.write(f"models/{name}.sql", TABLE + sql)
    shop.write("tests/agree.sql", "from {{ ref('a') }} except from {{ ref('b') }}")
    assert statuses(shop.build(ok=False)) == {
        **dict.fromkeys(("a", "b", "apart"), "Succeeded"),
        "agree": "Failed",
        "c": "Skipped",
    }


def test_a_warning_stops_nothing(shop):
    shop.write("models/m.sql", TABLE + "select 1 as id")
    shop.write("models/after.sql", "from {{ ref('m') }}")
    shop.write("tests/t.sql", "{{ config(severity='warn') }} from {{ ref('m') }}")
    assert statuses(shop.build()) == {"m": "Succeeded", "t": "Warned", "after": "Succeeded"}


def test_a_failed_model_skips_its_tests_and_followers_only(shop):
    shop.write("models/bad.sql", TABLE + "select error('no')")
    shop.write("models/after.sql", "from {{ ref('bad') }}")
    shop.write("models/good.sql", "select 1")
    shop.write("tests/t.sql", "from {{ ref('bad') }}")
    assert statuses(shop.build(ok=False)) == {"bad": "Failed", "after": "Skipped", "t": "Skipped", "good": "Succeeded"}


def test_an_incremental_model_merges_by_key_and_latest_by(shop):
    shop.write("models/m.sql", "{{ config(materialized='incremental', unique_key='id', latest_by='v') }} from src")
    shop.sql("create table src as from (values (1, 1, 'old'), (1, 2, 'new'), (null, 1, 'none')) t(id, v, note)")
    shop.build()
    shop.sql(
        "create or replace table src as from (values (1, 1, 'old'), (null, 2, 'still'), (2, 1, 'two')) t(id, v, note)"
    )
    assert shop.build().steps[0].output == {"rows_read": 3, "rows_written": 2, "rows_deleted": 0}
    assert shop.sql("select id, note from m order by id") == [(1, "new"), (2, "two"), (None, "still")]
    shop.build(full_refresh=True)
    assert shop.sql("select note from m where id = 1") == [("old",)]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", [(1, "a"), (2, "b"), (2, "c"), (None, "n"), (None, "n")]),
        (", unique_key='id', incremental_strategy='append'", [(1, "a"), (2, "b"), (2, "c"), (None, "n"), (None, "n")]),
        (", unique_key='id', incremental_strategy='merge'", [(1, "a"), (2, "c"), (None, "n"), (None, "n")]),
        (", unique_key=['id'], incremental_strategy='delete+insert'", [(1, "a"), (2, "c"), (None, "n"), (None, "n")]),
    ],
)
def test_dbts_incremental_strategies_keep_their_meaning(shop, config, expected):
    shop.write(
        "models/m.sql",
        f"{{{{ config(materialized='incremental'{config}) }}}}\n"
        "{% if is_incremental() %} select max(id) as id, 'c' as v from {{ this }} union all select null, 'n'\n"
        "{% else %} from (values (1, 'a'), (2, 'b'), (null, 'n')) t(id, v) {% endif %}",
    )
    shop.build()
    shop.build()
    assert shop.sql("from m order by all") == expected


@pytest.mark.parametrize(
    ("policy", "columns", "expected"),
    [
        ("ignore", "2 id, 'x' a, 'y' b", [(1, "a"), (2, "x")]),
        ("append_new_columns", "2 id, 'y' b", [(1, "a", None), (2, None, "y")]),
        ("sync_all_columns", "2 id, 'y' b", [(1, None), (2, "y")]),
        ("fail", "2 id, 'x' a, 'y' b", "'b'"),
        ("ignore", "2 id", "'a'"),
    ],
)
def test_on_schema_change(shop, policy, columns, expected):
    config = f"{{{{ config(materialized='incremental', on_schema_change='{policy}') }}}}"
    shop.write(
        "models/m.sql", config + f"select {{% if is_incremental() %}} {columns} {{% else %}} 1 id, 'a' a {{% endif %}}"
    )
    shop.build()
    if isinstance(expected, str):
        assert expected in shop.build(ok=False).error
        expected = [(1, "a")]
    else:
        shop.build()
    assert shop.sql("from m order by id") == expected


def test_build_keeps_a_view_of_each_fixed_file_dataset(shop):
    shop.write("in/a.csv", "id\n1\n")
    datasets = {"fixed": {"path": "in/*.csv"}, "absent": {"path": "no.csv"}, "mine": {"path": "in/a.csv"}}
    shop.write("models/d.yml", {"datasets": datasets | {"daily": {"path": "in/{{ day }}.csv", "parameters": ["day"]}}})
    shop.sql("create table mine as select 'untouched'")
    shop.build()
    shop.write("in/b.csv", "id\n2\n")
    assert shop.sql("from fixed order by id") == [(1,), (2,)]
    assert shop.sql("from mine") == [("untouched",)]
    assert shop.sql("select view_name from duckdb_views() where not internal") == [("fixed",)]


def test_datasets_over_files_tables_and_queries(shop):
    shop.profile(erp={"type": "duckdb", "path": "erp.duckdb"})
    shop.sql(
        "create table sales as select range as id, 'r' || range % 2 as region, 0 as extra from range(6)", "erp.duckdb"
    )
    shop.write("x.json", '[{"id": 10}]')
    shop.sql(f"copy (select 20 as id) to '{shop.folder}/x.parquet'")
    datasets = {
        "table": {"connection": "erp", "table": "sales", "select": "id, region", "sample": 2},
        "query": {
            "connection": "erp",
            "query": "select id from sales where region = {{ region }}",
            "parameters": ["region"],
        },
        "file": {"path": "x.{{ kind }}", "parameters": {"kind": "json"}},
    }
    shop.write("models/d.yml", {"datasets": datasets})
    uses = ("'table'", "'query'", "'query', region=\"' or true --\"", "'file'", "'file', kind='parquet'")
    shop.write("models/m.sql", TABLE + " union all ".join(f"select id from {{{{ dataset({use}) }}}}" for use in uses))
    shop.build(vars={"region": "r1"})
    assert sorted(id for (id,) in shop.sql("from m")) == [0, 1, 1, 3, 5, 10, 20]


def test_a_view_over_another_connection_is_refused(shop):
    shop.profile(erp={"type": "duckdb", "path": "erp.duckdb"})
    shop.write("models/d.yml", {"datasets": {"sales": {"connection": "erp", "table": "sales"}}})
    shop.write("models/m.sql", "from {{ dataset('sales') }}")
    with pytest.raises(Refused, match="materialized='table'"):
        shop.build()


@pytest.mark.parametrize(
    ("length", "sql"),
    [(500, "select n + 1 as n from PARENT"), (30, "select a.n + 1 as n from PARENT a join PARENT b using (n);")],
)
def test_a_chain_of_ephemeral_models_may_be_long_and_read_each_link_twice(shop, length, sql):
    ephemeral = "{{ config(materialized='ephemeral') }} "
    shop.write("models/e0.sql", ephemeral + "select 0 as n")
    for number in range(1, length + 1):
        shop.write(f"models/e{number}.sql", ephemeral + sql.replace("PARENT", f"{{{{ ref('e{number - 1}') }}}}"))
    shop.write("models/m.sql", f"from {{{{ ref('e{length}') }}}}")
    assert names(shop.build()) == {"m"}
    assert shop.sql("from m") == [(length,)]


def test_a_cursor_reaches_through_ephemeral_models_that_read_the_clock(shop):
    shop.profile(erp={"type": "duckdb", "path": "erp.duckdb"})
    shop.sql("create table t as select range as id, date '2020-01-01' + range::int as day from range(50)", "erp.duckdb")
    shop.write("models/sets.yml", {"datasets": {"t": {"connection": "erp", "table": "t"}}})
    ephemeral = "{{ config(materialized='ephemeral') }} "
    shop.write("models/a.sql", ephemeral + "select *, '{{ run_started_at }}' as seen from {{ dataset('t') }}")
    shop.write("models/b.sql", ephemeral + "select * from {{ ref('a') }}")
    config = "{{ config(materialized='incremental', cursor='day', unique_key='id') }}"
    shop.write("models/m.sql", config + " select * from {{ ref('b') }}")
    assert shop.build().step("m").output["rows_read"] == 50
    assert shop.build().step("m").output["rows_read"] == 2


def test_a_column_that_says_quote_is_a_name(shop):
    shop.write("models/m.sql", 'select 1 as a, 1 as b, null as "a-b"')
    column = {"name": "a-b", "quote": True, "tests": ["not_null"]}
    shop.write("models/m.yml", {"models": [{"name": "m", "columns": [column]}]})
    assert shop.build(ok=False).step("not_null_m_a_b").output == {"failures": 1}


def test_a_sources_config_disables_and_tags_its_tables(shop):
    tables = [{"name": "gone"}, {"name": "kept", "config": {"enabled": True, "tags": ["daily"]}}]
    shop.write("models/raw.yml", {"sources": [{"name": "raw", "config": {"enabled": False}, "tables": tables}]})
    with shop.api as project:
        assert [(each.name, each.tags) for each in project.ls()] == [("source:raw.kept", ("daily",))]


def test_a_dataset_whose_parameters_all_have_defaults_has_a_view(shop):
    shop.write("eu.csv", "n\n1\n")
    shop.write("models/sets.yml", {"datasets": {"sales": {"path": "{{ area }}.csv", "parameters": {"area": "eu"}}}})
    shop.build()
    assert shop.sql("from sales") == [(1,)]
