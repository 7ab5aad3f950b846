"""Logical functions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlpipe.adf.expressions.functions.table import ANY, BOOLEAN, Function
from sqlpipe.adf.expressions.values import Mistake, equal, identity, is_number
from sqlpipe.spec.expressions import Unknown

_Argument = Callable[[], Any]


def _until(decisive: bool, *conditions: _Argument) -> Any:
    for condition in conditions:
        if (holds := condition()) is decisive or isinstance(holds, Unknown):
            return holds
    return not decisive


def _choose(condition: _Argument, then: _Argument, otherwise: _Argument) -> Any:
    if isinstance(holds := condition(), Unknown):
        return holds
    return then() if holds else otherwise()


def _compare(holds: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if not ((is_number(left) and is_number(right)) or (isinstance(left, str) and isinstance(right, str))):
        raise Mistake("it compares two numbers or two texts", "Convert one with int(), float() or string().")
    return holds(identity(left), identity(right))


FUNCTIONS = (
    Function("and", partial(_until, False), BOOLEAN, repeats=True, is_lazy=True),
    Function("equals", equal, ANY, ANY),
    Function("greater", partial(_compare, operator.gt), ANY, ANY),
    Function("greaterOrEquals", partial(_compare, operator.ge), ANY, ANY),
    Function("if", _choose, BOOLEAN, ANY, ANY, is_lazy=True),
    Function("less", partial(_compare, operator.lt), ANY, ANY),
    Function("lessOrEquals", partial(_compare, operator.le), ANY, ANY),
    Function("not", operator.not_, BOOLEAN),
    Function("or", partial(_until, True), BOOLEAN, repeats=True, is_lazy=True),
)
