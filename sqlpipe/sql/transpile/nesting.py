"""Moves the work of a SELECT into a subquery, for what a target cannot do in one step."""

from collections.abc import Callable

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.scope import claim
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of


def nest(select: Node, *moved: str) -> Callable[..., Node]:
    """Moves the work of a SELECT, and the `moved` clauses, into a subquery. Its ORDER BY and LIMIT stay outside.

    Returns a function that has the subquery compute a value, and gives the column that holds it.
    """
    inner = exp.Select(
        **{key: select.args.pop(key) for key in (*tree.ROW_CLAUSES, "group", "having", *moved) if key in select.args}
    )
    held: dict[str, Column] = {}
    names: set[str] = set()

    def lift(value: Node, wanted: str = "_key") -> Node:
        if (key := repr(tree.bare(value))) not in held:
            held[key] = Column(claim(wanted, names), type_of(value))
            inner.append("expressions", tree.named(value.copy(), held[key].name))
        return tree.column("_rows", held[key])

    for field in select.expressions:
        field.set("this", lift(field.this, field.alias))
    for key in tree.sort_keys(select):
        key.set("this", lift(key.this))
    select.set("from_", exp.From(this=tree.derived(inner, "_rows")))
    return lift


def lift_inputs(around: Node, lift: Callable[[Node], Node]) -> None:
    """Has the subquery of a `nest` compute all that the expressions below a node take from the rows."""

    def is_input(node: Node) -> bool:
        is_of_rows = tree.is_aggregate(node) or tree.is_call(node, "unnest") or bool(node.args.get("over"))
        return is_of_rows or isinstance(node, exp.Column | exp.Subquery | exp.Exists)

    for node in [node for node in around.walk(prune=is_input) if is_input(node)]:
        node.replace(lift(node))
