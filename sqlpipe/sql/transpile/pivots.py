"""PIVOT as filtered aggregates, and UNPIVOT as a UNION. Each takes a bound source, and gives an unbound query."""

from itertools import product

from sqlglot import exp

from sqlpipe.sql.transpile import stars, tree
from sqlpipe.sql.transpile.scope import Fields, Scope
from sqlpipe.sql.transpile.tree import Node


def as_query(pivot: Node, source: Node, fields: Fields) -> Node:
    return (_unpivot if pivot.args.get("unpivot") else _pivot)(pivot, source, fields)


def _pivot(pivot: Node, source: Node, fields: Fields) -> Node:
    is_standard = bool(pivot.args.get("fields"))
    keys = pivot.args["fields"] if is_standard else pivot.expressions
    measures = (pivot.expressions if is_standard else pivot.args.get("using")) or [tree.call("count", exp.Star())]
    if not keys or not all(isinstance(key, exp.In) and key.expressions for key in keys):
        raise tree.refuse("PIVOT without a list of values, as in ON kind IN ('a', 'b'),", pivot)
    used = {column.name.lower() for node in (*keys, *measures) for column in node.find_all(exp.Column)}
    group = pivot.args.get("group")
    rows = group.expressions if group else [tree.unbound(each.name) for each in fields if each.name.lower() not in used]
    cells = []
    for values in product(*(key.expressions for key in keys)):
        label = "_".join(value.alias or value.name or "NULL" for value in values)
        matches = (
            exp.NullSafeEQ(this=tree.grouped(key.this.copy()), expression=_value(value))
            for key, value in zip(keys, values, strict=True)
        )
        condition = tree.both(*matches)
        for measure in measures:
            if len(measures) > 1 and not measure.alias:
                raise tree.refuse("PIVOT of several aggregates that have no aliases", measure)
            cell = measure.unalias().copy()
            for aggregate in filter(tree.is_aggregate, list(cell.walk())):
                aggregate.set("where", tree.both(aggregate.args.get("where"), condition.copy()))
            cells.append(tree.named(cell, f"{label}_{measure.alias}" if measure.alias else label))
    return tree.select(
        [*(row.copy() for row in rows), *cells], source, group=exp.Group(expressions=rows) if rows else None
    )


def _value(written: Node) -> Node:
    value = written.unalias()
    return exp.Literal.string(value.name) if isinstance(value, exp.Column) else value.copy()


def _unpivot(pivot: Node, source: Node, fields: Fields) -> Node:
    if keys := pivot.args.get("fields"):
        label, values, chosen = keys[0].this.name, pivot.expressions, keys[0].expressions
    else:
        into = pivot.args.get("into")
        label, values = (into.this.name, into.expressions) if into else ("name", [tree.unbound("value")])
        chosen = pivot.expressions
    chosen = [each for written in chosen for each in stars.expand(written, Scope(fields=fields))]
    if len(values) != 1 or not values[0].name or not all(isinstance(each.unalias(), exp.Column) for each in chosen):
        raise tree.refuse("UNPIVOT of anything but single columns", pivot)
    spelled = {field.name.lower(): field.name for field in fields}
    turned = {each.unalias().name.lower(): each.alias for each in chosen}
    parts: list[Node] = []
    for key, alias in turned.items():
        kept = [tree.unbound(name) for other, name in spelled.items() if other not in turned]
        pair = [
            tree.named(exp.Literal.string(alias or spelled.get(key, key)), label),
            tree.named(tree.unbound(key), values[0].name),
        ]
        parts.append(tree.select([*kept, *pair], source.copy()))
        if not pivot.args.get("include_nulls"):
            tree.add_condition(parts[-1], exp.Not(this=tree.null_test(tree.unbound(key))))
    return tree.union_all(parts)
