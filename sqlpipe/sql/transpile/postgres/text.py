"""Functions of text on Postgres."""

import re

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import notations
from sqlpipe.sql.transpile.postgres.casts import cast, double, exact_value, integer, plain, text
from sqlpipe.sql.transpile.postgres.target import rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.values import string

_SPACES = "U&' " + "".join(f"\\{code:04X}" for code in notations.TRIMMED) + "'"
# Those with no single capital wait in code points that Unicode keeps for such inner use.
_HIDDEN = "".join(f"\\FDD{index}" for index in range(len(notations.EXPANDING)))


@rule("lower", "upper")
def case_of(call: Call, value: Operand) -> str:
    return recased(call.name, text(value)) if call.is_exact else f"{call.name}({text(value)})"


def recased(function: str, value: str) -> str:
    """By ICU, whatever the database's locale, but one letter for one: ICU would write ß as SS."""
    if function == "lower":
        return f"""(lower(translate({value}, 'İΣ', 'iσ') COLLATE "und-x-icu") COLLATE "C")"""  # noqa: RUF001
    changed = f"""upper(translate({value}, 'ß{notations.EXPANDING}', U&'ẞ{_HIDDEN}') COLLATE "und-x-icu")"""
    return f"""(translate({changed}, U&'{_HIDDEN}', '{notations.EXPANDING}') COLLATE "C")"""


@rule("trim", "ltrim", "rtrim")
def trim(call: Call, value: Operand, characters: Operand | None = None) -> str:
    """DuckDB trims every kind of space, such as the no-break one."""
    return (
        f"{'btrim' if call.name == 'trim' else call.name}({text(value)}, {text(characters) if characters else _SPACES})"
    )


@rule("replace", "translate", "reverse", "md5", "starts_with", "ascii", "concat_ws")
def same_name(call: Call, *values: Operand) -> str:
    return f"{call.name}({', '.join(map(text, values))})"


@rule("concat", exp.DPipe)
def concat(call: Call, *values: Operand) -> str:
    if call.type.endswith("[]") and len(values) == 2:
        left, right = (cast(value, call.type) for value in values)
        joined = f"array_cat({left}, {right})"
        return (
            joined
            if call.name == "concat"
            else f"CASE WHEN {left} IS NOT NULL AND {right} IS NOT NULL THEN {joined} END"
        )
    return f"concat({', '.join(map(text, values))})" if call.name == "concat" else " || ".join(map(text, values))


@rule("length", "array_length")
def length(call: Call, value: Operand) -> str:
    return plain(f"cardinality({value})" if value.type.endswith("[]") else f"length({text(value)})", "BIGINT")


@rule("strlen", "octet_length", "bit_length")
def size(call: Call, value: Operand) -> str:
    return plain(f"{'bit_length' if call.name == 'bit_length' else 'octet_length'}({value})", call.type)


@rule("strpos")
def position(call: Call, value: Operand, part: Operand) -> str:
    return plain(f"strpos({text(value)}, {text(part)})", "BIGINT")


@rule("ends_with")
def ends_with(call: Call, value: Operand, end: Operand) -> str:
    return f"right({text(value)}, length({text(end)})) = {text(end)}"


@rule("left", "right", "repeat")
def counted(call: Call, value: Operand, count: Operand) -> str:
    return f"{call.name}({text(value)}, {integer(count)})"


@rule("lpad", "rpad")
def pad(call: Call, value: Operand, width: Operand, filler: Operand) -> str:
    return f"{call.name}({text(value)}, {integer(width)}, {text(filler)})"


@rule("substring")
def substring(call: Call, value: Operand, start: Operand, count: Operand | None = None) -> str:
    """A negative start counts from the end, and a negative length goes backwards."""
    whole, first = text(value), str(integer(start))
    if not (isinstance(start.constant, int) and start.constant >= 0):
        first = f"CASE WHEN {first} < 0 THEN length({whole}) + {first} + 1 ELSE {first} END"
    if count is None or (isinstance(count.constant, int) and count.constant >= 0):
        return f"substr({whole}, {first}{f', {integer(count)}' if count else ''})"
    return f"substr({whole}, {first} + least({integer(count)}, 0), abs({integer(count)}))"


