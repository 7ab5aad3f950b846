"""Data flows: the customer job, and many steps. Usage: python benchmarks/dataflows.py [WORKLOAD...]"""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import ROOT, SQLPIPE, Contender, compare, remove, scratch, write

DAY = "2027-01-01"


def _digest(file: Path, table: str) -> object:
    with duckdb.connect(file) as database:
        return database.execute(f"select count(*), bit_xor(hash(c)) from {table} as c").fetchall()


def customers(rows: int, runs: int) -> None:
    with scratch() as folder:
        native, factory = folder / "native", shutil.copytree(ROOT / "examples/factory", folder / "factory")
        for name in ("models", "macros", "data_tests", "pipelines"):
            shutil.copytree(ROOT / name, native / name)
        for name in ("sqlpipe.yml", "profiles.yml"):
            shutil.copy(ROOT / name, native)
        generate = [sys.executable, ROOT / "demo/customers.py", "--folder", folder, "--day", DAY, "--rows", str(rows)]
        subprocess.run(generate, check=True, capture_output=True)
        # The database's own scripts run once in its life, so they are off the clock.
        subprocess.run([SQLPIPE, "query", "select 1", "-c", "ls_sql"], cwd=factory, check=True, capture_output=True)
        empty = shutil.copy(factory / "shop.duckdb", folder)

        def prepare() -> None:
            remove(native / "data", factory / "blob/archive")
            shutil.copy(empty, factory)
            for landing in (native / "data/landing", factory / "blob/inbox"):
                landing.mkdir(parents=True, exist_ok=True)
                remove(file := landing / f"customers_{DAY}.csv")
                file.hardlink_to(folder / file.name)

        jobs = {
            "floor: the native pipeline": (native, "daily_customers", "data/warehouse.duckdb", "customers"),
            "the data flow's pipeline": (factory, "pl_daily_customers", "shop.duckdb", "dbo.Customers"),
        }
        contenders = (
            Contender(
                name, [SQLPIPE, "run", job, "-p", f"day={DAY}"], home, prepare, partial(_digest, home / file, table)
            )
            for name, (home, job, file, table) in jobs.items()
        )
        compare(f"the customer job, {rows:,} rows", *contenders, runs=runs, warm_up=rows < 10**6)


def steps() -> None:
    """Derives, filters and selects in turn, over 100 rows of 20 columns."""
    kinds = ("derive(c{0} = c{0} * 2 % 97 + c0)", "filter(c{0} >= 0)", "select(mapColumn(each(match(true()))))")
    with scratch() as folder:
        write(folder / "profiles.yml", "bench: {outputs: {dev: {type: duckdb}}}")
        query = f"select {', '.join(f'range + {at} as c{at}' for at in range(20))} from range(100)"
        contenders = [Contender('floor: sqlpipe query "select 1"', [SQLPIPE, "query", "select 1"], folder)]
        for count in (1, 100, 1000):
            lines = (f"s{at} {kinds[at % 3].format(at % 20)} ~> s{at + 1}\n" for at in range(count))
            write(folder / f"{count}.dfs", f"source() ~> s0\n{''.join(lines)}s{count} sink() ~> out")
            flow = f"{{script: {count}.dfs, datasets: {{s0: {{query: '{query}'}}, out: {{table: out}}}}}}"
            write(folder / f"pipelines/p{count}.yml", f"activities: [{{name: flow, dataflow: {flow}}}]")
            contenders.append(Contender(f"run {count:,} steps", [SQLPIPE, "run", f"p{count}"], folder))
        compare("a chain of steps", *contenders, runs=3)


if __name__ == "__main__":
    harness.main({"small": partial(customers, 50_000, 7), "large": partial(customers, 5_000_000, 3), "steps": steps})
