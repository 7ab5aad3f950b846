"""Delimited text."""

from functools import partial
from pathlib import Path
from typing import Any

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format
from sqlpipe.connections.formats.csv.layout import NEWLINES
from sqlpipe.connections.formats.csv.scan import Scan
from sqlpipe.connections.formats.opening import is_utf8, recode
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.text import TextOptions
from sqlpipe.sql import types
from sqlpipe.sql.statements import subquery
from sqlpipe.sql.values import string

_FOR_READING = ("skip", "footer", "trim", "thousands", "untidy")


class Csv(Format):
    extension = ".csv"
    options = ("encoding", *TextOptions.model_fields)
    tells_file = True
    sets_rows_aside = True
    default_delimiter = ","
    _is_one_column = False

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        scan = self.scan(session, files)
        if self.rejects is not None:
            self.rejects += [reject for source in scan.sources for reject in source.rejects]
        return Query(session, scan.sql(pattern, self.path_column), inferred=True)

    def scan(self, session: Session, files: list[Path]) -> Scan:
        assert isinstance(session, DuckDBSession)
        scan = partial(Scan, self, session, files, self.default_delimiter)
        return self.remembered(session, files, scan, self.rejects is None)

    def detected(self, session: Session, files: list[Path]) -> dict[str, Any]:
        scan = self.scan(session, files)
        heads = [source.head for source in scan.sources]
        spellings = [each.spelling for each in scan.conversions.values() if each.spelling]
        fractions = [each.spelling for each in scan.conversions.values() if each.spelling and each.type != "BIGINT"]
        found: dict[str, set[Any]] = {
            "delimiter": {head.layout.dialect.delimiter for head in heads},
            "skip": {head.skip or None for head in heads},
            "trim": {head.layout.trim or None for head in heads},
            "quote_all": {head.layout.quote_all or None for head in heads},
            "decimal": {each.decimal for each in fractions if each.decimal},
            "date_format": {each.key for each in spellings if each.formats},
        }
        # What differs between files or columns is left to be detected again.
        return {key: value for key, values in found.items() if len(values) == 1 and (value := values.pop())}

    def prepare_to_write(self, existing: list[Path]) -> None:
        dataset = self.dataset
        if stray := [name for name in _FOR_READING if getattr(dataset, name)]:
            raise SqlpipeError(f"'{stray[0]}' is for reading, and {dataset.label} is being written")
        if not dataset.quote:
            raise SqlpipeError(f"{dataset.label} cannot be written with 'quote: none', since some text needs quotes")

    def copy_options(self) -> str:
        dataset = self.dataset
        texts = {
            "DELIMITER": dataset.delimiter or self.default_delimiter,
            "QUOTE": dataset.quote,
            "ESCAPE": dataset.escape or dataset.quote,
            "NULL": next(filter(None, dataset.null_values), None),
            "NEW_LINE": NEWLINES[dataset.newline or "lf"],
            "DATEFORMAT": dataset.date_format,
            "TIMESTAMPFORMAT": dataset.timestamp_format,
        }
        stated = "".join(f", {name} {string(text)}" for name, text in texts.items() if text)
        # Where NULL has a word, DuckDB writes '' bare, which alone on a line would be no row at all.
        quotes_all = bool(dataset.quote_all or (self._is_one_column and texts["NULL"]))
        return f"FORMAT csv, HEADER {dataset.header is not False}{stated}{', FORCE_QUOTE *' * quotes_all}"

    def write(self, session: Session, sql: str, file: Path, *, in_parts: bool = False) -> int:
        self._is_one_column = bool(self.dataset.null_values) and len(session.describe(sql)) == 1
        if self.dataset.decimal == ",":
            numbers = [column.sql for column in session.describe(sql) if types.family(column.type) == "number"]
            commas = ", ".join(f"replace(CAST({name} AS VARCHAR), '.', ',') AS {name}" for name in numbers)
            sql = f"SELECT * REPLACE ({commas}) FROM {subquery(sql)}" if commas else sql
        encoding = self.dataset.encoding
        is_recoded = encoding and not (is_utf8(encoding) and not "".encode(encoding))
        rows = super().write(session, sql, file, in_parts=in_parts)
        for part in (sorted(file.iterdir()) if in_parts else [file]) if is_recoded else ():
            draft = part.with_name(f"{part.name}.draft")
            try:
                recode(part, draft, ("utf-8", encoding or ""), (self.compression, self.compression))
            except UnicodeEncodeError as error:
                lost = error.object[error.start : error.end]
                raise SqlpipeError(f"{encoding} cannot hold {lost!r}", hint="Choose another 'encoding'.") from error
            draft.replace(part)
        return rows


class Tsv(Csv):
    extension = ".tsv"
    default_delimiter = "\t"
