"""The cells of a sheet, each as the text that it stands for."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections.formats import Format
from sqlpipe.connections.formats.excel_books import Book
from sqlpipe.connections.formats.excel_package import Area, cell_name
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.sql import types

STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?"
_DAY_ZERO = "(1899-12-31|1904-01-01) "
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}

Grid = dict[int, pa.Array]
"""By column, each from the sheet's first row."""


class Cells:
    """fastexcel gives a column one type, and rounds a number that it makes text. So the sheet is read as both."""

    def __init__(self, owner: Format, file: Path, book: Book, name: str) -> None:
        dataset = owner.dataset
        self.dataset, self.name = dataset, name
        self._contents = file.read_bytes()  # Given a path, fastexcel would go by its extension.
        self.label = owner.place(file).file
        self.area = Area.parse(dataset.range or "A1")
        self.extras = book.extras(self.name)
        self.keeps_blanks = owner.is_own and not dataset.range and not dataset.footer
        """In what sqlpipe wrote, a blank row is a row of NULLs."""
        self.height = book.stated_height(self.name) if self.keeps_blanks else 0
        with ThreadPoolExecutor(1) as pool:
            numbers = pool.submit(self._grid, "float")
            sheet = self._load(dtypes="string")
            cells, errors = sheet.to_arrow_with_errors()
            self.texts, self.numbers = self._within(sheet, cells), numbers.result()
        columns = [column.absolute_index for column in sheet.selected_columns]
        self.errors = {
            (error.offset_position[0], columns[error.offset_position[1]]): _error_text(error.detail)
            for error in (errors.errors if errors else ())
        }
        if dataset.error_cells == "text":
            self._show_errors()

    def _load(self, **options: Any) -> fastexcel.ExcelSheet:
        options = {"header_row": None, "skip_rows": 0, "schema_sample_rows": None} | options
        return fastexcel.read_excel(self._contents).load_sheet_by_name(self.name, **options)

    def _grid(self, kind: str) -> Grid:
        sheet = self._load(dtypes=kind)
        return self._within(sheet, sheet.to_arrow())

    def _within(self, sheet: fastexcel.ExcelSheet, cells: pa.RecordBatch) -> Grid:
        blanks = max(self.height - cells.num_rows, 0)
        return {
            column.absolute_index: pa.concat_arrays([values[: self.area.bottom + 1], pa.nulls(blanks, values.type)])
            for column, values in zip(sheet.selected_columns, cells.columns, strict=True)
            if self.area.left <= column.absolute_index <= self.area.right
        }

    @once
    def _flags(self) -> Grid:
        """Has a value where a cell is a number, and none where it is text that looks like one."""
        return self._grid("boolean")

    def place(self, row: int, column: int) -> Place:
        return Place(f"{self.label}, {self.name}!{cell_name(row, column)}")

    def check(self, first: int, last: int) -> None:
        def is_read(row: int, column: int) -> bool:
            return first <= row <= last and self.area.left <= column <= self.area.right

        for row, column, *_ in self.extras.bare_formulas:
            if is_read(row, column):
                hint = "Open the workbook in a spreadsheet program and save it."
                raise SqlpipeError("this formula was saved without its result", self.place(row, column), hint)
        errors = {cell: text for cell, text in self.errors.items() if is_read(*cell)}
        if errors and self.dataset.error_cells == "fail":
            hint = "Mend it, or set 'error_cells' to 'empty' or 'text'."
            raise SqlpipeError(f"this cell holds {errors[min(errors)]}", self.place(*min(errors)), hint)

    def _show_errors(self) -> None:
        for column in {column for _, column in self.errors} & self.texts.keys():
            shown = pa.array([self.errors.get((row, column)) for row in range(len(self.texts[column]))], pa.string())
            self.texts[column] = pc.coalesce(shown, self.texts[column])

    def merged(self, values: pa.Array, column: int) -> pa.Array:
        """A cell that is merged downwards belongs to each of its rows."""
        if not (areas := [area for area in self.extras.merged if area.left == column and area.bottom > area.top]):
            return values
        rows = list(range(len(values)))
        for area in areas:
            rows[area.top : area.bottom + 1] = [area.top] * len(rows[area.top : area.bottom + 1])
        return values.take(pa.array(rows, pa.int64()))

    def true_numbers(self, column: int, *, always: bool) -> pa.Array:
        """Text such as 12.5 is a number too. That matters only past 2**53, or where a point may mark thousands."""
        numbers = self.numbers[column]
        if not (always or pc.any(pc.greater_equal(pc.abs(numbers), 2.0**53)).as_py()):
            return numbers
        return pc.if_else(self._flags[column].is_valid(), numbers, None)

    def times(self, texts: pa.Array, column: int, first: int, declared: str | None) -> pa.Array:
        """Every date, time of day and duration comes as a timestamp."""

        def all_match(pattern: str) -> bool:
            return all(
                pc.all(pc.match_substring_regex(some, f"^({pattern})$")).as_py() for some in (present[:1], present)
            )

        present = texts.drop_null()
        if declared == "VARCHAR":
            return texts
        if declared == types.TIMESTAMPTZ:
            return pc.replace_substring_regex(texts, f"^({STAMP})$", r"\1+00")
        if declared == "TIME" or all_match(_DAY_ZERO + ".*"):
            return pc.replace_substring_regex(texts, f"^{_DAY_ZERO}", "")
        if all_match(r"(1899|190[0-4])-\d\d-\d\d .*"):
            sheet = self._load(skip_rows=first, use_columns=lambda each: each.absolute_index == column)
            if pa.types.is_duration((spans := sheet.to_arrow().column(0)[: len(texts)]).type):
                seconds = pc.divide(spans.cast(pa.int64()), 1000.0)
                return pa.array([span if span is None else _clock(span) for span in seconds.to_pylist()], pa.string())
        if declared == "DATE" or not any_match(present, r" (\d\d:[\d:.]*[1-9]|\d[1-9]:|[12]0:)"):
            return pc.replace_substring_regex(texts, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        return texts

    def row(self, row: int) -> list[str]:
        """A row's text, less the columns that are empty throughout."""
        return [values[row].as_py() or "" for values in self.texts.values() if values.null_count < len(values)]


def any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _error_text(detail: str) -> str:
    kind = "".join(re.findall(r"Error\((\w+)\)", detail))
    return _ERRORS.get(kind, f"#{kind.upper()}!")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")


def number_text(text: str, number: str, declared: str | None) -> str:
    """Excel shows 15 digits of a number, and those past them are what its binary arithmetic left behind."""

    def trimmed(sql: str) -> str:
        return f"rtrim(rtrim({sql}, '0'), '.')"

    shown = f"printf('%.15g', {number})"
    small = trimmed(f"{shown}::DECIMAL(38,35)::VARCHAR")
    plain = f"CASE WHEN abs({number}) BETWEEN 1e15 AND 1e37 THEN {shown}::DECIMAL(38,0)::VARCHAR "
    plain += f"WHEN abs({number}) BETWEEN 1e-20 AND 1e-4 THEN {small} ELSE {shown} END"
    rounded = trimmed(f"printf('%.9f', {number})")
    is_short = f"strlen({text}) <= 15 AND TRY_CAST({text} AS DOUBLE) = {number}"
    is_whole = f"{number} = trunc({number}) AND abs({number}) < {2**53}"
    return (
        f"CASE WHEN {number} IS NULL OR {is_whole} OR {is_short} OR {text} <> {rounded} THEN {text} "
        f"ELSE {f'{number}::VARCHAR' if declared in ('DOUBLE', 'FLOAT') else plain} END"
    )
