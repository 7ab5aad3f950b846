"""Values as ADF sees them, which is as JSON: their text, their equality and their members."""

import base64
import datetime as dt
import json
import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeGuard

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.sql.json import spelled

Number = int | float | Decimal
MISSING: Any = object()
MAX_TEXT = 104_857_600
_SHOWN = 80
_BASE64 = re.compile(r"[A-Za-z0-9+/]*+={0,2}")
_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Mistake(SqlpipeError):
    """An error in an expression, at the character `position` once that is known."""

    def __init__(self, message: str, hint: str = "", position: int | None = None) -> None:
        super().__init__(message, hint=hint)
        self.position = position


def is_array(value: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def is_number(value: Any) -> TypeGuard[Number]:
    return isinstance(value, Number) and not isinstance(value, bool)


def seen(value: Any) -> Any:
    """A native value in JSON's terms. A container is left whole: its members are converted as they are read."""
    match value:
        case str() | int() | float() | None:
            return value
        case Decimal() if not value.is_finite():
            return float(value)
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else value
        case dt.datetime():
            utc = value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
            return f"{seen(utc.date())[:10]}T{seen(utc.time())}Z"
        case dt.date():
            return f"{value.isoformat()}T00:00:00Z"
        case dt.time():
            return value.strftime("%H:%M:%S.%f").rstrip("0").rstrip(".")
        case dt.timedelta():
            days, rest = divmod(abs(value), dt.timedelta(days=1))
            return "-" * (value.days < 0) + f"{days}." * bool(days) + seen((dt.datetime.min + rest).time())
        case bytes():
            return base64.b64encode(value).decode()
        case Mapping() | Sequence():
            return value
    return str(value)


def binary(content: bytes, media_type: str = "application/octet-stream") -> dict[str, str]:
    """Bytes travel through JSON in this envelope, and so does XML."""
    return {"$content-type": media_type, "$content": base64.b64encode(content).decode()}


def is_binary(value: Any) -> bool:
    if not (isinstance(value, Mapping) and "$content-type" in value and "$content" in value):
        return False
    return isinstance(content := value["$content"], str) and len(content) % 4 == 0 and bool(_BASE64.fullmatch(content))


def to_bytes(value: Any) -> bytes:
    return base64.b64decode(value["$content"]) if is_binary(value) else to_text(value).encode()


def to_text(value: Any) -> str:
    """ADF's string()."""
    match value := seen(value):
        case str():
            return value
        case None:
            return ""
        case int():
            return str(value)
        case float() | Decimal():
            return _fraction(value)
    return to_bytes(value).decode(errors="replace") if is_binary(value) else "".join(_json(value))


def _fraction(value: float | Decimal) -> str:
    """As .NET prints a double: the shortest digits, with an exponent from 1E+15 and below 0.0001."""
    if not math.isfinite(value):
        return json.dumps(float(value))
    if isinstance(value, float):
        exact = Decimal(repr(value))
        if value and not -5 < exact.adjusted() < 15:
            return f"{_fraction(exact.scaleb(-exact.adjusted()))}E{exact.adjusted():+03}"
        value = exact
    digits = format(value, "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _json(value: Any) -> Iterator[str]:
    return spelled(value, _json_scalar, to_text, "")


def _json_scalar(value: Any) -> str:
    if not isinstance(value := seen(value), float | Decimal):
        return _quoted(value)
    digits = _fraction(value)
    return digits + ".0" * digits.lstrip("-").isdigit() if math.isfinite(value) else _quoted(digits)


def shown(value: Any) -> str:
    """A value, shortened for a message. Text is never cut, since half of a secret could not be masked."""
    if isinstance(value, str):
        return f"'{value}'" if len(value) <= _SHOWN else f"<text of {len(value):,} characters>"
    text = ""
    for piece in _json(value):
        if len(text) + len(piece) > _SHOWN:
            return f"{text}..."
        text += piece
    return text


def identity(value: Any) -> Hashable:
    """Equal for the values that ADF calls equal."""
    value = seen(value)
    if isinstance(value, Mapping):
        return frozenset((name, identity(item)) for name, item in value.items())
    if is_array(value):
        return tuple(map(identity, value))
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    scalar: Hashable = value
    return scalar


def equal(left: Any, right: Any) -> bool:
    if type(left) is type(right) and isinstance(left, str | int):
        return bool(left == right)
    if is_array(left) or is_array(right):
        return is_array(left) and is_array(right) and len(left) == len(right) and all(map(equal, left, right))
    return isinstance(left, Mapping) == isinstance(right, Mapping) and identity(left) == identity(right)


def member(owner: Mapping[str, Any], name: str) -> Any:
    """The member of that name in any letter case, or MISSING."""
    if name in owner:
        return seen(owner[name])
    lowered = name.lower()
    return next((seen(owner[key]) for key in owner if str(key).lower() == lowered), MISSING)


def check_length(length: int) -> None:
    if length > MAX_TEXT:
        raise Mistake(f"the text would be longer than the limit of {MAX_TEXT:,} characters")
