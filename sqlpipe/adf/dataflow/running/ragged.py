"""Delimited text as Spark reads it, which takes rows that a Copy rejects."""

import codecs
import mmap
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sqlpipe.adf import delimited
from sqlpipe.adf.stores import Store
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats.csv.records import Dialect
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import BadRow


class Text(delimited.Text):
    def __init__(self, store: Store, session: DuckDBSession, *, mends: bool, is_power_query: bool) -> None:
        """Unless it `mends` from the start, a file is copied only once a bad row is seen."""
        super().__init__(store, session, None)
        self._mends, self._is_power_query = mends, is_power_query

    def rows(self, files: dict[Path, str]) -> Query | None:
        try:
            return super().rows(files)
        except BadRow:
            self._mends = True
            return super().rows(files)

    def _names(self, given: list[str]) -> list[str]:
        if self._is_power_query and self.store.header:
            return [name or f"Column{at}" for at, name in enumerate(given, 1)]
        counts = Counter(name.lower() for name in given)
        return [
            f"{name}{at}" if name and counts[name.lower()] > 1 else name or f"_c{at}" for at, name in enumerate(given)
        ]

    def _usual(self, file: Path, label: str) -> Path:
        file = super()._usual(file, label)
        return self._mended(file, label) if self._mends and file.stat().st_size else file

    def _mended(self, file: Path, label: str) -> Path:
        """A copy whose rows are all as wide as the first, or as the declared columns if there is no header."""
        dialect, copy = self.marks.usual, self.session.scratch_file()
        delimiter, header, width, cut = dialect.delimiter.encode(), None, 0, list[int]()
        with (
            file.open("rb") as content,
            mmap.mmap(content.fileno(), 0, access=mmap.ACCESS_READ) as text,
            copy.open("wb") as out,
        ):
            for number, cells in enumerate(_records(text, dialect), 1):
                if not number % 65536:
                    self.session.control.check()
                if not width:
                    width, header = max(len(cells), len(self.store.columns)), self.store.header and cells
                elif len(cells) > 1 and [cells[0].removeprefix(codecs.BOM_UTF8), *cells[1:]] == header:
                    continue
                cut += [number] * any(cells[width:])
                out.write(delimiter.join(cells[:width]) + delimiter * (width - len(cells)) + b"\n")
        if cut:
            self.session.control.notice(
                f"{label}: as in ADF, cells after column {width} are left out ({len(cut):,} rows, from row {cut[0]:,})"
            )
        return copy


def _records(text: mmap.mmap, dialect: Dialect) -> Iterator[list[bytes]]:
    """Each cell is well quoted. A quote that never closes ends with its line; one that text follows is text too."""
    d, q, quote = re.escape(dialect.delimiter), re.escape(dialect.quote), dialect.quote.encode()
    end, in_line, delimiter = rf"{d}|[\r\n]+|\Z", rf"[^{q}\r\n]*+", dialect.delimiter.encode()
    sound = rf"({in_line})(?![^\r\n])| ?({q}(?:[^{q}]++|{q}{q}|(?!))*+{q})"
    unsound = rf"{q}({in_line})(?![^\r\n])|((?:{q}{in_line}{q})?(?:(?!{end}).|(?!))*+)"
    field = re.compile(rf"(?:{sound}|{unsound})(?:({d})|{end})".encode(), re.DOTALL)
    cells = []
    for found in field.finditer(text, len(codecs.BOM_UTF8) * (text[:3] == codecs.BOM_UTF8)):
        rest_of_line, quoted, unclosed, bare, more = found.groups(b"")
        if (cell := unclosed or bare) and (unclosed or quote in bare):
            cell = quote + cell.replace(quote, quote * 2) + quote
        cells += rest_of_line.split(delimiter) if rest_of_line else [quoted or cell]
        if not more:
            if len(cells) > 1 or cells[0].strip():
                yield cells
            cells = []
