"""A pattern for the records that DuckDB's own reader gives some types without changing a value.

One quick scan then proves that all are like the first, in place of slow ones for their shape and their types.
"""

import json
import re
from collections.abc import Mapping

from duckdb.sqltypes import DuckDBPyType

from sqlpipe.connections.formats import json_shapes as shapes
from sqlpipe.connections.formats import plain_values
from sqlpipe.connections.formats.json_shapes import Shape
from sqlpipe.sql import types

_TEXT = r'"(?:[^"\\]|\\.)*"'
_DOUBLE_DIGITS = 15
"""DuckDB reads a fraction through a double."""


class _NotPlain(Exception):
    pass


def record_pattern(fields: Mapping[str, Shape], kinds: Mapping[str, DuckDBPyType]) -> str | None:
    """Keys may come in any order, since DuckDB refuses one that is repeated."""
    try:
        pattern = rf"\s*\{{(?:{'|'.join(_members(fields, kinds))})+\}}\s*"
    except _NotPlain:
        return None
    return pattern if len(pattern) <= plain_values.LONGEST_PATTERN else None


def _members(fields: Mapping[str, Shape], kinds: Mapping[str, DuckDBPyType]) -> list[str]:
    if list(fields) != list(kinds):
        raise _NotPlain
    return [rf"\s*{_key(key)}\s*:\s*{_value(shape, kinds[key])}\s*,?" for key, shape in fields.items()]


def _key(key: str) -> str:
    spellings = dict.fromkeys(json.dumps(key, ensure_ascii=is_escaped) for is_escaped in (False, True))
    return f"(?:{'|'.join(map(re.escape, spellings))})"


def _value(shape: Shape, kind: DuckDBPyType) -> str:
    if shape == shapes.NULL:
        return "null"
    if isinstance(shape, dict) and kind.id == "struct":
        # In their first order, so that none is repeated. An empty object is not taken for a struct everywhere.
        first, *others = _members(shape, dict(kind.children))  # type: ignore[arg-type]
        return rf"(?:null|\{{{first}{''.join(f'(?:{each})?' for each in others)}\}})"
    if isinstance(shape, list) and kind.id == "list":
        item = _value(shape[0], dict(kind.children)["child"])  # type: ignore[arg-type]
        if len(item) > plain_values.LONGEST_PATTERN:
            raise _NotPlain
        return rf"(?:null|\[\s*(?:{item}\s*(?:,\s*{item}\s*)*)?\])"
    return f"(?:null|{_scalar(shape, str(kind))})"


def _scalar(shape: Shape, type_name: str) -> str:
    if shape == shapes.TEXT and type_name == "VARCHAR":
        return _TEXT
    if (room := types.digits(type_name)) and room[1]:
        type_name = f"DECIMAL({min(sum(room), _DOUBLE_DIGITS + 1)},{room[1]})"
    elif room and room[0] > 19:
        type_name = "BIGINT"
    pattern = plain_values.pattern(type_name)
    written_as = shapes.NUMBER if room else shapes.BOOLEAN if type_name == "BOOLEAN" else shapes.TEXT
    if pattern is None or shape != written_as:
        raise _NotPlain
    return f'"(?:{pattern})"' if shape == shapes.TEXT else pattern
