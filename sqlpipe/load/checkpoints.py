"""Shows, sets and resets the checkpoints that destinations hold."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sqlpipe.connections import publishing
from sqlpipe.connections.base import Database
from sqlpipe.connections.files import Files
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.services import WritableService
from sqlpipe.load import ledger
from sqlpipe.load.services import decode_state
from sqlpipe.load.state import ANY_WRITER, Checkpoint, State
from sqlpipe.load.write import destination_of
from sqlpipe.spec.datasets import TARGET, Dataset
from sqlpipe.spec.errors import SqlError, SqlpipeError
from sqlpipe.spec.tables import Column
from sqlpipe.sql import types


@dataclass(frozen=True)
class Entry:
    destination: str
    source: str
    cursor: str | None
    value: str | None
    taken_at: dt.datetime | None


def entries(label: str, state: State) -> Iterator[Entry]:
    for checkpoint in state.checkpoints.values():
        if checkpoint.cursor or checkpoint.value:
            taken_at = dt.datetime.fromtimestamp(checkpoint.taken_at, dt.UTC) if checkpoint.taken_at else None
            yield Entry(label, checkpoint.label, checkpoint.cursor, checkpoint.value, taken_at)


def listing(reader: Reader, connections: list[str]) -> list[Entry]:
    """Every checkpoint that these connections hold. The one with no name is the project folder."""
    seen: set[Path] = set()
    return [entry for name in connections for entry in _on_connection(reader, name, seen)]


def _on_connection(reader: Reader, name: str, seen: set[Path]) -> Iterator[Entry]:
    connection = reader.connections[name]
    if isinstance(connection, Files):
        for sidecar in publishing.sidecars(connection.root):
            if (file := sidecar.file.resolve()) not in seen:
                seen.add(file)
                path = connection.relative(sidecar.path) + "/" * sidecar.path.is_dir()
                yield from entries(f"{name}:{path}" if name else path, State.decode(sidecar.read()))
        return
    if not isinstance(connection, Database):
        states = connection.states(reader.control) if isinstance(connection, WritableService) else {}
        for there, text in states.items():
            yield from entries(f"{name}:{there}", decode_state(text, there))
        return
    session = reader.session(connection)
    for table in ledger.destinations(session):
        yield from entries(table.label if name == TARGET else f"{name}:{table.label}", ledger.state_of(session, table))


def move(reader: Reader, dataset: Dataset, value: str | None) -> None:
    """The next load goes on from `value`, less its overlap. With None it reads everything, and merges it."""
    destination = destination_of(reader, dataset)
    with destination.locked():
        state = destination.read_state(will_save=True)
        if value is None and not state.checkpoints:
            raise SqlpipeError(f"{destination.label} has no checkpoint", hint="See `sqlpipe checkpoints`.")
        known = [each for each in state.checkpoints.values() if each.cursor]
        for checkpoint in known if value is not None else ():
            _check(reader, value or "", checkpoint)
        # Whichever source loads next takes it over, which is how a user vouches for a changed one.
        shown = known[0] if len(known) == 1 and value is not None else Checkpoint()
        state.checkpoints = {ANY_WRITER: replace(shown, value=value, settled=value, unsettled=[], taken_at=None)}
        # Pages stay on record, so that the next load removes them, but no load goes on from them.
        state.paging = dict.fromkeys(state.paging, ("", Checkpoint()))
        destination.save_state(state)


def _check(reader: Reader, value: str, checkpoint: Checkpoint) -> None:
    if checkpoint.type and types.family(checkpoint.type) in ("number", "time"):
        engine = reader.engine()
        try:
            engine.fetch(f"SELECT {engine.constant(value, Column('', checkpoint.type))}")
        except SqlError:
            raise SqlpipeError(
                f"'{value}' is not a {checkpoint.type}, which the cursor {checkpoint.cursor} is"
            ) from None
