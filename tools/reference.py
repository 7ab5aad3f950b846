"""The pages of docs/reference/ that list the keys of YAML files."""

import datetime as dt
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args

from sqlpipe.adf.activities import ACTIVITIES, NATIVE_ACTIVITIES
from sqlpipe.adf.stores import Store
from sqlpipe.connections.formats import FORMATS
from sqlpipe.connections.http.auth import Auth
from sqlpipe.connections.pool import CONNECTIONS
from sqlpipe.connections.stores import STORES
from sqlpipe.connections.stores.base import StoreSettings
from sqlpipe.project import contracts, exposures, unit_tests
from sqlpipe.project.profiles import TARGET_TYPES
from sqlpipe.runner.activities import Action
from sqlpipe.runner.triggers.times import Length
from sqlpipe.spec import models
from sqlpipe.spec.alerts import AlertSettings, Hook
from sqlpipe.spec.base import Spec
from sqlpipe.spec.datasets import Dataset, FileOptions
from sqlpipe.spec.expressions import Lazy, Leaf
from sqlpipe.spec.freshness import Freshness, Limits
from sqlpipe.spec.pipelines import Block, Parameter
from sqlpipe.spec.registry import Registry
from sqlpipe.spec.services import Paging, ServiceOptions
from sqlpipe.spec.text import TextOptions
from sqlpipe.spec.writes import WriteOptions
from tools import shapes
from tools.keys import Key, Type, keys_of, summary
from tools.markdown import anchor, code, page, table

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_WORDS = {bool: "true or false", int: "number", float: "number", dt.datetime: "time", Any: "any", Lazy: "any"}
_WORDS |= dict.fromkeys((dt.timedelta, Length), "duration") | dict.fromkeys((dict, Mapping), "map")
_STAND_INS: dict[Any, type[Spec]] = {Block: shapes.Activity, Store: shapes.AdfDataset}
_LINKS = {"trigger": "[trigger](triggers.md)", "declared": "[dataset](datasets.md#declared-dataset)"}
_LINKS |= {"connection": "[connection](connections.md)", "target": "[target](connections.md)", "test": "test"}
_LINKS |= {"substitute": "[activity](activities.md)"}


class Section(NamedTuple):
    title: str
    spec: type[Spec] | None
    text: str = ""


def _activity(name: str, action: type[Action]) -> Section:
    text = [summary(action)]
    if action.shorthand and not action.is_map:
        text.append(f"A bare value is its `{action.shorthand}`.")
    if action.outputs:
        text.append(f"Output: {code(*action.outputs)}.")
    return Section(code(name), None if action.is_map else action, " ".join(text))


def _by_class(registry: Registry[Any]) -> Iterator[tuple[list[str], Any, str]]:
    """Each class with its names, and the extra that installs what it needs."""
    for home in dict.fromkeys(registry.built_in.values()):
        names = [name for name, each in registry.built_in.items() if each == home]
        yield names, registry.load(names[0]), home.partition(" ")[2]


def _needs(extra: str) -> str:
    return f" Needs `pip install '.{extra}'`." * bool(extra)


def _connections() -> Iterator[Section]:
    for names, kind, extra in _by_class(CONNECTIONS):
        text = "It can be a target." * (names[0] in TARGET_TYPES) + _needs(extra)
        if options := getattr(kind, "options", ()):
            text += f" A [dataset](datasets.md) on it has a `{kind.place}`, and may have {code(*options)}."
        yield Section(code(*names), kind.Settings, text.strip())
    yield Section("Any store", StoreSettings, "A store is a `files` connection whose `path` is a URL.")
    for names, store, extra in _by_class(STORES):
        text = f"For {code(*(f'{name}://' for name in names))}.{_needs(extra)}"
        yield Section(f"`files` at `{names[0]}://`", store.Settings, text)
    yield Section("Sign-in to an API", Auth)


