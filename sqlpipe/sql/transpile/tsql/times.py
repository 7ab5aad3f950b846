"""Dates and times, in forms that do not depend on a session's language or DATEFIRST."""

from collections.abc import Container

from sqlpipe.sql import types
from sqlpipe.sql.transpile.notations import MICROSECONDS
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tsql.casts import converted
from sqlpipe.sql.transpile.tsql.target import TARGET, cast, fixed_text, need, rule

_A_MONDAY, _EPOCH = "CAST('0001-01-01' AS date)", "CAST('1970-01-01' AS datetime2(6))"
_SINCE_MONDAY = f"DATEDIFF(day, {_A_MONDAY}, {{0}}) % 7"
_IN_MINUTE = "DATEPART(second, {0}) * 1000000 + DATEPART(microsecond, {0})"
PARTS = {
    **{part: f"DATEPART({part}, {{0}})" for part in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "week": "DATEPART(iso_week, {0})",
    "dayofyear": "DATEPART(dayofyear, {0})",
    "isodow": f"({_SINCE_MONDAY} + 1)",
    "dayofweek": f"(({_SINCE_MONDAY} + 1) % 7)",
    "isoyear": f"YEAR(DATEADD(day, 3 - {_SINCE_MONDAY}, {{0}}))",
    "yearweek": f"(YEAR(DATEADD(day, 3 - {_SINCE_MONDAY}, {{0}})) * 100 + DATEPART(iso_week, {{0}}))",
    "decade": "(YEAR({0}) / 10)",
    "century": "((YEAR({0}) + 99) / 100)",
    "millennium": "((YEAR({0}) + 999) / 1000)",
    "millisecond": f"(({_IN_MINUTE}) / 1000)",
    "microsecond": f"({_IN_MINUTE})",
    "epoch": f"DATEDIFF_BIG(microsecond, {_EPOCH}, {{0}}) / 1e6",
}
_SYNONYMS = {"dow": "dayofweek", "weekday": "dayofweek", "doy": "dayofyear", "weekofyear": "week", "dayofmonth": "day"}
_SYNONYMS |= {"y": "year", "yr": "year", "mon": "month", "d": "day", "w": "week", "h": "hour", "hr": "hour"}
_SYNONYMS |= {"m": "minute", "min": "minute", "s": "second", "sec": "second", "ms": "millisecond", "us": "microsecond"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)


def moment(call: Call, value: Operand) -> str:
    """As a datetime2 in UTC, which every function takes."""
    if not isinstance(value.constant, str):
        need(call, "time", value)
    return converted(call, value, "TIMESTAMP")


def named(number: str, names: tuple[str, ...]) -> str:
    return f"CHOOSE({number}, {', '.join(f'N{name!r}' for name in names)})"


def _unit(call: Call, written: str, known: Container[str]) -> str:
    word = written.lower()
    unit = _SYNONYMS.get(word) or _SYNONYMS.get(word.removesuffix("s"), word.removesuffix("s"))
    if unit not in known:
        raise call.refuse(f"of '{written}'")
    return unit


def day_arithmetic(call: Call, left: Operand, sign: str, right: Operand) -> str:
    if left.type == right.type == "DATE":
        return f"DATEDIFF_BIG(day, {right}, {left})"
    day, count = (left, right) if left.type == "DATE" else (right, left)
    if call.type != "DATE":
        raise call.refuse(f"that gives type {call.type}")
    return f"DATEADD(day, {'-' * (sign == '-')}{converted(call, count, 'INTEGER')}, {day})"


@rule(*PARTS, "weekday", "weekofyear", "dayofmonth", "date_part")
def _part(call: Call, *arguments: Operand) -> str:
    *unit, value = arguments
    part = _unit(call, fixed_text(call, unit[0]) if unit else call.name, PARTS)
    is_clock = value.type == "TIME" and part in MICROSECONDS and part not in ("day", "week")
    is_calendar = value.type == "DATE" and part in (*_MONTHS, "day")
    return cast(call, PARTS[part].format(value if is_clock or is_calendar else moment(call, value)))


@rule("dayname", "monthname")
def _name(call: Call, value: Operand) -> str:
    part, names = ("isodow", DAY_NAMES) if call.name == "dayname" else ("month", MONTH_NAMES)
    return named(PARTS[part].format(moment(call, value)), names)


@rule("date_trunc")
def _truncated(call: Call, unit: Operand, value: Operand) -> str:
    part = _unit(call, fixed_text(call, unit), (*_MONTHS, *MICROSECONDS))
    return cast(call, f"DATETRUNC({'iso_week' if part == 'week' else part}, {moment(call, value)})")


@rule("date_diff")
def _boundaries(call: Call, unit: Operand, start: Operand, end: Operand) -> str:
    """DuckDB counts weeks as whole sevens of days, and every other unit as T-SQL does."""
    part = _unit(call, fixed_text(call, unit), (*_MONTHS, *MICROSECONDS))
    ends = f"{moment(call, start)}, {moment(call, end)}"
    return f"DATEDIFF_BIG(day, {ends}) / 7" if part == "week" else f"DATEDIFF_BIG({part}, {ends})"


@rule("date_sub")
def _whole_units(call: Call, unit: Operand, start: Operand, end: Operand) -> str:
    part = _unit(call, fixed_text(call, unit), (*_MONTHS, *MICROSECONDS))
    first, last = moment(call, start), moment(call, end)
    if part in MICROSECONDS:
        return f"DATEDIFF_BIG(microsecond, {first}, {last}) / CAST({MICROSECONDS[part]} AS bigint)"

    def months(early: str, late: str) -> str:
        count = f"DATEDIFF(month, {early}, {late})"
        return f"({count} - IIF(DATEADD(month, {count}, {early}) > {late}, 1, 0))"

    return cast(call, f"IIF({first} <= {last}, {months(first, last)}, -{months(last, first)}) / {_MONTHS[part]}")


@rule("last_day")
def _last_day(call: Call, value: Operand) -> str:
    return f"EOMONTH({converted(call, value, 'DATE')})"


@rule("make_date")
def _make_date(call: Call, year: Operand, month: Operand, day: Operand) -> str:
    return f"DATEFROMPARTS({', '.join(converted(call, each, 'INTEGER') for each in (year, month, day))})"


@rule("make_timestamp")
def _make_timestamp(call: Call, *parts: Operand) -> str:
    if len(parts) != 6 or parts[-1].type not in types.INTEGERS:
        raise call.refuse("of anything but six whole numbers")
    return f"DATETIME2FROMPARTS({', '.join(converted(call, each, 'INTEGER') for each in parts)}, 0, 6)"


@rule("epoch_ms", "epoch_us", "to_timestamp")
def _from_or_to_epoch(call: Call, value: Operand) -> str:
    unit = {"epoch_ms": "millisecond", "epoch_us": "microsecond"}.get(call.name, "second")
    if call.type == "BIGINT":
        return f"DATEDIFF_BIG({unit}, {_EPOCH}, {moment(call, value)})"
    if value.type not in types.INTEGERS:
        raise call.refuse(f"of a value of type {value.type}")
    # DATEADD counts in an int.
    in_day, count = MICROSECONDS["day"] // MICROSECONDS[unit], converted(call, value, "BIGINT")
    days = f"DATEADD(day, CAST({count} / {in_day} AS int), {_EPOCH})"
    return cast(call, f"DATEADD({unit}, CAST({count} % {in_day} AS int), {days})")


TARGET.rules |= {
    "now": "CAST(SYSUTCDATETIME() AS datetimeoffset(6))",
    "today": "CAST(SYSUTCDATETIME() AS date)",
}
