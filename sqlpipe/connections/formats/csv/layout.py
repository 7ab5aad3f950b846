"""Finds a file's delimiter and header from its first lines. DuckDB's own sniffer may pass over rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from sqlpipe.connections.formats import margins
from sqlpipe.connections.formats.csv.records import MAX_COLUMNS, UNCLOSED, Dialect, Record
from sqlpipe.connections.formats.margins import TELLING_ROWS, VALUE
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.formats.opening import not_text
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.text import TextOptions

DELIMITERS = ",;\t|"
NEWLINES = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
_shared_dialect = cache(Dialect)
_HEAD_CHARACTERS = 32_768
_HEAD_LINES = 20
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t|]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts are read by one call."""

    dialect: Dialect
    names: tuple[str, ...]
    above: int = 0
    """How many records, the header among them, come before the data."""
    newline: str = "\n"
    trim: bool = False
    quote_all: bool = False
    is_own: bool = False
    """As sqlpipe wrote it, so that a blank row is a row of NULLs."""


class Head(NamedTuple):
    layout: Layout
    top: list[Record]
    """What comes before the data."""
    header: Record | None
    rows: list[Record]
    """The first of the data, blank ones too."""
    is_whole: bool

    @property
    def skip(self) -> int:
        """How many lines stand above the header."""
        return self.header.line - 1 if self.header else self.rows[0].line - 1 if self.rows else 0


class Detector:
    def __init__(
        self, file: str, options: TextOptions, default_delimiter: str = ",", declared: Collection[str] = ()
    ) -> None:
        self.file, self.options, self.declared = file, options, declared
        self.delimiters = [options.delimiter] if options.delimiter else [*dict.fromkeys(default_delimiter + DELIMITERS)]

    def _dialect(self, delimiter: str) -> Dialect:
        return _shared_dialect(delimiter, self.options.quote, self.options.escape or self.options.quote)

    def read(self, source: Iterator[str], *, is_own: bool = False) -> Head:
        lines, size, wanted = [], 0, (self.options.skip or 0) + _HEAD_LINES
        for line in source:
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS and (len(lines) > wanted or size > 2**22):
                break
        self.lines, self.is_whole = lines, next(source, None) is None
        if lines and "\0" in lines[0] and self.options.header is not False:
            raise not_text(Place.at(self.file, 1))
        return (self._own() if is_own else None) or self._foreign()

    def _records(self, dialect: Dialect, start: int = 0, count: int | None = None) -> list[Record]:
        found = list(islice(dialect.records(self.lines[start:], self.file, start + 1), count))
        return found[:-1] if found and found[-1].fault == UNCLOSED and not self.is_whole else found

    def _own(self) -> Head | None:
        """None unless the file begins as sqlpipe would have begun it."""
        for dialect in map(self._dialect, self.delimiters):
            records = self._records(dialect)
            newline = (records[0].ending if records else "") or NEWLINES[self.options.newline or "lf"]
            if self.options.header is False:
                layout = Layout(dialect, tuple(self.declared), 0, newline, is_own=True)
                return Head(layout, [], None, records, self.is_whole)
            if records and all(cell in self.declared for cell in records[0].cells):
                layout = Layout(dialect, tuple(records[0].cells), 1, newline, is_own=True)
                return Head(layout, records[:1], records[0], records[1:], self.is_whole)
        return None

    def _foreign(self) -> Head:
        options, start = self.options, self.options.skip or 0
        if self.lines and (told := _SEP_LINE.fullmatch(self.lines[0])):
            self.delimiters, start = [options.delimiter or told[1]], max(start, 1)
        dialect = self._choose(start)
        top = [Record(number, line, [line], [line]) for number, line in enumerate(self.lines[:start], 1)]
        records = self._records(dialect, start)
        filled = [record for record in records if not record.is_blank]
        if not filled:
            if options.header is False and self.declared:
                return Head(Layout(dialect, tuple(self.declared), len(top)), top, None, records, self.is_whole)
            hint = "A table with no rows still has its header line; an export that failed leaves a file like this."
            raise SqlpipeError("the file is empty: it has no header line", Place(self.file), hint)
        if options.header is False:
            header, data, first = None, filled, records.index(filled[0])
        else:
            position = self._header_position(filled[:TELLING_ROWS], strict=True)
            header, data, first = filled[position], filled[position + 1 :], records.index(filled[position]) + 1
            self._check_header(header, data[:TELLING_ROWS])
        top += records[:first]
        layout = Layout(
            dialect,
            self._names(header, data),
            len(top),
            (header or filled[0]).ending or "\n",
            _is_spaced(header, data) if options.trim is None else options.trim,
            _is_all_quoted(header, data, dialect) if options.quote_all is None else options.quote_all,
        )
        return Head(layout, top, header, records[first:], self.is_whole)

    def _choose(self, start: int) -> Dialect:
        """The delimiter under which the most rows are as wide as their header."""
        text = "".join(self.lines[start : start + TELLING_ROWS])
        present = [self._dialect(delimiter) for delimiter in self.delimiters if delimiter in text]
        scores = {}
        for dialect in present:
            rows = [row for row in self._records(dialect, start, TELLING_ROWS) if not row.is_blank]
            rows = rows[self._header_position(rows) :] if rows and self.options.header is not False else rows
            if rows and not rows[0].fault and (width := len(rows[0].cells)) > 1:
                scores[dialect] = (sum(_fits(row, width) for row in rows), _used(rows[0]))
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]:
            doubt = f"both {ranked[0].delimiter!r} and {ranked[1].delimiter!r} could be the delimiter"
            raise SqlpipeError(doubt, Place.at(self.file, start + 1), "Set 'delimiter'.")
        return ranked[0] if ranked else self._dialect(self.delimiters[0])

    def _header_position(self, rows: list[Record], *, strict: bool = False) -> int:
        """Past any title: rows much emptier than the table, above one that is all names."""
        if self.options.skip is not None:
            return 0
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda each: (widths[each], each))
        used = max(_used(row) for row in rows if len(row.cells) == width)
        full = (index for index, row in enumerate(rows) if _filled(row) * 2 > used and _fits(row, width, used))
        position = next((index for index in full if not _is_detail(rows, index)), 0)
        if not position:
            return 0
        above, header, below = rows[:position], rows[position], rows[position + 1 :]
        declared = {name.lower() for name in self.declared}
        if declared and declared <= {cell.strip().lower() for cell in rows[0].cells}:
            return 0
        is_lone = all(_filled(row) == 1 for row in above)
        is_set_apart = header.line > above[-1].line + 1 or (is_lone and " " in above[0].cells[0].strip())
        heads_values = any(VALUE.fullmatch(cell) for row in below for cell in row.cells)
        is_named = declared and declared <= {cell.strip().lower() for cell in header.cells}
        if is_named or (_is_names(header) and (is_set_apart or heads_values)):
            return position
        if strict and is_lone and used > 2 and len(rows[0].cells) > 1:
            hint = f"Set 'skip: {header.line - 1}' if it is a title, or 'skip: {rows[0].line - 1}' if it is the header."
            raise SqlpipeError("this line may be a title or the header", Place.at(self.file, rows[0].line), hint)
        return 0

    def _check_header(self, header: Record, data: list[Record]) -> None:
        place = Place.at(self.file, header.line)
        if header.fault:
            raise SqlpipeError(header.fault, place, "If quotes are just text in this file, set 'quote: none'.")
        if not self.options.header and data and margins.is_data(header.cells, data[0].cells):
            raise SqlpipeError(margins.HEADER_DOUBT, place, margins.HEADER_HINT)

    def _names(self, header: Record | None, data: list[Record]) -> tuple[str, ...]:
        if header:
            # A delimiter at the end of each line makes no column.
            rows = (header,) if _used(header) == len(header.cells) else (header, *data)
            width = max(used for used in map(_used, rows) if used <= len(header.cells))
            given = [" ".join(cell.replace("\ufeff", "").replace("\0", "").split()) for cell in header.cells[:width]]
        else:
            given = [""] * len(data[0].cells)
            if _used(data[0]) <= len(self.declared) <= len(given):
                given = list(self.declared)
        if len(given) > MAX_COLUMNS:
            raise SqlpipeError(f"{len(given)} columns are more than the limit of {MAX_COLUMNS}", Place(self.file))
        return distinct_names(given)


