"""ADF's way to say when a schedule fires: a period that repeats from a start, and the times within it."""

import datetime as dt
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sqlpipe.runner.triggers.times import local, placed
from sqlpipe.spec.base import Spec

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT = {"minute": dt.timedelta(minutes=1), "hour": dt.timedelta(hours=1)}
_LONG = {"day": dt.timedelta(days=1), "week": dt.timedelta(weeks=1)}
_LOWER = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_LISTED = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Day = Annotated[Literal[*_DAYS], _LOWER]  # type: ignore[valid-type]


class Occurrence(Spec):
    day: Day
    """The day of the week."""
    occurrence: int | None = Field(default=None, ge=-5, le=5)
    """Which one of the month. -1 is the last."""


class Recurrence(Spec):
    frequency: Annotated[Literal["minute", "hour", "day", "week", "month"], _LOWER]
    """The period. Weeks begin on Monday. Minutes and hours ignore clock changes."""
    interval: int = Field(default=1, ge=1, le=1_000_000)
    """Every so many periods."""
    minutes: Annotated[tuple[Annotated[int, Field(ge=0, le=59)], ...], _LISTED] = ()
    """At these minutes of the hour."""
    hours: Annotated[tuple[Annotated[int, Field(ge=0, le=23)], ...], _LISTED] = ()
    """At these hours of the day."""
    week_days: Annotated[tuple[Day, ...], _LISTED] = ()
    """On these days of the week."""
    month_days: Annotated[tuple[Annotated[int, Field(ge=-31, le=31)], ...], _LISTED] = ()
    """On these days of the month. -1 is the last."""
    monthly_occurrences: Annotated[tuple[Occurrence, ...], _LISTED] = ()
    """On these weekdays of the month, such as `[{day: friday, occurrence: -1}]`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, frequency in (("week_days", "week"), ("month_days", "month"), ("monthly_occurrences", "month")):
            if getattr(self, key) and self.frequency != frequency:
                raise ValueError(f"'{key}' needs the frequency '{frequency}'")
        if 0 in (*self.month_days, *(each.occurrence for each in self.monthly_occurrences)):
            raise ValueError("days and occurrences count from 1, or back from -1")
        return self

    def times(self, start: dt.datetime, zone: dt.tzinfo, near: dt.datetime) -> Iterator[dt.datetime]:
        """The fire times from a little before `near` on."""
        if self.frequency in _SHORT:
            # These keep their rhythm through a clock change.
            zone = dt.timezone(placed(start, zone).astimezone(zone).utcoffset() or dt.timedelta())
        start = local(start, zone).replace(microsecond=0)
        period = self._period_before(start, local(near, zone))
        if self.frequency in _SHORT and not (self.minutes or self.hours):
            times: Iterator[dt.datetime] = (period + _SHORT[self.frequency] * self.interval * n for n in count())
        else:
            times = self._rule(start, period)
        return (placed(time, zone) for time in times)

    def _period_before(self, start: dt.datetime, near: dt.datetime) -> dt.datetime:
        """Where to start looking, so that an old trigger costs no more than a new one."""
        if self.frequency == "month":
            months = (near.year - start.year) * 12 + near.month - start.month
            year, month = divmod(start.month - 1 + max(months // self.interval - 1, 0) * self.interval, 12)
            return dt.datetime(start.year + year, month + 1, 1)
        step = (_SHORT | _LONG)[self.frequency] * self.interval
        return start + step * max((near - start) // step - 1, 0)

    def _rule(self, start: dt.datetime, period: dt.datetime) -> Iterator[dt.datetime]:
        from dateutil import rrule

        is_long, by = self.frequency not in _SHORT, dict[str, Any]()
        by["bysecond"] = 0 if self.minutes else start.second
        by["byminute"] = self.minutes or (None if self.frequency == "minute" else start.minute)
        by["byhour"] = self.hours or (None if not is_long else range(24) if self.minutes else start.hour)
        if self.frequency == "week":
            by["byweekday"] = [_DAYS.index(day) for day in self.week_days] or start.weekday()
        elif self.frequency == "month":
            by["bymonthday"] = self.month_days or (None if self.monthly_occurrences else start.day)
            by["byweekday"] = [
                rrule.weekday(_DAYS.index(each.day), number)
                for each in self.monthly_occurrences
                for number in ([each.occurrence] if each.occurrence else range(1, 6))
            ] or None
        frequency = getattr(rrule, "DAILY" if self.frequency == "day" else f"{self.frequency.upper()}LY")
        try:
            yield from rrule.rrule(frequency, period, self.interval, rrule.MO, **by)
        except ValueError:
            # The interval never lands on these hours or minutes.
            return
