"""A destination's record in `_sqlpipe`: its state, who is writing it, and any publish in progress.

A lone server has no transactions, and a replica set's last a minute. So a rebuild is published by a rename, and any
other load first notes how to undo each write. Whoever holds the lock next settles a publish that was cut short.
"""

import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import islice
from typing import Any

from pymongo import DeleteMany, ReplaceOne
from pymongo.errors import BulkWriteError, PyMongoError

from sqlpipe.connections.mongodb.documents import is_same, plain
from sqlpipe.connections.mongodb.line import Document, Line
from sqlpipe.spec.errors import SqlpipeError

NAME = "_sqlpipe"
LEASE_SECONDS = 60
_RENEWAL: list[Document] = [{"$set": {"until": {"$add": ["$$NOW", LEASE_SECONDS * 1000]}}}]
_ENTRIES = 1000


class Journal:
    def __init__(self, line: Line, table: str) -> None:
        self.line, self._table, name = line, table, blake2b(table.encode(), digest_size=8).hexdigest()
        self.collection, self._records = line.database[table], line.database[NAME]
        self.stage, self._undo = (line.database[f"{NAME}_{role}_{name}"] for role in ("stage", "undo"))
        # Its writers take a lock file first, so one of them that left this lock behind is dead.
        self._machine = f"{socket.gethostname()} {os.getuid()} {tempfile.gettempdir()}"
        self._mine, self._noted = {"_id": table, "holder": line.tag}, 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A lease, so that a dead writer's lock comes free."""
        self.line.control.acquire(lambda: self.line.ask(self._take))
        threading.Thread(target=self._renew, args=[done := threading.Event()], daemon=True).start()
        try:
            self.settle()
            yield
        finally:
            done.set()

    def release(self) -> None:
        self.line.call(lambda: self._records.update_one(self._mine, {"$set": {"until": None}}))

    def _take(self) -> str | None:
        self._records.update_one({"_id": self._table}, {"$setOnInsert": {"until": None}}, upsert=True)
        is_free = {"$or": [{"machine": self._machine}, {"$expr": {"$lt": ["$until", "$$NOW"]}}]}
        taking = [{"$set": {"holder": self.line.tag, "machine": {"$literal": self._machine}}}, *_RENEWAL]
        if self._records.update_one({"_id": self._table, **is_free}, taking).matched_count:
            return None
        return f"{self._record().get('machine', 'another').split()[0]} is writing {self._table}"

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(PyMongoError):
                self._records.update_one(self._mine, _RENEWAL)

    def _record(self) -> Document:
        return self._records.find_one({"_id": self._table}) or {}

    def _set(self, **fields: Any) -> None:
        if not self.line.ask(lambda: self._records.update_one(self._mine, {"$set": fields}).matched_count):
            raise SqlpipeError(
                f"another writer took over {self._table}, after {LEASE_SECONDS} s with no word from this"
            )

    def begin(self, state: str | None, *, is_swap: bool) -> None:
        self._set(pending={"tag": self.line.tag, "is_swap": is_swap, "state": state})

    def commit(self, state: str | None) -> None:
        self._set(pending=None, **({} if state is None else {"state": state}))

    def note(self, entries: list[Document]) -> None:
        """Each has the ids to be `added`; or an `old` document, and the `new` fields for it unless it is to go."""
        self._set(holder=self.line.tag)
        numbered = [{"_id": number, **entry} for number, entry in enumerate(entries, self._noted)]
        self._noted += len(entries)
        self.line.call(lambda: self._undo.insert_many(numbered, comment=self.line.tag))

    def settle(self, line: Line | None = None) -> None:
        """Leaves the rows and the state as one load left them. `line` serves where this load's own was stopped."""
        line = self.line = line or self.line
        record = line.ask(self._record)
        if record.get("holder") != self._mine["holder"]:
            return
        if pending := record.get("pending"):
            line.control.acquire(
                lambda: "a write is still running" if line.ask(lambda: line.end(pending["tag"])) else None
            )
            if not pending["is_swap"]:
                line.ask(self._roll_back)
            is_published = pending["is_swap"] and not line.described(self.stage.name)
            self.commit(pending["state"] if is_published else None)
        for leftover in (self.stage, self._undo):
            line.ask(leftover.drop)

    def _roll_back(self) -> None:
        """A document that someone else has changed since stays as they left it."""
        entries = self._undo.find().sort("_id", -1)
        while batch := list(islice(entries, _ENTRIES)):
            ids = [entry["old"]["_id"] for entry in batch if "old" in entry]
            current = {plain(each["_id"]): each for each in self.collection.find({"_id": {"$in": ids}})}
            writes: list[Any] = []
            for entry in batch:
                if "added" in entry:
                    writes.append(DeleteMany({"_id": {"$in": entry["added"]}}))
                    continue
                old, new = entry["old"], entry.get("new")
                there, is_it = current.get(plain(old["_id"]), {}), {"_id": {"$eq": old["_id"]}}
                if not there and new is None:
                    writes.append(ReplaceOne(is_it, old, upsert=True))
                elif there and new and all(is_same(there.get(key), value) for key, value in new.items()):
                    writes.append(ReplaceOne(is_it, old))
            if writes:
                self._restore(writes)

    def _restore(self, writes: list[Any]) -> None:
        """An old document may break a rule that came after it. Few users may bypass one, so that is tried second."""
        try:
            self.collection.bulk_write(writes)
        except BulkWriteError:
            self.collection.bulk_write(writes, bypass_document_validation=True)
