"""Text as bytes and as other text: character sets, base64, hex, escapes and Unicode's decomposed form."""

import codecs
import re
from functools import cache

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.table import Function, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, literal
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import BINARY, STRING
from sqlpipe.spec.errors import nearest

_SWAPPED = r"regexp_replace($0, '(..)(..)', '\2\1', 'g')"
_UNITS = (
    "CASE WHEN unicode(_c) < 65536 THEN printf('MARK%04X', unicode(_c))"
    " ELSE printf('MARK%04XMARK%04X', 55232 + unicode(_c) // 1024, 56320 + unicode(_c) % 1024) END"
)
"""A character as UTF-16, with MARK before each unit."""
_FROM_UNITS = (
    "CASE WHEN length(DIGITS) = 8 THEN chr((CAST('0x' || left(DIGITS, 4) AS INTEGER) - 55232) * 1024"
    " + CAST('0x' || right(DIGITS, 4) AS INTEGER) % 1024)"
    " WHEN regexp_full_match(DIGITS, '(?i)D[89A-F]..|..') THEN chr(65533) ELSE chr(CAST('0x' || DIGITS AS INTEGER)) END"
)
_JAVA_ESCAPES = {"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r", '"': r"\"", "\\": r"\\"}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_ESCAPES = {
    "java": _JAVA_ESCAPES,
    "json": _JAVA_ESCAPES | {"/": r"\/"},
    "ecmascript": _JAVA_ESCAPES | {"/": r"\/", "'": r"\'"},
    "xml": _ENTITIES | {"'": "&apos;"},
    "html": _ENTITIES,
}
_HANGUL = range(0xAC00, 0xD7A4)


def _piecewise(text: Value, piece: str, change: str, *operands: Value) -> Value:
    """Changes each match of `piece`, which `change` calls _c."""
    pieces = f"regexp_extract_all($0, '(?s){piece}')"
    return fill(f"array_to_string(list_transform({pieces}, lambda _c: {change}), '')", STRING, text, *operands)


def _charset(name: str | None) -> str:
    try:
        codec = codecs.lookup(name or "utf-8").name
    except (LookupError, ValueError):
        raise Mistake(f"unknown character set '{name}'", "Write one such as UTF-8 or ISO-8859-1.") from None
    if not re.fullmatch(r"utf-8|utf-16(-.e)?|ascii|iso8859-\d+|cp125\d|koi8-.", codec):
        raise NotBuilt(f"the character set {name}")
    return codec


def _upper_half(codec: str) -> Value:
    return literal(bytes(range(128, 256)).decode(codec, "replace"))


def _encode(text: Value, charset: str | None = None) -> Value:
    if (codec := _charset(charset)) == "utf-8":
        return fill("encode($0)", BINARY, text)
    if not codec.startswith("utf-16"):
        upper = "WHEN strpos($1, _c) > 0 AND _c <> chr(65533) THEN 127 + strpos($1, _c)"
        byte = f"printf('%02X', CASE WHEN unicode(_c) < 128 THEN unicode(_c) {upper} ELSE ascii('?') END)"
        return fill("unhex($0)", BINARY, _piecewise(text, ".", byte, _upper_half(codec)))
    digits = {"utf-16-le": _SWAPPED, "utf-16-be": "$0", "utf-16": r"regexp_replace($0, '^(.)', 'FEFF\1')"}[codec]
    return fill(f"unhex({digits})", BINARY, _piecewise(text, ".", _UNITS.replace("MARK", "")))


def _decode(data: Value, charset: str | None = None) -> Value:
    if (codec := _charset(charset)) == "utf-8":
        return fill("decode($0, 'replace')", STRING, data)
    digits = fill("hex($0)", STRING, data)
    if not codec.startswith("utf-16"):
        byte = "CAST('0x' || _c AS INTEGER)"
        character = f"CASE WHEN {byte} < 128 THEN chr({byte}) ELSE substring($1, {byte} - 127, 1) END"
        return _piecewise(digits, "..", character, _upper_half(codec))
    marked = f"regexp_replace(CASE WHEN starts_with($0, 'FFFE') THEN {_SWAPPED} ELSE $0 END, '^FEFF', '')"
    digits = fill({"utf-16-le": _SWAPPED, "utf-16-be": "$0", "utf-16": marked}[codec], STRING, digits)
    return _piecewise(digits, "D[89AB]..D[C-F]..|....|..", _FROM_UNITS.replace("DIGITS", "_c"))


