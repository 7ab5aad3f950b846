""".NET's standard and custom date and time formats."""

import datetime as dt
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlpipe.adf.expressions.timestamps import DAYS, MONTHS, Timestamp
from sqlpipe.adf.expressions.values import Mistake, shown

_STANDARD = {
    "d": "M/d/yyyy",
    "D": "dddd, MMMM d, yyyy",
    "f": "dddd, MMMM d, yyyy h:mm tt",
    "FU": "dddd, MMMM d, yyyy h:mm:ss tt",
    "g": "M/d/yyyy h:mm tt",
    "G": "M/d/yyyy h:mm:ss tt",
    "mM": "MMMM d",
    "oO": "yyyy-MM-ddTHH:mm:ss.fffffffK",
    "rR": "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
    "s": "yyyy-MM-ddTHH:mm:ss",
    "t": "h:mm tt",
    "T": "h:mm:ss tt",
    "u": "yyyy-MM-dd HH:mm:ssZ",
    "yY": "MMMM yyyy",
}
_PIECE = re.compile(
    r"""(?P<field>([dfFghHmMstyz])\2*|K)|%(?P<lone>[^%])|\\(?P<escaped>.)"""
    r"""|(?P<quote>['"])(?P<quoted>(?:\\.|[^\\])*?)(?P=quote)|(?P<plain>[^%\\'"])|(?P<broken>.)""",
    re.DOTALL,
)
_LETTERS = "dfFghHmMstyzK"


class _Culture(NamedTuple):
    days: Sequence[str]
    short_days: Sequence[str]
    months: Sequence[str]
    months_after_day: Sequence[str]
    short_months: Sequence[str]
    halves: Sequence[str]
    date_separator: str


_AMERICAN = _Culture(DAYS, [day[:3] for day in DAYS], MONTHS, MONTHS, [name[:3] for name in MONTHS], ("AM", "PM"), "/")


@cache
def _culture(name: str) -> _Culture:
    if name in ("en-us", "en", ""):
        return _AMERICAN
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(name, sep="-")
    except (UnknownLocaleError, ValueError):
        raise Mistake(f"unknown locale {shown(name)}", "Write it like fr-FR.") from None
    days, months = locale.days["format"], locale.months
    separator = re.search("[./-]", locale.date_formats["short"].pattern)
    return _Culture(
        [days["wide"][day] for day in range(7)],
        [days["abbreviated"][day] for day in range(7)],
        [months["stand-alone"]["wide"][month] for month in range(1, 13)],
        [months["format"]["wide"][month] for month in range(1, 13)],
        [months["stand-alone"]["abbreviated"][month] for month in range(1, 13)],
        [locale.day_periods["format"]["abbreviated"][half] for half in ("am", "pm")],
        separator[0] if separator else "/",
    )


def formatted(stamp: Timestamp, style: str, locale: str = "en-US") -> str:
    culture = _culture(locale.lower())
    if len(style) <= 1:
        if culture is not _AMERICAN and (style or "G") in "dDfFgGmMtTUyY":
            problem = "a standard format in a locale other than en-US is not supported by this version of sqlpipe"
            raise Mistake(problem, "Spell the format out, as in 'd MMMM yyyy'.")
        style, culture = next((text for names, text in _STANDARD.items() if (style or "G") in names), ""), _AMERICAN
        if not style:
            raise Mistake("one letter must be a standard format", "Write a lone field with a %, as in %H.")
    if not re.search("(?<!d)dd?(?!d)", style):
        culture = culture._replace(months_after_day=culture.months)
    pieces: list[str] = []
    for match in _PIECE.finditer(style):
        if match["broken"]:
            raise Mistake(f"the format has a stray {match['broken']}", "Close the quote, or escape it with \\.")
        field = match["field"] or (match["lone"] if match["lone"] and match["lone"] in _LETTERS else "")
        if not field:
            quoted = re.sub(r"(?s)\\(.)", r"\1", match["quoted"]) if match["quoted"] else ""
            plain = culture.date_separator if match["plain"] == "/" else match["plain"]
            pieces.append(plain or match["escaped"] or match["lone"] or quoted)
        elif text := _field(stamp, field[0], len(field), culture):
            pieces.append(text)
        elif field[0] == "F" and pieces:
            pieces[-1] = pieces[-1].removesuffix(".")
    return "".join(pieces)


def _field(stamp: Timestamp, letter: str, width: int, culture: _Culture) -> str:
    time = stamp.time
    match letter:
        case "d" if width > 2:
            return (culture.short_days if width == 3 else culture.days)[time.weekday()]
        case "M" if width > 2:
            return (culture.short_months if width == 3 else culture.months_after_day)[time.month - 1]
        case "y":
            return str(time.year % 100 if width <= 2 else time.year).zfill(width)
        case "f" | "F":
            if width > 7:
                raise Mistake("a format can show at most seven fractional digits")
            digits = f"{stamp.fraction:07}"[:width]
            return digits if letter == "f" else digits.rstrip("0")
        case "t":
            return culture.halves[time.hour >= 12][: 1 if width == 1 else None]
        case "g":
            return "A.D."
        case "K":
            return "Z" if time.tzinfo is dt.UTC else ""
        case "z":
            # ADF's machines keep UTC, and .NET shows the machine's offset.
            return ("+0", "+00", "+00:00")[min(width, 3) - 1]
    clock = {"H": time.hour, "h": time.hour % 12 or 12, "m": time.minute, "s": time.second}
    return str({"d": time.day, "M": time.month, **clock}[letter]).zfill(min(width, 2))
