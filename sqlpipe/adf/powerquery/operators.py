"""M's operators. Null equals null, and text beside a number or a time is read as one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast, literal
from sqlpipe.adf.dataflow.expressions.functions.arithmetic import calculate
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, fill, known, listed
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import ANY, BOOLEAN, DATE, DOUBLE, LONG, NULL, STRING, TIMESTAMP
from sqlpipe.adf.powerquery.conversions import alike, convert
from sqlpipe.adf.powerquery.values import DURATION, TIME, family, scalar

_MOMENTS = {"date": DATE, "datetime": TIMESTAMP, "time": TIME}
_TIMES = {
    **{
        f"{name} {sign} duration": (f"CAST($0 {sign} $1 AS {kind.sql})", kind)
        for name, kind in _MOMENTS.items()
        for sign in "+-"
    },
    **{f"duration + {name}": (f"CAST($1 + $0 AS {kind.sql})", kind) for name, kind in _MOMENTS.items()},
    **{f"duration {sign} duration": (f"($0 {sign} $1)", DURATION) for sign in "+-"},
    **{
        f"{a} - {b}": ("(CAST($0 AS TIMESTAMP) - $1)", DURATION)
        for a in ("date", "datetime")
        for b in ("date", "datetime")
    },
    "time - time": ("to_seconds(epoch($0) - epoch($1))", DURATION),
    "duration * number": ("to_seconds(epoch($0) * $1)", DURATION),
    "number * duration": ("to_seconds($0 * epoch($1))", DURATION),
    "duration / number": ("to_seconds(epoch($0) / nullif($1, 0))", DURATION),
    "duration / duration": ("(epoch($0) / epoch($1))", DOUBLE),
    "date & time": ("($0 + $1)", TIMESTAMP),
}


def chained(signs: Sequence[str], operands: Sequence[Any], culture: str) -> Any:
    if set(signs) == {"&"} and all(isinstance(each, list) for each in operands):
        return [item for each in operands for item in each]
    values = [scalar(each) for each in operands]
    if signs[0] in ("and", "or"):
        return Value(f"({listed([logical(each) for each in values], f' {signs[0].upper()} ')})", BOOLEAN)
    if any(each.type == ANY for each in values):
        return UNDECIDED
    if signs[0] == "??":
        values = alike(*values)
        return Value(f"coalesce({listed(values)})", values[0].type)
    result = values[0]
    for sign, operand in zip(signs, values[1:], strict=True):
        result = _OPERATORS[sign](result, operand, culture)
    return result


def signed(sign: str, value: Value, culture: str) -> Value:
    if sign == "not":
        return Value(f"(NOT {logical(value).sql})", BOOLEAN)
    if isinstance(number := known(value), int | float) and value.type != BOOLEAN:
        return literal(-number if sign == "-" else number)
    return scalar(chained(["*"], [value, literal(int(f"{sign}1"))], culture))


def logical(value: Any) -> Value:
    if (found := scalar(value)).type not in (BOOLEAN, NULL, ANY):
        raise Mistake(f"a condition must be logical, not {family(found.type)}", "Compare it with something.")
    return cast(found, BOOLEAN)


def chosen(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """The last result is for when no condition holds."""
    *thens, otherwise = alike(*results)
    cases = " ".join(f"WHEN {when.sql} THEN {then.sql}" for when, then in zip(conditions, thens, strict=True))
    return Value(f"CASE {cases} ELSE {otherwise.sql} END", otherwise.type)


def comparable(left: Value, right: Value, culture: str) -> list[Value]:
    """As text was read, it may have lost the type that the editor saw: in a workbook or JSON, for example."""
    other = right.type if left.type == STRING else left.type
    if STRING in (left.type, right.type) and other not in (STRING, NULL):
        return [convert(each, DOUBLE if family(other) == "number" else other, culture) for each in (left, right)]
    return (
        [left, right]
        if left.type.name in types.INTEGRALS and right.type.name in types.INTEGRALS
        else alike(left, right)
    )


def equal(left: Value, right: Value, culture: str, *, negated: bool = False) -> Value:
    """Never null."""
    if ANY in (left.type, right.type):
        return UNDECIDED
    if UNKNOWN not in (known(left), known(right)) and (left.type == right.type or NULL in (left.type, right.type)):
        return literal((known(left) == known(right)) != negated)
    if NULL in (left.type, right.type):
        return Value(f"({(right if left.type == NULL else left).sql} IS {'NOT ' * negated}NULL)", BOOLEAN)
    kinds = {family(left.type), family(right.type)}
    is_text_column = any(each.type == STRING and known(each) is UNKNOWN for each in (left, right))
    if len(kinds) > 1 and kinds != {"date", "datetime"} and not is_text_column:
        return literal(negated)
    return _compare("IS DISTINCT FROM" if negated else "IS NOT DISTINCT FROM", left, right, culture)


def _compare(sign: str, left: Value, right: Value, culture: str) -> Value:
    return Value(f"({listed(comparable(left, right, culture), f' {sign} ')})", BOOLEAN)


def _calculate(sign: str, left: Value, right: Value, culture: str) -> Value:
    kinds = [family(each.type) for each in (left, right)]
    if "null" in kinds:
        return literal(None)
    if found := _TIMES.get(f"{kinds[0]} {sign} {kinds[1]}"):
        return fill(*found, left, right)
    if sign == "&":
        if kinds == ["list", "list"]:
            both = alike(left, right)
            return fill("list_concat($0, $1)", both[0].type, *both)
        return fill("($0 || $1)", STRING, *(convert(each, STRING, culture) for each in (left, right)))
    if not {*kinds} <= {"number", "text"}:
        raise Mistake(f"{sign} cannot be applied to {kinds[0]} and {kinds[1]}")
    left, right = (convert(each, DOUBLE, culture) if each.type == STRING else each for each in (left, right))
    if sign != "/" and left.type.name in types.INTEGRALS and right.type.name in types.INTEGRALS:
        # Spark's would wrap around.
        return fill(f"($0 {sign} $1)", LONG, cast(left, LONG), right)
    if sign != "/" and not {left.type.name, right.type.name} & {"float", "double"}:
        return calculate(sign, left, right)
    return fill(f"($0 {sign} $1)", DOUBLE, cast(left, DOUBLE), cast(right, DOUBLE))


_OPERATORS: dict[str, Callable[[Value, Value, str], Value]] = {
    "=": equal,
    "<>": partial(equal, negated=True),
    **{sign: partial(_compare, sign) for sign in ("<", "<=", ">", ">=")},
    **{sign: partial(_calculate, sign) for sign in "+-*/&"},
}