def _formats() -> str:
    rows = (
        (code(*names), code(extra.strip("[]")), code(*kind.options))
        for names, kind, extra in _by_class(FORMATS)
        if not names[0].startswith("dbt_")
    )
    return table(("`format`, or extension", "Extra", "Its keys; any other is refused"), rows)


def _pages() -> dict[str, tuple[str, str, list[Section]]]:
    variants = [name for name, home in ACTIVITIES.built_in.items() if home != NATIVE_ACTIVITIES.built_in.get(name)]
    return {
        "project": (
            "Project keys",
            "[Projects](../projects.md) and [Alerts](../alerts.md)",
            [
                Section("`sqlpipe.yml`", shapes.Project),
                Section("Profile", shapes.Profile, "Each is under its name in `profiles.yml`."),
                Section("Profile or target", shapes.Shared, "Where both have one, the target's wins."),
                Section("Alert", AlertSettings),
                Section("Alert's URL", Hook, "It may be only the URL."),
            ],
        ),
        "connections": ("Connection keys", "[Connections](../connections.md)", list(_connections())),
        "datasets": (
            "Dataset and format keys",
            "[Projects](../projects.md#datasets), [Files](../files.md) and [Formats](../formats.md)",
            [
                Section("Dataset", Dataset, "It has exactly one of `path`, `table` and `query`."),
                Section("Declared dataset", shapes.Declared, "One that has a name, under `datasets`."),
                Section("Age limits", Limits),
                Section("Formats", None, _formats()),
                Section("File layout", FileOptions),
                Section("Text and values", TextOptions),
                Section("Service dataset", ServiceOptions, "Each [type](connections.md) says which of these it takes."),
                Section("Paging", Paging, "A place is a path in an answer, such as `meta.next`, or `headers.NAME`."),
            ],
        ),
        "models": (
            "Model keys",
            "[Models](../models.md), [Loads](../loads.md) and [Snapshots](../snapshots.md)",
            [
                Section("Model config", shapes.Model),
                Section("Load", WriteOptions, "A model and a copy share these."),
                Section("Seed config", shapes.Seed),
                Section("Snapshot config", shapes.Snapshot),
                Section("Test config", models.TestConfig),
                Section("Source config", shapes.SourceConfig),
                Section("Stored node", models.StoredConfig),
                Section("Hooks", shapes._Hooks),
                Section("YAML beside models", shapes.Properties),
                Section("Catalogue of copies", shapes.Copies),
                Section("Model", shapes.ModelEntry),
                Section("Described node", shapes.Entry),
                Section("Column", shapes.Column),
                Section("Constraint", contracts._Entry),
                Section("Source", shapes.Source),
                Section("Source table", shapes.SourceTable),
                Section("Freshness", Freshness),
                Section("Unit test", unit_tests.Entry),
                Section("Exposure", exposures._Exposure),
            ],
        ),
        "activities": (
            "Pipeline and activity keys",
            "[Pipelines](../pipelines.md)",
            [
                Section("Pipeline", shapes.Pipeline),
                Section("Parameter", Parameter),
                Section("Activity", shapes.Activity, "It also has exactly one of the kinds below."),
                *(_activity(name, NATIVE_ACTIVITIES.load(name)) for name in sorted(NATIVE_ACTIVITIES.built_in)),
            ],
        ),
        "triggers": (
            "Trigger keys",
            "[Triggers](../triggers.md)",
            [
                Section("Any trigger", shapes.AnyTrigger),
                Section("`schedule`", shapes.Schedule),
                Section("`window`", shapes.Window),
                Section("`file`", shapes.Arrival),
            ],
        ),
        "adf": (
            "Keys under `compat: adf`",
            "[ADF exports](../adf.md#import)",
            [
                *(_activity(name, ACTIVITIES.load(name)) for name in sorted(variants)),
                Section("ADF dataset", shapes.AdfDataset, "An activity may give these beside `dataset` and `with`."),
            ],
        ),
    }


def _duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS.items() if seconds % each[1] == 0), ("second", 1))
    return f"{seconds / size:g} {unit}{'s' * (seconds != size)}"


