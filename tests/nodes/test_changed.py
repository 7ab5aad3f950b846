import os
import shutil

import pytest

from sqlpipe.sql.inputs import inputs_of

TABLE = "{{ config(materialized='table') }} "


class Site:
    """A source and a seed, a view and a table over each, and a table over both."""

    def __init__(self, shop, database):
        self.shop, self.sql = shop, database.sql
        self.sql("create schema raw; create table raw.sales as select 1 as id, 10 as amount")
        shop.write("dbt_project.yml", {"name": "shop", "profile": "shop", "vars": {"rate": 1}})
        shop.write("seeds/rates.csv", "id,rate\n1,2\n")
        shop.write("macros/m.sql", "{% macro bonus() %}{{ env_var('SHOP_BONUS', 0) }}{% endmacro %}")
        shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": [{"name": "sales"}]}]})
        shop.write(
            "models/staged.sql", "with total as (select * from {{ source('raw', 'sales') }}) select * from total"
        )
        shop.write("models/sold.sql", TABLE + "select id, amount + {{ bonus() }} as amount from {{ ref('staged') }}")
        shop.write("models/inlined.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('rates') }}")
        shop.write("models/rated.sql", TABLE + "select id, rate * {{ var('rate') }} as rate from {{ ref('inlined') }}")
        both = "select amount * rate as n from {{ ref('sold') }} join {{ ref('rated') }} using (id)"
        shop.write("models/total.sql", TABLE + both)
        column = {"name": "amount", "tests": [{"not_null": {"name": "has_amount"}}]}
        shop.write("models/schema.yml", {"models": [{"name": "sold", "columns": [column]}]})
        shop.build()

    def changed(self, *arguments, **options):
        steps = self.shop.build(*arguments, changed=True, **options).steps
        return {step.name for step in steps if step.status != "Skipped"}

    @property
    def total(self):
        return self.sql("select sum(n) from total")[0][0]


@pytest.fixture(params=["duckdb", "postgres"])
def site(request, shop):
    if request.param == "duckdb":
        return Site(shop, shop)
    database = request.getfixturevalue("postgres")
    shop.profile(database.profile | {"schema": "public"})
    return Site(shop, database)


@pytest.fixture
def local(shop):
    return Site(shop, shop)


SOLD = {"sold", "has_amount", "total"}


def test_each_kind_of_change_rebuilds_what_it_reaches_and_no_more(site, monkeypatch):
    shop = site.shop
    shutil.rmtree(shop.folder / ".sqlpipe")
    assert site.changed() == set()
    site.sql("update raw.sales set amount = 20")
    assert (site.changed(), site.total) == ({"staged", *SOLD}, 40)
    shop.write("seeds/rates.csv", "id,rate\n1,3\n")
    assert (site.changed(), site.total) == ({"rates", "rated", "total"}, 60)
    monkeypatch.setenv("SHOP_BONUS", "1")
    assert (site.changed(), site.total) == (SOLD, 63)
    shop.write("macros/m.sql", "{% macro bonus() %}5{% endmacro %}")
    assert (site.changed(), site.total) == (SOLD, 75)
    assert (site.changed(vars={"rate": 2}), site.total) == ({"rated", "total"}, 150)
    shop.write(
        "models/inlined.sql", "{{ config(materialized='ephemeral') }} select id, 1 as rate from {{ ref('rates') }}"
    )
    assert (site.changed(), site.total) == ({"rated", "total"}, 25)
    shop.write("dbt_project.yml", {"name": "shop", "vars": {"rate": 1}, "models": {"shop": {"total": {"+tags": "x"}}}})
    assert site.changed() == {"total"}
    assert site.changed() == set()


def test_a_table_that_was_dropped_or_emptied_is_built_again(site):
    site.sql("drop table total")
    assert site.changed() == {"total"}
    site.sql("truncate rated")
    assert (site.changed(), site.total) == ({"rated", "total"}, 20)
    site.sql("drop view staged")
    assert "staged" in site.changed()


def test_other_builds_are_noticed(site):
    site.shop.build("rated", vars={"rate": 7})
    assert (site.changed("total"), site.total) == ({"total"}, 140)
    assert (site.changed(), site.total) == ({"rated", "total"}, 20)
    site.shop.build("total", empty=True)
    assert (site.changed(), site.total) == ({"total"}, 20)


