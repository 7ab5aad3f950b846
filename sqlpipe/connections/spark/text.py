"""Delimited text on the cluster. The first lines say how it is laid out and typed, and a cast checks each value."""

import copy
import io
import tempfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.files import shown
from sqlpipe.connections.formats.csv import Csv
from sqlpipe.connections.formats.opening import is_utf8, open_bytes
from sqlpipe.connections.session import Query
from sqlpipe.connections.spark import casts, regular
from sqlpipe.connections.spark.places import OutOfReach
from sqlpipe.connections.spark.session import SparkSession
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.spec.errors import Place, SqlpipeError, Unsupported
from sqlpipe.spec.tables import Column, quote
from sqlpipe.sql.spark_types import backticked
from sqlpipe.sql.values import spark_string

if TYPE_CHECKING:
    from sqlpipe.connections.formats.csv.scan import Scan

_HEAD_BYTES = 2**20
_HEADS = 8
_NEVER = "\x01sqlpipe\x01"
"""Spark's word for NULL, so that empty quotes stay empty text."""


def read(
    session: SparkSession,
    engine: DuckDBSession,
    kind: Csv,
    files: list[Path],
    load: regular.Load,
) -> Query:
    dataset = kind.dataset
    if dataset.footer or dataset.untidy or kind.compression == "zstd" or not is_utf8(dataset.encoding):
        raise OutOfReach("it has to be converted or tidied")
    scan = _glance(engine, kind, files)
    layout, header = (first := scan.sources[0]).layout, first.head.header
    if any(
        each.is_tidied or (each.layout.names, each.layout.dialect) != (layout.names, layout.dialect)
        for each in scan.sources
    ):
        raise OutOfReach("its files are untidy, or differ in their columns")
    written = header.cells if header else layout.names
    distinct = {name.lower() for name in written if name}
    if layout.above > bool(header) or not len(distinct) == len(written) == len(layout.names):
        raise OutOfReach("its header is not one line of distinct names")
    marks = {"sep": layout.dialect.delimiter, "quote": layout.dialect.quote, "escape": layout.dialect.escape or "\0"}
    # Each file's own header is compared with the first, and a row of another width is an error.
    checks = {"header": str(bool(header)), "enforceSchema": "false", "mode": "FAILFAST", "multiLine": "true"}
    checks |= {"unescapedQuoteHandling": "RAISE_ERROR", "nullValue": _NEVER, "maxColumns": "100000"}
    regular.require(session, load, head_of(files[0], is_gzip=bool(kind.compression))[0], layout.dialect)
    view = load("csv", marks | checks, ", ".join(f"{backticked(name)} STRING" for name in written))
    cells, named = list(map(quote, written)), [scan.names[name.lower()] for name in layout.names]
    line = f"concat_ws('', {', '.join(cells)})"
    is_kept = "TRUE" if layout.is_own or dataset.keep_empty_rows else rf"{line} RLIKE '\\S'"
    nulls = [word for word in dataset.null_values if word]
    nulls += [""] * bool(layout.quote_all or (nulls and not layout.is_own))
    try:
        fields = [
            f"{_value(cell, name, scan, nulls)} AS {quote(name)}" for cell, name in zip(cells, named, strict=True)
        ]
    except Unsupported as error:
        raise OutOfReach(error.message) from error
    rest = [each.sql for each in session.describe(f"SELECT * FROM {view}")[len(cells) :]]
    return Query(session, f"SELECT {', '.join(fields + rest)} FROM {view} WHERE {is_kept}", inferred=True)


def _value(cell: str, name: str, scan: "Scan", nulls: list[str]) -> str:
    if nulls:
        cell = f"CASE WHEN {cell} NOT IN ({', '.join(map(spark_string, nulls))}) THEN {cell} END"
    cell = f"nullif(trim({cell}), '')" if scan.sources[0].layout.trim else cell
    found = scan.conversions[name]
    return casts.exact_cast(Column(name, "VARCHAR"), found.type, found.spelling, cell)


def _glance(engine: DuckDBSession, kind: Csv, files: list[Path]) -> "Scan":
    """sqlpipe's own reading of the first lines of some of the files."""
    kind = copy.copy(kind)
    with tempfile.TemporaryDirectory(prefix="sqlpipe-") as folder:
        heads = {Path(folder, str(number)): file for number, file in enumerate(files[:: -(-len(files) // _HEADS)])}
        for place, file in heads.items():
            head, is_whole = head_of(file, is_gzip=bool(kind.compression))
            with open_bytes(place, kind.compression, "wb") as out:
                out.write(head if is_whole else _whole_rows(head, kind.dataset.quote))
            if not is_whole:
                kind.dataset = kind.dataset.model_copy(update={"footer": 0})
        kind.labels = {place: shown(file, engine.database.folder) for place, file in heads.items()}
        return kind.scan(engine, list(heads))


def head_of(file: Path, *, is_gzip: bool) -> tuple[bytes, bool]:
    """A file's first bytes, and whether they are all."""
    size = file.stat().st_size
    if isinstance(file, RemotePath):

        def fetch(key: str) -> bytes:
            file.store.read(key, file.entry, out := io.BytesIO(), 0, min(size, _HEAD_BYTES))
            return out.getvalue()

        head = file.store.call(fetch, file.key) if size else b""
    else:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    if not is_gzip:
        return head, size <= _HEAD_BYTES
    try:
        return (unpacker := zlib.decompressobj(31)).decompress(head, _HEAD_BYTES), unpacker.eof
    except zlib.error as error:
        raise SqlpipeError(f"this is not a gzip file: {error}", Place(str(file))) from error


def _whole_rows(head: bytes, quote: str) -> bytes:
    lines, end, quotes = head.splitlines(keepends=True)[:-1], 0, 0
    for number, line in enumerate(lines, 1):
        quotes += line.count(quote.encode()) if quote else 0
        end = end if quotes % 2 else number
    return b"".join(lines[:end] or lines)
