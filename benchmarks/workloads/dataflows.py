"""Data flows: the customer job against the native pipeline, and a chain of many steps."""

import shutil
from functools import partial

from benchmarks import ROOT
from benchmarks.environments import SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import digest, fetch, remove, scaled, write, write_profile
from benchmarks.projects import FIRST_DAY, land_customers, write_root_project
from benchmarks.targets import Target, within

STEPS = ("derive(c{0} = c{0} * 2 % 97 + c0)", "filter(c{0} >= 0)", "select(mapColumn(each(match(true()))))")


@workload(2, "flow_large", rows=5_000_000, limit=1.2, runs=1)
@workload(2, "flow", rows=50_000, limit=1.5, runs=3)
def customers(folder, rows, limit, runs):
    rows, native = scaled(rows), write_root_project(folder / "native")
    factory = shutil.copytree(ROOT / "examples/factory", folder / "factory")
    # The database's own scripts run once in its life, so they are off the clock.
    run(SQLPIPE, "query", "select 1", "-c", "ls_sql", cwd=factory)
    empty = shutil.copy(factory / "shop.duckdb", folder)

    def contender(name, home, job, landing, file, table):
        def prepare():
            remove(native / "data", factory / "blob/archive")
            shutil.copy(empty, factory)
            land_customers(home / landing, rows)

        command = [SQLPIPE, "run", job, "-p", f"day={FIRST_DAY}"]
        return Contender(name, command, home, prepare, partial(digest, table, home / file))

    yield Row(
        f"The customer flow, {rows:,} rows",
        contender("the flow", factory, "pl_daily_customers", "blob/inbox", "shop.duckdb", "dbo.Customers"),
        contender("`daily_customers`", native, "daily_customers", "data/landing", "data/warehouse.duckdb", "customers"),
        targets=[within(limit)],
        runs=runs,
    )


@workload(3)
def flow_steps(folder):
    write_profile(folder)
    file = folder / "warehouse.duckdb"
    query = f"select {', '.join(f'range + {at} as c{at}' for at in range(20))} from range(100)"

    def chain(name, count):
        lines = (f"s{at} {STEPS[at % 3].format(at % 20)} ~> s{at + 1}\n" for at in range(count))
        write(folder / f"{count}.dfs", f"source() ~> s0\n{''.join(lines)}s{count} sink() ~> out")
        flow = f"{{script: {count}.dfs, datasets: {{s0: {{query: '{query}'}}, out: {{table: out}}}}}}"
        write(folder / f"pipelines/p{count}.yml", f"activities: [{{name: flow, dataflow: {flow}}}]")
        command = [SQLPIPE, "run", f"p{count}"]
        return Contender(name, command, folder, partial(remove, file), partial(fetch, "from out order by all", file))

    def expected(count):
        rows = [[first + at for at in range(20)] for first in range(100)]
        for row in rows:
            for at in range(0, count, 3):
                row[at % 20] = row[at % 20] * 2 % 97 + row[0]
        return sorted(map(tuple, rows))

    count = scaled(100)
    one, some, many = chain("1 step", 1), chain(f"{count} steps", count), chain("sqlpipe", 10 * count)
    start = Contender('`query "select 1"`', [SQLPIPE, "query", "select 1"], folder)
    cheap = Target("adds less than a start-up", lambda it: it.ours.seconds - it.floor.seconds < it.of[start].seconds)
    many.runs = 1
    yield (
        Row("A chain of 1 step", one, start, expect=expected(1)),
        Row(f"A chain of {count} steps", some, one, targets=[cheap], expect=expected(count)),
        Row(f"A chain of {10 * count:,} steps", many, some, targets=[within(10)], expect=expected(10 * count)),
    )
