"""Rewrites of sources, joins, sorting and windows."""

from sqlglot import exp

from sqlpipe.spec.tables import Column
from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.tsql import exact, intervals
from sqlpipe.sql.transpile.tsql.target import TARGET, helper, only_rewritten, rule
from sqlpipe.sql.transpile.typing import outputs, type_of

_UNFRAMED = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead")
_TEXT_IN_A_RANGE = 400
"""The keys of a RANGE frame may have 900 bytes in all."""
_TUPLE_HOLDERS = (exp.Values, exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Insert, exp.Distinct)


def apply(select: Node, source: Node, alias: str) -> None:
    """Adds a CROSS APPLY."""
    name = exp.TableAlias(this=tree.name(alias))
    select.append("joins", exp.Join(this=exp.Lateral(this=source, alias=name, cross_apply=True)))


def row_values(node: Node) -> None:
    """T-SQL has none. Counting distinct ones is left to `grouping`."""
    parent = node.parent
    if isinstance(parent, _TUPLE_HOLDERS) or (parent and tree.is_call(parent, "count") and parent.args.get("distinct")):
        return
    raise tree.refuse("a row value such as (a, b)", node)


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
    source = exp.Table(this=helper("_series", "BIGINT", *steps), alias=exp.TableAlias(this=tree.name("_steps")))
    rows = tree.select([tree.named(value, column.name)], source)
    bounds = (exp.LT, exp.GT) if call.name == "range" else (exp.LTE, exp.GTE)
    tree.add_condition(rows, bounds[not is_rising](this=value.copy(), expression=stop))
    alias = exp.TableAlias(this=tree.name(table.alias))
    is_lateral = not all(map(tree.is_constant, given))
    table.replace(
        exp.Lateral(this=exp.Subquery(this=rows), alias=alias) if is_lateral else tree.derived(rows, table.alias)
    )


def _splitting(unnest: Node) -> Node:
    split = tree.bare(unnest.expressions[0])
    separator = tree.constant(split.expressions[1]) if tree.is_call(split, "string_split") else None
    if not (isinstance(separator, str) and len(separator.encode("utf-16-le")) == 2):
        raise tree.refuse("unnest() of anything but a string_split() at a single character", unnest)
    return helper("_split", "VARCHAR", *split.expressions)


def _part() -> Node:
    return helper("_pinned", "VARCHAR", tree.column("_parts", Column("value", "VARCHAR")))


def split_source(table: Node) -> None:
    """`unnest(string_split(text, ','))` in FROM is STRING_SPLIT."""
    if tree.is_call(table.this, "unnest"):
        source = exp.Table(this=_splitting(table.this), alias=exp.TableAlias(this=tree.name("_parts")))
        rows = tree.select([tree.named(_part(), table.meta["columns"][0].name)], source)
        table.replace(exp.Lateral(this=exp.Subquery(this=rows), alias=exp.TableAlias(this=tree.name(table.alias))))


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
    apply(select, _splitting(found[0]), "_parts")


only_rewritten("in this place", "unnest", "FROM unnest", "FROM range", "FROM generate_series")
TARGET.rules["FROM _series"] = "GENERATE_SERIES({0}, {1}, {2})"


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
        fields = [tree.named(tree.column(lateral.alias, each), each.name) for each in outputs(lateral.this)]
        rows = tree.select(fields, tree.derived(lateral.this.this, lateral.alias), where=exp.Where(this=condition))
        lateral.set("this", exp.Subquery(this=rows))
    lateral.set("cross_apply", join.side != "LEFT")
    for part in ("on", "side", "kind"):
        join.set(part, None)


