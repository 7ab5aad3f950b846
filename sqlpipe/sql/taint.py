"""Tells data from SQL while a template runs.

A model prints its own text as SQL, as dbt does. A var that a pipeline passes is `Data`, as is all made from it.
"""

import functools
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any, SupportsIndex

from sqlpipe.spec.expressions import Unknown


class Trusted(str):
    """Text that is written out as it is."""


class Data(str):
    """Text that came from outside the project's files."""

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> str:
        return Data(str.__add__(self, other))

    def __radd__(self, other: str) -> str:
        return Data(str.__add__(other, self))

    def __mod__(self, other: Any) -> str:
        return Data(str.__mod__(self, other))

    def __rmod__(self, other: str) -> str:
        return Data(str.__mod__(other, self))

    def __mul__(self, times: SupportsIndex) -> str:
        return Data(str.__mul__(self, times))

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return Data(str.__getitem__(self, key))

    def __iter__(self) -> Any:
        return map(Data, str.__iter__(self))


def as_data(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Trusted | Unknown):
        return Data(value)
    if isinstance(value, dict):
        return {as_data(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(item) for item in value]
    if isinstance(value, GeneratorType):
        return (as_data(item) for item in value)
    return value


def holds_data(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(holds_data, value.items()))
    return any(map(holds_data, value)) if isinstance(value, list | tuple) else isinstance(value, Data)


def derived(result: Any, inputs: Iterable[Any]) -> Any:
    """`result`, marked as data if it is text that was made from data."""
    return as_data(result) if isinstance(result, str | list) and any(map(holds_data, inputs)) else result


def concatenate(*parts: Any) -> str:
    if unknown := next((part for part in parts if isinstance(part, Unknown)), None):
        return unknown
    text: str = derived("".join(map(str, parts)), parts)
    return text


def carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a filter so that data, and what only a run can know, stay so."""

    @functools.wraps(function)
    def carry(*args: Any, **kwargs: Any) -> Any:
        inputs = [list(arg) if isinstance(arg, GeneratorType) else arg for arg in args]
        if unknown := next((value for value in inputs if isinstance(value, Unknown)), None):
            return unknown
        return derived(function(*inputs, **kwargs), (*inputs, *kwargs.values()))

    return carry
