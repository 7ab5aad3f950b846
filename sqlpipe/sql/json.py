"""Plain JSON for other programs: exact decimals as numbers, times as ISO 8601 text, lengths of time in seconds."""

import datetime as dt
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

_quoted = json.JSONEncoder(ensure_ascii=False).encode
_FLAT = frozenset({str, int, float, bool, Decimal, dt.date, dt.datetime, type(None)})
_STEP = re.compile(r"""\[(-?\d+)\]|\['((?:[^']|'')*)'\]|\["([^"]*)"\]|\[(\*)\]|\.?([^.\[]+)""")


def path_steps(path: str) -> list[str | int]:
    """The keys and indexes of a JSONPath such as `$.a['b c'][0]`, whose `$` may be left out."""
    found = _STEP.findall(path.removeprefix("$"))
    return [int(index) if index else single.replace("''", "'") or "".join(other) for index, single, *other in found]


def pieces(value: Any) -> Iterator[str]:
    """The document a piece at a time, so that a long list is never held whole."""
    return spelled(value, _scalar, _key, " ")


def dumps(value: Any) -> str:
    return "".join(pieces(value))


def spelled(value: Any, scalar: Callable[[Any], str], key: Callable[[Any], str], gap: str) -> Iterator[str]:
    """`scalar` gives a value's JSON, and `key` a key's text. `gap` follows each comma and colon."""
    if type(value) is tuple and _FLAT.issuperset(map(type, value)):
        # A query's row, of which there may be millions.
        yield f"[{f',{gap}'.join(map(scalar, value))}]"
    elif isinstance(value, str | bytes) or not isinstance(value, Iterable):
        yield scalar(value)
    elif isinstance(value, Mapping):
        yield "{"
        for index, (name, item) in enumerate(value.items()):
            yield f"{',' + gap if index else ''}{_quoted(key(name))}:{gap}"
            yield from spelled(item, scalar, key, gap)
        yield "}"
    else:
        yield "["
        for index, item in enumerate(value):
            if index:
                yield "," + gap
            yield from spelled(item, scalar, key, gap)
        yield "]"


def _key(key: Any) -> str:
    return key if isinstance(key, str) else _scalar(key).strip('"')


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
