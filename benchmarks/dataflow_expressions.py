"""What data flow expressions cost for each row, beside DuckDB's plainest way to do nearly the same."""

import datetime as dt
import time

import duckdb

from sqlpipe.adf.dataflow import syntax, types
from sqlpipe.adf.dataflow.expressions import compile_value
from sqlpipe.adf.dataflow.scope import Field, Scope, Surroundings

COLUMNS = {
    "whole": "i * 37 % 1000000",
    "fraction": "i * 37 % 100000 / 100",
    "flag": "i % 2 = 0",
    "day": "DATE '2020-01-01' + CAST(i % 1000 AS INTEGER)",
    "moment": "TIMESTAMP '2020-01-01' + to_seconds(i * 7)",
}
PAIRS = [
    ("toInteger(whole)", "TRY_CAST(whole AS INTEGER)", 500_000),
    ("toDouble(fraction)", "TRY_CAST(fraction AS DOUBLE)", 500_000),
    ("toDecimal(fraction)", "TRY_CAST(fraction AS DECIMAL(10,2))", 500_000),
    ("toBoolean(flag)", "TRY_CAST(flag AS BOOLEAN)", 500_000),
    ("toDate(day)", "TRY_CAST(day AS DATE)", 500_000),
    ("toTimestamp(moment)", "TRY_CAST(moment AS TIMESTAMP)", 500_000),
    ("toDate(day, 'yyyy-MM-dd')", "CAST(try_strptime(day, '%Y-%m-%d') AS DATE)", 500_000),
    ("toDouble(fraction, '#,###.##')", "TRY_CAST(fraction AS DOUBLE)", 100_000),
    ("crc32(moment)", "sha256(moment)", 20_000),
    ("sha2(512, moment)", "sha256(moment)", 5_000),
    ("blake2b(256, moment)", "sha256(moment)", 5_000),
]


def nanoseconds(engine: duckdb.DuckDBPyConnection, sql: str, rows: int) -> float:
    start = time.process_time()
    engine.execute(f"SELECT max({sql}) FROM sample WHERE rowid < {rows}").fetchall()
    return (time.process_time() - start) / rows * 1e9


def main() -> None:
    engine = duckdb.connect(config={"threads": 1})
    columns = ", ".join(f"CAST({sql} AS VARCHAR) AS {name}" for name, sql in COLUMNS.items())
    engine.execute(f"CREATE TABLE sample AS SELECT {columns} FROM range(500000) AS numbers(i)")
    around = Surroundings(dt.datetime.now(dt.UTC), lambda sql: engine.execute(sql).fetchall())
    scope = Scope(around, tuple(Field(name, types.STRING, name) for name in COLUMNS))
    print("| Expression | ns a row | Floor | Times the floor |\n|---|---|---|---|")
    for expression, floor, rows in PAIRS:
        sql = compile_value(syntax.expression(expression), scope).sql
        runs = [(nanoseconds(engine, sql, rows), nanoseconds(engine, floor, rows)) for _ in range(3)]
        ours, theirs = map(min, zip(*runs, strict=True))
        print(f"| `{expression}` | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
