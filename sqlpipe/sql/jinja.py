"""The two Jinja environments: dbt's, for models and macros, and a stricter one for settings."""

import ast
import datetime as dt
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MappingView
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context, Macro
from jinja2.utils import htmlsafe_json_dumps, missing

from sqlpipe.spec.errors import Place, SqlpipeError, nearest
from sqlpipe.spec.expressions import Identifiers, SqlText, Unknown, Value
from sqlpipe.spec.tables import Table
from sqlpipe.sql.json import dumps
from sqlpipe.sql.taint import Trusted, as_data, carrying, concatenate, derived, holds_data, modulo, settled
from sqlpipe.sql.values import is_list, kind_of, plain_text

MAX_RANGE = 10_000_000
_MARK = f"\ue000{int.from_bytes(os.urandom(8))}:"
_PLACEHOLDER = re.compile(f"{_MARK}(\\d+)\ue001")


class Manner(NamedTuple):
    has_data: bool = False
    """Some of what it may print came from outside the project, and must stay a value."""
    is_dbt: bool = False
    """What is undefined prints as nothing."""
    is_dry: bool = False
    """The text is wanted only to be looked at, so the template says nothing and changes nothing."""


class Rendering:
    """One run of a template: the names that it and its macros see, and the values they set aside."""

    def __init__(self, scope: Mapping[str, Any], functions: Mapping[str, Any], manner: Manner) -> None:
        self.scope = scope
        self.has_data, self.is_dbt, self.is_dry = manner
        self.names: Mapping[str, Any] = ChainMap(scope, functions) if scope else functions  # type: ignore[arg-type]
        self.values: list[Any] = []
        self.kept: dict[str | None, Any] = {}
        """The results of its `statement` blocks."""
        self.macros_called: dict[tuple[str, str], None] = {}
        self._depth = 0
        self.line = 1

    def call(self, package: str, name: str, macro: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Notes the macros that the template itself calls."""
        if not self._depth:
            self.macros_called[package, name] = None
        self._depth += 1
        try:
            return macro(*args, **kwargs)
        finally:
            self._depth -= 1

    def hold(self, value: Any) -> Trusted:
        """A placeholder for the value."""
        self.values.append(self.plain(value))
        return Trusted(f"{_MARK}{len(self.values) - 1}\ue001")

    def inline(self, text: SqlText) -> Trusted:
        """Finished SQL, with its own values still held apart."""
        return Trusted("".join(part if isinstance(part, str) else self.hold(part.value) for part in text.parts))

    def holds_values(self, value: Any) -> bool:
        return _MARK[1:] in repr(value)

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
            return str(value) or None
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
def rendering(scope: Mapping[str, Any], functions: Mapping[str, Any], manner: Manner) -> Iterator[Rendering]:
    token = _RENDERING.set(Rendering(scope, functions, manner))
    try:
        yield current()
    finally:
        _RENDERING.reset(token)


class Returned(Exception):
    """Carries the value of dbt's `return()` out of a macro."""


def _return(value: Any) -> NoReturn:
    raise Returned(value)


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a macro, which gives either its text or what it passes to `return`."""
    try:
        return Trusted(function(*args, **kwargs))
    except Returned as returned:
        return Trusted(returned.args[0]) if type(returned.args[0]) is str else returned.args[0]


@dataclass
class NamedMacro:
    """A macro of a project or a package, which is compiled when it is first called."""

    name: str
    package: str
    place: Place
    source: str = field(repr=False)
    compile: Callable[[], Callable[..., Any]] = field(repr=False)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        return self.compile()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return current().call(self.package, self.name, call, self.compiled, *args, **kwargs)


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
        if isinstance(function, NamedMacro | Macro) and self.environment is SETTINGS:
            args, kwargs = as_data(list(args)), {key: as_data(value) for key, value in kwargs.items()}
        if isinstance(owner := getattr(function, "__self__", None), str):
            inputs = settled(args)
            return derived(super().call(function, *inputs, **kwargs), (owner, *inputs, *kwargs.values()))
        if isinstance(function, Macro) and function.name:
            return call(super().call, function, *args, **kwargs)
        return super().call(function, *args, **kwargs)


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
        self.filters |= {"tojson": _to_json, "as_text": str, "as_native": _as_native, "is_list": is_list}
        self.filters |= {"as_bool": lambda value: str(value).strip().lower() == "true", "as_number": _as_number}
        self.filters = {name: carrying(function) for name, function in self.filters.items()}
        self.filters |= {"ident": _ident, "sql": _trust, "safe": _trust, "urlencode": lambda v: Trusted(encode(v))}
        # dbt's packages tell a relation from text in this way.
        self.tests |= {"mapping": lambda value: isinstance(value, Mapping | Table)}
        self.globals |= {"return": _return, "range": _range, "timedelta": dt.timedelta}


def _trust(value: Any) -> Trusted:
    return Trusted(plain_text(value))


def _to_json(value: Any, indent: int | None = None) -> str:
    """In a dbt project it is Jinja's own, since the text may end up in rows."""
    if current().is_dbt:
        return str(htmlsafe_json_dumps(current().plain(value), sort_keys=True, indent=indent, default=str))
    return dumps(value)


def _as_number(value: Any) -> int | Decimal:
    return int(value) if re.fullmatch(r"\s*-?\d+\s*", str(value)) else Decimal(str(value))


def _as_native(value: Any) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(value) if isinstance(value, str) else value
    return value


class _ModelUndefined(jinja2.Undefined):
    """False in a test. Only dbt's projects print it as nothing, and go on from it until they are connected."""

    def __str__(self) -> str:
        return "" if current().is_dbt else self._fail_with_undefined_error()

    def _itself(self, *_: object, **__: object) -> Any:
        return self if current().is_dbt and not current().names["execute"] else self._fail_with_undefined_error()

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "jinja_")):
            raise AttributeError(name)
        return self._itself()

    __call__ = __getitem__ = _itself


def print_in_model(value: Any) -> Any:
    if type(value) is str or type(value) is Trusted:
        return value
    is_typed = value is None or is_list(value) or isinstance(value, int | float | Decimal | dt.date | dt.timedelta)
    # A whole number reads the same as a literal and as text, and may be part of a name.
    is_count = type(value) is int and value >= 0
    if isinstance(value, Unknown) or holds_data(value) or (is_typed and not is_count and current().has_data):
        return current().hold(value)
    return value


def printed(value: Any) -> str:
    """What `{{ value }}` gives in a model."""
    return str(print_in_model(value))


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


MODELS = _Environment(_ModelUndefined, print_in_model)
SETTINGS = _SettingsEnvironment(jinja2.StrictUndefined, _print_in_setting)
