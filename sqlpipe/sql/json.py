"""Plain JSON for other programs: exact decimals as numbers, times as ISO 8601 text, lengths of time in seconds."""

import datetime as dt
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

_quoted = json.JSONEncoder(ensure_ascii=False).encode
_STEP = re.compile(r"""\[(-?\d+)\]|\['((?:[^']|'')*)'\]|\["([^"]*)"\]|\[(\*)\]|\.?([^.\[]+)""")


def path_steps(path: str) -> list[str | int]:
    """The keys and indexes of a JSONPath such as `$.a['b c'][0]`, whose `$` may be left out."""
    found = _STEP.findall(path.removeprefix("$"))
    return [int(index) if index else single.replace("''", "'") or "".join(other) for index, single, *other in found]


def pieces(value: Any) -> Iterator[str]:
    """The document a piece at a time, so that a long list is never held whole."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        yield _scalar(value)
    elif isinstance(value, Mapping):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' if index else ''}{_quoted(key if isinstance(key, str) else _scalar(key).strip(chr(34)))}: "
            yield from pieces(item)
        yield "}"
    else:
        yield "["
        for index, item in enumerate(value):
            if index:
                yield ", "
            yield from pieces(item)
        yield "]"


def dumps(value: Any) -> str:
    return "".join(pieces(value))


def _scalar(value: Any) -> str:
    match value:
        case str():
            return _quoted(value)
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float() | Decimal() if not math.isfinite(value):
            return f'"{json.dumps(float(value))}"'
        case float():
            return float.__repr__(value)
        case Decimal():
            return format(value, "f")
        case dt.timedelta():
            return repr(value.total_seconds())
        case dt.date() | dt.time():
            return f'"{value.isoformat()}"'
        case bytes():
            return f'"\\\\x{value.hex()}"'
    return _quoted(str(value))
