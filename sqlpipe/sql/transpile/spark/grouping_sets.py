"""ROLLUP, CUBE and GROUPING SETS."""

from math import prod

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.nesting import nest
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of


def _totals(node: Node) -> int:
    """How many of the sets have no key."""
    if isinstance(node, exp.Group | exp.GroupingSets):
        return (prod if isinstance(node, exp.Group) else sum)(map(_totals, node.iter_expressions()))
    return isinstance(node, exp.Rollup | exp.Cube) or not tree.group_keys(node)


def grand_totals(select: exp.Select) -> None:
    """Spark gives no grand total of no rows. And its HAVING cannot read both a key and the key's grouping()."""
    if not (group := select.args.get("group")) or not group.find(*tree.GROUPING_SETS):
        return
    has_windows = any(node.args.get("over") for node in tree.own(select))
    having = None if has_windows else select.args.pop("having", None)
    lift = nest(select)
    if having:
        tree.add_condition(select, lift(having.this))
    grouped = select.args["from_"].this.this
    for total in [_of_no_rows(grouped) for _ in range(_totals(group))]:
        rows = select.args["from_"].this
        rows.set("this", tree.union_all([rows.this, total]))


def _of_no_rows(grouped: Node) -> Node:
    total = grouped.copy()
    keys = {repr(tree.bare(key)) for key in tree.group_keys(total.args.pop("group"))}

    def is_known(node: Node) -> bool:
        return tree.is_aggregate(node) or tree.is_call(node, "grouping") or repr(node) in keys

    for part in (*total.expressions, *filter(None, [total.args.get("having")])):
        for node in [node for node in part.walk(prune=is_known) if is_known(node) and not tree.is_aggregate(node)]:
            value = exp.Literal.number(2 ** len(node.expressions) - 1) if tree.is_call(node, "grouping") else exp.Null()
            node.replace(tree.cast(value, type_of(node)))
    source = {key: value for key, value in grouped.copy().args.items() if key in tree.ROW_CLAUSES}
    any_row = exp.Exists(this=exp.Select(expressions=[tree.named(exp.Literal.number(1), "one")], **source))
    total.set("where", exp.Where(this=exp.false()))
    tree.add_condition(total, exp.Not(this=any_row), exp.Having)
    return total
