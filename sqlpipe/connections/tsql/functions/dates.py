"""Functions of dates and times. The clock is UTC, as on Azure SQL."""

from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.functions.table import Function, row
from sqlpipe.connections.tsql.meaning import time_text
from sqlpipe.connections.tsql.meaning.conversions import (
    DAY_ZERO,
    MICROSECOND,
    as_text,
    convert,
    from_moment,
    moment,
    offset_minutes,
    offset_text,
)
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.types import BIGINT, DATE, DATETIME, DATETIME2, DATETIMEOFFSET, INT, NVARCHAR, Type

_PARTS = {
    spelling: spellings.split()[0]
    for spellings in (
        *("year yy yyyy", "quarter qq q", "month mm m", "dayofyear dy y", "day dd d", "week wk ww", "weekday dw w"),
        *("hour hh", "minute mi n", "second ss s", "millisecond ms", "microsecond mcs", "nanosecond ns"),
        *("tzoffset tz", "iso_week isowk isoww"),
    )
    for spelling in spellings.split()
}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_DAYS = {"week": 7, "day": 1, "dayofyear": 1, "weekday": 1}
_MICROSECONDS = {
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}


def _part(name: Value, function: str, *lacking: str) -> str:
    if (part := _PARTS.get(str(name.constant))) is None or part in lacking:
        raise refuse(f"the date part '{name.constant}' in {function}")
    return part


def _field(name: str, sql: str) -> str:
    return f"CAST(date_part('{name}', {sql}) AS INTEGER)"


def _weekday(engine: Engine, sql: str) -> str:
    """Days since the week began."""
    return f"(({_field('isodow', sql)} + {7 - engine.first_weekday}) % 7)"


def _check_unit(part: str, kind: Type, function: str) -> None:
    if kind.name == ("time" if part in _MONTHS | _DAYS else "date") and part not in ("iso_week", "tzoffset"):
        raise Failure(
            9810, f"The datepart {part} is not supported by date function {function} for data type {kind.name}."
        )


def _datepart(engine: Engine, name: Value, value: Value) -> Value:
    part, at = _part(name, "DATEPART"), moment(engine, value)
    _check_unit(part, value.type, "datepart")
    if part == "tzoffset":
        return Value(offset_minutes(engine, convert(engine, value, DATETIMEOFFSET)), INT)
    micros, new_year = _field("microseconds", at), f"date_trunc('year', {at})"
    forms = {
        "dayofyear": _field("doy", at),
        "weekday": f"({_weekday(engine, at)} + 1)",
        "week": engine("quotient", f"({_field('doy', at)} + {_weekday(engine, new_year)} + 6)", 7),
        "iso_week": _field("week", at),
        "second": engine("quotient", micros, 1_000_000),
        "millisecond": f"({engine('quotient', micros, 1000)} % 1000)",
        "microsecond": f"({micros} % 1000000)",
        "nanosecond": f"({micros} % 1000000 * 1000)",
    }
    return Value(forms.get(part) or _field(part, at), INT)


def _datename(engine: Engine, name: Value, value: Value) -> Value:
    if pattern := {"month": "MMMM", "weekday": "dddd"}.get(part := _part(name, "DATENAME")):
        return Value(time_text.written(engine, moment(engine, value), pattern), Type("nvarchar", 30))
    if part == "tzoffset":
        return Value(offset_text(engine, convert(engine, value, DATETIMEOFFSET)), NVARCHAR)
    return replace(as_text(engine, _datepart(engine, name, value)), type=Type("nvarchar", 30))


def _span(engine: Engine, part: str, count: Value) -> str:
    if part in _MICROSECONDS:
        return engine("span", f"CAST({count} AS BIGINT) * {_MICROSECONDS[part]}")
    step = f"{_MONTHS[part]} months" if part in _MONTHS else f"{_DAYS[part]} days"
    return f"{count} * INTERVAL '{step}'"


