"""CAST and CONVERT, and the conversions that SQL Server makes unasked."""

import re
from dataclasses import dataclass, replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning import collation, number_text, time_text
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, integer, once, text, typed
from sqlpipe.connections.tsql.types import DATETIME, DATETIME2, FLOAT, MONEY, NULL, VARBINARY, VARCHAR, Type
from sqlpipe.sql.values import string

DAY_ZERO = "TIMESTAMP '1900-01-01 00:00:00'"
MICROSECOND = "INTERVAL '1 microsecond'"
_RANGES = {
    "tinyint": (0, 255),
    "smallint": (-(2**15), 2**15 - 1),
    "int": (-(2**31), 2**31 - 1),
    "bigint": (-(2**63), 2**63 - 1),
}
_NUMBER = r"[+-]?(\d{1,38}\.?\d*|\.\d+)"
_GUID = r"^\{?([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"


def convert(engine: Engine, value: Value, to: Type, style: int | None = None, *, lenient: bool = False) -> Value:
    """`lenient` gives NULL where the conversion would fail."""
    if value.type == to and style is None:
        return value
    if value.type == NULL:
        return typed("NULL", to, engine)
    if value.type.is_text and to.is_text and _holds(to, value.type):
        return replace(value, type=replace(to, collation=to.collation or value.type.collation))
    return once(engine, _Conversion(engine, to, style, lenient), value)


def unify(engine: Engine, values: list[Value], kind: Type | None = None) -> list[Value]:
    """The values in one type, by precedence."""
    kind = kind or types.common(value.type for value in values)
    kind = replace(kind, name=kind.varying.name) if kind.is_text else kind
    return [convert(engine, value, kind) for value in values]


def as_text(engine: Engine, value: Value) -> Value:
    return value if value.type.is_text else convert(engine, value, VARCHAR)


def as_int(engine: Engine, value: Value) -> Value:
    return value if value.type.name == "int" else convert(engine, value, types.INT)


def stored(engine: Engine, value: Value, to: Type, column: str) -> Value:
    """The value for a column, where text that does not fit is an error."""
    if not (to.is_text and to.size) or value.type == NULL:
        return convert(engine, value, to)

    def fitted(whole: Value) -> Value:
        message = f"String or binary data would be truncated in column '{column}'."
        failure = engine.fail(2628, message, whole.sql, to)
        cut = convert(engine, whole, to)
        return Value(f"CASE WHEN length(rtrim({whole}, ' ')) > {to.size} THEN {failure} ELSE {cut} END", to)

    value = as_text(engine, value)
    return convert(engine, value, to) if (value.type.size or 9999) <= to.size else once(engine, fitted, value)


def moment(engine: Engine, value: Value) -> str:
    """Any time as a TIMESTAMP, on its own clock. Text and numbers are converted."""
    if not value.type.is_time:
        return convert(engine, value, DATETIME2 if value.type.is_text else DATETIME).sql
    forms = {
        "date": f"CAST({value} AS TIMESTAMP)",
        "time": f"(DATE '1900-01-01' + {value})",
        "datetimeoffset": f"({value} AT TIME ZONE {string(value.type.zone)})",
    }
    return forms.get(value.type.name, value.sql)


def from_moment(engine: Engine, sql: str, to: Type) -> Value:
    if to.name == "datetimeoffset":
        return Value(f"({sql} AT TIME ZONE {string(to.zone)})", to)
    return typed(sql, to, engine) if to.name in ("date", "time") else Value(sql, to)


def offset_minutes(engine: Engine, value: Value) -> str:
    utc = moment(engine, replace(value, type=types.DATETIMEOFFSET))
    difference = f"({engine('microseconds', moment(engine, value))} - {engine('microseconds', utc)})"
    return f"CAST({engine('quotient', difference, 60_000_000)} AS INTEGER)"


