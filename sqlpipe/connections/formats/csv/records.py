"""Splits delimited text as DuckDB does. This reads a file's head, and the whole only to place or mend a fault."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import NamedTuple, TextIO

from sqlpipe.connections.formats.opening import not_text, open_bytes
from sqlpipe.spec.errors import Place, SqlpipeError

MAX_ROW_BYTES = 8_000_000
"""Also how much each of DuckDB's threads reads at once. Its default, so that a table's row groups fill as usual."""
MAX_COLUMNS = 5000
_UNDECODED = re.compile("[\udc80-\udcff]")


class Record(NamedTuple):
    line: int
    text: str
    """As it stands in the file, with its line ending."""
    fields: list[str]
    """With their quotes."""
    cells: list[str]
    fault: str = ""

    @property
    def is_blank(self) -> bool:
        return not (self.fault or "".join(self.cells).strip())

    @property
    def ending(self) -> str:
        return self.text[len(self.text.rstrip("\r\n")) :]


UNCLOSED = "a quote opens here and never closes"
MISQUOTED = "a cell here goes on after its closing quote"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str = '"'

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """One field with the delimiter after it; and a row that ends inside quotes."""
        delimiter, quote, escape = map(re.escape, (self.delimiter, self.quote, self.escape))
        pair = f"{quote}{quote}" if escape == quote else f"{escape}."
        # Each possessive group ends in (?!), without which Python before 3.11.5 runs past the group's end.
        inside, gap = f"(?:[^{quote}{escape}]++|{pair}|(?!))*+", " " * (self.delimiter != " ")
        opening, rest = f"{gap and ' ?'}{quote}", f"(?:(?!{delimiter}).|(?!))*+"
        field = f"(?:{opening}({inside}){quote}|(?!{opening}))({rest})"
        return (
            re.compile(f"({field}){delimiter}", re.DOTALL),
            re.compile(f"(?:{field}{delimiter}|(?!))*+{opening}{inside}", re.DOTALL),
        )

    def records(self, lines: Iterable[str], file: str, first: int = 1) -> Iterator[Record]:
        numbered = enumerate(lines, first)
        for number, line in numbered:
            if not self.quote or self.quote not in line:
                cells = line.rstrip("\r\n").split(self.delimiter)
                yield Record(number, line, cells, cells)
                continue
            is_open, parts, size = self._patterns[1].fullmatch, [line], len(line)
            while is_open(self.quote * (len(parts) > 1) + parts[-1]):
                if (more := next(numbered, None)) is None:
                    yield Record(number, "".join(parts), [line], [line], UNCLOSED)
                    return
                parts.append(more[1])
                if (size := size + len(more[1])) > MAX_ROW_BYTES:
                    raise too_long(file, number)
            yield self._quoted(number, "".join(parts))

    def _quoted(self, number: int, text: str) -> Record:
        found = self._patterns[0].findall(text.rstrip("\r\n") + self.delimiter)
        cells = [rest if field == rest else self._unescaped(inside) for field, inside, rest in found]
        is_misquoted = any(field != rest and rest.strip(" ") for field, _, rest in found)
        return Record(number, text, [field for field, _, _ in found], cells, MISQUOTED * is_misquoted)

    def _unescaped(self, text: str) -> str:
        return re.sub(f"{re.escape(self.escape)}(.)", r"\1", text, flags=re.DOTALL) if self.escape in text else text


def too_long(file: str, line: int) -> SqlpipeError:
    hint = "Look for a quote that is never closed. If quotes are just text in this file, set 'quote: none'."
    return SqlpipeError(f"this row is longer than the limit of {MAX_ROW_BYTES // 10**6} MB", Place.at(file, line), hint)


def lines_of(text: TextIO, file: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_BYTES + 1), ""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise too_long(file, number)
        if not line.isascii() and _UNDECODED.search(line):
            raise not_text(Place.at(file, number))
        yield line


@contextmanager
def open_lines(path: Path, compression: str | None, file: str) -> Iterator[Iterator[str]]:
    """The lines of UTF-8 text, each with its ending. `file` is what errors call it."""
    with open_bytes(path, compression, file=file) as stream:
        yield lines_of(TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline=""), file)
