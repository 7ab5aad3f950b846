"""Each promise of docs/loads.md, from a real Postgres to each kind of destination."""

import time

import pytest

TABLE = "create table t (id int, v text, at timestamp);"
DAILY = (
    TABLE
    + "insert into t select n, 'v' || n, timestamp '2026-01-01' + n * interval '1 day' from generate_series(1, 50) n"
)
KEYED = {"cursor": "at", "unique_key": "id"}


def files_of(load):
    files = (file for file in load.shop.folder.glob("lake/**/*.*") if file.is_file() and "_sqlpipe" not in file.parts)
    return {file.name: file.stat().st_ino for file in files}


def test_a_run_reads_only_the_overlap_and_rewrites_nothing_that_is_unchanged(load):
    load.source.sql(DAILY)
    load.define(**KEYED)
    assert load.run() == {"rows_read": 50, "rows_written": 50, "rows_deleted": 0}
    before = files_of(load)
    assert load.run() == {"rows_read": 1, "rows_written": 0, "rows_deleted": 0}
    assert files_of(load) == before
    load.source.sql(
        "update t set v = 'new', at = '2026-06-01' where id = 7; insert into t values (51, '', '2026-06-02')"
    )
    assert load.run() == {"rows_read": 3, "rows_written": 2, "rows_deleted": 0}
    load.assert_equal("id, coalesce(v, ''), \"at\"")
    assert load.leftovers() == []


def test_a_folder_rewrites_only_the_file_that_holds_a_changed_row(shop, table_load):
    load = table_load
    load.to, load.kind = {"path": "lake/copied/"}, "parquet"
    load.source.sql(TABLE)
    load.define(**KEYED)
    for day in range(1, 6):
        load.source.sql(f"insert into t values ({day}, 'a', '2026-01-0{day}')")
        load.run()
    before = files_of(load)
    load.source.sql("update t set v = 'b', at = '2026-02-01' where id = 2")
    load.run()
    assert [name for name, inode in files_of(load).items() if before[name] != inode] == ["part-00001.parquet"]
    load.assert_equal()


@pytest.mark.parametrize("settings", [KEYED, {"cursor": "at", "mode": "append"}], ids=["keyed", "append"])
def test_a_row_committed_late_under_a_time_cursor(load, settings):
    load.source.sql("create table t (id int, v text default 'a', at timestamptz default now())")
    load.define(**settings)
    with load.source.connect() as slow:
        slow.execute("insert into t values (1)")
        load.source.sql("insert into t values (2)")
        load.run()
        assert load.rows() == [(2, "a")]
    assert load.run()["rows_written"] == 1
    load.assert_equal()


@pytest.mark.parametrize("settings", [{"unique_key": "auto"}, {"mode": "append"}], ids=["keyed", "append"])
def test_a_row_committed_late_under_a_serial_id(load, settings):
    load.source.sql(
        "create table t (id serial primary key, v text); insert into t (v) select 'a' from generate_series(1, 20)"
    )
    load.define(cursor="id", **settings)
    load.run()
    with load.source.connect() as slow:
        slow.execute("insert into t (v) values ('late')")
        for _ in range(2):
            load.source.sql("insert into t (v) values ('prompt')")
            load.run()
    assert load.run() == {"rows_read": 4, "rows_written": 1, "rows_deleted": 0}
    load.assert_equal()
    assert load.run()["rows_read"] == 1


def test_on_a_source_that_is_never_quiet_a_checkpoint_settles_with_age(table_load):
    load = table_load
    load.source.sql(
        "create table t as select n as id, 'a' as v from generate_series(1, 20) n; create table busy (n int)"
    )
    load.define(cursor="id", unique_key="id", lookback=0.2)
    with load.source.connect() as writer:
        writer.execute("insert into busy values (1)")
        load.run()
        time.sleep(0.2)
        assert [load.run()["rows_read"] for _ in range(2)] == [20, 1]


def test_a_row_dated_2099_does_not_move_the_checkpoint(load):
    load.source.sql(DAILY + "; insert into t values (99, 'future', '2099-01-01')")
    load.define(**KEYED)
    load.run()
    load.source.sql("insert into t values (51, 'next', '2026-03-01')")
    assert load.run()["rows_written"] == 1
    load.assert_equal()


@pytest.mark.parametrize("odd", ["NaN", "Infinity"])
def test_a_number_that_is_not_finite_does_not_move_the_checkpoint(load, odd):
    load.source.sql(f"create table t (id int, at float8); insert into t values (1, 1.5), (2, '{odd}')")
    load.define(**KEYED, lookback=0)
    load.run()
    load.source.sql("insert into t values (3, 2.5)")
    assert load.run()["rows_written"] == 1
    load.assert_equal("id")


