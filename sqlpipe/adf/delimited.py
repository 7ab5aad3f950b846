"""ADF's delimited text. A file in a spelling that only ADF reads is first copied into the usual one."""

import codecs
import mmap
import re
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sqlpipe.adf.stores import NO_MARK, Store
from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Reject
from sqlpipe.connections.formats.csv import Csv
from sqlpipe.connections.formats.csv.records import Dialect, open_lines
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.connections.formats.opening import is_utf8, not_text, recode
from sqlpipe.connections.session import Query
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import enclosed, string

_NEVER = "\x1f"
"""Stands for a delimiter that is none."""
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16"}
_BOMS[codecs.BOM_UTF16_BE] = "utf-16"


class Marks:
    """A dataset's delimiters, quote and escape, as the characters that they stand for."""

    def __init__(self, store: Store) -> None:
        self.delimiter, self.newline = (
            _NEVER if mark == NO_MARK else mark.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n")
            for mark in (store.delimiter, store.newline or "\r\n")
        )
        self.quote, self.escape = ("" if mark == NO_MARK else mark for mark in (store.quote, store.escape))
        self.has_lines = bool(re.fullmatch(r"[\r\n][\r\n, ]*", self.newline))
        self.usual = Dialect(self.delimiter, self.quote or '"', self.quote or '"')

    def header(self, name: str) -> str:
        """A column's name, as it is written."""
        if self._ends.isdisjoint(name) and self.usual.quote not in name:
            return name
        for mark in self._escaped():
            name = name.replace(mark, (self.escape or self.quote) + mark)
        return f"{self.quote}{name}{self.quote}"

    def cell(self, text: str, *, always_quoted: bool) -> str:
        """DuckDB's SQL for text, as it is written."""
        quoted = enclosed(text, self.quote, self.escape or self.quote, self._escaped())
        if always_quoted or not self.quote:
            return quoted
        needs = " OR ".join(f"contains({text}, {string(each)})" for each in sorted({self.quote, *self._ends}))
        return f"CASE WHEN {needs} THEN {quoted} ELSE {text} END"

    @property
    def _ends(self) -> set[str]:
        return {*self.delimiter, *self.newline, "\r", "\n"}

    def _escaped(self) -> list[str]:
        marks = [self.quote] if self.quote else sorted(self._ends) if self.escape else []
        return list(filter(None, dict.fromkeys([self.escape, *marks])))

    def are_unusual_in(self, text: mmap.mmap) -> bool:
        odd = {self.escape, self.usual.quote} - {self.quote, ""}
        return not self.has_lines or any(text.find(mark.encode()) >= 0 for mark in odd)

    def respelled(self, text: mmap.mmap) -> Iterator[bytes]:
        """Inside quotes, a doubled quote is one too, and an escape before any other character is just text."""
        delimiter, usual_quote = self.delimiter.encode(), self.usual.quote.encode()
        d, q = re.escape(self.delimiter), re.escape(self.usual.quote)
        e = re.escape(self.escape if self.escape not in ("", self.quote) else _NEVER)
        n = r"\r\n|\r|\n" if self.has_lines else re.escape(self.newline)
        end, starts = rf"{n}|{d}|\Z", re.escape(self.delimiter[0] + self.newline[0]) + r"\r\n"
        bare = rf"(?:[^{starts}{e}]++|{'' if self.quote else f'{e}.|'}(?!{end}).|(?!))*+"
        quoted = rf"{q}(?:[^{q}{e}]++|{e}.|{q}{q}|(?!))*+{q}(?={end})" if self.quote else "(?!)"
        # As in "C:\", where the escape cannot be one.
        usual = rf"{q}(?:[^{q}]++|{q}{q}|(?!))*+{q}(?={end})" if self.quote else "(?!)"
        harmless = (rf"{q}(?:[^{q}{e}]++|{q}{q}|(?!))*+{q}|" if self.quote else "") + rf"[^{starts}{e}{q}]*+"
        run = rf"(?:(?:{harmless})(?:{n}|{d})|(?!)){{0,10000}}+" if self.has_lines else ""
        field = re.compile(rf"({run})(?:({quoted})|({usual})|({bare}))(?:({n})|({d})|\Z)".encode(), re.DOTALL)
        pair = re.compile((f"{e}([{e}{q}])|{q}({q})" if self.quote else f"{e}([{e}{starts}])()").encode())
        for found in field.finditer(text, len(codecs.BOM_UTF8) * (text[:3] == codecs.BOM_UTF8)):
            before, escaped, as_is, plain, newline, more = found.groups(b"")
            cell = pair.sub(rb"\1\2", escaped[1:-1] or (b"" if self.quote else plain))
            if self.quote and not escaped:
                cell, as_is = (plain, as_is) if re.search(b"[\r\n]", plain.rstrip(b"\r\n")) else (b"", as_is or plain)
            written = usual_quote + cell.replace(usual_quote, usual_quote * 2) + usual_quote if cell else as_is
            yield before + written + (delimiter if more else newline if self.has_lines else b"\n")


