"""The seeds of a dbt project: CSV with the types, and the NULLs, that dbt gives it."""

import csv
import datetime as dt
import re
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation
from functools import partial
from itertools import islice
from pathlib import Path

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, file_list
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.values import string

_ROWS_AT_ONCE = 20_000
_NULLS = {"", "null"}
_OTHER_QUOTES = re.compile(r"^'|\\", re.MULTILINE)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d(:\d\d(:\d\d(\.\d+)?)?)?(Z|[-+]\d\d(:?\d\d)?)?")


def _is_number(text: str) -> bool:
    try:
        Decimal(text)
    except InvalidOperation:
        return False
    return "_" not in text


def _is_whole(bits: int, text: str) -> bool:
    if text.isascii() and text.isdigit() and len(text) < 10:
        return True
    return _is_number(text) and (number := Decimal(text)).is_finite() and abs(number) < 2**bits and number % 1 == 0


def _is_time(shape: re.Pattern[str], text: str) -> bool:
    try:
        return bool((parts := shape.fullmatch(text)) and dt.datetime(*map(int, parts.groups())))  # type: ignore[arg-type]
    except ValueError:
        return False


_DAY = r"(\d{4})-(\d\d?)-(\d\d?)"
_Type = tuple[str, Callable[[str], object]]
_TYPES: tuple[_Type, ...] = (
    ("INTEGER", partial(_is_whole, 31)),
    # dbt fails on these, since it has no wider type.
    ("BIGINT", partial(_is_whole, 63)),
    ("DECIMAL(38,0)", partial(_is_whole, 90)),
    ("DOUBLE", _is_number),
    ("DATE", partial(_is_time, re.compile(_DAY))),
    ("TIMESTAMP", partial(_is_time, re.compile(_DAY + r" +(\d\d?):(\d\d?):(\d\d?)"))),
    ("TIMESTAMP", _ISO_TIME.fullmatch),
    ("BOOLEAN", lambda text: text.lower() in ("true", "false")),
    ("VARCHAR", lambda _: True),
)
"""A column takes the first that fits all its values. Each number type fits what those before it do."""


class DbtSeed(Format):
    extension = ".csv"
    options = ("delimiter",)
    casts = True
    _has_other_quotes = False

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        assert isinstance(session, DuckDBSession)
        return Query(session, self.remembered(session, files, lambda: self._select(files[0], session), None))

    def _select(self, file: Path, session: Session) -> str:
        columns = ", ".join(f"{string(name)}: {string(kind)}" for name, kind in self._types(file).items())
        # dbt-duckdb leaves the kind of quotes to DuckDB, whose search is slow, and seldom has anything to find.
        is_open = self._has_other_quotes and session.database.name == TARGET
        quotes = "skip = 0, comment = ''" if is_open else """auto_detect = false, quote = '"', escape = '"' """
        return (
            f"SELECT * FROM read_csv({file_list([file])}, {quotes}, header = true, strict_mode = {is_open}, "
            f"delim = {string(self.dataset.delimiter or ',')}, hive_partitioning = false, "
            f"nullstr = ['', 'null', 'NULL', 'Null'], columns = {{{columns}}})"
        )

    def _types(self, file: Path) -> dict[str, str]:
        rows = self._rows(file)
        names = [name.strip() for name in next(rows, ())]
        if not names or len(set(map(str.lower, names)) - {""}) < len(names):
            raise SqlpipeError("the first line must give each column a name of its own", self.place(file, 1))
        declared = self.dataset.columns
        fitting: list[list[_Type]] = [[(declared[name], bool)] if name in declared else list(_TYPES) for name in names]
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            for kinds, cells in zip(fitting, zip(*batch, strict=True), strict=True):
                self._has_other_quotes |= bool(_OTHER_QUOTES.search("\n".join(cells)))
                if len(kinds) > 1:
                    values = {value for cell in set(cells) if (value := cell.strip()).lower() not in _NULLS}
                    kinds[:] = [(kind, fits) for kind, fits in kinds if all(map(fits, values))]
        return {self._named(name): kinds[0][0] for name, kinds in zip(names, fitting, strict=True)}

    def _named(self, name: str) -> str:
        return name

    def _rows(self, file: Path) -> Iterator[list[str]]:
        csv.field_size_limit(2**31 - 1)
        with file.open(encoding="utf-8-sig", newline="") as text:
            reader, width = csv.reader(text, delimiter=self.dataset.delimiter or ","), 0
            try:
                for row in filter(None, reader):
                    if len(row) != (width := width or len(row)):
                        message = f"this row has {len(row)} values, and the first line names {width}"
                        raise SqlpipeError(message, self.place(file, reader.line_num), "Check its commas and quotes.")
                    yield row
            except UnicodeDecodeError as error:
                hint = "Save it as UTF-8, or give the seed an 'encoding'."
                raise SqlpipeError("this is not UTF-8 text", self.place(file), hint) from error


class FoldedDbtSeed(DbtSeed):
    """With `quote_columns: false`, on a target that keeps such names in lower case."""

    def _named(self, name: str) -> str:
        return name.lower()
