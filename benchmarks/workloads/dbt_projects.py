"""Models on DuckDB, beside dbt-duckdb and SQLMesh."""

import os
import re
import shutil
from functools import partial
from pathlib import Path

import yaml

from benchmarks.environments import PYTHON, SQLPIPE, peer
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import cached, digest, fetch, remove, scaled, write, write_profile
from benchmarks.projects import (
    BASE_TABLE,
    MODEL_COLUMNS,
    SEED,
    dbt,
    every_model,
    layered_models,
    with_references,
    write_models,
)
from benchmarks.targets import faster, within

FILE, DBT_THREADS = "warehouse.duckdb", 2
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


@cached
def parsed_by_dbt(folder, count, _recipe):
    run(*dbt("parse"), cwd=write_models(folder, count, DBT_THREADS))


def _for_dbt(count):
    return parsed_by_dbt(count, (layered_models(count), dbt()))


def _for_sqlmesh(folder, count):
    write(folder / "config.yaml", SQLMESH)
    write(folder / "seeds/base.csv", SEED)
    write(folder / "models/base.sql", "MODEL (name bench.base, kind SEED (path '../seeds/base.csv'));")
    for name, sql in layered_models(count).items():
        write(
            folder / f"models/{name}.sql", f"MODEL (name bench.{name}, kind FULL);\n{with_references(sql, 'bench.%s')}"
        )
    return folder


def _afresh(home):
    remove(home / FILE, home / ".sqlpipe", home / ".cache")


def _seeded(home):
    remove(home / FILE)
    fetch(BASE_TABLE, home / FILE)


@workload(1, "models_500", count=500, limit=1.5, runs=2, build_targets=[faster(12, "dbt")])
@workload(1, "models_5", count=5, limit=3, runs=5, build_targets=[])
def models(folder, count, limit, runs, build_targets):
    count, sqlmesh = scaled(count), peer("sqlmesh", "sqlmesh==0.236.4") / "sqlmesh"
    ours, mesh = write_models(folder / "sqlpipe", count), _for_sqlmesh(folder / "sqlmesh", count)

    def contender(name, command, home, prepare=lambda _: None, runs=None):
        rows = every_model(count, "bench" if home == mesh else "main")
        result = partial(digest, rows, home / FILE, MODEL_COLUMNS)
        return Contender(name, command, home, partial(prepare, home), result, runs=runs)

    statements = [f"create table {name} as {sql}" for name, sql in layered_models(count).items()]
    script = f"import duckdb\nwith duckdb.connect('{FILE}') as d:\n    for s in {statements}: d.execute(s)"
    floor = contender("their SQL", [PYTHON, write(folder / "floor.py", script)], folder, _seeded)
    peers = [
        contender("dbt-duckdb", dbt("build"), _for_dbt(count), _afresh, runs=1),
        contender("SQLMesh", [sqlmesh, "plan", "--auto-apply", "--no-prompts"], mesh, _afresh, runs=1),
    ]
    running = contender("sqlpipe", [SQLPIPE, "run"], ours, _seeded)
    building = contender("sqlpipe", [SQLPIPE, "build"], ours, _afresh)
    yield (
        Row(f"`run` of {count} small models", running, floor, [], [within(limit)], runs),
        Row(f"`build` of {count} small models", building, floor, peers, build_targets, runs),
    )
    opening = [PYTHON, "-c", f"import duckdb; duckdb.connect('{FILE}').sql('select 1').fetchall()"]
    yield Row(
        f"`build --changed`, {count} models, no change",
        contender("sqlpipe", [SQLPIPE, "build", "--changed"], ours),
        Contender("opening the file", opening, ours),
        [contender("SQLMesh", [sqlmesh, "run"], mesh, runs=2)],
        [faster(4)],
    )


@workload(1)
def dbt_public(folder):
    """SQLPIPE_BENCH_PROJECTS lists folders of dbt projects that run on DuckDB, with their packages installed."""
    for number, source in enumerate(map(Path, os.environ.get("SQLPIPE_BENCH_PROJECTS", "").split())):
        project, contenders = yaml.safe_load((source / "dbt_project.yml").read_text()), []
        for name, command, threads, runs in (
            ("sqlpipe", [SQLPIPE, "build"], 4, 3),
            ("dbt-duckdb", dbt("build"), DBT_THREADS, 1),
        ):
            home = folder / f"{name}-{number}"
            shutil.copytree(source, home, ignore=shutil.ignore_patterns("target", "*.duckdb", ".sqlpipe"))
            write_profile(home, project["profile"], threads)
            # A project may have nodes that fail in both, which is status 1.
            around = (home, partial(_afresh, home), partial(_tables, home / FILE))
            contenders.append(Contender(name, command, *around, runs=runs, statuses=(0, 1)))
        ours, theirs = contenders
        run(*dbt("parse"), cwd=theirs.cwd)
        yield Row(f"`build` of {project['name']}", ours, None, [theirs], [faster(5)])


def _tables(file):
    """Names and sizes only, since these projects store the time of the run."""
    sql = "select schema_name, table_name, estimated_size, column_count from duckdb_tables() order by all"
    return [row for row in fetch(sql, file) if not row[1].startswith("_sqlpipe")]


@workload(2)
def compile_2000(folder):
    count = scaled(2000)

    def contender(name, command, home, runs=None):
        def selects():
            text = "".join(file.read_text() for file in home.glob("target/compiled/**/*.sql"))
            unqualified = re.sub(r'"|warehouse"?\.|main"?\.', "", text)
            return sorted(re.findall(r"select a\.id.*?group by", unqualified, re.DOTALL))

        def prepare():
            remove(home / FILE, home / ".sqlpipe", home / "target/compiled")
            (home / "target/compiled").mkdir(parents=True)

        return Contender(name, command, home, prepare, selects, runs=runs)

    into_file = ["sh", "-c", '"$0" compile > target/compiled/all.sql', SQLPIPE]
    ours = contender("sqlpipe", into_file, write_models(folder, count))
    theirs = contender("dbt-duckdb", dbt("compile"), _for_dbt(count), runs=1)
    yield Row(f"`compile` of {count:,} models", ours, None, [theirs], [faster(8)], runs=2)


@workload(2)
def snapshot(folder):
    """A tenth of the rows have changed, and a hundredth are gone."""
    rows, file, before = scaled(1_000_000), folder / FILE, folder / "before.duckdb"
    write_profile(folder, threads=DBT_THREADS)
    write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
    write(folder / "snapshots/history.yml", SNAPSHOT)
    fetch(f"create table people as select range as id, md5(range::text) as name, 0 as score from range({rows})", file)
    run(SQLPIPE, "snapshot", cwd=folder)
    run(*dbt("parse"), cwd=folder)
    fetch("update people set score = 1 where id % 10 = 0; delete from people where id % 100 = 1", file)
    file.rename(before)
    versions = "(select id, name, score, dbt_valid_to is null as is_current from history)"
    around = (folder, partial(shutil.copy, before, file), partial(digest, versions, file))
    yield Row(
        f"A `check` snapshot of {rows:,} rows",
        Contender("sqlpipe", [SQLPIPE, "snapshot"], *around),
        Contender("its SQL", [PYTHON, "-c", SNAPSHOT_FLOOR], *around),
        [Contender("dbt-duckdb", dbt("snapshot"), *around, runs=1)],
    )
