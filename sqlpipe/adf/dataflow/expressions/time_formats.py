"""Java's SimpleDateFormat patterns, as SQL that reads and writes them."""

import datetime as dt
import re
from collections.abc import Iterator
from itertools import groupby, product

from sqlpipe.adf.dataflow.expressions.terms import fill, let, literal
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import STRING, TIMESTAMP

_TOKEN = re.compile(r"'((?:[^']|'')+)'|('')|([A-Za-z])\3*|[^A-Za-z']+|'")
_LETTERS = "GyYMLwWDdFEuaHkKhmsSzZX"
_TWO_DIGITS = {"M": "m", "L": "m", "d": "d", "H": "H", "h": "I", "m": "M", "s": "S"}
_SATURDAY = "CAST($0 AS DATE) + CAST(6 - dayofweek($0) AS INTEGER)"
"""Weeks start on Sunday, and the first is that of January 1."""
_NUMBERS = {
    "y": "year($0)",
    "Y": f"year({_SATURDAY})",
    "w": f"(dayofyear({_SATURDAY}) + 6) // 7",
    "W": "(day($0) - dayofweek($0) + 12) // 7",
    "D": "dayofyear($0)",
    "d": "day($0)",
    "F": "(day($0) + 6) // 7",
    "u": "isodow($0)",
    "H": "hour($0)",
    "k": "(hour($0) + 23) % 24 + 1",
    "K": "hour($0) % 12",
    "h": "(hour($0) + 11) % 12 + 1",
    "m": "minute($0)",
    "s": "second($0)",
    "S": "millisecond($0) % 1000",
}
_YEARS_AHEAD = 20


def _tokens(pattern: str, locale: str = "") -> Iterator[tuple[str, str]]:
    """Each is a letter and its run, or no letter and plain text."""
    for found in _TOKEN.finditer(pattern):
        letter, run = found[3] or "", found[0]
        if run == "'" or letter not in _LETTERS:
            raise Mistake(f"the date format '{pattern}' cannot be read at {run}", "Put plain letters in single quotes.")
        is_word = letter in ("E", "a", "G") or (letter in ("M", "L") and len(run) > 2)
        if is_word and locale and not re.match(r"en\b", locale):
            raise NotBuilt(f"a name of a month or day in the locale '{locale}'")
        yield letter, run if letter else (found[1] or run).replace("''", "'")


def has_zone(pattern: str) -> bool:
    return any(letter in ("z", "Z", "X") for letter, _ in _tokens(pattern))


def write(time: Value, pattern: str, locale: str = "") -> Value:
    pieces: list[str] = []
    operands = [time]
    parts = [_written(letter, run) for letter, run in _tokens(pattern, locale)]
    for is_sql, group in groupby(parts, key=lambda part: part[0]):
        if is_sql:
            pieces += [text for _, text in group]
        else:
            pieces.append(f"strftime($0, ${len(operands)})")
            operands.append(literal("".join(text for _, text in group)))
    if not pieces:
        return fill("CASE WHEN $0 IS NOT NULL THEN '' END", STRING, time)
    return fill(f"({' || '.join(pieces)})" if pieces[1:] else pieces[0], STRING, *operands)


def _written(letter: str, run: str) -> tuple[bool, str]:
    """SQL, or else a part of a format for strftime."""
    size = len(run)
    formats = {
        "": run.replace("%", "%%"),
        "G": "AD",
        "E": "%A" if size > 3 else "%a",
        "a": "%p",
        "z": "Coordinated Universal Time" if size > 3 else "UTC",
        "Z": "+0000",
        "X": "Z",
    }
    formats |= {key: f"%{'-' * (size == 1)}{code}" for key, code in _TWO_DIGITS.items() if size <= 2}
    formats |= dict.fromkeys("ML", "%B" if size > 3 else "%b") if size > 2 else {}
    exact = {"yy": "%y", "yyyy": "%Y", "SSS": "%g", "DDD": "%j"}
    if letter in formats or run in exact:
        return False, formats[letter] if letter in formats else exact[run]
    if letter == "S" and size > 3:
        return True, f"rpad(strftime($0, '%f'), {size}, '0')"
    return True, f"printf('%0{size}d', {_NUMBERS[letter]}{' % 100' * (run == 'YY')})"


