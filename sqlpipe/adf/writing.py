"""Writes rows as one file of an ADF dataset."""

import shutil
from pathlib import Path

from sqlpipe.adf import delimited, packing
from sqlpipe.adf.stores import Store
from sqlpipe.connections import formats
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import PathText


def write(store: Store, engine: DuckDBSession, sql: str, draft: Path, name: str, title: str = "") -> int:
    """`name` is the one that the draft will get. Delimited text comes with its cells already quoted."""
    kind = "jsonl" if store.format == "json" and store.json_layout.lower() != "arrayofobjects" else store.format
    writer = delimited.Written(store) if kind == "csv" else formats.of(Dataset(path=PathText("file"), format=kind))
    rows = writer.write(engine, sql, draft)
    if title:
        _put_above(draft, title, delimited.encoding_of(store))
    if store.packing:
        with draft.open("rb") as content:
            draft.unlink()
            packing.write(content, draft, engine.control, store.packing, name.removesuffix(".zip"))
    return rows


def _put_above(draft: Path, title: str, encoding: str) -> None:
    with draft.open(encoding=encoding, newline="") as content:
        draft.unlink()
        with draft.open("w", encoding=encoding, newline="") as out:
            out.write(title)
            shutil.copyfileobj(content, out)
