"""Arithmetic, `+` on text, and comparisons."""

from dataclasses import replace
from functools import partial

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure
from sqlpipe.connections.tsql.meaning import collation
from sqlpipe.connections.tsql.meaning.conversions import DAY_ZERO, as_text, convert, unify
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, condition, integer, once, text, typed
from sqlpipe.connections.tsql.types import INT, MAX_DIGITS, MONEY, NULL, Type
from sqlpipe.sql.values import string

_NAMES = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "modulo"}


def binary(engine: Engine, symbol: str, left: Value, right: Value) -> Value:
    kind = types.common((left.type, right.type))
    if symbol == "||" or (symbol == "+" and kind.is_text):
        return joined(engine, [as_text(engine, left), as_text(engine, right)])
    if symbol == "+" and kind.is_binary:
        return Value(f"({left} || {right})", types.VARBINARY)
    if kind.name.endswith("datetime") and symbol in "+-":
        return Value(f"({convert(engine, left, kind)} {symbol} ({convert(engine, right, kind)} - {DAY_ZERO}))", kind)
    if symbol in "&|^" and (kind.is_integer or kind.name == "bit"):
        wide = [convert(engine, convert(engine, side, kind), types.BIGINT) for side in (left, right)]
        sql = engine("xor", *wide) if symbol == "^" else f"({wide[0]} {symbol} {wide[1]})"
        return convert(engine, Value(sql, types.BIGINT), replace(kind, size=None))
    kind = INT if kind == NULL else kind
    if not kind.is_number or symbol not in _NAMES or (kind.is_float and symbol == "%"):
        raise Failure(8117, f"Operand data type {kind.name} is invalid for {_NAMES.get(symbol, symbol)} operator.")
    if kind.name == "decimal" or kind.name in MONEY:
        left, right = (side if side.type.is_exact else convert(engine, side, kind) for side in (left, right))
        return _exact(engine, symbol, left, right, kind)
    kind = replace(kind, size=None)
    left, right = (side if side.type.name == kind.name else convert(engine, side, kind) for side in (left, right))
    if isinstance(left.constant, int) and isinstance(right.constant, int) and symbol in "+-":
        total = left.constant + right.constant * int(f"{symbol}1")
        if kind == INT and abs(total) < 2**31:
            return integer(total)
    if symbol == "/" and kind.is_integer:
        return Value(engine("quotient", left, right), kind)
    if symbol == "/" and engine.is_duckdb:
        return once(engine, partial(_float_quotient, engine), left, right)
    return Value(f"({left} {symbol} {right})", kind)


def _float_quotient(engine: Engine, left: Value, right: Value) -> Value:
    """DuckDB's own would be infinite."""
    failure = engine.fail(8134, "Divide by zero error encountered.", right.sql, left.type)
    return Value(f"CASE WHEN {right} = 0 AND {left} IS NOT NULL THEN {failure} ELSE {left} / {right} END", left.type)


def joined(engine: Engine, parts: list[Value]) -> Value:
    sizes = [part.type.size or 0 for part in parts]
    kind = types.common(part.type for part in parts).varying
    kind = replace(kind, size=sum(sizes) if all(sizes) and sum(sizes) <= 4000 else None)
    if all(isinstance(part.constant, str) for part in parts):
        return replace(text("".join(str(part.constant) for part in parts)), type=kind)
    if any(part.is_null for part in parts):
        return typed("NULL", kind, engine)
    return Value(f"({' || '.join(map(str, parts))})", kind)


def _exact(engine: Engine, symbol: str, left: Value, right: Value, kind: Type) -> Value:
    a, b = left.type, right.type
    if kind.name == "decimal":
        kind = _result(symbol, a, b)
    if symbol == "/":
        return divided(engine, left, right, kind)
    if symbol == "*" and engine.is_duckdb and a.scale + b.scale > max(kind.scale, 12):
        factors = (Value(_unscaled(side, 0), side.type) for side in (left, right))
        return once(engine, partial(_long_product, engine, kind), *factors)
    if symbol == "*":
        # DuckDB would keep two narrow factors in 64 bits.
        is_wide = a.digits + b.digits > 18
        left = typed(left.sql, Type("decimal", MAX_DIGITS, a.scale), engine) if is_wide else left
    elif kind.digits > 18:
        left = typed(left.sql, Type("decimal", MAX_DIGITS, max(a.scale, kind.scale)), engine)
    return typed(f"{left} {symbol} {right}", kind, engine)


