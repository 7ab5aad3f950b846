"""The write path on Spark. Apache Spark has no Delta here, so MERGE runs on Sail, another Spark Connect server."""

import random
import re
import socket
from decimal import Decimal

import pytest

from sqlpipe.connections.spark.line import Line


def on(shop, schema, **settings):
    shop.profile(schema.profile | settings, local={"type": "duckdb", "path": "local.duckdb"})


def give(shop, *rows):
    values = ", ".join(str(row).replace("None", "NULL") for row in rows)
    shop.sql(f"create or replace table t as from (values {values}) as t(id, part, n)", "local.duckdb")


SOURCE, TO = {"connection": "local", "table": "t"}, {"table": "copied"}


def model(shop, config):
    shop.write("models/data.yml", {"datasets": {"given": SOURCE}})
    shop.write("models/m.sql", f"{{{{ config({config}) }}}} select * from {{{{ dataset('given') }}}}")


def own_tables(schema):
    return [name for _, name, _ in schema.sql("show tables") if name.startswith(("_sqlpipe_stage", "sqlpipe_"))]


def test_values_of_every_type_come_back_as_they_went(shop, spark):
    on(shop, spark)
    values = r"""
        true as "a b", 255::utinyint as u, 18446744073709551615::ubigint as big, 1.10::decimal(5,2) as d,
        'nan'::double as f, 'it''s \ ${env:HOME} `é`' as s, '\x00'::blob as b, date '0001-01-01' as day,
        timestamp '2024-03-31 02:30:00.000001' as t, timestamptz '2024-01-01 00:00:00+02' as z,
        [1, null] as l, {'x y': 'a'} as st, map {'k': 1} as m, time '01:02:03' as clock
    """
    shop.sql(f"create table t as select {values}", "local.duckdb")
    shop.copy(SOURCE, TO, mode="replace")
    shop.copy(TO, {"connection": "local", "table": "back"}, mode="replace")
    as_text = "select columns(*)::text from {}".format
    assert shop.sql(as_text("back"), "local.duckdb") == shop.sql(as_text("t"), "local.duckdb")
    kinds = [kind for _, kind, _ in spark.sql("describe copied")]
    assert kinds[7:11] == ["date", "timestamp_ntz", "timestamp", "array<int>"]


def test_sql_in_sparks_own_words_keeps_values_as_values(shop, spark):
    on(shop, spark)
    shop.write("sqlpipe.yml", "dialect: spark")
    text = "x\\' or '${spark.app.name}\" --"
    sql = """select {{ var('t') }} as bare, '${{ var('u') }}' as inside, "it's" as own, {{ var('n') }} as n"""
    shop.write("models/a.sql", sql)
    shop.write("models/b.sql", "select * from {{ ref('a') }}")
    shop.write(
        "pipelines/job.yml",
        {
            "activities": [{"name": "b", "build": {"vars": {"t": "{{ params.t }}", "u": "{{ params.u }}", "n": -1.5}}}],
            "parameters": {"t": {}, "u": {}},
        },
    )
    shop.run("job", {"t": text, "u": "{spark.app.name}"})
    assert spark.sql("select * from b") == [(text, "${spark.app.name}", "it's", Decimal("-1.5"))]


def test_a_table_that_fails_its_test_is_not_published_nor_is_a_view(shop, spark):
    on(shop, spark)
    model(shop, "materialized='table'")
    shop.write("models/v.sql", "select id + {{ var('more', 0) }} as id from {{ ref('m') }}")
    accepted = {"accepted_values": {"values": [1, 2], "quote": False}}
    tested = [{"name": name, "columns": [{"name": "id", "tests": [accepted]}]} for name in "mv"]
    shop.write("models/tests.yml", {"models": tested})
    give(shop, (1, "a", 1))
    shop.build()
    give(shop, (3, "a", 1))
    assert "not published" in shop.build("m", ok=False).error
    assert "not published" in shop.cli("build", "--select", "v", "--vars", "{more: 5}", code=1).err
    assert spark.sql("select * from v") == [(1,)]
    assert not own_tables(spark)


