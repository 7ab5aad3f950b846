"""More than fits: in DuckDB's memory, or in one Arrow batch."""

import duckdb
import pytest

from sqlpipe.connections import duckdb as engines
from sqlpipe.connections import streams
from sqlpipe.connections.formats import parquet
from sqlpipe.load import updates
from sqlpipe.spec.control import Control


@pytest.mark.slow
@pytest.mark.parametrize("key", ["", "primary key"])
def test_a_merge_may_change_more_than_fits_in_memory(shop, key):
    target = "{type: duckdb, path: small.duckdb, settings: {memory_limit: 120MB, threads: 1}}"
    shop.write("profiles.yml", f"shop: {{target: dev, outputs: {{dev: {target}}}}}")
    shop.sql(f"create table t (id bigint {key}, note text)", "small.duckdb")
    rows = "select range as id, repeat('{}', 200) || range as note from range({})"
    shop.copy({"query": rows.format("a", "500000")}, {"table": "t"}, unique_key="id")
    step = shop.copy({"query": rows.format("b", "10, 500010")}, {"table": "t"}, unique_key="id")
    assert step.output["rows_written"] == 500_000
    with duckdb.connect(shop.folder / "small.duckdb") as database:
        found = database.execute("select note[1], count(*), count(distinct id) from t group by 1 order by 1")
        assert found.fetchall() == [("a", 10, 10), ("b", 500_000, 500_000)]


@pytest.mark.parametrize(
    "more",
    [
        "kept text default 'new'",
        "kept text not null default 'new' check (kept <> '')",
        "kept text default 'new', twice as (id * 2)",
        "kept text default 'new', rowid int default 0",
    ],
)
def test_a_large_merge_does_what_a_small_one_does(shop, monkeypatch, more):
    found = []
    for table, size in (("small", 10**9), ("large", 0)):
        monkeypatch.setattr(updates, "LARGE_BYTES", size)
        shop.sql(f"create table {table} (id int, note text, {more})")
        shop.sql(f"insert into {table} (id, note, kept) values (1,'a','1'), (2,'b','2'), (2,'c','3'), (null,'d','4')")
        source = {"query": "from (values (2, 'c', 5), (null, 'x', 6), (3, 'y', 7)) as v(id, note, added)"}
        written = shop.copy(source, {"table": table}, unique_key="id").output["rows_written"]
        found.append((written, shop.sql(f"from {table} order by all")))
    assert found[0] == found[1]
    assert found[0][0] == 4
    assert [row[:3] for row in found[0][1]] == [
        (1, "a", "1"),
        (2, "c", "2"),
        (2, "c", "3"),
        (3, "y", "new"),
        (None, "x", "4"),
    ]


@pytest.mark.parametrize(
    "more",
    [
        "create index notes on t (note)",
        "create unique index notes on t (note)",
        "create table child (id int references t (id)); insert into child values (1)",
    ],
)
def test_a_large_merge_keeps_what_hangs_on_a_keyed_table(shop, monkeypatch, more):
    monkeypatch.setattr(updates, "LARGE_BYTES", 0)
    shop.sql("create table t (id int primary key, note text check (length(note) > 0))")
    shop.sql(f"insert into t values (1, 'a'); {more}")
    for note in "bc":
        shop.copy({"query": f"from (values (1, '{note}'), (2, 'x')) as v(id, note)"}, {"table": "t"}, unique_key="id")
    refused = shop.copy({"query": "select 1 as id, '' as note"}, {"table": "t"}, unique_key="id", ok=False)
    assert "CHECK" in refused.error
    assert shop.sql("from t where id = 1 union all from t where note = 'x' order by 1") == [(1, "c"), (2, "x")]
    with pytest.raises(duckdb.ConstraintException):
        shop.sql("insert into t values (1, 'again')")


def test_long_rows_leave_duckdb_in_batches_of_few(tmp_path):
    with engines.DuckDB("", engines.DuckDBSettings(), tmp_path).session(Control()) as session:
        with session.read("select range as id, repeat('x', 10000) || range from range(8000)") as stream:
            batches = list(stream.batches)
        assert [number for batch in batches for number in batch["id"].to_pylist()] == list(range(8000))
        assert max(batch.nbytes for batch in batches) < 2 * streams.BATCH_BYTES
        with session.read("from range(100000)") as stream:
            assert len(next(stream.batches)) == engines.BATCH_ROWS


@pytest.mark.parametrize("to", [{"path": "b.parquet"}, {"path": "b/"}, {"path": "b/", "partition_by": ["part"]}])
def test_long_rows_make_row_groups_of_few(shop, monkeypatch, to):
    monkeypatch.setattr(parquet, "ROW_GROUP_SIZE", "1MB")
    rows = "select range as id, 1 as part, repeat('x', 1000) || range as note from range(10000)"
    shop.copy({"query": rows}, to, mode="replace")
    files = f"'{shop.folder}/{to['path']}{'**/*.parquet' * to['path'].endswith('/')}'"
    assert shop.sql(f"select id from {files}") == [(number,) for number in range(10000)]
    assert shop.sql(f"select max(row_group_num_rows) from parquet_metadata({files})")[0][0] < 5000
