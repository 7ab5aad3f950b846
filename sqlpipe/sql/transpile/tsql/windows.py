"""Rewrites of a window's keys and frame."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql import exact
from sqlpipe.sql.transpile.tsql.target import TARGET
from sqlpipe.sql.transpile.typing import type_of

_UNFRAMED = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead")
_TEXT_IN_A_RANGE = 400
"""The keys of a RANGE frame may have 900 bytes in all."""

TARGET.rules["_any_order"] = "(SELECT NULL)"


def window(call: Node) -> None:
    if not (over := call.args.get("over")):
        return
    over.set(
        "partition_by", [exact.key(key) for key in over.args.get("partition_by") or () if not tree.is_constant(key)]
    )
    keys = [key for key in tree.sort_keys(over) if not tree.is_constant(key)]
    frame = None if call.name in _UNFRAMED else over.args.get("spec")
    if frame:
        _check_frame(frame)
    is_by_rows = call.name in _UNFRAMED or (frame and frame.text("kind").upper() == "ROWS")
    is_whole = frame and frame.text("start").upper() == frame.text("end").upper() == "UNBOUNDED"
    if not is_by_rows and (
        is_whole or (call.name == "first_value" and not frame and not call.args.get("ignore_nulls"))
    ):
        frame, is_by_rows = frame or exp.WindowSpec(start="UNBOUNDED", start_side="PRECEDING"), True
        frame.set("kind", "ROWS")
    texts = [key for key in keys if type_of(key) == "VARCHAR" and not is_by_rows]
    for key in texts:
        _bound_text(call, key, exp.Literal.number(_TEXT_IN_A_RANGE // len(texts)))
    if not keys and (frame or call.name in (*_UNFRAMED, "first_value", "last_value")):
        keys = [exp.Ordered(this=tree.typed_call("_any_order", "INTEGER"), nulls_first=True)]
    over.set("spec", frame)
    over.set("order", exp.Order(expressions=keys) if keys else None)


def _bound_text(call: Node, key: Node, length: Node) -> None:
    tree.swap(
        call, lambda result: tree.typed_call("_if_short", type_of(result), result, key.this.copy(), length.copy())
    )
    key.set("this", exact.unkey(tree.typed_call("_short_key", "VARCHAR", exact.key(key.this.copy()), length)))


def _check_frame(frame: Node) -> None:
    kind = frame.text("kind").upper()
    offsets = [edge for edge in map(frame.args.get, ("start", "end")) if isinstance(edge, exp.Expr)]
    if frame.args.get("exclude") or kind == "GROUPS":
        raise tree.refuse("a window frame with GROUPS or EXCLUDE", frame)
    if offsets and (kind != "ROWS" or not all(edge.is_int for edge in offsets)):
        raise tree.refuse(f"a {kind} frame with this offset", frame)
