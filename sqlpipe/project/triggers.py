"""Reads triggers, from a pipeline's own file, any other YAML file, or an ADF export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sqlpipe.load.state import digest
from sqlpipe.project import yaml
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.datasets import Named
from sqlpipe.project.functions import UNSET
from sqlpipe.project.trees import Trees
from sqlpipe.runner.history import History
from sqlpipe.runner.triggers import files, positions
from sqlpipe.runner.triggers.kinds import Arrival, Rule, Schedule, Trigger, Watcher, Window
from sqlpipe.runner.triggers.lanes import declared
from sqlpipe.spec.base import Spec, Text, fields_by_key
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, unknown
from sqlpipe.spec.expressions import Leaf, evaluate, references
from sqlpipe.spec.pipelines import Pipeline
from sqlpipe.spec.runs import Run
from sqlpipe.spec.tables import free_name
from sqlpipe.sql.taint import Trusted

_KINDS: dict[str, type[Rule]] = {
    "schedule": Schedule,
    "window": Window,
    "file": Arrival,
    "recurrence": Schedule,
    "blobs": Arrival,
}
_APART = ("parameters", "pipelines", "file", "blobs")
_FACTS = ("type", "name", "scheduled_at")


class _Call(Spec):
    name: Text
    """The pipeline."""
    parameters: dict[str, Any] = {}
    """Its parameters, over the trigger's own."""


def read(catalog: ProjectCatalog) -> tuple[list[Trigger], Problems]:
    """The triggers that could be read, and what is wrong with the others. No pipeline is read."""
    reader = _Reader(catalog)
    for owner, (tree, place) in catalog.trigger_documents(reader.problems):
        with reader.problems.gather():
            for entry, spot in yaml.entries(tree.get("triggers"), place / "triggers", "'triggers'"):
                is_adf = tree.get("compat") == "adf"
                # A factory's stopped triggers are often unfinished, and start nothing.
                is_shelved = is_adf and isinstance(entry, dict) and entry.get("enabled") is False
                with (Problems() if is_shelved else reader.problems).gather(spot):
                    reader.read(entry, spot, owner, is_adf=is_adf)
    found = _named(reader.found, reader.problems)
    reader.problems.extend(_dependency_problems(found))
    return found, reader.problems


class _Reader:
    def __init__(self, catalog: ProjectCatalog) -> None:
        self.catalog, self.problems, self.found = catalog, Problems(), list[Trigger]()

    def read(self, entry: Any, place: Place, owner: str | None, *, is_adf: bool) -> None:
        entry = yaml.mapping(entry, place, "a trigger")
        trees = self.catalog.compat.language.trees if is_adf else self.catalog.trees
        if "unsupported" in entry:
            raise SqlpipeError(str(entry["unsupported"]), hint="Stop the trigger, or replace it with another kind.")
        key = _kind_of(entry, place)
        settings = {name: value for name, value in entry.items() if name not in _APART}
        rule = _KINDS[key].parse(settings if is_adf else trees.render(settings, place), place)
        watcher = self._watcher(key, entry[key], place / key)
        shared = yaml.mapping(entry.get("parameters"), place / "parameters", "'parameters'")
        for call, spot in self._calls(entry.get("pipelines"), place, owner):
            with self.problems.gather(spot):
                if not owner:
                    call = call.model_copy(update={"name": self._pipeline_name(call.name, rule, is_adf=is_adf)})
                given = _compiled(trees, shared, place) | _compiled(trees, call.parameters, spot)
                timing = digest(rule.timing, entry[key] if watcher else None)
                fingerprint = f"{timing} {digest(sorted((shared | call.parameters).items()))}"
                self.found.append(Trigger(rule.name or "", call.name, rule, given, place, fingerprint, watcher, is_adf))

    def _pipeline_name(self, name: str, rule: Rule, *, is_adf: bool) -> str:
        if name in self._pipelines or not rule.enabled:
            return name
        if is_adf and (same := [each for each in self._pipelines if each.lower() == name.lower()]):
            return same[0]
        raise unknown("pipeline", name, self._pipelines)

    @cached_property
    def _pipelines(self) -> set[str]:
        return set(self.catalog.pipeline_names)

    def _watcher(self, key: str, tree: Any, place: Place) -> Watcher | None:
        if key == "blobs":
            from sqlpipe.adf.blobs import Blobs

            return Blobs.parse(tree, place).files
        if key != "file":
            return None
        use, anything = self.catalog.trees.readers[Leaf.DATASET](tree, place), {}
        if isinstance(use, Named):
            declaration = self.catalog.datasets[str(evaluate(use.name, {}))]
            values = declaration.arguments({}, self.catalog.vars.for_dataset)
            anything = {name: Trusted("*") for name, value in values.items() if value is UNSET}
        dataset = use.evaluate({"params": anything})
        if dataset.path is None:
            raise SqlpipeError("a 'file' trigger needs a dataset that has a 'path'", place)
        if "[*]" in dataset.path.pattern:
            hint = "Leave the parameter out, or give the trigger a 'path' of its own that has the wildcard."
            raise SqlpipeError(
                f"the * in '{dataset.path.text}' comes from a value, so it matches only a *", place, hint
            )
        if dataset.connection and dataset.connection not in self.catalog.target.connections:
            raise unknown("connection", dataset.connection, self.catalog.target.connections, place)
        return partial(files.of_dataset, dataset)

    def _calls(self, tree: Any, place: Place, owner: str | None) -> Iterator[tuple[_Call, Place]]:
        if owner and tree:
            hint = "Move the trigger to a YAML file that has no 'activities'."
            raise SqlpipeError("a trigger in a pipeline's file starts only that pipeline", place / "pipelines", hint)
        if owner:
            yield _Call.model_construct(name=owner), place
        elif not tree:
            raise SqlpipeError("'pipelines' is required", place, "List the pipelines that this trigger starts.")
        else:
            for each, spot in yaml.entries(
                [tree] if isinstance(tree, str) else tree, place / "pipelines", "'pipelines'"
            ):
                yield _Call.parse(each if isinstance(each, dict) else {"name": each}, spot), spot


