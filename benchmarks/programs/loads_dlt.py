"""The same loads in dlt, each by its fastest typed route. It runs in dlt's own environment."""

import os
import re
import sys

import dlt


def _pipeline(destination: object, dataset: str) -> dlt.Pipeline:
    return dlt.pipeline("bench", pipelines_dir="dlt", destination=destination, dataset_name=dataset)


def _into_postgres(url: str, file: str, **hints: object) -> None:
    from loads_floors import typed_batches

    # Several files let it load in parallel.
    os.environ["DATA_WRITER__FILE_MAX_ITEMS"] = "250000"
    rows = dlt.resource((batch for batch in typed_batches(file)), name="orders", **hints)
    _pipeline(dlt.destinations.postgres(url), "public").run(rows, loader_file_format="parquet")


def pass_file(url: str, file: str) -> None:
    """The file goes to COPY as it is, so dlt neither reads nor checks it."""
    from loads_floors import COLUMNS

    kinds = {"integer": "bigint", "boolean": "bool"}
    columns = {}
    for name, kind in COLUMNS.items():
        base, *size = re.findall(r"\w+", kind)
        columns[name] = {
            "data_type": kinds.get(base, base),
            **dict(zip(("precision", "scale"), map(int, size), strict=False)),
        }
    rows = dlt.resource([dlt.mark.with_file_import(file, "csv")], name="orders", columns=columns)
    _pipeline(dlt.destinations.postgres(url), "public").run(rows, loader_file_format="csv")


def merge(url: str, file: str) -> None:
    _into_postgres(url, file, primary_key="id", write_disposition={"disposition": "merge", "strategy": "upsert"})


def export(url: str) -> None:
    from dlt.sources.sql_database import sql_table

    options = {"backend": "connectorx", "backend_kwargs": {"return_type": "arrow_stream"}, "chunk_size": 100_000}
    lake = dlt.destinations.filesystem(os.path.abspath("lake"))
    _pipeline(lake, "raw").run(sql_table(url, "orders", **options), loader_file_format="parquet")


def sync(url: str) -> None:
    from dlt.sources.sql_database import sql_database

    source = sql_database(url, backend="pyarrow")
    for table in source.resources.values():
        table.apply_hints(incremental=dlt.sources.incremental("updated_at"), write_disposition="merge")
    _pipeline(dlt.destinations.duckdb("copy.duckdb"), "raw").run(source)


if __name__ == "__main__":
    job = {"load": _into_postgres, "pass_file": pass_file, "merge": merge, "export": export, "sync": sync}[sys.argv[1]]
    job(sys.argv[2].replace("postgres://", "postgresql://"), *sys.argv[3:])
