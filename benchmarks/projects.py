"""The projects that several scripts run, and the peers that run them too."""

import re
import shutil
from pathlib import Path

from benchmarks import ROOT
from benchmarks.environments import PYTHON, peer
from benchmarks.harness import run
from benchmarks.inputs import cached, write, write_profile

BASE_TABLE = (
    "create table base as select id, id % 7 as bucket, id * 37 % 1000 as amount from generate_series(1, 1000) as g(id)"
)
SEED = "id,bucket,amount\n" + "".join(f"{n},{n % 7},{n * 37 % 1000}\n" for n in range(1, 1001))
MODEL_COLUMNS = dict.fromkeys(("id", "bucket", "amount"), "bigint")
FIRST_DAY = "2027-01-04"


def dbt(*arguments: str, adapter: str = "dbt-duckdb==1.12.0") -> list[object]:
    program = peer(adapter.partition("=")[0], adapter, "dbt-core==1.11.17") / "dbt"
    return [program, *arguments, "--quiet", "--log-level-file=none"]


def layered_models(count: int) -> dict[str, str]:
    """Small models, up to 50 a layer, that join and aggregate the layer above. The first reads `base`."""
    width, models = min(50, max(count // 10, 1)), {}
    for number in range(count):
        first = number - number % width - width
        left, right = (f"m{first + (number + step) % width}" if first >= 0 else "base" for step in (0, 1))
        models[f"m{number}"] = (
            f"select a.id, a.bucket, cast(sum(a.amount + b.amount + {number}) % 1000 as integer) as amount\n"
            f"from {left} as a\njoin {right} as b on a.id = b.id\ngroup by a.id, a.bucket\n"
        )
    return models


def with_references(sql: str, template: str) -> str:
    return re.sub(r"\b(m\d+|base)\b", lambda name: template % name[0], sql)


def every_model(count: int, schema: str = "main") -> str:
    return f"({' union all '.join(f'select * from {schema}.m{number}' for number in range(count))})"


def write_models(folder: Path, count: int, threads: int = 4) -> Path:
    write_profile(folder, threads=threads)
    write(folder / "dbt_project.yml", "name: bench\nprofile: bench\n")
    write(folder / "seeds/base.csv", SEED)
    for name, sql in layered_models(count).items():
        model = "{{ config(materialized='table') }}\n" + with_references(sql, "{{ ref('%s') }}")
        write(folder / f"models/{name}.sql", model)
    return folder


def write_root_project(folder: Path) -> Path:
    for name in ("models", "macros", "data_tests", "pipelines"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("sqlpipe.yml", "profiles.yml"):
        shutil.copy(ROOT / name, folder)
    return folder


@cached
def _customers(folder: Path, rows: int, day: str, _recipe: str) -> None:
    run(PYTHON, ROOT / "demo/customers.py", "--folder", folder, "--day", day, "--rows", rows)


def land_customers(landing: Path, rows: int, day: str = FIRST_DAY) -> None:
    made = _customers(rows, day, (ROOT / "demo/customers.py").read_text())
    shutil.copytree(made, landing, dirs_exist_ok=True)
