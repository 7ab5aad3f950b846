"""Statements and scripts in DuckDB's dialect, on Spark. Those that need Delta run on Sail."""

from engines import raw

from sqlpipe.sql.lexer import split_statements


def run_on_both(shop, schema, script, query):
    shop.sql(script)
    wanted = shop.sql(query)
    shop.profile(schema.profile)
    with shop.api as project:
        project.query(raw(script))
        assert [tuple(row.values()) for row in project.query(query).to_pylist()] == wanted != []


def test_statements_make_and_change_tables(shop, spark):
    script = """
        create table a (id int, name varchar default 'it''s', tags text[]);
        insert into a values (0, 'gone', null);
        truncate a;
        insert into a (id, tags) values (1.5, list_transform([1], lambda n: n / 2)), (7 // 2, []);
        insert into a by name select 'x' as name, '4' as id;
        alter table a add column price decimal(5, 1);
        create or replace table b as select 1 as n;
        create or replace table b as select id / 2 as half, name, tags, price from a;
        alter table b rename to c;
        drop table a;
        create or replace view d (h) as from c
    """
    run_on_both(shop, spark, script, "from d order by h")


def test_text_of_another_collation_compares_by_its_bytes(shop, spark):
    spark.sql("create table t using parquet as select collate(col1, 'UTF8_LCASE') as s from values 'a', 'A', 'B'")
    shop.profile(spark.profile)
    with shop.api as project:
        found = project.query("select distinct s, s = 'a' as is_a from t order by s").to_pydict()
    assert found == {"s": ["A", "B", "a"], "is_a": [False, False, True]}


def test_a_compiled_script_runs_twice_and_builds_the_same_rows(shop, spark):
    shop.write("seeds/rates.csv", "item,rate\nit's ${x},0.25\ntea,\n")
    halves = "select item, rate / 2 as half from {{ ref('rates') }}"
    shop.write("models/halves.sql", "{{ config(materialized='table') }}" + halves)
    shop.write("models/known.sql", "from {{ ref('halves') }} where half > 0")
    script = shop.cli("compile", "--to", "spark").out.replace("`default`", spark.name)
    for _ in range(2):
        spark.sql(*split_statements(script, "spark"))
    assert spark.sql("select * from known") == [("it's ${x}", 0.125)]


def test_rows_are_merged_and_deleted_where_the_format_can(shop, sail):
    shop.profile(sail.profile)
    shop.write("models/t.sql", "{{ config(materialized='table') }} select range as id, 0.5 as n from range(4)")
    shop.cli("build")
    script = """
        merge into t using (select range * 3 as id from range(3)) s using (id)
        when matched and s.id > 0 then update set n = s.id / 2 when not matched then insert values (s.id, 7 // 2);
        delete from t where id / 2 = 0.5;
        update t set n = n * 2.5 where id = 0
    """
    with shop.api as project:
        project.query(script)
        assert project.query("select id, n::text n from t order by id").to_pydict() == {
            "id": [0, 2, 3, 6],
            "n": ["1.3", "0.5", "1.5", "3.0"],
        }