@pytest.mark.parametrize("page_size", [None, 2])
def test_null_cursors_and_null_keys(load, page_size):
    load.source.sql("create table t (id int, part text, v text, at timestamp)")
    load.source.sql(
        "insert into t values (1, null, 'a', null), (null, null, 'b', '2026-01-01'),"
        "(null, 'x', 'c', null), (1, 'x', 'd', '2026-02-01')"
    )
    load.define(cursor="at", unique_key=["id", "part"], page_size=page_size)
    load.run()
    load.source.sql("update t set v = v || '!', at = at + interval '3 months'")
    assert load.run()["rows_written"] == 4
    load.assert_equal("id, part, v")


def test_duplicate_keys(load):
    load.source.sql(
        TABLE + "insert into t values (1, 'old', '2026-01-01'), (1, 'new', '2026-01-02'),"
        "(2, 'same', null), (2, 'same', null)"
    )
    load.define(**KEYED)
    assert load.run() == {"rows_read": 4, "rows_written": 2, "rows_deleted": 0}
    load.source.sql(
        "insert into t values (3, 'fine', '2026-02-01'), (4, 'this', '2026-02-01'), (4, 'that', '2026-02-01')"
    )
    assert "different rows have the key id = 4" in load.run(ok=False)
    assert load.rows() == [(1, "new"), (2, "same")]


def test_a_refused_paged_load_reads_the_mended_source(load):
    load.source.sql(DAILY + "; insert into t select id, 'twin', at from t where id = 3")
    load.define(**KEYED, page_size=10)
    assert "id = 3" in load.run(ok=False)
    assert load.rows() is None
    load.source.sql("delete from t where v = 'twin'")
    load.run()
    load.assert_equal()


def test_keys_that_differ_in_case_or_spaces_stay_apart(load):
    load.source.sql("create table t (id text, v int); insert into t values ('a', 1), ('A', 2)")
    load.define(unique_key="id")
    load.run()
    load.source.sql("insert into t values ('a b', 3), ('a  b', 4); update t set v = 5 where id = 'A'")
    assert load.run()["rows_written"] == 3
    load.assert_equal()


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("date", ["'2026-01-01'", "'2026-01-10'", "'2026-01-09'"]),
        ("bigint", ["1", "9007199254740993", "9007199254740993"]),
        ("numeric(30,20)", ["1", "2.00000000000000000002", "2.00000000000000000002"]),
        ("timestamptz", ["'2026-01-01Z'", "'2026-01-02 00:00:00.000001+05'", "'2026-01-01 18:00:00.000001Z'"]),
        # English order is a < B < c, and byte order is B < a < c.
        ("text", ["'a'", "'B'", "'c'"]),
        ("text", ["'a'", "'b'", "'C'"]),
    ],
)
@pytest.mark.parametrize(
    "settings", [{"unique_key": "id"}, {"mode": "append", "page_size": 1}], ids=["keyed", "append"]
)
def test_cursor_types(load, kind, values, settings):
    old, highest, at_the_edge = values
    load.source.sql(
        f"create table t (id int, v text, at {kind}); insert into t values (1, 'a', {old}), (2, 'b', {highest})"
    )
    load.define(cursor="at", **settings)
    load.run()
    load.source.sql(f"insert into t values (3, 'c', {at_the_edge})")
    assert load.run()["rows_read"] == 2
    load.assert_equal()


@pytest.mark.parametrize("settings", [{"unique_key": "id"}, {"mode": "append"}], ids=["keyed", "append"])
def test_more_rows_share_a_cursor_value_than_a_page_holds(load, settings):
    load.source.sql(TABLE + "insert into t select n, 'a', '2026-01-01' from generate_series(1, 25) n")
    load.define(cursor="at", page_size=10, **settings)
    load.run()
    load.source.sql("insert into t select n, 'b', '2026-01-01' from generate_series(26, 40) n")
    assert load.run()["rows_written"] == 15
    load.assert_equal()
    assert load.leftovers() == []


def test_an_append_keeps_true_duplicates_and_refuses_a_source_that_has_shrunk(load):
    load.source.sql(DAILY + "; insert into t select * from t where id = 50")
    load.define(cursor="at", mode="append")
    assert [load.run()["rows_written"] for _ in range(2)] == [51, 0]
    load.source.sql("delete from t where id < 10")
    load.run()
    load.source.sql("delete from t where id = 50")
    assert "the source has shrunk" in load.run(ok=False)
    assert len(load.rows()) == 51


