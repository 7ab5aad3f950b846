"""Checks, before a pipeline runs, that every name it reads will be there when it is read."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sqlpipe.spec.errors import SqlpipeError, nearest, unknown
from sqlpipe.spec.expressions import Reference, references
from sqlpipe.spec.pipelines import Activity, Block, Pipeline
from sqlpipe.spec.runs import Status

_ALWAYS = frozenset({"params", "variables", "activities", "run", "trigger", "ref", "source", "dataset"})
_MEMBERS = {
    "run": ("id", "first_id", "pipeline", "target", "started_at", "path", "caller"),
    "trigger": ("type", "name", "scheduled_at", "start", "end", "path"),
    "error": ("message", "activity", "path"),
}
_OUT_OF_PLACE = {
    "item": "It exists inside 'for_each', and in a filter's condition.",
    "error": "It exists in 'on_failure', and in an activity that depends on a failure.",
}


@dataclass(frozen=True)
class _View:
    """What one activity can see."""

    roots: frozenset[str]
    finished: Mapping[str, Activity]


class _Finished(Mapping[str, Activity]):
    """The activities of a block that must have ended before one starts, found as they are asked for."""

    def __init__(self, shown: Mapping[str, tuple[int, Activity]], above: int) -> None:
        self._shown, self._above = shown, above

    def __getitem__(self, name: str) -> Activity:
        owners, activity = self._shown[name]
        if not owners & self._above:
            raise KeyError(name)
        return activity

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._shown if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def problems_of(pipeline: Pipeline) -> Iterator[SqlpipeError]:
    return _Checker(pipeline).problems()


def _exposed(activities: Iterable[Activity]) -> Iterator[Activity]:
    """These, and those inside them whose outputs outlast them. A `for_each` keeps its own."""
    for activity in activities:
        yield activity
        for block in activity.blocks if activity.kind != "for_each" else ():
            yield from _exposed(block.activities)


class _Checker:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.everywhere = {activity.name for activity in pipeline.walk()}
        assigned = (activity.settings.tree.get("values") for activity in pipeline.walk() if activity.kind == "set")
        self.is_open = False
        """Whether a `set` computes its names, so that any variable may exist."""
        self.variables = set(pipeline.variables)
        self.names: dict[str, Collection[str]] = {
            "params": pipeline.parameters,
            "variables": self.variables,
            "activities": self.everywhere,
        }
        for values in assigned:
            self.variables.update(values if isinstance(values, dict) else ())
            self.is_open |= not isinstance(values, dict)

    def problems(self) -> Iterator[SqlpipeError]:
        pipeline = self.pipeline
        defaults = [parameter.default for parameter in pipeline.parameters.values()]
        yield from self._check(defaults, _View(frozenset({"params", "trigger"}), {}))
        yield from self._check(dict(pipeline.variables), _View(frozenset({"params", "run", "trigger"}), {}))
        yield from self._block(pipeline.activities, _View(_ALWAYS, {}))
        finished = {activity.name: activity for activity in _exposed(pipeline.activities.activities)}
        yield from self._block(pipeline.on_success, _View(_ALWAYS, finished))
        yield from self._block(pipeline.on_failure, _View(_ALWAYS | {"error"}, finished))

    def _block(self, block: Block, around: _View) -> Iterator[SqlpipeError]:
        by_name = {activity.name: activity for activity in block.activities}
        bits = {name: 1 << index for index, name in enumerate(by_name)}
        shown: dict[str, tuple[int, Activity]] = {}
        for name, activity in by_name.items():
            for inner in _exposed([activity]):
                shown[inner.name] = (shown.get(inner.name, (0,))[0] | bits[name], inner)
        needs = {name: activity.needs.keys() & by_name.keys() for name, activity in by_name.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            return
        # What lies above each activity is a bit mask, since sets would take the square of a long chain.
        above = dict.fromkeys(by_name, 0)
        for name in order:
            for need in needs[name]:
                above[name] |= above[need] | bits[need]
        for name, activity in by_name.items():
            follows_failure = any(
                allowed is not None and Status.FAILED in allowed for allowed in activity.needs.values()
            )
            roots = around.roots | {"error"} if follows_failure else around.roots
            yield from self._activity(activity, _View(roots, ChainMap(_Finished(shown, above[name]), around.finished)))  # type: ignore[arg-type]

    def _activity(self, activity: Activity, view: _View) -> Iterator[SqlpipeError]:
        with_item = replace(view, roots=view.roots | {"item"})
        yield from self._check(activity.policy, view)
        for key, tree in activity.settings.tree.items():
            if (activity.kind, key) == ("until", "condition"):
                body = {inner.name: inner for inner in _exposed([activity]) if inner is not activity}
                yield from self._check(tree, replace(view, finished=ChainMap(body, view.finished)))  # type: ignore[arg-type]
            else:
                yield from self._check(tree, with_item if (activity.kind, key) == ("filter", "condition") else view)
        for block in activity.blocks:
            yield from self._block(block, with_item if activity.kind == "for_each" else view)

    def _check(self, tree: Any, view: _View) -> Iterator[SqlpipeError]:
        return filter(None, (self._problem(reference, view) for reference in references(tree)))

    def _problem(self, reference: Reference, view: _View) -> SqlpipeError | None:
        root, member, place, detail = reference
        if self.pipeline.is_adf:
            if root in ("globals", "linked_service"):
                return None
            if member not in (names := self.names.get(root, ())):
                member = next((name for name in names if name.lower() == str(member).lower()), member)
        if root not in view.roots:
            spelled = next((f"Write {owner}.{root}" for owner, names in self.names.items() if root in names), "")
            hint = _OUT_OF_PLACE.get(root) or spelled or nearest(root, view.roots)
            return None if member else SqlpipeError(f"'{root}' is not defined here", place, hint)
        if member is None or hasattr(dict, member):
            return None
        if root == "activities":
            return self._activity_problem(member, detail, reference, view)
        known = None if root == "variables" and self.is_open else self.names.get(root, _MEMBERS.get(root))
        what = {"params": "parameter", "variables": "variable"}.get(root, f"member of '{root}':")
        return None if known is None or member in known else unknown(what, member, known, place)

    def _activity_problem(self, name: str, key: str | None, reference: Reference, view: _View) -> SqlpipeError | None:
        if name not in self.everywhere:
            return unknown("activity", name, self.everywhere, reference.place)
        if name not in view.finished:
            hint = "Move this below it, or add it to 'depends_on'. From inside a 'for_each', append to a variable."
            return SqlpipeError(f"the activity '{name}' cannot have run yet when this is read", reference.place, hint)
        outputs = view.finished[name].settings.spec.outputs
        if key is None or outputs is None or key in (*outputs, "error") or hasattr(dict, key):
            return None
        return unknown(f"output of '{name}':", key, outputs, reference.place)
