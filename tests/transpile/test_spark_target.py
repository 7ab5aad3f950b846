"""Statements and scripts in DuckDB's dialect, on Spark. Those that need Delta run on Sail."""

import shutil

import pytest
from conftest import ROOT
from engines import raw
from spark_server import schema_on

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
        create or replace view d (h) as from c;
        create temp view e as from d where h > 1
    """
    run_on_both(shop, spark, script + "; drop view e", "from d order by h")


def test_text_of_another_collation_compares_by_its_bytes(shop, spark):
    spark.sql("create table t using parquet as select collate(col1, 'UTF8_LCASE') as s from values 'a', 'A', 'B'")
    shop.profile(spark.profile)
    with shop.api as project:
        found = project.query("select distinct s, s = 'a' as is_a from t order by s").to_pydict()
    assert found == {"s": ["A", "B", "a"], "is_a": [False, False, True]}
