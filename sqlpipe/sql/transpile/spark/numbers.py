"""Arithmetic and mathematical functions."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile.spark.casts import INFINITY, NAN, cast, double, half_away, integer
from sqlpipe.sql.transpile.spark.target import TARGET, plain, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.typing import FLOATS, MOMENTS
from sqlpipe.sql.types import MAX_DIGITS

_SIGNS = {"add": "+", "sub": "-", "mul": "*"}
_SURE_SCALE = 6
"""Past 38 digits, Spark rounds a result, but to no fewer decimals than these."""
_SHORT_POWER = 11
"""Ten to this power has 26 significant bits, which is half of a double's."""

TARGET.rules["pi"] = "pi()"


def _fitted(call: Call, sql: str) -> str:
    """Spark sizes decimals in its own way, and gives doubles for floats."""
    return sql if call.type in ("DOUBLE", "INTEGER", "BIGINT") else plain(sql, call.type)


def _room(value: Operand) -> tuple[int, int]:
    whole, scale = types.digits(value.type) or (0, 0)
    return min(whole + (value.type == "BIGINT"), MAX_DIGITS), scale


def _decimals(call: Call, left: Operand, right: Operand, scale: int) -> list[Operand]:
    """The operands, narrowed where Spark would otherwise round the result. A value that is too large then fails."""
    pair = [each if types.digits(each.type) else cast(each, call.type) for each in (left, right)]
    rooms, most = [_room(each) for each in pair], MAX_DIGITS - 1 - scale
    if scale <= _SURE_SCALE:
        return pair
    if most < 1:
        raise call.refuse(f"with {scale} decimal places")
    limits = [max(most - other[0], most // 2) if call.name == "mul" else most for other in reversed(rooms)]
    return [
        plain(each, f"DECIMAL({limit + own},{own})") if whole > limit else each
        for each, (whole, own), limit in zip(pair, rooms, limits, strict=True)
    ]


@rule(exp.Add, exp.Sub, exp.Mul)
def arithmetic(call: Call, left: Operand, right: Operand) -> str:
    sign, kinds = _SIGNS[call.name], {left.type, right.type}
    if NULL_TYPE in kinds:
        return plain("NULL", call.type)
    if kinds & {*MOMENTS, "INTERVAL"}:
        return _of_times(call, left, right)
    if call.type.startswith("DECIMAL") and (room := types.digits(call.type)):
        return plain(f" {sign} ".join(_decimals(call, left, right, room[1])), call.type)
    sql = f"{cast(left, call.type)} {sign} {cast(right, call.type)}"
    return cast(Operand(sql, "HUGEINT"), call.type) if call.type.startswith("U") else _fitted(call, sql)


def _of_times(call: Call, left: Operand, right: Operand) -> str:
    if call.name == "mul":
        if not {left.type, right.type} & types.INTEGERS.keys():
            raise call.refuse("of an interval by a fraction")
        return f"{left} * {right}"
    if call.type == "DATE":
        day, count = (left, right) if left.type == "DATE" else (right, left)
        return f"date_{call.name}({day}, {integer(count)})"
    if call.type == "BIGINT":
        return plain(f"datediff({cast(left, 'DATE')}, {cast(right, 'DATE')})", call.type)
    kind = types.TIMESTAMPTZ if types.TIMESTAMPTZ in (left.type, right.type) else "TIMESTAMP"
    other = kind if call.name == "sub" and call.type == "INTERVAL" != left.type else "INTERVAL"
    left, right = (cast(each, kind if each.type in MOMENTS else other) for each in (left, right))
    return f"{left} {_SIGNS[call.name]} {right}"


@rule(exp.Neg)
def negative(call: Call, value: Operand) -> str:
    if call.type.startswith("U"):
        raise call.refuse(f"of {call.type}")
    return f"-{value}" if value.type == call.type else plain(f"-{value}", call.type)


def quotient(top: str, bottom: str) -> str:
    """Of doubles, where a division by zero is infinite or NaN."""
    return f"CASE WHEN {bottom} = 0 THEN {top} * pow({bottom}, -1) ELSE {top} / {bottom} END"


@rule(exp.Div)
def divide(call: Call, left: Operand, right: Operand) -> str:
    if call.type not in FLOATS:
        raise call.refuse(f"of {left.type} by {right.type}")
    top, bottom = cast(left, call.type), cast(right, call.type)
    is_safe = isinstance(right.constant, int | float) and right.constant
    return _fitted(call, f"{top} / {bottom}" if is_safe else quotient(top, bottom))


@rule(exp.IntDiv)
def divide_whole(call: Call, left: Operand, right: Operand) -> str:
    top, bottom = cast(left, call.type), cast(right, call.type)
    if call.type in ("HUGEINT", "UBIGINT"):
        return plain(f"({top} - {top} % {bottom}) / {bottom}", call.type)
    return plain(f"{top} {'/' if call.type in FLOATS else 'div'} {bottom}", call.type)


@rule(exp.Mod)
def remainder(call: Call, left: Operand, right: Operand) -> str:
    top, bottom = cast(left, call.type), cast(right, call.type)
    if call.type in FLOATS and not right.constant:
        return _fitted(call, f"CASE WHEN {bottom} = 0 THEN {top} * {NAN} ELSE {top} % {bottom} END")
    return _fitted(call, f"{top} % {bottom}")


def floor(number: str) -> str:
    """Of a double. Spark's own gives a BIGINT, whatever the size."""
    return f"(rint({number}) - CAST(rint({number}) > {number} AS INT))"


def truncated(number: str) -> str:
    return f"(signum({number}) * {floor(f'abs({number})')})"


def _high_half(number: str) -> str:
    return f"({number} * 134217729D - ({number} * 134217729D - {number}))"


def rounded_units(size: str, places: int | str, *, ties_to_even: bool = False) -> str:
    """A positive double in whole units of a decimal place, by its exact value: 2.675 is a little less than it looks.

    The product with the power of ten may be rounded onto a half. Dekker's method tells from which side.
    """
    power = f"1e{places}D" if isinstance(places, int) else f"pow(10, {places})"
    product, high = f"({size} * {power})", _high_half(size)
    if isinstance(places, int) and places <= _SHORT_POWER:
        error = f"{high} * {power} - {product} + ({size} - {high}) * {power}"
    else:
        up, low = _high_half(power), f"({power} - {_high_half(power)})"
        error = f"{high} * {up} - {product} + {high} * {low} + ({size} - {high}) * {up} + ({size} - {high}) * {low}"
    tie = f"{product} + 0.5D * signum({error})" if ties_to_even else f"{product} + IF({error} < 0, -0.5D, 0.5D)"
    return f"rint(CASE WHEN {product} % 1 = 0.5D THEN {tie} ELSE {product} END)"


def _round_double(number: Operand, places: Operand) -> str:
    size, count = f"abs({number})", places.constant if isinstance(places.constant, int) else integer(places)
    power = f"1e{abs(count)}D" if isinstance(count, int) else f"pow(10, abs({count}))"
    arms = []
    if isinstance(count, str) or count < 0:
        is_up = f"CAST({size} % {power} * 2 >= {power} AS INT)"
        tens = f"(rint(({size} - {size} % {power}) / {power}) + {is_up}) * {power}"
        arms.append(f"WHEN {count} < 0 AND {size} < {INFINITY} THEN signum({number}) * {tens}")
    if isinstance(count, str) or count > 0:
        arms.append(f"WHEN {size} * {power} < {2**53}D THEN signum({number}) * {rounded_units(size, count)} / {power}")
    return f"CASE {' '.join(arms)} WHEN {count} IS NOT NULL THEN {number} END"


@rule("round", "trunc")
def round_(call: Call, value: Operand, places: Operand | None = None) -> str:
    count = places.constant if places else 0
    if call.type in FLOATS and call.name == "round":
        number = double(value)
        return _fitted(call, _round_double(number, places) if places and count != 0 else half_away(number))
    if not isinstance(count, int) or abs(count) > 22:
        raise call.refuse("to places that are not a constant from -22 to 22")
    if call.type in FLOATS:
        up, down = ("*", "/") if count > 0 else ("/", "*")
        scaled = f"{truncated(f'({double(value)} {up} 1e{abs(count)}D)')} {down} 1e{abs(count)}D"
        return _fitted(call, scaled if count else truncated(double(value)))
    if call.name == "round":
        return plain(f"round({value}, {count})", call.type)
    return plain(f"CASE WHEN {value} < 0 THEN ceil({value}, {count}) ELSE floor({value}, {count}) END", call.type)


@rule("round_even", "roundbankers")
def round_even(call: Call, value: Operand, places: Operand) -> str:
    if value.type in FLOATS or not isinstance(places.constant, int):
        raise call.refuse("of a floating-point number, or to places that are not a constant,")
    return plain(f"bround({value}, {places})", call.type)


@rule("floor", "ceil")
def whole(call: Call, value: Operand) -> str:
    if call.type not in FLOATS:
        return plain(f"{call.name}({value})", call.type)
    return _fitted(call, floor(double(value)) if call.name == "floor" else f"-{floor(f'-{double(value)}')}")


@rule("abs")
def absolute(call: Call, value: Operand) -> str:
    return f"abs({cast(value, call.type)})"


@rule("sign")
def sign(call: Call, value: Operand) -> str:
    return plain(f"nanvl(signum({double(value)}), 0D)", call.type)


@rule("exp", "cbrt", "sqrt", "pow", "degrees", "radians", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
@rule("sin", "cos", "tan", "cot", "asin", "acos", "atan", "atan2")
def of_doubles(call: Call, *values: Operand) -> str:
    return f"{call.name}({', '.join(map(double, values))})"


@rule("ln", "log10", "log2", "log")
def logarithm(call: Call, value: Operand, of: Operand | None = None) -> str:
    def guarded(function: str, operand: Operand) -> str:
        number = double(operand)
        return f"CASE WHEN {number} < 0 THEN {NAN} WHEN {number} = 0 THEN -{INFINITY} ELSE {function}({number}) END"

    if of:
        return quotient(guarded("log10", of), guarded("log10", value))
    if call.name == "log2":
        # Dividing two logarithms would miss the exact answer for some powers of two.
        near = guarded("log2", value)
        return f"CASE WHEN pow(2, rint({near})) = {double(value)} THEN rint({near}) ELSE {near} END"
    return guarded("ln" if call.name == "ln" else "log10", value)


@rule("gcd", "lcm")
def divisors(call: Call, left: Operand, right: Operand) -> str:
    """Euclid takes at most 92 steps on 64 bits."""
    if call.type == "HUGEINT":
        raise call.refuse(f"of {call.type}")
    one, other = (f"abs({cast(each, 'BIGINT')})" for each in (left, right))
    step = "IF(_pair[1] = 0, _pair, array(_pair[1], _pair[0] % _pair[1]))"
    start = plain(f"array({one}, {other})", "BIGINT[]")
    divisor = f"aggregate(sequence(1, 92), {start}, (_pair, _step) -> {step})[0]"
    return plain(divisor if call.name == "gcd" else f"{one} div greatest({divisor}, 1) * {other}", call.type)


@rule("factorial")
def factorial(call: Call, value: Operand) -> str:
    product = plain("_product * greatest(_factor, 1)", call.type)
    return f"aggregate(sequence(1, {integer(value)}), {plain('1', call.type)}, (_product, _factor) -> {product})"


@rule("even")
def even(call: Call, value: Operand) -> str:
    return f"signum({double(value)}) * -2 * {floor(f'(abs({double(value)}) / -2)')}"


@rule("isnan", "isinf", "isfinite")
def finiteness(call: Call, value: Operand) -> str:
    if value.type in MOMENTS:
        return f"{value} {'<>' if call.name == 'isinf' else '='} {value}"
    test = {"isnan": f"= {NAN}", "isinf": f"= {INFINITY}", "isfinite": f"< {INFINITY}"}[call.name]
    return f"abs({double(value)}) {test}"
