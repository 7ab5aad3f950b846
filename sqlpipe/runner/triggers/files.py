"""Claims files. A version of a file fires once, when two looks some time apart find it the same."""

import datetime as dt
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from sqlpipe.connections import moving
from sqlpipe.connections.files import archive_of
from sqlpipe.runner import preview
from sqlpipe.runner.context import Context
from sqlpipe.runner.state import moment, storable
from sqlpipe.runner.triggers.kinds import Arrival
from sqlpipe.runner.triggers.lanes import Lane
from sqlpipe.spec.datasets import Dataset

LEAST_GAP = dt.timedelta(seconds=2)
"""Between the two looks, by the real clock. A tick waits this out."""
_LONG_AGO = dt.timedelta(minutes=5)
"""A file that was last written before this need not wait for a second tick."""
_SELECT = "SELECT path, seen, seen_at, really_seen_at, fired, is_gone FROM files"
_PRESENT = "INDEXED BY present_files WHERE is_gone = 0 AND trigger_id = ?"
_SAVE = (
    "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (trigger_id, path) DO UPDATE SET seen = excluded.seen, "
    "seen_at = excluded.seen_at, really_seen_at = excluded.really_seen_at, fired = excluded.fired, "
    "is_gone = excluded.is_gone"
)


class _Found(NamedTuple):
    path: str
    version: str
    size: int
    modified: dt.datetime


class _Known(NamedTuple):
    seen: str
    seen_at: dt.datetime
    really_seen_at: dt.datetime
    fired: str | None = None
    is_gone: bool = False
    """Its row stays, so that a share that was unmounted for a while does not fire all its files again."""


def of_dataset(dataset: Dataset, context: Context) -> Iterator[tuple[str, Path]]:
    """A dataset's files, less any that are in its archive."""
    home = context.workspace.connections.files(dataset.connection)
    archived = dataset.archive and archive_of(dataset).pattern.removeprefix("./")
    for file in home.match(dataset).files:
        path = home.relative(file)
        if not (archived and fnmatchcase(path, archived + "*" * archived.endswith("/"))):
            yield path, file


class Files:
    def __init__(self, lane: Lane, rule: Arrival, now: dt.datetime) -> None:
        self.lane, self.rule, self.now, self.store = lane, rule, now, lane.store
        self._lock = f"files-{lane.id}"
        self.ready_at: dt.datetime | None = None
        """When `confirm` may look again, if there is a reason to."""
        self._sighted: set[tuple[str, str]] = set()

    def claim(self) -> None:
        """A tick that finds another looking leaves the files to it."""
        if self.rule.enabled and self.store.take(self._lock):
            try:
                self._look()
            finally:
                self.store.free(self._lock)

    def confirm(self) -> None:
        if self.ready_at:
            time.sleep(max(min(self.ready_at - _real_now(), LEAST_GAP).total_seconds(), 0))
            self.claim()

    def _list(self) -> dict[str, _Found]:
        assert self.lane.trigger.watcher is not None
        found = {}
        for path, file in self.lane.trigger.watcher(preview.context_of(self.lane.workspace)):
            with suppress(FileNotFoundError):
                status = file.stat()
                version = moving.version(file) or f"{status.st_size} {status.st_mtime_ns}"
                modified = dt.datetime.fromtimestamp(status.st_mtime, dt.UTC)
                found[storable(path)] = _Found(path, version, status.st_size, modified)
        return found

    def _known(self, where: str, *values: str) -> dict[str, _Known]:
        rows = self.store.execute(f"{_SELECT} {where}", self.lane.id, *values)
        return {path: _Known(seen, moment(at), moment(really), *more) for path, seen, at, really, *more in rows}

    def _look(self) -> None:
        lane, rule = self.lane, self.rule
        lane.position.read(self.store)
        started, found, known = _real_now(), self._list(), self._known(_PRESENT)
        changes, due = dict[str, _Known](), list[tuple[_Found, str]]()
        for key, file in found.items():
            before = known.get(key) or self._known("WHERE trigger_id = ? AND path = ?", key).get(key)
            # Where deletions fire, a file that comes back is news.
            fired = before.fired if before and not (before.is_gone and "deleted" in rule.events) else None
            is_same = before and before.seen == file.version and not before.is_gone
            row = before if before and is_same else _Known(file.version, self.now, _real_now(), fired)
            if not is_same:
                self._sighted.add((file.path, file.version))
            if self._is_passed_over(file, is_new=not before):
                row = row._replace(fired=file.version)
            elif row.fired != file.version and self._has_settled(file, row):
                if abs(started - row.really_seen_at) >= LEAST_GAP and is_same:
                    due.append((file, key))
                else:
                    self.ready_at = max(self.ready_at or started, row.really_seen_at + LEAST_GAP)
            if row != before:
                changes[key] = row
        gone = sorted(known.keys() - found.keys())
        deleted = gone if "deleted" in rule.events else []
        if (due or deleted) and not lane.check(lane.trigger):
            due, gone, deleted = [], [key for key in gone if key not in deleted], []
        changes |= {key: known[key]._replace(fired=file.version) for file, key in due}
        changes |= {key: known[key]._replace(is_gone=True) for key in gone}
        if changes or not lane.position.through:
            with lane.claiming():
                lane.advance(lane.position.through or self.now)
                for key, row in changes.items():
                    self.store.execute(_SAVE, lane.id, key, *row)
                due.sort(key=lambda each: (each[0].modified, each[1]))
                for path in [file.path for file, _ in due] + deleted:
                    lane.queue(self.now, path=path)

    def _is_passed_over(self, file: _Found, *, is_new: bool) -> bool:
        rule, position = self.rule, self.lane.position
        if "created" not in rule.events or (rule.ignore_empty and not file.size):
            return True
        if position.through:
            return False
        return file.modified <= position.since if position.since else is_new and rule.existing == "skip"

    def _has_settled(self, file: _Found, row: _Known) -> bool:
        # Both clocks must agree that a file is old, since `--now` may be anything.
        is_old = min(self.now, _real_now()) - file.modified >= max(self.rule.settle, _LONG_AGO)
        was_seen_before = (file.path, file.version) not in self._sighted
        return is_old or (was_seen_before and abs(self.now - row.seen_at) >= self.rule.settle)


def _real_now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)
