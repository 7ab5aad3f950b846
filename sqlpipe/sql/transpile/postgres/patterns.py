"""LIKE and regular expressions on Postgres.

DuckDB takes the first match that it tries, and Postgres the longest, so a pattern is refused where those may differ.
"""

import re
from itertools import combinations

from sqlpipe.sql.transpile.notations import CLASSES, NAMED_CLASSES, REGEX_TOKEN, refuse_empty_matches
from sqlpipe.sql.transpile.postgres.casts import text
from sqlpipe.sql.transpile.postgres.target import rule
from sqlpipe.sql.transpile.postgres.text import recased
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.values import string

_QUANTIFIER = re.compile(r"([*+?]|\{\d+,\d*\})(\??)")
_ESCAPES = {r"\b": r"\y", r"\B": r"\Y", r"\A": "^", r"\z": "$", **{f"\\{c}": f"\\{c}" for c in "ntrf"}}
_ESCAPES |= {name: f"[{members}]" for name, members in CLASSES.items()}
_ESCAPES |= {name.upper(): f"[^{members}]" for name, members in CLASSES.items()}


@rule("like_escape", "ilike_escape")
def like(call: Call, value: Operand, pattern: Operand, escape: Operand) -> str:
    """In DuckDB a backslash escapes nothing."""
    left, right = (
        recased("lower", text(each)) if call.name == "ilike_escape" else text(each) for each in (value, pattern)
    )
    is_plain = escape.constant == "" and isinstance(pattern.constant, str) and "\\" not in pattern.constant
    return f"{left} LIKE {right}" + ("" if is_plain else f" ESCAPE {escape}")


class Regex:
    def __init__(
        self, call: Call, value: Operand, pattern: Operand, options: Operand | None, *, captures: bool
    ) -> None:
        flags = options.constant if options else ""
        if not isinstance(written := pattern.constant, str) or not isinstance(flags, str) or set(flags) - set("gics"):
            raise call.refuse("with a pattern that is not a constant, or an option other than g, i, c and s,")
        self._call, self.flags = call, flags + "i" * written.startswith("(?i)")
        tokens = REGEX_TOKEN.findall(written.removeprefix("(?i)"))
        if captures and (doubt := _doubt(tokens)):
            raise call.refuse(f"with {doubt} in its pattern")
        self.groups = sum(token == "(" or (token.endswith(">") and token.startswith("(")) for token in tokens)
        self.body = "".join(map(self._token, tokens))
        collation = "und-x-icu" if "i" in self.flags else "C"
        self.subject = f'{text(value)} COLLATE "{collation}"'

    def pattern(self, form: str = "{}") -> str:
        return string("(?i)" * ("i" in self.flags) + form.format(self.body))

    def finished(self, sql: str) -> str:
        return f'({sql}) COLLATE "C"' if "i" in self.flags else sql

    def _token(self, token: str) -> str:
        if token in (".", "{", "}"):
            return f"\\{token}" if token != "." else "." if "s" in self.flags else r"[^\n]"
        if token.startswith("[") and len(token) > 1:
            return re.sub(r"\[:(\w+):\]|\\.", self._member, token)
        if token.startswith("(?") and token != "(?:":
            return "(" if token.endswith(">") else self._refuse(token)
        if token.startswith("\\") and token[1:].isalnum():
            return _ESCAPES.get(token) or self._refuse(token)
        return token

    def _member(self, found: re.Match[str]) -> str:
        is_plain = not found[1] and (not found[0][1].isalnum() or found[0][1] in "ntrf")
        return found[0] if is_plain else NAMED_CLASSES.get(found[1]) or CLASSES.get(found[0]) or self._refuse(found[0])

    def _refuse(self, token: str) -> str:
        raise self._call.refuse(f"with {token} in its pattern")


def _doubt(tokens: list[str]) -> str | None:
    if len({found[2] for token in tokens if (found := _QUANTIFIER.fullmatch(token))}) > 1:
        return "both greedy and lazy quantifiers"
    groups: list[list[list[str]]] = [[[]]]
    for token in (*tokens, ")"):
        if token == ")" and groups:
            if any(not _are_exclusive(*pair) for pair in combinations(groups.pop(), 2)):
                return "alternatives that may match at the same place"
        elif token == "|" and groups:
            groups[-1].append([])
        elif groups:
            groups[-1][-1].append(token)
            groups += [[[]]] if token.startswith("(") else []
    return None


def _are_exclusive(first: list[str], second: list[str]) -> bool:
    """Whether the first that matches is also the longest: they part at some character, or the second is a prefix."""
    if first[:1] == ["^"] and second[-1:] == ["$"] and first[1:] == second[:-1]:
        return True
    first, second = ([token for token in side if token not in ("^", r"\b")] for side in (first, second))
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        following = [token[0] for side in (first, second) for token in side[index + 1 : index + 2]]
        if "(" in (one[0], other[0]) or {"*", "?", "{"} & set(following):
            return False
        if "$" in (one, other) or not _overlap(one, other):
            return True
        if "+" in following:
            return False
    return len(second) <= len(first)


def _overlap(one: str, other: str) -> bool:
    letters = {*map(chr, range(256)), *one, *other}
    try:
        return any(re.fullmatch(one, c, re.I | re.A) and re.fullmatch(other, c, re.I | re.A) for c in letters)
    except re.error:
        return True


@rule("regexp_matches", "regexp_full_match")
def matches(call: Call, value: Operand, pattern: Operand, options: Operand | None = None) -> str:
    regex = Regex(call, value, pattern, options, captures=False)
    return f"{regex.subject} ~ {regex.pattern('^(?:{})$' if call.name == 'regexp_full_match' else '{}')}"


@rule("regexp_replace")
def replace(call: Call, value: Operand, pattern: Operand, new: Operand, options: Operand | None = None) -> str:
    regex = Regex(call, value, pattern, options, captures=True)
    if "g" in regex.flags:
        refuse_empty_matches(call, pattern)
    whole = string(re.sub(r"\\.", lambda m: m[0].replace("0", "&"), new.constant)) if new.constant else text(new)
    flags = ", 'g'" * ("g" in regex.flags)
    return regex.finished(f"regexp_replace({regex.subject}, {regex.pattern()}, {whole}{flags})")


@rule("regexp_extract", "regexp_extract_all")
def extract(
    call: Call, value: Operand, pattern: Operand, group: Operand | None = None, options: Operand | None = None
) -> str:
    """No match is empty text, and not NULL."""
    if group and isinstance(group.constant, str):
        group, options = None, group
    regex = Regex(call, value, pattern, options, captures=True)
    if not isinstance(number := group.constant if group else 0, int):
        raise call.refuse("with a group that is not a constant number")
    arguments = f"{regex.subject}, {regex.pattern('({})')}"
    if call.name == "regexp_extract":
        return regex.finished(f"coalesce((regexp_match({arguments}))[{number + 1}], left({regex.subject}, 0))")
    refuse_empty_matches(call, pattern)
    found = f"ARRAY(SELECT found[{number + 1}] FROM regexp_matches({arguments}, 'g') AS found)"
    return regex.finished(f"CASE WHEN {call.for_subquery(value)} IS NOT NULL THEN {found} END")


@rule("string_split_regex")
def split(call: Call, value: Operand, pattern: Operand, options: Operand | None = None) -> str:
    regex = Regex(call, value, pattern, options, captures=True)
    refuse_empty_matches(call, pattern)
    return regex.finished(f"regexp_split_to_array({regex.subject}, {regex.pattern()})")
