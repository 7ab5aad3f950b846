"""Reads a pipeline's YAML."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from pydantic import Field

from sqlpipe.project import yaml
from sqlpipe.project.trees import Reader, Trees
from sqlpipe.runner.activities import Action
from sqlpipe.runner.activities.basics import Output
from sqlpipe.spec.base import Spec, Text, fields_by_key
from sqlpipe.spec.errors import Place, Problems, SqlpipeError, nearest, unknown
from sqlpipe.spec.expressions import Deferred, Expression, Leaf
from sqlpipe.spec.pipelines import CONDITIONS, Activity, Block, Needs, Parameter, Pipeline, Policy
from sqlpipe.spec.registry import Registry
from sqlpipe.spec.runs import Status

_COMMON_KEYS = ("name", "depends_on", "description", *Policy.model_fields)
_SECTIONS = ("activities", "on_success", "on_failure")
_IMPLIED_TYPES = {bool: "boolean", int: "integer", yaml.TypedNumber: "number", list: "list", dict: "object"}


class _Header(Spec):
    compat: Literal["adf"] | None = None
    """`adf` means ADF's expressions, parallel start, outputs and rule for the final status."""
    description: Text = ""
    """Shown by `docs`."""
    annotations: Any = None
    """Any notes of your own."""
    concurrency: int | None = Field(default=None, ge=1, le=256)
    """How many runs go at once, by default 1. A further one is `Queued`. A child that its caller waits for is not
    counted."""
    parameters: Any = None
    """What a run is given, by name, or a list of required names. `limit: 10` is short for a default."""
    variables: dict[str, Any] = {}
    """Names, and their first values."""
    datasets: Any = None
    """Datasets by name, for the whole project."""
    alerts: Any = None
    """Whom to tell of this pipeline's runs."""
    triggers: Any = None
    """When `sqlpipe tick` starts it."""
    activities: Any = None
    """Its steps. Each follows the one above it, unless it has `depends_on`."""
    on_success: Any = None
    """Activities that run after a success."""
    on_failure: Any = None
    """Activities that run after a failure, and can read `error`."""


@dataclass(frozen=True)
class Language:
    """How a pipeline's values and activities are written."""

    trees: Trees
    activities: Registry[type[Action]]
    types: Mapping[str, str] = field(default_factory=dict)
    """Other names for kinds of activity, in lower case, by which a substitute may name them."""
    is_adf: bool = False


