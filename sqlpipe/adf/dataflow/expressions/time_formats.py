"""Java's SimpleDateFormat patterns, as SQL that reads and writes them."""

import datetime as dt
import re
from collections.abc import Iterator
from itertools import groupby, product

from sqlpipe.adf.dataflow.expressions.casts import STARTS_WITH_DIGIT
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
_OFFSET = r"[+-]\d\d(?::?\d\d)?"
_ZONE_NAMES = {"-08": "PST", "-07": "PDT|MST", "-06": "MDT|CST", "-05": "CDT|EST", "-04": "EDT"}
_ZONE_NAMES |= {"+01": "BST|CET", "+02": "CEST|EET", "+03": "EEST", "+10": "AEST", "+11": "AEDT"}
"""In text, each stands for one offset all year."""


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
    letters = [letter for letter, _ in tokens if letter]
    if "D" in letters and {"M", "d"} & set(letters):
        what = f"reading both a month and a day of the year, as the date format '{pattern}' does,"
        raise NotBuilt(what, "The day of the month is dd.")
    if "H" in letters and "a" in letters:
        return let(lambda source: _read_with_needless_half(source, pattern, locale, now), text)
    fields = [_field(letter, run, pattern) for letter, run in tokens]
    # What is left out is that of 1970, and of the morning.
    missing = {" %Y": " 1970"} if "y" not in letters else {}
    missing |= {" %p": " AM"} if "h" in letters and "a" not in letters else {}
    open_codes = list({codes: None for _, codes in fields if codes[1:]})
    choices = (dict(zip(open_codes, each, strict=True)) for each in product(*open_codes))
    formats = ["".join((*(choice.get(codes, codes[0]) for _, codes in fields), *missing)) for choice in choices]
    short = [each for each in formats if "%y" in each.replace("%%", "")]
    has_zone = bool(set(letters) & set("zZX"))

    def parsed(source: Value, choices: list[str]) -> Value:
        given = fill("($0 || $1)", STRING, source, literal("".join(missing.values()))) if missing else source
        template = "timezone('UTC', CAST(try_strptime($0, $1) AS TIMESTAMPTZ))" if has_zone else "try_strptime($0, $1)"
        return fill(template, TIMESTAMP, given, literal(choices if choices[1:] else choices[0]))

    def attempt(source: Value) -> Value:
        if not short:
            return parsed(source, formats)
        placed = _in_century(parsed(source, short), now or dt.datetime.now(dt.UTC))
        return fill("coalesce($0, $1)", TIMESTAMP, placed, parsed(source, [e for e in formats if e not in short]))

    def body(source: Value) -> Value:
        shape = literal(r"^\s*" + "".join(shape for shape, _ in fields))
        start = fill("regexp_extract($0, $1)", STRING, source, shape)
        # Most text needs no regular expression. DuckDB would read the words 'epoch' and 'infinity' in any format.
        template = f"coalesce(CASE WHEN {STARTS_WITH_DIGIT} THEN $1 END, $2)"
        return fill(template, TIMESTAMP, source, attempt(source), let(attempt, start, uses=1 + bool(short)))

    if "S" * 7 in pattern:
        text = fill(r"regexp_replace($0, '([.,]\d{6})\d+', '\1')", STRING, text)
    if has_zone:
        text = _with_offsets(text, by_name="X" not in letters)
    return let(body, text, uses=3 + 2 * bool(short))


def _read_with_needless_half(text: Value, pattern: str, locale: str, now: dt.datetime | None) -> Value:
    """Beside an hour of 0 to 23, AM or PM must agree with it."""
    rest = _TOKEN.sub(lambda token: "" if token[3] == "a" else token[0], pattern)
    time = read(fill("regexp_replace($0, '[AaPp][Mm]', '')", STRING, text), rest, locale, now)
    return fill("CASE WHEN (hour($0) >= 12) = regexp_matches($1, '[Pp][Mm]') THEN $0 END", TIMESTAMP, time, text)


def _in_century(time: Value, now: dt.datetime) -> Value:
    """A year of two digits lies between 80 years ago and 20 years ahead."""
    last = now.year + _YEARS_AHEAD
    years = f"CASE WHEN year($0) > {last} THEN -100 WHEN year($0) <= {last - 100} THEN 100 ELSE 0 END"
    return fill(f"($0 + {years} * INTERVAL 1 YEAR)", TIMESTAMP, time)


def _with_offsets(text: Value, *, by_name: bool) -> Value:
    template = r"regexp_replace($0, '(\d ?)Z\b', '\1+00')"
    for offset, names in _ZONE_NAMES.items() if by_name else ():
        template = rf"regexp_replace({template}, '\b({names})\b', '{offset}')"
    return fill(template, STRING, text)


def _field(letter: str, run: str, pattern: str) -> tuple[str, tuple[str, ...]]:
    """A regular expression for it, and the codes of strptime that may read it."""
    if not letter:
        escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", run)
        return escaped.replace(" ", " +"), (run.replace("%", "%%"),)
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
        "X": (_OFFSET, ("%z",)),
        **dict.fromkeys("zZ", (f"(?:[A-Z]+|{_OFFSET})", ("%z", "%Z"))),
    }
    if letter not in fields:
        hint = "It is the year of a week. The calendar's year is yyyy." if letter == "Y" else ""
        raise NotBuilt(f"reading {run} in the date format '{pattern}'", hint)
    return fields[letter]
