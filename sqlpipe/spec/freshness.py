"""How old the newest row of a source or dataset may be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from sqlpipe.spec.base import Seconds, Spec, Text
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place
from sqlpipe.spec.expressions import SqlText

FRESHNESS_KEYS = ("freshness", "loaded_at_field", "loaded_at_query")


def _as_span(value: Any) -> Any:
    """dbt writes {count: 12, period: hour}."""
    if not isinstance(value, dict):
        return value
    if stray := value.keys() - {"count", "period"}:
        raise ValueError(f"'{min(stray)}' is neither 'count' nor 'period'")
    count, period = value.get("count"), value.get("period")
    if (count is None) != (period is None):
        raise ValueError("give both 'count' and 'period'")
    return period and f"{count} {period}"


Limit = Annotated[Seconds | None, BeforeValidator(_as_span)]


class Limits(Spec):
    warn_after: Limit = None
    """The age that is a warning: a length of time, or dbt's `{count, period}`."""
    error_after: Limit = None
    """The age that is a failure."""
    filter: Text | None = None
    """SQL: only rows for which it holds count."""


class Freshness(Spec):
    """The keys of a source or a dataset that are about its age."""

    freshness: Limits | None = None
    """How old the newest row or file may be."""
    loaded_at_field: Text | None = None
    """The column of times. For files without one, the time of the newest file counts."""
    loaded_at_query: Text | None = None
    """For a source: a SELECT of its newest time."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.loaded_at_field and self.loaded_at_query:
            raise ValueError("give 'loaded_at_field' or 'loaded_at_query', not both")
        return self


@dataclass(frozen=True)
class FreshnessCheck:
    name: str
    kind: str
    place: Place
    limits: Limits
    newest: Callable[[], SqlText | Dataset]
    """For a source, the SELECT of its newest time; for a dataset, the dataset."""
    field: str | None = None
    """A dataset's column. Without one, its files' own times count."""
