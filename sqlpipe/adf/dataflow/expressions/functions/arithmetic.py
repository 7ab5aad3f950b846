"""The operators on numbers, and what + and - do with text, arrays and times."""

from decimal import Decimal

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import cast, unified, wrapped
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, by_count, fitted
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, fill, known, let, listed, literal, noted, null, reach, typed
from sqlpipe.adf.dataflow.expressions.widening import BITS, TIMES, as_decimal, common_type
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.types import BOOLEAN, DATE, DOUBLE, INTEGER, LONG, NULL, STRING, TIMESTAMP, Type
from sqlpipe.sql.types import MAX_DIGITS

_LEAST_SCALE = 6
_FAST_DIGITS = 18


def _numbers(operator: str, *operands: Value) -> tuple[Type, list[Value]]:
    numbers = [each if each.type == NULL else fitted(each, "number", f"an operand of {operator}") for each in operands]
    kind = common_type(*(each.type for each in numbers))
    kind = DOUBLE if kind == NULL else kind
    return kind, [each if kind.name == "decimal" and each.type != NULL else cast(each, kind) for each in numbers]


def _digits(value: Value) -> tuple[int, int]:
    """Before and after the point. A literal has only those that it needs."""
    if value.type.name in BITS and isinstance(number := known(value), int):
        return len(str(abs(number))), 0
    kind = as_decimal(value.type)
    return kind.precision - kind.scale, kind.scale


def _decimal(whole: int, scale: int) -> Type:
    """Spark gives up digits of the fraction, down to six, to keep the whole ones."""
    if whole + scale <= MAX_DIGITS:
        return types.decimal(whole + scale, scale)
    return types.decimal(MAX_DIGITS, max(MAX_DIGITS - whole, min(scale, _LEAST_SCALE)))


def calculate(operator: str, left: Value, right: Value) -> Value:
    """+, - or *"""
    kind, (left, right) = _numbers(operator, left, right)
    if kind.name == "decimal":
        return _calculate_decimals(operator, left, right)
    plain = Value(f"({left.sql} {operator} {right.sql})", kind)
    if kind.name not in BITS:
        return plain
    furthest = reach(left) * reach(right) if operator == "*" else reach(left) + reach(right)
    if furthest < 1 << BITS[kind.name] - 1:
        return noted(plain, reach=furthest)
    wide = f"CAST({left.sql} AS {'HUGEINT' if kind == LONG else 'BIGINT'})"
    if operator == "*":
        return wrapped(f"{wide} * {right.sql}", kind, is_huge=kind == LONG)
    # A sum of several wraps around once, which comes to the same.
    total = f"{getattr(left, 'unwrapped', None) or wide} {operator} {right.sql}"
    return noted(wrapped(total, kind, is_huge=kind == LONG), unwrapped=total)


def _calculate_decimals(operator: str, left: Value, right: Value) -> Value:
    (left_whole, left_scale), (right_whole, right_scale) = _digits(left), _digits(right)
    if operator == "*":
        whole, scale = left_whole + right_whole + 1, left_scale + right_scale
    else:
        whole, scale = max(left_whole, right_whole) + 1, max(left_scale, right_scale)
    kind = _decimal(whole, scale)
    if whole + scale <= _FAST_DIGITS:
        return typed(f"{left.sql} {operator} {right.sql}", kind)
    # DuckDB keeps to 18 digits, and overflows there, unless an operand has more.
    exact = f"CAST($0 AS DECIMAL(38,{left_scale})) {operator} $1"
    if whole + scale <= MAX_DIGITS:
        return fill(f"CAST({exact} AS {kind.sql})", kind, left, right)
    if operator != "*":
        return _first_that_fits(kind, left, right, exact, f"CAST($0 AS {kind.sql}) {operator} CAST($1 AS {kind.sql})")
    # Multiplied in parts, fewer digits of the fraction take up room. The parts share a sign, so cutting one is safe.
    kept = max(left_scale, right_scale, kind.scale + 1)
    fractions = f"trunc(CAST($0 % 1 AS DECIMAL(38,{left_scale})) * ($1 % 1), {kept})"
    parts = f"CAST(trunc($0) AS DECIMAL(38,0)) * $1 + CAST(trunc($1) AS DECIMAL(38,0)) * ($0 % 1) + {fractions}"
    ways = [exact, parts] if scale < MAX_DIGITS else []
    return _first_that_fits(kind, left, right, *ways, "CAST(CAST($0 AS DOUBLE) * $1 AS VARCHAR)")


def _first_that_fits(kind: Type, left: Value, right: Value, *ways: str) -> Value:
    return fill(f"coalesce({', '.join(f'TRY(CAST({way} AS {kind.sql}))' for way in ways)})", kind, left, right)


def _unless_zero(divisor: Value) -> str:
    return "$1" if known(divisor) not in (UNKNOWN, 0) else "nullif($1, 0)"


def _divide(left: Value, right: Value) -> Value:
    kind, numbers = _numbers("/", left, right)
    if kind.name != "decimal":
        return fill(f"($0 / {_unless_zero(right)})", DOUBLE, *(cast(each, DOUBLE) for each in (left, right)))
    (left_whole, left_scale), (right_whole, right_scale) = map(_digits, numbers)
    scale = max(_LEAST_SCALE, left_scale + right_whole + right_scale + 1)
    return quotient(numbers[0], numbers[1], _decimal(left_whole + right_scale, scale))


