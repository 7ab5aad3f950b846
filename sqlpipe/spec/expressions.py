"""Settings whose values are known only when a step runs."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from sqlpipe.spec.base import Spec
from sqlpipe.spec.errors import Place, Refused, SqlpipeError

Scope = Mapping[str, Any]
T = TypeVar("T", bound=Spec)


class Reference(NamedTuple):
    """A name that an expression reads: `params.day` is ("params", "day"), `ref('x')` is ("ref", "x")."""

    root: str
    member: str | None
    place: Place
    detail: str | None = None
    """The next name along: "rows" in `activities.tables.rows`."""


class Expression(ABC):
    """A value written in a front end's language."""

    source: str

    @abstractmethod
    def references(self) -> Iterator[Reference]: ...

    @abstractmethod
    def evaluate(self, scope: Scope) -> Any: ...


class Leaf(Enum):
    """Annotates a settings field, to tell a front end how to read it."""

    SQL = auto()
    SQL_FILE = auto()
    PATH = auto()
    URL = auto()
    FILTER = auto()
    DATASET = auto()
    DATASETS = auto()
    SCRIPT = auto()
    LAZY = auto()
    CONDITION = auto()
    BLOCK = auto()
    BLOCKS = auto()


def evaluate(tree: Any, scope: Scope) -> Any:
    if isinstance(tree, Expression):
        return tree.evaluate(scope)
    if isinstance(tree, dict):
        return {key: evaluate(value, scope) for key, value in tree.items()}
    if isinstance(tree, list):
        return [evaluate(value, scope) for value in tree]
    return tree


def references(tree: Any) -> Iterator[Reference]:
    if isinstance(tree, Expression):
        yield from tree.references()
    elif isinstance(tree, Lazy):
        yield from references(tree.tree)
    elif isinstance(tree, dict | list):
        for value in tree.values() if isinstance(tree, dict) else tree:
            yield from references(value)


class Lazy:
    """A setting that its activity evaluates itself, later or many times."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def value(self, scope: Scope) -> Any:
        return evaluate(self.tree, scope)

    def holds(self, scope: Scope) -> bool:
        value = self.value(scope)
        return value.strip().lower() not in ("", "false") if isinstance(value, str) else bool(value)


class Deferred(Expression, Generic[T]):
    """The settings of type T, as a tree that may have an expression at any leaf."""

    def __init__(self, spec: type[T], tree: dict[str, Any], place: Place) -> None:
        self.spec, self.tree, self.place = spec, tree, place
        self.source = str(place)

    def references(self) -> Iterator[Reference]:
        return references(self.tree)

    def evaluate(self, scope: Scope) -> T:
        return self.spec.parse(evaluate(self.tree, scope), self.place)

    def check(self, unread: Iterable[str] = ()) -> None:
        """Refuses whatever is wrong whichever values the expressions, and the keys that are `unread`, take."""
        try:
            self.spec.model_validate(self.tree | dict.fromkeys(unread, self))
        except ValidationError as error:
            if problems := list(self.spec.explain(error, self.place, lambda value: isinstance(value, Expression))):
                raise Refused(*problems) from None


@dataclass(frozen=True)
class Value:
    """Data written into SQL or a path. It never becomes syntax."""

    value: Any


@dataclass(frozen=True)
class Identifiers:
    names: tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """Text as it stands in a project file."""

    text: str
    place: Place


class SqlText:
    """SQL with its values still apart: they become literals once the dialect is known."""

    def __init__(self, *parts: str | Value, origins: tuple[Origin, ...] = ()) -> None:
        self.parts, self.origins = parts, origins

    @classmethod
    def join(cls, *pieces: "str | Value | SqlText") -> "SqlText":
        texts = [piece if isinstance(piece, SqlText) else SqlText(piece) for piece in pieces]
        origins = tuple(origin for text in texts for origin in text.origins)
        return cls(*(part for text in texts for part in text.parts), origins=origins)

    @property
    def values(self) -> list[Any]:
        return [part.value for part in self.parts if isinstance(part, Value)]

    @property
    def skeleton(self) -> str:
        """The text, in which one neutral character holds each value's place."""
        return "".join("\0" if isinstance(part, Value) else part for part in self.parts)

    def respelled(self, respell: Callable[[str], str]) -> "SqlText":
        """With its `skeleton` changed."""
        first, *rest = respell(self.skeleton).split("\0")
        values = (part for part in self.parts if isinstance(part, Value))
        return SqlText(first, *(each for pair in zip(values, rest, strict=True) for each in pair), origins=self.origins)

    def __repr__(self) -> str:
        return "".join(part if isinstance(part, str) else repr(part.value) for part in self.parts)


class PathText:
    """A path in which only the author's own wildcards match, never those of a value."""

    def __init__(self, text: str, pattern: str | None = None, url: str | None = None) -> None:
        if "\0" in text:
            raise SqlpipeError("a path cannot hold a NUL character")
        self.text = text
        self.pattern = text if pattern is None else pattern
        self.url = text if url is None else url
        """As part of a URL, with its values percent-encoded."""

    @property
    def is_glob(self) -> bool:
        return self.pattern != glob.escape(self.text) and ("*" in self.pattern or "?" in self.pattern or self._has_set)

    @property
    def _has_set(self) -> bool:
        return "[" in self.pattern.replace("[[]", "")

    def __repr__(self) -> str:
        return self.text


class Unknown(str):
    """Stands in `compile` for what only a run can know. Whatever is made of it is unknown too."""

    _label: str

    def __new__(cls, label: str) -> "Unknown":
        unknown = super().__new__(cls, f"<{label}>")
        unknown._label = label
        return unknown

    def __getitem__(self, key: object) -> "Unknown":
        return Unknown(f"{self._label}[{key}]" if isinstance(key, int) else f"{self._label}.{key}")

    def __iter__(self) -> Iterator["Unknown"]:
        yield self[0]

    def _derive(self, *_: object, **__: object) -> "Unknown":
        return self

    __call__ = __neg__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _derive
    __truediv__ = __floordiv__ = __mod__ = __lt__ = __le__ = __gt__ = __ge__ = _derive  # type: ignore[assignment]

    def __repr__(self) -> str:
        return str.__str__(self)
