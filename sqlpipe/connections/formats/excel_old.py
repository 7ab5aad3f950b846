"""What a workbook of Excel 97 to 2003 says, and its reader does not: merged cells and formats."""

import io
import re
import struct
from pathlib import Path

import xlrd

from sqlpipe.connections.formats.excel_package import Area, Extras
from sqlpipe.spec.errors import Place, SqlpipeError

_DAMAGE = (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, IndexError, AssertionError, UnicodeError)


class OldPackage:
    """The format itself keeps a sheet to 65,536 rows of 256 cells, so no size is refused."""

    def __init__(self, file: Path) -> None:
        self.place = Place(str(file))
        try:
            self._book = xlrd.open_workbook(file, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)
        except _DAMAGE as error:
            hint = "Save it as .xlsx with no password."
            raise SqlpipeError("this workbook has a password, or is damaged", self.place, hint) from error
        self.sheets = {sheet.name: sheet for sheet in self._book.sheets()}
        self.visible = [name for name, sheet in self.sheets.items() if not sheet.visibility]

    def has_cells(self, sheet: str) -> bool:
        return any(cell.value != "" for row in self.sheets[sheet] for cell in row)

    def stated_height(self, sheet: str) -> int:
        return int(self.sheets[sheet].nrows)

    def extras(self, sheet: str) -> Extras:
        cells, book = self.sheets[sheet], self._book
        merged = [Area(top, left, below - 1, beyond - 1) for top, below, left, beyond in cells.merged_cells]
        codes = {key: each.format_str or "" for key, each in book.format_map.items()}
        widths = {
            index: len(code)
            for index, style in enumerate(book.xf_list)
            if re.fullmatch("00+", code := codes.get(style.format_key, ""))
        }
        padding = {
            column: widths[cell.xf_index]
            for row in (cells if widths else ())
            for column, cell in enumerate(row)
            if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in widths
        }
        return Extras(merged, padding)