def quotient(left: Value, right: Value, kind: Type) -> Value:
    """DuckDB divides decimals as doubles, so their digits are divided as whole numbers, and rounded half up."""
    top, bottom = _unscaled("$0", left.type), _unscaled("$1", right.type)
    near = "CAST(CAST($0 AS DOUBLE) / nullif($1, 0) AS VARCHAR)"
    shift = kind.scale - left.type.scale + right.type.scale
    if not 0 <= shift < MAX_DIGITS - 1 or kind.scale >= MAX_DIGITS:
        return _first_that_fits(kind, left, right, near)
    doubled = f"{top} * {2 * 10**shift} // nullif({bottom}, 0)"
    digits = f"CAST(({doubled} + CASE WHEN ($0 < 0) = ($1 < 0) THEN 1 ELSE -1 END) // 2 AS DECIMAL(38,0))"
    exact = f"{digits} * {Decimal(1).scaleb(-kind.scale):f}"
    if sum(_digits(left)) + shift < MAX_DIGITS:
        return fill(f"TRY_CAST({exact} AS {kind.sql})", kind, left, right)
    return _first_that_fits(kind, left, right, exact, near)


def _unscaled(slot: str, kind: Type) -> str:
    if kind.precision + kind.scale > MAX_DIGITS:
        return f"CAST(replace(CAST({slot} AS VARCHAR), '.', '') AS HUGEINT)"
    scaled = f"CAST({slot} AS DECIMAL(38,{kind.scale})) * {10**kind.scale}" if kind.scale else slot
    return f"CAST({scaled} AS HUGEINT)"


def _remainder(left: Value, right: Value) -> Value:
    kind, numbers = _numbers("%", left, right)
    if kind.name in BITS:
        # The least number of a type overflows when it is divided by -1.
        divisor = "$1" if known(right) not in (UNKNOWN, 0, -1) else "CASE $1 WHEN -1 THEN 1 ELSE nullif($1, 0) END"
        return fill(f"CAST($0 % {divisor} AS {kind.sql})", kind, *numbers)
    if kind.name == "decimal":
        wholes, scales = zip(*map(_digits, numbers), strict=True)
        numbers, kind = unified(*numbers), _decimal(min(wholes), max(scales))
    return fill(f"CAST($0 % {_unless_zero(right)} AS {kind.sql})", kind, *numbers)


def _positive_remainder(left: Value, right: Value) -> Value:
    def lifted(rest: Value, divisor: Value) -> Value:
        return fill("CASE WHEN $0 < 0 AND $1 > 0 THEN $0 + $1 ELSE $0 END", rest.type, rest, divisor)

    def body(left: Value, right: Value) -> Value:
        result = lifted(*unified(_remainder(left, right), right))
        return typed(result.sql, result.type)

    return let(body, *_numbers("pMod()", left, right)[1])


def later(time: Value, count: Value, sign: str) -> Value:
    """Days for a date, and milliseconds for a timestamp."""
    if time.type == DATE:
        return fill(f"($0 {sign} $1)", DATE, time, fitted(count, "integer", "a number of days"))
    return fill(f"($0 {sign} to_milliseconds($1))", TIMESTAMP, time, fitted(count, "integral", "a duration"))


def _add(left: Value, right: Value) -> Value:
    names = {left.type.name, right.type.name}
    if "array" in names:
        both = unified(*(each if each.type.name in ("array", "null") else _boxed(each) for each in (left, right)))
        return Value(f"({listed(both, ' || ')})", both[0].type)
    if "string" in names:
        return fill("($0 || $1)", STRING, *(fitted(each, "string", "an operand of +") for each in (left, right)))
    if names & set(TIMES):
        return later(left, right, "+") if left.type.name in TIMES else later(right, left, "+")
    return null(NULL) if names == {"null"} else calculate("+", left, right)


def _boxed(item: Value) -> Value:
    return Value(f"[{item.sql}]", types.array(item.type))


def _subtract(left: Value, right: Value) -> Value:
    if right.type.name not in TIMES:
        return later(left, right, "-") if left.type.name in TIMES else calculate("-", left, right)
    times = unified(*(fitted(each, "datetime", "an operand of -") for each in (left, right)))
    if times[0].type == DATE:
        return noted(fill("CAST($0 - $1 AS INTEGER)", INTEGER, *times), reach=2**22)
    return noted(fill("(epoch_ms($0) - epoch_ms($1))", LONG, *times), reach=2**49)


def negate(value: Value) -> Value:
    value = fitted(value, "number", "an operand of -")
    if value.type.name in BITS:
        return calculate("-", literal(0, value.type), value)
    return Value(f"(-{value.sql})", value.type)


def _bitwise(template: str, logical: str) -> Builder:
    def build(*operands: Value) -> Value:
        if common_type(*(each.type for each in operands)) == BOOLEAN:
            return fill(f"($0 {logical} $1)", BOOLEAN, *unified(*operands))
        whole = unified(*(fitted(each, "integral", "an operand of a bitwise operator") for each in operands))
        return fill(template, whole[0].type, *whole)

    return build


FUNCTIONS = (
    Function("+", "any any?", by_count(lambda value: fitted(value, "number", "an operand of +"), _add)),
    Function("-", "any any?", by_count(negate, _subtract)),
    Function("add", "any any", _add),
    Function("minus", "any any", _subtract),
    Function("negate", "number", negate),
    Function("* multiply", "any any", lambda left, right: calculate("*", left, right)),
    Function("/ divide", "any any", _divide),
    Function("% mod", "any any", _remainder),
    Function("pMod", "any any", _positive_remainder),
    Function("& bitwiseAnd", "any any", _bitwise("($0 & $1)", "AND")),
    Function("| bitwiseOr", "any any", _bitwise("($0 | $1)", "OR")),
    Function("^ bitwiseXor", "any any", _bitwise("xor($0, $1)", "<>")),
)
