"""Date functions. A timestamp is text, and each function that returns one takes a .NET format last."""

import calendar
import datetime as dt
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlpipe.adf.expressions import timestamps
from sqlpipe.adf.expressions.functions.table import INTEGER, TEXT, Environment, Function, Kind
from sqlpipe.adf.expressions.time_formats import formatted
from sqlpipe.adf.expressions.timestamps import Timestamp, read
from sqlpipe.adf.expressions.values import Mistake, seen

_TIMESTAMP = Kind("a timestamp, as text", TEXT.accepts)
_MONTHS_IN = {"month": 1, "year": 12}
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}


def _shifted(time: dt.datetime, count: int, unit: str) -> dt.datetime:
    if unit in _SECONDS_IN:
        return time + dt.timedelta(seconds=count * _SECONDS_IN[unit])
    if unit not in _MONTHS_IN:
        raise Mistake("the unit must be Second, Minute, Hour, Day, Week, Month or Year")
    year, month = divmod(time.year * 12 + time.month - 1 + count * _MONTHS_IN[unit], 12)
    return time.replace(year, month + 1, min(time.day, calendar.monthrange(year, month + 1)[1]))


def _add(text: str, count: int, unit: str, style: str = "o") -> str:
    stamp = read(text)
    return formatted(stamp._replace(time=_shifted(stamp.time, count, unit.lower())), style)


def _subtract(text: str, count: int, unit: str, style: str = "o") -> str:
    return _add(text, -count, unit, style)


def _add_unit(unit: str, text: str, count: int, style: str = "o") -> str:
    return _add(text, count, unit, style)


def _start(fields: dict[str, Any], text: str, style: str = "o") -> str:
    return formatted(Timestamp(read(text).time.replace(minute=0, second=0, **fields)), style)


def _format(text: str, style: str = "o", locale: str = "en-US") -> str:
    return formatted(read(text), style, locale)


def _convert(text: str, source: str, destination: str, style: str = "o") -> str:
    stamp, source_zone, zone = read(text), timestamps.zone(source), timestamps.zone(destination)
    if stamp.time.tzinfo and source_zone is not dt.UTC:
        raise Mistake(f"the timestamp is in UTC, not in {source}", "Drop its Z or offset, or convert from UTC.")
    time = timestamps.placed(stamp.time, source_zone).astimezone(zone)
    return formatted(stamp._replace(time=time if zone is dt.UTC else time.replace(tzinfo=None)), style)


def _from_now(name: str, compute: Callable[..., str], *kinds: Kind) -> Function:
    def call(environment: Environment, *arguments: Any) -> str:
        now = read(seen(environment.now()))
        return compute(formatted(now._replace(time=now.time.replace(tzinfo=dt.UTC)), "o"), *arguments)

    return Function(name, call, *kinds, TEXT, optional=1, takes_environment=True)


def _from_timestamp(name: str, compute: Callable[..., str], *kinds: Kind) -> Function:
    return Function(name, compute, _TIMESTAMP, *kinds, TEXT, optional=1)


FUNCTIONS = (
    _from_timestamp("addDays", partial(_add_unit, "day"), INTEGER),
    _from_timestamp("addHours", partial(_add_unit, "hour"), INTEGER),
    _from_timestamp("addMinutes", partial(_add_unit, "minute"), INTEGER),
    _from_timestamp("addSeconds", partial(_add_unit, "second"), INTEGER),
    _from_timestamp("addToTime", _add, INTEGER, TEXT),
    _from_timestamp("convertFromUtc", lambda text, *rest: _convert(text, "UTC", *rest), TEXT),
    _from_timestamp("convertTimeZone", _convert, TEXT, TEXT),
    _from_timestamp("convertToUtc", lambda text, zone, *style: _convert(text, zone, "UTC", *style), TEXT),
    Function("dayOfMonth", lambda text: read(text).time.day, _TIMESTAMP),
    Function("dayOfWeek", lambda text: read(text).time.isoweekday() % 7, _TIMESTAMP),
    Function("dayOfYear", lambda text: read(text).time.timetuple().tm_yday, _TIMESTAMP),
    Function("formatDateTime", _format, _TIMESTAMP, TEXT, TEXT, optional=2),
    _from_now("getFutureTime", _add, INTEGER, TEXT),
    _from_now("getPastTime", _subtract, INTEGER, TEXT),
    _from_timestamp("startOfDay", partial(_start, {"hour": 0})),
    _from_timestamp("startOfHour", partial(_start, {})),
    _from_timestamp("startOfMonth", partial(_start, {"day": 1, "hour": 0})),
    _from_timestamp("subtractFromTime", _subtract, INTEGER, TEXT),
    Function("ticks", lambda text: read(text).ticks, _TIMESTAMP),
    _from_now("utcNow", _format),
)