def _dateadd(engine: Engine, name: Value, count: Value, value: Value) -> Value:
    part = _part(name, "DATEADD", "nanosecond", "tzoffset", "iso_week")
    value = value if value.type.is_time else convert(engine, value, DATETIME)
    _check_unit(part, value.type, "dateadd")
    count = count if count.type.is_integer else convert(engine, count, BIGINT)
    # A datetimeoffset keeps its offset, so its days are all 24 hours long.
    kind = replace(value.type, zone="UTC") if part not in _MONTHS else value.type
    sql = f"({moment(engine, replace(value, type=kind))} + {_span(engine, part, count)})"
    if kind.name == "smalldatetime" or (part in ("millisecond", "microsecond") and kind.name != "datetimeoffset"):
        return convert(engine, Value(sql, DATETIME2), kind)
    return replace(from_moment(engine, sql, kind), type=value.type)


def _boundaries(engine: Engine, part: str, value: Value) -> str:
    """How many of a part have begun since a fixed time."""
    at = moment(engine, replace(value, type=replace(value.type, zone="UTC")))
    if part in _MONTHS:
        return engine("quotient", f"({_field('year', at)} * 12 + {_field('month', at)} - 1)", _MONTHS[part])
    if part in _DAYS:
        # The first day of year 1 is a Monday, and weeks here always turn on Sunday.
        return engine("quotient", f"(CAST({at} AS DATE) - DATE '0001-01-01' + 1)", _DAYS[part])
    return engine("quotient", f"({engine('microseconds', at)} + 62135596800000000)", _MICROSECONDS[part])


def _datediff(kind: Type) -> Function:
    def build(engine: Engine, name: Value, start: Value, end: Value) -> Value:
        part = _part(name, "DATEDIFF", "tzoffset", "iso_week")
        part, factor = ("microsecond", " * 1000") if part == "nanosecond" else (part, "")
        return typed(f"({_boundaries(engine, part, end)} - {_boundaries(engine, part, start)}){factor}", kind, engine)

    return Function("any any any", build)


def _datetrunc(engine: Engine, name: Value, value: Value) -> Value:
    part = _part(name, "DATETRUNC", "weekday", "nanosecond", "tzoffset")
    at, kind = moment(engine, value), value.type if value.type.is_time else DATETIME2
    _check_unit(part, kind, "datetrunc")
    if part == "week":
        return from_moment(engine, f"(date_trunc('day', {at}) - {_weekday(engine, at)} * INTERVAL '1 day')", kind)
    unit = {"dayofyear": "day", "iso_week": "week"}.get(part, part)
    return from_moment(engine, f"CAST(date_trunc('{unit}', {at}) AS TIMESTAMP)", kind)


def _date_bucket(engine: Engine, name: Value, width: Value, value: Value, origin: Value | None = None) -> Value:
    part = _part(name, "DATE_BUCKET", "dayofyear", "weekday", "nanosecond", "tzoffset", "iso_week")
    start = Value(moment(engine, origin) if origin else DAY_ZERO, DATETIME2)
    at, kind = moment(engine, value), value.type if value.type.is_time else DATETIME2
    if part in _MONTHS:
        months = f"({_boundaries(engine, 'month', value)} - {_boundaries(engine, 'month', start)})"
        passed = f"({months} - CAST({start} + {months} * INTERVAL '1 month' > {at} AS INTEGER))"
        size, unit = f"({width} * {_MONTHS[part]})", "INTERVAL '1 month'"
    else:
        micros = f"({engine('microseconds', at)} - {engine('microseconds', start)})"
        size = f"(CAST({width} AS BIGINT) * {_MICROSECONDS.get(part) or _DAYS[part] * 86_400_000_000})"
        return from_moment(engine, f"({at} - {engine('span', f'({micros} % {size} + {size}) % {size}')})", kind)
    return from_moment(engine, f"({start} + ({passed} - ({passed} % {size} + {size}) % {size}) * {unit})", kind)


def _eomonth(engine: Engine, value: Value, months: Value | None = None) -> Value:
    return typed(
        f"date_trunc('month', {value}) + ({months or 0} + 1) * INTERVAL '1 month' - INTERVAL '1 day'", DATE, engine
    )


