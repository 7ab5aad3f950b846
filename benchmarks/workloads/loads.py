"""Loads into and out of Postgres, beside dlt."""

import os
from functools import cache, partial

import servers

from benchmarks.environments import PROGRAMS, PYTHON, SQLPIPE, peer, versions
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import as_types, cached, digest, fetch, remove, scaled, shared
from benchmarks.programs.loads_floors import COLUMNS
from benchmarks.targets import AS_FAST, FLAT, LARGE, faster, under_mb, within

ROWS = 2_000_000
SERVER = {"shared_buffers": "2GB", "work_mem": "64MB", "autovacuum": "off", "max_wal_size": "8GB", "TimeZone": "UTC"}
DEFINITION = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
FLOOR = [PYTHON, PROGRAMS / "loads_floors.py"]
LEAN, PAGED = under_mb(500), "--page-size=10000"


@cached
def _orders(folder, rows, every):
    fetch(f"""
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
        ) to '{folder}/orders.csv'""")


def orders(rows, every=1):
    """With `every`, the file has new versions of some of the rows."""
    return _orders(rows, every) / "orders.csv"


@cache
def true_digest(rows):
    return digest(f"read_csv('{orders(rows)}', columns = {COLUMNS}, header = true)")


def in_postgres(database, table="orders"):
    cells = ", ".join(COLUMNS)
    rows = f"select {as_types(COLUMNS)} from {table}"
    return database.sql(f"select count(*), sum(hash_record_extended(({cells}), 0)) from ({rows}) as typed")


def in_lake(folder):
    return digest(f"'{folder}/**/*.parquet'", columns=COLUMNS)


@cache
def _dlt_python():
    needs = ("dlt[postgres,duckdb,parquet,filesystem,sql-database]==1.31.0", "connectorx==0.4.6")
    python = peer("dlt", *needs, "adbc-driver-postgresql", "psycopg[binary]") / "python"
    run(python, "-c", "import dlt.sources.sql_database, connectorx, duckdb, pyarrow")
    return python


def dlt(*arguments):
    return [_dlt_python(), PROGRAMS / "loads_dlt.py", *arguments]


def psql(database, command):
    return [servers.binaries() / "psql", "--no-psqlrc", "--quiet", database.url, "--command", command]


@shared
def server():
    with servers.running(SERVER) as running:
        versions["PostgreSQL"] = servers.Database(running, "postgres").sql("show server_version")[0][0].split()[0]
        yield running


@cache
def filled(rows):
    """A database with the table `orders`, which no workload changes."""
    database = server().create_database()
    database.sql(f"create table orders ({DEFINITION})")
    run(*psql(database, f"\\copy orders from '{orders(rows)}' csv header"))
    for statement in ("alter table orders add primary key (id)", "vacuum analyze orders", "checkpoint"):
        database.sql(statement)
    return database


def renew(template=None, name="work"):
    """The database that workloads change: empty, or a copy of another."""
    database, admin = servers.Database(server(), name), servers.Database(server(), "postgres")
    admin.sql(f"drop database if exists {name}")
    admin.sql(f"create database {name} template {template.name if template else 'template0'} strategy file_copy")
    if template:
        database.sql("select count(*) from orders")
    return database


def _loading(folder, rows, name, *options):
    database = renew()
    command = [SQLPIPE, "copy", orders(rows), f"{database.url}#orders", *options]
    return Contender(name, command, folder, renew, partial(in_postgres, database))


def _exporting(folder, rows, name, *options):
    command, lake = [SQLPIPE, "copy", f"{filled(rows).url}#orders", "lake/", *options], folder / "lake"
    return Contender(name, command, folder, partial(remove, lake), partial(in_lake, lake))


@workload(1)
def csv_to_postgres(folder):
    rows, database = scaled(ROWS), renew()
    file, result = orders(rows), partial(in_postgres, database)

    def peer_by(name, route):
        def prepare():
            renew()
            remove(folder / "dlt")

        return Contender(name, dlt(route, database.url, file), folder, prepare, result, runs=1)

    copy = psql(database, f"\\copy orders from '{file}' csv header")
    yield Row(
        f"{rows:,} rows of CSV into Postgres",
        _loading(folder, rows, "sqlpipe"),
        Contender("psql's `\\copy`", copy, folder, lambda: renew().sql(f"create table orders ({DEFINITION})"), result),
        [peer_by("dlt, Arrow and ADBC", "load"), peer_by("dlt, file passed unread", "pass_file")],
        [within(1), LEAN],
        runs=2,
    )


@workload(1)
def postgres_to_parquet(folder):
    database = filled(rows := scaled(ROWS))
    clear, result = partial(remove, folder / "lake", folder / "dlt"), partial(in_lake, folder / "lake")
    yield Row(
        f"{rows:,} rows from Postgres to Parquet",
        _exporting(folder, rows, "sqlpipe"),
        Contender("psql's `COPY`, discarded", psql(database, f"\\copy orders to '{os.devnull}' csv")),
        [Contender("dlt, connectorx", dlt("export", database.url), folder, clear, result, runs=1)],
        [LARGE, LEAN],
        expect=true_digest(rows),
    )


