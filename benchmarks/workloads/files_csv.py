"""Delimited text into a DuckDB file, against bare `read_csv`."""

from functools import partial

from benchmarks.environments import PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write
from benchmarks.targets import within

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


@cached
def delimited(folder, rows, delimiter, columns):
    fields = ", ".join(f"{sql} AS {name}" for name, (_, sql) in columns.items())
    numbers = f"SELECT range AS n, hash(range) AS h FROM range({rows})"
    fetch(f"COPY (SELECT {fields} FROM ({numbers})) TO '{folder}/rows.csv' (DELIMITER '{delimiter}')")


def _into_table(folder, title, path, delimiter, targets, runs):
    reader = f"read_csv('{path}', auto_detect = false, header = true, columns = {TYPES}, delim = '{delimiter}')"
    script = f'import duckdb; duckdb.connect("out.duckdb").execute("CREATE TABLE t AS FROM {reader}")'
    around = (folder, partial(remove, folder / "out.duckdb"), partial(digest, "t", folder / "out.duckdb"))
    floor, copy = Contender("`read_csv`", [PYTHON, "-c", script], *around), [SQLPIPE, "copy", path, "out.duckdb#t"]
    return (
        Row(f"{title}, declared", Contender("sqlpipe", copy + DECLARED, *around), floor, [], targets[:1], runs),
        Row(f"{title}, inferred", Contender("sqlpipe", copy, *around), floor, [], targets[1:], runs),
    )


@workload(3, "csv_semicolons", delimiter=";", title="semicolons", runs=1)
@workload(2, "csv_commas", delimiter=",", title="commas", runs=2)
def large(folder, delimiter, title, runs):
    file = delimited(rows := scaled(2_000_000), delimiter, COLUMNS) / "rows.csv"
    yield _into_table(folder, f"{rows:,} rows, {title}", file, delimiter, [within(1.5), within(3)], runs)


@workload(4)
def csv_many(folder):
    count = scaled(10_000)
    header, *lines = (delimited(count * 10, ",", COLUMNS) / "rows.csv").read_text().splitlines(keepends=True)
    for number in range(count):
        write(folder / f"in/{number:05}.csv", header + "".join(lines[number * 10 : number * 10 + 10]))
    yield _into_table(folder, f"{count:,} files of 10 rows", "in/*.csv", ",", [], runs=1)
