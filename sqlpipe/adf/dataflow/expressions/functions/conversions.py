"""toString() and its like, and the tests of whether they would succeed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.functions.columns import several
from sqlpipe.adf.dataflow.expressions.functions.times import require_utc
from sqlpipe.adf.dataflow.expressions.table import Builder, Function
from sqlpipe.adf.dataflow.expressions.terms import each_item, fill, literal, null
from sqlpipe.adf.dataflow.expressions.widening import BITS, TIMES
from sqlpipe.adf.dataflow.scope import Scope, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import BINARY, BOOLEAN, DATE, STRING, TIMESTAMP, Type
from sqlpipe.sql.types import MAX_DIGITS


def _to(kind: Type) -> Builder:
    def build(scope: Scope, value: Value, *format: str | None) -> Value:
        return null(kind) if None in format else cast(value, replace(kind, format=tuple(filter(None, format))))

    return build


def _to_decimal(scope: Scope, value: Value, *given: Any) -> Value:
    sizes = list(takewhile(lambda each: type(each) is int, given[:2]))
    if not all(isinstance(each, str | None) for each in given[len(sizes) :]):
        raise Mistake("a decimal takes a precision and a scale, then a format and a locale")
    precision = sizes[0] if sizes else 10
    scale = sizes[1] if sizes[1:] else min(2, precision)
    if not (0 <= scale <= precision and 0 < precision <= MAX_DIGITS):
        raise Mistake(f"decimal({precision},{scale}) is not a type", f"The most is {MAX_DIGITS} digits.")
    return _to(types.decimal(precision, scale))(scope, value, *given[len(sizes) :])


def _read_time(scope: Scope, value: Value, pattern: str | None, locale: str = "") -> Value:
    from sqlpipe.adf.dataflow.expressions import time_formats

    if not pattern:
        return null(TIMESTAMP) if pattern is None else cast(value, TIMESTAMP)
    return time_formats.read(cast(value, STRING), pattern, locale, scope.around.now)


def _to_date(scope: Scope, value: Value, *format: Any) -> Value:
    """Published scripts pass a time zone where a locale belongs. A date has none."""
    if not format or value.type.name in TIMES:
        return cast(value, DATE)
    locale = format[1] if format[1:] and format[1] and format[1][:2].islower() else ""
    return cast(_read_time(scope, value, format[0], locale), DATE)


def _to_timestamp(scope: Scope, value: Value, *format: Any) -> Value:
    """A whole number counts milliseconds."""
    if format[1:]:
        require_utc(literal(format[1], STRING), "toTimestamp()", "toUTC(toTimestamp(text, format), zone)")
    if value.type.name in BITS and not format:
        return fill("epoch_ms($0)", TIMESTAMP, cast(value, types.LONG))
    return cast(value, TIMESTAMP) if not format or value.type.name in TIMES else _read_time(scope, value, format[0])


def _conversion(name: str, signature: str, convert: Builder) -> Iterator[Function]:
    def build(scope: Scope, value: Value, *options: Any) -> Value:
        if columns := getattr(value, "columns", None):
            converted = [convert(scope, each, *options) for each in columns]
            return several(converted) if converted[1:] else converted[0]
        if value.type.name == "array" and name not in ("String", "Binary"):
            return each_item(value, lambda item: build(scope, item, *options))
        return convert(scope, value, *options)

    def test(scope: Scope, value: Value, *options: Any) -> Value:
        # A time zone has no say in whether text can be read.
        options = options[:1] if name == "Timestamp" else options
        return fill("($0 IS NOT NULL)", BOOLEAN, convert(scope, cast(value, STRING), *options))

    yield Function(f"to{name}", f"scope value {signature}", build)
    if name not in ("String", "Binary"):
        yield Function(f"is{name}", f"scope value {signature}", test)


_FORMAT = "string!? string!?"
FUNCTIONS = (
    *(
        row
        for name in ("string", *BITS, "float", "double")
        for row in _conversion(name.title(), _FORMAT, _to(Type(name)))
    ),
    *_conversion("Decimal", f"any!? any!? {_FORMAT}", _to_decimal),
    *_conversion("Boolean", "", _to(BOOLEAN)),
    *_conversion("Binary", "", _to(BINARY)),
    *_conversion("Date", _FORMAT, _to_date),
    *_conversion("Timestamp", _FORMAT, _to_timestamp),
)
