"""What one line to SQL Server would remember between statements."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.session import Session
from sqlpipe.connections.tsql.errors import Failure, Rejection, making_hint, refuse
from sqlpipe.connections.tsql.meaning import values
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.scopes import Relation, Scope, Stored
from sqlpipe.connections.tsql.meaning.values import Value
from sqlpipe.connections.tsql.running import system_views
from sqlpipe.connections.tsql.running.catalog import Catalog
from sqlpipe.connections.tsql.running.routines import Routines
from sqlpipe.connections.tsql.running.transactions import Transactions
from sqlpipe.connections.tsql.syntax.statements import Batch
from sqlpipe.connections.tsql.syntax.tree import Expr, Name
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBERS = itertools.count()
_KINDS = {
    "PROCEDURE": ("P",),
    "FUNCTION": ("FN", "IF", "TF"),
    "TRIGGER": ("TR",),
    "CONSTRAINT": ("PK", "UQ", "F", "C", "D"),
}


@dataclass
class Frame:
    """One run of a batch or a procedure."""

    batch: Batch
    procedure: str | None = None
    variables: dict[str, Value] = field(default_factory=dict)
    private_tables: dict[str, str] = field(default_factory=dict)
    """The engine's names for the table variables and #tables that end with it."""
    identity: int | None = None


