"""A unit test: the rows that a model must give for these inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlpipe.spec.errors import Place

THIS = "this"


class Fixture(NamedTuple):
    place: Place
    rows: tuple[Mapping[str, Any], ...] = ()
    sql: str = ""
    """In place of rows."""


@dataclass(frozen=True)
class UnitTest:
    given: Mapping[str, Fixture]
    """By the name of a node, or of `dataset:NAME`, or `this`."""
    expect: Fixture
    scope: Mapping[str, Any] = field(default_factory=dict)
    """Names that the model's template sees in place of the usual ones."""
    written: Mapping[str, Any] = field(default_factory=dict)
