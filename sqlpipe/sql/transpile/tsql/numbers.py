"""Arithmetic and mathematical functions."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tsql import times
from sqlpipe.sql.transpile.tsql.casts import converted, rounded
from sqlpipe.sql.transpile.tsql.target import TARGET, cast, fixed_integer, need, rule

_MACHINE_INTEGERS = ("SMALLINT", "INTEGER", "BIGINT")
_SURE_SCALE = 6
"""T-SQL keeps at least this many decimals of a product that has more than 38 digits."""
_ON_FLOATS = {name: name.upper() for name in ("sqrt", "exp", "sin", "cos", "tan", "cot", "asin", "acos", "atan")}
_ON_FLOATS |= {
    "degrees": "DEGREES",
    "radians": "RADIANS",
    "ln": "LOG",
    "log10": "LOG10",
    "pow": "POWER",
    "atan2": "ATN2",
}


def _widened(call: Call, *operands: Operand) -> list[str]:
    """In the type of the result, so that T-SQL's own rules of precedence and precision have nothing to decide."""
    if types.family(call.type) != "number":
        raise call.refuse(f"that gives type {call.type}")
    is_plain = call.type in _MACHINE_INTEGERS and call.type in (each.type for each in operands)
    return [
        each if is_plain and each.type in _MACHINE_INTEGERS else converted(call, each, call.type) for each in operands
    ]


def _result(call: Call, sql: str) -> str:
    return sql if call.type in (*_MACHINE_INTEGERS, "DOUBLE") else cast(call, sql)


@rule(exp.Add, exp.Sub)
def _add(call: Call, left: Operand, right: Operand) -> str:
    sign = "+" if isinstance(call.node, exp.Add) else "-"
    if "time" in (types.family(left.type), types.family(right.type)):
        return times.day_arithmetic(call, left, sign, right)
    digits = types.digits(call.type)
    if digits and digits[1] and sum(digits) < types.MAX_DIGITS:
        return cast(call, f"{left} {sign} {right}")
    return _result(call, f" {sign} ".join(_widened(call, left, right)))


@rule(exp.Mul)
def _multiply(call: Call, left: Operand, right: Operand) -> str:
    if not (
        call.type.startswith("DECIMAL") and (one := types.digits(left.type)) and (other := types.digits(right.type))
    ):
        return _result(call, " * ".join(_widened(call, left, right)))
    if one[1] + other[1] <= _SURE_SCALE or sum(one) + sum(other) < types.MAX_DIGITS:
        return cast(call, f"{left} * {right}")
    # Narrower operands keep every decimal, and fail if a value does not fit.
    first = min(sum(one), max(19, types.MAX_DIGITS - 1 - sum(other)))
    if first <= one[1] or (second := types.MAX_DIGITS - 1 - first) <= other[1]:
        raise call.refuse("of decimals with so many places")
    return cast(call, f"CAST({left} AS decimal({first},{one[1]})) * CAST({right} AS decimal({second},{other[1]}))")


@rule(exp.Div, exp.IntDiv)
def _divide(call: Call, left: Operand, right: Operand) -> str:
    top, bottom = _widened(call, left, right)
    is_decimal = call.type in ("HUGEINT", "UBIGINT")
    return _result(call, f"({top} - {top} % {bottom}) / {bottom}" if is_decimal else f"{top} / {bottom}")


@rule(exp.Mod)
def _remainder(call: Call, left: Operand, right: Operand) -> str:
    top, bottom = _widened(call, left, right)
    if types.digits(call.type):
        return _result(call, f"{top} % {bottom}")
    if not isinstance(right.constant, int):
        raise call.refuse("of floating-point numbers, by anything but a constant whole number,")
    return _result(call, f"{top} - {bottom} * ROUND({top} / {bottom}, 0, 1)")


@rule(exp.Neg)
def _negative(call: Call, value: Operand) -> str:
    return f"-{_widened(call, value)[0]}"


@rule(exp.BitwiseAnd, exp.BitwiseOr, "xor")
def _bitwise(call: Call, left: Operand, right: Operand) -> str:
    if call.type not in _MACHINE_INTEGERS:
        raise call.refuse(f"of type {call.type}")
    return {"bitwiseand": " & ", "bitwiseor": " | ", "xor": " ^ "}[call.name].join(_widened(call, left, right))


@rule(*_ON_FLOATS, "log", "log2")
def _on_floats(call: Call, *arguments: Operand) -> str:
    numbers = _widened(call, *arguments)
    if call.name in _ON_FLOATS:
        return f"{_ON_FLOATS[call.name]}({', '.join(numbers)})"
    if call.name == "log2":
        return f"LOG({numbers[0]}, 2)"
    return " / ".join(f"LOG10({number})" for number in reversed(numbers))


@rule("abs", "floor", "ceil", "sign")
def _one_number(call: Call, value: Operand) -> str:
    need(call, "number", value)
    return cast(call, f"{'CEILING' if call.name == 'ceil' else call.name.upper()}({value})")


@rule("round", "trunc")
def _round(call: Call, value: Operand, places: Operand | None = None) -> str:
    need(call, "number", value)
    count = fixed_integer(call, places) if places else 0
    if abs(count) > 22 and not types.digits(value.type):
        raise call.refuse("to so many places")
    if call.name == "round" and not types.digits(value.type):
        return cast(call, f"ROUND({value}, {count})")
    return cast(call, rounded(value, count, truncates=call.name == "trunc"))


TARGET.rules |= {"pi": "PI()", "uuid": "NEWID()"}
