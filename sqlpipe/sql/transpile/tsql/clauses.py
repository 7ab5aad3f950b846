"""Rewrites of sorting, limits, set operations and row values."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql import exact
from sqlpipe.sql.transpile.tsql.target import TARGET
from sqlpipe.sql.transpile.typing import outputs, type_of

_TUPLE_HOLDERS = (exp.Values, exp.Group, *tree.GROUPING_SETS, exp.Insert, exp.Distinct)


def row_values(node: Node) -> None:
    """T-SQL has none. Counting distinct ones is left to `grouping`."""
    parent = node.parent
    if isinstance(parent, _TUPLE_HOLDERS) or (parent and tree.is_call(parent, "count") and parent.args.get("distinct")):
        return
    raise tree.refuse("a row value such as (a, b)", node)


def inner_orders(statement: Node) -> None:
    """Only the outermost query may sort for its own sake."""
    inner = (each.args for each in statement.find_all(exp.Select, bfs=False) if each is not statement)
    orders = [each["order"] for each in inner if each.get("order") and not (each.get("limit") or each.get("offset"))]
    if orders and any(map(_leans_on_order, statement.walk())):
        raise tree.refuse("ORDER BY in a subquery, with a LIMIT or function elsewhere that has none,", orders[-1])
    for order in orders:
        order.pop()


def _leans_on_order(node: Node) -> bool:
    if isinstance(node, exp.Select):
        return bool(node.args.get("limit") or node.args.get("offset")) and not node.args.get("order")
    if isinstance(node, exp.Anonymous) and (over := node.args.get("over")):
        return not over.args.get("order") and (node.name not in tree.AGGREGATES or bool(over.args.get("spec")))
    return tree.is_call(node, "string_agg", "any_value") and not node.args.get("order")


def limits(select: Node) -> None:
    """Each is a whole number, and FETCH cannot take none."""
    counts = {}
    for name in ("limit", "offset"):
        if clause := select.args.pop(name, None):
            count, options = clause.args.get("count") or clause.expression, clause.args.get("limit_options")
            if (options and options.args.get("percent")) or (count and not _is_arithmetic(count)):
                raise tree.refuse(f"{name.upper()} that is not a constant number of rows", clause)
            counts[name] = oracle.as_text(f"CAST({count.sql('duckdb') if count else 1} AS BIGINT)")
    if counts.get("limit") is not None:
        select.set("limit", exp.Limit(expression=exp.Var(this=counts["limit"])))
    if counts.get("offset") and counts.get("limit") != "0":
        select.set("offset", exp.Offset(expression=exp.Var(this=counts["offset"])))


def _is_arithmetic(node: Node) -> bool:
    return all(isinstance(each, exp.Literal | exp.Null | exp.Binary | exp.Unary) for each in node.walk())


def counted_set_operation(node: Node) -> None:
    """INTERSECT ALL and EXCEPT ALL number the copies of each row."""
    if isinstance(node, exp.Union) or node.args.get("distinct"):
        return
    if any(isinstance(each, exp.SetOperation) for each in (node.parent, node.this, node.expression)):
        raise tree.refuse(f"{node.key.upper()} ALL in a chain of set operations", node)
    columns = outputs(node)
    for side in (node.this, node.expression):
        values = [tree.column("_side", each) for each in outputs(side)]
        number = tree.call("row_number", over=exp.Window(partition_by=values))
        fields = [*tree.fields_of("_side", outputs(side)), tree.named(number, "_copy")]
        tree.swap(side, lambda rows, fields=fields: tree.select(fields, tree.derived(rows, "_side")))
    node.set("distinct", True)
    fields, ctes = tree.fields_of("_all", columns), node.args.pop("with_", None)
    tree.swap(node, lambda rows: tree.select(fields, tree.derived(rows, "_all"), with_=ctes))


def sort_keys(order: Node) -> None:
    """NULL is T-SQL's lowest value, and no key may come twice."""
    keys: dict[str, Node] = {}
    for item in order.expressions:
        value, descends = tree.bare(item.this), bool(item.args.get("desc"))
        if not (types.family(kind := type_of(value)) != "other" or kind in ("BOOLEAN", "UUID", "TIME")):
            raise tree.refuse(f"sorting by a value of type {kind}", value)
        is_filled = tree.is_call(value, "count", "row_number", "rank", "dense_rank", "_is_null")
        if descends == bool(item.args.get("nulls_first")) and not is_filled:
            marker = tree.typed_call(
                "_is_null", "INTEGER", value.expressions[0].copy() if tree.is_call(value, "_unkey") else value.copy()
            )
            keys.setdefault(repr(marker), exp.Ordered(this=marker, desc=descends))
        sortable = exact.key(value, sorts=True)
        keys.setdefault(repr(sortable), exp.Ordered(this=sortable, desc=descends))
    order.set("expressions", list(keys.values()))


TARGET.rules |= {
    exp.Ordered: lambda call, value: f"{value} DESC" if call.node.args.get("desc") else value,
    "_is_null": "IIF({0} IS NULL, 1, 0)",
}
