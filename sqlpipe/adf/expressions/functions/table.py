"""What a row of the table of functions holds."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sqlpipe.adf.expressions.values import Mistake, is_array, is_number
from sqlpipe.spec.expressions import Scope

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

    def check(self, value: Any, number: int) -> None:
        if not self.accepts(value):
            hint = "Give null a default with coalesce()." if value is None else self.hint
            raise Mistake(f"argument {number} must be {self.name}", hint)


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
    """The last `optional` arguments may be left out. With `repeats`, the last may be given any number of times."""

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *kinds: Kind,
        optional: int = 0,
        repeats: bool = False,
        takes_environment: bool = False,
    ) -> None:
        self.name, self._compute, self._kinds = name, compute, kinds
        self._least, self._repeats, self._takes_environment = len(kinds) - optional, repeats, takes_environment

    def check_count(self, count: int, position: int) -> None:
        least, most = self._least, len(self._kinds)
        if count < least or (count > most and not self._repeats):
            wanted = f"at least {least}" if self._repeats else f"{least} to {most}" if least < most else str(least)
            plural = "s" * (wanted not in ("1", "at least 1"))
            raise Mistake(f"{self.name}() takes {wanted} argument{plural}, not {count}", position=position)

    def apply(self, arguments: list[Any], environment: Environment) -> Any:
        for number, argument in enumerate(arguments, 1):
            self._kinds[min(number, len(self._kinds)) - 1].check(argument, number)
        return self._compute(environment, *arguments) if self._takes_environment else self._compute(*arguments)
