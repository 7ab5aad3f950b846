"""Rewrites of GROUP BY, and of the aggregates that T-SQL has only as window functions."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql import exact
from sqlpipe.sql.transpile.tsql.sources import cross_apply
from sqlpipe.sql.transpile.tsql.target import TARGET
from sqlpipe.sql.transpile.typing import type_of

_QUANTILES = ("median", "quantile_cont", "quantile_disc")


def _after_rows(select: Node, is_whole: Callable[[Node], bool], *skipped: str) -> Iterator[Node]:
    """The outermost nodes that `is_whole` in the clauses that follow WHERE."""
    for part in list(select.iter_expressions()):
        if part.arg_key not in (*tree.ROW_CLAUSES, "with_", *skipped):
            yield from [node for node in part.walk(prune=is_whole) if is_whole(node)]


def _aggregates(select: Node) -> list[Node]:
    return [node for node in tree.own(select) if tree.is_aggregate(node)]


def windowed_aggregates(select: Node) -> None:
    """Computes each for every row, in a subquery, and then takes it from any row of the group."""
    group = select.args.get("group")
    windows: list[Node] = []
    orders = {
        repr(call.args["order"]) for call in _aggregates(select) if call.name == "string_agg" and call.args.get("order")
    }
    if len(orders) > 1:
        raise tree.refuse("string_agg() in two different orders", select)
    for call in _aggregates(select):
        if (make := _WINDOWED.get(call.name)) and (window := make(call)):
            if (group and group.find(*tree.GROUPING_SETS)) or not select.args.get("from_"):
                raise tree.refuse(f"{call.name}() with ROLLUP, CUBE or GROUPING SETS, or with no FROM,", call)
            over = window.args["over"]
            keys = [key.copy() for key in tree.group_keys(group)] if group else []
            over.set("partition_by", [*keys, *over.args["partition_by"]])
            windows.append(window)
    if windows:
        _compute_first(select, windows)
        windowed_aggregates(select)


def _compute_first(select: Node, windows: list[Node]) -> None:
    sources, identities = tree.source_names(select), set(map(id, windows))

    def is_lifted(node: Node) -> bool:
        return id(node) in identities or (isinstance(node, exp.Column) and node.table in sources)

    columns: dict[str, Column] = {}
    inner = exp.Select()
    for node in list(_after_rows(select, is_lifted)):
        if (key := repr(node)) not in columns:
            columns[key] = Column(f"{node.name.strip('_')[:100]}_{len(columns) + 1}", type_of(node))
            inner.append("expressions", tree.named(node.copy(), columns[key].name))
        node.replace(tree.column("_each", columns[key]))
    for key in tree.ROW_CLAUSES:
        inner.set(key, select.args.pop(key, None))
    select.set("from_", exp.From(this=tree.derived(inner, "_each")))


def _filtered(call: Node, value: Node) -> Node:
    if not (condition := call.args.get("where")):
        return value
    return tree.typed(exp.Case(ifs=[exp.If(this=condition.copy(), true=value)]), type_of(value))


def _from_any_row(call: Node, window: Node, order: list[Node]) -> Node:
    """Puts `max(window)` in the call's place. A group in which no row passes the FILTER gives NULL."""
    window.set("over", exp.Window(partition_by=[], order=exp.Order(expressions=order) if order else None))
    call.replace(tree.typed(tree.call("max", window, where=call.args.get("where")), type_of(call)))
    return window


def quantile_of_partition(call: Node) -> None:
    if tree.is_call(call, *_QUANTILES) and tree.is_whole_partition(call):
        call.replace(percentile := _percentile(call))
        percentile.set("over", call.args["over"])


def _quantile(call: Node) -> Node:
    return _from_any_row(call, _percentile(call), [])


def _percentile(call: Node) -> Node:
    value, fraction = (*call.expressions, exp.Literal.number(0.5))[:2]
    if call.args.get("distinct") or not isinstance(share := tree.constant(fraction), int | float) or share < 0:
        raise tree.refuse(f"{call.name}() with DISTINCT, or of anything but one constant fraction,", call)
    name = "_percentile_disc" if call.name == "quantile_disc" else "_percentile_cont"
    return tree.typed_call(name, type_of(call), _filtered(call, value), fraction)


