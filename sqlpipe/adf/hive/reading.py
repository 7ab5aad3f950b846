"""A table's files, as rows in DuckDB."""

import re
from collections.abc import Mapping
from pathlib import Path

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import literal
from sqlpipe.adf.dataflow.expressions.terms import null
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.hive import text
from sqlpipe.adf.hive.queries import Items
from sqlpipe.adf.hive.tables import Table
from sqlpipe.connections import formats
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import file_list, partitioned
from sqlpipe.connections.stores import copies
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import PathText
from sqlpipe.sql.values import string

_FILE = "_sqlpipe_file"
_WHOLE_LINES = (
    "columns = {'line': 'VARCHAR'}, delim = '\U0010ffff', quote = '', escape = '', header = false, auto_detect = false,"
    f" strict_mode = false, max_line_size = {2**24}, hive_partitioning = false"
)
"""The delimiter is not a character. DuckDB would skip an empty line of several columns, which Hive keeps."""
_CODECS = (".bz2", ".deflate", ".snappy", ".lz4", ".lzo", ".lzo_deflate")


def format_of(table: Table) -> formats.Format:
    return formats.of(Dataset(path=PathText("file"), format=table.layout.format))


def rows(session: DuckDBSession, table: Table, files: Mapping[Path, str]) -> tuple[str, Items]:
    """`files` has the name of each one's partition. Gives what can follow FROM, and the columns there."""
    files = {file: partition for file, partition in files.items() if file.stat().st_size}
    if not files:
        everything = (table.columns | table.keys).items()
        return "(SELECT 1 WHERE FALSE)", [(name, text.stored_as(null(kind), kind)) for name, kind in everything]
    local = copies.local(session, files)
    source, items = (_lines if table.layout.format == "text" else _columns)(session, table, local)
    if not table.keys:
        return source, items
    # As in Hive, text that was NULL or empty is read as its folder's name.
    named = (partitioned.values_in(Path(partition)).values() for partition in files.values())
    values = [[value or partitioned.NULL_FOLDER for value in each] for each in named]
    lists = [[str(file) for file in local], *zip(*values, strict=True)]
    unnested = (f"unnest({literal(list(each), text.TEXTS).sql}) AS _sqlpipe_key{i}" for i, each in enumerate(lists))
    keys = [
        (name, text.stored_as(Value(f"_sqlpipe_key{index}", types.STRING), kind))
        for index, (name, kind) in enumerate(table.keys.items(), 1)
    ]
    return f"{source} JOIN (SELECT {', '.join(unnested)}) ON _sqlpipe_key0 = {_FILE}", [*items, *keys]


def _lines(_: DuckDBSession, table: Table, files: list[Path]) -> tuple[str, Items]:
    if packed := next((file for file in files if file.suffix in _CODECS), None):
        raise NotBuilt(f"reading {packed.name}, for its compression,", "Text may be plain or gzip.")
    cells = text.cells(Value("coalesce(line, '')", types.STRING), table.layout)
    lines = f"read_csv({file_list(files)}, {_WHOLE_LINES}, skip = {table.layout.header}, filename = '{_FILE}')"
    items = [
        (name, text.read(Value(f"cells[{index}]", types.STRING), kind, table.layout))
        for index, (name, kind) in enumerate(table.columns.items(), 1)
    ]
    return f"(SELECT {cells.sql} AS cells, {_FILE} FROM {lines})", items


def _columns(session: DuckDBSession, table: Table, files: list[Path]) -> tuple[str, Items]:
    """By name; or by position, in the ORC files whose columns Hive did not name. One that is missing is NULL."""
    kind = format_of(table)
    if table.layout.format == "parquet":
        kind.path_column = _FILE
        selects = [kind.read(session, files).sql]
    else:
        selects = [
            f"SELECT *, {string(str(file))} AS {_FILE} FROM ({kind.read(session, [file]).sql})" for file in files
        ]
    source = " UNION ALL ".join(_declared(session, table, sql) for sql in selects)
    plain = (types.STRING if kind.name == "string" else kind for kind in table.columns.values())
    return f"({source})", [
        (name, Value(f"v{i}", own)) for i, (name, own) in enumerate(zip(table.columns, plain, strict=True))
    ]


def _declared(session: DuckDBSession, table: Table, sql: str) -> str:
    found = {each.name.lower(): each for each in session.describe(sql) if each.name != _FILE}
    if all(re.fullmatch(r"_col\d+", name) for name in found):
        found = dict(zip(table.columns, found.values(), strict=False))
    fields = []
    for index, (name, kind) in enumerate(table.columns.items()):
        value = null(kind)
        if column := found.get(name):
            own = types.of_hub(column.type)
            value = Value(f"CAST({column.sql} AS {own.sql})", own)
        fields.append(f"{text.stored_as(value, kind).sql} AS v{index}")
    return f"SELECT {', '.join(fields)}, {_FILE} FROM ({sql})"
