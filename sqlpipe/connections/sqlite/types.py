"""SQLite's declared types, to and from the hub's. A declared type is only a hint, so a read checks the values too."""

import datetime as dt
import re
from decimal import Decimal
from typing import Any

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types

SYSTEM = "sqlite"
REAL_DIGITS = 15
_JULIAN_YEAR_1, _JULIAN_1970, _JULIAN_YEAR_10000 = 1721425, 2440587.5, 5373484
_MOST_SECONDS = 1e11
"""A later time since 1970 is taken to be in milliseconds."""
# The words of a declared type decide what SQLite converts on the way in: TEXT keeps `1.0` as it is, and BLOB anything.
_FROM_HUB = {
    "BOOLEAN": "BOOLEAN",
    "FLOAT": "REAL",
    "DOUBLE": "REAL",
    "BLOB": "BLOB",
    "DATE": "DATE",
    "TIME": "TIME",
    "TIME WITH TIME ZONE": "TIMETZ",
    types.TIMESTAMPTZ: "TIMESTAMPTZ",
    "INTERVAL": "INTERVAL",
    "UUID": "UUID",
    "JSON": "JSON TEXT",
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMP"), "TIMESTAMP"),
}
_TO_HUB = {native: hub for hub, native in _FROM_HUB.items()} | {
    "BOOL": "BOOLEAN",
    "DATETIME": "TIMESTAMP",
    "JSON": "JSON",
    types.TIMESTAMPTZ: types.TIMESTAMPTZ,
}
_BY_AFFINITY = {"INTEGER": "BIGINT", "TEXT": "VARCHAR", "BLOB": "VARCHAR", "REAL": "DOUBLE", "NUMERIC": "DOUBLE"}
_DATE, _CLOCK, _ZONE = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?", r"(Z|[+-]\d\d(:?\d\d)?)"
_SHAPES = {
    "DATE": _DATE,
    "TIMESTAMP": f"{_DATE}([T ]{_CLOCK})?",
    types.TIMESTAMPTZ: f"{_DATE}[T ]{_CLOCK}{_ZONE}",
    "TIME": r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?|24:00:00",
    "TIME WITH TIME ZONE": r"\d\d:\d\d:\d\d(\.\d{1,6})?[+-]\d\d(:\d\d){0,2}",
    "INTERVAL": r"(?=.)(-?\d+ (year|month|day)s? ?)*(-?\d+:\d\d:\d\d(\.\d{1,6})?)?",
    "UUID": r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
}
_FAR_TIME = re.compile(r"-?infinity|(\d{5,}-\d\d-\d\d|\d{4,}-\d\d-\d\d \(BC\))( [\d:.+]+)?")
_PATTERNS = {name: re.compile(shape, re.ASCII) for name, shape in _SHAPES.items()}


def affinity(native: str) -> str:
    words = {"INT": "INTEGER", "CHAR|CLOB|TEXT": "TEXT", "BLOB|^$": "BLOB", "REAL|FLOA|DOUB": "REAL"}
    return next((name for word, name in words.items() if re.search(word, native, re.IGNORECASE)), "NUMERIC")


def column(name: str, native: str, has_default: bool = False) -> Column:
    native = native.upper()
    size = re.fullmatch(r"(?:DECIMAL|NUMERIC)(?: BLOB)? *\( *(\d+)(?: *, *(\d+))? *\)", native)
    if size and max(int(size[2] or 0), 1) <= int(size[1]) <= types.MAX_DIGITS:
        hub = f"DECIMAL({int(size[1])},{int(size[2] or 0)})"
    else:
        hub = _TO_HUB.get(native) or _BY_AFFINITY[affinity(native)]
    return Column(name, hub, native, SYSTEM, has_default)


