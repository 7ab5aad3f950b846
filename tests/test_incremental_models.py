"""Watermarks in models and catalogues, and the copy command."""

import sqlite3
from contextlib import closing

import pytest

from sqlpipe import Refused

CONFIG = "{{ config(materialized='incremental', cursor='at', unique_key='id'%s) }}\n"
SALES = """
create table sales as
select n as id, n % 3 as shop, 'v' || n as v, timestamp '2026-01-01' + n * interval '1 day' as at
from generate_series(1, 30) n
"""


@pytest.fixture
def erp(shop, postgres):
    postgres.sql(SALES)
    shop.profile(erp=postgres.profile)
    shop.write("models/d.yml", {"datasets": {"sales": {"connection": "erp", "table": "sales"}}})
    return postgres


def counts(shop, **options):
    output = shop.build("m", **options).step("m").output
    return output["rows_read"], output["rows_written"]


@pytest.mark.parametrize(
    "select",
    [
        "select id, v, \"at\" from {{ dataset('sales') }}",
        "with s as (select id, v, \"at\" from {{ dataset('sales') }}) select * from s where id > 0;",
        "select s.id, s.v, s.at from {{ dataset('sales') }} s left join range(9) r on r.range = s.shop",
        "select s.id, s.v, s.at from {{ dataset('sales') }} as s where {{ new_rows('s.at') }} and id > 0",
    ],
)
@pytest.mark.parametrize("more", ["", ", page_size=7", ", location='lake/m/'"])
def test_only_the_columns_and_rows_that_a_model_needs_leave_the_source(shop, erp, select, more):
    shop.write("models/m.sql", CONFIG % more + select)
    # Reading the column that the model does not name would fail, and so, later, would reading an old row.
    view = "create or replace view sales as select id, shop, {} as v, at, 1 / (id - id) as unused from kept"
    erp.sql("alter table sales rename to kept;" + view.format("v"))
    assert counts(shop) == (30, 30)
    erp.sql("update kept set v = 'new', at = '2026-06-01' where id = 1")
    erp.sql(view.format("v || left('', 1 / (at > '2026-01-30')::int)"))
    assert counts(shop) == (2, 1)
    assert shop.sql("select count(*), min(v) from m") == [(30, "new")]


@pytest.mark.parametrize(
    "select",
    [
        "select shop as id, count(*) as n, max(s.at) as \"at\" from {{ dataset('sales') }} s group by 1",
        "select shop as id, count(*) over (partition by shop) as n, s.at from {{ dataset('sales') }} s",
        "select shop as id, count(*) as n, max(s.at) as \"at\" from {{ dataset('sales') }} s where shop in "
        "(select shop from {{ dataset('sales') }} fresh where {{ new_rows('fresh.at') }}) group by 1",
    ],
)
def test_a_group_is_never_partial(shop, erp, select):
    shop.write("models/m.sql", CONFIG % "" + select)
    shop.build()
    erp.sql("insert into sales values (31, 1, 'x', '2026-06-01')")
    shop.build()
    assert shop.sql("select id, n from m order by id") == [(0, 10), (1, 11), (2, 10)]


@pytest.mark.parametrize(
    ("select", "words"),
    [
        ("from {{ dataset('sales') }} limit 5", "LIMIT"),
        ("with s as (from {{ dataset('sales') }} using sample 5) from s", "sample"),
        (
            "select shop id, max(s.at) as \"at\" from {{ dataset('sales') }} s where {{ new_rows('s.at') }} group by 1",
            "group",
        ),
        (
            "select *, rank() over (order by id) from (from {{ dataset('sales') }} s where {{ new_rows('s.at') }})",
            "group",
        ),
    ],
)
def test_a_select_that_a_watermark_would_break_is_refused(shop, erp, select, words):
    shop.write("models/m.sql", CONFIG % "" + select)
    with pytest.raises(Refused, match=words):
        shop.build()


def test_a_model_must_output_its_cursor(shop, erp):
    shop.write("models/m.sql", CONFIG % "" + "select id from {{ dataset('sales') }}")
    assert "unknown cursor column 'at'" in shop.build(ok=False).error


