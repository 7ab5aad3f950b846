"""A project in DuckDB's dialect, run on a Postgres target."""

import datetime as dt
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
from conftest import ROOT
from engines import load_tables, two_targets
from sqlserver_double import assert_valid

import sqlpipe
from sqlpipe.spec.errors import Refused

TABLE = "{{ config(materialized='table') }}\n"
LOCAL = "{{ config(materialized='table', engine='duckdb') }}\n"


@pytest.fixture
def shop(shop, postgres):
    two_targets(shop, postgres)
    load_tables(shop, postgres)
    return shop


def on(shop, target, method, *arguments, **options):
    with sqlpipe.Project(shop.folder, target) as project:
        return getattr(project, method)(*arguments, **options)


def build_both(shop, *models):
    for target in ("dev", "prod"):
        run = on(shop, target, "build")
        assert run.succeeded, run.error
    for model in models:
        difference = on(shop, "dev", "diff", model, "prod")
        assert not difference, difference
        assert difference.totals["prod"]


def made(postgres):
    names = postgres.sql("select table_name from information_schema.tables where table_schema = 'public'")
    return {name for (name,) in names} - {"v", "sales", "shops"}


def write_models(shop):
    shop.write("seeds/rates.csv", "Item,rate\ntea,0.2\nCoffee,0.05\n")
    shop.write(
        "models/priced.sql",
        "select s.*, units * price * (1 + rate) as Gross from sales s left join {{ ref('rates') }} using (item)",
    )
    shop.write("models/kept.sql", "{{ config(materialized='ephemeral') }} from {{ ref('priced') }} where units > 0")
    shop.write(
        "models/totals.sql",
        TABLE + "select shop, sum(units) units, sum(price) price, sum(gross) gross from {{ ref('kept') }} group by all",
    )
    shop.write(
        "models/pairs.sql", TABLE + "select shop, units // 2 as pairs, price * 2 as twice from {{ ref('totals') }}"
    )
    shop.write(
        "models/latest.sql",
        "{{ config(materialized='incremental', cursor='sold', unique_key='id') }}\n"
        "select s.id, s.sold, units / 2 as half from sales s where {{ new_rows('S.Sold') }}",
    )
    tests = [
        "not_null",
        {"accepted_values": {"values": [0, 1, 2, 8]}},
        {"relationships": {"to": "ref('pairs')", "field": "pairs"}},
    ]
    columns = [{"name": "Shop", "tests": ["unique"]}, {"name": "pairs", "tests": tests}]
    shop.write("models/schema.yml", {"models": [{"name": "pairs", "columns": columns}]})
    shop.write("tests/halves.sql", "from {{ ref('latest') }} where id = 1 and half <> 1.5")


def test_models_and_tests_give_equal_tables_and_types(shop, postgres):
    write_models(shop)
    build_both(shop, "priced", "totals", "pairs", "latest")
    for run in (shop.sql, postgres.sql):
        run("insert into sales values (8, 'east', 'tea', 1, 1, '2024-05-01')")
    build_both(shop, "totals", "latest")
    types = postgres.sql(
        "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'totals'::regclass and attnum > 1"
    )
    assert types[:2] == [("numeric(39,0)",), ("numeric(38,2)",)]


def test_a_line_of_ephemeral_models_builds_and_compiles(shop):
    ephemeral = "{{ config(materialized='ephemeral') }} "
    shop.write("models/base.sql", ephemeral + "with s as (from sales where units > 0) from s;")
    shop.write(
        "models/big.sql", ephemeral + "with s as (from {{ ref('base') }}) from s order by price desc, id limit 3"
    )
    shop.write("models/both.sql", ephemeral + "from {{ ref('base') }} b semi join {{ ref('big') }} g using (shop)")
    select = "select b.id, b.units / 2 half from {{ ref('both') }} b where id in (select id from {{ ref('big') }})"
    shop.write("models/top.sql", TABLE + select)
    shop.write("models/local.sql", LOCAL + select.replace("'both'", "'above'").replace("'big'", "'top'"))
    shop.write("models/above.sql", ephemeral + "select id, half units from {{ ref('top') }}")
    shop.write("models/schema.yml", {"models": [{"name": "both", "columns": [{"name": "id", "tests": ["unique"]}]}]})
    build_both(shop, "top", "local")
    script = shop.cli("compile", "--to", "tsql").out
    assert "TOP (3)" in script
    assert_valid([script])


