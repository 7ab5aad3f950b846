"""What names mean inside a statement."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from sqlpipe.connections.tsql.errors import Failure
from sqlpipe.connections.tsql.functions.system import Facts
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.syntax.tree import Expr, Name
from sqlpipe.connections.tsql.types import INT, NULL, Type
from sqlpipe.spec.errors import nearest
from sqlpipe.spec.tables import Table, quote


@dataclass(frozen=True)
class StoredColumn:
    name: str
    type: Type
    default: str | None = None
    """In the engine's SQL."""
    is_computed: bool = False
    seed: int = 0
    step: int = 0
    """Of an identity column."""

    @property
    def is_identity(self) -> bool:
        return bool(self.step)

    @property
    def sql(self) -> str:
        return quote(self.name)


@dataclass(frozen=True)
class Stored:
    """A table, a view, or a dataset."""

    sql: str
    columns: tuple[StoredColumn, ...]
    table: Table | None = None
    is_table: bool = False

    def column(self, name: str) -> StoredColumn:
        if found := [column for column in self.columns if column.name.lower() == name.lower()]:
            return found[0]
        raise no_column(name, [column.name for column in self.columns])


class Environment(Facts, Protocol):
    @property
    def engine(self) -> Engine: ...

    @property
    def call(self) -> Callable[[Any, Expr, "Scope"], "Value | Relation"]:
        """Writes a call of the user's own function, given the translator."""

    def variable(self, name: str) -> Value: ...
    def settled(self, value: Value, what: str) -> Value: ...
    def stored(self, name: Name) -> Stored: ...
    def new_rows(self, column: str) -> str: ...


@dataclass(frozen=True)
class Origin:
    """The table whose rows a relation shows one for one, so that it can be changed through it."""

    stored: Stored
    row_id: str
    columns: dict[str, StoredColumn]
    """By the SQL of the value that shows each."""


@dataclass
class Range:
    """One table in a FROM."""

    qualifier: Name
    fields: list[tuple[str, Value]]
    origin: Origin | None = None
    depth: str = ""
    """How many steps of recursion made the row."""

    def answers_to(self, qualifier: Name) -> bool:
        wanted = [part.lower() for part in qualifier[-2:] if part]
        return wanted == [part.lower() for part in self.qualifier[len(self.qualifier) - len(wanted) :]]


@dataclass
class Grouping:
    """The keys and aggregates of a GROUP BY, which is written as a subquery that gives each of them."""

    alias: str
    rows: "Scope"
    keys: list[tuple[Expr, Value, str]] = field(default_factory=list)
    """Each as written, as it is seen after the grouping, and as the engine groups by it."""
    selected: dict[str, str] = field(default_factory=dict)

    def select(self, value: Value) -> Value:
        name = self.selected.setdefault(value.sql, f"g{len(self.selected)}")
        return Value(f"{self.alias}.{name}", value.type)


@dataclass
class Scope:
    ranges: list[Range] = field(default_factory=list)
    outer: "Scope | None" = None
    grouping: Grouping | None = None

    def find(self, name: Name) -> Value | None:
        """A column of this query's own tables, before any grouping."""
        wanted = name[-1].lower()
        ranges = (each for each in self.ranges if each.answers_to(name[:-1]))
        found = [value for each in ranges for label, value in each.fields if label.lower() == wanted]
        if len(found) > 1:
            raise Failure(209, f"Ambiguous column name '{name[-1]}'.")
        return found[0] if found else None

    def resolve(self, name: Name) -> Value:
        scope: Scope | None = self
        while scope:
            if value := scope.find(name):
                return scope.grouped(name[-1], value)
            scope = scope.outer
        raise no_column(".".join(name), [label for each in self.ranges for label, _ in each.fields])

    def grouped(self, name: str, column: Value) -> Value:
        if not self.grouping:
            return column
        for written, value, _ in self.grouping.keys:
            if written.kind == "column" and self.find(written.name) == column:
                return value
        raise Failure(8120, f"Column '{name}' is invalid here: it is in neither an aggregate nor the GROUP BY clause.")

    def star(self, qualifier: Name) -> list[tuple[str, Value]]:
        if not (ranges := [each for each in self.ranges if each.answers_to(qualifier)]):
            raise Failure(107, f"'{'.'.join((*qualifier, '*'))}' does not match a table in the query.")
        return [(name, self.grouped(name, value)) for each in ranges for name, value in each.fields]

    def same(self, left: Expr, right: Expr) -> bool:
        """Whether two expressions are one, however their columns are qualified."""
        for a, b in zip(left.walk(), right.walk(), strict=False):
            if (a.kind, a.text, a.type, a.distinct, len(a.args)) != (b.kind, b.text, b.type, b.distinct, len(b.args)):
                return False
            if a.query is not b.query or (a.kind == "column" and self.find(a.name) != self.find(b.name)):
                return False
        return True


@dataclass
class Relation:
    """A SELECT, with its list of values still apart."""

    names: list[str]
    values: list[Value]
    rest: str
    origin: Origin | None = None
    depth: str = ""
    is_limited: bool = False

    def sql(self, names: list[str] | None = None, *more: str) -> str:
        """The columns are named c0, c1 and so on, unless `names` are given."""
        labels = map(quote, names) if names else (f"c{index}" for index in range(len(self.values)))
        listed = [f"{value} AS {label}" for value, label in zip(self.values, labels, strict=True)]
        return f"SELECT {', '.join((*listed, *more))}{self.rest}"

    def shown(self) -> str:
        """As a result. A column that SQL Server would leave without a name is called by its place."""
        return self.sql([name or f"column{place}" for place, name in enumerate(self.names, 1)])

    def seen_as(self, alias: str) -> list[Value]:
        return [Value(f"{alias}.c{index}", column_type(value.type)) for index, value in enumerate(self.values)]


def column_type(kind: Type) -> Type:
    return INT if kind == NULL else replace(kind, size=None) if kind.is_integer else kind


def no_column(name: str, known: list[str]) -> Failure:
    failure = Failure(207, f"Invalid column name '{name}'.")
    failure.hint = nearest(name, known) if known else ""
    return failure
