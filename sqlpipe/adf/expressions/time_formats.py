""".NET's standard and custom date and time formats, in the culture en-US."""

import datetime as dt
import re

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


def formatted(stamp: Timestamp, style: str, locale: str = "en-US") -> str:
    if locale.lower() not in ("en-us", "en", ""):
        raise Mistake(f"the locale {shown(locale)} is not supported by this version of sqlpipe", "Use en-US.")
    if len(style) <= 1:
        style = next((pattern for names, pattern in _STANDARD.items() if (style or "G") in names), "")
        if not style:
            raise Mistake("one letter must be a standard format", "Write a lone field with a %, as in %H.")
    pieces: list[str] = []
    for match in _PIECE.finditer(style):
        if match["broken"]:
            raise Mistake(f"the format has a stray {match['broken']}", "Close the quote, or escape it with \\.")
        field = match["field"] or (match["lone"] if match["lone"] and match["lone"] in _LETTERS else "")
        if not field:
            quoted = re.sub(r"(?s)\\(.)", r"\1", match["quoted"]) if match["quoted"] else ""
            pieces.append(match["plain"] or match["escaped"] or match["lone"] or quoted)
        elif text := _field(stamp, field[0], len(field)):
            pieces.append(text)
        elif field[0] == "F" and pieces:
            pieces[-1] = pieces[-1].removesuffix(".")
    return "".join(pieces)


def _field(stamp: Timestamp, letter: str, width: int) -> str:
    time = stamp.time
    match letter:
        case "d" | "M" if width > 2:
            name = DAYS[time.weekday()] if letter == "d" else MONTHS[time.month - 1]
            return name[:3] if width == 3 else name
        case "y":
            return str(time.year % 100 if width <= 2 else time.year).zfill(width)
        case "f" | "F":
            if width > 7:
                raise Mistake("a format can show at most seven fractional digits")
            digits = f"{stamp.fraction:07}"[:width]
            return digits if letter == "f" else digits.rstrip("0")
        case "t":
            return ("AM" if time.hour < 12 else "PM")[:width]
        case "g":
            return "A.D."
        case "K":
            return "Z" if time.tzinfo is dt.UTC else ""
        case "z":
            # ADF's machines keep UTC, and .NET shows the machine's offset.
            return ("+0", "+00", "+00:00")[min(width, 3) - 1]
    clock = {"H": time.hour, "h": time.hour % 12 or 12, "m": time.minute, "s": time.second}
    return str({"d": time.day, "M": time.month, **clock}[letter]).zfill(min(width, 2))
