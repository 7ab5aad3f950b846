"""The names that an expression can see."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Columns
from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.tree import Node


class Field(NamedTuple):
    name: str
    value: Node


@dataclass
class Scope:
    """DuckDB finds names in any case, so the keys here are in lower case."""

    outer: "Scope | None" = None
    ctes: dict[str, tuple[str, Columns]] = field(default_factory=dict)
    fields: list[Field] = field(default_factory=list)
    """What `*` gives."""
    sources: dict[str, list[Field]] = field(default_factory=dict)
    aliases: dict[str, Node] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    reads: int = 0
    """How many names were found here, which tells whether a subquery is lateral."""

    def inner(self) -> "Scope":
        return Scope(self, dict(self.ctes), taken=set(self.taken))

    def fresh(self, wanted: str) -> str:
        """A name for a source that hides no other."""
        chosen, number = wanted, 1
        while chosen.lower() in self.taken:
            number += 1
            chosen = f"{wanted}_{number}"
        self.taken.add(chosen.lower())
        return chosen

    def find(self, column: Node) -> Node:
        """What a name means: a column of a source, or else an alias, here or in a query around this one."""
        source, wanted = column.text("table").lower(), column.name.lower()
        fields = self.sources.get(source, []) if source else self.fields
        found = [each.value for each in fields if each.name.lower() == wanted]
        if len(found) > 1:
            raise SqlError(f"the column name '{column.name}' is ambiguous", position=tree.position(column))
        if found or (not source and wanted in self.aliases):
            self.reads += 1
            return found[0] if found else self.aliases[wanted]
        if self.outer:
            return self.outer.find(column)
        if wanted in ("current_date", "current_timestamp"):
            return tree.call("today" if wanted == "current_date" else "now")
        label = ".".join(part.name for part in column.parts) if isinstance(column, exp.Column) else column.name
        raise SqlError(f"there is no column '{label}'", position=tree.position(column))


def distinct_names(names: list[str]) -> list[str]:
    """DuckDB's names for columns that repeat one: a, a_1, a_2."""
    seen: set[str] = set()
    result = []
    for wanted in names:
        chosen, number = wanted, 0
        while chosen.lower() in seen:
            number += 1
            chosen = f"{wanted}_{number}"
        seen.add(chosen.lower())
        result.append(chosen)
    return result
