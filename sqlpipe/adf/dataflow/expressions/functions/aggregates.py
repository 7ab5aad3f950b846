"""Functions over the rows of a group or a window."""

from collections.abc import Callable, Iterator

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import cast, unified, wrapped
from sqlpipe.adf.dataflow.expressions.functions.arithmetic import quotient
from sqlpipe.adf.dataflow.expressions.functions.collections import distinct
from sqlpipe.adf.dataflow.expressions.table import Builder, Function
from sqlpipe.adf.dataflow.expressions.terms import fill, listed, noted, typed
from sqlpipe.adf.dataflow.expressions.widening import BITS
from sqlpipe.adf.dataflow.scope import Grouping, Scope, Value
from sqlpipe.adf.dataflow.types import BOOLEAN, DOUBLE, INTEGER, LONG, Type
from sqlpipe.sql.types import MAX_DIGITS

_MOST_ROWS = 2**40
_STATISTICS = {
    "stddev stddevSample": "stddev_samp",
    "stddevPopulation": "stddev_pop",
    "variance varianceSample": "var_samp",
    "variancePopulation": "var_pop",
    "kurtosis": "kurtosis_pop",
}


def _rows(scope: Scope) -> Grouping:
    assert scope.grouping
    return scope.grouping


def _aggregate(names: str, signature: str, build: Builder, *, has_if: bool = True) -> Iterator[Function]:
    """A function, and the one whose name ends in If. `build` takes the grouping first."""

    def filtered(scope: Scope, condition: Value, *operands: Value) -> Value:
        rows = _rows(scope)
        return build(rows._replace(where=" AND ".join(filter(None, (rows.where, condition.sql)))), *operands)

    yield Function(names, f"scope {signature}", lambda scope, *operands: build(_rows(scope), *operands), "aggregate")
    if has_if:
        yield Function(
            " ".join(f"{name}If" for name in names.split()), f"scope boolean {signature}", filtered, "aggregate"
        )


def _plain(function: str, kind: Type | None = None) -> Builder:
    return lambda rows, *operands: Value(rows.aggregate(f"{function}({listed(operands)})"), kind or operands[0].type)


def _sum(prefix: str) -> Builder:
    def build(rows: Grouping, value: Value) -> Value:
        total = rows.aggregate(f"sum({prefix}{value.sql})")
        if value.type.name == "decimal":
            return typed(total, types.decimal(min(value.type.precision + 10, MAX_DIGITS), value.type.scale))
        if value.type.name not in BITS:
            return Value(total, DOUBLE)
        return wrapped(total, LONG, is_huge=True) if value.type == LONG else typed(total, LONG)

    return build


def _average(rows: Grouping, value: Value) -> Value:
    if value.type.name != "decimal":
        return Value(rows.aggregate(f"avg({value.sql})"), DOUBLE)
    kind = types.decimal(min(value.type.precision + 4, MAX_DIGITS), min(value.type.scale + 4, MAX_DIGITS))
    return quotient(_sum("")(rows, value), _count("", skips_nulls=True)(rows, value), kind)


def _count(prefix: str, *, skips_nulls: bool) -> Builder:
    def build(rows: Grouping, *operands: Value) -> Value:
        where = ""
        if len(operands) == 1 and skips_nulls:
            counted = prefix + operands[0].sql
        else:
            counted = f"{prefix}row({listed(operands)})" if prefix else "*"
            where = " AND ".join(f"{each.sql} IS NOT NULL" for each in operands if skips_nulls)
        return noted(Value(rows.aggregate(f"count({counted})", where), LONG), reach=_MOST_ROWS)

    return build


def _is_distinct(rows: Grouping, *operands: Value) -> Value:
    counts = (_count(prefix, skips_nulls=True)(rows, *operands) for prefix in ("DISTINCT ", ""))
    return fill("($0 = $1)", BOOLEAN, *counts)


def _skewness(rows: Grouping, value: Value) -> Value:
    """Spark's is that of a population, and DuckDB's that of a sample."""
    parts = (_plain(function, DOUBLE)(rows, value) for function in ("skewness", "count", "var_pop"))
    return fill("CASE WHEN $2 > 0 THEN coalesce($0 * ($1 - 2) / sqrt($1 * ($1 - 1e0)), 0) END", DOUBLE, *parts)


