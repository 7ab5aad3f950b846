"""Functions of text and of bytes."""

import re

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import notations
from sqlpipe.sql.transpile.spark.casts import INFINITY, bytes_of, cast, double, integer, text
from sqlpipe.sql.transpile.spark.numbers import rounded_units
from sqlpipe.sql.transpile.spark.target import TARGET, or_failure, plain, quoted, rule
from sqlpipe.sql.transpile.target import Call, Operand

_SPACES = "' " + "".join(f"\\u{code:04X}" for code in notations.TRIMMED) + "'"
# Letters with no single capital wait in code points that Unicode keeps for such inner use.
_HIDDEN = "".join(f"\\uFDD{index}" for index in range(len(notations.EXPANDING)))
_SIDES = {"trim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"}
_RENAMED = {"starts_with": "startswith", "ends_with": "endswith"}

TARGET.rules |= {"encode": "CAST({0} AS BINARY)", "from_base64": "unbase64({0})"}


@rule("lower", "upper")
def case_of(call: Call, value: Operand) -> str:
    return recased(call.name, text(value))


def recased(function: str, value: str) -> str:
    """One letter for one: Java would write ß as SS."""
    if function == "lower":
        return f"lower(replace(replace({value}, 'İ', 'i'), 'Σ', 'σ'))"  # noqa: RUF001
    changed = f"upper(translate({value}, 'ß{notations.EXPANDING}', 'ẞ{_HIDDEN}'))"
    exact = f"translate({changed}, '{_HIDDEN}', '{notations.EXPANDING}')"
    # Spark's translate is slow, and ASCII has no need of it.
    return f"CASE WHEN octet_length({value}) = length({value}) THEN upper({value}) ELSE {exact} END"


@rule(*_SIDES)
def trim(call: Call, value: Operand, characters: Operand | None = None) -> str:
    return f"trim({_SIDES[call.name]} {text(characters) if characters else _SPACES} FROM {text(value)})"


@rule("replace", "translate", "reverse", "ascii", "concat_ws", *_RENAMED)
def same_meaning(call: Call, *values: Operand) -> str:
    return f"{_RENAMED.get(call.name, call.name)}({', '.join(map(text, values))})"


@rule("concat", exp.DPipe, "list_concat")
def concat(call: Call, *values: Operand) -> str:
    """The functions pass over a NULL, and the operator does not."""
    parts = ", ".join(cast(value, call.type) for value in values)
    if call.name == "dpipe":
        return f"concat({parts})"
    if call.type == "VARCHAR":
        return f"concat_ws('', {parts})"
    if not call.type.endswith("[]"):
        raise call.refuse(f"of {call.type}")
    return f"flatten(array_compact(array({parts})))"


@rule("length", "array_length")
def length(call: Call, value: Operand) -> str:
    return plain(f"array_size({value})" if value.type.endswith("[]") else f"length({text(value)})", "BIGINT")


@rule("strlen", "octet_length", "bit_length")
def size(call: Call, value: Operand) -> str:
    return plain(f"{'bit_length' if call.name == 'bit_length' else 'octet_length'}({bytes_of(value)})", call.type)


@rule("strpos")
def position(call: Call, value: Operand, part: Operand) -> str:
    return plain(f"instr({text(value)}, {text(part)})", "BIGINT")


@rule("left", "right")
def end(call: Call, value: Operand, count: Operand) -> str:
    """A negative count is how many to leave out."""
    whole, number = text(value), str(integer(count))
    if isinstance(count.constant, int) and count.constant >= 0:
        return f"{call.name}({whole}, {number})"
    number = f"CASE WHEN {number} < 0 THEN length({whole}) + {number} ELSE {number} END"
    return f"CASE WHEN {number} IS NOT NULL THEN {call.name}({whole}, {number}) END"


@rule("repeat")
def repeat(call: Call, value: Operand, count: Operand) -> str:
    return f"repeat({text(value)}, {integer(count)})"


@rule("lpad", "rpad")
def pad(call: Call, value: Operand, width: Operand, filler: Operand) -> str:
    return f"{call.name}({text(value)}, {integer(width)}, {text(filler)})"


def from_start(index: Operand, size: str) -> str:
    """A negative index counts from the end."""
    number = integer(index)
    if isinstance(index.constant, int):
        return number if index.constant >= 0 else f"({size} + {number} + 1)"
    return f"CASE WHEN {number} < 0 THEN {size} + {number} + 1 ELSE {number} END"


@rule("substring")
def substring(call: Call, value: Operand, start: Operand, count: Operand | None = None) -> str:
    """Places before the first count towards the length, and a negative length goes backwards."""
    whole = text(value)
    first = from_start(start, f"length({whole})")
    if count is None:
        return f"substring({whole}, CASE WHEN {first} < 1 THEN 1 ELSE {first} END)"
    if all(isinstance(each.constant, int) and each.constant > 0 for each in (start, count)):
        return f"substring({whole}, {first}, {integer(count)})"
    low = f"{first} + least({integer(count)}, 0)"
    return f"substring({whole}, greatest({low}, 1), {low} + abs({integer(count)}) - greatest({low}, 1))"


