"""Activities that touch nothing outside the run."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from sqlpipe.runner.activities import Action
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Stated
from sqlpipe.spec.base import Keys, Seconds
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Expression, Lazy, Leaf
from sqlpipe.sql.values import is_list, kind_of, plain_text

Message = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, Expression) else plain_text(value))]


def items_of(value: Any) -> Any:
    if not is_list(value):
        hint = "A lookup's list is activities.NAME.rows."
        raise SqlpipeError(f"'items' must be a list, and is {kind_of(value)}", hint=hint)
    return value


class Filter(Action):
    """Keeps the items of a list for which a condition holds."""

    outputs: ClassVar[Keys | None] = ("rows", "count")

    items: Annotated[Lazy, Leaf.LAZY]
    """A list, such as a lookup's `rows`."""
    condition: Annotated[Lazy, Leaf.CONDITION]
    """One expression, over `item`."""

    def run(self, context: Context) -> dict[str, Any]:
        scope, rows = context.scope, []
        for item in items_of(self.items.value(scope)):
            context.control.check()
            if self.condition.holds({**scope, "item": item}):
                rows.append(item)
        context.result.rows = len(rows)
        return {"rows": rows, "count": len(rows)}


class Set(Action):
    """Sets variables, written as `{variable: value}`."""

    shorthand, is_map, is_instant, outputs = "values", True, True, None

    values: dict[str, Any]
    """Each variable's value."""

    def run(self, context: Context) -> dict[str, Any]:
        self.restore(context, self.values)
        return self.values

    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        for name, value in output.items():
            context.variables.set(name, value)


class Append(Set):
    """Adds an item to each of some list variables, written as `{variable: value}`."""

    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        for name, value in output.items():
            context.variables.append(name, value)


class Wait(Action):
    """Pauses."""

    shorthand = "seconds"

    seconds: Seconds
    """For how long."""

    def run(self, context: Context) -> None:
        if self.seconds:
            with context.workspace.connections.idle():
                context.control.sleep(self.seconds)


class Fail(Action):
    """Fails, with a message."""

    shorthand = "message"

    message: Message = "the pipeline reached a 'fail' activity"
    """The error."""

    def run(self, context: Context) -> None:
        raise Stated(self.message)


class Log(Action):
    """Shows a message in the run's progress."""

    shorthand, is_instant, outputs = "message", True, ("message",)

    message: Message = ""
    """What to show."""

    def run(self, context: Context) -> dict[str, str]:
        if not context.is_secure:
            context.control.notice(self.message)
        return {"message": self.message}


class Output(Action):
    """A substitute that only gives an output."""

    shorthand, is_map, outputs = "output", True, None

    output: Any = None
    """What the activity gives, with nothing run."""

    def run(self, context: Context) -> Any:
        return self.output
