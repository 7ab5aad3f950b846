"""The types that JSON's own numbers and strings survive, from one scan."""

import re
from collections.abc import Sequence

from sqlpipe.connections.session import Session
from sqlpipe.sql import types
from sqlpipe.sql.casts import significant

_SAMPLE_ROWS = 100
_DATE = r"\d{4}-\d\d-\d\d"
_TIMESTAMP = _DATE + r"[T ]\d\d:\d\d:\d\d(\.\d{1,6}0*)?"
_TIMES = {"DATE": _DATE, "TIMESTAMP": _TIMESTAMP, types.TIMESTAMPTZ: _TIMESTAMP + r"(Z|[+-]\d\d(:?\d\d)?)"}


def infer(session: Session, rows: str, numbers: Sequence[str], strings: Sequence[str]) -> dict[str, str]:
    """For these text columns of a SELECT, whose names need no quotes. One that stays text is left out."""
    facts = {name: _number_type(name) for name in numbers}
    if strings:
        firsts = ", ".join(f"any_value({name})" for name in strings)
        for name, first in zip(
            strings, session.fetch(f"SELECT {firsts} FROM ({rows} LIMIT {_SAMPLE_ROWS})")[0], strict=True
        ):
            if kinds := [kind for kind, shape in _TIMES.items() if first is None or re.fullmatch(shape, first)]:
                facts[name] = _time_type(name, kinds)
    found = session.fetch(f"SELECT {', '.join(facts.values())} FROM ({rows})")[0] if facts else ()
    return {
        name: kind
        for name, kind in zip(facts, found, strict=True)
        if kind and (kind != "DOUBLE" or _are_doubles(session, name, rows))
    }


def _number_type(text: str) -> str:
    """An aggregate that names the exact type of some numbers, or else DOUBLE."""
    mark = f"greatest(strpos({text}, 'e'), strpos({text}, 'E'))"
    power = f"if({mark} > 0, coalesce(TRY_CAST({text}[{mark} + 1:] AS SMALLINT), 999), 0)"
    end, point = f"if({mark} > 0, {mark} - 1, strlen({text}))", f"strpos({text}, '.')"
    whole = f"greatest(max(if({point} > 0, {point} - 1, {end}) - starts_with({text}, '-')::INTEGER + {power}), 1)"
    scale = f"greatest(max(if({point} > 0, {end} - {point}, 0) - {power}), 0)"
    # A letter sorts after every digit, so NaN and Infinity are at one end.
    is_special = f"max({text}) > ':' OR bool_or({text} >= '-:' AND {text} < '.')"
    return (
        f"CASE WHEN {is_special} OR {whole} + {scale} > {types.MAX_DIGITS} THEN 'DOUBLE' "
        f"WHEN {scale} = 0 AND count({text}) = count(TRY_CAST({text} AS BIGINT)) THEN 'BIGINT' "
        f"ELSE format('DECIMAL({{}},{{}})', if({whole} + {scale} <= 18, 18, {types.MAX_DIGITS}), {scale}) END"
    )


def _time_type(text: str, kinds: list[str]) -> str:
    """An aggregate that names the type of strings that are all ISO 8601 times of one kind. JSON has no such type."""
    times = {
        kind: f"if(regexp_full_match({text}, '{_TIMES[kind]}'), TRY_CAST({text} AS {kind}), NULL)" for kind in kinds
    }
    tests = (f"WHEN count({text}) = count({time}) THEN '{kind}'" for kind, time in times.items())
    return f"CASE {' '.join(tests)} END"


def _are_doubles(session: Session, number: str, rows: str) -> bool:
    differs = f"{significant(number)} <> {significant(f'{number}::DOUBLE::VARCHAR')}"
    return not session.fetch(f"SELECT 1 FROM ({rows}) WHERE regexp_matches({number}, '\\d') AND {differs} LIMIT 1")
