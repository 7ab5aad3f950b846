"""Starting the runs that triggers make due."""

import datetime as dt
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from sqlpipe.api.base import Base, Call, Values
from sqlpipe.project.preflight import Preflight
from sqlpipe.runner import preview
from sqlpipe.spec.errors import Problems, Refused, SqlpipeError, explained, refusing, unknown
from sqlpipe.spec.pipelines import Pipeline

if TYPE_CHECKING:
    from sqlpipe.runner.triggers.dispatch import Dispatcher
    from sqlpipe.runner.triggers.kinds import Trigger
    from sqlpipe.runner.triggers.ticks import Tick, Ticker

Time = dt.datetime | dt.date | str
_WINDOWS_SHOWN = 100


class Stopped(KeyboardInterrupt):
    """Ctrl-C, once the runs that it cancelled are on record."""

    def __init__(self, tick: "Tick") -> None:
        super().__init__()
        self.tick = tick


class Ticking(Base):
    def tick(self, *, since: Time | None = None, vars: Values = None) -> "Tick":
        """Starts the runs that are due, and waits for them.

        With `since`, every trigger passes over what came due by then, and counts from there.
        """
        with self._dispatching() as dispatcher, self._call(vars or {}) as call:
            ticker = self._ticker(call, dispatcher)
            if not (ticker.triggers or ticker.problems):
                # Or a cron line with the wrong folder would look like one with nothing due.
                self._listener.notice("", f"there are no triggers in {self.folder}")
            with self._stoppable(ticker):
                with refusing():
                    ticker.claim(_since(since, ticker.now))
                self._work(ticker)
            return self._conclude(call, ticker)

    def watch(self, interval: float = 5, *, since: Time | None = None, vars: Values = None) -> Iterator["Tick"]:
        """Ticks every `interval` seconds, without waiting for runs, and yields those that ended in between.

        Leaving the loop cancels the runs that are going. A clock that was given as `now` runs on from there.
        """
        first, started = self.now, time.monotonic()
        with self._dispatching() as dispatcher:
            try:
                with self._call(vars or {}) as call:
                    ticker = self._ticker(call, dispatcher)
                    with self._stoppable(ticker), refusing():
                        ticker.claim(_since(since, ticker.now))
                while True:
                    with self._stoppable(ticker):
                        self._work(ticker, time.monotonic() + interval)
                        tick = self._conclude(call, ticker, ended_only=True)
                    yield tick
                    self.now = first and first + dt.timedelta(seconds=time.monotonic() - started)
                    ticker.problems, ticker.died = Problems(), []
                    with self._stoppable(ticker):
                        try:
                            with self._call(vars or {}) as fresh:
                                call, ticker = fresh, self._ticker(fresh, dispatcher)
                                ticker.claim()
                        except SqlpipeError as error:
                            ticker.problems.append(error)
            finally:
                self.now = first

    def backfill(
        self,
        pipeline: str,
        start: Time,
        end: Time,
        *,
        trigger: str | None = None,
        rerun: bool = False,
        vars: Values = None,
    ) -> "Tick":
        """Runs the ended windows that start from `start` to before `end`, but for those that have succeeded.

        A time with no zone is in the trigger's.
        """
        from sqlpipe.runner.triggers.kinds import Window

        with self._dispatching() as dispatcher, self._call(vars or {}) as call:
            ticker = self._ticker(call, dispatcher)
            with refusing():
                call.catalog.pipeline(pipeline)
                own = [each for each in ticker.triggers if each.pipeline == pipeline and each.rule.kind == "window"]
                if not own:
                    hint = "Give it one, such as `triggers: [{window: 1 day}]`."
                    raise Refused(*ticker.problems, SqlpipeError(f"'{pipeline}' has no window trigger", hint=hint))
                if not (chosen := [each for each in own if trigger in (None, each.name)]):
                    raise unknown(f"window trigger of '{pipeline}':", trigger, [each.name for each in own])
                ticker.problems.clear()
                ranges = []
                for each in chosen:
                    assert isinstance(each.rule, Window)
                    first, last = _moment(start, each.rule.zone), _moment(end, each.rule.zone)
                    if first >= last:
                        raise SqlpipeError("the range ends before it starts", hint="--to must be after --from.")
                    ticker.check(each)
                    ranges.append((each, first, last))
                ticker.problems.refuse()
            with self._stoppable(ticker, cancels_queue=True):
                backfills = ticker.backfill(ranges, reruns=rerun)
                self._work(ticker)
            tick = self._outcome(ticker)
            if passed_over := sum(each.passed_over for each in backfills):
                why = "are going now" if rerun else "have succeeded or are going now; --rerun runs them again"
                self._listener.notice("", f"passed over {passed_over:,} of the windows, which {why}")
            elif not tick.runs:
                self._listener.notice("", "no window that has ended starts in that range")
            return tick

    def account_for_trigger(self, old: str, *, renamed: str | None, vars: Values = None) -> None:
        """Says what became of a trigger that has gone, as `PIPELINE/NAME`. With no new name, it was removed."""
        with self._dispatching() as dispatcher, self._call(vars or {}) as call, refusing():
            self._ticker(call, dispatcher).account_for(old, renamed)

    def _after_tick(self, call: Call, tick: "Tick") -> None:
        """What follows each tick, even one with nothing due. Its runs have each been through `_after_run`."""
        self._prune()

    def _conclude(self, call: Call, ticker: "Ticker", *, ended_only: bool = False) -> "Tick":
        tick = self._outcome(ticker, ended_only=ended_only)
        try:
            self._after_tick(call, tick)
            if tick.runs:
                ticker.mark()
        except (SqlpipeError, OSError) as error:
            self._listener.notice("", self.secrets.mask(f"after the tick: {explained(error)}"))
        self._connections.let_go()
        return tick

    def _outcome(self, ticker: "Ticker", *, ended_only: bool = False) -> "Tick":
        from sqlpipe.runner.triggers import ticks, windows

        tick = ticks.Tick(ticker.now, ticker.dispatcher.collect(ended_only=ended_only), died=ticker.died)
        with ticker.problems.gather():
            if ticker.store.exists():
                windows.settle(ticker.store)
                tick.failed_windows = windows.failed(self._history, self.target.name, _WINDOWS_SHOWN)
        tick.problems = [self.secrets.mask(str(problem)) for problem in Refused(*ticker.problems).problems]
        return tick

    def _ticker(self, call: Call, dispatcher: "Dispatcher") -> "Ticker":
        from sqlpipe.project import triggers
        from sqlpipe.runner.triggers.ticks import Ticker

        checked = cache(partial(_checked, call))

        def check(trigger: "Trigger") -> Pipeline:
            Problems(triggers.problems_of(trigger, pipeline := checked(trigger.pipeline))).refuse()
            return pipeline

        with refusing():
            return Ticker(call.runner, dispatcher, call.catalog.pipeline_names, *triggers.read(call.catalog), check)

    def _work(self, ticker: "Ticker", until: float | None = None) -> None:
        while True:
            try:
                return ticker.dispatcher.work(ticker.refill, until)
            except SqlpipeError as error:
                # The state is out of reach. Runs that are going may yet end well.
                ticker.problems.append(error)
                with suppress(SqlpipeError):
                    ticker.dispatcher.abandon_queue()

    @contextmanager
    def _dispatching(self) -> Iterator["Dispatcher"]:
        from sqlpipe.runner.triggers.dispatch import Dispatcher

        with self._masking(), refusing():
            dispatcher = Dispatcher(self._history.store, self._connections)
        try:
            yield dispatcher
        finally:
            dispatcher.stop()
            with suppress(SqlpipeError):
                dispatcher.abandon_queue()
            self._connections.release()

    @contextmanager
    def _stoppable(self, ticker: "Ticker", *, cancels_queue: bool = False) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            ticker.dispatcher.stop()
            for run in ticker.dispatcher.unstarted if cancels_queue else ():
                self._history.ask_to_cancel(run.run_id)
                run.status = self._history.run(run.run_id).status
            raise Stopped(self._outcome(ticker)) from None


def _checked(call: Call, name: str) -> Pipeline:
    """A pipeline that has passed all that `run` checks first."""
    preflight = Preflight(call.catalog, call.workspace.connections)
    pipeline = preflight.pipeline(name)
    preflight.refuse()
    assert pipeline is not None
    preview.refusals(call.workspace, {each: {} for each in preflight.pipelines}).refuse()
    return pipeline


def _since(time: Time | None, now: dt.datetime) -> dt.datetime | None:
    return None if time is None else now if time == "now" else _moment(time, dt.UTC)


def _moment(time: Time, zone: dt.tzinfo) -> dt.datetime:
    from sqlpipe.runner.triggers import times

    try:
        return times.placed(times.as_time(time), zone)
    except ValueError as error:
        raise SqlpipeError(str(error)) from None