def test_every_refusal_comes_at_once_with_its_line_and_nothing_runs(shop, postgres):
    shop.write("models/fine.sql", TABLE + "select id, sold - interval 1 day as due, sold from sales")
    shop.write(
        "models/hashed.sql", "select\n    id,\n    hash(id) as h,\n    soundex('a') as s\nfrom {{ ref('fine') }}"
    )
    shop.write("models/typed.sql", "-- by type\nselect id,\n  (due - sold)::varchar as gap\nfrom {{ ref('fine') }}")
    shop.write("models/below.sql", "select levenshtein(s, s) from {{ ref('hashed') }}")
    shop.write(
        "pipelines/job.yml",
        {"activities": [{"name": "first", "sql": "create table x (a int)"}, {"name": "call", "pipeline": "inner"}]},
    )
    shop.write(
        "pipelines/inner.yml",
        "activities:\n  - name: all\n    build: {}\n  - name: odd\n    sql: select bar(1, 2, 3)\n",
    )
    expected = (
        "hashed.sql:3: hash()",
        "hashed.sql:4: soundex()",
        "typed.sql:3: a cast from INTERVAL",
        "below.sql:1: levenshtein()",
    )
    for command in (["build"], ["run", "job"], ["check", "--connect"]):
        errors = shop.cli(*command, "--target", "prod", code=2).err
        assert all(words in errors for words in (*expected, "engine: duckdb")), errors
        assert ("inner.yml:5: bar()" in errors) == (command != ["build"]), errors
    assert made(postgres) == set()


def test_a_wrong_column_fails_only_its_model_but_check_finds_it(shop, postgres):
    shop.write("models/good.sql", TABLE + "select id from sales")
    shop.write("models/bad.sql", "select id,\n  idd from {{ ref('good') }}")
    (problem,) = on(shop, "prod", "check", connect=True).problems
    assert "bad.sql:2" in problem
    assert not on(shop, "prod", "build").succeeded
    assert made(postgres) == {"good"}


def test_engine_duckdb_computes_a_model_locally(shop, postgres):
    shop.write("models/base.sql", "select id, item, sold from sales")
    shop.write("models/hashed.sql", LOCAL + "select id, levenshtein(item, 'tea') as far from {{ ref('base') }}")
    shop.write("models/after.sql", "select far / 2 as half from {{ ref('hashed') }}")
    shop.write(
        "models/growing.sql",
        "{{ config(materialized='incremental', engine='duckdb') }}\n"
        "select id, levenshtein(item, 'x') as far from {{ ref('base') }}\n"
        "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
    )
    shop.write(
        "models/marked.sql",
        "{{ config(materialized='incremental', engine='duckdb', cursor='sold', unique_key='id') }}\n"
        "select id, sold, bar(id, 0, 9) as chart from {{ ref('base') }}",
    )
    shop.write("models/schema.yml", {"models": [{"name": "hashed", "columns": [{"name": "id", "tests": ["unique"]}]}]})
    build_both(shop, "hashed", "after")
    for run in (shop.sql, postgres.sql):
        run("insert into sales values (8, 'east', 'tee', 1, 1, '2024-05-01')")
    build_both(shop, "hashed", "growing", "marked")
    assert postgres.sql("select count(*) from growing") == [(8,)]


def test_engine_duckdb_needs_a_table(shop):
    shop.write("models/m.sql", "{{ config(engine='duckdb') }} select 1")
    with pytest.raises(Refused, match="'engine' needs materialized='table'"):
        on(shop, "prod", "build")


def test_datasets_of_files_and_of_queries(shop):
    shop.write("data/stock.csv", "Item,On hand\ntea,7\nCoffee,3\n")
    datasets = {"stock": {"path": "data/stock.csv"}, "halves": {"query": "select item, units / 2 as half from sales"}}
    shop.write("models/datasets.yml", {"datasets": datasets})
    join = """select item, "on hand" / 2 + half as n
        from {{ dataset('stock') }} join {{ dataset('halves') }} h using (item)"""
    shop.write("models/m.sql", TABLE + join)
    build_both(shop, "m")
    shop.write("models/m.sql", join)
    with pytest.raises(Refused, match="a view on Postgres cannot read data/stock"):
        on(shop, "prod", "build")


