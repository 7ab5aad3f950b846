"""Dates and times. A timestamp has no zone of its own, and the local zone is UTC."""

import datetime as dt
import re

from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.functions.arithmetic import calculate, negate
from sqlpipe.adf.dataflow.expressions.table import Builder, Function, sql
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, fill, known, literal, noted, null
from sqlpipe.adf.dataflow.scope import Scope, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import DATE, DOUBLE, INTEGER, LONG, TIMESTAMP

_DURATIONS = {"milliseconds": 1, "seconds": 1000, "minutes": 60_000, "hours": 3_600_000, "days": 86_400_000}
_DURATIONS["weeks"] = 7 * _DURATIONS["days"]
_DATE_PARTS = {"year": "year($0)", "month": "month($0)", "dayOfMonth": "day($0)", "dayOfYear": "dayofyear($0)"}
_DATE_PARTS |= {"dayOfWeek": "dayofweek($0) + 1", "weekOfYear": "week($0)"}
_TIME_PARTS = {"hour": "hour($0)", "minute": "minute($0)", "second": "second($0)"}
_TIME_PARTS["millisecond"] = "millisecond($0) % 1000"
_JAVA_ZONES = "ACT AET AGT ART AST BET BST CAT CNT CST CTT EAT ECT IET IST JST MIT NET NST PLT PNT PRT PST SST VST"
"""Java's own short names, which DuckDB knows too."""
_OFFSET = r"(?:GMT|UTC|UT|Z)?(?:([+-])(\d\d?)(?::?(\d\d))?)?"
_UTC = literal("UTC")


def _offset(zone: Value) -> int | None:
    """Minutes ahead of UTC, for a zone that has no rules."""
    if (name := known(zone)) is UNKNOWN or name is None:
        return None
    if found := re.fullmatch(_OFFSET, name):
        return int(f"{found[1] or ''}1") * (int(found[2] or 0) * 60 + int(found[3] or 0))
    import zoneinfo

    try:
        if name not in _JAVA_ZONES.split():
            zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Mistake(f"unknown time zone '{name}'", "Write one such as 'UTC', 'PST' or 'Europe/Paris'.") from None
    return None


def _shifted(time: Value, minutes: int) -> Value:
    return fill(f"($0 {'-+'[minutes > 0]} INTERVAL {abs(minutes)} MINUTE)", TIMESTAMP, time) if minutes else time


def _from_utc(time: Value, zone: Value = _UTC) -> Value:
    if (minutes := _offset(zone)) is not None:
        return _shifted(time, minutes)
    return fill("timezone($1, timezone('UTC', $0))", TIMESTAMP, time, zone)


def _to_utc(time: Value, zone: Value = _UTC) -> Value:
    """Of a time that occurs twice, Java takes the first and DuckDB the second."""
    if (minutes := _offset(zone)) is not None:
        return _shifted(time, -minutes)
    earlier = "timezone('UTC', timezone($1, $0 - INTERVAL 3 HOUR)) + INTERVAL 3 HOUR"
    template = (
        f"CASE WHEN timezone($1, timezone('UTC', {earlier})) = $0"
        f" THEN {earlier} ELSE timezone('UTC', timezone($1, $0)) END"
    )
    return fill(template, TIMESTAMP, time, zone)