@workload(1)
def small_tables(folder):
    database, names = renew(filled(1000)), [f"t{number}" for number in range(scaled(50, 3))]
    database.sql("".join(f"create table {n} (like orders including all); insert into {n} table orders;" for n in names))
    database.sql("drop table orders; analyze")
    commands = {
        "sqlpipe": [
            SQLPIPE,
            "copy",
            f"{database.url}#*",
            "copy.duckdb#raw.*",
            "--unique-key=auto",
            "--cursor=updated_at",
        ],
        "ADBC": [*FLOOR, "sync", database.url, *names],
        "dlt, pyarrow": dlt("sync", database.url),
    }
    everything = f"({' union all by name '.join(f'from raw.{name}' for name in names)})"

    def contender(name, is_first):
        home = folder / name.partition(",")[0]
        prepare = (lambda: (remove(home), home.mkdir())) if is_first else lambda: None
        return Contender(
            name, commands[name], home, prepare, partial(digest, everything, home / "copy.duckdb", COLUMNS)
        )

    for title, is_first in (("first run", True), ("no change", False)):
        ours, floor, theirs = (contender(name, is_first) for name in commands)
        theirs.runs = 1 if is_first else 2
        yield Row(f"{len(names)} small tables into DuckDB, {title}", ours, floor, [theirs], [faster(3)])


@workload(1)
def merge(folder):
    rows = scaled(ROWS, 1000)
    template, changes = renew(filled(rows), "template"), orders(rows, every=10)
    # dlt makes its own schema and state tables on a first run, which is off the clock.
    run(*dlt("merge", template.url, orders(1000)), cwd=folder)
    database = renew()
    around = (folder, partial(renew, template), partial(in_postgres, database))
    command = [SQLPIPE, "copy", changes, f"{database.url}#orders", "--unique-key=id"]
    ours, paged = Contender("unpaged", command, *around), Contender("paged", [*command, PAGED], *around)
    floor = Contender("`COPY` and `MERGE`", [*FLOOR, "merge", database.url, changes], *around)
    theirs = Contender("dlt, upsert", dlt("merge", database.url, changes), *around, runs=1)
    yield (
        Row(f"{rows // 10:,} changed rows merged into {rows:,}", ours, floor, [theirs], [within(1), LEAN], runs=2),
        Row("The same with `page_size: 10000`", paged, ours, [], [within(1.5), LEAN], runs=2),
    )


@workload(3, "paged_export", route=_exporting, title="from Postgres to Parquet")
@workload(3, "paged_load", route=_loading, title="of CSV into Postgres")
def paged(folder, route, title):
    by_key = partial(route, folder, rows := scaled(ROWS))
    ours, floor = by_key("paged", "--unique-key=id", PAGED), by_key("unpaged", "--unique-key=id")
    yield Row(f"{rows:,} rows {title}, by key, with `page_size: 10000`", ours, floor, [], [within(1.5), LEAN], runs=1)


@workload(3)
def no_change(folder):
    rows = scaled(ROWS, 100_000)
    database = renew(filled(rows))
    database.sql(
        f"create table tenth as select * from orders where id < {rows // 10}; alter table tenth add primary key (id)"
    )
    database.sql("create index on orders (updated_at); create index on tenth (updated_at); analyze tenth")
    destinations = {
        "Postgres": (f"{database.url}#copy_{{}}", lambda: in_postgres(database, "copy_orders"), in_postgres(database)),
        "DuckDB": ("{}.duckdb#t", lambda: digest("t", folder / "orders.duckdb", COLUMNS), true_digest(rows)),
        "Parquet": ("{}/", lambda: in_lake(folder / "orders"), true_digest(rows)),
    }
    for name, (to, result, expected) in destinations.items():
        large, small = (
            [SQLPIPE, "copy", f"{database.url}#{table}", to.format(table), "--unique-key=auto", "--cursor=updated_at"]
            for table in ("orders", "tenth")
        )
        for command in (large, small):
            run(*command, cwd=folder)
        yield Row(
            f"No change in {rows:,} rows, into {name}",
            Contender("sqlpipe", large, folder, result=result),
            Contender(f"{rows // 10:,} rows", small, folder),
            targets=[AS_FAST],
            expect=expected,
        )


@workload(9)
def memory_loads(folder):
    """Each route reads the table that the first one loaded."""
    rows, database = 10 * scaled(ROWS), renew()

    def routes(count):
        table, file, lake = f"orders_{count}", folder / f"{count}.duckdb", folder / str(count)
        url, totals = f"{database.url}#{table}", "select count(*), sum(id) from "
        return {
            title: Contender(f"{count:,} rows", [SQLPIPE, "copy", source, to], folder, result=result)
            for title, source, to, result in (
                ("of CSV into Postgres", orders(count), url, partial(database.sql, totals + table)),
                ("from Postgres to Parquet", url, f"{lake}/", partial(fetch, f"{totals}'{lake}/*.parquet'")),
                ("from Postgres into DuckDB", url, f"{file}#t", partial(fetch, f"{totals}t", file)),
            )
        }

    small, expected = routes(rows // 10), [(rows, rows * (rows - 1) // 2)]
    for title, ours in routes(rows).items():
        yield Row(f"{rows:,} rows {title}", ours, small[title], [], [FLAT, LEAN], runs=1, expect=expected, timed=False)