def test_partition_overwrite_replaces_only_the_partitions_that_have_rows(shop, spark):
    on(shop, spark)
    model(shop, "materialized='incremental', incremental_strategy='insert_overwrite', partition_by='part'")
    give(shop, (1, "a", 1), (2, "a", 1), (3, "b", 1), (4, None, 1))
    shop.build()
    give(shop, (5, "a", 2), (6, "c/d", 2), (7, None, 2))
    assert shop.build().step("m").rows == 3
    wanted = [(3, "b"), (5, "a"), (6, "c/d"), (7, None)]
    assert spark.sql("select id, part from m order by 1") == wanted
    assert len(spark.sql("show partitions m")) == 4
    give(shop, (8, "a", 3), (9, "", 3))
    assert "has empty text" in shop.build(ok=False).error
    assert spark.sql("select id, part from m order by 1") == wanted


def test_a_model_that_is_refused_can_be_computed_in_duckdb(shop, sail):
    on(shop, sail)
    sail.sql("create table given using delta as select 1 as id")
    shop.write("models/in.yml", {"sources": [{"name": sail.name, "tables": [{"name": "given"}]}]})
    config = "{{ config(materialized='table', engine='duckdb') }}"
    shop.write("models/m.sql", f"{config} select hash(id)::text as h from {{{{ source('{sail.name}', 'given') }}}}")
    shop.build()
    assert sail.sql("select h from m") == shop.sql("select hash(1)::text")


def test_partition_overwrite_means_the_same_on_duckdb(shop):
    shop.profile(local={"type": "duckdb", "path": "local.duckdb"})
    model(shop, "materialized='incremental', incremental_strategy='insert_overwrite', partition_by='part'")
    for rows in ([(1, "a", 1), (3, "b", 1), (4, None, 1)], [(5, "a", 2), (7, None, 2)]):
        give(shop, *rows)
        shop.build()
    assert shop.sql("select id from m order by 1") == [(3,), (5,), (7,)]


def test_what_needs_merge_or_a_transaction_is_refused_by_name(shop, spark):
    on(shop, spark)
    spark.sql("create table copied using parquet as select 1 as id, 'a' as part, 1 as n")
    give(shop, (1, "a", 2))
    assert "needs MERGE, which the format parquet lacks" in shop.copy(SOURCE, TO, ok=False, unique_key="id").error
    assert "a watermark on" in shop.copy(SOURCE, TO, ok=False, mode="append", cursor="n").error
    assert "'page_size' on Spark" in shop.copy(SOURCE, TO, ok=False, unique_key="id", page_size=5).error
    assert (
        "Spark has no transactions"
        in shop.run([{"name": "s", "sql": {"sql": "begin", "dialect": "spark"}}], ok=False).error
    )
    assert spark.sql("select n from copied") == [(1,)]


STRATEGIES = {
    "merge": {"unique_key": "id", "latest_by": "n"},
    "deletes": {"unique_key": "id", "deletes": "remove"},
    "marked": {"unique_key": "id", "deletes": "mark"},
    "groups": {"replace_by": "part"},
    "watermark": {"unique_key": "id", "cursor": "n"},
}


def agree_with_duckdb(shop, schema, strategy, loads):
    chance = random.Random(strategy)
    fields = "id, part, n" + ", _deleted_at is null" * (strategy == "marked")
    for load in range(loads):
        ids = chance.sample([None, *range(6)], 4)
        low = load * 2 * (strategy == "watermark")
        give(
            shop,
            *(
                (each, chance.choice(["a", "b", "c", None][: 3 + bool(at)]), low + chance.randrange(3))
                for at, each in enumerate(ids)
            ),
        )
        both = [
            {"name": name, "copy": {"from": SOURCE, "to": to, **STRATEGIES[strategy]}}
            for name, to in (("there", TO), ("here", {"connection": "local", **TO}))
        ]
        there, here = shop.run(both).steps
        rows = f"select {fields} from copied"
        assert sorted(schema.sql(rows), key=repr) == sorted(shop.sql(rows, "local.duckdb"), key=repr)
        assert there.output == here.output


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_merges_leave_what_they_leave_in_duckdb(shop, sail, strategy):
    on(shop, sail)
    agree_with_duckdb(shop, sail, strategy, 4)
    if strategy == "watermark":
        listed = [each["destination"] for each in shop.cli("checkpoints", "--json").json["checkpoints"]]
        assert f"{sail.name}.copied" in listed


