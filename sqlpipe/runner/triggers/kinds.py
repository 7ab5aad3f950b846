"""The keys of each kind of trigger, and the times that they mean."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from sqlpipe.runner.context import Context
from sqlpipe.runner.triggers.recurrences import Recurrence
from sqlpipe.runner.triggers.times import INSTANT, LengthField, Offset, Span, Time, Zone, local, placed, zone_of
from sqlpipe.spec.base import Spec, Text
from sqlpipe.spec.errors import Place

_NICKNAMES = {"@hourly": "0 * * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_NICKNAMES |= dict.fromkeys(("@daily", "@midnight"), "0 0 * * *") | dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *")
_A_MONDAY = dt.datetime(2001, 1, 1)
"""The first of a year too, so that windows with no `start` begin where people expect."""
Watcher = Callable[[Context], Iterable[tuple[str, Path]]]
"""Lists files, each with its path in its connection."""


class Rule(Spec):
    kind: ClassVar[str]
    facts: ClassVar[tuple[str, ...]] = ()
    """What `trigger` has, beside its type, name and scheduled time."""

    name: Text | None = None
    """By default, its kind: `window`, then `window_2`."""
    description: Text = ""
    """Shown by `docs`."""
    enabled: bool = True
    """With `false`, a schedule's times are dropped, and windows and files wait."""
    concurrency: int | None = Field(default=None, ge=1, le=256)
    """How many of its runs go at once, within the pipeline's own limit; 50 if neither has one."""

    @property
    def timing(self) -> Any:
        """What decides which times or files it is about."""
        return None

    def upcoming(self, after: dt.datetime) -> Iterator[dt.datetime]:
        """When it is due, in order."""
        return iter(())


