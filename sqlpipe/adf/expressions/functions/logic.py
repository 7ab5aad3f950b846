"""Logical functions. Evaluation itself stops early in `and`, `or` and `if`."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlpipe.adf.expressions.functions.table import ANY, BOOLEAN, Function
from sqlpipe.adf.expressions.values import Mistake, equal, identity, is_number


def _compare(holds: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if not ((is_number(left) and is_number(right)) or (isinstance(left, str) and isinstance(right, str))):
        raise Mistake("it compares two numbers or two texts", "Convert one with int(), float() or string().")
    return holds(identity(left), identity(right))


FUNCTIONS = (
    Function("and", lambda *each: all(each), BOOLEAN, repeats=True),
    Function("equals", equal, ANY, ANY),
    Function("greater", partial(_compare, operator.gt), ANY, ANY),
    Function("greaterOrEquals", partial(_compare, operator.ge), ANY, ANY),
    Function("if", lambda holds, then, otherwise: then if holds else otherwise, BOOLEAN, ANY, ANY),
    Function("less", partial(_compare, operator.lt), ANY, ANY),
    Function("lessOrEquals", partial(_compare, operator.le), ANY, ANY),
    Function("not", operator.not_, BOOLEAN),
    Function("or", lambda *each: any(each), BOOLEAN, repeats=True),
)
