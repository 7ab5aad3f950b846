"""Excel workbooks: one sheet is one dataset."""

from pathlib import Path

from fastexcel import FastExcelError
from xlsxwriter.exceptions import XlsxWriterException

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import excel_writing, unions
from sqlpipe.connections.formats.arrow import Converted
from sqlpipe.connections.formats.excel_package import FAILURES, Package
from sqlpipe.connections.formats.excel_reading import Sheet
from sqlpipe.connections.session import Query
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import find_column
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql import inference


class Excel(Converted):
    extension = ".xlsx"
    options = ("sheet", "range", "header", "error_cells", *ValueOptions.model_fields)
    failures = (*FAILURES, FastExcelError, XlsxWriterException)
    _sheet = "Sheet1"

    def select(self, session: DuckDBSession, file: Path) -> str:
        return Sheet(session, self.dataset, file).select()

    def combine(self, session: DuckDBSession, selects: list[str]) -> Query:
        text = unions.stacked(selects)
        columns, hub = session.describe(text), session.hub_columns(self.dataset.columns)
        declared = {column.name: found.type for column in columns if (found := find_column(hub, column.name))}
        names = [column.name for column in columns]
        conversions = inference.conversions(session.fetch, text, names, self.dataset, declared=declared)
        fields = (f"{conversions[column.name].sql(column.name)} AS {column.sql}" for column in columns)
        return Query(session, f"SELECT {', '.join(fields)} FROM ({text})", inferred=True)

    def prepare_to_write(self, existing: list[Path]) -> None:
        """A workbook is written anew, so one that has other sheets is refused."""
        dataset = self.dataset
        if dataset.range or (dataset.path and dataset.path.text.lower().endswith(".xlsm")):
            raise SqlpipeError(f"a 'range' or an .xlsm file is only read, and {dataset.label} is being written")
        for file in existing:
            with self.reading(file):
                package = Package(file)
                used = [name for name in package.sheets if package.has_cells(name)]
            self._sheet = (used or [self._sheet])[0]
            if others := [name for name in used if name.lower() != (dataset.sheet or self._sheet).lower()]:
                message = f"writing this workbook anew would lose its sheet '{others[0]}'"
                raise SqlpipeError(message, package.place, "Write to a file of its own.")

    def save(self, session: DuckDBSession, sql: str, file: Path) -> int:
        name = self.dataset.sheet or self._sheet
        return excel_writing.write(session, sql, file, name, header=self.dataset.header is not False)
