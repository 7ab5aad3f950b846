"""Writes out what DuckDB does unasked to the values that it compares, chooses among or tests."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.tree import NULL_TYPE, Node
from sqlpipe.sql.transpile.typing import convert, results, type_of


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
        if isinstance(node, tree.ORDERINGS):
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
            is_before_null = tree.both(tree.null_test(right.copy()), exp.Not(this=tree.null_test(left.copy())))
            is_less = exp.or_(exp.LT(this=left.copy(), expression=right.copy()), is_before_null, copy=False)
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
    elif isinstance(node, tree.COMPARISONS) and not isinstance(node.parent, exp.Update | exp.OnConflict):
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
