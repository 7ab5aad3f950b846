"""The ways in which people write numbers and times. Each pattern suits both Python's `re` and DuckDB's RE2."""

import re
from functools import cache
from typing import NamedTuple

from sqlpipe.sql import types

NUMBER = "DECIMAL"
"""The type of an exact number, before its digits are counted."""
MINUS = "\u2212"
WHOLE = r"(?:0|[1-9]\d*)"
_GAPS = (" ", "\u00a0", "\u202f", "'", "\u2019")
ISO_DAY = r"\d{4}-\d\d-\d\d"
ZONE = r" ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)"
_DIRECTIVES = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": "(?:0?[1-9]|1[0-2])",
    "d": r"(?:0?[1-9]|[12]\d|3[01])",
    "b": "[A-Za-z]{3}",
    "B": "[A-Za-z]{3,9}",
    "p": "[AaPp][Mm]",
    "f": r"\d{1,6}",
} | dict.fromkeys("HIMS", r"\d\d?")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
_DAYS = (
    *(f"%{first}{mark}%{second}{mark}%Y" for mark in "/.-" for first, second in ("dm", "md")),
    *(f"%Y{mark}%m{mark}%d" for mark in "/.-"),
    *("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"),
)
# Recognised only to ask for their century and order.
_SHORT_DAYS = ("%d/%m/%y", "%m/%d/%y", "%d-%b-%y")


class Spelling(NamedTuple):
    type: str
    pattern: str
    """What a value must look like for its column to be inferred as `type`."""
    decimal: str = ""
    thousands: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    """For strptime, the first of which names the spelling. ISO 8601 needs none."""
    marks: str = ""
    """Characters that every value has, which spares compiling the pattern for most text."""

    def matches(self, text: str) -> bool:
        return all(mark in text for mark in self.marks) and re.fullmatch(self.pattern, text, re.ASCII) is not None

    @property
    def key(self) -> str:
        """What a setting would have to say to choose this spelling."""
        return self.decimal or next(iter(self.formats), "")

    @property
    def rival(self) -> "Spelling | None":
        """The spelling that reads some of the same text as other values."""
        if self.type == NUMBER and self.decimal == ".":
            return number(",")
        if swapped := re.fullmatch(r"%d(.)%m(.%Y)", self.key):
            return day(f"%m{swapped[1]}%d{swapped[2]}", self.type)
        return None

    @property
    def digits(self) -> str:
        """The pattern of a number's whole part."""
        marks = map(re.escape, self.thousands)
        return "(?:" + "|".join([WHOLE, *(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in marks)]) + ")"


@cache
def number(decimal: str = ".", thousands: tuple[str, ...] | None = None) -> Spelling:
    """A plus, brackets or a trailing minus need a fraction: +4930123 is a phone number, and (1) a footnote."""
    marks = ("," if decimal == "." else ".", *_GAPS) if thousands is None else thousands
    digits, fraction = Spelling(NUMBER, "", thousands=marks).digits, rf"[{decimal}]\d+"
    amount = f"{digits}?{fraction}"
    return Spelling(NUMBER, rf"[-{MINUS}]?{digits}|[-+{MINUS}]?{amount}|\({amount}\)|{amount}-", decimal, marks)


def floating(decimal: str) -> Spelling:
    """An exponent needs a sign or a point, so that the code 12E3 stays text."""
    fraction = rf"[{decimal}]\d+"
    finite = rf"-?(?:0|[1-9]\d{{0,14}})(?:{fraction})?|-?\d(?:{fraction}[eE][+-]?|[eE][+-])\d{{1,3}}"
    return Spelling("DOUBLE", f"{finite}|NaN|nan|-?[Ii]nf(?:inity)?", decimal)


@cache
def day(form: str, type_name: str) -> Spelling:
    """Dates in a strptime format, which for a timestamp may go on with a time of day."""
    days = tuple(dict.fromkeys((form, form.replace("%b", "%B"))))
    clocks = ("",) if type_name == "DATE" else _CLOCKS
    pattern = "".join(f"(?:{'|'.join(map(_regex, forms))})" for forms in (days, clocks))
    formats = tuple(date + clock for date in days for clock in clocks)
    return Spelling(type_name, pattern, formats=formats, marks=re.sub("%-?.", "", form))


def moment(form: str) -> Spelling:
    return Spelling(types.TIMESTAMPTZ if re.search("%[zZ]", form) else "TIMESTAMP", _regex(form), formats=(form,))


def _regex(form: str) -> str:
    parts = re.findall(r"%-?(.)|(.)", form, re.DOTALL)
    return "".join(_DIRECTIVES.get(code, ".+") if code else re.escape(text) for code, text in parts)


def iso_clock(fraction_digits: int) -> str:
    return rf"\d\d:\d\d(?::\d\d(?:\.\d{{0,{fraction_digits}}}0*)?)?"


PLAIN = number(".", ())
BOOLEAN = Spelling("BOOLEAN", "(?i:true|false)")
TIME = Spelling("TIME", r"\d\d:\d\d:\d\d(?:\.\d{1,6})?", marks=":")
ISO_DATE = Spelling("DATE", ISO_DAY, marks="-")
ISO_TIMES = (
    Spelling("TIMESTAMP", f"{ISO_DAY}(?:[T ]{iso_clock(6)})?", marks="-"),
    Spelling(types.TIMESTAMPTZ, f"{ISO_DAY}[T ]{iso_clock(6)}{ZONE}", marks="-:"),
    Spelling("TIMESTAMP_NS", f"{ISO_DAY}(?:[T ]{iso_clock(9)})?", marks="-"),
)


def numbers(decimal: str | None, thousands: str | None) -> list[Spelling]:
    """The spellings that these settings allow, the plainest first."""
    decimal = decimal or {".": ",", ",": "."}.get(thousands or "")
    marks = None if thousands is None else _GAPS[:3] if thousands == " " else tuple(thousands)
    return [*([] if decimal == "," else [PLAIN]), *(number(mark, marks) for mark in decimal or ".,")]


@cache
def times(date_format: str | None, timestamp_format: str | None) -> tuple[Spelling, ...]:
    """The spellings that these settings allow. ISO 8601 always is one."""
    stated = [moment(timestamp_format)] if timestamp_format else []
    if date_format:
        has_clock = re.search("%-?[HI]", date_format)
        stated += [moment(date_format)] if has_clock else [day(date_format, kind) for kind in ("DATE", "TIMESTAMP")]
    usual = () if date_format else (*_DAYS, *_SHORT_DAYS)
    return (*stated, ISO_DATE, *ISO_TIMES, *(day(form, kind) for kind in ("DATE", "TIMESTAMP") for form in usual))
