"""Subqueries in expressions."""

from sqlglot import exp

from sqlpipe.sql.transpile import rewrites, tree
from sqlpipe.sql.transpile.spark.target import helper, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import outputs, type_of

_OPPOSITES: dict[type[Node], type[Node]] = {exp.EQ: exp.NEQ, exp.LT: exp.GTE, exp.GT: exp.LTE}
_OPPOSITES |= {value: key for key, value in _OPPOSITES.items()}


def _is_null(value: Node) -> Node:
    return exp.Is(this=tree.grouped(value.copy()), expression=exp.Null())


def _over_rows(query: Node, function: str = "", *, only_nulls: bool = False) -> Node:
    """An aggregate of a query's one column, or else whether it has rows."""
    value = tree.column("_values", outputs(query)[0])
    rows = tree.select(
        [tree.named(tree.call(function, value) if function else value, "_value")], tree.derived(query.copy(), "_values")
    )
    if only_nulls:
        tree.add_condition(rows, _is_null(value))
    return exp.Subquery(this=rows) if function else exp.Exists(this=rows)


def _with_nulls(found: Node, value: Node, query: Node) -> Node:
    """Where no row passes the test, it is unknown if one of them gave NULL."""
    is_unknown = exp.or_(tree.both(_is_null(value), _over_rows(query)), _over_rows(query, only_nulls=True), copy=False)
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
        item = helper(tree.VARIABLE, type_of(rows).removesuffix("[]"), exp.Var(this="_any"))
        found = helper("_any", "BOOLEAN", rows, operator(this=value, expression=item))
        rewrites.compared_types(found.expressions[1])
    elif operator is exp.EQ:
        rewrites.compared_types(found := exp.In(this=value, query=exp.Subquery(this=rows)))
    else:
        ends = ("max",) if operator in (exp.LT, exp.LTE) else ("min", "max") if operator is exp.NEQ else ("min",)
        tests = [operator(this=value.copy(), expression=_over_rows(rows, end)) for end in ends]
        for each in tests:
            rewrites.compared_types(each)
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


def correlations(column: exp.Column) -> None:
    """A subquery sees only the query just around it, and from few places in itself."""
    crossed, node, is_awkward = list[Node](), column.parent, False
    while column.table and node:
        if isinstance(node, exp.Select):
            if any(isinstance(each, exp.TableAlias) and each.name == column.table for each in tree.own(node)):
                break
            if is_awkward:
                raise tree.refuse("a subquery that sorts, groups or aggregates by a column from outside", column)
            crossed += [] if _is_derived(node) else [node]
        is_awkward |= isinstance(node, exp.Order | exp.Group | exp.Window) or tree.is_aggregate(node)
        node = node.parent
    if len(crossed) > 1:
        raise tree.refuse("a subquery that reads a column from two queries out", column)
