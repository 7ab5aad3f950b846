"""Loads into and out of Postgres, beside dlt and a floor. Usage: [RUNS=3] python benchmarks/loads.py [WORKLOAD...]"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import ROOT, SQLPIPE, Contender, remove, scratch
from loads_floors import COLUMNS

sys.path.append(str(ROOT / "tests"))
import servers

ROWS, RUNS = 2_000_000, int(os.environ.get("RUNS", 3))
SERVER = {"shared_buffers": "2GB", "work_mem": "64MB", "autovacuum": "off", "max_wal_size": "8GB", "TimeZone": "UTC"}
DEFINITION = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
SUMMARY = (
    "select count(*), sum(id)::bigint, sum(amount)::decimal(30,2), sum(rate)::decimal(30,4), count(note), max(born), "
    "sum(length(email))::bigint, max(updated_at)::timestamp, count(*) filter (where active) from "
)
compare = partial(harness.compare, runs=RUNS, warm_up=False)


def orders(rows: int, every: int = 1) -> Path:
    """A CSV file, made once and kept. With `every`, it has new versions of some of the rows."""
    file = harness.PEERS / "data" / f"orders-{rows}-{every}.csv"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        duckdb.execute(f"""
            copy (
                select n as id, hash(n) % 100000 as customer_id, hash(n, 1) % 50 as quantity,
                    (hash(n, {every}, 2) % 10000000 * 0.01)::decimal(12,2) as amount,
                    (hash(n, 3) % 10000 * 0.0001)::decimal(8,4) as rate,
                    ['new', 'paid', 'shipped', 'returned'][n % 4 + 1] as status,
                    'customer' || hash(n) % 100000 || '@example.com' as email,
                    if(n % 10 = 3, null, 'note, ' || md5(n::text)) as note,
                    date '1950-01-01' + (hash(n, 4) % 20000)::int as born,
                    timestamp '2020-01-01' + to_seconds(n) as created_at,
                    timestamp '2021-01-01' + to_seconds(n * 5 + {every}) as updated_at, n % 3 = 0 as active
                from range(0, {rows}, {every}) as numbers(n)
            ) to '{file}' (use_tmp_file)""")
    return file


def dlt(*arguments: object) -> list[object]:
    needs = ("dlt[postgres,duckdb,parquet,filesystem,sql-database]==1.31.0", "connectorx", "adbc-driver-postgresql")
    needs += ("psycopg[binary]",)
    return [harness.peer("dlt", *needs) / "python", ROOT / "benchmarks/loads_dlt.py", *arguments]


def floor(*arguments: object) -> list[object]:
    return [sys.executable, ROOT / "benchmarks/loads_floors.py", *arguments]


def psql(database: servers.Database, command: str) -> list[object]:
    return [servers.binaries() / "psql", "--no-psqlrc", "--quiet", database.url, "--command", command]


def load_command(database: servers.Database, file: Path, table: str = "orders") -> list[object]:
    return psql(database, f"\\copy {table} from '{file}' csv header")


def fill(database: servers.Database, rows: int, table: str = "orders") -> None:
    database.sql(f"drop table if exists {table}; create table {table} ({DEFINITION})")
    subprocess.run(load_command(database, orders(rows), table), check=True)
    database.sql(f"alter table {table} add primary key (id)")
    database.sql(f"vacuum analyze {table}")
    database.sql("checkpoint")


def in_duckdb(relation: str, file: Path | str = ":memory:") -> object:
    with duckdb.connect(file) as database:
        return database.execute(f"set timezone = 'UTC'; {SUMMARY}{relation}").fetchall()


@contextmanager
def bench() -> Iterator[tuple[servers.Database, Path]]:
    with servers.running(SERVER) as server, scratch() as folder:
        yield server.create_database(), folder


def empty(database: servers.Database, folder: Path, then: str = "") -> None:
    database.sql(f"drop schema if exists public, public_staging cascade; create schema public; {then}")
    database.sql("checkpoint")
    remove(folder / "dlt")


def csv_to_postgres() -> None:
    file = orders(ROWS)
    with bench() as (database, folder):
        clear, result = partial(empty, database, folder), partial(database.sql, f"{SUMMARY}orders")
        make = partial(clear, f"create table orders ({DEFINITION})")
        compare(
            f"A CSV file of {ROWS:,} rows into Postgres",
            Contender("floor: psql's \\copy", load_command(database, file), folder, make, result),
            Contender("sqlpipe", [SQLPIPE, "copy", file, f"{database.url}#orders"], folder, clear, result),
            Contender("dlt: Arrow batches, ADBC", dlt("load", database.url, file), folder, clear, result),
        )


def postgres_to_parquet() -> None:
    with bench() as (database, folder):
        fill(database, ROWS)
        clear = partial(remove, folder / "lake", folder / "dlt")
        result = partial(in_duckdb, f"'{folder}/lake/**/*.parquet'")
        compare(
            f"A table of {ROWS:,} rows to Parquet",
            Contender("floor: psql's COPY, discarded", psql(database, f"\\copy orders to '{os.devnull}' csv")),
            Contender("sqlpipe", [SQLPIPE, "copy", f"{database.url}#orders", "lake/"], folder, clear, result),
            Contender("dlt: connectorx stream", dlt("export", database.url), folder, clear, result),
        )


def small_tables() -> None:
    with bench() as (database, folder):
        fill(database, 1000, "seed")
        names = [f"t{number}" for number in range(50)]
        database.sql("".join(f"create table {n} (like seed including all); insert into {n} table seed;" for n in names))
        database.sql("drop table seed; analyze")
        commands = {
            "floor: ADBC and DuckDB": floor("sync", database.url, *names),
            "sqlpipe": [SQLPIPE, "copy", f"{database.url}#*", "copy.duckdb#raw.*", "--unique-key=auto"],
            "dlt: merge, pyarrow": dlt("sync", database.url),
        }
        commands["sqlpipe"].append("--cursor=updated_at")
        everything = f"({' union all by name '.join(f'from raw.{name}' for name in names)})"

        def contender(name: str, *, is_first: bool) -> Contender:
            home = folder / name.partition(":")[0]
            prepare = (lambda: (remove(home), home.mkdir())) if is_first else lambda: None
            return Contender(name, commands[name], home, prepare, partial(in_duckdb, everything, home / "copy.duckdb"))

        for title, is_first in (("first run", True), ("no change", False)):
            compare(f"50 tables of 1,000 rows, {title}", *(contender(name, is_first=is_first) for name in commands))


def merge() -> None:
    changes = orders(ROWS, every=10)
    with bench() as (database, folder):
        fill(database, ROWS)
        template = database
        database = servers.Database(template.server, "merged")

        def restore() -> None:
            template.sql("drop database if exists merged")
            servers.Database(template.server, "postgres").sql(
                f"create database merged template {template.name} strategy file_copy"
            )
            database.sql("select count(*) from orders")

        # dlt makes its own schema and state tables on a first run, which is off the clock.
        harness.once(Contender("dlt", dlt("merge", template.url, orders(1000)), folder))
        result = partial(database.sql, f"{SUMMARY}orders")
        command = [SQLPIPE, "copy", changes, f"{database.url}#orders", "--unique-key=id"]
        compare(
            f"{ROWS // 10:,} changed rows merged into {ROWS:,}",
            Contender("floor: COPY and MERGE", floor("merge", database.url, changes), folder, restore, result),
            Contender("sqlpipe", command, folder, restore, result),
            Contender("sqlpipe, page_size: 10000", [*command, "--page-size=10000"], folder, restore, result),
            Contender("dlt: upsert, ADBC", dlt("merge", database.url, changes), folder, restore, result),
        )


def paged() -> None:
    file = orders(ROWS)
    with bench() as (database, folder):
        clear, result = partial(empty, database, folder), partial(database.sql, f"{SUMMARY}orders")
        command = [SQLPIPE, "copy", file, f"{database.url}#orders", "--unique-key=id"]
        compare(
            f"A CSV file of {ROWS:,} rows into Postgres, by key",
            Contender("sqlpipe", command, folder, clear, result),
            Contender("sqlpipe, page_size: 10000", [*command, "--page-size=10000"], folder, clear, result),
        )


def paged_export() -> None:
    with bench() as (database, folder):
        fill(database, ROWS)
        command = [SQLPIPE, "copy", f"{database.url}#orders", "lake/", "--unique-key=id"]
        clear, result = partial(remove, folder / "lake"), partial(in_duckdb, f"'{folder}/lake/*.parquet'")
        compare(
            f"A table of {ROWS:,} rows to Parquet, by key",
            Contender("sqlpipe", command, folder, clear, result),
            Contender("sqlpipe, page_size: 10000", [*command, "--page-size=10000"], folder, clear, result),
        )


def memory(rows: int) -> None:
    file = orders(rows)
    with bench() as (database, folder):
        table = f"{database.url}#orders"
        routes = {
            "CSV into Postgres": (file, table, partial(database.sql, f"{SUMMARY}orders")),
            "Postgres to Parquet": (table, "lake/", partial(in_duckdb, f"'{folder}/lake/*.parquet'")),
            "Postgres to DuckDB": (table, "copy.duckdb#orders", partial(in_duckdb, "orders", folder / "copy.duckdb")),
        }
        copies = [
            Contender(name, [SQLPIPE, "copy", source, to], folder, result=result)
            for name, (source, to, result) in routes.items()
        ]
        compare(f"Memory at {rows:,} rows", *copies, runs=1)


def no_change() -> None:
    with bench() as (database, folder):
        tables = {f"orders_{rows}": rows for rows in (ROWS // 10, ROWS)}
        for table, rows in tables.items():
            fill(database, rows, table)
            database.sql(f"create index on {table} (updated_at)")
        for title, to in (("DuckDB", "{}.duckdb#t"), ("Parquet", "{}/"), ("Postgres", f"{database.url}#copy_{{}}")):
            options = ("--unique-key=auto", "--cursor=updated_at")
            copies = [
                Contender(
                    f"{rows:,} rows", [SQLPIPE, "copy", f"{database.url}#{table}", to.format(table), *options], folder
                )
                for table, rows in tables.items()
            ]
            compare(f"A run with no change, Postgres to {title}", *copies, warm_up=True)


if __name__ == "__main__":
    harness.main(
        {
            each.__name__: each
            for each in (csv_to_postgres, postgres_to_parquet, small_tables, merge, paged, paged_export, no_change)
        }
        | {"memory": partial(memory, ROWS), "memory_20m": partial(memory, 10 * ROWS)}
    )
