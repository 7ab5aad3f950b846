"""Activities that run other activities."""

from collections.abc import Iterator
from itertools import count, islice, takewhile
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from sqlpipe.runner import blocks
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.basics import items_of
from sqlpipe.runner.context import Context
from sqlpipe.runner.scheduler import run_each
from sqlpipe.runner.steps import StepFailed
from sqlpipe.runner.variables import Outputs, Variables
from sqlpipe.spec.base import Keys, Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import Lazy, Leaf
from sqlpipe.spec.pipelines import Block
from sqlpipe.sql.values import plain_text

Activities = Annotated[Block, Leaf.BLOCK]
Condition = Annotated[Lazy, Leaf.CONDITION]
MAX_ITERATIONS = 10_000
_NOTHING = Block()


class Container(Action):
    is_container = True


class ForEach(Container):
    """Runs its activities for each item of a list. `failed` has the items, or page numbers, that failed."""

    outputs: ClassVar[Keys | None] = ("failed",)
    shares_variables: ClassVar[bool] = False

    items: Annotated[Lazy, Leaf.LAZY]
    """A list, such as a lookup's `rows`."""
    parallel: Annotated[int, Field(ge=1, le=blocks.MAX_PARALLEL)] = 1
    """How many iterations go at once."""
    batch: PositiveInt | None = None
    """Makes each item a list of this many."""
    on_error: Literal["continue", "stop"] = "continue"
    """After an iteration fails: `continue` with the rest and then fail, or `stop`."""
    activities: Activities
    """What each iteration runs. They can read `item`."""

    def run(self, context: Context) -> dict[str, Any]:
        items = context.decide(lambda: _fixed(self.items.value(context.scope)))
        total = context.control.total = -(-len(items) // (self.batch or 1))
        failures: dict[int, tuple[Any, StepFailed]] = {}
        forks: dict[int, Variables] = {}

        def iterate(numbered: tuple[int, Any]) -> None:
            index, item = numbered
            is_apart = self.parallel > 1 and not self.shares_variables
            variables = context.variables.fork() if is_apart else context.variables
            names = {**context.names, "item": item}
            try:
                blocks.run_block(
                    self.activities,
                    context.iteration(index, names=names, variables=variables, outputs=Outputs(context.outputs)),
                )
            except StepFailed as failure:
                failures[index] = (index if self.batch else item, failure.with_traceback(None))
            context.control.rows += 1
            if is_apart and variables.has_appends:
                forks[index] = variables

        def goes_on(_: object) -> bool:
            context.control.check()
            return not (failures and self.on_error == "stop")

        # Steps that wait for nothing would only contend for the interpreter.
        is_instant = all(each.settings.spec.is_instant for each in self.activities.activities)
        workers = 1 if is_instant else min(self.parallel, len(items)) or 1
        run_each(takewhile(goes_on, enumerate(self._pages(iter(items)))), iterate, workers)
        for index in sorted(forks):
            context.variables.merge(forks[index], appends_only=True)
        context.result.output = {"failed": [failures[index][0] for index in sorted(failures)]}
        if failures:
            raise StepFailed(failures[min(failures)][1].cause, f"{len(failures)} of {total} iterations failed; ")
        return {"failed": []}

    def _pages(self, items: Iterator[Any]) -> Iterator[Any]:
        return iter(lambda: list(islice(items, self.batch)), []) if self.batch else items


def _fixed(items: Any) -> Any:
    """The items as they are now, even if the loop appends to the variable that they came from."""
    return list(items) if isinstance(items, list) else items_of(items)


class If(Container):
    """Runs one of two lists of activities."""

    condition: Condition
    """One expression."""
    then: Activities = _NOTHING
    """What runs if it holds."""
    otherwise: Activities = Field(default=_NOTHING, alias="else")
    """What runs if it does not."""

    def run(self, context: Context) -> None:
        blocks.run_block(
            self.then if context.decide(lambda: self.condition.holds(context.scope)) else self.otherwise, context
        )


class Switch(Container):
    """Runs the activities of the case that a value names."""

    value: Annotated[Lazy, Leaf.LAZY]
    """Compared with each case, as text."""
    cases: Annotated[dict[Text, Block], Leaf.BLOCKS]
    """A list of activities for each value."""
    default: Activities = _NOTHING
    """What runs if no case matches."""

    def run(self, context: Context) -> None:
        case = context.decide(lambda: plain_text(self.value.value(context.scope)))
        blocks.run_block(self.cases.get(case, self.default), context)


class Until(Container):
    """Runs its activities, then tests its condition, until that holds."""

    outputs: ClassVar[Keys | None] = ("iterations",)
    outlasts_failure: ClassVar[bool] = False
    """Only a failure in the last iteration is the loop's."""

    condition: Condition
    """One expression."""
    activities: Activities
    """What each iteration runs."""
    max_iterations: PositiveInt = MAX_ITERATIONS
    """It fails after this many."""

    def run(self, context: Context) -> dict[str, int]:
        answers = count(1)

        def is_done() -> bool:
            done = self.condition.holds(context.scope)
            if not done and next(answers) >= self.max_iterations:
                hint = "Check the condition, add a 'wait', or raise 'max_iterations'."
                raise SqlpipeError(
                    f"the condition is still false after the limit of {self.max_iterations:,} iterations", hint=hint
                )
            return done

        index = 0
        while True:
            context.control.check()
            iteration = context.iteration(index)
            index += 1
            try:
                blocks.run_block(self.activities, iteration)
            except StepFailed:
                if not self.outlasts_failure or is_done():
                    raise
                continue
            if iteration.decide(is_done):
                return {"iterations": index}


class Pipeline(Container):
    """Runs another pipeline. The output is the child's `variables`; or, with `wait: false`, its `run_id`."""

    shorthand, outputs = "name", None

    name: Text
    """The pipeline."""
    parameters: Annotated[Lazy, Leaf.LAZY] = Lazy({})
    """Its parameters, by name."""
    wait: bool = True
    """With `false`, the child is a run of its own."""

    def arguments(self, given: dict[str, Any], declared: list[str]) -> dict[str, Any]:
        return given

    def run(self, context: Context) -> dict[str, Any]:
        pipeline = context.workspace.catalog.pipeline(self.name)

        def bind() -> dict[str, Any]:
            given = self.parameters.value(context.scope)
            if not isinstance(given, dict):
                raise SqlpipeError("'parameters' must be names and values")
            values = pipeline.bind(self.arguments(given, list(pipeline.parameters)), context.names)
            # A child that is not waited for has a record of its own, which `secure` would not reach.
            is_exposed = context.is_secure and not self.wait
            context.workspace.secrets.add(values if is_exposed else pipeline.secrets_among(values))
            return values

        if not self.wait:
            return {"run_id": context.decide(lambda: context.start_run(self.name, bind(), context.depth).run_id)}
        inside = blocks.enter(pipeline, context.decide(bind), context)
        blocks.run_pipeline(pipeline, inside)
        return {**inside.variables, "variables": dict(inside.variables)}
