"""Dates and times. The session's zone is UTC, so a time keeps its fields between Spark's two kinds of timestamp."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import notations, tree
from sqlpipe.sql.transpile.constants import constant_interval
from sqlpipe.sql.transpile.notations import MICROSECONDS, MONTHS
from sqlpipe.sql.transpile.spark.casts import cast, double, integer
from sqlpipe.sql.transpile.spark.intervals import span_of
from sqlpipe.sql.transpile.spark.target import TARGET, plain, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import MOMENTS, type_of

_FIELDS = {part: f"{part}({{0}})" for part in ("year", "quarter", "month", "day", "hour", "minute", "second")}
_FIELDS |= {
    "week": "weekofyear({0})",
    "dow": "dayofweek({0}) - 1",
    "isodow": "weekday({0}) + 1",
    "doy": "dayofyear({0})",
    "isoyear": "extract(YEAROFWEEK FROM {0})",
    "yearweek": "extract(YEAROFWEEK FROM {0}) * 100 + weekofyear({0})",
    "millisecond": "extract(SECOND FROM {0}) * 1000",
    "microsecond": "extract(SECOND FROM {0}) * 1000000",
    "decade": "year({0}) div 10",
    "century": "(year({0}) + 99) div 100",
    "millennium": "(year({0}) + 999) div 1000",
}
_SHORT_ZONES = ("UTC", "GMT", "CET", "EET", "WET", "PST", "MST", "CST", "EST", "HST", "IST", "JST")
_FIRST_MONDAY = 946857600 * 10**6
"""Of the year 2000."""

TARGET.rules |= {"today": "current_date()", "now": "current_timestamp()", "current_localtimestamp": "localtimestamp()"}


def moment(value: Operand) -> Operand:
    return value if value.type in MOMENTS[1:] else cast(value, "TIMESTAMP")


def _microseconds(value: Operand) -> str:
    if value.type == "INTERVAL":
        return f"CAST(CAST({value} AS DECIMAL(19,6)) * 1000000 AS BIGINT)"
    return f"unix_micros({cast(moment(value), types.TIMESTAMPTZ)})"


def _at(microseconds: str, hub: str) -> str:
    return plain(f"timestamp_micros({microseconds})", hub)


def _months(value: Operand) -> str:
    return f"(year({value}) * 12 + month({value}) - 1)"


def _floored(count: str, size: int) -> str:
    return count if size == 1 else f"({count} - pmod({count}, {size}))"


@rule("date_part")
def date_part(call: Call, part: Operand, value: Operand) -> str:
    return _extract(call, notations.date_part(call, part), value)


@rule(*notations.PART_FUNCTIONS)
def named_part(call: Call, value: Operand) -> str:
    return _extract(call, notations.PARTS[call.name], value)


def _extract(call: Call, part: str, value: Operand) -> str:
    if part == "epoch":
        return f"{_microseconds(value)} / 1e6D"
    if value.type != "INTERVAL":
        return plain(_FIELDS[part].format(moment(value)), call.type)
    # Only in a difference of times are the days known to be all the whole ones.
    span = tree.bare(value.node) if value.node else None
    if part not in ("day", "hour", "minute", "second") or not (span and span.meta.get("difference")):
        raise call.refuse("of this INTERVAL")
    return plain(f"extract({part} FROM {value})", call.type)


def measured(call: Node) -> None:
    """Notes the differences of times, and takes the years or months of an age() from its count of months."""
    if call.name not in ("date_part", *notations.PART_FUNCTIONS) or not call.expressions:
        return
    span = tree.bare(call.expressions[-1])
    span.meta["difference"] = isinstance(span, exp.Sub) and type_of(span.this) in MOMENTS
    part = notations.PARTS.get(
        str(tree.constant(call.expressions[0])).lower() if call.name == "date_part" else call.name
    )
    if tree.is_call(span, "age") and part in ("year", "month"):
        ends = [tree.call("today"), *span.expressions][-2:]
        call.replace(tree.typed_call("_age", "BIGINT", exp.Literal.string(part), *ends))


@rule("_age")
def _age(call: Call, part: Operand, end: Operand, start: Operand) -> str:
    end, start = moment(end), moment(start)
    late, early = (f"({each} - date_trunc('MONTH', {each}))" for each in (end, start))
    short = f"IF({end} < {start}, -CAST({late} > {early} AS INT), CAST({late} < {early} AS INT))"
    months = f"({_months(end)} - {_months(start)} - {short})"
    return plain(f"{months} {'div' if part.constant == 'year' else '%'} 12", "BIGINT")


@rule("date_trunc")
def date_trunc(call: Call, written: Operand, value: Operand) -> str:
    part = notations.date_part(call, written, *MICROSECONDS, *MONTHS)
    if MONTHS.get(part, 0) > 12:
        return plain(f"make_date({_floored(f'year({moment(value)})', MONTHS[part] // 12)}, 1, 1)", call.type)
    return plain(f"date_trunc('{part.upper()}', {moment(value)})", call.type)


@rule("date_diff")
def date_diff(call: Call, written: Operand, start: Operand, end: Operand) -> str:
    """How many boundaries lie between; but weeks are whole ones."""
    part = notations.date_part(call, written, *MICROSECONDS, *MONTHS)
    if part in ("day", "week"):
        return f"datediff({cast(end, 'DATE')}, {cast(start, 'DATE')}) div {1 if part == 'day' else 7}"
    size = MONTHS.get(part) or MICROSECONDS[part]
    counts = (_months(moment(each)) if part in MONTHS else _microseconds(each) for each in (end, start))
    return f"({' - '.join(_floored(count, size) for count in counts)}) div {size}"


@rule("date_sub")
def date_sub(call: Call, written: Operand, start: Operand, end: Operand) -> str:
    """How many whole parts fit between."""
    part, start, end = notations.date_part(call, written, *MICROSECONDS, *MONTHS), moment(start), moment(end)
    if part in MICROSECONDS:
        return f"({_microseconds(end)} - {_microseconds(start)}) div {MICROSECONDS[part]}"

    def whole(early: Operand, late: Operand) -> str:
        months = f"{_months(late)} - {_months(early)}"
        return f"({months} - CAST(timestampadd(MONTH, {months}, {early}) > {late} AS INT))"

    return f"CASE WHEN {start} > {end} THEN -{whole(end, start)} ELSE {whole(start, end)} END div {MONTHS[part]}"


@rule("last_day")
def last_day(call: Call, value: Operand) -> str:
    return f"last_day({cast(value, 'DATE')})"


@rule("dayname", "monthname")
def name_of(call: Call, value: Operand) -> str:
    return f"date_format({moment(value)}, '{'EEEE' if call.name == 'dayname' else 'MMMM'}')"


@rule("make_date")
def make_date(call: Call, year: Operand, month: Operand, day: Operand) -> str:
    return f"make_date({integer(year)}, {integer(month)}, {integer(day)})"


@rule("make_timestamp")
def make_timestamp(call: Call, *parts: Operand) -> str:
    if len(parts) == 1:
        return _at(cast(parts[0], "BIGINT"), call.type)
    seconds = f"{span_of(1)} * CAST(round({double(parts[-1])} * 1e6D) AS BIGINT)"
    return f"make_timestamp_ntz({', '.join(map(integer, parts[:-1]))}, 0) + {seconds}"


@rule("to_timestamp")
def to_timestamp(call: Call, seconds: Operand) -> str:
    return _at(f"CAST(rint({double(seconds)} * 1e6D) AS BIGINT)", call.type)


@rule("epoch_ms", "epoch_us", "epoch_ns")
def epoch_in(call: Call, value: Operand) -> str:
    if call.type == "TIMESTAMP":
        return _at(f"{cast(value, 'BIGINT')} * 1000", call.type)
    return _microseconds(value) + {"epoch_ms": " div 1000", "epoch_us": "", "epoch_ns": " * 1000"}[call.name]


def bucket(call: Node) -> None:
    if call.name == "time_bucket" and len(call.expressions) == 2 and (width := constant_interval(call.expressions[0])):
        sizes = width["month"], width["day"] * MICROSECONDS["day"] + width["microsecond"]
        if min(sizes) == 0 < max(sizes):
            call.replace(
                tree.typed_call("_bucket", type_of(call), call.expressions[1], *map(exp.Literal.number, sizes))
            )


@rule("_bucket")
def _bucket(call: Call, value: Operand, months: Operand, microseconds: Operand) -> str:
    """Buckets of months start from January 2000, and the others from that month's first Monday."""
    if months.constant:
        count = _floored(f"({_months(moment(value))} - 24000)", months.constant)
        return plain(f"add_months(DATE '2000-01-01', {count})", call.type)
    count = _floored(f"({_microseconds(value)} - {_FIRST_MONDAY})", microseconds.constant)
    return _at(f"{count} + {_FIRST_MONDAY}", call.type)


TARGET.only_rewritten("with an origin, or a width that is not a constant,", "time_bucket")


@rule("timezone")
def at_time_zone(call: Call, zone: Operand, value: Operand) -> str:
    """Of a local time that comes twice, Java takes the first, and DuckDB the second."""
    if not isinstance(zone.constant, str) or not ("/" in zone.constant or zone.constant in _SHORT_ZONES):
        raise call.refuse("with a zone that is not a constant such as 'Europe/Paris'")
    time = cast(moment(value), types.TIMESTAMPTZ)
    if zone.constant in ("UTC", "GMT"):
        return plain(time, call.type)
    if call.type == "TIMESTAMP":
        return plain(f"from_utc_timestamp({time}, {zone})", call.type)
    later = f"to_utc_timestamp({time} + INTERVAL 6 HOUR, {zone}) - INTERVAL 6 HOUR"
    return f"IF(from_utc_timestamp({later}, {zone}) = {time}, {later}, to_utc_timestamp({time}, {zone}))"
