"""One tick: it takes over from dead processes, and claims what has come due."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sqlpipe.runner.history import DIED
from sqlpipe.runner.runs import Runner, report
from sqlpipe.runner.state import moment
from sqlpipe.runner.triggers import positions, schedules
from sqlpipe.runner.triggers.dispatch import Dispatcher
from sqlpipe.runner.triggers.files import Files
from sqlpipe.runner.triggers.kinds import Arrival, Schedule, Trigger, Window
from sqlpipe.runner.triggers.lanes import Lane
from sqlpipe.runner.triggers.marks import Marks
from sqlpipe.runner.triggers.renames import Vanished
from sqlpipe.runner.triggers.windows import Backfill, Windows
from sqlpipe.spec.errors import Place, Problems, Refused, SqlpipeError, explained
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Run, Status

_CLOCK_SLACK = dt.timedelta(minutes=10)
_NOBODY = "nobody"


@dataclass
class Tick:
    """What a tick or a backfill did."""

    at: dt.datetime
    runs: list[Run] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why triggers could not be read or fired. They lose nothing by it: a later tick fires them."""
    died: list[Run] = field(default_factory=list)
    """Earlier runs whose process it found dead."""
    failed_windows: list[Run] = field(default_factory=list)
    """The last run of each window, new or old, that went wrong and has not succeeded since."""

    @property
    def succeeded(self) -> bool:
        return not self.problems and all(run.succeeded for run in self.runs)