def offset_text(engine: Engine, value: Value) -> str:
    if value.type.name != "datetimeoffset":
        return ""
    minutes = offset_minutes(engine, value)
    clock = time_text.written(engine, f"({DAY_ZERO} + abs({minutes}) * INTERVAL '1 minute')", "HH:mm")
    return f"(CASE WHEN {minutes} < 0 THEN '-' ELSE '+' END || {clock})"


def as_bytes(engine: Engine, value: Value) -> str:
    """Text as SQL Server holds it: UTF-16 if it is Unicode, and else one byte a character."""
    if value.type.is_binary:
        return value.sql
    if not value.type.is_unicode and value.type.collation.endswith("utf8"):
        return engine("utf-8", value)

    def unit(code: str) -> str:
        return f"lpad(to_hex({code} % 256), 2, '0') || lpad(to_hex({engine('quotient', code, 256)}), 2, '0')"

    beyond = "(ascii(ch) - 65536)"
    pair = f"""{unit(f"(55296 + {engine('quotient', beyond, 1024)})")} || {unit(f"(56320 + {beyond} % 1024)")}"""
    wide = f"CASE WHEN ascii(ch) < 65536 THEN {unit('ascii(ch)')} ELSE {pair} END"
    narrow = "CASE WHEN ascii(ch) < 256 THEN lpad(to_hex(ascii(ch)), 2, '0') WHEN ch = '€' THEN '80' ELSE '3f' END"
    digits = engine("each character", value, wide if value.type.is_unicode else narrow)
    return f"CASE WHEN {value} IS NOT NULL THEN {engine('from hex', digits)} END"


def _holds(to: Type, source: Type) -> bool:
    is_fixed = to.name in ("char", "nchar")
    is_same_width = source.name in ("char", "nchar") and source.size == to.size
    return is_same_width if is_fixed else to.size is None or (source.size or 9999) <= to.size


