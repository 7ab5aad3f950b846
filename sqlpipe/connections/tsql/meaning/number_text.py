"""Numbers as text: CONVERT's styles, and FORMAT's .NET patterns."""

import re

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, once
from sqlpipe.connections.tsql.types import MONEY, NVARCHAR, VARCHAR
from sqlpipe.sql.values import string

_LITERAL = r"""(?:'[^']*'|\\.|[^0#.,;'\\])*"""
_CUSTOM = re.compile(rf"({_LITERAL})([0#][0#,]*(?<!,))?(?:\.(0*)(#*))?({_LITERAL})")


def styled(engine: Engine, value: Value, style: int | None) -> str:
    if value.type.name in MONEY:
        return formatted(engine, value, {1: "N2", 2: "F4", 126: "F4"}.get(style or 0, "F2")).sql
    if not value.type.is_float:
        # DuckDB leaves out the 0 of 0.5 in a type that has no room for it.
        is_fraction = value.type.digits == value.type.scale
        return f"CAST({f'CAST({value} AS DECIMAL(38, {value.type.scale}))' if is_fraction else value} AS TEXT)"
    if (digits := {0: 5, 1: 7, 2: 15, 3: 16}.get(style or 0)) is None:
        raise refuse(f"CONVERT style {style} of a float")

    def shortest(scientific: Value) -> Value:
        long = rf"regexp_replace({scientific}, 'e([+-])(\d\d)$', 'e\1' || '0' || '\2')"
        if style:
            return Value(long, VARCHAR)
        plain = f"CAST(CAST(CAST({scientific} AS DOUBLE PRECISION) AS DECIMAL(18, 10)) AS TEXT)"
        trimmed = rf"regexp_replace({long}, '\.?0+e', 'e')"
        is_plain = f"CAST(split_part({scientific}, 'e', 2) AS INTEGER) BETWEEN -4 AND 5"
        return Value(
            f"CASE WHEN {is_plain} THEN rtrim(rtrim({plain}, '0'), '.') ELSE {trimmed} END",
            VARCHAR,
        )

    return once(engine, shortest, Value(engine("scientific", value, digits), VARCHAR)).sql


def formatted(engine: Engine, value: Value, pattern: str) -> Value:
    """FORMAT of a number, in the culture en-US."""
    if re.fullmatch(r"[^;'\"\\]+(;[^;'\"\\]+){1,2}", pattern):
        return once(engine, lambda number: _in_sections(engine, number, *pattern.split(";")), value)
    negative = None
    if standard := re.fullmatch(r"([NFPCD])(\d?\d?)", pattern.upper()):
        letter, count = standard[1], int(standard[2] or (1 if standard[1] == "D" else 2))
        if letter == "D" and not value.type.is_integer:
            return Value(engine.cast("NULL", NVARCHAR), NVARCHAR)
        digits = ("0" if letter == "F" else "#,0") + "." + "0" * count
        pattern = {"D": "0" * (count or 1), "P": f"{digits}%", "C": f"${digits}"}.get(letter, digits)
        negative = ("($", ")") if letter == "C" else None
    if re.fullmatch(r"[A-Za-z]\d*", pattern):
        raise refuse(f"the FORMAT pattern '{pattern}'")
    if not (custom := _CUSTOM.fullmatch(pattern)):
        return _masked(engine, value, pattern)
    before, whole, required, optional, after = (part or "" for part in custom.groups())
    places, width = len(required + optional), len(whole.replace(",", "").lstrip("#"))
    is_percent = "%" in re.sub(r"'[^']*'|\\.", "", before + after)
    before, after = (re.sub(r"'([^']*)'|\\(.)", r"\1\2", part) for part in (before, after))
    negative = negative or (f"-{before}", after)

    def build(rounded: Value) -> Value:
        digits = f"CAST(abs({rounded}) AS TEXT)"
        left = f"ltrim(split_part({digits}, '.', 1), '0')"
        left = f"repeat('0', {width} - length({left})) || {left}" if width else left
        if "," in whole:
            left = rf"ltrim(reverse(regexp_replace(reverse({left}), '(\d\d\d)', '\1,', 'g')), ',')"
        right = f"regexp_replace(split_part({digits}, '.', 2), '0{{0,{len(optional)}}}$', '')"
        body = f"{left} || rtrim('.' || {right}, '.')" if places else left
        sides = [
            f"CASE WHEN {rounded} < 0 THEN {string(signed)} ELSE {string(plain)} END"
            for signed, plain in zip(negative, (before, after), strict=True)
        ]
        return Value(f"({sides[0]} || {body} || {sides[1]})", NVARCHAR)

    scaled = f"CAST({value} AS DECIMAL(38, {min(places + 2, 18)})) * 100" if is_percent else value.sql
    return once(engine, build, Value(f"CAST({scaled} AS DECIMAL(38, {min(places, 18)}))", value.type))


def _in_sections(engine: Engine, value: Value, positive: str, negative: str, zero: str = "") -> Value:
    """A pattern such as `0.0;(0.0);-`. A number that its section rounds to nothing counts as zero."""

    def shown(section: str, number: Value) -> str:
        return formatted(engine, number, section).sql if re.search("[0#]", section) else string(section)

    branches = []
    for section, number in ((positive, value.sql), (negative, f"(- {value})")):
        places = len(re.findall("[0#]", section.partition(".")[2])) + 2 * ("%" in section)
        branches.append(f"WHEN {number} >= 0.{'0' * places}5 THEN {shown(section, Value(number, value.type))}")
    nothing = shown(zero or positive, Value("0", value.type))
    return Value(f"CASE {' '.join(branches)} WHEN {value} IS NOT NULL THEN {nothing} END", NVARCHAR)


def _masked(engine: Engine, value: Value, pattern: str) -> Value:
    """A pattern such as 000-00-0000, whose digits fill its places from the right."""
    if not re.fullmatch(r"[0#][-0# /:()]*|\([-0# /:()]*", pattern):
        raise refuse(f"the FORMAT pattern '{pattern}'")
    places = re.sub("[^0#]", "", pattern)

    def build(rounded: Value) -> Value:
        digits = f"ltrim(CAST(abs({rounded}) AS TEXT), '0')"
        backwards = f"reverse(repeat('0', {len(places.lstrip('#'))} - length({digits})) || {digits})"
        pieces, remaining = [], len(places)
        for run in re.findall("[0#]+|[^0#]+", pattern):
            if run[0] in "0#":
                limit = "" if remaining == len(places) else f", {len(run)}"
                remaining -= len(run)
                pieces.append(f"reverse(substr({backwards}, {remaining + 1}{limit}))")
            else:
                pieces.append(string(run))
        return Value(f"(CASE WHEN {rounded} < 0 THEN '-' ELSE '' END || {' || '.join(pieces)})", NVARCHAR)

    return once(engine, build, Value(f"CAST({value} AS DECIMAL(38, 0))", value.type))
