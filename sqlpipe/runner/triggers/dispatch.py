"""Starts the runs that this process has claimed, each trigger's in order, and sees them to their ends."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from sqlpipe.connections.pool import Connections
from sqlpipe.runner.runs import Runner, report
from sqlpipe.runner.state import Store
from sqlpipe.runner.triggers.lanes import Lane
from sqlpipe.spec.errors import Cancelled
from sqlpipe.spec.runs import Run, Status

_LET_GO_SECONDS = 1


class _Going(NamedTuple):
    lane: Lane
    run: Run
    runner: Runner


class Dispatcher:
    """Its queued runs are on record under its lock, so if it dies the next tick starts them."""

    def __init__(self, store: Store, connections: Connections) -> None:
        self._store, self._connections = store, connections
        self._holder = ""
        self._waiting: dict[int, deque[tuple[Lane, Run]]] = {}
        self._going: list[_Going] = []
        self._runs: list[Run] = []
        self._woken = threading.Event()
        self._let_go_at = time.monotonic()

    def holder(self) -> str:
        if not self._holder:
            self._store.take(holder := f"tick-{os.urandom(8).hex()}")
            self._holder = holder
        return self._holder

    @property
    def is_busy(self) -> bool:
        return bool(self._going or self._waiting)

    @property
    def unstarted(self) -> list[Run]:
        return [run for queue in self._waiting.values() for _, run in queue]

    def take(self, lane: Lane) -> bool:
        """Takes what a lane has claimed, and starts what it can. False if there was nothing."""
        claimed, lane.claimed = lane.claimed, []
        for run in claimed:
            self._runs.append(run)
            if run.status is Status.QUEUED:
                self._waiting.setdefault(lane.id, deque()).append((lane, run))
            else:
                lane.workspace.listener.for_run(run).run_finished(run)
                report(run, self.holder(), lane.workspace)
        if claimed:
            self._start()
        return bool(claimed)

    def _start(self) -> None:
        going = Counter(each.lane.id for each in self._going if not each.run.has_ended)
        for number, queue in list(self._waiting.items()):
            while queue and going[number] < queue[0][0].width:
                lane, run = queue.popleft()
                try:
                    self._going.append(_Going(lane, run, lane.start(run, self._woken.set)))
                    going[number] += 1
                except Cancelled:
                    self._runs.remove(run)
            if not queue:
                del self._waiting[number]

    def work(self, refill: Callable[[bool], bool], until: float | None = None) -> None:
        """Goes on until nothing is left, or until a time by `time.monotonic`.

        `refill` claims windows that a run's end may have made room for, or set free. It is thorough if told so.
        """
        has_news = self.is_busy
        while True:
            self._woken.clear()
            going = [each for each in self._going if not each.runner.is_done]
            has_ended, self._going = len(going) < len(self._going), going
            self._let_go()
            self._start()
            if has_ended:
                has_news = True
                refill(False)
            if has_news and not self.is_busy:
                has_news = refill(True)
                continue
            left = _LET_GO_SECONDS if until is None else until - time.monotonic()
            if left <= 0 or (until is None and not self.is_busy):
                return
            self._woken.wait(min(left, _LET_GO_SECONDS))

    def _let_go(self) -> None:
        """A DuckDB file that no step is using is free for other processes, however long other runs take."""
        if time.monotonic() - self._let_go_at >= _LET_GO_SECONDS:
            self._connections.let_go()
            self._let_go_at = time.monotonic()

    def collect(self, *, ended_only: bool = False) -> list[Run]:
        """The runs that it has taken since it was last asked, in order."""
        busy = {id(run) for run in (*self.unstarted, *(each.run for each in self._going))} if ended_only else set()
        runs = [run for run in self._runs if id(run) not in busy]
        self._runs = [run for run in self._runs if id(run) in busy]
        return runs

    def abandon_queue(self) -> None:
        """Leaves the runs that have not started to the next tick."""
        holder, self._holder, self._waiting = self._holder, "", {}
        if holder:
            self._store.free(holder, for_good=True)

    def stop(self) -> None:
        """Cancels the runs that are going, and waits until that is on record."""
        for each in self._going:
            each.runner.interrupt()
        while any(not each.runner.is_done for each in self._going):
            time.sleep(0.02)
        self._going = []
