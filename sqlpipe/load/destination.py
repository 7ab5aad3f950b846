"""What the write path needs from the place that rows go to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from sqlpipe.connections.session import Query, Session
from sqlpipe.load.state import State
from sqlpipe.spec.tables import Columns, Table
from sqlpipe.spec.writes import Write
from sqlpipe.sql.statements import names

Audit = Callable[[Session, str], None]
"""Looks at what readers are about to get, as a relation in that session, and raises to stop it."""


@dataclass
class Counts:
    rows_read: int = 0
    rows_written: int = 0
    rows_deleted: int = 0


@dataclass(frozen=True)
class Stage:
    """Rows that have been read, and that no reader sees yet."""

    session: Session
    relation: str
    rows: int
    inferred: bool = False
    table: Table | None = None
    known_columns: Columns | None = None

    @property
    def columns(self) -> Columns:
        if self.known_columns is None:
            object.__setattr__(self, "known_columns", self.session.describe(f"SELECT * FROM {self.relation} AS s"))
        return self.known_columns or ()

    @property
    def select(self) -> str:
        return f"SELECT {names(self.columns)} FROM {self.relation} AS s"

    def query(self, sql: str) -> Query:
        return Query(self.session, sql, self.inferred)


@dataclass(frozen=True)
class Edit:
    """A change to rows already there: `t` is one of them, and `s` a row of `source`."""

    source: str
    match: str
    assignments: str = ""
    """Empty for a deletion."""
    when_unmatched: bool = False
    guard: str = "TRUE"
    counts_as: str = ""
    weight: int = 1
    """-1 for rows that are taken out only to be written again."""

    @property
    def condition(self) -> str:
        found = f"EXISTS (SELECT 1 FROM {self.source} AS s WHERE {self.match})"
        return f"{self.guard} AND {'NOT ' * self.when_unmatched}{found}"

    def statement(self, table: Table) -> str:
        if not self.assignments:
            return f"DELETE FROM {table} AS t WHERE {self.condition}"
        if self.when_unmatched:
            return f"UPDATE {table} AS t SET {self.assignments} WHERE {self.condition}"
        return f"UPDATE {table} AS t SET {self.assignments} FROM {self.source} AS s WHERE {self.guard} AND {self.match}"

    def apply(self, session: Session, table: Table, counts: Counts) -> int:
        self.count(rows := session.execute(self.statement(table)), counts)
        return rows

    def count(self, rows: int, counts: Counts) -> None:
        if self.counts_as:
            setattr(counts, self.counts_as, getattr(counts, self.counts_as) + rows * self.weight)


@dataclass(frozen=True)
class Reshape:
    """How a destination's columns change."""

    added: Columns = ()
    retyped: Columns = ()
    dropped: Columns = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.retyped or self.dropped)

    def of(self, columns: Columns) -> Columns:
        retyped = {column.name: column for column in self.retyped}
        return (*(retyped.get(column.name, column) for column in columns if column not in self.dropped), *self.added)

    def apply(self, session: Session, table: Table) -> None:
        for column in self.added:
            session.add_column(table, column)
        for column in self.dropped:
            session.drop_column(table, column)
        for column in self.retyped:
            session.retype_column(table, column)


@dataclass(frozen=True)
class Change:
    """An increment: edits to the rows there, and then new rows."""

    stage: Stage
    reshape: Reshape = field(default_factory=Reshape)
    edits: Sequence[Edit] = ()
    is_known: str | None = None
    """The condition under which a staged row `s` is already there as `t`, and so is not added."""
    key: Columns = ()
    """That of a merge."""
    all_keys: Stage | None = None
    """Under `deletes`, every key that the source has."""

    @property
    def update(self) -> Edit | None:
        """The first edit of a merge, unless there are no rows or they have only a key."""
        return self.edits[0] if self.key and self.stage.rows and len(self.key) < len(self.stage.columns) else None

    def additions(self, existing: str) -> str:
        if self.is_known is None:
            return self.stage.select
        return f"{self.stage.select} WHERE NOT EXISTS (SELECT 1 FROM {existing} AS t WHERE {self.is_known})"


class Destination(ABC):
    session: Session
    """Where stages live."""
    label: str
    spent_pages: Table | None = None
    """Pages that were read to the end. They go even if an audit refuses them, so that a mended source is read."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Keeps other writers out. Its end removes whatever was staged and not published, except pages."""

    @abstractmethod
    def read_state(self, *, will_save: bool) -> State: ...

    @abstractmethod
    def save_state(self, state: State) -> None: ...

    @abstractmethod
    def columns(self) -> Columns | None:
        """None if the destination does not exist."""

    @property
    @abstractmethod
    def relation(self) -> str:
        """The published rows, for a FROM clause."""

    @abstractmethod
    def stage(self, query: Query, write: Write, *, whole: bool) -> Stage:
        """Reads the rows. `whole` says that they will be all that the destination holds."""

    @abstractmethod
    def page_table(self, writer: str) -> Table:
        """The name of a stage that outlives the process."""

    @abstractmethod
    def replace(self, stage: Stage, write: Write, state: State, audit: Audit | None) -> None: ...

    @abstractmethod
    def change(self, change: Change, state: State, audit: Audit | None, counts: Counts) -> None: ...

    def _discard(self, stages: list[Table]) -> None:
        is_stopped = self.session.control.reason is not None
        for stage in (*stages, *([self.spent_pages] if self.spent_pages and not is_stopped else [])):
            with self.session.tidying():
                self.session.discard(stage)

    def accept(self, write: Write) -> None:  # noqa: B027
        """Comes first in a load, and raises if rows cannot be written here in that way."""

    def is_view(self) -> bool:
        return False

    def has_rows(self) -> bool:
        return self.columns() is not None and bool(self.session.fetch(f"SELECT 1 FROM {self.relation} AS t LIMIT 1"))