def inner_order(select: Node) -> None:
    """Only the outermost query may sort for its own sake."""
    is_outermost = select.parent is not None and select.parent.parent is None and isinstance(select.parent, exp.Paren)
    if is_outermost or not select.args.get("order") or select.args.get("limit") or select.args.get("offset"):
        return
    if any(map(_leans_on_order, select.root().walk())):
        raise tree.refuse(
            "ORDER BY in a subquery, with a LIMIT or function elsewhere that has none,", select.args["order"]
        )
    select.set("order", None)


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
        number = tree.call("row_number", over=exp.Window(partition_by=[each.copy() for each in values]))
        fields = [*(tree.named(value, value.name) for value in values), tree.named(number, "_copy")]
        tree.swap(side, lambda rows, fields=fields: tree.select(fields, tree.derived(rows, "_side")))
    node.set("distinct", True)
    fields, ctes = [tree.named(tree.column("_all", each), each.name) for each in columns], node.args.pop("with_", None)
    tree.swap(node, lambda rows: tree.select(fields, tree.derived(rows, "_all"), with_=ctes))


def window(call: Node) -> None:
    if not (over := call.args.get("over")):
        return
    over.set(
        "partition_by", [exact.key(key) for key in over.args.get("partition_by") or () if not tree.is_constant(key)]
    )
    keys = (
        [key for key in over.args["order"].expressions if not tree.is_constant(key)] if over.args.get("order") else []
    )
    frame = None if call.name in _UNFRAMED else over.args.get("spec")
    if frame:
        _check_frame(frame)
    is_by_rows = call.name in _UNFRAMED or (frame and frame.text("kind").upper() == "ROWS")
    is_whole = frame and frame.text("start").upper() == frame.text("end").upper() == "UNBOUNDED"
    if not is_by_rows and (
        is_whole or (call.name == "first_value" and not frame and not call.args.get("ignore_nulls"))
    ):
        frame, is_by_rows = frame or exp.WindowSpec(start="UNBOUNDED", start_side="PRECEDING"), True
        frame.set("kind", "ROWS")
    texts = [key for key in keys if type_of(key) == "VARCHAR" and not is_by_rows]
    for key in texts:
        _bound_text(call, key, exp.Literal.number(_TEXT_IN_A_RANGE // len(texts)))
    if not keys and (frame or call.name in (*_UNFRAMED, "first_value", "last_value")):
        keys = [exp.Ordered(this=helper("_any_order", "INTEGER"), nulls_first=True)]
    over.set("spec", frame)
    over.set("order", exp.Order(expressions=keys) if keys else None)


def _bound_text(call: Node, key: Node, length: Node) -> None:
    tree.swap(call, lambda result: helper("_if_short", type_of(result), result, key.this.copy(), length.copy()))
    key.set("this", exact.unkey(helper("_short_key", "VARCHAR", exact.key(key.this.copy()), length)))


def _check_frame(frame: Node) -> None:
    kind = frame.text("kind").upper()
    offsets = [edge for edge in map(frame.args.get, ("start", "end")) if isinstance(edge, exp.Expr)]
    if frame.args.get("exclude") or kind == "GROUPS":
        raise tree.refuse("a window frame with GROUPS or EXCLUDE", frame)
    if offsets and (kind != "ROWS" or not all(edge.is_int for edge in offsets)):
        raise tree.refuse(f"a {kind} frame with this offset", frame)


def sort_keys(order: Node) -> None:
    """NULL is T-SQL's lowest value, and no key may come twice."""
    keys: dict[str, Node] = {}
    for item in order.expressions:
        value, descends = tree.bare(item.this), bool(item.args.get("desc"))
        if not (types.family(kind := type_of(value)) != "other" or kind in ("BOOLEAN", "UUID", "TIME")):
            raise tree.refuse(f"sorting by a value of type {kind}", value)
        is_filled = tree.is_call(value, "count", "row_number", "rank", "dense_rank", "_is_null")
        if descends == bool(item.args.get("nulls_first")) and not is_filled:
            marker = helper(
                "_is_null", "INTEGER", value.expressions[0].copy() if tree.is_call(value, "_unkey") else value.copy()
            )
            keys.setdefault(repr(marker), exp.Ordered(this=marker, desc=descends))
        sortable = exact.key(value, sorts=True)
        keys.setdefault(repr(sortable), exp.Ordered(this=sortable, desc=descends))
    order.set("expressions", list(keys.values()))


TARGET.rules |= {
    exp.Ordered: lambda call, value: f"{value} DESC" if call.node.args.get("desc") else value,
    "_is_null": "IIF({0} IS NULL, 1, 0)",
    "_any_order": "(SELECT NULL)",
}
