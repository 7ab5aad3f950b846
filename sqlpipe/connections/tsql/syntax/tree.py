"""Expressions and queries, as written."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlpipe.connections.tsql.types import NULL, Type

Name = tuple[str, ...]


@dataclass(eq=False)
class Expr:
    kind: str
    at: int
    text: str = ""
    """A literal's text, an operator, or a function's name in capitals."""
    args: list["Expr"] = field(default_factory=list)
    name: Name = ()
    type: Type = NULL
    query: "Query | None" = None
    distinct: bool = False
    within: list["Order"] = field(default_factory=list)
    over: "Window | None" = None

    def walk(self) -> Iterator["Expr"]:
        """Itself and all inside it, short of subqueries."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += [*node.args, *(order.by for order in node.within)]
            if node.over:
                pending += [*node.over.partition, *(order.by for order in node.over.order)]


@dataclass
class Order:
    by: Expr
    descending: bool = False


@dataclass
class Window:
    partition: list[Expr]
    order: list[Order]
    frame: str = ""
    ignores_nulls: bool = False
    base: str = ""
    """The name of a window that it builds on, until that is looked up."""


@dataclass
class Item:
    value: Expr
    alias: str = ""
    variable: str = ""


@dataclass
class Top:
    count: Expr
    percent: bool = False
    ties: bool = False


@dataclass
class Named:
    """A table, view, table variable or common table expression."""

    name: Name
    alias: str = ""
    at: int = 0


@dataclass
class Derived:
    rows: "Query | list[list[Expr]]"
    alias: str
    columns: list[str]


@dataclass
class JsonColumn:
    name: str
    type: Type
    path: str
    as_json: bool


@dataclass
class TableFunction:
    call: Expr
    alias: str
    columns: list[str]
    shape: list[JsonColumn]


@dataclass
class Pivot:
    source: "Source"
    value: Expr
    """The aggregate of a PIVOT, or the column that an UNPIVOT makes."""
    label: Expr
    columns: list[str]
    alias: str
    is_reverse: bool


@dataclass
class Join:
    kind: str
    source: "Source"
    on: Expr | None = None


@dataclass
class Joined:
    first: "Source"
    joins: list[Join]


Source = Named | Derived | TableFunction | Pivot | Joined


@dataclass
class Select:
    items: list[Item]
    distinct: bool = False
    top: Top | None = None
    into: Name = ()
    sources: list[Source] = field(default_factory=list)
    where: Expr | None = None
    group: list[Expr] = field(default_factory=list)
    having: Expr | None = None


@dataclass
class Compound:
    first: "Body"
    rest: list[tuple[str, "Body"]]


@dataclass
class Cte:
    name: str
    columns: list[str]
    query: "Query"


@dataclass
class Query:
    body: "Body"
    order: list[Order] = field(default_factory=list)
    offset: Expr | None = None
    fetch: Expr | None = None
    as_xml_text: bool = False
    is_xml_read_back: bool = False
    """Whether `.value()` follows, which undoes the escaping."""

    @property
    def first(self) -> Select:
        body = self.body
        while not isinstance(body, Select):
            body = body.first
        return body


Body = Select | Compound | Query
