"""A trigger that appears as another vanishes may be that one renamed. It is held until the user says which."""

import datetime as dt
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sqlpipe.runner.state import Store
from sqlpipe.runner.triggers import positions
from sqlpipe.runner.triggers.kinds import Arrival, Schedule, Trigger
from sqlpipe.runner.triggers.positions import Position
from sqlpipe.spec.errors import SqlpipeError, unknown

_REMEMBERED = dt.timedelta(days=7)
"""A trigger that has been gone for longer was removed."""
_LONG_AGO = dt.datetime(1900, 1, 1, tzinfo=dt.UTC)


class Vanished:
    """The positions that no trigger of the project has. It is used within one transaction."""

    def __init__(self, store: Store, target: str, found: Iterable[Position | None]) -> None:
        taken = {each.number for each in found if each}
        self._store = store
        self._positions = [each for each in positions.stored(store, target) if each.number not in taken]

    def doubt(self, trigger: Trigger, pipelines: Collection[str], now: dt.datetime) -> SqlpipeError | None:
        """Why a trigger that has no position may not have a new one."""
        suspects = [
            old
            for old in self._positions
            if old.kind == trigger.rule.kind
            and (old.pipeline == trigger.pipeline or old.pipeline not in pipelines)
            and now - (old.gone_at or now) < _REMEMBERED
            and _would_go_wrong(trigger, old, now)
        ]
        if not suspects:
            return None
        for old in (each for each in suspects if each.gone_at):
            # Or the question would lapse into a replay.
            replace(old, gone_at=None).save(self._store)
        likeliest = max(suspects, key=lambda old: (old.fingerprint == trigger.fingerprint, old.name == trigger.name))
        was, new = _label(likeliest), _label(trigger)
        command = f"sqlpipe trigger {shlex.quote(was)}"
        return SqlpipeError(
            f"the trigger '{new}' is new and '{was}' has gone; if that is a rename, "
            "starting afresh would repeat work or miss some, so it does not fire",
            trigger.place,
            f"To go on from where the old one was: `{command} --renamed {shlex.quote(new)}`. "
            f"If they have nothing to do with each other: `{command} --removed`.",
        )

    def note(self, now: dt.datetime) -> None:
        """Only for a tick that read every trigger, and has no doubt."""
        for old in (each for each in self._positions if not each.gone_at):
            replace(old, gone_at=now).save(self._store)

    def remove(self, label: str) -> None:
        replace(self._named(label), gone_at=_LONG_AGO).save(self._store)

    def rename(self, label: str, newcomers: Sequence[Trigger], new: str) -> None:
        """Its runs follow it, so that a failed one can still be retried."""
        old = self._named(label)
        choices = {_label(each): each for each in newcomers if each.rule.kind == old.kind}
        if not (trigger := choices.get(new)):
            raise unknown(f"new {old.kind} trigger", new, choices)
        replace(old, pipeline=trigger.pipeline, name=trigger.name).save(self._store)
        self._store.execute("UPDATE runs SET pipeline = ? WHERE trigger_id = ?", trigger.pipeline, old.number)

    def _named(self, label: str) -> Position:
        choices = {_label(each): each for each in reversed(self._positions)}
        if label not in choices:
            raise unknown("trigger that has gone:", label, choices)
        return choices[label]


def _label(trigger: Trigger | Position) -> str:
    return f"{trigger.pipeline}/{trigger.name}"


def _would_go_wrong(trigger: Trigger, old: Position, now: dt.datetime) -> bool:
    """Whether starting afresh repeats what the old one did; or, with the same times, leaves a gap after it."""
    rule, first = trigger.rule, positions.first_through(trigger, None, now)
    if not old.through:
        return False
    if isinstance(rule, Arrival):
        return rule.existing == "run"
    assert first is not None
    is_alike = not old.is_retimed(trigger)
    if isinstance(rule, Schedule):
        fresh, owed = rule.latest(first, now), rule.latest(old.through, now)
        return fresh != owed and (is_alike or bool(fresh))
    # Even with no gap, a backfill would not know which windows had succeeded.
    return is_alike or first < old.through
