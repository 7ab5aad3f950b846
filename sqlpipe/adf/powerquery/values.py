"""What M evaluates to. A scalar is a `Value`, which is SQL. Lists, records and functions are Python's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import Undecided
from sqlpipe.adf.dataflow.expressions.terms import UNKNOWN, array_of, known, reads, struct_of
from sqlpipe.adf.dataflow.scope import UNDECIDED, Field, Surroundings, Value, columns_hint
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import Type

Mapper = Callable[..., Any]
"""A function of M."""
MAX_NESTING, MAX_CELL = 8, 2**18


class _Own(Type):
    """One that mapping data flows lack."""

    @property
    def sql(self) -> str:
        return "INTERVAL" if self.name == "duration" else "TIME"


DURATION, TIME = _Own("duration"), _Own("time")
CURRENCY = types.decimal(19, 4)
TYPES = {
    "text Text.Type Guid.Type": types.STRING,
    "number Number.Type Double.Type Decimal.Type Percentage.Type": types.DOUBLE,
    "Single.Type": types.FLOAT,
    "Currency.Type": CURRENCY,
    "Int64.Type": types.LONG,
    "Int32.Type": types.INTEGER,
    "Int16.Type Byte.Type": types.SHORT,
    "Int8.Type": types.BYTE,
    "logical Logical.Type": types.BOOLEAN,
    "date Date.Type": types.DATE,
    "datetime DateTime.Type datetimezone DateTimeZone.Type": types.TIMESTAMP,
    "time Time.Type": TIME,
    "duration Duration.Type": DURATION,
    "binary Binary.Type": types.BINARY,
    "null": types.NULL,
    "any anynonnull Any.Type list record table function": types.ANY,
}
TYPES = {name: kind for names, kind in TYPES.items() for name in names.split()}
_FAMILIES = dict.fromkeys(types.NUMBERS, "number") | {"string": "text", "boolean": "logical", "timestamp": "datetime"}
_FAMILIES |= {"array": "list", "struct": "record"}


class Context(NamedTuple):
    around: Surroundings
    culture: str

    def constants(self, values: Sequence[Value]) -> list[Any]:
        """The Python values of what reads no row."""
        if any(each.type == types.ANY for each in values):
            raise Undecided
        if UNKNOWN not in (found := [known(each) for each in values]):
            return found
        if any(map(reads, values)):
            raise NotBuilt("a column in an argument that must be the same for every row")
        return list(self.around.fetch(f"SELECT {', '.join(each.sql for each in values)}")[0])

    def constant(self, value: Any) -> Any:
        return self.constants([scalar(value)])[0]


@dataclass(eq=False)
class Table:
    """A step to be. Its columns are known only once the flow is compiled."""

    operation: str
    inputs: tuple["Table", ...]
    build: Callable[[Building], Stream]
    at: int = 0
    arguments: Sequence[Any] = ()
    """Unevaluated, but for the tables."""
    is_json: bool = False
    """To M it is a record, or a list of records."""


class Row(NamedTuple):
    """`_` in `each`."""

    stream: Stream


class Group(NamedTuple):
    """The rows that an aggregate sees."""

    stream: Stream
    is_whole: bool = False
    """It is a table that the script named, so no aggregate can stand here."""


class Column(NamedTuple):
    """The values of a column in a group."""

    value: Value
    is_distinct: bool = False
    where: str = ""


def family(kind: Type) -> str:
    """As M calls it."""
    return _FAMILIES.get(kind.name, kind.name)


def described(value: Any) -> str:
    kinds = {list: "a list", dict: "a record", Row: "a row", Group: "a group of rows", Column: "a column of a group"}
    if isinstance(value, Value):
        return family(value.type)
    return kinds.get(type(value)) or (
        "a type" if isinstance(value, Type) else "a function" if callable(value) else "a table"
    )


def scalar(value: Any, depth: int = 0) -> Value:
    """What a cell can hold."""
    if depth > MAX_NESTING:
        raise Mistake(f"lists and records nest deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, Value):
        return value
    if not isinstance(value, list | dict):
        raise NotBuilt(f"{described(value)} as the value of a cell")
    parts, size = [], 0
    for item in value.values() if isinstance(value, dict) else value:
        parts.append(scalar(item, depth + 1))
        if (size := size + len(parts[-1].sql)) > MAX_CELL:
            raise Mistake(f"a list or record is longer than the limit of {MAX_CELL:,} characters")
    if any(each.type == types.ANY for each in parts):
        return UNDECIDED
    return struct_of(dict(zip(value, parts, strict=True))) if isinstance(value, dict) else array_of(parts)


def is_null(value: Any) -> bool:
    return isinstance(value, Value) and value.type == types.NULL


def find(stream: Stream, name: str) -> Field | None:
    """Case matters. In `check`, columns that are not known may include it."""
    found = next((each for each in stream.fields if each.name == name), None)
    return found or (Field(name, types.ANY, "NULL") if stream.is_open else None)


def column(stream: Stream, name: str) -> Field:
    if found := find(stream, name):
        return found
    raise Mistake(f"unknown column '{name}'", f"{columns_hint(stream.fields)} Case matters.")
