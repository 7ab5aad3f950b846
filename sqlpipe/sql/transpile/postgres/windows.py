"""Window functions that Postgres lacks, as ones that it has."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.typing import type_of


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
