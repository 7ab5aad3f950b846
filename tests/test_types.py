"""Values arrive intact, or the error names their column."""

import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlpipe.sql.values import literal

CASES = yaml.safe_load((Path(__file__).parent / "data/postgres_types.yml").read_text())
OWN_TYPES = """create type mood as enum ('sad', 'so, "so"'); create domain huge as numeric"""
STOPS = {
    "duckdb": {"table": "Stop"},
    "parquet": {"path": "stop/"},
    "csv": {"path": "stop.csv"},
    "sqlite": {"connection": "lite", "table": "Stop"},
    "postgres": {"connection": "other", "table": "Stop"},
}


def pg(table):
    return {"connection": "erp", "table": table}


@pytest.fixture
def shop(shop, postgres):
    shop.profile(erp=postgres.profile, lite={"type": "sqlite", "path": "app.sqlite"})
    return shop


def fill(postgres, turn):
    """Each turn puts each value in another row."""
    size = max(map(len, CASES.values())) + 1
    padded = [[*values, *[None] * size][:size] for values in CASES.values()]
    rows = [(row, *(values[(row + turn) % size] for values in padded)) for row in range(size)]
    values = ", ".join(f"({', '.join(literal(value) for value in row)})" for row in rows)
    postgres.sql(f'truncate "Order"; insert into "Order" values {values}')


def spelled(postgres, table, kind):
    value = f'"{kind}"::{kind}'
    value = f"trim_scale({value})" if kind in ("numeric", "huge") else value
    return postgres.sql(f'select {value}::text from "{table}" order by "Select"')


@pytest.mark.parametrize(("stop", "page_size"), [*((stop, None) for stop in STOPS), ("duckdb", 4), ("postgres", 4)])
def test_each_postgres_type_goes_there_and_back(shop, postgres, other_postgres, monkeypatch, stop, page_size):
    monkeypatch.setenv("PGTZ", "Asia/Kathmandu")
    for setting in ("datestyle = 'SQL, DMY'", "intervalstyle = iso_8601", "bytea_output = escape"):
        postgres.sql(f"alter database {postgres.name} set {setting}")
    shop.profile(erp=postgres.profile, other=other_postgres.profile, lite={"type": "sqlite", "path": "app.sqlite"})
    columns = ", ".join(f'"{kind}" {kind}' for kind in CASES)
    postgres.sql(f'{OWN_TYPES}; create table "Order" ("Select" integer primary key, {columns})')
    # SQLite keeps an array as JSON.
    kinds = [kind for kind in CASES if not (stop == "sqlite" and kind.endswith("[]"))]
    for turn, is_changed in ((0, True), (1, True), (1, False)):
        fill(postgres, turn)
        there = shop.copy(pg("Order"), STOPS[stop], unique_key="auto", page_size=page_size)
        back = shop.copy(STOPS[stop], pg("Back"), unique_key="Select")
        assert (there.output["rows_written"] > 0, back.output["rows_written"] > 0) == (is_changed, is_changed)
        if turn != is_changed:
            assert {kind: spelled(postgres, "Back", kind) for kind in kinds} == {
                kind: spelled(postgres, "Order", kind) for kind in kinds
            }


def test_values_mean_the_same_in_duckdb_under_any_machine_zone(shop, postgres):
    values = {
        "'2024-06-01 12:00:00+02'::timestamptz": ("TIMESTAMP WITH TIME ZONE", "2024-06-01 10:00:00+00"),
        "'2024-06-01 12:00:00'::timestamp": ("TIMESTAMP", "2024-06-01 12:00:00"),
        "'0044-03-15 BC'::date": ("DATE", "0044-03-15 (BC)"),
        "'-1 mon 2 days -03:00:00.5'::interval": ("INTERVAL", "-1 month 2 days -03:00:00.5"),
        "1.25::numeric": ("DECIMAL(20,2)", "1.25"),
        "array[1, null]": ("INTEGER[]", "[1, NULL]"),
        "'\\x4100'::bytea": ("BLOB", "A\\x00"),
    }
    postgres.sql(f"create table t as select {', '.join(f'{sql} as c{n}' for n, sql in enumerate(values))}")
    shop.cli("copy", "erp:t", "target:t", env={"TZ": "America/St_Johns"})
    shop.cli("copy", "target:t", "erp:back", env={"TZ": "Pacific/Auckland"})
    found = [shop.sql(f"set timezone = 'UTC'; select typeof(c{n}), c{n}::text from t")[0] for n in range(len(values))]
    assert found == list(values.values())
    assert postgres.sql("select count(*) from t natural join back") == [(1,)]


