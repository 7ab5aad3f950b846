"""Starts runs, and sees each to its recorded end."""

import datetime as dt
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from sqlpipe.runner import blocks
from sqlpipe.runner.context import Context, Workspace
from sqlpipe.runner.history import UNFINISHED, new_run_id
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, SqlpipeError, explained, refusing
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Firing, Run, Status

Work = Callable[[Context], object]
T = TypeVar("T")
SIGNALLED = "cancelled by a signal"
_CANCEL_SECONDS = 0.5
_PATIENCE_SECONDS = 3600


class Interrupted(KeyboardInterrupt):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


def in_background(work: Callable[[], T], control: Control) -> T:
    """Does the work in another thread, so that Ctrl-C in this one can stop it."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(work).result()
        except KeyboardInterrupt:
            control.stop(Cancelled(SIGNALLED))
            raise


class Runner:
    """One call of the API: a run, and any that it starts without waiting."""

    def __init__(self, workspace: Workspace, now: dt.datetime | None, variables: Mapping[str, Any]) -> None:
        self.workspace, self.now, self.variables = workspace, now, variables
        self._controls: list[Control] = []
        self._endings: list[threading.Event] = []
        self._interruption: Cancelled | None = None

    def new_run(
        self,
        command: str,
        arguments: Mapping[str, Any],
        pipeline: str | None = None,
        earlier: Run | None = None,
        firing: Firing | None = None,
    ) -> Run:
        started = dt.datetime.now(dt.UTC)
        shown, variables = self.workspace.secrets.mask_all([dict(arguments), dict(self.variables)])
        run = Run(new_run_id(started), pipeline, command, self.workspace.target, started, shown, variables)
        run.now, run.first_id, run.firing = self.now, run.run_id, firing
        if earlier:
            run.retry_of, run.first_id, run.firing = earlier.run_id, earlier.first_id, earlier.firing
        return run

    def pipeline(
        self, pipeline: Pipeline, parameters: dict[str, Any], earlier: Run | None = None, depth: int = 0
    ) -> Run:
        self.workspace.secrets.add(pipeline.secrets_among(parameters))
        return self.start("run", parameters, self._work(pipeline, lambda: parameters, depth), earlier, pipeline)

    def _work(self, pipeline: Pipeline, bind: Callable[[], dict[str, Any]], depth: int = 0) -> Work:
        def work(context: Context) -> None:
            inside = blocks.enter(pipeline, bind(), replace(context, depth=depth))
            try:
                blocks.run_pipeline(pipeline, inside)
            finally:
                context.run.variables = self.workspace.secrets.mask_all(dict(inside.variables))

        return work

    def start(
        self,
        command: str,
        arguments: Mapping[str, Any],
        work: Work,
        earlier: Run | None = None,
        pipeline: Pipeline | None = None,
    ) -> Run:
        """Starts a run in a thread of its own, which leaves the caller's free to hear Ctrl-C."""
        run = self.new_run(command, arguments, pipeline.name if pipeline else None, earlier)
        limits = {"pipeline": pipeline.concurrency if pipeline else None}
        with refusing():
            self._launch(run, work, limits, self.workspace.history.add_run)
        return run

    def take_on(
        self, run: Run, holder: str, pipeline: Pipeline, bind: Callable[[], dict[str, Any]], limit: int | None
    ) -> None:
        """Starts a run that a tick has queued. At most `limit` runs of its trigger go at once."""

        def take(run: Run, own: str) -> None:
            if not self.workspace.history.hand_over(run.run_id, holder, own):
                raise Cancelled("another process has taken this run")

        self._launch(run, self._work(pipeline, bind), {"pipeline": pipeline.concurrency, "trigger_id": limit}, take)

    def _launch(
        self, run: Run, work: Work, limits: Mapping[str, int | None], record: Callable[[Run, str], None]
    ) -> None:
        workspace, store = self.workspace, self.workspace.history.store
        store.take(_holder(run))
        try:
            record(run, _holder(run))
        except BaseException:
            store.free(_holder(run), for_good=True)
            raise
        control = Control(lambda text: workspace.listener.notice("", workspace.secrets.mask(text)))
        # Nobody is there to try again, so a triggered run queues for a DuckDB file as it does for its turn.
        control.patience = _PATIENCE_SECONDS if run.firing else None
        self._controls.append(control)
        if self._interruption:
            control.stop(self._interruption)
        context = Context(workspace, run, control, control.stop, self._start_child, resumes=run.retry_of is not None)
        ended = threading.Event()
        threading.Thread(target=self._conduct, args=(context, work, limits, ended), daemon=True).start()
        self._endings.append(ended)

    def _start_child(self, name: str, parameters: dict[str, Any], depth: int) -> Run:
        return self.pipeline(self.workspace.catalog.pipeline(name), parameters, depth=depth)

    @property
    def is_done(self) -> bool:
        return all(ended.is_set() for ended in self._endings)

    def interrupt(self) -> None:
        self._interruption = Cancelled(SIGNALLED)
        for control in self._controls:
            control.stop(self._interruption)

    def wait(self, run: Run) -> Run:
        """Waits for every run. Ctrl-C cancels them, and is raised again once that is on record."""
        for ended in self._endings:
            while not ended.is_set():
                try:
                    ended.wait()
                except KeyboardInterrupt:
                    if self._interruption:
                        raise
                    self.interrupt()
        if self._interruption:
            raise Interrupted(run)
        return run

    def _conduct(self, context: Context, work: Work, limits: Mapping[str, int | None], ended: threading.Event) -> None:
        run, workspace, started = context.run, self.workspace, None
        try:
            try:
                with self._cancellable(run, context.control):
                    context.control.acquire(lambda: self._take_turn(run, limits))
                    started = time.perf_counter()
                    workspace.listener.run_started(run)
                    work(context)
                run.status = Status.SUCCEEDED
            except Exception as error:
                self._fail(run, context.control.reason or error)
            run.duration = time.perf_counter() - started if started else 0.0
            workspace.history.save_run(run)
        except Exception as error:
            self._fail(run, error)
        finally:
            try:
                workspace.listener.run_finished(run)
                report(run, _holder(run), workspace)
            finally:
                with suppress(SqlpipeError):
                    workspace.history.store.free(_holder(run), for_good=True)
                ended.set()
                workspace.wake()

    def _fail(self, run: Run, error: Exception) -> None:
        run.status = Status.CANCELLED if isinstance(error, Cancelled) else Status.FAILED
        run.error = self.workspace.secrets.mask(str(explained(error)))

    def _take_turn(self, run: Run, limits: Mapping[str, int | None]) -> str | None:
        """Marks the run as running, unless its pipeline or its trigger has too many ahead of it."""
        history = self.workspace.history
        alike = {"pipeline": run.pipeline, "trigger_id": run.firing and run.firing.trigger_id}
        with history.store.transaction():
            if history.is_cancelling(run.run_id):
                raise Cancelled("cancelled before it started")
            if any(most and history.ahead_of(run, key, alike[key]) >= most for key, most in limits.items()):
                return f"another run of {run.pipeline} is going"
            run.status, run.started_at = Status.RUNNING, dt.datetime.now(dt.UTC)
            history.save_run(run)
        return None

    @contextmanager
    def _cancellable(self, run: Run, control: Control) -> Iterator[None]:
        """Listens for `sqlpipe cancel`, which may come from another machine."""
        ended = threading.Event()

        def listen() -> None:
            while not ended.wait(_CANCEL_SECONDS):
                with suppress(SqlpipeError):
                    if self.workspace.history.is_cancelling(run.run_id):
                        control.stop(Cancelled("cancelled by `sqlpipe cancel`"))

        threading.Thread(target=listen, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def report(run: Run, holder: str, workspace: Workspace) -> None:
    """Does what follows a run's end. If that fails, or the process dies first, the next tick does it."""
    try:
        workspace.after_run(run)
        workspace.history.store.execute(
            f"UPDATE runs SET holder = '' WHERE run_id = ? AND holder = ? AND NOT {UNFINISHED}", run.run_id, holder
        )
    except Exception as error:
        workspace.listener.notice("", workspace.secrets.mask(f"after run {run.run_id}: {explained(error)}"))


def _holder(run: Run) -> str:
    return f"run-{run.run_id}"
