"""What a script is read into. Each node knows the character `at` which it starts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow.types import Type
from sqlpipe.spec.errors import SqlpipeError


class Mistake(SqlpipeError):
    """Something wrong in a script. Whoever knows the step and the file adds them."""

    def __init__(self, message: str, hint: str = "", at: int | None = None) -> None:
        super().__init__(message, hint=hint)
        self.at = at


class NotBuilt(Mistake):
    """What ADF runs and sqlpipe does not."""

    def __init__(self, what: str, hint: str = "", at: int | None = None) -> None:
        super().__init__(f"{what} is not supported by this version of sqlpipe", hint, at)


class Literal(NamedTuple):
    value: Any
    type: Type
    at: int = 0


class Name(NamedTuple):
    """A column; or in a pattern's condition, `name`, `type`, `stream`, `origin` or `position`."""

    name: str
    stream: str = ""
    at: int = 0


class Variable(NamedTuple):
    """With its sign: `$parameter`, `$$`, `$0`, `#item` or `:local`."""

    name: str
    at: int = 0


class Call(NamedTuple):
    """A function or an operator, by its name or sign; or a clause of a step, such as groupBy().

    Brackets are calls too: `[]` makes an array, `[->]` a map from keys and values in turn, `@()` a struct from
    assignments, and `""` text from the parts of "text with {expressions}". `.` takes the member that a literal names,
    and `[` an index. `&&` and `||` have two operands or more; `-`, `+` and `!` may have one.
    """

    name: str
    arguments: tuple["Node", ...] = ()
    at: int = 0
    cache: str = ""
    """The sink in `sink#lookup(key)`."""
    depth: int = 1


class Option(NamedTuple):
    """`name: value`"""

    name: str
    value: "Node"
    at: int = 0


class Assignment(NamedTuple):
    """`target = value`. The target of `name := value` is the Variable `:name`."""

    target: "Node"
    value: "Node"
    at: int = 0
    as_type: Type | None = None
    """That after `?`, in parse and stringify."""


class Declared(NamedTuple):
    """`name as type`"""

    name: str
    type: Type
    at: int = 0


Node = Literal | Name | Variable | Call | Option | Assignment | Declared


class Parameter(NamedTuple):
    type: Type
    default: Node | None


class Step(NamedTuple):
    name: str
    operation: str
    inputs: tuple[str, ...]
    arguments: tuple[Node, ...]
    branches: tuple[str, ...] = ()
    at: int = 0

    @property
    def outputs(self) -> list[str]:
        """The names of its streams."""
        return [f"{self.name}@{branch}" for branch in self.branches if self.operation == "split"] or [self.name]


class UserFunction(NamedTuple):
    """Its body calls its arguments i1, i2 and so on."""

    name: str
    arguments: tuple[Type, ...]
    result: Type
    body: Node


@dataclass(frozen=True)
class Script:
    parameters: dict[str, Parameter]
    steps: tuple[Step, ...]
