"""Telling people what happened, after each run and at each tick."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from sqlpipe.api.base import Call, Values
from sqlpipe.api.ticking import Ticking, Time
from sqlpipe.spec.errors import Problems, Refused, SqlpipeError, refusing
from sqlpipe.spec.runs import Run

if TYPE_CHECKING:
    from sqlpipe.runner.alerts.outbox import Delivery
    from sqlpipe.runner.alerts.rules import Rules
    from sqlpipe.runner.triggers.ticks import Tick


class Alerting(Ticking):
    def alerts(self, limit: int = 50) -> list["Delivery"]:
        """The alerts that are waiting to be delivered, and then the latest others."""
        with self._call({}, read_only=True) as call:
            return self._rules(call).outbox.latest(limit) if self._history.store.exists() else []

    def test_alerts(self, *, vars: Values = None) -> list["Delivery"]:
        """Sends a test message to each channel of this target, and stores nothing."""
        with self._call(vars or {}, read_only=True) as call:
            with refusing():
                alerts = call.catalog.alerts(problems := Problems())
                problems.refuse()
                if not alerts:
                    hint = "Add 'alerts' to sqlpipe.yml or to a pipeline, or check its 'targets'."
                    raise SqlpipeError(f"there are no alerts for the target '{self.target.name}'", hint=hint)
            rules = self._rules(call)
            message = rules.writer.message("test", "This is a test of sqlpipe's alerts", ["Nothing is wrong."])
            return [rules.outbox.send_at_once(alert, message) for alert in alerts]

    def tick(self, *, since: Time | None = None, vars: Values = None) -> "Tick":
        with self._telling_of_refusal(vars):
            return super().tick(since=since, vars=vars)

    def watch(self, interval: float = 5, *, since: Time | None = None, vars: Values = None) -> Iterator["Tick"]:
        with self._telling_of_refusal(vars):
            yield from super().watch(interval, since=since, vars=vars)

    @contextmanager
    def _telling_of_refusal(self, variables: Values) -> Iterator[None]:
        self._failed_channels.clear()
        try:
            yield
        except Refused as refusal:
            with suppress(SqlpipeError), self._call(variables or {}) as call:
                self._alert_at_tick(call, [str(refusal)])
            raise

    def _after_run(self, run: Run, call: Call) -> None:
        if alerts := call.catalog.alerts(Problems(), [run.pipeline] if run.pipeline else []):
            self._rules(call).after_run(run, alerts)
        super()._after_run(run, call)

    def _after_tick(self, call: Call, tick: "Tick") -> None:
        self._alert_at_tick(call, tick.problems)
        super()._after_tick(call, tick)

    def _alert_at_tick(self, call: Call, troubles: list[str]) -> None:
        alerts = call.catalog.alerts(problems := Problems())
        try:
            for problem in (str(each) for each in problems if str(each) not in troubles):
                self._listener.notice("", self.secrets.mask(problem))
            if alerts:
                triggered = cache(partial(_triggered, call))
                self._rules(call).at_tick(
                    alerts, triggered, "\n".join(troubles), is_complete=not (problems or troubles)
                )
        finally:
            self._failed_channels.clear()

    @cached_property
    def _failed_channels(self) -> set[str]:
        """Those that have failed in this tick, and are not tried again in it."""
        return set()

    def _rules(self, call: Call) -> "Rules":
        from sqlpipe.runner.alerts.outbox import Outbox
        from sqlpipe.runner.alerts.rules import Rules

        outbox = Outbox(call.workspace, self._time(), self._failed_channels)
        return Rules(outbox, call.catalog.layout.name)


def _triggered(call: Call) -> list[str]:
    from sqlpipe.project import triggers

    return list(dict.fromkeys(each.pipeline for each in triggers.read(call.catalog)[0] if each.rule.enabled))
