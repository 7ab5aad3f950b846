"""Maths functions, on 64-bit integers and doubles. A database's decimal stays exact until it meets a double."""

import math
import operator
import random
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import partial
from typing import Any

from sqlpipe.adf.expressions.functions.table import ANY, INTEGER, NUMBER, Function
from sqlpipe.adf.expressions.values import Mistake, Number, is_array, is_number, seen, shown

MAX_RANGE = 100_000
_LARGEST_INT32 = 2**31 - 1
_EXACT = Context(prec=80, traps=[])


def checked(number: Number) -> Number:
    if not (-(2**63) <= number < 2**63 if isinstance(number, int) else math.isfinite(number)):
        raise Mistake("the number is out of range")
    return number


def read_number(digits: str) -> Number:
    exact = Decimal(digits) if digits.lstrip("+-").isdigit() else None
    if exact is not None and exact.adjusted() > 18:
        raise Mistake(f"the whole number {shown(digits)} is out of range")
    return checked(float(digits) if exact is None else int(exact))


def _calculate(operation: Callable[[Any, Any], Number], left: Number, right: Number) -> Number:
    if isinstance(left, float) or isinstance(right, float):
        left, right = float(left), float(right)
    with localcontext(_EXACT):
        return checked(operation(left, right))


def _divide(left: Any, right: Any) -> Any:
    if not right:
        raise Mistake("division by zero")
    if isinstance(left, int) and isinstance(right, int):
        return int(Decimal(left) // right)
    return float(left / right)


def _remainder(left: Any, right: Any) -> Any:
    """It takes the dividend's sign."""
    if not right:
        raise Mistake("division by zero")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _extreme(choose: Callable[[list[Any]], Number], *values: Any) -> Number:
    numbers = [seen(value) for value in (values[0] if len(values) == 1 and is_array(values[0]) else values)]
    if not numbers or not all(map(is_number, numbers)):
        raise Mistake("it takes numbers, or one array of numbers")
    return choose(numbers)


def _random(least: int, beyond: int) -> int:
    if least > beyond:
        raise Mistake("the minimum is above the maximum")
    return least if least == beyond else random.randrange(least, beyond)


def _range(start: int, count: int) -> list[int]:
    if not 0 <= count <= MAX_RANGE:
        raise Mistake(f"the count must be from 0 to ADF's limit of {MAX_RANGE:,}")
    if start + count > _LARGEST_INT32:
        raise Mistake(f"the start plus the count is past ADF's limit of {_LARGEST_INT32:,}")
    return list(range(start, start + count))


FUNCTIONS = (
    Function("add", partial(_calculate, operator.add), NUMBER, NUMBER),
    Function("div", partial(_calculate, _divide), NUMBER, NUMBER),
    Function("max", partial(_extreme, max), ANY, repeats=True),
    Function("min", partial(_extreme, min), ANY, repeats=True),
    Function("mod", partial(_calculate, _remainder), NUMBER, NUMBER),
    Function("mul", partial(_calculate, operator.mul), NUMBER, NUMBER),
    Function("rand", _random, INTEGER, INTEGER),
    Function("range", _range, INTEGER, INTEGER),
    Function("sub", partial(_calculate, operator.sub), NUMBER, NUMBER),
)
