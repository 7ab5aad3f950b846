"""Tells a table's own rows from what people put around it, in delimited text and on a sheet alike."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

Cells = Sequence[str]
TELLING_ROWS = 60
FOOTER_HINT = (
    "Set 'footer: auto' to leave out such a row where a file has one, 'footer: 1' to leave out every file's last row, "
    "or 'footer: 0' if it is data."
)
HEADER_DOUBT = "the first row looks like data, not like a header"
HEADER_HINT = "Set 'header: false' if it is data, or 'header: true' if these are the columns' names."
FOOTER_NOTICE = "the last row is totals or a note, and is left out"
VALUE = re.compile(r"\s*[-+(]?\d[\d.,:/\-T ]*[)Z]?\s*")
_AMOUNT = re.compile(r"-?\d+([.,]\d+)?")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale?|razem)\W*|\W*\d+ (rows?|records?)\b.*", re.I)
_TOTAL_WORD = re.compile(r"\b((sub)?total[es]?|sum|summe|gesamt\w*|razem|end|eof)\b", re.IGNORECASE)


def is_labelled(cells: Cells) -> bool:
    """A detail such as `Exported:` with its value."""
    return [cell.strip().endswith(":") for cell in cells if cell.strip()] == [True, False]


def is_data(header: Cells, below: Cells) -> bool:
    """Whether a first row has values just where the next has, and of the same shapes."""
    values, typed = ([index for index, cell in enumerate(row) if VALUE.fullmatch(cell)] for row in (header, below))
    if not values or values != typed or _is_series([header[index].strip() for index in values]):
        return False
    return all(_shape(header[index]) == _shape(below[index]) for index in values)


def starts_with_units(rows: Sequence[Cells]) -> bool:
    """Whether the first row has only a word or a sign, such as kg or $, above columns of values."""

    def is_unit(index: int, cell: str) -> bool:
        below = [row[index] for row in rows[1:] if len(row) > index and row[index].strip()]
        return bool(below) and not VALUE.fullmatch(cell) and all(map(VALUE.fullmatch, below))

    return len(rows) > 1 and len(rows[0]) > 1 and all(is_unit(*each) for each in enumerate(rows[0]) if each[1])


def is_footer(last: Cells, rows: Sequence[Cells], *, is_apart: bool) -> bool:
    """Whether a last row is a total or a note, given some of the other rows."""
    cells = [(index, cell.strip()) for index, cell in enumerate(last) if cell.strip()]
    if not cells or not rows:
        return False
    index, first = cells[0]
    above = [row[index].strip() for row in rows if len(row) > index and row[index].strip()]
    values = [cell for cell in above if not _TOTAL_WORD.search(cell)]
    breaks_column = bool(values) and all(map(VALUE.fullmatch, values)) and not VALUE.fullmatch(first)
    are_amounts = all(VALUE.fullmatch(cell) for _, cell in cells[1:])
    if _TOTAL.fullmatch(first):
        return are_amounts and not any(map(_TOTAL.fullmatch, above))
    if breaks_column and _TOTAL_WORD.search(first):
        return are_amounts
    if index and all(row and row[0].strip() for row in rows):
        return are_amounts and _is_sum(first, above)
    return len(cells) == 1 and index == 0 and " " in first and (breaks_column or is_apart)


def _is_sum(cell: str, above: Cells) -> bool:
    """Of a long table only the first rows are at hand, and their sum is less than the whole."""
    if len(above) < 2 or not all(map(_AMOUNT.fullmatch, (cell, *above))):
        return False
    total, *parts = (Decimal(each.replace(",", ".")) for each in (cell, *above))
    return sum(parts) > 0 and (total == sum(parts) or (len(parts) > TELLING_ROWS // 2 and total > sum(map(abs, parts))))


def _shape(text: str) -> str:
    return re.sub(r"[\d.,\s]|^\s*-", "", text)


def _is_series(names: list[str]) -> bool:
    """Years, or the 0, 1, 2 of columns that were never named."""
    if not all(name.isdecimal() and len(name) < 5 for name in names):
        return False
    numbers = list(map(int, names))
    is_counted = len(numbers) > 2 and all(second == first + 1 for first, second in pairwise(numbers))
    return is_counted or all(1900 <= number <= 2100 for number in numbers)
