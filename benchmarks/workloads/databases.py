"""MariaDB and MongoDB, beside their own clients."""

import zlib
from functools import partial

import database_servers

from benchmarks.environments import PROGRAMS, PYTHON, SQLPIPE, peer, versions
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import digest, fetch, remove, scaled
from benchmarks.programs.databases_floors import SCHEMA
from benchmarks.targets import LARGE

FLOORS = PROGRAMS / "databases_floors.py"
TYPES = dict.fromkeys(SCHEMA.names, "text") | {"amount": "decimal(12,2)", "active": "boolean"}
TYPES |= dict.fromkeys(("created_at", "updated_at"), "timestamp")


def orders(file, rows, amount, every=1):
    """With `every`, new versions of some of the rows."""
    fetch(f"""
        copy (
            select n as id, (hash(n) % 100000)::bigint as customer_id, (hash(n, {every}) % 50)::int as quantity,
                (hash(n, 2) % 10000000 * 0.01)::{amount} as amount, (hash(n, 3) % 10000)::double / 16 as rate,
                ['new', 'paid', 'shipped', 'returned'][n % 4 + 1] as status,
                'customer' || hash(n) % 100000 || '@example.com' as email, if(n % 10 = 3, null, md5(n::text)) as note,
                timestamp '2020-01-01' + to_seconds(n) as created_at,
                timestamp '2021-01-01' + to_seconds(n * 5 + {every}) as updated_at, n % 3 = 0 as active
            from range(0, {rows}, {every}) as numbers(n)
        ) to '{file}'""")
    return file


def _write_read_merge(folder, title, url, rows, amount, floors, drop, summary, keep, restore, peers=None):
    """Each row works on the table that the one before left. `keep` sets it aside, and `restore` brings it back."""
    table, out, kind = f"{url}#orders", folder / "out.parquet", url.partition(":")[0]

    def row(title, job, file, arguments, *around, peers=()):
        floor = Contender(floors[job], [PYTHON, FLOORS, f"{kind}_{job}", url, file], folder, *around)
        ours = Contender("sqlpipe", [SQLPIPE, "copy", *arguments], folder, *around)
        return Row(title, ours, floor, peers, [LARGE], runs=1)

    file = orders(folder / "orders.parquet", rows, amount)
    yield row(f"{rows:,} rows into {title}", "write", file, [file, table], drop, summary)
    around = (partial(remove, out), partial(digest, f"'{out}'", columns=TYPES))
    others = [Contender(name, [*command, url, out], folder, *around) for name, command in (peers or {}).items()]
    yield row(f"{rows:,} rows from {title} to Parquet", "read", out, [table, out], *around, peers=others)
    keep()
    changes = orders(folder / "changes.parquet", rows, amount, every=5)
    arguments = [changes, table, "--unique-key=id"]
    yield row(f"{rows // 5:,} changed rows merged into {title}", "merge", changes, arguments, restore, summary)


@workload(5)
def mariadb(folder):
    roomy = ("--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G")
    with database_servers.running_mysql("mariadb", *roomy) as server, server.fresh() as database:
        versions["MariaDB"] = database.sql("select version()")[0][0].partition("-")[0]
        drop = partial(database.sql, "drop table if exists orders, stage")

        def restore():
            drop()
            database.sql("create table orders (primary key (id)) select * from kept")

        yield from _write_read_merge(
            folder,
            "MariaDB",
            database.url,
            scaled(600_000, 100),
            "decimal(12,2)",
            {"write": "`LOAD DATA`", "read": "raw rows into Arrow", "merge": "`LOAD DATA` and an upsert"},
            drop,
            partial(database.sql, f"select count(*), sum(crc32(concat_ws('|', {', '.join(TYPES)}))) from orders"),
            partial(database.sql, "rename table orders to kept"),
            restore,
        )


@workload(5)
def mongodb(folder):
    with database_servers.running_mongodb() as server, server.fresh() as database:
        versions["MongoDB"] = database.db.client.server_info()["version"]
        collection = database.db.orders

        def summary():
            return sum(zlib.crc32(repr(list(map(each.get, TYPES))).encode()) for each in collection.find())

        def restore():
            collection.drop()
            database.db.kept.aggregate([{"$out": "orders"}])
            collection.create_index("id")

        arrow = [peer("pymongoarrow", "pymongoarrow==1.15.0") / "python", FLOORS, "mongodb_read_arrow"]
        yield from _write_read_merge(
            folder,
            "MongoDB",
            database.url,
            scaled(200_000, 100),
            "double",
            {"write": "`insert_many`", "read": "raw batches into Arrow", "merge": "`bulk_write`"},
            collection.drop,
            summary,
            partial(collection.rename, "kept"),
            restore,
            {"PyMongoArrow": arrow},
        )
