"""What a model promises about its columns and rows."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Constraint:
    type: Literal["not_null", "unique", "primary_key", "foreign_key", "check"]
    columns: tuple[str, ...] = ()
    expression: str = ""
    to: str = ""
    """A node, or else a table as SQL names it."""
    to_columns: tuple[str, ...] = ()
    name: str = ""

    @property
    def label(self) -> str:
        return f"{self.name or self.type} ({self.expression if self.type == 'check' else ', '.join(self.columns)})"


@dataclass(frozen=True)
class Contract:
    columns: tuple[tuple[str, str], ...]
    """Each name and type, as declared."""
    constraints: tuple[Constraint, ...] = ()
    dialect: str = "duckdb"
    """That of the types."""
    parents: frozenset[str] = frozenset()
    """The nodes that its foreign keys point to."""