@rule("string_split")
def split(call: Call, value: Operand, separator: Operand) -> str:
    """Empty text is one empty part, and an empty separator splits characters."""
    whole, between = text(value), text(separator)
    if separator.constant:
        return f"CASE WHEN {whole} = '' THEN ARRAY[''] ELSE string_to_array({whole}, {between}) END"
    is_one = f"{whole} = '' AND {between} <> '' OR {between} IS NULL AND {whole} IS NOT NULL"
    parts = f"string_to_array({whole}, nullif({between}, ''))"
    return f"CASE WHEN {is_one} THEN ARRAY[{plain(whole, 'VARCHAR')}] ELSE {parts} END"


@rule("split_part")
def split_part(call: Call, value: Operand, separator: Operand, index: Operand) -> str:
    whole, between, number = text(value), text(separator), integer(index)
    sql = f"split_part({whole}, {between}, {number})"
    if separator.constant and index.constant:
        return sql
    letter = f"substr({whole}, CASE WHEN {number} < 0 THEN length({whole}) + {number} + 1 ELSE {number} END, 1)"
    return f"CASE WHEN {number} = 0 THEN left({whole} || {between}, 0) WHEN {between} = '' THEN {letter} ELSE {sql} END"


@rule("unicode")
def code_point(call: Call, value: Operand) -> str:
    return f"CASE WHEN {text(value)} = '' THEN -1 ELSE ascii({text(value)}) END"


@rule("chr")
def character(call: Call, code: Operand) -> str:
    return f"chr({integer(code)})"


@rule("sha256")
def sha256(call: Call, value: Operand) -> str:
    return f"encode(sha256(convert_to({text(value)}, 'UTF8')), 'hex')"


@rule("hex", "to_hex")
def hexadecimal(call: Call, value: Operand) -> str:
    if value.type == "VARCHAR":
        return f"upper(encode(convert_to({value}, 'UTF8'), 'hex'))"
    if value.type not in ("SMALLINT", "INTEGER", "BIGINT"):
        raise call.refuse(f"of {value.type}")
    return f"upper(to_hex({cast(value, 'BIGINT')}))"


@rule("nfc_normalize")
def normalize(call: Call, value: Operand) -> str:
    return f"normalize({text(value)}, NFC)"


@rule("format", "printf")
def format_(call: Call, form: Operand, *values: Operand) -> str:
    """Plain fields, zero padding, fixed decimals and thousands."""
    return notations.formatted(call, form, values, string, _field)


def _half_to_even(number: str, places: int) -> str:
    exact = exact_value(number)
    return (
        f"CASE WHEN abs({exact} * 1e{places}) % 2 = 0.5 THEN trunc({exact}, {places}) ELSE round({exact}, {places}) END"
    )


def _field(form: str, value: Operand) -> str | None:
    is_whole = value.type in types.INTEGERS
    if is_whole and (padded := re.fullmatch(r"%0(\d+)d|\{:0(\d+)d?\}", form)):
        digits, width = f"CAST(abs({value}) AS text)", padded[1] or padded[2]
        room = f"greatest(length({digits}), {width} - CAST({value} < 0 AS integer))"
        return f"CASE WHEN {value} < 0 THEN '-' ELSE '' END || lpad({digits}, {room}, '0')"
    fixed = re.fullmatch(r"%()\.([0-6])f|\{:(,?)\.([0-6])f\}", form)
    if (is_whole and form == "{:,}") or (fixed and not is_whole and types.family(value.type) == "number"):
        whole = "999," * 12 + "990" if "," in form else "9" * 38 + "0"
        places = int(fixed[2] or fixed[4]) if fixed else 0
        number = value if is_whole else _half_to_even(double(value), places)
        return f"to_char({number}, 'FM{whole}{'.' * bool(places)}{'0' * places}')"
    is_plain = form in ("{}", "%d") if is_whole else form in ("{}", "%s") and value.type in ("VARCHAR", "DATE")
    return text(value) if is_plain else None