@rule("string_split")
def split(call: Call, value: Operand, separator: Operand) -> str:
    """Spark splits by a pattern. A NULL separator splits nothing."""
    whole, between = text(value), text(separator)
    if separator.constant:
        return f"split({whole}, {quoted(re.escape(separator.constant))})"
    parts = rf"split({whole}, regexp_replace({between}, '\\p{{Punct}}', '\\\\$0'))"
    known = f"WHEN {whole} IS NOT NULL THEN coalesce({parts}, array({whole}))"
    return f"CASE WHEN {whole} || {between} = '' THEN array() {known} END"


@rule("split_part")
def split_part(call: Call, value: Operand, separator: Operand, index: Operand) -> str:
    whole, between, number = text(value), text(separator), integer(index)
    sql = f"split_part({whole}, {between}, {number})"
    if separator.constant and index.constant:
        return sql
    letter = substring(call, whole, number, Operand("1", "INTEGER", 1))
    return f"CASE WHEN {number} = 0 THEN left({whole} || {between}, 0) WHEN {between} = '' THEN {letter} ELSE {sql} END"


@rule("unicode")
def code_point(call: Call, value: Operand) -> str:
    return f"CASE WHEN {text(value)} = '' THEN -1 ELSE ascii({text(value)}) END"


@rule("chr")
def character(call: Call, code: Operand) -> str:
    """Spark's own takes the code modulo 256."""
    if isinstance(code.constant, int) and 0 <= code.constant < 256:
        return f"chr({code})"
    return f"substring(decode(unhex('00000020' || lpad(hex({integer(code)}), 8, '0')), 'UTF-32'), 2)"


@rule("md5", "sha1", "sha256")
def digest(call: Call, value: Operand) -> str:
    return f"sha2({bytes_of(value)}, 256)" if call.name == "sha256" else f"{call.name}({bytes_of(value)})"


@rule("hex", "to_hex")
def hexadecimal(call: Call, value: Operand) -> str:
    if value.type not in ("VARCHAR", "BLOB", "TINYINT", "SMALLINT", "INTEGER", "BIGINT"):
        raise call.refuse(f"of {value.type}")
    return f"hex({value})"


@rule("unhex", "from_hex")
def unhex(call: Call, value: Operand) -> str:
    return or_failure(f"unhex({text(value)})", text(value), "not hexadecimal")


@rule("to_base64", "base64")
def base64(call: Call, value: Operand) -> str:
    return rf"replace(base64({bytes_of(value)}), '\r\n', '')"


@rule("decode")
def decode(call: Call, value: Operand, mending: Operand | None = None) -> str:
    """It fails on bytes that are not UTF-8, and mends none."""
    return f"decode({bytes_of(value)}, 'UTF-8')"


@rule("levenshtein", "editdist3")
def distance(call: Call, one: Operand, other: Operand) -> str:
    return plain(f"levenshtein({text(one)}, {text(other)})", call.type)


@rule("format", "printf")
def format_(call: Call, form: Operand, *values: Operand) -> str:
    """Plain fields, zero padding, hexadecimal, fixed decimals and thousands."""
    return notations.formatted(call, form, values, quoted, _field)


def _field(form: str, value: Operand) -> str | None:
    is_whole = value.type in types.INTEGERS
    if is_whole and form == "{:,}":
        return _thousands(text(value), "$")
    if is_whole and (found := re.fullmatch(r"%(0\d+|)([dxX])|\{:(0\d+)d?\}", form)) and form != "%d":
        code = f"%{found[1] or found[3] or ''}{found[2] or 'd'}"
        return f"CASE WHEN {value} IS NOT NULL THEN format_string('{code}', {cast(value, 'BIGINT')}) END"
    fixed = re.fullmatch(r"%()\.(\d)f|\{:(,?)\.(\d)f\}", form)
    if fixed and not is_whole and types.family(value.type) == "number":
        return _fixed(double(value), int(fixed[2] or fixed[4]), fixed[3] or "")
    is_plain = form in ("{}", "%d") if is_whole else form in ("{}", "%s") and value.type in ("VARCHAR", "DATE")
    return text(value) if is_plain else None


def _thousands(digits: str, end: str) -> str:
    return rf"regexp_replace({digits}, '(\\d)(?=(\\d{{3}})+{end})', '$1,')"


def _fixed(number: Operand, places: int, comma: str) -> str:
    """The fraction is rounded apart from the whole part, so that both stay exact."""
    size = f"abs({number})"
    exact = str(cast(Operand(f"{size} - {size} % 1" if places else f"rint({size})", "DOUBLE"), "HUGEINT"))
    if places:
        units = rounded_units(f"({size} % 1)", places, ties_to_even=True)
        exact = f"CAST({exact} AS DECIMAL(27,0)) + CAST({units} / 1e{places}D AS DECIMAL({places + 1},{places}))"
    digits = _thousands(f"CAST({exact} AS STRING)", "[.]" if places else "$") if comma else f"CAST({exact} AS STRING)"
    signed = f"IF(CAST({number} AS STRING) LIKE '-%', '-', '') || {digits}"
    return f"CASE WHEN {size} < {INFINITY} THEN {signed} ELSE {text(number)} END"
