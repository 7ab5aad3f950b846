"""JSON Schemas of a project's YAML files. They are of draft 7, the latest that every editor reads."""

import datetime as dt
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import UnionType
from typing import Any, Literal, get_args

from sqlpipe.adf.activities import ACTIVITIES, NATIVE_ACTIVITIES
from sqlpipe.adf.stores import Store
from sqlpipe.adf.translate.activities import SQL_FILE
from sqlpipe.connections.files import FilesSettings
from sqlpipe.connections.pool import CONNECTIONS
from sqlpipe.connections.stores import STORES
from sqlpipe.dbt import checks
from sqlpipe.project.profiles import TARGET_TYPES
from sqlpipe.project.triggers import _KINDS
from sqlpipe.runner.activities import Action
from sqlpipe.spec.base import Spec
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import Lazy, Leaf
from sqlpipe.spec.models import TestConfig
from sqlpipe.spec.pipelines import Block
from tools import shapes
from tools.keys import Type, is_reshaped, keys_of, summary

Schema = dict[str, Any]
DEFINITIONS = "definitions.json"
_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_HIDDEN = {"doNotSuggest": True}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_LISTS = (list, tuple)
_WORDS = ("yes", "no", "on", "off", "true", "false")


def _any(*schemas: Schema) -> Schema:
    members = [each for schema in schemas for each in (schema["anyOf"] if schema.keys() == {"anyOf"} else [schema])]
    return {} if {} in members else members[0] if len(members) == 1 else {"anyOf": members}


def _text(pattern: str, expected: str) -> Schema:
    return {"type": "string", "pattern": pattern, "patternErrorMessage": f"Expected {expected}."}


def _described(schema: Schema, description: str) -> Schema:
    """Draft 7 passes over whatever stands beside a reference."""
    return {"description": description} | ({"allOf": [schema]} if "$ref" in schema else schema)


def _object(properties: Schema, required: Iterable[str] = (), others: Schema | bool = False) -> Schema:
    needed = {"required": names} if (names := list(required)) else {}
    return {"type": "object", "properties": properties, **needed, "additionalProperties": others}


def _needs(how: str, names: Sequence[str], amount: str) -> Schema:
    """Said by way of `if`, since an editor would otherwise offer to write the first of them."""
    refusal = {"type": "null", "errorMessage": f"Give {amount} of: {', '.join(names)}."}
    return {"if": {how: [{"required": [name]} for name in names]}, "else": refusal}


def _one_of(*names: str) -> Schema:
    return _needs("oneOf", names, "exactly one")


def _some(*names: str) -> Schema:
    return _needs("anyOf", names, "one")


def _when(key: str, value: str, then: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then}


