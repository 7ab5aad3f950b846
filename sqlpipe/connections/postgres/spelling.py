"""Turns Postgres's text for a value into the hub's value, and back. DuckDB does so, a batch at a time."""

from typing import TYPE_CHECKING

from sqlpipe.connections import streams
from sqlpipe.connections.postgres import types
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types as hub
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

_ARRAY_ITEM = string(r'(?s)"(?:[^"\\]|\\.)*"|[^,{}]+')


def parse(texts: "pa.Array", column: Column) -> "pa.Array":
    return streams.compute(texts, _parsed("v", column.type), column)


def _parsed(text: str, kind: str) -> str:
    if inner := types.element(kind):
        unescaped = r"regexp_replace(item[2:-2], '(?s)\\(.)', '\1', 'g')"
        item = f"""CASE WHEN item[1] = '"' THEN {unescaped} ELSE nullif(item, 'NULL') END"""
        items = f"list_transform(regexp_extract_all({text}, {_ARRAY_ITEM}), lambda item: {_parsed(item, inner)})"
        refusal = "an array with several dimensions, or not numbered from 1, is no list; declare it text in 'columns'"
        return f"CASE WHEN {text}[1] = '[' OR {text}[2] = '{{' THEN error({string(refusal)}) ELSE {items} END"
    if hub.family(kind) == "time":
        return rf"CAST(regexp_replace({text}, '^(\S+)(.*) BC$', '\1 (BC)\2') AS {kind})"
    if kind == "INTERVAL":
        return _interval(text)
    if kind == "BLOB":
        return f"from_hex(({text})[3:])"
    # Arrow has no time with a zone.
    return text if kind == "TIME WITH TIME ZONE" else f"CAST({text} AS {kind})"


def _interval(text: str) -> str:
    def number(pattern: str) -> str:
        return f"CAST(coalesce(nullif(regexp_extract({text}, '{pattern}', 1), ''), '0') AS DECIMAL(18,6))"

    years, months, days = (number(rf"(-?\d+) {unit}") for unit in ("year", "mon", "day"))
    hours, minutes, seconds = map(number, (r"(\d+):", r":(\d+):", r":\d+:([\d.]+)"))
    clock = f"CAST({hours} AS BIGINT) * 3600000000 + CAST({minutes} AS BIGINT) * 60000000"
    micros = f"({clock} + CAST({seconds} * 1000000 AS BIGINT)) * if(regexp_matches({text}, '-\\d+:'), -1, 1)"
    span = f"to_months(CAST({years} AS INTEGER) * 12 + CAST({months} AS INTEGER)) + to_days(CAST({days} AS INTEGER))"
    return (
        f"CASE WHEN {text} LIKE '%infinity' OR {hours} > 2562046 THEN error({text} || ' is too long an interval') "
        f"WHEN {text} IS NOT NULL THEN {span} + to_microseconds({micros}) END"
    )


def spell(values: "pa.Array", column: Column) -> "pa.Array":
    return streams.compute(values, _spelled(f"CAST(v AS {column.type})", column.type), column)


def _spelled(value: str, kind: str) -> str:
    text = f"CAST({value} AS VARCHAR)"
    if inner := types.element(kind):
        escaped = rf"""regexp_replace({_spelled("item", inner)}, '["\\]', '\\\0', 'g')"""
        items = f"""list_transform({value}, lambda item: coalesce('"' || {escaped} || '"', 'NULL'))"""
        return f"'{{' || array_to_string({items}, ',') || '}}'"
    if types.from_hub(kind) == "jsonb":
        return f"CAST(to_json({value}) AS VARCHAR)"
    if kind.endswith("_NS"):
        is_finer = rf"regexp_matches({text}, '\.\d{{7}}')"
        return (
            f"CASE WHEN {is_finer} THEN error({text} || ' is finer than the microseconds of Postgres') ELSE {text} END"
        )
    if hub.family(kind) == "time":
        return rf"regexp_replace({text}, ' \(BC\)(.*)', '\1 BC')"
    return f"'\\x' || hex({value})" if kind == "BLOB" else text
