"""The rows of a dataset's files, as ADF reads them."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sqlpipe.adf import delimited, packing, xml
from sqlpipe.adf.files import Place
from sqlpipe.adf.stores import REST, Store
from sqlpipe.connections import formats
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query
from sqlpipe.connections.stores import copies
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

PATH_COLUMN = "_sqlpipe_file"
_BLANK_BYTES = 64
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def place_of(store: Store, reader: Reader, context: Context) -> Place:
    """Where the files of a source are. An API is first read into one."""
    if store.format != REST:
        return Place.of(store, context)
    from sqlpipe.adf.services import rest

    return rest.downloaded(store, reader, context)


def rows(
    place: Place,
    session: DuckDBSession,
    files: list[Path],
    *,
    with_paths: bool = False,
    rejects: list[formats.Reject] | None = None,
    own: Callable[[dict[Path, str]], Query | None] | None = None,
) -> Query | None:
    """None if the files are all empty, and so have no columns either. `own` reads them as a Copy would not."""

    def read(files: list[Path]) -> Query | None:
        filled = [file for file in copies.local(session, files) if file.stat().st_size]
        labels = _unpacked(place.store, session, filled)
        return own(labels) if own else parsed(place.store, session, labels, rejects)

    if not (with_paths or place.store.partitions or place.store.format == "excel"):
        return read(files)
    copies.local(session, files)
    each = ((file, read([file])) for file in files)
    selects = [query.select(_about(place, file, with_paths=with_paths)).sql for file, query in each if query]
    return Query(session, " UNION ALL BY NAME ".join(selects), inferred=True) if selects else None


def bare_rows(place: Place, session: DuckDBSession, files: list[Path]) -> Query | None:
    """Of JSON files with no columns, a row for each `{}`, with only its path. Factories add a watermark to one."""
    paths = [file.relative_to(place.base) for file in files for _ in documents(place.store, session, [file])]
    listed = ", ".join(string(str(path)) for path in paths)
    return Query(session, f"SELECT unnest([{listed}]) AS {PATH_COLUMN}") if paths else None


def _about(place: Place, file: Path, *, with_paths: bool) -> str:
    store = place.store
    root = place.in_service(store.partition_root) if store.partition_root else place.base
    folders = Path(os.path.relpath(Path(*file.parent.parts), Path(*root.parts))).parts if store.partitions else ()
    added = dict(folder.split("=", 1) for folder in folders if "=" in folder)
    added |= {PATH_COLUMN: str(file.relative_to(place.base))} if with_paths else {}
    return ", ".join(["*", *(f"{string(value)} AS {quote(name)}" for name, value in added.items())])


def parsed(
    store: Store,
    session: DuckDBSession,
    labels: dict[Path, str],
    rejects: list[formats.Reject] | None = None,
    shaped: Callable[[Any], Any] = lambda document: document,
) -> Query | None:
    """Of unpacked files, each with what errors call it. `shaped` changes each document of XML."""
    if store.format == "csv":
        return delimited.Text(store, session, rejects).rows(labels)
    if not (labels := {file: label for file, label in labels.items() if not _has_no_records(file)}):
        return None
    if store.format == "xml":
        copy = session.scratch_file()
        copy.write_text("\n".join(json.dumps(shaped(xml.document(*each))) for each in labels.items()))
        labels = {copy: ", ".join(labels.values())}
    kind = formats.of(Dataset.parse({"path": PathText("file"), **_settings(store, labels)}))
    kind.labels = labels
    query = kind.read(session, list(labels))
    return _as_sheet(query, store) if store.format == "excel" else query


def _has_no_records(file: Path) -> bool:
    return file.stat().st_size < _BLANK_BYTES and not file.read_bytes().strip(codecs.BOM_UTF8 + b"[]{} \t\r\n")


def documents(store: Store, session: DuckDBSession, files: list[Path]) -> Iterator[Any]:
    """A Lookup's JSON or XML, in which each object keeps its own keys and types."""
    decode = json.JSONDecoder(strict=False).raw_decode
    for file, label in _unpacked(store, session, copies.local(session, files)).items():
        if store.format == "xml":
            yield xml.document(file, label)
            continue
        content, position = file.read_bytes(), 0
        try:
            text = content.decode(delimited.encoding_of(store) if store.encoding else json.detect_encoding(content))
            while start := _NOT_SPACE.search(text, position):
                found, position = decode(text, start.start())
                yield from found if isinstance(found, list) else [found]
        except (ValueError, LookupError, RecursionError) as error:
            raise SqlpipeError(f"{label} is not valid JSON: {error}") from error


def _unpacked(store: Store, session: DuckDBSession, files: list[Path]) -> dict[Path, str]:
    """Each file or its unpacked copies, with what errors call it."""
    if not store.packing:
        return {file: copies.as_urls(str(file)) for file in files}
    labels: dict[Path, str] = {}
    folder = session.scratch_file().parent
    for file in files:
        with packing.unpacking(store, file):
            for content, name in packing.contents(store, file, str(file)):
                if "__MACOSX" not in name:
                    packing.write(content, copy := folder / str(len(labels)), session.control)
                    labels[copy] = name
    return labels


def _settings(store: Store, files: Iterable[Path]) -> dict[str, Any]:
    if store.format == "excel":
        sheet = store.sheet or _sheet_at(store.sheet_index or 0, next(iter(files)))
        return {
            "format": "excel",
            "sheet": sheet,
            "range": store.range,
            "header": False,
            "footer": 0,
            "error_cells": "text",
        }
    if store.format in ("json", "xml"):
        encoding = delimited.encoding_of(store) if store.format == "json" else None
        return {"format": "json", "infer": False, "encoding": encoding}
    return {"format": store.format}


def _sheet_at(index: int, file: Path) -> str:
    from sqlpipe.connections.formats.excel_package import FAILURES, Package

    try:
        return list(Package(file).sheets)[index]
    except (IndexError, *FAILURES) as error:
        raise SqlpipeError(f"{file} is not a workbook with a sheet at index {index}") from error


def _as_sheet(query: Query, store: Store) -> Query:
    """Every value is text, and the header is the first row, whatever it looks like."""
    cells = [f"CAST({column.sql} AS VARCHAR)" for column in query.columns()]
    first = query.session.fetch(query.select(", ".join(cells), "LIMIT 1").sql) if store.header else []
    given = first[0] if first else [None] * len(cells)
    names = distinct_names([name or f"Prop_{index}" for index, name in enumerate(given)])
    null = string(store.null_value or "")
    fields = (f"nullif({cell}, {null}) AS {quote(name)}" for cell, name in zip(cells, names, strict=True))
    return query.select(", ".join(fields), f"OFFSET {len(first)}")
