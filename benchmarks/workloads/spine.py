"""Start-up, the daily job and loops, on DuckDB."""

import shutil
from functools import partial

from benchmarks.environments import PROGRAMS, PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import digest, fetch, remove, scaled, write, write_profile
from benchmarks.projects import FIRST_DAY, land_customers, write_root_project
from benchmarks.targets import FLAT, Target, within

NEXT_DAY = "2027-01-05"
LOOP = """
parameters: {n: 1}
activities:
  - name: loop
    for_each: {items: "{{ range(params.n) }}", activities: [{name: step, %s}]}
  - {name: done, sql: "create or replace table t as select %s as last"}
"""
PAGES = """
parameters: {n: 1}
activities:
  - {name: all, lookup: "select range as id, md5(range::text) as code from range({{ params.n }})"}
  - name: pages
    for_each:
      items: "{{ activities.all.rows }}"
      batch: 1000
      activities: [{name: step, set: {last: "{{ item[-1].id }}"}}]
  - {name: done, sql: "create or replace table t as select {{ variables.last }} as last"}
"""


@workload(1)
def start_up(folder):
    ours = Contender("sqlpipe", [SQLPIPE, "--help"], folder, prints="Usage")
    yield Row("`--help`", ours, Contender("importing click", [PYTHON, "-c", "import click"]), [], [within(2)], runs=15)


@workload(1, "daily_large", rows=5_000_000, days=[FIRST_DAY], limit=1.2, runs=2)
@workload(1, "daily", rows=50_000, days=[FIRST_DAY, NEXT_DAY], limit=2.5, runs=7)
def daily(folder, rows, days, limit, runs):
    """The first day fills an empty warehouse. The next merges a new version of nearly every row."""
    rows, data, before = scaled(rows), write_root_project(folder) / "data", folder / "before"
    script = [PYTHON, PROGRAMS / "daily_floor.py"]
    before.mkdir()

    def prepare(day):
        remove(data)
        shutil.copytree(before, data)
        land_customers(data / "landing", rows, day)

    for day in days:
        if day == NEXT_DAY:
            prepare(FIRST_DAY)
            run(*script, FIRST_DAY, cwd=folder)
            shutil.copy(data / "warehouse.duckdb", before)
        around = (folder, partial(prepare, day), partial(digest, "customers", data / "warehouse.duckdb"))
        yield Row(
            f"`daily_customers`, {rows:,} rows, {'first' if day == FIRST_DAY else 'next'} day",
            Contender("sqlpipe", [SQLPIPE, "run", "daily_customers", "-p", f"day={day}"], *around),
            Contender("its SQL", [*script, day], *around),
            targets=[within(limit)],
            runs=runs,
        )


def _iterating(folder, pipeline, count, unit):
    command = [SQLPIPE, "run", pipeline, "-p", f"n={count}"]
    clear = partial(remove, folder / ".sqlpipe", folder / "warehouse.duckdb")
    return Contender(f"{count:,} {unit}", command, folder, clear, partial(fetch, "from t", folder / "warehouse.duckdb"))


@workload(3)
def loops(folder):
    write_profile(folder)
    write(folder / "pipelines/set.yml", LOOP % ('set: {last: "{{ item }}"}', "{{ variables.last }}"))
    write(folder / "pipelines/sql.yml", LOOP % ('sql: "select {{ item }}"', "{{ params.n - 1 }}"))
    few, many = scaled(5000), 10 * scaled(5000)
    quick = Target("under 1 ms a step", lambda it: it.ours.seconds - it.floor.seconds < few / 1000)

    def row(step, count, floor, target):
        ours = _iterating(folder, step, count, "items")
        return Row(f"A loop of {count:,} `{step}` steps", ours, floor, [], [target], runs=1, expect=[(count - 1,)])

    sets, queries = (row(step, few, _iterating(folder, step, 1, "item"), quick) for step in ("set", "sql"))
    yield sets, row("set", many, sets.ours, within(10)), queries


@workload(4)
def lookups(folder):
    write_profile(folder)
    write(folder / "pipelines/pages.yml", PAGES)
    rows = scaled(1_000_000, 100)
    large, small = (_iterating(folder, "pages", count, "rows") for count in (rows, rows // 10))
    title = f"A lookup of {rows:,} rows, iterated with `batch: 1000`"
    yield Row(title, large, small, targets=[FLAT], runs=1, expect=[(rows - 1,)])
