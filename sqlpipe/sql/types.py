"""What is known of the hub types, which go by DuckDB's names."""

import re
from decimal import Decimal
from typing import Literal

Family = Literal["number", "time", "text", "other"]

_SIGNED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
INTEGERS = {name: range(-(2 ** (8 * 2**size - 1)), 2 ** (8 * 2**size - 1)) for size, name in enumerate(_SIGNED)}
INTEGERS |= {f"U{name}": range(2 ** (8 * 2**size)) for size, name in enumerate(_SIGNED)}
TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
_TIMES = ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS")
_FLOAT_DIGITS = {"FLOAT": 7, "DOUBLE": 15}
MAX_DIGITS = 38
_ROOM_TO_GROW = 18
USUAL = {
    "UTINYINT": "SMALLINT",
    "USMALLINT": "INTEGER",
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    "HUGEINT": "DECIMAL(38,0)",
    "UHUGEINT": "DECIMAL(38,0)",
    "TIMESTAMP_S": "TIMESTAMP",
    "TIMESTAMP_MS": "TIMESTAMP",
}
"""For each type that few systems have, the usual one that stands in for it."""


def digits(type_name: str) -> tuple[int, int] | None:
    """How many digits an exact number has before and after its point."""
    if type_name in INTEGERS:
        return len(str(INTEGERS[type_name].stop)), 0
    decimal = re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", type_name)
    return (int(decimal[1]) - int(decimal[2]), int(decimal[2])) if decimal else None


def decimal_for(largest: Decimal | None, scale: int | None) -> str:
    """The type for numbers of no declared size. Past 38 digits, or with a NaN, it is text."""
    largest, scale = largest or Decimal(0), scale or 0
    whole = max(largest.adjusted() + 1, 0) if largest else 0
    if not largest.is_finite() or whole + scale > MAX_DIGITS:
        return "VARCHAR"
    return f"DECIMAL({min(max(whole, _ROOM_TO_GROW) + scale, MAX_DIGITS)},{scale})"


def family(type_name: str) -> Family:
    if digits(type_name) or type_name in _FLOAT_DIGITS:
        return "number"
    if type_name in (*_TIMES, TIMESTAMPTZ):
        return "time"
    return "text" if type_name == "VARCHAR" else "other"


def is_nested(type_name: str) -> bool:
    return type_name.endswith("]") or type_name.startswith(("STRUCT(", "MAP(", "UNION(", "TUPLE("))


def holds(wide: str, narrow: str) -> bool:
    """Whether every value of the type `narrow` is also one of `wide`."""
    if wide == narrow:
        return True
    if wide in INTEGERS:
        inner, outer = INTEGERS.get(narrow), INTEGERS[wide]
        return inner is not None and outer.start <= inner.start and inner.stop <= outer.stop
    if wide in _FLOAT_DIGITS:
        return narrow == "FLOAT" or (narrow in INTEGERS and len(str(INTEGERS[narrow].stop)) <= _FLOAT_DIGITS[wide])
    if (room := digits(wide)) and (need := digits(narrow)):
        return room[0] >= need[0] and room[1] >= need[1]
    if wide in _TIMES and narrow in _TIMES:
        return _TIMES.index(wide) > _TIMES.index(narrow)
    if wide.endswith("[]") and narrow.endswith("[]"):
        return holds(wide[:-2], narrow[:-2])
    return wide == "VARCHAR" and narrow.startswith("ENUM(")


def widest(first: str, second: str) -> str | None:
    """A type that holds every value of both, if there is one."""
    for wide, narrow in ((first, second), (second, first)):
        if holds(wide, narrow):
            return wide
    if (one := digits(first)) and (other := digits(second)):
        whole, scale = max(one[0], other[0]), max(one[1], other[1])
        return f"DECIMAL({whole + scale},{scale})" if whole + scale <= MAX_DIGITS else None
    return "VARCHAR" if first.startswith("ENUM(") and second.startswith("ENUM(") else None
