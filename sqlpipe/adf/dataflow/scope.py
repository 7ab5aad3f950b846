"""What an expression can see, and what it compiles to."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.tree import Mistake, UserFunction
from sqlpipe.adf.dataflow.types import Type

ROW = "_sqlpipe_row"
"""A hidden column that numbers the rows in their order. A step whose SQL names it is given it."""
CHANGE = "_sqlpipe_change"
"""After alterRow: insert, update, upsert or delete."""
ERRORS = "_sqlpipe_errors"
"""After assert or cast: a list, never NULL, of STRUCT(id VARCHAR, message VARCHAR)."""
MATCH = "_sqlpipe_match"
"""After lookup: whether a row was found. With `_` and a stream's name in lower case, whether one of that was."""
_SHOWN_COLUMNS = 40


class Value(NamedTuple):
    """DuckDB's SQL, which can stand as an operand, and has exactly the type `type.sql`."""

    sql: str
    type: Type


UNDECIDED = Value("NULL", types.ANY)


class Field(NamedTuple):
    """A column of a stream."""

    name: str
    type: Type
    sql: str
    origin: str = ""
    """The step that last gave it a value or a name."""
    streams: tuple[str, ...] = ()
    """After a join, the streams that it came through, nearest first."""

    @property
    def value(self) -> Value:
        return Value(self.sql, self.type)


def columns_hint(fields: Sequence[Field]) -> str:
    shown = ", ".join(each.name for each in fields[:_SHOWN_COLUMNS])
    return f"Its columns are: {shown}{', ...' * (len(fields) > _SHOWN_COLUMNS)}."


class Cache(NamedTuple):
    """The rows of a cache sink."""

    relation: str
    fields: tuple[Field, ...]
    keys: tuple[Field, ...]
    is_open: bool = False


@dataclass(frozen=True)
class Surroundings:
    """What all of a flow's expressions share."""

    now: dt.datetime
    fetch: Callable[[str], list[tuple[Any, ...]]]
    """Runs a SELECT in DuckDB, to find the value of a constant."""
    parameters: Mapping[str, Value] = field(default_factory=dict)
    functions: Mapping[str, UserFunction] = field(default_factory=dict)
    cache: Callable[[str], Cache] | None = None


class Grouping(NamedTuple):
    """How the aggregate and window functions of a step see rows."""

    where: str = ""
    over: str | None = None
    """In a window step, its PARTITION BY and ORDER BY."""
    frame: str = ""

    def aggregate(self, call: str, where: str = "", *, is_ordered: bool = False) -> str:
        """`call` is such as `sum(x)`. One that `is_ordered` sees the rows in their order."""
        if is_ordered and self.over is None:
            call = f"{call[:-1]} ORDER BY {ROW})"
        if conditions := " AND ".join(filter(None, (self.where, where))):
            call += f" FILTER (WHERE {conditions})"
        return call if self.over is None else f"{call} OVER ({f'{self.over} {self.frame}'.strip()})"


@dataclass(frozen=True)
class Scope:
    around: Surroundings
    fields: tuple[Field, ...] = ()
    stream: str = ""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """The SQL of those of CHANGE, ERRORS and MATCH that the rows have."""
    variables: Mapping[str, Value] = field(default_factory=dict)
    """Such as `$$`, `#item` and `:local`, with their signs; and bare names that hide columns, such as `i1`."""
    grouping: Grouping | None = None
    may_drift: bool = False
    """In `check`: a run may find more columns, which byName() and patterns would see."""
    is_open: bool = False
    """In `check`: the columns are not known, so any name may be one."""

    def find(self, name: str, stream: str = "") -> Field | None:
        """Case is ignored unless it tells two columns apart."""
        found = [each for each in self.fields if each.name == name]
        found = found if len(found) == 1 and not stream else [e for e in self.fields if e.name.lower() == name.lower()]
        if len(found) > 1 and stream:
            # The editor also writes the name of a stream that has them all, and means the first.
            origin = stream.rpartition("@")[2]
            return min(
                found,
                key=lambda each: (
                    each.origin != origin,
                    each.streams.index(stream) if stream in each.streams else math.inf,
                ),
            )
        if len(found) > 1:
            choices = " or ".join(f"{each.origin}@{name}" for each in found)
            raise Mistake(f"more than one column is called '{name}'", f"Write {choices}, or rename one in a select.")
        return found[0] if found else None

    def column(self, name: str, stream: str = "") -> Value:
        if not stream and name in self.variables:
            return self.variables[name]
        if found := self.find(name, stream):
            return found.value
        if self.is_open:
            return UNDECIDED
        hint = columns_hint(self.fields) if self.fields else "No column can be used here. Put text in quotes."
        raise Mistake(
            f"unknown column '{name}'", hint + " Reach one that is not declared with byName()." * self.may_drift
        )
