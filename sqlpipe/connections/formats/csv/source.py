"""One file, and the copy of it that DuckDB is given when it cannot read the file as it stands."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from io import StringIO
from itertools import islice
from pathlib import Path

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Reject, file_list
from sqlpipe.connections.formats.csv.layout import Detector, Head, Layout, is_footer, units_line
from sqlpipe.connections.formats.csv.records import MAX_ROW_BYTES, UNCLOSED, Record, open_lines
from sqlpipe.connections.formats.margins import FOOTER_HINT
from sqlpipe.connections.formats.opening import is_utf8, not_text, open_bytes, recode
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import BadRow, Place, SqlError, SqlpipeError
from sqlpipe.sql.values import string

FILE = "_sqlpipe_file"
"""The column that holds the path of the file that DuckDB read a row from."""
CHECKED_BYTES = 16 * 2**20
"""A file up to this size is parsed beforehand, to see whether it needs tidying."""
MAX_REJECTS = 1_000_000
_TAIL_BYTES = 8192
_FOOTER = "this last row looks like a footer"
_UNITS = "this row looks like units under the header"
_QUOTES = "If quotes are just text in this file, set 'quote: none'; if a backslash protects them, set 'escape'."

BadValues = Mapping[str, Mapping[str, str]]
"""By column: each value that does not survive its type, and the reason."""


def reader_options(layout: Layout, dataset: Dataset, compression: str | None) -> str:
    dialect, nulls = layout.dialect, [value for value in dataset.null_values if value] or [""]
    return (
        f"delim = {string(dialect.delimiter)}, quote = {string(dialect.quote)}, escape = {string(dialect.escape)}, "
        f"nullstr = [{', '.join(map(string, nulls))}], allow_quoted_nulls = {layout.quote_all}, "
        f"compression = '{compression or 'none'}', max_line_size = {MAX_ROW_BYTES}, buffer_size = {MAX_ROW_BYTES}, "
        "hive_partitioning = false"
    )


def read_csv(
    files: str,
    layout: Layout,
    dataset: Dataset,
    compression: str | None,
    kinds: Sequence[str] = (),
    *,
    is_pool: bool = False,
) -> str:
    """A call that gives `FILE`, and the cells as text or as `kinds`, named c0, c1 and so on. DuckDB detects nothing.

    A pool holds the rows of several files, each after its file's path.
    """
    columns = ", ".join(f"c{index}: '{kind}'" for index, kind in enumerate(kinds or ["VARCHAR"] * len(layout.names)))
    shape = (
        f"columns = {{{FILE}: 'VARCHAR', {columns}}}" if is_pool else f"columns = {{{columns}}}, filename = '{FILE}'"
    )
    return (
        f"read_csv({files}, auto_detect = false, header = false, skip = {layout.above}, "
        f"new_line = {layout.newline!r}, {shape}, {reader_options(layout, dataset, compression)})"
    )


class Source:
    def __init__(self, file: Path, name: str, dataset: Dataset, compression: str | None, scratch: Callable[[], Path]):
        self.file, self.name, self.dataset, self._scratch = file, name, dataset, scratch
        self._text, self._text_compression = file, compression
        if not is_utf8(dataset.encoding):
            self._text, self._text_compression = scratch(), None
            try:
                recode(file, self._text, (dataset.encoding or "", "utf-8"), (compression, None))
            except UnicodeError as error:
                raise not_text(Place(name), dataset.encoding) from error
        self.path, self.compression = self._text, self._text_compression
        """What DuckDB reads."""
        self.rejects: list[Reject] = []
        self.footer_line: int | None = None
        """Of the row that `footer: auto` left out."""
        self.is_tidied = self.was_glanced_at = False
        self.lines: list[str] | None = None
        """All the rows, each of just the layout's cells, if the file is small and was `condensed`."""

    def inspect(self, default_delimiter: str, *, is_own: bool) -> None:
        self._detector = partial(Detector, self.name, self.dataset, default_delimiter, self.dataset.columns)
        self._is_own = is_own
        self.head = self._read_head()
        self.layout = self.head.layout
        is_told = self.layout.is_own or self.dataset.header or self.dataset.null_values
        self._units_line = None if is_told else units_line(self.head)
        if self.compression == "zstd" and not (self.head.is_whole or self.layout.is_own):
            # DuckDB takes a zstd file that was cut short for a whole one.
            with open_bytes(self.path, self.compression, file=self.name) as stream:
                while stream.read(2**20):
                    pass

    def _read_head(self) -> Head:
        with open_lines(self._text, self._text_compression, self.name) as lines:
            return self._detector().read(lines, is_own=self._is_own)

    def condense(self, *, keeps_sample: bool) -> None:
        """Once the head has been judged. Parsed, the heads of thousands of files would take gigabytes."""
        head, width, join = self.head, len(self.layout.names), self.layout.dialect.delimiter.join
        if head.is_whole and not (self.is_tidied or self.layout.is_own):
            self.lines = [join(row.fields[:width]) for row in head.rows if len(row.fields) >= width]
        self.head = head if keeps_sample else head._replace(rows=head.rows[:1])

    def looks_untidy(self) -> bool:
        """Whether its first or last rows show that DuckDB would refuse or misread it."""
        head, dataset = self.head, self.dataset
        if self.layout.is_own:
            return False
        quote = self.layout.dialect.quote
        has_quoted_title = quote and any(quote in row.text for row in head.top if row != head.header)
        if dataset.untidy or dataset.footer or has_quoted_title:
            return True
        tail = head.rows if head.is_whole else self._tail()
        if any(row.ending not in (self.layout.newline, "") for row in (*head.top, *head.rows)):
            return True
        return any(map(self._trouble, head.rows)) or self._ends_in_footer(tail)

    def is_refused(self, session: DuckDBSession, *, thorough: bool) -> bool:
        """Whether DuckDB fails on what lies between. Unless `thorough`, a large file is only glanced at."""
        if self.head.is_whole or self.layout.is_own or self.is_tidied:
            return False
        status = self.path.stat()
        if not (thorough or status.st_size <= CHECKED_BYTES or any(map(self._trouble, self._tail()))) and (
            self.compression or _has_one_ending(self.path, self.layout.newline, status.st_size, status.st_mtime_ns)
        ):
            self.was_glanced_at = True
            return False
        with session.database.session(session.control) as aside:
            try:
                call = read_csv(file_list([self.path]), self.layout, self.dataset, self.compression)
                aside.fetch(f"SELECT count(*) FROM {call}")
            except SqlError:
                session.control.check()
                return True
        return False

    def _tail(self) -> list[Record]:
        """The last rows, as far as they can be told without reading from the start."""
        if self.compression:
            return []
        with open_bytes(self.path, None) as stream:
            stream.seek(-_TAIL_BYTES, 2)
            lines = StringIO(stream.read().decode(errors="replace"), newline="").readlines()[1:]
        return list(self.layout.dialect.records(lines, self.name, -len(lines)))

    def _ends_in_footer(self, rows: list[Record]) -> bool:
        last = next((index for index in reversed(range(len(rows))) if not rows[index].is_blank), 0)
        return self.dataset.footer is None and last > 0 and is_footer(rows[last], rows[last - 1], self.head)

    def _trouble(self, row: Record) -> bool:
        """Whether a row needs more than DuckDB does, which is to pass over empty lines and empty extra cells."""
        width = len(self.head.layout.names)
        if len(row.cells) != width and row.text.strip("\r\n"):
            return len(row.cells) < width or any(row.fields[width:]) or bool(self.dataset.null_values)
        return bool(self._fault(row))

    def _fault(self, row: Record) -> str:
        width, header = len(self.head.layout.names), self.head.header
        if row.fault:
            return row.fault
        if (len(row.cells) < width and not row.is_blank) or "".join(row.cells[width:]).strip():
            wanted = "the header has" if header else "the first has"
            return f"this row has {len(row.cells)} cell{'s' * (len(row.cells) > 1)}, and {wanted} {width}"
        if row.line == self._units_line:
            return _UNITS
        is_repeat = header and width > 1 and row.cells[1:] == header.cells[1:] and not self.layout.is_own
        return "this row repeats the header" if is_repeat and header and row.cells[0].endswith(header.cells[0]) else ""

    def records(self) -> Iterator[Record]:
        """All that is below the header."""
        first = sum(len(StringIO(row.text, newline="").readlines()) for row in self.head.top) + 1
        with open_lines(self._text, self._text_compression, self.name) as lines:
            yield from self.head.layout.dialect.records(islice(lines, first - 1, None), self.name, first)

    def rows(self, bad: BadValues | None = None) -> Iterator[tuple[Record, str]]:
        """Each row that is not blank, with what is wrong with it."""
        layout, footer = self.head.layout, self.dataset.footer
        fixed = footer if isinstance(footer, int) else 0
        checks = [(index, bad[name.lower()]) for index, name in enumerate(layout.names) if bad and name.lower() in bad]

        def judged(row: Record) -> tuple[Record, str]:
            fault = self._fault(row)
            for index, reasons in checks:
                fault = fault or reasons.get(row.cells[index].strip(), "")
            return row, fault

        held: deque[Record] = deque()
        previous = before_last = None
        for row in self.records():
            if row.fault == UNCLOSED:
                # No row after it can be told from the next, so none can be set aside.
                raise self.error(row, row.fault)
            if not row.is_blank or (self.dataset.keep_empty_rows and len(row.cells) >= len(layout.names) > 1):
                held.append(row)
                before_last = previous
                if len(held) > (fixed or 1):
                    yield judged(held.popleft())
            previous = row
        if held and not fixed:
            if footer == 0 or layout.is_own or not is_footer(held[0], before_last, self._read_head()):
                yield judged(held[0])
            elif footer == "auto":
                self.footer_line = held[0].line
            else:
                yield held[0], _FOOTER

    def error(self, row: Record, fault: str) -> SqlError:
        hint = "Mend the row, or set such rows aside with 'rejects'."
        if row.fault:
            hint = _QUOTES
        elif fault == _UNITS:
            hint += " Set 'header: true' if it is data."
        elif fault == _FOOTER:
            hint = FOOTER_HINT
        elif fault.startswith("this row has"):
            hint += " A footer needs 'footer', a title 'skip', and a cell that holds the delimiter needs quotes."
        else:
            hint += " 'null_values', 'decimal', 'thousands' and 'date_format' say how values are written."
        error = BadRow(fault)
        error.place, error.hint = Place.at(self.name, row.line), hint
        return error

    def tidy(self, check: Callable[[], None], *, rejecting: bool, bad: BadValues | None = None) -> None:
        """Has DuckDB read a copy of just the sound rows. Any other is an error, unless `rejecting`."""
        layout, path, self.rejects = self.head.layout, self._scratch(), []
        width, join = len(layout.names), layout.dialect.delimiter.join
        with path.open("w", encoding="utf-8", newline="") as out:
            for count, (row, fault) in enumerate(self.rows(bad)):
                if not count % 65536:
                    check()
                if not fault:
                    out.write(join(row.fields[:width]) + "\n")
                elif rejecting:
                    if len(self.rejects) == MAX_REJECTS:
                        raise SqlpipeError(f"more than {MAX_REJECTS} rows are bad, as in: {fault}", Place(self.name))
                    self.rejects.append(Reject(self.name, row.line, fault, row.text.rstrip("\r\n")))
                else:
                    raise self.error(row, fault)
        self.path, self.compression, self.is_tidied, self.lines = path, None, True, None
        self.layout = replace(layout, above=0, newline="\n")

    def first_fault(self, bad: BadValues | None = None) -> SqlError | None:
        return next((self.error(row, fault) for row, fault in self.rows(bad) if fault), None)

    def sample(self, index: int) -> Iterator[str]:
        """Some of a column's values, all from rows that DuckDB reads."""
        rows, left_out = self.head.rows, {reject.line for reject in self.rejects[: len(self.head.rows)]}
        if self.footer_line:
            left_out.add(self.footer_line)
        elif isinstance(footer := self.dataset.footer, int) and footer:
            rows = [row for row in rows if not row.is_blank][:-footer]
        cells = (row.cells[index].strip() for row in rows if index < len(row.cells) and row.line not in left_out)
        return (cell for cell in cells if cell and cell not in self.dataset.null_values)


@lru_cache(64)
def _has_one_ending(path: Path, newline: str, *_version: int) -> bool:
    """False if it may not. A line break in quotes also counts, so that is for DuckDB to confirm."""
    feeds = returns = 0
    with path.open("rb", buffering=0) as stream:
        while chunk := stream.read(2**18):
            feeds += chunk.count(b"\n") if newline == "\r\n" else b"\n" in chunk
            returns += chunk.count(b"\r") if newline == "\r\n" else b"\r" in chunk
    return {"\n": not returns, "\r": not feeds, "\r\n": feeds == returns}[newline]
