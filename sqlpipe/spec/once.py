"""A cached property for objects that steps on several threads reach, or whose value takes a wait."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class once(Generic[T]):
    """Each object makes its value once, under a lock of its own.

    Python 3.11's `cached_property` has one lock for all objects of a class, so one copy's wait would hold up every
    other. Later ones have none, so two threads could each make the value.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self._name = make, make.__name__

    def __get__(self, owner: object, _: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        known = vars(owner)
        with known.setdefault(f"{self._name} guard", threading.RLock()):
            if self._name not in known:
                known[self._name] = self._make(owner)
        return known[self._name]  # type: ignore[no-any-return]
