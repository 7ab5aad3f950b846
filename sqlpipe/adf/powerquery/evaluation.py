"""Evaluates M, once to find its steps and again for each step, when the columns before it are known."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import Undecided, literal
from sqlpipe.adf.dataflow.expressions.compiler import MAX_SQL
from sqlpipe.adf.dataflow.expressions.terms import fill, known, member_of
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.powerquery import operators
from sqlpipe.adf.powerquery.calling import Entry, called, fitted
from sqlpipe.adf.powerquery.functions import CONSTANTS, FUNCTIONS
from sqlpipe.adf.powerquery.syntax import Node
from sqlpipe.adf.powerquery.tables import OF_TABLES, STEPS
from sqlpipe.adf.powerquery.tables.turns import Turn
from sqlpipe.adf.powerquery.values import (
    TYPES,
    Column,
    Context,
    Group,
    Mapper,
    Row,
    Table,
    column,
    described,
    family,
    find,
    scalar,
)
from sqlpipe.spec.errors import nearest

MAX_WORK = 500_000
"""Of expressions evaluated. Functions that call each other could otherwise take for ever."""
MAX_RANGE = 10_000
_VALUES = FUNCTIONS | OF_TABLES
LIBRARY = {*_VALUES, *STEPS, *CONSTANTS, *(name for name in TYPES if "." in name)}
Names = MutableMapping[str, Any]


@dataclass(eq=False)
class Lazy:
    """An expression that is evaluated when it is first needed."""

    node: Node
    names: Names
    step: str = ""
    table: Table | None = None
    """Its value, if that is a table. Any other may depend on the run."""


@dataclass(frozen=True, eq=False)
class Closure:
    evaluation: "Evaluation"
    node: Node
    names: Names

    def __call__(self, *given: Any) -> Any:
        parameters: dict[str, bool] = self.node.detail
        if not len(parameters) - sum(parameters.values()) <= len(given) <= len(parameters):
            raise Mistake(f"this function has {len(parameters)} parameters, and is given {len(given)}", at=self.node.at)
        bound = dict.fromkeys(parameters, literal(None)) | dict(zip(parameters, given, strict=False))
        return self.evaluation.value(self.node.parts[0], ChainMap(bound, self.names))


def bound(node: Node, outer: Names) -> dict[str, Any]:
    """The names of a `let` or a record, which see each other. In `a = a`, the second is an outer one."""
    own: dict[str, Any] = {}
    names = ChainMap(own, outer)
    for name, part in zip(node.detail, node.parts, strict=False):
        own[name] = Lazy(part, outer if part.kind == "name" and part.detail == name else names)
    return own


def unknown_name(node: Node, names: Sequence[str]) -> Mistake:
    hint = nearest(node.detail, [*names, *sorted(LIBRARY)])
    hint = hint if hint.startswith("Did") else ""
    if "." in node.detail or node.detail.startswith("#"):
        return NotBuilt(node.detail, hint, node.at)
    return Mistake(f"unknown name '{node.detail}'", hint or "Write a column as [name], and text in quotes.", node.at)


@contextmanager
def bounded(at: int) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Mistake("steps or functions call each other too deeply", "No function can call itself.", at) from None


class Evaluation:
    """A method for each kind of node."""

    def __init__(self, context: Context, streams: Mapping[Table, Stream] = {}) -> None:
        self.context, self.streams = context, streams
        self._found: dict[Lazy, Any] = {}
        self._begun: set[Lazy] = set()
        self._work = 0

    def value(self, node: Node, names: Names) -> Any:
        try:
            self._spend(1)
            found = getattr(self, f"_{node.kind}")(node, names)
            if isinstance(found, Value) and len(found.sql) > MAX_SQL:
                raise Mistake(f"the expression's SQL is longer than the limit of {MAX_SQL:,} characters")
        except Undecided:
            return UNDECIDED
        except Mistake as mistake:
            mistake.at = node.at if mistake.at is None else mistake.at
            raise
        return found

    def forced(self, given: Any) -> Any:
        if not isinstance(given, Lazy):
            return given
        if given.table is None and given not in self._found:
            if given in self._begun:
                raise Mistake("this depends on itself")
            self._begun.add(given)
            self._found[given] = self.first_value(given)
        return given.table or self._found[given]

    def first_value(self, lazy: Lazy) -> Any:
        return self.value(lazy.node, lazy.names)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise Mistake(f"the script takes more than the limit of {MAX_WORK:,} operations to read")

    def _literal(self, node: Node, names: Names) -> Value:
        return literal(node.detail)

    def _type(self, node: Node, names: Names) -> Any:
        return TYPES.get(node.detail) or self._name(node, names)

    def _name(self, node: Node, names: Names) -> Any:
        if (name := node.detail) in names:
            return self.forced(names[name])
        if name in CONSTANTS:
            return literal(CONSTANTS[name])
        if name in _VALUES:
            return partial(self._library, _VALUES[name], name)
        if name in STEPS:
            raise NotBuilt(f"{name} inside another step's function or argument", "Make it a step of its own.")
        if name not in LIBRARY:
            raise unknown_name(node, list(names))
        return TYPES[name]

    def _library(self, entry: Entry, name: str, *given: Any) -> Any:
        if any(isinstance(each, Table) and each not in self.streams for each in given):
            if not self.streams:
                raise Undecided
            raise NotBuilt(f"{name} of a table other than the step's own")
        return called(
            entry, name, self.context, *(Group(self.streams[e], True) if isinstance(e, Table) else e for e in given)
        )

    def _let(self, node: Node, names: Names) -> Any:
        return self.value(node.parts[-1], ChainMap(bound(node, names), names))

    def _record(self, node: Node, names: Names) -> dict[str, Any]:
        return {name: self.forced(each) for name, each in bound(node, names).items()}

    def _function(self, node: Node, names: Names) -> Mapper:
        return Closure(self, node, names)

    def _list(self, node: Node, names: Names) -> list[Any]:
        found = ((each.kind, self.value(each, names)) for each in node.parts)
        return [item for kind, value in found for item in (value if kind == "range" else [value])]

    def _range(self, node: Node, names: Names) -> list[Value]:
        ends = [self.context.constant(self.value(each, names)) for each in node.parts]
        is_text = all(isinstance(each, str) and len(each) == 1 for each in ends)
        first, last = map(ord, ends) if is_text else ends
        if not (isinstance(first, int) and isinstance(last, int) and last - first < MAX_RANGE):
            raise Mistake(f"a range is of whole numbers or single characters, {MAX_RANGE:,} at most")
        self._spend(max(0, last - first))
        return [literal(chr(each) if is_text else each) for each in range(first, last + 1)]

    def _chain(self, node: Node, names: Names) -> Any:
        found = operators.chained(node.detail, [self.value(each, names) for each in node.parts], self.context.culture)
        self._spend(len(found) if isinstance(found, list) else 0)
        return found

    def _signed(self, node: Node, names: Names) -> Value:
        return operators.signed(node.detail, scalar(self.value(node.parts[0], names)), self.context.culture)

    def _choice(self, node: Node, names: Names) -> Any:
        """A condition that is known leaves one way, which may then be a list or a table."""
        *ways, last = node.parts
        conditions, results = [], []
        for when, then in zip(ways[::2], ways[1::2], strict=True):
            if known(condition := operators.logical(self.value(when, names))) is True:
                last = then
                break
            if known(condition) is not False:
                conditions.append(condition)
                results.append(scalar(self.value(then, names)))
        otherwise = self.value(last, names)
        return operators.chosen(conditions, [*results, scalar(otherwise)]) if conditions else otherwise

    def _test(self, node: Node, names: Names) -> Value:
        value, kind = scalar(self.value(node.parts[0], names)), self.value(node.parts[1], names)
        if kind == types.ANY:
            raise NotBuilt(f"`is {node.parts[1].detail}`")
        if value.type == types.ANY or kind == types.NULL:
            return operators.equal(value, literal(None), self.context.culture)
        return fill("($0 IS NOT NULL)", types.BOOLEAN, value) if family(value.type) == family(kind) else literal(False)

    def _field(self, node: Node, names: Names) -> Any:
        return self.field(self.value(node.parts[0], names), node)

    def field(self, owner: Any, node: Node) -> Any:
        name, is_optional = node.detail
        if isinstance(owner, Row | Group):
            is_absent = is_optional and not find(owner.stream, name)
            value = literal(None) if is_absent else column(owner.stream, name).value
            return value if isinstance(owner, Row) else Column(value)
        if isinstance(owner, Table):
            raise NotBuilt("a table's column as a list", "Group or join instead; for a pivot, list the values.")
        if isinstance(owner, Value) and owner.type.name in ("any", "null"):
            return owner
        if not (members := owner.type.members if isinstance(owner, Value) else isinstance(owner, dict) and owner):
            raise Mistake(f"{described(owner)} has no field '{name}'")
        if name in members:
            return member_of(owner, name) if isinstance(owner, Value) else owner[name]
        if is_optional:
            return literal(None)
        raise Mistake(f"unknown field '{name}'", nearest(name, members))

    def _index(self, node: Node, names: Names) -> Any:
        return self.item(self.value(node.parts[0], names), node, names)

    def item(self, owner: Any, node: Node, names: Names) -> Any:
        if isinstance(owner, Table | Group | Column):
            raise NotBuilt("taking one row of a table")
        place = fitted(self.value(node.parts[1], names), "whole", "an index", self.context)
        if isinstance(owner, list) and isinstance(number := known(place), int) and 0 <= number < len(owner):
            return owner[number]
        if types.ANY in ((items := scalar(owner)).type, place.type):
            return UNDECIDED
        if items.type.name != "array":
            raise Mistake(f"{described(items)} has no items")
        return fill("($0)[greatest($1 + 1, 0)]", items.type.item, items, place)

    def _call(self, node: Node, names: Names) -> Any:
        function = self.value(node.parts[0], names)
        if not callable(function):
            raise Mistake(f"{described(function)} cannot be called", "Is a comma missing?")
        given = [Lazy(each, names) for each in node.parts[1:]]
        return function(*(given if isinstance(function, Closure) else map(self.forced, given)))


def tables_in(arguments: Sequence[Any]) -> tuple[Table, ...]:
    flat = (part for each in arguments for part in (each if isinstance(each, list) else [each]))
    return tuple(each for each in flat if isinstance(each, Table))


def built(name: str, arguments: Sequence[Any], culture: str, build: Callable[..., Stream], step: Building) -> Stream:
    """The rows of a step whose `arguments` are tables, lists of tables, and expressions."""
    streams = dict(zip(tables_in(arguments), step.inputs, strict=True))
    evaluation = Evaluation(Context(step.flow.around, culture), streams)

    def ready(given: Any) -> Any:
        if isinstance(given, list):
            return list(map(ready, given))
        return streams[given] if isinstance(given, Table) else evaluation.forced(given)

    with bounded(step.step.at):
        try:
            return build(Turn(step, evaluation.context, name), *map(ready, arguments))
        except Undecided:
            return step.stream("", *step.inputs, fields=(), is_open=True)
