"""Decides what is worth saying. Every failure is told of, but one that keeps happening is counted, not repeated."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict

from sqlpipe.runner.alerts import memory as memories
from sqlpipe.runner.alerts import wording
from sqlpipe.runner.alerts.memory import Memory
from sqlpipe.runner.alerts.messages import Message
from sqlpipe.runner.alerts.outbox import Outbox
from sqlpipe.runner.alerts.wording import TICK, Writer, subject_of
from sqlpipe.runner.triggers import windows
from sqlpipe.spec.alerts import Alert
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.runs import Run, Status

MOST_RELAPSES = 3
"""Within `repeat_after`, this many failures that each follow a success are told of at once."""
_WARNINGS = "SELECT path, error FROM steps WHERE run_id = ? AND status = 'Warned' ORDER BY number LIMIT 20"


class Rules:
    def __init__(self, outbox: Outbox, project: str) -> None:
        self.outbox, self.writer = outbox, Writer(outbox.workspace, project, outbox.now)
        self._history, self._target = outbox.workspace.history, outbox.workspace.target
        self._store, self._now = self._history.store, outbox.now.timestamp()

    def after_run(self, run: Run, alerts: Sequence[Alert]) -> None:
        alerts = [alert for alert in alerts if alert.covers(run.pipeline)]
        for alert in alerts:
            with self._memory(alert, subject_of(run)) as memory:
                # Whoever cancels a run that they started knows of it.
                if run.status is Status.FAILED or (run.status is Status.CANCELLED and run.firing):
                    self._failed(alert, memory, run)
                elif run.succeeded:
                    self._succeeded(alert, memory, run)
                    self._warned(alert, memory, run)
                self._timed(alert, memory, run, run.duration)
        self.outbox.deliver_soon(alerts)

    def at_tick(
        self, alerts: Sequence[Alert], triggered: Callable[[], list[str]], problem: str, *, is_complete: bool
    ) -> None:
        """`triggered` gives the pipelines that have a trigger, and `problem` is what stops the tick from working."""
        try:
            known = memories.read_all(self._store, self._target)
        except SqlpipeError as error:
            for alert in _concerned(alerts, str(error)) if self._is_on_the_hour else ():
                self.outbox.send_at_once(alert, self.writer.tick_problem(problem or str(error)))
            raise
        by_id = {alert.id: alert for alert in alerts}
        concerned = {alert.id for alert in _concerned(alerts, problem)} if problem else set()
        for (channel, subject), memory in known.items():
            if memory.untold and channel in by_id and self._is_due(by_id[channel], memory, "failure"):
                with self._memory(by_id[channel], subject) as current:
                    self._catch_up(by_id[channel], current)
        timed = [alert for alert in alerts if alert.rules.slower_than]
        for run in self._history.runs("status = 'Running' AND target = ?", self._target) if timed else ():
            for alert in (each for each in timed if each.covers(run.pipeline)):
                with self._memory(alert, subject_of(run)) as memory:
                    self._timed(alert, memory, run, self._now - (run.now or run.started_at).timestamp())
        for alert in alerts:
            for pipeline in (alert.pipelines or triggered()) if alert.rules.no_success_for else ():
                self._silent(alert, pipeline, known.get((alert.id, pipeline), Memory()))
            is_concerned = alert.id in concerned
            if is_concerned or known.get((alert.id, TICK), Memory()).is_failing:
                with self._memory(alert, TICK) as memory:
                    self._ticked(alert, memory, problem if is_concerned else "")
        self.outbox.deliver_all(by_id, is_complete=is_complete)

    def _memory(self, alert: Alert, subject: str) -> AbstractContextManager[Memory]:
        return memories.changing(self._store, self._target, alert.id, subject)

    def _is_due(self, alert: Alert, memory: Memory, event: str) -> bool:
        return memory.is_due(event, self._now, alert.rules.repeat_after)

    @property
    def _is_on_the_hour(self) -> bool:
        """How a tick that has no state to remember by keeps from saying the same thing every minute."""
        return self._now % 3600 < 60

    def _failed(self, alert: Alert, memory: Memory, run: Run) -> None:
        if not memory.is_news(run.run_id):
            return
        memory.is_failing, memory.failed_at = True, max(memory.failed_at, _end(run))
        if self._is_due(alert, memory, "failure"):
            memory.said["failure"], memory.told = self._now, 0
        if "failure" not in alert.rules.on:
            memory.is_down = True
        elif memory.told and (memory.is_down or memory.told >= MOST_RELAPSES):
            memory.untold, memory.latest = memory.untold + 1, asdict(self.writer.failure(run))
        else:
            memory.told, memory.is_down = memory.told + 1, True
            self._tell(alert, memory, self.writer.failure(run))

    def _succeeded(self, alert: Alert, memory: Memory, run: Run) -> None:
        if _end(run) >= memory.failed_at:
            if memory.is_down and "recovery" in alert.rules.on:
                left = sum(each.pipeline == run.pipeline for each in windows.failed(self._history, self._target))
                self._tell(alert, memory, self.writer.recovery(run, left))
            memory.is_down = memory.is_failing = False

    def _tell(self, alert: Alert, memory: Memory, message: Message) -> None:
        if memory.latest:
            message = wording.with_untold(message, memory.untold, Message(**memory.latest))
        memory.untold, memory.latest = 0, None
        self.outbox.add(alert, message)

    def _catch_up(self, alert: Alert, memory: Memory) -> None:
        if memory.latest and self._is_due(alert, memory, "failure"):
            message = wording.repeated(Message(**memory.latest), memory.untold, is_failing=memory.is_failing)
            memory.said["failure"], memory.told, memory.is_down = self._now, 1, memory.is_failing
            memory.untold, memory.latest = 0, None
            self.outbox.add(alert, message)

    def _warned(self, alert: Alert, memory: Memory, run: Run) -> None:
        if "warning" in alert.rules.on and self._is_due(alert, memory, "warning"):
            warnings = "\n".join(f"{path}: {error}" for path, error in self._store.execute(_WARNINGS, run.run_id))
            if warnings and memory.is_news(run.run_id):
                memory.said["warning"] = self._now
                self.outbox.add(alert, self.writer.about(run, "warning", "has warnings", warnings))

    def _timed(self, alert: Alert, memory: Memory, run: Run, seconds: float) -> None:
        limit = alert.rules.slower_than
        if limit and seconds > limit and self._is_due(alert, memory, "slow") and memory.is_news(f"slow {run.run_id}"):
            memory.said["slow"] = self._now
            self.outbox.add(alert, self.writer.slow(run, seconds, limit))

    def _silent(self, alert: Alert, pipeline: str, known: Memory) -> None:
        """With no success on record, it counts from when it was first watched. It is said again as often."""
        limit, where = alert.rules.no_success_for or 0, "pipeline = ? AND status = 'Succeeded' AND target || '' = ?"
        last = next(iter(self._history.runs(where, pipeline, self._target, limit=1)), None)
        succeeded_at = last and (last.now or last.started_at).timestamp() + last.duration

        def is_due(memory: Memory) -> bool:
            since, pause = succeeded_at or memory.watched_since, max(limit, alert.rules.repeat_after)
            return not since or (self._now - since > limit and memory.is_due("no_success", self._now, pause))

        if is_due(known):
            with self._memory(alert, pipeline) as memory:
                if not (since := succeeded_at or memory.watched_since):
                    memory.watched_since = self._now
                elif is_due(memory):
                    memory.said["no_success"], memory.is_down = self._now, True
                    self.outbox.add(alert, self.writer.silence(pipeline, self._now - since, last))

    def _ticked(self, alert: Alert, memory: Memory, problem: str) -> None:
        if problem:
            will_last = memory.is_failing or self._store.execute("SELECT 1 FROM ticks WHERE target = ?", self._target)
            if self._is_due(alert, memory, "failure"):
                memory.told = 0
            is_news = not memory.told or (not memory.is_down and memory.told < MOST_RELAPSES)
            if is_news and (will_last or self._is_on_the_hour):
                memory.said["failure"], memory.told, memory.is_down = self._now, memory.told + 1, True
                self.outbox.add(alert, self.writer.tick_problem(problem))
        elif memory.is_down:
            memory.is_down = False
            if "recovery" in alert.rules.on:
                self.outbox.add(alert, self.writer.tick_recovery())
        memory.is_failing = bool(problem)


def _concerned(alerts: Sequence[Alert], problem: str) -> list[Alert]:
    """Who hears of a tick's problem: the project, and any pipeline that it names; failing those, everyone once."""
    able, words = [alert for alert in alerts if "failure" in alert.rules.on], set(re.findall(r"[\w-]+", problem))
    nearest = [alert for alert in able if not alert.pipelines or words.intersection(alert.pipelines)]
    return list({alert.written: alert for alert in nearest or able}.values())


def _end(run: Run) -> float:
    return run.started_at.timestamp() + run.duration
