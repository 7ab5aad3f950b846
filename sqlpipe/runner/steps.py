"""Runs steps of any kind under their conditions and policy, and records each."""

import datetime as dt
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlpipe.runner import records
from sqlpipe.runner.context import Context
from sqlpipe.runner.scheduler import run_graph
from sqlpipe.runner.variables import Withheld
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import Cancelled, Lasting, Place, Refused, SqlError, SqlpipeError, explained, trace
from sqlpipe.spec.pipelines import Needs, Policy
from sqlpipe.spec.runs import Status, StepResult
from sqlpipe.spec.secrets import MASK

MAX_DEPTH = 50
_DEFAULT_POLICY = Policy.model_construct()


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    place: Place | None
    needs: Needs
    work: Callable[[Context], Any]
    policy: Callable[[Context], Policy] = lambda _: _DEFAULT_POLICY
    is_container: bool = False
    """A retry enters it again, to find what inside it is left to do."""
    is_instant: bool = False
    restore: Callable[[Context, Any], None] | None = None
    """Repeats the step's effect on the run from its recorded output."""


class StepFailed(SqlpipeError):
    """A container's failure, which is that of a step inside it."""

    def __init__(self, cause: StepResult, prefix: str = "") -> None:
        super().__init__(f"{prefix}{cause.path}: {cause.error}")
        self.cause = cause


class Stated(SqlpipeError):
    """A failure in the pipeline's own words, which `error.message` gives as they are."""


class Skip(Exception):
    """Raised by a step that finds it has no reason to run."""

    def __init__(self, status: Status = Status.SKIPPED, counts_as: Status | None = None) -> None:
        self.status, self.counts_as = status, counts_as


@dataclass
class Outcome:
    result: StepResult
    cause: StepResult | None = None
    """The innermost step that failed, if this one did."""
    is_allowed_to_fail: bool = False
    counts_as: Status | None = None

    @property
    def verdict(self) -> Status:
        """The status that the steps after it go by."""
        return self.counts_as or self.result.status


def run_steps(steps: Sequence[Step], context: Context, workers: int) -> dict[str, Outcome]:
    if context.depth > MAX_DEPTH:
        hint = "Look for a pipeline that calls itself without end."
        context.stop_run(SqlpipeError(f"{context.result.name}: activities nest more than {MAX_DEPTH} deep", hint=hint))
        raise Cancelled("nested too deeply")
    by_name = {step.name: step for step in steps}
    outcomes: dict[str, Outcome] = {}

    def run(name: str) -> None:
        outcomes[name] = _run_step(by_name[name], context, outcomes)

    if len(steps) == 1:
        run(steps[0].name)
    else:
        run_graph({step.name: step.needs for step in steps}, run, workers)
    return outcomes


def raise_for_failure(outcomes: Iterable[Outcome], context: Context) -> None:
    for outcome in outcomes:
        if not outcome.result.status.is_good:
            # A stop of the container is its own failure, even if the step that it cut short is allowed to fail.
            context.control.check()
        if outcome.cause and not outcome.is_allowed_to_fail:
            raise StepFailed(outcome.cause)


def describe_error(cause: StepResult) -> dict[str, Any]:
    """`error` in expressions."""
    return {"message": cause.error, "activity": cause.name, "path": cause.path}


def _run_step(step: Step, around: Context, outcomes: dict[str, Outcome]) -> Outcome:
    result = StepResult(step.name, step.kind, around.path_of(step.name))
    context = replace(around, result=result, path=result.path, depth=around.depth + 1)
    if context.control.reason or not all(_is_met(outcomes[name], allowed) for name, allowed in step.needs.items()):
        result.status = Status.SKIPPED
        return _finish(context, Outcome(result))
    if cause := next((outcomes[name].cause for name in step.needs if outcomes[name].cause), None):
        context = replace(context, names={**context.names, "error": describe_error(cause)})
    earlier = context.workspace.history.success(context.run.first_id, result.path) if context.resumes else None
    if earlier is None or step.is_container or (earlier.withheld and step.restore):
        return _execute(step, context)
    context.outputs.own[step.name] = Withheld(partial(_remake, step, context)) if earlier.withheld else earlier.output
    if step.restore:
        step.restore(context, earlier.output)
    return _finish(context, Outcome(replace(earlier, reused=True)))


