"""Rewrites of a bound tree that every target needs. Each changes one node in place."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import coercions, joins, tree
from sqlpipe.sql.transpile.nesting import lift_inputs, nest
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import type_of

Rewrite = tuple[type[Node] | tuple[type[Node], ...], Callable[[Any], object]]


def apply(statement: Node, rewrites: Sequence[Rewrite]) -> Node:
    """Applies each rewrite in turn to every node of its kinds, inner ones first."""
    root, nodes = exp.Paren(this=statement), list[Node]()  # A rewrite may replace the statement itself.
    for kinds, rewrite in rewrites:
        if not nodes:
            nodes = list(root.dfs())[::-1]
            classes = set(map(type, nodes))
        if wanted := {each for each in classes if issubclass(each, kinds)}:
            for node in [node for node in nodes if type(node) in wanted]:
                rewrite(node)
            nodes = []
    rewritten: Node = root.this.pop()
    return rewritten


def whole(rewrite: Callable[[Node], object]) -> Rewrite:
    """One that is applied once, to the statement."""
    return exp.Paren, lambda node: node.parent or rewrite(node.this)


def constant_keys(select: Node) -> None:
    """A constant neither sorts nor groups, and a target would read it as a position."""
    for clause in filter(None, map(select.args.get, ("order", "group"))):
        for sets in clause.find_all(*tree.GROUPING_SETS):
            if any(map(tree.is_constant, tree.group_keys(sets))):
                raise tree.refuse("a constant in ROLLUP, CUBE or GROUPING SETS", sets)
        keys = [key for key in clause.expressions if key.find(exp.Tuple) or not tree.is_constant(key)]
        clause.set("expressions", keys)
        if not any(clause.args.values()):
            clause.pop()
            if isinstance(clause, exp.Group):
                any_rows = exp.GT(this=tree.call("count", exp.Star()), expression=exp.Literal.number(0))
                tree.add_condition(select, any_rows, exp.Having)


def qualify(select: Node) -> None:
    if clause := select.args.pop("qualify", None):
        lift = nest(select)
        for key in tree.distinct_keys(select):
            key.replace(lift(key))
        if select.args["from_"].this.this.args.get("group") or clause.find(exp.Select):
            clause.set("this", lift(clause.this))
        else:
            lift_inputs(clause, lift)
        tree.add_condition(select, clause.this)


def distinct_on(select: Node) -> None:
    """Keeps the first row of each group, by the query's own order."""
    if not (keys := select.args.get("distinct") and select.args["distinct"].args.get("on")):
        return
    select.set("distinct", None)
    if any(node.args.get("over") for node in tree.own(exp.Tuple(expressions=[keys.copy(), *_order(select)]))):
        inner = nest(select)
        keys.set("expressions", [inner(key) for key in keys.expressions])
    order = _order(select) or [exp.Ordered(this=key.copy(), nulls_first=False) for key in keys.expressions]
    window = exp.Window(partition_by=keys.expressions, order=exp.Order(expressions=order))
    number = nest(select)(tree.call("row_number", over=window))
    tree.add_condition(select, exp.EQ(this=number, expression=exp.Literal.number(1)))


def _order(select: Node) -> list[Node]:
    return [key.copy() for key in tree.sort_keys(select)]


def ordered_distinct(select: Node) -> None:
    """Targets sort distinct rows only by their very columns, and not by a collation of one."""
    if select.args.get("distinct") and (order := select.args.get("order")):
        shown = {repr(tree.bare(field.this)) for field in select.expressions}
        if any(repr(tree.bare(key.this)) not in shown for key in order.expressions):
            raise tree.refuse("SELECT DISTINCT that is ordered by something that it does not select", order)
        nest(select, "distinct")


def distinct_count(call: exp.Anonymous) -> None:
    """The dense ranks from each end add up to one more than the number of values."""
    if call.name != "count" or not call.args.get("distinct") or not tree.is_whole_partition(call):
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


def counted_interval(node: exp.Cast) -> None:
    """`(n || ' days')::INTERVAL` is `to_days(n)`."""
    if type_of(node) == "INTERVAL" and isinstance(text := tree.bare(node.this), exp.DPipe):
        unit = re.fullmatch(r" (year|month|week|day|hour|minute|second)s?", str(tree.constant(text.right)).lower())
        if unit and type_of(text.left) in types.INTEGERS:
            node.replace(tree.call(f"to_{unit[1]}s", tree.cast(text.left, "INTEGER")))


def list_membership(node: exp.In) -> None:
    if items := node.args.get("field"):
        node.replace(tree.call("contains", items, node.this))


def grouped_subqueries(select: exp.Select) -> None:
    """A subquery sees the columns that a query groups by, but not the expressions."""
    if group := select.args.get("group"):
        hidden = {column for column in group.find_all(exp.Column) if isinstance(column.parent, exp.Func | exp.Binary)}
        hidden -= set(group.expressions)
        for part in (*select.expressions, *filter(None, map(select.args.get, ("having", "order")))):
            for inner in part.walk(prune=tree.is_aggregate):
                if isinstance(inner, exp.Column) and inner in hidden and inner.parent_select is not select:
                    raise tree.refuse("a subquery that reads an expression of GROUP BY", inner)


def select_clauses(select: Node) -> None:
    """These share a pass, since each pass walks the whole tree."""
    for rewrite in (joins.semi_joins, joins.comma_joins, constant_keys, qualify, distinct_on, ordered_distinct):
        rewrite(select)


COMMON: tuple[Rewrite, ...] = (
    (exp.Join, joins.enclosed_join),
    (exp.Join, joins.asof_join),
    (exp.Select, select_clauses),
    (exp.Cast, counted_interval),
    (exp.In, list_membership),
    ((*tree.COMPARISONS, exp.In), coercions.row_comparisons),
    ((*tree.COMPARISONS, exp.In, exp.Between, exp.Anonymous), coercions.compared_types),
    ((exp.Case, exp.Anonymous), coercions.chosen_types),
    ((exp.Connector, exp.Not, exp.Is, exp.Where, exp.Having, exp.If, exp.Join, exp.Anonymous), coercions.conditions),
    (exp.Anonymous, distinct_count),
)
