"""Functions of text. Positions count characters, from 1."""

import re

from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, sql
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, fill, known, listed, literal
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, DOUBLE, INTEGER, STRING, array

_LONGEST = 2**28
_EMPTY, _SPACE = literal(""), literal(" ")
_BOTH_READINGS = "Write ltrim(rtrim(text, c), c) to keep it there, or translate(text, c, '') to remove it."
_SOUNDS = ("ABCDEFGIJKLMNOPQRSTUVXYZHW", "012301202245501262301202")
_position = sql("CAST(strpos($0, $1) AS INTEGER)", INTEGER, _LONGEST)
_replace = sql("replace($0, $1, $2)", STRING)


def _is_at_least(value: Value, least: int) -> bool:
    return isinstance(number := known(value), int) and number >= least


def _count(value: Value) -> Value:
    """DuckDB counts a negative length from the other end."""
    return value if _is_at_least(value, 0) else fill("CASE WHEN $0 < 0 THEN 0 ELSE $0 END", INTEGER, value)


def _concat(*parts: Value) -> Value:
    return Value(f"({listed([cast(each, STRING) for each in parts], ' || ')})", STRING)


def _concat_with(separator: Value, *parts: Value) -> Value:
    if not any(each.type.name == "array" for each in parts):
        return Value(f"concat_ws({listed([separator, *(cast(each, STRING) for each in parts)])})", STRING)
    lists = [
        cast(each, array(STRING)).sql if each.type.name == "array" else f"[{cast(each, STRING).sql}]" for each in parts
    ]
    present = Value(f"list_filter(list_concat({', '.join(lists)}), lambda _x: _x IS NOT NULL)", array(STRING))
    return _joined(present, separator)


def _joined(parts: Value, separator: Value) -> Value:
    if known(separator) not in (UNKNOWN, None):
        return fill("array_to_string($0, $1)", STRING, parts, separator)
    # DuckDB takes only a constant as the separator.
    return fill(
        "substring(array_to_string(list_transform($0, lambda _x: $1 || _x), ''), length($1) + 1)",
        STRING,
        parts,
        separator,
    )


def _substring(text: Value, start: Value, count: Value | None = None) -> Value:
    if not _is_at_least(start, 1):
        start = fill("CASE WHEN $0 = 0 THEN 1 ELSE $0 END", INTEGER, start)
    return (
        fill("substring($0, $1, $2)", STRING, text, start, _count(count))
        if count
        else fill("substring($0, $1)", STRING, text, start)
    )


def _substring_index(text: Value, delimiter: Value, count: Value) -> Value:
    parts = (
        "CASE WHEN $1 = '' THEN [left($0, 0 * $2)] WHEN $2 < 0 THEN list_slice(split($0, $1), $2, -1)"
        " ELSE list_slice(split($0, $1), 1, $2) END"
    )
    return _joined(fill(parts, array(STRING), text, delimiter, count), delimiter)


def _locate(part: Value, text: Value, start: Value | None = None) -> Value:
    if start is None:
        return _position(text, part)
    found = "strpos(substring($1, $2), $0)"
    template = (
        f"CASE WHEN $2 IS NULL THEN 0 WHEN $2 < 1 THEN 0 * {found} WHEN {found} = 0 OR $0 = '' THEN {found}"
        f" ELSE {found} + $2 - 1 END"
    )
    return sql(f"CAST({template} AS INTEGER)", INTEGER, _LONGEST)(part, text, start)


def _split(text: Value, delimiter: Value) -> Value:
    template = "split($0, $1)"
    if known(delimiter) in (UNKNOWN, None, ""):
        template = f"CASE WHEN $0 || $1 = '' THEN [''] WHEN $1 IS NOT NULL THEN {template} END"
    return fill(template, array(STRING), text, delimiter)


def _cut(template: str) -> Builder:
    return lambda text, count: fill(template, STRING, text, _count(count))


def _pad(function: str) -> Builder:
    def build(text: Value, size: Value, padding: Value = _SPACE) -> Value:
        padded = f"{function}($0, $1, $2)"
        if known(padding) in (UNKNOWN, ""):
            padded = f"CASE WHEN $2 = '' THEN left($0, $1) ELSE {padded} END"
        return fill(padded, STRING, text, _count(size), padding)

    return build


def _trim_end(function: str) -> Builder:
    """Without a second argument, DuckDB would trim Unicode's other spaces too."""
    return lambda text, characters=_SPACE: fill(f"{function}($0, $1)", STRING, text, characters)


