"""Aggregates and window functions."""

from sqlpipe.sql import types
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tsql import exact
from sqlpipe.sql.transpile.tsql.casts import converted
from sqlpipe.sql.transpile.tsql.target import TARGET, cast, fixed_text, need, quoted, rule

_SPREADS = {"stddev_samp": "STDEV", "stddev_pop": "STDEVP", "var_samp": "VAR", "var_pop": "VARP"}


def _over(call: Call, sql: str) -> str:
    return f"{sql} {call.part('over')}".rstrip()


def _aggregate(call: Call, function: str, value: str) -> str:
    """With the call's FILTER, DISTINCT and OVER."""
    if condition := call.part("where"):
        value = f"CASE WHEN {condition} THEN {1 if value == '*' else value} END"
    if (is_distinct := call.node.args.get("distinct")) and call.part("over"):
        raise call.refuse("with both DISTINCT and OVER")
    return _over(call, f"{function}({'DISTINCT ' * bool(is_distinct)}{value})")


@rule("count")
def _count(call: Call, value: Operand) -> str:
    counted = exact.key_sql(call, value) if call.node.args.get("distinct") else value
    return _aggregate(call, "COUNT_BIG", "CAST(NULL AS int)" if value == "NULL" else counted)


@rule("sum", "count_if")
def _sum(call: Call, value: Operand) -> str:
    """SUM keeps its argument's type, and would overflow an int."""
    is_wide = call.type == value.type or value.type.startswith("DECIMAL")
    return _aggregate(call, "SUM", value if is_wide else cast(call, value))


@rule("avg")
def _avg(call: Call, value: Operand) -> str:
    """AVG of exact numbers drops digits."""
    need(call, "number", value)
    if not (digits := types.digits(value.type)):
        return _aggregate(call, "AVG", value)
    total = _aggregate(call, "SUM", value if digits[1] else cast(call, value, "HUGEINT"))
    count = f"NULLIF({_aggregate(call, 'COUNT_BIG', value)}, 0)"
    if not digits[1]:
        return f"CAST({total} AS float) / {count}"
    return f"ROUND(CAST({total} AS float) * 1e{digits[1]}, 0) / ({count} * 1e{digits[1]})"


@rule("min", "max", "any_value", "bool_and", "bool_or")
def _extreme(call: Call, value: Operand) -> str:
    function = "MAX" if call.name in ("max", "bool_or") else "MIN"
    if call.type in ("UUID", "BLOB") or (call.name == "any_value" and call.part("over")):
        raise call.refuse(f"of type {call.type}, or in this form,")
    if call.type == "BOOLEAN":
        return cast(call, _aggregate(call, function, f"CAST({value} AS int)"))
    return exact.text_sql(call, _aggregate(call, function, exact.key_sql(call, value)))


@rule(*_SPREADS)
def _spread(call: Call, value: Operand) -> str:
    need(call, "number", value)
    return _aggregate(call, _SPREADS[call.name], value if value.type == "DOUBLE" else f"CAST({value} AS float)")


@rule("string_agg")
def _string_agg(call: Call, value: Operand, separator: Operand | None = None) -> str:
    if call.part("over"):
        raise call.refuse("with OVER")
    between = quoted(fixed_text(call, separator) if separator else ",")
    joined = _aggregate(call, "STRING_AGG", exact.unbounded(converted(call, value, "VARCHAR")))
    return f"{joined[:-1]}, {between})" + (f" WITHIN GROUP ({call.part('order')})" if call.part("order") else "")


@rule("_percentile_disc")
def _percentile_disc(call: Call, value: Operand, fraction: Operand) -> str:
    if types.family(value.type) not in ("number", "time"):
        raise tree.refuse(f"a quantile of type {value.type}", call.node)
    return _over(call, f"PERCENTILE_DISC({fraction}) WITHIN GROUP (ORDER BY {value})")


@rule("_percentile_cont")
def _percentile_cont(call: Call, value: Operand, fraction: Operand) -> str:
    """DuckDB interpolates decimals as whole numbers of their last place, and drops what is left."""
    if types.family(value.type) != "number":
        raise tree.refuse(f"a median or quantile of type {value.type}", call.node)
    scale = (types.digits(call.type) or (0, 0))[1]
    number = f"ROUND(CAST({value} AS float) * 1e{scale}, 0)" if scale else f"CAST({value} AS float)"
    found = _over(call, f"PERCENTILE_CONT({fraction}) WITHIN GROUP (ORDER BY {number})")
    return cast(call, f"ROUND({found}, 0, 1) / 1e{scale}" if types.digits(call.type) else found)


@rule(
    "row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead", "first_value", "last_value"
)
def _window(call: Call, *arguments: Operand) -> str:
    if call.part("order") or call.part("where"):
        raise call.refuse("with its own ORDER BY or FILTER")
    written: list[str] = list(arguments)
    if len(arguments) == 3:
        # The default is cut to the first argument's type.
        written[0] = cast(call, arguments[0])
    if len(arguments) > 1 and not (isinstance(arguments[1].constant, int) and arguments[1].constant >= 0):
        raise call.refuse("with an offset that is negative or not constant")
    nulls = " IGNORE NULLS" if call.node.args.get("ignore_nulls") else ""
    return _over(call, f"{call.name.upper()}({', '.join(written)}){nulls}")


TARGET.rules["grouping"] = lambda call, *keys: f"GROUPING_ID({', '.join(keys)})"
