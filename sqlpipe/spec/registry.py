"""Tables of things that are imported when first asked for, which other packages may add to."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any, Generic, TypeVar

from sqlpipe.spec.errors import Place, SqlpipeError, unknown, unsupported

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps a name to `module:attribute`, or to `module:attribute [extra]` if it needs an install extra."""

    def __init__(self, what: str, group: str, built_in: Mapping[str, str], refused: tuple[str, ...] = ()) -> None:
        self.what, self.group, self.built_in, self.refused = what, group, built_in, refused

    @cached_property
    def _added(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self.group)}

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.refused or name in self._added

    def __iter__(self) -> Iterator[str]:
        return iter({**self._added, **self.built_in})

    def load(self, name: str, place: Place | None = None) -> T:
        if (home := self.built_in.get(name) or self._added.get(name)) is None:
            is_known = name in self.refused
            raise unsupported(f"the {self.what} '{name}'", place) if is_known else unknown(self.what, name, self, place)
        home, _, extra = home.partition(" ")
        module, _, attribute = home.partition(":")
        try:
            found: Any = getattr(import_module(module), attribute)
        except ModuleNotFoundError as error:
            hint = f"In a clone of sqlpipe, run: pip install '.{extra}'" if extra else ""
            raise SqlpipeError(f"the {self.what} '{name}' needs the package {error.name}", place, hint) from error
        return found  # type: ignore[no-any-return]
