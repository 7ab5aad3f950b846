"""Many files, of any format, as one relation: with the values in their Hive folders, and their own paths."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.files import Matches
from sqlpipe.connections.formats import Format, NoView, unions
from sqlpipe.connections.formats.partitioned import NULL_FOLDER
from sqlpipe.connections.session import Query
from sqlpipe.connections.stores import copies
from sqlpipe.connections.stores.paths import RemotePath, UrlPath
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import find_column, quote
from sqlpipe.sql import inference, types
from sqlpipe.sql.statements import names
from sqlpipe.sql.values import string

_PATH = "_sqlpipe_path"
MANY_FILES = 500
_SMALL_BYTES = 64 * 2**10


def are_scattered(files: list[Path]) -> bool:
    return len(files) >= MANY_FILES and sum(file.stat().st_size for file in files) < _SMALL_BYTES * len(files)


def read(kind: Format, session: DuckDBSession, matches: Matches, root: Path, *, lasting: bool = False) -> Query:
    """Only folders that the dataset's path leaves open are partitions. A file's own column wins over one."""
    dataset, base, pattern = kind.dataset, matches.base, matches.pattern if lasting else None
    if kind.is_table:
        return kind.read(session, matches.files, pattern)
    if isinstance(root, RemotePath):
        if lasting:
            raise NoView(dataset, "is not on this machine")
        files = copies.local(session, matches.files, lazily=kind.reads_in_parts)
        here = files[0].parents[len(matches.files[0].parts) - 1]
        matches, base, root = replace(matches, files=files), here.joinpath(*base.parts), here.joinpath(*root.parts)
    folders = {file.parent: file for file in matches.files}
    pairs = (step.partition("=") for folder in folders for step in folder.parts[len(base.parts) :])
    keys = list(dict.fromkeys(key for key, is_pair, _ in pairs if is_pair and key))
    if not (keys or dataset.file_column):
        return kind.read(session, matches.files, pattern)
    # A format would give a declared column that its files lack as NULLs.
    in_folders = {unquote(key).lower() for key in keys}
    in_files = {name: declared for name, declared in dataset.columns.items() if name.lower() not in in_folders}
    kind.dataset = dataset.model_copy(update={"columns": in_files})
    query = _with_paths(kind, session, matches.files, pattern)
    kind.dataset = dataset
    columns, fields = query.columns(), [f"* EXCLUDE ({_PATH})"]
    if texts := {unquote(key): _partition(key, base, kind) for key in keys if not find_column(columns, unquote(key))}:
        fields += _typed(texts, session, kind, list(folders.values()), lasting=lasting)
    if name := dataset.file_column:
        if find_column(columns, name) or name.lower() in map(str.lower, texts):
            raise SqlpipeError(f"{dataset.label} already has a column '{name}'", hint="Choose another 'file_column'.")
        prefix = os.path.join(str(root) if isinstance(root, UrlPath) else os.path.normpath(root), "")
        relative = f"CASE WHEN starts_with({_PATH}, {string(prefix)}) THEN {_PATH}[{len(prefix) + 1}:] ELSE {_PATH} END"
        fields.append(f"{relative} AS {quote(name)}")
    query = query.select(", ".join(fields))
    if kind.is_own and texts:
        # Partitions go back to their places among the columns.
        places = {name.lower(): place for place, name in enumerate(dataset.columns)}
        query = query.select(
            names(sorted(query.columns(), key=lambda each: places.get(each.name.lower(), len(places))))
        )
    return query


def _with_paths(kind: Format, session: DuckDBSession, files: list[Path], pattern: str | None) -> Query:
    if kind.tells_file:
        kind.path_column = _PATH
        return kind.read(session, files, pattern)
    if pattern:
        raise NoView(kind.dataset)
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        groups[file if kind.dataset.file_column else file.parent].append(file)
    queries = [kind.read(session, alike).select(f"*, {string(str(alike[0]))} AS {_PATH}") for alike in groups.values()]
    return replace(queries[0], sql=unions.Union(session, [query.sql for query in queries]).sql)


def _partition(key: str, base: Path, kind: Format) -> str:
    """SQL for the text of a partition. DuckDB skips the files that a filter on it rules out."""
    folder = string(f"/{re.escape(key)}=([^/]*)/")
    text = f"regexp_extract({_PATH}[{len(str(base).rstrip('/')) + 1}:], {folder}, 1)"
    nulls = [NULL_FOLDER] if kind.is_own else [NULL_FOLDER, "NULL"]
    is_null = f"{text} IN ({', '.join(map(string, nulls))}) OR NOT contains({_PATH}, {string(f'/{key}=')})"
    return f"CASE WHEN {is_null} THEN NULL ELSE url_decode({text}) END"


def _typed(
    texts: dict[str, str], session: DuckDBSession, kind: Format, files: list[Path], *, lasting: bool
) -> list[str]:
    hub = session.hub_columns(kind.dataset.columns)
    declared = {name: column.type for name in texts if (column := find_column(hub, name))}
    for name, type_name in declared.items():
        if type_name in types.INTEGERS:
            # Folders are padded so that they sort, as in month=01.
            texts[name] = rf"regexp_replace({texts[name]}, '^0+(\d)', '\1')"
    paths = f"(SELECT unnest([{', '.join(string(str(file)) for file in files)}]) AS {_PATH})"
    values = f"SELECT {', '.join(f'{text} AS {quote(name)}' for name, text in texts.items())} FROM {paths}"
    found = inference.conversions(session.fetch, values, list(texts), kind.dataset, declared=declared)
    session.fetch(f"SELECT {', '.join(each.sql(name) for name, each in found.items())} FROM ({values})")
    # Each value was just checked. A cast that can fail would keep DuckDB from skipping files.
    return [f"{each.of(texts[name], name, checked=lasting)} AS {quote(name)}" for name, each in found.items()]
