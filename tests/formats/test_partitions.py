"""Folders that are partitioned, and Delta tables, whose files change in the same way."""

import datetime as dt
import shutil

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from file_rows import failure, read, types, write

from sqlpipe.load.delta import DeltaDestination

PARQUET = {"path": "lake/day=9/out/", "partition_by": "day"}
DELTA = {"path": "lake/day=9/out/", "format": "delta"}
each_layout = pytest.mark.parametrize("to", [PARQUET, DELTA, DELTA | PARQUET], ids=["parquet", "delta", "both"])


def rows(*values):
    return f"from (values {', '.join(map(str, values))}) as t(id, day, v)"


def held(shop, to):
    """The rows as sqlpipe reads them when told only the path, which must be what the format's own library reads."""
    found, folder = sorted(read(shop, to["path"])), shop.folder / to["path"]
    if "format" in to:
        theirs = pa.table(DeltaTable(folder).scan())
    else:
        theirs = pq.read_table(
            folder,
            ignore_prefixes=["_"],
            partitioning=pa.dataset.partitioning(pa.schema({"day": pa.string()}), flavor="hive"),
        )
    assert sorted(tuple(row[name] for name in types(shop)) for row in theirs.to_pylist()) == found
    return found


@each_layout
def test_every_mode(shop, to):
    write(shop, rows((1, "01", "a"), (2, "02", "b")), to)
    write(shop, rows((3, "02", "c")), to, mode="append")
    assert held(shop, to) == [(1, "01", "a"), (2, "02", "b"), (3, "02", "c")]
    write(shop, rows((1, "03", "moved"), (2, "02", "B"), (4, "01", "d")), to, unique_key="id")
    assert held(shop, to) == [(1, "03", "moved"), (2, "02", "B"), (3, "02", "c"), (4, "01", "d")]
    write(shop, rows((5, "02", "e")), to, replace_by="day")
    assert held(shop, to) == [(1, "03", "moved"), (4, "01", "d"), (5, "02", "e")]
    write(shop, f"select *, timestamp '2024-01-02' as at {rows((5, '02', 'e'))}", to, unique_key="id", deletes="remove")
    assert held(shop, to) == [(5, "02", "e", dt.datetime(2024, 1, 2))]
    write(shop, rows((6, "04", "f")) + " where false", to, mode="replace", allow_empty=True)
    assert (held(shop, to), list(types(shop))) == ([], ["id", "day", "v"])
    write(shop, rows((6, "04", "f")), to, unique_key="id")
    assert held(shop, to) == [(6, "04", "f")]


@each_layout
def test_a_merge_rewrites_only_files_that_change(shop, to):
    def files():
        return {file: file.stat().st_ino for file in (shop.folder / "lake").rglob("*.parquet")}

    write(shop, rows((1, "01", "a")), to)
    before = files()
    write(shop, rows((2, "02", "b")), to, unique_key="id")
    assert write(shop, rows((1, "01", "a"), (2, "02", "c")), to, unique_key="id").output["rows_written"] == 1
    assert before.items() <= files().items()


@pytest.mark.parametrize("to", [PARQUET, DELTA | PARQUET], ids=["parquet", "delta"])
def test_partition_values_stay_exact_and_inside_the_folder(shop, to):
    days = ["../../x", "/", "a=b c%20+", "é", "NULL", "__HIVE_DEFAULT_PARTITION__", "007", "*", None]
    sql = "select unnest(range(9)) as id, unnest(" + str(days).replace("None", "null") + ") as day, 1 as v"
    write(shop, sql, to)
    write(shop, sql.replace("1 as v", "2 as v"), to, unique_key="id")
    assert sorted(read(shop, to["path"])) == [(index, day, 2) for index, day in enumerate(days)]
    assert {file.parent.parent for file in shop.folder.rglob("*.parquet")} == {shop.folder / to["path"]}


