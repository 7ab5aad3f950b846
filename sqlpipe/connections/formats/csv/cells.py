"""A small delimited file as text, for one that holds settings."""

from collections.abc import Iterator
from pathlib import Path

from sqlpipe.connections.formats.csv.source import Source
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import PathText


def text_rows(file: Path, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The line and the trimmed cells of each row."""
    source = Source(file, name, Dataset(path=PathText(name), header=True), None, Path)
    try:
        source.inspect(",", is_own=False)
        rows = list(source.rows())
    except SqlpipeError as error:
        # A catalogue has no settings of its own to point to.
        error.hint = "Save the file as UTF-8." if "'encoding'" in error.hint else ""
        raise
    for row, fault in rows:
        if fault:
            raise SqlpipeError(fault, Place.at(name, row.line), "Put quotes around a cell that holds the delimiter.")
        yield row.line, dict(zip(source.layout.names, map(str.strip, row.cells), strict=False))
