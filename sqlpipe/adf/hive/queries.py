"""Compiles a query of HiveQL into DuckDB's SQL."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from sqlpipe.adf.dataflow.expressions import cast, common_type
from sqlpipe.adf.dataflow.expressions.compiler import MAX_SQL
from sqlpipe.adf.dataflow.expressions.terms import fill
from sqlpipe.adf.dataflow.scope import Field, Surroundings, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive import syntax
from sqlpipe.adf.hive.expressions import Expressions, Groups, Rows, aggregates
from sqlpipe.adf.hive.generators import GENERATORS, makes_rows
from sqlpipe.adf.hive.metastore import Metastore
from sqlpipe.adf.hive.partitions import pruned
from sqlpipe.adf.hive.syntax import Node, name, parts, start, words
from sqlpipe.adf.hive.tables import Table, full_name
from sqlpipe.spec.errors import nearest

Items = Sequence[tuple[str, Value]]
_NO_ORDER = Node("order", [None, None, None])
_JOINS = {",": "JOIN", "CROSS JOIN": "JOIN", "LEFT SEMI JOIN": "SEMI JOIN", "LEFT ANTI JOIN": "ANTI JOIN"}


@dataclass(frozen=True)
class Queries:
    around: Surroundings
    metastore: Metastore
    database: str
    scan: Callable[[Table], tuple[str, Items]]
    """What a table's rows come from, and its columns there."""
    ctes: Mapping[str, Callable[[], Rows]] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)

    def _column(self) -> str:
        return f'"c{next(self.numbers)}"'

    def expressions(self, fields: tuple[Field, ...] = (), outer: Expressions | None = None) -> Expressions:
        return Expressions(self.around, lambda node, around: self._ordered(*parts(node), outer=around), fields, outer)

    def project(self, items: Items, rest: str, quantifier: str = "") -> Rows:
        fields = tuple(Field(label, value.type, self._column()) for label, value in items)
        listed = ", ".join(f"{value.sql} AS {each.sql}" for (_, value), each in zip(items, fields, strict=True))
        if len(listed) + len(rest) > MAX_SQL:
            raise Mistake(f"the query's SQL is longer than the limit of {MAX_SQL:,} characters")
        return Rows(f"(SELECT {quantifier}{listed} {rest})", fields)

    def with_ctes(self, node: Node | None) -> "Queries":
        """As in Hive, each is read afresh wherever it is named."""
        queries = self
        for label, query in map(parts, parts(node) if node else ()):
            queries = replace(queries, ctes={**queries.ctes, name(label): queries._later(query)})
        return queries

    def _later(self, query: Node) -> Callable[[], Rows]:
        return lambda: self.query(query)

    def query(self, node: Node) -> Rows:
        if node.data == "values":
            rows = [[self.expressions().value(each) for each in parts(row)] for row in parts(node)]
            return self._values(rows)
        ctes, body, order = parts(node)
        return self.with_ctes(ctes)._ordered(body, order)

    def _values(self, rows: list[list[Value]]) -> Rows:
        if any(len(row) != len(rows[0]) for row in rows):
            raise Mistake("the rows of VALUES differ in length")
        kinds = [common_type(*(each.type for each in column)) for column in zip(*rows, strict=True)]
        fields = tuple(Field(f"_col{index}", kind, self._column()) for index, kind in enumerate(kinds))
        listed = ", ".join(f"({', '.join(each.sql for each in map(cast, row, kinds))})" for row in rows)
        return Rows(f"(FROM (VALUES {listed}) AS given({', '.join(each.sql for each in fields)}))", fields)

    def _ordered(self, body: Node, order: Node = _NO_ORDER, *, outer: Expressions | None = None) -> Rows:
        if body.data == "select":
            projection, source, clauses = parts(body)
            return self.select(projection, source, clauses, order, outer)
        rows = self.query(body) if body.data == "query" else self._set_operation(*parts(body))
        items = [(each.name, each.value) for each in rows.fields]
        return self.project(items, f"FROM {rows.sql}{self._order(order, self.expressions(rows.fields), items)}")

    def _set_operation(self, left: Node, operator: Node, right: Node) -> Rows:
        sides = [self._ordered(left), self._ordered(right)]
        if len(sides[0].fields) != len(sides[1].fields):
            raise Mistake(f"the two sides of {words(operator)} differ in their number of columns", at=start(operator))
        kinds = [common_type(first.type, second.type) for first, second in zip(*(s.fields for s in sides), strict=True)]
        first, second = (
            self.project(
                [(each.name, cast(each.value, kind)) for each, kind in zip(side.fields, kinds, strict=True)],
                f"FROM {side.sql}",
            )
            for side in sides
        )
        return Rows(f"({first.sql} {words(operator).replace('MINUS', 'EXCEPT')} {second.sql})", first.fields)

    def select(
        self, projection: Node, source: Node | None, clauses: Node, order: Node, outer: Expressions | None = None
    ) -> Rows:
        (is_distinct, *listed), (where, group, having, windows) = parts(projection), parts(clauses)
        rows = self._source(parts(source)[0], where) if source else Rows("(SELECT 1)", ())
        named = parts(windows) if windows else []
        scope = replace(
            self.expressions(rows.fields, outer), windows=dict(zip(map(name, named[::2]), named[1::2], strict=True))
        )
        rest = f"FROM {rows.sql}" + (f" WHERE {scope.condition(where)}" if where else "")
        is_grouped = bool(group or having or aggregates(projection))
        if is_grouped:
            scope, grouping = self._grouped(scope, group, listed)
        items = [item for index, each in enumerate(listed) for item in self._items(each, index, scope)]
        if sum(each.data == "item" and makes_rows(parts(each)[0]) for each in listed) > 1:
            raise Mistake("a select list takes one function that makes rows", "Use LATERAL VIEW.", start(projection))
        kept = f" WHERE {replace(scope, aliases=_new_names(items, rows)).condition(having)}" if having else ""
        ending = self._order(order, scope, items)
        if scope.groups:
            held = "".join(f"{sql} AS {column}, " for sql, column in scope.groups.items.items())
            rest = f"FROM (SELECT {held}count(*) {rest}{grouping}){kept}"
        return self.project(items, rest + ending, "DISTINCT " * bool(is_distinct))

    def _grouped(self, scope: Expressions, group: Node | None, listed: list[Node]) -> tuple[Expressions, str]:
        """The keys are the first that the groups hold, so GROUP BY can name them by their positions."""
        groups = Groups(self._column)
        keys, totals = (parts(group)[:-1], parts(group)[-1]) if group else ([], None)
        for key in keys:
            if key.data == "call" and name(parts(key)[0]) in ("rollup", "cube") and len(keys) == 1:
                return self._grouped(scope, Node("group", [*parts(key)[2:], parts(key)[0]]), listed)
            chosen = key if (position := _position(key, len(listed))) is None else listed[position]
            if chosen.data == "star":
                raise NotBuilt("GROUP BY the position of a *", at=start(key))
            expression = parts(chosen)[0] if chosen.data == "item" else chosen
            groups.keys[scope.shape(expression)] = groups.hold(scope.value(expression))
        positions = ", ".join(str(index + 1) for index in range(len(groups.items)))
        grouping = f" GROUP BY {f'{name(totals)}({positions})' if totals else positions}" if keys else ""
        return replace(scope, groups=groups), grouping

    def _items(self, item: Node, index: int, scope: Expressions) -> Items:
        if item.data == "star":
            fields = [each for each in scope.fields if not parts(item) or each.origin == name(parts(item)[0])]
            if not fields:
                raise Mistake(f"{''.join(f'{each}.' for each in parts(item))}* stands for no column", at=start(item))
            if scope.groups:
                return [(each.name, scope.value(Node("column", [each.origin, each.name]))) for each in fields]
            return [(each.name, each.value) for each in fields]
        expression, label = parts(item)
        if makes_rows(expression):
            return self._generated(expression, Node("names", [label]) if isinstance(label, str) else label, scope)
        if label and not isinstance(label, str):
            raise Mistake("only a function that makes rows takes several names", at=start(label))
        own = parts(expression)[-1] if expression.data in ("column", "member") else f"_c{index}"
        return [(name(label or own), scope.value(expression))]

    def _generated(self, call: Node, labels: Node | None, scope: Expressions, *, is_outer: bool = False) -> Items:
        function, _, *arguments = parts(call)
        if name(function) not in GENERATORS:
            raise NotBuilt(f"LATERAL VIEW {function}(), on DuckDB,", nearest(function, GENERATORS), start(call))
        lists = GENERATORS[name(function)](*map(scope.value, arguments))
        names = list(map(name, parts(labels)) if labels else lists)
        if len(names) != len(lists):
            raise Mistake(f"{function}() gives {len(lists)} columns, and {len(names)} are named", at=start(call))
        template = "unnest(CASE WHEN len($0) > 0 THEN $0 ELSE [NULL] END)" if is_outer else "unnest($0)"
        return [
            (label, fill(template, each.type.item, each)) for label, each in zip(names, lists.values(), strict=True)
        ]

    def _order(self, order: Node, scope: Expressions, items: Items) -> str:
        """There is one reducer here, so SORT BY orders all the rows and DISTRIBUTE BY does nothing."""
        _, sorts, limit = parts(order)
        scope = replace(scope, aliases=dict(items))

        def key(node: Node) -> str:
            position = _position(node, len(items))
            sql = (scope.value(node) if position is None else items[position][1]).sql
            return next((str(index) for index, (_, each) in enumerate(items, 1) if each.sql == sql), sql)

        if limit and not limit.isdecimal():
            raise Mistake("LIMIT takes a whole number", at=limit.start_pos)
        return (f" ORDER BY {scope.sorts(sorts, key)}" if sorts else "") + (f" LIMIT {limit}" if limit else "")

    def _source(self, node: Node, where: Node | None) -> Rows:
        """Rows that `where` rules out may be left out."""
        if node.data == "join":
            return self._join(node, where)
        if node.data == "lateral":
            inner, is_outer, call, label, labels = parts(node)
            rows = self._source(inner, where)
            items = self._generated(call, labels, self.expressions(rows.fields), is_outer=bool(is_outer))
            made = self.project(items, f"FROM {rows.sql}", "*, ")
            return Rows(made.sql, rows.fields + _under(made, label).fields)
        inner, label = parts(node)
        if node.data == "derived":
            return _under(self.query(inner), label)
        label = label or parts(inner)[-1]
        return _under(self._table(inner, name(label), where), label)

    def _join(self, node: Node, where: Node | None) -> Rows:
        left, kind, right, on = parts(node)
        join = _JOINS.get(words(kind), words(kind))
        first = self._source(left, None if join.startswith(("RIGHT", "FULL")) else where)
        second = self._source(right, where if join.startswith(("JOIN", "INNER", "RIGHT")) else None)
        fields = first.fields + second.fields
        sql = f"{first.sql} {join} {second.sql} ON {self.expressions(fields).condition(on) if on else 'TRUE'}"
        return Rows(sql, first.fields if join in ("SEMI JOIN", "ANTI JOIN") else fields)

    def _table(self, node: Node, label: str, where: Node | None) -> Rows:
        if len(parts(node)) == 1 and (cte := self.ctes.get(name(parts(node)[0]))):
            return cte()
        try:
            table = self.metastore.find(full_name(node, self.database))
            if table.view:
                return replace(self, database=table.database, ctes={}).view(syntax.parse(table.view))
        except Mistake as mistake:
            # A view's place is in another statement.
            mistake.at = start(node)
            raise
        source, items = self.scan(pruned(table, label, where, self.expressions()))
        return self.project(items, f"FROM {source}")

    def view(self, statement: Node) -> Rows:
        *_, labels, _, query = parts(statement)
        rows = self.query(query)
        names = list(map(name, parts(labels))) if labels else [each.name for each in rows.fields]
        if len(names) != len(rows.fields):
            raise Mistake(f"the view names {len(names)} columns, and its query gives {len(rows.fields)}")
        return Rows(rows.sql, tuple(each._replace(name=own) for each, own in zip(rows.fields, names, strict=True)))


def _under(rows: Rows, label: str) -> Rows:
    return Rows(rows.sql, tuple(each._replace(origin=name(label)) for each in rows.fields))


def _new_names(items: Items, rows: Rows) -> dict[str, Value]:
    taken = {each.name for each in rows.fields}
    return {label: value for label, value in items if label not in taken}


def _position(node: Node, among: int) -> int | None:
    if node.data != "number" or not (token := parts(node)[0]).isdecimal():
        return None
    if not 1 <= int(token) <= among:
        raise Mistake(f"the select list has no column {token}", at=start(node))
    return int(token) - 1
