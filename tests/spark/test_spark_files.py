"""Files that Spark reads and writes by itself, and whole projects, beside DuckDB."""

import datetime as dt
import gzip
import json
import runpy
import shutil

import pytest
from conftest import ROOT, Shop
from spark_server import running_sail

import sqlpipe
from sqlpipe.connections.formats.csv.records import Dialect
from sqlpipe.connections.spark import files, regular
from sqlpipe.connections.spark.database import Spark
from sqlpipe.connections.spark.places import OutOfReach
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.spec.control import Control


@pytest.fixture
def direct(monkeypatch):
    """Fails a test in which rows are sent to the cluster, or fetched from it in bulk."""

    def refuse(*_, **__):
        raise AssertionError("rows passed through sqlpipe")

    monkeypatch.setattr(SparkSession, "append", refuse)
    monkeypatch.setattr(SparkSession, "read", refuse)


def rows(shop, sql, target):
    with sqlpipe.Project(shop.folder, target=target) as project:
        table = project.query(sql)
    return table.column_names, sorted(map(repr, table.to_pylist()))


def both(shop, spark, **settings):
    outputs = {"duckdb": {"type": "duckdb", "path": "warehouse.duckdb"}, "spark": spark.profile | settings}
    shop.write("profiles.yml", {"shop": {"target": "spark", "outputs": outputs}})


FILES = {
    "plain.csv": ('id,code,price,day,at,ok,note\n1,007,1.50,2024-01-31,2024-01-31 10:00:00.5,true,""\n\n,,,,,,\n'
    '-2,12, .25 ,,2024-02-01T00:00,FALSE,"two\nlines, ""quoted"" \\"\n', {}),
    "excel.csv": ("\ufeffNr;Betrag;Datum\r\n1;1.234,50;31.01.2024\r\n2;(3,00);1.2.2024\r\n", {}),
    "nulls.csv.gz": (gzip.compress(b"a,b\nNA,x\n2,NA\n"), {"null_values": ["NA"], "columns": {"a": "double"}}),
    "odd [1].tsv": ("a\tb c\n1\t2024-01-01 10:00+02\n", {}),
}  # fmt: skip


@pytest.mark.parametrize("name", FILES)
def test_delimited_text_is_read_as_duckdb_reads_it(shop, spark, direct, name):
    both(shop, spark)
    content, options = FILES[name]
    shop.write(f"in/{name}", content if isinstance(content, bytes) else content.encode())
    shop.write("models/data.yml", {"datasets": {"d": {"path": f"in/*{name[name.index('.') :]}", **options}}})
    sql = "select * from {{ dataset('d') }}"
    assert rows(shop, sql, "spark") == rows(shop, sql, "duckdb")


@pytest.mark.parametrize(
    ("last", "complaint"),
    [(b"1.5,x\n", "the value '1.5' is not a BIGINT"), (b"1,x,y\n", "Malformed")],
)
def test_a_bad_row_past_the_first_lines_is_an_error(shop, spark, direct, monkeypatch, last, complaint):
    both(shop, spark)
    monkeypatch.setattr("sqlpipe.connections.spark.text._HEAD_BYTES", 100)
    shop.write("in.csv", b"a,b\n" + b"1,x\n" * 100 + last)
    assert complaint in shop.copy({"path": "in.csv"}, {"table": "t"}, ok=False, mode="replace").error
    assert spark.sql("show tables") == []


def test_text_that_spark_would_misread_is_found_past_the_first_lines(spark, tmp_path):
    """The regular file holds each form that the cluster is to read by itself."""
    sound = b'a,b\n1,"x, ""y""\n\nz"\n"",c:\\d\n'
    odd = (b"2,x\r\n3,y\n", b'2, "x"\n', b'2,"x\n3,y\n', b'2,"c:\\\\d"\n', b"2,\xe9\n")
    texts = [sound + last for last in (b"", *odd)]
    texts += [b'a,b\r\n1,"x\ny"\r\n' + last for last in (b"", b"2,x\n3,y\r\n", b'2,"x\r\ny"\r\n')]
    refused = []
    with Spark("", Spark.Settings(url=spark.url), tmp_path).session(Control()) as session:
        for number, text in enumerate(texts):
            (file := tmp_path / str(number)).write_bytes(text)
            try:
                regular.require(session, files.loader(session, [str(file)], {}), text[:9], Dialect(","), "\\")
            except OutOfReach:
                refused.append(number)
    assert refused == [1, 2, 3, 4, 5, 7, 8]


