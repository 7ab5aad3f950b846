"""Rewrites of statements, clauses and comparisons on Postgres."""

from collections.abc import Sequence

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.nesting import lift_inputs, nest
from sqlpipe.sql.transpile.postgres.target import TEXTS
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of


def exact_order(node: Node) -> None:
    """Text is ordered by its bytes."""
    if type_of(node.this) in TEXTS:
        tree.swap(node.this, lambda value: tree.typed_call("_exact", type_of(value), value))


def recursive_collation(cte: exp.CTE) -> None:
    """Postgres wants the first rows of a recursion in the collation of the later ones."""
    for field in tree.branches(cte.this)[0].expressions if cte.meta.get("recursive") else ():
        if type_of(field) in TEXTS:
            tree.swap(field.this, lambda value: tree.typed_call("_bytewise", type_of(value), value))


def output_types(field: exp.Alias) -> None:
    """Postgres forgets the size of a computed decimal, and widens small integers."""
    kind = type_of(field)
    owner = field.parent.parent if field.parent else None
    is_recursive = isinstance(owner, exp.Union) and owner.meta.get("recursive")
    is_sized = kind.startswith("DECIMAL") or kind in ("TINYINT", "SMALLINT", "HUGEINT")
    is_stored = isinstance(field.this, exp.Column) and field.this.meta.get("native")
    if is_recursive or (
        is_sized and field.meta.get("output") and not is_stored and not isinstance(field.this, exp.Cast)
    ):
        field.set("this", tree.typed_call("_typed", kind, field.this))


def null_safe_join(node: exp.Join | exp.Merge) -> None:
    """IS NOT DISTINCT FROM joins by a nested loop. Arrays hash, and their NULLs are equal."""
    for test in tree.conjuncts(node.args["on"]) if node.args.get("on") else ():
        if (
            isinstance(test, exp.NullSafeEQ)
            and type_of(test.left) == type_of(test.right)
            and "]" not in type_of(test.left)
        ):
            test.replace(
                exp.EQ(this=tree.call("list_value", test.left), expression=tree.call("list_value", test.right))
            )


def full_join(join: exp.Join) -> None:
    if join.side == "FULL" and not any(
        isinstance(each, exp.EQ | exp.Boolean) for each in tree.conjuncts(join.args["on"])
    ):
        raise tree.refuse("a FULL JOIN with no equality in its condition", join)


def nested_unnest(select: exp.Select) -> None:
    """Postgres takes no unnest() inside a CASE or coalesce(), and many rules write one."""
    order = select.args.get("order")
    values = [each.this for each in (*select.expressions, *tree.sort_keys(select))]
    if inner := [
        node for value in values for node in tree.own(value) if tree.is_call(node, "unnest") and node is not value
    ]:
        if select.args.get("group") or any(value.find(exp.Select) for value in values):
            raise tree.refuse("unnest() inside an expression, beside a GROUP BY or a subquery,", inner[0])
        fields = select.args.pop("expressions")
        select.set("order", None)
        lift = nest(select)
        for each in (*fields, *([order] if order else ())):
            lift_inputs(each, lift)
        select.set("expressions", fields)
        select.set("order", order)


def comparable_types(node: Node) -> None:
    if "JSON" in (type_of(node.this), isinstance(node, exp.Binary) and node.expression.meta.get("type")):
        raise tree.refuse("comparing or sorting JSON values, and not their text (->>),", node)


def any_of_list(node: exp.Any | exp.All) -> None:
    """To DuckDB, a NULL list has no items."""
    if not node.find(exp.Select):
        items = tree.bare(node.this)
        node.set("this", exp.Paren(this=tree.typed_call("_or_empty", type_of(items), items)))


def merge_clauses(when: exp.When) -> None:
    if when.args.get("source"):
        raise tree.refuse("WHEN NOT MATCHED BY SOURCE", when)


def statements(statement: Node) -> Sequence[Node]:
    """Postgres replaces no table, and no view whose columns change."""
    if isinstance(statement, exp.Create) and statement.args.pop("replace", None):
        table = statement.find(exp.Table)
        assert table is not None
        name = (
            exp.Table(**{**table.copy().args, "db": exp.Var(this="pg_temp")})
            if statement.find(exp.TemporaryProperty)
            else table.copy()
        )
        return [exp.Drop(kind=statement.args["kind"], tables=[name], exists=True), statement]
    return [statement]
