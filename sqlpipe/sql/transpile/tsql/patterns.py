"""LIKE, and the regular expressions that LIKE or TRANSLATE can stand in for."""

import re
import string
from itertools import product

from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tsql.conditions import TESTS
from sqlpipe.sql.transpile.tsql.exact import restored
from sqlpipe.sql.transpile.tsql.target import fixed_text, quoted, rule
from sqlpipe.sql.transpile.tsql.text import MARK, beside, by_code

_AFFIXES = {"starts_with": "{}%", "ends_with": "%{}", "contains": "%{}%"}
_CLASSES = {"d": string.digits, "w": string.ascii_letters + string.digits + "_", "s": " \t\n\f\r"}
_ITEM = re.compile(
    r"(?P<atom>\[\^?(?:[^\]\[\\]|\\[dws\W])+\]|\\[dwsDWS\W]|[^\\\[\]()|^$*+?{}])(?P<times>[*+?]|\{\d{1,2}\}|)"
)
_MOST_PATTERNS = 16
TESTS |= {*_AFFIXES, "like_escape", "ilike_escape", "regexp_matches", "regexp_full_match"}

_Set = tuple[str, bool]
"""Some characters, and whether it is all others that match."""


def _plain(text: str) -> str:
    return re.sub(r"[%_\[]", r"[\g<0>]", text)


@rule("like_escape", "ilike_escape")
def _like(call: Call, value: Operand, pattern: Operand, escape: Operand) -> str:
    """To T-SQL, a bracket opens a set of characters."""
    mark, text = fixed_text(call, escape), by_code(call, value)
    if pattern.constant is None and not mark:
        wanted = f"REPLACE({by_code(call, pattern)}, N'[', N'[[]')"
    else:
        special = rf"{re.escape(mark)}(.)|(\[)" if mark else r"()(\[)"
        wanted = quoted(re.sub(special, lambda found: _plain(found[1] or found[2]), fixed_text(call, pattern)))
    return f"LOWER({text}) LIKE LOWER({wanted})" if call.name == "ilike_escape" else f"{text} LIKE {wanted}"


@rule(*_AFFIXES)
def _affix(call: Call, value: Operand, wanted: Operand) -> str:
    text, form = by_code(call, value), _AFFIXES[call.name]
    if isinstance(wanted.constant, str):
        return f"{text} LIKE {quoted(form.format(_plain(wanted.constant)))}"
    escaped = beside(call, wanted)
    for special in "[%_":
        escaped = f"REPLACE({escaped}, N'{special}', N'[{special}]')"
    before, after = form.split("{}")
    return f"{text} LIKE {quoted(before)} + {escaped} + {quoted(after)}"


def _items(call: Call, pattern: str) -> list[tuple[_Set, str]]:
    """A run of single characters, each with how often it may come."""
    found = list(_ITEM.finditer(pattern))
    if sum(len(item[0]) for item in found) != len(pattern) or max(pattern, default="") > "\ud7ff":
        raise call.refuse("with this pattern")
    items = []
    for item in found:
        count = int(item["times"][1:-1]) if item["times"].startswith("{") else 1
        items += [(_characters(item["atom"]), item["times"].strip("{}0123456789"))] * count
    return items


def _characters(atom: str) -> _Set:
    if atom == ".":
        return "\n", True
    if atom[0] == "\\" and atom[1].lower() in _CLASSES:
        return _CLASSES[atom[1].lower()], atom[1].isupper()
    if atom[0] != "[":
        return atom[-1], False
    members = ""
    for first, last in re.findall(r"(\\?.)(?:-(\\?.))?", atom[1:-1].removeprefix("^"), re.DOTALL):
        if first[0] == "\\" and first[1] in _CLASSES:
            members += _CLASSES[first[1]] + (f"-{last[-1]}" if last else "")
        else:
            members += "".join(map(chr, range(ord(first[-1]), ord((last or first)[-1]) + 1)))
    return "".join(dict.fromkeys(members)), atom[1] == "^"


