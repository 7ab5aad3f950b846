"""Compiles an expression of HiveQL into typed DuckDB SQL. No name of the script's reaches DuckDB as code."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import compiler, literal
from sqlpipe.adf.dataflow.expressions.table import fitted
from sqlpipe.adf.dataflow.expressions.terms import fill, noted
from sqlpipe.adf.dataflow.scope import Field, Grouping, Scope, Surroundings, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive import functions
from sqlpipe.adf.hive.syntax import Node, name, parts, start, text, words
from sqlpipe.adf.hive.tables import type_of
from sqlpipe.adf.hive.text import stored_as
from sqlpipe.spec.errors import nearest

_SUFFIXES = {"l": types.LONG, "s": types.SHORT, "y": types.BYTE}
_UNITS = ("year", "month", "day", "hour", "minute", "second")


class Rows(NamedTuple):
    """What can follow FROM. Each column's SQL is a name that no other column in the statement has."""

    sql: str
    fields: tuple[Field, ...]


@dataclass
class Groups:
    """What is computed for each group, before the select list sees it."""

    column: Callable[[], str]
    keys: dict[Any, Value] = field(default_factory=dict)
    """By the shape of the expression."""
    items: dict[str, str] = field(default_factory=dict)
    """A column for each piece of SQL."""

    def hold(self, value: Value) -> Value:
        if value.sql not in self.items:
            self.items[value.sql] = self.column()
        return Value(self.items[value.sql], value.type)


