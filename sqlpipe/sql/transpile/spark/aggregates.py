"""Aggregates, which may also be window functions."""

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.spark.casts import NAN, cast, double, integer, text
from sqlpipe.sql.transpile.spark.numbers import quotient
from sqlpipe.sql.transpile.spark.ordering import nulls_last, sortable
from sqlpipe.sql.transpile.spark.target import TARGET, plain
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.typing import FLOATS, MOMENTS, type_of

rule = TARGET.rule


def aggregate(call: Call, function: str, first: str, *rest: str, where: str = "", is_plain: bool = False) -> str:
    """A Spark aggregate that passes over NULLs, with the call's own DISTINCT, FILTER and OVER."""
    is_distinct, over = call.node.args.get("distinct") and not is_plain, call.part("over")
    if over and is_distinct:
        raise call.refuse("as a window function, with DISTINCT,")
    if condition := " AND ".join(f"({each})" for each in (call.part("where"), where) if each):
        first = f"CASE WHEN {condition} THEN {1 if first == '*' else first} END"
    sql = f"{function}({'DISTINCT ' * bool(is_distinct)}{', '.join((first, *rest))})"
    return f"({sql} {over})" if over else sql


def _known(value: Operand) -> Operand:
    return plain("NULL", "INTEGER") if value.type == NULL_TYPE else value


@rule("count")
def count(call: Call, value: Operand) -> str:
    if call.node.args.get("distinct") and call.part("over") and value.type not in FLOATS:
        return plain(f"size({aggregate(call, 'collect_set', value, is_plain=True)})", call.type)
    return aggregate(call, "count", value)


@rule("count_if")
def count_if(call: Call, condition: Operand) -> str:
    """NULL, and not 0, where every condition is."""
    return plain(aggregate(call, "sum", integer(cast(condition, "BOOLEAN"))), call.type)


def _total(call: Call, value: Operand) -> str:
    """Spark adds whole numbers in 64 bits."""
    is_small = value.type in ("BOOLEAN", NULL_TYPE)
    number = integer(value) if is_small else cast(value, "HUGEINT") if value.type == "BIGINT" else value
    return aggregate(call, "sum", number if types.digits(number.type) else double(number))


@rule("sum", "fsum", "kahan_sum", "sumkahan")
def total(call: Call, value: Operand) -> str:
    return plain(_total(call, value), call.type)


@rule("avg")
def average(call: Call, value: Operand) -> str:
    """Spark's own would add whole numbers as doubles, and round decimals."""
    if call.type not in ("DOUBLE", "INTERVAL"):
        raise call.refuse(f"of {value.type}")
    if not types.digits(value.type):
        return aggregate(call, "avg", cast(value, call.type))
    return f"try_divide({plain(_total(call, value), 'DOUBLE')}, {aggregate(call, 'count', value)})"


@rule("product")
def product(call: Call, value: Operand) -> str:
    factors = aggregate(call, "collect_list", double(value))
    return f"aggregate({factors}, CAST(NULL AS DOUBLE), (_product, _item) -> coalesce(_product, 1D) * _item)"


@rule("min", "max")
def extreme(call: Call, value: Operand) -> str:
    if (key := sortable(value, value.type)) != value:
        return _at_extreme(call, call.name, value, key, where=f"{value} IS NOT NULL")
    return aggregate(call, call.name, value, is_plain=True)


@rule("bool_and", "bool_or", "bit_and", "bit_or", "bit_xor")
def same_name(call: Call, value: Operand) -> str:
    if call.type in ("HUGEINT", "UBIGINT"):
        raise call.refuse(f"of {call.type}")
    return aggregate(call, call.name, cast(value, call.type))


@rule("stddev_samp", "stddev_pop", "var_samp", "var_pop", "covar_pop", "covar_samp")
@rule("regr_avgx", "regr_avgy", "regr_count")
def statistic(call: Call, *values: Operand) -> str:
    return aggregate(call, call.name, *map(double, values))


@rule("corr", "regr_slope", "regr_intercept", "regr_r2", "regr_sxx", "regr_sxy", "regr_syy")
def fit(call: Call, y: Operand, x: Operand) -> str:
    """Rows that do not vary give NaN for some of these, where Spark's own would fail."""
    both = f"{y} IS NOT NULL AND {x} IS NOT NULL"
    xx, yy = (aggregate(call, "var_pop", double(each), where=both) for each in (x, y))
    xy, pairs = (aggregate(call, function, double(y), double(x)) for function in ("covar_pop", "regr_count"))
    mean_x, mean_y = (aggregate(call, "avg", double(each), where=both) for each in (x, y))
    return {
        "corr": quotient(xy, f"(sqrt({xx}) * sqrt({yy}))"),
        "regr_slope": f"CASE WHEN {xx} = 0 THEN {NAN} ELSE {xy} / {xx} END",
        "regr_intercept": f"{mean_y} - try_divide({xy}, {xx}) * {mean_x}",
        "regr_r2": f"CASE WHEN {xx} = 0 THEN NULL WHEN {yy} = 0 THEN 1D ELSE {xy} * {xy} / ({xx} * {yy}) END",
        **{f"regr_s{name}": f"{moment} * {pairs}" for name, moment in (("xx", xx), ("xy", xy), ("yy", yy))},
    }[call.name]


