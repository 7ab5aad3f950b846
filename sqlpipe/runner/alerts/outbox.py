"""Messages wait in the state until a channel has taken them. One may so arrive twice, but is never lost."""

import datetime as dt
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace

from sqlpipe.load.state import digest as digest_of
from sqlpipe.runner.alerts.messages import Message, digest
from sqlpipe.runner.context import Workspace
from sqlpipe.runner.state import moment
from sqlpipe.spec.alerts import Alert
from sqlpipe.spec.errors import explained
from sqlpipe.spec.sharing import shareable

MOST_APART = 3
"""More than this, waiting for one channel, go as one digest."""
MOST_A_MINUTE = 5
"""Past this, what follows the ends of runs waits for a tick."""
_QUICK_ATTEMPTS, _REST = 5, dt.timedelta(seconds=45)
"""So that a channel that is down is tried at each tick of cron's, but not at each of `tick --watch`."""
_WAITING = "target = ? AND delivered_at IS NULL"
_ATTEMPT = f"""
UPDATE alerts SET attempts = attempts + 1, attempted_at = ?, delivered_at = ?, error = ?
WHERE {_WAITING} AND channel = ? AND number <= ?
"""
_DROP = (
    f"UPDATE alerts SET delivered_at = ?, error = 'its alert is no longer declared' WHERE {_WAITING} AND channel = ?"
)
_RECENT = """
SELECT count(*), count(error) FROM alerts WHERE number > (SELECT max(number) FROM alerts) - 1000
AND target = ? AND channel = ? AND attempted_at > ?
"""


@dataclass(frozen=True)
class Delivery:
    """A message, and what has become of it."""

    channel: str
    event: str
    title: str
    created_at: dt.datetime
    attempts: int = 0
    error: str | None = None
    delivered_at: dt.datetime | None = None

    @property
    def status(self) -> str:
        return "Waiting" if self.delivered_at is None else "Dropped" if self.error else "Sent"


class Outbox:
    def __init__(self, workspace: Workspace, now: dt.datetime, failed: set[str]) -> None:
        """`failed` gathers the channels that are not to be tried again for now."""
        self.workspace, self.now, self._failed = workspace, now, failed
        self._store, self._target = workspace.history.store, workspace.target

    def add(self, alert: Alert, message: Message) -> None:
        sql = "INSERT INTO alerts (target, created_at, channel, message) VALUES (?, ?, ?, ?)"
        self._store.execute(sql, self._target, self.now, alert.id, json.dumps(asdict(message)))

    def latest(self, limit: int) -> list[Delivery]:
        """What is waiting, and then the rest; newest first."""
        rows = self._store.execute(
            "SELECT channel, message, created_at, attempts, error, delivered_at FROM alerts WHERE target = ? "
            "ORDER BY delivered_at IS NULL DESC, number DESC LIMIT ?",
            self._target,
            limit,
        )
        said = ((channel, json.loads(message), rest) for channel, message, *rest in rows)
        return [
            Delivery(channel, message["event"], message["title"], moment(created), attempts, error, moment(delivered))
            for channel, message, (created, attempts, error, delivered) in said
        ]

    def deliver_soon(self, alerts: Iterable[Alert]) -> None:
        """After a run. A channel that has just failed, or has heard much, is left for the next tick."""
        waiting, a_minute_ago = self._waiting(), self.now - dt.timedelta(minutes=1)
        for alert in (each for each in alerts if each.id in waiting):
            with self._store.holding(self._lock(alert.id)):
                [(tried, failed)] = self._store.execute(_RECENT, self._target, alert.id, a_minute_ago)
                if tried < MOST_A_MINUTE and not failed:
                    self._deliver(alert)

    def deliver_all(self, alerts: Mapping[str, Alert], *, is_complete: bool) -> None:
        """At a tick. If the alerts are all known, what waits for any other is dropped."""
        for channel, (attempts, attempted_at) in self._waiting().items():
            is_resting = attempts >= _QUICK_ATTEMPTS and abs(self.now - moment(attempted_at)) < _REST
            if not (is_resting or channel in self._failed) and self._store.take(self._lock(channel)):
                try:
                    if channel in alerts:
                        self._deliver(alerts[channel])
                    elif is_complete:
                        self._store.execute(_DROP, self.now, self._target, channel)
                finally:
                    self._store.free(self._lock(channel))

    def send_at_once(self, alert: Alert, message: Message) -> Delivery:
        """One attempt, of which nothing is stored."""
        from sqlpipe.runner.alerts import channels

        sent = Delivery(alert.id, message.event, message.title, self.now, 1, None, self.now)
        try:
            if (address := channels.address_of(alert, self.workspace)) is None:
                return replace(sent, error="its URL is empty")
            channels.send(message, alert.kind, address, self.workspace)
        except Exception as error:
            reason = " ".join(shareable(str(explained(error)), self.workspace.secrets).split())
            return replace(sent, error=reason, delivered_at=None)
        return sent

    def _waiting(self) -> dict[str, tuple[int, str]]:
        sql = f"SELECT channel, max(attempts), max(attempted_at) FROM alerts WHERE {_WAITING} GROUP BY channel"
        return {channel: (attempts, at) for channel, attempts, at in self._store.execute(sql, self._target)}

    def _lock(self, channel: str) -> str:
        return f"alerts-{digest_of(self._target, channel)}"

    def _deliver(self, alert: Alert) -> None:
        sql = f"SELECT number, message FROM alerts WHERE {_WAITING} AND channel = ? ORDER BY number"
        rows = self._store.execute(sql, self._target, alert.id)
        waiting = [(number, Message(**json.loads(message))) for number, message in rows]
        if len(waiting) > MOST_APART:
            waiting = [(waiting[-1][0], digest([message for _, message in waiting]))]
        for last, message in waiting:
            outcome = self.send_at_once(alert, message)
            self._store.execute(_ATTEMPT, self.now, outcome.delivered_at, outcome.error, self._target, alert.id, last)
            if outcome.delivered_at is None:
                self._failed.add(alert.id)
                notice = f"the alert {alert.id} was not delivered, and the next tick will try again: {outcome.error}"
                self.workspace.listener.notice("", notice)
                return