def test_an_unsized_numeric_grows_with_its_values(shop, postgres):
    postgres.sql("create table t (id int, n numeric, big numeric); insert into t values (1, 2, 1e50)")
    for statement in ("select", "insert into t values (2, 0.125, 7)", "insert into t values (3, 1e20, 8)"):
        postgres.sql(statement)
        shop.copy(pg("t"), {"table": "t"}, unique_key="id", cursor="id")
    assert shop.sql("select sum(n), list(big order by id) from t") == [
        (Decimal("100000000000000000002.125"), [str(10**50), "7", "8"])
    ]
    postgres.sql("insert into t values (4, 1e50, 9)")
    assert "'n'" in shop.copy(pg("t"), {"table": "t"}, unique_key="id", cursor="id", ok=False).error


DUCKDB_VALUES = [
    "12345678901234567890123456789::hugeint",
    "18446744073709551615::ubigint",
    "255::utinyint",
    "interval '-1.000001 seconds'",
    "'12:00:00+02'::timetz",
    "'2024-01-01 00:00:00.000001'::timestamp_ns",
    "'2024-01-01 00:00:01'::timestamp_s",
    "'b'::enum('a', 'b')",
    "'0101'::bit",
    "'123456789012345678901234567890123456789012345'::bignum",
    "[12345678901234567891::hugeint]",
    "[1, 2]::int[2]",
    "[[1], [2, null]]",
    "{a: 1, b: 'x'}",
    "map {'k': 1}",
]


@pytest.mark.parametrize("stop", [pg("stop"), STOPS["sqlite"], STOPS["parquet"]], ids=["postgres", "sqlite", "parquet"])
def test_each_duckdb_type_goes_there_and_back(shop, stop):
    shop.sql(f"create table t as select 1 as id, {', '.join(f'{sql} as c{n}' for n, sql in enumerate(DUCKDB_VALUES))}")
    for statement in ("select 1", "insert into t select * replace (2 as id) from t"):
        shop.sql(statement)
        shop.copy({"table": "t"}, stop, unique_key="id")
    shop.copy(stop, {"table": "back"}, mode="replace")
    for n, sql in enumerate(DUCKDB_VALUES):
        assert shop.sql(f"select cast_to_type(c{n}, {sql}) is not distinct from {sql} from back") == [(True,)] * 2, sql


def test_a_sum_is_exact_in_parquet_for_any_reader(shop):
    shop.copy({"query": "select sum(9007199254740993) as total"}, {"path": "sum.parquet"}, mode="replace")
    assert duckdb.sql(f"from '{shop.folder}/sum.parquet'").fetchall() == [(Decimal(9007199254740993),)]


@pytest.mark.parametrize(
    ("connection", "sql", "to"),
    [
        ("erp", "select 'NaN'::numeric(5,2) as odd", {"table": "t"}),
        ("erp", "select '{{ '{{1},{2}}' | sql }}'::int[] as odd", {"table": "t"}),
        ("erp", "select '[0:1]={1,2}'::int[] as odd", {"path": "t/"}),
        ("erp", "select '3000000 hours'::interval as odd", {"table": "t"}),
        ("erp", "select '294276-12-31'::timestamp as odd", {"table": "t"}),
        ("target", "select 'a' || chr(0) as odd", pg("t")),
        ("target", "select uuid() as id, 'a' || chr(0) as odd", pg("t")),
        ("target", "select '2024-01-01 00:00:00.000000001'::timestamp_ns as odd", pg("t")),
        ("target", "select '5000-01-01 (BC)'::date as odd", pg("t")),
        ("target", "select '290309-12-22 (BC) 00:00:00'::timestamp as odd", pg("t")),
        ("target", "select 170141183460469231731687303715884105727::hugeint as odd", {"path": "t/"}),
    ],
)
def test_what_cannot_be_kept_is_an_error_that_names_the_column(shop, connection, sql, to):
    error = shop.copy({"connection": connection, "query": sql}, to, mode="replace", ok=False).error
    assert "odd" in error.partition("\n")[0]


