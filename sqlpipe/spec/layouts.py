"""Where the rows are in a file that is not delimited text."""

from typing import Literal

from sqlpipe.spec.base import Names, Spec, Text


class LayoutOptions(Spec):
    encoding: Text | None = None
    records: Text | None = None
    """The path to the rows inside a JSON or XML document."""
    sheet: Text | None = None
    range: Text | None = None
    error_cells: Literal["fail", "empty", "text"] = "fail"
    partition_by: Names = ()
