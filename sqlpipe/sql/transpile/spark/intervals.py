"""An INTERVAL is one of days and seconds on Spark. Its months are taken out first, where it is added or compared."""

from datetime import timedelta

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import coercions, tree
from sqlpipe.sql.transpile.constants import constant_interval
from sqlpipe.sql.transpile.notations import MICROSECONDS, MONTHS
from sqlpipe.sql.transpile.spark.casts import double, integer
from sqlpipe.sql.transpile.spark.target import rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import MOMENTS, type_of

_OF_MONTHS = {f"to_{unit}s": count for unit, count in MONTHS.items()} | {"to_centuries": 1200, "to_millennia": 12000}
_OF_TIME = {f"to_{unit}s": count for unit, count in MICROSECONDS.items()}
_ONLY_ADDED = "an INTERVAL of months or years that is not added to a time"


def _joined(operator: type[Node], left: Node | None, right: Node | None) -> Node | None:
    if left and right:
        return exp.Paren(this=operator(this=tree.grouped(left), expression=tree.grouped(right)))
    return exp.Paren(this=exp.Neg(this=tree.grouped(right))) if right and operator is exp.Sub else left or right


def parts(span: Node) -> tuple[Node | None, Node | None]:
    """How many months an interval has, and the rest of it."""
    span = tree.bare(span)
    if counts := constant_interval(span):
        rest = counts["day"] * MICROSECONDS["day"] + counts["microsecond"]
        fixed = tree.typed_call("_interval", "INTERVAL", exp.Literal.string(str(rest)))
        return tree.number(counts["month"]) if counts["month"] else None, fixed if rest or not counts["month"] else None
    if tree.is_call(span, *_OF_MONTHS):
        return _joined(exp.Mul, tree.cast(span.expressions[0], "INTEGER"), tree.number(_OF_MONTHS[span.name])), None
    if isinstance(span, exp.Neg):
        months, time = parts(span.this)
        return _joined(exp.Sub, None, months), _joined(exp.Sub, None, time)
    if isinstance(span, exp.Add | exp.Sub) and type_of(span.left) == type_of(span.right) == "INTERVAL":
        left, right = parts(span.left), parts(span.right)
        return _joined(type(span), left[0], right[0]), _joined(type(span), left[1], right[1])
    if isinstance(span, exp.Mul):
        inner, factor = (span.left, span.right) if type_of(span.left) == "INTERVAL" else (span.right, span.left)
        if type_of(factor) in types.INTEGERS:
            months, time = parts(inner)
            return months and _joined(exp.Mul, months, factor.copy()), time and _joined(exp.Mul, time, factor.copy())
    return None, span


def shift(moment: Node, span: Node, hub: str, operator: type[Node] = exp.Add) -> Node:
    months, rest = parts(span)
    moment = tree.cast(moment, hub)
    if months := _joined(operator, None, months):
        moment = tree.typed_call("_add_months", hub, moment, months)
    return tree.typed(_joined(operator, moment, rest) or moment, hub)


def shifted(node: Node) -> None:
    """A time plus or minus an interval."""
    if tree.is_call(node, "date_add") and len(node.expressions) == 2:
        moment, span = map(tree.grouped, node.expressions)
        node.replace(exp.Paren(this=(node := exp.Add(this=moment, expression=span))))
    if isinstance(node, exp.Add | exp.Sub) and type_of(node) in MOMENTS[1:]:
        moment, span = (node.right, node.left) if type_of(node.left) == "INTERVAL" else (node.left, node.right)
        if type_of(span) == "INTERVAL":
            node.replace(shift(moment, span, type_of(node), type(node)))


def compared(node: Node) -> None:
    """To a comparison, a month is 30 days."""
    for value in coercions.compared_values(node):
        if type_of(value) == "INTERVAL" and not tree.is_call(node, "nullif"):
            months, rest = parts(value.copy())
            if months:
                days = tree.call("to_days", tree.cast(exp.Mul(this=months, expression=tree.number(30)), "INTEGER"))
                value.replace(_joined(exp.Add, days, rest))


def constant(node: exp.Cast) -> None:
    if type_of(node) == "INTERVAL" and tree.is_constant(node):
        months, rest = parts(node)
        if months:
            raise tree.refuse(_ONLY_ADDED, node)
        if rest is not node:
            node.replace(rest)


def span_of(microseconds: int) -> str:
    days, rest = divmod(abs(microseconds), MICROSECONDS["day"])
    return f"INTERVAL '{'-' * (microseconds < 0)}{days} {timedelta(microseconds=rest)}' DAY TO SECOND"


@rule("_interval")
def _fixed(call: Call, microseconds: Operand) -> str:
    return span_of(int(microseconds.constant))


@rule("_add_months")
def add_months(call: Call, moment: Operand, count: Operand) -> str:
    return f"timestampadd(MONTH, {integer(count)}, {moment})"


@rule(*_OF_TIME)
def of_time(call: Call, count: Operand) -> str:
    if count.type in types.INTEGERS:
        return f"{span_of(_OF_TIME[call.name])} * {count}"
    return f"{span_of(1)} * CAST(rint({double(count)} * {_OF_TIME[call.name]}) AS BIGINT)"


@rule(*_OF_MONTHS)
def of_months(call: Call, count: Operand) -> str:
    raise tree.refuse(_ONLY_ADDED, call.node)


@rule("date_add", "age")
def only_rewritten(call: Call, *_: Operand) -> str:
    raise call.refuse("for anything but its years or months" if call.name == "age" else "with these arguments")
