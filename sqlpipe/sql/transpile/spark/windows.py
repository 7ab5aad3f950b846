"""Functions that are only window functions, and frames."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.spark import intervals
from sqlpipe.sql.transpile.spark.casts import integer
from sqlpipe.sql.transpile.spark.target import TARGET, plain
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import FLOATS, convert, type_of

_RANKS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
_FRAMELESS = (*_RANKS, "ntile", "lag", "lead")
_BY_POSITION = ("row_number", "ntile", "lag", "lead")

TARGET.rules |= {"_position": "monotonically_increasing_id()", "_months": "INTERVAL '{0}' MONTH"}


def window(call: exp.Anonymous) -> None:
    """Spark wants an order for most of these. With none given, DuckDB takes the rows as they come."""
    if not (over := call.args.get("over")):
        return
    if call.name in _FRAMELESS:
        over.set("spec", None)
    frame = over.args.get("spec")
    if not over.args.get("order"):
        is_by_rows = call.name in _BY_POSITION or (frame and frame.text("kind").upper() == "ROWS")
        if is_by_rows or frame or call.name in (*_RANKS, "nth_value"):
            key = tree.typed_call("_position", "BIGINT") if is_by_rows else exp.Literal.string("")
            over.set("order", exp.Order(expressions=[exp.Ordered(this=key, nulls_first=True)]))
    if frame:
        _frame(frame, over.args["order"].expressions[0].this)


def _frame(frame: Node, key: Node) -> None:
    if frame.text("kind").upper() == "GROUPS" or frame.args.get("exclude"):
        raise tree.refuse("a window frame with GROUPS or EXCLUDE", frame)
    measured = "INTEGER" if frame.text("kind").upper() == "ROWS" else type_of(key)
    edges = [edge for edge in map(frame.args.get, ("start", "end")) if isinstance(edge, exp.Expr)]
    if measured == "DATE" and any(type_of(edge) == "INTERVAL" for edge in edges):
        convert(key, "TIMESTAMP")
    for edge in edges:
        edge.replace(_literal(edge, measured))


def _literal(edge: Node, measured: str) -> Node:
    """Spark takes nothing else for a frame's bound."""
    if not tree.is_constant(edge):
        raise tree.refuse("a window frame whose bounds are not constants", edge)
    if type_of(edge) == "INTERVAL":
        months, rest = intervals.parts(edge.copy())
        if months and rest:
            raise tree.refuse("a RANGE of both months and days", edge)
        return rest or tree.typed_call("_months", "INTERVAL", months or exp.Null())
    if measured not in FLOATS and type_of(edge) not in types.INTEGERS and not types.holds(measured, type_of(edge)):
        raise tree.refuse("a window frame that is finer than what it measures", edge)
    return exp.Var(this=oracle.as_text(edge.sql("duckdb")) or "NULL")


def _over(call: Call, *values: str) -> str:
    if call.part("order") or call.part("where") or call.node.args.get("distinct"):
        raise call.refuse("with DISTINCT, FILTER or an ORDER BY of its own")
    nulls = " IGNORE NULLS" * bool(call.node.args.get("ignore_nulls"))
    return f"{call.name}({', '.join(values)}){nulls} {call.part('over')}"


def _count(call: Call, count: Operand) -> str:
    if not isinstance(count.constant, int):
        raise call.refuse("with a count that is not a constant")
    return integer(count)


@TARGET.rule(*_RANKS, "ntile")
def rank(call: Call, *buckets: Operand) -> str:
    return plain(_over(call, *(_count(call, each) for each in buckets)), call.type)


@TARGET.rule("lag", "lead", "nth_value", "first_value", "last_value")
def neighbour(call: Call, value: Operand, offset: Operand | None = None, default: Operand | None = None) -> str:
    return _over(call, value, *([_count(call, offset)] if offset else []), *([default] if default else []))