@dataclass(frozen=True)
class Expressions:
    around: Surroundings
    subquery: Callable[[Node, "Expressions"], Rows]
    fields: tuple[Field, ...] = ()
    outer: "Expressions | None" = None
    groups: Groups | None = None
    aliases: Mapping[str, Value] = field(default_factory=dict)
    windows: Mapping[str, Node] = field(default_factory=dict)

    def value(self, node: Node) -> Value:
        try:
            if node.data == "column" and not parts(node)[1:] and name(parts(node)[0]) in self.aliases:
                return self.aliases[name(parts(node)[0])]
            if self.groups and self.groups.keys and (key := self.groups.keys.get(self.shape(node))):
                return key
            value: Value = getattr(self, f"_{node.data}")(*parts(node))
            if len(value.sql) > compiler.MAX_SQL:
                raise Mistake(f"the expression's SQL is longer than the limit of {compiler.MAX_SQL:,} characters")
        except Mistake as mistake:
            mistake.at = mistake.at or start(node)
            raise
        return value

    def condition(self, node: Node) -> str:
        return fitted(self.value(node), "boolean", "a condition").sql

    def shape(self, node: Any) -> Any:
        """The same for two spellings of one expression."""
        if node is None or isinstance(node, str):
            return node if node is None or node[0] in "'\"" else node.lower()
        if node.data == "column" and (found := self._field([name(each) for each in parts(node)])):
            return found[0].sql, *found[1]
        return str(node.data), *map(self.shape, parts(node))

    def sorts(self, node: Node, key: Callable[[Node], str] | None = None) -> str:
        """NULL is the least of values."""
        written = []
        for expression, direction, nulls in map(parts, parts(node)):
            way = name(direction or "asc")
            sql = key(expression) if key else self.value(expression).sql
            written.append(f"{sql} {way} NULLS {name(nulls or ('first' if way == 'asc' else 'last'))}")
        return ", ".join(written)

    def apply(self, function: str, *operands: Value, grouping: Grouping | None = None) -> Value:
        return compiler.call(functions.find(function), function, operands, Scope(self.around, grouping=grouping))

    def _field(self, path: list[str]) -> tuple[Field, list[str]] | None:
        """A column, and the members that are then taken from it."""
        qualified = [each for each in self.fields if [each.origin, each.name] == path[:2]]
        found = qualified or [each for each in self.fields if each.name == path[0]]
        if found[1:]:
            raise Mistake(f"more than one column is called '{found[0].name}'", "Put its table's name before it.")
        return (found[0], path[2 if qualified else 1 :]) if found else None

    def _column(self, *tokens: str) -> Value:
        path = list(map(name, tokens))
        if found := self._field(path):
            value, members = found[0].value, found[1]
            if self.groups:
                if (value.sql,) not in self.groups.keys:
                    raise Mistake(f"'{'.'.join(path)}' is neither in GROUP BY nor inside an aggregate")
                value = self.groups.keys[value.sql,]
            for member in members:
                value = self.apply(".", value, literal(member))
            return value
        if path in (["current_date"], ["current_timestamp"]):
            return self.apply(path[0])
        if self.outer:
            return self.outer._column(*tokens)
        raise Mistake(f"unknown column '{'.'.join(path)}'", nearest(path[-1], (each.name for each in self.fields)))

    def _number(self, token: str) -> Value:
        digits = token.lower().rstrip("lsybd")
        suffix = token.lower()[len(digits) :]
        if suffix == "d" or ("e" in digits and not suffix):
            return literal(float(digits))
        return (
            literal(int(digits), _SUFFIXES.get(suffix))
            if digits.isdecimal() and suffix != "bd"
            else literal(Decimal(digits))
        )

    def _text(self, *tokens: str) -> Value:
        return literal("".join(map(text, tokens)))

    def _constant(self, token: str) -> Value:
        return literal({"null": None, "true": True, "false": False}[name(token)])

    def _typed_text(self, kind: str, token: str) -> Value:
        if name(kind) not in ("date", "timestamp"):
            raise Mistake(f"an operator or a comma is missing after '{kind}'")
        return literal(text(token), types.Type(name(kind)))

    def _cast(self, operand: Node, kind: Node) -> Value:
        value, to = self.value(operand), type_of(kind)
        if value.type.parts and not to.parts:
            raise Mistake(f"{value.type} cannot be converted to {to}")
        return stored_as(value, to)

    def _any_of(self, *operands: Node) -> Value:
        return self.apply("or", *map(self.value, operands))

    def _all_of(self, *operands: Node) -> Value:
        return self.apply("and", *map(self.value, operands))

    def _negated(self, operand: Node) -> Value:
        return self.apply("not", self.value(operand))

    def _unless(self, is_negated: str | None, value: Value) -> Value:
        return self.apply("not", value) if is_negated else value

    def _unary(self, sign: str, operand: Node) -> Value:
        return self.apply("negative" if sign == "-" else "positive", self.value(operand))

    def _binary(self, left: Node, operator: str, right: Node) -> Value:
        return self.apply(name(operator), self.value(left), self.value(right))

    def _later(self, time: Node, sign: str, count: str, unit: str) -> Value:
        number, part = count.strip("'\""), name(unit).removesuffix("s")
        if part not in _UNITS or not re.fullmatch(r"-?\d{1,9}", number):
            raise NotBuilt(f"INTERVAL {count} {unit}")
        value = fitted(self.value(time), "datetime", "what an interval is added to")
        kind = value.type if part in _UNITS[:3] else types.TIMESTAMP
        return fill(f"CAST($0 {sign} INTERVAL ({number}) {part} AS {kind.sql})", kind, value)

    def _matches(self, left: Node, is_negated: str | None, operator: str, right: Node) -> Value:
        return self._unless(is_negated, self._binary(left, operator, right))

    def _between(self, operand: Node, is_negated: str | None, low: Node, high: Node) -> Value:
        ends = self._binary(operand, ">=", low), self._binary(operand, "<=", high)
        return self._unless(is_negated, self.apply("and", *ends))

    def _among(self, operand: Node, is_negated: str | None, _: str, *choices: Node) -> Value:
        return self._unless(is_negated, functions.among(self.value(operand), *map(self.value, choices)))

    def _is(self, operand: Node, is_negated: str | None, what: str) -> Value:
        return self._unless(is_negated, Value(f"({self.value(operand).sql} IS {what.upper()})", types.BOOLEAN))

    def _only_column(self, query: Node) -> tuple[Value, str]:
        rows = self.subquery(query, self)
        if rows.fields[1:]:
            raise Mistake(f"this subquery must give one column, and gives {len(rows.fields)}")
        return rows.fields[0].value, rows.sql

    def _among_rows(self, operand: Node, is_negated: str | None, _: str, query: Node) -> Value:
        column, source = self._only_column(query)
        left, right = functions.compared(self.value(operand), column)
        return self._unless(is_negated, Value(f"({left.sql} IN (SELECT {right.sql} FROM {source}))", types.BOOLEAN))

    def _exists(self, query: Node) -> Value:
        return Value(f"EXISTS (SELECT 1 FROM {self.subquery(query, self).sql})", types.BOOLEAN)

    def _subquery(self, *given: Node) -> Value:
        column, source = self._only_column(Node("subquery", list(given)))
        return Value(f"(SELECT {column.sql} FROM {source})", column.type)

    def _case(self, subject: Node | None, *rest: Node) -> Value:
        given = []
        for when, then in zip(rest[:-1:2], rest[1::2], strict=True):
            given += [self._binary(subject, "=", when) if subject else self.value(when), self.value(then)]
        return self.apply("case", *given, *([self.value(rest[-1])] if rest[-1] else []))

    def _index(self, owner: Node, key: Node) -> Value:
        return self._binary(owner, "[", key)

    def _member(self, owner: Node, member: str) -> Value:
        return self.apply(".", self.value(owner), literal(name(member)))

    def _call(self, token: str, is_distinct: str | None, *arguments: Node) -> Value:
        function = name(token) + " distinct" * bool(is_distinct)
        if not (step := functions.find(function).step):
            return self.apply(function, *map(self.value, arguments))
        if step == "window" or not self.groups:
            raise Mistake(f"{token}() needs OVER" if step == "window" else f"the aggregate {token}() cannot stand here")
        inside = replace(self, groups=None, aliases={})
        return self.groups.hold(self.apply(function, *map(inside.value, arguments), grouping=Grouping()))

    def _over(self, call: Node, window: Node | str) -> Value:
        token, is_distinct, *arguments = parts(call)
        function = name(token) + " distinct" * bool(is_distinct)
        if not functions.find(function).step:
            raise Mistake(f"{token}() takes no OVER")
        if isinstance(window, str) and name(window) not in self.windows:
            raise Mistake(f"unknown window '{window}'", nearest(window, self.windows))
        keys, sorts, frame = parts(self.windows[name(window)] if isinstance(window, str) else window)
        over = f"PARTITION BY {', '.join(self.value(each).sql for each in parts(keys))}" if keys else ""
        over += f" ORDER BY {self.sorts(sorts)}" if sorts else ""
        grouping = Grouping(over=over, frame=words(frame) if frame else "")
        value = self.apply(function, *map(self.value, arguments), grouping=grouping)
        return noted(value, reads=frozenset([f"{token}()"]))


def aggregates(node: Any) -> bool:
    """Whether it has an aggregate of this query's own rows."""
    if node is None or isinstance(node, str) or node.data == "subquery":
        return False
    if node.data == "over":
        return any(map(aggregates, [*parts(parts(node)[0]), parts(node)[1]]))
    function = functions.table().get(name(parts(node)[0])) if node.data == "call" else None
    return bool(function and function.step) or any(map(aggregates, parts(node)))
