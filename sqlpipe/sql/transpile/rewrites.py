"""Rewrites of a bound tree that every target needs. Each changes one node in place."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.scope import distinct_names
from sqlpipe.sql.transpile.tree import NULL_TYPE, Node
from sqlpipe.sql.transpile.typing import convert, results, type_of

Rewrite = tuple[type[Node] | tuple[type[Node], ...], Callable[[Any], object]]
COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_ROW_CLAUSES = ("from_", "joins", "where", "group", "having")


def apply(root: Node, rewrites: Sequence[Rewrite]) -> None:
    """Applies each rewrite in turn to every node of its kinds, inner ones first."""
    nodes: list[Node] = []
    for kinds, rewrite in rewrites:
        if not nodes:
            nodes = list(root.dfs())[::-1]
            classes = set(map(type, nodes))
        if wanted := {each for each in classes if issubclass(each, kinds)}:
            for node in [node for node in nodes if type(node) in wanted]:
                rewrite(node)
            nodes = []


def nest(select: Node, *moved: str) -> Callable[..., Node]:
    """Moves the work of a SELECT, and the `moved` clauses, into a subquery. Its ORDER BY and LIMIT stay outside.

    Returns a function that has the subquery compute a value, and gives the column that holds it.
    """
    inner = exp.Select(**{key: select.args.pop(key) for key in (*_ROW_CLAUSES, *moved) if key in select.args})
    held: dict[str, Column] = {}

    def lift(value: Node, wanted: str = "_key") -> Node:
        if (key := repr(tree.bare(value))) not in held:
            held[key] = Column(distinct_names([*(each.name for each in held.values()), wanted])[-1], type_of(value))
            inner.append("expressions", tree.named(value.copy(), held[key].name))
        return tree.column("_rows", held[key])

    for field in select.expressions:
        field.set("this", lift(field.this, field.alias))
    for key in select.args["order"].expressions if select.args.get("order") else ():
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


def constant_keys(select: Node) -> None:
    """A constant neither sorts nor groups, and a target would read it as a position."""
    for clause in filter(None, map(select.args.get, ("order", "group"))):
        for sets in clause.find_all(exp.Rollup, exp.Cube, exp.GroupingSets):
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
        distinct = select.args.get("distinct")
        for key in list(distinct.args["on"].expressions) if distinct and distinct.args.get("on") else ():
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
    return [key.copy() for key in select.args["order"].expressions] if select.args.get("order") else []


def ordered_distinct(select: Node) -> None:
    """Targets sort distinct rows only by their very columns, and not by a collation of one."""
    if select.args.get("distinct") and (order := select.args.get("order")):
        shown = {repr(tree.bare(field.this)) for field in select.expressions}
        if any(repr(tree.bare(key.this)) not in shown for key in order.expressions):
            raise tree.refuse("SELECT DISTINCT that is ordered by something that it does not select", order)
        nest(select, "distinct")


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


def enclosed_join(join: exp.Join) -> None:
    """The kinds of join that are rewritten need a SELECT of their own."""
    if not isinstance(join.parent, exp.Select) and (join.method or join.kind in ("SEMI", "ANTI")):
        raise tree.refuse(f"{join.method or join.kind} JOIN in parentheses, or outside a SELECT,", join)


def asof_join(join: exp.Join) -> None:
    """The nearest row is the first of a lateral subquery."""
    if join.method != "ASOF":
        return
    source, condition = join.this, join.args["on"]
    bounds = [each for each in tree.conjuncts(condition) if isinstance(each, exp.LT | exp.LTE | exp.GT | exp.GTE)]
    if len(bounds) != 1 or join.side in ("RIGHT", "FULL") or not isinstance(source, exp.Table | exp.Subquery):
        raise tree.refuse("this form of ASOF JOIN", join)
    is_right = any(column.table == source.alias for column in bounds[0].right.find_all(exp.Column))
    is_latest = isinstance(bounds[0], exp.GT | exp.GTE) == is_right
    key = exp.Ordered(this=(bounds[0].right if is_right else bounds[0].left).copy(), desc=is_latest, nulls_first=False)
    nearest = tree.select(
        [tree.named(tree.column(source.alias, each), each.name) for each in source.meta["columns"]],
        source,
        where=exp.Where(this=condition),
        order=exp.Order(expressions=[key]),
        limit=exp.Limit(expression=exp.Literal.number(1)),
    )
    join.set("this", exp.Lateral(this=exp.Subquery(this=nearest), alias=exp.TableAlias(this=tree.name(source.alias))))
    join.set("method", None)
    join.set("on", exp.true())


def comma_joins(select: Node) -> None:
    """In DuckDB, a later ON sees the tables before a comma."""
    joins = select.args.get("joins") or ()
    for join in joins:
        if join.method:
            raise tree.refuse(f"{join.method} JOIN", join)
        is_comma = not (join.kind or join.side or join.args.get("on"))
        if is_comma and not any(other.side in ("RIGHT", "FULL") for other in joins):
            join.set("kind", "CROSS")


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


def row_comparisons(node: Node) -> None:
    """In a row, a NULL equals a NULL, and is greater than any value."""
    others = node.expressions if isinstance(node, exp.In) else [node.expression]
    if not others or not all(isinstance(row, exp.Tuple) for row in (node.this, *others)):
        return
    tests = []
    for other in others:
        pairs = [
            [tree.grouped(each) for each in pair]
            for pair in zip(node.this.expressions, other.expressions, strict=False)
        ]
        if isinstance(node, exp.LT | exp.LTE | exp.GT | exp.GTE):
            tests.append(
                _is_before([pair[::-1] for pair in pairs] if isinstance(node, exp.GT | exp.GTE) else pairs, node)
            )
        else:
            tests.append(tree.both(*(exp.NullSafeEQ(this=one.copy(), expression=two.copy()) for one, two in pairs)))
    found = exp.Paren(this=exp.or_(*tests, copy=False))
    node.replace(exp.Paren(this=exp.Not(this=found)) if isinstance(node, exp.NEQ | exp.NullSafeNEQ) else found)


def _is_before(pairs: list[list[Node]], comparison: Node) -> Node:
    arms = []
    for one, other in pairs:
        for left, right, answer in ((one, other, True), (other, one, False)):
            is_last = exp.Is(this=right.copy(), expression=exp.Null())
            is_known = exp.Not(this=exp.Is(this=left.copy(), expression=exp.Null()))
            is_less = exp.or_(
                exp.LT(this=left.copy(), expression=right.copy()), tree.both(is_last, is_known), copy=False
            )
            arms.append(exp.If(this=is_less, true=exp.Boolean(this=answer)))
    return exp.Case(ifs=arms, default=exp.Boolean(this=isinstance(comparison, exp.LTE | exp.GTE)))


def compared_values(node: Node) -> list[Node]:
    """The single values that a node compares with each other, if it does."""
    values: list[Node] = []
    if isinstance(node, exp.In):
        query = node.args.get("query")
        values = [
            node.this,
            *([each.expressions[0].this for each in tree.branches(query)] if query else node.expressions),
        ]
    elif isinstance(node, exp.Between):
        values = [node.this, node.args["low"], node.args["high"]]
    elif isinstance(node, COMPARISONS) and not isinstance(node.parent, exp.Update | exp.OnConflict):
        values = [node.this, node.expression]
    elif tree.is_call(node, "nullif"):
        values = list(node.expressions)
    return [] if any(isinstance(value, exp.Any | exp.All | exp.Tuple) for value in values) else values


def compared_types(node: Node) -> None:
    """Writes out the casts that DuckDB makes before it compares."""
    values = compared_values(node)
    kinds = {type_of(value) for value in values} - {NULL_TYPE}
    if len(kinds) > 1 and not all(map(types.digits, kinds)) and {types.family(kind) for kind in kinds} != {"time"}:
        common = oracle.united_type(*sorted(kinds - {"VARCHAR"}))
        if tree.is_call(node, "nullif") and common != type_of(node):
            same = exp.EQ(this=tree.cast(values[0].copy(), common), expression=tree.cast(values[1], common))
            node.replace(exp.Case(ifs=[exp.If(this=same, true=exp.Null())], default=values[0]))
            return
        for value in values:
            convert(value, common)


def chosen_types(node: Node) -> None:
    """Writes out the casts of the values that a CASE or the like chooses among."""
    if isinstance(node, exp.Case) or tree.is_call(node, "coalesce", "greatest", "least"):
        kind = type_of(node)
        for value in results(node) if isinstance(node, exp.Case) else list(node.expressions):
            if not (types.digits(kind) and types.digits(type_of(value))) or kind == "HUGEINT":
                convert(value, kind)
    elif tree.is_call(node, "lag", "lead") and len(node.expressions) == 3:
        convert(node.expressions[2], type_of(node))
    elif tree.is_call(node, "list_value"):
        for value in list(node.expressions):
            convert(value, type_of(node)[:-2])


def conditions(node: Node) -> None:
    """DuckDB takes a number, or text, for a condition."""
    if isinstance(node, exp.Connector):
        values = [node.this, node.expression]
    elif isinstance(node, exp.Join | exp.Anonymous):
        values = [node.args.get("on" if isinstance(node, exp.Join) else "where")]
    else:
        values = [node.this] if not isinstance(node, exp.Is) or isinstance(node.expression, exp.Boolean) else []
    for value in filter(None, values):
        convert(value, "BOOLEAN")


def grouped_subqueries(select: exp.Select) -> None:
    """A subquery sees the columns that a query groups by, but not the expressions."""
    if group := select.args.get("group"):
        hidden = {column for column in group.find_all(exp.Column) if isinstance(column.parent, exp.Func | exp.Binary)}
        hidden -= set(group.expressions)
        for part in (*select.expressions, *filter(None, map(select.args.get, ("having", "order")))):
            for inner in part.walk(prune=tree.is_aggregate):
                if isinstance(inner, exp.Column) and inner in hidden and inner.parent_select is not select:
                    raise tree.refuse("a subquery that reads an expression of GROUP BY", inner)


COMMON: tuple[Rewrite, ...] = (
    (exp.Join, enclosed_join),
    (exp.Join, asof_join),
    (exp.Select, semi_joins),
    (exp.Select, comma_joins),
    (exp.Select, constant_keys),
    (exp.Select, qualify),
    (exp.Select, distinct_on),
    (exp.Select, ordered_distinct),
    (exp.Cast, counted_interval),
    (exp.In, list_membership),
    ((*COMPARISONS, exp.In), row_comparisons),
    ((*COMPARISONS, exp.In, exp.Between, exp.Anonymous), compared_types),
    ((exp.Case, exp.Anonymous), chosen_types),
    ((exp.Connector, exp.Not, exp.Is, exp.Where, exp.Having, exp.If, exp.Join, exp.Anonymous), conditions),
    (exp.Anonymous, distinct_count),
)
