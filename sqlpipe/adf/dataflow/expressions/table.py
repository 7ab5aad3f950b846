"""What a row of the table of functions holds, and how arguments are fitted to it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.terms import fill, noted
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import Type

Builder = Callable[..., Value]


class Kind(NamedTuple):
    """What a parameter takes as it is, and what it converts to `usual`."""

    usual: Type
    kept: Iterable[str] = ()
    converted: Iterable[str] = ()


_NUMERIC = (*types.NUMBERS, "string")
_TIMES = ("date", "timestamp", "string")
_ANY = Kind(types.STRING, (*types.SCALARS, "decimal", "array", "map", "struct", "null"))
KINDS = {
    "any": _ANY,
    # What is to be converted. Unlike `any`, it is always content with text.
    "value": _ANY,
    "string": Kind(types.STRING, (), (*types.SCALARS, "decimal")),
    "boolean": Kind(types.BOOLEAN, (), ("string",)),
    "number": Kind(types.DOUBLE, types.NUMBERS, ("string",)),
    "double": Kind(types.DOUBLE, (), _NUMERIC),
    "integer": Kind(types.INTEGER, (), _NUMERIC),
    "integral": Kind(types.LONG, types.INTEGRALS, _NUMERIC),
    "datetime": Kind(types.TIMESTAMP, ("date",), _TIMES),
    "timestamp": Kind(types.TIMESTAMP, (), _TIMES),
    "binary": Kind(types.BINARY, (), ("string", "array")),
    "array": Kind(types.array(types.STRING), ("array",)),
    "map": Kind(types.map_of(types.STRING, types.STRING), ("map",)),
}


class Function(NamedTuple):
    names: str
    """With spaces between them."""
    signature: str
    """A word for each parameter: one of KINDS, or `lambda`. After it, `!` passes a constant as a Python value,
    `~` makes a literal of a constant, `?` allows it to be left out, and `*` repeats it. `scope` passes the scope."""
    build: Builder
    step: str = ""
    """`aggregate` or `window`, if it needs the rows of a group."""
    reads_row: bool = False

    @property
    def parameters(self) -> list[str]:
        return [word for word in self.signature.split() if word != "scope"]

    def parameters_for(self, name: str, count: int) -> list[str]:
        words = self.parameters
        least = sum(word[-1] not in "?*" for word in words)
        repeats = bool(words) and words[-1].endswith("*")
        if count < least or (count > len(words) and not repeats):
            wanted = f"{least} or more" if repeats else f"{least} to {len(words)}" if least < len(words) else least
            shown = ", ".join(f"[{kind_name(word)}]" if word[-1] in "?*" else kind_name(word) for word in words)
            message = f"{name}() takes {wanted} argument{'s' * (wanted != 1)}, not {count}"
            raise Mistake(message, f"Call it as {name}({shown}{', ...' * repeats}).")
        return (words + words[-1:] * count)[:count]


def kind_name(parameter: str) -> str:
    return parameter.rstrip("!~?*")


def fitted(value: Value, parameter: str, what: str) -> Value:
    kind = KINDS[name := kind_name(parameter)]
    if value.type == kind.usual or value.type.name in kind.kept:
        return value
    if value.type == types.NULL or value.type.name in kind.converted:
        return cast(value, kind.usual)
    raise Mistake(f"{what} must be {'an' if name[0] in 'aeiou' else 'a'} {name}, not {value.type}")


def sql(template: str, kind: Type, reach: int | None = None) -> Builder:
    return lambda *operands: noted(fill(template, kind, *operands), reach=reach)


def by_count(*builders: Builder) -> Builder:
    """The first builder is for one argument, the second for two, and so on."""
    return lambda *operands: builders[len(operands) - 1](*operands)