def test_a_change_is_seen_through_a_view_that_is_not_selected(site):
    site.sql("insert into raw.sales values (1, 5)")
    assert (site.changed("sold+"), site.total) == (SOLD, 30)
    assert site.changed("sold+") == set()


def test_what_failed_is_due_until_it_passes(local):
    local.sql("update raw.sales set amount = null")
    for _ in range(2):
        assert {"sold", "has_amount"} <= local.changed(ok=False)
    local.sql("update raw.sales set amount = 1")
    assert (local.changed(), local.total) == ({"staged", *SOLD}, 2)
    local.shop.write("tests/is_large.sql", "select * from {{ ref('total') }} where n < 10")
    assert local.changed(ok=False) == local.changed(ok=False) == {"is_large"}


def test_a_build_that_is_killed_leaves_no_false_record(local):
    shop = local.shop
    shop.write(
        "models/slow.sql", TABLE + "select sum(range * n) as n from range({{ var('n', 1) }}), {{ ref('total') }}"
    )
    shop.build()
    with shop.start("build", "--vars", "{rate: 5, n: 100000000000}") as process:
        while "total" not in process.stdout.readline():
            assert process.poll() is None
        process.kill()
    assert local.total == 100
    local.changed()
    assert local.total == 20


def test_each_target_has_its_own_record(local):
    outputs = {name: {"type": "duckdb", "path": "warehouse.duckdb", "schema": name} for name in ("main", "other")}
    local.shop.write("profiles.yml", {"shop": {"target": "other", "outputs": outputs}})
    assert len(local.changed()) == 6
    assert local.shop.cli("build", "--changed", "--target", "main", "--json").steps == {}


@pytest.mark.parametrize(
    "reading", ["'in/a.csv'", "read_csv(['in/*.csv'])", "{{ dataset('files') }}", "{{ source('files', 'a') }}"]
)
def test_files_are_inputs(local, reading):
    shop = local.shop
    source = {"name": "files", "meta": {"external_location": "in/{name}.csv"}, "tables": [{"name": "a"}]}
    shop.write("models/files.yml", {"datasets": {"files": {"path": "in/*.csv"}}, "sources": [source]})
    shop.write("models/read.sql", f"{TABLE}select * from {reading}")
    file = shop.write("in/a.csv", "n\n1\n")
    assert local.changed() == {"read"}
    was = file.stat()
    file.touch()
    assert local.changed() == set()
    shop.write("in/a.csv", "n\n2\n")
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (local.changed(), local.sql("select n from read")) == ({"read"}, [(2,)])


def test_a_table_named_outright_is_an_input_and_the_clock_always_changes(site):
    site.sql("create table extra as select 1 as n")
    site.shop.write("models/direct.sql", TABLE + "select n from extra")
    site.shop.write("models/dated.sql", "select current_date as d")
    site.shop.write("models/below.sql", TABLE + "select * from {{ ref('dated') }}")
    site.shop.build()
    assert site.changed() == {"dated", "below"}
    site.sql("update extra set n = 2")
    assert "direct" in site.changed()


def test_increments_snapshots_files_and_unit_tests_settle(local):
    shop = local.shop
    later = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
    shop.write("models/grown.sql", "{{ config(materialized='incremental') }} select * from {{ ref('staged') }}" + later)
    shop.write("models/out.sql", "{{ config(materialized='external') }} select * from {{ ref('grown') }}")
    config = {"strategy": "check", "check_cols": "all", "unique_key": "id"}
    shop.write("snapshots/s.yml", {"snapshots": [{"name": "kept", "relation": "ref('staged')", "config": config}]})
    unit = {"name": "unit", "model": "grown", "given": [{"input": "ref('staged')", "rows": []}], "expect": {"rows": []}}
    shop.write("models/unit.yml", {"unit_tests": [unit]})
    added = {"grown", "out", "kept", "unit"}
    assert (local.changed(), local.changed()) == (added, set())
    local.sql("insert into raw.sales values (2, 1)")
    assert (local.changed(), local.changed()) == ({"staged", *SOLD, *added}, set())
    (shop.folder / "out.parquet").unlink()
    assert local.changed() == {"out"}
    shop.write("models/unit.yml", {"unit_tests": [unit | {"expect": {"rows": [{"id": 1}]}}]})
    assert local.changed(ok=False) == {"unit"}


