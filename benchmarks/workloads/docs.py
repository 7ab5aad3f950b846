"""`sqlpipe docs` beside `ls`, which only reads the project, and dbt's `docs generate --static`."""

import random
import re
from functools import partial

import duckdb

from benchmarks.environments import SQLPIPE
from benchmarks.harness import Contender, Row, run, workload
from benchmarks.inputs import remove, scaled, write
from benchmarks.projects import dbt

LAYERS = {"staging": 30, "intermediate": 30, "marts": 25, "reports": 15}
"""In per cent."""
DOMAINS = ("sales", "finance", "stock", "people", "web")
MEASURES = [f"measure_{number}" for number in range(16)]


def project(folder, size):
    """Four layers in five domains. A model has 18 columns and two tests, and joins up to three models above it."""
    pick, above, tables = random.Random(8), [], []
    write(folder / "dbt_project.yml", "name: big\nprofile: big\n")
    write(folder / "profiles.yml", "big: {target: dev, outputs: {dev: {type: duckdb, path: big.duckdb}}}\n")
    for layer, share in LAYERS.items():
        count = size * share // 100
        names = [f"{layer}_{DOMAINS[number * len(DOMAINS) // count]}_{number}" for number in range(count)]
        for number, name in enumerate(names):
            if above:
                spots = (int((number / count + pick.gauss(0, 0.04)) * len(above)) for _ in range(pick.randint(1, 3)))
                reads = [f"ref('{above[spot % len(above)]}')" for spot in spots]
            else:
                reads = [f"source('raw', 't{number}')"]
                tables.append(f"t{number}")
            ctes = ",\n".join(f"p{at} as (select * from {{{{ {read} }}}})" for at, read in enumerate(reads))
            sums = ",\n    ".join(f"coalesce(p{pick.randrange(len(reads))}.{each}, 0) as {each}" for each in MEASURES)
            joins = "".join(f"\nleft join p{at} using (id)" for at in range(1, len(reads)))
            home = folder / "models" / layer / name.split("_")[1]
            write(home / f"{name}.sql", f"with {ctes}\nselect\n    p0.id,\n    p0.day,\n    {sums}\nfrom p0{joins}\n")
            write(
                home / f"{name}.yml", f"models: [{{name: {name}, columns: [{{name: id, tests: [unique, not_null]}}]}}]"
            )
        above = names
    listed = ", ".join(f"{{name: {name}}}" for name in tables)
    write(folder / "models" / "sources.yml", f"sources: [{{name: raw, schema: main, tables: [{listed}]}}]")
    with duckdb.connect(folder / "big.duckdb") as database:
        for name in tables:
            database.execute(f"create table {name} (id int, day date, {' int, '.join(MEASURES)} int)")


def _models_in(page):
    return set(re.findall(rf"(?:{'|'.join(LAYERS)})_(?:{'|'.join(DOMAINS)})_\d+", page.read_text()))


@workload(4, "docs_1000", size=1000, with_dbt=False)
@workload(3, "docs_100", size=100, with_dbt=True)
def generate(folder, size, with_dbt):
    project(folder, size := scaled(size, 20))

    def contender(name, command, page, runs=None):
        return Contender(name, command, folder, partial(remove, page), partial(_models_in, page), runs=runs)

    peers = []
    if with_dbt:
        run(*dbt("parse"), cwd=folder)
        peers = [contender("dbt-duckdb", dbt("docs", "generate", "--static"), folder / "target/static_index.html", 1)]
    yield Row(
        f"`docs` for {size:,} models",
        contender("sqlpipe", [SQLPIPE, "docs"], folder / ".sqlpipe/docs.html"),
        Contender("`ls`", [SQLPIPE, "ls"], folder),
        peers,
        runs=3 if with_dbt else 1,
        expect={file.stem for file in folder.glob("models/**/*.sql")},
    )
