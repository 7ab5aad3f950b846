"""What earlier runs left: their history, and checkpoints."""

import datetime as dt
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sqlpipe.api.base import Base, listed
from sqlpipe.runner.history import IS_FAILED_WINDOW
from sqlpipe.spec.base import as_seconds
from sqlpipe.spec.errors import SqlpipeError, refusing, unknown
from sqlpipe.spec.runs import Run, Status

if TYPE_CHECKING:
    from sqlpipe.load.checkpoints import Entry

_CANCEL_SECONDS = 30


class Remembering(Base):
    def runs(
        self,
        limit: int = 20,
        *,
        pipeline: str | None = None,
        trigger: str | None = None,
        status: str | Sequence[str] | None = None,
        since: dt.datetime | str | None = None,
        until: dt.datetime | str | None = None,
        failed_windows: bool = False,
    ) -> list[Run]:
        """The latest runs, newest first. `since` and `until` are times, or lengths before now such as "3 days".

        With `failed_windows`, only the last run of each window that went wrong and has not succeeded since.
        """
        with refusing():
            if stray := [each for each in listed(status) if each.title() not in list(Status)]:
                raise unknown("status", stray[0], Status)
            tests: dict[str, Any] = {"pipeline = ?": pipeline, "trigger_name = ?": trigger}
            tests |= {"started_at >= ?": since and _past(since), "started_at < ?": until and _past(until)}
        given = {test: value for test, value in tests.items() if value}
        where, values = list(given), list(given.values())
        if statuses := [each.title() for each in listed(status)]:
            where.append(f"status IN ({', '.join('?' * len(statuses))})")
        with self._masking():
            where += [IS_FAILED_WINDOW] * failed_windows
            return self._history.runs(" AND ".join(where) or "TRUE", *values, *statuses, limit=limit)

    def cancel(self, run_id: str, *, give_up: bool = False) -> Run:
        """Stops a run that is going or queued, in any process, and waits a while for its end.

        With `give_up`, forgets the window of a run that went wrong, so that it is not listed and nothing waits for it.
        """
        with self._masking(), refusing():
            run = self._history.run(run_id)
            if give_up:
                from sqlpipe.runner.triggers import windows

                if not windows.give_up(self._history.store, run):
                    hint = "See `sqlpipe runs --failed-windows`."
                    raise SqlpipeError(f"run {run.run_id} is not of a window that stands failed", hint=hint)
                return run
            if run.has_ended:
                raise SqlpipeError(f"run {run.run_id} has already ended: {run.status}", hint="See `sqlpipe runs`.")
            self._history.ask_to_cancel(run.run_id)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while not (run := self._history.run(run.run_id)).has_ended and time.monotonic() < deadline:
            time.sleep(0.05)
        return run

    def find_run(self, run_id: str) -> Run:
        with refusing():
            return self._history.run(run_id)

    def checkpoints(self, connection: str | None = None) -> list["Entry"]:
        """The checkpoints on one connection, or on all of them and in the project folder."""
        from sqlpipe.load import checkpoints

        with self._call({}, read_only=True) as call, call.reader() as reader:
            named = list(self.target.connections) if self.profiles_file else []
            return checkpoints.listing(reader, [connection] if connection else [*named, ""])

    def set_checkpoint(self, destination: str, value: str | None) -> None:
        """Sets the checkpoint of a model or any other destination. None resets it."""
        from sqlpipe.load import checkpoints
        from sqlpipe.project import endpoints

        with self._call({}) as call, call.reader() as reader, refusing():
            checkpoints.move(reader, endpoints.destination(destination, call.catalog, self._connections), value)


def _past(when: dt.datetime | str) -> dt.datetime:
    try:
        found = dt.datetime.fromisoformat(str(when))
        return found.astimezone(dt.UTC) if found.tzinfo else found.replace(tzinfo=dt.UTC)
    except (ValueError, OverflowError):
        try:
            return dt.datetime.now(dt.UTC) - dt.timedelta(seconds=as_seconds(when))
        except (ValueError, OverflowError):
            raise SqlpipeError(f"'{when}' is not a time", hint="Write it like 2027-01-31, or '3 days'.") from None