def from_hub(hub: str) -> str:
    if hub in types.INTEGERS and types.holds("BIGINT", hub):
        return "INTEGER"
    if room := types.digits(hub):
        return f"DECIMAL{' BLOB' * (sum(room) > REAL_DIGITS)}({sum(room)},{room[1]})"
    return "JSON TEXT" if types.is_nested(hub) else _FROM_HUB.get(hub, "TEXT")


def is_long_decimal(column: Column) -> bool:
    """Its values are numbers where SQLite's hold them exactly, and otherwise text."""
    return column.native.startswith("DECIMAL BLOB")


def fits(value: Any, hub: str) -> bool:
    """Whether a stored value is exactly one of that type."""
    if room := types.digits(hub):
        number = re.fullmatch(r"-?(?:0|([1-9]\d*))(?:\.(\d*?)0*)?", text_of(value) or "", re.ASCII)
        return bool(number and len(number[1] or "") <= room[0] and len(number[2] or "") <= room[1])
    if not isinstance(value, str):
        return False
    if types.family(hub) != "time":
        return bool(_PATTERNS[hub].fullmatch(value))
    try:
        return bool(_PATTERNS[hub].fullmatch(value) and dt.datetime.fromisoformat(value))
    except ValueError:
        return False


def fits_declared(value: Any, hub: str) -> bool:
    is_far = types.family(hub) == "time" and isinstance(value, str) and _FAR_TIME.fullmatch(value)
    return bool(is_far) or fits(value, hub)


def has_shape(hub: str) -> bool:
    return hub in _SHAPES or hub.startswith("DECIMAL")


def text_of(value: Any) -> str | None:
    """SQLite's own cast keeps only 15 digits of a real."""
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return None if value is None or isinstance(value, bytes) else str(value)


def number_of(text: str | None) -> int | float | str | None:
    """How a decimal is stored."""
    if text is None:
        return None
    plain = format(Decimal(text), "f")
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    if "." not in plain:
        return int(plain) if plain.lstrip("-").isdigit() and int(plain) in types.INTEGERS["BIGINT"] else plain
    return float(plain) if len(plain.lstrip("-0.").replace(".", "")) <= REAL_DIGITS else plain


def instant(value: Any, shift: float = 0) -> str | None:
    """A time as UTC text that sorts. A number is a Julian day, or seconds or milliseconds since 1970."""
    if value is None:
        return None
    if isinstance(value, str) and _FAR_TIME.fullmatch(value):
        return "-infinity" if value.startswith("-") or "BC" in value else "infinity"
    if isinstance(value, str):
        moment = dt.datetime.fromisoformat(value)
    elif _JULIAN_YEAR_1 < value < _JULIAN_YEAR_10000:
        moment = dt.datetime.fromtimestamp((value - _JULIAN_1970) * 86400, dt.UTC)
    else:
        moment = dt.datetime.fromtimestamp(value / 1000 if value > _MOST_SECONDS else value, dt.UTC)
    offset = (moment.utcoffset() or dt.timedelta()) - dt.timedelta(seconds=shift)
    try:
        return (moment.replace(tzinfo=None) - offset).isoformat(" ", "microseconds")
    except OverflowError:
        return "-infinity" if moment.year == 1 else "infinity"


def number_order(left: str, right: str) -> int:
    return int(Decimal(left).compare(Decimal(right)))


def exactly(value: Any, hub: str) -> Any:
    """The value as a column of that type stores it. A ValueError if it would change."""
    native, text = from_hub(hub), text_of(value)
    if text is None or native in ("TEXT", "JSON TEXT", "BLOB"):
        return value if text is None else text.encode() if native == "BLOB" else text
    if not (text := text.strip()):
        return None
    if native == "REAL":
        return text if text == "NaN" else float(text)
    if native == "BOOLEAN":
        return ["0", "1", "false", "true"].index(text.lower()) % 2
    if not fits_declared(text, hub if has_shape(hub) or types.digits(hub) else "TIMESTAMP"):
        raise ValueError(text)
    return number_of(text) if types.digits(hub) else text
