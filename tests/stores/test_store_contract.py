"""What every place for files must do, the local folder among them."""

import datetime as dt
import gzip
import io
import os
import threading
from contextlib import closing
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from file_stores import Folder
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe.connections.files import Files, FilesSettings
from sqlpipe.spec.datasets import Dataset

ROWS = "select range as id, 'é' || range as name, date '2024-01-01' + range::int as day from range(3)"
EXPECTED = [(number, f"é{number}", dt.date(2024, 1, 1 + number)) for number in range(3)]
FORMATS = ["csv", "csv.gz", "csv.zip", "tsv.zst", "json", "jsonl", "parquet", "xlsx", "orc", "avro"]


def at(path, **more):
    return {"connection": "lake", "path": path, **more}


def output(shop, **activity):
    return shop.run([{"name": "step", **activity}]).steps[0].output


def rows(shop, path, **more):
    shop.copy(at(path, **more), {"table": "seen"}, mode="replace", allow_empty=True)
    return shop.sql("from seen order by all")


def stored(place, folder):
    """As another program reads the Parquet files."""
    files = [name for name in place.names() if name.startswith(folder)]
    return sorted(
        tuple(row.values()) for name in files for row in pq.read_table(io.BytesIO(place.get(name))).to_pylist()
    )


def test_a_file_is_read_by_a_name_with_odd_marks(shop, any_source):
    any_source.fill({"in/Köln & co #1+%.csv": "id\n1\n", "a.csv.gz": gzip.compress(b"id\n2\n")})
    assert rows(shop, "in/Köln & co #1+%.csv", file_column="file") == [(1, "in/Köln & co #1+%.csv")]
    assert rows(shop, "a.csv.gz") == [(2,)]


def test_errors_name_the_file_and_not_a_copy(shop, any_source):
    any_source.fill({"bad.csv": "id,name\n1,a\n2,b,c\n", "bad.parquet": "no", "bad.json": "{", "empty.csv": ""})
    for name in ("bad.csv", "bad.parquet", "bad.json", "empty.csv", "absent.csv"):
        error = shop.copy(at(name), {"table": "t"}, mode="replace", ok=False).error
        assert name in error
        assert "sqlpipe-copies" not in error
        assert any_source.kind == "folder" or f"127.0.0.1:{any_source.port}/" in error


def test_a_path_cannot_lead_out(shop, any_source):
    assert "leads out" in shop.copy(at("a/../../x.csv"), {"table": "t"}, mode="replace", ok=False).error


def test_a_file_has_a_size_a_time_and_columns(shop, any_source):
    any_source.fill({"a.csv": "id\n1\n"})
    found = output(shop, get_metadata={"of": at("a.csv")})
    assert (found["exists"], found["size"], found["columns"]) == (True, 5, [{"name": "id", "type": "BIGINT"}])
    assert abs(dt.datetime.now(dt.UTC) - found["modified"]) < dt.timedelta(minutes=5)
    assert not output(shop, get_metadata={"of": at("b.csv")})["exists"]


def test_a_file_is_waited_for(shop, any_source):
    threading.Timer(0.3, any_source.put, ["late.csv", b"id\n1\n"]).start()
    assert output(shop, wait_for={"of": at("late.csv"), "poll": 0.05, "min_size": 5}, timeout=60)["size"] == 5


def test_a_large_file_crosses_whole(shop, any_source):
    content = os.urandom(17 * 2**20)
    any_source.put("large.bin", content)
    shop.copy(at("large.bin", format="binary"), {"path": "here.bin"}, mode="replace")
    assert (shop.folder / "here.bin").read_bytes() == content
    if any_source.kind != "http":
        shop.copy({"path": "here.bin", "format": "binary"}, at("back/"), mode="replace")
        assert any_source.get("back/here.bin") == content