def _long_product(engine: Engine, kind: Type, left: Value, right: Value) -> Value:
    """Long multiplication in two halves, for a product that passes 38 digits before it is rounded."""

    def shifted(sql: str, places: int) -> str:
        return f"(({sql}) {'*' if places > 0 else '//'} CAST('1{'0' * abs(places)}' AS HUGEINT))"

    (a1, a0), (b1, b0) = ((shifted(f"abs({side})", -18), f"(abs({side}) % {10**18})") for side in (left, right))
    dropped = left.type.scale + right.type.scale - kind.scale - 1
    total, place = f"{a0} * {b0}", 0
    for position, term in ((18, f"{a1} * {b0} + {a0} * {b1}"), (36, f"{a1} * {b1}")):
        step = min(position, dropped)
        total, place = f"{shifted(total, place - step)} + {shifted(term, position - step)}", step
    rounded = f"sign({left}) * sign({right}) * (({shifted(total, place - dropped)} + 5) // 10)"
    return _scaled(engine, rounded, kind)


def _scaled(engine: Engine, whole: str, kind: Type) -> Value:
    unit = f".{'1':0>{kind.scale}}" if kind.scale else "1"
    return typed(f"CAST({whole} AS DECIMAL(38, 0)) * {unit}", kind, engine)


def _result(symbol: str, a: Type, b: Type) -> Type:
    """SQL Server's rules for the precision and scale of a result."""
    whole_a, whole_b = a.digits - a.scale, b.digits - b.scale
    if symbol == "%":
        return types.decimal(min(whole_a, whole_b), max(a.scale, b.scale))
    if symbol in "+-":
        kind = types.decimal(max(whole_a, whole_b), max(a.scale, b.scale))
        return replace(kind, size=min(kind.digits + 1, MAX_DIGITS))
    if symbol == "*":
        whole, scale = whole_a + whole_b + 1, a.scale + b.scale
    else:
        whole, scale = whole_a + b.scale, max(6, a.scale + b.digits + 1)
    scale = min(scale, max(MAX_DIGITS - whole, 6))
    return Type("decimal", min(whole + scale, MAX_DIGITS), scale)


def divided(engine: Engine, left: Value, right: Value, kind: Type) -> Value:
    """The exact quotient, cut off at the scale of `kind`. DuckDB's own would be a float."""
    if not engine.is_duckdb:
        return _scaled(engine, f"div(CAST({left} AS NUMERIC) * 1{'0' * kind.scale}, {right})", kind)
    shift = kind.scale - left.type.scale + right.type.scale
    top, bottom = _unscaled(left, max(shift, 0)), _unscaled(right, max(-shift, 0))
    return _scaled(engine, f"{top} // {bottom}", kind)


def _unscaled(value: Value, zeros: int) -> str:
    kind = value.type
    if kind.digits + kind.scale > MAX_DIGITS:
        digits = f"replace(CAST({value} AS TEXT), '.', '')" if kind.scale else value.sql
    else:
        digits = f"CAST({value} AS DECIMAL(38, {kind.scale})) * 1{'0' * kind.scale}" if kind.scale else value.sql
    return f"(CAST({digits} AS HUGEINT) * CAST('1{'0' * zeros}' AS HUGEINT))"


def unary(engine: Engine, symbol: str, value: Value) -> Value:
    if symbol == "+" or value.type == NULL:
        return value
    if symbol == "~" and (value.type.is_integer or value.type.name == "bit"):
        forms = {"bit": f"(NOT {value})", "tinyint": engine.cast(f"255 - {value}", value.type)}
        return Value(forms.get(value.type.name, f"(~ {value})"), value.type)
    if symbol == "~" or not value.type.is_number:
        raise Failure(8117, f"Operand data type {value.type.name} is invalid for the {symbol} operator.")
    value = convert(engine, value, Type("smallint")) if value.type.name == "tinyint" else value
    return Value(f"(- {value})", value.type, -value.constant if isinstance(value.constant, int) else None)


def comparable(engine: Engine, values: list[Value], *, ordered: bool = False) -> list[str]:
    """Forms of the values that the engine compares as SQL Server compares the values."""
    kind = types.common(value.type for value in values)
    if kind.name in ("time", "datetime2", "datetimeoffset"):
        kind = replace(kind, scale=7)
    if not all(value.type.is_exact or value.type == NULL for value in values):
        values = unify(engine, values, kind)
    return [(collation.sort_key if ordered else collation.key)(engine, value) for value in values]


def compare(engine: Engine, symbol: str, left: Value, right: Value) -> Value:
    return condition(f" {symbol} ".join(comparable(engine, [left, right], ordered=is_ordering(symbol))))


def is_ordering(symbol: str) -> bool:
    return symbol.split()[0] in ("<", ">", "<=", ">=")


def like(engine: Engine, value: Value, pattern: Value, escape: Value | None = None) -> Value:
    value, pattern = as_text(engine, value), as_text(engine, pattern)
    kind = types.common((value.type, pattern.type))
    body = collation.pattern(engine, pattern, kind, escape.known("an ESCAPE character") if escape else "")
    # Trailing spaces count only in Unicode text.
    regex = f"'(?s)^' || {body} || {string('$' if kind.is_unicode else ' *$')}"
    return condition(engine("matches", collation.folded(engine, value.sql, kind), f"({regex})"))