def _trim(text: Value, characters: Value = _SPACE) -> Value:
    """ADF's reference says that it trims the ends, and shows it taking a character from the middle as well."""
    trimmed = fill("trim($0, $1)", STRING, text, characters)
    whole, unwanted = known(text), known(characters)
    if unwanted == " " and re.fullmatch(r'"[^"]*"', text.sql):
        # Looking first is four times as fast, since most values have nothing to trim.
        return fill("CASE WHEN $0 LIKE ' %' OR $0 LIKE '% ' THEN trim($0, ' ') ELSE $0 END", STRING, text)
    if isinstance(unwanted, str) and not unwanted.strip():
        return trimmed
    refusal = NotBuilt("trim() of a character that is also inside the text", _BOTH_READINGS)
    if isinstance(whole, str) and isinstance(unwanted, str):
        if set(whole.strip(unwanted)) & set(unwanted):
            raise refusal
        return trimmed
    template = "CASE WHEN translate($0, $1, '') <> trim($0, $1) THEN error($2) ELSE trim($0, $1) END"
    return fill(template, STRING, text, characters, literal(f"{refusal.message}. {refusal.hint}"))


def _like(text: Value, pattern: Value) -> Value:
    has_escape = not isinstance(known(pattern), str) or "\\" in known(pattern)
    return fill("($0 LIKE $1" + " ESCAPE '\\'" * has_escape + ")", BOOLEAN, text, pattern)


def _soundex(text: Value) -> Value:
    """H and W do not part two equal sounds. Text that starts with no letter is given back."""
    letters = "regexp_replace(upper(regexp_replace($0, '[^A-Za-z]', 'A', 'g')), '^[HW]', 'A')"
    sounds = f"translate({letters}, '{_SOUNDS[0]}', '{_SOUNDS[1]}')"
    runs = f"regexp_replace({sounds}, '(0)+|(1)+|(2)+|(3)+|(4)+|(5)+|(6)+', '\\1\\2\\3\\4\\5\\6\\7', 'g')"
    code = f"rpad(upper(left($0, 1)) || replace(substring({runs}, 2), '0', ''), 4, '0')"
    return fill(f"CASE WHEN regexp_matches($0, '^[A-Za-z]') THEN {code} ELSE $0 END", STRING, text)


_WORDS = "list_transform(split(lower($0), ' '), lambda _word: upper(left(_word, 1)) || substring(_word, 2))"
_CHARACTER = "CASE WHEN $0 < 0 THEN '' ELSE chr(CAST(CAST($0 AS BIGINT) % 256 AS INTEGER)) END"
_SIMILARITY = "CASE WHEN $0 = $1 THEN 1e0 ELSE jaro_winkler_similarity($0, $1) END"
FUNCTIONS = (
    Function("concat", "string string*", _concat),
    Function('""', "any*", _concat),
    Function("concatWS", "string any any*", _concat_with),
    Function("length", "string", sql("CAST(length($0) AS INTEGER)", INTEGER, _LONGEST)),
    Function("lower", "string", sql("lower($0)", STRING)),
    Function("upper", "string", sql("upper(replace($0, 'ß', 'SS'))", STRING)),
    Function("initCap", "string", sql(f"array_to_string({_WORDS}, ' ')", STRING)),
    Function("reverse", "string", sql("array_to_string(list_reverse(split($0, '')), '')", STRING)),
    Function("left", "string integer", _cut("left($0, $1)")),
    Function("right", "string integer", _cut("right($0, $1)")),
    Function("dropLeft", "string integer", _cut("substring($0, CAST($1 AS BIGINT) + 1)")),
    Function("dropRight", "string integer", _cut("CASE WHEN $1 = 0 THEN $0 ELSE left($0, -$1) END")),
    Function("substring", "string integer integer?", _substring),
    Function("substringIndex", "string string integer", _substring_index),
    Function("instr", "string string", _position),
    Function("locate", "string string integer?", _locate),
    Function("startsWith", "string string", sql("starts_with($0, $1)", BOOLEAN)),
    Function("endsWith", "string string", sql("ends_with($0, $1)", BOOLEAN)),
    Function("like", "string string", _like),
    Function("lpad", "string integer string?", _pad("lpad")),
    Function("rpad", "string integer string?", _pad("rpad")),
    Function("trim", "string string?", _trim),
    *(Function(name, "string string?", _trim_end(name)) for name in ("ltrim", "rtrim")),
    Function("replace", "string string string?", lambda text, old, new=_EMPTY: _replace(text, old, new)),
    Function("translate", "string string string", sql("translate($0, $1, $2)", STRING)),
    Function("split", "string string", _split),
    Function("ascii", "string", sql("ascii($0)", INTEGER, 2**21)),
    Function("char", "integral", sql(_CHARACTER, STRING)),
    Function("soundex", "string", _soundex),
    Function("levenshtein", "string string", sql("CAST(levenshtein($0, $1) AS INTEGER)", INTEGER, _LONGEST)),
    Function("jaroWinkler", "string string", sql(_SIMILARITY, DOUBLE)),
    Function("uuid", "", lambda: Value("CAST(uuid() AS VARCHAR)", STRING)),
)
