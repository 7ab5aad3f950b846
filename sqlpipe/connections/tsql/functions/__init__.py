"""The functions whose meaning is known. Any other is refused by name."""

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.functions import aggregates, dates, json, logic, numbers, strings, system, tables
from sqlpipe.connections.tsql.functions.table import Function
from sqlpipe.connections.tsql.syntax.tree import Expr

SCALARS: dict[str, Function] = strings.TABLE | numbers.TABLE | dates.TABLE | logic.TABLE | json.TABLE
_KNOWN = {*SCALARS, *aggregates.AGGREGATES, *aggregates.WINDOWS, *system.TABLE, *tables.TABLE}
_KNOWN |= {"GROUPING", "GROUPING_ID", "IDENTITY", "_SQLPIPE_NEW_ROWS"}


def check(call: Expr) -> None:
    """A name with a schema is the user's own, and is looked up when its statement is written."""
    if call.text not in _KNOWN and "." not in call.text:
        raise refuse(f"the function {call.text}", call.at)
