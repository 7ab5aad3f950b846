"""The two Jinja environments: dbt's, for models and macros, and a stricter one for settings."""

import datetime as dt
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MappingView
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context, Macro
from jinja2.utils import missing

from sqlpipe.spec.errors import SqlpipeError, nearest
from sqlpipe.spec.expressions import Identifiers, SqlText, Unknown, Value
from sqlpipe.spec.tables import Table
from sqlpipe.sql.json import dumps
from sqlpipe.sql.taint import Trusted, as_data, carrying, concatenate, derived, holds_data, modulo, settled
from sqlpipe.sql.values import is_list, kind_of, plain_text

MAX_RANGE = 10_000_000
_MARK = f"\ue000{int.from_bytes(os.urandom(8))}:"
_PLACEHOLDER = re.compile(f"{_MARK}(\\d+)\ue001")


class Rendering:
    """One run of a template: the names that it and its macros see, and the values they set aside."""

    def __init__(self, scope: Mapping[str, Any], functions: Mapping[str, Any], *, has_data: bool) -> None:
        self.scope, self.has_data = scope, has_data
        self.names: Mapping[str, Any] = ChainMap(scope, functions)  # type: ignore[arg-type]
        self.values: list[Any] = []
        self.line = 1

    def hold(self, value: Any) -> Trusted:
        """A placeholder for the value."""
        self.values.append(self.plain(value))
        return Trusted(f"{_MARK}{len(self.values) - 1}\ue001")

    def inline(self, text: SqlText) -> Trusted:
        """Finished SQL, with its own values still held apart."""
        return Trusted("".join(part if isinstance(part, str) else self.hold(part.value) for part in text.parts))

    def parts(self, text: str) -> list[str | Value]:
        pieces = _PLACEHOLDER.split(text)
        return [Value(self.values[int(piece)]) if index % 2 else piece for index, piece in enumerate(pieces) if piece]

    def plain(self, value: Any) -> Any:
        """The value with no marks or placeholders in it."""
        if isinstance(value, Unknown):
            return value
        if isinstance(value, str):
            return str.__str__(_PLACEHOLDER.sub(lambda held: plain_text(self.values[int(held[1])]), value))
        if isinstance(value, jinja2.Undefined):
            value._fail_with_undefined_error()
        if isinstance(value, Mapping):
            return {self.plain(key): self.plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | Iterator | MappingView):
            return [self.plain(item) for item in value]  # type: ignore[union-attr]
        if callable(value):
            name = getattr(value, "__name__", None) or getattr(value, "name", "")
            raise SqlpipeError(f"'{name}' is a function here, not a value", hint="Check the name, or call it with ().")
        return value


_RENDERING: ContextVar[Rendering] = ContextVar("rendering")
current: Callable[[], Rendering] = _RENDERING.get


def current_line() -> int:
    """Where a template that runs without being compiled has got to."""
    return active.line if (active := _RENDERING.get(None)) else 1


@contextmanager
def rendering(scope: Mapping[str, Any], functions: Mapping[str, Any], *, has_data: bool) -> Iterator[Rendering]:
    token = _RENDERING.set(Rendering(scope, functions, has_data=has_data))
    try:
        yield current()
    finally:
        _RENDERING.reset(token)


class Returned(Exception):
    """Carries the value of dbt's `return()` out of a macro."""


def _return(value: Any) -> NoReturn:
    raise Returned(value)


def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        result = function(*args, **kwargs)
    except Returned as returned:
        return returned.args[0]
    return Trusted(result) if isinstance(function, Macro) else result


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        # Looked up at each call, so that a macro sees the `ref` and `this` of the model that calls it.
        if key in self.vars:
            return self.vars[key]
        active = current()
        value = active.names.get(key, self.parent.get(key, missing))
        # A macro prints text as SQL, so `item` and `params` must reach it as data.
        return as_data(value) if self.environment is MODELS and active.has_data and key in active.scope else value

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, Macro) and isinstance(self.environment, _SettingsEnvironment):
            args, kwargs = as_data(list(args)), {key: as_data(value) for key, value in kwargs.items()}
        if isinstance(owner := getattr(function, "__self__", None), str):
            inputs = settled(args)
            return derived(super().call(function, *inputs, **kwargs), (owner, *inputs, *kwargs.values()))
        result = call(super().call, function, *args, **kwargs)
        return Trusted(result) if isinstance(function, Macro) and type(result) is str else result


