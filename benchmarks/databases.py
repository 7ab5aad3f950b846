"""MariaDB and MongoDB, beside their own clients. Usage: [RUNS=3] [ROWS=n] python benchmarks/databases.py [JOB...]"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import harness
from harness import ROOT, SQLPIPE, Contender, remove, scratch

sys.path.append(str(ROOT / "tests"))
import database_servers

ROWS = int(os.environ.get("ROWS", 1_000_000))
SUMMARY = "select count(*), sum(id), sum(quantity), count(note), sum(length(email)) from "
compare = partial(harness.compare, runs=int(os.environ.get("RUNS", 3)), warm_up=False)


def orders(file: Path, amount: str, every: int = 1) -> Path:
    """With `every`, new versions of some of the rows."""
    duckdb.execute(f"""
        copy (
            select n as id, (hash(n) % 100000)::bigint as customer_id, (hash(n, {every}) % 50)::int as quantity,
                (hash(n, 2) % 10000000 * 0.01)::{amount} as amount, (hash(n, 3) % 10000)::double / 16 as rate,
                ['new', 'paid', 'shipped', 'returned'][n % 4 + 1] as status,
                'customer' || hash(n) % 100000 || '@example.com' as email, if(n % 10 = 3, null, md5(n::text)) as note,
                timestamp '2020-01-01' + to_seconds(n) as created_at,
                timestamp '2021-01-01' + to_seconds(n * 5 + {every}) as updated_at, n % 3 = 0 as active
            from range(0, {ROWS}, {every}) as numbers(n)
        ) to '{file}'""")
    return file


class System:
    """A database with a table `orders`, which each contender reads, makes or merges into."""

    def __init__(
        self, name: str, url: str, folder: Path, amount: str, drop: Callable[[], Any], summary: Callable[[], Any]
    ):
        self.name, self.url, self.folder, self.amount, self.drop, self.summary = (
            name,
            url,
            folder,
            amount,
            drop,
            summary,
        )
        self.file = orders(folder / "orders.parquet", amount)

    def floor(self, job: str, file: Path, python: object = sys.executable) -> list[object]:
        return [python, ROOT / "benchmarks/databases_floors.py", f"{self.name}_{job}", self.url, file]

    def fill(self) -> None:
        self.drop()
        subprocess.run(list(map(str, self.floor("write", self.file))), cwd=self.folder, check=True)

    def read(self, **peers: object) -> None:
        self.fill()
        out = self.folder / "out.parquet"
        commands = {
            "floor: the client's raw rows, into Arrow": self.floor("read", out),
            "sqlpipe": [SQLPIPE, "copy", f"{self.url}#orders", out],
        } | {name: self.floor("read_arrow", out, python) for name, python in peers.items()}
        clear, result = partial(remove, out), lambda: duckdb.execute(f"{SUMMARY}'{out}'").fetchall()
        title = f"{ROWS:,} rows from {self.name} to Parquet"
        compare(title, *(Contender(name, command, self.folder, clear, result) for name, command in commands.items()))

    def write(self) -> None:
        ours = [SQLPIPE, "copy", self.file, f"{self.url}#orders"]
        compare(
            f"{ROWS:,} rows from Parquet into {self.name}",
            Contender(
                "floor: the client's bulk load", self.floor("write", self.file), self.folder, self.drop, self.summary
            ),
            Contender("sqlpipe", ours, self.folder, self.drop, self.summary),
        )

    def merge(self, index: Callable[[], Any]) -> None:
        def prepare() -> None:
            self.fill()
            index()

        changes = orders(self.folder / "changes.parquet", self.amount, every=5)
        ours = [SQLPIPE, "copy", changes, f"{self.url}#orders", "--unique-key", "id"]
        compare(
            f"{ROWS // 5:,} changed rows into {ROWS:,} in {self.name}",
            Contender("floor: the client's upsert", self.floor("merge", changes), self.folder, prepare, self.summary),
            Contender("sqlpipe", ours, self.folder, prepare, self.summary),
        )


@contextmanager
def mariadb() -> Iterator[tuple[System, Any]]:
    roomy = ("--innodb-buffer-pool-size=2G", "--innodb-log-file-size=1G")
    with database_servers.running_mysql("mariadb", *roomy) as server, server.fresh() as database, scratch() as folder:
        drop, summary = (
            partial(database.sql, sql) for sql in ("drop table if exists orders, stage", f"{SUMMARY}orders")
        )
        yield System("mysql", database.url, folder, "decimal(12,2)", drop, summary), database


@contextmanager
def mongodb() -> Iterator[tuple[System, Any]]:
    with database_servers.running_mongodb() as server, server.fresh() as database, scratch() as folder:
        collection, sums = database.db.orders, {"$group": {"_id": 0, "n": {"$sum": 1}, "q": {"$sum": "$quantity"}}}
        system = System(
            "mongodb", database.url, folder, "double", collection.drop, lambda: list(collection.aggregate([sums]))
        )
        yield system, collection


def workload(server: Any, job: Callable[[System, Any], object]) -> None:
    with server() as (system, handle):
        job(system, handle)


if __name__ == "__main__":
    jobs = {
        "mysql_read": (mariadb, lambda system, _: system.read()),
        "mysql_write": (mariadb, lambda system, _: system.write()),
        "mysql_merge": (
            mariadb,
            lambda system, db: system.merge(partial(db.sql, "alter table orders add primary key (id)")),
        ),
        "mongodb_read": (
            mongodb,
            lambda system, _: system.read(pymongoarrow=harness.peer("pymongoarrow", "pymongoarrow==1.15.0") / "python"),
        ),
        "mongodb_write": (mongodb, lambda system, _: system.write()),
        "mongodb_merge": (mongodb, lambda system, orders: system.merge(partial(orders.create_index, "id"))),
    }
    harness.main({name: partial(workload, *job) for name, job in jobs.items()})
