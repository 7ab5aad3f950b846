"""Collection functions. An array may be long and lazy, so each reads only the items that it needs."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from sqlpipe.adf.expressions.functions.strings import join
from sqlpipe.adf.expressions.functions.table import (
    ANY,
    ARRAY,
    COLLECTION,
    CONTAINER,
    INTEGER,
    SEQUENCE,
    TEXT,
    Function,
    Kind,
)
from sqlpipe.adf.expressions.values import Mistake, equal, identity, to_text

_COUNT = Kind("a whole number, 0 or more", lambda value: INTEGER.accepts(value) and value >= 0)
_COLLECTION_OR_NULL = Kind(COLLECTION.name, lambda value: value is None or COLLECTION.accepts(value))


def _contains(collection: Any, value: Any) -> bool:
    if isinstance(collection, str | Mapping):
        return to_text(value) in collection
    return any(equal(item, value) for item in collection)


def _are_objects(containers: Sequence[Any]) -> bool:
    kinds = {isinstance(container, Mapping) for container in containers}
    if len(kinds) > 1:
        raise Mistake("the arguments must be all arrays or all objects")
    return kinds.pop()


def _distinct(items: Iterable[Any]) -> dict[Hashable, Any]:
    found: dict[Hashable, Any] = {}
    for item in items:
        found.setdefault(identity(item), item)
    return found


def _union(*containers: Any) -> Any:
    if _are_objects(containers):
        return {name: value for container in containers for name, value in container.items()}
    return list(_distinct(chain(*containers)).values())


def _intersection(*containers: Any) -> Any:
    if _are_objects(containers):
        return {
            name: value
            for name, value in containers[-1].items()
            if all(name in other and equal(other[name], value) for other in containers)
        }
    first, *others = map(_distinct, containers)
    return [item for key, item in first.items() if all(key in other for other in others)]


def _slice(sequence: Sequence[Any], part: slice) -> Any:
    return sequence[part] if isinstance(sequence, str) else [sequence[index] for index in range(len(sequence))[part]]


FUNCTIONS = (
    Function("contains", _contains, COLLECTION, ANY),
    Function("empty", lambda collection: collection is None or len(collection) == 0, _COLLECTION_OR_NULL),
    Function("first", lambda sequence: sequence[0] if len(sequence) else None, SEQUENCE),
    Function("intersection", _intersection, CONTAINER, repeats=True),
    Function("join", join, ARRAY, TEXT),
    Function("last", lambda sequence: sequence[len(sequence) - 1] if len(sequence) else None, SEQUENCE),
    Function("length", len, SEQUENCE),
    Function("skip", lambda sequence, count: _slice(sequence, slice(count, None)), SEQUENCE, _COUNT),
    Function("take", lambda sequence, count: _slice(sequence, slice(count)), SEQUENCE, _COUNT),
    Function("union", _union, CONTAINER, repeats=True),
)
