"""Spells out what a SELECT leaves implied: column numbers, GROUP BY ALL, named windows, USING and NATURAL."""

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.scope import Field, Fields, Scope
from sqlpipe.sql.transpile.tree import Node


def spelling(column: Node, scope: Scope) -> str:
    """A column keeps the case that its source gives it."""
    fields = scope.sources.get(column.text("table").lower(), scope.fields)
    return next((each.name for each in fields.called(column.name)), column.name)


def projection(select: Node, number: int, key: Node) -> Node:
    if not 0 < number <= len(select.expressions):
        raise SqlError(f"there is no column number {number}", position=tree.position(key))
    value: Node = select.expressions[number - 1].this.copy()
    return value


def ungrouped(value: Node) -> list[Node]:
    """What GROUP BY ALL takes from a projection."""
    if tree.is_aggregate(value) or tree.is_call(value, "grouping") or tree.is_constant(value):
        return []
    if any(tree.is_aggregate(node) or node.args.get("over") for node in tree.own(value)):
        parts = [part for child in value.iter_expressions() for part in ungrouped(child)]
        return [column for part in parts for column in tree.own(part) if isinstance(column, exp.Column)]
    return [value]


def winning_aliases(select: Node, scope: Scope) -> set[str]:
    """After grouping, and outside an aggregate, an alias wins over a column that was not grouped by."""
    if group := select.args.get("group"):
        return scope.aliases.keys() - {column.name.lower() for column in group.find_all(exp.Column)}
    return set(scope.aliases) if any(map(tree.is_aggregate, tree.own(select))) else set()


def inline_windows(select: Node) -> None:
    definitions = {window.name.lower(): window for window in select.args.pop("windows", None) or ()}
    for window in [node for node in tree.own(select) if isinstance(node, exp.Window)] if definitions else ():
        while base := window.args.pop("alias", None):
            for key, value in definitions.get(base.name.lower(), exp.Window()).copy().args.items():
                if key != "this" and not window.args.get(key):
                    window.set(key, value)


def join_on_names(join: Node, left: Fields, right: Fields) -> Fields:
    """Turns USING and NATURAL into ON, and returns the columns of the join."""
    names = [each.name.lower() for each in join.args.pop("using", None) or ()]
    if join.text("method").upper() == "NATURAL":
        join.set("method", None)
        names = [each.name.lower() for each in left if right.called(each.name)]
    merged, conditions = dict[str, Node](), list[Node]()
    for name in names:
        key = tree.unbound(name)
        one, other = (Scope(fields=side).find(key) for side in (left, right))
        operator = exp.GTE if join.text("method").upper() == "ASOF" and name == names[-1] else exp.EQ
        conditions.append(operator(this=one.copy(), expression=other.copy()))
        by_side = {"RIGHT": other, "FULL": tree.call("coalesce", one.copy(), other.copy())}
        merged[name] = by_side.get(join.text("side").upper(), one)
    if not conditions:
        return left.then(right)
    join.set("on", tree.both(*conditions))
    kept = (Field(each.name, merged.get(each.name.lower(), each.value)) for each in left)
    return Fields((*kept, *(each for each in right if each.name.lower() not in merged)))