@pytest.mark.parametrize("how", ["unique_key='id'", "incremental_strategy='append'"])
def test_a_now_column_doubles_nothing_and_keeps_the_checkpoint(shop, erp, how):
    config = f"{{{{ config(materialized='incremental', cursor='at', {how}) }}}}"
    shop.write("models/m.sql", config + "select *, now() as a, '{{ run_started_at }}' as b from {{ dataset('sales') }}")
    shop.build()
    erp.sql("insert into sales values (31, 1, 'x', '2026-06-01')")
    assert [counts(shop)[0] for _ in range(2)] == [2, 1]
    assert shop.sql("select count(*), count(distinct id) from m") == [(31, 31)]


def test_an_edited_model_is_read_again_and_merged_and_a_comment_is_no_edit(shop, erp):
    for rest, expected in [("id > 20", (10, 10)), ("id  >  20 -- recent", (1, 0)), ("id > 0", (30, 20))]:
        shop.write("models/m.sql", CONFIG % "" + "from {{ dataset('sales') }} where " + rest)
        assert counts(shop) == expected
    erp.sql("delete from sales where id > 5")
    assert counts(shop, full_refresh=True) == (5, 5)
    assert counts(shop) == (1, 0)


def test_a_failed_audit_keeps_the_checkpoint_where_it_was(shop, erp):
    shop.write("models/m.sql", CONFIG % "" + "from {{ dataset('sales') }}")
    shop.write("tests/t.sql", "from {{ ref('m') }} where v = 'bad'")
    shop.build()
    erp.sql("insert into sales values (31, 1, 'fine', '2026-05-01'), (32, 1, 'bad', '2026-06-01')")
    shop.build(ok=False)
    assert shop.sql("select count(*) from m") == [(30,)]
    erp.sql("update sales set v = 'mended' where id = 32")
    assert counts(shop) == (3, 2)


def test_a_table_that_was_replaced_in_between_has_no_checkpoint(shop, erp):
    incremental = CONFIG % "" + "from {{ dataset('sales') }}"
    for text in (
        incremental,
        "{{ config(materialized='table') }} from {{ dataset('sales') }} where id = 1",
        incremental,
    ):
        shop.write("models/m.sql", text)
        shop.build()
    assert shop.sql("select count(*) from m") == [(30,)]


def test_a_checkpoint_set_before_the_first_load_is_where_it_starts(shop, erp):
    shop.write("models/m.sql", CONFIG % "" + "from {{ dataset('sales') }}")
    shop.cli("checkpoints", "set", "m", "2026-01-27")
    assert counts(shop) == (5, 5)
    assert "is not a TIMESTAMP" in shop.cli("checkpoints", "set", "m", "soon", code=2).err


def test_a_catalogue_makes_a_model_of_each_row(shop, erp):
    erp.sql(
        "alter table sales add primary key (id);"
        'create table "Order" (id int primary key, note text); insert into "Order" values (1)'
    )
    shop.write("catalogue.csv", 'schema,table,columns,cursor\npublic,sales,"id, at",at\npublic,Order,,\n')
    source = {"connection": "erp", "table": "{{ item.schema }}.{{ item.table }}", "select": "{{ item.columns }}"}
    entry = {
        "each": "catalogue.csv",
        "name": "erp_{{ item.table | lower }}",
        "from": source,
        "cursor": "{{ item.cursor }}",
    }
    lake = entry | {"name": "lake_{{ item.table | lower }}", "to": {"path": "lake/{{ item.table }}/"}}
    shop.write("models/raw.yml", {"copies": [each | {"unique_key": "auto"} for each in (entry, lake)]})
    shop.write(
        "models/m.sql", "select count(*) from {{ ref('erp_sales') }}, {{ ref('erp_order') }}, {{ ref('lake_order') }}"
    )
    assert {step.name: step.rows for step in shop.build("+m").steps} == {
        "erp_sales": 30,
        "erp_order": 1,
        "lake_order": 1,
        "m": None,
    }
    assert shop.sql("from m") == [(30,)]
    assert shop.api.query("from erp_sales").column_names == ["id", "at"]
    assert shop.build("erp_sales").steps[0].output["rows_read"] == 1