def test_a_truncated_destination_is_filled_again(load):
    load.source.sql(DAILY)
    load.define(**KEYED)
    load.run()
    load.truncate()
    assert load.run()["rows_written"] == 50
    load.assert_equal()


def test_a_widened_where_reads_again_and_a_narrowed_one_removes_nothing(load):
    load.source.sql(DAILY)
    for condition in ("id > 40", "id > 0", "id > 45"):
        load.define(source={"query": f"select * from t where {condition}"}, **KEYED)
        load.run()
    load.assert_equal()


def test_going_back_to_an_earlier_query_leaves_no_stale_row(table_load):
    load = table_load
    load.source.sql(DAILY)
    for value in ("v", "upper(v) as v", "v"):
        load.define(source={"query": f"select id, {value}, at from t"}, **KEYED)
        load.run()
    load.assert_equal()


@pytest.mark.parametrize("settings", [{"mode": "append"}, {"unique_key": "id", "deletes": "remove"}], ids=str)
def test_a_changed_source_is_refused_without_a_key_or_with_deletes(load, settings):
    load.source.sql(DAILY + "; create table other as select * from t where id = 1")
    load.define(cursor="at", **settings)
    load.run()
    load.define("other", cursor="at", **settings)
    assert "--full-refresh" in load.run(ok=False)
    load.assert_equal()
    load.define("other", cursor="at", full_refresh=True, **settings)
    load.run()
    assert load.rows() == [(1, "v1")]


def test_a_source_that_went_back_is_read_whole(table_load):
    load = table_load
    load.source.sql(DAILY)
    load.define(cursor="id", unique_key="id")
    load.run()
    load.source.sql("delete from t where id > 10; update t set v = 'restored' where id > 8")
    assert load.run()["rows_written"] == 2


@pytest.mark.parametrize("settings", [KEYED, {"cursor": "at", "mode": "append"}], ids=["keyed", "append"])
def test_added_and_widened_columns(load, settings):
    load.source.sql(DAILY + "; alter table t add price numeric(4, 1) default 1.5")
    load.define(**settings)
    load.run()
    load.source.sql(
        "alter table t add extra text default 'filled', alter id type bigint, alter price type numeric(9, 3);"
        "insert into t values (9000000000, 'big', '2026-06-01', 123456.125, 'own')"
    )
    load.run()
    load.assert_equal("id, v, extra, cast(price as numeric(9, 3))")


@pytest.mark.parametrize("change", ["drop v", "alter v type int using 1", "alter id type text"])
def test_a_dropped_or_retyped_column_fails_by_name(load, change):
    load.source.sql(DAILY)
    load.define(**KEYED)
    load.run()
    before = load.rows()
    load.source.sql(f"alter table t {change}")
    assert f"column '{change.split()[1]}'" in load.run(ok=False)
    assert load.rows() == before


@pytest.mark.parametrize("settings", [{"mode": "replace"}, {**KEYED, "deletes": "remove"}], ids=["replace", "deletes"])
def test_an_empty_source_changes_nothing_without_allow_empty(load, settings):
    load.source.sql(DAILY)
    load.define(**settings)
    load.run()
    load.source.sql("delete from t")
    assert "allow_empty" in load.run(ok=False)
    assert len(load.rows()) == 50
    load.define(allow_empty=True, **settings)
    load.run()
    assert load.rows() == []


def test_a_source_that_fails_part_way_changes_nothing(load):
    load.source.sql(DAILY)
    load.define(mode="replace")
    load.run()
    load.define(
        source={"query": "select n as id, (1 / (n - 90000))::text as v from generate_series(1, 100000) n"},
        mode="replace",
    )
    assert "division by zero" in load.run(ok=False)
    load.assert_equal()
    assert load.leftovers() == []


@pytest.mark.parametrize("cursor", ["at", None])
def test_deletes_remove(load, cursor):
    load.source.sql(DAILY)
    load.define(cursor=cursor, unique_key="id", deletes="remove")
    load.run()
    load.source.sql("delete from t where id % 10 = 3")
    assert load.run()["rows_deleted"] == 5
    load.assert_equal()


def test_deletes_mark_and_unmark(load):
    load.source.sql(DAILY)
    load.define(**KEYED, deletes="mark")
    load.run()
    load.source.sql("create table gone as select * from t where id < 3; delete from t where id < 3")
    assert [load.run()["rows_deleted"] for _ in range(2)] == [2, 0]
    load.source.sql("insert into t select * from gone where id = 1")
    load.run()
    assert [id for id, is_marked in load.rows("id, _deleted_at is not null") if is_marked] == [2]


