"""What templates see, held to what dbt-duckdb gave for the same text."""

import pytest
from dbt_projects import ORDERS, as_dbt, cases, context_files, cross_database_model, statuses

from sqlpipe import Refused


def test_templates_print_what_dbt_s_do(shop):
    templates, expected = zip(*cases("context.txt"), strict=True)
    as_dbt(shop, context_files(templates)).build()
    found = [text.strip() for (text,) in shop.sql("select text from printed order by n")]
    assert dict(zip(templates, found, strict=True)) == dict(zip(templates, expected, strict=True))


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "sqlserver"])
def test_cross_database_macros_give_the_same_values(shop, request, kind):
    server = shop if kind == "duckdb" else request.getfixturevalue(kind)
    if kind != "duckdb":
        shop.profile(server.profile)
    # SQL Server has no arrays or booleans, and its stand-in has no ordinals in string_split or generate_series.
    lacking = ("array_", "bool_or", "order by x', 1", "split_part", "generate_series", "date_spine")
    chosen = [
        case for case in cases("cross_database.txt") if kind != "sqlserver" or not any(map(case[0].count, lacking))
    ]
    as_dbt(shop, {"models/m.sql": cross_database_model(call for call, _ in chosen)}).build()
    found = server.sql("select text from m order by n")
    assert {call: text.partition(" 00:00:00")[0] for (call, _), (text,) in zip(chosen, found, strict=True)} == {
        call: text.partition(" 00:00:00")[0] for call, text in chosen
    }


def test_a_macro_wins_over_ref_and_over_dbt_s_own(shop):
    macros = """
        {% macro ref(name) %}{{ return(builtins.ref(name).include(database=false)) }}{% endmacro %}
        {# {% macro ref() %}{% endmacro %} #}
        {% macro duckdb__type_int() %}smallint{% endmacro %}
        {% macro _braces() %}{% raw %}{% endmacro %}{% endraw %}{{ '{% endmacro %}' }}{% endmacro %}
        """
    model = "select '{{ ref('a') }}', typeof({{ dbt.cast(1, dbt.type_int()) }}), '{{ _braces() }}'"
    as_dbt(shop, {"macros/m.sql": macros, "models/a.sql": "select 1", "models/b.sql": model}).build()
    assert shop.sql("from b") == [('"main"."a"', "SMALLINT", "{% endmacro %}" * 2)]


def test_a_test_may_ask_about_a_model_that_is_not_published_yet(shop, postgres):
    shop.profile(postgres.profile)
    macro = """
        {% test has(model, wanted) %}
        {% set names = adapter.get_columns_in_relation(model) | map(attribute='name') %}
        select 1 from {{ model }} limit {{ 0 if wanted in names else 1 }}
        {% endtest %}
        """
    files, tests = {"macros/t.sql": macro}, [{"has": {"arguments": {"wanted": "x"}}}]
    as_dbt(shop, files | {"models/s.yml": {"models": [{"name": "m", "data_tests": tests}]}})
    shop.write("models/m.sql", "{{ config(materialized='table') }} select 1 as x")
    shop.build()
    shop.write("models/m.sql", "{{ config(materialized='table') }} select 2 as y")
    assert statuses(shop.build(ok=False))["has_m_x"] == "Failed"
    assert postgres.sql("select x from m") == [(1,)]


def test_an_ephemeral_model_is_a_cte_as_in_dbt(shop, postgres):
    shop.profile(postgres.profile)
    head = "{{ config(materialized='ephemeral') }}"
    files = {
        "models/a.sql": head + "select 1 as n;",
        "models/b.sql": head + "with own as (select n + 1 as n from {{ ref('a') }}) select * from own -- the end",
        "models/c.sql": """
            -- with a comment first
            with recursive r as (select {{ ref('b') }}.n from {{ ref('b') }} union all select n + 1 from r where n < 3)
            select sum(r.n + a.n) as n from r, {{ ref('a') }} as a
            """,
    }
    as_dbt(shop, files).build()
    assert postgres.sql("select n from c") == [(7,)]


