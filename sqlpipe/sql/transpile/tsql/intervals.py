"""T-SQL has no interval. One may be added to a time, measured, or compared, but cannot be a result."""

from fractions import Fraction

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.constants import constant_interval, is_early_in_month
from sqlpipe.sql.transpile.notations import MICROSECONDS
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql.casts import in_utc
from sqlpipe.sql.transpile.tsql.target import TARGET, cast, rule
from sqlpipe.sql.transpile.typing import type_of

Parts = list[tuple[str, Node]]
"""Counts of DATEADD's units, in the order in which DuckDB adds them."""
_MAKERS = {f"to_{unit}s": unit for unit in ("year", "quarter", "month", *MICROSECONDS)}


def _is_interval(node: Node) -> bool:
    return isinstance(node, exp.Binary | exp.Unary | exp.Cast | exp.Anonymous) and type_of(node) == "INTERVAL"


def _parts(node: Node) -> Parts:
    node = tree.bare(node)
    if (counts := constant_interval(node)) is not None:
        seconds = int(Fraction(counts["microsecond"], 10**6))
        counts |= {"microsecond": counts["microsecond"] - seconds * 10**6, "second": seconds}
        return [(unit, tree.number(count)) for unit, count in counts.items() if count]
    if tree.is_call(node, *_MAKERS) and type_of(node.expressions[0]) in types.INTEGERS:
        return [(_MAKERS[node.name], node.expressions[0])]
    if isinstance(node, exp.Mul):
        span, factor = (node.this, node.expression) if _is_interval(node.this) else (node.expression, node.this)
        if type_of(factor) in types.INTEGERS:
            return [(unit, exp.Mul(this=tree.grouped(count), expression=factor.copy())) for unit, count in _parts(span)]
    raise tree.refuse("an INTERVAL that is not a constant, or a whole number of one unit,", node)


def _shift(moment: Node, parts: Parts, hub: str) -> Node:
    moment = tree.cast(moment, hub)
    for unit, count in parts:
        moment = tree.typed_call("_add", hub, exp.Literal.string(unit), count, moment)
    return moment


def shifted(node: Node) -> None:
    """A time plus or minus an interval."""
    moment, span = (node.expression, node.this) if _is_interval(node.this) else (node.this, node.expression)
    if _is_interval(span) and types.family(type_of(moment)) == "time":
        parts = [(unit, exp.Neg(this=tree.grouped(n)) if isinstance(node, exp.Sub) else n) for unit, n in _parts(span)]
        node.replace(_shift(moment, parts, type_of(node)))


TARGET.only_rewritten("with an INTERVAL as its result", "date_add", *_MAKERS)


@rule("_add")
def _add(call: Call, unit: Operand, count: Operand, moment: Operand) -> str:
    sql = f"DATEADD({unit.constant}, {count if count.type == 'INTEGER' else f'CAST({count} AS int)'}, {in_utc(moment)})"
    return sql if call.type == "TIMESTAMP" else cast(call, sql)


def bucket(call: Node) -> None:
    """Buckets of months start from January 2000, and the others from that month's first Monday."""
    if call.name != "time_bucket" or len(call.expressions) != 2 or types.family(type_of(call)) != "time":
        return
    width, moment = call.expressions
    parts = _parts(width) if constant_interval(tree.bare(width)) else []
    if len(parts) != 1 or parts[0][0] == "microsecond" or not parts[0][1].is_int:
        return
    unit, size = parts[0]
    origin = exp.Literal.string("2000-01-01" if unit == "month" else "2000-01-03")
    times = (tree.cast(each, "TIMESTAMP") for each in (moment, origin))
    call.replace(tree.typed_call("_bucket", type_of(call), exp.Literal.string(unit), size, *times))


TARGET.only_rewritten("with an origin, or a width that is not a constant of one unit,", "time_bucket")


@rule("_bucket")
def _bucket(call: Call, unit: Operand, size: Operand, moment: Operand, origin: Operand) -> str:
    return cast(call, f"DATE_BUCKET({unit.constant}, {size}, {moment}, {origin})")


def _length(span: Node) -> Node:
    """In microseconds. To DuckDB's comparisons, a month is 30 days."""
    span = tree.bare(span)
    if isinstance(span, exp.Sub) and types.family(type_of(span.this)) == "time":
        return tree.call(
            "date_diff",
            exp.Literal.string("microsecond"),
            *(tree.cast(each, "TIMESTAMP") for each in (span.expression, span.this)),
        )
    total: Node = tree.cast(exp.Literal.number(0), "BIGINT")
    for index, (unit, count) in enumerate(_parts(span)):
        if unit not in MICROSECONDS:
            raise tree.refuse("measuring an INTERVAL of months or years", span)
        term = exp.Mul(this=tree.cast(count, "BIGINT"), expression=exp.Literal.number(MICROSECONDS[unit]))
        total = exp.Add(this=total, expression=term) if index else term
    return tree.grouped(total)


def measured(node: Node) -> None:
    """Intervals that are compared, or whose length is asked for."""
    if isinstance(node, (*tree.COMPARISONS, exp.Between)) and _is_interval(node.this):
        for side in list(node.iter_expressions()):
            tree.swap(side, _length)
    elif tree.is_call(node, "date_add") and len(node.expressions) == 2:
        node.replace(exp.Paren(this=exp.Add(this=tree.grouped(node.expressions[0]), expression=node.expressions[1])))
    elif tree.is_call(node, "date_part", "epoch", "day", "hour", "minute") and _is_interval(
        span := node.expressions[-1]
    ):
        part = (
            str(tree.constant(node.expressions[0])).lower().removesuffix("s") if node.name == "date_part" else node.name
        )
        is_difference = isinstance(tree.bare(span), exp.Sub)
        if part != "epoch" and not (is_difference and part in ("day", "hour", "minute")):
            raise tree.refuse("this part of an INTERVAL", node)
        node.replace(tree.typed_call("_span_part", type_of(node), exp.Literal.string(part), _length(span)))


@rule("_span_part")
def _span_part(call: Call, part: Operand, length: Operand) -> str:
    if part.constant == "epoch":
        return f"{length} / 1e6"
    within = {"hour": " % 24", "minute": " % 60"}.get(part.constant, "")
    return cast(call, f"{length} / CAST({MICROSECONDS[part.constant]} AS bigint){within}")


def stepping(start: Node, stop: Node, step: Node, count: Node) -> tuple[Node, Node]:
    """For a series of times: how many steps reach `stop` at most, and the time after `count` of them."""
    counts = constant_interval(tree.bare(step)) if _is_interval(step) else None
    parts = _parts(step) if counts and min(counts.values()) >= 0 else []
    # DuckDB adds a month at a time, so after a short month it stays on an earlier day.
    if len(parts) != 1 or (parts[0][0] == "month" and not is_early_in_month(start)):
        raise tree.refuse("a series with this step, or by months from a day that not every month has,", step)
    unit, size = parts[0]
    distance = tree.call("date_diff", exp.Literal.string(unit), start.copy(), stop)
    value = _shift(start, [(unit, exp.Mul(this=count, expression=size.copy()))], type_of(start))
    return exp.IntDiv(this=distance, expression=size), value
