"""How text compares: by default without regard to case or trailing spaces, as in SQL_Latin1_General_CP1_CI_AS."""

import re
import unicodedata
from functools import cache

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.types import Type
from sqlpipe.sql.values import string

_KNOWN = re.compile(r"(sql_)?latin1_general(_100|_140|_cp1|_cp850|_cp437)?_(bin2?|c[is]_a[is])(_ks|_ws|_sc|_utf8)*")
_SPECIAL = r"\.^$|()[]{}*+?-"


def check(kind: Type) -> Type:
    if kind.collation not in ("", "database_default") and not _KNOWN.fullmatch(kind.collation):
        raise refuse(f"the collation {kind.collation}", hint="Use one of the Latin1_General collations.")
    return kind


def is_binary(kind: Type) -> bool:
    return "_bin" in kind.collation


def heeds_case(kind: Type) -> bool:
    return is_binary(kind) or "_cs_" in kind.collation


def folded(engine: Engine, sql: str, kind: Type) -> str:
    """Text without the differences that its collation ignores, but for trailing spaces."""
    sql = engine("unaccented", sql) if "_ai" in kind.collation else sql
    return sql if heeds_case(kind) else engine("lower", sql)


def key(engine: Engine, value: Value) -> str:
    """Equal for values that SQL Server takes to be equal."""
    return folded(engine, f"rtrim({value}, ' ')", value.type) if value.type.is_text else value.sql


def sort_key(engine: Engine, value: Value) -> str:
    if value.type.is_text:
        return engine("by code point" if is_binary(value.type) else "alphabetical", key(engine, value))
    return value.sql


def ordering(engine: Engine, value: Value, descending: bool) -> str:
    return f"{sort_key(engine, value)} {'DESC NULLS LAST' if descending else 'NULLS FIRST'}"


def escaped(constant: str) -> str:
    return "".join(f"\\{character}" if character in _SPECIAL else character for character in constant)


def escaped_sql(sql: str) -> str:
    return rf"regexp_replace({sql}, '([\\.^$|()\[\]{{}}*+?])', '\\\1', 'g')"


def pattern(engine: Engine, like: Value, kind: Type, escape: str = "") -> str:
    """A LIKE pattern as the SQL for a regular expression, with no anchors, that matches folded text."""
    if not isinstance(like.constant, str):
        return _pattern_of_rows(folded(engine, like.sql, kind), escape)
    written = like.constant if heeds_case(kind) else like.constant.lower()
    escape = escape if heeds_case(kind) else escape.lower()
    if "_ai" in kind.collation:
        written = "".join(map(_base, written))
    pieces = []
    for piece in re.findall(rf"{re.escape(escape) + '.|' if escape else ''}\[[^\]]*\]|\[.*|.", written, re.DOTALL):
        if escape and piece[0] == escape:
            pieces.append(escaped(piece[1:]) or r"[^\s\S]")
        elif piece[0] == "[":
            pieces.append(_class(piece[1:-1], kind) if piece[1:].endswith("]") and piece != "[]" else "$.")
        else:
            pieces.append({"%": ".*", "_": "."}.get(piece) or escaped(piece))
    return string("".join(pieces))


def _pattern_of_rows(sql: str, escape: str) -> str:
    if escape:
        raise refuse("ESCAPE with a pattern that varies by row")
    sql = rf"regexp_replace({sql}, '([\\.^$|(){{}}*+?])', '\\\1', 'g')"
    wild = f"replace(replace({sql}, '%', '.*'), '_', '.')"
    for bracketed, plain in (("[.*]", "%"), ("[.]", "_"), ("[[]", r"\["), (r"[\^", "[^")):
        wild = f"replace({wild}, '{bracketed}', '{plain}')"
    return wild


def _class(members: str, kind: Type) -> str:
    is_negated = members.startswith("^") and len(members) > 1
    parts = []
    for low, high in re.findall(r"(.)(?:-(.))?", members[is_negated:], re.DOTALL):
        if high and low.isalpha() and high.isalpha() and not is_binary(kind):
            # A range runs in the collation's order, so it holds accented letters, and both cases.
            parts += [letter for letter in _latin_letters() if _rank(low) <= _rank(letter) <= _rank(high)]
        if not high or (low <= high and (is_binary(kind) or not (low + high).isascii() or not low.isalpha())):
            parts.append(escaped(low) + (f"-{escaped(high)}" if high else ""))
    return f"[{'^' * is_negated}{''.join(parts)}]" if parts else "$."


def _base(character: str) -> str:
    return unicodedata.normalize("NFD", character)[0]


def _rank(letter: str) -> tuple[str, bool, bool]:
    base = {"ł": "l", "ø": "o", "đ": "d", "ß": "s", "æ": "a", "œ": "o"}.get(letter.lower()) or _base(letter).lower()
    return base, base != letter.lower(), letter.isupper()


@cache
def _latin_letters() -> list[str]:
    return [letter for letter in map(chr, range(0x180)) if letter.isalpha()]
