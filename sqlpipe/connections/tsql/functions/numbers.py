"""Functions of numbers. Most give the type that they were given."""

from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.functions.table import Function, row
from sqlpipe.connections.tsql.meaning.conversions import convert
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.types import FLOAT, INT, MAX_DIGITS, Type


def widened(kind: Type) -> Type:
    """The type that arithmetic over many such values gives."""
    if kind.name == "decimal":
        return replace(kind, size=MAX_DIGITS)
    wider = {"tinyint": INT, "smallint": INT, "int": INT, "real": FLOAT, "smallmoney": Type("money", scale=4)}
    return wider.get(kind.name, kind)


def _keeping(name: str, *, whole: bool = False) -> Function:
    def build(engine: Engine, value: Value) -> Value:
        kind = value.type if value.type.name == "decimal" else widened(value.type)
        if kind.name == "decimal" and name != "abs":
            kind = replace(kind, scale=0) if whole else types.decimal(kind.digits - kind.scale + 1, kind.scale)
        return typed(value.sql if whole and kind.is_integer else f"{name}({value})", kind, engine)

    return Function("number", build)


def _round(engine: Engine, value: Value, places: Value, cuts: Value | None = None) -> Value:
    kind = value.type if value.type.name == "decimal" else widened(value.type)
    name = "trunc" if cuts and cuts.known("ROUND's third argument") != "0" else "round"
    if kind.name == "decimal":
        # SQL Server overflows when rounding gains a digit in a literal; a column's type usually has room for it.
        kind = replace(kind, size=min(kind.digits + 1, MAX_DIGITS))
    if kind.is_float and not engine.is_duckdb:
        scaled = f"({value} * power(CAST(10 AS DOUBLE PRECISION), {places}))"
        whole = f"trunc({scaled})" if name == "trunc" else f"sign({value}) * floor(abs({scaled}) + 0.5)"
        return typed(f"{whole} / power(CAST(10 AS DOUBLE PRECISION), {places})", kind, engine)
    exact = value.sql if kind.is_float else f"CAST({value} AS DECIMAL(38, {kind.scale}))"
    if places.constant is None and engine.is_duckdb and not kind.is_float:
        each = (f"WHEN {n} THEN {engine.cast(f'{name}({exact}, {n})', kind)}" for n in range(-9, kind.scale))
        return typed(f"CASE {places} {' '.join(each)} ELSE {value} + 0 * {places} END", kind, engine)
    return typed(f"{name}({exact}, {places.constant if places.constant is not None else places})", kind, engine)


def _through_float(template: str, signature: str) -> Function:
    def build(engine: Engine, value: Value, *rest: Value) -> Value:
        result = Value(template.format(convert(engine, value, FLOAT), *rest), FLOAT)
        kind = widened(value.type)
        is_angle = kind.name == "decimal" and not rest
        return convert(engine, result, replace(kind, scale=18) if is_angle else kind)

    return Function(signature, build)


def _log(_: Engine, value: Value, base: Value | None = None) -> Value:
    return Value(f"(ln({value}) / ln({base}))" if base else f"ln({value})", FLOAT)


def _rand(_: Engine, seed: Value | None = None) -> Value:
    if seed:
        raise refuse("RAND with a seed")
    # Once for the statement, not for each row.
    return Value("(SELECT random())", FLOAT)


def _isnumeric(engine: Engine, value: Value) -> Value:
    if not value.type.is_text:
        return typed(f"{value} IS NOT NULL AND {value.type.is_number or value.type.name == 'bit'}", INT, engine)
    shape = r"'^ *([$£€¥]? *[+-]?|[+-] *[$£€¥]) *([0-9,]*\.?[0-9,]*|(\d+\.?\d*|\.\d+)[eEdD][+-]?\d{1,3}) *$'"
    return typed(f"coalesce({engine('matches', value, shape)} AND trim({value}, ' ') <> '', FALSE)", INT, engine)


TABLE = {
    **{
        name: row("float", f"{name.lower()}({{0}})", FLOAT)
        for name in ("ACOS", "ASIN", "ATAN", "COS", "COT", "EXP", "LOG10", "SIN", "SQRT", "TAN")
    },
    "ABS": _keeping("abs"),
    "ATN2": row("float float", "atan2({0}, {1})", FLOAT),
    "CEILING": _keeping("ceil", whole=True),
    "DEGREES": _through_float("degrees({})", "number"),
    "FLOOR": _keeping("floor", whole=True),
    "ISNUMERIC": Function("any", _isnumeric),
    "LOG": Function("float float?", _log),
    "NEWID": row("", "gen_random_uuid()", types.GUID),
    "NEWSEQUENTIALID": row("", "gen_random_uuid()", types.GUID),
    "PI": row("", "pi()", FLOAT),
    "POWER": _through_float("power({}, {})", "number float"),
    "RADIANS": _through_float("radians({})", "number"),
    "RAND": Function("int?", _rand),
    "ROUND": Function("number int int?", _round),
    "SIGN": _keeping("sign"),
    "SQUARE": row("float", "{0} * {0}", FLOAT),
}
