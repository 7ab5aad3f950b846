"""A line to an SQL database: the few things each engine must supply, and what is built from them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from sqlpipe.connections.base import Database
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.tables import Column, Columns, Table, quote
from sqlpipe.sql import types
from sqlpipe.sql.lexer import code_only
from sqlpipe.sql.statements import names, subquery
from sqlpipe.sql.values import string

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
TableKind = Literal["table", "view"]
_OUTSIDE_TRANSACTIONS = re.compile(
    r"\s*(begin|start|commit|rollback|end|abort|vacuum|checkpoint|force|attach|detach|pragma|call|alter\s+system"
    r"|(create|drop)\s+(database|tablespace)|.*\sconcurrently)\b",
    re.IGNORECASE | re.DOTALL,
)


class Stream(NamedTuple):
    """Rows on their way between systems.

    Each Arrow field has its column's hub type, or is text that casts to it exactly.
    """

    columns: Columns
    batches: "pa.RecordBatchReader"


class Merge(NamedTuple):
    """Rows `s` of a source replace the rows `t` that they match, where that is due, or else are added."""

    source: str
    rows: int
    columns: Columns
    match: str
    is_due: str
    assignments: str


@dataclass(frozen=True)
class Query:
    """A SELECT, and where it runs."""

    session: "Session"
    sql: str
    inferred: bool = False
    """The types were read off the values, as a CSV file's are, and are not a declared schema."""
    is_scan: bool = False
    """It only streams files, so it needs little memory however many rows they have."""
    is_scattered: bool = False
    """Its rows lie in very many small files."""
    is_fetched: bool = False
    """Its rows came from a service, whose times may be text."""
    table: Table | None = None
    """The table or view that is all it reads."""

    @property
    def can_be_read_again(self) -> bool:
        """A user's own SQL, a view's too, may call a function that takes its rows away."""
        return self.is_scan or (self.table is not None and self.session.kind(self.table) == "table")

    def columns(self) -> Columns:
        return self.session.describe(self.sql)

    def select(self, what: str = "*", rest: str = "") -> "Query":
        return replace(self, sql=f"SELECT {what} FROM {subquery(self.sql)} {rest}".rstrip())


def _noted(send: Callable[..., Any]) -> Callable[..., Any]:
    """So that history has the statements of every engine, less the questions that `fetch` asks of it."""

    @wraps(send)
    def note_and_send(session: "Session", sql: str, *more: Any, **options: Any) -> Any:
        session.control.sent.append(sql)
        return send(session, sql, *more, **options)

    return note_and_send