def test_a_hook_is_part_of_its_model(local):
    hook = "{{ config(materialized='table', post_hook='update {{ this }} set n = {{ level() }}') }} select 0 as n"
    local.shop.write("models/hooked.sql", hook)
    for level in (1, 2):
        local.shop.write("macros/level.sql", f"{{% macro level() %}}{level} * {{{{ var('k', 1) }}}}{{% endmacro %}}")
        assert (local.changed(), local.changed()) == ({"hooked"}, set())
    assert (local.changed(vars={"k": 5}), local.sql("from hooked")) == ({"hooked"}, [(10,)])


@pytest.mark.parametrize(
    "value",
    ["(select amount from {{ source('raw', 'sales') }})", "{{ sold() }}", "{{ computed() }}", "{{ var('late') }}"],
)
def test_what_a_hook_reads_is_an_input(local, value, monkeypatch):
    shop = local.shop
    macros = "{% macro sold() %}{# Read from afar. #}(select amount from raw.sales){% endmacro %}"
    shop.write("macros/h.sql", macros + "{% macro computed() %}{{ var('level_' ~ 'a') }}{% endmacro %}")
    shop.write(
        "models/hooked.sql", TABLE + f'{{{{ config(post_hook="update hooked set n = {value}") }}}} select 0 as n'
    )
    for level in (1, 2):
        variables = {"rate": 1, "level_a": level, "late": "{{ env_var('SHOP_LEVEL') }}"}
        shop.write("dbt_project.yml", {"name": "shop", "profile": "shop", "vars": variables})
        monkeypatch.setenv("SHOP_LEVEL", str(level))
        local.sql(f"update raw.sales set amount = {level}")
        local.changed()
        assert (local.sql("from hooked"), local.changed()) == ([(level,)], set())


def test_what_only_an_increment_says_is_part_of_a_model_from_its_first_build(local):
    model = "{{ config(materialized='incremental') }} select {{ var('day') if is_incremental() else 0 }} as n"
    local.shop.write("models/daily.sql", model)
    assert [local.changed(vars={"day": day}) for day in (1, 1, 2, 2)] == [{"daily"}, set(), {"daily"}, set()]
    assert local.sql("from daily order by n") == [(0,), (2,)]


def test_a_function_made_at_the_start_and_the_session_s_settings_are_part_of_each_model(local):
    shop = local.shop
    shop.write("models/called.sql", TABLE + "select list(range order by range), level() from range(2)")
    start = ["create or replace macro level() as {{ var('k') }}", "select {{ var('noted', 0) }}"]
    shop.write("dbt_project.yml", {"name": "shop", "profile": "shop", "vars": {"rate": 1}, "on-run-start": start})
    for k, order, first in ((1, "asc", [0, 1]), (2, "asc", [0, 1]), (2, "desc", [1, 0])):
        shop.profile({"type": "duckdb", "path": "warehouse.duckdb", "settings": {"default_order": order}})
        local.changed(vars={"k": k})
        assert local.sql("from called") == [(first, k)]
        assert "called" not in local.changed(vars={"k": k, "noted": 1})


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ('select a, b from s.t x, "U v" as y join z using (a, b) where a in (1, 2) order by a, b', "s.t|U v|z"),
        ("with t as (select * from t), u (a, b) as (from t) select * from u, v", "t|v"),
        ("with recursive r as (select 1 union all select * from r) select * from r", ""),
        ("select * from (with t as (select 1) select * from t) q, t", "t"),
        ("select extract(year from f(d)), a is distinct from b, 'from x' /* from y */ from t", "t"),
        ("select x::timestamp with time zone, t from t", "t"),
        ("select * from (a join b on true), lateral (select * from c) l, unnest([1, 2]), range(3)", "a|b|c"),
        ("select (select max(n) from a), substring(x from (select n from b)) from c", "a|b|c"),
        ("pivot t on a, b using sum(x), max(y)", "t"),
        ("select * from t pivot (sum(x) for y in (1, 2)), u", "t|u"),
        ("select t.from, t.table from t", "t"),
        ("from 'a.csv' join read_parquet(['b', 'c'], filename = 'no') using (id)", "a.csv|b|c"),
        ("select * from read_csv('a' || x)", "a|?"),
        ("select * from my_macro()", "?"),
        ("select random()", "?"),
    ],
)
def test_the_inputs_of_a_select_are_found(sql, expected):
    found = inputs_of(sql, "duckdb")
    assert "|".join([*map(".".join, found.tables), *found.files, *"?" * found.is_open]) == expected