def test_compile_and_check_change_nothing_whatever_a_template_runs(shop):
    model = "{% do run_query('insert into calls values (1)') %}select {{ run_query('select 5')[0][0] if execute }} as n"
    shop.write("models/m.sql", model)
    shop.sql("create table calls (n int)")
    with shop.api as project:
        assert "select 5 as n" in project.compile()[0][1]
        assert project.check().problems == []
    assert shop.sql("from calls") == []
    shop.build()
    assert shop.sql("from calls") == [(1,)]


def test_a_var_that_a_pipeline_passes_stays_a_value_in_queries_hooks_and_dbt_s_macros(shop):
    text = "x'); drop table seen; --"
    model = """
        {{ config(materialized='table', post_hook="insert into seen values ({{ var('v') }})") }}
        {% set sql %}insert into seen values ({{ var('v') }}){% endset %}{% do run_query(sql) %}
        select {{ dbt.concat([var('v'), "''"]) }} as a, {{ dbt.string_literal(var('v')) }} as b
        """
    shop.write("models/m.sql", model)
    shop.sql("create table seen (v text)")
    job = [{"name": "b", "build": {"vars": {"v": text}}}]
    shop.run(job)
    assert shop.sql("from seen") + shop.sql("from m") == [(text,), (text,), (text, text)]
    shop.write("models/m.sql", """{% do run_query("select '" ~ var('v') ~ "'") %} select 1""")
    assert "cannot be run as SQL" in shop.run(job, ok=False).error
    shop.write("models/m.sql", """{{ config(post_hook="select '" ~ var('v') ~ "'") }} select 1""")
    with pytest.raises(Refused, match="'post_hook' is made from a var"):
        shop.run(job)


def test_run_operation_prints_what_its_macro_logs_and_can_be_retried(shop):
    macro = """
        {% macro tally(above, word='rows') %}
          {% set found = run_query('select count(*) as n from ' ~ ref('orders') ~ ' where id > ' ~ above) %}
          {{ print(found[0].n ~ ' ' ~ word) }}{{ log('quiet') }}{% do found.print_table() %}
          {% do adapter.create_schema(this.replace_path(schema='made')) %}
          {{ return(found.columns[0].values()) }}
        {% endmacro %}
        """
    as_dbt(shop, {"macros/m.sql": macro, "seeds/orders.csv": ORDERS})
    with shop.api as project:
        failed = project.run_operation("shop.tally", {"above": 2})
        assert "macros/m.sql:2" in failed.error
        project.build()
        assert project.retry(failed.run_id).steps[0].output["returned"] == [1]
        with pytest.raises(Refused, match="Did you mean 'tally'"):
            project.run_operation("taly")
    assert shop.cli("run-operation", "tally", "--args", "{above: 1}").out == "2 rows\n| n |\n| - |\n| 2 |\n"
    assert shop.sql("select 1 from duckdb_schemas() where schema_name = 'made'")


def test_the_adapter_renames_empties_and_drops(shop):
    macro = """
        {% macro tidy() %}
          {% set a, b, c = ref('a'), ref('b'), ref('c') %}
          {% do adapter.truncate_relation(a) %}{% do adapter.drop_relation(b) %}{% do adapter.rename_relation(c, b) %}
          {% set sql = create_table_as(true, make_temp_relation(a), 'select 1 as n, 2 as z') %}
          {% do run_query('begin; ' ~ sql ~ 'commit') %}
          {{ return([adapter.get_missing_columns(make_temp_relation(a), a)[0].name]
                    + adapter.list_relations_without_caching(a) | map(attribute='name') | list) }}
        {% endmacro %}
        """
    models = {f"models/{name}.sql": f"select {n} as n" for n, name in enumerate("abc")}
    as_dbt(shop, {"macros/m.sql": macro, **models}, models={"+materialized": "table"}).build()
    with shop.api as project:
        assert project.run_operation("tidy").steps[0].output["returned"] == ["z", "a", "b"]
    assert (shop.sql("from a"), shop.sql("from b")) == ([], [(2,)])
