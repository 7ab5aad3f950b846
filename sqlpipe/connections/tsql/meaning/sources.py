"""Writes what follows FROM."""

from abc import ABC
from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.functions import tables
from sqlpipe.connections.tsql.meaning.conversions import unify
from sqlpipe.connections.tsql.meaning.expressions import ExpressionTranslator, is_aggregate
from sqlpipe.connections.tsql.meaning.scopes import Environment, Origin, Range, Relation, Scope, Stored, column_type
from sqlpipe.connections.tsql.meaning.values import Value, typed
from sqlpipe.connections.tsql.syntax.tree import (
    Derived,
    Expr,
    Item,
    Join,
    Joined,
    Named,
    Pivot,
    Query,
    Select,
    Source,
    TableFunction,
)
from sqlpipe.spec.errors import SqlError

_LATERAL = {"CROSS APPLY": "CROSS JOIN LATERAL {}", "OUTER APPLY": "LEFT JOIN LATERAL {} ON TRUE"}
Written = tuple[str, list[Range]]


class SourceTranslator(ExpressionTranslator, ABC):
    def __init__(self, environment: Environment, *, changes_rows: bool = False) -> None:
        super().__init__(environment)
        self.changes_rows = changes_rows
        """Whether relations carry the ids of their rows."""

    def sources(self, sources: list[Source], outer: Scope | None) -> tuple[str, Scope]:
        written = [self.source(source, outer) for source in sources]
        scope = Scope([each for _, ranges in written for each in ranges], outer)
        return "\nFROM " * bool(sources) + ", ".join(sql for sql, _ in written), scope

    def source(self, source: Source, outer: Scope | None) -> Written:
        match source:
            case Named():
                return self._named(source)
            case Derived(rows=Query() as query):
                return self._derived(self.query(query, outer), source.alias, source.columns)
            case Derived(rows=list() as rows):
                return self._derived(self._rows(rows, Scope(outer=outer)), source.alias, source.columns)
            case TableFunction():
                return self._derived(self._function(source, Scope(outer=outer)), source.alias, source.columns)
            case Pivot():
                return self._derived(self.query(Query(self._pivot(source, outer)), outer), source.alias, [])
        assert isinstance(source, Joined)
        return self._joined(source, outer)

    def _joined(self, joined: Joined, outer: Scope | None) -> Written:
        sql, ranges = self.source(joined.first, outer)
        for join in joined.joins:
            sees_left = join.kind in _LATERAL and not isinstance(join.source, Named)
            right, more = self.source(join.source, Scope(ranges, outer) if sees_left else outer)
            ranges = [*ranges, *more]
            right = f"({right})" if isinstance(join.source, Joined) else right
            if join.on:
                sql += f"\n{join.kind} {right} ON {self.test(join.on, Scope(ranges, outer))}"
            else:
                form = _LATERAL.get(join.kind, "CROSS JOIN {}")
                sql += "\n" + (form if sees_left else form.replace("LATERAL ", "")).format(right)
        return sql, ranges

    def _named(self, named: Named) -> Written:
        if len(named.name) == 1 and (cte := self.ctes.get(named.name[0].lower())):
            name, relation = cte()
            alias = self.alias()
            return f"{name} AS {alias}", [self._range(relation, alias, named.alias or named.name[0])]
        try:
            stored = self.environment.stored(named.name)
        except SqlError as error:
            error.position = named.at
            raise
        schema = stored.table and stored.table.schema
        qualifier = (named.alias,) if named.alias else (schema or "dbo", named.name[-1])
        return f"{stored.sql} AS {(alias := self.alias())}", [self.range_of(stored, alias, qualifier)]

    def range_of(self, stored: Stored, alias: str, qualifier: tuple[str, ...]) -> Range:
        fields = [(column.name, Value(f"{alias}.{column.sql}", column.type)) for column in stored.columns]
        shown = {value.sql: column for (_, value), column in zip(fields, stored.columns, strict=True)}
        is_changeable = self.changes_rows and stored.is_table
        return Range(qualifier, fields, Origin(stored, self.engine("row id", alias), shown) if is_changeable else None)

    def _derived(self, relation: Relation, name: str, columns: list[str]) -> Written:
        relation, alias = self.renamed(relation, columns), self.alias()
        return f"({self.inner_sql(relation)}) AS {alias}", [self._range(relation, alias, name)]

    def renamed(self, relation: Relation, columns: list[str]) -> Relation:
        if columns and len(columns) != len(relation.values):
            raise Failure(8158, f"{len(relation.values)} columns are given {len(columns)} names.")
        return replace(relation, names=columns or relation.names)

    def inner_sql(self, relation: Relation) -> str:
        """As a table inside the statement, with what its rows carry beside their columns."""
        carried = [f"{relation.origin.row_id} AS row_id"] if relation.origin else []
        carried += [f"{relation.depth} AS depth"] if relation.depth else []
        return replace(relation, values=[self.definite(value) for value in relation.values]).sql(None, *carried)

    def definite(self, value: Value) -> Value:
        """A bare NULL is an int."""
        return typed("NULL", types.INT, self.engine) if value.type == types.NULL else value

    def _range(self, relation: Relation, alias: str, name: str) -> Range:
        seen = relation.seen_as(alias)
        if origin := relation.origin:
            pairs = zip(seen, relation.values, strict=True)
            shown = {
                outside.sql: origin.columns[inside.sql] for outside, inside in pairs if inside.sql in origin.columns
            }
            origin = Origin(origin.stored, f"{alias}.row_id", shown)
        return Range((name,), list(zip(relation.names, seen, strict=True)), origin, relation.depth and f"{alias}.depth")

    def _rows(self, rows: list[list[Expr]], scope: Scope) -> Relation:
        if len({len(row) for row in rows}) != 1:
            raise Failure(10709, "The number of columns for each row in a table value constructor must be the same.")
        columns = [
            unify(self.engine, [self.value(node, scope) for node in column]) for column in zip(*rows, strict=True)
        ]
        return self.constants([list(row) for row in zip(*columns, strict=True)])

    def constants(self, rows: list[list[Value]]) -> Relation:
        """Rows whose columns each have one type."""
        alias = self.alias()
        listed = ", ".join(f"({', '.join(self.definite(value).sql for value in row)})" for row in rows)
        names = [f"c{index}" for index in range(len(rows[0]))]
        seen = [Value(f"{alias}.{name}", column_type(value.type)) for name, value in zip(names, rows[0], strict=True)]
        return Relation([""] * len(names), seen, f" FROM (VALUES {listed}) AS {alias}({', '.join(names)})")

    def _function(self, function: TableFunction, scope: Scope) -> Relation:
        if "." in function.call.text and isinstance(own := self.environment.call(self, function.call, scope), Relation):
            return replace(own, origin=None)
        if not (build := tables.TABLE.get(function.call.text)):
            raise refuse(f"{function.call.text} as a table", function.call.at)
        columns, sql = build(self.engine, [self.value(arg, scope) for arg in function.call.args], function.shape)
        return Relation(list(columns), list(columns.values()), f" FROM {sql}")

    def _pivot(self, pivot: Pivot, outer: Scope | None) -> Select:
        """The plain SELECT that a PIVOT or UNPIVOT stands for."""
        at, value, label = pivot.value.at, pivot.value, pivot.label
        if label.kind != "column" or not (value.kind == "column" if pivot.is_reverse else is_aggregate(value)):
            raise refuse("this form of PIVOT or UNPIVOT", at)
        used = pivot.columns if pivot.is_reverse else [n.name[-1] for n in (*value.walk(), label) if n.kind == "column"]
        kept = [
            Item(Expr("column", at, name=(*each.qualifier, name)))
            for each in self.source(pivot.source, outer)[1]
            for name, _ in each.fields
            if name.lower() not in map(str.lower, used)
        ]
        if pivot.is_reverse:
            rows = [[Expr("column", at, name=(name,)), Expr("nstring", at, name)] for name in pivot.columns]
            made = [Expr("column", at, name=("unpivot", node.name[-1])) for node in (value, label)]
            pairs = Derived(rows, "unpivot", [node.name[-1] for node in made])
            has_value = Expr("not", at, args=[Expr("is_null", at, args=made[:1])])
            source = Joined(pivot.source, [Join("CROSS APPLY", pairs)])
            return Select([*kept, *map(Item, made)], sources=[source], where=has_value)

        def cell(name: str) -> Item:
            is_chosen = Expr("compare", at, "=", [label, Expr("nstring", at, name)])
            return Item(
                replace(value, args=[Expr("case", at, args=[is_chosen, value.args[0], Expr("null", at)])]), name
            )

        return Select([*kept, *map(cell, pivot.columns)], sources=[pivot.source], group=[item.value for item in kept])
