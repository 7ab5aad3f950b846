"""Writes out `*`, with EXCLUDE, REPLACE and RENAME, and COLUMNS(...)."""

import re

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.scope import Field, Scope
from sqlpipe.sql.transpile.tree import Node


def expand(projection: Node, scope: Scope) -> list[Node]:
    """The projections that one stands for."""
    if isinstance(projection, exp.Star | exp.Column) and projection.is_star:
        return [tree.named(each.value.copy(), each.name) for each in _star(projection, scope)]
    if not (found := _columns_in(projection)):
        return [projection]
    if found[0].args.get("unpack"):
        if not isinstance(call := found[0].parent, exp.Anonymous):
            raise tree.refuse("*COLUMNS(...) outside a function", projection)
        call.set("expressions", [field.value.copy() for field in _chosen(found[0].this, scope)], found[0].index)
        return expand(projection, scope)
    pattern, made = tree.constant(found[0].this), list[Node]()
    for field in _chosen(found[0].this, scope):
        holder = exp.Paren(this=projection.unalias().copy())
        for each in _columns_in(holder):
            each.replace(field.value.copy())
        match = re.search(pattern if isinstance(pattern, str) else ".*", field.name)
        assert match is not None
        alias = match.expand(projection.alias.replace("\\0", field.name))
        made.append(tree.named(holder.this, alias or field.name))
    return made


def _columns_in(projection: Node) -> list[Node]:
    return [node for node in tree.own(projection) if isinstance(node, exp.Columns)]


def _chosen(choice: Node, scope: Scope) -> list[Field]:
    if choice.is_star:
        return _star(choice, scope)
    if isinstance(pattern := tree.constant(choice), str):
        return [field for field in scope.fields if re.search(pattern, field.name)]
    if tree.is_call(choice, "list_value") and all(item.is_string for item in choice.expressions):
        wanted = {item.name.lower() for item in choice.expressions}
        return [field for field in scope.fields if field.name.lower() in wanted]
    raise tree.refuse("COLUMNS(...) of anything but a pattern, a list or *", choice)


def _star(node: Node, scope: Scope) -> list[Field]:
    star = node if isinstance(node, exp.Star) else node.this
    source = node.text("table").lower()
    if (source and source not in scope.sources) or star.args.get("ilike"):
        raise tree.refuse("this form of *", node)

    fields = scope.sources[source] if source else scope.fields

    def meant(column: Node) -> set[int]:
        """The identities of the fields that a name stands for. With no source before it, there may be several."""
        found = fields.called(column.name)
        return {id(each) for each in found if not column.text("table") or scope.find(column) is each.value}

    excluded = {each for column in star.args.get("except_") or () for each in meant(column)}
    renamed = {each: rename.alias for rename in star.args.get("rename") or () for each in meant(rename.this)}
    replaced = {each.alias.lower(): Field(each.alias, each.this) for each in star.args.get("replace") or ()}
    return [
        replaced.get(field.name.lower()) or Field(renamed.get(id(field), field.name), field.value)
        for field in fields
        if id(field) not in excluded
    ]