class _CodeGenerator(CodeGenerator):
    """Joins and formats text through functions that keep data marked."""

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self._call("concatenate", node.nodes, frame)

    def visit_Mod(self, node: nodes.Mod, frame: Frame) -> None:  # type: ignore[override]
        self._call("modulo", [node.left, node.right], frame)

    def _call(self, function: str, arguments: list[nodes.Expr], frame: Frame) -> None:
        self.write(f"environment.{function}(")
        for argument in arguments:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")


def _ident(names: Any) -> Trusted:
    return current().hold(Identifiers(tuple(map(plain_text, names if is_list(names) else [names]))))


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    if len(numbers) > MAX_RANGE:
        raise SqlpipeError(f"range() is limited to {MAX_RANGE:,} numbers")
    return numbers


class _Environment(jinja2.Environment):
    context_class = _Context
    code_generator_class = _CodeGenerator
    concatenate = staticmethod(concatenate)
    modulo = staticmethod(modulo)

    def __init__(self, undefined: type[jinja2.Undefined], finalize: Callable[[Any], Any]) -> None:
        super().__init__(
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
            undefined=undefined,
            finalize=jinja2.pass_context(lambda _, value: finalize(value)),
            keep_trailing_newline=True,
            optimized=False,
        )
        encode = self.filters["urlencode"]
        self.filters |= {"tojson": dumps, "as_text": str, "as_native": lambda value: value}
        self.filters |= {"as_bool": lambda value: str(value).lower() == "true", "as_number": Decimal}
        self.filters = {name: carrying(function) for name, function in self.filters.items()}
        self.filters |= {"ident": _ident, "sql": _trust, "safe": _trust, "urlencode": lambda v: Trusted(encode(v))}
        self.globals |= {"return": _return, "range": _range, "timedelta": dt.timedelta}


def _trust(value: Any) -> Trusted:
    return Trusted(plain_text(value))


class _UnprintableUndefined(jinja2.Undefined):
    """False in a test, as in dbt, but never printed as nothing."""

    __str__ = jinja2.Undefined._fail_with_undefined_error


def print_in_model(value: Any) -> Any:
    is_typed = value is None or is_list(value) or isinstance(value, int | float | Decimal | dt.date | dt.timedelta)
    # A whole number reads the same as a literal and as text, and may be part of a name.
    is_count = type(value) is int and value >= 0
    if isinstance(value, Unknown) or holds_data(value) or (is_typed and not is_count and current().has_data):
        return current().hold(value)
    return value


def _print_in_setting(value: Any) -> Any:
    return value if isinstance(value, Trusted | Table) else current().hold(value)


class _SettingsEnvironment(_Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys win over methods, so that `item.values` is the column."""
        if isinstance(obj, jinja2.Undefined):
            # So that `| default` covers a whole path, such as the output of a branch that was not taken.
            return obj
        if isinstance(obj, Unknown) or (isinstance(obj, Mapping) and attribute in obj):
            return obj[attribute]
        return self._explained(super().getattr(obj, attribute), obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, jinja2.Undefined):
            return obj
        if isinstance(obj, Mapping) and isinstance(argument, str) and argument not in obj:
            return self._explained(self.undefined(), obj, argument)
        return self._explained(super().getitem(obj, argument), obj, argument)

    def _explained(self, found: Any, obj: Any, key: Any) -> Any:
        if not isinstance(found, jinja2.Undefined):
            return found
        if isinstance(obj, Mapping):
            return self.undefined(f"there is no '{key}' here. {nearest(key, obj)}")
        hint = " A lookup with no rows has a null 'first'; test its 'count'." * (obj is None)
        size = f" of {len(obj):,}" if is_list(obj) else ""
        return self.undefined(f"there is no '{key}' in {kind_of(obj)}{size}.{hint}")


MODELS = _Environment(_UnprintableUndefined, print_in_model)
SETTINGS = _SettingsEnvironment(jinja2.StrictUndefined, _print_in_setting)
