"""The names that an expression can see."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Columns
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node


class Field(NamedTuple):
    name: str
    value: Node


class Fields(tuple[Field, ...]):
    """Columns in their order, which a wide table's query can also find quickly by name."""

    @cached_property
    def _by_name(self) -> dict[str, list[Field]]:
        index: dict[str, list[Field]] = {}
        for each in self:
            index.setdefault(each.name.lower(), []).append(each)
        return index

    @classmethod
    def of(cls, source: str, columns: Columns) -> "Fields":
        return cls(Field(each.name, tree.column(source, each)) for each in columns)

    def called(self, name: str) -> list[Field]:
        return self._by_name.get(name.lower(), [])

    def then(self, others: "Fields") -> "Fields":
        return Fields((*self, *others)) if self else others


@dataclass
class Scope:
    """DuckDB finds names in any case, so the keys here are in lower case."""

    outer: "Scope | None" = None
    ctes: dict[str, tuple[str, Columns]] = field(default_factory=dict)
    fields: Fields = field(default_factory=Fields)
    """What `*` gives."""
    sources: dict[str, Fields] = field(default_factory=dict)
    aliases: dict[str, Node] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    reads: int = 0
    """How many names were found here, which tells whether a subquery is lateral."""

    def inner(self) -> "Scope":
        return Scope(self, dict(self.ctes), taken=set(self.taken))

    def fresh(self, wanted: str) -> str:
        """A name for a source that hides no other."""
        return claim(wanted, self.taken, first_number=2)

    def find(self, column: Node) -> Node:
        """What a name means: a column of a source, or else an alias, here or in a query around this one."""
        source, wanted = column.text("table").lower(), column.name.lower()
        found = (self.sources.get(source, Fields()) if source else self.fields).called(wanted)
        if len(found) > 1:
            raise SqlError(f"the column name '{column.name}' is ambiguous", position=tree.position(column))
        if found or (not source and wanted in self.aliases):
            self.reads += 1
            return found[0].value if found else self.aliases[wanted]
        if self.outer:
            return self.outer.find(column)
        if wanted in ("current_date", "current_timestamp"):
            return tree.call("today" if wanted == "current_date" else "now")
        label = ".".join(part.name for part in column.parts) if isinstance(column, exp.Column) else column.name
        raise SqlError(f"there is no column '{label}'", position=tree.position(column))


def claim(wanted: str, taken: set[str], first_number: int = 1) -> str:
    """The name, or else the first of a_1, a_2 and so on that is free. It is added to those taken, in lower case."""
    numbered = (f"{wanted}_{number}" for number in count(first_number))
    chosen = next(name for name in chain([wanted], numbered) if name.lower() not in taken)
    taken.add(chosen.lower())
    return chosen


def distinct_names(names: list[str]) -> list[str]:
    """DuckDB's names for columns that repeat one."""
    taken: set[str] = set()
    return [claim(name, taken) for name in names]
