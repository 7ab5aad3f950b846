"""Writes SELECTs for the engine."""

from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.meaning import collation
from sqlpipe.connections.tsql.meaning.conversions import as_text, convert
from sqlpipe.connections.tsql.meaning.expressions import is_aggregate
from sqlpipe.connections.tsql.meaning.scopes import Grouping, Relation, Scope
from sqlpipe.connections.tsql.meaning.sources import SourceTranslator
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.syntax.tree import Body, Compound, Expr, Item, Query, Select, Top
from sqlpipe.connections.tsql.types import Type

Keys = list[tuple[Value, bool]]
_XML_ENTITIES = {"'&'": "&amp;", "'<'": "&lt;", "'>'": "&gt;", "chr(13)": "&#x0D;"}


class QueryTranslator(SourceTranslator):
    def query(self, query: Query, outer: Scope | None) -> Relation:
        if isinstance(query.body, Select):
            return self._select(query.body, query, outer)
        relation = self.term(query.body, outer)
        if not query.order and not query.as_xml_text:
            return relation
        relation = self.wrapped(relation)
        keys = []
        for order in query.order:
            by = replace(order.by, name=order.by.name[-1:])
            if (index := _position(by, relation)) is None:
                raise Failure(104, "ORDER BY items must appear in the select list of a UNION, INTERSECT or EXCEPT.")
            keys.append((relation.values[index], order.descending))
        return self._finish(relation, keys, None, query, outer)

    def term(self, body: Body, outer: Scope | None) -> Relation:
        if not isinstance(body, Compound):
            return self.query(body if isinstance(body, Query) else Query(body), outer)
        pending, is_distinct = [self.term(body.first, outer)], False
        for operator, term in body.rest:
            if is_distinct and operator == "UNION ALL":
                pending = [self._distinct(self.stacked(pending))]
            is_distinct = operator == "UNION"
            pending.append(self.term(term, outer))
            if not operator.startswith("UNION"):
                pending = [self._compared(operator, self.stacked(pending[:-1]), pending[-1])]
        return self._distinct(self.stacked(pending)) if is_distinct else self.stacked(pending)

    def wrapped(self, relation: Relation) -> Relation:
        alias = self.alias()
        inner = self.inner_sql(replace(relation, origin=None, depth=""))
        return Relation(relation.names, relation.seen_as(alias), f" FROM ({inner}) AS {alias}")

    def converted(self, relation: Relation, kinds: list[Type]) -> Relation:
        if len(kinds) != len(relation.values):
            raise Failure(205, "All queries combined by UNION, INTERSECT or EXCEPT must have as many columns.")
        return replace(
            relation, values=[convert(self.engine, *pair) for pair in zip(relation.values, kinds, strict=True)]
        )

    def stacked(self, relations: list[Relation]) -> Relation:
        """UNION ALL."""
        if len(relations) == 1:
            return relations[0]
        columns = zip(*(relation.values for relation in relations), strict=False)
        kinds = [types.common(value.type for value in column) for column in columns]
        kinds = [replace(kind, name=kind.varying.name) if kind.is_text else kind for kind in kinds]
        alike = [self.converted(replace(relation, origin=None, depth=""), kinds) for relation in relations]
        union, alias = "\nUNION ALL ".join(f"({self.inner_sql(relation)})" for relation in alike), self.alias()
        return Relation(relations[0].names, alike[0].seen_as(alias), f" FROM ({union}) AS {alias}")

    def _distinct(self, relation: Relation) -> Relation:
        rows = self.wrapped(relation)
        return self._grouped_by_all(rows, rows.values)

    def _grouped_by_all(self, rows: Relation, values: list[Value], having: str = "") -> Relation:
        keys = ", ".join(collation.key(self.engine, value) for value in values)
        shown = [self._representative(value) for value in values]
        return Relation(rows.names[: len(values)], shown, f"{rows.rest} GROUP BY {keys}{having}")

    def _representative(self, value: Value) -> Value:
        """Of texts that are equal but not the same, SQL Server shows any. This is the same one each time."""
        return Value(self.engine("any text", value), value.type) if value.type.is_text else value

    def _compared(self, operator: str, left: Relation, right: Relation) -> Relation:
        sides = [
            replace(relation, names=[*relation.names, ""], values=[*relation.values, Value(str(side), types.INT)])
            for side, relation in enumerate((left, right))
        ]
        *values, side = (rows := self.stacked(sides)).values
        return self._grouped_by_all(rows, values, f" HAVING min({side}) = 0 AND max({side}) = {operator != 'EXCEPT':d}")

    def items(self, items: list[Item], scope: Scope) -> list[tuple[str, Value, Expr]]:
        listed = []
        for item in items:
            if (node := item.value).kind == "star":
                listed += [
                    (name, value, Expr("column", node.at, name=(name,))) for name, value in scope.star(node.name)
                ]
            else:
                listed.append((item.alias or "".join(node.name[-1:]), self.value(node, scope), node))
        return listed

    def _select(self, select: Select, query: Query, outer: Scope | None) -> Relation:
        if select.into:
            raise Rejection("T-SQL syntax: INTO belongs in the first SELECT of a statement")
        rest, scope = self.sources(select.sources, outer)
        rest += f"\nWHERE {self.test(select.where, scope)}" if select.where else ""
        written = [*(item.value for item in select.items), *(order.by for order in query.order)]
        group_by = ""
        if select.group or select.having or any(is_aggregate(node) for tree in written for node in tree.walk()):
            grouping = Grouping(self.alias(), scope)
            group_by = ", ".join(self._group(node, grouping, select) for node in select.group)
            scope = replace(scope, grouping=grouping)
        names, values, nodes = map(list, zip(*self.items(select.items, scope), strict=True))
        relation = Relation(names, values, rest)
        keys: list[tuple[int | None, Value, bool]] = []
        for order in query.order:
            index = _position(order.by, relation)
            if index is None and select.distinct:
                index = next((n for n, node in enumerate(nodes) if scope.same(order.by, node)), None)
                if index is None:
                    raise Failure(145, "ORDER BY items must appear in the select list if SELECT DISTINCT is specified.")
            keys.append((index, self.value(order.by, scope) if index is None else values[index], order.descending))
        if scope.grouping:
            having = f"\nWHERE {self.test(select.having, scope)}" if select.having else ""
            listed = ", ".join(f"{sql} AS {name}" for sql, name in scope.grouping.selected.items()) or "count(*)"
            group_by = group_by and f"\nGROUP BY {group_by}"
            relation.rest = f" FROM (SELECT {listed}{rest}{group_by}) AS {scope.grouping.alias}{having}"
        else:
            relation.origin = scope.ranges[0].origin if len(scope.ranges) == 1 else None
            relation.depth = next((each.depth for each in scope.ranges if each.depth), "")
        if select.distinct:
            relation = self._distinct(relation)
        ordered = [(value if index is None else relation.values[index], down) for index, value, down in keys]
        return self._finish(relation, ordered, select.top, query, outer)

    def _group(self, node: Expr, grouping: Grouping, select: Select) -> str:
        if node.kind == "sets":
            return f"{node.text} ({', '.join(self._group(arg, grouping, select) for arg in node.args)})"
        if not any(part.kind == "column" for part in node.walk()):
            raise Rejection("T-SQL syntax: each GROUP BY expression must contain a column", position=node.at)
        if known := [sql for written, _, sql in grouping.keys if grouping.rows.same(node, written)]:
            return known[0]
        value = self.value(node, grouping.rows)
        key, shown = collation.key(self.engine, value), self._representative(value)
        if value.type.is_text and any(each.kind == "sets" for each in select.group):
            shown = replace(shown, sql=f"CASE WHEN GROUPING({key}) = 0 THEN {shown} END")
        grouping.keys.append((node, grouping.select(shown), key))
        return key

    def _finish(self, relation: Relation, keys: Keys, top: Top | None, query: Query, outer: Scope | None) -> Relation:
        """Applies ORDER BY, TOP, OFFSET and FOR XML."""
        keys = [key for key in keys if key[0].constant is None and key[0].type != types.NULL]
        if query.as_xml_text:
            if top or query.offset or any(relation.names):
                raise refuse("FOR XML PATH('') with TOP or a named column")
            return self._concatenated(*self._with_keys(relation, keys), escapes=not query.is_xml_read_back)
        if top and (top.percent or top.ties):
            return self._ranked(*self._with_keys(relation, keys), top, outer)
        limit = top.count if top else query.fetch
        rest = f"\nORDER BY {self._order(keys)}" if keys else ""
        rest += f" LIMIT {self.count(limit, outer)}" if limit else ""
        rest += f" OFFSET {self.count(query.offset, outer)}" if query.offset else ""
        return replace(relation, rest=relation.rest + rest, is_limited=bool(limit or query.offset))

    def _order(self, keys: Keys) -> str:
        return ", ".join(collation.ordering(self.engine, *key) for key in keys)

    def count(self, node: Expr, outer: Scope | None) -> str:
        count = self.value(node, Scope(outer=outer))
        count = self.environment.settled(count, "") if count.is_variable else count
        if count.is_variable and count.constant is None and count.type.is_integer:
            raise Failure(1014, "A TOP or FETCH clause contains an invalid value.")
        return str(count.constant) if isinstance(count.constant, int) else convert(self.engine, count, types.BIGINT).sql

    def _with_keys(self, relation: Relation, keys: Keys) -> tuple[Relation, Keys]:
        """The same rows one level out, where the sort keys are plain columns."""
        width = len(relation.values)
        rows = self.wrapped(replace(relation, values=[*relation.values, *(value for value, _ in keys)]))
        seen = [(value, descending) for value, (_, descending) in zip(rows.values[width:], keys, strict=True)]
        return replace(rows, values=rows.values[:width]), seen

    def _ranked(self, rows: Relation, keys: Keys, top: Top, outer: Scope | None) -> Relation:
        rank = f"{'rank' if top.ties else 'row_number'}() OVER ({'ORDER BY ' * bool(keys)}{self._order(keys)})"
        count = self.value(top.count, Scope(outer=outer))
        wanted = f"ceil(CAST({count} AS DOUBLE PRECISION) * count(*) OVER () / 100)" if top.percent else count.sql
        ranked = self.wrapped(
            replace(rows, values=[*rows.values, Value(rank, types.BIGINT), Value(wanted, types.FLOAT)])
        )
        *values, place, last = ranked.values
        return Relation(rows.names, values, f"{ranked.rest} WHERE {place} <= {last} ORDER BY {place}", is_limited=True)

    def _concatenated(self, rows: Relation, keys: Keys, *, escapes: bool) -> Relation:
        piece = f"concat({', '.join(as_text(self.engine, value).sql for value in rows.values)})"
        for character, entity in _XML_ENTITIES.items() if escapes else ():
            piece = f"replace({piece}, {character}, '{entity}')"
        order = f" ORDER BY {self._order(keys)}" if keys else ""
        return Relation([""], [Value(f"string_agg({piece}, ''{order})", types.NVARCHAR)], rows.rest)


def _position(by: Expr, relation: Relation) -> int | None:
    """The place in the select list that an ORDER BY item names or numbers."""
    if by.kind == "number":
        if not by.text.isdecimal() or not 1 <= int(by.text[:9]) <= len(relation.values):
            raise Failure(108, f"The ORDER BY position number {by.text} is out of range.")
        return int(by.text) - 1
    names = [name.lower() for name in relation.names]
    is_named = by.kind == "column" and len(by.name) == 1 and by.name[0].lower() in names
    return names.index(by.name[0].lower()) if is_named else None
