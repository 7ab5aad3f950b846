"""What is particular to SQLite. Its loose types are in test_types.py."""

import sqlite3
from contextlib import closing

import pytest

EVENTS = {"connection": "app", "table": "events"}


@pytest.fixture
def app(shop):
    shop.profile(app={"type": "sqlite", "path": "app.sqlite", "lock_timeout": 0.2})
    with closing(sqlite3.connect(shop.folder / "app.sqlite", isolation_level=None)) as database:
        yield database


@pytest.mark.parametrize("source", ["typo.sqlite#t", "typo.sqlite#*"])
def test_a_mistyped_source_makes_no_database(shop, source):
    reply = shop.cli(
        "copy",
        shop.folder / source,
        f"{shop.folder}/out/",
        code=2 if "*" in source else 1,
    )
    assert "no SQLite database" in reply.err
    assert not list(shop.folder.glob("*typo*"))


@pytest.mark.parametrize("declared", ["TEXT", "DATETIME", ""])
def test_times_in_text_are_ordered_as_times(shop, app, declared):
    app.execute(f"create table events (id integer primary key, at {declared})")
    for rows, read in (
        ("(1, '2024-01-01T08:00:00Z'), (2, '2024-01-01T14:00:00+02:00'), (3, '2099-01-01T00:00:00Z')", 3),
        ("(4, '2024-01-01 11:30:00Z'), (5, '2024-01-01T05:00:00-08:00')", 4),
    ):
        app.execute(f"insert into events values {rows}")
        assert shop.copy(EVENTS, {"table": "t"}, cursor="at", unique_key="auto").output["rows_read"] == read
    assert shop.sql("select count(*) from t") == [(5,)]
    app.execute("insert into events values (6, 'soon')")
    assert "soon" in shop.copy(EVENTS, {"table": "t"}, cursor="at", unique_key="auto", ok=False).error


def test_a_model_s_watermark_is_not_carried_off_by_a_future_row(shop, app):
    app.execute("create table events (id integer, at text)")
    shop.write("models/app.yml", {"datasets": {"events": EVENTS}})
    config = "{{ config(materialized='incremental', cursor='at', unique_key='id') }}"
    shop.write("models/m.sql", config + """select id, "at" from {{ dataset('events') }}""")
    for rows in ("(1, '2024-01-01 08:00'), (2, '2099-01-01 00:00')", "(3, '2024-01-02 00:00')"):
        app.execute(f"insert into events values {rows}")
        shop.build()
    assert shop.sql("select count(*) from m") == [(3,)]


def test_a_later_value_of_another_kind_names_its_column(shop, app):
    app.executescript("create table events (id integer, size integer); insert into events values (1, 1)")
    shop.copy(EVENTS, {"table": "t"}, unique_key="id")
    app.execute("insert into events values (2, 'large')")
    assert "'size'" in shop.copy(EVENTS, {"table": "t"}, unique_key="id", ok=False).error


def test_pages_may_go_into_the_file_that_they_come_from(shop, app):
    app.executescript("create table events (id integer); insert into events values (1), (2), (3)")
    shop.copy(EVENTS, EVENTS | {"table": "again"}, unique_key="id", page_size=1)
    assert app.execute("select * from again").fetchall() == [(1,), (2,), (3,)]


def test_another_program_s_lock_is_waited_for_and_named(shop, app):
    app.executescript("create table events (id integer); begin exclusive")
    assert "another program has locked" in shop.copy(EVENTS, {"table": "t"}, mode="replace", ok=False).error


def test_a_large_merge_with_deletes_takes_no_quadratic_time(shop, app):
    for start in (0, 50_000):
        source = {"query": f"select nullif(range, 60000) as id, {start} as v from range({start}, {start + 100_000})"}
        shop.copy(source, {"table": "s"}, mode="replace")
        output = shop.copy({"table": "s"}, EVENTS, unique_key="id", deletes="remove").output
    assert (output["rows_written"], output["rows_deleted"]) == (100_000, 50_000)
