"""What a step is given: the run that it belongs to, and its own place in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.load.state import digest
from sqlpipe.runner.history import History
from sqlpipe.runner.variables import Outputs, Variables
from sqlpipe.spec.control import Control
from sqlpipe.spec.expressions import Scope
from sqlpipe.spec.protocols import Catalog
from sqlpipe.spec.runs import Listener, Run, StepResult
from sqlpipe.spec.secrets import Secrets

T = TypeVar("T")


@dataclass(frozen=True)
class Outside:
    """What an export's activities that call a URL or outside compute may do."""

    is_live: bool = False
    is_stubbed: bool = False


@dataclass(frozen=True)
class Workspace:
    """All that runs need of a project."""

    catalog: Catalog
    connections: Connections
    history: History
    listener: Listener
    target: str
    threads: int
    debug: bool = False
    outside: Outside = field(default_factory=Outside)
    after_run: Callable[[Run], None] = lambda _: None
    """Called at least once for each run that has ended, even one whose process died."""
    wake: Callable[[], None] = lambda: None
    """Tells a tick that one of its runs is over."""

    @property
    def secrets(self) -> Secrets:
        return self.connections.secrets


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    run: Run
    control: Control
    stop_run: Callable[[Any], None]
    start_run: Callable[[str, dict[str, Any], int], Run]
    """Starts a pipeline as a run of its own, from a depth of nesting, and does not wait for it."""
    result: StepResult = field(default_factory=lambda: StepResult("", "", ""))
    path: str = ""
    depth: int = 0
    names: Mapping[str, Any] = field(default_factory=dict)
    variables: Variables = field(default_factory=lambda: Variables({}))
    outputs: Outputs = field(default_factory=Outputs)
    is_secure: bool = False
    resumes: bool = False
    """Some of this has run before, and what succeeded then is not repeated."""

    @property
    def scope(self) -> Scope:
        return {**self.names, "variables": self.variables, "activities": self.outputs}

    @property
    def load_id(self) -> str:
        return digest(self.run.first_id, self.path)

    @property
    def spool_file(self) -> Path | None:
        """Where this step may keep rows. A secure one may not."""
        folder = self.workspace.history.folder / "runs" / self.run.run_id
        return None if self.is_secure else folder / f"{self.load_id}.arrow"

    def reader(self) -> Reader:
        return Reader(self.workspace.connections, self.control, is_dry=not self.run.run_id)

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def iteration(self, index: int, **changes: Any) -> "Context":
        return replace(self, path=f"{self.path}[{index}]", **changes)

    def without_outputs(self) -> "Context":
        """For inner steps whose outputs the activities around them should not see."""
        return replace(self, outputs=Outputs())

    def decide(self, decide: Callable[[], T]) -> T:
        """A container's choice of items or branch. A retry gets the first answer, so that paths mean the same."""
        history = self.workspace.history
        if self.resumes and (earlier := history.decision(self.run.first_id, self.path)):
            return earlier[0]  # type: ignore[no-any-return]
        value = decide()
        if isinstance(value, bool) or not (self.is_secure or self.workspace.secrets.occur_in(value)):
            history.save_decision(self.run.first_id, self.path, value)
        return value
