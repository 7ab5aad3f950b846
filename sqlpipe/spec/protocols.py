"""What the runner needs from a front end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Place
from sqlpipe.spec.freshness import FreshnessCheck
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.selection import Choice


@dataclass(frozen=True)
class ConnectionEntry:
    """A connection as a profile gives it. Its own module knows which settings it takes."""

    name: str
    type: str
    settings: Callable[[], Mapping[str, Any]]
    """Called when the connection is first needed, so that an unused one needs no environment variables."""
    place: Place | None = None
    asks_vault: bool = False
    """Its settings call `secret()`, so they cannot be checked offline."""
    is_dbt: bool = False
    """dbt passes over the keys that its adapter lacks."""


def binding(name: str, entries: Mapping[str, ConnectionEntry]) -> ConnectionEntry | None:
    """The entry that a linked service or a vault names, in any case."""
    return next((entry for own, entry in entries.items() if own.lower() == name.lower()), None)


class Catalog(Protocol):
    """A project's models, datasets and pipelines, by name."""

    @property
    def folder(self) -> Path: ...

    def graph(self, passed: Mapping[str, Any] | None = None, parameters: Mapping[str, Any] | None = None) -> Graph:
        """The nodes, under the vars that a pipeline passes, which never become SQL, and that pipeline's parameters."""

    def freshness(self, choice: Choice, parameters: Mapping[str, Any]) -> list[FreshnessCheck]:
        """The chosen sources and datasets that say how fresh they must be."""

    def pipeline(self, name: str) -> Pipeline: ...

    def linked_service(self, name: str, parameters: Mapping[str, Any]) -> ConnectionEntry:
        """An export's linked service, as a connection made of its own settings."""

    def fixed_datasets(self) -> Mapping[str, Dataset]:
        """The datasets that need no parameter."""