def _is_met(outcome: Outcome, allowed: frozenset[Status] | None) -> bool:
    if allowed is None:
        return outcome.verdict.is_good or (outcome.is_allowed_to_fail and outcome.cause is not None)
    return outcome.verdict in allowed


def _remake(step: Step, context: Context) -> Any:
    outcome = _execute(step, context)
    raise_for_failure([replace(outcome, is_allowed_to_fail=False)], context)
    return outcome.result.output


def _execute(step: Step, context: Context) -> Outcome:
    result, started = context.result, time.perf_counter()
    outcome, result.started_at = Outcome(result), dt.datetime.now(dt.UTC)
    try:
        policy = step.policy(context)
        outcome.is_allowed_to_fail = policy.allow_failure
        if policy.secure:
            context = replace(context, is_secure=True)
        if not step.is_instant:
            context.workspace.history.save_step(context.run.run_id, result)
        result.output = _with_retries(step, context, policy)
        result.status = Status.SUCCEEDED if result.status is Status.RUNNING else result.status
        context.outputs.own[step.name] = result.output
    except Skip as skip:
        result.status, outcome.counts_as = skip.status, skip.counts_as
        if skip.counts_as is Status.FAILED:
            outcome.cause = replace(result, error="it is inactive, and counts as failed")
    except Exception as error:
        result.status = Status.CANCELLED if isinstance(error, Cancelled) else Status.FAILED
        result.error = _message(error, step, context)
        if result.status is Status.FAILED:
            outcome.cause = error.cause if isinstance(error, StepFailed) else result
            context.outputs.own[step.name] = {**(result.output or {}), "error": describe_error(outcome.cause)}
    result.duration = time.perf_counter() - started
    if context.is_secure and not step.is_container:
        context.workspace.secrets.add(result.output)
    return _finish(context, outcome)


def _with_retries(step: Step, context: Context, policy: Policy) -> Any:
    workspace, result = context.workspace, context.result

    def notice(text: str) -> None:
        workspace.listener.notice(result.path, workspace.secrets.mask(text))

    while True:
        result.attempts += 1
        is_last = result.attempts > policy.retries
        # A container's next attempt goes through its `append`s again, so a failed one must leave none behind.
        variables = context.variables.fork() if step.is_container and not is_last else context.variables
        try:
            with context.control.child(notice, policy.timeout) as control, _noting_sql(context, control):
                workspace.listener.step_started(result, control)
                output = step.work(
                    replace(
                        context, control=control, variables=variables, resumes=context.resumes or result.attempts > 1
                    )
                )
        except Exception as error:
            if is_last or isinstance(error, Cancelled | Lasting):
                raise
            failure = _message(error, step, context)
            notice(f"attempt {result.attempts} failed; again in {policy.retry_interval:g} s: {failure}")
            with workspace.connections.idle():
                context.control.sleep(policy.retry_interval)
        else:
            if variables is not context.variables:
                context.variables.merge(variables, appends_only=False)
            return output


@contextmanager
def _noting_sql(context: Context, control: Control) -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        if error.sql and error.sql not in control.sent:
            control.sent.append(error.sql)
        raise
    finally:
        if not context.is_secure:
            context.result.sql = records.statements(control.sent, context.workspace.secrets)


def _message(error: Exception, step: Step, context: Context) -> str:
    failure = explained(error)
    if not isinstance(failure, StepFailed | Stated | Cancelled | Refused):
        failure.place = failure.place or step.place
    text = str(failure)
    if context.is_secure and not isinstance(failure, StepFailed):
        # What a secure step was about to give cannot be known, so nothing that it quotes is kept.
        text = re.sub(r"'.*'|\".*\"|\(.*\)", MASK, text.split("\n")[0])
    elif context.workspace.debug and not isinstance(failure, StepFailed):
        text += f"\n{trace(error)}"
    return context.workspace.secrets.mask(text)


def _finish(context: Context, outcome: Outcome) -> Outcome:
    workspace, record = context.workspace, outcome.result
    context.outputs.results[record.name] = record
    if record.output is not None and (context.is_secure or workspace.secrets.occur_in(record.output)):
        masked = MASK if context.is_secure else workspace.secrets.mask_all(record.output)
        record = replace(record, output=masked, withheld=True)
    workspace.history.save_step(context.run.run_id, record)
    workspace.listener.step_finished(record)
    return outcome
