"""Comparing, sorting and choosing among values."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import coercions, oracle, tree
from sqlpipe.sql.transpile.spark.casts import cast, member
from sqlpipe.sql.transpile.spark.target import rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node, Untranslatable
from sqlpipe.sql.transpile.typing import convert, results, type_of
from sqlpipe.sql.types import MAX_DIGITS


def sortable(value: str, hub: str) -> str:
    """Inside a list or a struct, DuckDB sorts a NULL last, and Spark first."""
    if "MAP(" in hub or "JSON" in hub:
        raise Untranslatable(f"comparing or sorting values of type {hub}")
    if not (inner := oracle.members(hub)):
        return value
    if hub.endswith("[]"):
        return f"transform({value}, _item -> {nulls_last('_item', inner['child'])})"
    fields = ", ".join(nulls_last(member(value, name), kind) for name, kind in inner.items())
    return f"CASE WHEN {value} IS NOT NULL THEN struct({fields}) END"


def nulls_last(value: str, hub: str, *, is_last: bool = True) -> str:
    """A key that is never NULL itself."""
    return f"named_struct('n', {value} IS {'' if is_last else 'NOT '}NULL, 'k', {sortable(value, hub)})"


@rule("_sortable")
def _sortable(call: Call, value: Operand) -> str:
    return sortable(value, value.type)


def _make_sortable(value: Node) -> None:
    kind = type_of(value)
    if oracle.members(kind) or kind == "JSON":
        tree.swap(value, lambda inner: tree.typed_call("_sortable", kind, inner))


def sort_key(key: exp.Ordered) -> None:
    _make_sortable(key.this)


def comparison(node: Node) -> None:
    """Where two decimals need more than 38 digits between them, Spark would round the finer one."""
    values = coercions.compared_values(node)
    rooms = [room for value in values if (room := types.digits(type_of(value)))]
    if rooms and (scale := max(room[1] for room in rooms)) and max(room[0] for room in rooms) + scale >= MAX_DIGITS:
        for value in values:
            convert(value, f"DECIMAL({MAX_DIGITS},{scale})")
    is_ordering = isinstance(node, (*tree.ORDERINGS, exp.Between))
    for value in coercions.compared_values(node):
        if is_ordering:
            _make_sortable(value)
        else:
            sortable("", type_of(value))


def distinct_rows(query: Node) -> None:
    """Spark cannot tell maps apart."""
    keys = tree.group_keys(query.args["group"]) if query.args.get("group") else []
    if query.args.get("distinct") or isinstance(query, exp.Intersect | exp.Except):
        keys += tree.branches(query)[0].expressions
    for key in keys:
        if "MAP(" in type_of(key):
            raise tree.refuse("grouping by a MAP", key)


def choices(case: exp.Case) -> None:
    for value in results(case):
        convert(value, type_of(case))


@rule("coalesce", "greatest", "least")
def choose(call: Call, *values: Operand) -> str:
    if call.name != "coalesce" and oracle.members(call.type):
        raise call.refuse(f"of {call.type}")
    return f"{call.name if values[1:] else ''}({', '.join(cast(value, call.type) for value in values)})"


@rule("nullif")
def nullif(call: Call, value: Operand, other: Operand) -> str:
    return f"CASE WHEN {value} = {other} THEN NULL ELSE {cast(value, call.type)} END"
