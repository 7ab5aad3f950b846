"""Tells data from SQL while a template runs.

A model prints its own text as SQL, as dbt does. A var that a pipeline passes is `Data`, as is all made from it.
"""

import functools
from collections.abc import Callable, ItemsView, Iterable, KeysView, Mapping, Sequence, ValuesView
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

    def __mul__(self, times: SupportsIndex) -> str:
        return Data(str.__mul__(self, times))

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return Data(str.__getitem__(self, key))

    def __iter__(self) -> Any:
        return map(Data, str.__iter__(self))


def as_data(value: Any) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Trusted | Unknown) else Data(value)
    if isinstance(value, Mapping):
        return {as_data(key): as_data(item) for key, item in value.items()}
    if isinstance(value, GeneratorType):
        return (as_data(item) for item in value)
    if type(value) is tuple:
        return tuple(map(as_data, value))
    is_list = isinstance(value, Sequence) and not isinstance(value, tuple | bytes | range)
    return [as_data(item) for item in value] if is_list else value


def holds_data(value: Any) -> bool:
    if isinstance(value, dict):
        return holds_data(value.items())
    is_collection = isinstance(value, list | tuple | KeysView | ValuesView | ItemsView)
    return any(map(holds_data, value)) if is_collection else isinstance(value, Data)


def derived(result: Any, inputs: Iterable[Any]) -> Any:
    """`result`, marked as data if it is text that was made from data."""
    return as_data(result) if isinstance(result, str | list | tuple) and any(map(holds_data, inputs)) else result


def settled(arguments: Iterable[Any]) -> list[Any]:
    """The arguments of a call, in a form that can still be looked through after it."""
    return [list(argument) if isinstance(argument, GeneratorType) else argument for argument in arguments]


def modulo(left: Any, right: Any) -> Any:
    return derived(left % right, (left, right))


def concatenate(*parts: Any) -> str:
    if unknown := next((part for part in parts if isinstance(part, Unknown)), None):
        return unknown
    text: str = derived("".join(map(str, parts)), parts)
    return text


def carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a filter so that data, and what only a run can know, stay so."""

    @functools.wraps(function)
    def carry(*args: Any, **kwargs: Any) -> Any:
        inputs = settled(args)
        if unknown := next((value for value in inputs if isinstance(value, Unknown)), None):
            return unknown
        return derived(function(*inputs, **kwargs), (*inputs, *kwargs.values()))

    return carry
