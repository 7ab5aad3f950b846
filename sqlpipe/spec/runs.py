"""What a run leaves behind."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from sqlpipe.spec.control import Control


class Status(StrEnum):
    SUCCEEDED = "Succeeded"
    WARNED = "Warned"
    FAILED = "Failed"
    SKIPPED = "Skipped"
    INACTIVE = "Inactive"
    STUBBED = "Stubbed"
    CANCELLED = "Cancelled"
    QUEUED = "Queued"
    RUNNING = "Running"

    @property
    def is_good(self) -> bool:
        return self in (Status.SUCCEEDED, Status.WARNED, Status.STUBBED)


@dataclass
class StepResult:
    name: str
    kind: str
    path: str
    """The name within its containers and iterations, such as `each_table[2]/sync`."""
    status: Status = Status.RUNNING
    output: Any = None
    error: str | None = None
    duration: float = 0.0
    attempts: int = 0
    rows: int | None = None
    reused: bool = False
    """The result is that of an earlier attempt, which a retry did not repeat."""
    withheld: bool = False
    """The output held a secret, so history does not have it whole."""
    started_at: dt.datetime | None = None
    inputs: Any = None
    """An activity's settings as they were resolved, masked and cut short."""
    sql: list[str] = field(default_factory=list)
    """What its last attempt sent, likewise."""

    @property
    def failures(self) -> int | None:
        """How many rows a test found."""
        return self.output.get("failures") if isinstance(self.output, dict) else None

    @property
    def dbt_status(self) -> str:
        if self.status in (Status.SKIPPED, Status.WARNED):
            return "skipped" if self.status is Status.SKIPPED else "warn"
        if self.status.is_good:
            return "pass" if self.kind == "test" else "success"
        return "error" if self.failures is None else "fail"


@dataclass(frozen=True)
class Firing:
    """Why a trigger started a run. Times are in UTC."""

    trigger_id: int
    type: str
    name: str
    scheduled_at: dt.datetime
    zone: str = "UTC"
    start: dt.datetime | None = None
    end: dt.datetime | None = None
    path: str | None = None

    @property
    def subject(self) -> str:
        """Its window or its file, which a later run may deal with in its place."""
        return self.path or (f"{self.start.isoformat()}/{self.end.isoformat()}" if self.start and self.end else "")

    @property
    def facts(self) -> dict[str, Any]:
        """`trigger` in expressions, with times in its own zone."""
        zone = dt.UTC if self.zone == "UTC" else ZoneInfo(self.zone)
        times = {"scheduled_at": self.scheduled_at, "start": self.start, "end": self.end}
        local = {name: time.astimezone(zone) for name, time in times.items() if time}
        return {"type": self.type, "name": self.name, **local} | ({"path": self.path} if self.path else {})


@dataclass
class Run:
    run_id: str
    pipeline: str | None
    command: str
    target: str
    started_at: dt.datetime
    arguments: dict[str, Any]
    """A pipeline's parameters, or a command's selection."""
    vars: dict[str, Any] = field(default_factory=dict)
    status: Status = Status.QUEUED
    duration: float = 0.0
    variables: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    retry_of: str | None = None
    first_id: str = ""
    """The run that began this chain of retries."""
    now: dt.datetime | None = None
    firing: Firing | None = None
    read_steps: Callable[[], list[StepResult]] = field(default=list, repr=False, compare=False)

    @cached_property
    def steps(self) -> list[StepResult]:
        return self.read_steps()

    @property
    def trigger(self) -> str | None:
        return self.firing.name if self.firing else None

    @property
    def scheduled_at(self) -> dt.datetime | None:
        return self.firing.facts["scheduled_at"] if self.firing else None

    @property
    def has_ended(self) -> bool:
        return self.status not in (Status.QUEUED, Status.RUNNING)

    @property
    def succeeded(self) -> bool:
        return self.status.is_good

    def step(self, name: str) -> StepResult:
        """The last step with this path or name."""
        for step in reversed(self.steps):
            if name in (step.path, step.name):
                return step
        raise KeyError(name)


class Listener:
    """Hears of a run as it goes, from any thread, with secrets masked. This one says nothing."""

    def for_run(self, run: Run) -> "Listener":
        """The listener for one of several runs that go at once."""
        return self

    def run_started(self, run: Run) -> None: ...

    def run_finished(self, run: Run) -> None: ...

    def step_started(self, step: StepResult, control: Control) -> None: ...

    def step_finished(self, step: StepResult) -> None: ...

    def notice(self, path: str, text: str) -> None: ...
