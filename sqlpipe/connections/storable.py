"""DuckDB's SQL for values on their way to a system that holds fewer of them."""

from collections.abc import Mapping

from sqlpipe.spec.tables import Column
from sqlpipe.sql.types import TIMESTAMPTZ, is_nested
from sqlpipe.sql.values import string

IN_ISO_RANGE = {
    **dict.fromkeys(("FLOAT", "DOUBLE"), "isfinite({0})"),
    **dict.fromkeys(
        ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", TIMESTAMPTZ),
        "isfinite({0}) AND year({0}) BETWEEN 1 AND 9999",
    ),
}


def checked(column: Column, value: str, conditions: Mapping[str, str], system: str) -> str:
    """`value`, or an error that names the column where the condition for its type does not hold."""
    if column.type not in conditions:
        return value
    name, complaint = column.sql, string(f"{system} cannot hold this value of column '{column.name}': ")
    is_storable = conditions[column.type].format(name)
    return f"CASE WHEN {name} IS NULL OR {is_storable} THEN {value} ELSE error({complaint} || {name}) END"


def as_text(value: str, column: Column) -> str:
    """A list, struct or map becomes JSON."""
    return f"CAST({f'to_json({value})' if is_nested(column.type) else value} AS VARCHAR)"