class Session(ABC):
    """Each failure is a `SqlError`. Outside `transaction`, each statement commits by itself."""

    has_atomic_ddl = True
    """Whether a change to a table can be part of a transaction."""
    has_transactions = True

    def __init_subclass__(cls) -> None:
        for name in vars(cls).keys() & {"execute", "run", "read"}:
            setattr(cls, name, _noted(vars(cls)[name]))

    def __init__(self, database: Database, control: Control) -> None:
        self.database, self.control = database, control
        self.dialect = database.dialect
        self._in_transaction = False

    @abstractmethod
    def execute(self, sql: str) -> int:
        """Runs one statement, and returns how many rows it changed or made."""

    @abstractmethod
    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        """The rows of one statement that gives few."""

    @abstractmethod
    def run(self, sql: str) -> AbstractContextManager["pa.RecordBatchReader"]:
        """Runs one statement of any kind, exactly once, and streams whatever rows it gives."""

    @abstractmethod
    def read(self, sql: str, *, ordered: bool = False) -> AbstractContextManager[Stream]:
        """Streams a SELECT in bulk from one snapshot, losing nothing of any type."""

    @abstractmethod
    def append(self, table: Table, stream: Stream) -> int:
        """Bulk-loads rows into the columns of those names, all or none. Never called inside a transaction."""

    @abstractmethod
    def describe(self, sql: str) -> Columns:
        """The columns of a SELECT, which is not run."""

    @abstractmethod
    def columns(self, table: Table) -> Columns | None:
        """A table's or view's columns, or None if there is no such thing."""

    @abstractmethod
    def kind(self, table: Table) -> TableKind | None: ...

    @abstractmethod
    def tables(self, schema: str | None) -> list[Table]:
        """The base tables of a schema."""

    @abstractmethod
    def primary_key(self, table: Table) -> tuple[str, ...]: ...

    @abstractmethod
    def has_dependents(self, table: Table) -> bool:
        """Whether dropping the table would lose something: an index, constraint, default, grant, trigger or view."""

    @abstractmethod
    def lock(self, table: Table) -> AbstractContextManager[None]:
        """Waits until no other writer, in any process, holds this name. A dead writer's lock is free."""

    @abstractmethod
    def create_schema(self, table: Table) -> None:
        """Makes the table's schema if it is missing, even when others do so at the same moment."""

    @abstractmethod
    def type_name(self, column: Column) -> str:
        """The type here that holds every value of a column from anywhere."""

    @abstractmethod
    def exact_cast(self, column: Column, type_name: str) -> str:
        """SQL for the column as a hub type, which fails, naming the column, if any value would change."""

    def find(self, table: Table) -> Table:
        """The table that a user means by this name."""
        return table

    def as_written(self, text: SqlText) -> SqlText:
        """A user's SQL in this dialect, made to mean here what it means in their own sessions."""
        return text

    def scratch(self, name: str, beside: Table) -> Table:
        """Where to keep rows for the length of this session. `create` makes a table with no schema temporary."""
        return Table(name)

    def for_audit(self, sql: str) -> str:
        """A SELECT as a relation that a test can read, though that is written in the project's dialect."""
        return f"(\n{sql}\n)"

    def in_little_memory(self, work: Callable[[], T], width: int) -> T:
        """Runs work that streams or sorts `width` columns, and commits nothing here. It may have to run twice."""
        return work()

    def trim_cache(self) -> None:  # noqa: B027
        """Has an engine in this process let go of the rows that it has written and still holds."""

    def is_loose(self, sql: str) -> bool:
        """Whether `read` chooses some of this SELECT's types by its values."""
        return False

    def as_cursor(self, query: Query, column: Column) -> Column:
        """The column with the type that it is ordered by, on an engine that keeps times as text."""
        return column

    def is_never_null(self, query: Query, column: Column) -> bool:
        """Whether that is certain, on an engine whose usual indexes cannot give NULLs first."""
        return False

    def is_quiet(self) -> bool:
        """Whether no other transaction is part-way through writing."""
        return True

    def equal(self, left: str, right: str, column: Column) -> str:
        """Exact equality, in a form that an index on `left` can serve."""
        return f"{self.comparable(left, column)} = {self.comparable(right, column)}"

    def differs(self, left: str, right: str, column: Column) -> str:
        return f"{self.comparable(left, column)} IS DISTINCT FROM {self.comparable(right, column)}"

    def same(self, left: str, right: str, column: Column) -> str:
        """Exact, null-safe equality, in a form that the engine can join on."""
        return f"{self.comparable(left, column)} IS NOT DISTINCT FROM {self.comparable(right, column)}"

    def comparable(self, sql: str, column: Column) -> str:
        """The value in a form that is equal to another only if they are the same."""
        return sql

    def searchable(self, relation: str, key: Columns = ()) -> str:
        """A relation in a form that a correlated subquery can search. With `key`, it needs no other columns."""
        return relation

    def sortable(self, sql: str, column: Column) -> str:
        """The value in a form that sorts as its type should, and compares with a `constant`."""
        return sql

    def strictly(self, sql: str, column: Column) -> str:
        """A `sortable` value or a `constant`, in a form that ties with another only if they are the same."""
        return sql

    def constant(self, text: str, column: Column) -> str:
        """The inverse of `as_text`."""
        return f"CAST({string(text)} AS {self.type_name(column)})"

    def as_text(self, sql: str, column: Column) -> str:
        """The value as text at full precision, in ISO form if it is a time."""
        return f"CAST({sql} AS TEXT)"

    def earlier(self, text: str, seconds: float, column: Column) -> str:
        """A constant time, moved back."""
        return f"CAST({self.constant(text, column)} - INTERVAL '{seconds:f} seconds' AS {self.type_name(column)})"

    def now(self, column: Column) -> str:
        """This system's clock, in the type of a time column."""
        return f"CAST(CURRENT_TIMESTAMP AS {self.type_name(column)})"

    def is_past(self, sql: str, column: Column) -> str:
        """The condition that a cursor's value may be a checkpoint: nothing lower is still to be handed out."""
        family = types.family(column.type)
        if family == "time":
            return f"{sql} <= {self.now(column)}"
        # NaN and infinity sort above every later value, and only they fail this subtraction.
        return f"{sql} - {sql} = 0" if family == "number" else f"{sql} IS NOT NULL"

    def is_null(self, sql: str, column: Column) -> str:
        """The condition that a cursor has no value."""
        return f"{sql} IS NULL"

    def widest(self, existing: Column, incoming: Column) -> Column | None:
        """`existing` if it holds every value of `incoming`; else it with a type that holds both, if there is one."""
        wide = types.widest(existing.type, incoming.type)
        if wide == existing.type:
            return existing
        if wide == incoming.type:
            return replace(incoming, name=existing.name)
        return Column(existing.name, wide) if wide else None

    def cast(self, sql: str, column: Column) -> str:
        return f"CAST({sql} AS {self.type_name(column)})"

    def nulls(self, columns: Columns) -> str:
        """A NULL for each column, with its name and its type here."""
        return ", ".join(f"{self.cast('NULL', column)} AS {column.sql}" for column in columns)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits if the block ends well and was not stopped. A nested one joins the outer."""
        if self._in_transaction:
            yield
            return
        self.begin()
        self._in_transaction = True
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with self.tidying():
                self.execute("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    def atomically(self, statements: list[str]) -> AbstractContextManager[None]:
        """A transaction for a user's statements, unless they steer their own or cannot run in one."""
        is_free = any(_OUTSIDE_TRANSACTIONS.match(code_only(sql, self.dialect)) for sql in statements)
        return nullcontext() if len(statements) < 2 or is_free else self.transaction()

    @contextmanager
    def run_script(self, statements: list[str]) -> Iterator["pa.RecordBatchReader"]:
        """Runs a user's statements, and streams the rows of the last."""
        if not statements:
            raise SqlpipeError("there is no SQL to run")
        with self.atomically(statements):
            for sql in statements[:-1]:
                self.execute(sql)
            with self.run(statements[-1]) as batches:
                yield batches

    def begin(self) -> None:
        self.execute("BEGIN")

    @contextmanager
    def unstoppable(self) -> Iterator[None]:
        control, self.control = self.control, Control()
        try:
            yield
        finally:
            self.control = control

    @contextmanager
    def tidying(self) -> Iterator[None]:
        """Lets statements run after a stop, and keeps their failure from hiding the first one."""
        with self.unstoppable(), suppress(SqlpipeError):
            yield

    def create(self, table: Table, columns: Columns) -> None:
        self.execute(f"{_create(table)} ({', '.join(f'{column.sql} {self.type_name(column)}' for column in columns)})")

    def create_as(self, table: Table, sql: str) -> int:
        return self.execute(f"{_create(table)} AS SELECT * FROM {subquery(sql)}")

    def receive(self, table: Table, query: Query) -> int:
        """Makes a new table of a query's rows, wherever that runs."""
        if query.session is self:
            return self.create_as(table, query.sql)
        with query.session.read(query.sql) as stream:
            self.create(table, stream.columns)
            return self.append(table, stream)

    def insert(self, table: Table, columns: Columns, sql: str) -> int:
        return self.execute(f"INSERT INTO {table} ({names(columns)}) {sql}")

    def can_merge(self, table: Table, key: Columns) -> bool:
        """Whether `merge` does the work of an UPDATE and then an INSERT, faster."""
        return False

    def merge(self, table: Table, merge: Merge) -> int:
        raise NotImplementedError

    def drop(self, table: Table) -> None:
        if kind := self.kind(table):
            self.execute(f"DROP {kind.upper()} {table}")

    def discard(self, stage: Table) -> None:
        self.execute(f"DROP TABLE IF EXISTS {stage}")

    def promote(self, stage: Table, table: Table) -> None:
        """Puts a stage in the place of a table or view that nothing hangs on."""
        self.drop(table)
        self.execute(f"ALTER TABLE {stage} RENAME TO {quote(table.name)}")

    def rename(self, moves: dict[Table, Table]) -> None:
        """All or none, on an engine without atomic DDL."""
        self.execute(f"RENAME TABLE {', '.join(f'{old} TO {new}' for old, new in moves.items())}")

    def empty(self, table: Table) -> None:
        self.execute(f"DELETE FROM {table}")

    def replace_view(self, view: Table, sql: str) -> None:
        self.drop(view)
        self.execute(f"CREATE VIEW {view} AS\n{sql}")

    def altering(self, table: Table, columns: Columns) -> AbstractContextManager[None]:
        """Inside a transaction, around dropping or retyping these columns: keeps what hangs on them."""
        return nullcontext()

    def can_move(self, table: Table, columns: Columns) -> bool:
        """Whether `altering` would keep all that hangs on these columns, were they dropped and added again."""
        return False

    def add_column(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {table} ADD COLUMN {column.sql} {self.type_name(column)}")

    def retype_column(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {table} ALTER COLUMN {column.sql} TYPE {self.type_name(column)}")

    def drop_column(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {table} DROP COLUMN {column.sql}")

    def index(self, table: Table, columns: Columns) -> None:  # noqa: B027
        """Makes later merges into a new table cost what changed, on an engine that needs an index for that."""

    def analyze(self, stage: Table) -> None:  # noqa: B027
        """Readies a filled stage for joins."""


def referred_to(table: Table, referrer: str) -> SqlpipeError:
    """Emptying such a table would cascade into the other, or blank its references."""
    hint = "Merge into it by a 'unique_key', with 'deletes' if rows should go."
    return SqlpipeError(f"{table.label} cannot be replaced: {referrer} has a foreign key to it", hint=hint)


def _create(table: Table) -> str:
    return f"CREATE {'' if table.schema else 'TEMPORARY '}TABLE {table}"