def _end(function: str) -> Builder:
    def build(rows: Grouping, value: Value, ignores_nulls: bool | None = False) -> Value:
        if rows.over is not None:
            call = f"{function}_value({value.sql}{' IGNORE NULLS' * bool(ignores_nulls)})"
            return Value(rows.aggregate(call), value.type)
        where = f"{value.sql} IS NOT NULL" if ignores_nulls else ""
        return Value(rows.aggregate(f"{function}({value.sql})", where, is_ordered=True), value.type)

    return build


def _collect(rows: Grouping, value: Value) -> Value:
    return Value(f"coalesce({rows.aggregate(f'list({value.sql})', is_ordered=True)}, [])", types.array(value.type))


def _top(rows: Grouping, value: Value, weight: Value, count: int) -> Value:
    return Value(rows.aggregate(f"arg_max({value.sql}, {weight.sql}, {max(count or 1, 1)})"), types.array(value.type))


def _over(scope: Scope, call: str) -> str:
    return f"{call} OVER ({_rows(scope).over})"


def _ranking(function: str) -> Builder:
    return lambda scope: noted(typed(_over(scope, f"{function}()"), INTEGER), reach=2**30)


def _neighbour(function: str) -> Callable[..., Value]:
    def build(scope: Scope, value: Value, *rest: Value) -> Value:
        value, *default = unified(value, *rest[1:])
        return Value(_over(scope, f"{function}({listed([value, *rest[:1], *default])})"), value.type)

    return build


def _tile(scope: Scope, count: Value | None = None) -> Value:
    return typed(_over(scope, f"ntile({cast(count, LONG).sql if count else 1})"), INTEGER)


FUNCTIONS = (
    *_aggregate("sum", "number", _sum("")),
    *_aggregate("sumDistinct", "number", _sum("DISTINCT ")),
    *_aggregate("avg mean", "number", _average),
    *_aggregate("min", "any", _plain("min")),
    *_aggregate("max", "any", _plain("max")),
    *_aggregate("count", "any*", _count("", skips_nulls=True)),
    *_aggregate("countAll", "any*", _count("", skips_nulls=False), has_if=False),
    *_aggregate("countDistinct", "any any*", _count("DISTINCT ", skips_nulls=True), has_if=False),
    *_aggregate("countAllDistinct", "any any*", _count("DISTINCT ", skips_nulls=False), has_if=False),
    *_aggregate(
        "approxDistinctCount",
        "any double?",
        lambda rows, value, *error: _count("DISTINCT ", skips_nulls=True)(rows, value),
        has_if=False,
    ),
    *_aggregate("isDistinct", "any any*", _is_distinct, has_if=False),
    *(row for names, function in _STATISTICS.items() for row in _aggregate(names, "double", _plain(function, DOUBLE))),
    *_aggregate("skewness", "double", _skewness),
    *_aggregate("covariancePopulation", "double double", _plain("covar_pop", DOUBLE)),
    *_aggregate("covarianceSample", "double double", _plain("covar_samp", DOUBLE)),
    *_aggregate("first", "any boolean!?", _end("first"), has_if=False),
    *_aggregate("last", "any boolean!?", _end("last"), has_if=False),
    *_aggregate("collect", "any", _collect, has_if=False),
    *_aggregate("collectUnique", "any", lambda rows, value: distinct(_collect(rows, value)), has_if=False),
    *_aggregate("topN", "any number integer!", _top, has_if=False),
    Function("rowNumber", "scope", _ranking("row_number"), "window"),
    Function("rank", "scope", _ranking("rank"), "window"),
    Function("denseRank", "scope", _ranking("dense_rank"), "window"),
    Function("cumeDist", "scope", lambda scope: Value(_over(scope, "cume_dist()"), DOUBLE), "window"),
    Function("nTile", "scope integer?", _tile, "window"),
    Function("lag", "scope any integer? any?", _neighbour("lag"), "window"),
    Function("lead", "scope any integer? any?", _neighbour("lead"), "window"),
)
