"""Starts runs, and sees each to its recorded end."""

import datetime as dt
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from sqlpipe.connections import locks
from sqlpipe.load.state import digest
from sqlpipe.runner import blocks
from sqlpipe.runner.context import Context, Workspace
from sqlpipe.runner.history import new_run_id
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, explained
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Run, Status

Work = Callable[[Context], object]
T = TypeVar("T")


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
            control.stop(Cancelled("cancelled by a signal"))
            raise


class Runner:
    """One call of the API: a run, and any that it starts without waiting."""

    def __init__(self, workspace: Workspace, now: dt.datetime | None, variables: Mapping[str, Any]) -> None:
        self.workspace, self.now, self.variables = workspace, now, variables
        self._controls: list[Control] = []
        self._endings: list[threading.Event] = []
        self._interruption: Cancelled | None = None

    def pipeline(
        self, pipeline: Pipeline, parameters: dict[str, Any], earlier: Run | None = None, depth: int = 0
    ) -> Run:
        def work(context: Context) -> None:
            inside = blocks.enter(pipeline, parameters, replace(context, depth=depth))
            try:
                blocks.run_pipeline(pipeline, inside)
            finally:
                context.run.variables = self.workspace.secrets.mask_all(dict(inside.variables))

        self.workspace.secrets.add(pipeline.secrets_among(parameters))
        return self.start("run", parameters, work, earlier, pipeline)

    def start(
        self,
        command: str,
        arguments: Mapping[str, Any],
        work: Work,
        earlier: Run | None = None,
        pipeline: Pipeline | None = None,
    ) -> Run:
        """Starts a run in a thread of its own, which leaves the caller's free to hear Ctrl-C."""
        workspace, started = self.workspace, dt.datetime.now(dt.UTC)
        run_id = new_run_id(started)
        shown, variables = workspace.secrets.mask_all([dict(arguments), dict(self.variables)])
        run = Run(
            run_id,
            pipeline.name if pipeline else None,
            command,
            workspace.target,
            started,
            shown,
            variables,
            now=self.now,
        )
        run.retry_of, run.first_id = (earlier.run_id, earlier.first_id) if earlier else (None, run_id)
        run.read_steps = partial(workspace.history.steps, run_id)
        control, ended = (
            Control(lambda text: workspace.listener.notice("", workspace.secrets.mask(text))),
            threading.Event(),
        )
        self._controls.append(control)
        self._endings.append(ended)
        if self._interruption:
            control.stop(self._interruption)
        context = Context(workspace, run, control, control.stop, self._start_child, resumes=earlier is not None)
        threading.Thread(target=self._conduct, args=(context, work, pipeline, ended), daemon=True).start()
        return run

    def _start_child(self, name: str, parameters: dict[str, Any], depth: int) -> Run:
        return self.pipeline(self.workspace.catalog.pipeline(name), parameters, depth=depth)

    def wait(self, run: Run) -> Run:
        """Waits for every run. Ctrl-C cancels them, and is raised again once that is on record."""
        for ended in self._endings:
            while not ended.is_set():
                try:
                    ended.wait()
                except KeyboardInterrupt:
                    if self._interruption:
                        raise
                    self._interruption = Cancelled("cancelled by a signal")
                    for control in self._controls:
                        control.stop(self._interruption)
        if self._interruption:
            raise Interrupted(run)
        return run

    def _conduct(self, context: Context, work: Work, pipeline: Pipeline | None, ended: threading.Event) -> None:
        run, history, started = context.run, self.workspace.history, time.perf_counter()
        try:
            with history.alive(run.run_id):
                try:
                    history.save_run(run)
                    with self._turn(pipeline, context.control):
                        run.status = Status.RUNNING
                        history.save_run(run)
                        self.workspace.listener.run_started(run)
                        work(context)
                    run.status = Status.SUCCEEDED
                except Exception as error:
                    self._fail(run, context.control.reason or error)
                run.duration = time.perf_counter() - started
                history.save_run(run)
        except Exception as error:
            self._fail(run, error)
        finally:
            try:
                self.workspace.listener.run_finished(run)
            finally:
                ended.set()

    def _fail(self, run: Run, error: Exception) -> None:
        run.status = Status.CANCELLED if isinstance(error, Cancelled) else Status.FAILED
        run.error = self.workspace.secrets.mask(str(explained(error)))

    def _turn(self, pipeline: Pipeline | None, control: Control) -> AbstractContextManager[None]:
        """Waits until fewer runs of the pipeline are going than its `concurrency`."""
        if pipeline is None or pipeline.concurrency is None:
            return nullcontext()
        folder, key = self.workspace.history.folder / "locks", digest(pipeline.name, self.workspace.target)
        slots = [folder / f"pipeline-{key}-{slot}" for slot in range(pipeline.concurrency)]
        return locks.hold(slots, control, f"another run of {pipeline.name} is going")