class Timed(Rule):
    timezone: Zone = "UTC"
    """The zone of its times, and of a `start` or `end` that has none, such as `Europe/Warsaw`."""
    start: Time | None = None
    """What a schedule counts from, or where the first window starts. By default, the first tick decides."""
    end: Time | None = None
    """Nothing fires after this. The last window is cut short here."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.first and self.last and self.last <= self.first:
            raise ValueError("'end' must be after 'start'")
        return self

    @cached_property
    def zone(self) -> dt.tzinfo:
        return zone_of(self.timezone)

    @cached_property
    def first(self) -> dt.datetime | None:
        return self.start and placed(self.start, self.zone)

    @cached_property
    def last(self) -> dt.datetime | None:
        return self.end and placed(self.end, self.zone)


def _as_cron(text: str) -> str:
    fields = _NICKNAMES.get(text.strip().lower(), text).split()
    try:
        if len(fields) != 5:
            raise CronSimError(f"it has {len(fields)} {'field' if len(fields) == 1 else 'fields'}")
        CronSim(" ".join(fields), _A_MONDAY)
    except CronSimError as error:
        advice = 'write minute, hour, day, month and weekday, such as "0 7 * * *"'
        raise ValueError(f"'{text}' is not a cron expression ({str(error).lower()}); {advice}") from None
    return " ".join(fields)


class Schedule(Timed):
    kind = "schedule"

    schedule: Annotated[Text, AfterValidator(_as_cron)] | None = None
    """Five cron fields, with names, `L` and `#`; or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`."""
    recurrence: Recurrence | None = None
    """In place of `schedule`: periods counted from `start`, as in ADF."""

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.recurrence and not self.start:
            raise ValueError("a 'recurrence' needs a 'start' to count from")
        return self

    @property
    def timing(self) -> Any:
        return self.schedule, self.recurrence and (self.recurrence.model_dump(), self.first), self.timezone

    def upcoming(self, after: dt.datetime) -> Iterator[dt.datetime]:
        after = max(after, self.first - INSTANT) if self.first else after
        if self.recurrence and self.start:
            times = self.recurrence.times(self.start, self.zone, after)
        else:
            times = (time.astimezone(dt.UTC) for time in CronSim(self.schedule or "", after.astimezone(self.zone)))
        for time in takewhile(lambda time: not self.last or time <= self.last, times):
            # Around a clock change, two times of day may be one moment.
            if time > after:
                yield (after := time)

    def latest(self, after: dt.datetime, now: dt.datetime) -> dt.datetime | None:
        """The last fire time since `after`. It is sought back from now, since a long stop may have missed millions."""
        if next(self.upcoming(after), now + INSTANT) > now:
            return None
        now, span = min(now, self.last or now), dt.timedelta(minutes=1)
        while not (found := list(takewhile(now.__ge__, self.upcoming(now - min(span, now - after))))):
            span *= 4
        return found[-1]


class Dependency(Spec):
    trigger: Text | None = None
    """The window trigger to wait for: by default, this one's own earlier windows."""
    offset: Offset = dt.timedelta()
    """Where the span starts, from the window's start, such as `-1 day`."""
    size: Span | None = None
    """How long the span lasts: by default, the window's length."""

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, data: Any) -> Any:
        return {"trigger": data} if isinstance(data, str) else data


class Window(Timed):
    kind, facts = "window", ("start", "end")

    window: LengthField
    """The length. Days, weeks, months and years follow the calendar, so a day may have 23 hours; `24 hours` does
    not."""
    delay: Span = dt.timedelta()
    """How long after its end a window is due, which is its `scheduled_at`. For calendar lengths it is on the wall
    clock: 07:00 stays 07:00."""
    retries: NonNegativeInt = 0
    """How many times later ticks retry a window that failed."""
    retry_interval: Span = dt.timedelta(seconds=30)
    """The pause before each retry."""
    depends_on: tuple[Dependency, ...] = ()
    """Window triggers to wait for: names, or spans."""

    @model_validator(mode="after")
    def _check_offsets(self) -> Self:
        if any(each.trigger in (None, self.name) and each.offset >= dt.timedelta() for each in self.depends_on):
            raise ValueError("a dependency on the trigger's own windows needs a negative 'offset'")
        return self

    @property
    def timing(self) -> Any:
        return self.window, self.first, self.timezone

    def _edge(self, number: int) -> dt.datetime:
        months, days, seconds = self.window
        if seconds:
            return (self.first or placed(_A_MONDAY, self.zone)) + dt.timedelta(seconds=seconds) * number
        anchor = local(self.start or _A_MONDAY, self.zone)
        if months:
            from dateutil.relativedelta import relativedelta

            return placed(anchor + relativedelta(months=months * number), self.zone)
        return placed(anchor + dt.timedelta(days=days * number), self.zone)

    def around(self, time: dt.datetime) -> tuple[dt.datetime, dt.datetime]:
        """The start and end of the window that holds a moment."""
        number = (time - self._edge(0)) // self.window.typical
        while (start := self._edge(number)) > time:
            number -= 1
        while (end := self._edge(number + 1)) <= time:
            start, number = end, number + 1
        return start, end

    def windows(self, start: dt.datetime) -> Iterator[tuple[dt.datetime, dt.datetime]]:
        """Those from a moment on. The first is cut short at that moment, and the last at the trigger's `end`."""
        while not self.last or start < self.last:
            end = self.around(start)[1]
            yield start, min(end, self.last or end)
            start = end

    def due(self, end: dt.datetime) -> dt.datetime:
        """After a day or more, `delay` is read on the wall clock, so that 07:00 stays 07:00 through a clock change."""
        if self.window.seconds:
            return end + self.delay
        return max(end, placed(local(end, self.zone) + self.delay, self.zone))

    def first_due_after(self, time: dt.datetime) -> dt.datetime:
        """The start of the first window that is due after a moment."""
        start, end = self.around(self.around(time - self.delay)[0] - INSTANT)
        while self.due(end) <= time:
            start, end = self.around(end)
        return max(start, self.first or start)

    def upcoming(self, after: dt.datetime) -> Iterator[dt.datetime]:
        return (due for _, end in self.windows(self.first_due_after(after)) if (due := self.due(end)) > after)


class Arrival(Rule):
    kind, facts = "file", ("path",)

    existing: Literal["run", "skip"] = "run"
    """What to do with the files that are there at the first tick."""
    settle: Span = dt.timedelta()
    """How long a file must stay the same, for senders that pause."""
    ignore_empty: bool = False
    """Pass over files of no bytes."""
    events: tuple[Literal["created", "deleted"], ...] = Field(default=("created",), min_length=1)
    """What it fires for."""


@dataclass(frozen=True)
class Trigger:
    """A trigger of one pipeline. One that is declared for several is several of these."""

    name: str
    pipeline: str
    rule: Rule
    parameters: Mapping[str, Any]
    place: Place
    fingerprint: str
    """A digest of its timing, a space, and one of its parameters: how it is known again under another name."""
    watcher: Watcher | None = None
    is_adf: bool = False