def test_replace_keeps_the_files_of_others(shop):
    write(shop, rows((1, "01", "a"), (2, "02", "b")), PARQUET)
    theirs = shop.folder / PARQUET["path"] / "day=01" / "theirs.parquet"
    pq.write_table(pa.table({"id": [9]}), theirs)
    write(shop, rows((3, "03", "c")), PARQUET)
    assert theirs.exists()
    assert sorted(path.name for path in theirs.parent.parent.iterdir()) == ["_sqlpipe", "day=01", "day=03"]


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ({"path": PARQUET["path"]}, {"mode": "append"}, "is partitioned by day"),
        (PARQUET | {"partition_by": "v"}, {"unique_key": "id"}, "is partitioned by day"),
        (PARQUET | {"partition_by": "dya"}, {}, "Did you mean 'day'"),
        (PARQUET | {"partition_by": "id, day, v"}, {}, "at least one column"),
        (PARQUET | {"path": "a.parquet"}, {}, "needs a folder"),
        (DELTA, {}, "is not a Delta table"),
    ],
)
def test_a_write_that_would_mix_layouts_is_refused(shop, to, options, message):
    write(shop, rows((1, "01", "a")), PARQUET)
    assert message in str(write(shop, rows((2, "02", "b")), to, ok=False, **options).error)
    assert held(shop, PARQUET) == [(1, "01", "a")]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_an_external_model_is_partitioned_and_tested(shop, kind):
    config = f"materialized='external', location='out/', format='{kind}', partition_by=['day', 'n']"
    shop.write("models/m.yml", {"models": [{"name": "out", "columns": [{"name": "day", "tests": ["not_null"]}]}]})
    shop.write("models/out.sql", f"{{{{ config({config}) }}}} select date '2024-04-03' as day, 7 as n, 'x' as v")
    shop.build()
    shop.write("models/out.sql", f"{{{{ config({config}) }}}} select null::date as day, 7 as n, 'x' as v")
    shop.build(ok=False)
    assert shop.sql("from out") == read(shop, "out/") == [(dt.date(2024, 4, 3), 7, "x")]
    assert (shop.folder / "out/day=2024-04-03/n=7").is_dir()


def test_a_delta_table_that_others_wrote(shop):
    folder = shop.folder / "d"
    write_deltalake(folder, pa.table({"id": [0], "day": ["old"]}), partition_by="day")
    write_deltalake(folder, pa.table({"id": [1], "day": ["a b/%"]}), mode="overwrite")
    write_deltalake(folder, pa.table({"id": [2], "day": ["x"], "v": ["b"]}), mode="append", schema_mode="merge")
    DeltaTable(folder).create_checkpoint()
    assert sorted(read(shop, "d/")) == [(1, "a b/%", None), (2, "x", "b")]
    write(shop, rows((1, "a b/%", "a")), "d/", unique_key="id")
    assert held(shop, {"path": "d/", "format": "delta"}) == [(1, "a b/%", "a"), (2, "x", "b")]
    assert "empty text" in str(write(shop, rows((3, "", "c")), "d/", mode="append", ok=False).error)
    assert "is a Delta table" in failure(shop, "d/", format="parquet")


def test_a_delta_table_keeps_its_rules(shop):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    write_deltalake(shop.folder / "d", pa.table({"id": [1]}, schema))
    assert "NOT NULL" in str(write(shop, "select null::bigint as id", "d/", mode="append", ok=False).error)
    DeltaTable(shop.folder / "d").alter.add_constraint({"positive": "id > 0"})
    assert "not supported" in str(write(shop, "select -1 as id", "d/", mode="append", ok=False).error)
    assert read(shop, "d/") == [(1,)]


def test_a_delta_table_with_mapped_columns_is_read(shop):
    write_deltalake(shop.folder / "d", pa.table({"a b": [1]}), configuration={"delta.columnMapping.mode": "name"})
    assert read(shop, "d/") == [(1,)]


def test_a_checkpoint_counts_only_with_its_commit(shop, monkeypatch):
    def load(ok=True):
        return shop.copy({"table": "s"}, DELTA, cursor="at", lookback=0, mode="append", ok=ok)

    def interrupted(self, *arguments):
        write_deltalake(self._path, pa.table({"at": [dt.datetime(2020, 1, 1)]}), mode="append")
        log(self, *arguments)

    shop.sql("create table s as select timestamp '2024-01-01' as at")
    load()
    shop.sql("insert into s values ('2024-02-01'), ('2024-03-01')")
    log = DeltaDestination._log
    with monkeypatch.context() as patch:
        patch.setattr(DeltaDestination, "_log", interrupted)
        assert "was left as it was" in str(load(ok=False).error)
    assert load().output["rows_written"] == 2
    assert load().output == {"rows_read": 1, "rows_written": 0, "rows_deleted": 0}
    assert len(held(shop, DELTA)) == 4
    shutil.rmtree(shop.folder / DELTA["path"] / "_delta_log")
    assert load().output["rows_written"] == 3
