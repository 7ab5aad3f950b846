"""How far each trigger has got. A trigger keeps its position when it is edited or renamed."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlpipe.runner.state import Store, moment
from sqlpipe.runner.triggers.kinds import Arrival, Schedule, Trigger, Window
from sqlpipe.runner.triggers.times import INSTANT


@dataclass
class Position:
    number: int
    name: str
    fingerprint: str
    since: dt.datetime | None = None
    """What came due by then is passed over, as `tick --since` asked."""
    through: dt.datetime | None = None
    """A schedule's last fire time, the start of the next window, or the first look for files."""

    def read(self, store: Store) -> None:
        """Another tick may have moved it."""
        self.through = moment(store.execute("SELECT through FROM triggers WHERE number = ?", self.number)[0][0])

    def save(self, store: Store) -> None:
        store.execute(
            "UPDATE triggers SET name = ?, fingerprint = ?, since = ?, through = ? WHERE number = ?",
            *(self.name, self.fingerprint, self.since, self.through, self.number),
        )


def find(store: Store, target: str, triggers: Sequence[Trigger]) -> list[Position | None]:
    """The position of each. Among a pipeline's triggers of one kind, what one does says more than its name."""
    free = defaultdict[tuple[str, str], list[Position]](list)
    columns = "pipeline, kind, number, name, fingerprint, since, through"
    for pipeline, kind, number, name, fingerprint, since, through in store.execute(
        f"SELECT {columns} FROM triggers WHERE target = ? ORDER BY number DESC", target
    ):
        free[pipeline, kind].append(Position(number, name, fingerprint, moment(since), moment(through)))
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
    store.execute(
        "INSERT INTO triggers (target, pipeline, kind, name, fingerprint) VALUES (?, ?, ?, ?, ?)",
        *(target, trigger.pipeline, trigger.rule.kind, trigger.name, trigger.fingerprint),
    )
    return Position(store.execute("SELECT max(number) FROM triggers")[0][0], trigger.name, trigger.fingerprint)


def update(position: Position, trigger: Trigger, now: dt.datetime, last_tick: dt.datetime | None) -> None:
    """Gives a new trigger its first position, and follows an edit of an old one."""
    rule, through = trigger.rule, position.through
    is_retimed = position.fingerprint.split()[0] != trigger.fingerprint.split()[0]
    if isinstance(rule, Schedule) and through:
        # Times that passed under the old schedule were never due.
        through = max(through, last_tick) if is_retimed and last_tick else through
    elif isinstance(rule, Schedule):
        # In ADF, times before the trigger was started never run.
        counts_from_start = rule.first and (not trigger.is_adf or rule.first >= now)
        through = position.since or (rule.first - INSTANT if rule.first and counts_from_start else now)
    elif isinstance(rule, Window) and (not through or (is_retimed and rule.first)):
        # Going back to the start is safe: what an earlier window covered is passed over.
        through = rule.first_due_after(position.since) if position.since else rule.first or rule.first_due_after(now)
    elif isinstance(rule, Arrival) and is_retimed:
        through = None
    position.name, position.fingerprint, position.through = trigger.name, trigger.fingerprint, through
