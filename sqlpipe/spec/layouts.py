"""Where the rows are in a file that is not delimited text."""

from typing import Literal

from sqlpipe.spec.base import Names, Spec, Text


class LayoutOptions(Spec):
    encoding: Text | None = None
    """Any of Python's, such as `windows-1252` or `utf-16`. By default UTF-8, with or without a BOM; it is never
    guessed. `utf-8-sig` writes a BOM."""
    records: Text | None = None
    """The path to the rows inside a JSON or XML document, or an API's answer, as in `data.items`."""
    sheet: Text | None = None
    """The sheet's name. Needed if several visible sheets have data. With a `*`, each visible sheet that matches."""
    sheet_column: Text | None = None
    """A column to add, with the name of each row's sheet."""
    range: Text | None = None
    """The cells: `B3:F20`, `B:F`, or `B3` for all from there on."""
    error_cells: Literal["fail", "empty", "text"] = "fail"
    """What a cell such as `#N/A` gives."""
    partition_by: Names = ()
    """Columns whose values become folders, as in `year=2024/`."""
