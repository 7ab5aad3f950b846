"""Dates, times and durations. The local zone is UTC, and weeks start on Sunday."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

from sqlpipe.adf.dataflow.expressions import cast, literal, time_formats
from sqlpipe.adf.dataflow.expressions.table import Builder, sql
from sqlpipe.adf.dataflow.expressions.terms import fill, known
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, DATE, DOUBLE, LONG, STRING, TIMESTAMP, Type
from sqlpipe.adf.powerquery.calling import Entry, only
from sqlpipe.adf.powerquery.conversions import convert, culture, java_pattern
from sqlpipe.adf.powerquery.functions.numbers import conversion
from sqlpipe.adf.powerquery.values import DURATION, TIME, Context

_UNITS = {"Day": "1 DAY", "Week": "7 DAY", "Month": "1 MONTH", "Quarter": "3 MONTH", "Year": "1 YEAR"}
_SECONDS = {"Day": 86_400, "Hour": 3_600, "Minute": 60, "Second": 1}
_PARTS = {"Day": "day($0)", "Month": "month($0)", "Year": "year($0)", "DayOfYear": "dayofyear($0)"}
_PARTS |= {"QuarterOfYear": "quarter($0)", "DaysInMonth": "day(last_day($0))"}
_WEEKDAY = "((dayofweek($0) + 7 - $1) % 7)"
_WEEK = "((date_diff('day', date_trunc('{0}', $0), $0) + (dayofweek(date_trunc('{0}', $0)) + 7 - $1) % 7) // 7 + 1)"


def _now(context: Context) -> Value:
    now = context.around.now
    return literal(now.astimezone(dt.UTC) if now.tzinfo else now)


def _first_day(context: Context, given: Value | None) -> Value:
    if given is None and context.culture.lower() not in ("en", "en-us"):
        raise NotBuilt(f"the first day of the week in '{context.culture}'", "Give it, as Day.Monday for example.")
    return given or literal(0)


def _weekly(template: str) -> Builder:
    return lambda context, time, first=None: fill(template, LONG, time, _first_day(context, first))


def _start(context: Context, unit: str, time: Value, first: Value | None = None) -> Value:
    if unit == "Week":
        return fill(
            f"(date_trunc('day', $0) - {_WEEKDAY} * INTERVAL 1 DAY)", TIMESTAMP, time, _first_day(context, first)
        )
    return fill(f"CAST(date_trunc('{unit.lower()}', $0) AS TIMESTAMP)", TIMESTAMP, time)


def _of_unit(unit: str) -> Iterator[Entry]:
    length = f"INTERVAL {_UNITS[unit]}"

    def add(time: Value, count: Value) -> Value:
        return fill(f"CAST($0 + $1 * {length} AS {time.type.sql})", time.type, time, count)

    def start(context: Context, time: Value, first: Value | None = None) -> Value:
        return cast(_start(context, unit, time, first), time.type)

    def end(context: Context, time: Value, first: Value | None = None) -> Value:
        last = fill(f"($0 + {length} - INTERVAL 1 MICROSECOND)", TIMESTAMP, _start(context, unit, time, first))
        return cast(last, time.type)

    def within(low: str, high: str) -> Builder:
        template = f"($0 >= $1 + {low} * {length} AND $0 < $1 + {high} * {length})"
        return lambda context, time, count=None: fill(
            template, BOOLEAN, time, _start(context, unit, _now(context)), count or literal(1)
        )

    weekday = " whole?" * (unit == "Week")
    yield Entry(f"Date.Add{unit}s", "date whole", add)
    yield Entry(f"Date.StartOf{unit}", f"scope date{weekday}", start)
    yield Entry(f"Date.EndOf{unit}", f"scope date{weekday}", end)
    yield Entry(f"Date.IsInCurrent{unit}", "scope date", within("0", "1"))
    for side, build in {"Previous": within("(0 - $2)", "0"), "Next": within("1", "($2 + 1)")}.items():
        yield Entry(f"Date.IsIn{side}{unit}", "scope date", build)
        yield Entry(f"Date.IsIn{side}N{unit}s", "scope date whole", build)


def _in_year_to_date(context: Context, time: Value) -> Value:
    return fill("(year($0) = year($1) AND CAST($0 AS DATE) <= CAST($1 AS DATE))", BOOLEAN, time, _now(context))


def _options(context: Context, given: Any, plain: str) -> tuple[str | None, str]:
    """The format and the culture, from a record or from the one that may stand alone."""
    options = given if isinstance(given, dict) else {} if given is None else {plain: given}
    for name in options:
        only(f"the option '{name}'", name, "Format", "Culture")
    found = {name: context.constant(each) for name, each in options.items()}
    culture(name := str(found.get("Culture") or context.culture))
    return java_pattern(str(found["Format"])) if found.get("Format") else None, name


def _from_text(kind: Type) -> Builder:
    def build(context: Context, text: Value, options: Any = None) -> Value:
        pattern, name = _options(context, options, "Culture")
        return (
            cast(time_formats.read(text, pattern, name, context.around.now), kind)
            if pattern
            else convert(text, kind, name)
        )

    return build


def _to_text(context: Context, time: Value, options: Any = None, name: str | None = None) -> Value:
    pattern, name = _options(context._replace(culture=name or context.culture), options, "Format")
    return time_formats.write(time, pattern, name) if pattern else convert(time, STRING, name)


def _name(pattern: str) -> Builder:
    return lambda context, time, name=None: time_formats.write(time, pattern, name or context.culture)


def _made(kind: Type, template: str) -> Builder:
    def build(*parts: Value) -> Value:
        try:
            return literal((dt.date if kind == DATE else dt.datetime)(*map(known, parts)))
        except (TypeError, ValueError, OverflowError):
            return fill(f"TRY({template})", kind, *parts)

    return build


FUNCTIONS = (
    *(row for unit in _UNITS for row in _of_unit(unit)),
    *(Entry(f"Date.{name}", "date", sql(template, LONG)) for name, template in _PARTS.items()),
    Entry("Date.IsInYearToDate", "scope date", _in_year_to_date),
    Entry("Date.IsLeapYear", "date", sql("(dayofyear(make_date(year($0), 12, 31)) = 366)", BOOLEAN)),
    Entry("Date.DayOfWeek", "scope date whole?", _weekly(_WEEKDAY)),
    Entry("Date.WeekOfYear", "scope date whole?", _weekly(_WEEK.format("year"))),
    Entry("Date.WeekOfMonth", "scope date whole?", _weekly(_WEEK.format("month"))),
    Entry("Date.MonthName", "scope date text!?", _name("MMMM")),
    Entry("Date.DayOfWeekName", "scope date text!?", _name("EEEE")),
    Entry("Date.From DateTime.Date", "scope any text!?", conversion(DATE)),
    Entry("DateTime.From", "scope any text!?", conversion(TIMESTAMP)),
    Entry("DateTime.Time", "date", lambda time: convert(cast(time, TIMESTAMP), TIME)),
    Entry("Date.FromText", "scope text raw?", _from_text(DATE)),
    Entry("DateTime.FromText", "scope text raw?", _from_text(TIMESTAMP)),
    Entry("Date.ToText DateTime.ToText", "scope date raw? text!?", _to_text),
    Entry("DateTime.LocalNow DateTime.FixedLocalNow DateTimeZone.UtcNow DateTimeZone.FixedUtcNow", "scope", _now),
    Entry("Time.Hour", "time", sql("hour($0)", LONG)),
    Entry("Time.Minute", "time", sql("minute($0)", LONG)),
    Entry("Time.Second", "time", sql("(microsecond($0) / 1e6)", DOUBLE)),
    *(Entry(f"Duration.Total{unit}s", "duration", sql(f"(epoch($0) / {n})", DOUBLE)) for unit, n in _SECONDS.items()),
    Entry("Duration.Days", "duration", sql("CAST(trunc(epoch($0) / 86400) AS BIGINT)", LONG)),
    Entry("Duration.Hours", "duration", sql("(CAST(trunc(epoch($0) / 3600) AS BIGINT) % 24)", LONG)),
    Entry("Duration.Minutes", "duration", sql("(CAST(trunc(epoch($0) / 60) AS BIGINT) % 60)", LONG)),
    Entry("Duration.Seconds", "duration", sql("round(epoch($0) % 60, 6)", DOUBLE)),
    Entry("#date", "whole whole whole", _made(DATE, "make_date($0, $1, $2)")),
    Entry("#datetime", "whole " * 5 + "number", _made(TIMESTAMP, "make_timestamp($0, $1, $2, $3, $4, $5)")),
    Entry("#time", "whole whole double", sql("TRY(make_time($0, $1, $2))", TIME)),
    Entry("#duration", "double " * 4, sql("to_seconds($0 * 86400 + $1 * 3600 + $2 * 60 + $3)", DURATION)),
)