@dataclass
class _Conversion:
    engine: Engine
    to: Type
    style: int | None
    lenient: bool

    def __call__(self, value: Value) -> Value:
        source, to = value.type, collation.check(self.to)
        if to.is_text:
            return self._text(value)
        if to.is_binary and (source.is_text or source.is_binary or source.is_integer):
            return self._binary(value)
        if to.is_time and (source.is_time or source.is_text or (source.is_number and to.name.endswith("datetime"))):
            return self._time(value)
        if to.name == "uniqueidentifier" and source.is_text:
            guid = self.engine("group", value, string(_GUID))
            return self._guarded(value, f"{guid} IS NOT NULL", self.engine.cast(guid, to), 8169)
        if to.is_number or to.name == "bit":
            if source.is_text:
                return self._parsed_number(value)
            if source.name.endswith("datetime"):
                micros = f"({self.engine('microseconds', value)} - {self.engine('microseconds', DAY_ZERO)})"
                days = f"(CAST({micros} AS DOUBLE PRECISION) / 86400000000)"
                return self._number(Value(f"floor({days} + 0.5)" if to.is_integer else days, FLOAT))
            if source.is_number or source.name == "bit":
                return self._number(value)
        if source.is_binary or to.is_binary or source.name.isupper():
            raise refuse(f"converting {source.name} to {to.name}")
        raise Failure(529, f"Conversion from data type {source.name} to {to.name} is not allowed.")

    def _guarded(self, value: Value, is_valid: str, sql: str, number: int) -> Value:
        message = f"Conversion failed when converting the {value.type.name} value '{{}}' to data type {self.to.name}."
        if number == 8115:
            message = f"Arithmetic overflow error converting {value.type.name} to data type {self.to.name}."
        failure = f" WHEN {value} IS NOT NULL THEN {self.engine.fail(number, message, is_valid, self.to, value.sql)}"
        return Value(f"CASE WHEN {is_valid} THEN {sql}{'' if self.lenient else failure} END", self.to)

    def _number(self, value: Value) -> Value:
        engine, source, to = self.engine, value.type, self.to
        if to.name == "bit":
            return Value(f"({value} <> 0)", to)
        sql = f"CAST({value} AS INTEGER)" if source.name == "bit" else value.sql
        if to.is_integer and not source.is_integer and source.name != "bit":
            sql = f"{'round' if source.name in MONEY else 'trunc'}({sql})"
        if source.is_float and to.is_exact and not engine.is_duckdb:
            # By way of text, since Postgres's own cast keeps only 15 digits.
            sql = f"CAST(CAST({sql} AS TEXT) AS NUMERIC)"
        if to.is_exact and (self.lenient or to.name == "tinyint"):
            whole = f"abs(round({sql}, {to.scale}))" if source.is_exact else f"abs({sql}) + 0.5e-{to.scale}"
            low, high = _RANGES.get(to.name, (0, 0))
            fits = f"{sql} BETWEEN {low} AND {high}" if high else f"{whole} < 1{'0' * (to.digits - to.scale)}"
            if not high and to.digits == types.MAX_DIGITS:
                # DuckDB cannot compare with a bound that no decimal of this scale holds.
                fits = f"abs(CAST({sql} AS DOUBLE PRECISION)) < 1e{to.digits - to.scale}"
            return self._guarded(value, fits, engine.cast(sql, to), 8115)
        return Value(engine.cast(sql, to), to, value.constant if to.name in (source.name, "bigint") else None)

    def _parsed_number(self, value: Value) -> Value:
        engine, to = self.engine, self.to
        if to.name == "int" and re.fullmatch("[0-9]{1,9}", known := str(value.constant)):
            return integer(int(known))
        clean = f"trim({value}, ' ')"
        if to.name == "bit":
            clean = f"replace(replace(lower({clean}), 'true', '1'), 'false', '0')"
        elif to.name in MONEY:
            clean = f"replace(replace({clean}, ',', ''), '$', '')"
        if to.name != "decimal":
            clean = f"regexp_replace({clean}, '^[+-]?$', '0')"
        shape = r"[+-]?\d{1,38}" if to.is_integer or to.name == "bit" else _NUMBER
        is_valid = engine("matches", clean, string(f"^{shape}{'([eE][+-]?[0-9]{1,3})?' * to.is_float}$"))
        wide = FLOAT if to.is_float else Type("decimal", types.MAX_DIGITS, to.scale)
        parsed = self._number(Value(engine.cast(clean, wide), wide))
        return self._guarded(value, is_valid, parsed.sql, 245 if to.is_integer or to.name == "bit" else 8114)

    def _time(self, value: Value) -> Value:
        engine, source, to = self.engine, value.type, self.to
        if {source.name, to.name} == {"date", "time"}:
            raise Failure(529, f"Conversion from data type {source.name} to {to.name} is not allowed.")
        if source.name == to.name == "datetimeoffset":
            to = replace(to, zone=source.zone)
            if to.scale >= min(source.scale, 6):
                return replace(value, type=to)
        if source.is_number:
            days = f"{value} * INTERVAL '1 day'"
            if not source.is_integer:
                days = engine("span", f"round(CAST({value} AS DOUBLE PRECISION) * 86400000) * 1000")
            return self._rounded(Value(f"({DAY_ZERO} + {days})", DATETIME if source.is_integer else DATETIME2), to)
        if source.is_time:
            return self._rounded(Value(moment(engine, value), source), to)
        if known := time_text.constant(str(value.constant), self.style, to):
            return self._rounded(Value(known, DATETIME2 if "." in known else Type("datetime2")), to)

        def checked(parsed: Value) -> Value:
            earliest = {"datetime": "1753", "smalldatetime": "1900"}.get(to.name, "0001")
            return self._guarded(value, f"{parsed} >= TIMESTAMP '{earliest}-01-01'", self._rounded(parsed, to).sql, 241)

        result = once(engine, checked, time_text.read(engine, value, self.style, to))
        offset = re.search(r":\d[^+-]*([+-]\d\d?):(\d\d) *$", str(value.constant))
        if offset and to.name == "datetimeoffset":
            if int(offset[2]):
                raise refuse("a datetimeoffset whose offset is not whole hours")
            return replace(result, type=replace(to, zone=f"Etc/GMT{-int(offset[1]):+d}"))
        return result

    def _rounded(self, value: Value, to: Type) -> Value:
        """A TIMESTAMP, to the precision of a type."""
        engine, scale = self.engine, value.type.scale
        micros = f"(CAST(date_part('microseconds', {value}) AS BIGINT))"

        def nearest(step: int) -> str:
            return engine("quotient", f"({micros} + {step // 2})", step) + f" * {step}"

        if to.name == "datetime" and scale and value.type.name != "datetime":
            # It counts in three-hundredths of a second, shown as .000, .003 and .007.
            ticks = engine("quotient", f"({micros} * 3 + 5000)", 10_000)
            kept = engine("quotient", f"({ticks} * 10 + 1)", 3) + " * 1000"
        elif to.name == "smalldatetime":
            kept = nearest(60_000_000)
        elif to.name != "date" and to.scale < min(scale, 6):
            kept = nearest(10 ** (6 - to.scale))
        else:
            return from_moment(engine, value.sql, to)
        return from_moment(engine, f"(date_trunc('minute', {value}) + {kept} * {MICROSECOND})", to)

    def _text(self, value: Value) -> Value:
        engine, source, to = self.engine, value.type, self.to
        constant = None
        if source.is_text or source.is_integer:
            to = replace(to, collation=to.collation or source.collation)
            constant = None if value.constant is None else str(value.constant)
        sql = self._written(value)
        if to.size and source.is_number and (source.is_float or source.digits + 2 > to.size):

            def fitted(whole: Value) -> Value:
                if source.name in ("int", "smallint", "tinyint") and not to.is_unicode:
                    return Value(f"CASE WHEN length({whole}) > {to.size} THEN '*' ELSE {whole} END", to)
                return self._guarded(replace(whole, type=source), f"length({whole}) <= {to.size}", whole.sql, 8115)

            sql = once(engine, fitted, Value(sql, VARCHAR)).sql
            constant = constant if constant and len(constant) <= to.size else None
        if to.size and to.name in ("char", "nchar"):
            return Value(
                f"rpad({sql}, {to.size}, ' ')", to, None if constant is None else constant[: to.size].ljust(to.size)
            )
        if constant is not None:
            return replace(text(constant[: to.size]), type=to)
        return Value(f"left({sql}, {to.size})" if to.size and not source.is_number else sql, to)

    def _written(self, value: Value) -> str:
        engine, source, style = self.engine, value.type, self.style
        if source.is_time:
            shown = replace(value, type=types.DATETIMEOFFSET) if style == 127 and offset_text(engine, value) else value
            return time_text.styled(engine, moment(engine, shown), source, style, offset_text(engine, value))
        if source.is_number:
            return number_text.styled(engine, value, style)
        if source.is_binary:
            if style not in (1, 2):
                raise refuse("converting binary to text without style 1 or 2")
            return f"({string('0x' * (style == 1))} || {engine('hex', value)})"
        forms = {"bit": "CAST(CAST({} AS INTEGER) AS TEXT)", "uniqueidentifier": "upper(CAST({} AS TEXT))"}
        return value.sql if source.is_text else forms.get(source.name, "CAST({} AS TEXT)").format(value)

    def _binary(self, value: Value) -> Value:
        engine, source, to = self.engine, value.type, self.to
        if source.is_integer:
            width = {"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8}[source.name]
            width = to.size if to.size and (to.name == "binary" or to.size < width) else width
            digits = f"right(repeat('0', {2 * width}) || to_hex({value}), {2 * width})"
            return Value(engine("from hex", digits), to)
        if source.is_text and self.style:
            sql = engine("from hex", f"substr({value}, 3)" if self.style == 1 else value)
        else:
            sql = as_bytes(engine, value)
        if to.size:
            digits = engine("hex", sql)
            cut = f"rpad({digits}, {2 * to.size}, '0')" if to.name == "binary" else f"left({digits}, {2 * to.size})"
            sql = engine("from hex", cut)
        return Value(sql, to if to.size else VARBINARY)
