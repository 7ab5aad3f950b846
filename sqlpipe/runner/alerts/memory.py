"""What each channel has been told of each pipeline or command, so that nothing is said twice."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlpipe.runner.state import Store

_REMEMBERED_RUNS = 100
_SAVE = "INSERT INTO alerted VALUES (?, ?, ?) ON CONFLICT (target, key) DO UPDATE SET value = excluded.value"


@dataclass
class Memory:
    """Times are seconds since the epoch."""

    is_down: bool = False
    """The last that the channel heard was bad news."""
    is_failing: bool = False
    failed_at: float = 0
    """By the real clock, since it is only compared with the ends of runs."""
    said: dict[str, float] = field(default_factory=dict)
    """When each event's `repeat_after` began."""
    told: int = 0
    """The failures that have been told of within it."""
    untold: int = 0
    latest: dict[str, Any] | None = None
    """The message of the latest failure that was not told of."""
    seen: list[str] = field(default_factory=list)
    """The runs that have been dealt with, since the end of one may be reported twice."""
    watched_since: float | None = None

    def is_due(self, event: str, now: float, pause: float) -> bool:
        # A clock that was set far back must not silence a channel.
        return event not in self.said or abs(now - self.said[event]) >= pause

    def is_news(self, key: str) -> bool:
        if key in self.seen:
            return False
        self.seen = [*self.seen, key][-_REMEMBERED_RUNS:]
        return True


def read_all(store: Store, target: str) -> dict[tuple[str, ...], Memory]:
    """By channel and subject."""
    rows = store.execute("SELECT key, value FROM alerted WHERE target = ?", target)
    return {tuple(json.loads(key)): Memory(**json.loads(value)) for key, value in rows}


@contextmanager
def changing(store: Store, target: str, channel: str, subject: str) -> Iterator[Memory]:
    """A change to it, and the messages that go with that, are stored together."""
    key = json.dumps([channel, subject])
    with store.transaction():
        rows = store.execute("SELECT value FROM alerted WHERE target = ? AND key = ?", target, key)
        memory = Memory(**json.loads(rows[0][0])) if rows else Memory()
        before = asdict(memory)
        yield memory
        if asdict(memory) != before:
            store.execute(_SAVE, target, key, json.dumps(asdict(memory)))