def _keys(call: Call) -> list[tuple[str, bool]]:
    """Of the call's own ORDER BY: each key, and whether it descends."""
    keys = []
    for key in tree.sort_keys(call.node):
        is_down, is_first = bool(key.args.get("desc")), bool(key.args.get("nulls_first"))
        sql = Operand(call.writer.sql(key.this), type_of(key.this))
        keys.append((nulls_last(sql, "", is_last=is_down == is_first), is_down))
    return keys


def _collected(call: Call, value: Operand, where: str = "") -> str:
    """The values in the call's order, with any NULLs."""
    keys = _keys(call)
    fields = "".join(f", 'k{index}', {key}" for index, (key, _) in enumerate(keys))
    rows = aggregate(call, "collect_list", f"named_struct('v', {_known(value)}{fields})", where=where, is_plain=True)
    if keys:
        arms = (
            f"WHEN _a.k{index} {sign} _b.k{index} THEN {-1 if (sign == '>') == is_down else 1}"
            for index, (_, is_down) in enumerate(keys)
            for sign in "<>"
        )
        rows = f"array_sort({rows}, (_a, _b) -> CASE {' '.join(arms)} ELSE 0 END)"
    return f"array_distinct({rows}.v)" if call.node.args.get("distinct") else f"{rows}.v"


def _if_any(call: Call, value: str, sql: str) -> str:
    return f"CASE WHEN {aggregate(call, 'count', value, is_plain=True)} > 0 THEN {sql} END"


@rule("string_agg")
def string_agg(call: Call, value: Operand, separator: Operand | None = None) -> str:
    between = text(separator) if separator else "','"
    return _if_any(call, value, f"array_join({_collected(call, text(value))}, {between})")


@rule("list")
def list_(call: Call, value: Operand) -> str:
    return _if_any(call, "*", _collected(call, value))


def _at_extreme(call: Call, end: str, value: Operand, key: str, where: str) -> str:
    """The value beside the least or greatest key."""
    row = f"named_struct('k', {key}, 'v', {_known(value)})"
    if "MAP(" in value.type:
        raise call.refuse(f"of {value.type}")
    return f"{aggregate(call, end, row, where=where, is_plain=True)}.v"


@rule("first", "last", "any_value")
def first(call: Call, value: Operand) -> str:
    is_last, keys = call.name == "last", _keys(call)
    where = f"{value} IS NOT NULL" if call.name == "any_value" or call.node.args.get("ignore_nulls") else ""
    if not keys:
        row = f"named_struct('v', {_known(value)})"
        return f"{aggregate(call, 'last' if is_last else 'first', row, 'TRUE', where=where, is_plain=True)}.v"
    if len({is_down for _, is_down in keys}) == 1 and "MAP(" not in value.type:
        end = "min" if is_last == keys[0][1] else "max"
        return _at_extreme(call, end, value, f"struct({', '.join(key for key, _ in keys)})", where)
    return f"try_element_at({_collected(call, value, where)}, {-1 if is_last else 1})"


@rule("arg_min", "arg_max", "arg_min_null", "arg_max_null")
def at_extreme(call: Call, value: Operand, key: Operand) -> str:
    if _keys(call):
        raise call.refuse("with an ORDER BY of its own")
    where = " AND ".join(f"{each} IS NOT NULL" for each in ((key,) if call.name.endswith("null") else (value, key)))
    return _at_extreme(call, call.name[4:7], value, sortable(key, key.type), where)


@rule("mode")
def mode(call: Call, value: Operand) -> str:
    if call.part("order") or oracle.members(value.type):
        raise call.refuse("with an ORDER BY of its own, or of lists or structs,")
    return aggregate(call, "mode", value)


@rule("median", "quantile_cont", "quantile_disc")
def quantile(call: Call, value: Operand, fraction: Operand | None = None) -> str:
    share = fraction.constant if fraction else 0.5
    if not isinstance(share, int | float) or share < 0 or oracle.members(value.type):
        raise call.refuse("of lists or structs, or with a fraction that is not one constant from 0 to 1,")
    if call.name == "quantile_disc" or value.type in ("VARCHAR", "BOOLEAN"):
        place = f"CAST(greatest(ceil({aggregate(call, 'count', value)} * {share}BD), 1) AS INT)"
        return f"try_element_at(sort_array({aggregate(call, 'collect_list', value)}), {place})"

    def between(number: str) -> str:
        return aggregate(call, "percentile", number, f"{float(share)}D")

    if call.type in FLOATS:
        return plain(between(double(value)), call.type)
    if room := types.digits(call.type):
        # DuckDB interpolates in whole units of the last decimal place.
        units = between(f"CAST(replace({text(value)}, '.', '') AS DOUBLE)")
        return plain(f"concat(CAST({units} AS BIGINT), 'e-{room[1]}')", call.type)
    if value.type in MOMENTS:
        microseconds = between(f"unix_micros({cast(value, types.TIMESTAMPTZ)})")
        return plain(f"timestamp_micros(CAST(round({microseconds}) AS BIGINT))", call.type)
    raise call.refuse(f"of {value.type}")


@rule("grouping")
def grouping(call: Call, *keys: Operand) -> str:
    return " + ".join(f"grouping({key}) * {2**index}L" for index, key in enumerate(reversed(keys)))
