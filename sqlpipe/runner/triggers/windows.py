"""Claims windows. Each has a row from when it comes due, so no stretch of time is run twice, however it is cut up."""

import datetime as dt
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import NamedTuple

from sqlpipe.runner.history import IS_FAILED_WINDOW, IS_OPEN_WINDOW, UNFINISHED, History
from sqlpipe.runner.state import Store, moment
from sqlpipe.runner.triggers.kinds import Dependency, Window
from sqlpipe.runner.triggers.lanes import QUEUE_LENGTH, Lane
from sqlpipe.spec.runs import Run, Status

_PATIENCE = dt.timedelta(days=7)
_MOST_WAITING = 1000
_SELECT = "SELECT starts_at, ends_at, noticed_at, first_id, attempts, has_succeeded FROM windows"
_OPEN = "INDEXED BY open_windows WHERE has_succeeded = 0 AND trigger_id = ?"


class Stretch(NamedTuple):
    """A window, or what is left of one that earlier windows partly cover. One that has no row was never noticed."""

    start: dt.datetime
    end: dt.datetime
    noticed_at: dt.datetime | None = None
    first_id: str | None = None
    attempts: int = 0
    has_succeeded: bool = False


def settle(store: Store) -> None:
    """Notes which windows have succeeded, whether a tick or `retry` ran them."""
    store.execute(
        "UPDATE windows SET has_succeeded = 1 WHERE has_succeeded = 0 AND 'Succeeded' IN "
        "(SELECT status FROM runs WHERE runs.first_id = windows.first_id)"
    )


def failed(history: History, target: str, limit: int | None = None) -> list[Run]:
    """The last run of each window that went wrong and has not succeeded since, newest first."""
    return history.runs(f"{IS_FAILED_WINDOW} AND target = ?", target, limit=limit)


def give_up(store: Store, run: Run) -> bool:
    """Forgets a window that has not succeeded. False if the run is not of one."""
    where = "FROM windows WHERE has_succeeded = 0 AND first_id = ?"
    with store.transaction():
        settle(store)
        last = store.execute("SELECT status FROM runs WHERE first_id = ? ORDER BY number DESC LIMIT 1", run.first_id)
        if last[0][0] not in (Status.FAILED, Status.CANCELLED) or not store.execute(f"SELECT 1 {where}", run.first_id):
            return False
        store.execute(f"DELETE {where}", run.first_id)
    return True


