"""dbt projects, beside dbt-duckdb. Usage: python benchmarks/dbt_projects.py [build | compile | FOLDER]...

A FOLDER is any dbt project that runs on DuckDB, with its packages installed. It is copied, and given a profile.
"""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

import duckdb
import harness
import yaml
from harness import SQLPIPE, Contender, compare, remove, scratch, write

SEED = "id,bucket,amount\n" + "".join(f"{n},{n % 7},{n * 37 % 1000}\n" for n in range(1, 1001))


def _tables(file: Path) -> object:
    with duckdb.connect(file) as database:
        sql = "select schema_name, table_name, estimated_size, column_count from duckdb_tables() order by all"
        return [row for row in database.execute(sql).fetchall() if not row[1].startswith("_sqlpipe")]


def _race(title: str, folder: Path, command: str, *floor: Contender) -> None:
    """Each run starts with no database. dbt starts from its parse cache, and sqlpipe from no cache."""
    profile = yaml.safe_load((folder / "dbt_project.yml").read_text())["profile"]
    target = {"type": "duckdb", "path": "warehouse.duckdb", "threads": 4}
    write(folder / "profiles.yml", yaml.safe_dump({profile: {"target": "dev", "outputs": {"dev": target}}}))
    dbt, file = harness.peer("dbt-duckdb", "dbt-duckdb", "dbt-core<1.12") / "dbt", folder / "warehouse.duckdb"
    harness.once(Contender("dbt parse", [dbt, "parse"], folder))
    result = partial(_tables, file) if command == "build" else None
    # A project may have nodes that fail in both, which is status 1.
    tolerant = ["sh", "-c", '"$@"; [ $? -le 1 ]', "sh"]
    contenders = (
        Contender(name, [*tolerant, *line], folder, partial(remove, file), result)
        for name, line in (("sqlpipe", [SQLPIPE, command]), ("dbt-duckdb", [dbt, command, "--quiet"]))
    )
    compare(f"{command}: {title}", *floor, *contenders, runs=1, warm_up=False)


def generated(command: str, count: int) -> None:
    with scratch() as folder:
        write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
        write(folder / "seeds/base.csv", SEED)
        statements = ["create table base as from 'seeds/base.csv'"]
        for name, text in harness.layered_models(count).items():
            write(folder / "models" / f"{name}.sql", text.replace(" base as", " {{ ref('base') }} as"))
            statements.append(
                f"create table {name} as " + re.sub(r"\{\{ (?:ref\('(\w+)'\)|config.*) \}\}", r"\1", text)
            )
        script = f"import duckdb\nwith duckdb.connect('floor.duckdb') as d:\n    for s in {statements}: d.execute(s)"
        floor = Contender("floor: their SQL alone", [sys.executable, write(folder / "floor.py", script)], folder)
        _race(f"{count:,} models", folder, command, *[floor] * (command == "build"))


def given(project: Path) -> None:
    with scratch() as folder:
        shutil.copytree(
            project, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("target", "*.duckdb", ".sqlpipe")
        )
        _race(yaml.safe_load((folder / "dbt_project.yml").read_text())["name"], folder, "build")


if __name__ == "__main__":
    for workload in sys.argv[1:] or ("build", "compile"):
        if workload in ("build", "compile"):
            generated(workload, 500 if workload == "build" else 2000)
        else:
            given(Path(workload))
