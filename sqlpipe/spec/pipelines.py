"""Pipelines, their activities and their parameters."""

import datetime as dt
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from sqlpipe.spec.base import Seconds, Spec, Text, as_text
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Deferred, Scope, Unknown, evaluate
from sqlpipe.spec.runs import Status

CONDITIONS = {
    "succeeded": frozenset(status for status in Status if status.is_good),
    "failed": frozenset({Status.FAILED}),
    "skipped": frozenset({Status.SKIPPED}),
    "completed": frozenset(status for status in Status if status.is_good or status is Status.FAILED),
}
Needs = Mapping[str, frozenset[Status] | None]
"""The steps that must end first, with the statuses that let this one run. None: success, or an allowed failure."""

PARAMETER_TYPES: dict[str, Any] = {
    **dict.fromkeys(("text", "string", "secret"), str),
    **dict.fromkeys(("integer", "int"), int),
    **dict.fromkeys(("number", "decimal"), Decimal),
    **dict.fromkeys(("boolean", "bool"), bool),
    **dict.fromkeys(("timestamp", "datetime"), dt.datetime),
    **dict.fromkeys(("list", "array"), list),
    **dict.fromkeys(("object", "map"), dict),
    "float": float,
    "date": dt.date,
}


class Policy(Spec):
    timeout: Seconds | None = None
    """For each attempt. It stops the query, request or process."""
    retries: NonNegativeInt = 0
    """Further attempts. A container goes on from its failure."""
    retry_interval: Seconds = 1
    """The pause before each further attempt."""
    secure: bool = False
    """Its output is a secret, and its errors quote nothing."""
    allow_failure: bool = False
    """It may fail without failing the run, or stopping those that simply follow it."""


@dataclass(frozen=True)
class Activity:
    name: str
    kind: str
    settings: Deferred[Any]
    policy: Deferred[Policy]
    needs: Needs
    place: Place
    is_substitute: bool = False
    written: Mapping[str, Any] = field(default_factory=dict)
    """Its entry as the author gave it, to be shown."""

    @property
    def blocks(self) -> list["Block"]:
        return list(_blocks(self.settings.tree))


class Block:
    """Activities that run together: a pipeline's, a loop's or a branch's."""

    def __init__(self, *activities: Activity, judges_leaves: bool = False) -> None:
        self.activities, self.judges_leaves = activities, judges_leaves
        """ADF's rule: only the activities at the ends of its branches decide whether it failed."""

    def walk(self) -> Iterator[Activity]:
        for activity in self.activities:
            yield activity
            for block in activity.blocks:
                yield from block.walk()


def _blocks(tree: Any) -> Iterator[Block]:
    if isinstance(tree, Block):
        yield tree
    elif isinstance(tree, dict):
        for value in tree.values():
            yield from _blocks(value)


@cache
def _converter(type_name: str) -> Callable[[Any], Any]:
    return TypeAdapter(PARAMETER_TYPES[type_name]).validate_python


class Parameter(Spec):
    type: Literal[*PARAMETER_TYPES] | None = None  # type: ignore[valid-type]
    """Without one, a default that is a number, `true`, `false`, a list or a map gives its own."""
    default: Any = None
    """It may read the parameters above it."""
    required: bool = False
    """A run must be given it. That is so unless it has a `default`."""
    secure: bool = False
    """Its value is a secret."""
    description: Text = ""
    """What it is for."""

    @property
    def is_secret(self) -> bool:
        return self.secure or self.type == "secret"

    def convert(self, name: str, value: Any) -> Any:
        if self.type is None or value is None or isinstance(value, Unknown):
            return value
        wanted = PARAMETER_TYPES[self.type]
        try:
            if wanted in (list, dict) and isinstance(value, str):
                value = json.loads(value)
            elif wanted in (dt.date, dt.datetime) and isinstance(value, str):
                value = wanted.fromisoformat(value)
            elif wanted is dt.date and isinstance(value, dt.datetime):
                value = value.date()
            return _converter(self.type)(as_text(value) if wanted is str else value)
        except (ValidationError, ValueError, RecursionError):
            shown = "the value given" if self.is_secret else f"'{value}'"
            example = {dt.date: "2027-01-31", dt.datetime: "2027-01-31T07:00:00Z", list: '["a", "b"]', dict: '{"a": 1}'}
            hint = f"Write it like {example[wanted]}." if wanted in example else ""
            raise SqlpipeError(f"parameter '{name}' is of type {self.type}, and {shown} is not", hint=hint) from None


class Pipeline(NamedTuple):
    name: str
    place: Place
    description: str
    parameters: Mapping[str, Parameter]
    variables: Mapping[str, Any]
    activities: Block
    on_success: Block
    on_failure: Block
    concurrency: int | None
    is_adf: bool = False

    def walk(self) -> Iterator[Activity]:
        for block in (self.activities, self.on_success, self.on_failure):
            yield from block.walk()

    def secrets_among(self, values: Mapping[str, Any]) -> list[Any]:
        return [value for name, value in values.items() if name in self.parameters and self.parameters[name].is_secret]

    def bind(self, given: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
        """Each parameter's typed value. A default may read the parameters above it."""
        problems, values = Problems(), dict[str, Any]()
        problems.extend(
            unknown(f"parameter of '{self.name}':", name, self.parameters, self.place / "parameters")
            for name in given
            if name not in self.parameters
        )
        for name, parameter in self.parameters.items():
            with problems.gather(self.place / "parameters" / name):
                if name in given:
                    values[name] = parameter.convert(name, given[name])
                elif parameter.required:
                    raise SqlpipeError(f"parameter '{name}' is missing", hint=f"Pass it: -p {name}=VALUE")
                elif not problems:
                    values[name] = parameter.convert(name, evaluate(parameter.default, {**scope, "params": values}))
        problems.refuse()
        return values