class Ticker:
    """Claims runs at one moment, from the project's files as they were then, and hands them to a dispatcher."""

    def __init__(
        self,
        runner: Runner,
        dispatcher: Dispatcher,
        pipelines: Sequence[str],
        triggers: Sequence[Trigger],
        problems: Problems,
        check: Callable[[Trigger], Pipeline],
    ) -> None:
        self.runner, self.dispatcher, self.triggers, self.problems = runner, dispatcher, triggers, problems
        self.workspace, self.store = runner.workspace, runner.workspace.history.store
        self.now = runner.now or dt.datetime.now(dt.UTC)
        self.died: list[Run] = []
        self._pipelines = pipelines
        self._check, self._checked = check, dict[int, Pipeline | None]()
        self._windows: list[Windows] = []

    def check(self, trigger: Trigger) -> Pipeline | None:
        """Only a trigger that is due has its pipeline read."""
        if id(trigger) not in self._checked:
            self._checked[id(trigger)] = None
            with self._apart(trigger):
                self._checked[id(trigger)] = self._check(trigger)
        return self._checked[id(trigger)]

    @contextmanager
    def _apart(self, trigger: Trigger) -> Iterator[None]:
        """One trigger's trouble stops no other."""
        with self.problems.gather(trigger.place):
            try:
                yield
            except Exception as error:
                raise explained(error) from error.__cause__

    def claim(self, since: dt.datetime | None = None) -> None:
        if not (self.triggers or self.store.exists()):
            return
        lanes = self._begin(since) if self.triggers else []
        self._take_over(lanes)
        for lane in lanes:
            with self._apart(lane.trigger):
                if isinstance(rule := lane.trigger.rule, Schedule):
                    schedules.claim(lane, rule, self.now)
                elif isinstance(rule, Window):
                    self._windows.append(Windows(lane, rule, lanes, self.now))
                    self._windows[-1].claim()
            self.dispatcher.take(lane)
        # Listing may be slow, so files come last.
        watches = [Files(lane, rule, self.now) for lane in lanes if isinstance(rule := lane.trigger.rule, Arrival)]
        for look in (Files.claim, Files.confirm):
            for watch in watches:
                with self._apart(watch.lane.trigger):
                    look(watch)
                self.dispatcher.take(watch.lane)

    def backfill(self, chosen: Sequence[tuple[Trigger, dt.datetime, dt.datetime]], *, reruns: bool) -> list[Backfill]:
        target, wanted = self.workspace.target, list[Backfill]()
        with self.store.transaction():
            known = dict(zip(map(id, self.triggers), positions.find(self.store, target, self.triggers), strict=True))
            vanished = Vanished(self.store, target, known.values())
            for trigger, start, end in chosen:
                if not known[id(trigger)] and (doubt := vanished.doubt(trigger, self._pipelines, self.now)):
                    raise Refused(doubt)
                assert isinstance(trigger.rule, Window)
                lane = self._lane(trigger, known[id(trigger)] or positions.enter(self.store, target, trigger))
                wanted.append(Backfill(lane, trigger.rule, self.now, start, end, reruns=reruns))
        self._take_over([each.lane for each in wanted], knows_all=False)
        self._windows += wanted
        self.refill(True)
        return wanted

    def account_for(self, old: str, new: str | None) -> None:
        """A trigger that has gone is now the `new` one, or else was removed."""
        with self.store.transaction():
            found = positions.find(self.store, self.workspace.target, self.triggers)
            vanished = Vanished(self.store, self.workspace.target, found)
            if new:
                vanished.rename(old, [each for each, at in zip(self.triggers, found, strict=True) if not at], new)
            else:
                vanished.remove(old)

    def refill(self, is_thorough: bool) -> bool:
        has_claimed = False
        for windows in self._windows:
            with self._apart(windows.lane.trigger):
                windows.claim(is_thorough=is_thorough)
            has_claimed |= self.dispatcher.take(windows.lane)
        return has_claimed

    def _lane(self, trigger: Trigger, position: positions.Position) -> Lane:
        return Lane(trigger, position, self.runner, self.dispatcher.holder, self.check, trigger.rule.concurrency)

    def _begin(self, since: dt.datetime | None) -> list[Lane]:
        store, target = self.store, self.workspace.target
        if store.execute("SELECT 1 FROM ticks WHERE target = ? AND is_marked = 1", target):
            return self._lanes(since)
        with store.holding("marks"):
            marks = self._marks()
            is_new = not store.execute("SELECT 1 FROM ticks WHERE target = ?", target)
            if is_new and not since and (last := marks.last_tick(self._pipelines)):
                raise Refused(_lost(target, last, store.label))
            lanes = self._lanes(since)
            marks.leave({each.pipeline for each in self.triggers}, self.now, has_run=False)
            store.execute("UPDATE ticks SET is_marked = 1 WHERE target = ?", target)
        self.workspace.connections.let_go()
        return lanes

    def mark(self) -> None:
        """After runs, so that a refusal can say where to go on from."""
        if self.triggers:
            with self.store.holding("marks"):
                self._marks().leave({each.pipeline for each in self.triggers}, self.now, has_run=True)

    def _marks(self) -> Marks:
        is_adf = all(each.is_adf for each in self.triggers)
        return Marks(self.workspace.connections, self.workspace.target, is_adf=is_adf)

    def _lanes(self, since: dt.datetime | None) -> list[Lane]:
        store, target, lanes = self.store, self.workspace.target, []
        with store.transaction():
            found = store.execute("SELECT ticked_at FROM ticks WHERE target = ?", target)
            last_tick = moment(found[0][0]) if found and not since else None
            store.execute(
                "INSERT INTO ticks VALUES (?, ?, 0) ON CONFLICT (target) DO UPDATE SET ticked_at = excluded.ticked_at",
                *(target, max(self.now, last_tick or self.now)),
            )
            places = positions.find(store, target, self.triggers)
            vanished = Vanished(store, target, places)
            for trigger, known in zip(self.triggers, places, strict=True):
                if not (known or since) and (doubt := vanished.doubt(trigger, self._pipelines, self.now)):
                    self.problems.append(doubt)
                    continue
                before = known or positions.enter(store, target, trigger)
                position = replace(before, since=since, through=None) if since else replace(before)
                if since:
                    store.execute("DELETE FROM windows WHERE trigger_id = ? AND first_id IS NULL", position.number)
                positions.update(position, trigger, self.now, last_tick)
                if position != before:
                    position.save(store)
                lanes.append(self._lane(trigger, position))
            if not self.problems:
                vanished.note(self.now)
        if last_tick and last_tick - self.now > _CLOCK_SLACK:
            self.workspace.listener.notice(
                "",
                f"the clock is behind an earlier tick's, {last_tick:%Y-%m-%dT%H:%M:%SZ}, and what fired by then does "
                "not fire again; if that clock was wrong, run `sqlpipe tick --since now`",
            )
        return lanes

    def _take_over(self, lanes: Sequence[Lane], *, knows_all: bool = True) -> None:
        history, by_id = self.workspace.history, {lane.id: lane for lane in lanes}
        is_sure = knows_all and not self.problems
        for run in history.adopt(self.workspace.target, holder := self.dispatcher.holder()):
            lane = by_id.get(run.firing.trigger_id) if run.firing else None
            is_wanted = lane and (lane.trigger.rule.enabled or not knows_all)
            if run.status is not Status.QUEUED:
                if run.error == DIED:
                    self.died.append(run)
                report(run, holder, self.workspace)
            elif lane and is_wanted and self.check(lane.trigger):
                lane.claimed.append(run)
            elif is_sure and not is_wanted:
                run.status, run.error = Status.CANCELLED, "its trigger was removed or disabled before it started"
                history.save_run(run)
                report(run, holder, self.workspace)
            else:
                history.hand_over(run.run_id, holder, _NOBODY)
        for lane in lanes:
            self.dispatcher.take(lane)


def _lost(target: str, last_tick: str, where: str) -> SqlpipeError:
    return SqlpipeError(
        f"this state is empty, but the target '{target}' has ticked before, at {last_tick}; "
        "a tick would now run old windows and files again, or miss new ones",
        Place(where),
        "Put the state back, and keep it where it lasts: set 'state' in profiles.yml to a volume or a Postgres "
        f"connection. Or go on without it: `sqlpipe tick --since {last_tick}` runs only what came due after that time.",
    )
