"""Inputs of unusual shapes: 300 columns, cells of 1 MB, 10,000 files, and more rows than fit in memory."""

import shutil
from functools import partial

from benchmarks.environments import PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write
from benchmarks.targets import FLAT, under_mb, within
from benchmarks.workloads.loads import psql, renew

KINDS = {
    "bigint": "h % 100003",
    "text": "'t' || h % 977",
    "decimal(18,2)": "(h % 100000)::decimal(10) * 0.01",
    "date": "date '2020-01-01' + (h % 900)::int",
    "timestamp": "timestamp '2020-01-01' + to_seconds(h % 100000000)",
    "boolean": "h % 3 = 0",
}


def columns(width):
    return {"id": "bigint"} | {f"c{at}": list(KINDS)[at % len(KINDS)] for at in range(1, width)}


def select(width, start, end, version=0):
    cells = (
        f"({KINDS[kind].replace('h %', f'hash(id, {at}, {version}) %')})::{kind} as {name}"
        for at, (name, kind) in enumerate(columns(width).items())
        if at
    )
    return f"select id, {', '.join(cells)} from range({start}, {end}) as numbers(id)"


@cached
def _saved(folder, sql, extension):
    fetch(f"copy ({sql}) to '{folder}/rows.{extension}'")


def saved(sql, extension):
    return _saved(sql, extension) / f"rows.{extension}"


@cached
def scattered(folder, count, extension):
    numbered = f"select *, printf('%05d', id // 10) as file from ({select(8, 0, count * 10)})"
    form = "json" if extension == "jsonl" else extension
    fetch(f"copy ({numbered}) to '{folder}/parts' (format {form}, partition_by file)")
    for part in (folder / "parts").iterdir():
        [file] = part.iterdir()
        file.rename(folder / f"{part.name.partition('=')[2]}.{extension}")
    remove(folder / "parts")


def in_duckdb(sql, file=":memory:"):
    return [PYTHON, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2])", file, sql]


def _around(folder):
    return folder, partial(remove, folder / "out.parquet"), partial(digest, f"'{folder}/out.parquet'")


def _ours(folder, path, name="sqlpipe"):
    return Contender(name, [SQLPIPE, "copy", path, "out.parquet"], *_around(folder))


def _to_parquet(folder, title, path, types, targets):
    reader = {
        "csv": f"read_csv('{path}', auto_detect = false, header = true, columns = {types})",
        "jsonl": f"read_json('{path}', columns = {types})",
        "parquet": f"read_parquet('{path}')",
    }[path.suffix[1:]]
    floor = Contender("DuckDB", in_duckdb(f"copy (from {reader}) to 'out.parquet'"), *_around(folder))
    return Row(title, _ours(folder, path), floor, targets=targets, runs=1)


@workload(4)
def wide_files(folder):
    rows = scaled(100_000)
    for extension, name, times in (("csv", "CSV", 3), ("parquet", "Parquet", 1.3)):
        file = saved(select(300, 0, rows), extension)
        yield _to_parquet(folder, f"{rows:,} rows of 300 columns, from {name}", file, columns(300), [within(times)])


@workload(4)
def wide_postgres(folder):
    rows, database = scaled(50_000), renew()
    file, definition = saved(select(300, 0, rows), "csv"), ", ".join(map(" ".join, columns(300).items()))
    prepare = partial(database.sql, f"drop table if exists t; create table t ({definition})")
    around = folder, prepare, partial(database.sql, "select count(*), sum(hash_record_extended(t, 0)) from t")
    floor = Contender("psql's `\\copy`", psql(database, f"\\copy t from '{file}' csv header"), *around)
    ours = Contender("sqlpipe", [SQLPIPE, "copy", file, f"{database.url}#t", "--mode=append"], *around)
    yield Row(f"{rows:,} rows of 300 columns, from CSV into Postgres", ours, floor, targets=[under_mb(500)], runs=1)


@workload(4)
def long_text(folder):
    def file(rows):
        body = "repeat(md5(id::text) || ' a, \"b\"\n', 25000)"
        return saved(f"select id, {body} as body from range({rows}) as numbers(id)", "csv")

    rows, types = scaled(100), {"id": "bigint", "body": "text"}
    small = _to_parquet(folder, f"{rows:,} cells of 1 MB, from CSV", file(rows), types, [within(3)])
    truth = digest(f"read_csv('{file(rows * 10)}', auto_detect = false, header = true, columns = {types})")
    more, fewer = _ours(folder, file(rows * 10)), _ours(folder, file(rows), f"{rows:,} cells")
    yield small
    yield Row(f"{rows * 10:,} such cells", more, fewer, targets=[within(10), FLAT], runs=1, expect=truth)


@workload(4)
def many_files(folder):
    count = scaled(10_000)
    for extension, name in (("csv", "CSV"), ("jsonl", "JSON"), ("parquet", "Parquet")):
        path = scattered(count, extension) / f"*.{extension}"
        yield _to_parquet(folder, f"{count:,} {name} files of 10 rows", path, columns(8), [within(3)])


@workload(4)
def past_the_limit(folder):
    rows = scaled(3_000_000)
    old, new = (saved(select(13, start, start + rows, start), "parquet") for start in (0, rows // 10))
    run(*in_duckdb(f"create table t as from '{old}'", folder / "first.duckdb"))

    def merge(name, settings):
        home, file = folder / name, folder / name / "warehouse.duckdb"
        output = f"{{type: duckdb, path: {file.name}, settings: {settings}}}"
        write(home / "profiles.yml", f"bench: {{target: dev, outputs: {{dev: {output}}}}}")
        command = [SQLPIPE, "copy", new, "target:t", "--unique-key=id"]
        return Contender(
            name, command, home, partial(shutil.copy, folder / "first.duckdb", file), partial(digest, "t", file)
        )

    ours, floor = merge("sqlpipe", "{memory_limit: 200MB}"), merge("no limit", "{}")
    title = f"{rows:,} changed rows merged under a `memory_limit` of 200 MB"
    yield Row(title, ours, floor, targets=[within(2), under_mb(500)], runs=1)
