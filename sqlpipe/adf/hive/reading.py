"""A table's files, as rows in DuckDB."""

import gzip
import re
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.terms import null
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.hive import partitions, text
from sqlpipe.adf.hive.queries import Items
from sqlpipe.adf.hive.tables import Table
from sqlpipe.connections import formats
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import file_list
from sqlpipe.connections.stores import copies
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.sql.values import string

_FILE = "_sqlpipe_file"
_WHOLE_LINES = (
    "columns = {'line': 'VARCHAR'}, delim = '\U0010ffff', quote = '', escape = '', header = false, auto_detect = false,"
    f" new_line = '\\n', strict_mode = false, max_line_size = {2**24}, hive_partitioning = false"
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
    if table.layout.format == "text":
        source, items = _lines(table, local := _plain(session, local))
    else:
        source, items = _columns(session, table, local)
    if not table.keys:
        return source, items
    listed, keys = partitions.listing(table, dict(zip(map(str, local), files.values(), strict=True)))
    return f"{source} JOIN {listed} ON {partitions.TAG} = {_FILE}", [*items, *keys]


def _plain(session: DuckDBSession, files: list[Path]) -> list[Path]:
    """Each file, or a copy in UTF-8 whose lines all end in LF. Where ends are mixed, DuckDB loses characters."""
    if packed := next((file for file in files if file.suffix in _CODECS), None):
        raise NotBuilt(f"reading {packed.name}, for its compression,", "Text may be plain or gzip.")
    scratch, found = session.scratch_file(), list(files)
    for index, file in enumerate(files):
        session.control.check()
        if file.suffix == ".gz" or not _is_plain(file):
            found[index] = scratch.with_name(str(index))
            opener = gzip.open if file.suffix == ".gz" else open
            try:
                with (
                    opener(file, "rt", encoding="utf-8", errors="replace") as lines,
                    found[index].open("w", encoding="utf-8") as copy,
                ):
                    shutil.copyfileobj(lines, copy)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise SqlpipeError(f"{file} cannot be read as gzip: {error}") from error
    return found


def _is_plain(file: Path) -> bool:
    with file.open(encoding="utf-8", newline="") as content:
        try:
            return not any("\r" in block for block in iter(lambda: content.read(2**20), ""))
        except UnicodeDecodeError:
            return False


def _lines(table: Table, files: list[Path]) -> tuple[str, Items]:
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
