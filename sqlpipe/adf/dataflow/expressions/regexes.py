"""Java's regular expressions, rewritten for RE2, which DuckDB uses."""

import re
from typing import NamedTuple

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\[pP](?:\{[^}]*\}|\w)|\\x(?:\{\w+\}|\w\w)|\\u\w{4}|\\0[0-3]?[0-7]{1,2}|\\c.|\\.?"
    r"|\(\?(?:<[A-Za-z]\w*>|<?[=!]|>|[a-zA-Z-]*[:)])|\[\^?|&&|\{\d+(?:,\d*)?\}|.",
    re.DOTALL,
)
_MOST_REPEATS = 1000
_LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_SETS = {
    "s": r"\s\x0B",
    "h": r"\t\x{180e}\p{Zs}",
    "v": rf"\x0B\f{_LINE_ENDS}",
}
_POSIX = r"Lower|Upper|ASCII|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space"
_PROPERTIES = {"Alphabetic": "L", "Letter": "L", "Lowercase": "Ll", "Uppercase": "Lu", "Punctuation": "P"}
_PROPERTIES |= {"Digit": "Nd", "Control": "Cc", "javaLowerCase": "Ll", "javaUpperCase": "Lu"}
_SCRIPTS = "Arabic Armenian Bengali Cyrillic Devanagari Georgian Greek Han Hangul Hebrew Hiragana Katakana Latin Thai"
_CATEGORY = r"L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfos]?"
_BEYOND_RE2 = {
    r"\(\?[=!]": "a lookahead",
    r"\(\?<[=!]": "a lookbehind",
    r"\(\?>": "an atomic group",
    r"\\[1-9k]": "a backreference",
    r"\\[GXN]": "this escape",
    r"\(\?[a-z-]*[xUd].*": "this flag",
}


class Regex(NamedTuple):
    text: str
    groups: tuple[str, ...]
    """The name of each, which may be empty."""
    looks_back: bool = False


def translate(pattern: str, *, is_test: bool = False) -> Regex:
    """Java's $ also matches before a last line break, which only a test for a match can imitate."""
    pieces: list[str] = []
    groups: list[str] = []
    sets = depth = 0
    flags = before = ""
    for token in _TOKEN.findall(pattern):
        piece = token
        if sets:
            if token == "&&" or (token[0] == "[" and (token != "[" or "[^" in _open_set(pieces))):
                raise _beyond("an intersection or a nested negation of classes", pattern)
            if token == "]" and before in ("[", "[^"):
                piece = r"\]"
            elif token in ("[", "]"):
                sets += 1 if token == "[" else -1
                piece = "" if sets else token
            elif token == "^":
                piece = r"\^"
            elif token[0] == "\\":
                piece = _escape(token, pattern, in_set=True)
        elif what := next((what for shape, what in _BEYOND_RE2.items() if re.fullmatch(shape, token)), None):
            raise _beyond(f"{what}, {token},", pattern)
        elif token[0] == "\\":
            piece = _escape(token, pattern, in_set=False)
        elif token[0] == "[":
            sets = 1
        elif token[0] == "(" and token[-1] == ")":
            piece, flags = token.replace("u", "").replace("(?)", ""), flags + token.partition("-")[0]
        elif token[0] == "(":
            depth += 1
            if token[-1] == ":":
                piece, flags = token.replace("u", ""), flags + token.partition("-")[0]
            else:
                piece = "("
                groups.append(token[3:-1])
        elif token == ")":
            depth -= 1
        elif token == "$" and is_test and "m" not in flags:
            piece = r"\r?\n?$"
        elif token == "." and "s" not in flags:
            piece = r"[^\n\r]"
        elif token in "*+?" or (token[0] == "{" and token[1:]):
            _check_repeat(token, before, pattern)
        if depth < 0 or token == "\\":
            break
        pieces.append(piece)
        before = token
    else:
        if not (sets or depth):
            return Regex("".join(pieces), tuple(groups), bool({"^", r"\A", r"\b", r"\B"} & set(pieces)))
    raise Mistake(f"the regular expression '{pattern}' has a bracket or a backslash with no partner")