def _picked(call: Node) -> Node | None:
    """The value of the first row in some order, among the rows that count."""
    value, *rest = call.expressions
    if len(rest) > 1:
        raise tree.refuse(f"{call.name}() of several rows", call)
    order: list[Node]
    if rest:
        order = [exp.Ordered(this=rest[0].copy(), desc=call.name == "arg_max", nulls_first=False)]
    elif call.args.get("order"):
        order = call.args["order"].expressions
    else:
        return None
    for key in order if call.name == "last" else ():
        key.set("desc", not key.args.get("desc"))
        key.set("nulls_first", not key.args.get("nulls_first"))
    needed = [] if call.name in ("first", "last") else [value, *rest]
    counts = [exp.Not(this=tree.null_test(each.copy())) for each in needed]
    if conditions := [*counts, *filter(None, [call.args.get("where")])]:
        call.set("where", tree.both(*conditions))
        order = [exp.Ordered(this=_filtered(call, exp.Literal.number(1)), desc=True, nulls_first=False), *order]
    return _from_any_row(call, tree.typed_call("first_value", type_of(call), value), order)


def _first_copies(call: Node) -> Node | None:
    """DISTINCT, where T-SQL lacks it, lets only the first copy of each value through."""
    value = call.expressions[0]
    if not call.args.get("distinct") or (call.name == "count" and not isinstance(value, exp.Tuple)):
        return None
    values = value.expressions if isinstance(value, exp.Tuple) else [value]
    keys = [
        *(each.copy() for each in values),
        *([_filtered(call, exp.Literal.number(1))] if call.args.get("where") else []),
    ]
    number = tree.call("row_number", over=exp.Window(partition_by=keys))
    call.set("distinct", None)
    call.set("where", tree.both(call.args.get("where"), exp.EQ(this=number, expression=exp.Literal.number(1))))
    if call.name == "count":
        call.set("expressions", [exp.Star()])
    return number


def _commonest(call: Node) -> Node:
    """The mode is the value with the most copies, which a second round picks."""
    if call.args.get("distinct") or call.args.get("order"):
        raise tree.refuse("mode() with DISTINCT or ORDER BY", call)
    value = call.expressions[0]
    copies = tree.call("count", _filtered(call, value.copy()), over=exp.Window(partition_by=[value.copy()]))
    call.set("this", "arg_max")
    call.append("expressions", copies)
    return copies


_WINDOWED: dict[str, Callable[[Node], Node | None]] = {
    **dict.fromkeys(_QUANTILES, _quantile),
    **dict.fromkeys(("arg_max", "arg_min", "first", "last", "any_value"), _picked),
    **dict.fromkeys(("count", "string_agg"), _first_copies),
    "mode": _commonest,
}
TARGET.only_rewritten("over an ordered window", *_QUANTILES)
TARGET.only_rewritten("with OVER", "arg_max", "arg_min", "mode")
TARGET.only_rewritten("with OVER, or with no ORDER BY of its own,", "first", "last")


def computed_keys(select: Node) -> None:
    """An APPLY computes each key that is not a plain column, and each subquery inside an aggregate."""
    fields: list[Node] = []

    def computed(value: Node) -> Node:
        fields.append(tree.named(value, f"_{len(fields) + 1}"))
        return tree.column("_keys", Column(fields[-1].alias, type_of(value)))

    aggregates = {id(call): call for call in _aggregates(select)}
    for call in aggregates.values():
        for part in [*call.expressions, *filter(None, [call.args.get("where")])]:
            if part.find(exp.Select):
                tree.swap(part, computed)
    held: dict[Node, Node] = {}
    for key in tree.group_keys(group) if (group := select.args.get("group")) else ():
        if not isinstance(key, exp.Column) or type_of(key) in ("VARCHAR", "BLOB"):
            if (shape := _shape(key)) not in held:
                held[shape] = computed(exact.key(key.copy()))
            key.replace(held[shape].copy())
    kinds = {type(shape) for shape in held}

    def is_settled(node: Node) -> bool:
        return id(node) in aggregates or (type(node) in kinds and _shape(node) in held)

    for node in list(_after_rows(select, is_settled, "group")) if held else ():
        if column := held.get(_shape(node)):
            is_named = node.parent and tree.is_call(node.parent, "grouping")
            node.replace(column.copy() if is_named else exact.unkey(column.copy()))
    if fields:
        if not select.args.get("from_"):
            raise tree.refuse("an aggregate of a subquery, with no FROM,", select)
        cross_apply(select, exp.Subquery(this=exp.Select(expressions=fields)), "_keys")


def _shape(node: Node) -> Node:
    """A copy without parentheses, for comparing."""
    shape = exp.Paren(this=node.copy())
    for each in list(shape.this.walk()):
        if isinstance(each, exp.Paren):
            each.replace(each.this)
    inner: Node = shape.this
    return inner