def _from_parts(kind: Type, count: int) -> Function:
    def build(engine: Engine, *parts: Value) -> Value:
        result = kind
        if kind.scale == 7:
            result, parts = replace(kind, scale=int(parts[-1].known("a precision"))), parts[:-1]
        year, month, day, hour, minute, second, fraction = (
            *(("1900", "1", "1") if kind.name == "time" else ()),
            *map(str, parts),
            *"0000",
        )[:7]
        micros = engine("quotient", f"(CAST({fraction} AS BIGINT) * 1000000)", 10**result.scale)
        sql = f"make_timestamp({year}, {month}, {day}, {hour}, {minute}, {second}) + {micros} * {MICROSECOND}"
        return convert(engine, Value(f"({sql})", DATETIME2), result)

    return Function("int " * count, build)


def _clock(kind: Type) -> Function:
    def build(engine: Engine) -> Value:
        now = Value(engine("now"), DATETIMEOFFSET)
        # Cut short, not rounded, so that it never runs ahead of the other clocks.
        sql = f"date_trunc('millisecond', {moment(engine, now)})"
        return Value(sql, kind) if kind == DATETIME else convert(engine, now, kind)

    return Function("", build)


def _isdate(engine: Engine, value: Value) -> Value:
    return typed(f"{convert(engine, value, DATETIME, lenient=True)} IS NOT NULL AND trim({value}) <> ''", INT, engine)


def _at_time_zone(engine: Engine, value: Value, zone: Value) -> Value:
    from tzlocal.windows_tz import win_tz

    name = zone.known("a time zone")
    if (found := next((iana for known, iana in win_tz.items() if known.lower() == name.lower()), None)) is None:
        raise Failure(9820, f"The time zone parameter '{name}' provided to AT TIME ZONE clause is invalid.")
    kind = Type("datetimeoffset", scale=value.type.scale, zone="UTC" if found == "Etc/UTC" else found)
    if value.type.name == "datetimeoffset":
        return replace(value, type=kind)
    return from_moment(engine, moment(engine, value), kind)


def _switch_offset(engine: Engine, value: Value, offset: Value) -> Value:
    if offset.known("an offset") not in ("+00:00", "0"):
        raise refuse("SWITCHOFFSET to any offset but +00:00")
    return replace(convert(engine, value, DATETIMEOFFSET), type=DATETIMEOFFSET)


TABLE = {
    **{name: row("moment", f"date_part('{name.lower()}', {{0}})", INT) for name in ("YEAR", "MONTH", "DAY")},
    **dict.fromkeys(("GETDATE", "GETUTCDATE", "CURRENT_TIMESTAMP"), _clock(DATETIME)),
    **dict.fromkeys(("SYSDATETIME", "SYSUTCDATETIME"), _clock(DATETIME2)),
    "SYSDATETIMEOFFSET": _clock(DATETIMEOFFSET),
    "CURRENT_DATE": _clock(DATE),
    "AT TIME ZONE": Function("any text", _at_time_zone),
    "DATE_BUCKET": Function("any int any any?", _date_bucket),
    "DATEADD": Function("any any any", _dateadd),
    "DATEDIFF": _datediff(INT),
    "DATEDIFF_BIG": _datediff(BIGINT),
    "DATEFROMPARTS": row("int int int", "make_date({0}, {1}, {2})", DATE),
    "DATENAME": Function("any any", _datename),
    "DATEPART": Function("any any", _datepart),
    "DATETIME2FROMPARTS": _from_parts(DATETIME2, 8),
    "DATETIMEFROMPARTS": _from_parts(DATETIME, 7),
    "DATETRUNC": Function("any any", _datetrunc),
    "EOMONTH": Function("moment int?", _eomonth),
    "ISDATE": Function("text", _isdate),
    "SMALLDATETIMEFROMPARTS": _from_parts(types.Type("smalldatetime"), 5),
    "SWITCHOFFSET": Function("any any", _switch_offset),
    "TIMEFROMPARTS": _from_parts(Type("time", scale=7), 5),
}