class Windows:
    def __init__(self, lane: Lane, rule: Window, lanes: Sequence[Lane], now: dt.datetime) -> None:
        self.lane, self.rule, self._lanes, self.now, self.store = lane, rule, lanes, now, lane.store

    def claim(self, *, is_thorough: bool = True) -> None:
        """Queues what is due, oldest first. Only a thorough pass looks far past windows that have to wait."""
        if not (self.rule.enabled and self._has_work() and self.lane.check(self.lane.trigger)):
            return
        with self.lane.claiming():
            settle(self.store)
            for run, stretch in self._retries()[: max(self.lane.room(), 0)]:
                # ADF starts again from the top. A native retry goes on from the failure, and so appends nothing twice.
                self._queue(stretch, stretch.attempts + 1, None if self.lane.trigger.is_adf else run)
            room, patience = self.lane.room(), _MOST_WAITING if is_thorough else QUEUE_LENGTH
            stretches = chain(self._waiting(patience + max(room, 0)), self._new())
            while room > 0 and patience and (due := next(stretches, None)):
                if not (obstacle := self._obstacle(due)):
                    self._queue(due, 1)
                    room -= 1
                elif self.now - (due.noticed_at or self.now) >= _PATIENCE:
                    self._queue(due, 0, error=f"the window waited {_PATIENCE.days} days for the trigger '{obstacle}'")
                else:
                    patience -= 1
                    if not due.noticed_at:
                        self._save(due)

    def _has_work(self) -> bool:
        return bool(next(self._ended(), None) or self._waiting(1) or self._retries())

    def _ended(self) -> Iterator[tuple[dt.datetime, dt.datetime]]:
        windows = self.rule.windows(self.lane.position.through or self.now)
        return takewhile(lambda window: self.rule.due(window[1]) <= self.now, windows)

    def _new(self) -> Iterator[Stretch]:
        for start, end in self._ended():
            for stretch in self._within(start, end):
                self.lane.advance(min(stretch.end, end))
                if not stretch.noticed_at:
                    yield stretch

    def _within(self, start: dt.datetime, end: dt.datetime) -> Iterator[Stretch]:
        """The rows that touch a window, and the gaps between them."""
        while start < end:
            found = self._rows("WHERE trigger_id = ? AND ends_at > ? ORDER BY ends_at LIMIT 1", start)
            is_covered = found and found[0].start <= start
            stretch = found[0] if is_covered else Stretch(start, min([end, *(row.start for row in found)]))
            yield stretch
            start = stretch.end

    def _rows(self, rest: str, *values: object) -> list[Stretch]:
        rows = self.store.execute(f"{_SELECT} {rest}", self.lane.id, *values)
        return [Stretch(moment(start), moment(end), moment(noticed), *more) for start, end, noticed, *more in rows]

    def _waiting(self, limit: int) -> list[Stretch]:
        return self._rows(f"{_OPEN} AND first_id IS NULL ORDER BY ends_at LIMIT ?", limit)

    def _retries(self) -> list[tuple[Run, Stretch]]:
        if not self.rule.retries:
            return []
        has_attempts_left = IS_OPEN_WINDOW.format("AND windows.trigger_id = ? AND attempts BETWEEN 1 AND ?")
        runs = self.lane.workspace.history.runs(has_attempts_left, self.lane.id, min(self.rule.retries, 2**31))
        return [
            (run, stretch)
            for run in reversed(runs)
            if run.status is Status.FAILED
            and (run.now or run.started_at + dt.timedelta(seconds=run.duration)) + self.rule.retry_interval <= self.now
            for stretch in self._rows("WHERE trigger_id = ? AND ends_at = ?", run.firing and run.firing.end)
        ]

    def _obstacle(self, stretch: Stretch) -> str | None:
        """The name of a trigger whose windows this one must still wait for."""
        for need in self.rule.depends_on:
            for lane in self._needed(need):
                start = stretch.start + need.offset
                end = start + (need.size or stretch.end - stretch.start)
                if not _has_succeeded(lane, start, min(end, stretch.start) if lane is self.lane else end):
                    return lane.trigger.name
            if not self._needed(need):
                return need.trigger
        return None

    def _needed(self, need: Dependency) -> list[Lane]:
        if need.trigger in (None, self.lane.trigger.name):
            return [self.lane]
        return [
            each for each in self._lanes if each.trigger.name == need.trigger and each.trigger.rule.kind == "window"
        ]

    def _queue(self, stretch: Stretch, attempts: int, earlier: Run | None = None, error: str | None = None) -> None:
        due = self.rule.due(stretch.end)
        run = self.lane.queue(due, earlier=earlier, error=error, start=stretch.start, end=stretch.end)
        self._save(stretch._replace(first_id=run.first_id, attempts=attempts))

    def _save(self, stretch: Stretch) -> None:
        self.store.execute(
            "INSERT INTO windows VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT (trigger_id, ends_at) "
            "DO UPDATE SET first_id = excluded.first_id, attempts = excluded.attempts, has_succeeded = 0",
            *(self.lane.id, stretch.end, stretch.start, self.now, stretch.first_id, stretch.attempts),
        )


def _has_succeeded(lane: Lane, start: dt.datetime, end: dt.datetime) -> bool:
    """Whether a trigger is done with a span. What lies before its first window, or after its last, is done."""
    rule, store = lane.trigger.rule, lane.store
    assert isinstance(rule, Window)
    lane.position.read(store)
    if not lane.position.through or lane.position.through < min(end, rule.last or end):
        return False
    found = store.execute(
        f"SELECT starts_at FROM windows {_OPEN} AND ends_at > ? ORDER BY ends_at LIMIT 1", lane.id, start
    )
    return not found or moment(found[0][0]) >= end


class Backfill(Windows):
    """The ended windows that start in a range. It does not wait for what they depend on."""

    def __init__(
        self, lane: Lane, rule: Window, now: dt.datetime, start: dt.datetime, end: dt.datetime, *, reruns: bool
    ) -> None:
        super().__init__(lane, rule, [lane], now)
        first, following = rule.around(start)
        windows = rule.windows(first if first == start else following)
        self._windows = takewhile(lambda window: window[0] < end and window[1] <= now, windows)
        self._reruns, self._reached, self.passed_over = reruns, start, 0
        self._stretches = self._wanted()
        if any(self._needed(need) == [lane] for need in rule.depends_on):
            lane.limit = 1

    def claim(self, *, is_thorough: bool = True) -> None:
        with self.lane.claiming():
            settle(self.store)
            # A queue that others have filled is no reason to stop.
            for stretch in islice(self._stretches, max(self.lane.room(), is_thorough)):
                self._queue(stretch, 0)

    def _wanted(self) -> Iterator[Stretch]:
        unfinished = f"SELECT 1 FROM runs INDEXED BY runs_by_chain WHERE first_id = ? AND {UNFINISHED}"
        for start, end in self._windows:
            for stretch in self._within(max(start, self._reached), end):
                self._reached = stretch.end
                if (stretch.has_succeeded and not self._reruns) or self.store.execute(unfinished, stretch.first_id):
                    self.passed_over += 1
                else:
                    yield stretch