def _open_set(pieces: list[str]) -> str:
    return next(piece for piece in reversed(pieces) if piece in ("[", "[^"))


def _beyond(what: str, pattern: str) -> NotBuilt:
    return NotBuilt(f"{what} in the regular expression '{pattern}'", "Groups, classes and repeats are.")


def _check_repeat(token: str, before: str, pattern: str) -> None:
    follows_repeat = before in ("*", "+", "?") or bool(re.fullmatch(r"\{[\d,]+\}", before))
    if follows_repeat and token == "+":
        raise _beyond("a possessive repeat", pattern)
    if before in ("", "|") or before[0] == "(" or (follows_repeat and token != "?"):
        raise Mistake(
            f"{token} repeats nothing in the regular expression '{pattern}'", f"For the sign, write [{token}]."
        )
    if any(int(count) > _MOST_REPEATS for count in re.findall(r"\d+", token)):
        raise _beyond(f"a count above {_MOST_REPEATS}", pattern)


def _escape(token: str, pattern: str, *, in_set: bool) -> str:
    letter, rest = token[1:2], token[2:]
    if letter == "Q":
        return "".join(_character(ord(each)) for each in rest.removesuffix("\\E"))
    if letter in ("p", "P"):
        return _property(rest.strip("{}"), letter == "P", pattern, in_set=in_set)
    if letter.lower() in _SETS and not (in_set and letter.isupper()):
        return _SETS[letter] if in_set else f"[{'^' * letter.isupper()}{_SETS[letter.lower()]}]"
    if letter in ("u", "0") and re.fullmatch("[0-9a-fA-F]+", rest):
        return _character(int(rest, 16 if letter == "u" else 8))
    others = {"e": r"\x1B", "R": rf"(?:\r\n|[{_SETS['v']}])", "Z": "$"}
    if letter in others:
        return others[letter]
    if letter == "c" and rest:
        return _character(ord(rest) ^ 64)
    if letter.isascii() and letter.isalnum() and letter not in "dDwWSbBAztnrfax":
        raise Mistake(f"{token} means nothing in the regular expression '{pattern}'")
    return token if letter.isascii() else letter


def _character(code: int) -> str:
    return chr(code) if chr(code).isalnum() else f"\\x{{{code:x}}}"


def _property(name: str, is_negated: bool, pattern: str, *, in_set: bool) -> str:
    if re.fullmatch(_POSIX, name):
        inner = f"[:{'^' * is_negated}{name.lower()}:]"
        return inner if in_set else f"[{inner}]"
    if name == "InCombiningDiacriticalMarks" and not (in_set and is_negated):
        return r"\x{300}-\x{36f}" if in_set else rf"[{'^' * is_negated}\x{{300}}-\x{{36f}}]"
    bare = re.sub(r"^(Is|sc=|script=|gc=)", "", name)
    bare = _PROPERTIES.get(bare, bare)
    if not (re.fullmatch(_CATEGORY, bare) or bare in _SCRIPTS.split()):
        raise _beyond(f"the class \\p{{{name}}}", pattern)
    return f"\\{'pP'[is_negated]}{{{bare}}}"


def replacement(text: str, regex: Regex) -> list[str | int]:
    """Plain text, and the numbers of the groups that $1 and ${name} stand for."""
    parts: list[str | int] = []
    for found in re.finditer(r"\\(.)|\$(\d+)|\$\{(\w+)\}|([^\\$]+)|(.)", text, re.DOTALL):
        escaped, digits, name, plain, stray = found.groups()
        if stray or (name and name not in regex.groups) or (digits and int(digits[0]) > len(regex.groups)):
            raise Mistake(f"{found[0]} in the replacement '{text}' stands for no group", r"For the sign, write \\$.")
        if digits:
            # A further digit belongs to the number only if there is such a group.
            size = max(size for size in range(1, len(digits[:4]) + 1) if int(digits[:size]) <= len(regex.groups))
            parts += [int(digits[:size]), digits[size:]]
        else:
            parts.append(regex.groups.index(name) + 1 if name else escaped or plain)
    return parts
