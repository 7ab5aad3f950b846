"""Rewrites of what stands in FROM: series, split text, and lateral subqueries."""

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql import exact, intervals
from sqlpipe.sql.transpile.tsql.target import TARGET, rule
from sqlpipe.sql.transpile.typing import outputs

TARGET.only_rewritten("in this place", "unnest", "FROM unnest", "FROM range", "FROM generate_series")
TARGET.rules["FROM _series"] = "GENERATE_SERIES({0}, {1}, {2})"


def cross_apply(select: Node, source: Node, alias: str) -> None:
    select.append("joins", exp.Join(this=exp.Lateral(this=source, alias=tree.alias(alias), cross_apply=True)))


def series(table: Node) -> None:
    """GENERATE_SERIES counts the steps, and each value is computed from its count."""
    if not tree.is_call(call := table.this, "range", "generate_series"):
        return
    (column,) = table.meta["columns"]
    given, count = list(call.expressions), tree.column("_steps", Column("value", "BIGINT"))
    start, stop = given[:2] if len(given) > 1 else (exp.Literal.number(0), given[0])
    start, stop = (tree.cast(each, column.type) for each in (start, stop))
    step = given[2] if len(given) > 2 else exp.Literal.number(1)
    steps: list[Node]
    value: Node
    if column.type == "BIGINT" and isinstance(size := tree.constant(step), int) and size:
        steps, value, is_rising = [start, stop.copy(), tree.cast(step, "BIGINT")], count, size > 0
    else:
        last, value = intervals.stepping(start, stop.copy(), step, count)
        steps, is_rising = (
            [tree.cast(exp.Literal.number(0), "BIGINT"), last, tree.cast(exp.Literal.number(1), "BIGINT")],
            True,
        )
    source = exp.Table(this=tree.typed_call("_series", "BIGINT", *steps), alias=tree.alias("_steps"))
    rows = tree.select([tree.named(value, column.name)], source)
    bounds = (exp.LT, exp.GT) if call.name == "range" else (exp.LTE, exp.GTE)
    tree.add_condition(rows, bounds[not is_rising](this=value.copy(), expression=stop))
    is_lateral = not all(map(tree.is_constant, given))
    table.replace((tree.lateral if is_lateral else tree.derived)(rows, table.alias))


def _splitting(unnest: Node) -> Node:
    split = tree.bare(unnest.expressions[0])
    separator = tree.constant(split.expressions[1]) if tree.is_call(split, "string_split") else None
    if not (isinstance(separator, str) and len(separator.encode("utf-16-le")) == 2):
        raise tree.refuse("unnest() of anything but a string_split() at a single character", unnest)
    return tree.typed_call("_split", "VARCHAR", *split.expressions)


def _part() -> Node:
    return tree.typed_call("_pinned", "VARCHAR", tree.column("_parts", Column("value", "VARCHAR")))


def split_source(table: Node) -> None:
    """`unnest(string_split(text, ','))` in FROM is STRING_SPLIT."""
    if tree.is_call(table.this, "unnest"):
        source = exp.Table(this=_splitting(table.this), alias=tree.alias("_parts"))
        rows = tree.select([tree.named(_part(), table.meta["columns"][0].name)], source)
        table.replace(tree.lateral(rows, table.alias))


def unnested_split(select: Node) -> None:
    """`unnest(string_split(text, ','))` among the columns is a join to STRING_SPLIT."""
    found = [node for node in tree.own(select) if tree.is_call(node, "unnest")]
    if not found:
        return
    is_grouped = select.args.get("group") or any(map(tree.is_aggregate, tree.own(select)))
    if is_grouped or not select.args.get("from_") or any(node != found[0] for node in found):
        raise tree.refuse("unnest() of several lists, beside an aggregate, or with no FROM,", found[0])
    if any(node.args.get("over") for node in tree.own(select)):
        raise tree.refuse("unnest() beside a window function", found[0])
    for node in found:
        node.replace(_part())
    cross_apply(select, _splitting(found[0]), "_parts")


@rule("_split", "FROM _split")
def _split(call: Call, text: Operand, separator: Operand) -> str:
    return f"STRING_SPLIT({exact.collated(text)}, {separator})"


def applied(lateral: Node) -> None:
    """APPLY has no ON, so the condition moves inside."""
    join = lateral.parent
    if lateral.args.get("cross_apply") is not None:
        return
    if not isinstance(join, exp.Join):
        lateral.replace(tree.derived(lateral.this.this, lateral.alias))
        return
    if join.side in ("RIGHT", "FULL"):
        raise tree.refuse(f"{join.side} JOIN LATERAL", join)
    if (condition := join.args.get("on")) and tree.constant(condition) is not True:
        fields = tree.fields_of(lateral.alias, outputs(lateral.this))
        rows = tree.select(fields, tree.derived(lateral.this.this, lateral.alias), where=exp.Where(this=condition))
        lateral.set("this", exp.Subquery(this=rows))
    lateral.set("cross_apply", join.side != "LEFT")
    for part in ("on", "side", "kind"):
        join.set(part, None)