def _bracketed(call: Call, members: str, is_negated: bool) -> str:
    if len(members) == 1 and not is_negated:
        return _plain(members)
    if "]" in members:
        raise call.refuse("with ] among a set of characters")
    rest = "".join(sorted(set(members) - set("-^")))
    for run in (string.digits, string.ascii_uppercase, string.ascii_lowercase):
        rest = rest.replace(run, f"{run[0]}-{run[-1]}")
    return f"[{'^' * is_negated}{'-' * ('-' in members)}{rest}{'^' * ('^' in members)}]"


@rule("regexp_matches", "regexp_full_match")
def _matches(call: Call, value: Operand, pattern: Operand) -> str:
    """Each way through the pattern is a LIKE. At most one set in it may repeat freely."""
    text, tests = by_code(call, value), []
    for choice in re.split(r"(?<!\\)\|", fixed_text(call, pattern)):
        is_whole = call.name == "regexp_full_match"
        body = re.sub(r"^\^|(?<!\\)\$$", "", choice)
        head = "" if is_whole or choice.startswith("^") else "%"
        tail = "" if is_whole or not choice.endswith(body) else "%"
        items = _items(call, body)
        options = [
            {"?": ([], [(kind, "")]), "+": ([(kind, ""), (kind, "*")],)}.get(times, ([(kind, times)],))
            for kind, times in items
        ]
        if 2 ** sum(times == "?" for _, times in items) > _MOST_PATTERNS:
            raise call.refuse("with so many optional parts")
        tests += [
            _one_way(call, text, head, [item for part in way for item in part], tail) for way in product(*options)
        ]
    return " OR ".join(dict.fromkeys(tests))


def _one_way(call: Call, text: str, head: str, items: list[tuple[_Set, str]], tail: str) -> str:
    # At an open end, a repeat adds nothing.
    if head and len(items) > 1 and items[1] == (items[0][0], "*"):
        del items[1]
    while head and items and items[0][1]:
        del items[0]
    while tail and items and items[-1][1]:
        del items[-1]
    repeats = [index for index, (_, times) in enumerate(items) if times]
    body = "".join("%" if times else _bracketed(call, *kind) for kind, times in items)
    like = f"{text} LIKE {quoted(head + body + tail)}"
    if not repeats:
        return like
    if len(repeats) > 1 or head or tail:
        raise call.refuse("with this pattern")
    (members, is_negated), _ = items[repeats[0]]
    middle = f"SUBSTRING({text}, {repeats[0] + 1}, ABS(LEN({text} + N'.') - {len(items)}))"
    return f"({like} AND {middle} NOT LIKE {quoted(f'%{_bracketed(call, members, not is_negated)}%')})"


@rule("regexp_replace")
def _replaced(call: Call, value: Operand, pattern: Operand, new: Operand, options: Operand | None = None) -> str:
    """Only of every occurrence of one set of characters, or of plain text."""
    items, text, removes = _items(call, fixed_text(call, pattern)), by_code(call, value), not fixed_text(call, new)
    if not (options and options.constant == "g" and items) or "\\" in new.constant:
        raise call.refuse("without the option 'g', or with a back-reference,")
    if all(len(members) == 1 and not (is_negated or times) for (members, is_negated), times in items):
        return restored(f"REPLACE({text}, {quoted(''.join(members for (members, _), _ in items))}, {new})")
    (members, is_negated), times = items[0]
    if len(items) > 1 or len(members) > 1000 or ((is_negated or times) and not removes):
        raise call.refuse("with this pattern")
    marked = f"TRANSLATE({text}, {quoted(members)}, REPLICATE({MARK}, {len(members)}))"
    if is_negated:
        # What is left without the wanted characters is the list of the unwanted ones.
        others = f"{MARK} + REPLACE({marked}, {MARK}, N'')"
        marked = f"TRANSLATE({text}, {others}, REPLICATE(CAST({MARK} AS nvarchar(max)), LEN({others} + N'.') - 1))"
    return restored(f"REPLACE({marked}, {MARK}, {new})")