def test_a_bad_row_of_a_catalogue_is_named(shop, erp):
    shop.write("catalogue.csv", "table,size\na,10\nb,many\n")
    entry = {
        "each": "catalogue.csv",
        "name": "{{ item.table }}",
        "from": "sales",
        "unique_key": "id",
        "page_size": "{{ item.size }}",
    }
    shop.write("models/raw.yml", {"copies": [entry]})
    with pytest.raises(Refused, match=r"'page_size'.*catalogue\.csv:3"):
        shop.build()


def test_the_copy_command_needs_no_project(shop, postgres):
    (shop.folder / "profiles.yml").unlink()
    shop.write("a.csv", "id,zip\n1,00501\n")
    table = f"{postgres.url}#raw.zips"
    first = shop.cli("copy", "a.csv", table, "--json")
    assert first.json["steps"][0]["output"]["rows_written"] == 1
    assert "--mode" in shop.cli("copy", "a.csv", table, code=2).err
    shop.cli("copy", "a.csv", table, "--mode", "append")
    shop.cli("copy", table, "back.parquet")
    assert shop.sql(f"from '{shop.folder}/back.parquet'") == [(1, "00501")] * 2
    history = (shop.folder / ".sqlpipe/history.sqlite").read_bytes().decode("latin-1")
    assert postgres.profile["password"] not in first.out + first.err + history


@pytest.mark.parametrize(
    ("to", "relation"), [("target:raw.*", "raw.{}"), ("target:raw", "raw.{}"), ("lake/", "'lake/{}/*.parquet'")]
)
def test_the_copy_command_takes_a_whole_schema(shop, erp, to, relation):
    erp.sql(
        "alter table sales add primary key (id); create table more (id int primary key); insert into more values (1)"
    )
    for written in ({"sales": 30, "more": 1}, {"sales": 0, "more": 0}):
        with shop.api as project:
            run = project.copy("erp:public.*", to, unique_key="auto", cursor="id")
            assert {step.name: step.rows for step in run.steps} == written
    assert shop.api.query(f"from {relation.format('sales')}").num_rows == 30


@pytest.fixture(params=["duckdb", "postgres"])
def target(request, shop, erp, other_postgres):
    """Each kind of target, with a way to run SQL on it."""
    if request.param == "duckdb":
        return shop
    shop.profile(other_postgres.profile, erp=erp.profile)
    return other_postgres


@pytest.mark.parametrize(
    "config", [CONFIG % "", "{{ config(materialized='incremental', incremental_strategy='append') }}"]
)
def test_a_view_that_becomes_incremental_is_built_as_a_table(shop, target, config):
    shop.write("models/s.sql", "{{ config(materialized='table') }} from {{ dataset('sales') }}")
    for head in (config, "", config):
        shop.write("models/m.sql", head + "from {{ ref('s') }}")
        shop.build()
    assert target.sql("select count(*) from s") == [(30,)]
    target.sql("delete from s")
    assert target.sql("select count(*) from m") == [(30,)]


def test_in_a_dbt_merge_rows_with_a_null_key_are_no_duplicates(shop, target):
    config = "{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}"
    shop.write("models/m.sql", config + "from (values (1, 'a'), (1, 'a'), (null, 'b'), (null, 'c')) t(id, v)")
    assert [counts(shop) for _ in range(2)] == [(4, 3), (4, 2)]


@pytest.mark.parametrize("password", ["se/cret99", "se@cret99", "se#cret99"])
def test_a_password_that_would_spill_out_of_its_url_is_refused_unseen(shop, postgres, password):
    shop.write("a.csv", "id\n1\n")
    url = postgres.url.replace(postgres.profile["password"], password)
    with shop.api as project, pytest.raises(Refused, match="escaped") as refusal:
        project.copy("a.csv", f"{url}#t")
    assert "cret99" not in str(refusal.value)


