""".NET's DateTime: how text is read as one, and Windows' time zones."""

import datetime as dt
import re
from functools import cache
from typing import NamedTuple

from sqlpipe.adf.expressions.values import Mistake, shown
from sqlpipe.spec.errors import nearest

TICKS_A_SECOND = 10_000_000
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MONTH_NUMBERS = {name.lower()[:size]: number for number, name in enumerate(MONTHS, 1) for size in (3, 9)}
_WEEKDAY = rf"(?:(?:{'|'.join(f'{day}|{day[:3]}' for day in DAYS)}),? )?"
_DATES = (
    r"(?P<year>\d{4})[-/. ](?P<month>\d\d?|[a-z]+)(?:[-/. ](?P<day>\d\d?))?",
    r"(?P<month>\d\d?|[a-z]+)[-/. ](?:(?P<day>\d\d?)(?:[-/. ]|, ?))?(?P<year>\d{4})",
    r"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.](?P<year>\d\d)",
    r"(?P<day>\d\d?)[-/. ]?(?P<month>[a-z]+),?[-/. ]?(?P<year>\d{4}|\d\d)",
)
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?)(?=:| ?[ap]m)"
    r"(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?)? ?(?P<half>[ap]m)?)?"
    r" ?(?P<zone>Z|GMT|(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
)


class Timestamp(NamedTuple):
    time: dt.datetime
    """In whole seconds, and either in UTC or in no zone."""
    fraction: int = 0
    """In ticks, which are finer than a datetime can hold."""

    @property
    def ticks(self) -> int:
        seconds = (self.time.replace(tzinfo=None) - dt.datetime.min) // dt.timedelta(seconds=1)
        return seconds * TICKS_A_SECOND + self.fraction


def read(text: str) -> Timestamp:
    """Reads ISO 8601, and the forms of .NET's invariant culture, where the month comes before the day."""
    tidy = " ".join(text.split())
    for date in _DATES:
        if match := re.fullmatch(_WEEKDAY + date + _TIME, tidy, re.IGNORECASE | re.ASCII):
            try:
                return _timestamp(match.groupdict(""))
            except (KeyError, ValueError):
                break
    raise Mistake(f"{shown(text)} is not a timestamp", "Write it like 2027-01-31T07:00:00Z.")


def _timestamp(fields: dict[str, str]) -> Timestamp:
    year, hour = int(fields["year"]), int(fields["hour"] or 0)
    if len(fields["year"]) == 2:
        year += 2000 if year < 50 else 1900
    if fields["half"] and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"].lower() == "pm")
    month = int(fields["month"]) if fields["month"].isdigit() else _MONTH_NUMBERS[fields["month"].lower()]
    time = dt.datetime(
        year, month, int(fields["day"] or 1), hour, int(fields["minute"] or 0), int(fields["second"] or 0)
    )
    if fields["zone"]:
        offset = dt.timedelta(hours=int(fields["hours"] or 0), minutes=int(fields["minutes"] or 0))
        time = time.replace(tzinfo=dt.timezone(-offset if fields["sign"] == "-" else offset)).astimezone(dt.UTC)
    carry, fraction = divmod((int(fields["fraction"][:8].ljust(8, "0")) + 5) // 10, TICKS_A_SECOND)
    return Timestamp(time + dt.timedelta(seconds=carry), fraction)


@cache
def zone(name: str) -> dt.tzinfo:
    """The time zone that Windows gives that name."""
    if name.upper() == "UTC":
        return dt.UTC
    from zoneinfo import ZoneInfo

    from tzlocal.windows_tz import tz_win, win_tz

    for known, key in win_tz.items():
        if known.lower().replace(".", "") == name.lower().replace(".", ""):
            return ZoneInfo(key)
    hint = f"Windows calls it '{tz_win[name]}'." if name in tz_win else nearest(name[:200], win_tz)
    raise Mistake(f"unknown time zone {shown(name)}", hint)


def placed(time: dt.datetime, where: dt.tzinfo) -> dt.datetime:
    """The moment at which clocks there show `time`. Of a repeated hour, .NET takes the standard time."""
    earlier, later = (time.replace(tzinfo=where, fold=fold) for fold in (0, 1))
    if earlier.astimezone(dt.UTC) > later.astimezone(dt.UTC):
        raise Mistake("clocks skip that time in that zone")
    return later
