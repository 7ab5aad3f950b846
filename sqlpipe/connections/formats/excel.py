"""Excel workbooks: one sheet, or several alike, as one dataset."""

from pathlib import Path

from fastexcel import FastExcelError
from xlsxwriter.exceptions import XlsxWriterException

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import cells, excel_books, excel_writing, unions
from sqlpipe.connections.formats.arrow import Converted
from sqlpipe.connections.formats.excel_cells import STAMP, Cells
from sqlpipe.connections.formats.excel_package import FAILURES, Package
from sqlpipe.connections.formats.excel_reading import Sheet
from sqlpipe.connections.session import Query
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.tables import find_column, quote
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql.inference import Conversion


class Excel(Converted):
    extension, endings = ".xlsx", ".[xX][lL][sS]*"
    inspects_existing = True
    options = ("sheet", "sheet_column", "range", "header", "footer", "error_cells", *ValueOptions.model_fields)
    failures = (*FAILURES, FastExcelError, XlsxWriterException)

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._sheet = "Sheet1"
        self._pointed: set[str] = set()
        """Columns whose decimal point is not in doubt, since they have real numbers."""
        self._dated: dict[str, bool] = {}
        """Columns that have real dates, and whether any has a time of day."""

    def select(self, session: DuckDBSession, file: Path) -> str:
        book, selects = excel_books.opened(file), []
        for name in excel_books.chosen_sheets(book, self.dataset.sheet):
            session.control.check()
            sheet = Sheet(session, self, Cells(self, file, book, name))
            selects.append(sheet.select())
            self._pointed |= sheet.pointed
            self._dated |= {
                column: has_time or self._dated.get(column, False) for column, has_time in sheet.dated.items()
            }
        return unions.stacked(selects)

    def combine(self, session: DuckDBSession, selects: list[str]) -> Query:
        text, dataset = unions.stacked(selects), self.dataset
        columns, hub = session.describe(text), session.hub_columns(dataset.columns)
        declared = {column.name: each.type for column in columns if (each := find_column(hub, column.name))}
        if dataset.sheet_column:
            declared.setdefault(dataset.sheet_column, "VARCHAR")
        pointed = [column.name for column in columns if column.name.lower() in self._pointed]
        others = [column.name for column in columns if column.name not in pointed]
        found = cells.conversions(session, text, others, dataset, declared)
        found |= cells.conversions(session, text, pointed, dataset.model_copy(update={"decimal": "."}), declared)
        found |= self._typed_dates(
            session, text, [name for name in found.keys() - declared if not found[name].spelling]
        )
        fields = (f"{found[column.name].sql(column.name)} AS {column.sql}" for column in columns)
        return Query(session, f"SELECT {', '.join(fields)} FROM ({text})", inferred=True)

    def _typed_dates(self, session: DuckDBSession, text: str, names: list[str]) -> dict[str, Conversion]:
        """Of these text columns, those that hold real dates beside dates that were typed as text."""
        if not (mixed := [name for name in sorted(names) if name.lower() in self._dated]):
            return {}
        is_real = f"SIMILAR TO '{STAMP}|\\d{{4}}-\\d\\d-\\d\\d'"
        typed = ", ".join(f"if({name} {is_real}, NULL, {name}) AS {name}" for name in map(quote, mixed))
        found = cells.conversions(session, f"SELECT {typed} FROM ({text})", mixed, self.dataset, {})
        return {
            name: each._replace(type="TIMESTAMP") if self._dated[name.lower()] else each
            for name, each in found.items()
            if each.type in ("DATE", "TIMESTAMP")
        }

    def prepare_to_write(self, existing: list[Path]) -> None:
        """A workbook is written anew, so one that has other sheets is refused."""
        dataset = self.dataset
        if stray := dataset.model_fields_set & set(self.options) - {"sheet", "header"}:
            raise SqlpipeError(f"'{min(stray)}' is for reading Excel, and {dataset.label} is being written")
        if dataset.path and dataset.path.text.lower().endswith(".xlsm"):
            raise unsupported("writing a workbook with macros", hint="Name an .xlsx file.")
        if dataset.path and dataset.path.text.lower().endswith(".xls"):
            raise unsupported("writing the old .xls format", hint="Name an .xlsx file.")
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