def test_any_plain_values_reach_postgres_in_binary(shop, postgres):
    def decimals(precision, scale):
        return st.integers(1 - 10**precision, 10**precision - 1).map(lambda number: Decimal(number).scaleb(-scale))

    kinds = {
        "bigint": st.integers(-(2**63), 2**63 - 1),
        "double": st.floats(allow_nan=False).map(lambda number: number or 0.0),
        "boolean": st.booleans(),
        "text": st.text(st.characters(exclude_characters="\0", codec="utf-8")),
        "blob": st.binary(),
        "date": st.dates(),
        "timestamp": st.datetimes(),
        **{f"decimal({p},{s})": decimals(p, s) for p, s in ((18, 0), (18, 16), (9, 5), (4, 4), (12, 2))},
    }

    @settings(max_examples=12)
    @given(st.lists(st.tuples(*(st.none() | values for values in kinds.values())), min_size=1, max_size=9))
    def check(rows):
        with duckdb.connect(shop.folder / "warehouse.duckdb") as database:
            columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(kinds))
            database.execute(f"create or replace table t (id int, {columns})")
            numbered = [(number, *row) for number, row in enumerate(rows)]
            database.executemany(f"insert into t values (?{', ?' * len(kinds)})", numbered)
        shop.copy({"table": "t"}, pg("t"), mode="replace", unique_key="id", page_size=4)
        assert postgres.sql("select * from t order by id") == numbered

    check()


def test_a_lookup_and_a_query_get_values_of_their_own_types(shop, postgres):
    sql = (
        "select sum(n) as total, 1.50::numeric(5,2) as price, 1e50 as vast, 0.5::float8 as half, true as yes, "
        "date '2024-01-02' as day, interval '90 minutes' as span, array[1, 2] as list, '' as blank, null::int as gap "
        "from (values (1::bigint), (2)) as v(n)"
    )
    row = shop.run([{"name": "look", "lookup": {"connection": "erp", "sql": sql}}]).steps[0].output["first"]
    plain = [3, Decimal("1.50"), 10**50, 0.5, True]
    assert list(row.values()) == [*plain, dt.date(2024, 1, 2), dt.timedelta(minutes=90), [1, 2], "", None]
    shown = shop.cli("query", sql, "--connection", "erp", "--dialect", "postgres", "--json").json["rows"]
    assert shown == [[*plain, "2024-01-02", 5400, [1, 2], "", None]]


def lite(shop, script):
    with closing(sqlite3.connect(shop.folder / "app.sqlite")) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("declared", "values", "kind", "expected"),
    [
        ("INTEGER", "1, 'n/a', 0.30000000000000004", "VARCHAR", ["1", "n/a", "0.30000000000000004"]),
        ("INTEGER", "1, 2.5", "DOUBLE", ["1.0", "2.5"]),
        ("", "9007199254740993, 0.5", "VARCHAR", ["9007199254740993", "0.5"]),
        ("", "1, NULL", "BIGINT", ["1", None]),
        ("NUMERIC", "9007199254740993", "BIGINT", ["9007199254740993"]),
        ("DECIMAL(5,2)", "1.1, 2", "DECIMAL(5,2)", ["1.10", "2.00"]),
        ("DECIMAL(5,2)", "1.005", "DOUBLE", ["1.005"]),
        ("BOOLEAN", "0, 1", "BOOLEAN", ["false", "true"]),
        ("BOOLEAN", "0, 2", "BIGINT", ["0", "2"]),
        ("DATE", "'2024-01-02', '0000-00-00'", "VARCHAR", ["2024-01-02", "0000-00-00"]),
        ("DATE", "'2024-01-02 03:04'", "TIMESTAMP", ["2024-01-02 03:04:00"]),
        ("DATETIME", "'2024-01-02T03:04:05+01:00'", "TIMESTAMP WITH TIME ZONE", ["2024-01-02 02:04:05+00"]),
        ("DATETIME", "1700000000", "BIGINT", ["1700000000"]),
        ("VARCHAR(2)", "'007', ''", "VARCHAR", ["007", ""]),
        ("TEXT", "x'00'", "BLOB", ["\\x00"]),
        ("JSON", "'{broken'", "VARCHAR", ["{broken"]),
    ],
)
def test_sqlite_values_that_escape_their_declared_type_are_kept(shop, declared, values, kind, expected):
    rows = ", ".join(f"({value})" for value in values.split(", "))
    lite(shop, f"create table t (v {declared}); insert into t values {rows}")
    shop.copy({"connection": "lite", "table": "t"}, {"table": "t"}, mode="replace")
    assert shop.sql("set timezone = 'UTC'; select typeof(v), v::text from t") == [(kind, text) for text in expected]
