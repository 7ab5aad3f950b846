"""ADF exports: start-up, checking, and Copy."""

import json
from functools import partial
from pathlib import Path

from benchmarks import ROOT
from benchmarks.environments import SQLPIPE
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import digest, fetch, remove, scaled, write
from benchmarks.targets import AS_FAST, within

EXAMPLE = ROOT / "examples/factory"


def _factory(folder: Path, pipelines: int) -> Path:
    """Copies of the example's largest pipeline, and one that only sets a variable."""
    for file in EXAMPLE.glob("*/*.json"):
        write(folder / file.relative_to(EXAMPLE), file.read_text())
    for number in range(pipelines):
        text = (EXAMPLE / "pipeline/pl_replicate.json").read_text()
        write(
            folder / f"pipeline/pl_{number}.json",
            text.replace("pl_replicate", f"pl_{number}").replace("high", f"h{number}"),
        )
    setting = {"name": "set", "type": "SetVariable", "typeProperties": {"variableName": "v", "value": "@utcNow()"}}
    write(folder / "pipeline/one.json", json.dumps({"name": "one", "properties": {"activities": [setting]}}))
    return folder


@workload(3)
def adf_factory(folder):
    count = 10 * scaled(60, 1)
    large, small = (_factory(folder / str(size), size) for size in (count, count // 10))
    yield Row(
        f"One pipeline of a factory of {count}",
        Contender("sqlpipe", [SQLPIPE, "run", "one"], large, prints="Succeeded"),
        Contender('`query "select 1"`', [SQLPIPE, "query", "select 1"], large),
        targets=[within(2)],
    )
    ours = Contender("sqlpipe", [SQLPIPE, "check"], large, prints=f"pl_{count - 1}: supported")
    floor = Contender(f"{count // 10} pipelines", [SQLPIPE, "check"], small)
    yield Row(f"`check` of {count} pipelines", ours, floor, targets=[within(10)], runs=1)


@workload(3)
def adf_copy(folder):
    _factory(folder, 0)
    write(folder / "profiles.yml", (EXAMPLE / "profiles.yml").read_text())
    write(
        folder / "database/t.sql",
        "create table Products (id int, title nvarchar(50), price decimal(8, 2), updated_at datetime2)",
    )
    upsert = json.loads((file := folder / "pipeline/pl_blob_to_sql.json").read_text())
    upsert["properties"]["activities"][0]["typeProperties"]["sink"] = {"type": "AzureSqlSink"}
    write(file, json.dumps(upsert))
    columns = "{id: int, title: text, price: 'decimal(8,2)', updated_at: timestamp}"
    native = f"from: {{connection: ls_blob, path: inbox/products.csv, columns: {columns}}}"
    native += ", to: {connection: ls_sql, table: dbo.Products}, mode: append"
    write(folder / "pipelines/native.yml", f"activities: [{{name: copy, copy: {{{native}}}}}]")
    rows, file = scaled(2_000_000), write(folder / "blob/inbox/products.csv", "")
    fetch(f"""
        copy (
            select range as id, 'Product ' || range as title, range % 9999 * 0.01 as price,
                timestamp '2027-01-01' + to_seconds(range) as updated_at
            from range({rows})
        ) to '{file}'""")
    around = (folder, partial(remove, folder / "shop.duckdb"), partial(digest, "dbo.Products", folder / "shop.duckdb"))
    yield Row(
        f"A Copy of {rows:,} rows of CSV into a table",
        Contender("an ADF Copy", [SQLPIPE, "run", "pl_blob_to_sql"], *around),
        Contender("a native `copy`", [SQLPIPE, "run", "native"], *around),
        targets=[AS_FAST],
        runs=2,
    )
