"""Compiles a flow a stream at a time, since each step's SQL depends on the real columns before it."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlpipe.adf.dataflow import parameters, sinks, sources
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.ground import Ground
from sqlpipe.adf.dataflow.program import Program, option_of
from sqlpipe.adf.dataflow.scope import Cache, Surroundings, Value
from sqlpipe.adf.dataflow.sinks import Sink
from sqlpipe.adf.dataflow.steps import TRANSFORMATIONS, Transformation
from sqlpipe.adf.dataflow.streams import Names, Stream
from sqlpipe.adf.dataflow.tree import Mistake, Node, NotBuilt, Step, Variable
from sqlpipe.adf.dataflow.walking import calls_in, rewritten
from sqlpipe.spec.errors import SqlError, SqlpipeError, nearest

_OPERATIONS = TRANSFORMATIONS | {
    "source": Transformation(sources.source, 0, 0),
    # A flowlet's own ends, when it is checked by itself.
    "input": Transformation(sources.declared_input, 0, 0),
    "output": TRANSFORMATIONS["select"],
}
_NOT_BUILT = {"call": "an external call"}
_ORDERED = ("first", "last", "collect", "collectUnique", "topN")
_LONGEST_CHAIN = 40
"""Of CTEs in one query. DuckDB's planning takes more than linear time in a longer one."""


