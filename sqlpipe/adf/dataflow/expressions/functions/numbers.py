"""Mathematical functions and rounding."""

from decimal import Decimal

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, by_count, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, noted, null, reach, typed
from sqlpipe.adf.dataflow.expressions.widening import BITS, FLOATS, as_decimal
from sqlpipe.adf.dataflow.scope import ROW, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import BOOLEAN, DOUBLE, LONG
from sqlpipe.sql.types import MAX_DIGITS

UP, DOWN, CEILING, FLOOR, HALF_UP, HALF_DOWN, HALF_EVEN, UNNECESSARY = range(1, 9)
_AWAY_FROM_ZERO = {
    UP: "{size} > {below}",
    DOWN: "FALSE",
    CEILING: "$0 > 0 AND {size} > {below}",
    FLOOR: "$0 < 0 AND {size} > {below}",
    HALF_UP: "{size} >= {middle}",
    HALF_DOWN: "{size} > {middle}",
    HALF_EVEN: "{size} > {middle} OR {size} = {middle} AND {is_odd}",
    UNNECESSARY: "CASE WHEN {size} > {below} THEN error('round() would change a number, which its mode 8 forbids') END",
}
_SAME = "acos asin atan cbrt cos cosh degrees exp radians sin sinh sqrt tan tanh"


def rounded(value: Value, scale: int | None = 0, mode: int | None = HALF_UP) -> Value:
    if scale is None or mode is None:
        return null(value.type)
    if mode not in _AWAY_FROM_ZERO:
        raise Mistake(f"{mode} is not a rounding mode", "The modes are 1 to 8.")
    if value.type.name in FLOATS:
        return cast(_round_double(cast(value, DOUBLE), scale, mode), value.type)
    if scale >= value.type.scale:
        return value
    exact = _round_decimal(cast(value, as_decimal(value.type)), max(scale, 2 - MAX_DIGITS), mode)
    return exact if value.type.name == "decimal" else cast(exact, value.type)


def _round_double(value: Value, scale: int, mode: int) -> Value:
    """Java rounds a double's shortest spelling, so 1.005 is a tie. It is the double nearest to the tie, too."""
    if (scale, mode) == (0, HALF_UP):
        return fill("(round($0) + 0)", DOUBLE, value)
    power = f"1e{min(abs(scale), 308)}"
    up, down = (f"* {power}", f"/ {power}")[:: 1 if scale >= 0 else -1]
    steps = f"floor(abs($0) {up})"
    if mode not in (HALF_UP, HALF_DOWN, HALF_EVEN):
        steps = f"(round(abs($0) {up}) - CAST(round(abs($0) {up}) {down} > abs($0) AS INTEGER))"
    marks = {"below": f"{steps} {down}", "middle": f"({steps} + 0.5) {down}", "is_odd": f"{steps} % 2 = 1"}
    away = _AWAY_FROM_ZERO[mode].format(size="abs($0)", **marks)
    result = f"sign($0) * ({steps} + CASE WHEN {away} THEN 1 ELSE 0 END) {down} + 0"
    return fill(f"CASE WHEN abs($0) < 4e{max(15 - scale, -300)} THEN {result} ELSE $0 END", DOUBLE, value)


def _round_decimal(value: Value, scale: int, mode: int) -> Value:
    whole = max(value.type.precision - value.type.scale, -scale) + 1
    kind = types.decimal(min(whole + max(scale, 0), MAX_DIGITS), max(scale, 0))
    if mode == HALF_UP and scale >= 0:
        return typed(f"round({value.sql}, {scale})", kind)
    unit = Decimal(1).scaleb(-scale)
    rest = f"abs($0) % {unit:f}"
    away = _AWAY_FROM_ZERO[mode].format(
        size=rest, below=0, middle=f"{unit / 2:f}", is_odd=f"abs($0) % {2 * unit:f} >= {unit:f}"
    )
    below = f"CAST(abs($0) - {rest} AS {kind.sql})"
    result = f"sign($0) * ({below} + CASE WHEN {away} THEN {unit:f} ELSE 0 END)"
    return fill(f"TRY_CAST({result} AS {kind.sql})", kind, value)


def _to_whole(function: str) -> Builder:
    def build(value: Value) -> Value:
        if value.type.name != "decimal":
            return cast(value if value.type.name in BITS else fill(f"{function}($0)", value.type, value), LONG)
        digits = min(value.type.precision - value.type.scale + bool(value.type.scale), MAX_DIGITS)
        return typed(f"{function}({value.sql})", types.decimal(digits, 0))

    return build


def _absolute(value: Value) -> Value:
    if value.type.name in BITS and reach(value) >= 1 << BITS[value.type.name] - 1:
        # The least number of a type has no opposite, and stays as it is.
        return fill(f"CASE WHEN $0 < -{reach(value) - 1} THEN $0 ELSE abs($0) END", value.type, value)
    return fill("abs($0)", value.type, value)


def _random(seed: Value | None = None) -> Value:
    """With a seed, a row gets the same number on every run, though not the one that Spark would give it."""
    if seed is None:
        return Value("random()", DOUBLE)
    number = fill(f"((hash(CAST($0 AS BIGINT), {ROW}) >> 11) / {2**53})", DOUBLE, seed)
    return noted(number, reads=frozenset(["random()"]))


FUNCTIONS = (
    *(Function(name, "double", sql(f"{name}($0)", DOUBLE)) for name in _SAME.split()),
    Function("abs", "number", _absolute),
    Function("atan2", "double double", sql("atan2($0 + 0, $1 + 0)", DOUBLE)),
    Function("power", "double double", sql("power($0, $1)", DOUBLE)),
    Function("log10", "double", sql("CASE WHEN $0 > 0 THEN log10($0) END", DOUBLE)),
    Function(
        "log",
        "double double?",
        by_count(
            sql("CASE WHEN $0 > 0 THEN ln($0) END", DOUBLE),
            sql("CASE WHEN $0 > 0 AND $1 > 0 THEN ln($0) / ln($1) END", DOUBLE),
        ),
    ),
    Function("factorial", "integer", sql("CASE WHEN $0 BETWEEN 0 AND 20 THEN CAST(factorial($0) AS BIGINT) END", LONG)),
    Function("ceil", "number", _to_whole("ceil")),
    Function("floor", "number", _to_whole("floor")),
    Function("round", "number integer!? integer!?", rounded),
    Function("isNan", "double", sql("coalesce(isnan($0), FALSE)", BOOLEAN)),
    Function("random", "integral?", _random),
)
