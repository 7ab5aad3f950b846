"""What a row of a function table is."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Rejection
from sqlpipe.connections.tsql.meaning.conversions import as_int, as_text, convert, moment
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, once, typed
from sqlpipe.connections.tsql.types import Type

_ARGUMENTS: dict[str, Callable[[Engine, Value], Value]] = {
    "any": lambda _, value: value,
    "text": as_text,
    "int": as_int,
    "float": lambda engine, value: convert(engine, value, types.FLOAT),
    "number": lambda engine, value: value if value.type.is_number else convert(engine, value, types.FLOAT),
    "moment": lambda engine, value: Value(moment(engine, value), types.DATETIME2),
}


@dataclass(frozen=True)
class Function:
    signature: str
    """What each argument is converted to. `?` marks an optional one, and `*` one that may repeat."""
    build: Callable[..., Value]
    """Takes the engine, and then the arguments."""

    def __call__(self, engine: Engine, name: str, values: list[Value]) -> Value:
        kinds = self.signature.split()
        least = sum(not kind.endswith(("?", "*")) for kind in kinds)
        if len(values) < least or (len(values) > len(kinds) and not self.signature.endswith("*")):
            raise Rejection(f"{name} cannot take {len(values)} arguments")
        kinds += kinds[-1:] * len(values)
        values = [_ARGUMENTS[kind.rstrip("?*")](engine, value) for kind, value in zip(kinds, values, strict=False)]
        return once(engine, lambda *shared: self.build(engine, *shared), *values)


def row(signature: str, template: str, result: Type | None = None) -> Function:
    """A function that is one piece of SQL. With no `result`, it gives text like its first argument."""

    def build(engine: Engine, *values: Value) -> Value:
        sql = re.sub(r"\{(\d)\}", lambda place: values[int(place[1])].sql, template)
        return typed(sql, result, engine) if result else Value(f"({sql})", shortened(values[0]))

    return Function(signature, build)


def shortened(value: Value) -> Type:
    """The type of a part of this text."""
    return Type(value.type.varying.name, value.type.size, collation=value.type.collation)
