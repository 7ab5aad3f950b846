"""What a row of the table of functions holds."""

import datetime as dt
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from sqlpipe.adf.expressions.values import Mistake, check_length, is_array, is_number, seen
from sqlpipe.spec.expressions import Scope, Unknown

Clock = Callable[[], dt.datetime | str]
"""As text, a time keeps its seventh fractional digit."""


class Environment(NamedTuple):
    scope: Scope
    now: Clock


class Kind(NamedTuple):
    """What an argument may be."""

    name: str
    accepts: Callable[[Any], bool]
    hint: str = ""


ANY = Kind("a value", lambda value: True)
TEXT = Kind("text", lambda value: isinstance(value, str), "Convert it with string().")
BOOLEAN = Kind("true or false", lambda value: isinstance(value, bool), "Convert it with bool().")
INTEGER = Kind("a whole number", lambda value: is_number(value) and isinstance(value, int), "Convert it with int().")
NUMBER = Kind("a number", is_number, "Convert it with int() or float().")
ARRAY = Kind("an array", is_array)
SEQUENCE = Kind("text or an array", lambda value: isinstance(value, str) or is_array(value))
CONTAINER = Kind("an array or an object", lambda value: isinstance(value, Mapping) or is_array(value))
COLLECTION = Kind("text, an array or an object", lambda value: isinstance(value, str) or CONTAINER.accepts(value))


class Function:
    """The last `optional` arguments may be left out. With `repeats`, the last may be given any number of times.

    One that `is_lazy` is given a callable for each argument, and calls those that it needs.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *kinds: Kind,
        optional: int = 0,
        repeats: bool = False,
        takes_environment: bool = False,
        is_lazy: bool = False,
    ) -> None:
        self.name, self._compute, self._kinds, self._is_lazy = name, compute, kinds, is_lazy
        self._least, self._repeats, self._takes_environment = len(kinds) - optional, repeats, takes_environment

    def check_count(self, count: int, position: int) -> None:
        least, most = self._least, len(self._kinds)
        if count < least or (count > most and not self._repeats):
            wanted = f"at least {least}" if self._repeats else f"{least} to {most}" if least < most else str(least)
            plural = "s" * (wanted not in ("1", "at least 1"))
            raise Mistake(f"{self.name}() takes {wanted} argument{plural}, not {count}", position=position)

    def apply(self, argument: Callable[[int], Any], count: int, environment: Environment) -> Any:
        """`argument` evaluates the one at an index."""
        if self._is_lazy:
            return self._compute(*(partial(self._fetch, argument, index) for index in range(count)))
        values = [argument(index) for index in range(count)]
        for index, value in enumerate(values):
            if isinstance(value, Unknown):
                return value
            self._check(value, index)
        result = seen(self._compute(environment, *values) if self._takes_environment else self._compute(*values))
        if isinstance(result, str):
            check_length(len(result))
        return result

    def _fetch(self, argument: Callable[[int], Any], index: int) -> Any:
        value = argument(index)
        if not isinstance(value, Unknown):
            self._check(value, index)
        return value

    def _check(self, value: Any, index: int) -> None:
        kind = self._kinds[min(index, len(self._kinds) - 1)]
        if not kind.accepts(value):
            hint = "Give null a default with coalesce()." if value is None else kind.hint
            raise Mistake(f"argument {index + 1} must be {kind.name}", hint)
