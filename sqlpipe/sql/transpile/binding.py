"""Resolves every name in a query as DuckDB would, and leaves nothing implied.

In a bound query each source has an alias, each projection is an `exp.Alias`, and each column is qualified, spelled as
it is stored, and typed. GROUP BY and ORDER BY hold expressions. There is no star, USING, lateral alias, named window,
PIVOT or BY NAME; and a set operation has no ORDER BY or LIMIT, nor have its branches.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp
from sqlglot.helper import seq_get

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns, Table
from sqlpipe.sql.transpile import implied, oracle, pivots, stars, tree
from sqlpipe.sql.transpile.scope import Field, Fields, Scope, distinct_names
from sqlpipe.sql.transpile.tree import Node
from sqlpipe.sql.transpile.typing import convert, convert_outputs, outputs, type_of
from sqlpipe.sql.types import family

MAX_COPIED_NODES = 200_000
_LAST_CLAUSES = ("order", "limit", "offset")


class Source(NamedTuple):
    """What a table's name means on the target."""

    name: Table | str
    """Its real name, or SQL of the target's own that stands in its place."""
    columns: Columns | None
    """None if there is no such table."""


class Binder:
    def __init__(self, find: Callable[[Table], Source]) -> None:
        self.find = find
        self.tables: dict[Table, Columns] = {}
        """Those that were read, by the name that was written."""
        self._copied = 0

    def query(self, node: Node, outer: Scope) -> Node:
        """The bound query, which the caller puts in the place of `node`."""
        if node.meta.get("bound"):
            return node
        scope = outer.inner()
        self.ctes(node, scope)
        if isinstance(node, exp.Select):
            self._select(node, scope)
        else:
            last = {key: node.args.pop(key) for key in _LAST_CLAUSES if node.args.get(key)}
            for column in last["order"].find_all(exp.Column) if "order" in last else ():
                column.set("table", None)
            ctes = node.args.pop("with_", None)
            node = self._compound(node, scope)
            if last or (ctes and node.args.get("with_")):
                node = self.query(tree.select([exp.Star()], tree.derived(node, "q"), **last), scope)
            if ctes:
                node.set("with_", ctes)
        node.meta["bound"] = True
        return node

    def _compound(self, node: Node, scope: Scope) -> Node:
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if isinstance(node, exp.Subquery):
            return self.query(node.this, scope)
        if isinstance(node, exp.Pivot):
            return self._pivot(node, node.this, scope)
        return self.query(tree.select([exp.Star()], node), scope)

    def ctes(self, node: Node, scope: Scope) -> None:
        clause = node.args.get("with_") or exp.With()
        for cte in clause.expressions:
            alias, names, body = cte.alias, cte.alias_column_names, cte.this
            if cte.args.get("key_expressions"):
                raise tree.refuse("USING KEY", cte)
            cte.set("alias", tree.alias(alias))
            reads_itself = any(not each.db and each.name.lower() == alias.lower() for each in body.find_all(exp.Table))
            if clause.args.get("recursive") and isinstance(body, exp.Union) and reads_itself:
                body.set("this", self._branch(body.this, scope))
                scope.ctes[alias.lower()] = alias, _rename(body.this, names)
                cte.meta["recursive"] = body.meta["recursive"] = True
            cte.set("this", self.query(body, scope))
            scope.ctes[alias.lower()] = alias, _rename(cte.this, names)

    def _branch(self, node: Node, scope: Scope) -> Node:
        is_enclosed = isinstance(node, exp.Subquery)
        node = self.query(node, scope)
        if any(map(node.args.get, (*_LAST_CLAUSES, "with_"))) or (is_enclosed and isinstance(node, exp.SetOperation)):
            return self.query(tree.select([exp.Star()], tree.derived(node, "q")), scope)
        return node

    def _set_operation(self, node: Node, scope: Scope) -> Node:
        sides = [self._branch(side, scope) for side in (node.this, node.expression)]
        if node.args.pop("by_name", None):
            names = {each.name.lower(): each.name for side in sides[::-1] for each in outputs(side)}
            order = dict.fromkeys(each.name.lower() for side in sides for each in outputs(side))
            sides = [self._aligned(side, [names[key] for key in order], scope) for side in sides]
        node.set("this", sides[0])
        node.set("expression", sides[1])
        left, right = map(outputs, sides)
        if len(left) != len(right):
            raise SqlError(
                "the sides of a set operation differ in their number of columns", position=tree.position(node)
            )
        types = [
            one.type
            if one.type == other.type or node.meta.get("recursive")
            else oracle.united_type(one.type, other.type)
            for one, other in zip(left, right, strict=True)
        ]
        for side, columns in zip(sides, (left, right), strict=True):
            if [each.type for each in columns] != types:
                convert_outputs(side, types)
        return node

    def _aligned(self, query: Node, names: list[str], scope: Scope) -> Node:
        present = {each.name.lower() for each in outputs(query)}
        values = (tree.unbound(name) if name.lower() in present else exp.Null() for name in names)
        return self.query(tree.select(list(map(tree.named, values, names)), tree.derived(query, "q")), scope)

    def _pivot(self, pivot: Node, source: Node, scope: Scope) -> Node:
        alias = source.alias_or_name or "q"
        rows = self.query(tree.select([exp.Star()], source), scope)
        fields = Fields(Field(each.name, tree.unbound(each.name)) for each in outputs(rows))
        return self.query(pivots.as_query(pivot, tree.derived(rows, alias), fields), scope)

    def source(self, node: Node, scope: Scope) -> tuple[Node, Fields]:
        """Binds one item of a FROM clause, and makes it visible by its name."""
        if isinstance(node, exp.Lateral):
            inner = node.this if isinstance(node.this, exp.Subquery) else exp.Table(this=node.this)
            inner.set("alias", node.args.get("alias") or inner.args.get("alias"))
            node = inner
        for pivot in node.args.pop("pivots", None) or ():
            node = exp.Subquery(this=self._pivot(pivot, node, scope), alias=pivot.args.get("alias"))
        if isinstance(node, exp.Subquery) and not isinstance(node.this, tree.QUERIES):
            if not node.alias:
                first, fields = self.source(node.this, scope)
                node.set("this", first)
                return node, self.joins(first, fields, scope)
            node.set("this", tree.select([exp.Star()], node.this, joins=node.this.args.pop("joins", None)))
        written = node.alias or (node.name if isinstance(node, exp.Table) else "") or (node.this and node.this.name)
        names, reads = node.alias_column_names, scope.reads
        node, columns = self._rows(node, scope)
        if isinstance(node, exp.Subquery):
            columns = _rename(node.this, names)
        visible = [*names, *(each.name for each in columns[len(names) :])]
        alias = scope.fresh(written or "q")
        is_listed = isinstance(node, exp.Values) or isinstance(node.this, exp.Anonymous)
        if is_listed:
            columns = tuple(replace(each, name=name) for each, name in zip(columns, visible, strict=False))
        listed = [tree.name(each.name) for each in columns] if is_listed else None
        node.set("alias", exp.TableAlias(this=tree.name(alias), columns=listed))
        node.meta["columns"] = columns
        fields = Fields(Field(name, tree.column(alias, each)) for name, each in zip(visible, columns, strict=False))
        scope.sources[(written or "unnamed_subquery").lower()] = fields
        if scope.reads > reads and isinstance(node, exp.Subquery):
            node = exp.Lateral(this=node, alias=node.args.pop("alias"))
            node.meta["columns"] = columns
        return node, fields

    def _rows(self, node: Node, scope: Scope) -> tuple[Node, Columns]:
        if extra := {key for key, value in node.args.items() if value} & {"sample", "when", "version", "ordinality"}:
            raise tree.refuse({"sample": "TABLESAMPLE", "ordinality": "WITH ORDINALITY"}.get(min(extra), "AT"), node)
        if isinstance(node, exp.Subquery):
            node.set("this", self.query(node.this, scope))
            return node, ()
        if isinstance(node, exp.Values):
            return node, self._values(node, scope)
        if not isinstance(node, exp.Table):
            raise tree.refuse(f"{node.key.upper()} in FROM", node)
        if isinstance(function := node.this, exp.Anonymous):
            self.value(function, scope)
            kind = type_of(function)
            return node, (Column(function.name, kind if function.name == "unnest" else kind.removesuffix("[]")),)
        if not node.db and node.name.lower() in scope.ctes:
            name, columns = scope.ctes[node.name.lower()]
            node.set("this", tree.name(name))
            node.meta["is_cte"] = True
            return node, columns
        return node, self.stored(node)

    def stored(self, node: Node) -> Columns:
        """Gives a table its real name, and returns its columns."""
        written = tree.table_of(node)
        real, columns = self.find(written)
        if columns is None:
            raise SqlError(f"there is no table or view {written.label}", position=tree.position(node))
        self.tables[written] = columns
        tree.rename_table(node, real)
        return columns

    def _values(self, node: Node, scope: Scope) -> Columns:
        self.value(node, scope, is_query=False)
        columns = []
        for index, cells in enumerate(zip(*(row.expressions for row in node.expressions), strict=False)):
            kind = oracle.united_type(*sorted({type_of(cell) for cell in cells}))
            for cell in cells:
                convert(cell, kind)
            columns.append(Column(f"col{index}", kind))
        return tuple(columns)

    def joins(self, owner: Node, fields: Fields, scope: Scope) -> Fields:
        """Binds the joins that follow a source, and returns what `*` then gives."""
        before = scope.fields
        for join in owner.args.get("joins") or ():
            scope.fields = before.then(fields)
            known = dict(scope.sources)
            node, right = self.source(join.this, scope)
            join.set("this", node)
            scope.fields = scope.fields.then(right)
            if join.args.get("on"):
                self.value(join.args["on"], scope)
            joined = implied.join_on_names(join, fields, right)
            if join.kind in ("SEMI", "ANTI"):
                scope.sources = known
            else:
                fields = joined
        scope.fields = before
        return fields

    def _select(self, select: Node, scope: Scope) -> None:
        if select.args.get("sample"):
            raise tree.refuse("USING SAMPLE", select.args["sample"])
        if first := select.args.get("from_"):
            node, fields = self.source(first.this, scope)
            first.set("this", node)
            scope.fields = self.joins(select, fields, scope)
        implied.inline_windows(select)
        projections = [each for written in select.expressions for each in stars.expand(written, scope)]
        select.set("expressions", [])
        for index, projection in enumerate(projections):
            value = projection.unalias()
            is_name = isinstance(tree.bare(value), exp.Column) and not projection.alias
            label = projection.alias or (
                implied.spelling(tree.bare(value), scope) if is_name else f"_column_{index + 1}"
            )
            select.append("expressions", field := tree.named(value, label))
            self.value(value, scope)
            if projection.alias:
                scope.aliases[label.lower()] = field.this
        if where := select.args.get("where"):
            where.set("this", tree.both(*(each.unalias() for each in stars.expand(where.this, scope))))
            self.value(where, scope)
        self._group(select, scope)
        if any(map(select.args.get, ("having", "qualify", "order", "distinct"))):
            winning = implied.winning_aliases(select, scope)
            for clause in filter(None, map(select.args.get, ("having", "qualify"))):
                self._after_grouping(clause, winning, scope)
            self._order(select, winning, scope)
        for key in ("limit", "offset"):
            if clause := select.args.get(key):
                options = clause.args.get("limit_options")
                if options and (options.args.get("percent") or options.args.get("with_ties")):
                    raise tree.refuse("a LIMIT by percentage or WITH TIES", clause)
                self.value(clause, scope)

    def _group(self, select: Node, scope: Scope) -> None:
        if not (group := select.args.get("group")):
            return
        if group.args.pop("all", None):
            group.set(
                "expressions", [key.copy() for field in select.expressions for key in implied.ungrouped(field.this)]
            )
            if not group.expressions:
                group.pop()
            return
        for key in tree.group_keys(group):
            if isinstance(number := tree.constant(key), int):
                key.replace(implied.projection(select, number, key))
            else:
                self.value(key, scope)

    def _after_grouping(self, clause: Node, winning: set[str], scope: Scope) -> None:
        for node in list(clause.walk(prune=lambda each: tree.is_aggregate(each) or isinstance(each, tree.QUERIES))):
            if isinstance(node, exp.Column) and not node.table and node.name.lower() in winning:
                node.replace(self._copy(scope.aliases[node.name.lower()], node))
        self.value(clause, scope)

    def _order(self, select: Node, winning: set[str], scope: Scope) -> None:
        order = select.args.get("order")
        if order and isinstance((first := order.expressions[0]).this, exp.Var):
            numbers = range(1, len(select.expressions) + 1)
            order.set("expressions", [exp.Ordered(**{**first.args, "this": exp.Literal.number(n)}) for n in numbers])
        keys = [*(each.this for each in tree.sort_keys(select)), *tree.distinct_keys(select)]
        positions = {field.alias.lower(): number for number, field in enumerate(select.expressions, 1)}
        for key in keys:
            plain = tree.bare(key)
            is_output = isinstance(plain, exp.Column) and not plain.table and plain.name.lower() in positions
            if isinstance(number := positions[plain.name.lower()] if is_output else tree.constant(key), int):
                key.replace(implied.projection(select, number, key))
            else:
                self._after_grouping(tree.swap(key, lambda node: exp.Paren(this=node)), winning, scope)
        for key in tree.sort_keys(select):
            key.set("this", tree.bare(key.this))

    def value(self, root: Node, scope: Scope, *, is_query: bool = True) -> None:
        """Binds an expression in place."""
        pending = [root] if is_query else list(root.iter_expressions())
        while pending:
            node = pending.pop()
            if node.meta.get("bound") or (isinstance(node, exp.Column) and "type" in node.meta):
                continue
            if isinstance(node, exp.Column) and not node.is_star:
                node.replace(self._column(node, scope))
            elif isinstance(node, exp.Anonymous) and isinstance(seq_get(node.expressions, 1), exp.Lambda):
                self._higher_order(node, scope)
            elif isinstance(node, exp.Select | exp.SetOperation | exp.Pivot | exp.Values):
                tree.swap(node, lambda query: self.query(query, scope))
            elif isinstance(node, exp.Columns | exp.Column | exp.Lambda) or _is_stray_star(node):
                raise tree.refuse("a lambda" if isinstance(node, exp.Lambda) else "COLUMNS(...) or * here", node)
            else:
                pending.extend(node.iter_expressions())

    def _column(self, column: exp.Column, scope: Scope) -> Node:
        """In `a.b`, a is a source, or else a struct: a column sooner than a lambda's parameter."""
        try:
            return self._copy(scope.find(column), column)
        except SqlError:
            if not (path := [part.copy() for part in column.parts[-2::-1]]):
                raise
            owner, rows = exp.Column(**dict(zip(("this", "table", "db"), path, strict=False))), scope
            while rows.outer and rows.fields and tree.is_call(rows.fields[0].value, tree.VARIABLE):
                rows = rows.outer
            for each in (rows, scope):
                with suppress(SqlError):
                    return tree.call("struct_extract", self._column(owner, each), exp.Literal.string(column.name))
            raise

    def _higher_order(self, call: Node, scope: Scope) -> None:
        """A lambda takes an item and its position. That of list_reduce() takes the result so far before those."""
        for argument in [each for each in call.expressions if not isinstance(each, exp.Lambda)]:
            self.value(argument, scope)
        items, function, *start = call.expressions
        kinds = [type_of(items).removesuffix("[]"), "BIGINT"]
        if call.name == "list_reduce":
            first = type_of(start[0]) if start else kinds[0]
            is_widened = family(first) == family(kinds[0]) == "number"
            kinds.insert(0, oracle.united_type(first, kinds[0]) if is_widened else first)
        inner, parameters = scope.inner(), list[Field]()
        for parameter, kind in zip(list(function.expressions), kinds, strict=False):
            name = inner.fresh("_x")
            parameters.append(Field(parameter.name, tree.typed_call(tree.VARIABLE, kind, exp.Var(this=name))))
            parameter.replace(tree.typed(exp.Var(this=name), kind))
        inner.fields = Fields(parameters)
        self.value(function.this, inner)
        function.meta["bound"] = True

    def _copy(self, meaning: Node, written: Node) -> Node:
        self._copied += sum(1 for _ in meaning.walk()) - 3
        if self._copied > MAX_COPIED_NODES:
            raise tree.refuse("so long a chain of aliases that use each other", written)
        copy = tree.grouped(meaning.copy())
        copy.meta["start"] = written.this.meta.get("start")
        return copy


def _rename(query: Node, names: list[str]) -> Columns:
    """Gives a query's first columns these names, and makes all its names distinct."""
    fields = tree.branches(query)[0].expressions
    for field, name in zip(fields, distinct_names([*names, *(f.alias for f in fields[len(names) :])]), strict=False):
        field.set("alias", tree.name(name))
    return outputs(query)


def _is_stray_star(node: Node) -> bool:
    return isinstance(node, exp.Star) and not (node.parent and tree.is_call(node.parent, "count"))
