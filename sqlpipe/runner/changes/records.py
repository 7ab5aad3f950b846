"""What each node was last built from.

A schema's records are JSON in the comment of a sequence there. So they go wherever its tables go, and go when those
are dropped, and yet a build leaves no table but the project's own.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlpipe.runner.changes.line import Line
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Table
from sqlpipe.sql.values import string

NAME = "_sqlpipe_builds"
FORMAT_VERSION = 1


class Slot(NamedTuple):
    """Where a record is kept."""

    database: str | None
    schema: str | None
    key: str


@dataclass
class Record:
    recipe: str
    """A digest of its SQL and config."""
    inputs: dict[str, str | None]
    """The signature of each thing that it read. None where that is not known."""
    stamp: str = ""
    """Stands for the rows that it was given."""
    identity: str = ""
    """Tells the table from one that something else has since emptied, or put in its place."""
    was_increment: bool = False


class Records:
    """A build claims its nodes before it touches them, so one that is killed or overtaken leaves no false record."""

    def __init__(self, line: Line) -> None:
        self._line, self._claim = line, os.urandom(8).hex()
        self._stored: dict[Table, dict[str, Any]] = {}

    def get(self, slot: Slot) -> Record | None:
        home = Table(NAME, slot.schema, slot.database)
        if home not in self._stored:
            self._stored[home] = self._read(home) or {}
        found = self._stored[home].get(slot.key)
        return Record(**found) if isinstance(found, dict) else None

    def _read(self, home: Table) -> dict[str, Any] | None:
        session = self._line.session
        if session.dialect == "postgres":
            sql = f"SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass({string(str(home))})"
        else:
            database = string(home.database) if home.database else "current_database()"
            sql = (
                f"SELECT comment FROM duckdb_sequences() WHERE lower(database_name) = lower({database}) "
                f"AND lower(schema_name) = lower({string(home.schema or '')}) AND sequence_name = '{NAME}'"
            )
        if not (rows := session.fetch(sql)):
            return None
        stored = json.loads(rows[0][0] or "{}")
        if stored.get("version", 0) > FORMAT_VERSION:
            raise SqlpipeError(f"a later sqlpipe wrote {home.label}", hint="Upgrade sqlpipe.")
        return dict(stored.get("nodes", {}))

    def claim(self, slots: Iterable[Slot]) -> None:
        self._update(slots, lambda *_: self._claim)

    def settle(self, records: Mapping[Slot, Record | None]) -> None:
        def entry(slot: Slot, stored: Any) -> Any:
            record = records[slot]
            return vars(record) if record and stored == self._claim else None

        self._update(records, entry)

    def _update(self, slots: Iterable[Slot], entry: Callable[[Slot, Any], Any]) -> None:
        session, by_home = self._line.session, defaultdict(list)
        for slot in slots:
            by_home[Table(NAME, slot.schema, slot.database)].append(slot)
        for home, within in by_home.items():
            with session.lock(home):
                if (stored := self._read(home)) is None:
                    session.create_schema(home)
                    session.execute(f"CREATE SEQUENCE {home}")
                nodes = (stored or {}) | {slot.key: entry(slot, (stored or {}).get(slot.key)) for slot in within}
                nodes = self._stored[home] = {key: value for key, value in nodes.items() if value}
                text = json.dumps({"version": FORMAT_VERSION, "nodes": nodes})
                session.execute(f"COMMENT ON SEQUENCE {home} IS {string(text)}")