def test_a_later_file_with_its_columns_in_another_order_is_an_error(shop, spark, direct, monkeypatch):
    both(shop, spark)
    monkeypatch.setattr("sqlpipe.connections.spark.text._HEADS", 1)
    shop.write("in/1.csv", "a,b\nx,y\n")
    shop.write("in/2.csv", "b,a\ny,x\n")
    assert "header does not conform" in shop.copy({"path": "in/*.csv"}, {"table": "t"}, ok=False, mode="replace").error


def test_a_delimiter_at_the_end_of_each_line_is_no_column(shop, sail):
    shop.profile(sail.profile)
    shop.write("in.csv", "a,b,\n1,x,\n")
    shop.copy({"path": "in.csv"}, {"table": "t"}, mode="replace")
    assert sail.sql("select * from t") == [(1, "x")]


def test_what_the_cluster_cannot_read_is_sent_to_it(shop, spark):
    both(shop, spark, shares_files=False)
    shop.write("in.csv", "Report\n\na,b\n1,x\n2,y\n")
    shop.copy({"path": "in.csv"}, {"table": "t"}, mode="replace")
    shop.copy({"table": "t"}, {"path": "out.csv"}, mode="replace")
    assert sorted((shop.folder / "out.csv").read_text().splitlines()) == ["1,x", "2,y", "a,b"]


def test_the_cluster_writes_a_partitioned_lake_that_both_engines_read(shop, spark, direct):
    both(shop, spark)
    config = "materialized='external', location='lake/', partition_by='code', incremental_strategy='insert_overwrite'"
    shop.write("models/m.sql", f"{{{{ config({config}) }}}} select code, id, moment from given")
    shop.write("models/data.yml", {"datasets": {"lake": {"path": "lake/"}}})
    for values in ("(1, '007'), (2, 'a b/c'), (3, null)", "(4, '007'), (5, 'Köln')"):
        moment = "timestamp_ntz '2024-03-31 02:30:00'"
        spark.sql(f"create or replace view given as select *, {moment} as moment from values {values} as t(id, code)")
        shop.build()
    found = rows(shop, sql := "select * from {{ dataset('lake') }}", "spark")
    assert found == rows(shop, sql, "duckdb")
    moment = dt.datetime(2024, 3, 31, 2, 30)
    wanted = [(2, "a b/c"), (3, None), (4, "007"), (5, "Köln")]
    assert found[1] == sorted(repr({"code": code, "id": id, "moment": moment}) for id, code in wanted)
    assert len(list(shop.folder.glob("lake/**/*.parquet"))) == 4