def _is_names(row: Record) -> bool:
    return not any(map(VALUE.fullmatch, row.cells))


def _is_detail(rows: list[Record], index: int) -> bool:
    """A label and its value, such as an export's date: it has a colon, or a gap parts it from a wider header."""
    row = rows[index]
    if _filled(row) != 2:
        return False
    if margins.is_labelled(row.cells):
        return True
    wider = next(((before, each) for before, each in pairwise(rows[index:]) if _filled(each) > 2), None)
    return bool(wider and _used(row) == 2 and wider[1].line > wider[0].line + 1 and _is_names(wider[1]))


def _used(row: Record) -> int:
    """The width without empty cells at the end."""
    width = len(row.cells)
    while width and not row.cells[width - 1].strip():
        width -= 1
    return width


def _filled(row: Record) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _fits(row: Record, width: int, least: int | None = None) -> bool:
    return not row.fault and (least or width) <= len(row.cells) and (len(row.cells) == width or _used(row) <= width)


def _is_spaced(header: Record | None, data: list[Record]) -> bool:
    """Whether a space follows each delimiter."""
    rows = [header, *data[:TELLING_ROWS]] if header and len(header.fields) > 1 else []
    later = (field for row in rows for field in row.fields[1:])
    return bool(rows) and rows[0].fields[1][:1] == " " and all(field[:1] in ' "' for field in later)


def _is_all_quoted(header: Record | None, data: list[Record], dialect: Dialect) -> bool:
    if not (header and dialect.quote and all(field[:1] == dialect.quote for field in header.fields if field)):
        return False
    return all(field for row in data for field in row.fields[: _used(header)])


def units_line(head: Head) -> int | None:
    filled = [row for row in head.rows[:TELLING_ROWS] if not row.is_blank]
    return filled[0].line if head.header and margins.starts_with_units([row.cells for row in filled]) else None


def is_footer(last: Record, before: Record | None, head: Head) -> bool:
    """Whether a last row as wide as the others is a total or a note, and not data."""
    rows = [row.cells for row in head.rows[:TELLING_ROWS] if not row.is_blank and row.cells != last.cells]
    is_apart = before is not None and before.is_blank
    return len(head.layout.names) > 1 and margins.is_footer(last.cells, rows, is_apart=is_apart)