class State:
    def __init__(self, session: Session, new_rows: Callable[[str], str] | None = None) -> None:
        self.session, self._new_rows = session, new_rows
        self.engine = Engine(session.dialect)
        self.routines = Routines(session)
        self.catalog = Catalog(session, self.routines)
        self.transactions = Transactions(session, self._forget)
        self.frames: list[Frame] = []
        self.handling: list[Failure] = []
        self.rowcount = self.error_number = self.rows_changed = 0
        self.last_identity: int | None = None
        self.identity_insert: Table | None = None
        self.result: pa.Table | None = None
        self.call: Callable[[Any, Expr, Scope], Value | Relation]
        self.is_lasting = False
        """What is being written outlives this batch, as a view or a default does."""
        self.checked: set[str] = set()
        self.is_checking = False
        """Statements are written, to find what would be refused, and not run."""

    def _forget(self) -> None:
        self.catalog.forget()
        self.routines.forget()

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def identity(self) -> int | None:
        return self.frame.identity

    @property
    def caught(self) -> Failure | None:
        return self.handling[-1] if self.handling else None

    @property
    def procedure(self) -> str | None:
        return self.frame.procedure

    @property
    def transaction_state(self) -> tuple[int, bool]:
        return self.transactions.depth, self.transactions.is_doomed

    def execute(self, sql: str) -> int:
        """Runs a statement that writes."""
        if self.is_checking:
            return 0
        self.transactions.check_writable()
        with self.transactions.writing():
            return self.session.execute(sql)

    def keep(self, sql: str) -> None:
        """Runs a SELECT, whose rows are the answer unless another follows."""
        if not self.is_checking:
            with self.session.run(sql) as batches:
                self.result = batches.read_all()
            self.rowcount = self.result.num_rows

    def changed(self, count: int) -> None:
        self.rowcount = count
        self.rows_changed += count

    def discard(self, frame: Frame) -> None:
        """Drops the tables that end with a batch or a procedure."""
        for name in () if self.is_checking else frame.private_tables.values():
            with self.session.tidying():
                self.session.execute(f"DROP TABLE IF EXISTS {Table(name)}")

    def ask(self, sql: str) -> Any:
        return None if self.is_checking else self.session.fetch(f"SELECT {sql}")[0][0]

    def variable(self, name: str) -> Value:
        return self.frame.variables.get(name) or values.constant(None, self.frame.batch.variables[name], self.engine)

    def evaluate(self, value: Value) -> Value:
        written = self.ask(f"CAST({value} AS TEXT)") if value.constant is None else str(value.constant)
        return values.constant(written, value.type, self.engine)

    def settled(self, value: Value, what: str) -> Value:
        if not value.is_fixed:
            raise refuse(f"{what} that varies by row")
        return self.evaluate(value)

    def new_rows(self, column: str) -> str:
        if not self._new_rows:
            raise SqlpipeError("new_rows() belongs in an incremental model that has a 'cursor'")
        return self._new_rows(column)

    def local(self, name: Name) -> Name:
        """A name, or the engine's name for it if it is a table variable or a procedure's #table."""
        if not (wanted := name[-1].lower()).startswith(("@", "#")):
            return name
        frames = self.frames[-1:] if wanted[0] == "@" else reversed(self.frames)
        found = next((frame.private_tables[wanted] for frame in frames if wanted in frame.private_tables), None)
        if not found and wanted[0] == "@":
            raise Rejection(f"the table variable {wanted} is not declared in this batch")
        return (found or wanted,)

    def new_local(self, name: Name) -> Name:
        """The name for a table that is about to be made."""
        wanted = name[-1].lower()
        if wanted[0] == "@" or (self.procedure and re.match("#[^#]", wanted)):
            return (self.frame.private_tables.setdefault(wanted, f"{wanted[:40]}#{next(_NUMBERS)}"),)
        return name

    def stored(self, name: Name) -> Stored:
        local = self.local(name)
        self.transactions.check_kept(local[-1])
        if refused := self.routines.get("REFUSED", self.catalog.place(local).label):
            raise Rejection(f"{refused.name} could not be made from its script: {refused.text}")
        if not (found := self.catalog.find(local)):
            failure = Failure(208, f"Invalid object name '{'.'.join(name)}'.")
            failure.hint = "" if name[-1][0] in "#@" else making_hint(self.session.database.name)
            raise failure
        return found

    def writable(self, stored: Stored, *verbs: str) -> Table:
        if not stored.is_table or not stored.table:
            raise refuse("changing rows through a view")
        if stored.table.schema and (triggers := self.routines.on(stored.table, "TRIGGER")):
            raise refuse(f"the trigger {triggers[0].name} on {stored.table.label}")
        if keys := [key for verb in verbs for key in self.routines.on(stored.table, f"ON {verb}")]:
            raise refuse(f"the foreign key from {keys[0].name}, which cascades {keys[0].kind},")
        self.transactions.note_write(stored.table.name)
        return stored.table

    @contextmanager
    def defining(self) -> Iterator[None]:
        """Around a statement that changes what tables there are."""
        try:
            with self.transactions.atomic(self.is_checking):
                yield
        finally:
            if not self.is_checking:
                self.catalog.forget()

    @contextmanager
    def staged(self, sql: str, table: Stored) -> Iterator[tuple[str, int]]:
        """A temporary table of a SELECT's rows, and their number, inside one transaction."""
        name = f"_sqlpipe_rows_{next(_NUMBERS)}"
        with self.transactions.atomic(self.is_checking):
            if not self.engine.is_duckdb:
                # Rows are found again by their place, which another writer would move.
                self.execute(f"LOCK TABLE {table.sql} IN SHARE ROW EXCLUSIVE MODE")
            yield name, self.execute(f"CREATE TEMPORARY TABLE {name} AS {sql}")
            self.execute(f"DROP TABLE {name}")

    def set_first_weekday(self, day: int) -> None:
        self.engine = replace(self.engine, first_weekday=day)

    @property
    def first_weekday(self) -> int:
        return self.engine.first_weekday

    def object_id(self, name: str, kind: str = "") -> int | None:
        parts, kind = self.local(split_name(name)), kind.strip().upper()
        if found := self.catalog.find(parts):
            is_wanted = kind in ("", "U" if found.is_table else "V")
            return system_views.number(found.table.label) if is_wanted and found.table else None
        label = self.catalog.place(parts).label
        kinds = (each for each, codes in _KINDS.items() if not kind or kind in codes)
        return system_views.number(label) if any(self.routines.get(each, label) for each in kinds) else None

    def object_name(self, number: str) -> str | None:
        return self._catalogued("objects", "object_id", number)

    def schema_name(self, number: str) -> str | None:
        return self._catalogued("schemas", "schema_id", number)

    def _catalogued(self, view: str, key: str, number: str) -> str | None:
        rows = self.catalog.require(("sys", view)).sql
        found: str | None = self.ask(f"(SELECT min(name) FROM {rows} AS q WHERE {key} = {int(number)})")
        return found

    def schema_id(self, name: str = "dbo") -> int | None:
        return system_views.number(name) if name.lower() == "dbo" or self.catalog.schema(name) else None

    def column_length(self, table: str, column: str) -> int | None:
        found = self.catalog.find(self.local(split_name(table)))
        kind = (
            next((each.type for each in found.columns if each.name.lower() == column.lower()), None) if found else None
        )
        return kind.bytes if kind else None


def split_name(written: str) -> Name:
    """A name that was given as text, such as `[dbo].[orders]`."""
    parts = re.findall(r'(?:^|\.)\s*(?:\[((?:[^\]]|\]\])*)\]|"([^"]*)"|([^.]*))', written)
    return tuple(bracketed.replace("]]", "]") or quoted or bare.strip() for bracketed, quoted, bare in parts)
