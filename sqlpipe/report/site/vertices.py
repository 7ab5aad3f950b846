"""What the lineage graph is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.tables import Table


@dataclass
class Field:
    """A column."""

    name: str
    type: str = ""
    description: str = ""
    origins: frozenset[tuple[str, str]] = frozenset()


@dataclass(frozen=True)
class Check:
    """A test, as one of the nodes that it reads shows it."""

    name: str
    label: str
    column: str
    warns: bool
    sql: str


@dataclass
class Vertex:
    id: str
    name: str
    kind: str
    group: str
    detail: str = ""
    """A word or two under its name."""
    description: str = ""
    tags: tuple[str, ...] = ()
    facts: dict[str, str] = field(default_factory=dict)
    parents: dict[str, None] = field(default_factory=dict)
    fields: dict[str, Field] = field(default_factory=dict)
    """By name in lower case."""
    checks: list[Check] = field(default_factory=list)
    sql: dict[str, str] = field(default_factory=dict)
    """Its forms, by the title of each."""
    users: list[tuple[str, str]] = field(default_factory=list)
    """The pipeline and path of each activity that reads, writes or builds it."""
    problem: str = ""

    table: Table | None = None
    dataset: Dataset | None = None
    """Where its columns can be looked up, if that needs no parameter."""
    select: str = ""
    """The SQL that its columns are traced through."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The vertices that stand in `select` under names of sqlpipe's own."""
    mapping: Mapping[str, str] | None = None
    """If it passes its parents' columns on: those that it renames."""
    chosen: tuple[str, ...] = ()
    """The only columns that it takes, if it says."""

    def column(self, name: str) -> Field:
        return self.fields.setdefault(name.lower(), Field(name))