class Text:
    """Reads a dataset's files. Every value is text, and a column with no name is Prop_0 and so on."""

    def __init__(self, store: Store, session: DuckDBSession, rejects: list[Reject] | None) -> None:
        self.store, self.session, self.rejects, self.marks = store, session, rejects, Marks(store)

    def rows(self, files: dict[Path, str]) -> Query | None:
        """Of unpacked files, each with what errors call it. None if they are all empty."""
        try:
            return self._rows(files)
        except SqlpipeError as error:
            # The native hints name settings that a dataset of ADF's does not have.
            if "'encoding'" in error.hint:
                error.hint = "Set the dataset's encodingName to the file's, such as WINDOWS-1252 or UTF-16."
            elif error.hint:
                error.hint = "Check the dataset's delimiter, quote and escape, or have the Copy skip incompatible rows."
            raise

    def _rows(self, files: dict[Path, str]) -> Query | None:
        store, dialect = self.store, self.marks.usual
        labels = {self._usual(file, label): label for file, label in files.items()}
        tops = {file: top for file, label in labels.items() if (top := self._first_row(file, label))}
        if not tops:
            return None
        stated = {"delimiter": dialect.delimiter, "quote": dialect.quote, "header": store.header, "skip": 0}
        undetected = {"footer": 0, "infer": False, "trim": False, "keep_empty_rows": True}
        kind = Csv(Dataset.parse({"path": PathText("text"), **stated, **undetected}))
        kind.labels, kind.rejects = labels, self.rejects
        query = kind.read(self.session, list(tops))
        columns, top = query.columns(), next(iter(tops.values()))
        # Natively, a last column with neither a name nor a value is no column.
        cells = [column.sql for column in columns] + ["NULL::VARCHAR"] * (len(top) - len(columns))
        given = [*top, *(column.name for column in columns[len(top) :])] if store.header else store.columns
        names = distinct_names(self._names([*given, *[""] * len(cells)][: len(cells)]))
        null = string(store.null_value or "")
        fields = (
            f"nullif(coalesce({cell}, ''), {null}) AS {quote(name)}" for cell, name in zip(cells, names, strict=True)
        )
        return query.select(", ".join(fields))

    def _names(self, given: list[str]) -> list[str]:
        return [name or f"Prop_{at}" for at, name in enumerate(given)]

    def _first_row(self, file: Path, label: str) -> list[str] | None:
        with open_lines(file, None, label) as lines:
            return next((row.cells for row in self.marks.usual.records(lines, label) if not row.is_blank), None)

    def _usual(self, file: Path, label: str) -> Path:
        with file.open("rb") as content:
            start = content.read(4)
        encoding = next((name for mark, name in _BOMS.items() if start.startswith(mark)), encoding_of(self.store))
        if not is_utf8(encoding):
            encoding = {"utf-16": "utf-16-le"}.get(encoding, encoding) if start[:2] not in _BOMS else encoding
            try:
                recode(file, file := self.session.scratch_file(), (encoding, "utf-8"), (None, None))
            except UnicodeError as error:
                raise not_text(Place(label), encoding) from error
        if self.store.skip and self.marks.has_lines:
            file = self._below_title(file)
        if not file.stat().st_size:
            return file
        with file.open("rb") as content, mmap.mmap(content.fileno(), 0, access=mmap.ACCESS_READ) as text:
            if self.marks.are_unusual_in(text):
                with (file := self.session.scratch_file()).open("wb") as out:
                    for piece in self.marks.respelled(text):
                        out.write(piece)
        return self._below_title(file) if self.store.skip and not self.marks.has_lines else file

    def _below_title(self, file: Path) -> Path:
        """Only lines that are not empty count."""
        copy = self.session.scratch_file()
        with file.open(encoding="latin-1", newline="") as lines, copy.open("w", encoding="latin-1", newline="") as out:
            list(islice((line for line in lines if line.strip("\r\n")), self.store.skip))
            shutil.copyfileobj(lines, out)
        return copy


def encoding_of(store: Store) -> str:
    return (store.encoding or "utf-8").lower().removesuffix(" without bom")


class Written(Csv):
    """Writes cells and names that `Marks` has already quoted."""

    def __init__(self, store: Store) -> None:
        super().__init__(Dataset.parse({"path": PathText("text"), "encoding": encoding_of(store)}))
        self._store = store

    def copy_options(self) -> str:
        store, marks = self._store, Marks(self._store)
        newline = "\r\n" if marks.has_lines and "," in marks.newline else marks.newline
        texts = (
            f"DELIMITER {string(marks.delimiter)}, NEW_LINE {string(newline)}, NULL {string(store.null_value or '')}"
        )
        return f"FORMAT csv, QUOTE '', ESCAPE '', HEADER {store.header}, {texts}"
