"""Which rows a load reads, and the checkpoint that it will leave."""

import datetime as dt
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlpipe.connections.fetching import Fetch
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.state import ANY_WRITER, Checkpoint, State, digest
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, Columns, pick_columns
from sqlpipe.spec.writes import Write
from sqlpipe.sql import types

_DAY = 86400


@dataclass(frozen=True)
class Window:
    """Rows from `overlap` seconds before a cursor value onwards, and rows with no cursor."""

    start: str
    overlap: float = 0
    is_exact: bool = field(default=True, repr=False)
    """If not, the source chose what to send, and may have left out rows that were loaded before."""

    def condition(self, session: Session, sql: str, column: Column) -> str:
        bound = (
            session.earlier(self.start, self.overlap, column) if self.overlap else session.constant(self.start, column)
        )
        return f"({session.sortable(sql, column)} >= {bound} OR {session.is_null(sql, column)})"


class Reading(ABC):
    """A source, opened for one load."""

    writer: str
    """Tells this source's checkpoint from those of others that feed the same destination."""
    label: str
    site = ""
    fetches: Sequence[Fetch] = ()
    """Its reads of services, whose records decide the columns."""
    fetched_window: Window | None = None
    """What those were asked for."""

    @property
    @abstractmethod
    def identity(self) -> object:
        """Where the rows come from."""

    @property
    @abstractmethod
    def definition(self) -> object:
        """Whatever else decides what the rows are."""

    @abstractmethod
    def columns(self) -> Columns: ...

    @abstractmethod
    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query: ...

    def begin(self, state: State, existing: Columns) -> bool:
        """Comes first in a load, with the columns that the rows will join. False if there is nothing to read."""
        return True

    def fetched_cursor(self) -> tuple[Fetch, str] | None:
        """The read of a service, and its field, that the cursor comes straight from."""
        return None

    def has_columns(self, existing: Columns, *, joins: bool) -> bool:
        """Fetches the rows, which replace or join those with these columns. False if nothing says what theirs are."""
        return True

    def confirm(self) -> None:  # noqa: B027
        """Comes when the rows are staged, and raises if they must not be published."""

    def cursors(self, cursor: Column, window: Window | None) -> tuple[Query, Column]:
        """The query, and its column, in which to look for the highest cursor."""
        return self.rows(cursor, window), cursor

    def whole(self) -> "Reading":
        """The source with no filter of its own for what is new."""
        return self

    def is_quiet(self, surveyed: Query) -> bool:
        return surveyed.session.is_quiet()

    def primary_key(self) -> tuple[str, ...]:
        return ()


class WholeQuery(Reading):
    """A query that is read whole, and so has no checkpoint."""

    writer = label = ""
    identity = definition = None

    def __init__(self, query: Query) -> None:
        self._query = query

    def columns(self) -> Columns:
        return self._query.columns()

    def rows(self, cursor: Column | None = None, window: Window | None = None) -> Query:
        return self._query


def fingerprint(reading: Reading, write: Write) -> str:
    shape = [(column.name, column.native or column.type) for column in (() if reading.fetches else reading.columns())]
    return digest(reading.identity, reading.definition, shape, write.cursor, write.unique_key, write.replace_by)


def window_after(checkpoint: Checkpoint, write: Write) -> Window | None:
    """Where rows may have appeared since the checkpoint was taken. None is anywhere."""
    if types.family(checkpoint.type or "") != "time":
        return None if checkpoint.settled is None else Window(checkpoint.settled)
    overlap = math.ceil(write.lookback / _DAY) * _DAY if checkpoint.type == "DATE" else write.lookback
    return None if checkpoint.value is None else Window(checkpoint.value, overlap)


def last_checkpoint(reading: Reading, write: Write, state: State, label: str, *, has_rows: bool) -> Checkpoint:
    """The one that this load goes on from, which may have no value."""
    fresh = _fresh(reading, write)
    if has_rows and ANY_WRITER not in state.checkpoints:
        return _previous(reading.writer, fresh, write, state, label)
    given = state.checkpoints.get(ANY_WRITER) or state.checkpoints.get(reading.writer, fresh)
    return replace(fresh, value=given.value, settled=given.settled, type=fresh.type or given.type)


def _fresh(reading: Reading, write: Write) -> Checkpoint:
    kind = None if reading.fetches or not write.cursor else _cursor(reading, write.cursor).type
    source = digest(reading.identity)
    return Checkpoint(reading.label, source, fingerprint(reading, write), write.cursor, kind, site=reading.site)


def _cursor(reading: Reading, name: str) -> Column:
    return pick_columns(reading.columns(), (name,), "cursor")[0]


