"""Patterns for the values that DuckDB's own casts do not change. They suit both Python's `re` and RE2."""

from sqlpipe.sql import types

LONGEST_PATTERN = 12_000
"""Past this, RE2 may run out of room for its automaton, and become slow."""
_YEAR = r"[1-9]\d{3}"
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_DATE = (
    rf"{_YEAR}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|(?:[1-9]\d(?:{_FOURTH})|2000)-02-29"
)
_TIMESTAMP = rf"(?:{_DATE})[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?"
_PATTERNS = {
    "BOOLEAN": "true|false",
    "DATE": _DATE,
    "TIMESTAMP": _TIMESTAMP,
    types.TIMESTAMPTZ: rf"{_TIMESTAMP}(?:Z|[+-](?:0\d|1[0-4])(?::[0-5]\d)?)",
}


def pattern(type_name: str) -> str | None:
    room = types.digits(type_name)
    if room is None or room[0] < 2:
        return _PATTERNS.get(type_name)
    # One digit fewer than the type's leaves room for a sign, and stays inside an integer's range.
    sign, fraction = "-?" * (type_name[0] != "U"), rf"(?:\.\d{{1,{room[1]}}})?" * bool(room[1])
    return rf"{sign}[1-9]\d{{0,{room[0] - 2}}}{fraction}|{sign * bool(room[1])}0{fraction}"