@pytest.mark.parametrize("strategy", ["marked", "groups"])
def test_so_do_rewrites(shop, spark, strategy):
    on(shop, spark, merge="rewrite")
    agree_with_duckdb(shop, spark, strategy, 2)


def lose_the_cluster(monkeypatch, after):
    """Nothing reaches it once a statement that matches has, so nothing is tidied either: as after a kill."""
    send, lost = Line.send, []

    def cut(line, sql, control):
        if lost:
            raise ConnectionError
        frame = send(line, sql, control)
        if re.match(after, sql):
            lost.append(sql)
        return frame

    monkeypatch.setattr(Line, "send", cut)
    return lost


@pytest.mark.parametrize("after", ["CREATE OR REPLACE VIEW", "INSERT INTO .*`copied`"])
def test_an_append_that_is_cut_short_is_retried_exactly_once(shop, spark, monkeypatch, after):
    on(shop, spark)
    spark.sql("create table copied using parquet as select 0 as id, 'a' as part, 1 as n")
    give(shop, (1, "a", 1))
    with monkeypatch.context() as patch:
        lost = lose_the_cluster(patch, after)
        shop.copy(SOURCE, TO, ok=False, mode="append")
    assert lost
    with shop.api as project:
        assert project.retry().succeeded
    assert spark.sql("select id from copied order by 1") == [(0,), (1,)]
    assert not own_tables(spark)


def test_a_rewrite_that_is_cut_short_between_its_renames_loses_no_row(shop, spark, monkeypatch):
    on(shop, spark, merge="rewrite")
    spark.sql("create table m using parquet as select * from values (0, 'a', 1), (1, 'a', 1) as t(id, part, n)")
    model(shop, "materialized='incremental', unique_key='id'")
    give(shop, (1, "a", 2))
    with monkeypatch.context() as patch:
        lose_the_cluster(patch, "ALTER TABLE .* RENAME")
        shop.build(ok=False)
    assert ("m",) not in [row[1:2] for row in spark.sql("show tables")]
    give(shop, (2, "a", 2))
    shop.build()
    assert spark.sql("select id, n from m order by 1") == [(0, 1), (1, 2), (2, 2)]
    assert not own_tables(spark)


def test_a_timeout_stops_the_statement_on_the_cluster(shop, spark, tmp_path):
    on(shop, spark)
    forever = "create table late using parquet as select max(hash(id)) as h from range(0, 1000000000000, 1, 2)"
    run = shop.run([{"name": "s", "timeout": 4, "sql": {"sql": forever, "dialect": "spark"}}], ok=False)
    assert "timed out" in run.error
    # Its two tasks would otherwise hold both of the cluster's cores.
    assert spark.sql("select count(*) from range(0, 10, 1, 2)") == [(10,)]


def test_a_cluster_that_is_not_there_is_said_so_without_the_token(shop):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shop.profile({"type": "spark", "url": f"sc://127.0.0.1:{port}/;token=hush-hush", "retries": 0})
    reply = shop.cli("query", "select 1", "--dialect", "spark", code=1)
    assert f"cannot reach Spark at 127.0.0.1:{port}" in reply.err
    assert "hush" not in reply.err + shop.cli("debug", code=1).out


