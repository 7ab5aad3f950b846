"""A flow's texts, read into one list of steps: its flowlets are written out in place."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlpipe.adf.dataflow import syntax
from sqlpipe.adf.dataflow.tree import (
    Call,
    Literal,
    Mistake,
    Name,
    Node,
    Option,
    Parameter,
    Step,
    UserFunction,
    Variable,
)
from sqlpipe.adf.dataflow.walking import rewritten
from sqlpipe.spec.errors import SqlpipeError, nearest, unknown
from sqlpipe.spec.expressions import Origin

MAX_STEPS = 5_000
_MARGIN = 60


@contextmanager
def located(origin: Origin, step: str = "", at: int = 0) -> Iterator[None]:
    """Gives a mistake its step, line and column."""
    try:
        yield
    except Mistake as mistake:
        text = origin.text
        at = min(at if mistake.at is None else mistake.at, len(text))
        before, after = text[:at].rpartition("\n")[2], text[at:].partition("\n")[0].rstrip()
        if not step and (following := re.search(r"~>\s*(\w+)", text[at:])):
            step = following[1]
        line = text.count("\n", 0, at) + 1
        where = f"step '{step}', " * bool(step) + f"line {line}, column {len(before) + 1}"
        place = origin.place.within_text(line) if origin.place.line else origin.place
        error = SqlpipeError(f"{where}: {mistake.message}", place, mistake.hint)
        shown = before[-_MARGIN:].lstrip()
        error.excerpt = f"{shown}{after[:_MARGIN]}\n  {' ' * len(shown)}^".replace("\t", " ")
        raise error from None


@dataclass
class Program:
    origin: Origin
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    functions: Mapping[str, UserFunction] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    """Of the steps that came from a flowlet."""
    datasets: dict[str, str] = field(default_factory=dict)
    """For the same, the key of a source's or sink's dataset: `flowlet/step`."""
    builders: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    """Of the steps that are no transformation of the table, as Power Query's are not."""

    def within(self, step: Step) -> AbstractContextManager[None]:
        return located(self.origins.get(step.name, self.origin), step.name, step.at)

    def find(self, name: str) -> Step:
        steps = {each: step for step in self.steps for each in step.outputs}
        if not (found := next((step for each, step in steps.items() if each.lower() == name.lower()), None)):
            raise unknown("step", name, steps)
        return found

    def dataset_key(self, step: Step) -> str:
        return self.datasets.get(step.name, step.name).lower()

    @classmethod
    def read(
        cls,
        origin: Origin,
        flowlets: Mapping[str, Origin] = {},
        libraries: Sequence[Origin] = (),
        passed: Mapping[str, str] = {},
    ) -> "Program":
        """`passed` has expressions for flowlets' parameters, by `step/name`."""
        functions: dict[str, UserFunction] = {}
        for library in libraries:
            with located(library):
                functions |= {each.name: each for each in syntax.library(library.text)}
        with located(origin):
            script = syntax.script(origin.text)
        program = cls(origin, script.parameters, functions)
        waiting: list[tuple[Step, tuple[str, ...]]] = [(step, ()) for step in reversed(script.steps)]
        while waiting:
            step, callers = waiting.pop()
            with program.within(step):
                if len(program.steps) + len(waiting) >= MAX_STEPS:
                    raise Mistake(f"the flow has more than the limit of {MAX_STEPS:,} steps", "Split it.")
                if step.operation != "compose":
                    program.steps.append(step)
                    continue
                name = _flowlet_of(step, flowlets, callers)
                inner = program._expanded(step, name, flowlets[name], passed)
                waiting += [(each, (*callers, name)) for each in reversed(inner)]
        return program

    def _expanded(self, call: Step, flowlet: str, origin: Origin, passed: Mapping[str, str]) -> list[Step]:
        """Its inputs and outputs become selects, and its other steps are renamed `call/step`."""
        with located(origin):
            script = syntax.script(origin.text)
        values = {f"${name}": each.default for name, each in script.parameters.items()}
        own = call.name.rpartition("/")[2]
        values |= {
            f"${key.partition('/')[2]}": syntax.expression(text)
            for key, text in passed.items()
            if key.startswith(f"{own}/")
        }

        def renamed(node: Node) -> Node | None:
            if isinstance(node, Name) and node.stream:
                return node._replace(stream=f"{call.name}/{node.stream}")
            if isinstance(node, Call) and node.cache and not node.cache.startswith(f"{call.name}/"):
                return rewritten(node._replace(cache=f"{call.name}/{node.cache}"), renamed)
            return values.get(node.name) if isinstance(node, Variable) else None

        inputs = sorted((each for each in script.steps if each.operation == "input"), key=_order)
        outputs = [each.name for each in script.steps if each.operation == "output"]
        if len(inputs) != len(call.inputs):
            raise Mistake(f"the flowlet '{flowlet}' takes {len(inputs)} streams, not {len(call.inputs)}")
        mappings = [each for each in call.arguments if isinstance(each, Call) and each.name == "mapColumn"]
        steps = [
            Step(f"{call.name}/{each.name}", "select", (stream,), tuple(mappings[at : at + 1]), at=call.at)
            for at, (each, stream) in enumerate(zip(inputs, call.inputs, strict=True))
        ]
        self.origins |= dict.fromkeys((each.name for each in steps), self.origins.get(call.name, self.origin))
        branches = dict(zip(outputs, outputs if {*call.branches} <= {*outputs} else call.branches, strict=False))
        for each in (each for each in script.steps if each.operation != "input"):
            step = each._replace(
                name=f"{call.name}/{each.name}",
                inputs=tuple(f"{call.name}/{name}" for name in each.inputs),
                arguments=tuple(rewritten(node, renamed) for node in each.arguments),
            )
            if each.operation == "output":
                name = f"{call.name}@{branches.get(each.name, each.name)}" if call.branches else call.name
                step = step._replace(name=name, operation="select")
            self.origins[step.name], self.datasets[step.name] = origin, f"{flowlet}/{each.name}"
            steps.append(step)
        return steps


def option_of(step: Step, name: str) -> Any:
    """Its value, if that is a literal."""
    found = (each.value for each in step.arguments if isinstance(each, Option) and each.name == name)
    return next((each.value for each in found if isinstance(each, Literal)), None)


def _order(step: Step) -> str:
    return str(option_of(step, "order") or 0).zfill(4)


def _flowlet_of(step: Step, flowlets: Mapping[str, Origin], callers: tuple[str, ...]) -> str:
    wanted = str(option_of(step, "composition"))
    if not (name := next((each for each in flowlets if each.lower() == wanted.lower()), None)):
        raise Mistake(f"unknown flowlet '{wanted}'", nearest(wanted, flowlets))
    if name in callers:
        raise Mistake(f"the flowlet '{name}' calls itself")
    return name
