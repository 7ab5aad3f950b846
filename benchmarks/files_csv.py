"""Delimited text against DuckDB's bare `read_csv`: python benchmarks/files_csv.py [WORKLOAD]..."""

import sys
import time
from functools import partial
from pathlib import Path

import duckdb
from harness import SQLPIPE, Contender, compare, main, once, remove, scratch, write

import sqlpipe

COLUMNS = {
    "id": ("bigint", "n"),
    "zip": ("text", "printf('%05d', h % 100000)"),
    "name": ("text", "CASE WHEN h % 50 = 0 THEN 'Lee, Ann' ELSE 'Customer ' || n END"),
    "amount": ("decimal(18,2)", "(h // 7 % 10000000)::DECIMAL(10) * 0.01"),
    "quantity": ("bigint", "CASE WHEN h % 20 > 0 THEN h // 11 % 500 END"),
    "day": ("date", "DATE '2020-01-01' + (h // 13 % 2000)::INT"),
    "seen": ("timestamp", "TIMESTAMP '2020-01-01' + to_seconds(h // 17 % 100000000)"),
    "active": ("boolean", "h % 3 = 0"),
}
TYPES = {name: kind for name, (kind, _) in COLUMNS.items()}
DECLARED = [word for name, kind in TYPES.items() for word in ("--read", f"columns.{name}={kind}")]


def generate(file: Path, rows: int, options: str = "") -> None:
    fields = ", ".join(f"{sql} AS {name}" for name, (_, sql) in COLUMNS.items())
    duckdb.sql(
        f"COPY (SELECT {fields} FROM (SELECT range AS n, hash(range) AS h FROM range({rows}))) TO '{file}' {options}"
    )


def _checksum(file: Path) -> object:
    with duckdb.connect(file) as database:
        return database.sql("SELECT count(*), bit_xor(hash(t)) FROM t").fetchall()


def into_table(title: str, folder: Path, path: str, runs: int, options: str = "") -> None:
    reader = f"read_csv('{path}', auto_detect = false, header = true, columns = {TYPES}{options})"
    floor = f'import duckdb; duckdb.connect("out.duckdb").execute("CREATE TABLE t AS FROM {reader}")'
    around = (folder, partial(remove, folder / "out.duckdb"), partial(_checksum, folder / "out.duckdb"))
    compare(
        title,
        Contender("floor: read_csv with columns", [sys.executable, "-c", floor], *around),
        Contender("sqlpipe, declared", [SQLPIPE, "copy", path, "out.duckdb#t", *DECLARED], *around),
        Contender("sqlpipe, inferred", [SQLPIPE, "copy", path, "out.duckdb#t"], *around),
        runs=runs,
        warm_up=False,
    )


def large(delimiter: str) -> None:
    """A file with commas can be proved plain a line at a time. One with semicolons has each cell checked."""
    with scratch() as folder:
        generate(folder / "rows.csv", 2_000_000, f"(DELIMITER '{delimiter}')")
        into_table(f"2,000,000 rows with '{delimiter}' into DuckDB", folder, "rows.csv", 3, f", delim = '{delimiter}'")


def many(count: int) -> None:
    with scratch() as folder:
        generate(folder / "rows.csv", count * 10)
        header, *lines = (folder / "rows.csv").read_text().splitlines(keepends=True)
        for number in range(count):
            write(folder / "in" / f"{number:05}.csv", header + "".join(lines[number * 10 : number * 10 + 10]))
        into_table(f"{count:,} files of 10 rows into DuckDB", folder, "in/*.csv", 1)


def memory(rows: int) -> None:
    with scratch() as folder:
        generate(folder / "rows.csv", rows)
        measure = once(Contender("sqlpipe", [SQLPIPE, "copy", "rows.csv", "out.parquet"], folder))
        print(f"{rows:,} rows, inferred, into Parquet: {measure.seconds:.1f} s, {measure.peak_mb:.0f} MB")


def small() -> None:
    """What a file of three rows adds to a query, in a process that has already started."""
    with scratch() as folder, sqlpipe.Project(folder) as project:
        generate(folder / "rows.csv", 3)
        for name, sql, read in (
            ("no file", "select 1", None),
            ("bare read_csv", "from read_csv('rows.csv')", None),
            ("declared", "from 'rows.csv'", {"columns": TYPES}),
            ("inferred", "from 'rows.csv'", None),
        ):
            times = []
            for _ in range(15):
                started = time.perf_counter()
                project.query(sql, read=read)
                times.append(time.perf_counter() - started)
            print(f"3 rows, {name}: {sorted(times)[7] * 1000:.1f} ms")


if __name__ == "__main__":
    main(
        {
            "small": small,
            "commas": partial(large, ","),
            "semicolons": partial(large, ";"),
            "files-1000": partial(many, 1000),
            "files-10000": partial(many, 10_000),
            "memory-2m": partial(memory, 2_000_000),
            "memory-20m": partial(memory, 20_000_000),
        }
    )
