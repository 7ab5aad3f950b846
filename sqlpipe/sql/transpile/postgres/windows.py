"""Window functions that Postgres lacks, as ones that it has."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of


def is_whole_partition(call: Node) -> bool:
    over = call.args.get("over")
    return over is not None and not (over.args.get("order") or over.args.get("spec"))


def distinct_count(call: exp.Anonymous) -> None:
    """The dense ranks from each end add up to one more than the number of values."""
    if call.name != "count" or not call.args.get("distinct") or not is_whole_partition(call):
        return
    value, over = call.expressions[0], call.args["over"]
    if condition := call.args.get("where"):
        value = exp.Case(ifs=[exp.If(this=condition, true=value)])
    ranks = []
    for is_down in (False, True):
        window = over.copy()
        window.set("order", exp.Order(expressions=[exp.Ordered(this=value.copy(), desc=is_down, nulls_first=is_down)]))
        ranks.append(tree.call("dense_rank", over=window))
    counts = (tree.call("count", each, over=over.copy()) for each in (exp.Star(), value.copy()))
    has_nulls = exp.GT(this=next(counts), expression=next(counts))
    surplus = exp.Case(ifs=[exp.If(this=has_nulls, true=exp.Literal.number(2))], default=exp.Literal.number(1))
    call.replace(exp.Paren(this=exp.Sub(this=exp.Add(this=ranks[0], expression=ranks[1]), expression=surplus)))


def nearest_value(call: exp.Anonymous) -> None:
    """lag(x IGNORE NULLS) is the last value of the rows before, and lead the first of those after."""
    if call.name in ("lag", "lead") and call.args.get("ignore_nulls") and len(call.expressions) == 1:
        side, one = ("PRECEDING" if call.name == "lag" else "FOLLOWING"), exp.Literal.number(1)
        start, end = ("UNBOUNDED", one) if call.name == "lag" else (one, "UNBOUNDED")
        call.args["over"].set("spec", exp.WindowSpec(kind="ROWS", start=start, start_side=side, end=end, end_side=side))
        call.set("this", "last_value" if call.name == "lag" else "first_value")


def range_of_days(window: exp.Window) -> None:
    """Postgres measures a RANGE of dates only by an interval."""
    frame, order = window.args.get("spec"), window.args.get("order")
    if frame and order and frame.text("kind").upper() == "RANGE" and type_of(order.expressions[0]) == "DATE":
        for edge in (frame.args.get("start"), frame.args.get("end")):
            if isinstance(edge, exp.Expr) and type_of(edge) != "INTERVAL":
                tree.swap(edge, lambda days: tree.call("to_days", days))
