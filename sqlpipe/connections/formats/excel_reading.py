"""The table on a sheet, with each cell as the text that it stands for."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, margins
from sqlpipe.connections.formats.excel_books import Book
from sqlpipe.connections.formats.excel_package import MAX_ROWS, Area, cell_name
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.once import once
from sqlpipe.spec.tables import quote
from sqlpipe.sql import types
from sqlpipe.sql.values import string

_TITLE_ROWS = 50
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?"
_DAY_ZERO = "(1899-12-31|1904-01-01) "
_COMMA_NUMBER = r"^\W*[\d. ]+,\d+\W*$"
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!"}

Grid = dict[int, pa.Array]
"""By column, each from the sheet's first row."""


class _Row(NamedTuple):
    number: int
    filled: int
    is_text: bool


class Sheet:
    """fastexcel gives a column one type, and rounds a number that it makes text. So the sheet is read as both."""

    def __init__(self, session: DuckDBSession, owner: Format, file: Path, book: Book, name: str) -> None:
        dataset = owner.dataset
        self.session, self.dataset, self.name, self.is_own = session, dataset, name, owner.is_own
        self._contents = file.read_bytes()  # Given a path, fastexcel would go by its extension.
        self.label = owner.place(file).file
        self.pointed: set[str] = set()
        self.dated: dict[str, bool] = {}
        """Columns that have real dates, and whether any has a time of day."""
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

    def _place(self, row: int, column: int) -> Place:
        return Place(f"{self.label}, {self.name}!{cell_name(row, column)}")

    def select(self) -> str:
        if self.dataset.error_cells == "text":
            self._show_errors()
        header = self._header_row() if self.dataset.header is not False else None
        first = self.area.top if header is None else header + 1
        names = self._names(header, first)
        declared = {column.name.lower(): column.type for column in self.session.hub_columns(self.dataset.columns)}
        is_filled = pc.match_substring_regex(
            pc.binary_join_element_wise(*(self.texts[column][first:] for column in names), "", null_handling="replace"),
            r"\S",
        )
        filled = pc.indices_nonzero(is_filled)
        footer = self._footer_rows(filled, first)
        end = first + self._height(filled, first, footer)
        self._check_cells(first, end - 1 if footer else self.area.bottom)
        if header is not None and not self.is_own:
            self._check_repeats(header, end)
        has_commas = self.dataset.decimal == "," or self.dataset.thousands == "."
        may_have_commas = has_commas or any(_any_match(self.texts[each][first:], _COMMA_NUMBER) for each in names)
        arrays, fields = {"filled": is_filled[: end - first]}, []
        for column, name in names.items():
            kind, number = declared.get(name.lower()), self._true_numbers(column, always=may_have_commas)
            arrays[f"t{column}"] = self._times(self._merged(self.texts[column], column)[first:end], column, first, kind)
            arrays[f"n{column}"] = number = self._merged(number, column)[first:end]
            if _any_match(self.texts[column][first:end], f"^{STAMP}$"):
                self.dated[name.lower()] = _any_match(arrays[f"t{column}"], f"^{STAMP}$")
            sql = _number_text(f"t{column}", f"n{column}", kind)
            if has_commas and kind != "VARCHAR":
                sql = f"if(n{column} IS NULL, t{column}, replace({sql}, '.', ','))"
            elif pc.any(pc.not_equal(number, pc.trunc(number))).as_py():
                self.pointed.add(name.lower())
            if width := self.extras.padding.get(column):
                is_short = f"n{column} >= 0 AND t{column} SIMILAR TO '\\d{{1,{width}}}'"
                sql = f"if({is_short}, lpad(t{column}, {width}, '0'), {sql})"
            fields.append(f"{sql} AS {quote(name)}")
        if label := self.dataset.sheet_column:
            if label.lower() in map(str.lower, names.values()):
                hint = "Give 'sheet_column' another name."
                raise SqlpipeError(f"sheet '{self.name}' already has a column '{label}'", Place(self.label), hint)
            fields.append(f"{string(self.name)} AS {quote(label)}")
        spool = string(str(self.session.scratch_file()))
        self.session.cursor.register("_sqlpipe_sheet", pa.table(arrays))
        try:
            rows = f"SELECT {', '.join(fields)} FROM _sqlpipe_sheet WHERE filled OR {self.keeps_blanks}"
            self.session.execute(f"COPY ({rows}) TO {spool} (FORMAT parquet)")
        finally:
            self.session.cursor.unregister("_sqlpipe_sheet")
        return f"SELECT * FROM read_parquet({spool}, hive_partitioning = false)"

    def _footer_rows(self, rows: pa.Array, first: int) -> int:
        """How many to leave out, given the rows below the header that are not blank."""
        if isinstance(footer := self.dataset.footer, int):
            return footer
        if not len(rows) or (footer is None and (self.area.bottom < MAX_ROWS - 1 or self.is_own)):
            return 0
        last: int = rows[-1].as_py()
        cells, is_apart = self._cells(first + last), len(rows) > 1 and rows[-2].as_py() < last - 1
        others = [self._cells(first + row) for row in rows[: min(len(rows) - 1, margins.TELLING_ROWS)].to_pylist()]
        if not (len(cells) > 1 and margins.is_footer(cells, others, is_apart=is_apart)):
            return 0
        column = next(key for key, values in self.texts.items() if values[first + last].as_py())
        where = self._place(first + last, column)
        if footer is None:
            raise SqlpipeError("the last row looks like totals or a note", where, margins.FOOTER_HINT)
        self.session.control.notice(f"{where}: {margins.FOOTER_NOTICE}")
        return 1

    def _height(self, rows: pa.Array, first: int, footer: int) -> int:
        """How far the data goes, given the same rows."""
        if len(rows) <= footer:
            return 0
        return int(rows[-footer - 1].as_py()) + 1 if footer else len(self.texts[min(self.texts)]) - first

    def _cells(self, row: int) -> list[str]:
        """A row's text, less the columns that are empty throughout."""
        return [values[row].as_py() or "" for values in self.texts.values() if values.null_count < len(values)]

    def _header_row(self) -> int | None:
        """The first row of the range if that names one, and otherwise the first below any title."""
        if re.match(r"[^:]*\d", self.dataset.range or ""):
            return self.area.top
        if not (rows := self._first_rows()):
            return None
        table = list(dropwhile(lambda row: margins.is_labelled(self._cells(row.number)), rows))
        table = table if table and table[0].is_text and not self.is_own else rows
        widest = max(table, key=lambda row: row.filled)
        above = table[: table.index(widest)]
        titles = {area.top for area in self.extras.merged if area.right > area.left}
        rivals = [row for row in above if row.is_text and row.number not in titles and row.filled * 2 >= widest.filled]
        if not widest.is_text:
            header = max(rivals, key=lambda row: row.filled, default=widest)
        elif rivals and rivals[-1].filled > 1 and rivals[-1].number == widest.number - 1:
            hint = f"Set 'range' to where the table starts: A{widest.number} or A{widest.number + 1}."
            message = f"row {widest.number} may be a title, or a header that lacks some names"
            raise SqlpipeError(message, self._place(widest.number - 1, min(self.texts)), hint)
        else:
            header = widest
        where, below = self._place(header.number, min(self.texts)), rows[rows.index(header) + 1 :]
        if below and not (self.dataset.header or self.is_own):
            self._check_header(header, below)
        if skipped := rows.index(header):
            self.session.control.notice(f"{where}: the header is here, and {skipped} rows above it are passed over")
        return header.number

    def _check_header(self, header: _Row, below: list[_Row]) -> None:
        cells, left = [self._cells(row.number) for row in below], min(self.texts)
        if not header.is_text and margins.is_data(self._cells(header.number), cells[0]):
            hint = "Set 'header: false' if it is data, or 'header: true' if these are the columns' names."
            raise SqlpipeError(
                "the first row looks like data, not like a header", self._place(header.number, left), hint
            )
        if margins.starts_with_units(cells):
            start = cell_name(below[1].number, left)
            hint = f"Set 'header: false' and 'range: {start}' to leave it out, or 'header: true' if it is data."
            raise SqlpipeError("this row looks like the columns' units", self._place(below[0].number, left), hint)

    def _check_repeats(self, header: int, end: int) -> None:
        named = {column: values for column, values in self.texts.items() if values[header : header + 1].drop_null()}
        matches = [pc.equal(values[header + 1 : end], values[header]) for values in named.values()]
        if len(matches) > 1 and (found := pc.index(reduce(pc.and_, matches), True).as_py()) >= 0:
            hint = "Delete the row, or set 'range' to one table."
            raise SqlpipeError("this row repeats the header", self._place(header + 1 + found, min(named)), hint)

    def _first_rows(self) -> list[_Row]:
        starts = (pc.index(values.is_valid(), True).as_py() for values in self.texts.values())
        top = min((start for start in starts if start >= 0), default=0)
        texts, numbers = (
            zip(*(values[top : top + _TITLE_ROWS].to_pylist() for values in grid.values()), strict=True)
            for grid in (self.texts, self.numbers)
        )
        rows = []
        for index, (words, values) in enumerate(zip(texts, numbers, strict=True), top):
            if filled := [word for word in words if word and word.strip()]:
                is_text = all(value is None for value in values) and not any(re.match(STAMP, word) for word in filled)
                rows.append(_Row(index, len(filled), is_text))
        return rows

    def _names(self, header: int | None, first: int) -> dict[int, str]:
        """A column with neither a name nor a value is no column."""
        names = {}
        for column, values in self.texts.items():
            is_named = header is not None and header < len(values)
            name = (self._merged(values, column)[header].as_py() or "").strip() if is_named else ""
            if name or values[first:].null_count < len(values[first:]):
                names[column] = name.removesuffix(" 00:00:00")
        if not names:
            raise SqlpipeError(f"sheet '{self.name}' has no cells in {self.dataset.range or 'it'}", Place(self.label))
        if header is None:
            given = list(self.dataset.columns)
            return {column: (given[index:] or [f"column{index}"])[0] for index, column in enumerate(names)}
        return dict(zip(names, distinct_names(list(names.values())), strict=True))

    def _check_cells(self, first: int, last: int) -> None:
        def is_read(row: int, column: int) -> bool:
            return first <= row <= last and self.area.left <= column <= self.area.right

        for row, column, *_ in self.extras.bare_formulas:
            if is_read(row, column):
                hint = "Open the workbook in a spreadsheet program and save it."
                raise SqlpipeError("this formula was saved without its result", self._place(row, column), hint)
        errors = {cell: text for cell, text in self.errors.items() if is_read(*cell)}
        if errors and self.dataset.error_cells == "fail":
            hint = "Mend it, or set 'error_cells' to 'empty' or 'text'."
            raise SqlpipeError(f"this cell holds {errors[min(errors)]}", self._place(*min(errors)), hint)

    def _show_errors(self) -> None:
        for column in {column for _, column in self.errors} & self.texts.keys():
            shown = pa.array([self.errors.get((row, column)) for row in range(len(self.texts[column]))], pa.string())
            self.texts[column] = pc.coalesce(shown, self.texts[column])

    def _merged(self, values: pa.Array, column: int) -> pa.Array:
        """A cell that is merged downwards belongs to each of its rows."""
        if not (areas := [area for area in self.extras.merged if area.left == column and area.bottom > area.top]):
            return values
        rows = list(range(len(values)))
        for area in areas:
            rows[area.top : area.bottom + 1] = [area.top] * len(rows[area.top : area.bottom + 1])
        return values.take(pa.array(rows, pa.int64()))

    def _true_numbers(self, column: int, *, always: bool) -> pa.Array:
        """Text such as 12.5 is a number too. That matters only past 2**53, or where a point may mark thousands."""
        numbers = self.numbers[column]
        if not (always or pc.any(pc.greater_equal(pc.abs(numbers), 2.0**53)).as_py()):
            return numbers
        return pc.if_else(self._flags[column].is_valid(), numbers, None)

    def _times(self, texts: pa.Array, column: int, first: int, declared: str | None) -> pa.Array:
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
        if declared == "DATE" or not _any_match(present, r" (\d\d:[\d:.]*[1-9]|\d[1-9]:|[12]0:)"):
            return pc.replace_substring_regex(texts, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        return texts


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _error_text(detail: str) -> str:
    kind = "".join(re.findall(r"Error\((\w+)\)", detail))
    return _ERRORS.get(kind, f"#{kind.upper()}!")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")


def _number_text(text: str, number: str, declared: str | None) -> str:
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
