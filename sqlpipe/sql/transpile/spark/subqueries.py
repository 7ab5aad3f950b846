"""Subqueries in expressions."""

from sqlglot import exp

from sqlpipe.sql.transpile import coercions, tree
from sqlpipe.sql.transpile.spark.target import rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import outputs, type_of

_OPPOSITES: dict[type[Node], type[Node]] = {exp.EQ: exp.NEQ, exp.LT: exp.GTE, exp.GT: exp.LTE}
_OPPOSITES |= {value: key for key, value in _OPPOSITES.items()}


def _over_rows(query: Node, function: str = "", *, only_nulls: bool = False) -> Node:
    """An aggregate of a query's one column, or else whether it has rows."""
    value = tree.column("_values", outputs(query)[0])
    rows = tree.select(
        [tree.named(tree.call(function, value) if function else value, "_value")], tree.derived(query.copy(), "_values")
    )
    if only_nulls:
        tree.add_condition(rows, tree.null_test(value.copy()))
    return exp.Subquery(this=rows) if function else exp.Exists(this=rows)


def _with_nulls(found: Node, value: Node, query: Node) -> Node:
    """Where no row passes the test, it is unknown if one of them gave NULL."""
    is_unknown = exp.or_(
        tree.both(tree.null_test(value.copy()), _over_rows(query)), _over_rows(query, only_nulls=True), copy=False
    )
    arms = [exp.If(this=found, true=exp.true()), exp.If(this=is_unknown, true=exp.Null())]
    return exp.Case(ifs=arms, default=exp.false())


def quantified(node: exp.Any | exp.All) -> None:
    """Spark has neither ANY nor ALL. No row fails a test if none passes its opposite."""
    test, rows = node.parent, node.this.unnest()
    if test is None or type(test) not in _OPPOSITES:
        raise tree.refuse(f"this use of {node.key.upper()}", node)
    value, operator = tree.grouped(test.this), type(test) if isinstance(node, exp.Any) else _OPPOSITES[type(test)]
    found: Node
    if not isinstance(rows, exp.Select | exp.SetOperation):
        item = tree.typed_call(tree.VARIABLE, type_of(rows).removesuffix("[]"), exp.Var(this="_any"))
        found = tree.typed_call("_any", "BOOLEAN", rows, operator(this=value, expression=item))
        coercions.compared_types(found.expressions[1])
    elif operator is exp.EQ:
        coercions.compared_types(found := exp.In(this=value, query=exp.Subquery(this=rows)))
    else:
        ends = ("max",) if operator in (exp.LT, exp.LTE) else ("min", "max") if operator is exp.NEQ else ("min",)
        tests = [operator(this=value.copy(), expression=_over_rows(rows, end)) for end in ends]
        for each in tests:
            coercions.compared_types(each)
        found = _with_nulls(exp.or_(*tests, copy=False), value, rows)
    test.replace(exp.Paren(this=found if isinstance(node, exp.Any) else exp.Not(this=exp.Paren(this=found))))


@rule("_any")
def _any(call: Call, items: Operand, test: Operand) -> str:
    """To DuckDB, a NULL list has no items."""
    return f"exists(coalesce({items}, array()), _any -> {test})"


def membership(node: exp.In) -> None:
    """Spark's IN gives false for NULL, except where it, or its NOT, is one of the conditions of a WHERE."""
    if not (query := node.args.get("query")):
        return
    if isinstance(node.this, exp.Tuple):
        for value, column in zip(list(node.this.expressions), outputs(query), strict=False):
            if type_of(value) != column.type:
                raise tree.refuse("IN of a row whose types differ from those of the subquery", node)
    around = node.parent
    for kinds in ((exp.Paren, exp.Not), (exp.Paren, exp.And)):
        while isinstance(around, kinds):
            around = around.parent
    if isinstance(around, exp.Where):
        return
    if isinstance(node.this, exp.Tuple):
        raise tree.refuse("IN of a row and a subquery, other than as a condition of WHERE,", node)
    tree.swap(node, lambda found: _with_nulls(found, node.this, query.unnest()))


def _is_derived(select: Node) -> bool:
    """Whether a query is a plain source of rows, which sees just what the query around it does."""
    while isinstance(select.parent, exp.Subquery | exp.SetOperation):
        select = select.parent
    return isinstance(select.parent, exp.From | exp.Join | exp.CTE) and select.arg_key == "this"


def _is_correlated(query: Node) -> bool:
    inside = {each.name for each in query.find_all(exp.TableAlias)}
    return any(column.table not in inside for column in query.find_all(exp.Column))


def correlations(column: exp.Column) -> None:
    """A subquery sees only the query just around it, and from few places in itself."""
    depth, is_awkward = 0, False
    node: Node = column
    while column.table and (parent := node.parent):
        is_awkward |= isinstance(parent, exp.Order | exp.Group | exp.Window) or tree.is_aggregate(parent)
        if isinstance(parent, exp.Select):
            if column.table in tree.source_names(parent):
                break
            is_lateral = isinstance(parent.find_ancestor(exp.Lateral, exp.Select), exp.Lateral)
            is_plain = is_lateral and not any(map(tree.is_aggregate, tree.own(parent)))
            if is_awkward or (node.arg_key == "expressions" and not is_plain):
                raise tree.refuse("a subquery that reads a column from outside, other than in its WHERE,", column)
            depth += not _is_derived(parent)
        node = parent
    if depth > 1:
        raise tree.refuse("a subquery that reads a column from two queries out", column)


def correlated_values(select: exp.Select) -> None:
    """Spark takes a correlated value in no ON, and after grouping only inside an aggregate."""

    def found(around: Node) -> list[Node]:
        nodes = around.walk(prune=lambda node: tree.is_aggregate(node) or isinstance(node, exp.Subquery | exp.Select))
        values = (node for node in nodes if isinstance(node, exp.Subquery) and node.arg_key != "query")
        return [node for node in values if _is_correlated(node)]

    joins = select.args.get("joins") or ()
    for join in joins:
        if join.args.get("on") and found(join.args["on"]):
            if any(each.side for each in joins):
                raise tree.refuse("a correlated subquery in an ON, beside an outer join,", join)
            tree.add_condition(select, join.args.pop("on"))
            join.set("kind", "CROSS")
    if group := select.args.get("group"):
        if keys := found(group):
            raise tree.refuse("a correlated subquery in GROUP BY", keys[0])
        for part in (*select.expressions, *filter(None, [select.args.get("order")])):
            for value in found(part):
                tree.swap(value, lambda inner: tree.call("any_value", inner))
