"""A trigger as one tick sees it: its position, and its queue of runs."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from sqlpipe.runner import blocks
from sqlpipe.runner.context import Workspace
from sqlpipe.runner.runs import Runner
from sqlpipe.runner.state import Store
from sqlpipe.runner.triggers.kinds import Timed, Trigger
from sqlpipe.runner.triggers.positions import Position
from sqlpipe.spec.expressions import evaluate
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Firing, Run, Status
from sqlpipe.spec.secrets import MASK

QUEUE_LENGTH = 10
"""Times and windows past this many waiting runs stay due, so that ticks do not pile up behind a long run."""
_AT_ONCE = 50


@dataclass(eq=False)
class Lane:
    trigger: Trigger
    position: Position
    runner: Runner
    holder: Callable[[], str]
    check: Callable[[Trigger], Pipeline | None]
    """Gives the pipeline, or None if it cannot run as it stands. Then nothing is claimed, and so nothing is missed."""
    limit: int | None = None
    claimed: list[Run] = field(default_factory=list)
    """Runs that are on record, for the dispatcher to take."""

    @property
    def workspace(self) -> Workspace:
        return self.runner.workspace

    @property
    def store(self) -> Store:
        return self.workspace.history.store

    @property
    def id(self) -> int:
        return self.position.number

    @contextmanager
    def claiming(self) -> Iterator[None]:
        """Runs and the position that accounts for them are recorded together, or not at all."""
        before = len(self.claimed)
        try:
            with self.store.transaction():
                self.position.read(self.store)
                yield
        except BaseException:
            del self.claimed[before:]
            raise

    def advance(self, through: dt.datetime) -> None:
        self.position.through = through
        self.store.execute("UPDATE triggers SET through = ? WHERE number = ?", through, self.id)

    @property
    def width(self) -> int:
        """How many of its runs may go at once."""
        pipeline = self.check(self.trigger)
        return min(filter(None, (self.limit, pipeline.concurrency if pipeline else None)), default=_AT_ONCE)

    def room(self) -> int:
        """How many more runs may wait. Those of dead ticks count, since they will be taken over."""
        waiting = self.store.execute(
            "SELECT count(*) FROM runs INDEXED BY runs_by_status WHERE status = 'Queued' AND trigger_id = ?", self.id
        )
        return max(QUEUE_LENGTH, self.width) - int(waiting[0][0])

    def queue(
        self, scheduled_at: dt.datetime, *, earlier: Run | None = None, error: str | None = None, **subject: Any
    ) -> Run:
        """Records a run that is yet to start; or, with an `error`, one that never will."""
        rule = self.trigger.rule
        zone = rule.timezone if isinstance(rule, Timed) else "UTC"
        firing = Firing(self.id, rule.kind, self.trigger.name, scheduled_at, zone, **subject)
        run = self.runner.new_run("run", earlier.arguments if earlier else {}, self.trigger.pipeline, earlier, firing)
        if error:
            run.status, run.error = Status.FAILED, error
        self.workspace.history.add_run(run, self.holder())
        self.claimed.append(run)
        return run

    def start(self, run: Run, wake: Callable[[], None]) -> Runner:
        pipeline, history, secrets = self.check(self.trigger), self.workspace.history, self.workspace.secrets
        assert pipeline is not None

        def bind() -> dict[str, Any]:
            given = arguments(self.trigger, pipeline, run)
            secrets.add(pipeline.secrets_among(given))
            values = pipeline.bind(given, blocks.facts_of(run, pipeline.name))
            secrets.add(pipeline.secrets_among(values))
            run.arguments = secrets.mask_all(values)
            history.save_run(run)
            return values

        workspace = replace(self.workspace, listener=self.workspace.listener.for_run(run), wake=wake)
        runner = Runner(workspace, self.runner.now, self.runner.variables)
        runner.take_on(run, self.holder(), pipeline, bind, self.limit)
        return runner


def arguments(trigger: Trigger | None, pipeline: Pipeline, run: Run) -> dict[str, Any]:
    """What a run has on record; and from its trigger, what is secret or was never worked out."""
    kept = {name: value for name, value in run.arguments.items() if MASK not in repr(value)}
    given = declared(trigger, pipeline) if trigger else {}
    wanted = {name: tree for name, tree in given.items() if name not in kept}
    return kept | dict(evaluate(wanted, blocks.facts_of(run, pipeline.name)))


def declared(trigger: Trigger, pipeline: Pipeline) -> Mapping[str, Any]:
    """A trigger's parameters. ADF's match in any case, and one that the pipeline no longer has is left out."""
    if not trigger.is_adf:
        return trigger.parameters
    names = {name.lower(): name for name in pipeline.parameters}
    return {names[name.lower()]: tree for name, tree in trigger.parameters.items() if name.lower() in names}
