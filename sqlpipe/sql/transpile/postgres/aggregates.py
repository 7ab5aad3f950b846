"""Aggregates and window functions on Postgres."""

from sqlpipe.sql import types
from sqlpipe.sql.transpile.postgres.casts import cast, double, integer, plain, text
from sqlpipe.sql.transpile.postgres.target import exact, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE, is_whole_partition
from sqlpipe.sql.transpile.typing import FLOATS, MOMENTS

_EVERY_ROW = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"


def aggregate(call: Call, function: str, *values: str, order: str = "", where: str = "") -> str:
    """A Postgres aggregate, with the call's own DISTINCT, FILTER and OVER."""
    is_distinct, over = call.node.args.get("distinct"), call.part("over")
    if order and is_whole_partition(call.node):
        order, over = "", f"{over[:-1]} {order} {_EVERY_ROW})"
    if over and (is_distinct or order):
        raise call.refuse("as a window function" + (", with DISTINCT," if is_distinct else " that orders its own rows"))
    inside = " ".join(filter(None, (is_distinct and "DISTINCT", ", ".join(values), order)))
    return f"{function}({inside}){_filter(call, where)} {over}".rstrip()


def _filter(call: Call, more: str = "") -> str:
    conditions = [each for each in (call.part("where"), more) if each]
    joined = " AND ".join(f"({each})" for each in conditions) if len(conditions) > 1 else "".join(conditions)
    return joined and f" FILTER (WHERE {joined})"


def _known(value: Operand) -> Operand:
    """The value with a type that Postgres can see, which a bare NULL or quoted text lacks."""
    return plain(value, value.type.replace(NULL_TYPE, "INTEGER")) if value == "NULL" or value.startswith("'") else value


def _item(call: Call, value: Operand) -> Operand:
    if value.type.endswith("]"):
        raise call.refuse("of lists")
    return _known(value)


@rule("count")
def count(call: Call, value: Operand) -> str:
    return aggregate(call, "count", _known(value))


@rule("count_if")
def count_if(call: Call, condition: Operand) -> str:
    """NULL, and not 0, where every condition is."""
    return plain(aggregate(call, "sum", integer(cast(condition, "BOOLEAN"))), call.type)


@rule("sum")
def total(call: Call, value: Operand) -> str:
    number = (
        integer(value) if value.type in ("BOOLEAN", NULL_TYPE) else double(value) if call.type == "DOUBLE" else value
    )
    return (
        plain(aggregate(call, "sum", number), call.type) if call.type == "HUGEINT" else aggregate(call, "sum", number)
    )


@rule("avg")
def average(call: Call, value: Operand) -> str:
    if call.type == "INTERVAL":
        return aggregate(call, "avg", value)
    if call.type != "DOUBLE":
        raise call.refuse(f"of {value.type}")
    if not types.digits(value.type):
        return aggregate(call, "avg", double(value))
    # Postgres's own would keep 16 digits, which is one too few for a double.
    return plain(
        f"round(CAST({aggregate(call, 'sum', value)} AS numeric), 40) / {aggregate(call, 'count', value)}", "DOUBLE"
    )


@rule("min", "max")
def extreme(call: Call, value: Operand) -> str:
    if value.type == "BOOLEAN":
        return aggregate(call, "bool_and" if call.name == "min" else "bool_or", value)
    if value.type == "UUID":
        return plain(aggregate(call, call.name, f'CAST({value} AS text) COLLATE "C"'), "UUID")
    if value.type in ("JSON", "BLOB"):
        raise call.refuse(f"of {value.type}")
    return aggregate(call, call.name, exact(call, _known(value)))


@rule("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")
def same_name(call: Call, value: Operand) -> str:
    return aggregate(call, call.name, cast(value, call.type))


@rule(
    *("stddev_samp", "stddev_pop", "var_samp", "var_pop", "covar_pop", "covar_samp"),
    *("regr_avgx", "regr_avgy", "regr_sxx", "regr_sxy", "regr_syy", "regr_count"),
)
def statistic(call: Call, *values: Operand) -> str:
    return aggregate(call, call.name, *map(double, values))


@rule("corr", "regr_slope", "regr_intercept", "regr_r2")
def fit(call: Call, y: Operand, x: Operand) -> str:
    """Rows that do not vary give NaN for some of these, and not NULL."""
    sql = aggregate(call, call.name, double(y), double(x))
    if call.name in ("regr_intercept", "regr_r2"):
        return sql
    pairs = aggregate(call, "regr_count", double(y), double(x))
    return f"coalesce({sql}, CASE WHEN {pairs} > 0 THEN CAST('NaN' AS double precision) END)"


def _in_order(call: Call, function: str, value: Operand, *more: str) -> str:
    order = call.part("order")
    if call.node.args.get("distinct") and order:
        # Postgres then orders only by the very argument, and takes a varchar for something other than its text.
        key = exact(call, value)
        if not order.startswith(f"ORDER BY {key}"):
            raise call.refuse("with DISTINCT and an ORDER BY of something else")
        sortable = exact(call, plain(value, value.type))
        return aggregate(call, function, sortable, *more, order=order.replace(key, sortable, 1))
    return aggregate(call, function, value, *more, order=order)