# A format sees only copies on this machine, so most are tried in one store.
@pytest.mark.parametrize(
    ("any_lake", "extension"),
    [("blob", each) for each in FORMATS] + list(product(("folder", "s3", "sftp"), ("csv.gz", "parquet"))),
    indirect=["any_lake"],
)
def test_each_format_comes_back_as_it_went(shop, any_lake, extension):
    shop.copy({"query": ROWS}, at(f"out/rows.{extension}"), mode="replace")
    shop.copy({"query": f"{ROWS} limit 1"}, at(f"out/rows.{extension}"), mode="append")
    assert any_lake.names() == [f"out/rows.{extension}"]
    assert rows(shop, f"out/rows.{extension}") == [EXPECTED[0], *EXPECTED]


def test_wildcards_mean_the_same_everywhere(shop, any_lake):
    names = ["a.csv", "B.CSV", "ab.csv", "[x].csv", "in/c.csv", "in/deep/d.csv", "input/e.csv", "in/f.txt"]
    hidden = [".hidden.csv", "in/~$c.csv", "in/.git/g.csv", "in/_sqlpipe/h.csv"]
    any_lake.fill(dict.fromkeys(names + hidden, "id\n1\n"))
    expected = {
        "*.csv": ["B.CSV", "[x].csv", "a.csv", "ab.csv"],
        "a?.csv": ["ab.csv"],
        "[ab].csv": ["a.csv"],
        "[x].csv": ["[x].csv"],
        "in*/*.csv": ["in/c.csv", "input/e.csv"],
        "in/**/*.csv": ["in/c.csv", "in/deep/d.csv"],
        "*/*/?.csv": ["in/deep/d.csv"],
        "in/": ["in/c.csv", "in/deep/d.csv"],
    }
    assert {path: [row[1] for row in rows(shop, path, format="csv", file_column="f")] for path in expected} == expected


def test_a_file_trigger_fires_for_each_new_or_changed_file(shop, any_lake, clock):
    load = {"from": at("{{ trigger.path }}"), "to": {"table": "t"}, "mode": "append"}
    clock.pipeline({"file": at("in/*.csv")}, activities=[{"name": "load", "copy": load}])
    for files in ({"in/a[1].csv": "id\n1\n"}, {"in/a[1].csv": "id\n22\n"}):
        any_lake.fill(files)
        assert [path for _ in range(3) for path in clock.fired(None)] == ["in/a[1].csv"]
    assert shop.sql("from t order by id") == [(1,), (22,)]


def test_a_folder_lists_its_children(shop, any_lake):
    any_lake.fill({"in/a.csv": "id\n1\n", "in/deep/b.csv": "id\n1\n", "input.csv": ""})
    found = output(shop, get_metadata={"of": at("in/", format="csv")})["children"]
    assert [(each["path"], each["type"], each["size"]) for each in found] == [
        ("in/a.csv", "file", 5),
        ("in/deep", "folder", 0),
    ]
    assert "End the path with /" in shop.copy(at("in", format="csv"), {"table": "t"}, mode="replace", ok=False).error
    assert "is a folder" in shop.copy({"query": ROWS}, at("in", format="csv"), mode="replace", ok=False).error
    assert "is not a folder" in shop.copy({"query": ROWS}, at("input.csv/"), mode="replace", ok=False).error


def test_files_are_moved_and_deleted(shop, any_lake):
    any_lake.fill({"in/a.csv": "a", "in/x/b.csv": "b", "in/c.txt": "", "done/a.csv": "old"})
    move = {"from": at("in/**/*.csv"), "to": at("done/")}
    assert "already exists" in shop.run([{"name": "step", "move": move}], ok=False).steps[0].error
    assert output(shop, move=move | {"if_exists": "skip"}) == {"files": ["done/x/b.csv"]}
    assert output(shop, move=move | {"if_exists": "replace"}) == {"files": ["done/a.csv"]}
    output(shop, move={"from": at("done/*.csv"), "to": at("done/"), "if_exists": "replace"})
    assert any_lake.contents() == {"done/a.csv": b"a", "done/x/b.csv": b"b", "in/c.txt": b""}
    assert output(shop, delete={"of": at("done/**/*")}) == {"files": ["done/a.csv", "done/x/b.csv"]}
    assert any_lake.everything() == ["in/c.txt"]


