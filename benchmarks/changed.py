"""`build --changed` beside SQLMesh, and a snapshot beside its SQL. Usage: python benchmarks/changed.py [WORKLOAD...]"""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import SQLPIPE, Contender, compare, once, scratch, write

PROFILE = "bench:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: warehouse.duckdb, threads: 2}\n"
SQLMESH = """
gateways: {local: {connection: {type: duckdb, database: warehouse.duckdb}}}
model_defaults: {dialect: duckdb}
disable_anonymized_analytics: true
"""
SNAPSHOT = """
snapshots:
  - name: history
    relation: source('main', 'people')
    config: {unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate}
sources: [{name: main, tables: [{name: people}]}]
"""
SNAPSHOT_FLOOR = """
import duckdb
duckdb.connect("warehouse.duckdb").execute('''
    begin;
    create temp table news as select * from people as s anti join (from history where dbt_valid_to is null) as t
        on t.id = s.id and t.name = s.name and t.score = s.score;
    update history set dbt_valid_to = now() where dbt_valid_to is null
        and (id in (select id from news) or id not in (select id from people));
    insert into history select *, md5(id || '|' || now()::timestamp), now(), now(), null from news;
    commit''').close()
"""


def _fetch(file: Path, sql: str) -> object:
    with duckdb.connect(file) as database:
        return database.execute(sql).fetchall()


def unchanged(count: int, runs: int) -> None:
    """Both have built the same models over one seed, and are asked again."""
    with scratch() as folder:
        ours, theirs = folder / "sqlpipe", folder / "sqlmesh"
        seed = "id,bucket,amount\n" + "".join(f"{n},{n % 7},{n * 37 % 1000}\n" for n in range(1, 1001))
        for home in (ours, theirs):
            write(home / "seeds/base.csv", seed)
        write(ours / "profiles.yml", PROFILE)
        write(ours / "dbt_project.yml", "name: bench\nprofile: bench\n")
        write(theirs / "config.yaml", SQLMESH)
        write(theirs / "models/base.sql", "MODEL (name bench.base, kind SEED (path '../seeds/base.csv'));")
        for name, text in harness.layered_models(count).items():
            text = text.replace(" base ", " {{ ref('base') }} ")
            write(ours / f"models/{name}.sql", text)
            select = re.sub(r"\{\{ ref\('(\w+)'\) \}\}", r"bench.\1", text.partition("\n")[2])
            write(theirs / f"models/{name}.sql", f"MODEL (name bench.{name}, kind FULL);\n{select}")
        sqlmesh, quiet = (
            harness.peer("sqlmesh", "sqlmesh") / "sqlmesh",
            {"SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true"},
        )
        once(Contender("SQLMesh's first plan", [sqlmesh, "plan", "--auto-apply", "--no-prompts"], theirs, env=quiet))
        once(Contender("sqlpipe's first build", [SQLPIPE, "build"], ours))
        last = f"select count(*), sum(amount) from {{}}.m{count - 1}"
        results = [
            partial(_fetch, home / "warehouse.duckdb", last.format(at))
            for home, at in ((ours, "main"), (theirs, "bench"))
        ]
        floor = [sys.executable, "-c", "import duckdb; duckdb.connect('warehouse.duckdb').sql('select 1').fetchall()"]
        compare(
            f"{count} models, nothing changed",
            Contender("floor: opening the DuckDB file", floor, ours),
            Contender("sqlpipe build --changed", [SQLPIPE, "build", "--changed"], ours, result=results[0]),
            Contender("sqlmesh run", [sqlmesh, "run"], theirs, result=results[1], env=quiet),
            runs=runs,
        )


def snapshot(rows: int) -> None:
    """A tenth of the rows have changed, and a hundredth are gone."""
    with scratch() as folder:
        file, before = folder / "warehouse.duckdb", folder / "before.duckdb"
        write(folder / "profiles.yml", PROFILE)
        write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
        write(folder / "snapshots/history.yml", SNAPSHOT)
        _fetch(
            file, f"create table people as select range as id, md5(range::text) as name, 0 as score from range({rows})"
        )
        once(Contender("the first snapshot", [SQLPIPE, "snapshot"], folder))
        _fetch(file, "update people set score = 1 where id % 10 = 0; delete from people where id % 100 = 1")
        file.rename(before)
        commands = {
            "floor: its SQL alone": [sys.executable, "-c", SNAPSHOT_FLOOR],
            "sqlpipe": [SQLPIPE, "snapshot"],
            "dbt-duckdb": [harness.peer("dbt-duckdb", "dbt-duckdb", "dbt-core<1.12") / "dbt", "snapshot", "--quiet"],
        }
        prepare = partial(shutil.copy, before, file)
        result = partial(_fetch, file, "select count(*), count(dbt_valid_to), sum(score) from history")
        contenders = (Contender(name, command, folder, prepare, result) for name, command in commands.items())
        compare(f"a snapshot of {rows:,} rows", *contenders, runs=3, warm_up=False)


if __name__ == "__main__":
    harness.main(
        {
            "small": lambda: unchanged(5, 3),
            "large": lambda: unchanged(500, 3),
            "snapshot": lambda: snapshot(1_000_000),
        }
    )
