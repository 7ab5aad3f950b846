"""Claims a schedule's fire times. Those that were missed become one run."""

import datetime as dt

from sqlpipe.runner.triggers.kinds import Schedule
from sqlpipe.runner.triggers.lanes import Lane


def claim(lane: Lane, rule: Schedule, now: dt.datetime) -> None:
    def due() -> dt.datetime | None:
        return rule.latest(lane.position.through or now, now)

    if not due() or (rule.enabled and not lane.check(lane.trigger)):
        return
    with lane.claiming():
        if (time := due()) and (not rule.enabled or lane.room() > 0):
            lane.advance(time)
            if rule.enabled:
                lane.queue(time)