def test_files_move_between_connections(shop, any_lake):
    shop.profile(lake=any_lake.profile, twin=any_lake.profile)
    shop.write("out/a.csv", "id\n1\n")
    output(shop, move={"from": {"path": "out/*.csv"}, "to": at("in/")})
    output(shop, move={"from": at("in/a.csv"), "to": {"connection": "twin", "path": "b.csv"}})
    assert any_lake.everything() == ["b.csv"]
    output(shop, move={"from": at("b.csv"), "to": {"path": "back/"}})
    assert any_lake.everything() == list((shop.folder / "out").iterdir()) == []
    assert (shop.folder / "back/b.csv").read_text() == "id\n1\n"


def test_a_moved_file_is_read_from_its_archive(shop, any_lake):
    any_lake.fill({"a.csv": "id\n1\n"})
    for moved in (["done/a.csv"], []):
        assert output(shop, move={"from": at("a.csv", archive="done/")}) == {"files": moved}
    assert rows(shop, "a.csv", archive="done/") == [(1,)]


@pytest.mark.parametrize("layout", [{}, {"partition_by": "kind"}], ids=["flat", "partitioned"])
def test_a_lake_takes_increments(shop, any_lake, layout):
    shop.sql("create table s as select range as id, range % 2 as kind, range * 10 as seq from range(4)")

    def load():
        return shop.copy({"table": "s"}, at("t/", **layout), cursor="seq", unique_key="id").output["rows_written"]

    assert load() == 4
    before = any_lake.contents()
    assert (load(), any_lake.contents()) == (0, before)
    shop.sql("update s set kind = 0, seq = 50 where kind = 1; insert into s values (9, 0, 60)")
    assert load() == 3
    assert rows(shop, "t/") == shop.sql("from s order by all")
    assert len(stored(any_lake, "t/")) == 5
    assert [name for name in any_lake.everything() if "staged" in name or "kind=1" in name] == []
    with shop.api as project:
        assert [(each.destination, each.value) for each in project.checkpoints()] == [("lake:t/", "60")]


def test_a_paged_load_is_published_once(shop, any_lake):
    shop.copy({"query": ROWS}, at("t/"), cursor="id", unique_key="id", page_size=2)
    assert stored(any_lake, "t/") == EXPECTED


def test_a_failed_load_leaves_the_lake_as_it_was(shop, any_lake):
    shop.copy({"query": ROWS}, at("t/"), mode="replace")
    before = any_lake.everything(), any_lake.contents()
    shop.copy(
        {"query": "select if(range < 5000, range, error('no')) as id from range(9000)"},
        at("t/"),
        mode="replace",
        ok=False,
    )
    assert (any_lake.everything(), any_lake.contents()) == before


def test_writers_take_turns(shop, any_lake):
    copy = {"from": {"query": "select {{ item }} as id"}, "to": at("t/"), "mode": "append"}
    output(shop, for_each={"items": [0, 1, 2, 3], "parallel": 4, "activities": [{"name": "add", "copy": copy}]})
    assert stored(any_lake, "t/") == [(0,), (1,), (2,), (3,)]


def test_only_new_files_are_loaded(shop, any_lake):
    def load(ok=True):
        return shop.copy(at("in/*.csv"), {"table": "t"}, mode="append", new_files=True, ok=ok)

    any_lake.fill({"in/a.csv": "id\n1\n"})
    load()
    any_lake.fill({"in/a.csv": "id\n1\n", "in/b.csv": "id\n2\n"})
    assert [load().output["rows_read"] for _ in range(2)] == [1, 0]
    any_lake.fill({"in/a.csv": "id\n1\n3\n"})
    assert "has changed" in load(ok=False).error
    assert shop.sql("from t order by id") == [(1,), (2,)]


