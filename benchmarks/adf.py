"""ADF exports: start-up, checking, and Copy. Usage: python benchmarks/adf.py [WORKLOAD...]"""

import json
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import ROOT, SQLPIPE, Contender, compare, remove, scratch, write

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


def start() -> None:
    with scratch() as folder:
        _factory(folder, 600)
        floor = Contender('floor: sqlpipe query "select 1"', [SQLPIPE, "query", "select 1"], folder)
        compare("one pipeline of 600", floor, Contender("sqlpipe run", [SQLPIPE, "run", "one"], folder), runs=7)


def check() -> None:
    with scratch() as folder:
        sizes = {f"{size:,} pipelines": _factory(folder / str(size), size) for size in (60, 600, 1800)}
        compare(
            "check", *(Contender(name, [SQLPIPE, "check"], home) for name, home in sizes.items()), runs=1, warm_up=False
        )


def copy() -> None:
    with scratch() as folder:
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
        rows = (
            "range id, 'Product ' || range title, range % 9999 * 0.01 price, timestamp '2027-01-01' + to_seconds(range)"
        )
        duckdb.sql(f"select {rows} updated_at from range(2000000)").write_csv(
            str(write(folder / "blob/inbox/products.csv", ""))
        )

        def result() -> object:
            with duckdb.connect(folder / "shop.duckdb") as database:
                return database.execute("select count(*), bit_xor(hash(p)) from dbo.Products as p").fetchall()

        clean, names = (
            partial(remove, folder / "shop.duckdb"),
            {"floor: a native copy": "native", "an ADF Copy": "pl_blob_to_sql"},
        )
        contenders = (Contender(label, [SQLPIPE, "run", name], folder, clean, result) for label, name in names.items())
        compare("2,000,000 rows of CSV into a table", *contenders, runs=3, warm_up=False)


if __name__ == "__main__":
    harness.main({"start": start, "check": check, "copy": copy})
