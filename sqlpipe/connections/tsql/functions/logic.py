"""Functions that choose among values."""

from dataclasses import replace

from sqlpipe.connections.tsql.functions.table import Function
from sqlpipe.connections.tsql.meaning import collation
from sqlpipe.connections.tsql.meaning.conversions import convert, unify
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.operators import compare
from sqlpipe.connections.tsql.meaning.values import Value, once
from sqlpipe.connections.tsql.types import NULL


def _coalesce(engine: Engine, *values: Value) -> Value:
    alike = unify(engine, list(values))
    return Value(f"coalesce({', '.join(map(str, alike))})", alike[0].type)


def _isnull(engine: Engine, value: Value, otherwise: Value) -> Value:
    """Unlike COALESCE, it keeps the type of its first argument, even if that cuts the second."""
    if value.type == NULL:
        return otherwise
    kind = replace(value.type, size=None) if value.type.is_integer else value.type
    return Value(f"coalesce({value}, {convert(engine, otherwise, kind)})", kind)


def _nullif(engine: Engine, value: Value, other: Value) -> Value:
    if value.type.is_exact and other.constant == 0:
        return Value(f"nullif({value}, 0)", value.type)
    return Value(f"CASE WHEN {compare(engine, '=', value, other)} THEN NULL ELSE {value} END", value.type)


def _choose(engine: Engine, index: Value, *values: Value) -> Value:
    alike = unify(engine, list(values))
    choices = " ".join(f"WHEN {position} THEN {value}" for position, value in enumerate(alike, 1))
    return Value(f"CASE {index} {choices} END", alike[0].type)


def _extreme(name: str, symbol: str) -> Function:
    def build(engine: Engine, *values: Value) -> Value:
        best, *rest = alike = unify(engine, list(values))
        if not best.type.is_text:
            return Value(f"{name}({', '.join(map(str, alike))})", best.type)

        def better(a: Value, b: Value) -> Value:
            wins = f"{collation.sort_key(engine, b)} {symbol} {collation.sort_key(engine, a)}"
            return Value(f"CASE WHEN {a} IS NULL OR {wins} THEN {b} ELSE {a} END", a.type)

        for value in rest:
            best = once(engine, better, best, value)
        return best

    return Function("any any*", build)


TABLE = {
    "CHOOSE": Function("int any any*", _choose),
    "COALESCE": Function("any any any*", _coalesce),
    "GREATEST": _extreme("greatest", ">"),
    "ISNULL": Function("any any", _isnull),
    "LEAST": _extreme("least", "<"),
    "NULLIF": Function("any any", _nullif),
}
