"""Local times and lengths of time. Every moment that leaves here is in UTC, where comparing and adding are safe."""

import datetime as dt
import re
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from sqlpipe.spec.base import Text, as_seconds, as_text
from sqlpipe.spec.errors import nearest

INSTANT = dt.timedelta(microseconds=1)
_YEARS = (1900, 9000)
_LONGEST = 100 * 366 * 86400
_CALENDAR = {"d": (0, 1), "day": (0, 1), "w": (0, 7), "week": (0, 7), "month": (1, 0), "year": (12, 0)}


def zone_of(name: str) -> dt.tzinfo:
    return dt.UTC if name == "UTC" else ZoneInfo(name)


def placed(time: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    """When clocks there first show a time with no zone; or, if they skip it, the moment that they do."""
    while not time.tzinfo and local(moment := time.replace(tzinfo=zone, fold=0).astimezone(dt.UTC), zone) != time:
        time = time.replace(second=0, microsecond=0) + dt.timedelta(minutes=1)
    return time.astimezone(dt.UTC) if time.tzinfo else moment


def local(time: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    """What clocks there show. A time with no zone is that already."""
    return time.astimezone(zone).replace(tzinfo=None) if time.tzinfo else time


class Length(NamedTuple):
    """Months and days follow the calendar, so a day may have 23 hours. Seconds do not."""

    months: int = 0
    days: int = 0
    seconds: float = 0

    @property
    def typical(self) -> dt.timedelta:
        return dt.timedelta(days=self.months * 365.2425 / 12 + self.days, seconds=self.seconds)


def _as_length(value: Any) -> Length:
    found = re.fullmatch(r"(\d{1,4}) *([a-z]+?)s?", str(value).strip().lower())
    if found and found[2] in _CALENDAR:
        months, days = _CALENDAR[found[2]]
        length = Length(months * int(found[1]), days * int(found[1]))
    else:
        length = Length(seconds=_as_span(value).total_seconds())
    if not 1 <= length.typical.total_seconds() <= _LONGEST:
        raise ValueError("expected a length from 1 second to 100 years, such as '1 day'")
    return length


def _as_span(value: Any) -> dt.timedelta:
    if (seconds := as_seconds(value)) > _LONGEST:
        raise ValueError("expected a length of time of up to 100 years")
    return dt.timedelta(seconds=seconds)


def _as_offset(value: Any) -> dt.timedelta:
    text = str(value).strip()
    return -_as_span(text[1:]) if text.startswith("-") else _as_span(value)


def as_time(value: Any) -> dt.datetime:
    try:
        time = dt.datetime.fromisoformat(as_text(value))
    except (TypeError, ValueError):
        raise ValueError(f"'{value}' is not a time; write it like 2027-01-31 or 2027-01-31T07:00:00") from None
    # 9999-12-31 stands for never, and leaves no room for arithmetic.
    return time if _YEARS[0] <= time.year <= _YEARS[1] else dt.datetime(_YEARS[time.year > _YEARS[0]], 1, 1)


def _known_zone(name: str) -> str:
    try:
        zone_of(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"unknown time zone '{name}'. {nearest(name[:200], available_timezones())}") from None
    return name


Time = Annotated[dt.datetime, BeforeValidator(as_time)]
Span = Annotated[dt.timedelta, BeforeValidator(_as_span)]
Offset = Annotated[dt.timedelta, BeforeValidator(_as_offset)]
LengthField = Annotated[Length, PlainValidator(_as_length)]
Zone = Annotated[Text, AfterValidator(_known_zone)]
