"""Asking DuckDB about one table, which must cost the same however many there are."""

import pytest

from sqlpipe.connections.duckdb import DuckDB, DuckDBSettings
from sqlpipe.spec.control import Control
from sqlpipe.spec.tables import Table

SETUP = """
attach ':memory:' as other; create table other.far (a int);
create schema other; create schema "w""h"; create view "w""h"."w""h".twin as select 1;
create table "It's ""a"".b" (a int); create temp table scratch (a int);
create view shadowed as select 1; create temp table shadowed (a int);
create table gone (a int); create view broken as from gone; drop table gone;
"""
KINDS = {
    Table('it\'s "A".b', "MAIN"): "table",
    Table("far", "main", "other"): "table",
    Table("far", "other"): None,
    Table("twin", 'w"h'): "view",
    Table("scratch"): "table",
    Table("scratch", "main"): None,
    Table("shadowed", "main"): "view",
    Table("broken", "main"): "view",
    Table("gone", "main"): None,
    Table("gone", "nowhere"): None,
    Table("gone", "main", "nowhere"): None,
    Table("x is not a table\n", "main"): None,
}


@pytest.fixture
def session(tmp_path):
    database = DuckDB("target", DuckDBSettings(path='w"h.duckdb'), tmp_path)
    with database.session(Control()) as session:
        session.execute(SETUP)
        yield session
    database.close()


def test_a_kind_is_found_without_harm_to_the_transaction(session):
    with session.transaction():
        session.execute("create table own (a int)")
        assert {table: session.kind(table) for table in KINDS} == KINDS
        assert session.kind(Table("own", "main")) == "table"
    assert session.fetch("from own") == []
