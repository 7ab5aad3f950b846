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
    outputs: ClassVar[Keys | None] = ("rows", "count")

    items: Annotated[Lazy, Leaf.LAZY]
    condition: Annotated[Lazy, Leaf.CONDITION]

    def run(self, context: Context) -> dict[str, Any]:
        scope, rows = context.scope, []
        for item in items_of(self.items.value(scope)):
            context.control.check()
            if self.condition.holds({**scope, "item": item}):
                rows.append(item)
        context.result.rows = len(rows)
        return {"rows": rows, "count": len(rows)}


class Set(Action):
    shorthand, is_map, outputs = "values", True, None

    values: dict[str, Any]

    def run(self, context: Context) -> dict[str, Any]:
        self.restore(context, self.values)
        return self.values

    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        for name, value in output.items():
            context.variables.set(name, value)


class Append(Set):
    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        for name, value in output.items():
            context.variables.append(name, value)


class Wait(Action):
    shorthand = "seconds"

    seconds: Seconds

    def run(self, context: Context) -> None:
        if self.seconds:
            with context.workspace.connections.idle():
                context.control.sleep(self.seconds)


class Fail(Action):
    shorthand = "message"

    message: Message = "the pipeline reached a 'fail' activity"

    def run(self, context: Context) -> None:
        raise Stated(self.message)


class Log(Action):
    shorthand, outputs = "message", ("message",)

    message: Message = ""

    def run(self, context: Context) -> dict[str, str]:
        if not context.is_secure:
            context.control.notice(self.message)
        return {"message": self.message}


class Output(Action):
    """A substitute that only gives an output."""

    shorthand, is_map, outputs = "output", True, None

    output: Any = None

    def run(self, context: Context) -> Any:
        return self.output