@pytest.mark.parametrize("more", ["", ", cursor='at'"])
def test_deletes_spare_the_rows_that_is_incremental_left_out(shop, erp, target, more):
    config = f"{{{{ config(materialized='incremental', unique_key='id', deletes='remove'{more}) }}}}"
    rest = "{% if is_incremental() %} where s.at >= (select max(t.at) from {{ this }} t) {% endif %}"
    shop.write("models/m.sql", config + "from {{ dataset('sales') }} s" + rest)
    shop.build()
    erp.sql("delete from sales where id = 3")
    assert shop.build().step("m").output["rows_deleted"] == 1
    assert target.sql("select count(*) from m") == [(29,)]


def test_a_where_widened_in_a_view_above_reads_again(shop, target):
    shop.write("models/raw.sql", "{{ config(materialized='table') }} from {{ dataset('sales') }}")
    shop.write("models/between.sql", "from {{ ref('staged') }}")
    shop.write("models/m.sql", CONFIG % "" + "from {{ ref('between') }}")
    for least, expected in [(20, 10), (20, 1), (0, 30)]:
        shop.write("models/staged.sql", f"from {{{{ ref('raw') }}}} where id > {least}")
        assert shop.build().step("m").output["rows_read"] == expected


def test_a_late_serial_id_reaches_the_models_below(shop, erp, target):
    config = "{{ config(materialized='incremental', cursor='id', unique_key='id') }}"
    shop.write("models/raw.sql", config + "from {{ dataset('sales') }}")
    shop.write("models/m.sql", config + "from {{ ref('raw') }}")
    shop.build()
    with erp.connect() as slow:
        slow.execute("insert into sales (id) values (31)")
        erp.sql("insert into sales (id) values (32)")
        shop.build()
    shop.build()
    assert target.sql("select count(*) from m") == [(32,)]
    assert counts(shop) == (1, 0)


def test_a_model_overlaps_times_that_sqlite_keeps_as_text(shop):
    shop.profile(app={"type": "sqlite", "path": "app.db"})
    shop.write("models/d.yml", {"datasets": {"t": {"connection": "app", "table": "t"}}})
    shop.write("models/m.sql", CONFIG % "" + "from {{ dataset('t') }} where id > 0")
    with closing(sqlite3.connect(shop.folder / "app.db", isolation_level=None)) as app:
        app.execute("create table t (id integer, at text)")
        for row in [(1, "2026-01-01 10:00:00"), (2, "2026-01-01 09:30:00")]:
            app.execute("insert into t values (?, ?)", row)
            shop.build()
    assert shop.sql("select count(*) from m") == [(2,)]


def test_the_pages_of_a_plain_select_resume_at_the_source(shop, erp, target):
    erp.sql(
        "alter table sales rename to kept; create index on kept (at nulls first, id nulls first);"
        "insert into kept select n, 0, repeat('v', 4000), '2026-03-01' from generate_series(31, 3000) n; analyze kept"
    )
    view = "create or replace view sales as select id, v || left('', 1 / ({})::int) as v, at from kept"
    select = "with s as (from {{ dataset('sales') }}) select id, v as \"Note\", s.at from s"
    shop.write("models/m.sql", CONFIG % ", page_size=500" + select)
    erp.sql(view.format("id < 2990"))
    shop.build(ok=False)
    erp.sql(view.format("id > 400"))
    assert counts(shop)[1] == 3000
    assert target.sql('select "Note" from m where id = 7') == [("v7",)]


@pytest.mark.parametrize(
    ("select", "rows"),
    [
        ("select v as id, id as v from {} where id = 1", [("v1", 1)]),
        ("select distinct shop // 9 from {}", [(0,)]),
        ("select id from {} using sample 0", []),
        ("select id from (select id, unnest([]) from {})", []),
        ("select id from {} s semi join (select 1 as id) using (id)", [(1,)]),
    ],
)
def test_a_select_that_does_more_than_pick_columns_is_computed(shop, erp, select, rows):
    shop.write("models/m.sql", "{{ config(materialized='table') }}" + select.format("{{ dataset('sales') }}"))
    shop.build()
    assert shop.sql("from m") == rows


def test_two_tables_of_a_schema_never_share_a_destination(shop, erp):
    erp.sql('create table "Sales" (id int)')
    with shop.api as project, pytest.raises(Refused, match="would both go to"):
        project.copy("erp:public.*", "target:raw")
