"""The clauses of a query."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.nesting import nest
from sqlpipe.sql.transpile.spark.target import TARGET
from sqlpipe.sql.transpile.target import Call
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import convert

_PLAIN = (exp.Tuple, exp.Literal, exp.Null, exp.Boolean, exp.Neg, exp.Paren, exp.Var, exp.Cast, exp.DataType)
_DEEPEST_RECURSION = 1_000_000


def sort_keys(select: exp.Select) -> None:
    """Spark looks for a key among the outputs first, even a qualified one. So each is a position, or a plain column."""
    if not (order := select.args.get("order")):
        return
    places = {repr(tree.bare(field.this)): place for place, field in enumerate(select.expressions, 1)}
    if all(repr(tree.bare(key.this)) in places for key in order.expressions):
        for key in order.expressions:
            key.set("this", exp.Literal.number(places[repr(tree.bare(key.this))]))
        return
    names = {field.alias.lower() for field in select.expressions}
    is_plain = all(
        isinstance(key.this, exp.Column) and key.this.table.lower() not in names for key in order.expressions
    )
    if not is_plain or select.args.get("group") or select.args.get("distinct"):
        nest(select, "distinct")


def limits(select: exp.Select) -> None:
    if isinstance(fetch := select.args.get("limit"), exp.Fetch):
        select.set("limit", exp.Limit(expression=fetch.args.get("count") or exp.Literal.number(1)))
    for clause in filter(None, map(select.args.get, ("limit", "offset"))):
        if isinstance(clause.expression, exp.Null):
            clause.pop()
        elif tree.is_constant(clause.expression):
            convert(clause.expression, "INTEGER")
        else:
            raise tree.refuse(f"a {clause.key.upper()} that is not a constant", clause)


def computed_values(values: exp.Values) -> None:
    """Spark takes only the simplest constants in VALUES."""
    is_plain = all(isinstance(node, _PLAIN) for row in values.expressions for node in row.walk())
    if not is_plain and not isinstance(values.parent, exp.Select):
        names = values.alias_column_names or [f"col{index}" for index in range(len(values.expressions[0].expressions))]
        rows: list[Node] = [
            exp.Select(expressions=list(map(tree.named, row.expressions, names))) for row in values.expressions
        ]
        query = tree.union_all(rows)
        values.replace(tree.derived(query, values.alias) if values.alias else query)


def recursion(clause: exp.With) -> None:
    clause.set("recursive", any(cte.meta.get("recursive") for cte in clause.expressions))
    for cte in clause.expressions:
        cte.set("materialized", None)
        if cte.meta.get("recursive") and cte.this.args.get("distinct"):
            raise tree.refuse("a recursive CTE with UNION, and not UNION ALL,", cte)


@TARGET.rule(exp.TableAlias)
def deep_enough(call: Call) -> str | None:
    """Spark would stop at 100 levels."""
    is_recursive = isinstance(call.node.parent, exp.CTE) and call.node.parent.meta.get("recursive")
    return f"{call.writer.sql(call.node)} MAX RECURSION LEVEL {_DEEPEST_RECURSION}" if is_recursive else None


def lateral_join(join: exp.Join) -> None:
    if isinstance(join.this, exp.Lateral) and join.side in ("RIGHT", "FULL"):
        raise tree.refuse(f"{join.side} JOIN LATERAL", join)
