"""Turns a pipeline's activities into steps, and runs them."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlpipe.runner import records
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Outcome, Step, StepFailed, describe_error, raise_for_failure, run_steps
from sqlpipe.runner.variables import Outputs, Variables
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import evaluate
from sqlpipe.spec.graph import reach
from sqlpipe.spec.pipelines import Activity, Block, Pipeline
from sqlpipe.spec.runs import Run, Status
from sqlpipe.spec.secrets import MASK

MAX_PARALLEL = 256


def _step(activity: Activity) -> Step:
    action = activity.settings.spec

    def work(context: Context) -> Any:
        is_stub = action.is_external and context.workspace.outside.is_stubbed
        settings = activity.settings.evaluate({**context.scope, "is_stub": True} if is_stub else context.scope)
        try:
            output = settings.run(context)
        finally:
            # Afterwards, since an activity learns some secrets as it runs.
            context.result.inputs = MASK if context.is_secure else records.inputs(settings, context.workspace.secrets)
        if activity.is_substitute:
            context.result.status = Status.STUBBED
        return output

    step = Step(
        activity.name,
        activity.kind,
        activity.place,
        activity.needs,
        work,
        is_container=action.is_container,
        is_instant=action.is_instant,
        restore=getattr(action, "restore", None),
    )
    if activity.policy.tree:
        return replace(step, policy=lambda context: activity.policy.evaluate(context.scope))
    return step


@lru_cache(maxsize=1024)
def _steps(block: Block) -> list[Step]:
    return [_step(activity) for activity in block.activities]


def run_block(block: Block, context: Context) -> None:
    """Raises if an activity without `allow_failure` failed."""
    outcomes = run_steps(_steps(block), context, MAX_PARALLEL)
    if not block.judges_leaves or not any(outcome.cause for outcome in outcomes.values()):
        raise_for_failure(outcomes.values(), context)
        return
    context.control.check()
    raise_for_failure(_leaves(block, outcomes), context)
    for cause in filter(None, (outcome.cause for outcome in outcomes.values())):
        context.control.notice(f"{cause.path} failed, but what followed it succeeded, so by ADF's rule this does too")


def _leaves(block: Block, outcomes: dict[str, Outcome]) -> list[Outcome]:
    """The activities that nothing depends on, each skipped one replaced by those that it depends on."""
    needed = {name for activity in block.activities for name in activity.needs}
    edges = {
        each.name: each.needs if outcomes[each.name].verdict is Status.SKIPPED else () for each in block.activities
    }
    judged = reach(edges, edges.keys() - needed)
    return [outcome for name, outcome in outcomes.items() if name in judged]


def facts_of(run: Run, pipeline: str, path: str = "", caller: Any = None) -> dict[str, Any]:
    """`run` and `trigger` in expressions."""
    started = run.now or run.started_at
    own = {"id": run.run_id, "first_id": run.first_id, "target": run.target, "started_at": started}
    return {
        "run": own | {"pipeline": pipeline, "path": path, "caller": caller},
        "trigger": run.firing.facts if run.firing else {"type": "manual", "name": None, "scheduled_at": started},
    }


def enter(pipeline: Pipeline, parameters: dict[str, Any], context: Context) -> Context:
    """The context inside a pipeline, which sees nothing of its caller."""
    names = {"params": parameters, **facts_of(context.run, pipeline.name, context.path, context.names.get("run"))}
    first_values = replace(context, path=f"{context.path}#variables").decide(
        lambda: evaluate(dict(pipeline.variables), names)
    )
    return replace(context, names=names, variables=Variables(first_values), outputs=Outputs())


def run_pipeline(pipeline: Pipeline, context: Context) -> None:
    try:
        run_block(pipeline.activities, context)
        run_block(pipeline.on_success, _section("on_success", context))
    except StepFailed as failure:
        # Each failure is news, so a retry runs the handlers again.
        names, run = {**context.names, "error": describe_error(failure.cause)}, context.run
        handling = replace(context, names=names, resumes=False, run=replace(run, first_id=run.run_id))
        try:
            run_block(pipeline.on_failure, _section("on_failure", handling))
        except SqlpipeError as second:
            context.control.notice(f"on_failure failed too: {second}")
        raise


def _section(name: str, context: Context) -> Context:
    """Handlers have paths of their own, so that a retry never takes one for another step of the same name."""
    return replace(context, path=context.path_of(name))
