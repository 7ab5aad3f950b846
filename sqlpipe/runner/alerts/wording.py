"""Puts what happened into words, with no secret in them."""

import datetime as dt
from dataclasses import dataclass, replace

from sqlpipe.runner.alerts.messages import LONGEST_ERROR, Message, cut, span
from sqlpipe.runner.context import Workspace
from sqlpipe.spec.runs import Run, Status
from sqlpipe.spec.sharing import shareable

TICK = "sqlpipe tick"


@dataclass(frozen=True)
class Writer:
    workspace: Workspace
    project: str
    now: dt.datetime

    def message(self, event: str, title: str, details: list[str], error: str | None = None) -> Message:
        return Message(
            event,
            " ".join(self._safe(title).split()),
            self.project,
            self.workspace.target,
            self.now.isoformat(timespec="seconds"),
            error=error and self._safe(error, LONGEST_ERROR),
            details=[self._safe(line) for line in details],
        )

    def about(self, run: Run, event: str, what: str, error: str | None = None, *more: str) -> Message:
        cause = [f"Trigger: {run.firing.name} {run.firing.subject}".strip()] if run.firing else []
        details = [f"Started: {run.started_at:%Y-%m-%d %H:%M:%S} UTC", *cause, f"See: sqlpipe runs {run.run_id}", *more]
        message = self.message(event, f"{subject_of(run)} {what}", details, error)
        return replace(message, pipeline=run.pipeline, run_id=run.run_id)

    def failure(self, run: Run) -> Message:
        verb = "failed" if run.status is Status.FAILED else "was cancelled"
        return self.about(run, "failure", verb, run.error, f"To go on from there: sqlpipe retry {run.run_id}")

    def recovery(self, run: Run, failed_windows: int) -> Message:
        left = [f"Windows that failed and have yet to succeed: {failed_windows:,}"] if failed_windows else []
        return self.about(run, "recovery", "has recovered", None, *left)

    def slow(self, run: Run, seconds: float, limit: float) -> Message:
        verb = "has been running for" if run.status is Status.RUNNING else "took"
        return self.about(run, "slow", f"{verb} {span(seconds)}, which is longer than {span(limit)}")

    def silence(self, pipeline: str, seconds: float, last: Run | None) -> Message:
        success = f"Last success: {f'run {last.run_id}' if last else 'none on record'}"
        title = f"{pipeline} has not succeeded for {span(seconds)}"
        return replace(self.message("no_success", title, [success, "See: sqlpipe runs"]), pipeline=pipeline)

    def tick_problem(self, problem: str) -> Message:
        return self.message("failure", f"{TICK} cannot start all that is due", [f"See: {TICK}"], problem)

    def tick_recovery(self) -> Message:
        return self.message("recovery", f"{TICK} has recovered", ["It starts what came due meanwhile."])

    def _safe(self, text: str, size: int = 500) -> str:
        # Masked before it is cut, so that no half of a secret is left.
        shown = cut(shareable(text, self.workspace.secrets), size)
        return "".join(mark if mark.isprintable() or mark == "\n" else " " for mark in shown)


def subject_of(run: Run) -> str:
    """Runs of one subject do the same job, so that one's success is a recovery from another's failure."""
    if run.pipeline:
        return run.pipeline
    chosen = (*run.arguments.get("select", ()), run.arguments.get("selector"), run.arguments.get("to"))
    return " ".join(map(str, filter(None, ("sqlpipe", run.command, *chosen))))


def with_untold(message: Message, count: int, latest: Message) -> Message:
    error = cut(" ".join((latest.error or "").split()), 200)
    line = f"Before this, it failed {_times(count)}, last in run {latest.run_id}: {error}"
    return replace(message, details=[line, *message.details])


def repeated(latest: Message, count: int, *, is_failing: bool) -> Message:
    return replace(latest, title=f"{latest.title} {_times(count)}" + ", and has since succeeded" * (not is_failing))


def _times(count: int) -> str:
    return "once more" if count == 1 else f"{count:,} more times"