class Flow:
    def __init__(
        self, program: Program, ground: Ground, now: dt.datetime, given: Mapping[str, Any] | None = None
    ) -> None:
        """With nothing `given`, parameters are unknown, as they are to `check`."""
        self.program, self.ground = program, ground
        around = Surroundings(now, ground.constant, {}, program.functions, self._cache)
        bound = parameters.undecided(program) if given is None else parameters.bind(program, given, around)
        self.around = replace(
            around, parameters={name: each for name, each in bound.items() if isinstance(each, Value)}
        )
        self._formulas: dict[str, Node] = {
            f"${name}": each for name, each in bound.items() if not isinstance(each, Value)
        }
        self._steps: dict[str, Step] = {}
        for step in program.steps:
            for name in step.outputs:
                with program.within(step):
                    if self._steps.setdefault(name.lower(), step) is not step:
                        raise Mistake(f"another step is also called '{name}'", "Rename one.")
        self._streams: dict[str, Stream] = {}
        self._sinks: dict[str, Sink] = {}
        self._caches: dict[str, Cache] = {}
        self._building: set[str] = set()
        self._uses: Counter[str] = Counter()
        self._aliases = Names(ground.reserved_names)
        self.kept: set[Stream] = set()

    @cached_property
    def needs_order(self) -> bool:
        """Whether any step's result depends on the order of its rows."""
        steps = self.program.steps
        calls = calls_in(node for step in steps for node in step.arguments)
        return any(step.operation == "keyGenerate" for step in steps) or any(each.name in _ORDERED for each in calls)

    def sinks(self) -> list[Step]:
        """In the order of writing. Compile each, which opens its sources, only when those before it are written."""
        steps = [step for step in self.program.steps if step.operation == "sink"]
        self._count_uses(steps)
        return sorted(steps, key=lambda step: int(option_of(step, "saveOrder") or 0))

    def rows_of(self, name: str) -> Stream:
        """Those that leave a step, or that a sink would write."""
        self._count_uses([step := self.program.find(name)])
        return self.sink(step).stream if step.operation == "sink" else self._stream(name)

    def problems(self) -> Iterator[SqlpipeError]:
        """Of every step, whether or not a sink needs it."""
        for step in self.program.steps:
            try:
                self.sink(step) if step.operation == "sink" else self._stream(step.outputs[0])
            except SqlpipeError as error:
                self._building.clear()
                yield error
                # Whatever follows it can still be checked, knowing nothing of its columns.
                for name in step.outputs:
                    self._streams[name.lower()] = Stream(name, self.alias(name), "", (), is_open=True)

    def alias(self, name: str) -> str:
        return self._aliases.take(self.ground.prefix + name)

    def uses(self, *names: str) -> int:
        return sum(self._uses[name.lower()] for name in names)

    def query(self, stream: Stream, select: str = "") -> str:
        return stream.query(select or stream.select(), self.kept)

    def keep(self, stream: Stream) -> Stream:
        """Has its rows computed now, and once."""
        if stream not in self.kept and self.ground.keeps:
            with self.blaming(stream):
                self.ground.keep(stream, stream.query(f"SELECT * FROM {stream.alias}", self.kept))
            self.kept.add(stream)
        return stream

    def look(self, stream: Stream, select: str) -> list[tuple[Any, ...]] | None:
        """The rows of a small query of a stream. None in `check`."""
        with self.blaming(self.keep(stream)):
            return self.ground.look(self.query(stream, select))

    @contextmanager
    def blaming(self, stream: Stream) -> Iterator[None]:
        """Names the step whose SQL the engine rejected: the first that it cannot bind, or else this one."""
        try:
            yield
        except SqlError as error:
            chain = stream.lineage(self.kept) if error.message.startswith("Binder") else []
            guilty = next(
                (each for each in chain if not self.ground.binds(self.query(each, f"FROM {each.alias}"))), None
            )
            error.message = f"{'step' if guilty else 'at or before step'} '{(guilty or stream).name}': {error.message}"
            error.place = error.place or self.program.origin.place
            raise

    def _count_uses(self, targets: Iterable[Step]) -> None:
        waiting, seen = list(targets), set()
        for step in waiting:
            if step.name not in seen:
                seen.add(step.name)
                self._uses.update(name.lower() for name in step.inputs)
                caches = (each.cache for each in calls_in(step.arguments) if each.cache)
                waiting += filter(None, (self._steps.get(name.lower()) for name in (*step.inputs, *caches)))

    def _stream(self, wanted: str) -> Stream:
        waiting = [wanted]
        while waiting:
            if waiting[-1].lower() in self._streams:
                waiting.pop()
                continue
            step = self._steps[waiting[-1].lower()]
            with self.program.within(step):
                missing = [name for name in self._inputs(step) if name.lower() not in self._streams]
                if not missing:
                    self._building.add(step.name)
                    self._build(step)
                    self._building.discard(step.name)
                elif self._steps[missing[0].lower()].name in self._building:
                    raise Mistake(f"the steps form a cycle, through '{missing[0]}'")
                else:
                    self._building.add(step.name)
                    waiting.append(missing[0])
        return self._streams[wanted.lower()]

    def _inputs(self, step: Step) -> tuple[str, ...]:
        for name in step.inputs:
            if name.lower() not in self._steps or self._steps[name.lower()].operation == "sink":
                known = (name for each in self.program.steps if each.operation != "sink" for name in each.outputs)
                raise Mistake(f"unknown stream '{name}'", nearest(name, known))
        return step.inputs

    def _begin(self, step: Step, least: int, most: float) -> Building:
        if not least <= len(step.inputs) <= most:
            raise Mistake(f"{step.operation}() takes {least} stream{'s' * (least != 1)}, not {len(step.inputs)}")
        if self._formulas:
            step = step._replace(arguments=tuple(rewritten(each, self._formula) for each in step.arguments))
        return Building(step, [self._stream(name) for name in self._inputs(step)], self)

    def _formula(self, node: Node) -> Node | None:
        return self._formulas.get(node.name) if isinstance(node, Variable) else None

    def _build(self, step: Step) -> None:
        if step.operation in _NOT_BUILT:
            raise NotBuilt(_NOT_BUILT[step.operation], "Give the activity a substitute.")
        own = self.program.builders.get(step.name)
        if not own and step.operation not in _OPERATIONS:
            raise Mistake(f"unknown transformation '{step.operation}'", nearest(step.operation, [*_OPERATIONS, "sink"]))
        build, least, most = Transformation(own, 0, len(step.inputs)) if own else _OPERATIONS[step.operation]
        made = build(building := self._begin(step, least, most))
        building.finish()
        for name, stream in zip(step.outputs, made if isinstance(made, list) else [made], strict=False):
            self._streams[name.lower()] = stream
            if self.uses(name) > 1 or (self.ground.keeps and len(stream.lineage(self.kept)) > _LONGEST_CHAIN):
                self.keep(stream)

    def sink(self, step: Step) -> Sink:
        if step.name not in self._sinks:
            with self.program.within(step):
                sink = sinks.sink(building := self._begin(step, 1, 1))
                building.finish()
            self._sinks[step.name] = sink
        return self._sinks[step.name]

    def _cache(self, name: str) -> Cache:
        step = self._steps.get(name.lower())
        if step is None or step.operation != "sink":
            raise Mistake(f"unknown cache sink '{name}'")
        if step.name not in self._caches:
            if step.name in self._building:
                raise Mistake(f"the cache sink '{name}' depends on itself")
            self._building.add(step.name)
            self._caches[step.name] = sinks.cached(self.sink(step), self)
            self._building.discard(step.name)
        return self._caches[step.name]