STATEMENTS = """
    create schema if not exists work;
    create or replace table work.Stock (
        Item varchar primary key, Units integer not null default 1.6,
        worth decimal(8, 2), check (units > -99));
    insert into work.stock (item, worth) values ('tea', 2.555), ('milk', 7 / 2);
    insert into work.stock by name select 2.5::double as units, 'jam' as item;
    insert into work.stock values ('tea', 5, default) on conflict (item) do update set units = units + excluded.units;
    create temp table fresh as select item, sum(units) as units from sales where item is not null group by all;
    merge into work.stock t using fresh s on t.item = s.item
        when matched and s.units > 100 then delete
        when matched then update set units = t.units + s.units / 4
        when not matched and s.units is not null then insert (item, units) values (s.item, units);
    merge into work.stock using (select 'jam' as item, 9 as units, 1 as worth) s
        using (item) when matched then update;
    alter table work.stock add column Note varchar default 'none';
    alter table work.stock rename column note to Remark;
    update work.stock set remark = upper(f.item) from fresh f where f.item = stock.item;
    update work.stock s set worth = units / 3, remark = item || worth where item < 'j';
    delete from work.stock using fresh where stock.item = fresh.item and fresh.item > 'z';
    create index by_units on work.stock (UNITS);
    create or replace view work.seen(a, b) as select item, remark from work.stock;
    create table work.gone as from work.seen;
    alter table work.gone drop column b;
    alter table work.gone rename to going;
    truncate work.going;
    drop table work.going;
    drop table if exists work.never
"""


def test_statements_that_make_and_change_tables(shop):
    lookup = "select * from work.stock join work.seen on a = item order by item"
    shop.write(
        "pipelines/job.yml", {"activities": [{"name": "change", "sql": STATEMENTS}, {"name": "see", "lookup": lookup}]}
    )
    runs = [on(shop, target, "run", "job") for target in ("dev", "prod")]
    assert all(run.succeeded for run in runs), [run.error for run in runs]
    want, got = (on(shop, target, "query", lookup).to_pylist() for target in ("dev", "prod"))
    assert got == want
    assert [(row["Item"], row["Units"]) for row in got] == [("coffee", 8), ("jam", 9), ("milk", 2), ("tea", 8)]


def test_native_collation_sorts_as_the_database_does(shop, postgres):
    sql = "select distinct item from sales where item is not null order by item"
    assert on(shop, "prod", "query", sql)["item"].to_pylist() == ["Coffee", "coffee", "tea", "éclair"]
    two_targets(shop, postgres, collation="native")
    assert on(shop, "prod", "query", sql)["item"].to_pylist() == ["coffee", "Coffee", "éclair", "tea"]


def test_types_that_only_postgres_has(shop, postgres):
    postgres.sql(
        "create type mood as enum ('sad', 'glad'); create table odd (n numeric, c char(4), m mood, j jsonb);"
        """insert into odd values (1.123456789012, 'ab', 'sad', '{"k": 1}'), (10, 'B', 'glad', null)"""
    )
    found = on(shop, "prod", "query", "select n, n / 2 > 1, c || '|', j ->> 'k' from (from odd) order by m")
    assert [tuple(row.values()) for row in found.to_pylist()] == [
        (10, True, "B|", None),
        (Decimal("1.123456789012"), False, "ab|", "1"),
    ]


def test_sql_in_the_targets_dialect_is_sent_as_written_without_sqlglot(shop, postgres):
    shop.write("sqlpipe.yml", "dialect: postgres\n")
    shop.write("models/m.sql", TABLE + "select 7 / 2 as n, initcap('a b') as s")
    program = "import sqlpipe, sys; assert sqlpipe.Project(sys.argv[1], 'prod').build().succeeded; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, shop.folder], text=True).split()
    assert "sqlglot" not in loaded
    assert postgres.sql("select * from m") == [(3, "A B")]


def test_a_compiled_script_runs_twice_and_builds_the_same_tables(shop, postgres):
    write_models(shop)
    shop.write(
        "models/log.sql",
        "{{ config(materialized='incremental', cursor='id', incremental_strategy='append') }} select id from sales",
    )
    copies = {
        "each": [{"n": 1}],
        "name": "copied",
        "from": {"table": "sales"},
        "unique_key": "id",
        "deletes": "remove",
        "mapping": {"item": "thing"},
    }
    shop.write("models/copies.yml", {"copies": [copies]})
    script = shop.cli("compile", "--to", "postgres").out
    assert shop.sql("select count(*) from duckdb_tables()") == [(3,)]
    for change in (
        "select 1",
        "delete from sales where id = 6; insert into sales values (8, 'east', 'tea', 1, 1, '2024-05-01')",
    ):
        for run in (shop.sql, postgres.sql):
            run(change)
        postgres.sql(script)
        on(shop, "dev", "build")
        for model in ("priced", "totals", "pairs", "latest", "log", "copied"):
            assert not on(shop, "dev", "diff", model, "prod"), model


