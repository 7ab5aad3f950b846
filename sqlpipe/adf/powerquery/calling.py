"""Fits arguments to a row of the library.

A signature has a word for each parameter: one of _SCALARS or _OTHERS, `table`, `whole`, or `raw` for anything. As in
mapping data flows, `!` passes a constant as a Python value, `?` may be left out, and `scope` passes the context.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import Undecided
from sqlpipe.adf.dataflow.expressions.table import Function, kind_name
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.powerquery.conversions import convert
from sqlpipe.adf.powerquery.values import DURATION, TIME, Context, described, is_null, scalar

_SCALARS = {
    "any": (types.STRING, ()),
    "text": (types.STRING, ()),
    "number": (types.DOUBLE, types.NUMBERS),
    "double": (types.DOUBLE, ()),
    "whole": (types.LONG, types.INTEGRALS),
    "logical": (types.BOOLEAN, ()),
    "date": (types.TIMESTAMP, ("date",)),
    "time": (TIME, ("timestamp",)),
    "duration": (DURATION, ()),
}
"""The type that an argument is converted to, unless it has one of the others."""
_OTHERS: dict[str, Callable[[Any], bool]] = {
    "list": lambda value: isinstance(value, list),
    "record": lambda value: isinstance(value, dict),
    "type": lambda value: isinstance(value, Type),
    "function": callable,
}


class Entry(NamedTuple):
    names: str
    """With spaces between them."""
    signature: str
    build: Callable[..., Any]

    def parameters(self, name: str, count: int) -> list[str]:
        return Function(*self).parameters_for(name, count)


def called(entry: Entry, name: str, context: Context, *given: Any) -> Any:
    """Where a type is undecided, the call is built on a stand-in, to find an option that is wrong."""
    words = entry.parameters(name, len(given))
    guessed = {
        index: Value('"?"', _SCALARS[kind_name(word)][0])
        for index, (word, each) in enumerate(zip(words, given, strict=True))
        if kind_name(word) in _SCALARS and "!" not in word and scalar(each).type == types.ANY
    }
    try:
        arguments = fitted_all(name, words, [guessed.get(index, each) for index, each in enumerate(given)], context)
        result = entry.build(*[context] * entry.signature.startswith("scope"), *arguments)
    except Undecided:
        return UNDECIDED
    except Mistake as mistake:
        if isinstance(mistake, NotBuilt) or not any(kind_name(words[index]) == "any" for index in guessed):
            raise
    return UNDECIDED if guessed else result


def fitted_all(name: str, words: Sequence[str], given: Sequence[Any], context: Context) -> list[Any]:
    return [fitted(each, word, f"an argument of {name}", context) for word, each in zip(words, given, strict=True)]


def fitted(value: Any, word: str, what: str, context: Context) -> Any:
    """Null for an optional argument is None. `names` is one name or a list of them, and `!` makes them `str`."""
    kind = kind_name(word)
    if "?" in word and is_null(value):
        return None
    if kind == "raw":
        return value
    if kind == "names":
        return [fitted(each, "text!", what, context) for each in (value if isinstance(value, list) else [value])]
    if kind in _OTHERS:
        if _OTHERS[kind](value):
            return value
        if isinstance(value, Value) and value.type == types.ANY:
            raise Undecided
        raise Mistake(f"{what} must be a {kind}, not {described(value)}")
    if kind != "any" and not isinstance(value, Value):
        raise NotBuilt(f"{described(value)} as {what}")
    usual, kept = _SCALARS[kind]
    value = scalar(value)
    value = value if kind == "any" or value.type.name in kept else convert(value, usual, context.culture)
    if "!" not in word:
        return value
    if (constant := context.constant(value)) is None and "?" not in word:
        raise Mistake(f"{what} must be {'a whole number' if kind == 'whole' else kind}, not null")
    return constant


def only(what: str, given: Any, *allowed: Any) -> None:
    """Refuses an option, unless it is left out or is one of these."""
    if given is not None and given not in allowed:
        raise NotBuilt(what)
