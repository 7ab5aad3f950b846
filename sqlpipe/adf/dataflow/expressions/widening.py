"""The type in which values of different types meet, as Spark chooses it."""

from functools import reduce

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.sql.types import MAX_DIGITS

BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
FLOATS = ("float", "double")
TIMES = ("date", "timestamp")
_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 20}


def common_type(*kinds: Type) -> Type:
    return types.ANY if types.ANY in kinds else reduce(_wider, kinds, types.NULL)


def as_decimal(kind: Type) -> Type:
    return kind if kind.name == "decimal" else types.decimal(_DIGITS[kind.name], 0)


def _wider(first: Type, second: Type) -> Type:
    names = {first.name, second.name}
    if first == second or "null" in names:
        kind = second if first == types.NULL else first
        return Type(kind.name, kind.precision, kind.scale) if kind.format and not kind.parts else kind
    if names <= set(types.NUMBERS):
        return _wider_number(first, second)
    if names == set(TIMES):
        return types.TIMESTAMP
    if "string" in names and not (first.parts or second.parts):
        return types.STRING
    if names == {"struct"}:
        spelled = {name.lower(): name for name in first.names}
        members = first.members
        for name, kind in second.members.items():
            name = spelled.get(name.lower(), name)
            members[name] = common_type(members.get(name, types.NULL), kind)
        return types.struct(members)
    if len(names) == 1:
        return Type(first.name, parts=tuple(map(common_type, first.parts, second.parts)))
    raise Mistake(f"{first} and {second} cannot be mixed", "Convert one of them, with toString() for example.")


def _wider_number(first: Type, second: Type) -> Type:
    narrow, wide = sorted((first, second), key=lambda kind: types.NUMBERS.index(kind.name))
    if wide.name != "decimal":
        return types.DOUBLE if narrow.name == "decimal" else Type(wide.name)
    narrow = as_decimal(narrow)
    scale = max(narrow.scale, wide.scale)
    whole = max(narrow.precision - narrow.scale, wide.precision - wide.scale)
    # Past the limit, digits are taken from the fraction, so that no value is lost whole.
    return types.decimal(min(whole + scale, MAX_DIGITS), min(scale, MAX_DIGITS - whole))