def test_compile_takes_declared_types_when_there_is_no_table(shop):
    source = {"name": "erp", "tables": [{"name": "bills", "columns": [{"name": "due", "data_type": "date"}]}]}
    datasets = {"later": {"path": "not-yet.csv", "columns": {"n": "integer"}}, "vague": {"path": "vague.csv"}}
    shop.write("models/schema.yml", {"sources": [source], "datasets": datasets})
    shop.write(
        "models/m.sql", TABLE + "select due + n as due from {{ source('erp', 'bills') }}, {{ dataset('later') }}"
    )
    script = "\n".join(sql for _, sql in on(shop, "dev", "compile", to="postgres"))
    assert "-- load this from not-yet.csv" in script
    assert 'FROM "erp"."bills"' in script
    assert on(shop, "prod", "compile", inline="select 1 // 2", to="duckdb") == [("inline", "select 1 // 2")]
    with pytest.raises(Refused, match=r"the columns of vague\.csv are not known"):
        on(shop, "dev", "compile", inline="from {{ dataset('vague') }}", to="postgres")
    with pytest.raises(Refused, match="Did you mean 'postgres'"):
        on(shop, "dev", "compile", to="postgre")


def test_diff_shows_the_rows_that_differ(shop, postgres):
    shop.write("models/m.sql", TABLE + "select item, price, units / 3 as third from sales")
    shop.cli("diff", "m", "--against", "prod", code=2)
    build_both(shop, "m")
    postgres.sql("update m set third = third * (1 + 1e-15)")
    assert "No rows differ (7 on dev, 7 on prod)" in shop.cli("diff", "m", "--against", "prod").out
    postgres.sql("update m set item = 'Tea' where price = 2.75; insert into m select * from m where item is null")
    postgres.sql("alter table m add column extra int")
    found = shop.cli("diff", "m", "--against", "prod", "--json", code=1).json
    assert [row[:3] for row in found["rows"]] == [
        ["prod", "Tea", Decimal("2.75")],
        ["dev", "tea", Decimal("2.75")],
        ["prod", None, Decimal("0.99")],
    ]
    assert (found["totals"], found["extra_columns"]) == ({"dev": 7, "prod": 8}, {"dev": [], "prod": ["extra"]})


def test_the_root_projects_pipelines_give_equal_tables(tmp_path_factory, postgres, monkeypatch):
    root = tmp_path_factory.mktemp("root")
    for name in ("models", "macros", "data_tests", "pipelines", "demo"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, root)
    for variable, key in {
        "HOST": "host",
        "PORT": "port",
        "DATABASE": "dbname",
        "USER": "user",
        "PASSWORD": "password",
    }.items():
        monkeypatch.setenv(f"PG{variable}", str(postgres.profile[key]))
    days = [dt.date(2027, 2, 28), dt.date(2027, 3, 1)]
    for day in days:
        subprocess.run(
            [sys.executable, "demo/customers.py", "--day", str(day)], cwd=root, check=True, capture_output=True
        )
    lakes = {}
    for target, lake in (("dev", "lake"), ("postgres", "postgres-lake")):
        with sqlpipe.Project(root, target) as project:
            runs = [project.run("daily_customers", {"day": day}) for day in days]
            runs += [project.run(name) for name in ("replicate", "paged_export")]
            assert all(run.succeeded for run in runs), [run.error for run in runs]
        files = {file.parent.name: file.suffix for file in (root / "data" / lake).glob("*/[!._]*") if file.is_file()}
        with sqlpipe.Project(root, "dev") as project:
            lakes[target] = {
                name: project.query(f"from 'data/{lake}/{name}/*{suffix}' order by all").to_pylist()
                for name, suffix in files.items()
            }
    assert len(lakes["dev"]) > 2
    assert lakes["postgres"] == lakes["dev"]
    with sqlpipe.Project(root, "dev") as project:
        difference = project.diff("customers", "postgres")
    assert not difference
    assert difference.totals["postgres"] > 10