def test_a_binary_copy_skips_what_is_there_and_removes_its_own(shop, any_lake):
    def copy(mode, ok=True):
        return shop.copy(at("in/", format="binary"), at("out/"), mode=mode, ok=ok)

    any_lake.fill({f"in/x/{number}": str(number) for number in range(20)} | {"in/empty": "", "out/other": "kept"})
    assert [copy("append").output["rows_written"] for _ in range(2)] == [21, 0]
    any_lake.fill({"in/x/1": "2"})
    assert "differs" in copy("append", ok=False).error
    output(shop, delete={"of": at("in/x/1?")})
    assert copy("replace").output["rows_written"] == 1
    assert [name for name in any_lake.names() if name.startswith("out/")] == [
        "out/empty",
        "out/other",
        *(f"out/x/{number}" for number in range(10)),
    ]
    assert any_lake.get("out/x/1") == b"2"


def test_models_read_and_write_files(shop, any_lake):
    any_lake.fill({"in/year=2024/a.csv": "id\n1\n"})
    shop.write("models/data.yml", {"datasets": {"raw": at("in/*/*.csv")}})
    shop.write(
        "models/copied.sql",
        "{{ config(materialized='external', connection='lake', location='out/') }} from {{ dataset('raw') }}",
    )
    shop.write("models/total.sql", "select sum(id + year) from {{ ref('copied') }}")
    shop.build()
    assert stored(any_lake, "out/") == [(1, 2024)]
    assert shop.sql("from total") == [(2025,)]


def test_a_delta_table_takes_increments(shop, any_lake, tmp_path_factory):
    shop.sql("create table s as select range as id, range % 2 as kind, range * 10 as seq from range(4)")
    for change in ("", "update s set seq = 50 where id = 1", "insert into s values (9, 0, 60)"):
        shop.sql(change or "select 1")
        to = at("t/", format="delta", partition_by="kind")
        assert shop.copy({"table": "s"}, to, cursor="seq", unique_key="id").output["rows_written"] == (
            1 if change else 4
        )
    assert rows(shop, "t/") == shop.sql("from s order by all")
    here = Folder(tmp_path_factory.mktemp("delta"))
    here.fill(any_lake.contents())
    table = DeltaTable(here.folder / "t")
    assert (table.version(), sorted(pa.table(table.scan())["seq"].to_pylist())) == (2, [0, 20, 30, 50, 60])
    table.create_checkpoint()
    any_lake.fill(here.contents())
    shop.copy({"query": "select 7::bigint as id, 1::bigint as kind, 70::bigint as seq"}, at("t/"), mode="append")
    assert len(rows(shop, "t/")) == 6


NAMES = st.sampled_from(["a", "ab", ".a", "a.x", "[a]"])
STEPS = st.sampled_from(["a", "*", "**", "a*", "?", ".*", "[ab]*", "[[]a]", "*.x"])


@settings(max_examples=40)
@given(st.lists(st.lists(NAMES, max_size=3), max_size=8), st.lists(STEPS, min_size=1, max_size=3))
def test_any_pattern_matches_in_a_store_what_it_does_on_disk(ssh, folders, steps):
    place, dataset = ssh.place(), Dataset.parse({"path": "/".join(steps), "format": "csv"})
    place.fill({"/".join([*folder, name]): "" for folder in folders for name in ("b", "ab.x")})
    found = []
    for given_keys in (
        {"path": str(place.folder)},
        {key: value for key, value in place.profile.items() if key != "type"},
    ):
        with closing(Files("lake", FilesSettings.parse(given_keys), place.folder)) as home:
            found.append({home.relative(file) for file in home.match(dataset).files})
    assert found[0] == found[1]
