"""A pipeline's variables, and its activities' outputs: what expressions can read of a run."""

import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sqlpipe.spec.errors import SqlpipeError, unknown
from sqlpipe.spec.runs import StepResult
from sqlpipe.sql.values import is_list


class Variables(Mapping[str, Any]):
    """A fork reads through to its parent, and keeps its own changes until they are merged."""

    def __init__(self, values: Mapping[str, Any], parent: "Variables | None" = None) -> None:
        self._own = {name: _unshared(value) for name, value in values.items()}
        self._appended: dict[str, list[Any]] = {}
        self._parent = parent

    def __getitem__(self, name: str) -> Any:
        if name in self._own or self._parent is None:
            return self._own[name]
        inherited = self._parent[name]
        return [*(inherited or ()), *self._appended[name]] if name in self._appended else inherited

    def __contains__(self, name: object) -> bool:
        return name in self._own or (self._parent is not None and name in self._parent)

    def __iter__(self) -> Iterator[str]:
        return iter({**dict.fromkeys(self._parent or ()), **self._own})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def set(self, name: str, value: Any) -> None:
        self._own[name] = _unshared(value)
        self._appended.pop(name, None)

    def append(self, name: str, value: Any) -> None:
        if name not in self:
            raise unknown("variable", name, self)
        if name not in self._own:
            self._appended.setdefault(name, []).append(_unshared(value))
            return
        if not isinstance(items := self._own[name], list):
            if items is not None and not is_list(items):
                raise SqlpipeError(f"the variable '{name}' is not a list", hint=f"Declare it as `{name}: []`.")
            items = self._own[name] = list(items or ())
        items.append(_unshared(value))

    def fork(self) -> "Variables":
        return Variables({}, self)

    def merge(self, fork: "Variables", *, appends_only: bool) -> None:
        for name, value in {} if appends_only else fork._own.items():
            self.set(name, value)
        for name, values in fork._appended.items():
            for value in values:
                self.append(name, value)

    @property
    def has_appends(self) -> bool:
        return bool(self._appended)


def _unshared(value: Any) -> Any:
    return list(value) if isinstance(value, list) else value


class Withheld:
    """An output that history did not keep. It is made again, once, if something reads it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._made = make, list[Any]()
        self._guard = threading.Lock()

    def value(self) -> Any:
        with self._guard:
            self._made = self._made or [self._make()]
        return self._made[0]


class Outputs(Mapping[str, Any]):
    """`activities` in expressions. A loop's iteration has its own, over those around it."""

    def __init__(self, parent: "Outputs | None" = None) -> None:
        self.own: dict[str, Any] = {}
        self.results: ChainMap[str, StepResult] = parent.results.new_child() if parent is not None else ChainMap()
        self._parent = parent

    def __getitem__(self, name: str) -> Any:
        if name not in self.own and self._parent is not None:
            return self._parent[name]
        output = self.own[name]
        return output.value() if isinstance(output, Withheld) else output

    def __contains__(self, name: object) -> bool:
        return name in self.own or (self._parent is not None and name in self._parent)

    def __iter__(self) -> Iterator[str]:
        return iter({**dict.fromkeys(self._parent or ()), **self.own})

    def __len__(self) -> int:
        return sum(1 for _ in self)