def test_a_rebuild_that_is_cut_short_between_its_renames_is_completed_though_the_next_fails(shop, spark, monkeypatch):
    on(shop, spark)
    spark.sql("create table m using parquet as select 0 as id")
    shop.write("models/m.sql", "{{ config(materialized='table') }} select 1 as id")
    with monkeypatch.context() as patch:
        lose_the_cluster(patch, "ALTER TABLE .* RENAME")
        shop.build(ok=False)
    shop.write("models/m.sql", "{{ config(materialized='table') }} select missing")
    shop.build(ok=False)
    assert spark.sql("select id from m") == [(1,)]


def test_a_users_hive_table_is_replaced_whole_or_not_at_all(shop, spark):
    on(shop, spark)
    spark.sql(
        "create table copied (id int, note varchar(2)) partitioned by (part string) "
        "row format delimited fields terminated by ','",
        "insert into copied partition (part = 'old') values (0, 'a')",
    )
    source = {"query": "select 1 as id, 'abc' as note, 'new' as part"}
    assert "'note' has text of over 2 characters" in shop.copy(source, TO, ok=False, mode="replace").error
    cut = {"query": source["query"].replace("abc", "a,")}
    assert "text format cannot hold" in shop.copy(cut, TO, ok=False, mode="append").error
    assert spark.sql("select id from copied") == [(0,)]
    shop.copy({"query": source["query"].replace("abc", "ab")}, TO, mode="replace")
    assert spark.sql("select * from copied") == [(1, "ab", "new")]


@pytest.mark.parametrize(
    ("format", "value", "mode"),
    [
        ("using csv", "'a' || chr(10) || 'b'", "append"),
        ("using csv", "''", "replace"),
        ("using csv", "' a'", "merge"),
        ("using json", "timestamp '2024-01-01 00:00:00.000001'", "append"),
        ("stored as textfile", r"'\N'", "replace"),
    ],
)
def test_a_value_that_a_text_table_would_change_is_refused(shop, spark, format, value, mode):
    on(shop, spark, merge="rewrite")
    kind = "timestamp_ntz" if "json" in format else "string"
    spark.sql(f"create table copied (id int, it {kind}, n int) {format}", "insert into copied values (1, null, 0)")
    shop.sql(f"create table t as select 1 as id, {value} as it, 1 as n", "local.duckdb")
    error = shop.copy(SOURCE, TO, ok=False, mode=mode, **{"unique_key": "id"} if mode == "merge" else {}).error
    assert re.search("copied's text format cannot hold .* in 'it'", error)
    assert (spark.sql("select * from copied"), own_tables(spark)) == ([(1, None, 0)], [])


def test_a_csv_table_takes_what_its_options_keep(shop, spark, tmp_path):
    on(shop, spark)
    options = f"options (multiLine true, header true, nullValue 'none', path '{tmp_path}/own')"
    spark.sql(f"create table copied (id bigint, part string, n char(3)) using csv {options}")
    shop.sql(
        """create table t as from (values (1, 'a,"b"' || chr(10) || 'c', 'x'), (2, '', null)) v(id, part, n)""",
        "local.duckdb",
    )
    shop.copy(SOURCE, TO, mode="append")
    assert spark.sql("select * from copied order by 1") == [(1, 'a,"b"\nc', "x  "), (2, "", None)]


def test_new_tables_are_not_made_as_text(shop, spark):
    on(shop, spark, format="csv")
    give(shop, (1, "", 1))
    assert "in the format csv, which changes some values" in shop.copy(SOURCE, TO, ok=False, mode="replace").error


def test_an_overwrite_that_delta_refuses_is_not_tried_again(shop, sail):
    on(shop, sail)
    sail.sql("create table copied (id int not null) using delta", "insert into copied values (0)")
    shop.copy({"query": "select null::int as id"}, TO, ok=False, mode="replace")
    assert sail.sql("select id from copied") == [(0,)]
    shop.copy({"query": "select 1 as id"}, TO, mode="replace")
    assert sail.sql("select id from copied") == [(1,)]