class Schemas:
    """Of what is written in one language of expressions: Jinja, or ADF's."""

    def __init__(self, definitions: dict[str, Schema], *, is_adf: bool = False) -> None:
        self._definitions, self._is_adf = definitions, is_adf

    def _named(self, name: str, make: Callable[[], Schema]) -> Schema:
        name = "adf-" * self._is_adf + name
        if name not in self._definitions:
            self._definitions[name] = {}  # It may hold itself.
            self._definitions[name] = make()
        return {"$ref": f"#/definitions/{name}"}

    def _template(self) -> Schema:
        if not self._is_adf:
            return self._named("template", lambda: _text(r"\{[{%]", "a value of this key's type, or a {{ template }}"))
        others = (_object({SQL_FILE: _TEXT}, [SQL_FILE]), _object({"linked_service": _TEXT, "with": {}}, ["with"]))
        expression = _text(r"^@|@\{", "a value of this key's type, or an @expression")
        return self._named("template", lambda: _any(expression, *(each | _HIDDEN for each in others)))

    def _unset(self) -> Schema:
        return self._named("unset", lambda: {"type": ["null", "string"], "maxLength": 0, **_HIDDEN})

    def value(self, kind: Type, *, templated: bool) -> Schema:
        templated = templated and shapes.FIXED not in kind.marks
        is_fixed = kind.bare is Block or kind.mark(Leaf) is Leaf.BLOCKS or kind.mark(shapes.Made)
        literal = self._literal(kind, templated)
        if literal == _TEXT and not self._is_adf:
            return literal
        return _any(literal, self._template()) if templated and not is_fixed else literal

    def _literal(self, kind: Type, templated: bool) -> Schema:
        if made := kind.mark(shapes.Made):
            return self._named(made.name, getattr(self, made.name))
        if tree := kind.mark(shapes.Tree):
            return self._tree(tree.config)
        if kind.bare is Block:
            return {"type": "array", "items": self._named("activity", self.activity)}
        if kind.bare in (Dataset, Store):
            return self._named("use", self.use)
        if kind.spec:
            return _any(self.spec(kind.spec), *[_TEXT] * (kind.has_short_form or is_reshaped(kind.spec)))
        if kind.origin is Literal:
            return _any({"enum": list(get_args(kind.bare))}, *[_TEXT] * kind.has_short_form)
        inner = [self.value(each, templated=templated) for each in kind.arguments]
        if kind.origin is UnionType:
            return _any(*inner)
        if kind.origin in _LISTS:
            short = [_TEXT, inner[0]] if kind.has_short_form and inner[0] != _TEXT else [_TEXT] * kind.has_short_form
            return _any({"type": "array", "items": inner[0]}, *short)
        if kind.origin in (dict, Mapping):
            return {"type": "object", "additionalProperties": _any(inner[1], {"type": "null"})}
        return self._scalar(kind)

    def _scalar(self, kind: Type) -> Schema:
        if kind.mark(Leaf) is Leaf.CONDITION:
            return {"type": "boolean"}
        if kind.bare in (Any, Lazy):
            return {}
        if kind.is_seconds or kind.bare is dt.timedelta:
            length = _any({"type": "number"}, _text(r"^\s*[-+]?\s*\d", "seconds, or text such as '10 minutes'"))
            named = self._named("length", lambda: length)
            return _any(named, {"type": "object"}) if kind.is_seconds and kind.has_short_form else named
        if kind.bare is bool:
            words = "|".join(spell(word) for word in _WORDS for spell in (str, str.title, str.upper))
            return self._named("boolean", lambda: _any({"type": "boolean"}, _text(f"^({words})$", "true or false")))
        if kind.bare in (int, float):
            bounds = {
                word: getattr(mark, name)
                for mark in kind.marks
                for name, word in _BOUNDS.items()
                if hasattr(mark, name)
            }
            number = {"type": "integer" if kind.bare is int else "number", **bounds}
            return _any(number, self._named("digits", lambda: _text(r"^-?[\d.]+$", "a number")))
        return _TEXT

    def spec(self, spec: type[Spec], beside: Schema | None = None, name: str = "") -> Schema:
        """With the properties `beside` its own, it needs a `name` of its own."""

        def make() -> Schema:
            is_whole = not (issubclass(spec, shapes.PARTIAL) or is_reshaped(spec))
            required = [key.name for key in keys_of(spec) if key.is_required and is_whole]
            spelled = [name for name in required if name in spec.synonyms.values()]
            either = [_some(name, *(key for key, usual in spec.synonyms.items() if usual == name)) for name in spelled]
            schema = _object(self._properties(spec) | (beside or {}), (key for key in required if key not in spelled))
            return {"title": spec.__name__.strip("_"), **schema} | ({"allOf": either} if either else {})

        return self._named(name or f"{spec.__module__.removeprefix('sqlpipe.')}.{spec.__name__}", make)

    def _properties(self, spec: type[Spec]) -> Schema:
        templated, found = not issubclass(spec, shapes.UNRENDERED), {}
        for key in keys_of(spec):
            value = self.value(key.type, templated=templated)
            value = {"type": [*_TEXT["type"], "null"]} if value == _TEXT else _any(value, self._unset())
            found[key.name] = _described(value, key.description)
        others = {other: found.get(usual, {}) | _HIDDEN for other, usual in spec.synonyms.items()}
        return found | {
            key: each for key, each in (dict.fromkeys(spec.inert_keys, _HIDDEN) | others).items() if key not in found
        }

    def _tree(self, config: type[Spec]) -> Schema:
        def make() -> Schema:
            own, folder = self._properties(config), _any(self._tree(config), {"type": "null"})
            # A folder may have the name of a key.
            bare = {key: _any(schema, folder) | _HIDDEN for key, schema in own.items()}
            return _object({f"+{key}": schema for key, schema in own.items()} | bare, others=folder)

        return self._named(f"tree.{config.__name__}", make)

    def use(self) -> Schema:
        if self._is_adf:
            return _any({"type": "string"}, self.spec(shapes.AdfUse))
        name = _text(r"\{[{%]|^(?!.*\.(csv|parquet|json)$)[^/]*$", "a dataset's name. For a file, write {path: ...}")
        return _any(name, self._placed(Dataset), self.spec(shapes.Use))

    def declared(self) -> Schema:
        return self.spec(shapes.AdfDataset) if self._is_adf else self._placed(shapes.Declared)

    def _placed(self, dataset: type[Dataset]) -> Schema:
        """Two places may be given if a template leaves one empty."""
        return {"allOf": [self.spec(dataset), _some("path", "table", "query")]}

    def trigger(self) -> Schema:
        specs = {key: next(each for each in shapes.TRIGGERS if issubclass(each, rule)) for key, rule in _KINDS.items()}
        offered = {key: {"description": self._properties(spec)[key]["description"]} for key, spec in specs.items()}
        chosen = [{"if": {"required": [key]}, "then": self.spec(spec)} for key, spec in specs.items()]
        return {"type": "object", "properties": offered, "allOf": [*chosen, _one_of(*specs)]}

    def _kinds(self) -> Schema:
        registry = ACTIVITIES if self._is_adf else NATIVE_ACTIVITIES
        actions = {name: registry.load(name) for name in registry.built_in}
        return {name: _described(self._settings(action), summary(action)) for name, action in actions.items()}

    def _settings(self, action: type[Action]) -> Schema:
        short = (key.type for key in keys_of(action) if key.name == action.shorthand)
        forms = [self.value(kind, templated=True) for kind in short]
        if action.is_map:
            return forms[0]
        is_optional = not any(key.is_required for key in keys_of(action))
        return _any(self.spec(action), *forms, *[{"type": "null"}] * is_optional)

    def activity(self) -> Schema:
        kinds = self._kinds()
        return _object(self._properties(shapes.Activity) | kinds, ["name"]) | _one_of(*kinds)

    def substitute(self) -> Schema:
        kinds = self._kinds() | {"output": {"description": "What the activity gives, with nothing run."}}
        return _object(self._properties(shapes.Activity) | kinds) | _one_of(*kinds)

    def test(self) -> Schema:
        """A name, or a name with its arguments. A project or package may have tests of its own."""
        config = _described(self.spec(TestConfig), "The test's settings.")
        given = {"type": ["object", "null"], "properties": {"config": config}}
        named = {"type": "object", "properties": dict.fromkeys(checks.NAMES, given), "maxProperties": 1}
        return _any({"enum": list(checks.NAMES)}, {"type": "string"}, named, given | {"required": ["test_name"]})

    def connection(self, types: Iterable[str] = CONNECTIONS.built_in, role: str = "connection") -> Schema:
        beside: Schema = {"type": {}} | (self._properties(shapes.Shared) if role == "target" else {})

        def settings(name: str) -> Schema:
            specs = [CONNECTIONS.load(name).Settings]
            if specs == [FilesSettings]:
                specs += dict.fromkeys(STORES.load(scheme).Settings for scheme in STORES.built_in)
            return _any(*(self.spec(spec, beside, f"{role}.{spec.__name__}") for spec in specs))

        kind = _described(
            _any({"enum": list(types)}, self._template()), "The kind of system. It decides the other keys."
        )
        chosen = [_when("type", name, settings(name)) for name in types]
        return _object({"type": kind}, ["type"], others=True) | {"allOf": chosen}

    def target(self) -> Schema:
        return self.connection(TARGET_TYPES, "target")


