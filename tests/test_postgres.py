"""What is particular to Postgres. The contract suite has what it shares with other databases."""


def test_models_build_on_a_postgres_target(shop, postgres):
    shop.profile(postgres.profile | {"schema": "analytics"})
    shop.write("sqlpipe.yml", {"dialect": "postgres"})
    shop.write("seeds/people.csv", "id,name,born\n1,Ann,1990-01-02\n2,,\n")
    shop.write("models/named.sql", "select * from {{ ref('people') }} where name is not null")
    shop.write("models/tally.sql", "{{ config(materialized='table') }} select count(*) as n from {{ ref('named') }}")
    for _ in range(2):
        shop.build()
    assert postgres.sql("select n from analytics.tally") == [(1,)]
    assert shop.cli("query", "select sum(n) / 4 as q, 'a' as t from tally", "--json").json["rows"] == [[0.25, "a"]]


def test_a_table_goes_out_and_back_by_its_watermark(shop, postgres):
    shop.profile(erp=postgres.profile)
    postgres.sql("create table a (id int primary key, name text, at timestamptz); insert into a values (1, '', now())")
    for statement in ("select", "update a set name = 'x'; insert into a values (2, null, now())"):
        postgres.sql(statement)
        shop.copy({"connection": "erp", "table": "a"}, {"table": "a"}, cursor="at", unique_key="auto")
        shop.copy({"table": "a"}, {"connection": "erp", "table": "b"}, cursor="at", unique_key="id", page_size=1)
        shop.copy({"connection": "erp", "table": "b"}, {"connection": "erp", "table": "c"}, unique_key="id")
        for table in "bc":
            assert postgres.sql(f"table {table} except all table a") == []
            assert postgres.sql(f"table a except all table {table}") == []
