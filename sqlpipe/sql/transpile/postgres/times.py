"""Dates, times and intervals on Postgres."""

from sqlpipe.sql.transpile import notations
from sqlpipe.sql.transpile.notations import MONTHS
from sqlpipe.sql.transpile.postgres.casts import cast, double, integer, plain
from sqlpipe.sql.transpile.postgres.target import TARGET, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.typing import MOMENTS

_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
_SECONDS |= {"microsecond": 0.000001}

TARGET.rules |= {"today": "CURRENT_DATE", "now": "CURRENT_TIMESTAMP", "current_localtimestamp": "LOCALTIMESTAMP"}


def moment(value: Operand) -> Operand:
    """Postgres would take a date for a time in the session's zone."""
    return cast(value, "TIMESTAMP") if value.type in ("DATE", "VARCHAR", NULL_TYPE) else value


@rule("date_part")
def date_part(call: Call, part: Operand, value: Operand) -> str:
    return _extract(call, notations.date_part(call, part), value)


@rule(*notations.PART_FUNCTIONS)
def named_part(call: Call, value: Operand) -> str:
    return _extract(call, notations.PARTS[call.name], value)


def _extract(call: Call, part: str, value: Operand) -> str:
    if value.type == "INTERVAL" and part == "quarter":
        raise call.refuse("of an interval's quarter")
    sql = f"extract({part} FROM {moment(value)})"
    if part == "yearweek":
        sql = f"extract(isoyear FROM {moment(value)}) * 100 + extract(week FROM {moment(value)})"
    return plain(f"trunc({sql})" if part in ("second", "millisecond") else sql, call.type)


@rule("date_trunc")
def date_trunc(call: Call, part: Operand, value: Operand) -> str:
    if value.type == "INTERVAL":
        raise call.refuse("of an interval")
    unit = notations.date_part(call, part, *_SECONDS, "month", "quarter", "year", "decade")
    return f"date_trunc('{unit}', {moment(value)})"


def _months(value: Operand) -> str:
    return f"(extract(year FROM {value}) * 12 + extract(month FROM {value}) - 1)"


@rule("date_diff")
def date_diff(call: Call, written: Operand, start: Operand, end: Operand) -> str:
    """How many boundaries lie between; but weeks are whole ones."""
    part = notations.date_part(call, written, *_SECONDS, *MONTHS)
    if part in ("day", "week"):
        days = f"{cast(end, 'DATE')} - {cast(start, 'DATE')}"
        return plain(days if part == "day" else f"({days}) / 7", "BIGINT")
    size = MONTHS.get(part) or f"{_SECONDS[part]:f}"
    counts = (_months(each) if part in MONTHS else f"extract(epoch FROM {each})" for each in map(moment, (end, start)))
    return plain(" - ".join(count if size == 1 else f"floor({count} / {size})" for count in counts), "BIGINT")


@rule("date_sub")
def date_sub(call: Call, written: Operand, start: Operand, end: Operand) -> str:
    """How many whole parts fit between."""
    part, start, end = notations.date_part(call, written, *_SECONDS, *MONTHS), moment(start), moment(end)
    if part in _SECONDS:
        return plain(f"div(extract(epoch FROM {end} - {start}), {_SECONDS[part]:f})", "BIGINT")

    def whole(early: Operand, late: Operand) -> str:
        months = f"CAST({_months(late)} - {_months(early)} AS integer)"
        return f"({months} - CAST({early} + make_interval(months => {months}) > {late} AS integer))"

    return plain(
        f"CASE WHEN {start} > {end} THEN -{whole(end, start)} ELSE {whole(start, end)} END / {MONTHS[part]}", "BIGINT"
    )


@rule("date_add")
def date_add(call: Call, value: Operand, amount: Operand) -> str:
    return f"{value} + {amount if amount.type == 'INTERVAL' else integer(amount)}"


@rule("age")
def age(call: Call, end: Operand, start: Operand) -> str:
    return f"age({moment(end)}, {moment(start)})"


@rule("last_day")
def last_day(call: Call, value: Operand) -> str:
    return f"CAST(date_trunc('month', {moment(value)}) + INTERVAL '1 month - 1 day' AS date)"


@rule("dayname", "monthname")
def name_of(call: Call, value: Operand) -> str:
    return f"to_char({moment(value)}, '{'FMDay' if call.name == 'dayname' else 'FMMonth'}')"


@rule("make_date")
def make_date(call: Call, year: Operand, month: Operand, day: Operand) -> str:
    return f"make_date({integer(year)}, {integer(month)}, {integer(day)})"


@rule("make_time", "make_timestamp")
def make_time(call: Call, *parts: Operand) -> str:
    if len(parts) == 1:
        return _since_epoch(parts[0], "microsecond")
    return f"{call.name}({', '.join(map(integer, parts[:-1]))}, {double(parts[-1])})"


@rule("to_timestamp")
def to_timestamp(call: Call, seconds: Operand) -> str:
    return f"to_timestamp({double(seconds)})"


@rule("epoch_ms", "epoch_us")
def epoch_in(call: Call, value: Operand) -> str:
    if value.type not in MOMENTS and call.type == "TIMESTAMP":
        return _since_epoch(value, "millisecond")
    if value.type not in MOMENTS:
        raise call.refuse(f"of {value.type}")
    return plain(f"trunc(extract(epoch FROM {value}) * {1000 if call.name == 'epoch_ms' else 1000000})", "BIGINT")


def _since_epoch(count: Operand, unit: str) -> str:
    return f"TIMESTAMP '1970-01-01' + {count} * INTERVAL '1 {unit}'"


@rule(
    "to_years",
    "to_quarters",
    "to_months",
    "to_weeks",
    "to_days",
    "to_hours",
    "to_minutes",
    "to_seconds",
    "to_milliseconds",
    "to_microseconds",
    "to_decades",
)
def interval_of(call: Call, count: Operand) -> str:
    unit = call.name.removeprefix("to_")
    return f"{double(count)} * INTERVAL '{'3 months' if unit == 'quarters' else f'1 {unit}'}'"


@rule("time_bucket")
def time_bucket(call: Call, width: Operand, value: Operand) -> str:
    """Buckets of months start from January 2000, and the others from that month's first Monday."""
    if not width.startswith("CAST('"):
        raise call.refuse("with a width that is not a constant")
    if "month" not in width and "year" not in width:
        return plain(f"date_bin({width}, {moment(value)}, '2000-01-03')", call.type)
    size = f"(extract(year FROM {width}) * 12 + extract(month FROM {width}))"
    months = f"CAST(floor(({_months(moment(value))} - 24000) / {size}) * {size} AS integer)"
    return plain(f"DATE '2000-01-01' + make_interval(months => {months})", call.type)


@rule("timezone")
def at_time_zone(call: Call, zone: Operand, value: Operand) -> str:
    """Postgres reads an abbreviation or an offset in its own way."""
    if not isinstance(zone.constant, str) or not ("/" in zone.constant or zone.constant.upper() == "UTC"):
        raise call.refuse("with a zone that is not a constant such as 'Europe/Paris'")
    return f"{moment(value)} AT TIME ZONE {zone}"
