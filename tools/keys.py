"""The keys of a spec type. The text under a field is its description, which only the source holds."""

import ast
import inspect
from collections.abc import Collection, Iterator
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import BeforeValidator, PlainValidator
from pydantic.fields import FieldInfo

from sqlpipe.project.properties import _Aging
from sqlpipe.spec.base import Spec, as_seconds, as_text, fields_by_key
from tools.shapes import FURTHER

_LEADING = ("name", "from", "url", "connection_string", "host", "port", "user", "username", "password")


class Type(NamedTuple):
    """An annotation, less `Annotated` and `| None`."""

    bare: Any
    marks: tuple[Any, ...]

    @classmethod
    def of(cls, annotation: Any, *marks: Any) -> "Type":
        if get_origin(annotation) is Annotated:
            return cls.of(*get_args(annotation), *marks)
        members = [each for each in get_args(annotation) if each is not NoneType]
        if get_origin(annotation) in (Union, UnionType) and len(members) == 1:
            return cls.of(members[0], *marks)
        inner = (each.metadata if isinstance(each, FieldInfo) else [each] for each in marks)
        return cls(annotation, tuple(mark for listed in inner for mark in listed))

    @property
    def origin(self) -> Any:
        return UnionType if get_origin(self.bare) is Union else get_origin(self.bare) or self.bare

    @property
    def arguments(self) -> list["Type"]:
        return [Type.of(each) for each in get_args(self.bare) if each not in (NoneType, ...)]

    @property
    def spec(self) -> type[Spec] | None:
        return self.bare if isinstance(self.bare, type) and issubclass(self.bare, Spec) else None

    @property
    def _converters(self) -> set[Any]:
        return {mark.func for mark in self.marks if isinstance(mark, BeforeValidator | PlainValidator)}

    @property
    def is_seconds(self) -> bool:
        return as_seconds in self._converters

    @property
    def has_short_form(self) -> bool:
        """A validator makes it from something simpler, such as a list from text."""
        return bool(self._converters - {as_seconds, as_text})

    def mark(self, kind: type) -> Any:
        return next((mark for mark in self.marks if isinstance(mark, kind)), None)


class Key(NamedTuple):
    name: str
    type: Type
    description: str
    default: Any
    is_required: bool
    owner: Any
    """The class that declares it."""


@cache
def keys_of(spec: type[Spec]) -> tuple[Key, ...]:
    further = (key for base, more in FURTHER.items() if issubclass(spec, base) for key in keys_of(more))

    def rank(key: Key) -> tuple[int, bool, int]:
        """After those that lead and those that are required, a subclass's come first, as the more particular."""
        homes = (index for index, base in enumerate(spec.__mro__) if key.name in _names(base))
        return (*_LEADING, key.name).index(key.name), not key.is_required, max(homes, default=0)

    return tuple(sorted((*_fields(spec), *(key._replace(owner=spec) for key in further)), key=rank))


def _names(base: type) -> Collection[str]:
    return fields_by_key(base) if issubclass(base, Spec) else ()


def _fields(spec: type[Spec]) -> Iterator[Key]:
    for name in spec.model_fields:
        owners: list[Any] = [each for each in spec.__mro__ if name in inspect.get_annotations(each)]
        field = owners[0].model_fields[name]
        description = next(filter(None, (_descriptions(owner).get(name) for owner in owners)), "")
        default = None if field.is_required() or field.default_factory else field.default
        kind = Type.of(field.annotation, *field.metadata)
        yield Key(field.alias or name, kind, description, default, field.is_required(), owners[0])


@cache
def _descriptions(owner: type) -> dict[str, str]:
    return {
        ast.unparse(field.target): " ".join(str(text.value.value).split())
        for field, text in pairwise(_classes(inspect.getmodule(owner))[owner.__name__].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and isinstance(text.value, ast.Constant)
    }


@cache
def _classes(module: Any) -> dict[str, ast.ClassDef]:
    return {node.name: node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ClassDef)}


def summary(kind: type) -> str:
    """What a class says of itself, or else the nearest of its bases that has keys."""
    said = (each.__doc__ for each in kind.__mro__ if each is kind or getattr(each, "model_fields", None))
    return " ".join(next(filter(None, said), "").split())


def is_reshaped(spec: type[Spec]) -> bool:
    """A validator of its own comes first, so it may be written as text, or with required keys inside others."""
    validators = spec.__pydantic_decorators__.model_validators
    harmless = {*vars(Spec), *vars(_Aging)}
    return any(each.info.mode == "before" for name, each in validators.items() if name not in harmless)
