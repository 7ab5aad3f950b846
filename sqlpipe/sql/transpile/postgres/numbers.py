"""Arithmetic and mathematical functions on Postgres."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile.postgres.casts import cast, double, exact_value, half_away, integer, plain
from sqlpipe.sql.transpile.postgres.target import TARGET, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.typing import FLOATS

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "bitwiseand": "&", "bitwiseor": "|", "xor": "#"}
_NAN, _INFINITY = (f"CAST('{word}' AS double precision)" for word in ("NaN", "Infinity"))

TARGET.rules |= {exp.Neg: "-{0}", "pi": "pi()"}


def _widened(call: Call, *values: Operand) -> list[Operand]:
    """The operands, such that Postgres computes in the type that DuckDB does."""
    are_exact = types.digits(call.type) and all(types.digits(value.type) for value in values)
    if are_exact and (call.type not in types.INTEGERS or call.type in (value.type for value in values)):
        return list(values)
    return [cast(value, call.type) for value in values]


@rule(exp.Add, exp.Sub, exp.Mul)
def arithmetic(call: Call, left: Operand, right: Operand) -> str:
    sign, kinds = _SIGNS[call.name], {left.type, right.type}
    if NULL_TYPE in kinds:
        return cast(Operand("NULL", NULL_TYPE), call.type)
    if types.family(call.type) == "number" and "DATE" not in kinds:
        return f" {sign} ".join(_widened(call, left, right))
    if call.name == "mul" and not kinds & types.INTEGERS.keys():
        raise call.refuse("of an interval by a fraction")
    left, right = (integer(value) if value.type in types.INTEGERS else value for value in (left, right))
    return plain(f"{left} - {right}", call.type) if call.type == "BIGINT" else f"{left} {sign} {right}"


@rule(exp.Div)
def divide(call: Call, left: Operand, right: Operand) -> str:
    """Always in floating point, where a division by zero is infinite or NaN."""
    if call.type not in FLOATS:
        raise call.refuse(f"of {left.type} by {right.type}")
    top, bottom = cast(left, call.type), cast(right, call.type)
    if isinstance(right.constant, int | float) and right.constant:
        return f"{top} / {bottom}"
    infinite = f"CASE WHEN CAST({right} AS text) = '-0' THEN '-Infinity' ELSE 'Infinity' END"
    limit = plain(infinite if right.type in FLOATS else "'Infinity'", call.type)
    return (
        f"CASE WHEN {right if types.digits(right.type) else bottom} = 0 THEN {top} * {limit} ELSE {top} / {bottom} END"
    )


@rule(exp.IntDiv)
def divide_whole(call: Call, left: Operand, right: Operand) -> str:
    left, right = _widened(call, left, right)
    return f"div({left}, {right})" if call.type == "HUGEINT" else f"{left} / {right}"


@rule(exp.Mod)
def remainder(call: Call, left: Operand, right: Operand) -> str:
    if call.type not in FLOATS:
        return " % ".join(_widened(call, left, right))
    x, y = (double(cast(each, call.type)) for each in (left, right))
    undefined = f"WHEN {x} + {y} IS NULL THEN NULL WHEN {y} IN (0, {_NAN}) OR abs({x}) >= {_INFINITY} THEN {_NAN}"
    rest = f"sign({x}) * mod({exact_value(f'abs({x})', 120)}, {exact_value(y, 120)})"
    return plain(f"CASE {undefined} WHEN abs({x}) < abs({y}) THEN {x} ELSE {rest} END", call.type)


@rule(exp.BitwiseAnd, exp.BitwiseOr, "xor")
def bitwise(call: Call, left: Operand, right: Operand) -> str:
    if call.type not in ("SMALLINT", "INTEGER", "BIGINT"):
        raise call.refuse(f"of {call.type}")
    return f" {_SIGNS[call.name]} ".join(_widened(call, left, right))


@rule("round", "trunc")
def round_(call: Call, value: Operand, places: Operand | None = None) -> str:
    if call.type not in FLOATS:
        return plain(f"{call.name}(CAST({value} AS numeric), {integer(places) if places else 0})", call.type)
    number = double(value)
    if places is None or places.constant == 0:
        sql = half_away(number) if call.name == "round" else f"trunc({number})"
    elif call.name == "round":
        rounded = f"sign({number}) * round(abs({exact_value(number)}), {integer(places)})"
        sql = f"CASE WHEN abs({number}) < {_INFINITY} THEN {rounded} ELSE {number} END"
    elif isinstance(places.constant, int) and abs(places.constant) <= 22:
        up, down = ("*", "/") if places.constant > 0 else ("/", "*")
        sql = f"trunc({number} {up} 1e{abs(places.constant)}) {down} 1e{abs(places.constant)}"
    else:
        raise call.refuse("of a floating-point number, to places that are not a constant,")
    return plain(sql, call.type) if call.type == "FLOAT" else sql


@rule("floor", "ceil", "abs")
def in_own_type(call: Call, value: Operand) -> str:
    sql = f"{call.name}({value if value.type.startswith('DECIMAL') else cast(value, call.type)})"
    return plain(sql, call.type) if call.type == "FLOAT" else sql


@rule("sign")
def sign(call: Call, value: Operand) -> str:
    return plain(f"sign({double(value)})", call.type)


@rule(
    "exp",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "cot",
    "atan",
    "atan2",
    "asin",
    "acos",
    "sinh",
    "cosh",
    "tanh",
    "degrees",
    "radians",
)
def of_doubles(call: Call, *values: Operand) -> str:
    return f"{call.name}({', '.join(map(double, values))})"


@rule("sqrt")
def square_root(call: Call, value: Operand) -> str:
    number = double(value)
    return f"CASE WHEN {number} < 0 THEN {_NAN} ELSE sqrt({number}) END"


@rule("ln", "log10", "log2", "log")
def logarithm(call: Call, value: Operand, of: Operand | None = None) -> str:
    def guarded(function: str, operand: Operand) -> str:
        number = double(operand)
        return f"CASE WHEN {number} < 0 THEN {_NAN} WHEN {number} = 0 THEN -{_INFINITY} ELSE {function}({number}) END"

    if of:
        return f"{guarded('log', of)} / {guarded('log', value)}"
    if call.name == "log2":
        # Dividing two logarithms would miss the exact answer for some powers of two.
        near = f"({guarded('ln', value)} / ln(CAST(2 AS double precision)))"
        return f"CASE WHEN power(2, round({near})) = {double(value)} THEN round({near}) ELSE {near} END"
    return guarded("ln" if call.name == "ln" else "log", value)


@rule("pow")
def power(call: Call, base: Operand, exponent: Operand) -> str:
    x, y = double(base), double(exponent)
    if isinstance(exponent.constant, int) and exponent.constant >= 0:
        return f"power({x}, {y})"
    undefined = f"WHEN {x} = 0 AND {y} < 0 THEN {_INFINITY} WHEN {x} < 0 AND {y} <> trunc({y}) THEN {_NAN}"
    return f"CASE {undefined} ELSE power({x}, {y}) END"


@rule("gcd", "lcm")
def divisors(call: Call, left: Operand, right: Operand) -> str:
    return f"{call.name}({cast(left, call.type)}, {cast(right, call.type)})"


@rule("even")
def even(call: Call, value: Operand) -> str:
    return f"sign({double(value)}) * 2 * ceil(abs({double(value)}) / 2)"


@rule("isnan", "isinf", "isfinite")
def finiteness(call: Call, value: Operand) -> str:
    if types.family(value.type) == "time":
        return f"{'NOT ' * (call.name == 'isinf')}isfinite({value})"
    test = {"isnan": f"= {_NAN}", "isinf": f"= {_INFINITY}", "isfinite": f"< {_INFINITY}"}[call.name]
    return f"abs({double(value)}) {test}"