class PipelineReader:
    def __init__(
        self,
        language: Language,
        problems: Problems,
        files: Mapping[Leaf, Reader],
        substitutes: Mapping[str, yaml.Document],
        native: "PipelineReader | None" = None,
    ) -> None:
        """`files` reads the settings that name one. `native` reads the substitutes, which are always in Jinja."""
        self.language, self.problems, self.substitutes, self.native = language, problems, substitutes, native or self
        readers = {Leaf.BLOCK: self._block, Leaf.BLOCKS: self._blocks, Leaf.DATASETS: self._datasets, **files}
        self.trees = language.trees.with_readers(readers)

    def read(self, name: str, document: yaml.Document) -> Pipeline:
        tree, place = document
        header, variables, blocks = _Header(), {}, dict.fromkeys(_SECTIONS, Block())
        with self.problems.gather():
            header = _Header.parse(tree, place)
        with self.problems.gather():
            variables = self.trees.values(
                yaml.mapping(tree.get("variables"), place / "variables", "'variables'"), place / "variables"
            )
        for section in _SECTIONS:
            with self.problems.gather():
                blocks[section] = self._block(tree.get(section), place / section)
        appends = (activity for block in blocks.values() for activity in block.walk() if activity.kind == "append")
        variables = {name: [] for activity in appends for name in activity.settings.tree.get("values", ())} | variables
        parameters = self._parameters(tree.get("parameters"), place / "parameters")
        is_adf = self.language.is_adf
        concurrency = header.concurrency or (None if is_adf else 1)
        return Pipeline(
            name, place, header.description, parameters, variables, **blocks, concurrency=concurrency, is_adf=is_adf
        )

    def _parameters(self, tree: Any, place: Place) -> dict[str, Parameter]:
        parameters = {}
        with self.problems.gather():
            listed = (
                dict.fromkeys(map(str, tree)) if isinstance(tree, list) else yaml.mapping(tree, place, "'parameters'")
            )
            for name, entry in listed.items():
                parameters[name] = Parameter(required=True)
                with self.problems.gather(place / name):
                    parameters[name] = self._parameter(name, entry, place / name)
        return parameters

    def _parameter(self, name: str, entry: Any, place: Place) -> Parameter:
        if not isinstance(entry, dict):
            entry = {} if entry is None else {"default": entry}
        implied = {"required": "default" not in entry, "type": _IMPLIED_TYPES.get(type(entry.get("default")))}
        parameter = Parameter.parse(implied | entry, place)
        default = self.trees.values(entry.get("default"), place / "default")
        if not isinstance(default, Expression | dict | list):
            parameter.convert(name, default)
        return parameter.model_copy(update={"default": default})

    def _datasets(self, tree: Any, place: Place) -> dict[str, Any]:
        named = yaml.mapping(tree, place, "'datasets'")
        return {name: self.trees.readers[Leaf.DATASET](each, place / name) for name, each in named.items()}

    def _blocks(self, tree: Any, place: Place) -> dict[str, Block]:
        return {
            case: self._block(entries, place / case) for case, entries in yaml.mapping(tree, place, "'cases'").items()
        }

    def _block(self, tree: Any, place: Place) -> Block:
        entries = list(yaml.entries(tree, place, f"'{place.path[-1]}'"))
        names = [str(entry.get("name") or "") if isinstance(entry, dict) else "" for entry, _ in entries]
        known, activities = set(names), dict[str, Activity]()
        for index, (entry, spot) in enumerate(entries):
            with self.problems.gather(spot):
                entry = yaml.mapping(entry, spot, "an activity")
                name = _checked_name(names[index], activities, spot)
                needs = {names[index - 1]: None} if index and names[index - 1] and not self.language.is_adf else {}
                with self.problems.gather(spot / "depends_on"):
                    needs = (
                        needs
                        if entry.get("depends_on") is None
                        else _needs(entry["depends_on"], known, spot / "depends_on")
                    )
                activity = self._substituted(name, entry, needs, spot) or self._activity(name, entry, needs, spot)
                activities[name] = replace(activity, written=entry)
        try:
            TopologicalSorter({name: activity.needs for name, activity in activities.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            hint = "An activity without 'depends_on' follows the one above it."
            self.problems.add(f"these activities form a cycle: {' -> '.join(cycle)}", activities[cycle[0]].place, hint)
        return Block(*activities.values(), judges_leaves=self.language.is_adf)

    def _substituted(self, name: str, entry: dict[str, Any], needs: Needs, place: Place) -> Activity | None:
        """What the target runs in the activity's place, by its name or else by its type."""
        kind = next((key for key in entry if key not in _COMMON_KEYS), "")
        stated = (
            entry[kind].get("type") if kind in ("external", "unsupported") and isinstance(entry[kind], dict) else None
        )
        by_type = (
            key for key in self.substitutes if key in (kind, stated) or self.language.types.get(key.lower()) == kind
        )
        key = name if name in self.substitutes else next(by_type, None)
        if key is None or kind == "inactive":
            return None
        tree, spot = self.substitutes[key]
        if tree.keys() == {"output"}:
            settings = self.native.trees.settings(Output, tree, spot, self.problems)
            return Activity(name, "substitute", settings, Deferred(Policy, {}, spot), needs, place, is_substitute=True)
        return replace(self.native._activity(name, tree, needs, spot), is_substitute=True)

    def _activity(self, name: str, entry: dict[str, Any], needs: Needs, place: Place) -> Activity:
        activities = self.language.activities
        if isinstance(refused := entry.get("unsupported"), dict):
            self.problems.add(str(refused.get("reason")), place)
            return Activity(name, "unsupported", Deferred(Output, {}, place), Deferred(Policy, {}, place), needs, place)
        others = [key for key in entry if key not in _COMMON_KEYS]
        kinds = [key for key in others if key in activities]
        kind, tree = "log", {}
        policy = self.trees.settings(
            Policy, {key: entry[key] for key in entry if key in Policy.model_fields}, place, self.problems
        )
        # A stand-in takes the place of an activity that cannot be read, so that references to it are still checked.
        action = activities.load("set")
        if len(kinds) > 1 or not others:
            hint = f"Give it exactly one of: {', '.join(kinds or activities)}."
            self.problems.add(f"'{name}' says {'more than one thing' if kinds else 'nothing'} to do", place, hint)
        elif kinds:
            with self.problems.gather():
                action, kind, tree = activities.load(kinds[0], place / kinds[0]), kinds[0], entry[kinds[0]]
        for key in (key for key in others if key not in kinds):
            belongs_inside = kinds and key in fields_by_key(action)
            hint = (
                f"Indent it under '{kind}'."
                if belongs_inside
                else nearest(key, _COMMON_KEYS if kinds else (*activities, *_COMMON_KEYS))
            )
            self.problems.add(f"unknown key '{key}'", place / key, hint)
        spot = place / kind
        names_dataset = (
            isinstance(tree, dict)
            and action.shorthand in ("of", "from")
            and bool(tree.keys() & {"path", "table", "dataset"})
        )
        if action.shorthand and tree is not None and (action.is_map or names_dataset or not isinstance(tree, dict)):
            tree, spot = {action.shorthand: tree}, _Shorthand(spot.file, spot.path, spot.lines, spot)
        return Activity(name, kind, self.trees.settings(action, tree, spot, self.problems), policy, needs, place)


@dataclass(frozen=True)
class _Shorthand(Place):
    """The place of settings whose one key was left unsaid, so that the key's own place is this one."""

    whole: Place = field(default=Place(""))

    def __truediv__(self, key: str | int) -> Place:
        return self.whole

    def __str__(self) -> str:
        return str(self.whole)


def _checked_name(name: str, earlier: dict[str, Activity], place: Place) -> str:
    if not name:
        raise SqlpipeError("an activity needs a 'name'", place, "Add `name:` to it.")
    if name in earlier:
        raise SqlpipeError(f"the name '{name}' is also used at {earlier[name].place}", place / "name", "Rename one.")
    if set(name) & set("/[]#"):
        raise SqlpipeError("an activity's name cannot hold /, [, ] or #", place / "name", "Rename it.")
    return name


def _needs(tree: Any, known: set[str], place: Place) -> dict[str, Any]:
    problems, needs = Problems(), dict[str, frozenset[Status] | None]()
    listed = tree if isinstance(tree, list) else [tree]
    pairs = [pair for item in listed for pair in (item.items() if isinstance(item, dict) else [(str(item), None)])]
    for name, conditions in pairs:
        if name not in known:
            problems.append(unknown("activity beside this one:", name, known - {""}, place))
        words = [str(word).lower() for word in (conditions if isinstance(conditions, list) else [conditions]) if word]
        problems.extend(
            unknown("condition", word, CONDITIONS, place / name) for word in words if word not in CONDITIONS
        )
        needs[name] = frozenset().union(*(CONDITIONS.get(word, ()) for word in words)) if words else None
    problems.refuse()
    return needs
