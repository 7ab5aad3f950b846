"""DuckDB casts that change no value. Its own round `1.7` to 2 and read `007` as 7."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.values import string

_WHOLE = r"-?(0|[1-9]\d*)"
_DATE = r"\d{4}-\d\d-\d\d"
_TIMESTAMP = _DATE + r"([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?)?"
_SHAPES = {
    "BOOLEAN": "(?i)true|false",
    "BIGINT": _WHOLE,
    "DATE": _DATE,
    "TIMESTAMP": _TIMESTAMP,
    types.TIMESTAMPTZ: _TIMESTAMP + r"(Z|[+-]\d\d(:?\d\d)?)",
}


def exact_cast(column: Column, type_name: str) -> str:
    """SQL for the column as that type, which fails if any value would change."""
    if column.type == type_name:
        return column.sql
    value = f"TRY_CAST({column.sql} AS {type_name})"
    if column.type != "VARCHAR":
        survives = f"TRY_CAST({value} AS {column.type}) IS NOT DISTINCT FROM {column.sql}"
    else:
        shape = text_shape(type_name)
        fits = f" AND regexp_full_match(trim({column.sql}), {string(shape)})" if shape else ""
        survives = f"{value} IS NOT NULL{fits} OR coalesce(trim({column.sql}), '') = ''"
    shown = f"CAST({column.sql} AS VARCHAR)"
    complaint = f"{string(f'column {column.sql}: the value ')} || {shown} || {string(f' is not a {type_name}')}"
    return f"CASE WHEN {survives} THEN {value} ELSE error({complaint}) END"


def text_shape(type_name: str) -> str | None:
    if digits := types.digits(type_name):
        return rf"\+?{_WHOLE}?(\.\d{{0,{digits[1]}}}0*)?"
    any_day = r"\d{4,}-\d\d-\d\d( \(BC\))?"
    shape = {"DATE": _DATE, "TIMESTAMP": _TIMESTAMP}.get(type_name)
    return shape and f"{shape.replace(_DATE, any_day)}|-?infinity"


def infer_types(fetch: Callable[[str], list[tuple[Any, ...]]], sql: str, columns: Sequence[Column]) -> dict[str, str]:
    """The narrowest type of each text column that all its values survive, from one scan."""
    if not columns:
        return {}
    facts = []
    for column in columns:
        value = f"nullif({column.sql}, '')"
        tests = [
            f"bool_and(regexp_full_match({value}, {string(shape)}) "
            f"AND (TRY_CAST({value} AS {name}) IS NULL) = ({value} IS NULL))"
            for name, shape in _SHAPES.items()
        ]
        decimal = string(_WHOLE + r"(\.\d+)?")
        lengths = ", ".join(f"max(length(split_part({value}, '.', {part})))" for part in (1, 2))
        facts.append(
            f"[{', '.join(tests)}], bool_and(regexp_full_match({value}, {decimal})), count({value}), {lengths}"
        )
    row, found = fetch(f"SELECT {', '.join(facts)} FROM ({sql})")[0], {}
    for index, column in enumerate(columns):
        fits, is_decimal, count, whole, scale = row[5 * index : 5 * index + 5]
        if count and any(fits):
            found[column.name] = list(_SHAPES)[fits.index(True)]
        elif count and is_decimal and whole + scale <= types.MAX_DIGITS:
            found[column.name] = f"DECIMAL({18 if whole + scale <= 18 else types.MAX_DIGITS},{scale})"
    return found
