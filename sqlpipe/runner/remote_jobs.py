"""A job that a service runs: started once, watched to its end, and cancelled if its step is stopped."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

from sqlpipe.load.state import digest
from sqlpipe.runner.context import Context
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

_GRACE_SECONDS = 20
_LONGEST_PAUSE = 15
_MOST_FAILED_POLLS = 5


class Ending(NamedTuple):
    succeeded: bool
    report: dict[str, Any]
    """What the service said last."""


class NotStarted(SqlpipeError):
    """The service answered that it would not run the job."""


class RemoteJob(ABC):
    service: ClassVar[str]
    honours_token: ClassVar[bool]
    """Whether the service starts only one job for a token, however often it is asked."""

    @abstractmethod
    def start(self, token: str, control: Control) -> str:
        """Gives the job's id."""

    @abstractmethod
    def poll(self, job_id: str, control: Control) -> Ending | None: ...

    @abstractmethod
    def cancel(self, job_id: str, control: Control) -> None: ...


@dataclass
class _Record:
    """Kept in history. A retry takes up the same job, unless that one is known to have failed."""

    failures: int = 0
    was_asked: bool = False
    job_id: str | None = None


def see_through(job: RemoteJob, context: Context) -> tuple[str, Ending]:
    history, control, key = context.workspace.history, context.control, (context.run.first_id, f"{context.path}#job")
    record = _Record(**next(iter(history.decision(*key)), {}))

    def save(failed: bool = False, **state: Any) -> None:
        history.save_decision(*key, asdict(_Record(record.failures + failed, **state)))

    with context.workspace.connections.idle():
        if job_id := record.job_id:
            control.notice(f"taking up run {job_id} on {job.service}, which an earlier attempt started")
        elif record.was_asked and not job.honours_token:
            message = f"{job.service} never answered an earlier attempt, so that may have started the job"
            raise SqlpipeError(message, hint="Look there. To start the job anyway, start a new run.")
        else:
            with _outlasting(control) as patient:
                save(was_asked=True)
                try:
                    job_id = job.start(f"sqlpipe-{digest(*key, record.failures)}", patient)
                except NotStarted:
                    save()
                    raise
                save(job_id=job_id)
        try:
            ending = _watch(job, job_id, control)
        except SqlpipeError as error:
            if control.reason is None:
                hint = "It may still be going. A retry takes it up, and starts no other."
                raise SqlpipeError(f"lost sight of run {job_id}: {error.message}", hint=hint) from error
            if _cancel(job, job_id, control.reason, control):
                save(failed=True)
            raise
    if not ending.succeeded:
        save(failed=True)
    return job_id, ending


@contextmanager
def _outlasting(control: Control) -> Iterator[Control]:
    """A stop waits a while for the job's id, without which the job could not be cancelled."""
    patient = Control(control.notice)

    def give_up() -> None:
        control.notice("the service has not answered, so the job may have started; a retry starts no other")
        patient.stop(SqlpipeError("no answer"))

    timer = threading.Timer(_GRACE_SECONDS, give_up)
    timer.daemon = True
    try:
        with control.stoppable(lambda: None if timer.ident else timer.start()):
            yield patient
    finally:
        timer.cancel()


def _watch(job: RemoteJob, job_id: str, control: Control) -> Ending:
    started, failures = time.monotonic(), 0
    while True:
        try:
            if ending := job.poll(job_id, control):
                return ending
            failures = 0
        except SqlpipeError:
            if control.reason or (failures := failures + 1) == _MOST_FAILED_POLLS:
                raise
        control.sleep(min(0.05 + (time.monotonic() - started) / 4, _LONGEST_PAUSE))


def _cancel(job: RemoteJob, job_id: str, reason: SqlpipeError, stopped: Control) -> bool:
    """Whether the job is done for. It may have succeeded first."""
    with Control().child(stopped.notice, _GRACE_SECONDS) as control:
        try:
            job.cancel(job_id, control)
        except SqlpipeError as error:
            reason.hint = f"run {job_id} could not be cancelled, and may still be going: {error.message}"
            stopped.notice(reason.hint)
            return False
        with suppress(SqlpipeError):
            return not _watch(job, job_id, control).succeeded
    return True
