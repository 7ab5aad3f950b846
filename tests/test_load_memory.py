"""Loads keep DuckDB small with a low memory limit, which neither rows nor settings may feel."""

import duckdb
import pytest

from sqlpipe.connections import duckdb as engines
from sqlpipe.connections import streams
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.spec.control import Control

SETTINGS = "select " + ", ".join(
    f"current_setting('{name}')" for name in ("memory_limit", "threads", "max_temp_directory_size")
)


@pytest.fixture
def limits(monkeypatch):
    """The limit under which each stream came into DuckDB."""
    seen, scanning = [], DuckDBSession.scanning

    def watched(self, stream):
        seen.append(self.fetch(SETTINGS)[0][0])
        return scanning(self, stream)

    monkeypatch.setattr(DuckDBSession, "scanning", watched)
    return seen


@pytest.fixture
def small_limit(monkeypatch):
    """Of 12 MB, however many threads there are."""
    monkeypatch.setattr(engines.limits, "_MB_PER_COLUMN", 1 / max(2, duckdb.sql(SETTINGS).fetchall()[0][1]))


@pytest.mark.parametrize(("kind", "page_size"), [("duckdb", None), ("duckdb", 2), ("parquet", 2)])
def test_rows_too_long_for_the_limit_arrive_once(table_load, small_limit, limits, kind, page_size):
    load = table_load
    load.kind, load.to = kind, {"table": "copied"} if kind == "duckdb" else {"path": "lake/copied/"}
    load.source.sql(
        "create table t as select n as id, repeat(n::text, (n / 5) * 15000000) as v from generate_series(1, 6) n"
    )
    load.define(unique_key="id", page_size=page_size)
    assert load.run()["rows_written"] == 6
    assert load.rows("id, md5(v)") == load.source_rows("id, md5(v)")
    # A page commits, and so never runs under the limit.
    assert [limit[-3:] for limit in limits] == (["GiB"] * 3 if page_size else ["MiB", "GiB"])
    assert load.leftovers() == []


@pytest.mark.parametrize("source", [{"query": "select * from take()"}, {"table": "taking"}])
def test_a_query_that_takes_its_rows_away_is_run_once(shop, postgres, small_limit, source):
    postgres.sql("create table queue as select repeat('x', 15000000) as v")
    postgres.sql("create function take() returns setof queue language sql as 'delete from queue returning *'")
    postgres.sql("create view taking as select * from take()")
    shop.profile(erp=postgres.profile)
    shop.copy({"connection": "erp", **source}, {"table": "taken"}, mode="replace")
    assert shop.sql("select length(v) from taken") == [(15000000,)]


def test_a_second_name_for_the_file_never_feels_the_limit(shop):
    shop.profile(again={"type": "duckdb", "path": "warehouse.duckdb"})
    source = {"connection": "again", "table": "seen"}
    shop.sql("create view seen as select current_setting('memory_limit') as memory")
    shop.copy(source, {"table": "copied"}, mode="replace")
    assert shop.sql("from copied") == shop.sql("from seen")


def test_a_file_too_large_to_sort_under_the_limit_is_paged_whole(shop, postgres, small_limit):
    shop.profile(dwh=postgres.profile)
    rows = "select 6 - range as id, repeat(range::text, (range // 4) * 15000000) as v from range(6)"
    duckdb.sql(f"copy ({rows}) to '{shop.folder}/in.parquet'")
    step = shop.copy({"path": "in.parquet"}, {"connection": "dwh", "table": "t"}, unique_key="id", page_size=2)
    assert (step.output["rows_read"], step.output["rows_written"]) == (6, 6)
    assert sorted(postgres.sql("select id, md5(v) from t")) == sorted(
        duckdb.sql(f"select id, md5(v) from ({rows})").fetchall()
    )


def test_pages_do_not_pile_up_in_the_cache(table_load, small_limit, monkeypatch):
    load, cached, append = table_load, [], DuckDBSession.append

    def watched(self, *arguments):
        cached.append(self.fetch("select sum(memory_usage_bytes) from duckdb_memory()")[0][0])
        return append(self, *arguments)

    monkeypatch.setattr(DuckDBSession, "append", watched)
    monkeypatch.setattr(streams, "BATCH_BYTES", 1)
    load.kind, load.to = "parquet", {"path": "lake/copied/"}
    load.source.sql("create table t as select n as id, md5(n::text) as v from generate_series(1, 270000) n")
    load.define(unique_key="id", page_size=9000)
    assert load.run()["rows_written"] == 270000
    assert max(cached) < 5e6


@pytest.mark.parametrize("limit", ["50MB", "3GB", "-1"])
def test_the_settings_of_a_profile_or_of_sql_come_back(tmp_path, limit):
    given = {"memory_limit": limit, "threads": "3", "max_temp_directory_size": "5GiB"}
    engine = engines.DuckDB("", engines.DuckDBSettings(settings=given), tmp_path)
    with engine.session(Control()) as session:
        before = session.fetch(SETTINGS)
        inside = engine.in_little_memory(lambda: session.fetch(SETTINGS), 1, is_serial=True)
        assert (inside[0][0] == before[0][0]) == (limit == "50MB")
        assert session.fetch(SETTINGS)[0][1:] == before[0][1:]
        session.execute("set memory_limit = '2GiB'")
        for _ in range(3):
            engine.in_little_memory(lambda: None, 1)
        assert session.fetch(SETTINGS)[0][0] == "2.0 GiB"


def test_kill_9_among_pages_that_fill_row_groups(table_load):
    load = table_load
    load.kind, load.to = "parquet", {"path": "lake/copied/"}
    load.define(unique_key="id", cursor="id", page_size=9000)
    table = "create table t (id int primary key, v text); insert into t select n, n from generate_series(1, 90000) n"
    load.source.sql(table)
    points = load.run_killed(-1)
    load.start_again()
    load.source.sql(table)
    assert load.run_killed(points // 2) is None
    read = load.run()["rows_read"]
    assert (read % 9000, read < 90000) == (1, True)
    load.assert_equal()