def plan(
    reading: Reading, write: Write, state: State, label: str, *, has_rows: bool
) -> tuple[Window | None, Checkpoint]:
    """The window to read, or None for everything, and the checkpoint to publish with those rows."""
    previous = last_checkpoint(reading, write, state, label, has_rows=has_rows)
    state.checkpoints.pop(ANY_WRITER, None)
    if not write.cursor:
        return None, _fresh(reading, write)
    started, cursor = time.time(), _cursor(reading, write.cursor)
    window = reading.fetched_window if reading.fetches else window_after(previous, write)
    if window and reading.fetches:
        _check_kind(reading, cursor, previous)
        _check_digits(reading, cursor, window)
    highest, surveyed = _highest(reading, cursor, window)
    has_vanished = highest is None and window and window.is_exact and not previous.is_set_by_hand
    if has_vanished and write.mode == "merge" and (highest := _highest(reading, cursor, None)[0]):
        # The source has gone back, as after a restore, so the checkpoint says nothing about it.
        window, previous = None, _fresh(reading, write)
    if highest is None:
        return window, previous
    # Left as it is, a checkpoint that has not moved needs no writing.
    is_unmoved = highest == previous.value and previous.taken_at
    checkpoint = previous if is_unmoved else replace(previous, value=highest, taken_at=started, type=cursor.type)
    if types.family(cursor.type) == "time":
        return window, checkpoint
    services = (fetch.service.is_quiet(cursor, fetch.engine.control) for fetch in reading.fetches)
    taken = [*previous.unsettled, (highest, -math.inf if reading.is_quiet(surveyed) and all(services) else started)]
    # A value settles only once a read has begun after every transaction that was open at its time must have ended.
    ripe = [index for index, (_, at) in enumerate(taken) if at + write.lookback <= started]
    if ripe:
        return window, replace(checkpoint, settled=taken[ripe[-1]][0], unsettled=taken[ripe[-1] + 1 :])
    is_repeat = len(taken) > 1 and taken[-2][0] == highest
    return window, replace(checkpoint, unsettled=taken[:-1] if is_repeat else taken)


def _previous(writer: str, fresh: Checkpoint, write: Write, state: State, label: str) -> Checkpoint:
    previous = state.checkpoints.get(writer)
    is_same_source = previous and (previous.source, previous.cursor) == (fresh.source, fresh.cursor)
    if write.mode == "append" and not is_same_source:
        raise SqlpipeError(
            f"{label} holds rows that this source and cursor did not load, and with no key they cannot be told apart",
            hint="Give a 'unique_key', rebuild with --full-refresh, or vouch for it with `sqlpipe checkpoints set`.",
        )
    if write.deletes and any(other.source != fresh.source for other in state.checkpoints.values()):
        raise SqlpipeError(
            f"{label} was loaded from another source or SELECT, whose rows 'deletes' would take for deleted",
            hint="If that is meant, run `sqlpipe checkpoints reset` for it, or rebuild with --full-refresh.",
        )
    return replace(previous, site=fresh.site) if previous and previous.fingerprint == fresh.fingerprint else fresh


def _check_kind(reading: Reading, cursor: Column, previous: Checkpoint) -> None:
    """Text that once was times or numbers would be compared in another order."""
    if previous.type and types.family(previous.type) != types.family(cursor.type):
        rows = reading.rows().select(cursor.sql, f"WHERE {cursor.sql} IS NOT NULL LIMIT 1")
        if rows.session.fetch(rows.sql):
            hint = "Mend its values, declare its type in 'columns', or run `sqlpipe checkpoints reset`."
            raise SqlpipeError(f"the cursor {cursor.name} was {previous.type}, and is now {cursor.type}", hint=hint)


def _check_digits(reading: Reading, cursor: Column, window: Window) -> None:
    """As text, 10 comes before 9, and would be left out as old."""
    if cursor.type == "VARCHAR" and window.start.isdecimal():
        rows = reading.rows()
        start = rows.session.constant(window.start, cursor)
        is_higher = f"TRY_CAST({cursor.sql} AS HUGEINT) > TRY_CAST({start} AS HUGEINT)"
        if rows.session.fetch(rows.select("1", f"WHERE {cursor.sql} < {start} AND {is_higher} LIMIT 1").sql):
            hint = "Declare it a bigint in the dataset's 'columns'."
            raise SqlpipeError(f"the cursor {cursor.name} holds numbers as text, which sorts 10 before 9", hint=hint)


def _highest(reading: Reading, cursor: Column, window: Window | None) -> tuple[str | None, Query]:
    query, column = reading.cursors(cursor, window)
    session = query.session
    value = session.sortable(f"q.{column.sql}", column)
    is_past = session.is_past(value, column)
    if reading.fetches and types.family(column.type) == "time":
        # A service has no snapshot: a record that changed during the fetch may have been passed already.
        began = dt.datetime.fromtimestamp(min(fetch.started_at for fetch in reading.fetches), dt.UTC)
        is_past += f" AND {value} <= {session.constant(began.isoformat(' '), column)}"
    top = query.select(f"{value} AS highest", f"WHERE {is_past} ORDER BY {value} DESC LIMIT 1")
    rows = session.fetch(top.select(session.as_text("highest", column)).sql)
    return rows[0][0] if rows else None, query
