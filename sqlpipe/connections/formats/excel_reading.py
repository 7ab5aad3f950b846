"""The table on a sheet: where it starts and ends, and its columns as text."""

import re
from functools import reduce
from itertools import dropwhile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.formats import Format, margins
from sqlpipe.connections.formats.excel_cells import STAMP, Cells, any_match, number_text
from sqlpipe.connections.formats.excel_package import MAX_ROWS, cell_name
from sqlpipe.connections.formats.names import distinct_names
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

_TITLE_ROWS = 50
_ARRAYS = "_sqlpipe_sheet"
_COMMA_NUMBER = r"^\W*[\d. ]+,\d+\W*$"


class _Row(NamedTuple):
    number: int
    filled: int
    is_text: bool


class Sheet:
    def __init__(self, session: DuckDBSession, owner: Format, cells: Cells) -> None:
        self.session, self.cells, self.dataset, self.is_own = session, cells, owner.dataset, owner.is_own
        self.pointed: set[str] = set()
        self.dated: dict[str, bool] = {}
        """Columns that have real dates, and whether any has a time of day."""

    def select(self) -> str:
        cells = self.cells
        header = self._header_row() if self.dataset.header is not False else None
        first = cells.area.top if header is None else header + 1
        names = self._names(header, first)
        declared = {column.name.lower(): column.type for column in self.session.hub_columns(self.dataset.columns)}
        is_filled = pc.match_substring_regex(
            pc.binary_join_element_wise(
                *(cells.texts[column][first:] for column in names), "", null_handling="replace"
            ),
            r"\S",
        )
        filled = pc.indices_nonzero(is_filled)
        footer = self._footer_rows(filled, first)
        end = first + self._height(filled, first, footer)
        cells.check(first, end - 1 if footer else cells.area.bottom)
        if header is not None and not self.is_own:
            self._check_repeats(header, end)
        has_commas = self.dataset.decimal == "," or self.dataset.thousands == "."
        may_have_commas = has_commas or any(any_match(cells.texts[each][first:], _COMMA_NUMBER) for each in names)
        arrays, fields = {"filled": is_filled[: end - first]}, []
        for column, name in names.items():
            kind, number = declared.get(name.lower()), cells.true_numbers(column, always=may_have_commas)
            text, number = (cells.merged(values, column)[first:end] for values in (cells.texts[column], number))
            if any_match(text, f"^{STAMP}$"):
                text = cells.times(text, column, first, kind)
                self.dated[name.lower()] = any_match(text, f"^{STAMP}$")
            arrays[f"t{column}"], arrays[f"n{column}"] = text, number
            sql = number_text(f"t{column}", f"n{column}", kind)
            if has_commas and kind != "VARCHAR":
                sql = f"if(n{column} IS NULL, t{column}, replace({sql}, '.', ','))"
            elif pc.any(pc.not_equal(number, pc.trunc(number))).as_py():
                self.pointed.add(name.lower())
            if width := cells.extras.padding.get(column):
                is_short = f"n{column} >= 0 AND t{column} SIMILAR TO '\\d{{1,{width}}}'"
                sql = f"if({is_short}, lpad(t{column}, {width}, '0'), {sql})"
            fields.append(f"{sql} AS {quote(name)}")
        if label := self.dataset.sheet_column:
            if label.lower() in map(str.lower, names.values()):
                hint = "Give 'sheet_column' another name."
                raise SqlpipeError(f"sheet '{cells.name}' already has a column '{label}'", Place(cells.label), hint)
            fields.append(f"{string(cells.name)} AS {quote(label)}")
        return self._spooled(f"SELECT {', '.join(fields)} FROM {_ARRAYS} WHERE filled OR {cells.keeps_blanks}", arrays)

    def _spooled(self, sql: str, arrays: dict[str, pa.Array]) -> str:
        spool = string(str(self.session.scratch_file()))
        self.session.cursor.register(_ARRAYS, pa.table(arrays))
        try:
            self.session.execute(f"COPY ({sql}) TO {spool} (FORMAT parquet)")
        finally:
            self.session.cursor.unregister(_ARRAYS)
        return f"SELECT * FROM read_parquet({spool}, hive_partitioning = false)"

    def _footer_rows(self, rows: pa.Array, first: int) -> int:
        """How many to leave out, given the rows below the header that are not blank."""
        if isinstance(footer := self.dataset.footer, int):
            return footer
        if not len(rows) or (footer is None and (self.cells.area.bottom < MAX_ROWS - 1 or self.is_own)):
            return 0
        last: int = rows[-1].as_py()
        cells, is_apart = self.cells.row(first + last), len(rows) > 1 and rows[-2].as_py() < last - 1
        others = [self.cells.row(first + row) for row in rows[: min(len(rows) - 1, margins.TELLING_ROWS)].to_pylist()]
        if not (len(cells) > 1 and margins.is_footer(cells, others, is_apart=is_apart)):
            return 0
        column = next(key for key, values in self.cells.texts.items() if values[first + last].as_py())
        where = self.cells.place(first + last, column)
        if footer is None:
            raise SqlpipeError("the last row looks like totals or a note", where, margins.FOOTER_HINT)
        self.session.control.notice(f"{where}: {margins.FOOTER_NOTICE}")
        return 1

    def _height(self, rows: pa.Array, first: int, footer: int) -> int:
        """How far the data goes, given the same rows."""
        if len(rows) <= footer:
            return 0
        return int(rows[-footer - 1].as_py()) + 1 if footer else len(self.cells.texts[min(self.cells.texts)]) - first

    def _header_row(self) -> int | None:
        """The first row of the range if that names one, and otherwise the first below any title."""
        if re.match(r"[^:]*\d", self.dataset.range or ""):
            return self.cells.area.top
        if not (rows := self._first_rows()):
            return None
        table = list(dropwhile(lambda row: margins.is_labelled(self.cells.row(row.number)), rows))
        table = table if table and table[0].is_text and not self.is_own else rows
        widest = max(table, key=lambda row: row.filled)
        above = table[: table.index(widest)]
        titles = {area.top for area in self.cells.extras.merged if area.right > area.left}
        rivals = [row for row in above if row.is_text and row.number not in titles and row.filled * 2 >= widest.filled]
        if not widest.is_text:
            header = max(rivals, key=lambda row: row.filled, default=widest)
        elif rivals and rivals[-1].filled > 1 and rivals[-1].number == widest.number - 1:
            hint = f"Set 'range' to where the table starts: A{widest.number} or A{widest.number + 1}."
            message = f"row {widest.number} may be a title, or a header that lacks some names"
            raise SqlpipeError(message, self.cells.place(widest.number - 1, min(self.cells.texts)), hint)
        else:
            header = widest
        where, below = self.cells.place(header.number, min(self.cells.texts)), rows[rows.index(header) + 1 :]
        if below and not (self.dataset.header or self.is_own):
            self._check_header(header, below)
        if header != rows[0]:
            self.session.control.notice(f"{where}: the header is here, and what is above it is passed over")
        return header.number

    def _check_header(self, header: _Row, below: list[_Row]) -> None:
        cells, left = [self.cells.row(row.number) for row in below], min(self.cells.texts)
        if not header.is_text and margins.is_data(self.cells.row(header.number), cells[0]):
            raise SqlpipeError(margins.HEADER_DOUBT, self.cells.place(header.number, left), margins.HEADER_HINT)
        if margins.starts_with_units(cells):
            start = cell_name(below[1].number, left)
            hint = f"Set 'header: false' and 'range: {start}' to leave it out, or 'header: true' if it is data."
            raise SqlpipeError("this row looks like the columns' units", self.cells.place(below[0].number, left), hint)

    def _check_repeats(self, header: int, end: int) -> None:
        named = {
            column: values for column, values in self.cells.texts.items() if values[header : header + 1].drop_null()
        }
        matches = [pc.equal(values[header + 1 : end], values[header]) for values in named.values()]
        if len(matches) > 1 and (found := pc.index(reduce(pc.and_, matches), True).as_py()) >= 0:
            hint = "Delete the row, or set 'range' to one table."
            raise SqlpipeError("this row repeats the header", self.cells.place(header + 1 + found, min(named)), hint)

    def _first_rows(self) -> list[_Row]:
        starts = (pc.index(values.is_valid(), True).as_py() for values in self.cells.texts.values())
        top = min((start for start in starts if start >= 0), default=0)
        texts, numbers = (
            zip(*(values[top : top + _TITLE_ROWS].to_pylist() for values in grid.values()), strict=True)
            for grid in (self.cells.texts, self.cells.numbers)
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
        for column, values in self.cells.texts.items():
            is_named = header is not None and header < len(values)
            name = (self.cells.merged(values, column)[header].as_py() or "").strip() if is_named else ""
            if name or values[first:].null_count < len(values[first:]):
                names[column] = name.removesuffix(" 00:00:00")
        if not names:
            raise SqlpipeError(
                f"sheet '{self.cells.name}' has no cells in {self.dataset.range or 'it'}", Place(self.cells.label)
            )
        if header is None:
            given = list(self.dataset.columns)
            return {column: (given[index:] or [f"column{index}"])[0] for index, column in enumerate(names)}
        return dict(zip(names, distinct_names(list(names.values())), strict=True))