def read(text: Value, pattern: str, locale: str = "", now: dt.datetime | None = None) -> Value:
    """As Java does, it ignores what follows the last field, and takes a number with fewer digits than its letters."""
    tokens = list(_tokens(pattern, locale))
    letters = {letter for letter, _ in tokens}
    fields = [_field(letter, run, pattern) for letter, run in tokens]
    shape = literal(r"^\s*" + "".join(shape for shape, _ in fields) + r"(?:\D|$)" * 0)
    # What is left out is that of 1970, and of the morning.
    missing = {" %Y": " 1970"} if "y" not in letters else {}
    missing |= {" %p": " AM"} if "h" in letters and "a" not in letters else {}
    formats = ["".join(choice) + "".join(missing) for choice in product(*(codes for _, codes in fields[:64]))]

    def parsed(source: Value, choices: list[str]) -> Value:
        spelled = literal(choices if choices[1:] else choices[0])
        given = fill("($0 || $1)", STRING, source, literal("".join(missing.values()))) if missing else source
        template = "timezone('UTC', try_strptime($0, $1))" if has_zone(pattern) else "try_strptime($0, $1)"
        if "%n" in choices[0].replace("%%", ""):
            template = f"CAST({template} AS TIMESTAMP)"
        return fill(template, TIMESTAMP, given, spelled)

    def attempt(source: Value) -> Value:
        short = [each for each in formats if "%y" in each.replace("%%", "")]
        if not short:
            return parsed(source, formats)
        pivot = (now or dt.datetime.now(dt.UTC)).year + _YEARS_AHEAD
        template = (
            f"($0 + (CASE WHEN year($0) > {pivot} THEN -100 WHEN year($0) <= {pivot - 100}"
            f" THEN 100 ELSE 0 END) * INTERVAL 1 YEAR)"
        )
        placed = fill(template, TIMESTAMP, parsed(source, short))
        return fill(
            "coalesce($0, $1)", TIMESTAMP, placed, parsed(source, [each for each in formats if each not in short])
        )

    def body(source: Value) -> Value:
        start = fill("regexp_extract($0, $1)", STRING, source, shape)
        if "X" in letters:
            return let(attempt, fill("regexp_replace($0, 'Z$', '+00')", STRING, start), uses=len(formats[:2]))
        return fill("coalesce($0, $1)", TIMESTAMP, attempt(source), attempt(start))

    return let(body, text)


def _field(letter: str, run: str, pattern: str) -> tuple[str, tuple[str, ...]]:
    """A regular expression for it, and the codes of strptime that may read it."""
    if not letter:
        return re.sub(r"[^\w\s]", lambda found: "\\" * found[0].isascii() + found[0], run).replace(" ", " +"), (
            run.replace("%", "%%"),
        )
    if letter in ("M", "L") and len(run) > 2:
        return "[A-Za-z]+", ("%b", "%B")
    if letter in _TWO_DIGITS:
        return r"\d+", (f"%{_TWO_DIGITS[letter]}",)
    fields = {
        "y": (r"\d+", ("%y", "%Y") if len(run) <= 2 else ("%Y",)),
        "D": (r"\d+", ("%j",)),
        "S": (r"\d{1,6}", ("%f",)),
        "E": ("[A-Za-z]+", ("%a", "%A")),
        "a": ("[AaPp][Mm]", ("%p",)),
        "X": (r"(?:Z|[+-]\d\d(?::?\d\d)?)", ("%z",)),
        "Z": (r"(?:[A-Z]+|[+-]\d\d:?\d\d)", ("%z", "%Z")),
        "z": (r"(?:[A-Z]+|[+-]\d\d:?\d\d)", ("%z", "%Z")),
    }
    if letter not in fields:
        hint = "It is the year of a week. The calendar's year is yyyy." if letter == "Y" else ""
        raise NotBuilt(f"reading {run} in the date format '{pattern}'", hint)
    return fields[letter]
