"""The main job, models, start-up and loops. Usage: python benchmarks/spine.py [WORKLOAD...]"""

import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import ROOT, SQLPIPE, Contender, compare, remove, scratch, write

PROFILE = "bench:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: warehouse.duckdb, threads: %d}\n"
FIRST_DAY, NEXT_DAY = "2027-01-04", "2027-01-05"


def _fetch(file: Path, sql: str) -> object:
    with duckdb.connect(file) as database:
        return database.execute(sql).fetchall()


def daily(rows: int, runs: int, day: str) -> None:
    """The first day fills an empty warehouse. The next merges a new version of nearly every row."""
    with scratch() as folder:
        for name in ("models", "macros", "data_tests", "pipelines", "demo"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("sqlpipe.yml", "profiles.yml"):
            shutil.copy(ROOT / name, folder)
        data, before = folder / "data", folder / "before"
        floor = [sys.executable, ROOT / "benchmarks/daily_floor.py"]
        for each in dict.fromkeys((FIRST_DAY, day)):
            generate = [sys.executable, folder / "demo/customers.py", "--day", each, "--rows", str(rows)]
            subprocess.run(generate, check=True, capture_output=True)
            if each != day:
                subprocess.run([*floor, each], cwd=folder, check=True, capture_output=True)
                remove(data / "landing" / "done")
        data.rename(before)

        def prepare() -> None:
            remove(data)
            shutil.copytree(before, data)

        result = partial(_fetch, data / "warehouse.duckdb", "select count(*), bit_xor(hash(c)) from customers as c")
        compare(
            f"daily_customers, {rows:,} rows, {'first' if day == FIRST_DAY else 'next'} day",
            Contender("floor: a DuckDB script", [*floor, day], folder, prepare, result),
            Contender("sqlpipe", [SQLPIPE, "run", "daily_customers", "-p", f"day={day}"], folder, prepare, result),
            runs=runs,
            warm_up=rows < 10**6,
        )


def models(count: int, runs: int, *, with_dbt: bool = False) -> None:
    with scratch() as folder:
        texts = harness.layered_models(count)
        for name, text in texts.items():
            write(folder / "models" / f"{name}.sql", text)
        write(folder / "profiles.yml", PROFILE % 4)
        write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
        selects = {name: re.sub(r"\{\{ (?:ref\('(\w+)'\)|config.*) \}\}", r"\1", text) for name, text in texts.items()}
        statements = [f"create or replace table {name} as {sql}" for name, sql in selects.items()]
        script = (
            f"import duckdb\nwith duckdb.connect('warehouse.duckdb') as d:\n    for s in {statements}: d.execute(s)"
        )
        file = folder / "warehouse.duckdb"

        def prepare() -> None:
            remove(file)
            _fetch(file, harness.BASE_TABLE)

        result = partial(_fetch, file, f"select count(*), sum(amount) from m{count - 1}")
        commands = {
            "floor: their SQL alone": [sys.executable, write(folder / "floor.py", script)],
            "sqlpipe": [SQLPIPE, "run"],
        }
        if with_dbt:
            commands["dbt-duckdb"] = [
                harness.peer("dbt-duckdb", "dbt-duckdb", "dbt-core<1.12") / "dbt",
                "run",
                "--quiet",
            ]
        contenders = (Contender(name, command, folder, prepare, result) for name, command in commands.items())
        compare(f"{count} small models", *contenders, runs=runs)


def start_up() -> None:
    floor = Contender("floor: import click", [sys.executable, "-c", "import click"])
    compare("start-up", floor, Contender("sqlpipe --help", [SQLPIPE, "--help"]), runs=21)


def loops() -> None:
    with scratch() as folder:
        write(folder / "profiles.yml", PROFILE % 4)
        for name, step in {"set": 'set: {last: "{{ item }}"}', "sql": 'sql: "select {{ item }}"'}.items():
            loop = f'{{items: "{{{{ range(params.n) }}}}", activities: [{{name: step, {step}}}]}}'
            write(
                folder / f"pipelines/{name}.yml",
                f"parameters: {{n: 1}}\nactivities: [{{name: loop, for_each: {loop}}}]",
            )
        for name, sizes in {"set": (1, 5000, 50_000), "sql": (1, 5000)}.items():
            clean = partial(remove, folder / ".sqlpipe")
            contenders = (
                Contender(f"{n:,} items", [SQLPIPE, "run", name, "-p", f"n={n}"], folder, clean) for n in sizes
            )
            empty, *loaded = (
                each.seconds for each in compare(f"a loop of `{name}`", *contenders, runs=3, warm_up=False).values()
            )
            for size, seconds in zip(sizes[1:], loaded, strict=True):
                print(f"  {1000 * (seconds - empty) / size:.3f} ms a step at {size:,}")


def lookups() -> None:
    with scratch() as folder:
        write(folder / "profiles.yml", PROFILE % 4)
        write(
            folder / "pipelines/pages.yml",
            """
parameters: {n: 1}
activities:
  - {name: all, lookup: "select range as id, md5(range::text) as code from range({{ params.n }})"}
  - name: pages
    for_each:
      items: "{{ activities.all.rows }}"
      batch: 1000
      activities: [{name: last, set: {last: "{{ item[-1].id }}"}}]
""",
        )
        sizes = (100_000, 1_000_000, 3_000_000)
        contenders = (Contender(f"{n:,} rows", [SQLPIPE, "run", "pages", "-p", f"n={n}"], folder) for n in sizes)
        compare("a lookup, iterated with batch: 1000", *contenders, runs=1, warm_up=False)


if __name__ == "__main__":
    harness.main(
        {
            "daily": lambda: [daily(50_000, 7, day) for day in (FIRST_DAY, NEXT_DAY)],
            "daily-large": lambda: daily(5_000_000, 3, FIRST_DAY),
            "daily-large-merge": lambda: daily(5_000_000, 1, NEXT_DAY),
            "models": lambda: [models(5, 9), models(500, 5)],
            "dbt": lambda: [models(5, 3, with_dbt=True), models(500, 1, with_dbt=True)],
            "start-up": start_up,
            "loops": loops,
            "lookups": lookups,
        }
    )
