"""Each command and activity that no other script times, through the command line and Python, at two sizes."""

import datetime as dt
import shlex
import sqlite3
from contextlib import closing
from functools import partial

import yaml

from benchmarks.environments import PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import fetch, remove, scaled, shared_servers, write, write_profile
from benchmarks.projects import write_models
from benchmarks.targets import LINEAR, Target
from benchmarks.workloads.services import api

FILE = "warehouse.duckdb"
TWO_TARGETS = """
bench:
  target: dev
  outputs: {dev: {type: duckdb, path: warehouse.duckdb}, prod: {type: duckdb, path: prod.duckdb}}
"""


def feature(title, size, command, call, *, prints="", status=0):
    """Declares a function that makes a project of a size. `call` is Python that does with `project` as `command` does.

    Both must print `prints`, or else leave as many rows in the table `t` as the size.
    The texts may hold the size as `{n}`, and the date that many days into 2020 as `{day}`.
    """

    def rows(folder, make):
        large = 10 * scaled(size // 10, 3)

        def both(count):
            home = folder / str(count)
            write_profile(home)
            make(home, count)
            holes = {"n": count, "day": dt.date(2020, 1, 1) + dt.timedelta(days=count)}
            left = partial(fetch, "select count(*) from t", home / FILE)
            around = (home, partial(remove, home / ".sqlpipe", *[home / FILE] * (not prints)), None if prints else left)
            script = f"import sqlpipe\nwith sqlpipe.Project() as project: print({call.format(**holes)})"
            return [
                Contender(f"{count:,}", line, *around, prints=prints.format(n=count), statuses=[status, 0])
                for line in ([SQLPIPE, *shlex.split(command.format(**holes))], [PYTHON, "-c", script])
            ]

        (typed, called), (less_typed, less_called) = both(large), both(large // 10)
        close = Target("within 1.3x of the command", lambda it: it.ours.seconds <= 1.3 * it.of[typed].seconds)
        expect = None if prints else [(large,)]
        yield (
            Row(title.format(n=large), typed, less_typed, targets=[LINEAR], runs=1, expect=expect),
            Row("The same from Python", called, less_called, targets=[LINEAR, close], runs=1, expect=expect),
        )

    return lambda make: workload(4, f"feature_{make.__name__}", make=make)(rows)


def job(title, size):
    return feature(title, size, "run job", "project.run('job').error")


def _orders(count):
    return f"""
        select range as id, 'Order ' || range as title, range % 9999 * 0.01 as price,
            date '2027-01-01' + (range % 365)::int as day
        from range({count})"""


def _write_job(folder, *activities, **more):
    named = [{"name": f"a{at}", **each} for at, each in enumerate(activities)]
    write(folder / "pipelines/job.yml", yaml.safe_dump({"activities": named, **more}))


def _leaving(count):
    return {"sql": f"create table t as from range({count})"}


def _write_loop(folder, count, step):
    loop = {"items": f"{{{{ range({count}) }}}}", "activities": [{"name": "one", **step}]}
    _write_job(folder, {"for_each": loop}, _leaving(count))


@feature(
    "`query` of {n:,} rows",
    500_000,
    "query 'from orders' --json",
    "project.query('from orders')[-1:]",
    prints="Order {n}",
)
def query(folder, count):
    fetch(f"create table orders as {_orders(count + 1)} offset 1", folder / FILE)


@feature("`describe` of {n:,} rows of CSV", 2_000_000, "describe in.csv", "project.describe('in.csv')", prints="price")
def describe(folder, count):
    fetch(f"copy ({_orders(count)}) to '{folder}/in.csv'")


@feature("`seed` of {n:,} rows", 1_000_000, "seed", "project.build(command='seed').error")
def seed(folder, count):
    write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
    fetch(f"copy ({_orders(count)}) to '{write(folder / 'seeds/t.csv', '')}'")


@feature(
    "`diff` of {n:,} rows",
    2_000_000,
    "diff t --against prod",
    "project.diff('t', 'prod').rows",
    prints="Order {n}",
    status=1,
)
def diff(folder, count):
    write(folder / "profiles.yml", TWO_TARGETS)
    write(folder / "models/t.sql", "select 1")
    for file, rows in ((FILE, count), ("prod.duckdb", count + 1)):
        fetch(f"create table t as {_orders(rows)}", folder / file)


@feature(
    "`copy` of {n:,} rows from SQLite",
    1_000_000,
    "copy in.sqlite#t target:t",
    "project.copy('in.sqlite#t', 'target:t').error",
)
def sqlite(folder, count):
    with closing(sqlite3.connect(folder / "in.sqlite")) as database, database:
        database.execute("create table t (id integer primary key, title text, price real)")
        database.executemany("insert into t values (?, ?, ?)", ((at, f"Order {at}", at / 8) for at in range(count)))


@feature("`parse` of {n:,} models", 2000, "parse", "project.parse()", prints="manifest.json")
def parse(folder, count):
    write_models(folder, count)


@feature(
    "`check --connect` of {n:,} models",
    1000,
    "check --connect",
    "project.check(connect=True).problems or 'No problems'",
    prints="No problems",
)
def check(folder, count):
    write_models(folder, count)


@feature("`show` among {n:,} models", 1000, "show -s m0", "project.show('m0')", prints="bucket")
def show(folder, count):
    run(SQLPIPE, "seed", cwd=write_models(folder, count))


@feature(
    "{n:,} unit tests",
    500,
    "test",
    "[step.name for step in project.build(command='test').steps if step.status.is_good]",
    prints="sums_{n}",
)
def unit_tests(folder, count):
    write(folder / "models/orders.sql", "select 'a' as customer, 1.5 as amount")
    write(folder / "models/totals.sql", "select customer, sum(amount) as total from {{ ref('orders') }} group by 1")
    tests = [
        {
            "name": f"sums_{number}",
            "model": "totals",
            "given": [{"input": "ref('orders')", "rows": [{"customer": "a", "amount": each} for each in (1, 2)]}],
            "expect": {"rows": [{"customer": "a", "total": 3}]},
        }
        for number in range(1, count + 1)
    ]
    write(folder / "models/tests.yml", yaml.safe_dump({"unit_tests": tests}))


@feature(
    "`source freshness` of {n:,} sources",
    1000,
    "source freshness",
    "[step.name for step in project.freshness().steps if step.status.is_good]",
    prints="raw.s{n}",
)
def freshness(folder, count):
    names = [f"s{number}" for number in range(1, count + 1)]
    config = {"loaded_at_field": "seen", "freshness": {"error_after": "1 day"}}
    tables = [{"name": name, "identifier": "t"} for name in names]
    source = {"name": "raw", "schema": "main", "config": config, "tables": tables}
    write(folder / "models/sources.yml", yaml.safe_dump({"sources": [source]}))
    fetch("create table t as select now() as seen", folder / FILE)


@feature("`run-operation` of {n:,} queries", 5000, "run-operation fill", "project.run_operation('fill').error")
def operation(folder, count):
    body = f"{{% for at in range({count}) %}}{{% do run_query('insert into t select ' ~ at) %}}{{% endfor %}}"
    write(
        folder / "macros/fill.sql",
        f"{{% macro fill() %}}{{% do run_query('create table t (id int)') %}}{body}{{% endmacro %}}",
    )


@feature(
    "`backfill` of {n:,} windows",
    1000,
    "backfill job --from 2020-01-01 --to {day}",
    "project.backfill('job', '2020-01-01', '{day}')",
)
def backfill(folder, _):
    step = {"sql": "create table if not exists t (id int); insert into t values (1)"}
    _write_job(folder, step, triggers=[{"window": "1 day", "start": "2020-01-01"}])


@job("{n:,} files moved, listed and moved back", 10_000)
def files(folder, count):
    for number in range(count):
        write(folder / f"in/{number}.csv", f"id\n{number}\n")
    there, back = (
        {"move": {"from": {"path": f"{a}/*.csv"}, "to": {"path": f"{b}/"}}} for a, b in (("in", "out"), ("out", "in"))
    )
    listing = {"get_metadata": {"of": {"path": "out/"}}}
    _write_job(folder, there, listing, back, _leaving("{{ activities.a1.children | length }}"))


@job("{n:,} child pipelines", 2000)
def children(folder, count):
    write(folder / "pipelines/child.yml", "parameters: {n: 0}\nactivities: [{name: one, set: {n: '{{ params.n }}'}}]")
    _write_loop(folder, count, {"pipeline": {"name": "child", "parameters": {"n": "{{ item }}"}}})


@job("{n:,} `command` steps", 500)
def commands(folder, count):
    _write_loop(folder, count, {"command": ["true"]})


@job("{n:,} `python` steps", 30)
def functions(folder, count):
    write(folder / "steps.py", "def twice(n):\n    return 2 * n\n")
    _write_loop(folder, count, {"python": {"call": "steps:twice", "with": {"n": "{{ item }}"}}})


@job("{n:,} `web` steps", 500)
def requests(folder, count):
    _write_loop(folder, count, {"web": f"{shared_servers.enter_context(api(0, 0, 0))}/?page=1"})


@job("A T-SQL loop of {n:,} inserts", 2000)
def tsql_loop(folder, count):
    loop = f"DECLARE @n INT = 0 WHILE @n < {count} BEGIN INSERT main.t VALUES (@n) SET @n += 1 END"
    _write_job(folder, {"sql": {"sql": f"CREATE TABLE main.t (id INT) {loop}", "dialect": "tsql"}})


@job("A T-SQL `MERGE` of {n:,} rows", 2_000_000)
def tsql_merge(folder, count):
    merge = """
        MERGE main.t AS t USING main.news AS s ON t.title = s.title
        WHEN MATCHED THEN UPDATE SET price = s.price
        WHEN NOT MATCHED THEN INSERT (id, title, price, day) VALUES (s.id, s.title, s.price, s.day);"""
    tables = f"create table news as {_orders(count)}; create table t as from news where id % 2 = 0"
    _write_job(folder, {"sql": tables}, {"sql": {"sql": merge, "dialect": "tsql"}})


@job("A Power Query over {n:,} rows of CSV", 2_000_000)
def power_query(folder, count):
    fetch(f"copy ({_orders(count)}) to '{folder}/in.csv'")
    steps = """let
        Typed = Table.TransformColumnTypes(orders, {{"id", Int64.Type}, {"price", type number}}),
        Named = Table.AddColumn(Typed, "label", each Text.Upper([title]) & (if [price] > 50 then "!" else "")),
        Kept = Table.SelectRows(Named, each [id] >= 0)
    in Kept"""
    write(folder / "orders.pq", steps)
    datasets = {"orders": {"path": "in.csv"}, "result": {"table": "t"}}
    sinks = {"UserQuery": "sink(truncate: true) ~> result"}
    _write_job(folder, {"dataflow": {"script": "orders.pq", "datasets": datasets, "sinks": sinks}})