def test_replace_by_replaces_whole_groups(load):
    load.source.sql("create table t (id int, v text); insert into t values (1, 'a'), (1, 'b'), (2, 'c'), (null, 'd')")
    load.define(replace_by="id")
    load.run()
    load.source.sql("delete from t; insert into t values (1, 'x'), (null, 'y'), (null, 'y')")
    load.run()
    assert load.rows() == [(1, "x"), (2, "c"), (None, "y"), (None, "y")]


def test_replace_by_under_a_cursor_keeps_the_rest_of_a_group(load):
    load.source.sql(
        TABLE + "insert into t values (1, 'a', '2026-01-01'), (1, 'b', '2026-02-01'), (2, 'c', '2026-01-01')"
    )
    load.define(replace_by="id", cursor="at")
    load.run()
    load.source.sql("insert into t values (1, 'd', '2026-03-01')")
    assert load.run()["rows_read"] == 3
    load.assert_equal()


def test_parallel_iterations_into_one_destination_each_keep_a_checkpoint(load):
    for number in range(4):
        load.source.sql(
            f"create table t{number} as select n + {number} * 100 as id, 'v' as v from generate_series(1, 30) n"
        )
    load.source.sql("create view t as " + " union all ".join(f"select * from t{number}" for number in range(4)))
    copy = {"from": {"connection": "erp", "table": "t{{ item }}"}, "to": load.to, "cursor": "id", "unique_key": "id"}
    loop = {"items": [0, 1, 2, 3], "parallel": 4, "activities": [{"name": "sync", "copy": copy}]}
    load.shop.run([{"name": "each", "for_each": loop}])
    load.assert_equal()
    load.source.sql("insert into t0 values (31, 'low')")
    assert sum(step.rows or 0 for step in load.shop.run("job").steps) == 1
    assert len(load.shop.api.checkpoints()) == 4
    load.assert_equal()


def test_two_runs_at_once_double_nothing(load):
    load.source.sql("create table t as select n as id, 'v' as v from generate_series(1, 3000) n")
    load.define(source={"query": "select t.* from t, pg_sleep(0.2)"}, cursor="id", mode="append")
    load.shop.write("pipelines/twin.yml", (load.shop.folder / "pipelines/job.yml").read_text())
    with load.shop.start("run", "job") as first, load.shop.start("run", "twin") as second:
        outputs = [process.communicate(timeout=120) for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    load.assert_equal()


def test_checkpoints_are_listed_set_and_reset(load):
    load.source.sql(DAILY)
    load.define(**KEYED)
    load.run()
    (listed,) = load.shop.cli("checkpoints", "--json").json["checkpoints"]
    assert (listed["source"], listed["cursor"], listed["value"]) == ("erp:t", "at", "2026-02-20 00:00:00")
    with load.shop.api as project:
        project.set_checkpoint(listed["destination"], "2026-02-11")
    assert load.run()["rows_read"] == 10
    load.shop.cli("checkpoints", "reset", listed["destination"])
    assert [load.run() for _ in range(2)] == [{"rows_read": n, "rows_written": 0, "rows_deleted": 0} for n in (50, 1)]


@pytest.mark.parametrize("is_first", [True, False])
def test_a_checkpoint_set_past_every_row_skips_them_all(load, is_first):
    load.source.sql(DAILY)
    load.define(**KEYED)
    load.run()
    if is_first:
        load.truncate()
    with load.shop.api as project:
        project.set_checkpoint(project.checkpoints()[0].destination, "2026-05-01")
    assert [load.run()["rows_read"] for _ in range(2)] == [0, 0]
    load.source.sql("insert into t values (51, 'new', '2026-06-01')")
    assert load.run()["rows_read"] == 1


def test_an_emptied_destination_is_filled_again_though_another_copy_came_first(load):
    load.source.sql(DAILY + "; create table other as select 0 as id, v, at from t limit 1")
    load.define(**KEYED)
    load.run()
    load.truncate()
    load.define("other", unique_key="id")
    load.run()
    load.define(**KEYED)
    assert load.run()["rows_written"] == 50


def test_duckdb_compares_collated_text_exactly(shop):
    shop.sql("create table d (id text collate nocase, v int); create table s (id text, v int)")
    for rows in ("('a', 1)", "('A', 2)"):
        shop.sql(f"delete from s; insert into s values {rows}")
        shop.copy({"table": "s"}, {"table": "d"}, unique_key="id")
    assert sorted(shop.sql("from d")) == [("A", 2), ("a", 1)]
