"""What a run leaves behind."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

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
    read_steps: Callable[[], list[StepResult]] = field(default=list, repr=False, compare=False)

    @cached_property
    def steps(self) -> list[StepResult]:
        return self.read_steps()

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

    def run_started(self, run: Run) -> None: ...

    def run_finished(self, run: Run) -> None: ...

    def step_started(self, step: StepResult, control: Control) -> None: ...

    def step_finished(self, step: StepResult) -> None: ...

    def notice(self, path: str, text: str) -> None: ...
