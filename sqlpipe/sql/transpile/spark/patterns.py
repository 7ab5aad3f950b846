"""LIKE, and DuckDB's regular expressions as Java's."""

import re

from sqlpipe.sql.transpile.notations import CLASSES, NAMED_CLASSES, REGEX_TOKEN, refuse_empty_matches
from sqlpipe.sql.transpile.spark.casts import text
from sqlpipe.sql.transpile.spark.target import quoted, rule
from sqlpipe.sql.transpile.spark.text import recased
from sqlpipe.sql.transpile.target import Call, Operand

_ESCAPE = re.compile(r"\\[pP](?:\{\^?\w+\}|\w)|\\x\{\w+\}|\\x\w\w|\\Q.*?(?:\\E|\Z)|\(\?[a-zA-Z-]+[:)]", re.DOTALL)
_TOKEN = re.compile(f"{_ESCAPE.pattern}|{REGEX_TOKEN.pattern}", re.DOTALL)
_MEMBER = re.compile(rf"\[:\^?\w+:\]|{_ESCAPE.pattern}|\\.|.", re.DOTALL)
_ESCAPES = {name: f"[{members}]" for name, members in CLASSES.items()}
_ESCAPES |= {name.upper(): f"[^{members}]" for name, members in CLASSES.items()}
_ESCAPES |= {f"\\{letter}": f"\\{letter}" for letter in "ntrfaAz"} | {r"\v": r"\x0B"}
_ESCAPES |= {r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))", r"\B": r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))"}


@rule("like_escape", "ilike_escape")
def like(call: Call, value: Operand, pattern: Operand, escape: Operand) -> str:
    """To Spark a backslash escapes, and may come only before %, _ or itself."""
    if isinstance(pattern.constant, str) and isinstance(mark := escape.constant, str):
        special = rf"{re.escape(mark)}(.)|(\\)" if mark else r"()(\\)"
        written = quoted(
            re.sub(special, lambda found: re.sub(r"[%_\\]", r"\\\g<0>", found[1] or found[2]), pattern.constant)
        )
    elif escape.constant == "":
        written = rf"replace({text(pattern)}, '\\', '\\\\')"
    else:
        raise call.refuse("with an ESCAPE, and a pattern that is not a constant,")
    sides = (text(value), written)
    return " LIKE ".join(recased("lower", each) if call.name == "ilike_escape" else each for each in sides)


class Regex:
    def __init__(self, call: Call, pattern: Operand, options: Operand | None) -> None:
        flags = options.constant if options else ""
        if not isinstance(written := pattern.constant, str) or not isinstance(flags, str) or set(flags) - set("gicsl"):
            raise call.refuse("with a pattern that is not a constant, or an option other than g, i, c, s and l,")
        self._call, self.flags = call, flags
        self._is_multiline = bool(re.match(r"\(\?[is]*m[is]*\)", written))
        self.tokens = _TOKEN.findall(re.escape(written) if "l" in flags else written)
        self.groups = sum(token == "(" or (token.startswith("(") and token.endswith(">")) for token in self.tokens)
        self._body = "".join(self._token(token, is_first=not index) for index, token in enumerate(self.tokens))

    def pattern(self, form: str = "{}") -> str:
        """With d, only a line feed ends a line, and with u, every letter has cases."""
        is_folded = self.flags.rfind("i") > self.flags.rfind("c")
        return quoted(f"(?du{'i' * is_folded}{'s' * ('s' in self.flags)}){form.format(self._body)}")

    def _token(self, token: str, *, is_first: bool) -> str:
        if token == "$":
            return token if self._is_multiline else r"\z"
        if token == "^" and self._is_multiline:
            return r"(?<![^\n])"
        if token.startswith("[") and len(token) > 1:
            start = 1 + token.startswith("[^")
            return f"{token[:start]}{''.join(map(self._member, _MEMBER.findall(token[start:-1])))}]"
        if token.startswith("(?") and not re.fullmatch(rf"\(\?[is{'m' * is_first}]*(-[is]+)?[:)]", token):
            return "(" if token.endswith(">") else self._refuse(token)
        return self._escape(token) if token.startswith("\\") else f"\\{token}" if token in "{}" else token

    def _member(self, member: str) -> str:
        if member.startswith("[:"):
            return NAMED_CLASSES.get(member[2:-2]) or self._refuse(member)
        if member.startswith("\\"):
            return CLASSES.get(member) or self._escape(member)
        return re.sub(r"[\[\]&^]", r"\\\g<0>", member)

    def _escape(self, token: str) -> str:
        if category := re.fullmatch(r"\\([pP])\{?([A-Z][a-z]?|[A-Z][a-z]{2,})\}?", token):
            return f"\\{category[1]}{{{'Is' * (len(category[2]) > 2)}{category[2]}}}"
        if token.startswith(r"\Q"):
            return re.escape(token[2:].removesuffix(r"\E"))
        if token[1:2] == "x" or not token[1:].isalnum():
            return token
        return _ESCAPES.get(token) or self._refuse(token)

    def _refuse(self, token: str) -> str:
        raise self._call.refuse(f"with {token} in its pattern")


@rule("regexp_matches", "regexp_full_match")
def matches(call: Call, value: Operand, pattern: Operand, options: Operand | None = None) -> str:
    form = r"\A(?:{})\z" if call.name == "regexp_full_match" else "{}"
    return f"{text(value)} RLIKE {Regex(call, pattern, options).pattern(form)}"


@rule("regexp_replace")
def replace(call: Call, value: Operand, pattern: Operand, new: Operand, options: Operand | None = None) -> str:
    """Spark replaces every match, so for only the first, the pattern starts from the start."""
    regex = Regex(call, pattern, options)
    is_global = "g" in regex.flags
    if is_global:
        refuse_empty_matches(call, pattern)
    if not isinstance(new.constant, str):
        raise call.refuse("with a replacement that is not a constant")
    written = "" if is_global else "$1"
    for piece in re.findall(r"\\.?|.", new.constant, re.DOTALL):
        if piece[1:].isdigit() and int(piece[1:]) <= regex.groups:
            written += f"${int(piece[1:]) + 2 * (not is_global)}"
        elif piece.startswith("\\") and piece != "\\\\":
            raise call.refuse(f"with {piece} in its replacement")
        else:
            written += f"\\{piece}" if piece in "$0123456789" else piece
    form = "{}" if is_global else r"\A((?s:.*?))({})"
    return f"regexp_replace({text(value)}, {regex.pattern(form)}, {quoted(written)})"


@rule("regexp_extract", "regexp_extract_all")
def extract(
    call: Call, value: Operand, pattern: Operand, group: Operand | None = None, options: Operand | None = None
) -> str:
    if group and isinstance(group.constant, str):
        group, options = None, group
    regex = Regex(call, pattern, options)
    if not isinstance(number := group.constant if group else 0, int) or not 0 <= number <= regex.groups:
        raise call.refuse("with a group that is not the constant number of one")
    if call.name == "regexp_extract_all":
        refuse_empty_matches(call, pattern)
        if number and re.search(r"\||\)[?*{]", "".join(token[0] for token in regex.tokens)):
            raise call.refuse("of a group that may take no part in a match")
    return f"{call.name}({text(value)}, {regex.pattern()}, {number})"


@rule("string_split_regex")
def split(call: Call, value: Operand, pattern: Operand, options: Operand | None = None) -> str:
    regex = Regex(call, pattern, options)
    if pattern.constant:
        refuse_empty_matches(call, pattern)
    return f"split({text(value)}, {regex.pattern() if pattern.constant else pattern})"