def files() -> dict[str, str]:
    """A small schema for each kind of file, and the definitions that they share."""
    definitions: dict[str, Schema] = {}
    native, adf = Schemas(definitions), Schemas(definitions, is_adf=True)
    pipeline = _when("compat", "adf", adf.spec(shapes.Pipeline)) | {"else": native.spec(shapes.Pipeline)}
    either = {"if": {"required": ["activities"]}, "then": pipeline, "else": native.spec(shapes.Properties)}
    kinds = {
        "profiles": ("profiles.yml", _object({"config": _HIDDEN}, others=native.spec(shapes.Profile))),
        "project": ("sqlpipe.yml", native.spec(shapes.Project)),
        "pipeline": ("a pipeline, or datasets and triggers", pipeline),
        "models": ("the YAML beside models", either),
    }
    found = {}
    for name, (title, schema) in kinds.items():
        definitions[name] = {"if": {"type": "null"}, "else": schema}
        entry = {**_DRAFT, "title": f"sqlpipe: {title}", "allOf": [{"$ref": f"{DEFINITIONS}#/definitions/{name}"}]}
        found[f"{name}.json"] = json.dumps(entry, indent=2) + "\n"
    # A line for each, so that a change shows as one.
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(definitions[name])}" for name in sorted(definitions))
    return found | {DEFINITIONS: f'{{"$schema": "{_DRAFT["$schema"]}", "definitions": {{\n{lines}\n}}}}\n'}
