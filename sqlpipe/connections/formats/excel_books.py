"""Opens a workbook of either format, and chooses its sheets."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from sqlpipe.connections.formats.excel_package import Package, is_old_or_locked
from sqlpipe.spec.errors import SqlpipeError, nearest, unknown

if TYPE_CHECKING:
    from sqlpipe.connections.formats.excel_old import OldPackage

Book: TypeAlias = "Package | OldPackage"


def opened(file: Path) -> Book:
    """By its contents, since programs often give one format the other's extension."""
    if not is_old_or_locked(file):
        return Package(file)
    from sqlpipe.connections.formats.excel_old import OldPackage

    return OldPackage(file)


def chosen_sheets(book: Book, wanted: str | None) -> list[str]:
    """Excel allows no `*` in a sheet's name, so one is always a wildcard."""
    if wanted is None:
        used = [name for name in book.visible if len(book.visible) == 1 or book.has_cells(name)]
        if len(used) > 1:
            hint = f"Set 'sheet' to one of: {', '.join(used)}; or to '*' for the rows of all."
            raise SqlpipeError(f"this workbook has {len(used)} sheets with data", book.place, hint)
        return (used or list(book.sheets))[:1]
    pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted.strip().lower()))))
    names = [name for name in book.sheets if pattern.fullmatch(name.strip().lower())]
    if "*" not in wanted:
        if not names:
            raise unknown("sheet", wanted, book.sheets, book.place)
        return names[:1]
    if not (used := [name for name in names if name in book.visible and book.has_cells(name)]):
        raise SqlpipeError(f"no visible sheet with data matches '{wanted}'", book.place, nearest(wanted, book.visible))
    return used
