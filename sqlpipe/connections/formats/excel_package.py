"""What the zip archive of a workbook says, and its reader does not: sizes, merged cells, formats and bare formulas."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from sqlpipe.spec.errors import Place, SqlpipeError

FAILURES = (OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError)
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
MAX_EXPANDED_BYTES = 2**31
MAX_EXPANSION = 500
MAX_CELLS = 50_000_000
_HARMLESS_BYTES = 2**26
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_AREA = re.compile(r"\$?([A-Z]{1,3})?\$?([1-9]\d*)?(?::\$?([A-Z]{1,3})?\$?([1-9]\d*)?)?")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_BARE_FORMULA = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


class Area(NamedTuple):
    """Counted from 0, with both ends included."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "Area":
        """`B3:F20`, `B:F`, `3:20`, `B3:F`, or `B3` for all from there on."""
        if found := _AREA.fullmatch(text.strip().upper()):
            left, top, right, bottom = found.groups()
            area = cls(
                int(top or 1) - 1,
                column_index(left or "A"),
                int(bottom or MAX_ROWS) - 1,
                column_index(right) if right else MAX_COLUMNS - 1,
            )
            if area.top <= area.bottom and area.left <= area.right:
                return area
        raise SqlpipeError(f"'{text}' is not a range of cells", hint="Write it as B3:F20, B:F or B3.")


def column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def cell_name(row: int, column: int) -> str:
    letters, column = "", column + 1
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(65 + last) + letters
    return f"{letters}{row + 1}"


def is_old_or_locked(file: Path) -> bool:
    with file.open("rb") as start:
        return start.read(4) == _OLD_OR_LOCKED


@dataclass
class Extras:
    merged: list[Area] = field(default_factory=list)
    padding: dict[int, int] = field(default_factory=dict)
    """By column: how many digits a format such as 00000 shows."""
    bare_formulas: list[Area] = field(default_factory=list)
    """Cells whose formula was saved without its result."""


class Package:
    def __init__(self, file: Path) -> None:
        self.file, self.place = file, Place(str(file))
        if is_old_or_locked(file):
            hint = "Save it as .xlsx with no password."
            raise SqlpipeError("this workbook has a password, or is in the old .xls format", self.place, hint)
        if not zipfile.is_zipfile(file):
            hint = "It is empty, was cut short, or is text under a workbook's name, which needs 'format'."
            raise SqlpipeError("this is not a whole workbook", self.place, hint)
        with zipfile.ZipFile(file) as archive:
            self._refuse_expansion(archive)
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            parts = {link.get("Id"): posixpath.join("/xl", link.attrib["Target"])[1:] for link in links}
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheets = book.findall("{*}sheets/{*}sheet")
        self.sheets = {
            sheet.attrib["name"]: next(parts[link] for key, link in sheet.items() if key.endswith("}id"))
            for sheet in sheets
        }
        self.visible = [sheet.attrib["name"] for sheet in sheets if sheet.get("state", "visible") == "visible"]

    def _refuse_expansion(self, archive: zipfile.ZipFile) -> None:
        size = sum(member.file_size for member in archive.infolist())
        if size > min(MAX_EXPANDED_BYTES, max(_HARMLESS_BYTES, MAX_EXPANSION * self.file.stat().st_size)):
            limit = f"{MAX_EXPANDED_BYTES >> 30} GB, or {MAX_EXPANSION} times its size"
            raise SqlpipeError(f"this workbook expands to {size >> 20} MB, and the limit is {limit}", self.place)

    def has_cells(self, sheet: str) -> bool:
        return any(re.search(rb"<(\w+:)?(v|is)>", chunk) for chunk in self._chunks(self.sheets[sheet]))

    def stated_height(self, sheet: str) -> int:
        size = re.search(rb'<dimension ref="[^"]*?(\d+)"', next(self._chunks(self.sheets[sheet])))
        return int(size[1]) if size else 0

    def extras(self, sheet: str) -> Extras:
        """Also refuses a sheet so spread out that its reader, which holds a full grid, would exhaust memory."""
        found, styles, width, height = Extras(), self._padded_styles(), 26, 0
        padded = re.compile(rb'c r="([A-Z]+)\d+" s="(%b)"[^>/]*>' % b"|".join(styles))
        for chunk in self._chunks(self.sheets[sheet]):
            found.merged += [Area.parse(area.decode()) for area in _MERGED.findall(chunk)]
            for column, style in set(padded.findall(chunk)) if styles else ():
                found.padding[column_index(column.decode())] = styles[style]
            for formula in _BARE_FORMULA.finditer(chunk):
                cell = chunk[chunk.rfind(b"<c ", 0, formula.start()) : formula.start()]
                if b't="str"' not in cell and (name := re.search(rb'r="(\w+)"', cell)):
                    found.bare_formulas.append(Area.parse(f"{name[1].decode()}:{name[1].decode()}"))
            width = max([width, *(column_index(column.decode()) + 1 for column in set(_FAR_COLUMN.findall(chunk)))])
            if (end := chunk.rfind(b"c>")) > 0 and (
                row := re.match(rb'c r="[A-Z]+(\d+)', chunk[chunk.rfind(b"c r=", 0, end) :])
            ):
                height = max(height, int(row[1]))
            if width * height > MAX_CELLS:
                corner = cell_name(height - 1, width - 1)
                message = f"sheet '{sheet}' reaches {corner}, which spans more than the limit of {MAX_CELLS:,} cells"
                raise SqlpipeError(message, self.place, "Clear any stray cell far from the table.")
        return found

    def _padded_styles(self) -> dict[bytes, int]:
        with zipfile.ZipFile(self.file) as archive:
            if "xl/styles.xml" not in archive.namelist():
                return {}
            styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.findall("{*}numFmts/*")}
        used = (codes.get(style.get("numFmtId"), "") for style in styles.findall("{*}cellXfs/*"))
        return {b"%d" % index: len(code) for index, code in enumerate(used) if re.fullmatch("00+", code)}

    def _chunks(self, part: str) -> Iterator[bytes]:
        """The part, cut between rows."""
        with zipfile.ZipFile(self.file) as archive, archive.open(part) as source:
            rest = b""
            while block := source.read(2**22):
                whole, end, rest = (rest + block).rpartition(b"row>")
                yield whole + end
            yield rest
