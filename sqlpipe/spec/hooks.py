"""SQL that runs around a node or a build, and how a test's rows are judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from sqlpipe.spec.errors import Place
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.runs import StepResult
from sqlpipe.spec.tables import Table


class Footprint(NamedTuple):
    """All that decides what a template prints."""

    templates: list[str]
    """Those of the macros and vars that it may use."""
    values: object


class HookText(Protocol):
    def __call__(self, *, incremental: bool = False) -> SqlText: ...


class Hook(NamedTuple):
    render: HookText
    is_after: bool
    in_transaction: bool = True
    dialect: str | None = None
    """The one that it is written in, if not the project's."""


class Operation(NamedTuple):
    """`on-run-start` or `on-run-end`. It is rendered from the results so far, by name."""

    name: str
    place: Place
    render: Callable[[Mapping[str, StepResult]], SqlText]
    is_after: bool
    footprint: Callable[[], Footprint]


@dataclass(frozen=True)
class Judging:
    """Each condition is SQL that follows the number of failures."""

    fail_calc: str = "count(*)"
    warn_if: str = "!= 0"
    error_if: str = "!= 0"
    limit: int | None = None
    store: Table | None = None
    store_as: Literal["table", "view"] = "table"
