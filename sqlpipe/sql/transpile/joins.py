"""Rewrites of the joins that only DuckDB has."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node


def enclosed_join(join: exp.Join) -> None:
    """The kinds of join that are rewritten need a SELECT of their own."""
    if not isinstance(join.parent, exp.Select) and (join.method or join.kind in ("SEMI", "ANTI")):
        raise tree.refuse(f"{join.method or join.kind} JOIN in parentheses, or outside a SELECT,", join)


def asof_join(join: exp.Join) -> None:
    """The nearest row is the first of a lateral subquery."""
    if join.method != "ASOF":
        return
    source, condition = join.this, join.args["on"]
    bounds = [each for each in tree.conjuncts(condition) if isinstance(each, tree.ORDERINGS)]
    if len(bounds) != 1 or join.side in ("RIGHT", "FULL") or not isinstance(source, exp.Table | exp.Subquery):
        raise tree.refuse("this form of ASOF JOIN", join)
    is_right = any(column.table == source.alias for column in bounds[0].right.find_all(exp.Column))
    is_latest = isinstance(bounds[0], exp.GT | exp.GTE) == is_right
    key = exp.Ordered(this=(bounds[0].right if is_right else bounds[0].left).copy(), desc=is_latest, nulls_first=False)
    nearest = tree.select(
        tree.fields_of(source.alias, source.meta["columns"]),
        source,
        where=exp.Where(this=condition),
        order=exp.Order(expressions=[key]),
        limit=exp.Limit(expression=exp.Literal.number(1)),
    )
    join.set("this", tree.lateral(nearest, source.alias))
    join.set("method", None)
    join.set("on", exp.true())


def semi_joins(select: Node) -> None:
    joins = list(select.args.get("joins") or ())
    for index, join in enumerate(joins):
        if join.kind in ("SEMI", "ANTI"):
            if join.method or any(later.side in ("RIGHT", "FULL") for later in joins[index:]):
                raise tree.refuse(f"{join.kind} JOIN with an ASOF, RIGHT or FULL one", join)
            source = join.pop().this
            if isinstance(source, exp.Lateral):
                source = tree.derived(source.this.this, source.alias)
            rows = tree.select(
                [tree.named(exp.Literal.number(1), "one")], source, where=exp.Where(this=join.args["on"])
            )
            tree.add_condition(
                select, exp.Exists(this=rows) if join.kind == "SEMI" else exp.Not(this=exp.Exists(this=rows))
            )


def comma_joins(select: Node) -> None:
    """In DuckDB, a later ON sees the tables before a comma."""
    joins = select.args.get("joins") or ()
    for join in joins:
        if join.method:
            raise tree.refuse(f"{join.method} JOIN", join)
        is_comma = not (join.kind or join.side or join.args.get("on"))
        if is_comma and not any(other.side in ("RIGHT", "FULL") for other in joins):
            join.set("kind", "CROSS")