@rule("string_agg")
def string_agg(call: Call, value: Operand, separator: Operand | None = None) -> str:
    return _in_order(call, "string_agg", text(value), text(separator) if separator else "','")


@rule("list")
def list_(call: Call, value: Operand) -> str:
    return _in_order(call, "array_agg", _item(call, value))


def _pick(call: Call, value: Operand, *, is_last: bool, where: str = "") -> str:
    values = aggregate(call, "array_agg", _item(call, value), order=call.part("order"), where=where)
    return f"({values})[{aggregate(call, 'count', '*', where=where) if is_last else 1}]"


@rule("first", "last", "any_value")
def first(call: Call, value: Operand) -> str:
    skips_nulls = call.name == "any_value" or call.node.args.get("ignore_nulls")
    return _pick(call, value, is_last=call.name == "last", where=f"{value} IS NOT NULL" if skips_nulls else "")


@rule("arg_min", "arg_max")
def at_extreme(call: Call, value: Operand, key: Operand) -> str:
    ties = call.part("order").replace("ORDER BY", ",", 1)
    order = f"ORDER BY {exact(call, _known(key))}{' DESC' * (call.name == 'arg_max')}{ties}"
    where = f"{value} IS NOT NULL AND {key} IS NOT NULL"
    return f"({aggregate(call, 'array_agg', _item(call, value), order=order, where=where)})[1]"


def _within_group(call: Call, function: str, value: str) -> str:
    if call.part("over") or call.node.args.get("distinct"):
        raise call.refuse("as a window function, or with DISTINCT,")
    return f"{function} WITHIN GROUP (ORDER BY {value}){_filter(call)}"


@rule("mode")
def mode(call: Call, value: Operand) -> str:
    return _within_group(call, "mode()", exact(call, _known(value)))


def _interpolated(call: Call, share: float, value: str) -> str:
    if not is_whole_partition(call.node) or call.node.args.get("distinct"):
        return _within_group(call, f"percentile_cont({share})", value)
    place = f"(1 + CAST({share} AS double precision) * ({aggregate(call, 'count', value)} - 1))"
    items = f"({aggregate(call, 'array_agg', value, order=f'ORDER BY {value}', where=f'{value} IS NOT NULL')})"
    low, high = (f"{items}[CAST({end}({place}) AS integer)]" for end in ("floor", "ceil"))
    return f"({low} + ({high} - {low}) * ({place} - floor({place})))"


@rule("median", "quantile_cont", "quantile_disc")
def quantile(call: Call, value: Operand, fraction: Operand | None = None) -> str:
    share = fraction.constant if fraction else 0.5
    if not isinstance(share, int | float) or share < 0:
        raise call.refuse("with a fraction that is not one constant from 0 to 1")
    if call.name == "quantile_disc" or value.type in ("VARCHAR", "BOOLEAN"):
        return _within_group(call, f"percentile_disc({share})", exact(call, _known(value)))
    if call.type in FLOATS:
        return plain(_interpolated(call, share, double(value)), call.type)
    if room := types.digits(call.type):
        # DuckDB interpolates in whole units of the last decimal place.
        units = _interpolated(call, share, f"{value} * 1e{room[1]}")
        return plain(f"CAST(trunc({units}) AS bigint) * 1e-{room[1]}", call.type)
    if value.type in MOMENTS:
        origin = plain("'2000-01-01'", call.type)
        return f"{origin} + {_interpolated(call, share, f'{cast(value, call.type)} - {origin}')}"
    raise call.refuse(f"of {value.type}")


@rule("grouping")
def grouping(call: Call, *keys: Operand) -> str:
    return plain(f"grouping({', '.join(keys)})", "BIGINT")


def _window(call: Call, *values: str) -> str:
    if call.part("order") or call.node.args.get("ignore_nulls") or call.node.args.get("distinct"):
        raise call.refuse("with IGNORE NULLS, DISTINCT or an ORDER BY of its own")
    return f"{call.name}({', '.join(values)}) {call.part('over')}"


@rule("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
def rank(call: Call) -> str:
    return _window(call)


@rule("ntile")
def ntile(call: Call, buckets: Operand) -> str:
    if buckets.constant is None:
        raise call.refuse("with a count that is not a constant")
    return plain(_window(call, integer(buckets)), "BIGINT")


@rule("lag", "lead", "nth_value")
def neighbour(call: Call, value: Operand, offset: Operand | None = None, default: Operand | None = None) -> str:
    return _window(call, _known(value), *([integer(offset)] if offset else []), *([default] if default else []))


@rule("first_value", "last_value")
def edge_value(call: Call, value: Operand) -> str:
    if call.node.args.get("ignore_nulls"):
        return _pick(call, value, is_last=call.name == "last_value", where=f"{value} IS NOT NULL")
    return _window(call, _known(value))
