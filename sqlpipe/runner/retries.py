"""Which run a retry goes on from, and with what."""

from collections.abc import Mapping
from typing import Any

from sqlpipe.runner.history import History
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.runs import Run, Status
from sqlpipe.spec.secrets import MASK


def find(history: History, run_id: str | None, target: str) -> Run:
    """The latest run in the chain of retries that `run_id`, or else the last run that went wrong, belongs to."""
    named = history.run(run_id) if run_id else history.last_unfinished(target)
    if named is None:
        raise SqlpipeError("there is no failed run to retry", hint="See `sqlpipe runs`.")
    run = history.runs("first_id = ?", named.first_id, limit=1)[0]
    if run.status not in (Status.FAILED, Status.CANCELLED):
        raise SqlpipeError(
            f"run {run.run_id} {'succeeded' if run.succeeded else 'is still going'}, so there is nothing to retry"
        )
    if run.target != target:
        raise SqlpipeError(f"run {run.run_id} was on the target '{run.target}'", hint=f"Add --target {run.target}.")
    return run


def arguments(earlier: Run, given: Mapping[str, Any]) -> dict[str, Any]:
    """A trigger gives a secret again by itself, so none of its run's need be passed."""
    stored = earlier.arguments.items()
    wanted = {name: value for name, value in stored if not earlier.firing or name in given or MASK not in repr(value)}
    return restore(wanted, given)


def restore(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The first run's values. Only those that were masked may, and must, be given again."""
    masked = {name for name, value in stored.items() if MASK in repr(value)}
    if changed := given.keys() - masked:
        raise SqlpipeError(f"a retry keeps the first run's '{min(changed)}'", hint="To change it, start a new run.")
    if missing := masked - given.keys():
        hint = "Pass it again: a parameter with -p NAME=VALUE, a var with --vars. For `copy`, repeat the command."
        raise SqlpipeError(f"'{min(missing)}' held a secret, which history does not keep", hint=hint)
    return {**stored, **given}