def _default(key: Key) -> str:
    value = key.default.total_seconds() if isinstance(key.default, dt.timedelta) else key.default
    if key.is_required:
        return "required"
    if isinstance(value, bool):
        return code(str(value).lower())
    if isinstance(value, int | float):
        return _duration(value) if value and (key.type.is_seconds or value is not key.default) else f"{value:.15g}"
    return code(value) if isinstance(value, str) else code(*value) if isinstance(value, tuple) else ""


class _Writer:
    def __init__(self) -> None:
        self.pages = _pages()
        self._links: dict[Any, str] = {}
        for name, (_, _, sections) in self.pages.items():
            for title, spec, _ in sections:
                words = title if title.startswith(("ADF", "YAML")) else title[0].lower() + title[1:]
                self._links.setdefault(spec, f"[{words}]({name}.md#{anchor(title)})")

    def _takes(self, kind: Type, *, is_brief: bool = False) -> str:
        if made := kind.mark(shapes.Made):
            return _LINKS[made.name]
        if tree := kind.mark(shapes.Tree):
            return self._links.get(tree.config, "map")
        if kind.origin is Literal:
            return code(*get_args(kind.bare))
        if kind.origin is UnionType:
            forms = dict.fromkeys(
                self._takes(each, is_brief=is_brief or index > 0) for index, each in enumerate(kind.arguments)
            )
            return " or ".join(forms)
        if kind.bare is Block:
            return f"list of {self._links[shapes.Activity]}"
        if kind.origin in (list, tuple, dict, Mapping):
            whole, inner = "list" if kind.origin in (list, tuple) else "map", self._takes(kind.arguments[-1])
            return f"{whole} of {inner.partition(' or ')[0]}" if inner[0] in "[`" and not is_brief else whole
        if kind.spec:
            return "map" if is_brief else self._links.get(_STAND_INS.get(kind.spec, kind.spec), "map")
        if kind.mark(Leaf) is Leaf.CONDITION:
            return "expression"
        return "duration" if kind.is_seconds else _WORDS.get(kind.bare, "text")

    def _nested(self, kind: Type) -> Iterator[type[Spec]]:
        """The types inside it that have no section, and so are listed where they are used."""
        if kind.spec and not any(_STAND_INS.get(each, each) in self._links for each in kind.spec.__mro__[:2]):
            yield kind.spec
        for inner in () if kind.origin is Literal else kind.arguments:
            yield from self._nested(inner)

    def _rows(self, spec: type[Spec], keys: list[Key], prefix: str = "") -> Iterator[tuple[str, ...]]:
        for key in keys:
            others = [other for other, usual in spec.synonyms.items() if usual == key.name]
            meaning = key.description + f" Also written {code(*others)}." * bool(others)
            yield code(prefix + key.name), self._takes(key.type), _default(key), meaning
            for inner in dict.fromkeys(self._nested(key.type)):
                yield from self._rows(inner, list(keys_of(inner)), f"{prefix}{key.name}.")

    def section(self, section: Section) -> Iterator[str]:
        yield f"## {section.title}"
        if section.spec is None:
            yield section.text
            return
        # What a base class has a section for is said there, and only there.
        bases: list[Any] = [base for base in section.spec.__mro__[1:] if base in self._links]
        bases = [base for base in bases if not any(other is not base and issubclass(other, base) for other in bases)]
        said = {(key.name, key.owner) for base in bases for key in keys_of(base)}
        also = f" It takes the keys of {' and '.join(self._links[base] for base in bases)}." * bool(bases)
        yield (section.text + also).strip()
        if keys := [key for key in keys_of(section.spec) if (key.name, key.owner) not in said]:
            yield table(("Key", "Takes", "Default", "Meaning"), self._rows(section.spec, keys))


def files() -> dict[str, str]:
    writer = _Writer()
    return {
        f"{name}.md": page(title, topics, (part for section in sections for part in writer.section(section)))
        for name, (title, topics, sections) in writer.pages.items()
    }
