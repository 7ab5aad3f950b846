"""Writes expressions for the engine."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, Rejection, refuse
from sqlpipe.connections.tsql.functions import SCALARS, system
from sqlpipe.connections.tsql.functions.aggregates import AGGREGATES, WINDOWS, Call
from sqlpipe.connections.tsql.meaning import collation, operators, values
from sqlpipe.connections.tsql.meaning.conversions import as_text, convert, unify
from sqlpipe.connections.tsql.meaning.scopes import Environment, Relation, Scope
from sqlpipe.connections.tsql.meaning.values import NOTHING, Value, condition
from sqlpipe.connections.tsql.syntax.tree import Expr, Query, Window
from sqlpipe.connections.tsql.types import CONDITION, NULL
from sqlpipe.spec.errors import SqlError

MAX_SQL = 8_000_000


def is_aggregate(node: Expr) -> bool:
    return node.kind == "call" and node.text in AGGREGATES and not node.over


class ExpressionTranslator(ABC):
    def __init__(self, environment: Environment) -> None:
        self.environment, self.engine = environment, environment.engine
        self.ctes: dict[str, Callable[[], tuple[str, Relation]]] = {}
        self._aliases = itertools.count(1)

    @abstractmethod
    def query(self, query: Query, outer: Scope | None) -> Relation: ...

    def alias(self) -> str:
        return f"t{next(self._aliases)}"

    def value(self, node: Expr, scope: Scope) -> Value:
        if (value := self._translate(node, scope)).type == CONDITION:
            raise Rejection("T-SQL syntax: a condition stands where a value should; wrap it in CASE", position=node.at)
        return value

    def test(self, node: Expr, scope: Scope) -> str:
        if (value := self._translate(node, scope)).type != CONDITION:
            raise Rejection("T-SQL syntax: a value stands where a condition should; compare it", position=node.at)
        return value.sql

    def _translate(self, node: Expr, scope: Scope) -> Value:
        try:
            value: Value = self._group_key(node, scope) or getattr(self, f"_{node.kind}")(node, scope)
            if len(value.sql) > MAX_SQL:
                raise refuse(f"an expression that grows past {MAX_SQL:,} characters")
        except SqlError as error:
            error.position = node.at if error.position is None else error.position
            raise
        return value

    def _group_key(self, node: Expr, scope: Scope) -> Value | None:
        keys = scope.grouping.keys if scope.grouping and node.kind != "column" else ()
        return next((value for written, value, _ in keys if scope.same(node, written)), None)

    def _null(self, node: Expr, scope: Scope) -> Value:
        return NOTHING

    def _number(self, node: Expr, scope: Scope) -> Value:
        return values.number(node.text, self.engine)

    def _string(self, node: Expr, scope: Scope) -> Value:
        return values.text(node.text, is_unicode=node.kind == "nstring")

    _nstring = _string

    def _binary(self, node: Expr, scope: Scope) -> Value:
        return Value(self.engine("from hex", f"'{'0' * (len(node.text) % 2)}{node.text[2:]}'"), types.VARBINARY)

    def _default(self, node: Expr, scope: Scope) -> Value:
        raise Rejection(f"T-SQL syntax: {'*' if node.kind == 'star' else node.kind.upper()} cannot stand here")

    _star = _sets = _default

    def _variable(self, node: Expr, scope: Scope) -> Value:
        return self.environment.variable(node.text)

    def _column(self, node: Expr, scope: Scope) -> Value:
        return scope.resolve(node.name)

    def _unary(self, node: Expr, scope: Scope) -> Value:
        return operators.unary(self.engine, node.text, self.value(node.args[0], scope))

    def _operator(self, node: Expr, scope: Scope) -> Value:
        # A long sum leans left, and is walked without recursion.
        chain = [node]
        while (first := chain[-1].args[0]).kind == "operator" and not self._group_key(first, scope):
            chain.append(first)
        total = self.value(first, scope)
        for step in reversed(chain):
            right = self.value(step.args[1], scope)
            result = operators.binary(self.engine, step.text, total, right)
            total = replace(result, is_variable=total.is_fixed and right.is_fixed)
        return total

    def _collate(self, node: Expr, scope: Scope) -> Value:
        value = as_text(self.engine, self.value(node.args[0], scope))
        return replace(value, type=collation.check(replace(value.type, collation=node.text)))

    def _cast(self, node: Expr, scope: Scope) -> Value:
        value, *style = (self.value(arg, scope) for arg in node.args)
        if style and not style[0].known("a CONVERT style").isdecimal():
            raise refuse(f"CONVERT style {style[0].constant}")
        number = int(style[0].known("")) if style else None
        result = convert(self.engine, value, node.type, number, lenient=node.text.startswith("TRY"))
        return replace(result, is_variable=value.is_fixed)

    def _case(self, node: Expr, scope: Scope) -> Value:
        tests = [self.test(arg, scope) for arg in node.args[:-1:2]]
        results = [self.value(arg, scope) for arg in (*node.args[1::2], node.args[-1])]
        *results, otherwise = unify(self.engine, results)
        branches = " ".join(f"WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=True))
        return Value(f"CASE {branches} ELSE {otherwise} END", otherwise.type)

    def _logic(self, node: Expr, scope: Scope) -> Value:
        return condition(f" {node.text} ".join(self.test(arg, scope) for arg in node.args))

    def _not(self, node: Expr, scope: Scope) -> Value:
        return condition(f"NOT {self.test(node.args[0], scope)}")

    def _is_null(self, node: Expr, scope: Scope) -> Value:
        return condition(f"{self.value(node.args[0], scope)} IS NULL")

    def _compare(self, node: Expr, scope: Scope) -> Value:
        return operators.compare(self.engine, node.text, *(self.value(arg, scope) for arg in node.args))

    def _like(self, node: Expr, scope: Scope) -> Value:
        return operators.like(self.engine, *(self.value(arg, scope) for arg in node.args))

    def _in(self, node: Expr, scope: Scope) -> Value:
        subject, *choices = operators.comparable(self.engine, [self.value(arg, scope) for arg in node.args])
        return condition(f"{subject} IN ({', '.join(choices)})")

    def _exists(self, node: Expr, scope: Scope) -> Value:
        assert node.query
        return condition(f"EXISTS ({self.query(node.query, scope).sql()})")

    def _one_column(self, node: Expr, scope: Scope) -> Relation:
        assert node.query
        if len((relation := self.query(node.query, scope)).values) != 1:
            raise Failure(116, "Only one expression can be in the select list of a subquery without EXISTS.")
        return relation

    def _subquery(self, node: Expr, scope: Scope) -> Value:
        relation = self._one_column(node, scope)
        return Value(f"({relation.sql()})", relation.seen_as("")[0].type)

    def _quantified(self, node: Expr, scope: Scope) -> Value:
        relation, alias = self._one_column(node, scope), self.alias()
        sides = [self.value(node.args[0], scope), relation.seen_as(alias)[0]]
        if relation.values[0].type == NULL:
            sides[1] = NOTHING
        left, right = operators.comparable(self.engine, sides, ordered=operators.is_ordering(node.text))
        right = f"CAST(NULL AS {self.engine.storage(sides[0].type)})" if right == "NULL" else right
        return condition(f"{left} {node.text} (SELECT {right} FROM ({relation.sql()}) AS {alias})")

    def _call(self, node: Expr, scope: Scope) -> Value:
        name = node.text
        if name in AGGREGATES or name in WINDOWS:
            return self._aggregate(node, scope)
        if node.over or node.within or node.distinct:
            raise Rejection(f"T-SQL syntax: {name} is not an aggregate or window function")
        if name in ("GROUPING", "GROUPING_ID"):
            return self._grouping(node, scope)
        if "." in name:
            if not isinstance(own := self.environment.call(self, node, scope), Value):
                raise Failure(4121, f"{name} gives a table, so it belongs in FROM.")
            return own
        arguments = [self.value(arg, scope) for arg in node.args]
        if name in system.TABLE:
            return self._fact(name, arguments)
        if name == "_SQLPIPE_NEW_ROWS":
            return condition(self.environment.new_rows(arguments[0].sql))
        if name not in SCALARS:
            raise refuse(f"the function {name}")
        result = SCALARS[name](self.engine, name, arguments)
        is_fixed = all(value.is_fixed for value in arguments)
        return replace(result, is_variable=is_fixed and bool(arguments))

    def _fact(self, name: str, arguments: list[Value]) -> Value:
        kind, answer = system.TABLE[name]
        known = [self.environment.settled(value, f"an argument of {name}").constant for value in arguments]
        try:
            fact = None if None in known else answer(self.environment, *map(str, known))
        except TypeError:
            raise refuse(f"{name} with {len(arguments)} arguments") from None
        return values.constant(None if fact is None else str(fact), kind, self.engine)

    def _grouping(self, node: Expr, scope: Scope) -> Value:
        keys = scope.grouping.keys if scope.grouping else []
        chosen = [next((sql for written, _, sql in keys if scope.same(arg, written)), "") for arg in node.args]
        if not scope.grouping or not chosen or not all(chosen):
            raise Failure(8161, f"An argument of {node.text} does not match any expression in the GROUP BY clause.")
        return scope.grouping.select(values.typed(f"GROUPING({', '.join(chosen)})", types.INT, self.engine))

    def _aggregate(self, node: Expr, scope: Scope) -> Value:
        least, most, build = (AGGREGATES | WINDOWS)[node.text]
        if not least <= len(node.args) <= most or (node.text in WINDOWS and not node.over):
            raise Rejection(f"T-SQL syntax: {node.text} has the wrong number of arguments, or lacks OVER")
        columns = [part for part in node.walk() if part.kind == "column"]
        if scope.outer and columns and not node.over and not any(scope.find(column.name) for column in columns):
            if not scope.outer.grouping:
                scope.resolve(columns[0].name)
            raise refuse("an aggregate of an outer query's column")
        if not node.over and not scope.grouping:
            raise Failure(147, f"The aggregate {node.text} may not appear here.")
        rows = scope.grouping.rows if scope.grouping and not node.over else scope
        is_count_of_rows = node.text.startswith("COUNT") and node.args[0].kind == "star"
        arguments = [Value("*", types.INT)] if is_count_of_rows else [self.value(arg, rows) for arg in node.args]
        within = [(self.value(order.by, rows), order.descending) for order in node.within]
        call = Call(self.engine, node.text, arguments, node.distinct, within)
        if node.over:
            return build(replace(call, over=self._window(node.over, scope), ignores_nulls=node.over.ignores_nulls))
        assert scope.grouping
        return scope.grouping.select(build(call))

    def _window(self, window: Window, scope: Scope) -> str:
        if window.base:
            raise refuse(f"the window {window.base}, outside the select list of a query that names it,")
        inside = copy.copy(self)
        inside.engine = replace(self.engine, is_ordering_a_window=True)
        partition = ", ".join(collation.key(self.engine, inside.value(by, scope)) for by in window.partition)
        keys = [(inside.value(order.by, scope), order.descending) for order in window.order]
        order = ", ".join(collation.ordering(self.engine, *key) for key in keys)
        clauses = (partition and f"PARTITION BY {partition}", order and f"ORDER BY {order}", window.frame)
        return f" OVER ({' '.join(filter(None, clauses))})"
