"""Numbers, and the conversions and comparisons of any value."""

import math
import re

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast, literal
from sqlpipe.adf.dataflow.expressions.table import Builder, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, listed
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, DOUBLE, INTEGRALS, LONG, STRING, Type
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, only
from sqlpipe.adf.powerquery.conversions import alike, convert, culture
from sqlpipe.adf.powerquery.values import TYPES, Context

CONSTANTS = {"Number.PI": math.pi, "Number.E": math.e, "#nan": math.nan, "Number.NaN": math.nan, "#infinity": math.inf}
CONSTANTS |= {"Number.PositiveInfinity": math.inf, "Number.NegativeInfinity": -math.inf}
_NAN = "CAST('NaN' AS DOUBLE)"
# DuckDB fails outside a function's domain, where M gives NaN.
_LN = f"CASE WHEN $0 > 0 THEN {{}}($0) WHEN $0 = 0 THEN CAST('-Infinity' AS DOUBLE) WHEN $0 < 0 THEN {_NAN} END"
_OF_DOUBLES = {
    **{name: f"{name.lower()}($0)" for name in ("Exp", "Atan", "Sinh", "Cosh", "Tanh")},
    **{name: f"CASE WHEN isinf($0) THEN {_NAN} ELSE {name.lower()}($0) END" for name in ("Sin", "Cos", "Tan")},
    **{name: f"CASE WHEN abs($0) > 1 THEN {_NAN} ELSE {name.lower()}($0) END" for name in ("Asin", "Acos")},
    "Sqrt": f"CASE WHEN $0 < 0 THEN {_NAN} ELSE sqrt($0) END",
    "Ln": _LN.format("ln"),
    "Log10": _LN.format("log10"),
}
_AWAY = "sign($0) * ceil(abs($0))"
_ROUNDINGS = {"Up": "ceil($0)", "Down": "floor($0)", "AwayFromZero": _AWAY, "TowardZero": "trunc($0)"}
_TIES = ("floor($0 + 0.5)", "ceil($0 - 0.5)", "round($0)", "sign($0) * ceil(abs($0) - 0.5)", "round_even($0, 0)")
"""By RoundingMode."""
_SOURCES = "Text Number Double Decimal Single Currency Percentage Int64 Int32 Int16 Int8 Byte Logical Time Duration"


def _rounded(template: str, number: Value, digits: int | None = None) -> Value:
    if number.type.name in INTEGRALS and (digits or 0) >= 0:
        return number
    scale, value = literal(10.0 ** min(abs(digits or 0), 300)), cast(number, DOUBLE)
    if not digits:
        result = fill(f"({template})", DOUBLE, value)
    else:
        there, back = "*/" if digits > 0 else "/*"
        # 1.1 * 100 is a little over 110.
        whole = fill(f"({template})", DOUBLE, fill(f"round($0 {there} $1, 9)", DOUBLE, value, scale))
        result = fill(f"($0 {back} $1)", DOUBLE, whole, scale)
    return cast(fill("($0 + 0)", DOUBLE, result), number.type)


def _round(number: Value, digits: int | None = None, mode: int | None = None) -> Value:
    only(f"the rounding mode {mode}", mode, *range(len(_TIES)))
    return _rounded(_TIES[-1 if mode is None else mode], number, digits)


def _rounding(template: str) -> Builder:
    return lambda number, digits=None: _rounded(template, number, digits)


def _log(number: Value, base: Value | None = None) -> Value:
    logs = [fill(_OF_DOUBLES["Ln"], DOUBLE, each) for each in (number, base) if each]
    return Value(f"({listed(logs, ' / ')})", DOUBLE)


def _mod(left: Value, right: Value) -> Value:
    both = alike(left, right)
    return fill("($0 % $1)", both[0].type, *both)


def _divide(left: Value, right: Value) -> Value:
    is_whole = left.type.name in INTEGRALS and right.type.name in INTEGRALS
    return fill(f"TRY_CAST({'$0 // $1' if is_whole else 'trunc($0 / $1)'} AS BIGINT)", LONG, left, right)


def _to_text(context: Context, number: Value, format: str | None = None, name: str | None = None) -> Value:
    if not format or format in "Gg":
        return convert(number, STRING, name or context.culture)
    found = re.fullmatch(r"([DFN])(\d{0,2})", format.upper())
    if not found or culture(name or context.culture).point != ".":
        raise NotBuilt(f"the number format '{format}'", "Dn, Fn and Nn are, in cultures with a decimal point.")
    if found[1] == "D":
        return fill(f"printf('%.{found[2] or 1}d', $0)", STRING, convert(number, LONG))
    digits = int(found[2] or 2)
    spelled = f"format('{{:{',' * (found[1] == 'N')}.{digits}f}}', $0)"
    return fill(spelled, STRING, _rounded("round($0)", cast(number, DOUBLE), digits))


def conversion(kind: Type) -> Builder:
    def build(context: Context, value: Value, name: str | None = None) -> Value:
        if name:
            culture(name)
        return convert(value, kind, name or context.culture)

    return build


def _nullable_equals(context: Context, left: Value, right: Value) -> Value:
    return fill("($0 = $1)", BOOLEAN, *operators.comparable(left, right, context.culture))


FUNCTIONS = (
    *(Entry(f"Number.{name}", "double", sql(template, DOUBLE)) for name, template in _OF_DOUBLES.items()),
    *(Entry(f"Number.Round{name}", "number whole!?", _rounding(template)) for name, template in _ROUNDINGS.items()),
    Entry("Number.Round", "number whole!? whole!?", _round),
    Entry("Number.Abs", "number", lambda number: fill("abs($0)", number.type, number)),
    Entry("Number.Sign", "number", sql("sign($0)", types.BYTE)),
    Entry("Number.Atan2", "double double", sql("atan2($0, $1)", DOUBLE)),
    Entry("Number.Power", "double double", sql("power($0, $1)", DOUBLE)),
    Entry("Number.Log", "double double?", _log),
    Entry("Number.Mod", "number number", _mod),
    Entry("Number.IntegerDivide", "number number", _divide),
    Entry("Number.IsEven", "number", sql("($0 % 2 = 0)", BOOLEAN)),
    Entry("Number.IsOdd", "number", sql("(abs($0 % 2) = 1)", BOOLEAN)),
    Entry("Number.IsNaN", "double", sql("isnan($0)", BOOLEAN)),
    Entry("Number.ToText", "scope number text!? text!?", _to_text),
    Entry("Logical.ToText", "logical", sql("CAST($0 AS VARCHAR)", STRING)),
    *(Entry(f"{name}.From", "scope any text!?", conversion(TYPES[f"{name}.Type"])) for name in _SOURCES.split()),
    *(
        Entry(f"{name}.FromText", "scope text text!?", conversion(TYPES[f"{name}.Type"]))
        for name in ("Number", "Logical", "Time", "Duration")
    ),
    Entry("Value.Equals", "scope any any", lambda context, left, right: operators.equal(left, right, context.culture)),
    Entry("Value.NullableEquals", "scope any any", _nullable_equals),
)