def _now(scope: Scope) -> Value:
    now = scope.around.now
    now = now.astimezone(dt.UTC).replace(tzinfo=None) if now.tzinfo else now
    return literal(now.replace(microsecond=now.microsecond // 1000 * 1000))


def _zone_or_utc(zone: Value) -> Value:
    """Scripts give the clock a format by mistake. Java takes that for a zone that it does not know, and so for UTC."""
    return _UTC if re.search("yy|YY", str(known(zone))) else zone


def require_utc(zone: Value, function: str, instead: str) -> None:
    """ADF's reference shows these functions ignoring a zone, which Spark applies. Either guess could move a time."""
    if _offset(zone) != 0:
        raise NotBuilt(f"{function} with a time zone other than UTC", f"Write {instead}, or leave the zone out.")


def _time_part(name: str) -> Builder:
    def build(time: Value, zone: Value = _UTC) -> Value:
        if name == "hour":
            require_utc(zone, "hour()", "hour(fromUTC(time, zone))")
        return sql(f"CAST({_TIME_PARTS[name]} AS INTEGER)", INTEGER, 999)(_from_utc(time, zone))

    return build


def _duration(milliseconds: int) -> Builder:
    def build(count: Value) -> Value:
        if isinstance(number := known(count), int) and abs(number) < 2**31:
            return literal(number * milliseconds, LONG)
        return calculate("*", cast(count, LONG), literal(milliseconds, LONG))

    return build


def _add_days(sign: str) -> Builder:
    return lambda time, days: fill(f"($0 {sign} $1{' * INTERVAL 1 DAY' * (time.type != DATE)})", time.type, time, days)


def _add_months(time: Value, months: Value, zone: Value = _UTC) -> Value:
    """The last day of a month leads to the last day of another."""
    if time.type != DATE and _offset(zone) != 0:
        return _to_utc(_add_months(_from_utc(time, zone), months), zone)
    moved = "$1 * INTERVAL 1 MONTH"
    from_end = f"$0 + INTERVAL 1 DAY + {moved} - INTERVAL 1 DAY"
    template = f"CASE WHEN day($0 + INTERVAL 1 DAY) = 1 THEN {from_end} ELSE $0 + {moved} END"
    return fill(f"CAST({template} AS DATE)" if time.type == DATE else template, time.type, time, months)


def _months_between(end: Value, start: Value, rounds: bool | None = True, zone: Value = _UTC) -> Value:
    """Whole if the days are the same, or both end their months. The rest counts in months of 31 days."""
    if rounds is None:
        return null(DOUBLE)
    months = "(year($0) - year($1)) * 12 + month($0) - month($1)"
    seconds = " - ".join(f"date_diff('second', date_trunc('month', ${side}), ${side})" for side in (0, 1))
    is_whole = "day($0) = day($1) OR day($0 + INTERVAL 1 DAY) = 1 AND day($1 + INTERVAL 1 DAY) = 1"
    template = f"{months} + CASE WHEN {is_whole} THEN 0 ELSE ({seconds}) / {31 * 86_400} END"
    return fill(
        f"round({template}, 8)" if rounds else f"({template})", DOUBLE, _from_utc(end, zone), _from_utc(start, zone)
    )


def _days_between(start: Value, end: Value) -> Value:
    return noted(fill("CAST($1 - $0 AS INTEGER)", INTEGER, cast(start, DATE), cast(end, DATE)), reach=2**22)


FUNCTIONS = (
    Function("currentTimestamp", "scope", _now),
    Function("currentUTC", "scope string~?", lambda scope, zone=_UTC: _to_utc(_now(scope), _zone_or_utc(zone))),
    Function(
        "currentDate", "scope string~?", lambda scope, zone=_UTC: cast(_from_utc(_now(scope), _zone_or_utc(zone)), DATE)
    ),
    Function("fromUTC", "timestamp string~?", _from_utc),
    Function("toUTC", "timestamp string~?", _to_utc),
    *(
        Function(name, "datetime", sql(f"CAST({part} AS INTEGER)", INTEGER, 2**19))
        for name, part in _DATE_PARTS.items()
    ),
    *(Function(name, "timestamp string~?", _time_part(name)) for name in _TIME_PARTS),
    *(Function(name, "integral", _duration(milliseconds)) for name, milliseconds in _DURATIONS.items()),
    Function("lastDayOfMonth", "datetime", sql("last_day($0)", DATE)),
    Function("addDays", "datetime integer", _add_days("+")),
    Function("subDays", "datetime integer", _add_days("-")),
    Function("addMonths", "datetime integer string~?", _add_months),
    Function("subMonths", "datetime integer", lambda time, months: _add_months(time, negate(months))),
    Function("monthsBetween", "timestamp timestamp boolean!? string~?", _months_between),
    Function("daysBetween", "datetime datetime", _days_between),
)