def _from_base64(text: Value, charset: str | None = None) -> Value:
    """Other characters are skipped, and padding is optional."""
    digits = fill("regexp_replace($0, '[^A-Za-z0-9+/]', '', 'g')", STRING, text)
    padded = "CASE WHEN length($0) % 4 <> 1 THEN $0 || repeat('=', -length($0) & 3) END"
    return _decode(fill(f"from_base64({padded})", BINARY, digits), charset)


def _escapes(format: str | None) -> dict[str, str]:
    if (name := (format or "").lower()) not in _ESCAPES:
        raise Mistake(f"unknown format of escapes '{format}'", nearest(name, _ESCAPES))
    if name != "html":
        return _ESCAPES[name]
    from html.entities import codepoint2name

    return {chr(code): f"&{entity};" for code, entity in codepoint2name.items()}


def _table(pairs: dict[str, str]) -> Value:
    return literal(pairs, types.map_of(STRING, STRING))


def _escape(text: Value, format: str | None) -> Value:
    escapes = _escapes(format)
    units = _UNITS.replace("MARK", r"\u")
    other = "_c" if "&" in escapes else f"CASE WHEN unicode(_c) BETWEEN 32 AND 127 THEN _c ELSE {units} END"
    return _piecewise(text, "[A-Za-z0-9 ]+|.", f"coalesce(map_extract_value($1, _c), {other})", _table(escapes))


def _unescape(text: Value, format: str | None) -> Value:
    escapes = _escapes(format)
    if "&" in escapes:
        piece = r"&#?\w+;|[^&]+|&"
        code = r"TRY_CAST(regexp_replace(regexp_extract(lower(_c), '^&#(\w+);$', 1), '^x', '0x') AS INTEGER)"
        is_character = f"{code} BETWEEN 0 AND 55295 OR {code} BETWEEN 57344 AND 1114111"
        other = f"CASE WHEN {is_character} THEN chr({code}) ELSE _c END"
    else:
        piece = r"(?i)\\uD[89AB][0-9A-F]{2}\\uD[C-F][0-9A-F]{2}|\\u[0-9A-F]{4}|\\.?|[^\\]+"
        unit = _FROM_UNITS.replace("DIGITS", r"replace(_c, '\u', '')")
        other = rf"CASE WHEN starts_with(_c, '\u') AND length(_c) > 2 THEN {unit} ELSE ltrim(_c, '\') END"
    table = _table({escaped: plain for plain, escaped in escapes.items()})
    return _piecewise(text, piece, f"coalesce(map_extract_value($1, _c), {other})", table)


@cache
def _decompositions() -> tuple[Value, Value]:
    import unicodedata

    forms = {chr(code): unicodedata.normalize("NFD", chr(code)) for code in range(0x10000) if code not in _HANGUL}
    changed = {whole: parts for whole, parts in forms.items() if whole != parts}
    return literal("".join(changed)), literal(" ".join(changed.values()))


def _normalize(text: Value) -> Value:
    """DuckDB can only compose, so the SQL carries Unicode's table. A Hangul syllable comes apart by arithmetic."""
    place = f"(unicode(_c) - {_HANGUL.start})"
    last = f"CASE WHEN {place} % 28 > 0 THEN chr(4519 + {place} % 28) ELSE '' END"
    syllable = f"chr(4352 + {place} // 588) || chr(4449 + {place} % 588 // 28) || {last}"
    change = (
        f"CASE WHEN unicode(_c) < 128 THEN _c WHEN {place} BETWEEN 0 AND {len(_HANGUL) - 1} THEN {syllable}"
        " ELSE coalesce(split($2, ' ')[strpos($1, _c)], _c) END"
    )
    return _piecewise(text, r"[\x00-\x7F]+|.", change, *_decompositions())


FUNCTIONS = (
    Function("encode", "string string!?", _encode),
    Function("decode", "binary string!?", _decode),
    Function("toBase64", "string string!?", lambda *given: fill("to_base64($0)", STRING, _encode(*given))),
    Function("fromBase64", "string string!?", _from_base64),
    Function("hex", "binary", sql("lower(hex($0))", STRING)),
    Function("unhex", "string", sql("CASE WHEN regexp_full_match($0, '[0-9A-Fa-f]*') THEN unhex($0) END", BINARY)),
    Function("escape", "string string!", _escape),
    Function("unescape", "string string!", _unescape),
    Function("normalize", "string", _normalize),
)
