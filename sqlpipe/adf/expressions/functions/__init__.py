"""The functions of the language, a module for each family."""

from sqlpipe.adf.expressions.functions import collections, conversions, logic, maths, names, strings, times
from sqlpipe.adf.expressions.functions.table import Function
from sqlpipe.adf.expressions.values import Mistake, shown
from sqlpipe.spec.errors import nearest

__all__ = ["FUNCTIONS", "Function", "find"]

_FAMILIES = (names, strings, collections, logic, conversions, maths, times)
FUNCTIONS: dict[str, Function] = {row.name.lower(): row for family in _FAMILIES for row in family.FUNCTIONS}


def find(name: str, argument_count: int, position: int) -> Function:
    function = FUNCTIONS.get(name.lower())
    if function is None:
        hint = nearest(name[:200], (row.name for row in FUNCTIONS.values()))
        raise Mistake(f"unknown function {shown(name)}", hint, position)
    function.check_count(argument_count, position)
    return function
