"""Each transformation is a row here, and a function from its step to its stream."""

from collections.abc import Callable
from typing import NamedTuple

from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.steps import checks, columns, groups, joins, nested, rows
from sqlpipe.adf.dataflow.streams import Stream


class Transformation(NamedTuple):
    build: Callable[[Building], Stream | list[Stream]]
    """A list has a stream for each of the step's branches."""
    least_inputs: int = 1
    most_inputs: float = 1


TRANSFORMATIONS = {
    "select": Transformation(columns.select),
    "derive": Transformation(columns.derive),
    "keyGenerate": Transformation(columns.surrogate_key),
    "filter": Transformation(rows.filter_),
    "split": Transformation(rows.split),
    "sort": Transformation(rows.sort),
    "alterRow": Transformation(rows.alter_row),
    "aggregate": Transformation(groups.aggregate),
    "window": Transformation(groups.window),
    "rank": Transformation(groups.rank),
    "pivot": Transformation(groups.pivot),
    "unpivot": Transformation(groups.unpivot),
    "join": Transformation(joins.join, 2, 2),
    "lookup": Transformation(joins.lookup, 2, 2),
    "exists": Transformation(joins.exists, 2, 2),
    "union": Transformation(joins.union, 1, float("inf")),
    "foldDown": Transformation(nested.flatten),
    "parse": Transformation(nested.parse),
    "stringify": Transformation(nested.stringify),
    "cast": Transformation(checks.cast_),
    "assert": Transformation(checks.assert_, 1, 2),
}
