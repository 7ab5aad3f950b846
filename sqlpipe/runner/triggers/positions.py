"""How far each trigger has got. A trigger keeps its position when it is edited or renamed."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlpipe.runner.state import Store, moment
from sqlpipe.runner.triggers.kinds import Schedule, Trigger, Window
from sqlpipe.runner.triggers.times import INSTANT


@dataclass
class Position:
    number: int
    pipeline: str
    kind: str
    name: str
    fingerprint: str
    since: dt.datetime | None = None
    """What came due by then is passed over, as `tick --since` asked."""
    through: dt.datetime | None = None
    """A schedule's last fire time, the start of the next window, or the first look for files."""
    gone_at: dt.datetime | None = None
    """When a tick first found that the project no longer has its trigger."""

    def is_retimed(self, trigger: Trigger) -> bool:
        return self.fingerprint.split()[0] != trigger.fingerprint.split()[0]

    def read(self, store: Store) -> None:
        """Another tick may have moved it."""
        self.through = moment(store.execute("SELECT through FROM triggers WHERE number = ?", self.number)[0][0])

    def save(self, store: Store) -> None:
        store.execute(
            "UPDATE triggers SET pipeline = ?, name = ?, fingerprint = ?, since = ?, through = ?, gone_at = ? "
            "WHERE number = ?",
            *(self.pipeline, self.name, self.fingerprint, self.since, self.through, self.gone_at, self.number),
        )


def stored(store: Store, target: str) -> list[Position]:
    """Newest first."""
    columns = "number, pipeline, kind, name, fingerprint, since, through, gone_at"
    rows = store.execute(f"SELECT {columns} FROM triggers WHERE target = ? ORDER BY number DESC", target)
    return [
        Position(number, pipeline, kind, name, fingerprint, *map(moment, times))
        for number, pipeline, kind, name, fingerprint, *times in rows
    ]


def find(store: Store, target: str, triggers: Sequence[Trigger]) -> list[Position | None]:
    """The position of each. Among a pipeline's triggers of one kind, what one does says more than its name."""
    free = defaultdict[tuple[str, str], list[Position]](list)
    for position in stored(store, target):
        free[position.pipeline, position.kind].append(position)
    found: list[Position | None] = [None] * len(triggers)
    for keys in (("fingerprint", "name"), ("fingerprint",), ("name",)):
        for index, trigger in enumerate(triggers):
            candidates = [] if found[index] else free[trigger.pipeline, trigger.rule.kind]
            for position in candidates:
                if all(getattr(position, key) == getattr(trigger, key) for key in keys):
                    found[index] = position
                    candidates.remove(position)
                    break
    return found


def enter(store: Store, target: str, trigger: Trigger) -> Position:
    facts = trigger.pipeline, trigger.rule.kind, trigger.name, trigger.fingerprint
    store.execute(
        "INSERT INTO triggers (target, pipeline, kind, name, fingerprint) VALUES (?, ?, ?, ?, ?)", target, *facts
    )
    return Position(store.execute("SELECT max(number) FROM triggers")[0][0], *facts)


def first_through(trigger: Trigger, since: dt.datetime | None, now: dt.datetime) -> dt.datetime | None:
    """Where a trigger that has done nothing yet begins."""
    rule = trigger.rule
    if isinstance(rule, Schedule):
        # In ADF, times before the trigger was started never run.
        counts_from_start = rule.first and (not trigger.is_adf or rule.first >= now)
        return since or (rule.first - INSTANT if rule.first and counts_from_start else now)
    if isinstance(rule, Window):
        return rule.first_due_after(since) if since else rule.first or rule.first_due_after(now)
    return None


def update(position: Position, trigger: Trigger, now: dt.datetime, last_tick: dt.datetime | None) -> None:
    """Gives a new trigger its first position, and follows an edit of an old one."""
    rule, through, is_retimed = trigger.rule, position.through, position.is_retimed(trigger)
    if through and is_retimed and isinstance(rule, Schedule):
        # Times that passed under the old schedule were never due.
        through = max(through, last_tick or through)
    elif not through or (is_retimed and (not isinstance(rule, Window) or rule.first)):
        # Going back to the start is safe: what an earlier window or look covered is passed over.
        through = first_through(trigger, position.since, now)
    position.name, position.fingerprint = trigger.name, trigger.fingerprint
    position.through, position.gone_at = through, None