def _compiled(trees: Trees, parameters: dict[str, Any], place: Place) -> dict[str, Any]:
    return {name: trees.values(tree, place / "parameters" / name) for name, tree in parameters.items()}


def _kind_of(entry: dict[str, Any], place: Place) -> str:
    keys = [key for key in _KINDS if entry.get(key) not in (None, "")]
    known = {*_APART, *_KINDS, *(name for key in keys or _KINDS for name in fields_by_key(_KINDS[key]))}
    Problems(unknown("key", key, known, place / key) for key in entry if key not in known).refuse()
    if len(keys) != 1:
        raise SqlpipeError("a trigger needs exactly one of 'schedule', 'window' and 'file'", place)
    return keys[0]


def _named(triggers: Sequence[Trigger], problems: Problems) -> list[Trigger]:
    """One with no name is called by its kind, and a number if its pipeline has more."""
    taken, found = defaultdict[str, dict[str, Trigger]](dict), []
    for trigger in sorted(triggers, key=lambda each: not each.name):
        names = taken[trigger.pipeline]
        if (first := names.get(trigger.name)) and first.place != trigger.place:
            message = f"the pipeline '{trigger.pipeline}' also has a trigger '{trigger.name}' at {first.place}"
            problems.add(message, trigger.place, "Rename one.")
            continue
        found.append(replace(trigger, name=trigger.name or free_name(trigger.rule.kind, names)))
        names[found[-1].name] = trigger
    return found


def _dependency_problems(triggers: Sequence[Trigger]) -> Iterator[SqlpipeError]:
    windows = [(each, each.rule) for each in triggers if isinstance(each.rule, Window)]
    names, needs = {each.name: each for each, _ in windows}, defaultdict[str, set[str]](set)
    for trigger, rule in windows:
        for need in (need for need in rule.depends_on if rule.enabled and need.trigger not in (None, trigger.name)):
            if need.trigger not in names:
                yield unknown("window trigger", need.trigger, names, trigger.place / "depends_on")
            elif need.offset.total_seconds() >= 0:
                needs[trigger.name].add(need.trigger)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield SqlpipeError(f"these triggers wait for each other: {' -> '.join(cycle)}", names[cycle[0]].place)


def problems_of(trigger: Trigger, pipeline: Pipeline) -> Iterator[SqlpipeError]:
    """What would be wrong with the trigger's parameters, whenever it fired."""
    given, place = declared(trigger, pipeline), trigger.place / "parameters"
    for name in given.keys() - pipeline.parameters.keys():
        yield unknown(f"parameter of '{pipeline.name}':", name, pipeline.parameters, place / name)
    for name in (name for name, each in pipeline.parameters.items() if each.required and name not in given):
        hint = f'Give it one, as in `parameters: {{{name}: "{{{{ trigger.scheduled_at }}}}"}}`.'
        yield SqlpipeError(f"the trigger gives no value for the parameter '{name}' of '{pipeline.name}'", place, hint)
    facts = (*_FACTS, *trigger.rule.facts)
    for root, member, spot, _ in () if trigger.is_adf else references(dict(given)):
        if root not in ("trigger", "run", "ref", "source", "dataset"):
            yield SqlpipeError(
                f"'{root}' is not defined here", spot, "A trigger's parameters can read `trigger` and `run`."
            )
        elif root == "trigger" and member not in (None, *facts) and not hasattr(dict, member or ""):
            yield unknown(f"member of a {trigger.rule.kind} trigger:", member, facts, spot)


def all_problems(catalog: ProjectCatalog) -> Problems:
    """For `check`: those of reading them, and of each one's parameters."""
    found, problems = read(catalog)
    for trigger in (each for each in found if each.rule.enabled):
        with Problems().gather():
            problems.extend(problems_of(trigger, catalog.read_pipeline(trigger.pipeline)[0]))
    return problems


def of_run(catalog: ProjectCatalog, history: History, run: Run) -> Trigger | None:
    """The trigger that started a run, as it is now."""
    found = read(catalog)[0]
    known = zip(found, positions.find(history.store, run.target, found), strict=True)
    return next((each for each, at in known if at and run.firing and at.number == run.firing.trigger_id), None)