def test_the_cluster_reads_and_writes_in_s3_with_its_own_credentials(shop, in_s3, direct, tmp_path_factory):
    """On Sail, since Apache Spark comes with no client for S3."""
    own = {"AWS_ENDPOINT": in_s3.profile["endpoint"], "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
    own |= {"AWS_ACCESS_KEY_ID": "cluster", "AWS_SECRET_ACCESS_KEY": "throwaway"}
    shop.write("models/in.yml", {"datasets": {"out": {"connection": "lake", "path": "out/"}}})
    config = "materialized='external', connection='lake', location='out/', incremental_strategy='append'"
    shop.write("models/m.sql", f"{{{{ config({config}) }}}} select 1 as id")
    with running_sail(tmp_path_factory.mktemp("sail"), **own) as url:
        shop.profile({"type": "spark", "url": url}, lake=in_s3.profile)
        shop.build()
        shop.build()
        assert rows(shop, "from {{ dataset('out') }}", "dev")[1] == ["{'id': 1}"] * 2
    shop.profile(lake=in_s3.profile)
    assert rows(shop, "from {{ dataset('out') }}", "dev")[1] == ["{'id': 1}"] * 2


DAYS = (("2027-01-03", 300), ("2027-01-02", 400))


@pytest.fixture
def customers(tmp_path, spark):
    """The root project, with two days' files, of which the earlier comes late."""
    shop = Shop(tmp_path / "root")
    for name in ("models", "macros", "data_tests", "pipelines"):
        shutil.copytree(ROOT / name, shop.folder / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, shop.folder)
    write = runpy.run_path(str(ROOT / "demo/customers.py"))["write"]
    for day, size in DAYS:
        write(shop.folder / "data/landing", dt.date.fromisoformat(day), size)
        shop.run("daily_customers", {"day": day})
    return shop


def test_the_root_project_gives_the_same_rows(customers, spark, direct, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", spark.url)
    monkeypatch.setenv("SPARK_SCHEMA", spark.name)
    with sqlpipe.Project(customers.folder, target="spark") as project:
        for day, _ in DAYS:
            run = project.run("daily_customers", {"day": day})
            assert run.succeeded, run.error
    found = rows(customers, "select * from customers", "spark")
    assert found == rows(customers, "select * from customers", "dev")
    assert len(found[1]) > 300


def test_the_customer_flow_gives_the_same_rows(customers, spark, direct, tmp_path):
    leftovers = shutil.ignore_patterns(".sqlpipe", "*.duckdb", "lake", "archive")
    factory = Shop(shutil.copytree(ROOT / "examples/factory", tmp_path / "factory", ignore=leftovers))
    factory.profile(
        spark.profile, ls_blob={"type": "files", "path": "blob"}, ls_sql=spark.profile | {"merge": "rewrite"}
    )
    table = factory.folder / "dataset/ds_table.json"
    table.write_text(table.read_text().replace('"dbo"', json.dumps(spark.name)))
    spark.sql(
        "create table Customers (customer_id string, name string, email string, phone string, born date, joined date, "
        "spend decimal(12,2), as_of date, age bigint, tenure_days bigint, age_group string, segment string) "
        "using parquet"
    )
    for day, _ in DAYS:
        shutil.copy(customers.folder / f"data/landing/done/customers_{day}.csv", factory.folder / "blob/inbox")
        factory.run("pl_daily_customers", {"day": day})
    assert rows(factory, "select * from Customers", "dev") == rows(customers, "select * from customers", "dev")


def test_a_flow_reads_and_writes_its_files_on_the_cluster(shop, spark, direct):
    both(shop, spark)
    shop.write("in/a.csv", 'id,kind,note\n1,x,"a, ""b"""\n2,y, c\n3,x,\n')
    script = """
        source(output(id as integer, kind as string, note as string)) ~> In
        In derive(twice = id * 2) ~> Wide
        Wide aggregate(groupBy(kind), total = sum(twice)) ~> Totals
        Totals sink() ~> Summary
        Wide sort(desc(id, true)) ~> Sorted
        Sorted sink(partitionFileNames: ['all.csv'], partitionBy('hash', 1)) ~> One
        Wide sink(partitionBy('key', 0, kind), truncate: true) ~> Parts
    """
    text = {"connection": "files", "format": "csv", "header": True}
    datasets = {"In": text | {"folder": "in"}, "One": text | {"folder": "one"}}
    datasets |= {"Parts": {"connection": "files", "format": "json", "folder": "parts"}}
    datasets["Summary"] = {"connection": "files", "format": "parquet", "folder": "summary"}
    flow = {"name": "flow", "dataflow": {"script": script, "datasets": datasets}}
    shop.write("pipelines/job.yml", {"compat": "adf", "activities": [flow]})
    found = []
    for target in ({"type": "duckdb"}, spark.profile):
        shop.profile(target, files={"type": "files", "path": "."})
        shop.run("job")
        parts = shop.sql(f"from read_json('{shop.folder}/parts/*/*', hive_partitioning = true) order by id")
        totals = shop.sql(f"from read_parquet('{shop.folder}/summary/*') order by 1")
        found.append(((shop.folder / "one/all.csv").read_text(), parts, totals))
        shutil.rmtree(shop.folder / "summary")
    assert found[0] == found[1]
    assert found[1][2] == [("x", 8), ("y", 4)]
    assert [file.name for file in (shop.folder / "one").iterdir()] == ["all.csv"]
